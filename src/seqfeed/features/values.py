"""The values of a column, apart from its shape and its padding."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np

from seqfeed.arrays import Padded, Ragged, Strings, foreign, nest
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.convert import as_column
from seqfeed.arrays.ragged import grouped
from seqfeed.errors import DataError, SchemaError
from seqfeed.pipeline.access import running, stage_of
from seqfeed.pipeline.arrow_export import column_blocks
from seqfeed.pipeline.dataset import Dataset
from seqfeed.pipeline.stages.map import no_such_column

_SCALARS = (str, bytes, int, float, np.generic)


class RowError(DataError):
    """A value that a column function cannot take. Its `record` is the row."""

    def __str__(self) -> str:
        if self.path is None and self.record is not None:
            return f"row {self.record}: {self.cause}"
        return super().__str__()


def map_values(function: Callable[[Any], Any], column: Any) -> Any:
    """Replace a column's values by what `function` makes of them, given as one flat column.

    Padding is not shown to `function`, and comes out as 0 or b"". One value gives one value. The
    `record` of a DataError is translated from a position among the values to a row.

    >>> map_values(np.negative, Padded([[1, 9], [2, 3]], lengths=[1, 2])).values
    array([[-1,  0],
           [-2, -3]])
    """
    if isinstance(column, _SCALARS):
        return function(as_column([column]))[0]
    if isinstance(column, np.ndarray) and not column.ndim:
        return map_values(function, column[()])
    column = as_column(column)
    if isinstance(column, Padded):
        return _map_padded(function, column)
    try:
        if isinstance(column, Ragged):
            return Ragged.unchecked(map_values(function, column.values), column.offsets)
        if column.ndim == 1:
            return function(column)
        return grouped(function(column.reshape(-1)), column.shape)
    except DataError as error:
        if error.record is not None and error.path is None:
            error.record = _row_of(column, error.record)
        raise


def _row_of(column: Any, position: int) -> int:
    if isinstance(column, Ragged):
        return offset_math.row_at(column.offsets, position)
    return position // int(column.size // len(column))


def _map_padded(function: Callable[[Any], Any], column: Padded) -> Any:
    rows = map_values(function, column.to_ragged())
    if rows.ndim != column.ndim:  # Each value became a sequence, so the old widths are void.
        return rows
    real, values = column.real_cells(), rows.flat_values
    if isinstance(values, Strings):
        sizes = np.zeros(column.shape, np.int64)
        sizes[real] = np.diff(values.offsets).reshape(values.shape)
        offsets = offset_math.from_lengths(sizes.reshape(-1)) + values.offsets[0]
        padded: Any = Strings.unchecked(values.data, offsets, column.shape)
    else:
        padded = np.zeros(column.shape, values.dtype)
        padded[real] = values
    return Padded.unchecked(padded, column.lengths, column.side, column.inner_lengths)


def flat_values(column: Any) -> Any:
    """Return a column's real values, as a flat column."""
    column = as_column([column] if isinstance(column, _SCALARS) else column)
    column = column.to_ragged() if isinstance(column, Padded) else column
    return (column.flat_values if isinstance(column, Ragged) else column).reshape(-1)


def read_values(data: Any, columns: Any) -> Iterator[Any]:
    """Yield the values of some columns of a dataset, or of any column or iterable, in one pass.

    `columns` is a name, a position in a tuple, a list of these, or None where there is just one.
    """
    if isinstance(data, str | bytes):
        raise TypeError(
            "data should be a dataset or a column; for a file, pass sf.read_lines(path)"
        )
    for block in _blocks(data, columns):
        for column in _chosen(block, columns):
            yield flat_values(column)


def _blocks(data: Any, columns: Any) -> Iterable[nest.Nest]:
    if isinstance(data, Dataset):
        if stage_of(data).endless:
            raise ValueError(
                "an endless dataset has no single pass; use it as it was before repeat()"
            )
        return column_blocks(stage_of(data), running(data))
    if foreign.is_table(data):
        from seqfeed.arrays import arrow, arrow_columns

        return (
            arrow_columns.from_arrow(_narrowed(table, columns)) for table in arrow.batches(data)
        )
    if isinstance(data, Mapping | np.ndarray | Strings | Ragged | Padded):
        return [dict(data) if isinstance(data, Mapping) else data]
    items = foreign.onward(iter(data))
    return map(nest.unzip_leaves, iter(lambda: list(islice(items, 4096)), []))


def _narrowed(table: Any, columns: Any) -> Any:
    """Drop the other columns of an Arrow table, which need not be readable, where that is plain."""
    wanted = columns if isinstance(columns, list) else [columns]
    return table.select(wanted) if all(name in table.schema.names for name in wanted) else table


def _chosen(block: nest.Nest, columns: Any) -> list[Any]:
    leaves = list(nest.walk(block))
    if columns is None:
        if len(leaves) != 1:
            present = ", ".join(nest.label(path) for path, _ in leaves)
            raise SchemaError(f"say which column to read, of {present}")
        return [leaves[0][1]]
    chosen = []
    for name in columns if isinstance(columns, list) else [columns]:
        found = [leaf for path, leaf in leaves if name in nest.names(path)]
        if not found:
            raise no_such_column(name, block)
        chosen += found
    return chosen
