"""Loading a stream's blocks, on as many threads as the pass has."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import closing
from functools import partial
from itertools import chain
from typing import Any, TypeVar, cast

from seqfeed import _kernel
from seqfeed.arrays.blocks import Block, Loaded, LoadedBlock
from seqfeed.pipeline.engine.chunks import Chunk, Marks, Position, State, Stream
from seqfeed.pipeline.engine.fusion import BatchPlan, Fused
from seqfeed.pipeline.engine.lazy_blocks import Grouped, fused
from seqfeed.pipeline.engine.run import Run
from seqfeed.records.framing import Damage
from seqfeed.workers import Begun

#: A job is large enough to hide Python's share of it, and small enough that several fit in memory.
JOB_BYTES = 2 << 20
JOB_OUTPUT_BYTES = 9 << 20

#: Smaller batches wait as columns. A job has several, which are then padded at the same time.
_WAITING_BATCH_BYTES = 1 << 20
#: Records that wait for the kernel count as so many times their bytes. Few should: they go cold.
_RECORDS_WEIGHT = 4

_Outcome = tuple[Chunk, Loaded | BatchPlan | Fused | None]
B = TypeVar("B", bound=Block)
S = TypeVar("S", bound=Sized)
_Done = tuple[S, Exception | None]


class Skippable(Exception):
    """The error of an element that proved damaged, in a dataset that skips damage."""

    def __init__(self, damage: Damage, budget: int | None) -> None:
        self.damage, self.budget = damage, budget


class Pace:
    """How many elements to put through a user's function before passing them on.

    A slow function gets few, so that results flow; a fast one gets many, to share the overhead.
    """

    SECONDS, MOST = 0.02, 2048  # Well above the 5 ms for which another thread may hold the GIL.

    def __init__(self) -> None:
        self.size = 1

    def steps(
        self, work: Callable[[int, int], _Done[S]], start: int, stop: int, least: int = 1
    ) -> Iterator[tuple[int, S, Exception | None]]:
        """Call `work(first, end)` for one range after another, and yield `first` with each result.

        It returns what it made of the elements before the first that failed, and that one's error.
        """
        while start < stop:
            started = time.perf_counter()
            done, error = work(start, min(stop, start + max(self.size, least)))
            self.timed(len(done), started)
            yield start, done, error
            start += len(done) + (error is not None)

    def through(
        self, block: B, work: Callable[[B], _Done[S]], least: int = 1, start: int = 0
    ) -> Iterator[tuple[int, S, Exception | None]]:
        """Like `steps`, with `work` taking slices of a block."""

        def of_range(first: int, end: int) -> _Done[S]:
            return work(block if end - first == len(block) else cast(B, block.slice(first, end)))

        return self.steps(of_range, start, len(block), least)

    def timed(self, count: int, started: float) -> None:
        spent = time.perf_counter() - started
        fitting = int(count * self.SECONDS / spent) if spent > 0 else self.MOST
        fitting = max(fitting, count // 4)  # One pause of the machine says little.
        self.size = max(1, min(2 * max(count, self.size // 2), fitting, self.MOST))


def load_in_order(chunks: Iterable[Chunk], run: Run) -> Stream:
    """Yield the same elements in loaded blocks, with each error in its place."""
    return run.session.track(_Scheduler(run).stream(chunks))


def load_ahead(chunks: Iterable[Chunk], run: Run) -> Stream:
    """Like `load_in_order`, for elements that are to wait in a queue.

    Batches that other threads can make just before they are needed stay records until then.
    """
    return run.session.track(_Scheduler(run, run.session.workers.count > 1).stream(chunks))


def loaded(chunk: Chunk) -> LoadedBlock:
    """Return the block of a chunk that `load_in_order` has yielded."""
    assert isinstance(chunk.block, LoadedBlock)
    return chunk.block


def one_by_one(
    chunks: Iterable[Chunk], run: Run, state: State
) -> Iterator[tuple[Any, Position, Position] | Exception]:
    """Yield each element with the stream's position before and after it, or an element's error."""
    before: Position = lambda: state  # noqa: E731
    for chunk in load_in_order(chunks, run):
        if chunk.error:
            yield chunk.error
        for count, element in enumerate(loaded(chunk).elements(), 1):
            after = partial(chunk.marks.at, count)
            yield element, before, after
            before = after


class _Scheduler:
    def __init__(self, run: Run, leaves_fused: bool = False) -> None:
        self._run, self._pace, self._leaves_fused = run, Pace(), leaves_fused
        self._growth: float | None = None  # Output bytes for a byte of input. Padding has many.
        self._jobs_done = 0
        # Records join their queue at once, and columns theirs when their turn has come.
        self._batches: _kernel.BatchQueue | None = None
        self._padding: _kernel.BatchQueue | None = None

    def stream(self, chunks: Iterable[Chunk]) -> Stream:
        for chunk in (supply := iter(chunks)):
            if not isinstance(chunk.block, LoadedBlock):
                supply = chain(iter([chunk]), supply)  # The list's iterator lets go of the chunk.
                del chunk
                yield from self._scheduled(supply)
                return
            yield chunk
            del chunk

    def _scheduled(self, chunks: Iterable[Chunk]) -> Stream:
        try:
            with closing(self._run.session.workers.ordered(self._jobs(chunks))) as outcomes:
                for chunk, result in outcomes:
                    if isinstance(result, BatchPlan) and self._batches:
                        yield from self._take_batches(chunk, result, self._batches)
                    elif isinstance(result, Fused) and not self._leaves_fused:
                        self._padding = self._queued(self._padding, result)
                        yield from self._take_batches(chunk, result.plan, self._padding)
                    elif isinstance(result, BatchPlan | Fused) or isinstance(
                        chunk.block, LoadedBlock
                    ):
                        yield chunk
                    else:
                        yield from self._finish(chunk, result)
                    del chunk, result
        finally:
            for queue in filter(None, (self._batches, self._padding)):
                queue.close()

    def _queued(self, queue: _kernel.BatchQueue | None, whole: Fused) -> _kernel.BatchQueue:
        workers = self._run.session.workers
        queue = queue or _kernel.BatchQueue(workers.crew, workers.room)
        queue.add(whole.job)
        return queue

    def _jobs(self, chunks: Iterable[Chunk]) -> Iterator[tuple[Callable[[], _Outcome], int]]:
        share = 0.0  # Of each thread, in the bytes so far. Jobs grow with it, so all get some soon.
        for chunk in chunks:
            block = chunk.block
            if isinstance(block, LoadedBlock) or not block.native:
                yield partial(_as_it_is, chunk), 0
                continue
            if (whole := fused(block)) and self._leaves_fused:
                yield partial(_as_it_is, chunk, whole.plan), 0
                continue
            if whole:
                # Nothing more is pulled before the first batches, so that they come at once.
                waiting = block.nbytes if self._batches else 0
                self._batches = self._queued(self._batches, whole)
                yield Begun(_as_it_is, chunk, whole.plan), waiting * _RECORDS_WEIGHT
                continue
            start, count, each = 0, len(block), max(1.0, block.nbytes / len(block))
            while start < count:
                if self._growth is None:  # One element shows what to expect, and comes at once.
                    stop, size = start + 1, 0.0
                    stop = min(count, start + block.grain) if block.serial else stop
                else:
                    most = min(JOB_BYTES, JOB_OUTPUT_BYTES / max(1.0, self._growth))
                    most, left = min(most, max(share, JOB_BYTES / 4)) / each, count - start
                    stop = start + -(-left // min(left, max(1, round(left / most))))
                    share += (stop - start) * each / self._run.session.workers.count
                    size = (stop - start) * each * (1 + self._growth)
                yield (
                    partial(self._work, chunk.slice(start, stop), (stop - start) * each),
                    int(size),
                )
                start = stop

    def _work(self, chunk: Chunk, size: float) -> _Outcome:
        if chunk.block.serial:
            self._growth = self._growth or 1.0
            return Chunk(chunk.block.prepare(), chunk.marks), None
        if isinstance(block := chunk.block, Grouped) and hasattr(block.collate, "padding_job"):
            rows, error = block.inner.load()
            small = not error and (held := rows.nbytes) < _WAITING_BATCH_BYTES * len(block)
            if small and (whole := block.collate.padding_job(rows, block.bounds)):
                self._growth = held / size
                return Chunk(Grouped(rows, block.bounds, block.collate), chunk.marks), whole
            result = block.collated(rows, error)
        else:
            result = block.load()
        if self._jobs_done % 8 == 0:
            growth = result.block.nbytes / size
            self._growth = growth if self._growth is None else (self._growth + growth) / 2
        self._jobs_done += 1
        return chunk, result

    def _take_batches(self, chunk: Chunk, plan: BatchPlan, queue: _kernel.BatchQueue) -> Stream:
        start, count = 0, chunk.size
        while start < count:
            batches = self._run.session.workers.take(queue)
            while batches:
                made = batches.index(None) if None in batches else len(batches)
                if made:
                    yield Chunk(plan.finish(batches[:made]), Marks.of(made, chunk.marks.at, start))
                else:
                    yield from self._finish(chunk.slice(start, start + 1), None)
                del batches[: made or 1]
                start += made or 1
            self._run.check_halt()

    def _finish(self, chunk: Chunk, result: Loaded | None) -> Stream:
        block, ready = chunk.block, [(0, *result)] if result else []
        begun = len(result.block) + (result.error is not None) if result else 0
        rest = self._pace.through(block, lambda part: part.load(), block.grain, begun)
        for start, done, error in chain(ready, rest):
            if len(done):
                yield Chunk(done, chunk.marks.slice(start, start + len(done)))
            if isinstance(error, Skippable):
                self._run.session.skip(error.damage, error.budget)
            elif error:
                yield self._run.failure(error)
            self._run.check_halt()


def _as_it_is(chunk: Chunk, plan: BatchPlan | None = None) -> _Outcome:
    return chunk, plan
