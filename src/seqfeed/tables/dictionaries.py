"""Rows in memory whose text stays in its dictionary until they are asked for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from seqfeed.arrays import arrow, arrow_columns, convert
from seqfeed.arrays.arrow import pa
from seqfeed.arrays.blocks import Columns, Loaded
from seqfeed.arrays.offsets import Ints
from seqfeed.arrays.ragged import Ragged
from seqfeed.pipeline.stages.memory_sources import BlockStore, digest_of_parts
from seqfeed.tables.arrow_values import settled, to_columns
from seqfeed.tables.options import TEXT, TableOptions

_PART_BYTES = 16 << 20


class CodedShelf(BlockStore):
    """Its block holds each text's place in its dictionary, or -1 for none."""

    def __init__(
        self, batch: Any, options: TableOptions, types: Mapping[str, np.dtype[Any]]
    ) -> None:
        self._options = options
        self._dictionaries: dict[str, Any] = {}
        columns = [
            arrow.map_values(self._places, name, column, coded=True)
            if arrow.repeated_bytes(column) and "fixed_size_list" not in str(column.type)
            else column
            for name, column in zip(batch.schema.names, batch.columns, strict=True)
        ]
        others = {name: v for name, v in options.types.items() if name not in self._dictionaries}
        table = pa.table(columns, batch.schema.names)
        tree = to_columns(table, replace(options, types=others), types, {})
        super().__init__(Columns(tree, batch.num_rows))
        self.element_bytes += sum(map(arrow.repeated_bytes, batch.columns)) // max(self.size, 1)
        self.load(np.zeros(0, np.int64))  # A fill that does not suit is an error at once.

    def _places(self, name: str, values: Any) -> Any:
        if not pa.types.is_dictionary(values.type) or self._options.types.get(name, TEXT) != TEXT:
            return values
        self._dictionaries[name] = arrow.large_text(values.dictionary)
        return values.indices.cast(pa.int64()).fill_null(-1)

    def load(self, numbers: Ints) -> Loaded:
        block: Any = super().load(numbers).block
        tree = {name: self._expanded(name, column) for name, column in block.tree.items()}
        return Loaded(Columns(convert.as_element(tree, copy=True), len(numbers), block.origins))

    def _expanded(self, name: str, column: Any) -> Any:
        if isinstance(column, dict):
            return {key: self._expanded(f"{name}.{key}", part) for key, part in column.items()}
        if name not in self._dictionaries:
            return column
        if isinstance(column, Ragged):
            return Ragged.unchecked(self._expanded(name, column.values), column.offsets)
        text = self._dictionaries[name].take(pa.array(column, mask=column < 0))
        return arrow_columns.read_values(name, settled(name, text, self._options, {}, {}))

    def digest(self) -> str:
        step = max(_PART_BYTES // self.element_bytes, 1)
        starts = range(0, max(self.size, 1), step)
        return digest_of_parts(
            self.load(np.arange(at, min(at + step, self.size))).block for at in starts
        )
