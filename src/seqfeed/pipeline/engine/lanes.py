"""Running the next few of a row of generators ahead, without changing the order of their items."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from itertools import islice
from typing import Generic, TypeVar

from seqfeed.workers import THREAD_BYTES, Task, Workers

T = TypeVar("T")

_MOST_LANES = 8
_ITEMS_ALONE = 2  # So many come before other lanes start, so that a look at the start is cheap.


def chained(
    generators: Iterable[Generator[T, None, None]], workers: Workers, weigh: Callable[[T], int]
) -> Generator[T, None, None]:
    """Yield the items of one generator after another, with each error in its place.

    The current one is kept an item ahead. Each of the next few runs until its items weigh
    `THREAD_BYTES`.
    """
    coming, count = (_Lane(items, workers, weigh) for items in generators), 0
    lanes = deque[_Lane[T]]()
    # The current lane mostly waits for its consumer, so each thread needs another.
    widest = min(workers.count + (workers.count > 1), _MOST_LANES)
    try:
        while True:
            width = widest if count >= _ITEMS_ALONE else 1
            for lane in islice(coming, width - len(lanes)):
                lanes.append(lane)
                if len(lanes) > 1:
                    lane.start()
            if not lanes:
                return
            if found := lanes[0].take(task for lane in lanes if (task := lane.task)):
                count += 1
                yield found.pop()
            else:
                lanes.popleft()
    finally:
        for lane in lanes:
            lane.close()


class _Lane(Generic[T]):
    """A task makes one item and then submits the next, so that no lane holds on to a thread."""

    def __init__(
        self, items: Generator[T, None, None], workers: Workers, weigh: Callable[[T], int]
    ) -> None:
        self._items, self._workers, self._weigh = items, workers, weigh
        self._ready: deque[tuple[T, int]] = deque()
        self._held, self._room = 0, THREAD_BYTES
        self.task: Task[None] | None = None
        self._ended = False
        self._failure: Exception | None = None
        self._lock = threading.Lock()

    def start(self) -> None:
        with self._lock:
            self._go_on()

    def take(self, meanwhile: Iterable[Task[None]]) -> list[T]:
        """Return the next item in a list, which is empty at the end."""
        self._room = 1
        while True:
            with self._lock:
                if self._ready:
                    item, weight = self._ready.popleft()
                    self._held -= weight
                    self._go_on()
                    return [item]
                if self._ended:
                    if self._failure:
                        raise self._failure
                    return []
                task = self.task = self.task or Task(self._advance)
            task.result(meanwhile)

    def _go_on(self) -> None:
        if not (self.task or self._ended) and self._held < self._room:
            self.task = self._workers.submit(self._advance)

    def _advance(self) -> None:
        try:
            found = [(item, max(1, self._weigh(item))) for item in islice(self._items, 1)]
        except Exception as error:
            found, self._failure = [], error
        with self._lock:
            self._ready += found
            self._held += sum(weight for _, weight in found)
            self.task, self._ended = None, self._ended or not found
            self._go_on()

    def close(self) -> None:
        self._ended = True
        for _ in range(2):  # The task may just be submitting one more.
            if task := self.task:
                task.abandon()
        with suppress(ValueError):  # A task that is still running holds the last reference.
            self._items.close()
