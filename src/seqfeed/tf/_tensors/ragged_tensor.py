"""The ragged tensor: its parts and constructors. `_ops.operators` attaches the rest."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from seqfeed.arrays.offsets import from_lengths, row_ids
from seqfeed.tf._tensors.convert import known, param, tensor
from seqfeed.tf._tensors.dtypes import BY_NUMPY, DType, as_dtype, int64, require_kind
from seqfeed.tf._tensors.lifting import innermost_values, with_innermost_values
from seqfeed.tf._tensors.operation import emit
from seqfeed.tf._tensors.shapes import Dims, TensorShape, positive_axis
from seqfeed.tf._tensors.specs import VALUE_TYPES, RaggedTensorSpec, TensorSpec
from seqfeed.tf._tensors.tensor import Array, Tensor, Value
from seqfeed.tf.errors import ShapeError


def ragged_spec(shape: Any, dtype: DType, ragged_rank: int, splits: DType = int64) -> Any:
    """Return the spec of a ragged tensor, or of a dense one if no dimension is ragged."""
    if ragged_rank <= 0:
        return TensorSpec(shape, dtype)
    return RaggedTensorSpec(shape, dtype, ragged_rank, splits)


def operand(value: Any, hint: DType | None = None) -> Any:
    """Return a tensor of any kind as it is, and anything else as a dense tensor."""
    return value if isinstance(value, Value) else tensor(value, None, hint)


def ragged_rank_of(value: Any) -> int:
    return value.ragged_rank if isinstance(value, RaggedTensor) else 0


def row_count(value: Any) -> int:
    """Return the size of the first dimension of an eager dense or ragged tensor."""
    if isinstance(value, RaggedTensor):
        return len(value._splits) - 1
    if not value._dims:
        raise ShapeError("expected a tensor with a rank of at least 1, but got a scalar")
    return int(value._dims[0])


class RaggedTensor(Value):
    """Rows of different lengths, as flat values and the positions at which rows start.

    >>> RaggedTensor.from_row_lengths([1, 2, 3], [2, 0, 1])
    <tf.RaggedTensor [[1, 2], [], [3]]>
    """

    __slots__ = ("_splits", "_uniform", "_values")

    def __init__(self, values: Any, splits: Array, uniform: int | None = None) -> None:
        """Wrap eager parts without checking them. Programs use the `from_...` methods."""
        self._values, self._splits, self._uniform = values, splits, uniform
        self._symbol = None
        self.dtype = values.dtype

    @classmethod
    def from_row_splits(
        cls, values: Any, row_splits: Any, name: str | None = None, validate: bool = True
    ) -> Any:
        splits = _partition(row_splits)
        size = splits.shape[0]
        return _build(values, splits, lambda _, s: s, None if size is None else max(size - 1, 0))

    @classmethod
    def from_row_lengths(
        cls, values: Any, row_lengths: Any, name: str | None = None, validate: bool = True
    ) -> Any:
        lengths = _partition(row_lengths)
        return _build(values, lengths, lambda _, each: from_lengths(each), lengths.shape[0])

    @classmethod
    def from_row_starts(
        cls, values: Any, row_starts: Any, name: str | None = None, validate: bool = True
    ) -> Any:
        starts = _partition(row_starts)
        return _build(values, starts, lambda total, s: np.append(s, total), starts.shape[0])

    @classmethod
    def from_row_limits(
        cls, values: Any, row_limits: Any, name: str | None = None, validate: bool = True
    ) -> Any:
        limits = _partition(row_limits)
        return _build(values, limits, lambda _, each: np.append(0, each), limits.shape[0])

    @classmethod
    def from_value_rowids(
        cls,
        values: Any,
        value_rowids: Any,
        nrows: Any = None,
        name: str | None = None,
        validate: bool = True,
    ) -> Any:
        def splits(_: int, ids: Array, rows: Any = None) -> Array:
            if (np.diff(ids, prepend=0) < 0).any() or (rows is not None and (ids >= rows).any()):
                raise ShapeError("value_rowids must be sorted, at least 0 and less than nrows")
            return from_lengths(np.bincount(ids, minlength=0 if rows is None else int(rows)))

        more = [] if nrows is None else [tensor(nrows)]
        return _build(values, _partition(value_rowids), splits, known(param(nrows)), more)

    @classmethod
    def from_uniform_row_length(
        cls,
        values: Any,
        uniform_row_length: Any,
        nrows: Any = None,
        validate: bool = True,
        name: str | None = None,
    ) -> Any:
        def splits(total: int | None, width: Any, rows: Any = None) -> Any:
            return (
                np.arange((total // width if width else 0) + 1 if rows is None else rows + 1)
                * width
            )

        length, total = tensor(uniform_row_length, None, int64), operand(values).shape[0]
        rows, width = known(param(nrows)), known(param(length))
        if nrows is None and total is not None and width is not None:
            rows = len(splits(total, width)) - 1
        return _build(values, length, splits, rows, [] if nrows is None else [tensor(nrows)])

    @classmethod
    def from_nested_row_splits(
        cls, flat_values: Any, nested_row_splits: Any, name: Any = None, validate: bool = True
    ) -> Any:
        for splits in reversed(nested_row_splits):
            flat_values = cls.from_row_splits(flat_values, splits)
        return operand(flat_values)

    @classmethod
    def from_nested_row_lengths(
        cls, flat_values: Any, nested_row_lengths: Any, name: Any = None, validate: bool = True
    ) -> Any:
        for lengths in reversed(nested_row_lengths):
            flat_values = cls.from_row_lengths(flat_values, lengths)
        return operand(flat_values)

    @property
    def _dims(self) -> Dims | None:
        if self._symbol is not None:
            return self._symbol.spec.shape._dims  # type: ignore[no-any-return]
        return (len(self._splits) - 1, self._uniform, *self._values._dims[1:])

    @property
    def _splits_dtype(self) -> DType:
        if self._symbol is not None:
            return as_dtype(self._symbol.spec.row_splits_dtype)
        return BY_NUMPY[self._splits.dtype]

    @property
    def _type_spec(self) -> Any:
        return self._spec(self.shape)

    def _spec(self, shape: Any, dtype: DType | None = None, more: int = 0) -> Any:
        """Return the spec of a result like this tensor, with `more` ragged dimensions."""
        return ragged_spec(shape, dtype or self.dtype, self.ragged_rank + more, self._splits_dtype)

    @property
    def ragged_rank(self) -> int:
        if self._symbol is not None:
            return int(self._symbol.spec.ragged_rank)
        return 1 + ragged_rank_of(self._values)

    @property
    def values(self) -> Any:
        return emit(
            "values", lambda x: x._values, [self], lambda: self._spec(_rest(self, 2), more=-1)
        )

    @property
    def flat_values(self) -> Any:
        def run(x: Any) -> Any:
            return x._values.flat_values if isinstance(x._values, RaggedTensor) else x._values

        def spec() -> TensorSpec:
            return TensorSpec(_rest(self, self.ragged_rank + 1), self.dtype)

        return emit("flat_values", run, [self], spec, innermost_values)

    def _part(self, name: str, take: Callable[[Array], Any], shape: Any, dtype: Any = None) -> Any:
        kind = self._splits_dtype if dtype is None else as_dtype(dtype)

        def run(x: RaggedTensor) -> Tensor:
            return Tensor(np.asarray(take(x._splits), kind.numpy))

        return emit(name, run, [self], lambda: TensorSpec(shape, kind))

    @property
    def row_splits(self) -> Any:
        rows = self.shape[0]
        return self._part("row_splits", lambda s: s, [None if rows is None else rows + 1])

    @property
    def uniform_row_length(self) -> Any:
        return None if self.shape[1] is None else tensor(self.shape[1], self._splits_dtype)

    def row_starts(self, name: str | None = None) -> Any:
        return self._part("row_starts", lambda s: s[:-1], [self.shape[0]])

    def row_limits(self, name: str | None = None) -> Any:
        return self._part("row_limits", lambda s: s[1:], [self.shape[0]])

    def nrows(self, out_type: Any = None, name: str | None = None) -> Any:
        if self.shape[0] is not None:
            return tensor(self.shape[0], as_dtype(out_type or self._splits_dtype))
        return self._part("nrows", lambda s: len(s) - 1, [], out_type)

    def value_rowids(self, name: str | None = None) -> Any:
        return self._part("value_rowids", row_ids, [None])

    def row_lengths(self, axis: int = 1, name: str | None = None) -> Any:
        axis = axis if self._dims is None else positive_axis(axis, len(self._dims))
        if axis <= 1:
            return self._part("row_lengths", np.diff, [self.shape[0]]) if axis else self.nrows()
        values = self.values
        if not isinstance(values, RaggedTensor):
            values = RaggedTensor.from_tensor(values, ragged_rank=axis - 1)  # type: ignore[attr-defined]
        return self.with_values(values.row_lengths(axis - 1))

    def _levels(self) -> list[RaggedTensor]:
        return [self, *self.values._levels()] if self.ragged_rank > 1 else [self]

    @property
    def nested_row_splits(self) -> tuple[Any, ...]:
        return tuple(level.row_splits for level in self._levels())

    def nested_row_lengths(self, name: str | None = None) -> tuple[Any, ...]:
        return tuple(level.row_lengths() for level in self._levels())

    def nested_value_rowids(self, name: str | None = None) -> tuple[Any, ...]:
        return tuple(level.value_rowids() for level in self._levels())

    def _with(self, new_values: Any, depth: int) -> Any:
        new = operand(new_values)

        def run(x: Any, values: Any, depth: int = depth) -> RaggedTensor:
            if depth > 1:
                values = run(x._values, values, depth - 1)
            if row_count(values) != x._splits[-1]:
                raise ShapeError(f"expected {x._splits[-1]} values, but got {row_count(values)}")
            return RaggedTensor(values, x._splits, x._uniform)

        def spec() -> Any:
            shape = self.shape[: depth + 1] + new.shape[1:]
            return ragged_spec(shape, new.dtype, depth + ragged_rank_of(new), self._splits_dtype)

        lift = with_innermost_values if depth == self.ragged_rank else None
        return emit("with_values", run, [self, new], spec, lift)

    def with_values(self, new_values: Any) -> Any:
        return self._with(new_values, 1)

    def with_flat_values(self, new_values: Any) -> Any:
        return self._with(new_values, self.ragged_rank)

    def with_row_splits_dtype(self, dtype: Any) -> Any:
        kind = as_dtype(dtype)

        def run(x: Any) -> Any:
            if not isinstance(x, RaggedTensor):
                return x
            return RaggedTensor(run(x._values), x._splits.astype(kind.numpy), x._uniform)

        spec = ragged_spec(self.shape, self.dtype, self.ragged_rank, kind)
        return emit("with_row_splits_dtype", run, [self], lambda: spec)

    def to_list(self) -> list[Any]:
        self._need_value("calls .to_list()")
        inner = self._values
        values = inner.to_list() if isinstance(inner, RaggedTensor) else inner._array.tolist()
        return [values[start:end] for start, end in pairwise(self._splits.tolist())]

    def numpy(self) -> Array:
        """Return an array of rows; it has the dtype of the values if all rows are equally long."""
        self._need_value("calls .numpy()")
        values, lengths = self._values.numpy(), np.diff(self._splits)
        if (lengths == lengths[:1]).all():
            return values.reshape(len(lengths), lengths[:1].sum(), *values.shape[1:])  # type: ignore[no-any-return]
        rows = np.empty(len(lengths), object)
        for index, (start, end) in enumerate(pairwise(self._splits)):
            rows[index] = values[start:end]
        return rows

    def __bool__(self) -> bool:
        raise TypeError("a RaggedTensor cannot be used as a boolean")

    def __repr__(self) -> str:
        if self._symbol is not None:
            return f"<tf.RaggedTensor 'symbolic' shape={self.shape} dtype={self.dtype.name}>"
        return f"<tf.RaggedTensor {_show(self.numpy())}>"


VALUE_TYPES[RaggedTensorSpec] = RaggedTensor


def _show(item: Any) -> str:
    if not isinstance(item, np.ndarray):
        return str(item)
    if not item.size:
        return str(item.tolist())
    return np.array2string(item, separator=", ", formatter={"all": _show})


def _rest(x: RaggedTensor, merged: int) -> TensorShape:
    return TensorShape([None]).concatenate(x.shape[merged:])


def _partition(value: Any) -> Tensor:
    partition = tensor(value, None, None if isinstance(value, np.ndarray) else int64)
    require_kind("a row partition", partition.dtype, "i")
    partition.shape.assert_has_rank(1)
    return partition


def _build(
    values: Any,
    partition: Tensor,
    to_splits: Callable[..., Any],
    rows: int | None,
    more: Sequence[Tensor] = (),
) -> Any:
    values = operand(values)
    if isinstance(values, RaggedTensor):
        values = values.with_row_splits_dtype(partition.dtype)
    else:
        values = tensor(values)
    uniform = partition._dims == ()

    def run(inner: Any, *parts: Tensor) -> RaggedTensor:
        total = row_count(inner)
        splits = np.asarray(to_splits(total, *(p._array for p in parts)), partition.dtype.numpy)
        if not len(splits) or splits[0] or splits[-1] != total or (np.diff(splits) < 0).any():
            raise ShapeError(f"the rows must cover all {total} values in order, not {splits}")
        return RaggedTensor(inner, splits, int(parts[0]) if uniform else None)

    def spec() -> Any:
        width = known(param(partition)) if uniform else None
        shape = TensorShape([rows, width]) + values.shape[1:]
        return ragged_spec(shape, values.dtype, ragged_rank_of(values) + 1, partition.dtype)

    return emit("RaggedTensor", run, [values, partition, *more], spec)
