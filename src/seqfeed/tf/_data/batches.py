"""Batching: plain, padded, ragged and by length, and taking batches apart."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from seqfeed.arrays import nest as native_nest
from seqfeed.arrays.blocks import Loaded, LoadedBlock, join_loaded
from seqfeed.arrays.offsets import Ints
from seqfeed.errors import SchemaError
from seqfeed.pipeline.engine.lazy_blocks import Collate
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.stages import batch as batching
from seqfeed.tf import nest
from seqfeed.tf._data.blocks import SpecColumns, columns_of, each_leaf
from seqfeed.tf._data.functions import Map
from seqfeed.tf._data.passes import Eager
from seqfeed.tf._data.plan import UNKNOWN, DatasetSpec, Plan, UnseenSpec, whole
from seqfeed.tf._io.grouping import grouped, padded
from seqfeed.tf._tensors.columns import column_of, unbatched
from seqfeed.tf._tensors.convert import tensor
from seqfeed.tf._tensors.dtypes import as_dtype
from seqfeed.tf._tensors.operation import is_symbolic
from seqfeed.tf._tensors.rows import deepened
from seqfeed.tf._tensors.shapes import TensorShape
from seqfeed.tf._tensors.specs import RaggedTensorSpec, ShapedSpec, TensorSpec
from seqfeed.tf._tensors.tensor import Tensor


@dataclass(frozen=True, eq=False)
class Collator:
    """`makers` has a function of a column and the bounds for each leaf of `spec`."""

    spec: Any
    makers: Any

    def __call__(self, rows: LoadedBlock, bounds: Ints) -> Loaded:
        try:
            return Loaded(self._batches(rows, bounds))
        except Exception:
            done: list[LoadedBlock] = []
        for start, stop in zip(bounds[:-1].tolist(), bounds[1:].tolist(), strict=True):
            try:
                done.append(self._batches(rows.slice(start, stop), np.array([0, stop - start])))
            except Exception as error:
                return Loaded(join_loaded(done), error)
        return Loaded(join_loaded(done))

    def _batches(self, rows: LoadedBlock, bounds: Ints) -> LoadedBlock:
        columns = columns_of(rows, self.spec)
        made = each_leaf(lambda make, column: make(column, bounds=bounds), self.makers, columns)
        return SpecColumns(made, len(bounds) - 1)


@dataclass(frozen=True, eq=False)
class Batch(batching.Batch):
    collator: Any = None

    def collate(self, run: Run) -> Collate:
        collator: Collate = self.collator
        return collator


def stacking(spec: Any, batch_spec: Any) -> Collator:
    makers = each_leaf(
        lambda old, new: partial(grouped, spec=old, batch_spec=new), spec, batch_spec
    )
    return Collator(spec, makers)


def _static_size(batch_size: Any, drop_remainder: Any) -> int | None:
    known = not is_symbolic(batch_size) and not is_symbolic(drop_remainder)
    return whole("batch_size", batch_size, 1) if known and drop_remainder else None


def _batched(plan: Plan, batch_size: Any, drop: Any, collator: Collator, spec: Any) -> Plan:
    count, drop = whole("batch_size", batch_size, 1), not is_symbolic(drop) and bool(drop)
    size = plan.size if plan.size < 0 else (plan.size + (0 if drop else count - 1)) // count
    return plan.then(Batch(plan.stage, count, drop, collator), spec=spec, size=size)


def batch_spec_of(spec: Any, size: int | None) -> Any:
    def one(leaf: Any) -> Any:
        if isinstance(leaf, DatasetSpec):
            raise TypeError("datasets cannot be batched; flatten them with flat_map first")
        return leaf._batch(size)

    return nest.map_structure(one, spec)


def batch(plan: Plan, batch_size: Any, drop_remainder: Any) -> Plan:
    spec = batch_spec_of(plan.spec, _static_size(batch_size, drop_remainder))
    if isinstance(plan.stage, Map) and plan.stage.fusible:
        plan = plan.then(replace(plan.stage, fused=True))
    return _batched(plan, batch_size, drop_remainder, stacking(plan.spec, spec), spec)


def ragged_batch(plan: Plan, batch_size: Any, drop_remainder: Any, splits_dtype: Any) -> Plan:
    def as_ragged(spec: Any) -> Any:
        if not isinstance(spec, TensorSpec) or not spec.shape or spec.shape.is_fully_defined():
            return spec
        rank = max(axis for axis, size in enumerate(spec.shape) if size is None)
        return RaggedTensorSpec(spec.shape, spec.dtype, rank, as_dtype(splits_dtype))

    def maker(old: Any, new: Any, batch_spec: Any) -> Any:
        if old is new or new.ragged_rank == 0:
            return partial(grouped, spec=new, batch_spec=batch_spec)
        return partial(_ragged_from_dense, spec=new, batch_spec=batch_spec)

    rows = nest.map_structure(as_ragged, plan.spec)
    spec = batch_spec_of(rows, _static_size(batch_size, drop_remainder))
    collator = Collator(plan.spec, each_leaf(maker, plan.spec, rows, spec))
    return _batched(plan, batch_size, drop_remainder, collator, spec)


def _ragged_from_dense(column: Any, spec: Any, bounds: Ints, batch_spec: Any) -> Any:
    rows = column_of([deepened(value, spec.ragged_rank) for value in column], spec)
    return grouped(rows, spec, bounds, batch_spec)


def _up_to(spec: Any, given: Any, what: str, spread: bool = False) -> Any:
    """Return the part of `given` for each leaf of `spec`. With `spread`, one may serve many."""
    if given is None or (spread and not isinstance(given, dict | tuple)):
        return each_leaf(lambda _: given, spec)
    if isinstance(spec, dict):
        if not isinstance(given, dict):
            raise TypeError(f"{what} must be a dict where the elements are, not {given!r}")
        if given.keys() != spec.keys():
            raise ValueError(f"{what} has the keys {list(given)}, but the elements {list(spec)}")
        return {key: _up_to(inner, given[key], what) for key, inner in spec.items()}
    if isinstance(spec, tuple):
        if not isinstance(given, tuple):
            raise TypeError(f"{what} must be a tuple where the elements are, not {given!r}")
        if len(given) != len(spec):
            raise ValueError(f"{what} has {len(given)} parts, but the elements have {len(spec)}")
        return native_nest.retuple(spec, map(partial(_up_to, what=what), spec, given))
    return given


def _padded_shape(spec: Any, given: Any) -> TensorShape:
    if given is None or (isinstance(given, TensorShape) and given.rank is None):
        raise ValueError(f"a padded shape of known rank is needed for the component {spec}")
    if isinstance(given, Tensor):
        if not given.dtype.is_integer:
            raise TypeError(f"a padded shape must be a tensor of integers, not {given.dtype.name}")
        given = given.numpy().tolist()
    sizes = list(given) if isinstance(given, list | tuple | TensorShape | np.ndarray) else [given]
    shape = TensorShape([None if size is None or int(size) == -1 else size for size in sizes])
    if spec.shape.rank is not None and (
        shape.rank != spec.shape.rank
        or any(
            None not in pair and pair[0] < pair[1] for pair in zip(shape, spec.shape, strict=True)
        )
    ):
        raise ValueError(f"a component of shape {spec.shape} cannot be padded to {shape}")
    return shape


def _fill(spec: Any, given: Any) -> Tensor:
    if given is None:
        return Tensor(spec.dtype.zero, spec.dtype)
    fill = (
        tensor(given)
        if isinstance(given, np.generic | np.ndarray)
        else tensor(given, None, spec.dtype)
    )
    if fill._dims != ():
        raise ValueError(f"a padding value must be a scalar, not {given!r}")
    if fill.dtype is not spec.dtype or (
        type(given) is int and fill.dtype.is_integer and int(fill) != given
    ):
        raise TypeError(f"{given!r} cannot pad a component of {spec.dtype.name}")
    return fill


def shapes_and_fills(spec: Any, shapes: Any, values: Any) -> tuple[Any, Any]:
    for leaf in nest.flatten(spec):
        if not isinstance(leaf, TensorSpec):
            raise TypeError(f"only dense tensors can be padded, but the elements hold {leaf}")
    if shapes is None:
        shapes = each_leaf(lambda leaf: leaf.shape, spec)
    shapes = _up_to(spec, shapes, "padded_shapes")
    values = _up_to(spec, values, "padding_values", spread=True)
    return each_leaf(_padded_shape, spec, shapes), each_leaf(_fill, spec, values)


def padding(spec: Any, shapes: Any, fills: Any, size: int | None) -> tuple[Collator, Any]:
    def maker(leaf: Any, batch_spec: Any, fill: Tensor, name: Any) -> Any:
        return partial(padded, spec=leaf, batch_spec=batch_spec, fill=fill, name=name)

    result = each_leaf(lambda leaf, shape: TensorSpec([size, *shape], leaf.dtype), spec, shapes)
    names = native_nest.map_paths(lambda path, _: path[-1] if path else "the element", spec)
    return Collator(spec, each_leaf(maker, spec, result, fills, names)), result


def padded_batch(plan: Plan, batch_size: Any, shapes: Any, values: Any, drop: Any) -> Plan:
    if isinstance(plan.spec, UnseenSpec):
        return plan
    shapes, fills = shapes_and_fills(plan.spec, shapes, values)
    collator, spec = padding(plan.spec, shapes, fills, _static_size(batch_size, drop))
    return _batched(plan, batch_size, drop, collator, spec)


@dataclass(frozen=True, eq=False)
class Unbatch(batching.Unbatch):
    spec: Any = None

    def rows_of(self, batch: Any) -> LoadedBlock:
        counts = {value._dims[:1] for value in nest.flatten(batch) if value is not None}
        if len(counts) != 1 or counts == {()}:
            raise SchemaError("the components of a batch must all have one number of rows")
        [(count,)] = counts

        def rows(spec: Any, value: Any) -> Any:
            return column_of([None] * count, spec) if value is None else unbatched(value, spec)

        return SpecColumns(each_leaf(rows, self.spec, batch), count)

    def size(self, run: Run) -> int | None:
        return None


def unbatch(plan: Plan) -> Plan:
    spec = nest.map_structure(lambda leaf: leaf._unbatch(), plan.spec)
    shaped = [leaf for leaf in nest.flatten(plan.spec) if isinstance(leaf, ShapedSpec)]
    counts = {leaf.shape[0] for leaf in shaped if leaf.shape} - {None}
    if len(counts) > 1:
        raise ValueError(f"the components must have one batch size, not {sorted(counts)}")
    size = plan.size if plan.size <= 0 else plan.size * (counts.pop() or 0) if counts else UNKNOWN
    return plan.then(Unbatch(Eager(plan.stage, plan.spec), spec), spec=spec, size=size)
