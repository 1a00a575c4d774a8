"""The base of stages that change the columns of dict elements, a block of rows at a time."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, TypeAlias

import numpy as np

from seqfeed.arguments import hint
from seqfeed.arrays import columns as column_math
from seqfeed.arrays import nest
from seqfeed.arrays.blocks import Columns, Items, Loaded, LoadedBlock, join_loaded
from seqfeed.arrays.ragged import as_ragged
from seqfeed.arrays.sequences import Sequences
from seqfeed.errors import SchemaError
from seqfeed.pipeline.engine import column_layouts
from seqfeed.pipeline.engine.first_failure import whole_blocks
from seqfeed.pipeline.engine.run import Run, Session
from seqfeed.pipeline.engine.seeds import Seed
from seqfeed.pipeline.engine.stage import Serve, Stage, Wanted, notes
from seqfeed.pipeline.stages.map import Apply, each

Table: TypeAlias = dict[Any, Any]

_ROWS_FOR_A_CALL = 256  # Of a function that only one thread may call.
_ROWS_COMPARED = 32


@dataclass(frozen=True, eq=False)
class ColumnFunction(Apply):
    """Only `name` and `change` must be defined. With `Drawing` as a further base, it draws."""

    #: It can change the rows of batches too.
    takes_batches: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if not self.takes_batches:
            refuse_batches(self)

    def change(self, columns: Table, /, *keys: Any) -> Table:
        """Return the new columns of these rows, leaving the given ones as they are."""
        raise NotImplementedError

    @property
    def functions(self) -> list[Callable[..., Any]]:
        """The user's functions that `change` calls."""
        return []

    def arguments(self) -> dict[str, Any]:
        plain = (int, float, str, tuple, type(None), Seed)
        return {name: x for name, x in self.settings().items() if isinstance(x, plain)}

    def function(self, run: Run) -> tuple[Callable[..., Loaded], int | None]:
        batched = self.yields_batches(run)
        step = None if thread_safe(self.functions) else 1 if batched else _ROWS_FOR_A_CALL
        return _Changer(self, run.session, batched), step

    def served(self, run: Run) -> Serve:
        if self.batched:
            return lambda batches: Items([self.serve(batches.elements()[0])])
        return lambda rows: Columns(self.serve(as_table(self, rows.columns())), len(rows))

    def serve(self, columns: Table) -> Table:
        """Do to a request's rows what does not depend on chance."""
        return columns if self.draws else self.change(columns)


@dataclass(frozen=True)
class _Changer:
    stage: ColumnFunction
    session: Session
    batched: bool

    def __call__(self, block: LoadedBlock, *keys: Any) -> Loaded:
        stage = self.stage
        if self.batched:  # Whichever way a function treats a batch's rows, no block size shows.
            if not stage.takes_batches:
                return Loaded(Items([]), _batches_refused(stage))
            batches, error = each(stage.change(as_table(stage, b)) for b in block.elements())
            return Loaded(Items(batches), error)
        return by_columns(stage, stage.change, self.session, block, keys, bool(stage.functions))


def by_columns(
    stage: Stage,
    change: Callable[..., Table],
    session: Session,
    block: LoadedBlock,
    keys: tuple[Any, ...] = (),
    distrust: bool = True,
) -> Loaded:
    """Return `change(columns, *keys)` for the rows before the first that fails.

    With `distrust`, the first block of a pass is used to check that it treats each row alone.
    """

    def changed(places: LoadedBlock) -> LoadedBlock:
        rows = places.columns()
        part = block if len(rows) == len(block) else block.slice(rows[0], rows[-1] + 1)
        return _like_with_like(stage, change, part, [each[rows] for each in keys])

    result = whole_blocks(changed, Columns(np.arange(len(block)), len(block)))
    checked = notes(session, by_columns)
    if distrust and len(block) > 1 and not result.error and stage not in checked:
        checked[stage] = True
        for count in {1, min(_ROWS_COMPARED, len(block) // 2)}:
            rows = np.arange(len(block) - count, len(block))
            alone, error = whole_blocks(changed, Columns(rows, count))
            name = "" if error else _difference(result.block.take(rows), alone)
            if name is not None:
                return Loaded(Items([]), _mixes_rows(stage, name))
    return result


def _like_with_like(
    stage: Stage, change: Callable[..., Table], block: LoadedBlock, keys: list[Any]
) -> LoadedBlock:
    """Python values are stacked by their types, so that no row changes the type of another."""
    if isinstance(block, Items):
        layouts = (tuple(map(column_layouts.of_value, nest.leaves(x))) for x in block.items)
        if len(groups := list(map(np.array, column_layouts.alike(layouts)))) > 1:
            again = partial(_like_with_like, stage, change)
            parts = [again(block.take(rows), [each[rows] for each in keys]) for rows in groups]
            return join_loaded(parts).take(np.argsort(np.concatenate(groups)))
    return Columns(change(as_table(stage, block.columns()), *keys), len(block))


def _difference(ours: LoadedBlock, theirs: LoadedBlock) -> str | None:
    """Return the label of a column that differs by more than rounding, if any does."""
    for (path, a), b in zip(nest.walk(ours.columns()), nest.leaves(theirs.columns()), strict=True):
        while a.ndim > 1 and b.ndim > 1:
            a, b = as_ragged(a), as_ragged(b)
            if not np.array_equal(a.offsets, b.offsets):
                return nest.label(path)
            a, b = a.values, b.values
        a, b = np.asarray(a), np.asarray(b)
        if a.dtype.kind in "fc" and a.shape == b.shape:
            same = np.allclose(a, b, rtol=1e-3, atol=1e-5, equal_nan=True)
        else:  # Other objects than strings cannot be compared.
            opaque = a.dtype == object and not isinstance(next(a.flat, None), bytes)
            same = opaque or np.array_equal(a, b, equal_nan=a.dtype.kind in "mM")
        if not same:
            return nest.label(path)
    return None


def _mixes_rows(stage: Stage, label: str) -> SchemaError:
    return SchemaError(
        f"a function of {stage.name}() gives a row another result{f' in {label}' * bool(label)} "
        "when it comes with other rows, so results would depend on block sizes. It must treat each "
        "row alone: reduce with axis=1, work out totals beforehand, and draw with random_map."
    )


def thread_safe(functions: list[Callable[..., Any]]) -> bool:
    owners = (getattr(function, "__self__", function) for function in functions)
    return all(getattr(each, "thread_safe", True) for each in [*functions, *owners])


def refuse_batches(stage: Stage) -> None:
    if stage.inputs[0].batched:
        raise _batches_refused(stage)


def _batches_refused(stage: Stage) -> ValueError:
    return ValueError(f"{stage.name}() works on elements, not batches: call it before batching")


def as_table(stage: Stage, tree: nest.Nest) -> Table:
    if not isinstance(tree, dict):
        raise SchemaError(
            f"{stage.name}() needs elements that are dicts of columns. Make them with map, or "
            "give from_slices a dict."
        )
    return tree


def column(columns: Mapping[Any, Any], name: Any) -> Any:
    """Return a column, or raise an error that helps to find its name."""
    if name not in columns:
        raise SchemaError(f"there is no column {name!r}. {hint(name, list(columns))}")
    return columns[name]


def find(columns: Table, name: Any) -> tuple[nest.Path, Any]:
    """Like `column`, but also look in nested dicts, and return the path too."""
    if name not in columns:
        found = [each for each in nest.walk(columns) if name in nest.own_names(each[0])]
        if len(found) > 1:
            raise SchemaError(f"several columns are {name!r}. Give its path, such as {found[0][0]}")
        if found:
            return found[0]
    return (name,), column(columns, name)


def without(wanted: Wanted, added: Container[Any]) -> Wanted:
    return tuple(name for name in wanted if name not in added)


def row_count(columns: Table) -> int:
    for _, leaf in nest.walk(columns):
        if isinstance(leaf, Sequences) or getattr(leaf, "ndim", 0) > 0:
            return len(leaf)
    return column_math.row_count(columns)
