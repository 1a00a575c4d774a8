"""A pass over a dataset as whole columns, for those who want rows in bulk."""

from __future__ import annotations

from collections.abc import Collection, Generator
from contextlib import AbstractContextManager, closing
from itertools import chain
from typing import Any

from seqfeed.arrays import nest
from seqfeed.arrays.blocks import Items, LoadedBlock, join_loaded
from seqfeed.arrays.ragged import Ragged
from seqfeed.errors import SchemaError
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.scheduler import load_in_order, loaded
from seqfeed.pipeline.engine.stage import Stage

_GROUP_ROWS, _GROUP_BYTES = 4096, 8 << 20


def column_blocks(
    stage: Stage, running: AbstractContextManager[Run]
) -> Generator[nest.Nest, None, None]:
    """Yield the elements' structure with a column at each leaf; or if they are batches, those."""
    held: list[LoadedBlock] = []
    rows = size = 0
    with running as run:
        for chunk in load_in_order(run.pull(stage, None), run):
            block = loaded(chunk)
            if stage.yields_batches(run):
                yield from block.elements()
                continue
            # Python values arrive a few at a time, which is too few to tell their types by.
            held.append(block)
            rows, size = rows + len(block), size + block.nbytes
            if not isinstance(block, Items) or rows >= _GROUP_ROWS or size >= _GROUP_BYTES:
                yield join_loaded(held).columns()
                held, rows, size = [], 0, 0
    if held:
        yield join_loaded(held).columns()


def arrow_reader(
    blocks: Generator[nest.Nest, None, None], text: Collection[str], schema: Any
) -> Any:
    """Return a pyarrow.RecordBatchReader of the blocks, whose first gives the schema if none is."""
    from seqfeed.arrays.arrow import pa
    from seqfeed.arrays.arrow_columns import to_arrow

    first = next(blocks, None)
    if first is None:
        return pa.RecordBatchReader.from_batches(schema or pa.schema([]), [])
    found = to_arrow(first, text=text).schema
    if unknown := [name for name in text if name not in found.names]:
        blocks.close()
        raise SchemaError(f"text= names {unknown[0]!r}, but the columns are {found.names[:30]}")
    examples = dict(nest.walk(first))

    def typed(path: nest.Path, column: Any) -> Any:
        # Lists that are all empty have no type of their own.
        example = examples.get(path)
        if isinstance(column, Ragged) and isinstance(example, Ragged) and not len(column.values):
            return Ragged.unchecked(example.values[:0], column.offsets)
        return column

    def batches() -> Generator[Any, None, None]:
        with closing(blocks):
            for block in chain([first], blocks):
                batch = to_arrow(nest.map_paths(typed, block), text=text)
                yield _conformed(batch, schema or found, stated=schema is not None)

    return pa.RecordBatchReader.from_batches(schema or found, batches())


def _conformed(batch: Any, schema: Any, stated: bool) -> Any:
    from seqfeed.arrays.arrow import pa

    if batch.schema.equals(schema):
        return batch
    try:
        if (
            stated
            or pa.unify_schemas([schema, batch.schema], promote_options="permissive") == schema
        ):
            return batch.select(schema.names).cast(schema)
        cause = "later rows need wider types or more columns than the first ones"
    except (pa.ArrowException, KeyError) as error:
        cause = str(error)
    advice = "" if stated else ". State the types with to_arrow(schema=...)"
    raise SchemaError(f"the rows do not fit one Arrow schema: {cause}{advice}")
