"""Pipelines in a module of their own, so that a spawned worker can import their functions."""

import os
from functools import partial

import torch
from torch.utils.data import DataLoader

import seqfeed as sf
from seqfeed.arrays import nest
from seqfeed.torch import IterableDataset


def write_rows(folder):
    rows = [{"id": i, "x": [i] * (i % 5), "words": ["w"] * (i % 3)} for i in range(53)]
    sf.write(folder / "a.tfrecord", rows[:40])
    sf.write(folder / "b.tfrecord.gz", rows[40:])
    return str(folder / "*.tfrecord*")


def logged(path, row):
    with open(path, "a") as log:
        print(os.getpid(), row["id"], file=log)
    return row


def logging_map(rows, path):
    return rows.map(partial(logged, path))


def as_lists(batches):
    def convert(leaf):
        if isinstance(leaf, torch.Tensor) and leaf.is_nested:
            return [row.tolist() for row in leaf.unbind()]
        return type(leaf), leaf.to_list() if isinstance(leaf, sf.Padded) else leaf.tolist()

    return [nest.map_leaves(convert, batch) for batch in batches]


def check_workers(dataset, method, persistent=False):
    """Assert that two workers give what one process does, in each epoch."""
    batches, seen = IterableDataset(dataset), []
    options = {"multiprocessing_context": method, "persistent_workers": persistent}
    loader = DataLoader(batches, batch_size=None, num_workers=2, **options)
    for epoch in (0, 3) if persistent or method == "fork" else (3,):
        batches.set_epoch(epoch)
        seen.append(as_lists(loader))
        batches.set_epoch(epoch)
        assert seen[-1] == as_lists(batches)
    return seen
