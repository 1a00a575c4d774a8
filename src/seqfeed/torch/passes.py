"""One pass of a `Loader`, which may have read further than its loop."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from seqfeed.pipeline.iterator import DatasetIterator
from seqfeed.torch.transfer import Delivery


class _Read(NamedTuple):
    """What came next: a batch, an error that waits for its turn, or with neither, the end."""

    before: dict[str, Any] | None
    receive: Callable[[], Any] | None = None
    error: Exception | None = None


class Pass:
    """An iterator whose position is that of the training loop, also when someone reads ahead."""

    def __init__(self, iterator: DatasetIterator, delivery: Delivery) -> None:
        self.iterator, self._delivery = iterator, delivery
        self.taken = 0
        self.left = False  # The loop over it has ended.
        self._behind: dict[str, Any] | None = None  # Before a batch that does not count yet.
        self._ahead: _Read | None = None

    def batches(self, early: bool) -> Iterator[Any]:
        """Yield the rest. If they are taken one step `early`, the latest does not count yet."""
        while True:
            read = self._ahead or self._read(early or self._delivery.overlaps)
            self._ahead = self._behind = None
            if read.error:
                raise read.error
            if not read.receive:
                return
            self._behind = read.before
            self.taken += 1
            batch = read.receive()
            # The iterator takes a second read for an epoch, and the first batch may be a peek.
            if self._delivery.overlaps and self.taken > 1:
                self._ahead = self._read(True)
            self._behind = read.before if early else None
            del read
            yield batch

    def _read(self, marked: bool) -> _Read:
        before = self.iterator.state_dict() if marked else None
        try:
            for batch in self.iterator:
                return _Read(before, self._delivery.send(batch))
        except Exception as error:
            return _Read(before, error=error)
        return _Read(before)

    def is_spent(self) -> bool:
        """Say whether the latest batch was the last."""
        self._ahead = self._ahead or self._read(True)
        return not (self._ahead.receive or self._ahead.error)

    def continued(self) -> Pass | None:
        """Return a pass that goes on from here, unless the loop has a batch that does not count."""
        if self._behind:
            return None
        later = Pass(self.iterator, self._delivery)
        later._ahead, self._ahead = self._ahead, None
        return later

    def state_dict(self) -> dict[str, Any]:
        held = self._behind or (self._ahead.before if self._ahead else None)
        return copy.deepcopy(held) or self.iterator.state_dict()
