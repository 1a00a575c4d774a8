"""A mix of many inputs draws as if it took one element at a time."""

import numpy as np
import pytest
from support import resumed, until_error

import seqfeed as sf
from seqfeed.pipeline.stages import combine


def mixed(until="all", fail_at=-1):
    def check(number):
        if number == fail_at:
            raise KeyError(number)
        return number

    parts = [sf.from_slices(100 * i + np.arange(i % 7 + 3)) for i in range(40)]
    parts[::3] = [part.map(check) for part in parts[::3]]
    return sf.mix(parts, [0.1 + i % 4 for i in range(40)], seed=0, until=until)


def trace(iterator):
    return [(int(number), iterator.state_dict()) for number in iterator]


@pytest.mark.parametrize("until", ["all", "first"])
def test_elements_and_positions_are_those_of_single_draws(until, monkeypatch):
    whole = trace(mixed(until).iterate(epoch=0))
    for count in range(1, len(whole), 23):
        assert trace(resumed(mixed(until), whole[count - 1][1])) == whole[count:]
    monkeypatch.setattr(combine, "_MOST_DRAWS", 1)
    assert trace(mixed(until).iterate(epoch=0)) == whole


def test_an_error_comes_after_all_that_was_drawn_before_it():
    whole = [int(number) for number in mixed()]
    assert until_error(mixed(fail_at=602), KeyError)[0] == whole[: whole.index(602)]
