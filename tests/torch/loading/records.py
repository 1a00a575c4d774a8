"""The data of the checks on two ranks. 21 rows in batches of 4 make 3 steps, the last uneven."""

import torch

import seqfeed as sf

ROWS, STEPS = 21, 3


def rows(seed=0):
    columns = {"id": list(range(ROWS)), "x": [[n] * (1 + n % 3) for n in range(ROWS)]}
    return sf.from_slices(columns).shuffle(seed=seed)


def batches(sized=True, seed=0):
    return (rows(seed) if sized else rows(seed).filter(lambda _: True)).padded_batch(4)


def rank():
    return torch.distributed.get_rank()


def of_all_ranks(value):
    found = [None] * torch.distributed.get_world_size()
    torch.distributed.all_gather_object(found, value)
    return found


def steps(epochs, dataset=None):
    """Return the ids of this rank's steps, having checked that each epoch has each row once."""
    share = (batches() if dataset is None else dataset).distribute(rank(), 2)
    each = [[batch["id"].tolist() for batch in share.iterate(epoch=n)] for n in range(epochs)]
    for epoch in each:
        assert sorted(n for part in of_all_ranks(epoch) for s in part for n in s) == [*range(ROWS)]
    assert len(set(map(str, each))) == epochs
    return [step for epoch in each for step in epoch]


def ids(loader):
    return [batch["id"].tolist() for batch in loader]


def same(found, expected, case=None):
    """Fail on all ranks if any found something else, so that they stay in step."""
    for pair in of_all_ranks((found, expected)):
        assert pair[0] == pair[1], (case, *pair)
