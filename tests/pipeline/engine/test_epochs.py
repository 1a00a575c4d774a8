"""Every pass is a new epoch, and a peek is free."""

import itertools
import pickle

import numpy as np
import pytest
from support import resumed, values

import seqfeed as sf


def shuffled():
    return sf.from_slices(np.arange(60)).shuffle(seed=0)


def epochs(derive, count=3):
    return [values(derive(shuffled()).iterate(epoch=epoch)) for epoch in range(count)]


DERIVED = [
    lambda d: d.batch(8, drop_remainder=True),
    lambda d: d.map(lambda n: n + 1).batch(8).prefetch(),
    lambda d: d.filter(lambda n: n % 2).take(10),
    lambda d: d.split([0.5, 0.5])[0].batch(4).distribute(1, 2),
    lambda d: d.zip(d),
]


@pytest.mark.parametrize("derive", DERIVED)
def test_a_dataset_that_is_made_inside_the_loop_goes_on_counting(derive):
    source = shuffled()
    assert [values(derive(source)) for _ in range(3)] == epochs(derive)


def test_datasets_that_flat_map_opens_go_on_counting_too():
    opened = sf.from_slices([0]).flat_map(lambda _: shuffled())
    assert [values(opened.batch(60))[0] for _ in range(3)] == epochs(lambda d: d)


def test_other_recipes_do_not_move_the_count():
    def below(limit):
        return lambda n: n < limit

    source = shuffled()
    train = source.filter(below(50)).batch(4)
    others = [source, source.batch(4), source.filter(below(9)).batch(4), train.take(3)]
    seen = []
    for _ in range(3):
        seen.append(values(train))
        for other in others * 2:
            list(other)
    assert seen == epochs(lambda d: d.filter(below(50)).batch(4))


def test_ranks_in_one_process_count_apart():
    batches = shuffled().batch(5)
    for _ in range(3):
        seen = [n for rank in range(2) for batch in batches.distribute(rank, 2) for n in batch]
        assert sorted(seen) == list(range(60))


def test_a_new_shuffle_of_one_source_begins_at_epoch_0():
    source = sf.from_slices(np.arange(60)).filter(lambda n: n)
    assert values(source.shuffle(seed=0)) == values(source.shuffle(seed=0))


@pytest.mark.parametrize(("taken", "epoch"), [(0, 0), (1, 0), (2, 1), (60, 1), (61, 1)])
def test_a_pass_counts_from_its_second_element(taken, epoch):
    dataset = shuffled()
    list(itertools.islice(dataset, taken))
    list(dataset.iterate(epoch=7))
    assert dataset.epoch == epoch


def test_an_old_pass_that_ends_late_does_not_set_the_count_back():
    dataset = shuffled()
    early = iter(dataset)
    for each in (dataset, dataset, early):
        list(each)
    assert dataset.epoch == 2


def test_a_state_sets_the_count_and_seeds_of_datasets_that_are_derived_later():
    first, second = (sf.from_slices(np.arange(60)).shuffle() for _ in range(2))
    list(first.map(int))
    iterator = iter(first.map(int))
    values(itertools.islice(iterator, 59))
    assert next(resumed(second.map(int), iterator.state_dict())) == next(iterator)
    assert values(second.map(int)) == values(first.map(int))


def test_a_copy_in_another_process_goes_on_from_the_count():
    dataset = shuffled()
    list(dataset)
    assert values(pickle.loads(pickle.dumps(dataset))) == values(dataset)
