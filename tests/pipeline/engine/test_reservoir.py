import numpy as np
import pytest

from seqfeed.arrays.blocks import Records
from seqfeed.pipeline.engine import reservoir


def records(numbers):
    data, offsets = np.repeat(numbers, 125).view(np.uint8), np.arange(len(numbers) + 1) * 1000
    return Records(data, offsets[:-1], offsets[1:])


def stored(block):
    return sum(len(data) for data, _, _ in block.pieces)


@pytest.mark.parametrize("step", [1, 40, 700])
def test_it_acts_as_a_list_and_holds_little_more_than_its_elements(step, monkeypatch):
    monkeypatch.setattr(reservoir, "_LITTLE_BYTES", 0)
    held, model, rng = reservoir.Reservoir(), np.arange(600), np.random.default_rng(0)
    for start in range(0, 600, 20):
        held.add(records(model[start : start + 20]))
    for first in range(600, 600 + 200 * step, step):
        model = np.append(model, np.arange(first, first + step))
        held.add(records(model[600:]))
        staying, leaving = np.split(rng.permutation(len(model)), [600])
        taken = held.take(leaving)
        assert taken.elements() == records(model[leaving]).elements()
        assert stored(taken) <= 5 * 1000 * step
        held.keep(staying)
        model = model[staying]
        assert sum(map(stored, held._blocks)) <= 1.5 * 600_000
