import collections
import itertools
import tracemalloc

import numpy as np
import pytest
from support import values

import seqfeed as sf


def numbers(count):
    return sf.from_slices(np.arange(count))


def order(dataset, **options):
    return values(dataset.iterate(**options))


@pytest.mark.parametrize("size", [0, *(2**k + d for k in (1, 5, 10, 11, 16) for d in (-1, 0, 1))])
def test_a_full_shuffle_is_a_bijection(size):
    batches = list(numbers(size).shuffle(seed=size).batch(1 << 20))
    assert np.array_equal(np.sort(batches[0] if size else []), np.arange(size))


def test_orders_never_change_between_releases():
    assert order(numbers(8).shuffle(seed=0)) == [2, 3, 5, 6, 1, 0, 7, 4]
    assert order(numbers(8).shuffle(3, seed=0), epoch=1) == [0, 2, 3, 4, 5, 6, 1, 7]
    assert values(numbers(12).split([0.5, 0.5])[0]) == [0, 3, 4]
    words = sf.from_slices({"k": list("abcdefgh"), "n": np.arange(8)})
    assert [[r["n"] for r in words.split([0.5, 0.5], key=key)[0]] for key in "kn"] == [
        [0, 1, 7],
        [5, 6],
    ]
    assert order(sf.mix([numbers(4), numbers(4).map(lambda n: n + 10)], seed=0)) == [
        10,
        0,
        11,
        12,
        1,
        2,
        3,
        13,
    ]


@pytest.mark.parametrize("buffer_size", [None, 4])
def test_all_orders_are_about_equally_likely(buffer_size):
    counts = collections.Counter(
        map(tuple, values(numbers(4).shuffle(buffer_size, seed=0).repeat(2400).batch(4)))
    )
    assert len(counts) == 24
    assert (
        sum((count - 100) ** 2 / 100 for count in counts.values()) < 50
    )  # Chi-squared, p = 0.001.


def test_seeds_and_epochs_do_not_trade_places():
    orders = [order(numbers(30).shuffle(seed=s), epoch=e) for s in range(3) for e in range(3)]
    assert len(set(map(tuple, orders))) == 9


def test_the_epoch_advances_when_a_pass_finishes_and_never_on_a_peek():
    dataset = numbers(30).shuffle(seed=0)
    first, second = order(dataset, epoch=0), order(dataset, epoch=1)
    assert next(iter(dataset)) == first[0]
    assert (values(dataset), dataset.epoch, values(dataset)) == (first, 1, second)
    assert values(dataset.repeat(2)) == values(dataset.repeat().take(60)) == first + second
    frozen = numbers(30).shuffle(reshuffle=False)
    assert values(frozen) == values(frozen) != values(numbers(30))


def test_a_buffer_draws_from_the_inputs_that_it_has_seen():
    drawn = order(numbers(3000).shuffle(5, seed=0))
    assert all(n < i + 5 for i, n in enumerate(drawn))
    assert drawn != sorted(drawn)


def test_what_cannot_be_indexed_is_gathered_and_gets_the_same_order():
    assert order(sf.from_generator(lambda: range(40)).shuffle(seed=3)) == order(
        numbers(40).shuffle(seed=3)
    )


def test_a_shuffle_after_a_filter_holds_no_payloads(tmp_path):
    calls = []
    dataset = sf.read(sf.write(tmp_path / "a", {"n": np.arange(5000)}))
    next(iter(dataset.filter(lambda row: calls.append(1) or True).shuffle(seed=0)))
    assert len(calls) < 10


@pytest.mark.parametrize("key", [None, "user", ["user", "name"], lambda row: row["name"]])
@pytest.mark.parametrize(
    "before", [lambda ds: ds, sf.Dataset.shuffle, lambda ds: ds.shuffle(50).map(dict)]
)
def test_parts_are_disjoint_complete_and_the_same_in_every_pass(key, before):
    users = np.arange(2000) // 2
    rows = sf.from_slices({"n": np.arange(2000), "user": users, "name": users.astype(str)})
    parts = before(rows).split([0.8, 0.2], key=key)
    train, val = ([sorted(row["n"] for row in part) for _ in range(2)] for part in parts)
    assert (train[0], val[0]) == (train[1], val[1])
    assert sorted(train[0] + val[0]) == list(range(2000))
    assert 320 < len(val[0]) < 480
    assert val[0] == [row["n"] for row in rows.split([0.8, 0.2], key=key)[1]]
    assert val[0] == sorted(row["n"] for row in parts[1].shuffle())
    if key:
        assert not {n // 2 for n in train[0]} & {n // 2 for n in val[0]}


def test_a_key_stays_on_its_side_as_data_is_added():
    small, large = (
        {r["k"] for r in sf.from_slices({"k": np.arange(n)[::-1]}).split([0.5, 0.5], key="k")[0]}
        for n in (100, 300)
    )
    assert small == {k for k in large if k < 100}


def test_a_part_can_be_split_again_and_indexed():
    train, _ = sf.from_slices({"k": np.arange(4000)}).split([0.5, 0.5], key="k")
    half = train.split([0.5, 0.5], key="k")[0]
    assert 900 < len(half.indexed()) == len(list(half)) < 1100
    assert values(half.indexed()) == values(half)


def test_mix_follows_the_weights_and_delivers_everything():
    a, b = sf.from_slices([0]).repeat(), sf.from_slices([1]).repeat()
    assert 900 < sum(itertools.islice(sf.mix([a, b], [3, 1], seed=0), 4000)) < 1100
    mixed = sf.mix([numbers(5), numbers(50).skip(5)], seed=0)
    assert (len(mixed), sorted(mixed)) == (50, list(range(50)))
    assert values(sf.mix([a, numbers(4).skip(1)], seed=0, until="first").filter(bool)) == [1, 2, 3]


def test_a_few_chosen_records_do_not_keep_their_neighbours_in_memory(tmp_path, monkeypatch):
    def reading(self, start, count):  # Unlike the kernel's buffers, these are traced.
        return read(self, start, count).copy()

    read = sf.storage.files.LocalReader.read
    monkeypatch.setattr(sf.storage.files.LocalReader, "read", reading)
    paths = sf.write(tmp_path / "data", [bytes(1000)] * 20_000)
    chosen = sf.read_records(paths).shard(500, 0).shuffle(100, seed=0)
    tracemalloc.start()
    try:
        assert len(list(chosen.iterate(threads=1))) == 40
        assert tracemalloc.get_traced_memory()[1] < 8_000_000
    finally:
        tracemalloc.stop()
