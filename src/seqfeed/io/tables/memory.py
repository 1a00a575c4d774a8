"""Tables that another library holds or streams."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from seqfeed.arrays import arrow, nest, origins
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.blocks import Columns, Loaded, LoadedBlock, join_loaded
from seqfeed.arrays.offsets import Ints
from seqfeed.errors import SchemaError, StateError
from seqfeed.io.tables.base import Batch, require_columns
from seqfeed.io.tables.options import Options
from seqfeed.io.tables.parquet import locate_row
from seqfeed.io.tables.rows import check_names, converted
from seqfeed.io.tables.typed import Gaps, leaf_names, to_columns
from seqfeed.pipeline import state as saved
from seqfeed.pipeline.chunks import Chunk, State, Stream
from seqfeed.pipeline.run import Run
from seqfeed.pipeline.sources import InMemory, Shelf, Slices
from seqfeed.pipeline.stage import Stage

_COMPARED_BYTES = 4 << 30  # A larger table is told from another by a sample of its rows.
_JOINED_BYTES = 64 << 20  # Up to here, one copy is cheaper than gathering from many pieces.


def held(data: Any, options: Options) -> Stage:
    """Return a stage of all the rows, which share the table's buffers where they can."""
    batches = [_selected(batch, options) for batch in arrow.batches(data)]
    gaps = Gaps(options)
    for batch in batches:
        gaps.add(batch)
    check_names(options, leaf_names(batches[0].schema))
    types, blocks, count = gaps.types(batches[0].schema), [], 0
    for batch in batches:
        try:
            blocks.append(Columns(to_columns(batch, options, types, {}), batch.num_rows))
        except SchemaError as error:
            error.record = None if error.record is None else count + error.record
            raise
        count += batch.num_rows
    if len(blocks) == 1 or sum(block.nbytes for block in blocks) <= _JOINED_BYTES:
        return Slices(Shelf(join_loaded(list(blocks))))
    return Pieces(_Shelves(blocks))


def _selected(batch: Any, options: Options) -> Any:
    require_columns(options.columns or (), batch.schema.names, "columns")
    return batch.select(options.columns) if options.columns else batch


class _Shelves:
    """A store of many blocks, such as those of a memory-mapped table, that are never joined."""

    fragile = False

    def __init__(self, blocks: list[Columns]) -> None:
        self.blocks, self.firsts = blocks, offset_math.from_lengths(list(map(len, blocks)))
        self.size = int(self.firsts[-1])
        self.element_bytes = sum(block.nbytes for block in blocks) // self.size + 1

    def load(self, numbers: Ints) -> Loaded:
        order = np.argsort(numbers, kind="stable")
        rising = numbers[order]
        owners, starts = np.unique(np.searchsorted(self.firsts, rising, "right") - 1, True)
        parts = zip(owners, np.split(rising, starts[1:]), strict=False)
        taken = [self.blocks[owner].take(rows - self.firsts[owner]) for owner, rows in parts]
        block = join_loaded(list(taken)).take(np.argsort(order))
        block.origins = origins.make(len(numbers), origins.NO_FILE, numbers)
        return Loaded(block)

    def digest(self) -> str:
        blocks: Sequence[LoadedBlock] = self.blocks
        if self.element_bytes * self.size > _COMPARED_BYTES:
            blocks = [self.load(np.linspace(0, self.size - 1, 1024).astype(np.int64)).block]
        return saved.digest([list(Slices(Shelf(block)).identities()) for block in blocks])


@dataclass(frozen=True, eq=False)
class Pieces(InMemory[_Shelves]):
    name = "from_arrow"

    def arguments(self) -> dict[str, Any]:
        return {
            "columns": [(path, str(c.dtype)) for path, c in nest.walk(self.shelf.blocks[0].tree)]
        }


@dataclass(frozen=True, eq=False)
class Streamed(Stage):
    """Its state is the number of rows delivered."""

    name = "from_arrow"
    function: Callable[[], Any]
    options: Options

    def arguments(self) -> dict[str, Any]:
        return self.options.chosen()

    def stream(self, run: Run, state: State) -> Stream:
        count, unwanted = 0, state or 0
        for whole in arrow.batches(self.function()):
            table = _selected(whole, self.options)
            if not count:
                check_names(self.options, leaf_names(table.schema))
            start = min(max(unwanted - count, 0), table.num_rows)
            batch = Batch(table.slice(start), partial(locate_row, None, count + start))
            for tree, rows in converted(batch, self.options, {}):
                places = origins.make(rows, origins.NO_FILE, count + start + np.arange(rows))
                yield Chunk.counted(Columns(tree, rows, places), count + start)
            count += table.num_rows
        if count < unwanted:
            raise StateError(f"the stream no longer yields the {unwanted} rows of this state")
