"""How a pass over a `tf` dataset differs from a native one: its errors and its random order."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from seqfeed.arrays.blocks import Block, Items
from seqfeed.errors import warn
from seqfeed.pipeline.engine.chunks import Chunk, State, Stream
from seqfeed.pipeline.engine.epochs import Progress
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.scheduler import load_in_order, loaded
from seqfeed.pipeline.engine.seeds import Purpose, Seed, entropy
from seqfeed.pipeline.engine.stage import OneToOne, Stage, Unary
from seqfeed.pipeline.iterator import DatasetIterator
from seqfeed.pipeline.stages.combine import Mix
from seqfeed.pipeline.stages.shuffle import Buffer
from seqfeed.tf._data.blocks import elements_of
from seqfeed.tf._io.failures import translated
from seqfeed.workers import default_threads

_MOST_ELEMENTS = 1024  # That become tensors at a time.


@dataclass(frozen=True)
class Pass(Run):
    #: A TensorFlow iterator runs it, so each shuffle goes on to its next order.
    renews: bool = False
    #: It only shows what the elements look like, and should leave no mark.
    peeks: bool = False
    #: Errors are dropped later on, so each must be found before elements are counted or grouped.
    forgives: bool = False
    #: What to use for the drawn seeds of the orders that are held.
    pinned: Mapping[Seed, int] = field(default_factory=dict)

    @staticmethod
    def of(run: Run, **changes: Any) -> Pass:
        return Pass(**{**vars(run), **changes})

    def key(self, seed: Seed, purpose: Purpose, each_epoch: bool = True) -> int:
        seed = Seed.of(self.pinned[seed]) if seed in self.pinned else seed
        return super().key(seed, purpose, each_epoch)

    def failure(self, error: Exception) -> Chunk:
        return Chunk.failed(error) if self.forgives else super().failure(error)


def forgives(run: Run) -> bool:
    return isinstance(run, Pass) and run.forgives


@dataclass(frozen=True, eq=False)
class Eager(Unary):
    """Its blocks are lists of eager elements."""

    by_value = False
    spec: Any

    def stream(self, run: Run, state: State) -> Stream:
        for chunk in load_in_order(run.pull(self.source, state), run):
            if chunk.error:
                yield Chunk.failed(translated(chunk.error))
            for start in range(0, chunk.size, _MOST_ELEMENTS):
                part = chunk.slice(start, min(chunk.size, start + _MOST_ELEMENTS))
                yield Chunk(Items(elements_of(loaded(part), self.spec)), part.marks)


@dataclass(frozen=True, eq=False)
class _Start(Unary):
    by_value = False
    peeks: bool

    def stream(self, run: Run, state: State) -> Stream:
        try:
            yield from self.source.stream(
                Pass.of(run, renews=not self.peeks, peeks=self.peeks), state
            )
        except Exception as error:  # The pass cannot go on, and would otherwise be tried again.
            yield Chunk.failed(translated(error))


def iterate(stage: Stage, spec: Any, peeks: bool = False) -> DatasetIterator:
    """Start a pass that yields eager elements, and goes on after an element's error."""
    start = _Start(Eager(stage, spec), peeks)
    return DatasetIterator(start, Progress(), 0, default_threads(), recover=True)


@dataclass(frozen=True, eq=False)
class IgnoreErrors(Unary):
    name = "ignore_errors"
    log: bool

    def stream(self, run: Run, state: State) -> Stream:
        run = Pass.of(run, forgives=True, defer=False)
        for chunk in load_in_order(run.pull(self.source, state), run):
            if not chunk.error:
                yield chunk
            elif self.log:
                warn(f"an element was left out: {chunk.error}")


class Turns:
    """Numbers the passes over one stage, whichever dataset they are made for.

    Native epochs cannot serve: in TensorFlow every iterator has a new order, also one that is only
    peeked at, and each of the two in `zip(shuffled, shuffled)`.
    """

    def __init__(self, process: int | None = None) -> None:
        self._numbers, self._process = itertools.count(), process or os.getpid()
        self.taken = False

    def next(self, run: Run, seed: Seed | None = None, changes: bool = True) -> Run:
        if not (isinstance(run, Pass) and run.renews):
            return run
        self.taken = True
        if seed is not None and not seed.given:
            own = seed in run.session.seeds and self._process == os.getpid()
            return run.but(epoch=next(self._numbers) if own else entropy())
        return run.but(epoch=next(self._numbers) if changes else 0)

    def __reduce__(self) -> tuple[Any, ...]:
        return Turns, (self._process,)


@dataclass(frozen=True, eq=False)
class Shuffle(Buffer):
    _turns: Turns

    def stream(self, run: Run, state: State) -> Stream:
        return super().stream(self._turns.next(run, self.seed), state)


@dataclass(frozen=True, eq=False)
class Sample(Mix):
    changes: bool
    _turns: Turns

    def stream(self, run: Run, state: State) -> Stream:
        return super().stream(self._turns.next(run, self.seed, self.changes), state)


@dataclass(frozen=True, eq=False)
class Steady(OneToOne):
    """Before a cache, so that a pass that does not fill it has the order of the one that does."""

    def stream(self, run: Run, state: State) -> Stream:
        if isinstance(run, Pass) and run.renews:
            run = Pass.of(run, renews=False)
            if any(stage.opens_datasets for stage in self.source.walk()):
                run = run.but(entropy=0, branch=0)
        return super().stream(run, state)


def replayed(results: Iterator[Block | Exception], run: Run, state: State) -> Stream:
    """The stream of a stage that resumes by starting over. Its state is the elements delivered."""
    count, unwanted = 0, state or 0
    for found in results:
        if isinstance(found, Exception):
            if count >= unwanted:
                yield run.failure(found)
        elif size := len(found):
            if unwanted < count + size:
                yield Chunk.counted(found, count).slice(max(0, unwanted - count), size)
            count += size
