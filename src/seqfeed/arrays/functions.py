"""NumPy's functions for `Ragged` and `Padded`: their arguments, over the operations in steps.py.

A handler returns NotImplemented for arguments that it has no meaning for.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from seqfeed.arrays import steps
from seqfeed.arrays.convert import as_column
from seqfeed.arrays.operators import as_bytes
from seqfeed.arrays.padded import Padded
from seqfeed.arrays.ragged import Ragged, as_ragged, join_rows
from seqfeed.arrays.sequences import FUNCTIONS, Sequences, each_value, leader
from seqfeed.arrays.strings import Strings


def _axis(axis: Any, column: Any) -> int:
    """Return the axis counted from the front, or 0 unless it is one axis within the rows."""
    if axis is None or isinstance(axis, tuple):
        return 0
    if not -column.ndim <= operator.index(axis) < column.ndim:
        raise np.exceptions.AxisError(axis, column.ndim)
    return int(axis % column.ndim)


def _rows(column: Any) -> Any:
    return column.to_ragged() if isinstance(column, Padded) else column


def _like(model: Any, rows: Any, wider: int = 0, same_fill: bool = True) -> Any:
    """Return a result padded as `model` is, if that is padded."""
    if isinstance(model, Padded) and isinstance(rows, Ragged):
        return model.pad_alike(rows, max(model.shape[1] + wider, 0), same_fill)
    return rows


def _reduction(function: Any, names: str, by_row: Callable[..., Any] | None = None) -> None:
    """Enter a function that works on all the real values, or with `by_row` along an axis."""
    positional = names.split()

    def handler(column: Any, *args: Any, **options: Any) -> Any:
        options.update(zip(positional, args, strict=False))
        if not isinstance(column, Sequences) or options.pop("out", None) is not None:
            return NotImplemented
        given, keepdims = options.pop("axis", None), options.pop("keepdims", False)
        if not options.keys() <= {"dtype", "initial", "ddof"}:
            return NotImplemented
        rows, axis = column.to_ragged(), _axis(given, column)
        if given is None and not keepdims:
            return function(rows.flat_values, **options)
        if not axis or by_row is None:
            return NotImplemented
        if axis > 1:
            options.update(axis=axis - 1, keepdims=keepdims)
            return _like(column, rows.map_steps(partial(function, **options)), same_fill=False)
        result = by_row(rows, **options)
        if not isinstance(result, Ragged):
            return result.reshape(len(result), 1, *result.shape[1:]) if keepdims else result
        result = Ragged.unchecked(result, np.arange(len(result) + 1)) if keepdims else result
        return result.pad() if isinstance(column, Padded) else result

    FUNCTIONS[function] = handler


def _count_nonzero(rows: Ragged) -> Any:
    return steps.reduce(np.add, rows.astype(bool), np.int64)


_function: Any
_reduction(np.sum, "axis dtype out keepdims initial where", partial(steps.reduce, np.add))
_reduction(np.prod, "axis dtype out keepdims initial where", partial(steps.reduce, np.multiply))
_reduction(np.mean, "axis dtype out keepdims", steps.mean)
_reduction(np.any, "axis out keepdims", partial(steps.reduce, np.logical_or, dtype=bool))
_reduction(np.all, "axis out keepdims", partial(steps.reduce, np.logical_and, dtype=bool))
_reduction(np.count_nonzero, "axis", _count_nonzero)
_reduction(np.median, "axis out overwrite_input keepdims")
_reduction(np.unique, "return_index return_inverse return_counts axis")
for _function in (np.min, np.amin):
    _reduction(_function, "axis out keepdims initial where", partial(steps.reduce, np.minimum))
for _function in (np.max, np.amax):
    _reduction(_function, "axis out keepdims initial where", partial(steps.reduce, np.maximum))
_reduction(np.var, "axis dtype out ddof keepdims", steps.variance)
_reduction(np.std, "axis dtype out ddof keepdims", lambda r, **kw: np.sqrt(steps.variance(r, **kw)))


def _along(
    column: Any, axis: Any, by_row: Callable[..., Any], function: Any, same_fill: bool = True
) -> Any:
    """Apply what keeps the lengths: `by_row` along the steps, or `function` within each."""
    if not (axis := _axis(axis, column)):
        return NotImplemented
    rows = column.to_ragged()
    result = by_row(rows) if axis == 1 else rows.map_steps(partial(function, axis=axis - 1))
    return _like(column, result, same_fill=same_fill)


def _cumsum(column: Any, axis: Any = None, dtype: Any = None) -> Any:
    return _along(column, axis, partial(steps.cumsum, dtype=dtype), partial(np.cumsum, dtype=dtype))


def _flip(column: Any, axis: Any = None) -> Any:
    return _along(column, axis, lambda rows: rows.slice_steps(step=-1), np.flip)


def _argsort(column: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    return _along(column, axis, steps.argsort, partial(np.argsort, kind="stable"), same_fill=False)


def _sort(column: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    return _along(column, axis, lambda rows: steps.take_along(rows, steps.argsort(rows)), np.sort)


def _diff(column: Any, n: int = 1, axis: Any = -1, prepend: Any = None, append: Any = None) -> Any:
    if not isinstance(column, Sequences) or not (axis := _axis(axis, column)):
        return NotImplemented
    if (n, axis) == (1, 1) and append is None and (firsts := _firsts(column, prepend)) is not None:
        return steps.diff_after(column.to_ragged(), firsts)
    if n and (prepend is not None or append is not None):
        parts = [_end(part, column, axis) for part in (prepend, column, append) if part is not None]
        column = _concatenate(parts, axis)
    if axis > 1:
        return _like(column, column.to_ragged().map_steps(partial(np.diff, n=n, axis=axis - 1)))
    return _like(column, steps.diff(column.to_ragged(), n), -n)


def _firsts(rows: Any, prepend: Any) -> Any:
    """Return the number that `prepend` puts before each row with steps, if that is all it does."""
    if not (_are_numbers(rows) and _are_numbers(prepend) and len(prepend) == len(rows)):
        return None
    return None if np.count_nonzero(prepend.lengths != (rows.lengths > 0)) else prepend.values


def _are_numbers(rows: Any) -> bool:
    values = rows.values if isinstance(rows, Ragged) else None
    return isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "iuf"


def _end(part: Any, column: Any, axis: int) -> Any:
    """Return what `np.diff` adds at an end, with a scalar as one step along the axis."""
    if isinstance(part, Sequences) or np.ndim(part):
        return part
    if axis > 1:
        return _rows(column).map_steps(lambda values: _end(part, values, axis - 1))
    return np.full((len(column), 1, *column.shape[2:]), part, np.result_type(column.dtype, part))


def _concatenate(arrays: Any, axis: Any = 0) -> Any:
    parts = [as_column(part) for part in arrays]
    model = leader(parts)
    given, axis, rows = axis, _axis(axis, model), [_rows(part) for part in parts]
    if axis > 1:
        first, *others = rows = [as_ragged(part) for part in rows]
        values = [first.values, *(first.aligned(part).values for part in others)]
        return _like(model, first.map_steps(lambda _: np.concatenate(values, axis - 1)))
    if given is None or not (axis or all(isinstance(part, Sequences) for part in parts)):
        return NotImplemented
    joined = steps.join_steps(rows) if axis else join_rows(rows)
    if not isinstance(model, Padded):
        return joined
    widths = [p.lengths.max(initial=0) if isinstance(p, Ragged) else p.shape[1] for p in parts]
    return model.pad_alike(joined, sum(widths) if axis else max(widths))


def _take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    column, indices = as_column(arr), as_column(indices)
    if not (axis := _axis(axis, column)):
        return NotImplemented
    if not isinstance(indices, Sequences) and len(indices) == 1:
        indices = np.broadcast_to(indices, (len(column), *indices.shape[1:]))
    rows, chosen = as_ragged(_rows(column)), as_ragged(_rows(indices))
    if axis > 1:
        inner = rows.aligned(chosen).values
        result = rows.map_steps(lambda values: np.take_along_axis(values, inner, axis - 1))
    else:
        result = steps.take_along(rows, chosen)
    if isinstance(indices, Sequences) or isinstance(result.values, Ragged):
        model = leader([column, indices])
        if isinstance(model, Padded):
            width = None if isinstance(indices, Ragged) and axis == 1 else indices.shape[1]
            return model.pad_alike(result, width, model is column)
        return result
    return result.values.reshape(*indices.shape[:2], *result.values.shape[1:])


def _take(table: Any, indices: Any, axis: Any = None) -> Any:
    """NumPy asks only `table` how to do this, so an array as the table never leads here."""
    if axis != 0:
        return NotImplemented
    return indices.lookup(table) if isinstance(indices, Sequences) else table[indices]


def _where(*operands: Any) -> Any:
    def choose(condition: Any, *sides: Any) -> Any:
        texts = (as_bytes(x) if isinstance(x, Strings | str | bytes) else x for x in sides)
        return np.where(condition, *texts)

    return each_value(choose, operands) if len(operands) == 3 else NotImplemented


def _isin(element: Any, test_elements: Any, assume_unique: bool = False, **options: Any) -> Any:
    if isinstance(test_elements, Sequences):  # That would make each row depend on the others.
        return NotImplemented
    wanted = list(test_elements) if isinstance(test_elements, set | frozenset) else test_elements
    return each_value(lambda values: np.isin(values, wanted, **options), [element])


def _clip(column: Any, a_min: Any = None, a_max: Any = None, **bounds: Any) -> Any:
    operands = column, bounds.pop("min", a_min), bounds.pop("max", a_max)
    return NotImplemented if bounds else each_value(np.clip, operands)


def _valuewise(function: Any, place: int = 0) -> None:
    """Enter a function that works on each value of its argument at `place`."""

    def handler(*args: Any, **options: Any) -> Any:
        before, column, after = args[:place], args[place : place + 1], args[place + 1 :]
        others = (*before, *after, *options.values())
        if not column or any(isinstance(each, Sequences) for each in others):
            return NotImplemented
        return each_value(lambda values: function(*before, values, *after, **options), column)

    FUNCTIONS[function] = handler


for _function in (np.round, np.around, np.nan_to_num, np.digitize):
    _valuewise(_function)
for _function in (np.zeros_like, np.ones_like, np.full_like):
    _valuewise(_function)
_valuewise(np.searchsorted, 1)

FUNCTIONS.update({np.cumsum: _cumsum, np.flip: _flip, np.diff: _diff, np.concatenate: _concatenate})
FUNCTIONS.update({np.argsort: _argsort, np.sort: _sort, np.take_along_axis: _take_along_axis})
FUNCTIONS.update({np.take: _take, np.where: _where, np.isin: _isin, np.clip: _clip})
