"""A Loader's epochs in the loops that people write."""

import numpy as np

import seqfeed as sf
from seqfeed.torch import Loader


def shuffled():
    return sf.from_slices(np.arange(20)).shuffle(seed=0).batch(4)


def epoch(number):
    return [batch.tolist() for batch in shuffled().iterate(epoch=number)]


def steps(loader, count):
    batches = iter(loader)
    return [next(batches).tolist() for _ in range(count)]


def resumed(after):
    first, second = Loader(shuffled()), Loader(shuffled())
    steps(first, after)
    second.load_state_dict(first.state_dict())
    return second


def test_a_loop_that_counts_to_the_loaders_length_gets_a_new_order_each_epoch():
    loader = Loader(shuffled())
    assert [steps(loader, len(loader)) for _ in range(3)] == [epoch(0), epoch(1), epoch(2)]
    loader.set_epoch(2)
    assert [steps(loader, 5), steps(loader, 4), steps(loader, 5)] == [
        epoch(2),
        epoch(3)[:4],
        epoch(4),
    ]
    loader = resumed(after=2)
    assert [steps(loader, 3), steps(loader, 5)] == [epoch(0)[2:], epoch(1)]


def test_a_peek_keeps_a_loaded_position_and_a_longer_pass_uses_it_up():
    loader = resumed(after=2)
    next(iter(loader))
    assert [[batch.tolist() for batch in loader] for _ in range(2)] == [epoch(0)[2:], epoch(1)]
    loader = resumed(after=2)
    assert [steps(loader, 2), steps(loader, 5)] == [epoch(0)[2:4], epoch(1)]
