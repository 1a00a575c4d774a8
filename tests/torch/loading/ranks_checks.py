"""What ranks must agree on. Run by ranks_job.py."""

from itertools import islice
from unittest import mock

import pytest
import torch
from records import ROWS, batches, ids, of_all_ranks, rank, rows, same, steps
from torch.utils.data import DataLoader

import seqfeed as sf
from seqfeed.pipeline import agreement
from seqfeed.torch import IterableDataset, Loader

WAYS = (
    Loader,
    lambda dataset: Loader(dataset, workers=2),
    lambda dataset: dataset.distribute(rank(), 2),
    lambda dataset: Loader(dataset.distribute(rank(), 2).prefetch()),
    lambda dataset: DataLoader(IterableDataset(dataset), None),
    lambda dataset: DataLoader(IterableDataset(dataset), None, num_workers=2),
)


def own_shard():
    return sf.read(sf.write(f"{rank()}.tfrecord", {"id": [*range(rank(), ROWS, 2)]})).batch(2)


def check_ranks_that_agree_get_each_record_once_an_epoch():
    for way in WAYS:
        loader = way(batches())
        same(ids(loader) + ids(loader), steps(2))


def check_a_spawned_worker_delivers_its_ranks_share():
    options = {"multiprocessing_context": "spawn", "persistent_workers": True}
    loader = DataLoader(IterableDataset(batches()), None, num_workers=1, **options)
    same(ids(loader) + ids(loader), steps(2))


def check_ranks_that_disagree_are_told_how():
    differences = {
        "files.*rank 0 has 1 files": own_shard,
        "seed=0.*rank 1 has shuffle.*seed=1": lambda: batches(seed=rank()),
        "recipe.*size=4.*size=5": lambda: rows().batch(4 + rank()),
    }
    for way in WAYS:
        for message, make in differences.items():
            with pytest.raises(ValueError, match=message):
                list(way(make()))
    loader = Loader(batches())
    state = loader.state_dict() if rank() else next(iter(loader)) and loader.state_dict()
    loader.load_state_dict(state)
    with pytest.raises(ValueError, match="where the epoch resumes"):
        list(loader)
    loader.set_epoch(3 + rank())
    with pytest.raises(ValueError, match="rank 0 has epoch 3, but rank 1 has epoch 4"):
        list(loader)


def check_own_shards_arrive_whole_when_they_are_not_divided():
    found = of_all_ranks(ids(Loader(own_shard(), rank=0, world_size=1)))
    assert sorted(n for part in found for step in part for n in step) == [*range(ROWS)]


def check_files_joined_to_a_share_are_refused_unless_each_rank_has_its_own():
    files = sf.read(sf.write(f"all-{rank()}.tfrecord", {"id": [*range(100, 108)]}))
    own = files.shard(2, rank()), files.filter(lambda row: row["id"] % 2 == rank())
    for join in (lambda a, b: a.concatenate(b), lambda a, b: sf.mix([a, b], seed=0)):
        with pytest.raises(ValueError, match=r"both get all records.*after concatenate"):
            list(Loader(join(batches().distribute(rank(), 2), files.batch(2))))
        for part in own:
            found = of_all_ranks(ids(Loader(join(batches().distribute(rank(), 2), part.batch(2)))))
            found = sorted(n for steps in found for step in steps for n in step)
            assert found == [*range(ROWS), *range(100, 108)]


def check_one_rank_may_peek_and_validate_alone():
    loader, other = Loader(batches()), rows(seed=5).batch(2)
    if rank() == 0:
        with mock.patch.object(agreement, "_meet", side_effect=AssertionError("it waited")):
            next(iter(loader))
            assert len(ids(Loader(other, rank=0, world_size=1))) == 11
        with mock.patch.object(agreement, "PATIENCE", 0.1):
            assert len(list(islice(Loader(other), 3))) == 3
    torch.distributed.barrier()
    same(ids(loader), steps(1))


def check_a_rank_that_comes_after_the_wait_is_still_compared():
    passing = iter(Loader(batches(seed=rank())))
    with mock.patch.object(agreement, "PATIENCE", 0.1):
        if rank() == 0:
            list(islice(passing, 2))
        torch.distributed.barrier()
        if rank() == 1:
            with pytest.raises(ValueError, match="disagree"):
                list(passing)
        torch.distributed.barrier()
