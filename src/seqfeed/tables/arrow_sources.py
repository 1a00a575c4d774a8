"""Tables that another library holds or streams."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from seqfeed.arrays import arrow, nest, origins
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.blocks import Columns, Loaded, join_loaded
from seqfeed.arrays.offsets import Ints
from seqfeed.errors import SchemaError, StateError
from seqfeed.pipeline.engine import state as saved
from seqfeed.pipeline.engine.chunks import Chunk, State, Stream
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.stage import Stage
from seqfeed.pipeline.stages.memory_sources import BlockStore, InMemory, Restarts, Slices
from seqfeed.tables.arrow_values import Gaps, leaf_names, to_columns
from seqfeed.tables.dictionaries import CodedShelf
from seqfeed.tables.options import TableOptions
from seqfeed.tables.parquet import locate_row
from seqfeed.tables.table_files import check_names, converted
from seqfeed.tables.table_reader import TableBatch, require_columns

_COMPARED_BYTES = 4 << 30  # A larger table is told from another by a sample of its rows.
_JOINED_BYTES = 64 << 20  # Up to here, one copy is cheaper than gathering from many pieces.


def held(data: Any, options: TableOptions) -> Stage:
    """Return a stage of all the rows, which share the table's buffers where they can."""
    batches = list(arrow.batches(data))
    options = _spelled(options, batches[0])
    batches = [_selected(batch, options) for batch in batches]
    gaps = Gaps(options)
    for batch in batches:
        gaps.add(batch)
    repeated = sum(arrow.repeated_bytes(column) for batch in batches for column in batch.columns)
    types, count = gaps.types(batches[0].schema), 0
    shelves: list[BlockStore] = []
    for batch in batches:
        try:
            shelves.append(
                CodedShelf(batch, options, types)
                if repeated > _JOINED_BYTES
                else BlockStore(Columns(to_columns(batch, options, types, {}), batch.num_rows))
            )
        except SchemaError as error:
            error.record = None if error.record is None else count + error.record
            raise
        count += batch.num_rows
    if len(shelves) == 1:
        return Slices(shelves[0])
    if max(repeated, sum(shelf.block.nbytes for shelf in shelves)) <= _JOINED_BYTES:
        return Slices(BlockStore(join_loaded([shelf.block for shelf in shelves])))
    return Pieces(_Shelves(shelves))


def _spelled(options: TableOptions, batch: Any) -> TableOptions:
    options = options.spelled_as({*batch.schema.names, *leaf_names(batch.schema)})
    check_names(options, leaf_names(_selected(batch, options).schema))
    return options


def _selected(batch: Any, options: TableOptions) -> Any:
    require_columns(options.columns or (), batch.schema.names, "columns")
    return batch.select(options.columns) if options.columns else batch


class _Shelves:
    """A store of many blocks, such as those of a memory-mapped table, that are never joined."""

    fragile = False

    def __init__(self, shelves: list[BlockStore]) -> None:
        self.shelves, self.firsts = shelves, offset_math.from_lengths([s.size for s in shelves])
        self.size = int(self.firsts[-1])
        self.element_bytes = sum(s.element_bytes * s.size for s in shelves) // self.size

    def load(self, numbers: Ints) -> Loaded:
        order = np.argsort(numbers, kind="stable")
        rising = numbers[order]
        owners, starts = np.unique(np.searchsorted(self.firsts, rising, "right") - 1, True)
        parts = zip(owners, np.split(rising, starts[1:]), strict=False)
        taken = [self.shelves[owner].load(rows - self.firsts[owner]).block for owner, rows in parts]
        block = join_loaded(list(taken)).take(offset_math.inverse(order))
        block.origins = origins.make(len(numbers), origins.NO_FILE, numbers)
        return Loaded(block)

    def digest(self) -> str:
        shelves = self.shelves
        if self.element_bytes * self.size > _COMPARED_BYTES:
            shelves = [
                BlockStore(self.load(np.linspace(0, self.size - 1, 1024).astype(np.int64)).block)
            ]
        return saved.digest([list(Slices(shelf).identities()) for shelf in shelves])


@dataclass(frozen=True, eq=False)
class Pieces(InMemory[_Shelves]):
    name = "from_arrow"

    def arguments(self) -> dict[str, Any]:
        tree = self.shelf.shelves[0].load(np.zeros(0, np.int64)).block.columns()
        return {"columns": [(path, str(column.dtype)) for path, column in nest.walk(tree)]}


@dataclass(frozen=True, eq=False)
class Streamed(Stage):
    """Its state is the number of rows delivered."""

    name = "from_arrow"
    function: Callable[[], Any]
    options: TableOptions
    _restarts: Restarts = field(default_factory=Restarts, init=False)

    def arguments(self) -> dict[str, Any]:
        return self.options.chosen()

    def stream(self, run: Run, state: State) -> Stream:
        count, unwanted = 0, state or 0
        options, data = None, self._restarts.begin(self.function())
        for whole in chain.from_iterable(map(arrow.expandable, arrow.batches(data))):
            options = options or _spelled(self.options, whole)
            table = _selected(whole, options)
            start = min(max(unwanted - count, 0), table.num_rows)
            batch = TableBatch(table.slice(start), partial(locate_row, None, count + start))
            for tree, rows in converted(batch, options, {}):
                places = origins.make(rows, origins.NO_FILE, count + start + np.arange(rows))
                self._restarts.note(count + start + rows)
                yield Chunk.counted(Columns(tree, rows, places), count + start)
            count += table.num_rows
        self._restarts.note(count)
        if count < unwanted:
            raise StateError(f"the stream no longer yields the {unwanted} rows of this state")
