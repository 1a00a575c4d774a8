import copy
import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from seqfeed import Ragged, SchemaError, Vocabulary, from_slices
from seqfeed.torch import (
    DenseFeatures,
    Encoder,
    MaskedLSTM,
    PaddedTensor,
    SequenceFeatures,
    to_device,
    to_tensors,
)
from seqfeed.torch.columns import (
    Bucketized,
    Embedding,
    Hashed,
    Identity,
    Indicator,
    Lookup,
    Numeric,
)

TABLE = torch.tensor([[1.0, 2.0], [-3.0, -0.5], [0.25, 4.0], [8.0, -1.0]])
ITEM = Identity("item", 4)
COMBINERS = ["sum", "mean", "sqrtn", "max"]
rows = Ragged.from_list


def with_gaps(ragged):
    values, lengths, mask = to_tensors(ragged.pad(fill=99))
    gaps = torch.stack([torch.zeros_like(mask), mask], 2).flatten(1)
    return PaddedTensor(values.repeat_interleave(2, 1), lengths, gaps)


def junk(ragged):
    return np.nan if ragged.dtype.kind == "f" else 99


LAYOUTS = [
    lambda ragged: ragged,
    lambda ragged: ragged.pad(fill=junk(ragged)),
    lambda ragged: to_tensors(ragged),
    lambda ragged: to_tensors(ragged.pad(7, side="left", fill=junk(ragged))),
    with_gaps,
]


def filled(layer):
    for table in layer.tables.values():
        table.weight.data.copy_(TABLE)
    return layer


def pooled(vectors, weights, combiner, width):
    """The plain definition of pooling."""
    pairs = [
        (v, w) for v, w in zip(vectors, weights, strict=True) if w > 0 or combiner in ("sum", "max")
    ]
    if not pairs:
        return torch.zeros(width)
    scaled = torch.stack([vector * weight for vector, weight in pairs])
    if combiner == "max":
        return scaled.amax(0)
    total, squares = sum(w for _, w in pairs), sum(w * w for _, w in pairs)
    return scaled.sum(0) / {"sum": 1, "mean": total, "sqrtn": math.sqrt(squares)}[combiner]


@pytest.mark.parametrize("combiner", COMBINERS)
@pytest.mark.parametrize("fixed_shapes", [False, True])
@settings(max_examples=20)
@given(
    data=st.lists(
        st.lists(st.tuples(st.integers(0, 3), st.sampled_from([-1.0, 0.0, 0.5, 3.0])), max_size=5),
        min_size=1,
        max_size=4,
    ),
    layouts=st.tuples(st.sampled_from(LAYOUTS), st.sampled_from(LAYOUTS)),
)
def test_pooling_equals_its_definition_in_every_layout(combiner, fixed_shapes, data, layouts):
    ids, weights = ([[pair[i] for pair in row] for row in data] for i in (0, 1))
    batch = {"item": layouts[0](rows(ids)), "w": layouts[1](rows(weights, "float32"))}
    layer = filled(
        DenseFeatures(
            [
                Embedding(ITEM, 2, combiner=combiner, shared="t"),
                Embedding(ITEM, 2, combiner=combiner, shared="t", weights="w", name="weighted"),
                Indicator(ITEM, combiner=combiner, weights="w"),
                Numeric("w", combiner=combiner),
            ]
        )
    )
    with pytest.MonkeyPatch.context() as patch:
        # Takes the branches that accelerators and compiled graphs take.
        patch.setattr(torch.compiler, "is_compiling", lambda: fixed_shapes)
        found = layer(batch)

    table = TABLE.clone().requires_grad_()
    expected = []
    for row, factors in zip(ids, weights, strict=True):
        ones, marks = [1] * len(row), pooled(torch.eye(4)[row], factors, combiner, 4)
        if combiner == "max":  # An id that is absent from an entry does not compete with it.
            pairs = list(zip(row, factors, strict=True))
            marks = torch.tensor([max([w for i, w in pairs if i == n] or [0.0]) for n in range(4)])
        parts = [pooled(table[row], ones, combiner, 2), pooled(table[row], factors, combiner, 2)]
        numbers = pooled(torch.tensor(factors)[:, None], ones, combiner, 1)
        expected.append(torch.cat([*parts, marks, numbers]))
    expected = torch.stack(expected) + 0 * table.sum()
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        torch.autograd.grad(found.sum(), layer.table("weighted").weight),
        torch.autograd.grad(expected.sum(), table),
    )


@pytest.mark.parametrize("second", LAYOUTS)
@pytest.mark.parametrize("first", LAYOUTS)
def test_sequences_line_up_whatever_their_layouts(first, second):
    batch = {"item": first(rows([[3, 0], [], [0]])), "price": second(rows([[0.0, 1.5], [], [0.0]]))}
    columns = [Numeric("price"), Embedding(ITEM, 2)]
    values, lengths = filled(SequenceFeatures(columns))(batch)
    assert lengths.tolist() == [2, 0, 1]
    expected = [[[0, 8, -1], [1.5, 1, 2]], [[0, 0, 0], [0, 0, 0]], [[0, 1, 2], [0, 0, 0]]]
    assert values[:, :2].tolist() == expected
    assert not values[:, 2:].any()
    left, _ = filled(SequenceFeatures(columns, side="left"))(batch)
    assert left[:, -1].tolist() == [[1.5, 1, 2], [0, 0, 0], [0, 1, 2]]


@pytest.mark.parametrize("layout", [LAYOUTS[0], LAYOUTS[1], LAYOUTS[3]])
def test_several_ids_in_a_step_are_pooled(layout):
    batch = {
        "item": layout(rows([[[0, 1], [], [2]], [[3]]])),
        "w": layout(rows([[[1.0, 3.0], [], [2.0]], [[1.0]]])),
    }
    columns = [Embedding(ITEM, 2, weights="w"), Indicator(ITEM)]
    values, lengths = filled(SequenceFeatures(columns))(batch)
    assert values[0, :3].tolist() == [[-2, 0.125, 1, 1, 0, 0], [0] * 6, [0.25, 4, 0, 0, 1, 0]]
    assert lengths.tolist() == [3, 1]
    assert DenseFeatures(columns[1:])(batch).tolist() == [[1, 1, 1, 0], [0, 0, 0, 1]]


@pytest.mark.parametrize("count", [0, 2])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_batch_of_empty_rows_gives_zeros(layout, count):
    batch = {"item": layout(rows([[]] * count)), "v": layout(rows([[]] * count))}
    columns = [Embedding(ITEM, 2), Indicator(ITEM), Numeric("v", 3, combiner="max")]
    assert DenseFeatures(columns)(batch).tolist() == [[0] * 9] * count
    values, lengths = SequenceFeatures(columns)(batch)
    assert MaskedLSTM(9, 2)(values, lengths, side="right").tolist() == [[0, 0]] * count


def test_slices_say_where_each_column_lies():
    layer = DenseFeatures([Numeric("z", (2, 2)), Indicator(ITEM), Numeric("a")])
    found = layer({"z": np.ones((1, 2, 2)), "item": np.array([2]), "a": np.array([7])})
    parts = {name: found[0, at].tolist() for name, at in layer.slices.items()}
    assert parts == {"z": [1, 1, 1, 1], "item_indicator": [0, 0, 1, 0], "a": [7]}
    assert (layer.output_size, found.dtype) == (9, torch.float32)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_vector_that_was_read_as_a_sequence_is_still_a_vector(layout):
    batch = {"v": layout(rows([[1.0, 0.0], [3.0, 4.0]]))}
    assert DenseFeatures([Numeric("v", 2)])(batch).tolist() == [[1, 0], [3, 4]]


@pytest.mark.parametrize(
    ("boundaries", "values", "expected"),
    [
        ([0, 0.1], np.array([-1, 0, 0.1, np.inf], "float32"), [0, 1, 2, 2]),
        ([0.5, 2], np.array([0, 1, 2], "uint8"), [0, 1, 2]),
        ([2**60, 2**60 + 1], np.array([2**60 - 1, 2**60, 2**60 + 1]), [0, 1, 2]),
    ],
)
def test_a_boundary_belongs_to_the_bucket_above(boundaries, values, expected):
    layer = DenseFeatures([Indicator(Bucketized("x", boundaries))])
    assert layer({"x": values}).argmax(1).tolist() == expected
    assert layer({"x": np.array([np.nan])}).tolist() == [[0, 0, 0]]


def test_an_identity_default_replaces_or_leaves_out_other_ids():
    batch = {"item": np.array([[9, -5, 0]])}
    replaced, dropped = (Embedding(Identity("item", 4, default=d), 2) for d in (0, -1))
    assert filled(DenseFeatures([replaced]))(batch).tolist() == [[1, 2]]
    assert filled(DenseFeatures([dropped]))(batch).tolist() == [[1, 2]]
    assert filled(SequenceFeatures([dropped]))(batch)[0].tolist() == [[[0, 0], [0, 0], [1, 2]]]


def test_max_norm_shortens_vectors_and_leaves_the_table():
    layer = filled(DenseFeatures([Embedding(ITEM, 2, max_norm=3)]))
    found = layer({"item": np.array([0, 3])})
    torch.testing.assert_close(found, torch.stack([TABLE[0], TABLE[3] * 3 / 65**0.5]))
    assert torch.equal(layer.table("item_embedding").weight, TABLE)


def test_a_shared_table_is_one_parameter_across_layers():
    last = Embedding(Identity("a.b", 4), 2, shared="items")
    dense = DenseFeatures([last, Embedding(ITEM, 2, shared="items")])
    steps = SequenceFeatures([Embedding(ITEM, 2, shared="items")], share_with=dense)
    model = copy.deepcopy(torch.nn.ModuleList([dense, steps]))
    assert len(list(model.parameters())) == 1
    assert model[0].table(last) is model[1].table("item_embedding")
    assert DenseFeatures([last]).table(last) is not dense.table(last)


@pytest.mark.parametrize("combiner", ["mean", "max"])
def test_sparse_gradients_are_an_option(combiner):
    layer = DenseFeatures([Embedding(ITEM, 2, sparse=True, combiner=combiner, name="items")])
    layer({"item": rows([[1], []])}).sum().backward()
    gradient = layer.table("items").weight.grad
    assert gradient.is_sparse
    assert gradient.to_dense().tolist() == [[0, 0], [1, 1], [0, 0], [0, 0]]


def test_strings_reach_the_modules_through_the_encoder():
    columns = [
        Indicator(Lookup("tag", Vocabulary(["a", "b"]))),
        Indicator(Hashed("tag", 3), name="h"),
    ]
    layer, batch = DenseFeatures(columns), {"tag": rows([["b", "", "b"], []]).pad(side="left")}
    encoded, label = Encoder(columns)(batch, "label")
    assert label == "label"
    assert layer(to_tensors(encoded))[:, :4].tolist() == [[0, 1, 0, 2], [0, 0, 0, 0]]
    assert layer(encoded)[:, 4:].sum(1).tolist() == [3, 0]
    with pytest.raises(KeyError, match=r"not its ids, 'tag_ids'.*Encoder"):
        layer(batch)
    with pytest.raises(ValueError, match="has 'tag_ids' already"):
        Encoder(columns)(encoded)
    with pytest.raises(SchemaError, match="'tag': the vocabulary holds strings"):
        Encoder(columns)({"tag": np.array([1])})


def test_the_encoder_is_a_pipeline_step_before_or_after_batching():
    columns = [Indicator(Lookup(key, Vocabulary([7, 5]))) for key in ("one", "many")]
    data = from_slices(({"one": [5, 6], "many": rows([[7, 7], []])}, np.array([0, 1])))
    encode = Encoder(columns)
    for batches in (data.map(encode).padded_batch(2), data.batch(2).map(encode)):
        [(batch, labels)] = batches
        assert DenseFeatures(columns)(batch).tolist() == [
            [0, 0, 0, 1, 0, 0, 2, 0],
            [0, 1, 0, 0, 0, 0, 0, 0],
        ]
        assert labels.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("layer", "batch", "message"),
    [
        (
            SequenceFeatures([Numeric("v"), Indicator(Hashed("tag", 4))]),
            {"v": rows([[1], [1, 2]]), "tag_buckets": rows([[1], [1]]).pad()},
            "'v' and 'tag' should be equally long, but in row 1 they have 2 and 1 steps",
        ),
        (
            DenseFeatures([Indicator(ITEM, weights="w")]),
            {"item": rows([[1], []]), "w": rows([[1], [2]])},
            "'item' and 'w' should be equally long, but in row 1",
        ),
        (
            DenseFeatures([Indicator(ITEM, weights="w")]),
            {"item": rows([[[1]], [[1, 2]]]), "w": rows([[[1]], [[2]]])},
            "one weight for each value of 'item', but does not in row 1",
        ),
        (
            DenseFeatures([Indicator(ITEM)]),
            {"item": rows([[1, 2], [], [4]]).pad()},
            "'item' should be from 0 to 3, but row 2 holds 4",
        ),
        (DenseFeatures([Indicator(ITEM)]), {"item": np.array([1.5])}, "integer ids"),
        (DenseFeatures([Indicator(ITEM)]), {"item": rows([["a"]])}, "Lookup or Hashed"),
        (DenseFeatures([Indicator(ITEM)]), {"items": np.ones(1)}, r"no 'item'; it has \['items'\]"),
        (DenseFeatures([Numeric("v")]), {"v": rows([[1], [1, 2]])}, "row 1 holds 2.*combiner"),
        (DenseFeatures([Numeric("v")]), {"v": np.float32(1)}, "one entry for each row"),
        (
            DenseFeatures([Numeric("v"), Numeric("w")]),
            {"v": np.ones(2), "w": np.ones(3)},
            "'v' has 2 rows but 'w' has 3",
        ),
        (SequenceFeatures([Numeric("v")]), {"v": np.ones(2)}, "not a sequence"),
        (SequenceFeatures([Numeric("v")]), {"v": np.ones((2, 1, 3))}, "1 values, not 3"),
        (
            SequenceFeatures([Numeric("v", 2)]),
            {"v": rows([[[1, 2]], [[1, 2], [3]]])},
            "2 values, but one in row 1 has 1",
        ),
    ],
)
def test_a_batch_that_does_not_fit_is_explained(layer, batch, message):
    with pytest.raises((KeyError, TypeError, ValueError), match=message):
        layer(batch)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: DenseFeatures([]), "at least one column"),
        (lambda: DenseFeatures([ITEM]), "wrap it in an Embedding"),
        (lambda: DenseFeatures([Indicator(ITEM)] * 2), "two columns are named 'item_indicator'"),
        (lambda: Embedding(Numeric("v"), 2), "source should be"),
        (lambda: Embedding(ITEM, 0), "width must be at least 1"),
        (lambda: Embedding(ITEM, 2, combiner="avg"), "combiner must be"),
        (lambda: Identity("x", 4, default=4), "below size"),
        (lambda: Bucketized("x", [1, 1]), "rise strictly"),
        (lambda: Lookup("x", ["a"]), "should be an sf.Vocabulary"),
        (lambda: Encoder([Indicator(Hashed("x", n)) for n in (2, 3)]), "another ids_key"),
        (
            lambda: DenseFeatures([Embedding(ITEM, n, shared="t", name=f"{n}") for n in (2, 3)]),
            r"needs a table of shape \[4, 3\]",
        ),
        (
            lambda: DenseFeatures(
                [Embedding(ITEM, 2)], share_with=DenseFeatures([Embedding(ITEM, 2)])
            ),
            "no table in common",
        ),
    ],
)
def test_columns_are_checked_when_they_are_made(build, message):
    with pytest.raises((TypeError, ValueError), match=message):
        build()


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        tags = Lookup("tag", Vocabulary(["a", "b"]))
        self.dense = DenseFeatures(
            [
                Embedding(ITEM, 2, weights="price", shared="items"),
                Embedding(tags, 2, combiner="max"),
                Indicator(Bucketized("age", [18, 65])),
                Numeric("price", combiner="sqrtn"),
                Numeric("age"),
            ]
        )
        steps = [Embedding(ITEM, 2, shared="items"), Numeric("price"), Indicator(tags)]
        self.steps = SequenceFeatures(steps, share_with=self.dense)
        self.lstm = MaskedLSTM(self.steps.output_size, 3, bidirectional=True)
        self.head = torch.nn.Linear(self.dense.output_size + 6, 1)

    def forward(self, batch):
        final = self.lstm(*self.steps(batch), side="right")
        return self.head(torch.cat([self.dense(batch), final], 1))


def model_batch(lengths, layout=LAYOUTS[3]):
    ids = rows([[(row + step) % 4 for step in range(n)] for row, n in enumerate(lengths)])
    prices = ids.with_flat_values(ids.values.astype("float32") / 2)
    columns = {"item": ids, "tag_ids": ids, "price": prices}
    return {"age": torch.arange(len(lengths)) / 2, **{k: layout(v) for k, v in columns.items()}}


def test_a_state_dict_carries_the_whole_model():
    model, other, batch = Model(), Model(), model_batch([3, 0, 1])
    other.load_state_dict(model.state_dict())
    assert torch.equal(other(batch), model(batch))
    assert list(model.dense.state_dict()) == [
        "tables.items_shared.weight",
        "tables.tag_embedding_table.weight",
    ]


def test_the_model_follows_to_for_devices():
    model, batch = Model().to("meta"), model_batch([3, 0, 1])
    for inputs in (to_device(batch, "meta"), model_batch([3, 0, 1], LAYOUTS[1])):
        assert (model(inputs).shape, model(inputs).device.type) == ((3, 1), "meta")


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_the_layers_follow_to_for_dtypes(dtype):
    model, batch = Model(), model_batch([3, 0, 1])
    expected = [model.dense(batch).to(dtype), model.steps(batch)[0].to(dtype)]
    model.to(dtype)
    found = [model.dense(batch), model.steps(batch)[0]]
    torch.testing.assert_close(found, expected, atol=0.02, rtol=0.02)


def test_the_model_trains_under_autocast():
    model, batch = Model(), model_batch([3, 0, 1])
    with torch.autocast("cpu", torch.bfloat16):
        found = model(batch)
    found.sum().backward()
    torch.testing.assert_close(found.float(), model(batch), atol=0.03, rtol=0.03)
    assert all(weight.grad.isfinite().all() for weight in model.parameters())


@pytest.mark.slow
def test_the_compiled_model_gives_the_same_outputs_and_gradients():
    model = Model()
    compiled = torch.compile(model)
    for lengths in ([3, 0, 1], [0, 0, 0], [7, 2, 2]):
        found, expected = (run(model_batch(lengths)) for run in (compiled, model))
        torch.testing.assert_close(found, expected)
        torch.testing.assert_close(
            *(torch.autograd.grad(x.sum(), list(model.parameters())) for x in (found, expected))
        )


@pytest.mark.slow
def test_the_feature_layers_compile_to_one_graph_for_all_shapes_and_keep_their_checks():
    model, graphs = Model(), []

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    def both(batch):
        return model.dense(batch), model.steps(batch)

    compiled = torch.compile(both, backend=backend, fullgraph=True, dynamic=True)
    for lengths in ([5, 0, 1], [7, 2, 2, 4], [9, 3]):
        batch = model_batch(lengths, lambda ragged: to_tensors(ragged.pad(side="left")))
        torch.testing.assert_close(compiled(batch), both(batch))
    assert len(graphs) == 1
    batch["price"].mask[1] = True
    with pytest.raises(RuntimeError, match="'item' and 'price' disagree"):
        compiled(batch)


@pytest.mark.slow
def test_jagged_tensors_pass_through_a_compiled_model():
    model, batch = Model(), model_batch([3, 0, 1], to_tensors)
    torch.testing.assert_close(torch.compile(model, backend="aot_eager")(batch), model(batch))


@pytest.mark.parametrize(
    "other",
    [
        Lookup("b", Vocabulary(["pen", "mug"])),
        Lookup("b", Vocabulary(["mug"])),
        Hashed("b", 4),
        Bucketized("b", [1, 2, 3]),
    ],
)
def test_embeddings_that_share_a_table_need_one_vocabulary(other):
    def shared(source):
        return Embedding(source, 2, shared="items")

    first, equal = (shared(Lookup(key, Vocabulary(["mug", "pen"]))) for key in "ac")
    ids = shared(Identity("ids", 4))
    assert len(DenseFeatures([ids, first, equal]).tables) == 1
    with pytest.raises(ValueError, match="'a' and 'b' share the table 'items'"):
        DenseFeatures([ids, first, shared(other)])
    between = DenseFeatures([ids], share_with=DenseFeatures([first]))
    with pytest.raises(ValueError, match="one vocabulary"):
        SequenceFeatures([shared(other)], share_with=between)
