"""A dataset's batches as tensors: for a training loop, or for a stock DataLoader."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import torch
import torch.distributed
import torch.utils.data

from seqfeed.arrays.padding import count as whole
from seqfeed.errors import warn
from seqfeed.pipeline.chunks import State, Stream
from seqfeed.pipeline.dataset import Dataset
from seqfeed.pipeline.distributing import Distribute
from seqfeed.pipeline.epochs import Progress
from seqfeed.pipeline.iterator import DatasetIterator
from seqfeed.pipeline.run import Run
from seqfeed.pipeline.selecting import Shard
from seqfeed.pipeline.stage import Stage
from seqfeed.torch import tensors
from seqfeed.workers import default_threads

_REPEATED = (
    "the last pass was left early, so this one repeats its batches in the same order. For a fixed "
    "number of steps an epoch, call loader.set_epoch(n) before each."
)


@dataclass(frozen=True)
class _Share:
    """This rank's part of a dataset. The ranks are looked up at each use, because a loader is often
    made before the process group is.
    """

    dataset: Dataset
    rank: int | None
    world_size: int | None
    remainder: Literal["split", "drop"]

    def __post_init__(self) -> None:
        if hasattr(self.dataset, "to_native"):
            raise TypeError("this is a seqfeed.tf dataset: pass dataset.to_native() instead")
        if not isinstance(self.dataset, Dataset):
            raise TypeError(f"a seqfeed Dataset is needed, not a {type(self.dataset).__name__}")
        if (self.rank is None) != (self.world_size is None):
            raise TypeError("give both rank and world_size, or neither")
        if self.remainder not in ("split", "drop"):
            raise ValueError(f"remainder must be 'split' or 'drop', not {self.remainder!r}")
        if self.world_size not in (None, 1) and self._is_distributed():
            raise ValueError("this dataset is already distributed, so give no rank and world_size")
        self.stage()  # What no rank could run is refused now.

    def _is_distributed(self) -> bool:
        return any(isinstance(stage, Distribute) for stage in self.dataset._stage.walk())

    def settled(self) -> _Share:
        """Return a share that no longer needs this process's group."""
        group = torch.distributed
        joined = group.is_available() and group.is_initialized()
        if self.rank is not None or not joined or self._is_distributed():
            return self
        return replace(self, rank=group.get_rank(), world_size=group.get_world_size())

    def stage(self) -> Stage:
        share = self.settled()
        rank, world_size = share.rank, share.world_size
        if rank is None or world_size is None or (rank, world_size) == (0, 1):
            return self.dataset._stage
        return self.dataset.distribute(rank, world_size, remainder=self.remainder)._stage


class Loader:
    """Yields a dataset's batches as tensors that share their memory; see `to_tensors`.

    Under `torch.distributed` it yields this rank's share, as `Dataset.distribute` does, unless the
    dataset is distributed already. Each finished pass advances its epoch, which starts at 0.

    Args:
        device: Where to move each batch.
        pin_memory: Whether to page-lock each batch, so that its copy overlaps with computing.
        rank, world_size: In place of those of the default process group. 0 and 1 give everything.
        remainder: As for `distribute`.
        threads: As for `Dataset.iterate`.

    >>> import seqfeed as sf
    >>> [batch.lengths for batch in Loader(sf.from_slices([[1], [2, 3], [4]]).padded_batch(2))]
    [tensor([1, 2]), tensor([1])]
    """

    def __init__(
        self,
        dataset: Dataset,
        *,
        device: torch.device | str | int | None = None,
        pin_memory: bool = False,
        rank: int | None = None,
        world_size: int | None = None,
        remainder: Literal["split", "drop"] = "split",
        threads: int | None = None,
    ) -> None:
        self._share, self._progress = _Share(dataset, rank, world_size, remainder), Progress()
        self._threads = None if threads is None else whole("threads", threads, 1)
        self._device = None if device is None else torch.device(device)
        self._pins = pin_memory and _has_accelerator()
        if pin_memory and not self._pins:
            warnings.warn("pin_memory has no effect without an accelerator", stacklevel=2)
        self._saved: Mapping[str, Any] | None = None  # Where the next pass begins.
        self._pass: DatasetIterator | None = None
        self._taken = 0  # Batches of a pass that has not finished. One is only a peek.

    def __iter__(self) -> Iterator[Any]:
        if self._pass and self._taken > 1:
            self._finish_if_spent(self._pass)
            if self.epoch == self._pass.epoch and self._reshuffles():
                warn(_REPEATED)
            self._saved = None
        self._pass, self._taken = None, 0
        return self._batches()

    def _reshuffles(self) -> bool:
        stages = self._share.dataset._stage.walk()
        return any(getattr(stage, "reshuffle", False) for stage in stages)

    def _batches(self) -> Iterator[Any]:
        self._pass = self._opened(self._saved)
        with self._pass as batches:
            for batch in batches:
                batch = tensors.to_tensors(batch)
                if self._pins:
                    batch = tensors.pin_memory(batch)
                if self._device is not None:
                    batch = tensors.to_device(batch, self._device, non_blocking=self._pins)
                self._taken += self._pass is batches
                yield batch
        if self._pass is batches:
            self._saved, self._taken = None, 0

    def _finish_if_spent(self, earlier: DatasetIterator) -> None:
        """End the epoch for a loop that counts to `len`, and never asks beyond its last batch."""
        try:
            size = len(self)
        except TypeError:
            return
        if self._taken == size:
            self._progress.epoch = earlier.epoch + 1
        elif self._saved is not None:  # A resumed pass does not know how many steps it had left.
            with self._opened(earlier.state_dict()) as rest:
                next(rest, None)

    def _opened(self, state: Mapping[str, Any] | None) -> DatasetIterator:
        threads = self._threads or default_threads()
        iterator = DatasetIterator(self._share.stage(), self._progress, None, threads)
        if state is not None:
            iterator.load_state_dict(state)
        return iterator

    @property
    def epoch(self) -> int:
        """The epoch that is under way, or else the next."""
        return self._progress.epoch

    def set_epoch(self, epoch: int) -> None:
        """Choose the next pass's epoch. A position that was loaded stays if it is in that epoch."""
        if whole("epoch", epoch) != self.epoch:
            self._progress.epoch, self._saved, self._pass = int(epoch), None, None
        self._saved, self._taken = None if self._taken > 1 else self._saved, 0

    def state_dict(self) -> dict[str, Any]:
        """Return the position after the last batch received. It is the same on every rank."""
        return (self._pass or self._opened(self._saved)).state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Have the next pass go on from a position, or begin the next epoch if its own was over."""
        self._opened(state)
        self._taken = 0
        self._saved, self._pass = None if state["finished"] else copy.deepcopy(state), None

    def report(self) -> dict[str, Any]:
        """Return `DatasetIterator.report` of the latest pass, on this rank."""
        return (self._pass or self._opened(self._saved)).report()

    def __len__(self) -> int:
        return len(Dataset(self._share.stage()))

    def __bool__(self) -> bool:
        return True


def _has_accelerator() -> bool:
    # Apple's GPUs share the host's memory, and torch.accelerator is new in PyTorch 2.6.
    available = getattr(torch, "accelerator", torch.cuda).is_available()
    return bool(available) and not torch.backends.mps.is_available()


@dataclass(frozen=True, eq=False)
class _Turns(Shard):
    """One worker's batches. It decodes and maps no others, unless their values are needed."""

    def stream(self, run: Run, state: State) -> Stream:
        # A record that only one worker found damaged would put that worker out of step.
        return super().stream(run.but(defer=True, strict=True), state)


class IterableDataset(torch.utils.data.IterableDataset[Any]):
    """Serves `DataLoader(..., batch_size=None)` with tensors. Its options are those of `Loader`.

    Of n workers each makes every nth batch, so the order is that of one process. The epoch changes
    only by `set_epoch`, because a worker's own count would die with the worker.

    >>> import seqfeed as sf
    >>> batches = IterableDataset(sf.from_slices([1, 2, 3]).batch(2))
    >>> list(torch.utils.data.DataLoader(batches, batch_size=None))
    [tensor([1, 2]), tensor([3])]
    """

    def __init__(
        self,
        dataset: Dataset,
        *,
        rank: int | None = None,
        world_size: int | None = None,
        remainder: Literal["split", "drop"] = "split",
        threads: int | None = None,
    ) -> None:
        self._share, self._progress = _Share(dataset, rank, world_size, remainder), Progress()
        self._threads = None if threads is None else whole("threads", threads, 1)
        self._epoch = torch.zeros((), dtype=torch.int64, device="cpu")
        self._share_epoch()

    def _share_epoch(self) -> None:
        self._epoch.share_memory_()  # type: ignore[no-untyped-call]  # Persistent workers see it.

    @property
    def epoch(self) -> int:
        return int(self._epoch)

    def set_epoch(self, epoch: int) -> None:
        """Choose the epoch. Call it before iterating over the DataLoader, not during that."""
        self._epoch.fill_(whole("epoch", epoch))

    def __iter__(self) -> Iterator[Any]:
        stage, worker = self._share.stage(), torch.utils.data.get_worker_info()
        workers = worker.num_workers if worker else 1
        if worker and workers > 1:
            stage = _Turns(stage, workers, worker.id)
        threads = self._threads or max(1, default_threads() // workers)
        return map(tensors.to_tensors, DatasetIterator(stage, self._progress, self.epoch, threads))

    def __len__(self) -> int:
        return len(Dataset(self._share.stage()))

    def __bool__(self) -> bool:
        return True

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_share": self._share.settled()}  # A spawned worker has no group.

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._share_epoch()
