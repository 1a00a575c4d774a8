"""The context in which stages run during one pass."""

from __future__ import annotations

import itertools
import os
import threading
import weakref
from collections.abc import Callable, Hashable
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np

from seqfeed import _kernel
from seqfeed.arrays.nest import Path
from seqfeed.arrays.offsets import Ints
from seqfeed.errors import DamageError
from seqfeed.pipeline.engine.chunks import Chunk, State, Stream
from seqfeed.pipeline.engine.seeds import UNSEEDED, Purpose, Seed
from seqfeed.records.framing import Damage
from seqfeed.workers import THREAD_PREFIX, Cancelled, Workers, clean_up_apart, may_wait

if TYPE_CHECKING:
    from seqfeed.pipeline.engine.stage import Stage

T = TypeVar("T")

#: Time enough for a pass that is left by `break` to have closed its files, unless a job is slow.
_PATIENCE_SECONDS = 0.25


class Session:
    """What all the stages of one pass share: threads, open resources and counts."""

    def __init__(self, threads: int, *, recover: bool = False) -> None:
        self.workers, self.recover = Workers(threads, with_caller=True), recover
        self.process = os.getpid()
        #: 1 while the pass goes on from a position of that version, whose order it then keeps.
        self.version = 2
        self.seeds: dict[Seed, int] = {}
        self.entropy, self.used_entropy = 0, False  # For datasets that are made during the pass.
        self.skipped: dict[tuple[str, int], Damage] = {}
        self.dropped = 0  # Rows left out of incomplete batches and steps.
        self.padding: dict[Path, Ints] = {}
        # Interleaves whose datasets proved batched. Nested ones come and go during the pass.
        self.opened_batches: weakref.WeakSet[Stage] = weakref.WeakSet()
        self.halt = threading.Event()
        self._lock = threading.Lock()
        self._resources: dict[Hashable, Any] = {}
        self._streams: weakref.WeakValueDictionary[int, Stream] = weakref.WeakValueDictionary()
        self._numbers = itertools.count()

    def resource(self, key: Hashable, make: Callable[[], T]) -> T:
        """Return something with a `close` method that lasts until the end of the pass."""
        with self._lock:
            if self.halt.is_set():  # A thread that outlived the pass; nobody would close this.
                raise Cancelled
            if key not in self._resources:
                self._resources[key] = make()
            found: T = self._resources[key]
            return found

    def tally_of(self, column: Path) -> Ints:
        """Return a padded column's real steps, its steps with padding, and its truncated rows."""
        return self.padding.setdefault(column, np.zeros(3, np.int64))

    def tally(self, column: Path, steps: int, cells: int, truncated: int) -> None:
        """Add to those counts. The kernel does too, and the GIL keeps the additions apart."""
        self.tally_of(column)[:] += steps, cells, truncated

    def skip(self, damage: Damage, budget: int | None) -> None:
        """Note damage that is passed over, or raise if that is too much."""
        if (damage.path, damage.start) in self.skipped:
            return
        if budget is not None and len(self.skipped) >= budget:
            cause = f"{damage.cause}. That is more damage than max_skipped={budget} allows."
            raise DamageError(cause, path=damage.path, record=damage.record, offset=damage.start)
        self.skipped[damage.path, damage.start] = damage
        damage.warn()

    def track(self, stream: Stream) -> Stream:
        """Have `close` end this stream, which a traceback might otherwise keep alive."""
        with self._lock:
            self._streams[next(self._numbers)] = stream
        return stream

    def close(self) -> None:
        """End the pass, and wait for its threads where that is safe."""
        if not may_wait() or threading.current_thread().name.startswith(THREAD_PREFIX):
            self.abandon(patience=0)  # A user's function may be running on a thread of this pass.
        elif self.process == os.getpid():  # In a child, ending the threads is the parent's duty.
            self._close(self._halted())

    def abandon(self, patience: float = _PATIENCE_SECONDS) -> None:
        """End the pass from a finalizer, which no slow or stuck thread may hold up."""
        if self.process == os.getpid():
            clean_up_apart(partial(self._close, self._halted()), patience)

    def _halted(self) -> list[Stream]:
        self.halt.set()
        return [stream for found in self._streams.valuerefs() if (stream := found())]

    def _close(self, streams: list[Stream]) -> None:
        for stream in streams:
            with suppress(ValueError):  # It is stuck in a user's function, and ends after that.
                stream.close()
        self.workers.close()
        while self._resources:
            self._resources.popitem()[1].close()


@dataclass(frozen=True)
class Run:
    """What a stage is told by the stages after it."""

    session: Session
    epoch: int = 0
    #: Only some of the elements will be delivered, so even a user's function waits to see which.
    defer: bool = False
    #: Other ranks compute the same elements, and must stay in step.
    ranks: bool = False
    #: Other processes compute the same elements: ranks, or the workers of one.
    shared: bool = False
    #: A later stage is going back over elements that an earlier process has seen.
    replayed: bool = False
    #: A choice by value must come out again, so the functions before it must be repeatable.
    repeatable: bool = False
    #: What that is for the functions after the nearest stage that chooses by value.
    repeatable_after: bool = False
    #: A function of whose results that choice sees only the lengths.
    measured: object = None
    #: The name of a later stage that cuts parts by position; see leaks.py.
    parted: str = ""
    #: If set, reordering stages use this epoch's order. Other draws are still those of `epoch`.
    held: int | None = None
    #: Elements have been counted on, so one that proves damaged cannot be skipped.
    strict: bool = False
    #: How the elements will be visited, which decides how compressed and remote files are read.
    access: Literal["single", "scattered", "runs"] = "single"
    #: Tells apart the datasets that are made during the pass.
    branch: int = 0
    #: Stands for the element for which this dataset was made, if it was.
    parent: int = 0
    #: If set, those datasets' unseeded orders follow from it, and so are the same in every pass.
    entropy: int | None = None
    halts: tuple[threading.Event, ...] = field(default=())

    def but(self, **changes: Any) -> Run:
        return replace(self, **changes)

    def pull(self, stage: Stage, state: State) -> Stream:
        """Return the chunks of a stage from a state on."""
        run = self
        if stage.replays and state is not None:
            run = run.but(replayed=True)
        if stage.by_value and (run.shared or run.replayed or run.parted):
            run = run.but(repeatable=True, repeatable_after=run.repeatable)
        if run.parted and (stage.freezes or stage.repeats):
            run = run.but(parted="")
        return self.session.track(self._until_halted(stage.stream(run, state)))

    def _until_halted(self, stream: Stream) -> Stream:
        with closing(stream):
            for chunk in stream:
                yield chunk
                del chunk
                self.check_halt()

    def check_halt(self) -> None:
        if self.session.halt.is_set() or any(map(threading.Event.is_set, self.halts)):
            raise Cancelled

    def failure(self, error: Exception) -> Chunk:
        """Raise the error of one element; or, if the consumer goes on after such errors, return a
        chunk with it, which every stage passes along without counting it.
        """
        if not self.session.recover:
            raise error
        return Chunk.failed(error)

    def key(self, seed: Seed, purpose: Purpose, each_epoch: bool = True) -> int:
        """Return the key of a stage's random numbers."""
        value = self.session.seeds.get(seed, seed.value)
        if not seed.given and self.ranks and (self.repeatable or not seed.of_values):
            raise ValueError(UNSEEDED)
        made_in_pass = not seed.given and seed not in self.session.seeds
        if made_in_pass and self.entropy is not None:
            value = _kernel.draw(self.entropy, self.branch)
        elif made_in_pass and each_epoch:
            self.session.used_entropy = True
            value = _kernel.draw(self.session.entropy, self.branch)
        epoch = self.held if self.held is not None and purpose.orders else self.epoch
        return _kernel.draw(_kernel.draw(value, int(purpose)), epoch % 2**64 if each_epoch else 0)
