import tracemalloc

import numpy as np
import pytest
from support import resumed, values

import seqfeed as sf


def numbers(count):
    return sf.from_slices(np.arange(count))


def test_a_cache_on_disk_never_gives_one_rank_anothers_share(tmp_path):
    def share(rank, world_size):
        return values(numbers(8).batch(2).distribute(rank, world_size).cache(tmp_path / "cache"))

    assert [share(0, 2), share(1, 2)] == [[[0, 1], [4, 5]], [[2, 3], [6, 7]]]
    assert share(1, 4) == [[2, 3]]


def test_a_buffer_after_distribute_resumes_any_rank_but_no_other_world_size():
    def share(rank, world_size):
        return numbers(96).batch(2).distribute(rank, world_size).shuffle(3, seed=0)

    iterator = iter(share(0, 2))
    next(iterator)
    assert values(resumed(share(1, 2), iterator.state_dict())) == values(share(1, 2))[1:]
    with pytest.raises(sf.StateError, match="world_size=2"):
        resumed(share(0, 3), iterator.state_dict())


def test_a_filter_after_distribute_resumes_only_its_own_rank():
    def share(rank):
        return numbers(12).distribute(rank, 2).filter(lambda x: x % 2 or x > 5)

    iterator = iter(share(0))
    assert next(iterator) == 6
    assert values(resumed(share(0), iterator.state_dict())) == [8, 10]
    with pytest.raises(sf.StateError, match="rank=0"):
        resumed(share(1), iterator.state_dict())


@pytest.mark.parametrize("reshuffle", [True, False])
def test_parts_are_disjoint_when_nested_datasets_shuffle_without_a_seed(reshuffle):
    def fifty(i):
        return sf.from_slices(np.arange(50) + 50 * i).shuffle(reshuffle=reshuffle)

    first, second = numbers(2).flat_map(fifty).split([0.5, 0.5])
    assert sorted(values(first) + values(second)) == list(range(100))
    assert sorted(values(sf.mix([first, second]))) == list(range(100))


def test_a_nested_order_that_cannot_be_made_again_refuses_to_resume():
    dataset = numbers(1).flat_map(lambda _: numbers(10).shuffle(reshuffle=False))
    iterator = iter(dataset)
    next(iterator)
    with pytest.raises(sf.StateError, match="seeds"):
        next(resumed(dataset, iterator.state_dict()))


@pytest.mark.parametrize("key", ["k", lambda row: row["k"]])
def test_the_part_of_a_key_does_not_depend_on_its_neighbours(key):
    def part(rows):
        return [row["k"] for row in sf.from_generator(lambda: rows).split([0.5, 0.5], key=key)[0]]

    whole = [{"k": k} for k in range(60)]
    mixed = [row for each in whole for row in (each, {"k": 0.5, "optional": 1})]
    expected = sf.from_slices({"k": np.arange(60)}).split([0.5, 0.5], key="k")[0]
    assert [k for k in part(mixed) if k != 0.5] == [row["k"] for row in expected]


def test_batches_from_a_cache_on_disk_are_written_as_their_rows(tmp_path):
    batches = sf.from_slices({"a": np.arange(4)}).batch(2).cache(tmp_path / "cache")
    assert values(sf.read(sf.write(tmp_path / "rows", batches))) == [{"a": a} for a in range(4)]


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


def test_a_cache_that_was_filled_before_loading_follows_the_states_seeds():
    before, after = (numbers(50).shuffle().cache().indexed() for _ in range(2))
    iterator = iter(before)
    head = [next(iterator) for _ in range(25)]
    assert len(after) == 50
    assert sorted(head + list(resumed(after, iterator.state_dict()))) == list(range(50))
