"""Stages that reorder: a permutation of everything, a sliding buffer, and permuted runs."""

from __future__ import annotations

import heapq
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from seqfeed import _kernel
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.blocks import Block
from seqfeed.arrays.offsets import Ints
from seqfeed.errors import StateError
from seqfeed.pipeline.engine.chunks import Chunk, Feed, Marks, Position, State, Stream
from seqfeed.pipeline.engine.lazy_blocks import concat
from seqfeed.pipeline.engine.reservoir import Reservoir
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.seeds import Purpose, Seed
from seqfeed.pipeline.engine.stage import Seeded, Stage, by_position
from seqfeed.workers import Workers

_LANES = 8
_EVERYTHING = 2**62
_RECENT_TURNS = 5  # After so many times a buffer's size in inputs, 0.7% of its elements are left.
_STATE_SECONDS = 1e-5  # A state that takes longer, as after a wide mix, is made only if asked for.


@dataclass(frozen=True, eq=False)
class Reorder(Seeded):
    name = "shuffle"
    by_value = False
    keeps_elements = True
    reorders = True

    def size(self, run: Run) -> int | None:
        return self.source.size(run)

    def rows(self, run: Run) -> int | None:
        return self.source.rows(run)

    def gathered(self, run: Run, state: State) -> Stream:
        """Shuffle in memory, for a source whose positions a split that went before it has taken."""
        whole = Buffer(self.source, None, seed=self.seed, reshuffle=self.reshuffle)
        return run.pull(whole, state)


@dataclass(frozen=True, eq=False)
class Permute(Reorder):
    """A permutation of an addressable source. For another order, replace `in_source`."""

    def in_source(self, run: Run, positions: Ints) -> Ints:
        return _kernel.permute(self.key(run, Purpose.PERMUTATION), self.known_size(run), positions)

    def stream(self, run: Run, state: State) -> Stream:
        if not self.addressable:
            return self.gathered(run, state)
        return by_position(self, run.but(access="scattered"), state)

    @property
    def addressable(self) -> bool:
        return self.source.addressable

    def fetch(self, run: Run, positions: Ints) -> Block:
        reading = run.but(access="scattered") if run.access == "runs" else run
        return self.source.fetch(reading, self.in_source(run, positions))


@dataclass(frozen=True, eq=False)
class PermuteRuns(Reorder):
    """Runs in random order, eight at a time, with the elements of those eight mixed."""

    def arguments(self) -> dict[str, Any]:
        return {**super().arguments(), "chunks": True}

    def stream(self, run: Run, state: State) -> Stream:
        if not self.source.addressable:
            return self.gathered(run, state)
        return run.session.workers.ahead(self._windows(run.but(access="runs"), state or 0))

    def _windows(self, run: Run, done: int) -> Stream:
        key = self.key(run, Purpose.RUNS)
        cuts, chained = self.source.runs(run)
        workers = run.session.workers
        if any(not file.is_local for stage in self.source.walk() for file in stage.files_read):
            workers = run.session.resource(PermuteRuns, partial(Workers, _LANES))  # They only wait.
        order, turns = _schedule(key, chained)
        bounds = np.flatnonzero(np.diff(turns, prepend=-1, append=-2)) if len(turns) else turns
        firsts = offset_math.from_lengths(np.diff(cuts)[order])[bounds]
        for window in range(
            max(0, int(np.searchsorted(firsts, done, "right")) - 1), len(bounds) - 1
        ):
            first, size = int(firsts[window]), int(firsts[window + 1] - firsts[window])
            jobs = [
                (partial(self.source.fetch, run, np.arange(cuts[i], cuts[i + 1])), 1 << 20)
                for i in order[bounds[window] : bounds[window + 1]]
                if cuts[i] < cuts[i + 1]
            ]
            if jobs:
                left = np.arange(max(0, done - first), size)
                mixed = _kernel.permute(_kernel.draw(key, window), size, left)
                block = concat(list(workers.ordered(jobs))).take(mixed)
                yield Chunk.counted(block, max(done, first))


def _schedule(key: int, chained: Ints) -> tuple[Ints, Ints]:
    """Return the runs in the order in which they are read, and the window of each."""
    heads = np.flatnonzero(chained == 0)
    picks = _kernel.permute(key, len(heads), np.arange(len(heads)))
    if len(heads) == len(chained):
        return picks, np.arange(len(picks)) // _LANES
    # Runs that hang together take successive windows of the lane that is free first.
    ends, lanes = np.append(heads[1:], len(chained)), [0] * _LANES
    turns = np.empty(len(chained), np.int64)
    for start, end in zip(heads[picks].tolist(), ends[picks].tolist(), strict=True):
        free = heapq.heapreplace(lanes, lanes[0] + end - start)
        turns[start:end] = np.arange(free, free + end - start)
    order = np.argsort(turns, kind="stable")
    return order, turns[order]


@dataclass(frozen=True, eq=False)
class Buffer(Reorder):
    """A sliding buffer of `slots` elements, or of all.

    Its state is [elements delivered, the oldest input still held, the source's state before that
    input, the number of inputs or None until the source has ended].
    """

    replays = True
    slots: int | None

    def arguments(self) -> dict[str, Any]:
        return {"buffer_size": self.slots, **super().arguments()}

    def stream(self, run: Run, state: State) -> Stream:
        # Neighbours leave the buffer far apart, so packed files must be unpacked before it.
        return _Sliding(self, run.but(access="runs"), state).stream()

    @property
    def addressable(self) -> bool:
        return self.source.addressable

    def fetch(self, run: Run, positions: Ints) -> Block:
        size, key = self.known_size(run), self.key(run, Purpose.SLOTS)
        slots = min(size, self.slots or size)
        order = np.empty(len(positions), np.int64)
        if (early := positions < size - slots).any():
            first, last = int(positions[early].min()), int(positions[early].max())
            held = _kernel.held_before(key, slots, first)
            chosen = _kernel.choose_slots(key, slots, first, last + 1 - first)
            order[early] = _kernel.exchange(held, chosen, slots + first)[positions[early] - first]
        if not early.all():
            turns = positions[~early] - (size - slots)
            drained = _kernel.permute(self.key(run, Purpose.PERMUTATION), slots, turns)
            order[~early] = _kernel.held_before(key, slots, size - slots)[drained]
        return self.source.fetch(run, order)


class _Sliding:
    done: int
    oldest: int
    total: int | None

    def __init__(self, stage: Buffer, run: Run, state: State) -> None:
        self.done, self.oldest, inner, self.total = state or (0, 0, None, None)
        self.key, self.drain_key = (
            stage.key(run, Purpose.SLOTS),
            stage.key(run, Purpose.PERMUTATION),
        )
        self.slots, self.resumed = stage.slots or _EVERYTHING, state is not None
        self.feed = Feed(run.pull(stage.source, inner), inner)
        self.taken: int = self.oldest  # Inputs so far.
        self.before: Position = self.feed.position  # Of input `oldest`.
        self.history = Marks.join([])  # Of the inputs from `oldest` on.
        self.held = Reservoir(self.slots)

    def stream(self) -> Stream:
        if self.resumed:
            inputs = self._replay()
        else:
            marks = []
            while self.taken < self.slots and (chunk := self.feed.pull(self.slots - self.taken)):
                if chunk.error:
                    yield chunk
                    continue
                self.taken += chunk.size
                self.held.add(chunk.block)
                marks.append(chunk.marks)
            self.history, inputs, chunk = Marks.join(marks), np.arange(self.taken), None
        if self.total is None:
            if self.taken >= self.slots:
                yield from self._slide(inputs)
            order = _kernel.permute(self.drain_key, len(inputs), np.arange(len(inputs)))
            self.total, inputs = self.taken, inputs[order]
            self.held.arrange(order)
        if len(inputs):
            draining, step = self._marks(inputs, self.taken), self.held.portion
            for start in range(0, len(inputs), step):
                stop = min(start + step, len(inputs))
                yield Chunk(self.held.take(np.arange(start, stop)), draining.slice(start, stop))

    def _replay(self) -> Ints:
        """Hold the inputs again, and return them by slot or, if draining, in the order to come."""
        if self.total is None:
            inputs, end = (
                _kernel.held_before(self.key, self.slots, self.done),
                self.slots + self.done,
            )
        else:
            slots, end = min(self.slots, self.total), self.total
            if not end - slots <= self.done <= end:
                raise StateError("no pass of this shuffle reaches the position that was saved")
            order = _kernel.permute(
                self.drain_key, slots, np.arange(self.done - end + slots, slots)
            )
            inputs = _kernel.held_before(self.key, slots, end - slots)[order]
        wanted, marks = np.sort(inputs), []
        while self.taken < end:
            if (chunk := self.feed.pull(end - self.taken)) is None:
                raise StateError("the data ends before the position that was saved")
            first, last = np.searchsorted(wanted, [self.taken, self.taken + chunk.size])
            self.held.add(chunk.block, wanted[first:last] - self.taken)
            marks.append(chunk.marks)
            self.taken += chunk.size
        self.history = Marks.join(marks)
        self.held.arrange(np.searchsorted(wanted, inputs))
        return inputs

    def _slide(self, inputs: Ints) -> Stream:
        patience, most = 0.0, min(self.held.portion, self.slots // 2)
        limit = self.held.most_at_once
        while chunk := self.feed.pull(limit):
            if chunk.error:
                yield chunk
                continue
            # Every exchange goes over all the held blocks, so inputs are collected for a while.
            chunks, count, deadline = [chunk], chunk.size, time.perf_counter() + patience
            while (
                count + chunk.size <= most
                and time.perf_counter() < deadline
                and self.feed.available()
            ):
                chunks.append(chunk := self.feed.pull(limit) or chunk)
                count += chunk.size
            started = time.perf_counter()
            chosen = _kernel.choose_slots(self.key, self.slots, self.done, count)
            block = self.held.exchange(chosen, concat([chunk.block for chunk in chunks]))
            leaving = _kernel.exchange(inputs, chosen, self.taken)
            self.history.extend([chunk.marks for chunk in chunks])
            self.taken += count
            oldest = self.oldest if leaving.min() > self.oldest else int(inputs.min())
            moved, marks = oldest > self.oldest, self._marks(leaving, oldest)
            if moved:
                self._thin_history(inputs)
            patience = 8 * (time.perf_counter() - started)
            del chunks, chunk
            yield Chunk(block, marks)
            del block

    def _thin_history(self, inputs: Ints) -> None:
        """Of old inputs few are still held, and only the states before those can be asked for."""
        end = self.taken - _RECENT_TURNS * self.slots - self.oldest
        if end <= 0:
            return
        states, started = {}, time.perf_counter()
        for count in filter(None, (inputs[inputs <= self.oldest + end] - self.oldest).tolist()):
            states[count] = self.history.at(count)
            if time.perf_counter() - started > _STATE_SECONDS * (len(states) + 20):
                return
        recent = self.history.slice(end, len(self.history))
        self.history = Marks.join([Marks.of(end, states.__getitem__), recent])

    def _marks(self, leaving: Ints, staying: int) -> Marks:
        """Return the marks of these inputs as they leave, and forget those before `staying`."""
        done, base, total, before, history = (
            self.done,
            self.oldest,
            self.total,
            self.before,
            self.history,
        )
        oldest = np.minimum.accumulate(np.append(leaving, staying)[::-1])[::-1]

        def at(count: int) -> State:
            first = int(oldest[count])
            return [
                done + count,
                first,
                history.at(first - base) if first > base else before(),
                total,
            ]

        if staying > base:
            self.before = partial(history.slice(staying - base - 1, staying - base).at, 1)
            self.history = history.slice(staying - base, len(history))
        self.done, self.oldest = done + len(leaving), staying
        return Marks.of(len(leaving), at)


def shuffled(source: Stage, slots: int | None, seed: Seed, chunks: bool, reshuffle: bool) -> Stage:
    """Return the stages that shuffle `source` as `Dataset.shuffle` describes."""
    chance: dict[str, Any] = {"seed": seed, "reshuffle": reshuffle}
    if chunks:
        if slots is None:
            raise ValueError("chunks=True needs a buffer size, as in shuffle(10_000, chunks=True)")
        runs = _beneath(source, lambda base: PermuteRuns(base, **chance), deepest=True)
        if runs is None:
            raise ValueError(
                "chunks=True needs data that can be indexed, such as TFRecord files. Shuffle "
                "before the stage that prevents it, or leave out chunks=True."
            )
        source = runs
    if slots is not None:
        return Buffer(source, slots, **chance)
    if source.endless:
        raise ValueError(
            "an endless dataset cannot be permuted: shuffle before repeat(), or give a buffer size"
        )
    permuted = _beneath(source, lambda base: Permute(base, **chance), deepest=False)
    return permuted or Buffer(source, None, **chance)


def _beneath(stage: Stage, reorder: Callable[[Stage], Stage], deepest: bool) -> Stage | None:
    """Reorder where the data can be addressed: before a filter is as good as after it."""
    indexed = stage.indexed(by_value=False)
    if indexed.addressable and not (deepest and stage.elementwise):
        return reorder(indexed)
    if stage.elementwise and (inner := _beneath(stage.inputs[0], reorder, deepest)):
        return stage.with_inputs([inner])
    indexed = stage.indexed(by_value=True)
    return reorder(indexed) if indexed.addressable else None
