"""Operations that join, split, extend or reorder tensors along an axis."""

from __future__ import annotations

import functools
import itertools
from typing import Any

import numpy as np

from seqfeed.tf import nest
from seqfeed.tf._ops.indexing import getitem
from seqfeed.tf._ops.reshaping import expand_dims, reshape
from seqfeed.tf._tensors import rows
from seqfeed.tf._tensors.convert import (
    integers,
    known,
    matching,
    pack,
    param,
    partial,
    shifted,
    tensor,
)
from seqfeed.tf._tensors.convert import tensor as _dense
from seqfeed.tf._tensors.lifting import batchwise
from seqfeed.tf._tensors.operation import UnknownRank, dense, dims, dims_or_rank, emit, is_symbolic
from seqfeed.tf._tensors.ragged_tensor import RaggedTensor, operand, ragged_rank_of, ragged_spec
from seqfeed.tf._tensors.shapes import Dims, TensorShape, merge, positive_axis, product, replaced
from seqfeed.tf._tensors.specs import TensorSpec
from seqfeed.tf._tensors.tensor import Array, Tensor, Value
from seqfeed.tf._tracing import sequences
from seqfeed.tf.errors import ShapeError


def _operands(values: Any, operation: str) -> list[Any]:
    parts = matching(values if isinstance(values, list | tuple) else [values], None, operation)
    if not parts:
        raise ShapeError(f"{operation} needs at least one tensor")
    return parts


def _total(sizes: list[int | None]) -> int | None:
    return None if None in sizes else sum(size or 0 for size in sizes)


def concat(values: Any, axis: Any, name: str | None = "concat") -> Any:
    """Join tensors along an axis. Python values take the dtype of the tensors beside them."""
    parts, (where,) = _operands(values, "concat"), integers(axis)
    if any(isinstance(part, RaggedTensor) for part in parts):
        return _concat_ragged(parts, where)
    if len(parts) == 1:
        return parts[0]
    parts = [tensor(part) for part in parts]

    def kernel(*arrays: Array, lead: int = 0) -> Array:
        return np.concatenate(arrays, shifted(where, lead))

    def static() -> Dims:
        shapes = [part._dims for part in parts if part._dims is not None] or [dims(parts[0])]
        common = functools.reduce(merge, [replaced(each, where, None) for each in shapes])
        return replaced(common, where, _total([part.shape[where] for part in parts]))

    def lift(call: Any) -> Any:
        ranks = [len(dims(part)) for part in parts]
        return (batchwise if where % ranks[0] else sequences.concatenation)(call)

    result = dense("concat", kernel, parts, parts[0].dtype, static, lift)
    if result._symbol and result.dtype.is_integer and result.shape.is_compatible_with([None]):
        length = result.shape[0]
        if length is not None and length <= 64:  # long enough for any shape
            result._symbol.partial = tuple(itertools.chain(*map(partial, parts)))
    return result


def _concat_ragged(parts: list[Any], axis: int) -> Any:
    form = max(parts, key=ragged_rank_of)
    rank = len(form.shape)
    axis = positive_axis(axis, rank)
    for part in parts:
        part.shape.assert_has_rank(rank)

    def spec() -> Any:
        sizes = [{part.shape[a] for part in parts} for a in range(rank)]
        common = [each.pop() if len(each) == 1 else None for each in sizes]
        common[axis] = _total([part.shape[axis] for part in parts])
        return form._spec(common)

    return emit("concat", lambda *each: rows.join(each, axis), parts, spec)


def stack(values: Any, axis: Any = 0, name: str | None = "stack") -> Any:
    values = list(values)
    if axis == 0 and not any(isinstance(leaf, Value) for leaf in nest.flatten(values)):
        return tensor(values)
    parts = _operands(values, "stack")
    if any(isinstance(part, RaggedTensor) for part in parts):
        return stack_ragged(parts, axis)
    return pack([tensor(part) for part in parts], integers(axis)[0])


def stack_ragged(values: Any, axis: int = 0, name: str | None = None) -> Any:
    """Stack tensors whose sizes may differ."""
    parts = _operands(values, "stack")
    rank = len(parts[0].shape)
    axis = positive_axis(axis, rank + 1)
    if axis == rank <= 1:
        return pack(parts, axis)
    depth = max(1, *map(ragged_rank_of, parts)) if rank > 1 else 0
    form = TensorShape([None] * (depth + 1)) + parts[0].shape[depth + 1 :]

    def loosen(part: Any) -> Any:
        def run(value: Any) -> Any:
            return rows.loosened(rows.deepened(value, depth), form)

        return emit("stack", run, [part], lambda: _ragged_like(part, form, depth))

    parts = [loosen(part) for part in parts]
    if axis > 0:
        return concat([expand_dims(part, axis) for part in parts], axis)
    spec = _ragged_like(parts[0], [len(parts), *form], depth + 1)
    return emit("stack", lambda *each: rows.from_rows(each), parts, lambda: spec)


def _ragged_like(x: Any, shape: Any, ragged_rank: int) -> Any:
    if isinstance(x, RaggedTensor):
        return x._spec(shape, more=ragged_rank - x.ragged_rank)
    return ragged_spec(shape, x.dtype, ragged_rank)


def unstack(value: Any, num: int | None = None, axis: int = 0, name: Any = "unstack") -> list[Any]:
    x = tensor(value)
    size = None if x._dims is None else x._dims[positive_axis(axis, len(x._dims))]
    count = size if num is None else num
    if count is None:
        raise ValueError(f"cannot infer `num` from the shape {x.shape}")

    def run(whole: Tensor) -> list[Tensor]:
        if whole.shape[axis] != count:
            raise ShapeError(f"unstack: expected {count} items, but the shape is {whole.shape}")
        return list(Tensor(np.moveaxis(whole._array, axis, 0)))

    if size == count and x._symbol is not None:
        before = (slice(None),) * (axis % len(x.shape))
        return [getitem(x, (*before, index)) for index in range(count)]
    spec = TensorSpec(x._dims and replaced(x._dims, axis), x.dtype)
    return list(emit("unstack", run, [x], lambda: [spec] * count))


def split(
    value: Any, num_or_size_splits: Any, axis: Any = 0, num: int | None = None, name: Any = "split"
) -> list[Any]:
    x, how, (where,) = operand(value), param(num_or_size_splits), integers(axis)
    if isinstance(x, RaggedTensor):
        x._need_value("splits a ragged tensor")
    if is_symbolic(how) and how._dims == ():
        how = int(how)

    def sizes(total: Any, how: Any) -> list[Any]:
        if isinstance(how, int):
            if how <= 0 or (total is not None and total % how):
                raise ShapeError(f"cannot split a size of {total} evenly into {how} parts")
            return [None if total is None else total // how] * how
        given = _total([size for size in how if size != -1])
        rest = None if total is None or given is None else total - given
        if how.count(-1) > 1 or (rest is not None and (rest < 0 or (rest and -1 not in how))):
            raise ShapeError(f"cannot split a size of {total} into {list(how)}")
        return [rest if size == -1 else size for size in how]

    try:
        plan = how if isinstance(how, int) else partial(how)
    except UnknownRank:
        if num is None:
            raise ValueError("cannot infer `num` from the shape of the sizes") from None
        plan = (None,) * num
    if x._dims is not None:
        positive_axis(where, len(x._dims))

    if isinstance(x, RaggedTensor):
        if x.shape[where] is None:
            raise ShapeError("cannot split along a ragged dimension")
        ends = itertools.pairwise([0, *itertools.accumulate(sizes(x.shape[where], plan))])
        return [x[(*[slice(None)] * (where % len(x.shape)), slice(*each))] for each in ends]

    def part(index: int, size: int | None) -> Any:
        def kernel(array: Array, how: Any, lead: int = 0) -> Array:
            at = positive_axis(shifted(where, lead), array.ndim)
            ends = [0, *itertools.accumulate(sizes(array.shape[at], how))]
            return array[(slice(None),) * at + (slice(ends[index], ends[index + 1]),)]

        return dense(
            "split", kernel, [x], x.dtype, lambda: replaced(dims(x), where, size), batchwise, [how]
        )

    return list(itertools.starmap(part, enumerate(sizes(x.shape[where], plan))))


def pad(
    tensor: Any,
    paddings: Any,
    mode: str = "CONSTANT",
    constant_values: Any = 0,
    name: str | None = None,
) -> Any:
    """Extend each axis by `paddings[axis] = [before, after]`."""
    x, widths, how = _dense(tensor), param(paddings), mode.lower()
    if how not in ("constant", "reflect", "symmetric"):
        raise ValueError(f"mode must be CONSTANT, REFLECT or SYMMETRIC, not {mode!r}")
    default = type(constant_values) in (int, float) and constant_values == 0
    filler = Tensor(x.dtype.zero) if default else _dense(constant_values, x.dtype)
    filler.shape.assert_has_rank(0)

    def padded(sizes: Dims, pairs: Any) -> Any:
        if not isinstance(pairs, list) or [type(p) is list and len(p) for p in pairs] != [2] * len(
            sizes
        ):
            raise ShapeError(f"pad: {pairs} is not a pair for each axis of the shape {sizes}")
        for size, pair in zip(sizes, pairs, strict=True):
            most = max(pair) if size is None or how == "constant" else size - (how == "reflect")
            if min(pair) < 0 or max(pair) > max(most, 0):
                raise ShapeError(f"pad: cannot pad a size of {size} by {pair} in {mode} mode")
        return [_total([size, *pair]) for size, pair in zip(sizes, pairs, strict=True)]

    def kernel(array: Array, item: Array, pairs: Any, lead: int = 0) -> Any:
        sizes = array.shape[lead:]
        result = np.empty((*array.shape[:lead], *padded(sizes, pairs)), array.dtype)
        if how != "constant":
            return np.pad(array, [(0, 0)] * lead + pairs, how)  # type: ignore[call-overload]
        result[...] = item.reshape(item.shape + (1,) * len(sizes))
        middle: Any = (..., *(slice(p[0], p[0] + n) for p, n in zip(pairs, sizes, strict=True)))
        result[middle] = array
        return result

    def static() -> Any:
        if not is_symbolic(widths):
            return padded(dims_or_rank(x, len(widths)), widths)
        sizes = dims_or_rank(x, widths.shape[0])
        pairs = _known_pairs(paddings, len(sizes))
        return [_total([size, *pair]) for size, pair in zip(sizes, pairs, strict=True)]

    lift = sequences.padding if how == "constant" else batchwise
    return dense("pad", kernel, [x, filler], x.dtype, static, lift, [widths])


def _known_pairs(paddings: Any, rank: int) -> list[Dims]:
    if isinstance(paddings, Tensor):
        return [(None, None)] * rank
    return [partial(param(pair)) for pair in paddings]


def tile(input: Any, multiples: Any, name: str | None = None) -> Any:
    x, times = operand(input), param(multiples)
    if isinstance(x, RaggedTensor):
        x.shape.assert_has_rank(len(integers(times)))
        for axis, count in enumerate(integers(times)):
            x = concat([x] * count, axis) if count else x[(*[slice(None)] * axis, slice(0))]
        return x

    def tiled(sizes: Dims, counts: Any) -> Dims:
        if len(counts) != len(sizes):
            raise ShapeError(f"tile: {list(counts)} is not one count for each axis of {sizes}")
        return tuple(product(pair) for pair in zip(sizes, counts, strict=True))

    def kernel(array: Array, counts: list[int], lead: int = 0) -> Array:
        tiled(array.shape[lead:], counts)
        return np.tile(array, counts)

    def static() -> Dims:
        return tiled(dims_or_rank(x, len(partial(times))), partial(times))

    return dense("tile", kernel, [tensor(x)], x.dtype, static, batchwise, [times])


def repeat(input: Any, repeats: Any, axis: int | None = None, name: str | None = None) -> Any:
    x, times = reshape(input, [-1]) if axis is None else tensor(input), param(repeats)
    x, where = reshape(x, [1]) if x._dims == () else x, axis or 0

    def kernel(array: Array, counts: Any, lead: int = 0) -> Array:
        return np.repeat(array, np.array(counts, np.int64), shifted(where, lead))

    def static() -> Dims:
        counts = known(times)
        if isinstance(counts, list) and len(counts) != 1:
            return replaced(dims(x), where, sum(counts))
        return replaced(dims(x), where, product([x.shape[where], *partial(counts)]))

    return dense("repeat", kernel, [x], x.dtype, static, batchwise, [times])


def reverse(tensor: Any, axis: Any, name: str | None = None) -> Any:
    x, axes = operand(tensor), integers(axis)
    if x._dims is None:
        return emit("reverse", lambda value: reverse(value, axes), [x], lambda: x._type_spec)
    chosen = {positive_axis(each, len(x._dims)) for each in axes}
    if len(chosen) < len(axes):
        raise ShapeError(f"reverse: {list(axes)} names an axis twice")
    return x[tuple(slice(None, None, -1 if a in chosen else None) for a in range(len(x._dims)))]


def roll(input: Any, shift: Any, axis: Any, name: str | None = None) -> Any:
    x, axes = tensor(input), integers(axis)

    def kernel(array: Array, by: Any, lead: int = 0) -> Array:
        return np.roll(array, by, [shifted(each, lead) for each in axes])

    return dense("roll", kernel, [x], x.dtype, lambda: x._dims, batchwise, [param(shift)])


def reverse_sequence(
    input: Any, seq_lengths: Any, seq_axis: Any = None, batch_axis: Any = None, name: Any = None
) -> Any:
    x, axes = tensor(input), (batch_axis or 0, seq_axis)

    def kernel(array: Array, lengths: list[int]) -> Array:
        result = np.moveaxis(array, axes, (0, 1)).copy()
        for row, length in zip(result, lengths, strict=True):
            if not 0 <= length <= len(row):
                raise ShapeError(f"reverse_sequence: a row of {len(row)} has no length {length}")
            row[:length] = row[:length][::-1]
        return np.moveaxis(result, (0, 1), axes)

    return dense(
        "reverse_sequence", kernel, [x], x.dtype, lambda: x._dims, None, [param(seq_lengths)]
    )
