"""The stage that turns bytes into images, sound and arrays."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from seqfeed.arrays import columns, convert, nest
from seqfeed.arrays.blocks import Columns, Items, Loaded, LoadedBlock
from seqfeed.arrays.shapes import ALIKE, Shape, array_shapes, revised, shape_at
from seqfeed.arrays.strings import Strings
from seqfeed.errors import DataError
from seqfeed.pipeline.engine.first_failure import whole_blocks
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.stage import Stage, Wanted
from seqfeed.pipeline.stages.map import Apply, each, no_such_column


@dataclass(frozen=True, eq=False)
class Decode(Apply):
    name = "decode"
    #: By a column's name, or by its path.
    decoders: Mapping[Any, Any]
    #: Columns may have been left out.
    lenient: bool = False

    def arguments(self) -> dict[str, Any]:
        return {"columns": sorted(self.decoders, key=repr)}

    def narrowed(self, wanted: Wanted) -> Stage:
        return replace(self, source=self.source.narrowed(wanted), lenient=True)

    def function(self, run: Run) -> tuple[Callable[..., Loaded], int | None]:
        return self._batches if self.yields_batches(run) else self.decoded_rows, None

    def column(self, decoder: Any, path: nest.Path, given: Any) -> Any:
        return decoder(given)

    def _chosen(self, tree: nest.Nest) -> dict[nest.Path, Any]:
        """Return the decoder of each leaf that has one."""
        paths = [path for path, _ in nest.walk(tree)]
        names = {name for path in paths for name in nest.own_names(path)}
        missing = [key for key in self.decoders if isinstance(key, str) and key not in names]
        if missing and not self.lenient:
            raise no_such_column(missing[0], tree)
        keys = {path: nest.key_for(path, self.decoders) for path in paths}
        return {path: self.decoders[key] for path, key in keys.items() if key in self.decoders}

    def _decoded(self, decoder: Any, path: nest.Path, given: Any, batched: bool = False) -> Any:
        try:
            return self.column(decoder, path, given)
        except DataError as error:
            where = [nest.label(path)]
            where += [f"row {error.record} of its batch"] * (batched and error.record is not None)
            where += [f"step {step}" for step in error.steps]
            error.cause, error.record, error.steps = f"{', '.join(where)}: {error.cause}", None, ()
            raise

    def _tree(self, tree: nest.Nest, batched: bool = False) -> nest.Nest:
        chosen = self._chosen(tree)
        return nest.map_paths(
            lambda path, x: self._decoded(chosen[path], path, x, batched) if path in chosen else x,
            tree,
        )

    def _batches(self, block: LoadedBlock) -> Loaded:
        batches, error = each(self._tree(batch, True) for batch in block.elements())
        return Loaded(Items(batches), error)

    def decoded_rows(self, block: LoadedBlock) -> Loaded:
        if isinstance(block, Items):
            return self._items(block)
        return whole_blocks(self._columns, block)

    def _columns(self, rows: LoadedBlock) -> LoadedBlock:
        given = rows.columns()
        result, chosen = Columns(self._tree(given), len(rows)), self._chosen(given)
        before, after = dict(nest.walk(given)), dict(nest.walk(result.tree))
        shapes = {path: _shape(each, before[path], after[path]) for path, each in chosen.items()}
        if ALIKE not in shapes.values() and not any(_has_objects(after[path]) for path in chosen):
            return result
        # Such rows are laid out only when it is known which of them make a batch.
        elements = result.elements()
        return Items(
            elements, revised(result.shapes, array_shapes(result.shapes, elements[0]) | shapes)
        )

    def _items(self, block: Items) -> Loaded:
        shapes: dict[nest.Path, Shape | None] = {}

        def decoded(element: nest.Nest) -> nest.Nest:
            chosen = self._chosen(element)

            def leaf(path: nest.Path, value: Any) -> Any:
                if path not in chosen:
                    return value
                before = convert.stack([value], shape_at(block.shapes, path))
                after = self._decoded(chosen[path], path, before)
                shapes[path] = _shape(chosen[path], before, after)
                return columns.rows(after)[0]

            return nest.map_paths(leaf, element)

        items, error = each(map(decoded, block.items))
        arrays = array_shapes(block.shapes, items[0]) | shapes if items else {}
        return Loaded(Items(items, revised(block.shapes, arrays)), error)


def _shape(decoder: Any, before: Any, after: Any) -> Shape | None:
    """Return the fixed shape of a decoded column's rows, or None if they are sequences."""
    if decoder.shape_follows_values and after is not before and before.ndim == 1:
        return ALIKE
    return after.shape[1:] if isinstance(after, np.ndarray | Strings) and after.ndim > 1 else None


def _has_objects(column: Any) -> bool:
    values = getattr(column, "flat_values", column)
    return isinstance(values, np.ndarray) and values.dtype == object
