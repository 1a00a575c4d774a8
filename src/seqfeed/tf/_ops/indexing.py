"""`x[key]`, for dense and ragged tensors, and the functions that spell it differently."""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from typing import Any

import numpy as np

from seqfeed.tf._ops.selection import boolean_mask
from seqfeed.tf._tensors.convert import integers, param, partial, tensor
from seqfeed.tf._tensors.dtypes import bool_
from seqfeed.tf._tensors.lifting import batchwise
from seqfeed.tf._tensors.operation import compute, dense, dims, dims_or_rank, emit, is_symbolic
from seqfeed.tf._tensors.ragged_tensor import RaggedTensor, row_count
from seqfeed.tf._tensors.rows import as_column, as_tensor, row_range, take_rows, with_lengths
from seqfeed.tf._tensors.shapes import Dims
from seqfeed.tf._tensors.tensor import Array, Tensor
from seqfeed.tf._tracing import sequences
from seqfeed.tf.errors import InvalidArgumentError, ShapeError

Key = tuple[Any, ...]
Slice = builtins.slice
_NUMBERS = {int, type(None)}


class _NoSuchRow(InvalidArgumentError, IndexError):
    """TensorFlow raises the first while tracing, and the second eagerly."""


def _index(item: Any) -> Any:
    if item is None or type(item) is int:
        return item
    if isinstance(item, Tensor | np.integer | np.ndarray):
        value = tensor(item)
        if value.dtype.is_integer and not value._dims:
            return param(value)
    raise TypeError(
        "only integers, slices, `...`, tf.newaxis and scalar integer tensors are valid indices, "
        f"not {item!r}; tf.gather takes several"
    )


def _plain(key: Any) -> tuple[Key, list[Tensor]]:
    """Return the key with constant tensors as ints, and the symbolic tensors that remain in it."""
    items = [
        Slice(_index(item.start), _index(item.stop), _index(item.step))
        if isinstance(item, Slice)
        else item
        if item is ...
        else _index(item)
        for item in (key if isinstance(key, tuple | list) else (key,))
    ]
    parts = [(i.start, i.stop, i.step) if isinstance(i, Slice) else (i,) for i in items]
    return tuple(items), [part for each in parts for part in each if isinstance(part, Tensor)]


def _filled(key: Key, values: Sequence[Any]) -> Key:
    """Put values in the places of the symbolic tensors."""
    if not values:
        return key
    remaining, found = iter(values), []
    for item in key:
        if type(item) is Slice:
            start = next(remaining) if type(item.start) is Tensor else item.start
            stop = next(remaining) if type(item.stop) is Tensor else item.stop
            found.append(
                Slice(start, stop, next(remaining) if type(item.step) is Tensor else item.step)
            )
        else:
            found.append(next(remaining) if type(item) is Tensor else item)
    return tuple(found)


def _expanded(key: Key, rank: int) -> Key:
    """Return the key with one item for each axis, besides any new axes."""
    spare = rank - sum(item is not None and item is not ... for item in key)
    places = [at for at, item in enumerate(key) if item is ...] or [len(key)]
    if spare < 0 or len(places) > 1:
        raise ShapeError(f"too many indices for a tensor of rank {rank}")
    return (*key[: places[0]], *[Slice(None)] * spare, *key[places[0] + 1 :])


def _sliced(shape: Dims, key: Key) -> Dims:
    sizes, result = iter(shape), list[int | None]()
    for item in _expanded(key, len(shape)):
        size = 1 if item is None else next(sizes)
        if isinstance(item, Slice):
            varies = any(map(is_symbolic, (item.start, item.stop, item.step)))
            result.append(None if size is None or varies else len(range(size)[item]))
        elif item is None:
            result.append(1)
        elif size is not None and isinstance(item, int) and not -size <= item < size:
            raise ShapeError(f"index {item} is out of range for a size of {size}")
    return tuple(result)


def getitem(x: Tensor, key: Any) -> Any:
    if x._symbol is None and (
        type(key) is int
        or (type(key) is Slice and {type(key.start), type(key.stop), type(key.step)} <= _NUMBERS)
    ):
        return compute("slice", np.ndarray.__getitem__, x.dtype, (x,), ((key, ...),))
    if isinstance(key, Tensor | np.ndarray | bool) and tensor(key).dtype is bool_:
        return boolean_mask(x, key)
    plain, varying = _plain(key)
    entries: Any = x._symbol and x._symbol.partial
    if entries and not varying and len(plain) == 1 and isinstance(plain[0], int | Slice):
        _sliced(dims(x), plain)
        entries = entries[plain[0]]
        if entries is not None and (isinstance(entries, int) or None not in entries):
            return tensor(entries, x.dtype)
    else:
        entries = None

    closed = plain if any(item is ... for item in plain) else (*plain, ...)

    def kernel(array: Array, *values: int, lead: int = 0) -> Any:
        return array[(Slice(None),) * lead + _filled(closed, values)]

    def lift(call: Any) -> Any:
        full = _expanded(plain, len(dims(x)))
        return sequences.slicing(call, lambda values: _filled(full, values))

    result = dense("slice", kernel, [x], x.dtype, lambda: _sliced(dims(x), plain), lift, varying)
    if entries:
        result._symbol.partial = entries
    return result


def getitem_ragged(x: RaggedTensor, key: Any) -> Any:
    plain, varying = _plain(key)

    def run(value: Any, *values: Tensor) -> Any:
        full = _expanded(_filled(plain, [int(each) for each in values]), len(value.shape))
        return _outer(value, full)

    def spec() -> Any:
        depth = _depth(x.ragged_rank, _expanded(plain, len(x.shape)))
        return x._spec(_sliced(dims(x), plain), more=depth - x.ragged_rank)

    return emit("slice", run, [x, *varying], spec)


def _depth(ragged_rank: int, key: Key, inner: bool = False) -> int:
    """Return the ragged rank that `_outer` or `_inner` gives."""
    if not ragged_rank or not key:
        return ragged_rank
    if key[0] is None:
        return 1 + _depth(ragged_rank, key[1:], inner)
    if not isinstance(key[0], Slice):
        return _depth(ragged_rank - 1, key[1:], inner)
    return inner + _depth(ragged_rank - inner, key[1:], True)


def _outer(x: Any, key: Key) -> Any:
    if not isinstance(x, RaggedTensor):
        return getitem(x, key)
    first, rest, count = key[0], key[1:], row_count(x)
    if first is None:
        inner = _outer(x, rest)
        return with_lengths(inner, [row_count(inner)], x, row_count(inner))
    if isinstance(first, Slice):
        return _inner(x if first == Slice(None) else take_rows(x, np.arange(count)[first]), rest)
    if not -count <= first < count:
        raise _NoSuchRow(f"row {first} is out of range for {count} rows")
    start, end = x._splits[first % count :][:2]
    return _outer(row_range(x._values, start, end), rest)


def _inner(x: Any, key: Key) -> Any:
    """Apply the key within each row."""
    if not isinstance(x, RaggedTensor):
        return getitem(x, (Slice(None), *key))
    first, rest = key[0], key[1:]
    if first is None:
        return with_lengths(_inner(x, rest), np.ones(row_count(x), np.int64), x, 1)
    if not isinstance(first, Slice):
        if x._uniform is None:
            raise ShapeError("cannot index into a ragged dimension; take a slice of it")
        _sliced((x._uniform,), (first,))
        return _inner(take_rows(x._values, x._splits[:-1] + first % x._uniform), rest)
    if first.step == 0:
        raise ShapeError("the step of a slice must not be 0")
    cut = as_tensor(as_column(x)[:, first], x)
    uniform = None if x._uniform is None else len(range(x._uniform)[first])
    return RaggedTensor(_inner(cut._values, rest), cut._splits, uniform)


def slice(input_: Any, begin: Any, size: Any, name: str | None = None) -> Any:
    """Return `size` items from `begin` on each axis; a size of -1 takes all that remain."""
    x, starts, sizes = tensor(input_), param(begin), param(size)

    def kernel(array: Array, first: list[int], counts: list[int], lead: int = 0) -> Any:
        key: Any = [...]
        for total, start, count in zip(array.shape[lead:], first, counts, strict=True):
            end = total if count == -1 else start + count
            if not 0 <= start <= end <= total:
                raise ShapeError(f"slice: a size of {total} has no {count} items from {start}")
            key.append(Slice(start, end))
        return array[tuple(key)]

    def static() -> Dims:
        totals = dims_or_rank(x, len(partial(sizes)))
        return tuple(
            (None if total is None or start is None else total - start) if count == -1 else count
            for total, start, count in zip(totals, partial(starts), partial(sizes), strict=True)
        )

    return dense("slice", kernel, [x], x.dtype, static, batchwise, [starts, sizes])


def strided_slice(
    input_: Any,
    begin: Any,
    end: Any,
    strides: Any = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    name: str | None = None,
) -> Any:
    steps = [1] * len(begin) if strides is None else integers(strides)
    key: list[Any] = []
    for axis, (start, stop, step) in enumerate(zip(begin, end, steps, strict=True)):
        bit = 1 << axis
        if (ellipsis_mask | new_axis_mask) & bit:
            key.append(... if ellipsis_mask & bit else None)
        elif shrink_axis_mask & bit:
            key.append(start)
        else:
            key.append(
                Slice(None if begin_mask & bit else start, None if end_mask & bit else stop, step)
            )
    return getitem(tensor(input_), tuple(key))
