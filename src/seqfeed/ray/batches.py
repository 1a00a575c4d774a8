"""Between Ray's batches and our columns: for `map_batches`, for training and for writing."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from typing import Any

import numpy as np

from seqfeed.arguments import hint
from seqfeed.arrays import arrow, arrow_columns
from seqfeed.arrays.blocks import Columns
from seqfeed.arrays.convert import as_column
from seqfeed.errors import SchemaError
from seqfeed.extras import require
from seqfeed.pipeline.engine.run import Session
from seqfeed.pipeline.stages.collate import Collator, ColumnOptions
from seqfeed.ray import _ray

pa = arrow.pa


def _column(name: str, array: Any) -> Any:
    if isinstance(array.type, pa.ExtensionType):  # Ray's tensors, whose storage has lost the shape.
        return as_column(_ray.BlockAccessor.for_block(pa.table({name: array})).to_numpy(name))
    return arrow_columns.from_arrow(pa.table({name: array}))[name]


def columns_to_write(table: Any) -> Iterator[dict[str, Any]]:
    """Yield a table in pieces for `Writer.write_columns`, with None for its nulls."""
    for batch in table.to_batches():
        columns = {}
        for name, array in zip(batch.schema.names, batch.columns, strict=True):
            # Arrow gives lists that are all empty the type null, which must not decide a type.
            untyped = any(pa.types.is_null(leaf.values.type) for leaf in _leaves(name, array))
            plain = not (array.null_count or untyped)
            columns[name] = _column(name, array) if plain else array.to_pylist()
            if isinstance(columns[name], dict):
                raise SchemaError(f"{name!r} is a struct, which a record cannot hold; flatten it")
        yield columns


def sequences_of_vectors(table: Any) -> set[str]:
    """Return the columns whose type says that they have steps, as `read` gives them."""
    return {
        field.name
        for field in table.schema
        if table.num_rows and (pa.types.is_list(field.type) or pa.types.is_large_list(field.type))
        if pa.types.is_fixed_size_list(field.type.value_type)
    }


def _leaves(name: str, array: Any) -> Iterator[arrow.Leaf]:
    return arrow.leaves(pa.table({name: array.slice(0, 0)}))


class Transform:
    """Applies column functions by name in `map_batches`, as `Dataset.transform` does.

    It takes a batch in any of Ray's formats and returns an Arrow table. With
    `batch_format="pyarrow"` no Python runs for a row, and other columns are passed on untouched.
    """

    def __init__(self, /, **functions: Callable[[Any], Any]) -> None:
        for name, function in functions.items():
            if not callable(function):
                raise TypeError(f"{name} needs a function, not a {type(function).__name__}")
        self._functions = functions

    def __call__(self, batch: Any) -> Any:
        if isinstance(batch, Mapping):
            batch = arrow_columns.to_arrow(
                dict(batch), text=[k for k, v in batch.items() if _is_str(v)]
            )
        table = pa.table(batch)
        for name, function in self._functions.items():
            if name not in table.schema.names:
                raise SchemaError(f"there is no column {name!r}. {hint(name, table.schema.names)}")
            result = arrow_columns.to_arrow({name: function(_column(name, table[name]))})
            if result.num_rows != table.num_rows:
                raise SchemaError(
                    f"the function for {name!r} made {result.num_rows} rows of {table.num_rows}"
                )
            table = table.set_column(table.schema.names.index(name), name, result[0])
        return table


def _is_str(column: Any) -> bool:
    if isinstance(column, np.ndarray) and column.dtype != object:
        return column.dtype.kind in "UT"
    if isinstance(column, np.ndarray | list):
        return any(map(_is_str, column))
    return isinstance(column, str)


class PadBatch(_ray.ArrowBatchCollateFn):  # type: ignore[misc]
    """A `collate_fn` for `iter_torch_batches` that gives what `seqfeed.torch.Loader` would.

    Sequences come with `.values`, `.lengths` and `.mask`. Ray leaves such batches where they are,
    so name the `device` here. The other options are those of `Dataset.padded_batch`.
    """

    def __init__(self, *, device: Any = None, **options: Any) -> None:
        require("torch", "torch")
        self._device, self._options = device, ColumnOptions(**options)

    def __call__(self, batch: Any) -> dict[str, Any]:
        from seqfeed.torch import tensors

        tree = {name: _column(name, batch[name]) for name in batch.schema.names}
        with closing(Session(threads=1)) as session:
            collate = Collator(session, self._options)
            made, error = collate(Columns(tree, batch.num_rows), np.array([0, batch.num_rows]))
        if error:
            raise error
        padded = tensors.to_tensors(made.elements()[0])
        if self._device is not None:
            padded = tensors.to_device(padded, self._device)
        if all(isinstance(column, tensors.PaddedTensor) for column in padded.values()):
            # Ray takes a dict of nothing but tuples of tensors for chunks, and concatenates each.
            padded = {
                name: tensors.NestedPaddedTensor(each.values, each.lengths, each.mask, ())
                for name, each in padded.items()
            }
        return dict(padded)
