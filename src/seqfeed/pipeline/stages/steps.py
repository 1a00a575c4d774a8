"""Stages that keep some steps of aligned sequences: slice_steps, filter_steps and crop."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from seqfeed.arrays import nest
from seqfeed.arrays.offsets import Ints
from seqfeed.arrays.ragged import Ragged, as_ragged, take
from seqfeed.arrays.sequences import Sequences
from seqfeed.errors import SchemaError
from seqfeed.pipeline.engine.column_reads import columns_read, paths_read
from seqfeed.pipeline.engine.stage import Wanted
from seqfeed.pipeline.stages.assign import called
from seqfeed.pipeline.stages.column_function import ColumnFunction, Table
from seqfeed.pipeline.stages.map import no_such_column
from seqfeed.pipeline.stages.random_map import Drawing

#: Columns by their names or those of dicts around them. None is all sequences.
ColumnNames: TypeAlias = tuple[Any, ...] | None


def aligned(
    columns: nest.Nest, names: ColumnNames, advice: str = "Say with columns= which belong together."
) -> tuple[dict[nest.Path, Any], Ints]:
    """Return the sequences that are cut together, and the lengths that they must share."""
    found: dict[nest.Path, Any] = {}
    missing = dict.fromkeys(names or ())
    for path, leaf in nest.walk(columns):
        if names is None:
            if isinstance(leaf, Sequences):
                found[path] = leaf
        elif keys := [key for key in nest.names(path) if key in names]:
            if isinstance(leaf, Sequences):
                found[path] = leaf
            elif leaf.ndim > 1:
                found[path] = as_ragged(leaf)
            elif nest.key_for(path, keys) is not None:
                raise SchemaError(f"{nest.label(path)} is a single value, which has no steps")
            for key in keys if path in found else ():
                missing.pop(key, None)
    for name in missing:
        raise no_such_column(name, columns)
    if not found:
        raise SchemaError(
            "these elements have no column of sequences. Tokenize text first, and name an array of "
            "fixed length in columns=."
        )
    (first, leader), *others = found.items()
    lengths = leader.lengths
    for path, other in others:
        if type(other) is type(leader) is Ragged and other.offsets is leader.offsets:
            continue
        if len(rows := (other.lengths != lengths).nonzero()[0]):
            raise SchemaError(
                f"{nest.label(path)} has {other.lengths[rows[0]]} steps, but {nest.label(first)} "
                f"has {lengths[rows[0]]}. {advice}",
                record=int(rows[0]),
            )
    return found, lengths


@dataclass(frozen=True, eq=False)
class StepFunction(ColumnFunction):
    """The base of stages that do the same to each of some aligned sequences. Define `cut`."""

    columns: ColumnNames = field(default=None, kw_only=True)

    def cut(self, rows: Any, choice: Any) -> Any:
        """Return the steps to keep of a `Ragged` or a `Padded`."""
        raise NotImplementedError

    def choose(self, columns: Table, lengths: Ints, /, *keys: Any) -> Any:
        """Return what `cut` goes by, if that depends on the rows."""
        return None

    @property
    def touches(self) -> tuple[nest.Path, ...] | None:
        return paths_read(self.functions)

    @property
    def cuts(self) -> Wanted:
        return self.columns or (Sequences,)

    def needs(self, wanted: Wanted) -> Wanted | None:
        read = columns_read(self.functions)
        return None if read is None else (*wanted, *read, *(self.columns or [Sequences]))

    def change(self, columns: Table, /, *keys: Any) -> Table:
        found, lengths = aligned(columns, self.columns)
        choice = self.choose(columns, lengths, *keys)
        first, *others = found.values()
        if others and set(map(type, found.values())) == {Ragged}:
            # The steps are found once, and the results share their offsets.
            steps = self.cut(Ragged.unchecked(np.arange(len(first.values)), first.offsets), choice)
            is_all = len(steps.values) == len(first.values)
            for path, rows in found.items():
                values = rows.values if is_all else take(rows.values, steps.values)
                found[path] = Ragged.unchecked(values, steps.offsets)
        else:
            found = {path: self.cut(rows, choice) for path, rows in found.items()}
        changed: Table = nest.replaced(columns, found)
        return changed


@dataclass(frozen=True, eq=False)
class SliceSteps(StepFunction):
    name = "slice_steps"
    start: int | None
    stop: int | None

    def cut(self, rows: Any, choice: None) -> Any:
        return rows.slice_steps(self.start, self.stop)


@dataclass(frozen=True, eq=False)
class FilterSteps(StepFunction):
    name = "filter_steps"
    predicate: Callable[[Table], Any]

    @property
    def functions(self) -> list[Callable[..., Any]]:
        return [self.predicate]

    def choose(self, columns: Table, lengths: Ints, /, *_: Any) -> Any:
        mask = called(self.predicate, columns, "of filter_steps()")
        if getattr(mask, "ndim", 0) != 2 or (mask.dtype != bool and lengths.any()):
            raise SchemaError("the function of filter_steps() must return a boolean for each step")
        if len(rows := ((mask := as_ragged(mask)).lengths != lengths).nonzero()[0]):
            raise SchemaError(
                f"the function of filter_steps() returned {mask.lengths[rows[0]]} booleans for "
                f"{lengths[rows[0]]} steps. Say with columns= which sequences they are for.",
                record=int(rows[0]),
            )
        return mask

    def cut(self, rows: Any, choice: Any) -> Any:
        return rows[choice]


@dataclass(frozen=True, eq=False)
class Crop(StepFunction, Drawing):
    name = "crop"
    takes_batches = False
    length: int

    def choose(self, columns: Table, lengths: Ints, /, *keys: Any) -> Ints | None:
        starts = np.maximum(lengths - self.length, 0)
        if not len(long := starts.nonzero()[0]):
            return None
        if keys:
            starts[long] = keys[0][long] % (starts[long] + 1).view(np.uint64)
        return starts

    def cut(self, rows: Any, choice: Ints | None) -> Any:
        return rows if choice is None else rows.slice_steps(choice, choice + self.length)

    def serve(self, columns: Table) -> Table:
        return self.change(columns)  # Without keys, the latest steps.
