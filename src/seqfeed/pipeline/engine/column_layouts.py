"""Keeping a mapped column's layout from depending on its values.

Nothing but its results shows whether a function keeps an array's shape. So `map` presumes it, and
whoever acts on that presumption has it confirmed here.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any

from seqfeed.arrays import columns, nest
from seqfeed.arrays.blocks import LoadedBlock
from seqfeed.arrays.ragged import Ragged
from seqfeed.arrays.shapes import Shapes, shape_at
from seqfeed.errors import SchemaError
from seqfeed.pipeline.engine.run import Session
from seqfeed.pipeline.engine.stage import Stage, notes


class Presumed(tuple[int, ...]):
    """The shape that a stage's results are taken to have."""

    stage: Stage


def presumed(stage: Stage, shape: tuple[int, ...]) -> Presumed:
    marked = Presumed(shape)
    marked.stage = stage
    return marked


def confirm_batch(session: Session, shapes: Shapes, batch: nest.Nest) -> None:
    """Raise if a column is an array here and a sequence elsewhere in the pass, or the reverse."""
    for path, column in nest.walk(batch) if shapes else ():
        if isinstance(shape := shape_at(shapes, path), Presumed):
            _confirm(session, path, shape, not isinstance(column, Ragged))


def confirm_elements(session: Session, block: LoadedBlock) -> None:
    """Like `confirm_batch`, for elements whose layouts are about to be stored one by one."""
    shapes = {key: shape for key, shape in block.shapes.items() if isinstance(shape, Presumed)}
    for element in block.elements() if shapes else ():
        for path, leaf in nest.walk(element):
            if isinstance(shape := shape_at(shapes, path), Presumed):
                _confirm(session, path, shape, getattr(leaf, "shape", None) == shape)


def _confirm(session: Session, path: nest.Path, shape: Presumed, is_array: bool) -> None:
    if notes(session, Presumed).setdefault((shape.stage, path), is_array) != is_array:
        option = f"[{path[-1]!r}]" if path and isinstance(path[-1], str) else "True"
        raise SchemaError(
            f"{nest.label(path)} has the fixed shape {shape} in only some of the results of map, "
            "so it would be an array in some batches and a sequence in others. If its length "
            f"varies, say so with map(..., ragged={option})."
        )


def of_value(value: Any) -> Hashable:
    """Return what values must share to make one column in which none changes its type."""
    if isinstance(value, Ragged):
        return columns.layout(value)
    shape = tuple(getattr(value, "shape", ()))
    return value.__class__, getattr(value, "dtype", None), len(shape), shape[1:]


def alike(layouts: Iterable[Hashable]) -> list[list[int]]:
    """Return the row numbers, grouped by the rows' layouts.

    >>> alike(map(of_value, [1, 0.5, 2]))
    [[0, 2], [1]]
    """
    groups: dict[Hashable, list[int]] = {}
    for row, layout in enumerate(layouts):
        groups.setdefault(layout, []).append(row)
    return list(groups.values())
