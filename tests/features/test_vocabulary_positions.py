"""Resuming with another vocabulary loses and repeats nothing, or is refused."""

import numpy as np
import pytest
from support import resumed, values

import seqfeed as sf
from seqfeed.pipeline.engine import state as saved

ROWS = sf.from_slices({"id": np.arange(90), "item": np.arange(90) % 20, "s": [[1]] * 90})


def known(size):
    return ROWS.transform(item=sf.Vocabulary(range(size))).where(lambda c: c["item"] > 1)


def begun(dataset):
    iterator = iter(dataset)
    return [next(iterator) for _ in range(12)], iterator


@pytest.mark.parametrize("then", [lambda d: d.shuffle(9, seed=0), lambda d: d.indexed()])
def test_a_position_that_counts_what_the_ids_chose_needs_the_same_vocabulary(then):
    _, iterator = begun(then(known(15)))
    state = iterator.state_dict()
    with pytest.raises(sf.StateError, match="vocabulary="):
        resumed(then(known(10)), state)
    recipe = [
        text.partition(", vocabulary=")[0].removesuffix(")") + ")" for text in state["recipe"]
    ]
    fields = {name: state[name] for name in saved.FIELDS}
    earlier = saved.sealed({**fields, "version": 1, "recipe": recipe})
    saved_again = resumed(then(known(15)), earlier).state_dict()
    rest = values(iterator)
    for each in (state, earlier, saved_again):
        assert values(resumed(then(known(15)), each)) == rest


def test_any_other_position_goes_on_with_another_vocabulary():
    _, iterator = begun(known(15))
    rest = [row["id"] for row in resumed(known(20), iterator.state_dict())]
    assert rest == list(range(12, 90))
