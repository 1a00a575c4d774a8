"""Replacing columns by functions of whole columns."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

import numpy as np

from seqfeed.arrays import columns, convert, nest
from seqfeed.arrays.blocks import Columns, Items, Loaded, LoadedBlock
from seqfeed.arrays.shapes import Shape, array_shapes, revised, shape_at
from seqfeed.arrays.strings import Strings
from seqfeed.errors import DataError, SchemaError
from seqfeed.pipeline.engine import column_layouts, truncation
from seqfeed.pipeline.engine.first_failure import whole_blocks
from seqfeed.pipeline.engine.repeatability import repeatable
from seqfeed.pipeline.engine.run import Run, Session
from seqfeed.pipeline.engine.stage import Wanted
from seqfeed.pipeline.stages.map import Apply, each, no_such_column

_COLUMN_STEP = 256


@dataclass(frozen=True, eq=False)
class TransformColumns(Apply):
    name = "transform"
    functions: Mapping[str, Callable[[Any], Any]] = field(default_factory=dict)

    def arguments(self) -> dict[str, Any]:
        return {"columns": sorted(self.functions)}

    def lookups(self) -> dict[str, str]:
        owners = {name: getattr(f, "__self__", f) for name, f in self.functions.items()}
        return {name: x.__digest__() for name, x in owners.items() if hasattr(x, "__digest__")}

    def needs(self, wanted: Wanted) -> Wanted:
        return (*wanted, *self.functions)

    @property
    def rewrites(self) -> frozenset[Any]:
        return frozenset(key for name in self.functions for key in nest.keys_in(name))

    @property
    def pad_ids(self) -> dict[str, int]:
        ids = dict(self.source.pad_ids)
        for name, function in self.functions.items():
            owner = getattr(function, "__self__", function)
            if isinstance(found := getattr(owner, "pad_id", None), int):
                ids[name] = found
        return {name: fill for name, fill in ids.items() if fill}

    def function(self, run: Run) -> tuple[Callable[..., Loaded], int | None]:
        safe = all(_thread_safe(function) for function in self.functions.values())
        batched = self.yields_batches(run)
        step = None if safe else 1 if batched else _COLUMN_STEP
        functions = {name: repeatable(function, run) for name, function in self.functions.items()}
        return _TransformBlock(self, run.session, batched, functions), step


@dataclass(frozen=True)
class _TransformBlock:
    stage: TransformColumns
    session: Session
    batched: bool
    functions: Mapping[str, Callable[[Any], Any]] = field(compare=False)

    def __call__(self, block: LoadedBlock) -> Loaded:
        if self.batched:
            batches, error = each(map(self._tree, block.elements()))
            return Loaded(Items(batches), error)
        if isinstance(block, Items):
            return whole_blocks(self._items, block)
        return whole_blocks(lambda rows: Columns(self._tree(rows.columns()), len(rows)), block)

    def _tree(self, tree: nest.Nest) -> nest.Nest:
        return nest.replaced(tree, self._changed(self._named(tree)))

    def _items(self, block: LoadedBlock) -> LoadedBlock:
        """Stack only the named values, and only like with like, so that no row affects another."""
        elements, given = list(block.elements()), block.shapes
        reshaped: dict[nest.Path, Shape | None] = {}
        named = list(map(self._named, elements))

        def layout(path: nest.Path, value: Any) -> Hashable:
            is_fixed = isinstance(value, np.ndarray) and value.shape == shape_at(given, path)
            return path, is_fixed, column_layouts.of_value(value)

        for rows in column_layouts.alike(tuple(map(layout, row, row.values())) for row in named):
            before = {
                path: convert.stack([named[row][path] for row in rows], shape_at(given, path))
                for path in named[rows[0]]
            }
            after = self._changed(before)
            for path, column in after.items():
                if (shape := _fixed_shape(column)) != _fixed_shape(before[path]):
                    reshaped[path] = shape or None
            for row, *values in zip(rows, *map(columns.rows, after.values()), strict=True):
                elements[row] = nest.replaced(elements[row], dict(zip(after, values, strict=True)))
        arrays = array_shapes(given, elements[0]) | reshaped if reshaped else {}
        return Items(elements, revised(given, arrays))

    def _named(self, tree: nest.Nest) -> dict[nest.Path, Any]:
        functions = self.stage.functions
        if _is_flat(tree) and functions.keys() <= tree.keys():
            return {(name,): leaf for name, leaf in tree.items() if name in functions}
        found = {p: leaf for p, leaf in nest.walk(tree) if nest.key_for(p, functions) is not None}
        if missing := functions.keys() - {name for p in found for name in nest.own_names(p)}:
            raise no_such_column(min(missing), tree)
        return found

    def _changed(self, given: dict[nest.Path, Any]) -> dict[nest.Path, Any]:
        changed: dict[nest.Path, Any] = {}
        truncated: dict[nest.Path, list[int]] = {}
        for path, column in given.items():
            with truncation.listening() as truncated[path]:
                changed[path] = self._call(nest.key_for(path, self.functions), column)
        for path, counts in truncated.items():
            if counts:
                self.session.tally(path, 0, 0, sum(counts))
        return changed

    def _call(self, name: str, column: Any) -> Any:
        try:
            result = self.functions[name](column)
        except DataError as error:
            if error.path is None and error.record is not None:  # A row of what it was given.
                row = f", row {error.record} of its batch" if self.batched else ""
                error.cause, error.record = f"{name!r}{row}: {error.cause}", None
            raise
        if result is None or len(result := convert.as_column(result)) != len(column):
            found = "None" if result is None else f"{len(result)} rows"
            raise SchemaError(f"the function for {name!r} returned {found} for {len(column)} rows")
        return result


def _is_flat(tree: nest.Nest) -> bool:
    return isinstance(tree, dict) and not any(map(isinstance, tree.values(), repeat((dict, tuple))))


def _fixed_shape(column: Any) -> tuple[int, ...]:
    return column.shape[1:] if isinstance(column, np.ndarray | Strings) else ()


def _thread_safe(function: Any) -> bool:
    owner = getattr(function, "__self__", function)
    return isinstance(function, np.ufunc) or getattr(owner, "thread_safe", False) is True
