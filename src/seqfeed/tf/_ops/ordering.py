"""Operations that sort, search and count."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from seqfeed.arguments import one_of
from seqfeed.tf._missing_names import refuse
from seqfeed.tf._ops.elementwise import cast, clip_by_value, each_value, floor
from seqfeed.tf._tensors.convert import known, matching, param, shifted, tensor
from seqfeed.tf._tensors.dtypes import as_dtype, float64, int32, require_kind
from seqfeed.tf._tensors.lifting import batchwise
from seqfeed.tf._tensors.operation import dense, dims, emit
from seqfeed.tf._tensors.ragged_tensor import RaggedTensor
from seqfeed.tf._tensors.shapes import Dims, merge, replaced
from seqfeed.tf._tensors.sparse_tensor import SparseTensor
from seqfeed.tf._tensors.specs import TensorSpec
from seqfeed.tf._tensors.tensor import Array, Tensor
from seqfeed.tf.errors import ShapeError


class TopKV2(NamedTuple):
    values: Any
    indices: Any


class Unique(NamedTuple):
    y: Any
    idx: Any


class UniqueWithCounts(NamedTuple):
    y: Any
    idx: Any
    count: Any


def _order(array: Array, axis: int, descending: bool) -> Array:
    """Return the stable order, in which equal values keep their places in either direction."""
    if descending:
        array = -array if array.dtype.kind == "f" else ~array
    return np.argsort(array, axis, kind="stable")


def _sortable(values: Any, direction: str) -> Tensor:
    one_of("direction", direction, "ASCENDING", "DESCENDING")
    x = tensor(values)
    require_kind("sorting", x.dtype, "iuf")
    x.shape.with_rank_at_least(1)
    return x


def sort(values: Any, axis: int = -1, direction: str = "ASCENDING", name: Any = None) -> Any:
    x = _sortable(values, direction)

    def kernel(array: Array, lead: int = 0) -> Array:
        result = np.sort(array, shifted(axis, lead))
        return result if direction == "ASCENDING" else np.flip(result, shifted(axis, lead))

    return dense("sort", kernel, [x], x.dtype, lambda: x._dims, batchwise)


def argsort(
    values: Any,
    axis: int = -1,
    direction: str = "ASCENDING",
    stable: bool = False,
    name: str | None = None,
) -> Any:
    x = _sortable(values, direction)

    def kernel(array: Array, lead: int = 0) -> Array:
        return _order(array, shifted(axis, lead), direction == "DESCENDING")

    return dense("argsort", kernel, [x], int32, lambda: x._dims, batchwise)


def top_k(
    input: Any, k: Any = 1, sorted: bool = True, index_type: Any = int32, name: Any = None
) -> TopKV2:
    x, count = _sortable(input, "DESCENDING"), param(k)

    def indices(array: Array, k: int, lead: int = 0) -> Array:
        if not 0 <= k <= array.shape[-1]:
            raise ShapeError(f"top_k: cannot take {k} of {array.shape[-1]} values")
        return _order(array, -1, True)[..., :k]

    def values(array: Array, k: int, lead: int = 0) -> Array:
        return np.take_along_axis(array, indices(array, k), -1)

    def static() -> Dims:
        return replaced(dims(x), -1, known(count))

    return TopKV2(
        dense("top_k", values, [x], x.dtype, static, batchwise, [count]),
        dense("top_k", indices, [x], as_dtype(index_type), static, batchwise, [count]),
    )


def unique_with_counts(x: Any, out_idx: Any = int32, name: Any = None) -> UniqueWithCounts:
    """Return the distinct values in order of appearance, each value's number, and the counts."""
    vector, kind = tensor(x), as_dtype(out_idx)

    def run(value: Tensor) -> tuple[Tensor, ...]:
        value.shape.assert_has_rank(1)
        seen: dict[Any, int] = {}
        ids = np.array([seen.setdefault(v, len(seen)) for v in value._array.tolist()], np.int64)
        numbers = (Tensor(each.astype(kind.numpy)) for each in (ids, np.bincount(ids)))
        return Tensor(np.array(list(seen), value.dtype.numpy)), *numbers

    def specs() -> tuple[TensorSpec, ...]:
        each = TensorSpec(vector.shape.with_rank(1), kind)
        return TensorSpec([None], vector.dtype), each, TensorSpec([None], kind)

    return UniqueWithCounts(*emit("unique", run, [vector], specs))


def unique(x: Any, out_idx: Any = int32, name: str | None = None) -> Unique:
    return Unique(*unique_with_counts(x, out_idx)[:2])


def searchsorted(
    sorted_sequence: Any, values: Any, side: Any = "left", out_type: Any = int32, name: Any = None
) -> Any:
    edges, x = matching([sorted_sequence, values], None, "searchsorted")
    one_of("side", side, "left", "right")

    def kernel(sequence: Array, array: Array) -> Any:
        merge(sequence.shape[:-1], array.shape[:-1])
        result = np.empty(array.shape, np.int64)
        for index in np.ndindex(array.shape[:-1]):
            result[index] = np.searchsorted(sequence[index], array[index], side)
        return result

    if edges._symbol is None and edges.shape.rank == x.shape.rank == 1:
        sequence = edges._array
        return each_value(
            "searchsorted", lambda a: np.searchsorted(sequence, a, side), x, as_dtype(out_type)
        )
    return dense("searchsorted", kernel, [edges, x], as_dtype(out_type), lambda: x._dims)


def bincount(
    arr: Any,
    weights: Any = None,
    minlength: Any = None,
    maxlength: Any = None,
    dtype: Any = int32,
    name: str | None = None,
    axis: int | None = None,
    binary_output: bool = False,
) -> Any:
    if isinstance(arr, RaggedTensor | SparseTensor):
        refuse("bincount of a ragged or sparse tensor", weights=weights, axis=axis or None)
        arr = arr.values if isinstance(arr, SparseTensor) else arr.flat_values
    ids = tensor(arr, None, int32)
    require_kind("bincount", ids.dtype, "iu")
    refuse("bincount with binary_output", weights=weights if binary_output else None)
    if axis not in (None, 0, -1):
        raise ValueError(f"axis must be 0 or -1, not {axis}")
    more = [] if weights is None else [tensor(weights)]
    by_row = axis == -1 and len(ids.shape) == 2

    def kernel(array: Array, *rest: Any) -> Array:
        *weighted, least, most = rest
        size = max(int(array.max(initial=-1)) + 1, least or 0)
        bins = array + np.arange(len(array))[:, None] * size if by_row else array
        if (array < 0).any():
            raise ShapeError("bincount: the values must not be negative")
        counts = np.zeros((len(array), size) if by_row else size, result.numpy)
        np.add.at(counts.reshape(-1), bins, weighted[0] if weighted else 1)
        return (counts > 0 if binary_output else counts)[..., :most]

    def static() -> Dims:
        fixed = lengths[0] if known(lengths[0]) == known(lengths[1]) else None
        return (ids.shape[0], known(fixed)) if by_row else (known(fixed),)

    result, lengths = (
        more[0].dtype if more else as_dtype(dtype),
        [param(minlength), param(maxlength)],
    )
    return dense("bincount", kernel, [ids, *more], result, static, None, lengths)


def invert_permutation(x: Any, name: str | None = None) -> Any:
    order = tensor(x)
    require_kind("invert_permutation", order.dtype, "i")
    order.shape.assert_has_rank(1)

    def kernel(array: Array, lead: int = 0) -> Array:
        if (np.sort(array) != np.arange(array.shape[-1])).any():
            raise ShapeError("invert_permutation needs each number below the length once")
        return np.argsort(array)

    return dense("invert_permutation", kernel, [order], order.dtype, lambda: order._dims, batchwise)


def histogram_fixed_width_bins(
    values: Any, value_range: Any, nbins: Any = 100, dtype: Any = int32, name: str | None = None
) -> Any:
    """Return the bin of each value; the first and the last also take what lies outside."""
    x, ends = matching([values, value_range], None, "histogram_fixed_width_bins")
    scaled = (x - ends[0]) / (ends[1] - ends[0])
    count = cast(nbins, scaled.dtype)
    return cast(clip_by_value(floor(count * scaled), 0, count - 1), int32)


def histogram_fixed_width(
    values: Any, value_range: Any, nbins: Any = 100, dtype: Any = int32, name: str | None = None
) -> Any:
    # TensorFlow rounds differently here than in `histogram_fixed_width_bins`.
    x, ends = matching([values, value_range], None, "histogram_fixed_width")
    count = cast(nbins, float64)
    step = cast(ends[1] - ends[0], float64) / count
    bins = cast(clip_by_value(cast(x - ends[0], float64) / step, 0, count - 1), int32)
    return bincount(bins, None, nbins, nbins, dtype)
