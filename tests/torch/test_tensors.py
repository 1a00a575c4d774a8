import io
import pickle

import numpy as np
import pytest
import torch
from torch.utils import _pytree

from seqfeed import Ragged
from seqfeed.torch import PaddedTensor, to_device, to_tensors

ROWS = Ragged.from_list([[1, 2], [], [3]])


def test_tensors_share_the_memory_of_the_arrays():
    padded, label = ROWS.pad(side="left"), np.ones(3, np.float32)
    batch, found = to_tensors(({"padded": padded, "ragged": ROWS}, label))
    assert found.data_ptr() == label.ctypes.data
    assert batch["padded"].values.data_ptr() == padded.values.ctypes.data
    assert batch["ragged"].values().data_ptr() == ROWS.values.ctypes.data


def test_padded_rows_keep_their_lengths_and_side():
    values, lengths, mask = found = to_tensors(ROWS.pad(side="left"))
    assert isinstance(found, PaddedTensor)
    assert values.tolist() == [[1, 2], [0, 0], [0, 3]]
    assert lengths.tolist() == [2, 0, 1]
    assert mask.tolist() == [[True, True], [False, False], [False, True]]


@pytest.mark.parametrize("rows", [[[1, 2], [], [3]], [[], []], []])
def test_ragged_rows_become_a_jagged_tensor(rows):
    found = to_tensors(Ragged.from_list(rows))
    assert found.layout == torch.jagged
    assert found.offsets().diff().tolist() == [len(row) for row in rows]
    assert found.values().tolist() == [value for row in rows for value in row]


def test_steps_of_varying_width_keep_their_lengths():
    found = to_tensors(Ragged.from_list([[[1, 2], [], [3]], [[4]]]))
    assert found.values.tolist() == [[[1, 2], [0, 0], [3, 0]], [[4, 0], [0, 0], [0, 0]]]
    assert found.lengths.tolist() == [3, 1]
    assert found.inner_lengths[0].tolist() == [[2, 0, 1], [1, 0, 0]]


def test_what_torch_cannot_hold_is_left_as_it_is():
    words = Ragged.from_list([["a"], []])
    batch = {"ragged": words, "padded": words.pad(), "one": b"a", "day": np.zeros(2, "M8[D]")}
    found = to_device(to_tensors(batch), "meta")
    assert all(found[key] is batch[key] for key in batch)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "array",
    [
        np.arange(3)[::-1],
        np.frombuffer(bytes(range(16)), np.int64),
        np.arange(3).astype(">i4"),
        np.zeros(3, "i1,i4")["f1"],
        np.float32(2),
    ],
)
def test_awkward_arrays_convert_quietly(array):
    assert to_tensors(array).tolist() == array.tolist()


def test_every_part_of_a_batch_moves_to_the_device():
    nested = Ragged.from_list([[[1], []]])
    batch = to_device(to_tensors({"a": ROWS.pad(), "b": ROWS, "c": nested}), "meta")
    parts = [*batch["a"], batch["b"].values(), batch["b"].offsets(), *batch["c"].inner_lengths]
    assert {part.device.type for part in parts} == {"meta"}


@pytest.mark.parametrize("rows", [[[1, 2], [3]], [[[1], [2, 3]], []]])
def test_padded_tensors_survive_walks_and_an_exported_program(rows):
    class Total(torch.nn.Module):
        def forward(self, batch):
            return batch["x"].values.sum() + batch["x"].lengths

    padded = to_tensors(Ragged.from_list(rows).pad())
    for rebuilt in (
        type(padded)(part for part in padded),
        type(padded)(**padded._asdict()),
        _pytree.tree_map(torch.clone, padded),
        pickle.loads(pickle.dumps(padded)),
    ):
        assert (type(rebuilt), repr(rebuilt)) == (type(padded), repr(padded))
    file = io.BytesIO()
    torch.export.save(torch.export.export(Total(), ({"x": padded},)), file)
    file.seek(0)
    assert torch.export.load(file).module()({"x": padded}).tolist() == (6 + padded.lengths).tolist()


def test_padded_tensors_move_like_tensors_but_keep_their_types():
    flat, nested = (to_tensors(Ragged.from_list(x).pad()) for x in ([[1], []], [[[1], [2, 3]]]))
    assert [part.device.type for part in flat.to("meta")] == ["meta"] * 3
    assert nested.to("meta").inner_lengths[0].device.type == "meta"
    with pytest.raises(TypeError):
        flat.to(torch.float16)
