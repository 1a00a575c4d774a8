"""General block forms, which run an operation's own kernel on many elements at once.

Each function here is a `Lift`: given one traced call, it returns a function of columns, or None
if the inputs of that call do not lie in a way that it can use.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from seqfeed.arrays import Ragged
from seqfeed.arrays.broadcasting import along_steps
from seqfeed.arrays.columns import take_rows
from seqfeed.arrays.offsets import from_lengths
from seqfeed.arrays.ragged import as_ragged
from seqfeed.arrays.strings import object_array, stored
from seqfeed.tf._tensors.graph import Block
from seqfeed.tf._tensors.layout import depth
from seqfeed.tf._tensors.operation import Call, dims, is_symbolic, numpy_errors
from seqfeed.tf._tensors.tensor import Array, Tensor


def depth_of(value: Any) -> int | None:
    """Return the depth of an input's column. A constant counts as 0."""
    return depth(value._symbol.spec) if is_symbolic(value) else 0


def constant_params(call: Call) -> bool:
    return not any(map(is_symbolic, call.params))


def in_arrays(call: Call) -> bool:
    """Tell whether no input or param is held as objects."""
    return all(depth_of(value) is not None for value in (*call.inputs, *call.params))


def spread(value: Any, count: int) -> Any:
    """Return a column as it is, and a constant as a column of `count` copies."""
    if not isinstance(value, Tensor):
        return value
    return np.broadcast_to(value._array, (count, *value._array.shape))


def _result(call: Call, arrays: Sequence[Any], params: Sequence[Any] = (), **options: int) -> Array:
    with numpy_errors(call.name):
        result = call.kernel(*map(np.asarray, arrays), *params, **options)
    return np.asarray(result, call.spec.dtype.numpy)


def on_values(call: Call, function: Callable[[Any], Any]) -> Block | None:
    """Apply a function to the array or `Strings` within the column of the only input."""
    if depth_of(call.inputs[0]) is None or depth(call.spec) != depth_of(call.inputs[0]):
        return None

    def block(count: int, column: Any, *params: Any) -> Any:
        if isinstance(column, Ragged):
            return Ragged.unchecked(stored(function(column.values)), column.offsets)
        return stored(function(column))

    return block


def valuewise(call: Call) -> Block | None:
    """For a kernel that maps each value of its one input to a value, or to a tensor."""
    if not constant_params(call):
        return _grouped(call, lambda arrays, params: _result(call, arrays, params))
    return on_values(call, lambda values: _result(call, [values], call.params))


def rowwise(call: Call) -> Block | None:
    """For a `batchwise` kernel that treats each item along the first axis alone."""
    return valuewise(call) if depth_of(call.inputs[0]) == 1 else batchwise(call)


def batchwise(call: Call) -> Block | None:
    """For a kernel that takes `lead=1`: one more axis in front of every input, left untouched.

    The kernel runs once for each group of elements that have the same lengths and params.
    """
    return _grouped(call, lambda arrays, params: _result(call, arrays, params, lead=1))


def _groups(columns: Sequence[Any], keys: Array) -> Iterator[tuple[Array, list[Any]]]:
    """Yield each set of rows that have the same keys, and those rows of the columns as arrays."""
    order = np.lexsort(keys)
    changes = np.flatnonzero(np.diff(keys[:, order]).any(0)) + 1
    ordered = [take_rows(column, order) for column in columns] if len(changes) else columns
    values = [np.asarray(c.values if isinstance(c, Ragged) else c) for c in ordered]
    for start, stop in pairwise([0, *changes.tolist(), len(order)]):
        arrays, count = [], stop - start
        for column, flat in zip(ordered, values, strict=True):
            if isinstance(column, Ragged):
                part = flat[column.offsets[start] : column.offsets[stop]]
                arrays.append(part.reshape(count, len(part) // count, *part.shape[1:]))
            else:
                arrays.append(flat[start:stop])
        yield order[start:stop], arrays


def _grouped(call: Call, run: Callable[[list[Any], Sequence[Any]], Array]) -> Block | None:
    if not in_arrays(call) or any(map(depth_of, call.params)):
        return None
    levels, dtype, used = depth(call.spec), call.spec.dtype, len(call.inputs)

    def column_of(results: list[Array]) -> Any:
        if levels is None:
            return object_array([row for each in results for row in Tensor(each, dtype)])
        if levels == 0:
            return stored(results[0] if len(results) == 1 else np.concatenate(results))
        lengths = np.repeat([each.shape[1] for each in results], [len(each) for each in results])
        values = np.concatenate([as_ragged(each).values for each in results])
        return Ragged.unchecked(stored(values), from_lengths(lengths))

    def block(count: int, *given: Any) -> Any:
        columns, params = [spread(value, count) for value in given[:used]], given[used:]
        keys = [column.lengths for column in columns if isinstance(column, Ragged)]
        keys += [k for p in params if isinstance(p, np.ndarray) for k in p.reshape(count, -1).T]
        if not keys:
            return column_of([run(columns, _of_row(params, 0))])
        groups = list(_groups(columns, np.stack(keys)))
        found = column_of([run(arrays, _of_row(params, rows[0])) for rows, arrays in groups])
        order = np.argsort(np.concatenate([rows for rows, _ in groups]))
        return take_rows(found, order) if len(groups) > 1 else found

    return block


def _of_row(params: Sequence[Any], row: int) -> list[Any]:
    return [each[row].tolist() if isinstance(each, np.ndarray) else each for each in params]


def broadcasting(call: Call) -> Block | None:
    """For a kernel that combines corresponding values of inputs that NumPy broadcasts."""
    ranks = [len(dims(value)) for value in call.inputs]
    rank = max(ranks)

    def aligned(array: Any, own: int, wanted: int) -> Array:
        return np.asarray(array)[(slice(None), *[None] * (wanted - own), ...)]

    def run(arrays: list[Any], _: Any) -> Array:
        return _result(call, [aligned(a, own, rank) for a, own in zip(arrays, ranks, strict=True)])

    general = _grouped(call, run)
    if (
        not general
        or depth(call.spec) != 1
        or any(
            depth_of(value) and own < rank for value, own in zip(call.inputs, ranks, strict=True)
        )
    ):
        return general

    def block(count: int, *columns: Any) -> Any:
        first = next(column for column in columns if isinstance(column, Ragged))
        arrays = []
        for column, own in zip(columns, ranks, strict=True):
            if isinstance(column, Tensor):
                arrays.append(column._array)
            elif not isinstance(column, Ragged):
                arrays.append(along_steps(aligned(column, own, rank), first.offsets))
            elif column.offsets is first.offsets or np.array_equal(column.offsets, first.offsets):
                arrays.append(column.values)
            else:
                return general(count, *columns)
        return Ragged.unchecked(stored(_result(call, arrays)), first.offsets)

    return block


def _flattened(column: Ragged) -> Ragged:
    while isinstance(column.values, Ragged):
        column = Ragged.unchecked(column.values.values, column.values.offsets[column.offsets])
    return column


def innermost_values(call: Call) -> Block | None:
    """For the flat values of a ragged or packed sparse tensor."""
    return (lambda count, column: _flattened(column)) if depth_of(call.inputs[0]) else None


def with_innermost_values(call: Call) -> Block | None:
    """For a ragged or packed sparse tensor around other flat values."""
    form, values = call.inputs
    if not depth_of(form) or depth_of(values) != 1 or depth(call.spec) != depth_of(form):
        return None

    def block(count: int, column: Ragged, new: Ragged) -> Any:
        same = np.array_equal(_flattened(column).offsets, new.offsets)
        return column.with_flat_values(new.values) if same else NotImplemented

    return block


def packed_shape(call: Call) -> Block | None:
    """For the dense shape of a packed sparse vector."""
    return (lambda count, rows: rows.lengths[:, None]) if depth_of(call.inputs[0]) == 1 else None


def unchanged(call: Call) -> Block | None:
    """For a result that lies just as the first input does, such as a densified sparse vector."""
    levels = depth_of(call.inputs[0])
    return (lambda count, column, *_: column) if levels and levels == depth(call.spec) else None
