"""Sliding windows over each record's sequences. No window is stored: it is two numbers."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from seqfeed.arrays import columns as column_math
from seqfeed.arrays import nest, origins
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.blocks import Block, Columns, Items, Loaded, LoadedBlock, join_loaded
from seqfeed.arrays.offsets import Ints
from seqfeed.arrays.sequences import Sequences
from seqfeed.errors import SchemaError
from seqfeed.pipeline.engine.chunks import Chunk, Marks, Position, State, Stream
from seqfeed.pipeline.engine.lazy_blocks import Refs
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.scheduler import load_in_order, loaded
from seqfeed.pipeline.engine.stage import Serve, Stage, Unary, Wanted, notes, spans
from seqfeed.pipeline.stages.column_function import Table, by_columns, refuse_batches
from seqfeed.pipeline.stages.length_index import lengths_of
from seqfeed.pipeline.stages.steps import ColumnNames, SliceSteps, aligned
from seqfeed.workers import Once

#: A shuffled pass keeps this much of decoded records, since each has many windows to come.
_MOST_DECODED_BYTES = 96 << 20


@dataclass(frozen=True, eq=False)
class Windows(Unary):
    """Its state is [the source's state before a record, windows delivered from that record]."""

    name = "windows"
    changes_elements = True
    replays = True
    overlaps = True
    length: int
    stride: int
    min_length: int
    anchor: Literal["end", "start"]
    columns: ColumnNames
    _lengths: Once[Ints] = field(default_factory=Once, init=False)

    def __post_init__(self) -> None:
        refuse_batches(self)

    def arguments(self) -> dict[str, Any]:
        return self.settings()

    @property
    def touches(self) -> tuple[nest.Path, ...] | None:
        return ()

    @property
    def cuts(self) -> Wanted:
        return self.columns or (Sequences,)

    def needs(self, wanted: Wanted) -> Wanted:
        return (*wanted, *(self.columns or [Sequences]))

    def counts(self, lengths: Ints) -> Ints:
        """Return how many windows records of these lengths have."""
        return np.maximum((lengths - self.min_length) // self.stride + 1, 0)

    def cut(self, records: LoadedBlock, rows: Ints, numbers: Ints) -> Loaded:
        """Return, for each i, the window `numbers[i]` of the record `rows[i]`."""
        tree = records.columns()
        found, lengths = aligned(tree, self.columns)
        lengths = lengths[rows]
        if self.anchor == "end":
            stops = lengths - (self.counts(lengths) - 1 - numbers) * self.stride
            starts = np.maximum(stops - self.length, 0)
        else:
            starts = numbers * self.stride
            stops = np.minimum(starts + self.length, lengths)

        def part(path: nest.Path, column: Any) -> Any:
            if path not in found:
                return column_math.take_rows(column, rows)
            firsts = found[path].offsets[rows]
            return found[path].take_ranges(firsts + starts, firsts + stops)

        where = None if records.origins is None else records.origins[rows]
        return Loaded(Columns(nest.map_paths(part, tree), len(rows), where))

    def served(self, run: Run) -> Serve:
        return SliceSteps(self.source, -self.length, None, columns=self.columns).served(run)

    def measured(self, run: Run, records: LoadedBlock) -> tuple[Ints, Exception | None]:
        """Return the lengths of the records before the first that is misaligned, and its error."""

        def measure(columns: Table) -> Table:
            return {"lengths": aligned(columns, self.columns)[1]}

        done, error = by_columns(self, measure, run.session, records, distrust=False)
        lengths = done.columns()["lengths"] if len(done) else np.empty(0, np.int64)
        return lengths, error and origins.blame(error, records.origins, len(done))

    def stream(self, run: Run, state: State) -> Stream:
        (inner, done), run = state or (None, 0), run.but(defer=False)
        before: Position = lambda: inner  # noqa: E731
        for chunk in load_in_order(run.pull(self.source, inner), run):
            if chunk.error:
                yield chunk
            while chunk.size:
                lengths, error = self.measured(run, loaded(chunk))
                records = _as_columns(loaded(chunk.slice(0, len(lengths))))
                store = _Cutter(self, lengths, partial(self.cut, records), serial=False)
                at = partial(_state_after, before, chunk.marks, store.firsts)
                for numbers in spans(done, int(store.firsts[-1])):
                    yield Chunk(Refs(store, numbers), Marks.of(len(numbers), at, int(numbers[0])))
                if error:
                    yield run.failure(error)
                used, done = len(lengths) + bool(error), 0
                before, chunk = partial(chunk.marks.at, used), chunk.slice(used, chunk.size)

    # By position, which takes one pass over the lengths.

    @cached_property
    def _records(self) -> Stage | None:
        indexed = self.source.indexed(by_value=True)
        return indexed if indexed.addressable and not indexed.is_random else None

    @property
    def addressable(self) -> bool:
        return self._records is not None

    def indexed(self, by_value: bool) -> Stage:
        return self

    def _known_lengths(self, run: Run, records: Stage) -> Ints:
        measured = records if self.columns is None else records.narrowed(self.columns)
        measure = partial(self.measured, run)
        return self._lengths.get(partial(lengths_of, measured, run, measure, self.columns))

    def size(self, run: Run) -> int | None:
        if (records := self._records) is None:
            return None
        return int(self.counts(self._known_lengths(run, records)).sum())

    def fetch(self, run: Run, positions: Ints) -> Block:
        records, stores = self._records, notes(run.session, Windows)
        assert records is not None
        if self not in stores:
            lengths = self._known_lengths(run, records)
            run = run.but(strict=True, access="single" if run.access == "single" else "scattered")
            serial = records.fetch(run, np.zeros(1, np.int64)).serial
            stores[self] = _Cutter(self, lengths, _Reader(self, records, run, lengths), serial)
        return Refs(stores[self], positions)


def _state_after(before: Position, marks: Marks, firsts: Ints, count: int) -> State:
    record = int(np.searchsorted(firsts, count - 1, "right")) - 1
    if count == firsts[record + 1]:
        return [marks.at(record + 1), 0]
    return [marks.at(record) if record else before(), count - int(firsts[record])]


class _Cutter:
    """A store of windows. `cut` gets the record of each, and its number within that record."""

    fragile = False

    def __init__(
        self, stage: Windows, lengths: Ints, cut: Callable[[Ints, Ints], Loaded], serial: bool
    ) -> None:
        self.firsts, self.cut = offset_math.from_lengths(stage.counts(lengths)), cut
        self.serial = serial
        self.element_bytes = 32 * min(stage.length, int(lengths.max(initial=1)))

    def load(self, numbers: Ints) -> Loaded:
        owners = np.searchsorted(self.firsts, numbers, "right") - 1
        return self.cut(owners, numbers - self.firsts[owners])


class _Reader:
    """Reads the records of some windows, and keeps the first of them decoded for their others."""

    def __init__(self, stage: Windows, source: Stage, run: Run, lengths: Ints) -> None:
        self._stage, self._source, self._run, self._lengths = stage, source, run, lengths
        self._worth_keeping = stage.counts(lengths).sum() > 2 * len(lengths)
        self._kept: LoadedBlock = Items([])
        self._rows = np.full(len(lengths), -1)  # Of each record in `_kept`.
        self._lock = threading.Lock()

    def __call__(self, owners: Ints, numbers: Ints) -> Loaded:
        with self._lock:
            kept, rows = self._kept, self._rows[owners]
        parts, error = [], None
        if len(absent := np.flatnonzero(rows < 0)):
            # In the order of their first windows, so that an error comes in its place.
            wanted, firsts, which = np.unique(owners[absent], True, True)
            order = np.argsort(firsts)
            fresh, error = self._read(wanted[order])
            if error:
                rows = rows[: absent[firsts[order[len(fresh)]]]]
                absent = absent[absent < len(rows)]
            if len(absent):
                places = offset_math.inverse(order)[which[: len(absent)]]
                parts.append(self._stage.cut(fresh, places, numbers[absent]).block)
        if len(present := np.flatnonzero(rows >= 0)):
            parts.append(self._stage.cut(kept, rows[present], numbers[present]).block)
        block = join_loaded(parts)
        if len(parts) > 1:
            block = block.take(np.argsort(np.append(absent, present)))
        return Loaded(block, error)

    def _read(self, records: Ints) -> Loaded:
        block, error = self._source.fetch(self._run, records).load()
        lengths, misaligned = self._stage.measured(self._run, block)
        error, count = misaligned or error, len(lengths)
        if len(changed := np.flatnonzero(lengths != self._lengths[records[:count]])):
            count = int(changed[0])
            cause = (
                "its length is not the one that windows() found before. A function that draws "
                "random numbers belongs in random_map()."
            )
            error = origins.blame(SchemaError(cause), block.origins, count)
        block = _as_columns(block.slice(0, count))
        if self._worth_keeping and count:
            self._keep(block, records[:count])
        return Loaded(block, error)

    def _keep(self, block: LoadedBlock, records: Ints) -> None:
        with self._lock:
            size, new = self._kept.nbytes, np.flatnonzero(self._rows[records] < 0)
            # Adding copies all that is kept, which a few more records are not worth.
            fits = size <= 32 * block.nbytes and size + block.nbytes <= _MOST_DECODED_BYTES
            if fits and (not size or block.kind == self._kept.kind):
                self._rows[records[new]] = len(self._kept) + np.arange(len(new))
                self._kept = join_loaded([self._kept, block.take(new)])


def _as_columns(block: LoadedBlock) -> LoadedBlock:
    return Columns(block.columns(), len(block), block.origins) if len(block) else block
