"""Stages that group consecutive elements into batches, and that take batches apart."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from seqfeed import _kernel
from seqfeed.arrays import columns, convert, nest
from seqfeed.arrays.blocks import Block, Columns, Items, LoadedBlock
from seqfeed.arrays.offsets import Ints
from seqfeed.arrays.padded import Padded
from seqfeed.arrays.ragged import Ragged
from seqfeed.arrays.strings import Strings
from seqfeed.errors import SchemaError
from seqfeed.pipeline.engine.chunks import Chunk, Marks, Position, State, Stream
from seqfeed.pipeline.engine.lazy_blocks import Collate, Grouped
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.scheduler import JOB_BYTES, load_in_order, one_by_one
from seqfeed.pipeline.engine.stage import Serve, Unary, Wanted, served_by
from seqfeed.pipeline.stages.collate import Collator, ColumnOptions


def dependable(chunks: Iterable[Chunk], run: Run) -> Stream:
    """Load the elements that may yet be skipped as damaged, before batches are counted out."""
    supply = iter(chunks)
    for chunk in supply:
        if chunk.block.fragile:
            yield from load_in_order(_after(chunk, supply), run)
        else:
            yield chunk


def _after(first: Chunk, rest: Iterable[Chunk]) -> Stream:
    yield first
    yield from rest


def _stays_apart(block: Block, before: Block) -> bool:
    """Joining could change the types of its columns, or would cost more than one more job."""
    return block.kind != before.kind or (block.copied_to_join and block.nbytes > JOB_BYTES)


@dataclass(frozen=True, eq=False)
class Batch(Unary):
    """Its state is its source's. An element's error also discards the rows gathered before it."""

    name = "batch"
    joins = True
    by_value = False
    count: int
    drop_remainder: bool = False

    def collate(self, run: Run) -> Collate:
        """Return what makes the batches. Results of several calls must compare equal."""
        return Collator(run.session)

    def arguments(self) -> dict[str, Any]:
        return {"size": self.count, "drop_remainder": self.drop_remainder}

    def stream(self, run: Run, state: State) -> Stream:
        held: list[Chunk] = []
        rows, collate = 0, self.collate(run)
        for chunk in dependable(run.pull(self.source, state), run):
            if chunk.error:
                held, rows = [], 0
                yield chunk
                continue
            rows += chunk.size
            if rows < self.count:
                held.append(chunk)
                continue
            rows %= self.count
            end = cut = chunk.size - rows
            if held and end > self.count and _stays_apart(chunk.block, held[0].block):
                cut = end % self.count  # Only one batch spans the chunks.
            for whole in (Chunk.join([*held, chunk.slice(0, cut)]), chunk.slice(cut, end)):
                if whole.size:
                    yield _grouped(whole, np.arange(0, whole.size + 1, self.count), collate)
            held = [chunk.slice(end, chunk.size)] if rows else []
        if rows and self.drop_remainder:
            run.session.dropped += rows
        elif rows:
            yield _grouped(Chunk.join(held), np.array([0, rows]), collate)

    def served(self, run: Run) -> Serve:
        return as_one_batch(self.collate(run))

    def rows(self, run: Run) -> int | None:
        rows = self.source.size(run)
        return rows - rows % self.count if rows and self.drop_remainder else rows

    def size(self, run: Run) -> int | None:
        rows = self.rows(run)
        return None if rows is None else -(-rows // self.count)

    @property
    def batched(self) -> bool:
        return True

    @property
    def fanout(self) -> int:
        return self.count * self.source.fanout

    @property
    def addressable(self) -> bool:
        return self.source.addressable

    def fetch(self, run: Run, positions: Ints) -> Block:
        total, starts = self.source.known_size(run), positions * self.count
        rows, bounds = _kernel.value_positions(
            starts, np.minimum(starts + self.count, total), total
        )
        # A batch that is found by its position cannot close up around a skipped row.
        return Grouped(self.source.fetch(run.but(strict=True), rows), bounds, self.collate(run))

    def runs(self, run: Run) -> tuple[Ints, Ints]:
        cuts, chained = self.source.runs(run)
        return np.minimum(-(-cuts // self.count), self.known_size(run)), chained


def as_one_batch(collate: Collate) -> Serve:
    return served_by(lambda rows: Grouped(rows, np.array([0, len(rows)]), collate))


def _alone(rows: LoadedBlock, options: ColumnOptions) -> LoadedBlock | None:
    """Return the batch of one flat row, which needs no padding. Most requests are such a row."""
    if len(rows) != 1 or not isinstance(rows, Columns) or not isinstance(rows.tree, dict):
        return None
    batch = dict(rows.tree)
    for name, column in rows.tree.items():
        if type(column) is np.ndarray or type(column) is Strings:
            continue
        values = column.values if type(column) is Ragged else None
        if type(values) is not np.ndarray or values.dtype.hasobject:
            return None
        details = options.for_column((name,), False).details
        batch[name] = Padded.unchecked(values[None].copy(), column.offsets[1:].copy(), *details)
    return Items([batch])


def _grouped(rows: Chunk, bounds: Ints, collate: Collate) -> Chunk:
    return Chunk(Grouped(rows.block, bounds, collate), rows.marks.select(bounds[1:]))


@dataclass(frozen=True, eq=False)
class PaddedBatch(Batch):
    name = "padded_batch"
    options: ColumnOptions | None = None

    def collate(self, run: Run) -> Collate:
        return Collator(run.session, self.options)

    def served(self, run: Run) -> Serve:
        general, options = super().served(run), self.options
        if options is None or options.given.keys() - {"side", "fill", "keep"}:
            return general
        return lambda rows: _alone(rows, options) or general(rows)

    def needs(self, wanted: Wanted) -> Wanted:
        return (*wanted, *(self.options.named if self.options else ()))

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | (self.options.given if self.options else {})


@dataclass(frozen=True, eq=False)
class Unbatch(Unary):
    """Its state is [the source's state before a batch, rows delivered from that batch]."""

    name = "unbatch"
    replays = True

    def rows_of(self, batch: Any) -> LoadedBlock:
        """Return one batch as a block of rows. Padding does not outlive its batch."""
        tree = nest.map_leaves(_column, batch)
        return Columns(tree, columns.row_count(tree))

    def stream(self, run: Run, state: State) -> Stream:
        (inner, done), run = state or (None, 0), run.but(defer=False)
        for found in one_by_one(run.pull(self.source, inner), run, inner):
            if isinstance(found, Exception):
                yield Chunk.failed(found)
                continue
            batch, before, after = found
            try:
                rows = self.rows_of(batch)
            except SchemaError as error:
                yield run.failure(error)
                continue
            if done < len(rows):
                marks = Marks.of(len(rows), partial(_within, before, after, len(rows)))
                yield Chunk(rows, marks).slice(done, len(rows))
            done = 0

    def size(self, run: Run) -> int | None:
        mapped = any(stage.changes_elements and stage.batched for stage in self.source.walk())
        return None if mapped else self.source.rows(run)

    def served(self, run: Run) -> Serve:
        return lambda batches: self.rows_of(batches.elements()[0])

    def yields_batches(self, run: Run) -> bool:
        return self.batched

    @property
    def batched(self) -> bool:
        stage = self.source.back_to(lambda each: isinstance(each, Batch))
        return isinstance(stage, Batch) and stage.source.batched


def _column(value: Any) -> Any:
    if isinstance(value, Padded):
        return value.to_ragged()
    return convert.as_column(value) if getattr(value, "ndim", isinstance(value, list)) else value


def _within(before: Position, after: Position, size: int, count: int) -> State:
    return [before(), count] if count < size else [after(), 0]
