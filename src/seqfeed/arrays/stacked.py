"""What a function returns for each element, kept as columns for as long as it is all alike.

An object for each value of each element costs several times what a simple function does.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from seqfeed import _kernel
from seqfeed.arrays import convert, nest
from seqfeed.arrays.blocks import Columns, Items, LoadedBlock, joined_origins
from seqfeed.arrays.offsets import Array, Ints
from seqfeed.arrays.ragged import Ragged
from seqfeed.arrays.shapes import Shapes, shape_at
from seqfeed.arrays.strings import Strings


def collect(results: Iterable[Any]) -> tuple[Items, Exception | None]:
    """Return the results up to the first that raises, and its error.

    Each is converted and copied before the next is asked for.
    """
    stack, count, rest, error = _kernel.Stack(convert.as_element), 0, list[Any](), None
    add = stack.add
    try:
        for result in results:
            if rest or not add(result):
                rest.append(convert.detached(result))
            else:
                count += 1
    except Exception as raised:
        error = raised
    if not count:
        return Items(rest), error
    block = Stacked(Columns(stack.finish(_column), count))
    return Items(block.items + rest) if rest else block, error


def _column(values: Array, strings: Ints | None, rows: Ints | None) -> Any:
    steps = values if strings is None else Strings.unchecked(values, strings)
    return steps if rows is None else Ragged.unchecked(steps, rows)


class Stacked(Items):
    """`Items` whose list is made when it is first needed. Users may change it, so it then counts.

    Until then every array of an element is a row of a `Ragged`, whatever `shapes` says of it.
    """

    def __init__(
        self, rows: Columns | list[Any], shapes: Shapes | None = None, origins: Ints | None = None
    ) -> None:
        self._held = rows
        self._shapes, self.origins = shapes or {}, origins

    @property
    def items(self) -> list[Any]:
        if isinstance(held := self._held, Columns):
            held = self._held = held.elements()
        return held

    @items.setter
    def items(self, items: list[Any]) -> None:
        self._held = items

    def __len__(self) -> int:
        return len(self._held)

    @property
    def nbytes(self) -> int:
        return held.nbytes if isinstance(held := self._held, Columns) else super().nbytes

    def merge(self, blocks: list[LoadedBlock]) -> Stacked:
        held = (block._held for block in blocks if isinstance(block, Stacked))
        parts = [part for part in held if isinstance(part, Columns)]
        alike = len(parts) == len(blocks) and len({part.kind for part in parts}) == 1
        rows = parts[0].merge(parts) if alike else super().merge(blocks).items
        shapes = {key: shape for block in blocks for key, shape in block.shapes.items()}
        return Stacked(rows, shapes, joined_origins(blocks))

    def take(self, indices: Ints) -> Stacked:
        held = self._held
        rows = held.take(indices) if isinstance(held, Columns) else super().take(indices).items
        return Stacked(rows, self._shapes, self._origins(indices))

    def copy(self, indices: Ints) -> Stacked:
        if isinstance((taken := self.take(indices))._held, list):
            taken._held = list(map(convert.detached, taken._held))
        return taken

    def slice(self, start: int, stop: int) -> Stacked:
        held, where = self._held, self._origins(slice(start, stop))
        start, stop = min(start, len(held)), min(stop, len(held))
        rows = held.slice(start, stop) if isinstance(held, Columns) else held[start:stop]
        return Stacked(rows, self._shapes, where)

    def columns(self) -> nest.Nest:
        if isinstance(held := self._held, Columns):
            return nest.map_paths(self._fixed, held.tree) if self._shapes else held.tree
        return super().columns()

    def _fixed(self, path: nest.Path, column: Any) -> Any:
        shape = shape_at(self._shapes, path)
        if not shape or not isinstance(column, Ragged) or column.values.shape[1:] != shape[1:]:
            return column
        fits = (column.lengths == shape[0]).all()
        return column.values.reshape(len(column), *shape) if fits else column
