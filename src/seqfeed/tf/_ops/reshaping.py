"""Operations that report or rearrange the shape of one tensor."""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from seqfeed.tf._ops.elementwise import cast
from seqfeed.tf._tensors.convert import integers, known, param, partial, shifted, tensor
from seqfeed.tf._tensors.convert import tensor as _dense
from seqfeed.tf._tensors.dtypes import as_dtype, int32, require_kind
from seqfeed.tf._tensors.graph import state
from seqfeed.tf._tensors.lifting import batchwise, rowwise
from seqfeed.tf._tensors.operation import dense, dims, dims_or_rank, emit, is_symbolic
from seqfeed.tf._tensors.ragged_tensor import RaggedTensor, operand, row_count
from seqfeed.tf._tensors.rows import with_lengths
from seqfeed.tf._tensors.shapes import (
    Dims,
    TensorShape,
    broadcast,
    inserted,
    positive_axis,
    product,
    replaced,
    reshaped,
)
from seqfeed.tf._tensors.sparse_tensor import SparseTensor
from seqfeed.tf._tensors.specs import TensorSpec
from seqfeed.tf._tensors.tensor import Array, Tensor
from seqfeed.tf._tracing import sequences
from seqfeed.tf.errors import ShapeError


def shape(input: Any, out_type: Any = None, name: str | None = None) -> Any:
    x, dtype = operand(input), as_dtype(out_type or int32)
    if isinstance(x, SparseTensor):
        return cast(x.dense_shape, dtype)
    if isinstance(x, RaggedTensor):
        return RaggedShape(x, dtype)
    if x._dims is not None and None not in x._dims:
        return Tensor(np.array(x._dims, dtype.numpy), dtype)
    spec = TensorSpec([x.shape.rank], dtype)
    if x.dtype.kind == "O" or type(x) is not Tensor:  # Strings are left in their buffer.
        result = emit("shape", lambda v: shape(v, dtype), [x], lambda: spec, sequences.shapes)
    else:
        result = dense(
            "shape", attrgetter("shape"), [x], dtype, spec.shape.as_list, sequences.shapes
        )
    result._symbol.partial = x._dims
    return result


class RaggedShape:
    """The shape of a ragged tensor, which has a size for each dimension that is not ragged."""

    def __init__(self, value: RaggedTensor, dtype: Any) -> None:
        self._value, self.dtype, self.rank = value, dtype, value.shape.rank

    def __repr__(self) -> str:
        return f"<the shape of a RaggedTensor: {self._value.shape}>"

    def __getitem__(self, axis: int) -> Any:
        x = self._value
        axis = positive_axis(axis, len(x.shape))
        if 0 < axis <= x.ragged_rank and x.shape[axis] is None:
            raise ValueError(f"dimension {axis} is ragged, so it has no one size")
        return x.bounding_shape(axis, out_type=self.dtype)


def size(input: Any, out_type: Any = None, name: str | None = None) -> Any:
    x, dtype = operand(input), as_dtype(out_type or int32)
    sizes = shape(x.flat_values if isinstance(x, RaggedTensor) else x, dtype)

    def kernel(array: Array, lead: int = 0) -> Any:
        return array[..., 0] if array.shape[-1] == 1 else array.prod(-1)

    return dense("size", kernel, [sizes], dtype, lambda: (), batchwise)


def rank(input: Any, name: str | None = None) -> Any:
    x = operand(input)
    if x._dims is not None:
        return tensor(len(x._dims))
    return emit("rank", rank, [x], lambda: TensorSpec([], int32))


def ensure_shape(x: Any, shape: Any, name: str | None = None) -> Any:
    """Return the tensor with a more exact static shape, which every value is checked against."""
    value, wanted = operand(x), TensorShape(shape)
    if isinstance(value, RaggedTensor):
        wanted = wanted.merge_with(value.shape)
    merged = value.shape.merge_with(wanted)
    if value._symbol is None or merged == value.shape:
        return value
    if not isinstance(value, Tensor):
        spec = value._type_spec._with(shape=merged)
        return emit("ensure_shape", lambda v: ensure_shape(v, wanted), [value], lambda: spec)

    def kernel(array: Array, lead: int = 0) -> Array:
        wanted.assert_is_compatible_with(array.shape[lead:])
        return array

    return dense("ensure_shape", kernel, [value], value.dtype, lambda: merged._dims, batchwise)


def set_shape(x: Any, shape: Any) -> None:
    merged = x.shape.merge_with(shape)
    # What a branch learns of an outer tensor does not hold after it.
    if x._symbol is not None and x._symbol.graph is state.graph:
        x._symbol = ensure_shape(x, merged)._symbol


def reshape(tensor: Any, shape: Any, name: str | None = None) -> Any:
    x = _dense(tensor.flat_values if isinstance(tensor, RaggedTensor) else tensor)
    sizes = param(shape)
    if isinstance(sizes, int) or (is_symbolic(sizes) and sizes._dims == ()):
        raise ShapeError("reshape: the shape must be a vector, not a scalar")

    def kernel(array: Array, wanted: Any, lead: int = 0) -> Array:
        if min(wanted, default=0) < -1:
            raise ShapeError(f"reshape: {wanted} has a size below -1")
        if -1 in wanted and 0 in wanted and not array.size:
            rest = product([size for size in array.shape[lead:] if size]) or 1
            given = product([size for size in wanted if size > 0]) or 1
            wanted = [rest // given if size == -1 else size for size in wanted]
        return array.reshape((*array.shape[:lead], *wanted))

    def static() -> Dims:
        return reshaped(partial(sizes), x.shape.num_elements())

    flat: Any = x._symbol and x._symbol.flat
    given = x if flat is None or is_symbolic(sizes) or 0 in sizes else flat
    return dense("reshape", kernel, [given], x.dtype, static, sequences.reshaping, [sizes])


def expand_dims(input: Any, axis: Any, name: str | None = None) -> Any:
    x, (where,) = operand(input), integers(axis)
    if isinstance(x, RaggedTensor):
        where = positive_axis(where, len(x.shape) + 1)
        if where > 1:
            return x.with_values(expand_dims(x.values, where - 1))

        def run(value: Any) -> Any:
            count = row_count(value)
            if where == 0:
                return with_lengths(value, [count], value, count)
            return with_lengths(value, np.ones(count, np.int64), value, 1)

        return emit("expand_dims", run, [x], lambda: x._spec(inserted(dims(x), where, 1), more=1))
    x = tensor(x)

    def kernel(array: Array, lead: int = 0) -> Array:
        at = positive_axis(shifted(where, lead), array.ndim + 1)
        return array.reshape((*array.shape[:at], 1, *array.shape[at:]))

    def lift(call: Any) -> Any:
        return (rowwise if where % (len(dims(x)) + 1) else batchwise)(call)

    return dense("expand_dims", kernel, [x], x.dtype, lambda: inserted(dims(x), where, 1), lift)


def squeeze(input: Any, axis: Any = None, name: str | None = None) -> Any:
    x, axes = operand(input), () if axis is None else integers(axis)
    if isinstance(x, RaggedTensor):
        if not axes:
            raise ValueError("squeezing a RaggedTensor needs an axis")
        for each in sorted({positive_axis(a, len(x.shape)) for a in axes}, reverse=True):
            x = _squeeze_ragged(x, each)
        return x
    x = tensor(x)

    def kernel(array: Array, lead: int = 0) -> Array:
        ones = [a for a in range(lead, array.ndim) if array.shape[a] == 1]
        return array.squeeze(tuple({shifted(a, lead) for a in axes} or ones))

    def static() -> Dims | None:
        sizes = dims(x)
        if not axes:
            return None if None in sizes else tuple(size for size in sizes if size != 1)
        gone = {positive_axis(a, len(sizes)) for a in axes}
        if any(sizes[a] not in (1, None) for a in gone):
            raise ShapeError(f"cannot squeeze the axes {list(axes)} of shape {x.shape}")
        return tuple(size for a, size in enumerate(sizes) if a not in gone)

    return dense("squeeze", kernel, [x], x.dtype, static, batchwise)


def _squeeze_ragged(x: Any, axis: int) -> Any:
    if not isinstance(x, RaggedTensor):
        return squeeze(x, axis)
    if axis > 1:
        return x.with_values(_squeeze_ragged(x.values, axis - 1))

    def run(value: RaggedTensor) -> Any:
        if np.any((np.diff(value._splits) if axis else row_count(value)) != 1):
            raise ShapeError(f"cannot squeeze axis {axis}, whose size is not 1")
        return value._values

    return emit("squeeze", run, [x], lambda: x._spec(replaced(dims(x), axis), more=-1))


def transpose(a: Any, perm: Any = None, conjugate: bool = False, name: Any = "transpose") -> Any:
    x, order = tensor(a), None if perm is None else integers(perm)

    def permuted(rank: int) -> Sequence[int]:
        axes = range(rank)[::-1] if order is None else [positive_axis(a, rank) for a in order]
        if sorted(axes) != list(range(rank)):
            raise ShapeError(f"transpose: {order} is not an order of {rank} axes")
        return axes

    def kernel(array: Array, lead: int = 0) -> Array:
        moved = array.transpose([*range(lead), *(a + lead for a in permuted(array.ndim - lead))])
        return moved.conj() if conjugate and x.dtype.is_complex else moved

    def static() -> Dims:
        sizes = dims_or_rank(x, None if order is None else len(order))
        return tuple(sizes[axis] for axis in permuted(len(sizes)))

    return dense("transpose", kernel, [x], x.dtype, static, batchwise)


def broadcast_to(input: Any, shape: Any, name: str | None = None) -> Any:
    x, sizes = tensor(input), param(shape)

    def kernel(array: Array, wanted: list[int], lead: int = 0) -> Array:
        spread = array[(slice(None),) * lead + (None,) * (len(wanted) + lead - array.ndim) + (...,)]
        return np.broadcast_to(spread, (*array.shape[:lead], *wanted)).copy()

    def static() -> Dims:
        broadcast(x._dims or (), partial(sizes))
        return partial(sizes)

    return dense("broadcast_to", kernel, [x], x.dtype, static, batchwise, [sizes])


def bitcast(input: Any, type: Any, name: str | None = None) -> Any:
    x, target = tensor(input), as_dtype(type)
    for dtype in (x.dtype, target):
        require_kind("bitcast", dtype, "iufc")

    def after(sizes: Dims) -> Any:
        if target.size <= x.dtype.size:
            return sizes if target.size == x.dtype.size else (*sizes, x.dtype.size // target.size)
        if not sizes or sizes[-1] not in (None, target.size // x.dtype.size):
            raise ShapeError(f"cannot bitcast {x.dtype.name} of shape {sizes} to {target.name}")
        return sizes[:-1]

    def kernel(array: Array, lead: int = 0) -> Any:
        sizes = after(array.shape[lead:])
        return array.ravel().view(target.numpy).reshape(array.shape[:lead] + sizes)

    return dense("bitcast", kernel, [x], target, lambda: after(dims(x)), batchwise)


def frame(
    signal: Any,
    frame_length: Any,
    frame_step: Any,
    pad_end: bool = False,
    pad_value: Any = 0,
    axis: int = -1,
    name: str | None = None,
) -> Any:
    """Replace an axis by windows that slide along it."""
    x, sizes = tensor(signal), [param(frame_length), param(frame_step)]
    filler = tensor(pad_value, x.dtype)._array if pad_end else x.dtype.zero

    def count(total: int, length: int, step: int) -> int:
        return -(-total // step) if pad_end else max(0, 1 + (total - length) // step)

    def kernel(array: Array, length: int, step: int, lead: int = 0) -> Any:
        at = positive_axis(shifted(axis, lead), array.ndim)
        total = array.shape[at]
        indices = np.arange(count(total, length, step))[:, None] * step + np.arange(length)
        end = np.full((*array.shape[:at], 1, *array.shape[at + 1 :]), filler, array.dtype)
        return np.concatenate([array, end], at).take(np.minimum(indices, total), at)

    def static() -> Dims:
        given: list[Any] = [dims(x)[axis], *map(known, sizes)]
        return replaced(dims(x), axis, None if None in given else count(*given), given[1])

    return dense("frame", kernel, [x], x.dtype, static, batchwise, sizes)
