"""Between native blocks and the columns of a spec."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from seqfeed.arrays import Padded, Ragged, Strings
from seqfeed.arrays import nest as native_nest
from seqfeed.arrays.blocks import Columns, Items, Loaded, LoadedBlock, Records
from seqfeed.pipeline.engine.first_failure import whole_blocks
from seqfeed.pipeline.engine.lazy_blocks import Function
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.stage import Stage
from seqfeed.pipeline.stages.map import Apply
from seqfeed.tf import nest
from seqfeed.tf._io.record_columns import Unmoved
from seqfeed.tf._tensors.columns import conformed, join_elements, split_elements
from seqfeed.tf._tensors.convert import tensor
from seqfeed.tf._tensors.layout import depth
from seqfeed.tf._tensors.ragged_tensor import RaggedTensor
from seqfeed.tf._tensors.sparse_tensor import SparseTensor
from seqfeed.tf._tensors.specs import RaggedTensorSpec, ShapedSpec, SparseTensorSpec
from seqfeed.tf._tensors.tensor import Tensor, Value


class SpecColumns(Columns):
    """Columns that count the tensors in their object columns, so that jobs stay small."""

    @property
    def nbytes(self) -> int:
        return sum(map(_column_bytes, native_nest.leaves(self.tree)))


class Elements(Items):
    """Eager elements that are known to fit their spec."""

    @property
    def nbytes(self) -> int:
        return len(self) * sum(map(_value_bytes, native_nest.leaves(self.items[0])))


def _column_bytes(column: Any) -> int:
    if type(column) is not np.ndarray or column.dtype != object or not len(column):
        return int(column.nbytes)
    return len(column) * _value_bytes(column[0])


def _value_bytes(value: Any) -> int:
    while isinstance(value, RaggedTensor | SparseTensor):
        value = value._values
    held = getattr(value, "_value", None)
    return 64 + int(getattr(held, "nbytes", 0))


def from_native(value: Any, spec: Any) -> Any:
    """Return a leaf of a native element as an eager value."""
    if isinstance(value, Value) or not isinstance(spec, ShapedSpec):
        return value
    if isinstance(value, Padded):
        value = value.values
    if isinstance(value, Ragged):
        splits = spec.row_splits_dtype.numpy if isinstance(spec, RaggedTensorSpec) else np.int64
        inner = from_native(value.values, spec)
        inner = inner._rows if isinstance(inner, SparseTensor) else inner
        found: Any = RaggedTensor(inner, value.offsets.astype(splits, copy=False))
    elif isinstance(value, Strings) or (
        type(value) is np.ndarray and spec.dtype.kind != "O" and value.dtype == spec.dtype.numpy
    ):
        found = Tensor(value)
    else:
        found = tensor(value, spec.dtype)
    return SparseTensor.packed(found) if isinstance(spec, SparseTensorSpec) else found


def columns_of(block: LoadedBlock, spec: Any) -> Any:
    """Return a block's columns. Native stages make a list where they join unlike blocks."""
    if isinstance(block, Records):
        return Unmoved(block)
    if not isinstance(block, Items):
        return block.columns()
    return join_elements([_eager(item, spec) for item in block.items], spec)


def _eager(item: Any, spec: Any) -> Any:
    if isinstance(spec, dict):
        return {key: _eager(item[key], inner) for key, inner in spec.items()}
    if isinstance(spec, tuple):
        return tuple(_eager(*pair) for pair in zip(item, spec, strict=True))
    return from_native(item, spec)


def elements_of(block: LoadedBlock, spec: Any) -> list[Any]:
    if isinstance(block, Elements):
        return block.items
    return split_elements(columns_of(block, spec), spec, len(block))


def block_of(elements: list[Any], spec: Any) -> SpecColumns:
    return SpecColumns(join_elements(elements, spec), len(elements))


def packed(elements: list[Any], spec: Any) -> Loaded:
    """Return eager elements as a block, up to the first that does not fit the spec."""
    if not elements:
        return Loaded(Items([]))
    return whole_blocks(lambda part: block_of(part.elements(), spec), Items(elements))


def each_leaf(function: Callable[..., Any], spec: Any, *others: Any) -> Any:
    """Call `function` on each leaf of `spec` with the same leaf of other structures."""
    if isinstance(spec, dict):
        return {k: each_leaf(function, v, *[o[k] for o in others]) for k, v in spec.items()}
    if isinstance(spec, tuple):
        parts = [each_leaf(function, *part) for part in zip(spec, *others, strict=True)]
        return native_nest.retuple(spec, parts)
    return function(spec, *others)


@dataclass(frozen=True, eq=False)
class Rearrange(Apply):
    """A function of whole columns that cannot fail, and may run on any thread."""

    spec: Any
    change: Callable[[Any], Any]

    def function(self, run: Run) -> tuple[Function, int | None]:
        return self._change, None

    def _change(self, block: LoadedBlock) -> Loaded:
        return Loaded(SpecColumns(self.change(columns_of(block, self.spec)), len(block)))


def widened(stage: Stage, spec: Any, target: Any) -> Stage:
    """Return the stage with the columns of a spec that covers its own."""
    before, after = nest.flatten(spec), nest.flatten(target)
    if len(before) != len(after) or list(map(depth, before)) == list(map(depth, after)):
        return stage
    return Rearrange(stage, spec, partial(_conformed, spec, target))


def _conformed(spec: Any, target: Any, columns: Any) -> Any:
    return each_leaf(lambda new, old, column: conformed(column, old, new), target, spec, columns)
