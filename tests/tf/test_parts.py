"""Parts that take, skip and shard cut from a reordered dataset never overlap."""

import json

import pytest

import seqfeed as sf
import seqfeed.tf as tf

Dataset = tf.data.Dataset


def tens(x):
    return Dataset.range(10 * x, 10 * x + 10)


SOURCES = {
    "shuffle": lambda seed: Dataset.range(100).shuffle(100, seed),
    "buffer, map and filter": lambda seed: (
        Dataset.range(200).shuffle(30, seed).map(lambda x: int(x) - 100).filter(lambda x: x >= 0)
    ),
    "two shuffles": lambda seed: Dataset.range(100).shuffle(50, seed).shuffle(50, seed),
    "files": lambda seed: Dataset.range(10).shuffle(10, seed).interleave(tens, 3),
    "inner": lambda seed: Dataset.range(10).interleave(lambda x: tens(x).shuffle(10, seed), 10),
    "sample": lambda seed: Dataset.sample_from_datasets(
        [Dataset.range(50), Dataset.range(50, 100)], None, seed, False, True
    ),
    "native": lambda seed: Dataset.from_native(sf.from_slices(list(range(100))).shuffle(seed=seed)),
    "native inner": lambda seed: Dataset.from_native(
        sf.from_slices(list(range(10)))
        .shuffle(seed=seed)
        .flat_map(lambda x: sf.from_slices(list(range(10 * x, 10 * x + 10))).shuffle(seed=seed))
    ),
}
CUTS = {
    "take and skip": lambda d: [d.take(73), d.skip(73)],
    "three": lambda d: [d.take(65), d.skip(65).take(18), d.skip(83)],
    "nested": lambda d: [d.take(85).take(65), d.take(85).skip(65), d.skip(85)],
    "batches": lambda d: [d.batch(3).take(21).unbatch(), d.batch(3).skip(21).unbatch()],
    "enumerate": lambda d: [every_fourth(d.enumerate()), the_others(d.enumerate())],
    "shards": lambda d: [d.shard(3, index) for index in range(3)],
    "shards of a part": lambda d: [d.take(15), *(d.skip(15).shard(2, i) for i in range(2))],
}


def plain(dataset):
    return [int(x) for x in dataset]


@pytest.mark.parametrize("native", [False, True])
@pytest.mark.parametrize("seed", [1, None])
@pytest.mark.parametrize("cut", CUTS)
@pytest.mark.parametrize("source", SOURCES)
def test_parts_keep_their_elements_and_change_their_order(source, cut, seed, native):
    parts = [part.to_native() if native else part for part in CUTS[cut](SOURCES[source](seed))]
    epochs = [[plain(part) for _ in range(3)] for part in parts]
    assert sorted(x for each in epochs for x in each[0]) == list(range(100))
    for first, second, third in epochs:
        assert sorted(first) == sorted(second) == sorted(third)
        assert first != second != third


@pytest.mark.parametrize("source", SOURCES)
def test_the_first_pass_has_the_order_of_the_whole(source):
    train, validation = CUTS["take and skip"](SOURCES[source](1))
    assert plain(train) + plain(validation) == plain(SOURCES[source](1))


@pytest.mark.parametrize("source", SOURCES)
def test_shards_that_are_made_apart_need_no_seed(source):
    shards = [SOURCES[source](None).shard(3, index) for index in range(3)]
    assert sorted(x for shard in shards for x in plain(shard)) == list(range(100))


def test_take_alone_is_a_new_sample_also_of_a_part():
    whole = SOURCES["shuffle"](1)
    assert set(plain(whole.take(20))) != set(plain(whole.take(20)))
    for part in CUTS["three"](whole):
        first, second = (set(plain(part.take(8))) for _ in range(2))
        assert first != second
        assert first | second <= set(plain(part))


def test_parts_stay_apart_when_repeated_cached_or_opened_by_a_function():
    train, validation = CUTS["take and skip"](SOURCES["shuffle"](None))
    for later in (train.repeat(3), train.cache(), Dataset.range(3).flat_map(lambda _: train)):
        assert set(plain(later)).isdisjoint(plain(validation))
    train, validation = CUTS["take and skip"](SOURCES["shuffle"](None).cache())
    assert set(plain(train) + plain(train)).isdisjoint(plain(validation))


def test_draws_stay_new_within_a_part():
    part = SOURCES["shuffle"](1).map(lambda x: tf.random.uniform([], 0, 2**60, tf.int64)).skip(90)
    assert len({x for _ in range(3) for x in plain(part)}) == 30


def test_an_order_that_is_not_reshuffled_stays():
    part = Dataset.range(50).shuffle(50, reshuffle_each_iteration=False).skip(5)
    assert plain(part) == plain(part)


def test_a_skip_that_comes_too_late_is_refused():
    whole = SOURCES["shuffle"](1)
    plain(whole.take(80).repeat(2))
    with pytest.raises(ValueError, match="Make both parts before"):
        whole.skip(80)


def test_a_skip_may_follow_one_pass_over_its_take():
    whole = SOURCES["shuffle"](None)
    assert sorted(plain(whole.take(80)) + plain(whole.skip(80))) == list(range(100))


def every_fourth(numbered):
    return numbered.filter(lambda i, _: i % 4 == 0).map(lambda _, x: x)


def the_others(numbered):
    return numbered.filter(lambda i, _: i % 4 != 0).map(lambda _, x: x)


def test_a_lone_filter_on_positions_is_a_new_sample_and_a_late_second_is_refused():
    numbered = SOURCES["shuffle"](1).enumerate()
    assert len({frozenset(plain(every_fourth(numbered))) for _ in range(3)}) == 3
    with pytest.raises(ValueError, match="Make both parts before"):
        the_others(numbered)


@pytest.mark.parametrize("seed", [1, None])
@pytest.mark.parametrize("source", SOURCES)
def test_a_part_resumes_in_a_later_epoch(source, seed):
    for number, cut in [(0, "take and skip"), (1, "take and skip"), (1, "shards")]:
        before, after = (CUTS[cut](SOURCES[source](seed))[number].to_native() for _ in range(2))
        before, after = before.iterate(epoch=2), iter(after)
        for _ in range(9):
            next(before)
        after.load_state_dict(json.loads(json.dumps(before.state_dict())))
        assert plain(after) == plain(before)
