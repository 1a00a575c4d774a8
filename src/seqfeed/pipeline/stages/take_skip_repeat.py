"""Stages that choose elements by their position: take, skip, shard and repeat."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.blocks import Block
from seqfeed.arrays.offsets import Ints
from seqfeed.pipeline.engine.chunks import Chunk, State, Stream
from seqfeed.pipeline.engine.lazy_blocks import weave
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.stage import Unary


def counting(before: int, count: int, state: State) -> State:
    """For `Chunk.wrap`: the state [elements so far, the source's state]."""
    return [before + count, state]


def labelled(label: int, _: int, state: State) -> State:
    """For `Chunk.wrap`: the state [label, the source's state]."""
    return [label, state]


@dataclass(frozen=True, eq=False)
class Subset(Unary):
    """The base of stages that keep some positions of their source, in order.

    Only `kept_before` and `in_source` must be defined. The state is then [the source's elements
    seen, the source's state].
    """

    by_value = False
    picks = True

    def kept_before(self, run: Run, positions: Any) -> Any:
        """Return how many of the source's elements before each of these positions are kept."""
        raise NotImplementedError

    def in_source(self, run: Run, positions: Ints) -> Ints:
        raise NotImplementedError

    def stream(self, run: Run, state: State) -> Stream:
        seen, inner = state or (0, None)
        for chunk in run.pull(self.source, inner):
            if chunk.error:
                yield chunk
            elif len(kept := self.kept_among(run, seen, chunk)):
                yield chunk.wrap(partial(counting, seen)).select(kept)
            seen += chunk.size

    def kept_among(self, run: Run, first: int, chunk: Chunk) -> Ints:
        """Return the indices to keep of a chunk that begins at this position."""
        start, stop = self.kept_before(run, np.array([first, first + chunk.size]))
        return self.in_source(run, np.arange(start, stop)) - first

    def size(self, run: Run) -> int | None:
        size = self.source.size(run)
        return None if size is None else int(self.kept_before(run, size))

    @property
    def addressable(self) -> bool:
        return self.source.addressable

    def fetch(self, run: Run, positions: Ints) -> Block:
        return self.source.fetch(run, self.in_source(run, positions))

    def runs(self, run: Run) -> tuple[Ints, Ints]:
        cuts, chained = self.source.runs(run)
        return self.kept_before(run, cuts), chained


@dataclass(frozen=True, eq=False)
class Take(Subset):
    """Its state is [elements delivered, the source's state]."""

    name = "take"
    count: int

    def arguments(self) -> dict[str, Any]:
        return {"count": self.count}

    def stream(self, run: Run, state: State) -> Stream:
        done, inner = state or (0, None)
        if done >= self.count:
            return
        for chunk in run.pull(self.source, inner):
            kept = chunk.slice(0, min(chunk.size, self.count - done))
            yield kept.wrap(partial(counting, done))
            if (done := done + kept.size) == self.count:
                return

    def kept_before(self, run: Run, positions: Any) -> Any:
        return np.minimum(positions, self.count)

    def in_source(self, run: Run, positions: Ints) -> Ints:
        return positions

    def size(self, run: Run) -> int | None:
        certain = isinstance(self.source, Repeat) and self.source.endless
        if certain and (each := self.source.inputs[0].size(run)) is not None:
            return self.count if each else 0
        return super().size(run)

    @property
    def endless(self) -> bool:
        return False


@dataclass(frozen=True, eq=False)
class Skip(Subset):
    """Its state is its source's. Any state but the start lies beyond what is skipped."""

    name = "skip"
    count: int
    #: Its elements must be the same in every epoch, also those of datasets opened on the way.
    is_part: bool = False

    def arguments(self) -> dict[str, Any]:
        return {"count": self.count}

    def stream(self, run: Run, state: State) -> Stream:
        left = self.count if state is None else 0
        run = run.but(parted=self.name) if self.is_part else run
        for chunk in run.pull(self.source, state):
            if chunk.error or left < chunk.size:
                yield chunk.slice(min(left, chunk.size), chunk.size)
            left = max(0, left - chunk.size)

    def kept_before(self, run: Run, positions: Any) -> Any:
        return np.maximum(positions - self.count, 0)

    def in_source(self, run: Run, positions: Ints) -> Ints:
        return positions + self.count


@dataclass(frozen=True, eq=False)
class Shard(Subset):
    """Its state is its source's, just after an element that was kept."""

    name = "shard"
    count: int
    index: int
    is_part: bool = False  #: As for `Skip`.

    def arguments(self) -> dict[str, Any]:
        return {"count": self.count, "index": self.index}

    def stream(self, run: Run, state: State) -> Stream:
        wait = self.index if state is None else self.count - 1
        run = run.but(parted=self.name) if self.is_part else run
        for chunk in run.pull(self.source, state):
            if chunk.error or self.count == 1:
                yield chunk
            elif wait < chunk.size:
                yield chunk.select(np.arange(wait, chunk.size, self.count))
            wait = (wait - chunk.size) % self.count

    def kept_before(self, run: Run, positions: Any) -> Any:
        return -((self.index - positions) // self.count)

    def in_source(self, run: Run, positions: Ints) -> Ints:
        return positions * self.count + self.index


@dataclass(frozen=True, eq=False)
class Repeat(Unary):
    """Each round is an epoch of its own to the source, so `repeat(2)` is epochs 0 and 1.

    Its state is [the round, the source's state].
    """

    name = "repeat"
    keeps_elements = True
    by_value = False
    count: int | None

    @property
    def repeats(self) -> bool:
        return self.count not in (0, 1)

    def arguments(self) -> dict[str, Any]:
        return {"count": self.count}

    def _round(self, run: Run, number: int) -> Run:
        rounds = 2**32 if self.count is None else self.count
        held = None if run.held is None else run.held * rounds + number
        return run.but(epoch=run.epoch * rounds + number, held=held)

    def stream(self, run: Run, state: State) -> Stream:
        number, inner = state or (0, None)
        while self.count is None or number < self.count:
            empty = inner is None
            for chunk in self._round(run, number).pull(self.source, inner):
                empty = empty and not chunk.size
                yield chunk.wrap(partial(labelled, number))
            if empty and self.count is None:
                return
            number, inner = number + 1, None

    def size(self, run: Run) -> int | None:
        size = None if self.count is None else self.source.size(run)
        return None if size is None or self.count is None else size * self.count

    def rows(self, run: Run) -> int | None:
        rows = self.source.rows(run)
        return None if rows is None or self.count is None else rows * self.count

    @property
    def endless(self) -> bool:
        return self.count is None or (self.count > 0 and self.source.endless)

    @property
    def addressable(self) -> bool:
        return self.count is not None and self.source.addressable

    def fetch(self, run: Run, positions: Ints) -> Block:
        rounds, within = np.divmod(positions, self.source.known_size(run))
        numbers, owners = np.unique(rounds, return_inverse=True)
        blocks = [
            self.source.fetch(self._round(run, n), within[rounds == n]) for n in numbers.tolist()
        ]
        return weave(blocks, owners)

    def runs(self, run: Run) -> tuple[Ints, Ints]:
        (cuts, chained), count = self.source.runs(run), self.count or 0
        return offset_math.joined([cuts] * count), np.tile(chained, count)
