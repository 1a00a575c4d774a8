"""What is known of a value before it exists: its kind, dtype and static shape."""

from __future__ import annotations

import copy
from typing import Any, Self

from seqfeed.tf._tensors.dtypes import DType, as_dtype, float32, int64
from seqfeed.tf._tensors.shapes import TensorShape
from seqfeed.tf.errors import ShapeError

# The class of the values of each kind of spec. Each such class adds itself.
VALUE_TYPES: dict[type, Any] = {}


class TypeSpec:
    """The base of all specs. A value of any other subclass passes through untraced."""

    @property
    def value_type(self) -> Any:
        kinds = [TensorSpec] if is_dense(self) else type(self).__mro__
        return next((VALUE_TYPES[kind] for kind in kinds if kind in VALUE_TYPES), type(None))

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        return bool(self == spec_of(spec_or_value))

    def most_specific_compatible_type(self, other: Any) -> Self:
        """Return the spec that covers both, or raise ValueError."""
        if self != other:
            raise ValueError(f"{self} and {other} have no common type")
        return self

    def most_specific_common_supertype(self, others: Any) -> Self | None:
        result = self
        try:
            for other in others:
                result = result.most_specific_compatible_type(other)
        except ValueError:
            return None
        return result


class NoneTensorSpec(TypeSpec):
    """The spec of a None within an element."""

    def _batch(self, size: int | None) -> Self:
        return self

    def _unbatch(self) -> Self:
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NoneTensorSpec)

    def __hash__(self) -> int:
        return 0

    def __repr__(self) -> str:
        return "NoneTensorSpec()"


class ShapedSpec(TypeSpec):
    """What the specs of dense, sparse and ragged tensors share."""

    def __init__(self, shape: Any, dtype: Any) -> None:
        self.shape = TensorShape(shape)
        self.dtype: DType = as_dtype(dtype)

    @classmethod
    def from_value(cls, value: Any) -> Any:
        return spec_of(value)

    def _kind(self) -> tuple[Any, ...]:
        """Everything but the shape that two specs must share to be compatible."""
        return type(self), self.dtype

    def _with(self, **changes: Any) -> Self:
        changed = copy.copy(self)
        vars(changed).update(changes)
        changed.shape = TensorShape(changed.shape)
        return changed

    def _batch(self, size: int | None) -> Self:
        return self._with(shape=TensorShape([size]) + self.shape)

    def _unbatch(self) -> Self:
        if self.shape.rank == 0:
            raise ShapeError("only a tensor with a rank of at least 1 can be split into rows")
        return self._with(shape=self.shape[1:])

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        other = spec_of(spec_or_value)
        alike = isinstance(other, ShapedSpec) and self._kind() == other._kind()
        return alike and self.shape.is_compatible_with(other.shape)

    def most_specific_compatible_type(self, other: Any) -> Self:
        if not isinstance(other, ShapedSpec) or self._kind() != other._kind():
            raise ValueError(f"{self} and {other} have no common type")
        return self._with(shape=self.shape.most_specific_compatible_shape(other.shape))

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and repr(other) == repr(self)

    def __hash__(self) -> int:
        return hash((self.shape, self.dtype))


class TensorSpec(ShapedSpec):
    """Describes a dense tensor.

    >>> TensorSpec([None, 2], "int64")
    TensorSpec(shape=(None, 2), dtype=tf.int64, name=None)
    """

    def __init__(self, shape: Any, dtype: Any = float32, name: str | None = None) -> None:
        super().__init__(shape, dtype)
        self.name = name

    @classmethod
    def from_tensor(cls, tensor: Any, name: str | None = None) -> TensorSpec:
        return cls(tensor.shape, tensor.dtype, name)

    @classmethod
    def from_spec(cls, spec: Any, name: str | None = None) -> TensorSpec:
        return cls(spec.shape, spec.dtype, name or spec.name)

    def __repr__(self) -> str:
        return f"TensorSpec(shape={self.shape}, dtype={self.dtype!r}, name={self.name!r})"


class SparseTensorSpec(ShapedSpec):
    """Describes a sparse tensor.

    `packed` promises that every row is filled from its start without gaps, and that the dense
    shape is the smallest that fits, as after parsing. Such a value is stored as ragged rows.
    """

    def __init__(self, shape: Any = None, dtype: Any = float32, *, packed: bool = False) -> None:
        super().__init__(shape, dtype)
        self.packed = packed

    def _unbatch(self) -> Self:
        # Each row keeps the width of the whole batch, which is no longer the smallest.
        return super()._unbatch()._with(packed=False)

    def most_specific_compatible_type(self, other: Any) -> Self:
        common = super().most_specific_compatible_type(other)
        return common._with(packed=self.packed and other.packed and bool(common.shape))

    def __repr__(self) -> str:
        return f"SparseTensorSpec({self.shape!r}, {self.dtype!r})"


class RaggedTensorSpec(ShapedSpec):
    """Describes a ragged tensor. With `ragged_rank=0`, a dense tensor that batches raggedly."""

    def __init__(
        self,
        shape: Any = None,
        dtype: Any = float32,
        ragged_rank: int | None = None,
        row_splits_dtype: Any = int64,
    ) -> None:
        super().__init__(shape, dtype)
        rank = self.shape.rank
        if ragged_rank is None:
            if rank is None:
                raise ValueError("give either ragged_rank or a shape of known rank")
            ragged_rank = rank - 1
        if rank is not None and ragged_rank >= rank:
            raise ValueError(f"ragged_rank ({ragged_rank}) must be less than the rank ({rank})")
        self.ragged_rank = ragged_rank
        self.row_splits_dtype = as_dtype(row_splits_dtype)

    def _kind(self) -> tuple[Any, ...]:
        if self.ragged_rank == 0:
            return TensorSpec, self.dtype
        return type(self), self.dtype, self.ragged_rank, self.row_splits_dtype

    def _batch(self, size: int | None) -> Self:
        return super()._batch(size)._with(ragged_rank=self.ragged_rank + 1)

    def _unbatch(self) -> Self:
        return super()._unbatch()._with(ragged_rank=max(self.ragged_rank - 1, 0))

    def __repr__(self) -> str:
        parts = self.shape, self.dtype, self.ragged_rank, self.row_splits_dtype
        return f"RaggedTensorSpec{parts}"


def is_dense(spec: Any) -> bool:
    """Tell whether the values of a spec are plain tensors."""
    return isinstance(spec, TensorSpec) or getattr(spec, "ragged_rank", None) == 0


def spec_of(value: Any) -> Any:
    """Return the spec of a tensor, of None, or of anything with a `_type_spec`."""
    if value is None:
        return NoneTensorSpec()
    if isinstance(value, TypeSpec):
        return value
    if hasattr(value, "_type_spec"):
        return value._type_spec
    if hasattr(value, "shape") and hasattr(value, "dtype"):
        return TensorSpec(value.shape, value.dtype)
    raise TypeError(f"a {type(value).__name__} has no TypeSpec")
