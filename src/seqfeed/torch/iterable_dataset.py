"""A dataset's batches as tensors, for a stock DataLoader."""

from __future__ import annotations

import os
import weakref
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import torch
import torch.utils.data

from seqfeed.arguments import whole, whole_or_none
from seqfeed.pipeline import agreement
from seqfeed.pipeline.access import stage_of
from seqfeed.pipeline.dataset import Dataset
from seqfeed.pipeline.engine.epochs import Progress, progress_of
from seqfeed.pipeline.iterator import DatasetIterator
from seqfeed.pipeline.stages.distribute import Remainder
from seqfeed.pipeline.stages.take_skip_repeat import Skip
from seqfeed.torch import fit_loop, tensors
from seqfeed.torch.callers import caller
from seqfeed.torch.share import Share
from seqfeed.torch.workers import own_turns

_DATA_LOADER = "torch.utils.data.dataloader"
_HOOKS = (
    "`from seqfeed.torch.accelerator import Accelerator` or `from seqfeed.torch.trainer import "
    "Trainer` in place of the class of Accelerate or transformers"
)


class IterableDataset(torch.utils.data.IterableDataset[Any]):
    """Serves `DataLoader(..., batch_size=None)` with tensors. Its options are those of `Loader`.

    Of n workers each makes every nth batch, so the order is that of one process. Each pass is a
    new epoch, but a peek at one batch is free.

    >>> import seqfeed as sf
    >>> batches = IterableDataset(sf.from_slices([1, 2, 3]).batch(2))
    >>> list(torch.utils.data.DataLoader(batches, batch_size=None))
    [tensor([1, 2]), tensor([3])]
    """

    _ragged: tensors.RaggedForm = "jagged"

    def __init__(
        self,
        dataset: Dataset,
        *,
        ragged: tensors.RaggedForm = "jagged",
        rank: int | None = None,
        world_size: int | None = None,
        remainder: Remainder = "split",
        threads: int | None = None,
    ) -> None:
        self._share = Share(dataset, rank, world_size, remainder)
        self._ragged = tensors.ragged_form(ragged)
        self._threads = whole_or_none("threads", threads, 1)
        self._chosen: tuple[int, Progress] | None = None  # By `set_epoch`, and where it was set.
        # What workers go by: the epoch and the batches to skip, and its seeds and entropy.
        self._start, self._progress = _shared_start(self.epoch), self._own_progress()
        self._watched = False

    def _own_progress(self) -> Progress:
        progress = progress_of(self._share.stage())
        if self._chosen and self._chosen[1] is not progress:  # The group was made after that.
            progress.epoch, self._chosen = self._chosen[0], None
        return progress

    @property
    def epoch(self) -> int:
        """The epoch that the next pass runs."""
        return self._own_progress().epoch

    def set_epoch(self, epoch: int) -> None:
        """Choose the next pass's epoch."""
        self._refuse_second_division(None)
        progress = self._own_progress()
        progress.epoch = whole("epoch", epoch)
        self._chosen = progress.epoch, progress
        if not self._watched:
            self._start[0] = int(epoch)

    def __iter__(self) -> Iterator[Any]:
        if torch.utils.data.get_worker_info():
            return self._in_worker()
        try:
            skipped = self._begin(caller(_DATA_LOADER, "__iter__"))
        except ValueError as error:
            if not fit_loop.is_fetching():
                raise
            return _failing(error)
        stage, threads = own_turns(self._share.stage(), self._threads)
        batches = Skip(stage, skipped) if skipped else stage
        return map(
            partial(tensors.to_tensors, ragged=self._ragged),
            DatasetIterator(batches, self._own_progress(), None, threads),
        )

    def _in_worker(self) -> Iterator[Any]:
        # A generator, since the main process may not have chosen the start until the first `next`.
        stage, (epoch, skipped) = self._share.stage(), self._start.tolist()
        stage, threads = own_turns(Skip(stage, skipped) if skipped else stage, self._threads)
        for batch in DatasetIterator(stage, self._progress, epoch, threads):
            yield tensors.packed(tensors.to_tensors(batch, ragged=self._ragged))

    def _begin(self, loader: Any) -> int:
        """Check how a DataLoader uses this dataset, and return the batches that it has had."""
        self._refuse_second_division(loader)
        if not isinstance(loader, torch.utils.data.DataLoader):
            return 0
        stacks = loader.collate_fn is torch.utils.data.default_collate or caller(
            "transformers.trainer"
        )
        direct = loader.dataset is self
        if direct and loader.batch_size and stacks and stage_of(self._share.dataset).batched:
            raise ValueError(
                f"this dataset yields batches, to which a DataLoader with batch_size="
                f"{loader.batch_size} would add an axis. Give it batch_size=None, or if "
                "transformers made it, use `from seqfeed.torch.trainer import Trainer`."
            )
        if not (start := fit_loop.start(loader)):
            return 0
        self._own_progress().epoch, self._chosen = start.epoch, None
        if start.steps and not (direct and loader.batch_size is None and _has_length(self)):
            raise ValueError(
                "Lightning is resuming within an epoch, but a DataLoader keeps no position, and "
                "this one's cannot be counted out. Train with seqfeed.torch.Loader(batches, "
                "workers=...), or resume from the end of an epoch."
            )
        return start.steps

    def _refuse_second_division(self, loader: Any) -> None:
        wrappers = {type(caller("accelerate.data_loader")), type(getattr(loader, "dataset", None))}
        divides = {"DataLoaderDispatcher", "IterableDatasetShard"} & {w.__name__ for w in wrappers}
        if divides and self._share.is_partial():
            raise ValueError(
                "this dataset yields one rank's share, which Accelerate would divide among the "
                f"ranks again, so that records are lost. Use {_HOOKS}."
            )

    def __len__(self) -> int:
        return self._share.size()

    def __bool__(self) -> bool:
        return True

    def __getstate__(self) -> dict[str, Any]:
        _watch_workers()
        return {**vars(self), "_share": self._share.settled()}  # A spawned worker has no group.

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start.share_memory_()  # type: ignore[no-untyped-call]


def _shared_start(epoch: int) -> torch.Tensor:
    start = torch.tensor([epoch, 0], device="cpu")
    start.share_memory_()  # type: ignore[no-untyped-call]
    return start


def _has_length(dataset: IterableDataset) -> bool:
    try:
        len(dataset)
    except TypeError:
        return False
    return True


class _Requests:
    """Stands in for the sampler of a DataLoader's iterator, to count passes in the main process.

    Workers cannot count them: they die with the pass, and run ahead of the loop. The sampler is
    started anew for each pass, and is asked for one more request whenever the loop takes a batch.
    """

    def __init__(self, iterator: Any, datasets: list[IterableDataset]) -> None:
        # Workers end with the last reference to their iterator.
        self._iterator, self._sampler = weakref.proxy(iterator), iterator._index_sampler
        for dataset in datasets:
            dataset._start, dataset._watched = _shared_start(0), True
            dataset._progress = replace(dataset._own_progress(), family=None)
        self._starts = [(dataset, dataset._start) for dataset in datasets]

    def __iter__(self) -> Iterator[Any]:
        requests = iter(self._sampler)
        try:
            for dataset, start in self._starts:
                start[1] = dataset._begin(caller(_DATA_LOADER, "__iter__"))
                start[0] = dataset.epoch
        except ValueError as error:
            while fit_loop.is_fetching():
                yield next(requests)
            raise error
        while not self._iterator._num_yielded:
            yield next(requests)
        with ExitStack() as claims:
            for dataset, start in self._starts:
                dataset._own_progress().count(epoch := int(start[0]))
                claims.callback(agreement.check(dataset._share.stage(), epoch).close)
            yield from requests


def _failing(error: Exception) -> Iterator[Any]:
    yield from ()
    raise error


def _ours(dataset: Any, seen: set[int]) -> Iterator[IterableDataset]:
    """Yield the dataset, or those that it wraps as `ChainDataset` does."""
    if isinstance(dataset, IterableDataset):
        yield dataset
    elif isinstance(dataset, torch.utils.data.IterableDataset):
        for value in getattr(dataset, "__dict__", {}).values():
            for inner in value[:1000] if isinstance(value, list | tuple) else [value]:
                if id(inner) not in seen:
                    seen.add(id(inner))
                    yield from _ours(inner, seen)


def _watch_workers() -> None:
    """Join a DataLoader that is starting a worker, which is all that its dataset can see of it."""
    iterator = caller(_DATA_LOADER, "__init__")
    sampler = getattr(iterator, "_index_sampler", None)
    if sampler is None or isinstance(sampler, _Requests) or not hasattr(iterator, "_dataset"):
        return
    if datasets := list(_ours(iterator._dataset, set())):
        iterator._index_sampler = _Requests(iterator, datasets)


os.register_at_fork(before=_watch_workers)
