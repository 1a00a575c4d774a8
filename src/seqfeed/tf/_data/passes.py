"""How a pass over a `tf` dataset differs from a native one: its errors and its random order."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from seqfeed.arrays.blocks import Block, Items
from seqfeed.errors import warn
from seqfeed.pipeline.chance import Seed, entropy
from seqfeed.pipeline.chunks import Chunk, State, Stream
from seqfeed.pipeline.combining import Mix
from seqfeed.pipeline.epochs import Progress
from seqfeed.pipeline.iterator import DatasetIterator
from seqfeed.pipeline.run import Run
from seqfeed.pipeline.settle import loaded, settle
from seqfeed.pipeline.shuffling import Buffer
from seqfeed.pipeline.stage import Stage, Unary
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

    @staticmethod
    def of(run: Run, **changes: bool) -> Pass:
        return Pass(**{**vars(run), **changes})

    def failure(self, error: Exception) -> Chunk:
        return Chunk.failed(error) if self.forgives else super().failure(error)


def forgives(run: Run) -> bool:
    return isinstance(run, Pass) and run.forgives


@dataclass(frozen=True, eq=False)
class Eager(Unary):
    """Its blocks are lists of eager elements."""

    spec: Any

    def stream(self, run: Run, state: State) -> Stream:
        for chunk in settle(run.pull(self.source, state), run):
            if chunk.error:
                yield Chunk.failed(translated(chunk.error))
            for start in range(0, chunk.size, _MOST_ELEMENTS):
                part = chunk.slice(start, min(chunk.size, start + _MOST_ELEMENTS))
                yield Chunk(Items(elements_of(loaded(part), self.spec)), part.marks)


@dataclass(frozen=True, eq=False)
class _Start(Unary):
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
        for chunk in settle(run.pull(self.source, state), run):
            if not chunk.error:
                yield chunk
            elif self.log:
                warn(f"an element was left out: {chunk.error}")


class Turns:
    """Numbers the passes over one stage, whichever dataset they are made for."""

    def __init__(self) -> None:
        self._numbers = itertools.count()

    def next(self, run: Run, seed: Seed | None = None, changes: bool = True) -> Run:
        if not (isinstance(run, Pass) and run.renews):
            return run
        if seed is not None and not seed.given:
            return run.but(epoch=entropy())
        return run.but(epoch=next(self._numbers) if changes else 0)

    def __reduce__(self) -> tuple[Any, ...]:
        return Turns, ()


@dataclass(frozen=True, eq=False)
class Shuffle(Buffer):
    turns: Turns = field(default_factory=Turns)

    def stream(self, run: Run, state: State) -> Stream:
        return super().stream(self.turns.next(run, self.seed), state)


@dataclass(frozen=True, eq=False)
class Sample(Mix):
    changes: bool = False
    turns: Turns = field(default_factory=Turns)

    def stream(self, run: Run, state: State) -> Stream:
        return super().stream(self.turns.next(run, self.seed, self.changes), state)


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
