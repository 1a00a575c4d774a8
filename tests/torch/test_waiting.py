"""The layers never wait for their device. On the meta device, reading a value is an error."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import seqfeed as sf
from seqfeed.torch import DenseFeatures, Loader, MaskedGRU, MaskedLSTM, SequenceFeatures
from seqfeed.torch.columns import Bucketized, Embedding, Identity, Indicator, Numeric

ROWS = sf.from_slices({"ids": [[1, 2], [], [3]], "price": [[1.0, 2.0], [], [4.0]]})
STEPS = [
    Embedding(Identity("ids", 4), 2, weights="price"),
    Indicator(Bucketized("ids", [2])),
    Embedding(Bucketized("price", [2.5]), 2, combiner="max"),
]


class Watch(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.checks = set()

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        result = op(*args, **kwargs or {})
        if op is torch.ops.aten._to_copy.default and args[0].device != result.device:
            assert kwargs.get("non_blocking"), "a blocking copy"
        if op is torch.ops.aten._assert_async.msg:
            self.checks.add(args[1])
        return result


@pytest.mark.parametrize("batches", [ROWS.padded_batch(3, side="left"), ROWS.batch(3)])
def test_a_step_checks_its_input_without_waiting(batches):
    dense = DenseFeatures([*STEPS, Numeric("price", combiner="mean")]).to("meta")
    steps = SequenceFeatures([*STEPS, Numeric("price")]).to("meta")
    lstm = MaskedLSTM(steps.output_size, 2, bidirectional=True, return_state=True, device="meta")
    gru = MaskedGRU(steps.output_size, 2, device="meta")
    [batch] = Loader(batches, device="meta")
    with Watch() as watch:
        values, lengths = steps(batch)
        recent = lstm(values, lengths, side="right")[0], gru(values, lengths, side="right")
        torch.cat([dense(batch), *recent], 1).sum().backward()
    assert values.shape == (3, 2, 7)
    assert watch.checks >= {
        "the ids of 'ids' should be from 0 to 3",
        "'ids' and 'price' disagree about the length of a row",
        "a length is negative or greater than the width",
    }
