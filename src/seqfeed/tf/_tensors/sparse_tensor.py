"""The sparse tensor."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from seqfeed.arrays.offsets import positions, row_ids
from seqfeed.tf._tensors.convert import partial, tensor
from seqfeed.tf._tensors.dtypes import int64
from seqfeed.tf._tensors.lifting import innermost_values, packed_shape, with_innermost_values
from seqfeed.tf._tensors.operation import UnknownRank, emit, value_of
from seqfeed.tf._tensors.ragged_tensor import RaggedTensor, row_count
from seqfeed.tf._tensors.shapes import Dims
from seqfeed.tf._tensors.specs import VALUE_TYPES, SparseTensorSpec, TensorSpec
from seqfeed.tf._tensors.tensor import Array, Tensor, Value
from seqfeed.tf.errors import ShapeError


class SparseTensor(Value):
    """Values at given indices of a tensor that is otherwise empty.

    >>> SparseTensor([[0, 1]], ["a"], [2, 2]).shape
    TensorShape([2, 2])

    A parsed feature has no gaps, so it is kept as its rows (see `packed`), and its indices are only
    made if something asks for them.
    """

    __slots__ = ("_indices", "_rows", "_size", "_values")

    _indices: Array | None
    _size: tuple[int, ...] | None
    _rows: Any
    _values: Tensor

    def __init__(self, indices: Any, values: Any, dense_shape: Any) -> None:
        parts = [tensor(indices, int64), tensor(values), tensor(dense_shape, int64)]
        rank = parts[2].shape.with_rank(1)[0]
        parts[0].shape.assert_is_compatible_with([parts[1].shape.with_rank(1)[0], rank])

        def run(indices: Tensor, values: Tensor, size: Tensor) -> Any:
            indices.shape.assert_is_compatible_with([row_count(values), row_count(size)])
            return SparseTensor._of(indices._array, values, size._array.tolist())

        def spec() -> SparseTensorSpec:
            try:
                return SparseTensorSpec(partial(parts[2]), parts[1].dtype)
            except UnknownRank:
                return SparseTensorSpec(None, parts[1].dtype)

        whole, same = (part._symbol and part._symbol.part_of for part in parts[::2])
        if (
            whole
            and same
            and (whole[0], same[0]) == ("indices", "dense_shape")
            and whole[1] is same[1]
        ):
            made = value_of(whole[1]).with_values(parts[1])  # It stays packed if that one is.
        else:
            made = emit("SparseTensor", run, parts, spec)
        for name in ("_symbol", "dtype", *(() if made._symbol else SparseTensor.__slots__)):
            setattr(self, name, getattr(made, name))

    @classmethod
    def _of(cls, indices: Array | None, values: Tensor, size: Any, rows: Any = None) -> Any:
        self = cls.__new__(cls)
        self._symbol, self.dtype = None, values.dtype
        self._indices, self._values, self._rows = indices, values, rows
        self._size = None if size is None else tuple(size)
        return self

    @classmethod
    def packed(cls, rows: Any) -> Any:
        """Return an eager vector or ragged tensor of scalars as a sparse tensor, at no cost."""
        self = object.__new__(cls)
        self._symbol = self._indices = self._size = None
        self._values = rows if type(rows) is Tensor else rows.flat_values
        self._rows, self.dtype = rows, rows.dtype
        return self

    @classmethod
    def from_value(cls, sparse_tensor_value: Any) -> SparseTensor:
        value = sparse_tensor_value
        return cls(value.indices, value.values, value.dense_shape)

    @property
    def _dims(self) -> Dims | None:
        if self._symbol is not None:
            return self._symbol.spec.shape._dims  # type: ignore[no-any-return]
        if self._size is None:
            self._size = bounding_shape(self._rows)
        return self._size

    @property
    def _coordinates(self) -> Array:
        if self._indices is None:
            self._indices = coordinates(self._rows)
        return self._indices

    @property
    def _packed(self) -> bool:
        return self._symbol.spec.packed if self._symbol else self._rows is not None

    @property
    def _type_spec(self) -> Any:
        return self._symbol.spec if self._symbol else SparseTensorSpec(self._dims, self.dtype)

    @property
    def indices(self) -> Any:
        def spec() -> TensorSpec:
            return TensorSpec([None, self.shape.rank], int64)

        found = emit("indices", lambda x: Tensor(x._coordinates), [self], spec)
        if found._symbol is not None:
            found._symbol.part_of = "indices", self._symbol
        return found

    @property
    def values(self) -> Any:
        def spec() -> TensorSpec:
            return TensorSpec([None], self.dtype)

        return emit("values", lambda x: x._values, [self], spec, innermost_values)

    @property
    def dense_shape(self) -> Any:
        def run(x: SparseTensor) -> Tensor:
            return Tensor(np.array(x._dims, np.int64))

        size = emit(
            "dense_shape", run, [self], lambda: TensorSpec([self.shape.rank], int64), packed_shape
        )
        if size._symbol is not None:
            size._symbol.partial, size._symbol.part_of = self._dims, ("dense_shape", self._symbol)
        return size

    def with_values(self, new_values: Any) -> Any:
        new = tensor(new_values)

        def run(x: SparseTensor, values: Tensor) -> Any:
            if values._dims != x._values._dims:
                raise ShapeError(f"expected values of shape {x._values.shape}, not {values.shape}")
            rows = x._rows
            if rows is not None:
                rows = values if type(rows) is Tensor else rows.with_flat_values(values)
            return SparseTensor._of(x._indices, values, x._size, rows)

        def spec() -> Any:
            return self._type_spec._with(dtype=new.dtype)

        return emit("with_values", run, [self, new], spec, with_innermost_values)

    def __repr__(self) -> str:
        if self._symbol is not None:
            return f"<tf.SparseTensor 'symbolic' shape={self.shape} dtype={self.dtype.name}>"
        parts = f"indices={self.indices!s}, values={self.values!s}"
        return f"SparseTensor({parts}, dense_shape={self.dense_shape!s})"


VALUE_TYPES[SparseTensorSpec] = SparseTensor


class SparseTensorValue(NamedTuple):
    """TensorFlow 1's parts of a sparse tensor, which stand for one as a dataset's element."""

    indices: Any
    values: Any
    dense_shape: Any


def bounding_shape(x: Any) -> tuple[int, ...]:
    """Return the smallest dense shape that holds an eager dense or ragged tensor."""
    if not isinstance(x, RaggedTensor):
        return tuple(x._dims)
    width = int(np.diff(x._splits).max(initial=0)) if x._uniform is None else x._uniform
    return (len(x._splits) - 1, width, *bounding_shape(x._values)[1:])


def coordinates(x: Any) -> Array:
    """Return the index of each flat value of an eager dense or ragged tensor, one a row."""
    found = np.arange(row_count(x), dtype=np.int64)[:, None]
    while isinstance(x, RaggedTensor):
        found = np.column_stack([found[row_ids(x._splits)], positions(x._splits)])
        x = x._values
    return found
