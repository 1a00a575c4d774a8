import numpy as np
import pytest
import torch
from torch import nn

from seqfeed.torch import MaskedGRU, MaskedLSTM, sequence_mask

# Full, right padded, empty, left padded, with gaps, one step.
MASK = torch.tensor(
    [[1, 1, 1, 1], [1, 1, 0, 0], [0, 0, 0, 0], [0, 1, 1, 1], [1, 0, 1, 0], [0, 0, 1, 0]]
).bool()
KINDS = [(MaskedLSTM, nn.LSTM), (MaskedGRU, nn.GRU)]


def parts(state):
    return list(state) if isinstance(state, tuple) else [state]


def each_row_alone(stock, values, mask, initial):
    steps = values.new_zeros(*mask.shape, stock.hidden_size * (1 + stock.bidirectional))
    finals = []
    for row, real in enumerate(mask):
        state = tuple(part[:, row] for part in initial)
        if real.any():
            output, state = stock(values[row, real], state if len(state) == 2 else state[0])
            steps[row, real] = output
        finals.append(parts(state))
    return [steps, *(torch.stack(part, 1) for part in zip(*finals, strict=True))]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("both", [False, True])
@pytest.mark.parametrize("layers", [1, 3])
@pytest.mark.parametrize(("kind", "stock_kind"), KINDS)
def test_outputs_and_gradients_are_those_of_each_row_alone(
    kind, stock_kind, layers, both, bias, dtype
):
    options = {"bias": bias, "bidirectional": both, "dtype": dtype}
    stock = stock_kind(3, 5, layers, **options)
    ours = kind(3, 5, layers, return_sequences=True, return_state=True, **options)
    ours.load_state_dict(stock.state_dict())
    values = torch.randn(6, 4, 3, dtype=dtype)
    values[~MASK] = torch.nan
    values.requires_grad_()
    initial = [
        torch.randn(layers * (1 + both), 6, 5, dtype=dtype, requires_grad=True)
        for _ in range(2 if kind is MaskedLSTM else 1)
    ]

    steps, state = ours(values, MASK, state=initial)
    found, expected = [steps, *parts(state)], each_row_alone(stock, values, MASK, initial)
    torch.testing.assert_close(found, expected)
    weights = [torch.randn_like(result) for result in expected]
    torch.testing.assert_close(
        torch.autograd.grad(found, [values, *initial, *ours.parameters()], weights),
        torch.autograd.grad(expected, [values, *initial, *stock.parameters()], weights),
    )

    ours.return_sequences = ours.return_state = False
    last_layer = torch.cat(list(expected[1][-1 - both :]), 1)
    torch.testing.assert_close(ours(values, MASK, state=initial), last_layer)


def test_the_cell_state_survives_long_padding_unchanged():
    lstm = MaskedLSTM(3, 16, return_state=True)
    values = torch.randn(2, 2000, 3) * 100
    _, (_, cell) = lstm(values, torch.tensor([2, 2]), side="right")
    _, (_, expected) = lstm(values[:, :2])
    torch.testing.assert_close(cell, expected, atol=1e-7, rtol=1e-7)


@pytest.mark.parametrize("shape", [(2, 3), (2, 0), (0, 3), (0, 0)])
@pytest.mark.parametrize("kind", [MaskedLSTM, MaskedGRU])
def test_a_batch_without_real_steps_gives_zeros_and_zero_gradients(kind, shape):
    layer = kind(3, 2, 2, bidirectional=True, return_sequences=True, return_state=True)
    steps, state = layer(torch.ones(*shape, 3), torch.zeros(shape, dtype=torch.bool))
    assert steps.shape == (*shape, 4)
    assert not any(result.any() for result in [steps, *parts(state)])
    steps.sum().backward()
    assert not any(weight.grad.any() for weight in layer.parameters())


@pytest.mark.parametrize("side", ["left", "right"])
def test_lengths_with_a_side_stand_for_the_mask(side):
    lstm, values, lengths = MaskedLSTM(3, 2), torch.randn(3, 4, 3), np.array([1, 0, 3])
    expected = lstm(values, sequence_mask(lengths, 4, side=side))
    assert torch.equal(lstm(values, lengths, side=side), expected)


def test_the_input_is_left_as_it_was():
    values = torch.ones(6, 4, 3)
    MaskedLSTM(3, 2)(values, MASK)
    assert values.eq(1).all()


def test_dropout_acts_between_layers_in_training_only():
    values = torch.randn(6, 4, 3)
    single, stack = MaskedGRU(3, 8, dropout=0.5), MaskedGRU(3, 8, 2, dropout=0.5)
    assert torch.equal(single(values, MASK), single(values, MASK))
    assert not torch.equal(stack(values, MASK), stack(values, MASK))
    stack.eval()
    assert torch.equal(stack(values, MASK), stack(values, MASK))


@pytest.mark.parametrize("kind", [MaskedLSTM, MaskedGRU])
def test_autocast_stays_close_to_full_precision(kind):
    model, project = kind(3, 4, 2, bidirectional=True, return_state=True), nn.Linear(3, 3)
    values = torch.randn(6, 4, 3)
    with torch.autocast("cpu", torch.bfloat16):
        found, _ = model(project(values), MASK)
    found.sum().backward()
    torch.testing.assert_close(found, model(project(values), MASK)[0], atol=0.01, rtol=0)
    assert project.weight.grad.abs().sum() > 0


@pytest.mark.parametrize("kind", [MaskedLSTM, MaskedGRU])
def test_no_value_is_needed_on_the_host(kind):
    layer = kind(3, 4, 2, bidirectional=True, return_sequences=True, return_state=True).to("meta")
    steps, _ = layer(torch.empty(6, 4, 3, device="meta"), MASK.to("meta"))
    assert (steps.shape, steps.device.type) == ((6, 4, 8), "meta")


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        ([MASK.sum(1)], {}, ValueError, "lengths do not say where the padding is"),
        ([MASK.sum(1) + 1], {"side": "left"}, ValueError, "row 0 has length 5, not 0 to 4"),
        ([MASK.sum(1)], {"side": "pre"}, ValueError, "side must be 'left' or 'right'"),
        ([MASK.float()], {}, TypeError, "the mask should be bool"),
        ([MASK.t()], {}, ValueError, r"need a mask \[6, 4\] or lengths \[6\], not \[4, 6\]"),
        ([], {"state": torch.zeros(1, 6, 2)}, ValueError, r"\(h, c\), each of shape \[1, 6, 2\]"),
    ],
)
def test_misuse_is_named(arguments, options, error, message):
    with pytest.raises(error, match=message):
        MaskedLSTM(3, 2)(torch.ones(6, 4, 3), *arguments, **options)


def test_sequence_mask_follows_side_and_width():
    assert sequence_mask([1, 0], 2).tolist() == [[True, False], [False, False]]
    assert sequence_mask(np.array([1, 2]), side="left").tolist() == [[False, True], [True, True]]
    assert sequence_mask([]).shape == (0, 0)
    assert sequence_mask([[1], [2]]).shape == (2, 1, 2)
    with pytest.raises(ValueError, match="row 1 has length -1"):
        sequence_mask([1, -1])
    with pytest.raises(TypeError, match="should be integers"):
        sequence_mask([1.5])


def test_keras_weights_of_another_shape_change_nothing():
    gru = MaskedGRU(3, 2)
    before = gru.keras_weights()
    with pytest.raises(ValueError, match=r"\(2, 6\)\] but found .*\(6,\)\].*reset_after"):
        gru.load_keras_weights(MaskedGRU(3, 2, reset_after=False).keras_weights())
    np.testing.assert_equal(gru.keras_weights(), before)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Layer .* was passed an input with a mask")
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("LSTM", {}),
        ("LSTM", {"use_bias": False}),
        ("GRU", {"reset_after": True}),
        ("GRU", {"reset_after": False}),
    ],
)
def test_a_real_keras_stack_gives_the_same_outputs_both_ways(name, options):
    import keras

    values = torch.randn(6, 4, 3)
    stack = [
        keras.layers.Bidirectional(getattr(keras.layers, name)(5, return_sequences=s, **options))
        for s in (True, False)
    ]

    def run_keras():
        steps = stack[0](values.numpy(), mask=keras.ops.convert_to_tensor(MASK.numpy()))
        return np.asarray(stack[1](steps, mask=keras.ops.convert_to_tensor(MASK.numpy())))

    run_keras()
    for layer in stack:
        layer.set_weights([torch.randn(w.shape).numpy() / 2 for w in layer.get_weights()])
    renamed = {key.removeprefix("use_"): value for key, value in options.items()}
    ours = (MaskedLSTM if name == "LSTM" else MaskedGRU)(3, 5, 2, bidirectional=True, **renamed)
    ours.load_keras_weights(stack[0].get_weights() + stack[1].get_weights())
    np.testing.assert_allclose(ours(values, MASK).detach(), run_keras(), atol=1e-5)

    ours.reset_parameters()
    weights = ours.keras_weights()
    stack[0].set_weights(weights[: len(weights) // 2])
    stack[1].set_weights(weights[len(weights) // 2 :])
    np.testing.assert_allclose(ours(values, MASK).detach(), run_keras(), atol=1e-5)
