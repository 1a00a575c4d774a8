"""Values that are put together from several keys of a record."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from seqfeed.arrays.offsets import from_lengths, row_ids
from seqfeed.tf._io.features import RaggedFeature, SparseFeature
from seqfeed.tf._ops.reshaping import reshape
from seqfeed.tf._tensors import rows as row_math
from seqfeed.tf._tensors.dtypes import as_dtype, int64
from seqfeed.tf._tensors.operation import emit
from seqfeed.tf._tensors.ragged_tensor import RaggedTensor, ragged_spec
from seqfeed.tf._tensors.sparse_tensor import SparseTensor
from seqfeed.tf._tensors.specs import SparseTensorSpec
from seqfeed.tf._tensors.tensor import Tensor
from seqfeed.tf.errors import ShapeError

#: Asks for a key to be decoded, and returns its place among the decoded values.
Add: TypeAlias = Callable[[str, Any], int]
#: Takes the decoded values, and the number of batch dimensions.
Build: TypeAlias = Callable[[Sequence[Any], int], Any]

_BUILDERS: dict[type, Any] = {
    RaggedFeature.RowSplits: RaggedTensor.from_row_splits,
    RaggedFeature.RowLengths: RaggedTensor.from_row_lengths,
    RaggedFeature.RowStarts: RaggedTensor.from_row_starts,
    RaggedFeature.RowLimits: RaggedTensor.from_row_limits,
    RaggedFeature.ValueRowIds: RaggedTensor.from_value_rowids,
}


def ragged(name: str, feature: RaggedFeature, add: Add, in_lists: bool) -> Build:
    """Return what builds a ragged feature that has partitions."""
    splits, partitions = feature.row_splits_dtype, list(feature.partitions)
    places = [add(feature.value_key or name, RaggedFeature(feature.dtype, None, (), splits))]
    places += [add(p.key, RaggedFeature(int64)) for p in partitions if type(p) in _BUILDERS]
    widths = [None if type(p) in _BUILDERS else p.length for p in partitions]
    levels = max((i + 1 for i, width in enumerate(widths) if width is None), default=0)

    def one(values: Any, *given: Tensor) -> Any:
        remaining = list(given)
        for partition in reversed(partitions):
            if type(partition) in _BUILDERS:
                part = remaining.pop()._array.astype(splits.numpy)
                if type(partition) is RaggedFeature.RowSplits and not len(part):
                    part = np.zeros(1, part.dtype)  # The feature is absent.
                values = _BUILDERS[type(partition)](values, Tensor(part))
            elif isinstance(values, RaggedTensor):
                width = Tensor(np.array(partition.length, splits.numpy))
                values = RaggedTensor.from_uniform_row_length(values, width)
            else:
                values = reshape(values, [-1, partition.length, *values.shape[1:]])
        return values

    def run(values: Any, *given: Any) -> Any:
        if not isinstance(values, RaggedTensor):
            return one(values, *given)
        if any(len(part._splits) != len(values._splits) for part in given):
            raise ShapeError(f"the values and partitions of {name!r} differ in their steps")
        if values.ragged_rank > 1:
            return RaggedTensor(run(values._values, *(p._values for p in given)), values._splits)
        rows = list(map(one, *map(row_math.rows, (values, *given))))
        if not rows:
            return RaggedTensor(one(values._values, *(p._values for p in given)), values._splits)
        return row_math.from_rows(rows).with_row_splits_dtype(splits)

    def build(decoded: Sequence[Any], batched: int) -> Any:
        parts, outer = [decoded[place] for place in places], batched + in_lists
        shape = [*parts[0].shape[:outer], None, *widths]
        spec = ragged_spec(shape, feature.dtype, outer + levels, splits)
        return emit("RaggedFeature", run, parts, lambda: spec)

    return build


def sparse(feature: SparseFeature, add: Add) -> Build:
    """Return what builds a sparse tensor from its index and value features."""
    keys = [feature.index_key] if isinstance(feature.index_key, str) else list(feature.index_key)
    size = np.atleast_1d(feature.size).tolist()
    if len(keys) != len(size):
        raise ValueError(f"each of the index keys {keys} needs a size, but these are {size}")
    places = [add(feature.value_key, RaggedFeature(feature.dtype))]
    places += [add(key, RaggedFeature(int64)) for key in keys]

    def run(*parts: Any) -> Any:
        batched = isinstance(parts[0], RaggedTensor)
        splits = [p._splits if batched else from_lengths([len(p)]) for p in parts]
        if not all(np.array_equal(each, splits[0]) for each in splits):
            raise ShapeError(f"{feature.value_key!r} and its indices {keys} differ in length")
        values, *axes = (p._values._array if batched else p._array for p in parts)
        indices = np.column_stack([row_ids(splits[0])] * batched + axes).astype(np.int64)
        if not feature.already_sorted:
            order = np.lexsort(indices.T[::-1])
            indices, values = indices[order], values[order]
        shape = [len(splits[0]) - 1] * batched + size
        return SparseTensor._of(indices, Tensor(values, parts[0].dtype), shape)

    def build(decoded: Sequence[Any], batched: int) -> Any:
        spec = SparseTensorSpec([None] * batched + size, as_dtype(feature.dtype))
        return emit("SparseFeature", run, [decoded[place] for place in places], lambda: spec)

    return build
