"""From Arrow's values to columns of the chosen types, with missing values accounted for."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np

from seqfeed.arrays import arrow, arrow_columns
from seqfeed.arrays.arrow import pa, pc
from seqfeed.arrays.strings import Strings
from seqfeed.errors import SchemaError
from seqfeed.tables import cells
from seqfeed.tables.column_types import stated_style
from seqfeed.tables.options import TEXT, TableOptions
from seqfeed.wording import reading, typed


class Gaps:
    """Finds the columns of integers or booleans that lack a value, and so must become floats.

    If `sparse`, a column that a table does not have is missing from all its rows, as in JSON.
    """

    def __init__(self, options: TableOptions, *, sparse: bool = False) -> None:
        self._options, self._sparse = options, sparse
        self._sizes: Counter[str] = Counter()
        self._present: Counter[tuple[str, str]] = Counter()
        self._with_nulls: set[str] = set()

    def add(self, table: Any) -> None:
        sizes = {"": table.num_rows}
        for name, values, scope in arrow.leaves(table, coded=True):
            sizes[scope] = len(values)
            self._present[name, scope] += len(values)
            if values.null_count:
                self._with_nulls.add(name)
        self._sizes.update(sizes)

    def types(self, schema: Any) -> dict[str, np.dtype[Any]]:
        def lacks_values(name: str, scope: str) -> bool:
            absent = self._sparse and self._present[name, scope] < self._sizes[scope]
            return absent or name in self._with_nulls

        return {
            name: np.dtype(np.float64)
            for name, values, scope in arrow.leaves(arrow.empty_table(schema))
            if is_exact(values.type)
            and lacks_values(name, scope)
            and self._options.whole_fill_for(name) is None
        }


def is_exact(kind: Any) -> bool:
    """Whether an Arrow type has no value, such as NaN, that can stand for a missing one."""
    whole = pa.types.is_integer(kind) or (pa.types.is_decimal(kind) and kind.scale <= 0)
    return bool(whole or pa.types.is_boolean(kind))


def to_columns(
    table: Any,
    options: TableOptions,
    inferred: Mapping[str, np.dtype[Any]],
    styles: Mapping[str, cells.Style],
) -> dict[str, Any]:
    """Return a table's columns. A SchemaError's `record` is a row that does not fit them."""

    def read(name: str, array: Any) -> Any:
        return arrow_columns.read_values(name, settled(name, array, options, inferred, styles))

    columns = arrow_columns.from_arrow(table, read)
    for name in options.lists:
        if isinstance(found := columns.get(name), Strings | np.ndarray) and found.ndim == 1:
            raise SchemaError(f"{name!r} holds single values, so its type cannot be a Seq")
    return columns


def settled(
    name: str,
    array: Any,
    options: TableOptions,
    inferred: Mapping[str, np.dtype[Any]],
    styles: Mapping[str, cells.Style],
) -> Any:
    """Return flat Arrow values with their type and their fill. Those still missing are null."""
    dtype, kind = options.types.get(name, inferred.get(name)), array.type
    fill = options.fill_for(name)
    if dtype is None and pa.types.is_null(kind) and isinstance(fill, bytes):
        dtype = TEXT
    if arrow.is_text(kind) if dtype is None else dtype == TEXT:
        array = array if arrow.is_text(kind) else array.cast(pa.large_string())
        if (fill := options.fill_for(name, text=True)) is None:
            return array
        viewed = "view" in str(kind) or pa.types.is_fixed_size_binary(kind)
        return _filled_text(name, array.cast(pa.large_binary()) if viewed else array, fill)
    if dtype is None:
        if fill is None or (pa.types.is_temporal(kind) and not options.keeps_gaps):
            return array
        if pa.types.is_null(kind):
            return pa.repeat(fill, len(array))
        if pa.types.is_temporal(kind):
            return array.fill_null(pa.scalar(fill).cast(kind))
        if pa.types.is_decimal(kind):
            with contextlib.suppress(pa.ArrowException, ArithmeticError, TypeError):
                return array.fill_null(pa.scalar(Decimal(str(fill)), kind))
        elif not array.null_count:
            return array
    values, absent = numbers(name, array, dtype, options, styles)
    return pa.array(values, mask=absent if absent.any() else None)


def _filled_text(name: str, array: Any, fill: Any) -> Any:
    """Return strings with `fill` in place of the missing and the empty ones."""
    if not isinstance(fill, bytes):
        raise SchemaError(f"{name!r} holds text, so its fill cannot be {fill!r}")
    empty = pc.equal(pc.binary_length(array), 0).fill_null(True)
    try:
        return pc.if_else(empty, pa.scalar(fill).cast(array.type), array)
    except pa.ArrowInvalid:  # The fill is not UTF-8.
        return pc.if_else(empty, fill, array.cast(pa.large_binary()))


def numbers(
    name: str,
    array: Any,
    dtype: np.dtype[Any] | None,
    options: TableOptions,
    styles: Mapping[str, cells.Style],
) -> tuple[Any, Any]:
    """Return flat values as `dtype` or their own type, and a mask of those missing despite a fill.

    A SchemaError's `record` is the position of a value that the type cannot hold.
    """
    stated = name in options.types
    if dtype is not None and arrow.is_text(array.type):
        style = styles.get(name) or stated_style(options)
        text = array.cast(pa.large_string())
        array = cells.parse(name, text, dtype, style, missing=options.missing, inferred=not stated)
    values, absent = _cast(name, array, dtype, stated)
    if absent.any() and (fill := options.fill_for(name)) is not None:
        values[absent] = _fitted(name, fill, values.dtype)
        absent = np.zeros_like(absent)
    return values, absent


def _cast(name: str, array: Any, dtype: np.dtype[Any] | None, stated: bool) -> tuple[Any, Any]:
    if dtype is not None and dtype.kind != "f" and pa.types.is_decimal(array.type):
        text = array.cast(pa.string())  # A float would round long ones.
        array = cells.parse(name, text, dtype, cells.Style(), missing=(), inferred=False)
    elif pa.types.is_decimal(array.type):
        rounded = array.cast(pa.string()).cast(pa.float64()) if stated else None
        array = arrow_columns.decimal_numbers(name, array) if rounded is None else rounded
    exact = is_exact(array.type)
    known = array.fill_null(pa.scalar(0).cast(array.type)) if exact and array.null_count else array
    values: Any = arrow_columns.read_values(name, known)
    values = values.view(np.int64) if pa.types.is_temporal(array.type) else values
    dtype = values.dtype if dtype is None else dtype
    absent = np.asarray(array.is_null(nan_is_null=dtype.kind != "f"))
    with np.errstate(all="ignore"):
        result = values.astype(dtype, copy=bool(absent.any()))
        if dtype.kind == "f" and stated:  # Rounding was asked for, but not infinity.
            changed = np.isinf(result) & ~np.isinf(values)
        else:
            changed = (result.astype(values.dtype) != values) | ((result < 0) != (values < 0))
            changed &= values == values
    if (changed := changed & ~absent).any():
        row = int(changed.argmax())
        fill, wider = (reading(f"{each}={{{name!r}: ...}}") for each in ("fill", "types"))
        advice = f"{fill} for its missing values, or {typed(name, 'bytes')}"
        raise SchemaError(
            f"{name!r} holds {values[row]}, which {dtype} cannot. Pass "
            + (f"a wider type in {wider}" if stated else advice),
            record=row,
        )
    return result, absent


def _fitted(name: str, fill: Any, dtype: np.dtype[Any]) -> Any:
    with np.errstate(all="ignore"):
        value = None if isinstance(fill, bytes) else np.asarray(fill).astype(dtype).item()
    if value is None or (dtype.kind != "f" and value != fill):
        raise SchemaError(f"{name!r} holds {dtype}, so its fill cannot be {fill!r}")
    return value


def leaf_names(schema: Any) -> list[str]:
    return [leaf.name for leaf in arrow.leaves(arrow.empty_table(schema))]
