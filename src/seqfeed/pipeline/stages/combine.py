"""Stages with several inputs: zip, concatenate and mix."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from seqfeed import _kernel
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.blocks import Block
from seqfeed.arrays.offsets import Ints
from seqfeed.messages.schema import Schema
from seqfeed.pipeline.engine.chunks import Chunk, Feed, Marks, Position, State, Stream
from seqfeed.pipeline.engine.lazy_blocks import Zipped, weave
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.seeds import Purpose, Seed
from seqfeed.pipeline.engine.stage import Stage
from seqfeed.pipeline.stages.split import to_53_bits
from seqfeed.pipeline.stages.take_skip_repeat import labelled

_MOST_DRAWS = 4096


@dataclass(frozen=True, eq=False)
class Combine(Stage):
    by_value = False
    sources: tuple[Stage, ...] = field(compare=False)

    @property
    def inputs(self) -> tuple[Stage, ...]:
        return self.sources

    def with_inputs(self, inputs: list[Stage]) -> Stage:
        return replace(self, sources=tuple(inputs))

    def arguments(self) -> dict[str, Any]:
        return {"inputs": len(self.sources)}

    def _sizes(self, run: Run) -> list[int] | None:
        sizes = [source.size(run) for source in self.sources]
        return None if None in sizes else [size or 0 for size in sizes]

    def _feeds(self, run: Run, states: list[State] | None) -> list[Feed]:
        return [
            Feed(run.but(branch=_kernel.draw(run.branch, i)).pull(source, state), state)
            for i, source in enumerate(self.sources)
            for state in [states[i] if states else None]
        ]


@dataclass(frozen=True, eq=False)
class Zip(Combine):
    """Its state is the list of its inputs' states."""

    name = "zip"

    def stream(self, run: Run, state: State) -> Stream:
        feeds = self._feeds(run, state)
        while True:
            count = None
            for feed in feeds:  # In order, and no further than the first that has nothing.
                count = min(feed.available(), count or 2**62)
                if not count:
                    break
            chunks = []
            for feed in feeds:
                if (chunk := feed.pull(count or 1)) is None:
                    return
                chunks.append(chunk)
            if not count:  # The others give up an element too, and stay aligned.
                yield next(chunk for chunk in chunks if chunk.error)
                continue
            at = partial(_side_by_side, [chunk.marks for chunk in chunks])
            yield Chunk(Zipped([chunk.block for chunk in chunks]), Marks.of(count, at))

    def size(self, run: Run) -> int | None:
        sizes = [source.size(run) for source in self.sources if not source.endless]
        return None if None in sizes or not sizes else min(size or 0 for size in sizes)

    @property
    def endless(self) -> bool:
        return all(source.endless for source in self.sources)

    @property
    def addressable(self) -> bool:
        return all(source.addressable for source in self.sources)

    def fetch(self, run: Run, positions: Ints) -> Block:
        return Zipped([source.fetch(run, positions) for source in self.sources])

    def runs(self, run: Run) -> tuple[Ints, Ints]:
        each = (source.runs(run) for source in self.sources)
        cuts, chained = max(each, key=lambda runs: int(runs[1].sum()))  # The hardest to seek in.
        return np.minimum(cuts, self.known_size(run)), chained


def _side_by_side(all_marks: list[Marks], count: int) -> State:
    return [marks.at(count) for marks in all_marks]


@dataclass(frozen=True, eq=False)
class _Union(Combine):
    def schema(self, run: Run) -> Schema | None:
        first, *others = (source.schema(run) for source in self.sources)
        return first if all(other == first for other in others) else None


@dataclass(frozen=True, eq=False)
class Concatenate(_Union):
    """Its state is [the number of the current input, that input's state]."""

    name = "concatenate"

    @staticmethod
    def of(stages: list[Stage]) -> Concatenate:
        """Flattened, so that appending in a loop does not nest a thousand deep."""
        return Concatenate(
            tuple(s for x in stages for s in (x.inputs if type(x) is Concatenate else [x]))
        )

    def stream(self, run: Run, state: State) -> Stream:
        first, inner = state or (0, None)
        for number in range(first, len(self.sources)):
            for chunk in run.pull(self.sources[number], inner if number == first else None):
                yield chunk.wrap(partial(labelled, number))

    def size(self, run: Run) -> int | None:
        sizes = self._sizes(run)
        return None if sizes is None else sum(sizes)

    @property
    def addressable(self) -> bool:
        return all(source.addressable for source in self.sources)

    def fetch(self, run: Run, positions: Ints) -> Block:
        firsts = offset_math.from_lengths(self._sizes(run) or [])
        which = np.searchsorted(firsts, positions, "right") - 1
        used, owners = np.unique(which, return_inverse=True)
        return weave(
            [self.sources[i].fetch(run, positions[which == i] - firsts[i]) for i in used], owners
        )

    def runs(self, run: Run) -> tuple[Ints, Ints]:
        cuts, chained = zip(*(source.runs(run) for source in self.sources), strict=True)
        return offset_math.joined(list(cuts)), np.concatenate(chained)


@dataclass(frozen=True, eq=False)
class Mix(_Union):
    """Its state is [draws so far, the inputs found to have ended, each input's state]."""

    name = "mix"
    reorders = True
    weights: tuple[float, ...]
    seed: Seed
    until: Literal["all", "first"]

    @property
    def draws(self) -> Seed:
        return self.seed

    def arguments(self) -> dict[str, Any]:
        return {"weights": list(self.weights), "seed": self.seed, "until": self.until}

    def stream(self, run: Run, state: State) -> Stream:
        draws, ended, states = state or (0, [], None)
        key, feeds = run.key(self.seed, Purpose.MIX), self._feeds(run, states)
        lottery, positions = _Lottery(self.weights, ended), [feed.position for feed in feeds]
        # A round costs Python's time only for the inputs that it draws, however many there are.
        ready, touched, count = np.zeros(len(feeds), np.int64), lottery.live.tolist(), _MOST_DRAWS
        while len(lottery.live):
            ready[touched] = [feeds[i].available() for i in touched]
            most = min(_MOST_DRAWS, 4 * count + 256, int(ready.sum()) + 1)
            picks = lottery.picks(_kernel.draw_each(key, np.arange(draws, draws + most)))
            if count := _served(picks, ready):
                chunk, touched = _woven(feeds, positions.copy(), picks[:count], draws, ended)
                for i in touched:
                    positions[i] = feeds[i].position
                yield chunk
                del chunk
            elif failed := feeds[picks[0]].pull():
                touched = [int(picks[0])]
                yield failed
            elif self.until == "first":
                return
            else:
                ended, touched = sorted([*ended, int(picks[0])]), []
                lottery.remove(int(picks[0]))
            draws += count or 1

    def size(self, run: Run) -> int | None:
        sizes = self._sizes(run) if self.until == "all" else None
        if sizes is None:
            return None
        return sum(size for size, weight in zip(sizes, self.weights, strict=True) if weight)

    @property
    def endless(self) -> bool:
        flags = [s.endless for s, weight in zip(self.sources, self.weights, strict=True) if weight]
        return any(flags) if self.until == "all" else all(flags)


class _Lottery:
    """Divides the numbers of 53 bits among the live inputs, exactly as `thresholds` does."""

    def __init__(self, weights: tuple[float, ...], ended: list[int]) -> None:
        exact, gone = list(map(Fraction, weights)), set(ended)
        scale = max(weight.denominator for weight in exact)  # A power of two, as all the others.
        self.live = np.array([i for i, w in enumerate(exact) if w and i not in gone], np.int64)
        self._weights = np.array([int(exact[i] * scale) for i in self.live], object)
        self._cuts: Ints | None = None

    def remove(self, number: int) -> None:
        kept = self.live != number
        self.live, self._weights, self._cuts = self.live[kept], self._weights[kept], None

    def picks(self, hashes: NDArray[np.uint64]) -> Ints:
        if self._cuts is None:
            sums = np.cumsum(self._weights)
            self._cuts = ((sums << 53) // sums[-1]).astype(np.int64)
        return self.live[np.searchsorted(self._cuts, to_53_bits(hashes), "right")]


def _served(picks: Ints, ready: Ints) -> int:
    """Return how many picks come before the first for which no element is at hand."""
    counts = np.bincount(picks, minlength=len(ready))
    if not len(short := np.flatnonzero(counts > ready)):
        return len(picks)
    order = np.argsort(picks.astype(np.min_scalar_type(len(ready))), kind="stable")
    return int(order[(np.cumsum(counts) - counts + ready)[short]].min())


def _woven(
    feeds: list[Feed], before: list[Position], picks: Ints, draws: int, ended: list[int]
) -> tuple[Chunk, list[int]]:
    """Return the elements that were picked, and the inputs that they came from."""
    counts = np.bincount(picks)
    used, owners = np.flatnonzero(counts).tolist(), (np.cumsum(counts > 0) - 1)[picks]
    chunks = [chunk for i in used if (chunk := feeds[i].pull(int(counts[i])))]
    marks = dict(zip(used, (chunk.marks for chunk in chunks), strict=True))

    def at(count: int) -> State:
        taken = np.bincount(picks[:count], minlength=len(before)).tolist()
        states = [marks[i].at(n) if n else before[i]() for i, n in enumerate(taken)]
        return [draws + count, ended, states]

    return Chunk(weave([chunk.block for chunk in chunks], owners), Marks.of(len(picks), at)), used
