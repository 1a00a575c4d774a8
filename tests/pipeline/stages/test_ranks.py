import numpy as np
import pytest
from support import resumed, until_error, values

import seqfeed as sf


def shares(batches, world, **options):
    return [values(batches.distribute(rank, world, **options)) for rank in range(world)]


def test_the_tail_is_evened_out_by_splitting_or_dropped():
    batches = sf.from_slices(np.arange(11)).batch(4)
    assert shares(batches, 2) == [[[0, 1, 2, 3], [8]], [[4, 5, 6, 7], [9, 10]]]
    assert shares(batches, 2, remainder="drop") == [[[0, 1, 2, 3]], [[4, 5, 6, 7]]]
    assert [len(batches.distribute(0, 2, remainder=r)) for r in ("split", "drop")] == [2, 1]


def test_a_last_row_borrows_from_the_step_before():
    assert shares(sf.from_slices(np.arange(9)).batch(4), 2) == [
        [[0, 1], [4, 5, 6, 7]],
        [[2, 3], [8]],
    ]


def test_a_step_that_ends_inside_a_batch_resumes_under_another_world_size():
    batches = sf.from_slices(np.arange(13)).batch(4)
    iterator = iter(batches.distribute(2, 3))
    assert next(iterator).tolist() == [4, 5]
    assert values(resumed(batches.distribute(0, 1), iterator.state_dict())) == [
        [6, 7],
        [8, 9, 10, 11],
        [12],
    ]
    assert values(resumed(batches, iterator.state_dict())) == [[6, 7], [8, 9, 10, 11], [12]]


@pytest.mark.parametrize(
    "after",
    [
        lambda ds: ds.map(lambda batch: batch),
        lambda ds: ds.filter(lambda batch: True),
        lambda ds: ds.cache(),
        lambda ds: ds.prefetch(2),
        lambda ds: ds.zip(ds).map(lambda a, _: a),
        lambda ds: ds.take(1).concatenate(ds.skip(1).map(lambda batch: batch)),
    ],
)
def test_batches_are_split_after_later_stages_too(after):
    rows = [[n] * (n % 3) for n in range(9)]
    first, second = shares(after(sf.from_slices(rows).padded_batch(4)), 2)
    assert [first[0], second[0], first[1], second[1]] == [rows[:2], rows[2:4], rows[4:8], rows[8:]]


def test_a_tail_that_cannot_be_split_raises_on_all_ranks_at_one_step():
    rows = sf.from_slices(np.arange(5))
    for rank in range(2):
        assert until_error(rows.batch(1).distribute(rank, 2), sf.DataError)[0] == []
        unknown = rows.filter(lambda _: True).batch(1).distribute(rank, 2)
        assert until_error(unknown, sf.DataError)[0] == [[rank], [2 + rank]]


def test_an_unseeded_shuffle_is_an_error():
    rows = sf.from_slices(np.arange(8))
    with pytest.raises(ValueError, match="needs a seed"):
        rows.shuffle(4).batch(2).distribute(0, 2)
    with pytest.raises(ValueError, match="needs a seed"):
        list(rows.flat_map(lambda _: rows.shuffle()).batch(2).distribute(0, 2))


def test_a_rank_reads_decodes_and_maps_only_its_own_share(tmp_path, monkeypatch):
    from seqfeed.records.random_access import View

    read, mapped, load = [], [], View.load
    monkeypatch.setattr(
        View, "load", lambda self, numbers: read.extend(numbers) or load(self, numbers)
    )
    dataset = sf.read(sf.write(tmp_path / "a", {"n": np.arange(4000)}, shards=3)).shuffle(seed=0)
    batches = dataset.map(lambda row: mapped.append(row["n"]) or row["n"]).batch(10).prefetch(2)
    mine = [n for batch in batches.distribute(3, 8) for n in batch]
    assert (len(mine), len(read), mapped) == (500, 500, mine)


def test_a_cache_on_disk_never_gives_one_rank_anothers_share(tmp_path):
    def share(rank, world_size):
        return values(
            sf.from_slices(np.arange(8))
            .batch(2)
            .distribute(rank, world_size)
            .cache(tmp_path / "cache")
        )

    assert [share(0, 2), share(1, 2)] == [[[0, 1], [4, 5]], [[2, 3], [6, 7]]]
    assert share(1, 4) == [[2, 3]]


def test_a_buffer_after_distribute_resumes_any_rank_but_no_other_world_size():
    def share(rank, world_size):
        return (
            sf.from_slices(np.arange(96)).batch(2).distribute(rank, world_size).shuffle(3, seed=0)
        )

    iterator = iter(share(0, 2))
    next(iterator)
    assert values(resumed(share(1, 2), iterator.state_dict())) == values(share(1, 2))[1:]
    with pytest.raises(sf.StateError, match="world_size=2"):
        resumed(share(0, 3), iterator.state_dict())


def test_a_filter_after_distribute_resumes_only_its_own_rank():
    def share(rank):
        return sf.from_slices(np.arange(12)).distribute(rank, 2).filter(lambda x: x % 2 or x > 5)

    iterator = iter(share(0))
    assert next(iterator) == 6
    assert values(resumed(share(0), iterator.state_dict())) == [8, 10]
    with pytest.raises(sf.StateError, match="rank=0"):
        resumed(share(1), iterator.state_dict())


@pytest.mark.parametrize("world", [2, 3, 9])
def test_uneven_steps_deliver_batches_of_one_row_once(world):
    batches = sf.from_slices(np.arange(7)).batch(1)
    shares = [batches.distribute(rank, world, remainder="uneven") for rank in range(world)]
    assert list(map(len, shares)) == [len(range(rank, 7, world)) for rank in range(world)]
    assert list(map(values, shares)) == [[[n] for n in range(r, 7, world)] for r in range(world)]
