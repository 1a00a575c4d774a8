"""TensorFlow's feature columns, and how each reads its input. Nothing here needs PyTorch."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from seqfeed.features import HashBuckets
from seqfeed.features.ids import hash_unknown, or_default
from seqfeed.features.keys import Index
from seqfeed.tf import io
from seqfeed.tf._tensors.dtypes import DType, string
from seqfeed.tf._tensors.ragged_tensor import RaggedTensor, operand
from seqfeed.tf._tensors.sparse_tensor import SparseTensor, bounding_shape, coordinates
from seqfeed.tf._tensors.tensor import Array, Tensor
from seqfeed.tf.errors import DTypeError, ShapeError

Features = Mapping[str, Any]


class Entries(NamedTuple):
    """The values of an input that count, in row-major order. The rank is at least 2."""

    indices: Array
    values: Array
    shape: tuple[int, ...]
    weights: Array | None = None


def feature(features: Features, key: str) -> Any:
    if key not in features:
        raise ValueError(f"Feature {key} is not in features dictionary, which has {list(features)}")
    value = operand(features[key])
    value._need_value("hands a tensor to a feature column")
    if not value._dims:
        raise ShapeError(f"Feature {key} cannot have rank 0; batch the dataset first")
    return value


def entries(value: Any, keep_missing: bool = False) -> Entries:
    """Return every value of a sparse or ragged tensor, and those of a dense one but "" and -1."""
    if isinstance(value, Tensor):
        array = value._array
        missing = b"" if value.dtype is string else -1
        kept = np.ones(array.shape, bool) if keep_missing else array != missing
        indices, values, shape = np.argwhere(kept), array[kept], array.shape
    elif isinstance(value, RaggedTensor):
        steps = entries(value.flat_values, keep_missing=True)
        outer = coordinates(value)[steps.indices[:, 0]]
        indices = np.column_stack([outer, steps.indices[:, 1 : value.flat_values.ndim]])
        values, shape = steps.values, bounding_shape(value)
    else:
        order = np.lexsort(value._coordinates.T[::-1])
        indices, values, shape = value._coordinates[order], value._values._array[order], value._dims
        if ((indices < 0) | (indices >= shape)).any():
            raise ShapeError(f"a SparseTensor has indices outside its dense shape, {shape}")
    if len(shape) == 1:
        return Entries(np.pad(indices, [(0, 0), (0, 1)]), values, (*shape, 1))
    return Entries(indices, values, shape)


@dataclass(frozen=True)
class NumericColumn:
    key: str
    shape: tuple[int, ...]
    default_value: Any
    dtype: DType
    normalizer_fn: Callable[[Any], Any] | None
    sequential: bool = False

    @property
    def name(self) -> str:
        return self.key

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        if self.sequential:
            return {self.key: io.VarLenFeature(self.dtype)}
        return {self.key: io.FixedLenFeature(self.shape, self.dtype, self.default_value)}

    def read(self, features: Features) -> Any:
        value = feature(features, self.key)
        if self.sequential and isinstance(value, Tensor):
            raise TypeError(
                f"Input must be a SparseTensor or RaggedTensor, but {self.key} is dense"
            )
        if not self.sequential and not isinstance(value, Tensor):
            raise ValueError(f"numeric_column needs a dense tensor, but {self.key} is not one")
        value = operand(self.normalizer_fn(value)) if self.normalizer_fn else value
        if value.dtype is string:
            raise DTypeError(f"{self.key} should hold numbers, not strings")
        return value

    def matrix(self, features: Features) -> Array:
        array: Array = self.read(features)._array.astype(np.float32)
        width = math.prod(self.shape)
        if array.size != len(array) * width:
            raise ShapeError(f"{self.key} should have rows of {self.shape}, not {array.shape[1:]}")
        return array.reshape(len(array), width)


class CategoricalColumn:
    """A column that gives ids; a negative one keeps its place in a sequence, but has no vector."""

    name: str
    num_buckets: int
    sequential = False

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        raise NotImplementedError

    def ids(self, features: Features) -> Entries:
        raise NotImplementedError


class KeyedColumn(CategoricalColumn):
    def __init__(self, key: str, dtype: DType, num_buckets: int) -> None:
        self.key = self.name = key
        self.dtype, self.num_buckets = dtype, num_buckets

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return {self.key: io.VarLenFeature(self.dtype)}

    def ids(self, features: Features) -> Entries:
        value = feature(features, self.key)
        if not (value.dtype.is_integer if self.dtype.is_integer else value.dtype is string):
            raise ValueError(
                f"the column {self.key} has dtype {self.dtype.name}, but its tensor has "
                f"{value.dtype.name}"
            )
        found = entries(value)
        return found._replace(values=self._to_ids(found.values))

    def _to_ids(self, values: Array) -> Array:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"{type(self).__name__}(key={self.key!r}, num_buckets={self.num_buckets})"


class IdentityCategoricalColumn(KeyedColumn):
    default_value: int | None = None

    def _to_ids(self, values: Array) -> Array:
        ids, default = values.astype(np.int64), self.default_value
        return ids if default is None else or_default(ids, self.num_buckets, default)


class HashedCategoricalColumn(KeyedColumn):
    def _to_ids(self, values: Array) -> Array:
        return np.asarray(HashBuckets(self.num_buckets)(values))


class VocabularyCategoricalColumn(KeyedColumn):
    def __init__(self, key: str, dtype: DType, values: Any, default: int, oov_buckets: int) -> None:
        self._index = Index(values)
        self.default_value, self.num_oov_buckets = default, oov_buckets
        super().__init__(key, dtype, len(self._index) + oov_buckets)

    def _to_ids(self, values: Array) -> Array:
        ids = self._index.find(values)
        if not self.num_oov_buckets:
            return np.where(ids < 0, self.default_value, ids)
        buckets = HashBuckets(self.num_oov_buckets, first_id=len(self._index))
        return hash_unknown(ids, ids < 0, values, buckets)


class BucketizedColumn(CategoricalColumn):
    """Each position of a vector has buckets of its own."""

    def __init__(self, source_column: NumericColumn, boundaries: tuple[float, ...]) -> None:
        self.source_column, self.boundaries = source_column, boundaries
        self.name = f"{source_column.name}_bucketized"
        self.num_buckets = (len(boundaries) + 1) * source_column.shape[0]

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return self.source_column.parse_example_spec

    def ids(self, features: Features) -> Entries:
        matrix = self.source_column.matrix(features)
        buckets = np.searchsorted(np.array(self.boundaries, np.float32), matrix, side="right")
        return entries(Tensor(buckets + np.arange(matrix.shape[1]) * (len(self.boundaries) + 1)))


class WeightedCategoricalColumn(CategoricalColumn):
    def __init__(self, column: CategoricalColumn, weight_feature_key: str, dtype: DType) -> None:
        self.categorical_column, self.weight_feature_key = column, weight_feature_key
        self.name = f"{column.name}_weighted_by_{weight_feature_key}"
        self.dtype, self.num_buckets = dtype, column.num_buckets

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        spec = self.categorical_column.parse_example_spec
        if self.weight_feature_key in spec:
            raise ValueError(f"{self.weight_feature_key} cannot hold both ids and their weights")
        return {**spec, self.weight_feature_key: io.VarLenFeature(self.dtype)}

    def ids(self, features: Features) -> Entries:
        found, key = self.categorical_column.ids(features), self.weight_feature_key
        value = feature(features, key)
        if value.dtype is not self.dtype:
            raise ValueError(f"{key} should have dtype {self.dtype.name}, not {value.dtype.name}")
        given = entries(value, keep_missing=True)
        weights = given.values.astype(np.float32)
        if np.array_equal(given.indices[:, 0], found.indices[:, 0]):
            return found._replace(weights=weights)
        if not isinstance(value, SparseTensor | RaggedTensor) and given.shape == found.shape:
            return found._replace(weights=weights.reshape(given.shape)[tuple(found.indices.T)])
        raise ShapeError(f"{key} should hold one weight for each id of {self.name}")


@dataclass(frozen=True)
class IndicatorColumn:
    categorical_column: CategoricalColumn

    @property
    def name(self) -> str:
        return f"{self.categorical_column.name}_indicator"

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return self.categorical_column.parse_example_spec


@dataclass(eq=False)
class SharedTable:
    """As in TensorFlow, shared columns own their table, so every layer built on them uses it."""

    embedding: Any = None


@dataclass(frozen=True)
class EmbeddingColumn:
    categorical_column: CategoricalColumn
    dimension: int
    combiner: Any
    initializer: Any
    max_norm: float | None
    trainable: bool
    shared: SharedTable | None = None

    @property
    def name(self) -> str:
        return f"{self.categorical_column.name}_{'shared_' if self.shared else ''}embedding"

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return self.categorical_column.parse_example_spec
