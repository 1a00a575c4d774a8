"""One pass over a dataset."""

from __future__ import annotations

import atexit
import dataclasses
import os
import threading
import weakref
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, Self

from seqfeed.errors import StateError
from seqfeed.pipeline import agreement
from seqfeed.pipeline.engine import state as saved
from seqfeed.pipeline.engine.chunks import Chunk, Marks, Position, State, Stream
from seqfeed.pipeline.engine.epochs import Progress, drawn_seeds
from seqfeed.pipeline.engine.run import Run, Session
from seqfeed.pipeline.engine.scheduler import load_in_order, loaded
from seqfeed.pipeline.engine.stage import Stage
from seqfeed.pipeline.stages import distribute
from seqfeed.workers import Cancelled

_MOST_ELEMENTS = 2048  # That become Python objects at a time.

#: What a pass keeps of its session when it goes on after an error, or in a forked child.
_LASTING = "version", "seeds", "entropy", "used_entropy", "skipped", "dropped", "padding"

# Iterators in mid-pass. A forked child has none of their threads, and must start them afresh.
_running: weakref.WeakSet[DatasetIterator] = weakref.WeakSet()
_inherited: list[Any] = []


class DatasetIterator:
    """Yields the elements of one epoch. Threads and files are held only from the first `next`
    until the end, an error, `close`, or the last reference to the iterator.

    After an error it stands before the element that failed, so `next` tries that one again.
    Several threads may share it, and each element goes to one of them. `close` ends it for all.
    """

    def __init__(
        self,
        stage: Stage,
        progress: Progress,
        epoch: int | None,
        threads: int,
        recover: bool = False,
    ) -> None:
        self._stage, self._progress = stage, progress
        self._threads, self._recover = threads, recover
        self._epoch = progress.epoch if epoch is None else epoch
        self._counts = epoch is None
        self._until_begun = 2  # Elements. The first alone is a peek.
        self._start: State = None
        self._lock = threading.RLock()
        self._session = progress.session(stage, threads, recover)
        self._stream: Iterator[Chunk] | None = None
        self._items: list[Any] = []
        self._marks, self._used = Marks.join([]), 0
        self._before: Position = lambda: None
        self._finished = self._closed = False
        self._identity: tuple[list[str], dict[str, Any]] | None = None

    @property
    def epoch(self) -> int:
        return self._epoch

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        with self._lock:
            used = self._used
            if used == len(self._items) or self._closed:
                self._advance()
                used = 0
            item, self._items[used] = self._items[used], None
            self._used = used + 1
            if self._until_begun:
                self._begin(self._until_begun - 1)
            return item

    def _begin(self, left: int) -> None:
        """Count the pass and compare it with the other ranks', once it is more than a peek."""
        self._until_begun = left
        if self._counts and (not left or self._start is not None):
            self._progress.count(self._epoch)
        if not left and (claim := agreement.check(self._stage, self._epoch, self._start)):
            if self._closed:
                claim.close()
            else:
                self._session.resource(agreement.Claim, lambda: claim)

    def _advance(self) -> None:
        self._forget_items()
        chunk = None
        try:
            if not (self._finished or self._closed):
                chunk = next(self._stream or self._open(), None)
            if chunk:
                self._items, self._marks = list(loaded(chunk).elements()), chunk.marks
        except BaseException as error:
            exiting = self._session.halt.is_set() and not threading.main_thread().is_alive()
            self._stop()
            if exiting:  # A daemon thread that prints a traceback now can abort the process.
                raise SystemExit from None
            if not (self._closed and isinstance(error, Exception | Cancelled)):
                raise
        if self._closed:  # If by another thread just now, the stages may have seen a false end.
            self._stop()
            raise StopIteration
        if chunk is None:
            self._finished = True
            self.close()
            if self._until_begun:
                self._begin(0)
            raise StopIteration
        if chunk.error:
            raise chunk.error

    def _open(self) -> Iterator[Chunk]:
        if self._session.halt.is_set() or self._session.process != os.getpid():
            earlier, self._session = self._session, Session(self._threads, recover=self._recover)
            for name in _LASTING:
                setattr(self._session, name, getattr(earlier, name))
        run = Run(self._session, self._epoch)
        self._finalizer = weakref.finalize(self, self._session.abandon)
        self._finalizer.atexit = False
        _running.add(self)
        self._stream = run.session.track(
            _in_pieces(load_in_order(run.pull(self._stage, self._before()), run))
        )
        return self._stream

    def _forget_items(self) -> None:
        if self._used:
            self._before = partial(self._marks.at, self._used)
        self._items, self._used = [], 0

    def _stop(self, finalizing: bool = False) -> None:
        if self._lock.acquire(blocking=False):  # Otherwise another thread is taking an element.
            self._forget_items()
            self._lock.release()
        if self in _running and self._finalizer.detach():
            _running.discard(self)
            (self._session.abandon if finalizing else self._session.close)()
        self._stream = None

    def close(self) -> None:
        """End the threads and close the files. `state_dict` and `report` go on working."""
        self._closed = True
        self._stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self._closed = True
        self._stop(finalizing=kind is GeneratorExit)  # Of a generator that nobody holds any more.

    def state_dict(self) -> dict[str, Any]:
        """Return the position after the last element that was received, as a little JSON."""
        self._identity = self._identity or (saved.recipe(self._stage), saved.data(self._stage))
        with self._lock:
            session = self._session
            position = self._marks.at(self._used) if self._used else self._before()
        return saved.sealed(
            {
                "version": session.version,
                "recipe": self._identity[0],
                "data": self._identity[1],
                "epoch": self._epoch,
                "seeds": list(session.seeds.values()),
                "entropy": session.entropy if session.used_entropy else None,
                "position": position,
                "finished": self._finished,
            }
        )

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from a saved position, and set the dataset's epoch counter to its epoch.

        Raises `StateError` if the state comes from other files or another recipe.
        """
        saved.accept(state, self._stage)
        drawn, seeds = drawn_seeds(self._stage), list(state["seeds"])
        if state["version"] == 1 and len(seeds) < len(drawn):  # It had none of these.
            for number, seed in enumerate(drawn):
                seeds[number:number] = [seed.value] * seed.of_values
        if len(seeds) != len(drawn):
            raise StateError("the recipe differs: the state has another number of drawn seeds")
        with self._lock:
            self._stop()
            for seed, value in zip(drawn, seeds, strict=True):
                seed.value = value
            self._stand_at(state)

    def _stand_at(self, state: Mapping[str, Any]) -> None:
        progress, position = self._progress, state["position"]
        if isinstance(position, dict) and "rows" in position and not saved.final_share(self._stage):
            self._stage = distribute.Distribute(self._stage, 0, 1, "split")  # Ranks split a batch.
        progress.epoch = state["epoch"] + state["finished"]
        if state["entropy"] is not None:
            progress.entropy = state["entropy"]
        self._session = progress.session(self._stage, self._threads, self._recover)
        if position is not None:
            self._session.version = state["version"]
        self._session.used_entropy = state["entropy"] is not None
        self._identity = saved.recipe(self._stage), dict(state["data"])
        self._before = lambda: position
        self._epoch, self._start = state["epoch"], position
        self._counts, self._until_begun = True, 2
        self._finished, self._closed = state["finished"], False

    def report(self) -> dict[str, Any]:
        """Return what this pass has left out or added so far, in batches made ahead too.

        - `skipped`: each damaged range, with its `path`, `record`, `start`, `end` and `cause`.
        - `dropped`: rows lost to `drop_remainder` or `remainder="drop"`.
        - `padding`: the share of padded steps that are padding.
        - `truncated`: rows that were cut, once for each column in which they were.
        - `columns`: the last two for each column.
        """

        def figures(steps: int = 0, cells: int = 0, truncated: int = 0) -> dict[str, Any]:
            return {"padding": 1 - steps / cells if cells else 0.0, "truncated": truncated}

        session = self._session
        tallies = {path: tally.tolist() for path, tally in dict(session.padding).items()}
        return {
            "skipped": [dataclasses.asdict(damage) for damage in list(session.skipped.values())],
            "dropped": session.dropped,
            **figures(*map(sum, zip(*tallies.values(), strict=True))),
            "columns": {
                "/".join(map(str, path)): figures(*tally) for path, tally in tallies.items()
            },
        }


def _in_pieces(chunks: Stream) -> Stream:
    for chunk in chunks:
        if (size := len(chunk.block)) <= _MOST_ELEMENTS:
            yield chunk
        else:
            for start in range(0, size, _MOST_ELEMENTS):
                yield chunk.slice(start, min(size, start + _MOST_ELEMENTS))
        del chunk


@atexit.register
def _before_exit() -> None:
    for iterator in list(_running):
        iterator._finalizer.detach()
        iterator._session.close()


def _after_fork() -> None:
    for iterator in list(_running):
        _inherited.append(iterator._stream)  # Closing it would wait for the parent's threads.
        iterator._lock = threading.RLock()
        iterator._stop()


os.register_at_fork(after_in_child=_after_fork)
