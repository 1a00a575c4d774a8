"""Between native datasets and `tf` ones. Both run the same stages, so no value is copied."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from seqfeed.arrays import Padded, Ragged, Strings
from seqfeed.arrays import nest as native_nest
from seqfeed.arrays.blocks import Block, Columns, Items, Loaded, LoadedBlock
from seqfeed.arrays.strings import stored
from seqfeed.pipeline.access import blocks_of, epochs_of, running, stage_of
from seqfeed.pipeline.dataset import Dataset
from seqfeed.pipeline.engine.chunks import State, Stream
from seqfeed.pipeline.engine.epochs import Progress
from seqfeed.pipeline.engine.first_failure import whole_blocks
from seqfeed.pipeline.engine.lazy_blocks import Deferred
from seqfeed.pipeline.engine.leaks import mover
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.stage import OneToOne, Stage, Wanted
from seqfeed.tf import nest
from seqfeed.tf._data import parts
from seqfeed.tf._data.blocks import SpecColumns, columns_of, each_leaf, elements_of
from seqfeed.tf._data.passes import Pass
from seqfeed.tf._data.plan import INFINITE, UNKNOWN, DatasetSpec, Plan, UnseenSpec
from seqfeed.tf._tensors.layout import depth
from seqfeed.tf._tensors.ragged_tensor import RaggedTensor
from seqfeed.tf._tensors.sparse_tensor import SparseTensor
from seqfeed.tf._tensors.specs import RaggedTensorSpec, TensorSpec
from seqfeed.tf._tensors.tensor import Tensor

_CUTS: WeakKeyDictionary[Progress, parts.Cuts] = WeakKeyDictionary()


def _row_spec(column: Any) -> Any:
    """Return the spec of one row of a native column."""
    sizes: list[int | None] = []
    column = column.to_ragged() if isinstance(column, Padded) else column
    while isinstance(column, Ragged):
        sizes, column = [*sizes, None], column.values
    if column.dtype == object and not isinstance(column, Strings):
        raise TypeError("only numbers and strings can become tensors")
    shape = [*sizes, *column.shape[1:]]
    if len(sizes) > 1:
        return RaggedTensorSpec(shape, column.dtype, len(sizes) - 1)
    return TensorSpec(shape, column.dtype)


def _batch_spec(column: Any) -> Any:
    if isinstance(column, Padded):
        open_sizes = 2 + len(column.inner_lengths)
        return TensorSpec([None] * open_sizes + [*column.values.shape[open_sizes:]], column.dtype)
    if not getattr(column, "ndim", 0):
        return TensorSpec([], "string" if isinstance(column, bytes) else np.asarray(column).dtype)
    spec = _row_spec(column if isinstance(column, Ragged) else stored(column))
    if isinstance(column, Ragged) and isinstance(spec, TensorSpec):
        spec = RaggedTensorSpec(spec.shape, spec.dtype, 0)
    return spec._batch(None)


@dataclass(frozen=True, eq=False)
class _FromNative(OneToOne):
    spec: Any
    _progress: Progress

    def stream(self, run: Run, state: State) -> Stream:
        if isinstance(run, Pass) and run.renews:
            run = run.but(epoch=self._progress.epoch)
            self._progress.count(run.epoch)
        return super().stream(run, state)

    def needs(self, wanted: Wanted) -> None:
        return None  # The spec has all the columns.

    def apply(self, run: Run, block: Block) -> Block:
        return Deferred(block, self._convert)

    def _convert(self, block: LoadedBlock) -> Loaded:
        if isinstance(block, Columns):
            tree = native_nest.map_leaves(
                lambda column: column.to_ragged() if isinstance(column, Padded) else column,
                block.tree,
            )
            if native_nest.map_leaves(_row_spec, tree) == self.spec:
                return Loaded(Columns(tree, len(block)))
        elif not isinstance(block, Items) and self.spec == TensorSpec([], "string"):
            return Loaded(block)
        return whole_blocks(
            lambda part: SpecColumns(columns_of(Items(part.elements()), self.spec), len(part)),
            block,
        )


@dataclass(frozen=True, eq=False)
class _ToNative(OneToOne):
    plan: Plan

    def needs(self, wanted: Wanted) -> None:
        return None  # The spec has all the columns.

    def apply(self, run: Run, block: Block) -> Block:
        return Deferred(block, self._convert)

    def _convert(self, block: LoadedBlock) -> Loaded:
        def convert(part: LoadedBlock) -> LoadedBlock:
            elements = elements_of(part, self.plan.spec)
            return Items([native_nest.map_leaves(_native_value, each) for each in elements])

        return whole_blocks(convert, block)


def _native_value(value: Any, inner: bool = False) -> Any:
    if isinstance(value, SparseTensor):
        if not value._packed:
            raise TypeError("a native dataset has no sparse tensors with gaps; make them dense")
        value = value._rows
    if isinstance(value, RaggedTensor):
        return Ragged.unchecked(_native_value(value._values, True), value._splits.astype(np.int64))
    if not isinstance(value, Tensor):
        return value
    return stored(value._value) if inner else value._value if value._dims else value.numpy()


def to_native(plan: Plan) -> Dataset:
    if isinstance(plan.stage, _FromNative):
        return Dataset(plan.stage.source)
    leaves = nest.flatten(plan.spec)
    if any(isinstance(spec, DatasetSpec) for spec in leaves):
        raise TypeError("a native dataset cannot hold datasets; flatten them with flat_map first")
    if plan.stage.batched or None in map(depth, leaves):
        return Dataset(_ToNative(plan.stage, plan))
    return Dataset(plan.stage)


def from_native(native: Any, element_spec: Any) -> Plan:
    if not isinstance(native, Dataset):
        raise TypeError(f"a seqfeed.Dataset is needed, not {type(native).__name__}")
    stage, progress = stage_of(native), epochs_of(native)
    if isinstance(stage, _ToNative) and element_spec is None:
        return stage.plan
    with running(native, threads=1) as run:
        size = INFINITE if stage.endless else stage.size(run)
        spec = _first_spec(stage, run) if element_spec is None else element_spec
    plan = Plan(_FromNative(stage, spec, progress), spec, UNKNOWN if size is None else size)
    stages = list(stage.walk())
    if any(each.repeats for each in stages) or not any(
        s.reorders or s.opens_datasets for s in stages
    ):
        return plan
    cuts, moving = _CUTS.setdefault(progress, parts.Cuts()), mover(stage)
    orders = [parts.Order(cuts, parts.SLOTS if moving else 0, moving.draws if moving else None)]
    orders += [parts.Order(cuts, 0) for each in stages if each.opens_datasets]
    return plan._replace(orders=tuple(orders))


def _first_spec(stage: Stage, run: Run) -> Any:
    if (block := next(blocks_of(stage, run), None)) is None:
        return UnseenSpec()
    if stage.yields_batches(run):
        return each_leaf(_batch_spec, block.elements()[0])
    return each_leaf(_row_spec, block.columns())
