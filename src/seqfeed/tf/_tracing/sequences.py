"""Block forms for operations along the axis whose size differs between elements.

They are made of the operations of `seqfeed.arrays`. Where a block holds an element that would
fail, they decline it, so that the operation's kernel reports the error.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from seqfeed.arrays import Ragged
from seqfeed.arrays.offsets import from_lengths, spans
from seqfeed.arrays.ragged import as_ragged
from seqfeed.arrays.steps import join_steps
from seqfeed.arrays.strings import stored
from seqfeed.errors import DataError
from seqfeed.tf._tensors.graph import Block
from seqfeed.tf._tensors.layout import depth
from seqfeed.tf._tensors.lifting import (
    batchwise,
    constant_params,
    depth_of,
    in_arrays,
    on_values,
    spread,
)
from seqfeed.tf._tensors.operation import Call, dims, is_symbolic
from seqfeed.tf._tensors.shapes import product
from seqfeed.tf._tensors.tensor import Array


def _rows(value: Any, count: int) -> Ragged:
    return as_ragged(stored(spread(value, count)))


def _repeated(value: Any, count: int, lengths: Array, inner: Sequence[Any]) -> Ragged:
    """Return rows that each hold copies of one scalar."""
    items = np.repeat(np.asarray(spread(value, count)), lengths * (product(inner) or 0))
    return Ragged.unchecked(stored(items.reshape(lengths.sum(), *inner)), from_lengths(lengths))


def shapes(call: Call) -> Block | None:
    if depth_of(call.inputs[0]) != 1:
        return None

    def block(count: int, rows: Ragged) -> Array:
        result = np.empty((count, rows.values.ndim), call.spec.dtype.numpy)
        result[:, 0], result[:, 1:] = rows.lengths, rows.values.shape[1:]
        return result

    return block


def slicing(call: Call, key_with: Callable[[Sequence[Any]], tuple[Any, ...]]) -> Block | None:
    """For `x[key]`. `key_with` puts values in the places of the key's symbolic tensors."""
    first, *rest = key_with(call.params)
    if depth_of(call.inputs[0]) == 0 and not call.params:
        return batchwise(call)
    ends = (first.start, first.stop) if isinstance(first, slice) else (first,)
    only_first = sum(map(is_symbolic, ends)) == len(call.params)
    if first is None or not only_first or not in_arrays(call) or any(map(dims, call.params)):
        return batchwise(call)

    inner = () if all(item == slice(None) for item in rest) else rest

    def block(count: int, column: Any, *bounds: Array) -> Any:
        rows, item = _rows(column, count), key_with(bounds)[0]
        try:
            if isinstance(item, slice):
                return rows[:, item, *inner]
            return rows.at(item)[:, *inner] if inner else rows.at(item)
        except ValueError:
            return NotImplemented

    return block


def concatenation(call: Call) -> Block | None:
    if depth(call.spec) != 1 or not in_arrays(call):
        return batchwise(call)
    return lambda count, *columns: join_steps([_rows(column, count) for column in columns])


def padding(call: Call) -> Block | None:
    """For constant padding, where the amounts for the first axis may differ by element."""
    x, (widths,) = call.inputs[0], call.params
    if depth(call.spec) != 1 or not in_arrays(call) or depth_of(widths):
        return batchwise(call)
    if not is_symbolic(widths) and np.any(widths[1:]):
        return batchwise(call)
    inner = dims(x)[1:]

    def block(count: int, column: Any, filler: Any, amounts: Any) -> Any:
        amounts = np.broadcast_to(np.asarray(amounts, np.int64), (count, len(inner) + 1, 2))
        if (amounts < 0).any():
            return NotImplemented
        rows = _rows(column, count)
        totals = rows.lengths + amounts[:, 0, 1]
        if not (is_symbolic(call.inputs[1]) or amounts[:, 0, 0].any() or np.ptp(totals)):
            return as_ragged(rows.pad(int(totals[0]), fill=filler._array[()]).values)  # One copy.
        before, after = (_repeated(filler, count, amounts[:, 0, end], inner) for end in (0, 1))
        return join_steps([before, rows, after])

    return block


def reshaping(call: Call) -> Block | None:
    """For a reshape, which leaves the values in place if only the first size is unknown."""
    if depth(call.spec) != 1 or not in_arrays(call) or depth_of(call.params[0]):
        return batchwise(call)
    inner = call.spec.shape[1:].as_list()
    step, before = product(inner), product(dims(call.inputs[0])[1:])
    if not step or not before or not dims(call.inputs[0]):
        return batchwise(call)

    def block(count: int, column: Any, sizes: Any) -> Any:
        rows = _rows(column, count)
        offsets, spare = np.divmod(rows.offsets * before, step)
        wanted = sizes if constant_params(call) else sizes.reshape(count, -1).T
        first = wanted[0]
        if spare.any() or np.any((first != -1) & (first != np.diff(offsets))):
            return NotImplemented
        return Ragged.unchecked(rows.values.reshape(-1, *inner), offsets)

    return block


def fill(call: Call) -> Block | None:
    if constant_params(call):
        sizes = call.spec.shape.as_list()

        def same(count: int, items: Any, _: Any) -> Any:
            return _repeated(items, count, np.ones(count, np.int64), sizes).values

        return same if depth_of(call.inputs[0]) == 0 else None
    if depth(call.spec) != 1 or not in_arrays(call):
        return None

    def block(count: int, items: Any, sizes: Array) -> Any:
        lengths = sizes.reshape(count, -1)[:, 0].astype(np.int64)
        if (lengths < 0).any():
            return NotImplemented
        return _repeated(items, count, lengths, call.spec.shape[1:].as_list())

    return block


def count_up(call: Call) -> Block | None:
    """For a range of integers."""
    if not call.spec.dtype.is_integer or not in_arrays(call):
        return None

    def block(count: int, *bounds: Any) -> Any:
        start, limit, delta = (spread(bound, count).astype(np.int64) for bound in bounds)
        if ((delta == 0) | (np.sign(limit - start) == -np.sign(delta))).any():
            return NotImplemented
        lengths = -((start - limit) // delta)
        values, offsets = spans(start, lengths, delta)
        return Ragged.unchecked(values.astype(call.spec.dtype.numpy), offsets)

    return block


def masking(call: Call) -> Block | None:
    if not in_arrays(call):
        return None

    def block(count: int, column: Any, mask: Any) -> Any:
        try:
            return _rows(column, count)[_rows(mask, count)]
        except DataError:
            return NotImplemented

    return block


def table_lookup(call: Call) -> Block | None:
    """For a gather from a constant, which need not be copied for each element."""
    table, indices = call.inputs
    single = Call(call.name, call.kernel, [indices], (), call.spec)
    block = on_values(single, lambda values: call.kernel(table._array, values))
    return block and (lambda count, _, column: block(count, column))


def reduction(call: Call, by_row: Callable[[Ragged], Array]) -> Block | None:
    """For a reduction of the first axis, which `by_row(rows)` does for sequences."""
    if depth_of(call.inputs[0]) != 1:
        return batchwise(call)
    sizes = call.spec.shape.as_list()
    return lambda count, rows: by_row(rows).reshape(count, *sizes)
