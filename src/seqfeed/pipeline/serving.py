"""Applying a recipe's deterministic stages to the rows of one request."""

from __future__ import annotations

from typing import Any

import numpy as np

from seqfeed.arrays import convert, nest
from seqfeed.arrays.blocks import Columns, LoadedBlock
from seqfeed.arrays.ragged import Ragged, as_ragged
from seqfeed.arrays.strings import Strings
from seqfeed.errors import SchemaError
from seqfeed.pipeline.engine.run import Run, Session
from seqfeed.pipeline.engine.scheduler import load_in_order, loaded
from seqfeed.pipeline.engine.stage import Stage, Step
from seqfeed.pipeline.stages.memory_sources import as_columns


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
        self._steps = self._planned()

    def _planned(self) -> list[Step]:
        run = Run(Session(threads=1))
        return [step for stage in self._stages if (step := stage.served(run))]

    def __call__(self, rows: Any) -> Any:
        """Take a list of rows or a dict of columns, and return their batch."""
        tree = nest.map_paths(self._typed, as_columns(rows))
        if isinstance(tree, dict):  # In the stored order.
            tree = {
                path[0]: tree[path[0]] for path in self._types if path and path[0] in tree
            } | tree
        counts = set(map(len, nest.leaves(tree)))
        if len(counts) != 1 or 0 in counts:
            raise SchemaError("a request needs at least one row, and as many in each column")
        block: LoadedBlock = Columns(tree, counts.pop())
        for step in self._steps:
            block = step(block)
        return block.elements()[0] if self._stages and self._stages[-1].batched else block.columns()

    def _typed(self, path: nest.Path, column: Any) -> Any:
        if path not in self._types:
            return column
        try:
            return _like(self._types[path], column)
        except (TypeError, ValueError) as error:
            cause = f"{nest.label(path)} is not as it was in training: {error}"
            raise SchemaError(cause) from None

    def __getstate__(self) -> dict[str, Any]:
        return {"_stages": self._stages, "_types": self._types}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._steps = self._planned()


def _empty(column: Any) -> Any:
    return column[:0].copy() if isinstance(column, np.ndarray) else column[np.empty(0, np.int64)]


def _like(stored: Any, column: Any) -> Any:
    """Return a column in the layout and the type of another."""
    if isinstance(stored, Ragged):
        if column.ndim < 2:
            raise TypeError("each row must be a list")
        rows = as_ragged(column)
        return Ragged.unchecked(_like(stored.values, rows.values), rows.offsets)
    if not len(column):
        return stored
    if isinstance(column, Ragged):
        column = convert.as_column(np.asarray(column))
    if column.shape[1:] != stored.shape[1:]:
        raise ValueError(f"its values have the shape {column.shape[1:]}, not {stored.shape[1:]}")
    if isinstance(column, Strings) != isinstance(stored, Strings):
        raise TypeError(f"it must hold {'strings' if isinstance(stored, Strings) else 'numbers'}")
    return column if column.dtype == stored.dtype else convert.cast(column, stored.dtype)
