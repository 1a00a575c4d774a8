"""Operations that make tensors."""

from __future__ import annotations

import builtins
import math
from typing import Any

import numpy as np

from seqfeed.arguments import one_of
from seqfeed.tf._missing_names import refuse
from seqfeed.tf._ops.elementwise import cast, map_values, maximum
from seqfeed.tf._ops.reshaping import ensure_shape, reshape
from seqfeed.tf._tensors import dtypes
from seqfeed.tf._tensors.convert import integers, known, matching, param, partial, tensor
from seqfeed.tf._tensors.dtypes import as_dtype, require_kind
from seqfeed.tf._tensors.lifting import batchwise, valuewise
from seqfeed.tf._tensors.operation import dense, dims
from seqfeed.tf._tensors.ragged_tensor import operand
from seqfeed.tf._tensors.shapes import Dims, inserted
from seqfeed.tf._tensors.tensor import Array, Tensor, Value
from seqfeed.tf._tracing import sequences
from seqfeed.tf.errors import ShapeError


def convert_to_tensor(
    value: Any, dtype: Any = None, dtype_hint: Any = None, name: str | None = None
) -> Any:
    hint = None if dtype_hint is None else as_dtype(dtype_hint)
    if dtype is not None and isinstance(value, list | tuple):
        value = [cast(v, dtype) if isinstance(v, Tensor) else v for v in value]
    return tensor(value, None if dtype is None else as_dtype(dtype), hint)


def constant(value: Any, dtype: Any = None, shape: Any = None, name: str | None = "Const") -> Any:
    """Return a tensor; a single value fills `shape`, and several are reshaped to it.

    >>> print(constant(7, "int64", [2]))
    tf.Tensor([7 7], shape=(2,), dtype=int64)
    """
    result = tensor(value, None if dtype is None else as_dtype(dtype))
    if shape is None:
        return result
    sizes, count = integers(shape), result.shape.num_elements()
    if count == 1:
        return fill(sizes, reshape(result, []))
    if count != math.prod(sizes):
        raise TypeError(f"cannot make a constant of shape {sizes} from {count} values")
    return reshape(result, sizes)


def is_tensor(x: Any) -> bool:
    return isinstance(x, Value)


def get_static_value(tensor: Any, partial: bool = False) -> Any:
    refuse("get_static_value", partial=partial)
    if not isinstance(tensor, Value):
        return tensor
    return tensor.numpy() if isinstance(tensor, Tensor) and tensor._symbol is None else None


def identity(input: Any, name: str | None = None) -> Any:
    value = operand(input)
    # A new handle, so that set_shape on one does not reach the other.
    return value if value._symbol is None else type(value)._symbolic(value._symbol)


def fill(dims: Any, value: Any, name: str | None = None) -> Any:
    item, sizes = tensor(value), param(dims)
    item = ensure_shape(item, [])

    def kernel(one: Array, shape: Any) -> Array:
        return np.full(shape, one, one.dtype)

    return dense(
        "fill", kernel, [item], item.dtype, lambda: partial(sizes), sequences.fill, [sizes]
    )


def _one(dtype: dtypes.DType) -> Tensor:
    require_kind("ones", dtype, "biufc")
    return Tensor(np.ones((), dtype.numpy))


def zeros(shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> Any:
    return fill(shape, Tensor(as_dtype(dtype).zero))


def ones(shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> Any:
    return fill(shape, _one(as_dtype(dtype)))


def _like(x: Any, item: Tensor) -> Any:
    def kernel(array: Array) -> Array:
        return np.full(array.shape, item._array, item.dtype.numpy)

    return map_values(
        x, lambda v: dense("fill", kernel, [v], item.dtype, lambda: v._dims, valuewise)
    )


def zeros_like(input: Any, dtype: Any = None, name: str | None = None) -> Any:
    x = operand(input)
    return _like(x, Tensor(as_dtype(dtype or x.dtype).zero))


def ones_like(input: Any, dtype: Any = None, name: str | None = None) -> Any:
    x = operand(input)
    return _like(x, _one(as_dtype(dtype or x.dtype)))


def range_values(start: Any, limit: Any, delta: Any) -> Array:
    if start.dtype.kind != "f":  # Python's integers are quicker to compare.
        start, limit, delta = start.item(), limit.item(), delta.item()
    if delta == 0:
        raise ShapeError("range: delta must not be 0")
    if (limit > start and delta < 0) or (limit < start and delta > 0):
        raise ShapeError(f"range: steps of {delta} do not lead from {start} to {limit}")
    if isinstance(start, int):
        return np.arange(start, limit, delta)
    count = math.ceil(abs((limit - start) / delta))
    return start + np.arange(count, dtype=start.dtype) * delta  # type: ignore[no-any-return]


def range_bounds(start: Any, limit: Any, delta: Any, dtype: Any) -> list[Any]:
    """Convert the arguments of a range to `dtype`, or to the widest of their own."""
    given = (0, start, delta) if limit is None else (start, limit, delta)
    wanted = None if dtype is None else as_dtype(dtype)
    bounds = [v if isinstance(v, Tensor) else tensor(v, wanted) for v in given]
    order = [dtypes.int32, dtypes.int64, dtypes.float16, dtypes.float32, dtypes.float64]
    if wanted is None:
        wanted = max((bound.dtype for bound in bounds), key=order.index)
    return [cast(bound, wanted) for bound in bounds]


def range(
    start: Any, limit: Any = None, delta: Any = 1, dtype: Any = None, name: str | None = "range"
) -> Any:
    bounds = range_bounds(start, limit, delta, dtype)
    for bound in bounds:
        bound.shape.assert_has_rank(0)
    return dense("range", range_values, bounds, bounds[0].dtype, lambda: [None], sequences.count_up)


def linspace(start: Any, stop: Any, num: Any, name: str | None = None, axis: int = 0) -> Any:
    first, last = matching([start, stop], None, "linspace")
    dtype, count = first.dtype if first.dtype.is_floating else dtypes.float64, param(num)

    def kernel(a: Array, b: Array, n: int) -> Array:
        return np.linspace(a, b, n, axis=axis)

    def shape() -> Dims:
        return inserted(max(dims(first), dims(last), key=len), axis, known(count))

    return dense("linspace", kernel, [first, last], dtype, shape, None, [count])


def eye(
    num_rows: Any,
    num_columns: Any = None,
    batch_shape: Any = None,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Any:
    batch = param([] if batch_shape is None else batch_shape)
    sizes = [param(num_rows), param(num_rows if num_columns is None else num_columns)]

    def kernel(outer: list[int], rows: int, columns: int) -> Array:
        return np.tile(np.eye(rows, columns), (*outer, 1, 1))

    def shape() -> Dims:
        return (*partial(batch), *map(known, sizes))

    return dense("eye", kernel, [], as_dtype(dtype), shape, None, [batch, *sizes])


def one_hot(
    indices: Any,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: int | None = None,
    dtype: Any = None,
    name: str | None = None,
) -> Any:
    """Return a vector for each index; one outside `range(depth)` gives all `off_value`."""
    ids = operand(indices, None if isinstance(indices, np.ndarray) else dtypes.int64)
    if not isinstance(ids, Tensor):
        if axis is not None and axis >= 0:
            axis -= len(ids.shape) + 1
        return map_values(ids, lambda v: one_hot(v, depth, on_value, off_value, axis, dtype))
    require_kind("one_hot", ids.dtype, "iu")
    wanted = None if dtype is None else as_dtype(dtype)
    given = matching([v for v in (on_value, off_value) if v is not None], wanted, "one_hot")
    kind = given[0].dtype if given else wanted or dtypes.float32
    on = _one(kind)._array if on_value is None else given[0]._array
    off = kind.zero if off_value is None else given[-1]._array
    size, where = param(depth), -1 if axis is None else axis

    def kernel(array: Array, width: int, lead: int = 0) -> Array:
        if width < 0:
            raise ShapeError(f"one_hot: the depth must be at least 0, not {width}")
        hot = np.where(array[..., None] == np.arange(width), on, off)
        return hot if where == -1 else np.moveaxis(hot, -1, where + lead * (where >= 0))

    def shape() -> Dims:
        return inserted(dims(ids), where, known(size))

    lift = valuewise if where == -1 else batchwise
    return dense("one_hot", kernel, [ids], kind, shape, lift, [size])


def sequence_mask(
    lengths: Any, maxlen: Any = None, dtype: Any = dtypes.bool_, name: str | None = None
) -> Any:
    """Return True at the positions below each length.

    >>> sequence_mask([1, 2], dtype="int32").numpy().tolist()
    [[1, 0], [1, 1]]
    """
    sizes = tensor(lengths)
    require_kind("sequence_mask", sizes.dtype, "iuf")
    sizes = cast(sizes, dtypes.int64) if sizes.dtype.is_floating else sizes
    if maxlen is None and sizes._dims == ():
        maxlen = maximum(sizes, 0)
    width = param(maxlen)
    if isinstance(width, list):
        raise ShapeError("sequence_mask: maxlen must be a scalar")

    def kernel(array: Array, most: int | None) -> Array:
        if most is not None and most < 0:
            raise ShapeError(f"sequence_mask: maxlen must be at least 0, not {most}")
        return np.arange(array.max(initial=0) if most is None else most) < array[..., None]

    def shape() -> Dims:
        return (*dims(sizes), known(width))

    lift = None if maxlen is None else valuewise
    return dense("sequence_mask", kernel, [sizes], as_dtype(dtype), shape, lift, [width])


def meshgrid(*args: Any, indexing: str = "xy", name: str | None = None) -> list[Any]:
    one_of("indexing", indexing, "xy", "ij")
    vectors = [reshape(each, [-1]) for each in matching(args, None, "meshgrid")]
    sizes = [vector.shape[0] for vector in vectors]
    if indexing == "xy":
        sizes[:2] = sizes[1::-1]

    def grid(index: int) -> Any:
        def kernel(*arrays: Array) -> Any:
            return np.meshgrid(*arrays, indexing="xy" if indexing == "xy" else "ij")[index]

        return dense("meshgrid", kernel, vectors, vectors[0].dtype, lambda: sizes)

    return [grid(index) for index in builtins.range(len(vectors))]
