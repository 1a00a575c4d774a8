"""Adding a table's columns by key."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from seqfeed import _kernel
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.offsets import Ints
from seqfeed.arrays.padded import Padded
from seqfeed.arrays.ragged import Ragged, grouped, join_rows, take
from seqfeed.arrays.strings import Strings, stored
from seqfeed.errors import SchemaError
from seqfeed.pipeline.engine.stage import Wanted
from seqfeed.pipeline.stages.column_function import ColumnFunction, Table, column, find, without
from seqfeed.workers import Once


@dataclass(frozen=True, eq=False)
class Join(ColumnFunction):
    name = "join"
    on: Any
    keys: Strings | Ints
    #: The columns to add. With `has_default`, each ends with a row for unknown keys.
    table: Table
    has_default: bool
    _index: Once[_kernel.Table] = field(default_factory=Once)

    @staticmethod
    def of(source: Any, table: Table, on: Any, key: Any, default: Any) -> Join:
        """Return the stage that looks column `on` up among the table's column `key`."""
        keys, others = _flat_keys(column(table, key), key), {k: table[k] for k in table if k != key}
        if isinstance(default, Mapping):
            for name in default:
                column(others, name)
        if default is not None:
            others = {k: join_rows([c, _spare(c, k, default)]) for k, c in others.items()}
        stage = Join(source, on, keys, others, default is not None)
        found = stage._find(keys)
        if len(again := np.flatnonzero(found != np.arange(len(keys)))):
            twice = keys[again[0] : again[0] + 1].tolist()[0]
            raise ValueError(f"the table has the key {twice!r} in more than one row")
        return stage

    def arguments(self) -> dict[str, Any]:
        return {"on": self.on, "rows": len(self.keys), "columns": list(self.table)}

    def needs(self, wanted: Wanted) -> Wanted:
        return (*without(wanted, self.table), self.on)

    def change(self, columns: Table, /, *_: Any) -> Table:
        if taken := [name for name in self.table if name in columns]:
            raise SchemaError(
                f"join() adds a column {taken[0]!r}, but there already is one. Rename the table's."
            )
        _, keys = find(columns, self.on)
        if isinstance(keys, Padded):
            rows = self._rows(keys.to_ragged()).pad(keys.shape[1], side=keys.side)
        else:
            rows = self._rows(keys)
        return columns | {name: _looked_up(rows, values) for name, values in self.table.items()}

    def _rows(self, keys: Any) -> Any:
        """Return the table's row for each key, in the keys' layout."""
        if isinstance(keys, Ragged):
            return keys.map_steps(self._rows)
        flat = _flat_keys(keys.reshape(-1), self.on)
        rows = self._find(flat)
        if len(unknown := np.flatnonzero(rows < 0)):
            if not self.has_default:
                at = int(unknown[0])
                raise SchemaError(
                    f"{self.on!r} holds {flat[at : at + 1].tolist()[0]!r}, which the table of "
                    "join() lacks. Pass default= for such keys.",
                    record=at // (len(flat) // len(keys)),
                )
            rows[unknown] = len(self.keys)
        return rows.reshape(keys.shape)

    def _find(self, keys: Strings | Ints) -> Ints:
        if not len(keys) or not len(self.keys):
            return np.full(len(keys), -1)
        if isinstance(keys, Strings) != isinstance(self.keys, Strings):
            ours, theirs = ("strings", "integers")[:: 1 if isinstance(keys, Strings) else -1]
            raise SchemaError(f"{self.on!r} holds {ours}, but the table's keys are {theirs}")
        return self._index.get(lambda: _kernel.Table(*_buffers(self.keys))).find(*_buffers(keys))


def _buffers(keys: Strings | Ints) -> tuple[Any, Ints | None]:
    return (keys.data, keys.offsets) if isinstance(keys, Strings) else (offset_math.raw(keys), None)


def _flat_keys(keys: Any, name: Any) -> Strings | Ints:
    if keys.ndim == 1 and isinstance(keys, Strings):
        return keys
    if keys.ndim == 1 and (keys.dtype.kind in "iub" or not len(keys)):
        return np.ascontiguousarray(keys, np.int64)
    raise SchemaError(f"the keys of a join must be integers or strings, unlike those in {name!r}")


def _spare(values: Any, name: Any, default: Any) -> Any:
    """Return a column's row for unknown keys: the default if that is of its kind, or else empty."""
    is_text = values.dtype == object
    if isinstance(default, Mapping):
        if name not in default:
            raise ValueError(f"default lacks a value for the table's column {name!r}")
        default = default[name]
    elif isinstance(values, Ragged) or isinstance(default, str | bytes) != is_text:
        default = [] if isinstance(values, Ragged) else b"" if is_text else 0
    return Ragged.unchecked(values[:0], np.zeros(2, np.int64)).at(0, default)


def _looked_up(rows: Any, values: Any) -> Any:
    if isinstance(rows, np.ndarray):
        return grouped(stored(take(values, rows.reshape(-1))), rows.shape)
    return rows.lookup(values)
