"""A draw in a function follows from the seed, the epoch and the element, and from nothing else."""

import json
import random

import numpy as np
import pytest

import seqfeed as sf
import seqfeed.tf as tf

Dataset = tf.data.Dataset


def word():
    return tf.random.uniform([], 0, 2**60, tf.int64)


def scaled(values):
    return tf.cast(tf.reduce_sum(tf.cast(values, tf.float64)) * 2.0**50, tf.int64)


def looped(x):
    return tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, y // 2 + word()), (0, x))[1]


FUNCTIONS = {
    "traced": lambda x: word(),
    "own seed": lambda x: tf.random.uniform([], 0, 2**60, tf.int64, seed=3),
    "ragged": lambda x: scaled(tf.random.truncated_normal([x % 3 + 1, 2], dtype=tf.float64)),
    "two open sizes": lambda x: scaled(tf.random.normal([x % 2 + 1, x % 3 + 1], dtype=tf.float64)),
    "cond": lambda x: tf.cond(x % 3 == 0, word, lambda: -word()),
    "loop": looped,
    "branch": lambda x: word() if x % 2 == 0 else -word(),
    "after a value": lambda x: int(x) + word() if int(x) else x - 1 + word(),
    "py_function": lambda x: tf.ensure_shape(tf.py_function(word, [], tf.int64), []),
}
STAGES = {name: lambda d, f=function: d.map(f) for name, function in FUNCTIONS.items()} | {
    "filter": lambda d: d.filter(lambda x: word() % 2 == 0),
    "untraced filter": lambda d: d.filter(lambda x: int(x) >= 0 and word() % 2 == 0),
    "inner map": lambda d: d.flat_map(lambda x: Dataset.range(2).map(lambda _: word())),
    "flat_map": lambda d: d.flat_map(lambda x: Dataset.from_tensors(word())),
}


@pytest.fixture(autouse=True)
def _no_seed_is_left():
    yield
    tf.random.set_seed(None)


def made(name, seed=1):
    tf.random.set_seed(seed)
    return STAGES[name](Dataset.range(64))


def plain(dataset):
    return [int(x) for x in dataset]


@pytest.mark.parametrize("seed", [1, None])
@pytest.mark.parametrize("name", STAGES)
def test_draws_differ_between_elements_and_epochs(name, seed):
    for dataset in (made(name, seed), made(name, seed).to_native()):
        epochs = [plain(dataset), plain(dataset)]
        assert epochs[0] != epochs[1]
        drawn = epochs[0] + epochs[1]
        assert "filter" in name or len(set(drawn)) == len(drawn)


@pytest.mark.parametrize("name", STAGES)
def test_draws_are_the_same_on_any_threads_blocks_and_ranks(name):
    whole = plain(made(name))
    assert plain(made(name).to_native().iterate(threads=1)) == whole
    assert plain(made(name, 2)) != whole
    tf.random.set_seed(1)
    assert plain(STAGES[name](Dataset.range(64).batch(5).unbatch())) == whole
    shares = [made(name).to_native().batch(4).distribute(rank, 3) for rank in range(3)]
    assert sorted(int(x) for share in shares for batch in share for x in batch) == sorted(whole)


@pytest.mark.parametrize("seed", [1, None])
@pytest.mark.parametrize("name", STAGES)
def test_draws_go_on_after_resuming(name, seed):
    before, after = (made(name, seed).shuffle(8, seed=0).to_native() for _ in range(2))
    plain(before)
    before, after = iter(before), iter(after)
    for _ in range(11):
        next(before)
    after.load_state_dict(json.loads(json.dumps(before.state_dict())))
    assert plain(after) == plain(before)


@pytest.mark.parametrize("untraced", [False, True])
def test_operations_draw_alike_only_if_they_have_one_seed(untraced):
    def draw(x):
        if untraced:
            int(x)
        return [tf.random.uniform([], seed=seed) for seed in (None, None)] + [
            tf.random.uniform([], seed=5),
            tf.random.uniform([], seed=5),
        ]

    tf.random.set_seed(0)
    source = Dataset.range(1)
    [((a, b, c, d), other)] = Dataset.zip(source.map(draw), source.map(draw))
    assert len({float(x) for x in (a, b, c, other[0])}) == 4
    assert float(c) == float(d)


def test_keyed_draws_follow_their_distributions():
    tf.random.set_seed(0)

    def draw(_):
        return tf.random.uniform([3]), tf.random.normal([3]), tf.random.truncated_normal([3])

    unit, normal, cut = map(
        np.asarray, Dataset.range(9000).map(draw).batch(9000).get_single_element()
    )
    assert (unit.mean(), normal.mean(), normal.std()) == pytest.approx((0.5, 0, 1), abs=0.02)
    assert (cut.std(), np.abs(cut).max()) == pytest.approx((0.88, 2), abs=0.02)
    assert np.abs(np.corrcoef(np.hstack([unit, normal]).T) - np.eye(6)).max() < 0.05


def test_an_error_costs_no_other_element_its_draw():
    def drawn(size):
        tf.random.set_seed(0)
        return plain(
            Dataset.range(9)
            .map(lambda x: word() + tf.range(size(x))[0] * tf.constant(0, tf.int64))
            .ignore_errors()
        )

    assert drawn(lambda x: x % 2) == drawn(lambda x: x + 1)[1::2]


def test_ranks_need_a_seed_only_where_draws_choose():
    assert len(list(made("traced", None).to_native().batch(4).distribute(0, 2))) == 8
    with pytest.raises(ValueError, match="needs a seed"):
        list(made("filter", None).to_native().batch(4).distribute(0, 2))


def test_other_generators_are_refused_where_ranks_choose_by_them():
    def noise(x):
        return np.float64(random.random())

    for function in (lambda x: noise(int(x)), lambda x: tf.numpy_function(noise, [x], tf.float64)):
        dataset = Dataset.range(64).map(function).filter(lambda x: x < 0.5).to_native().batch(2)
        assert list(dataset)
        with pytest.raises(sf.DataError, match="random numbers of its own"):
            list(dataset.distribute(0, 2))
