"""Sharing one global sequence of batches among ranks."""

from __future__ import annotations

import heapq
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any, Literal, TypeAlias

import numpy as np

from seqfeed.arrays import columns, nest
from seqfeed.arrays.blocks import Block, Items
from seqfeed.errors import DataError, SchemaError
from seqfeed.pipeline.engine.chunks import Chunk, Feed, Marks, Position, State, Stream
from seqfeed.pipeline.engine.lazy_blocks import Deferred, Grouped, Zipped
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.stage import Stage, Unary

Remainder: TypeAlias = Literal["split", "drop", "uneven"]
REMAINDERS = ("split", "drop", "uneven")

#: How many steps before the end a batch may be split to fill the last one.
_FORESIGHT = 16


@dataclass(frozen=True, eq=False)
class Distribute(Unary):
    """Step s of rank r is global batch s * world_size + r, until the tail is evened out.

    Its state is its source's, which is why it fits any world size. Only if a step has ended inside
    a batch is it {"before": the source's state before that batch, "rows": rows delivered from it}.
    """

    name = "distribute"
    by_value = False
    picks = True
    rank: int
    world_size: int
    remainder: Remainder

    @property
    def share(self) -> tuple[int, int]:
        return self.rank, self.world_size

    def stream(self, run: Run, state: State) -> Stream:
        size, rows = self.size(run), self.source.rows(run)
        if (
            self.remainder != "uneven"
            and state is None
            and size
            and rows is not None
            and size * self.world_size > rows
        ):
            raise self.unsplittable()
        return _Steps(self, run, state).stream()

    def size(self, run: Run) -> int | None:
        size = self.source.size(run)
        if size is None:
            return None
        if self.remainder == "uneven":
            return len(range(self.rank, size, self.world_size))
        return size // self.world_size if self.remainder == "drop" else -(-size // self.world_size)

    def unsplittable(self) -> DataError:
        what = (
            "batches have too few rows to be split" if self.batched else "elements are not batches"
        )
        return DataError(
            f"the last step cannot be filled for all {self.world_size} ranks: the {what}. Use "
            'larger batches or fewer ranks, or leave the tail out with remainder="drop". Where the '
            'ranks do not wait for each other at each step, remainder="uneven" loses nothing.'
        )


def require_equal_steps(stage: Stage) -> None:
    """Raise if a stage that follows `distribute` can leave the ranks unequal numbers of steps."""
    divided: set[Stage] = set()
    unequal: dict[Stage, Stage] = {}  # With the stage that is the cause.
    for each in stage.walk():
        if each.share and each.share[1] > 1 and each.settings()["remainder"] != "uneven":
            divided.add(each)
        elif divided.intersection(each.inputs) and not each.endless:
            divided.add(each)
            causes = [unequal[source] for source in each.inputs if source in unequal]
            if causes or each.sized_by_value:
                unequal[each] = causes[0] if causes else each
    if cause := unequal.get(stage):
        raise ValueError(
            f"{cause.name}() after distribute() can give the ranks unequal numbers of steps, so "
            "that they wait for each other forever. Call distribute() last, or leave it to a "
            'Loader. If the ranks do not wait at each step, give it remainder="uneven".'
        )


class _Steps:
    used: int

    def __init__(self, stage: Distribute, run: Run, state: State) -> None:
        self.stage, self.run, self.width = stage, run, stage.world_size
        inner, self.used = (
            (state["before"], state["rows"]) if isinstance(state, dict) else (state, 0)
        )
        together = run.but(defer=True, ranks=True, strict=True, shared=run.shared or self.width > 1)
        self.feed = Feed(together.pull(stage.source, inner), inner)
        self.before: Position = self.feed.position
        self.held = Chunk.join([])  # Batches to come. `used` rows are gone from the first.

    def stream(self) -> Stream:
        unwanted, waiting = self.used, [self.held]
        while True:
            if self.feed.available():
                chunk = self.feed.pull()
                assert chunk is not None
                waiting.append(self._without(chunk, unwanted))
                unwanted = 0
                if sum(part.size for part in waiting) < 2 * self.width:
                    continue
            self.held = Chunk.join(waiting)
            if len(waiting) > 1:
                yield from self._whole_steps(self.held.size - self._reserve())
            else:
                try:
                    failed = self.feed.pull()
                except Exception:  # No tail will come, so all ranks get as far as they can.
                    yield from self._whole_steps(self.held.size)
                    raise
                if failed is None:
                    break
                yield failed
            waiting = [self.held]
        if self.stage.remainder == "drop":
            self.run.session.dropped += sum(self._sizes(0))
            return
        if self.stage.remainder == "uneven":
            (block, marks, _), rank = self.held, self.stage.rank
            if rank < len(block):
                yield Chunk(block.slice(rank, rank + 1), marks.slice(len(block) - 1, len(block)))
            return
        while self.held.size:
            yield from self._tail_step()

    def _sizes(self, start: int) -> list[int]:
        if not self.stage.yields_batches(self.run) or start == self.held.size:
            return [1] * (self.held.size - start)
        return _row_counts(self.held.block.slice(start, self.held.size))

    def _reserve(self) -> int:
        """Return how many of the held batches must wait, in case the data ends after them."""
        most = min(self.held.size, _FORESIGHT * self.width)
        if self.stage.remainder != "split" or self.width == 1:
            return 0
        count = 1
        while count < most and sum(self._sizes(self.held.size - count)) - count < self.width - 1:
            count *= 2
        return min(count, most)

    def _whole_steps(self, batches: int) -> Stream:
        if steps := batches // self.width:
            block, marks, _ = self.held
            ends = np.arange(1, steps + 1) * self.width
            mine = block.take(ends - self.width + self.stage.rank) if self.width > 1 else block
            self._drop(steps * self.width, 0)
            yield Chunk(mine, marks.select(ends))

    def _tail_step(self) -> Stream:
        width, sizes = self.width, self._sizes(0)
        steps, total = -(-len(sizes) // width), sum(sizes)
        later = (steps - 1) * width  # Batches that the steps after this one need.
        if len(sizes) >= width and (
            sum(sizes[width:]) >= later
            or total < steps * width
            or len(sizes) >= width * (_FORESIGHT + 1)
        ):
            yield from self._whole_steps(width)
            return
        if total < steps * width:
            raise self.stage.unsplittable()
        # Both this step and the later ones need a row for each rank, and at most a batch for each.
        fewest, most = (
            max(width, sum(sizes[: len(sizes) - later])),
            min(sum(sizes[:width]), total - later),
        )
        rows = min(max(total // steps, fewest), most)
        ends = list(accumulate(sizes))
        whole = sum(end <= rows for end in ends)
        rest = rows - (ends[whole - 1] if whole else 0)
        batch, start, stop = _pieces(sizes[:whole] + [rest] * bool(rest), width)[self.stage.rank]
        mine = self.held.block.slice(batch, batch + 1)
        mine = mine if stop - start == sizes[batch] else _cut(mine, start, stop)
        self._drop(whole, rest)
        before, used = self.before, self.used
        yield Chunk(
            mine, Marks.of(1, lambda _: {"before": before(), "rows": used} if used else before())
        )

    def _drop(self, batches: int, rows: int) -> None:
        if batches:
            self.before, self.used = partial(self.held.marks.slice(batches - 1, batches).at, 1), 0
        self.held = self._without(self.held.slice(batches, self.held.size), rows)
        self.used += rows

    @staticmethod
    def _without(chunk: Chunk, rows: int) -> Chunk:
        if not rows:
            return chunk
        first = chunk.slice(0, 1)
        rest = _cut(first.block, rows, _row_counts(first.block)[0])
        return Chunk.join([Chunk(rest, first.marks), chunk.slice(1, chunk.size)])


def _pieces(sizes: list[int], count: int) -> list[tuple[int, int, int]]:
    """Cut batches into `count` pieces (batch, first row, end), as evenly as can be.

    >>> _pieces([6, 1], 4)
    [(0, 0, 2), (0, 2, 4), (0, 4, 6), (1, 0, 1)]
    """
    parts, largest = [1] * len(sizes), [(-size / 2, i) for i, size in enumerate(sizes)]
    heapq.heapify(largest)
    for _ in range(count - len(sizes)):
        i = largest[0][1]
        parts[i] += 1
        heapq.heapreplace(largest, (-sizes[i] / (parts[i] + 1), i))
    return [
        (i, size * k // n, size * (k + 1) // n)
        for i, (size, n) in enumerate(zip(sizes, parts, strict=True))
        for k in range(n)
    ]


def _row_counts(block: Block) -> list[int]:
    """Return the rows in each batch, where 1 also stands for a batch that cannot be cut."""
    if isinstance(block, Grouped):
        return list(np.diff(block.bounds).tolist())
    if isinstance(block, Deferred):
        return _row_counts(block.inner)
    if isinstance(block, Zipped):
        counts = zip(*map(_row_counts, block.parts), strict=True)
        return [each[0] if len(set(each)) == 1 else 1 for each in counts]
    if len(block) > 1:
        return [count for i in range(len(block)) for count in _row_counts(block.slice(i, i + 1))]
    try:
        return [max(1, columns.row_count(_only(block)))]
    except SchemaError:
        return [1]


def _cut(block: Block, start: int, stop: int) -> Block:
    """Return some rows of a block's only batch, before padding or mapping them if possible."""
    if isinstance(block, Grouped):
        return Grouped(block.inner.slice(start, stop), np.array([0, stop - start]), block.collate)
    if isinstance(block, Deferred):
        piece = block.around(_cut(block.inner, start, stop))
        if piece.keys is not None:  # The pieces of a batch must not draw alike.
            piece.keys = piece.keys + np.uint64(start)
        return piece
    if isinstance(block, Zipped):
        return Zipped([_cut(part, start, stop) for part in block.parts])
    return Items(
        [nest.map_leaves(lambda column: columns.slice_rows(column, start, stop), _only(block))]
    )


def _only(block: Block) -> Any:
    loaded, error = block.load()
    if error:
        raise error
    return loaded.elements()[0]
