"""Applying a recipe's deterministic stages to the rows of one request."""

from __future__ import annotations

from itertools import accumulate, chain
from typing import Any, TypeAlias

import numpy as np

from seqfeed.arrays import convert, nest
from seqfeed.arrays.blocks import Columns, LoadedBlock
from seqfeed.arrays.offsets import Ints
from seqfeed.arrays.ragged import Ragged, as_ragged
from seqfeed.arrays.strings import Strings
from seqfeed.errors import SchemaError
from seqfeed.pipeline.engine.run import Run, Session
from seqfeed.pipeline.engine.scheduler import load_in_order, loaded
from seqfeed.pipeline.engine.stage import Stage
from seqfeed.pipeline.stages.memory_sources import as_columns

#: Those of a request by their lengths, so that aligned columns share them.
_Offsets: TypeAlias = dict[tuple[int, ...], Ints]
_LEAVES = {list, int, float, str, bytes, np.ndarray}


class Server:
    """Makes of a request's rows the one batch that training would have seen. Threads may share it.

    It can be pickled if the recipe's functions can, and then needs none of the recipe's files.
    """

    def __init__(self, stage: Stage, run: Run) -> None:
        stages = []
        while stage.inputs and stage.needs_serving:
            stages.append(stage)
            stage = stage.inputs[0]
        self._stages = stages[::-1]
        # One stored row shows the types that the stages were given.
        first = next(load_in_order(run.pull(stage, None), run), None)
        tree = loaded(first.slice(0, 1)).columns() if first else {}
        self._types = {path: _empty(column) for path, column in nest.walk(tree)}
        self._plan()

    def _plan(self) -> None:
        run = Run(_Unreported(threads=1))
        self._functions = [serve for stage in self._stages if (serve := stage.served(run))]
        self._batched = bool(self._stages) and self._stages[-1].batched
        self._drawn = {name for stage in self._stages for name in stage.adds}
        self._names: dict[nest.Path, dict[Any, None]] = {}
        for path in self._types:
            for depth, name in enumerate(path):
                self._names.setdefault(path[:depth], {})[name] = None

    def __call__(self, rows: Any) -> Any:
        """Take a list of rows or a dict of columns, and return their batch."""
        if isinstance(rows, list) and rows and isinstance(rows[0], dict):
            is_flat = len(rows) == 1 and {*map(type, rows[0].values())} <= _LEAVES
            rows = {k: [v] for k, v in rows[0].items()} if is_flat else nest.unzip_leaves(rows)
        tree = self._typed((), rows, {})
        counts = set(map(len, nest.leaves(tree)))
        if len(counts) != 1 or 0 in counts:
            raise SchemaError("a request needs at least one row, and as many in each column")
        block: LoadedBlock = Columns(tree, counts.pop())
        for serve in self._functions:
            block = serve(block)
        batch = block.elements()[0] if self._batched else block.columns()
        return _without(batch, self._drawn) if self._drawn else batch

    def _typed(self, path: nest.Path, given: Any, offsets: _Offsets) -> nest.Nest:
        """Return the columns at and below a path in the stored types, and in the stored order."""
        if isinstance(given, dict):
            names = [name for name in self._names.get(path, ()) if name in given]
            names = list(dict.fromkeys([*names, *given]))
            return {name: self._typed((*path, name), given[name], offsets) for name in names}
        if path not in self._types:
            tree = as_columns(given)
            if isinstance(tree, tuple):
                parts = (self._typed((*path, i), part, offsets) for i, part in enumerate(tree))
                return nest.retuple(tree, parts)
            return self._typed(path, tree, offsets) if isinstance(tree, dict) else tree
        try:
            return _like(self._types[path], given, offsets)
        except (TypeError, ValueError) as error:
            cause = f"{nest.label(path)} is not as it was in training: {error}"
            raise SchemaError(cause) from None

    def __getstate__(self) -> dict[str, Any]:
        return {"_stages": self._stages, "_types": self._types}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._plan()


class _Unreported(Session):
    def tally(self, *_: Any) -> None:
        """No report is made of requests."""


def _without(tree: nest.Nest, names: set[Any]) -> nest.Nest:
    if isinstance(tree, dict):
        return {name: _without(part, names) for name, part in tree.items() if name not in names}
    if isinstance(tree, tuple):
        return nest.retuple(tree, (_without(part, names) for part in tree))
    return tree


def _empty(column: Any) -> Any:
    return column[:0].copy() if isinstance(column, np.ndarray) else column[np.empty(0, np.int64)]


def _like(stored: Any, column: Any, offsets: _Offsets) -> Any:
    """Return a column or a list in the layout and the type of a stored column."""
    if type(column) is not list:
        column = convert.as_column(column)
    elif isinstance(stored, Ragged) and set(map(type, column)) == {list}:
        if (lengths := tuple(map(len, column))) not in offsets:
            offsets[lengths] = np.array([0, *accumulate(lengths)], np.int64)
        steps = column[0] if len(column) == 1 else list(chain.from_iterable(column))
        return Ragged.unchecked(_like(stored.values, steps, offsets), offsets[lengths])
    else:
        column = convert.from_list(column)
    if isinstance(stored, Ragged):
        if column.ndim < 2:
            raise TypeError("each row must be a list. A single row goes in a list too: [row]")
        rows = as_ragged(column)
        return Ragged.unchecked(_like(stored.values, rows.values, offsets), rows.offsets)
    if not len(column):
        return stored
    if isinstance(column, Ragged):
        column = convert.as_column(np.asarray(column))
    if column.shape[1:] != stored.shape[1:]:
        raise ValueError(f"its values have the shape {column.shape[1:]}, not {stored.shape[1:]}")
    if isinstance(column, Strings) != isinstance(stored, Strings):
        raise TypeError(f"it must hold {'strings' if isinstance(stored, Strings) else 'numbers'}")
    if column.dtype == object and stored.dtype != object:
        raise TypeError("it must hold numbers, with none missing")
    return column if column.dtype == stored.dtype else convert.cast(column, stored.dtype)
