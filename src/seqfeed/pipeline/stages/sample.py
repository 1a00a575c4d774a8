"""Stages that draw for each step: mask_steps and sample_negatives."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from seqfeed import _kernel
from seqfeed.arrays import nest
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.offsets import Ints
from seqfeed.arrays.ragged import Ragged
from seqfeed.errors import SchemaError
from seqfeed.pipeline.engine.stage import Wanted
from seqfeed.pipeline.stages.column_function import ColumnFunction, Table, find, row_count, without
from seqfeed.pipeline.stages.random_map import Drawing

IGNORED_LABEL = -100  # What PyTorch's losses pass over.
_ALL_WEIGHT = 2**52


def _ids(columns: Table, name: Any) -> tuple[Any, Ints]:
    """Return a column of integers flat, and where each row's begin."""
    _, values = find(columns, name)
    if isinstance(values, dict) or (values.dtype.kind not in "iu" and _flat(values)[0].size):
        raise SchemaError(f"{name!r} must hold integer ids. Put it through a Vocabulary first.")
    values, bounds = _flat(values)
    return np.asarray(values).reshape(-1), bounds


def _flat(values: Any) -> tuple[Any, Ints]:
    bounds = None
    while isinstance(values, Ragged):
        bounds = values.offsets if bounds is None else values.offsets[bounds]
        values = values.values
    bounds = np.arange(len(values) + 1) if bounds is None else bounds
    return values, bounds * math.prod(values.shape[1:]) if values.ndim > 1 else bounds


def _shaped(like: Any, values: Any, *further: int) -> Any:
    if isinstance(like, Ragged):
        return Ragged.unchecked(_shaped(like.values, values, *further), like.offsets)
    return values.reshape(*like.shape, *further)


@dataclass(frozen=True, eq=False)
class MaskSteps(ColumnFunction, Drawing):
    name = "mask_steps"
    takes_batches = False
    column: Any
    rate: float
    mask_id: int
    random: float
    unchanged: float
    low: int
    high: int | None
    never: tuple[int, ...]

    @property
    def adds(self) -> Wanted:
        return (f"{self.column[-1] if isinstance(self.column, tuple) else self.column}_labels",)

    @property
    def pad_ids(self) -> dict[str, int]:
        return super().pad_ids | {self.adds[0]: IGNORED_LABEL}

    def needs(self, wanted: Wanted) -> Wanted:
        return (*without(wanted, self.adds), self.column)

    def change(self, columns: Table, /, *keys: Any) -> Table:
        ids, bounds = _ids(columns, self.column)
        ids = ids if ids.size or ids.dtype.kind in "iu" else ids.astype(np.int64)
        if max(self.mask_id, (self.high or 0) - 1) > np.iinfo(ids.dtype).max:
            raise SchemaError(f"{self.column!r} holds {ids.dtype}, too narrow for the new ids")
        draws = _kernel.draw_steps(keys[0], bounds)
        chosen = np.flatnonzero(draws.view(np.int64) & (2**53 - 1) < int(self.rate * 2**53))
        chosen = chosen[~np.isin(ids[chosen], self.never)] if self.never else chosen
        if self._follows_packing and (name := f"{self.column}_segment_ids") in columns:
            chosen = chosen[_ids(columns, name)[0][chosen] > 0]
        labels, masked = np.full(len(ids), IGNORED_LABEL), ids.copy()
        labels[chosen], masked[chosen] = ids[chosen], self.mask_id
        if self.random or self.unchanged:
            fates = _kernel.draw_each(0, draws[chosen].view(np.int64)) / 2**64
            kept, swapped = chosen[fates < self.unchanged], chosen[fates > 1 - self.random]
            masked[kept] = ids[kept]
            if self.high is not None:
                others = _kernel.draw_each(1, draws[swapped].view(np.int64))
                masked[swapped] = others % np.uint64(self.high - self.low) + np.uint64(self.low)
        path, like = find(columns, self.column)
        changed: Table = nest.replaced(columns, {path: _shaped(like, masked)})
        return changed | {self.adds[0]: _shaped(like, labels)}

    @cached_property
    def _follows_packing(self) -> bool:
        """Whether rows may have padding, which their segment ids then show."""
        return any(stage.joins for stage in self.source.walk())

    def serve(self, columns: Table) -> Table:
        return _stand_in(self._idle, columns, self.column)

    @cached_property
    def _idle(self) -> MaskSteps:
        return replace(self, rate=0.0, random=0.0, unchanged=0.0)


@dataclass(frozen=True, eq=False)
class SampleNegatives(ColumnFunction, Drawing):
    name = "sample_negatives"
    takes_batches = False
    target: Any
    like: Any
    low: int
    high: int
    count: int
    exclude: tuple[Any, ...]
    #: The whole-numbered weight of all ids from `low` up to each; empty if they weigh alike.
    weights: Ints

    @property
    def adds(self) -> Wanted:
        return (self.target,)

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"weights": _kernel.crc32c(offset_math.raw(self.weights))}

    def needs(self, wanted: Wanted) -> Wanted:
        return (*without(wanted, self.adds), self.like, *self.exclude)

    def change(self, columns: Table, /, *keys: Any) -> Table:
        _, like = find(columns, self.like)
        excluded = [_ids(columns, name) for name in self.exclude]
        drawn, row = _kernel.draw_negatives(
            keys[0],
            _flat(like)[1] * self.count,
            [(np.ascontiguousarray(ids, np.int64), bounds) for ids, bounds in excluded],
            self.low,
            self.high,
            self.weights,
        )
        if row >= 0:
            raise SchemaError(
                f"no negative is left for {self.target!r}: every id from {self.low} to "
                f"{self.high - 1} that can be drawn is in {' or '.join(map(repr, self.exclude))}",
                record=row,
            )
        return columns | {self.target: _shaped(like, drawn, *[self.count] * (self.count > 1))}

    def serve(self, columns: Table) -> Table:
        return _stand_in(self._unrestricted, columns, self.like)

    @cached_property
    def _unrestricted(self) -> SampleNegatives:
        return replace(self, exclude=())


def _stand_in(stage: ColumnFunction, columns: Table, needed: Any) -> Table:
    """Give a request the stage's columns, for later stages to use. They are dropped at the end."""
    if not any(needed in nest.names(path) for path, _ in nest.walk(columns)):
        return columns
    return stage.change(columns, np.zeros(row_count(columns), np.uint64))


def running_weights(weights: Any, low: int, size: int) -> Ints:
    """Return `SampleNegatives.weights`. As whole numbers, they draw alike on every machine."""
    if weights is None:
        return np.empty(0, np.int64)
    given = np.asarray(weights, np.float64)
    if given.shape not in ((size,), (size - low,)):
        raise ValueError(
            f"weights needs one number for each id below size={size}, not {given.shape}"
        )
    given = given[low - size :]
    if not (np.isfinite(given).all() and given.min() >= 0 and given.any()):
        raise ValueError("weights must be finite and at least 0, and not all may be 0")
    given = given / given.max()
    return offset_math.from_lengths(np.ceil(given * (_ALL_WEIGHT / math.fsum(given))).astype(int))
