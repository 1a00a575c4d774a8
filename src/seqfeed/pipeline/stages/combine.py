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
from seqfeed.pipeline.engine.chunks import Chunk, Feed, Marks, State, Stream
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
    picks = True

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
        lottery, weaver = _Lottery(self.weights, ended), _Weaver(feeds)
        # A round costs Python's time only for the inputs that run out, however many there are.
        ready, empty, count = np.zeros(len(feeds), np.int64), lottery.live.tolist(), _MOST_DRAWS
        while len(lottery.live):
            ready[empty] = list(map(weaver.refill, empty))
            most = min(_MOST_DRAWS, 4 * count + 256, int(ready.sum()) + 1)
            picks = lottery.picks(_kernel.draw_each(key, np.arange(draws, draws + most)))
            first = int(picks[0])
            if count := _served(picks, ready):
                counts = weaver.add(picks[:count], draws, ended)
                ready -= counts
                empty = np.flatnonzero((ready == 0) & (counts > 0)).tolist()
                yield from weaver.flush() if weaver.is_worth_a_chunk else ()
            elif not feeds[first].ended:
                yield from weaver.flush()
                yield from filter(None, [feeds[first].pull()])  # An error.
                empty = [first]
            elif self.until == "first":
                break
            else:
                ended, empty = sorted([*ended, first]), []
                lottery.remove(first)
            draws += count or 1
        yield from weaver.flush()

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


class _Weaver:
    """Collects rounds of picks, and takes their elements from the inputs as late as it can."""

    def __init__(self, feeds: list[Feed]) -> None:
        self._feeds, self._positions = feeds, [feed.position for feed in feeds]
        self._rounds: list[tuple[Ints, int, list[int]]] = []
        self._pulled: dict[int, list[Chunk]] = {}
        self._picked, self._owed = np.zeros((2, len(feeds)), np.int64)

    def add(self, picks: Ints, draws: int, ended: list[int]) -> Ints:
        """Note picks that follow this many draws. Return how many go to each input."""
        counts = np.bincount(picks, minlength=len(self._feeds))
        self._rounds.append((picks, draws, ended))
        self._picked += counts
        self._owed += counts
        return counts

    @property
    def is_worth_a_chunk(self) -> bool:
        """Each input in a chunk costs every later stage some time, so many must bring more."""
        inputs = np.count_nonzero(self._picked)
        return bool(inputs <= 8 or self._picked.sum() >= 8 * inputs)

    def refill(self, number: int) -> int:
        """Return how many elements an input has at hand beyond those that were picked."""
        self._pull(number)
        return self._feeds[number].available()

    def _pull(self, number: int) -> None:
        if (owed := int(self._owed[number])) and (chunk := self._feeds[number].pull(owed)):
            self._pulled.setdefault(number, []).append(chunk)
            self._owed[number] = 0

    def flush(self) -> Stream:
        if not self._rounds:
            return
        used, before = np.flatnonzero(self._picked).tolist(), self._positions.copy()
        for number in used:
            self._pull(number)
            self._positions[number] = self._feeds[number].position
        chunks = [Chunk.join(self._pulled.pop(number)) for number in used]
        marks = dict(zip(used, (chunk.marks for chunk in chunks), strict=True))
        picks = np.concatenate([some for some, _, _ in self._rounds])

        def at(start: int, draws: int, ended: list[int], count: int) -> State:
            taken = np.bincount(picks[: start + count], minlength=len(before)).tolist()
            states = [marks[i].at(n) if n else before[i]() for i, n in enumerate(taken)]
            return [draws + count, ended, states]

        parts, start = [], 0
        for some, draws, ended in self._rounds:
            parts.append(Marks.of(len(some), partial(at, start, draws, ended)))
            start += len(some)
        owners = (np.cumsum(self._picked > 0) - 1)[picks]
        self._rounds, self._picked[:] = [], 0
        yield Chunk(weave([chunk.block for chunk in chunks], owners), Marks.join(parts))
