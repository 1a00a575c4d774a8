"""A dataset's batches as tensors, for a training loop."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import torch

from seqfeed.arguments import whole, whole_or_none
from seqfeed.errors import StateError
from seqfeed.pipeline.access import stage_of
from seqfeed.pipeline.dataset import Dataset
from seqfeed.pipeline.engine.epochs import progress_of
from seqfeed.pipeline.iterator import DatasetIterator
from seqfeed.pipeline.stages.distribute import Remainder
from seqfeed.torch import fit_loop, tensors
from seqfeed.torch.passes import Pass
from seqfeed.torch.share import Share
from seqfeed.torch.transfer import Delivery, has_accelerator
from seqfeed.torch.workers import InWorkers
from seqfeed.workers import default_threads


class _Sampler:
    """Where a framework names the epoch."""

    def __init__(self, loader: Loader) -> None:
        self.set_epoch = loader._follow_epoch


class Loader:
    """Yields a dataset's batches as tensors that share their memory; see `to_tensors`.

    Under `torch.distributed` it yields this rank's share, as `Dataset.distribute` does, unless the
    dataset is distributed already. Each pass is a new epoch, but a peek at one batch is free. Over
    an endless dataset, each pass goes on where the last was left.

    Args:
        device: Where to move each batch. A GPU gets it in one copy, during the step before.
        pin_memory: Whether to page-lock batches that are moved to a GPU later.
        ragged: What a `Ragged` becomes; see `to_tensors`.
        rank, world_size: In place of those of the default process group. 0 and 1 give everything.
        remainder: As for `distribute`.
        threads: As for `Dataset.iterate`.
        workers: Processes that take turns to make the batches, for slow Python functions.

    >>> import seqfeed as sf
    >>> [batch.lengths for batch in Loader(sf.from_slices([[1], [2, 3], [4]]).padded_batch(2))]
    [tensor([1, 2]), tensor([1])]
    """

    batch_sampler = None  # Lightning expects one wherever there is a `sampler`.
    _ragged: tensors.RaggedForm = "jagged"
    _finish: Callable[[Any], Any] | None = None  # Gets each batch before it is converted.

    def __init__(
        self,
        dataset: Dataset,
        *,
        device: torch.device | str | int | None = None,
        pin_memory: bool = False,
        ragged: tensors.RaggedForm = "jagged",
        rank: int | None = None,
        world_size: int | None = None,
        remainder: Remainder = "split",
        threads: int | None = None,
        workers: int = 0,
    ) -> None:
        self._share = Share(dataset, rank, world_size, remainder)
        self._threads = whole_or_none("threads", threads, 1)
        self._workers: dict[str, Any] = {"num_workers": whole("workers", workers)}
        self._device = None if device is None else torch.device(device)
        self._ragged = tensors.ragged_form(ragged)
        self._pins = pin_memory and has_accelerator()
        if pin_memory and not self._pins:
            warnings.warn("pin_memory has no effect without an accelerator", stacklevel=2)
        self._pass: Pass | None = None
        # Where the next pass begins, until one has gone beyond a peek: a state, or else an epoch.
        self._saved: Mapping[str, Any] | None = None
        self._chosen: int | None = None
        self._loaded: Mapping[str, Any] | None = None  # The latest state, even a finished one.
        # A resumed Lightning may number the epochs otherwise. This is added to those it names.
        self._offset: int | None = 0

    def __iter__(self) -> Iterator[Any]:
        earlier, self._pass = self._pass, None
        if earlier and earlier.taken > 1 and self._is_endless():
            self._saved = earlier.state_dict()
            self._pass = earlier.continued()
        if start := fit_loop.start(self):
            self._place(start)
        under_way = earlier and earlier.taken > 1 and not earlier.left and not self._is_endless()
        return self._batches(self._pass, earlier if under_way else None)

    def _is_endless(self) -> bool:
        return stage_of(self._share.dataset).endless

    def _batches(self, current: Pass | None, outer: Pass | None) -> Iterator[Any]:
        current = self._pass = current or self._new_pass()
        try:
            for batch in current.batches(early=fit_loop.reads_ahead()):
                self._pass = self._pass and current  # Another may have begun since the last batch.
                if current.taken == 2 and self._pass is current:
                    self._saved = self._chosen = None
                yield batch
            if self._pass is current:
                self._saved = self._chosen = None
        finally:
            current.left = True
            if current.taken < 2 or not self._is_endless():
                current.iterator.close()
            if outer and current.taken < 2 and self._pass is current:
                self._pass = outer  # A peek from within the loop leaves the loop's position.

    def _new_pass(self, state: Mapping[str, Any] | None = None) -> Pass:
        delivery = Delivery(self._device, self._pins, self._ragged, self._finish)
        return Pass(self._opened(state), delivery)

    def _opened(self, state: Mapping[str, Any] | None = None) -> DatasetIterator:
        """Return an iterator at a state, or else where the next pass begins."""
        stage = self._share.stage()
        progress = progress_of(stage)
        if self._workers["num_workers"]:
            stage = InWorkers(stage, self._workers, self._threads)
        if state is None and self._saved:
            state = self._saved
        elif self._chosen is not None:
            progress.epoch = self._chosen
        iterator = DatasetIterator(stage, progress, None, self._threads or default_threads())
        if state is not None:
            iterator.load_state_dict(state)
        return iterator

    def _place(self, start: fit_loop.Start) -> None:
        if start.unloaded:
            # Between epochs only drawn seeds matter, and the user may have changed the data.
            with suppress(*() if self._is_endless() else (StateError,)):
                self.load_state_dict(start.unloaded)
        if start.steps and self._loaded:
            self._pass = self._new_pass(self._loaded)  # Even if nothing of it is left.
        else:
            self._offset = 0
            self._follow_epoch(start.epoch)
            self._pass = self._pass or self._new_pass()
        self._offset = None

    def _follow_epoch(self, epoch: int) -> None:
        if self._offset is None:
            self._offset = (self._pass.iterator.epoch if self._pass else self.epoch) - epoch
        elif not (self._is_endless() and (self._pass or self._saved)):
            self.set_epoch(max(0, epoch + self._offset))
        elif self._pass:  # A single step that ended an epoch was no peek.
            self._saved = self._pass.state_dict()

    @property
    def sampler(self) -> _Sampler:
        """Takes the `set_epoch` that Lightning and others send to a DataLoader's sampler."""
        return _Sampler(self)

    @property
    def epoch(self) -> int:
        """The epoch that is under way, or else the next."""
        if self._pass and (not self._pass.left or self._is_endless()):
            return self._pass.iterator.epoch
        if self._saved:
            return int(self._saved["epoch"])
        return progress_of(self._share.stage()).epoch if self._chosen is None else self._chosen

    def set_epoch(self, epoch: int) -> None:
        """Choose the next pass's epoch. A position that was loaded stays if it is in that epoch."""
        epoch = self._chosen = progress_of(self._share.stage()).epoch = whole("epoch", epoch)
        if self._saved and self._saved["epoch"] != epoch:
            self._saved = None
        if (current := self._pass) and (current.taken > 1 or current.iterator.epoch != epoch):
            self._pass = None

    def state_dict(self) -> dict[str, Any]:
        """Return the position after the last batch received. It is the same on every rank."""
        return (self._pass or self._opened()).state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Have the next pass go on from a position, or begin the next epoch if its own was over."""
        self._opened(state)
        self._pass, self._loaded = None, copy.deepcopy(state)
        self._saved = None if state["finished"] else self._loaded
        self._chosen = state["epoch"] + state["finished"]

    def report(self) -> dict[str, Any]:
        """Return `DatasetIterator.report` of the latest pass, on this rank."""
        return (self._pass.iterator if self._pass else self._opened()).report()

    def __len__(self) -> int:
        return self._share.size()

    def __bool__(self) -> bool:
        return True

    def __getstate__(self) -> dict[str, Any]:
        goes_on = self._pass and self._pass.taken > 1 and self._is_endless()
        return {
            **vars(self),
            "_pass": None,
            "_saved": self.state_dict() if goes_on else self._saved,
        }
