"""JSON Lines and arrays of objects, parsed by pyarrow under a schema that a scan settles."""

from __future__ import annotations

import contextlib
import copy
import functools
import itertools
from collections.abc import Generator, Sequence
from typing import Any

import numpy as np

from seqfeed.arrays import arrow
from seqfeed.arrays.arrow import pa
from seqfeed.errors import DataError, SchemaError, blaming
from seqfeed.storage.files import File, in_turn
from seqfeed.tables import json_text
from seqfeed.tables.arrow_values import Gaps, leaf_names
from seqfeed.tables.json_keys import Keys, Place, with_entries
from seqfeed.tables.json_rows import RowParser
from seqfeed.tables.json_text import JsonLines
from seqfeed.tables.options import TEXT, TableOptions
from seqfeed.tables.table_reader import Budget, TableBatch, require_columns
from seqfeed.tables.text_pieces import TextPiece


class JsonReader:
    def __init__(self, files: Sequence[File], options: TableOptions, budget: Budget) -> None:
        self.options, self._given = options, options
        self._maps: set[Place] = set()
        self._seen: set[str] = set()
        while not self._scan(files, copy.copy(budget)):
            pass
        if self._seen and (absent := set(self.options.columns or ()) - set(self.schema.names)):
            require_columns(sorted(absent), sorted(self._seen - absent), "columns")
        self.columns: tuple[str, ...] = self.options.columns or tuple(self.schema.names)

    def batches(self, file: File) -> Generator[TableBatch, None, None]:
        record = 0
        with blaming(file.path), JsonLines(file, self.options) as lines:
            for whole in lines:
                for piece in self._divided(with_entries(whole, self._maps)):
                    table, fault = self._known(piece), None
                    if table is None:
                        parser = RowParser(self.options, self.schema, lines.unit, final=True)
                        table, fault = parser.parse(piece)
                    if table.num_rows:
                        binary = self._binary | json_text.binary_names(table, piece.data)
                        yield TableBatch(
                            json_text.with_bytes(table.select(self.columns), binary),
                            functools.partial(_locate, file.path, piece, lines.unit, record),
                        )
                    record += table.num_rows
                    if fault:
                        fault.record = record
                        raise fault

    def _scan(self, files: Sequence[File], budget: Budget) -> bool:
        """Settle the schema, or return False for a discovery after which the scan starts over."""
        self.schema = pa.schema([])
        self.names: Sequence[str] = []
        self._binary: set[str] = set()
        gaps, keys = Gaps(self.options, sparse=True), Keys()
        for file in budget.files(in_turn(files)):
            with blaming(file.path), JsonLines(file, self.options) as lines:
                for whole in lines:
                    for piece in self._divided(with_entries(whole, self._maps)):
                        if (table := self._known(piece)) is not None:
                            tables = iter([table])
                        elif self._discovers(keys, piece):
                            return False
                        else:
                            parts = json_text.divided(piece, None)
                            tables = (self._widen(part, lines.unit) for part in parts)
                        for table in tables:
                            gaps.add(table)
                            self._binary |= json_text.binary_names(table, piece.data)
                    if not budget.spend(len(whole.data)):
                        break
        self.types = gaps.types(self.schema)
        return True

    def _discovers(self, keys: Keys, piece: TextPiece) -> bool:
        """Whether the piece shows a map, or another spelling of a column that an option names."""
        keys.add(piece)
        self._seen |= keys.names()
        before, self.options = self.options, self._given.spelled_as(self._seen)
        if (place := keys.widest_map(self.options)) is not None:
            self._maps.add(place)
        return place is not None or self.options != before

    def _widen(self, piece: TextPiece, unit: str) -> Any:
        """Widen the schema to hold this piece, and return the piece's rows."""
        with contextlib.suppress(pa.ArrowException):
            return self._admit(json_text.parse(piece.data))
        table, fault = RowParser(self.options, self.schema, unit, final=False).parse(piece)
        if fault:
            raise fault
        return self._admit(table)

    def _admit(self, table: Any) -> Any:
        def settled(name: str, leaf: Any) -> Any:
            # Dates stay text, as they do in CSV. A stated type is reached by way of text.
            return (
                pa.string() if name in self.options.types or pa.types.is_timestamp(leaf) else leaf
            )

        wanted = set(self.options.columns or table.column_names)
        table = table.select([name for name in table.column_names if name in wanted])
        schemas = [self.schema, arrow.retype(table.schema, settled)]
        self.schema = pa.unify_schemas(schemas, promote_options="permissive")
        self.names = leaf_names(self.schema)
        return table

    def _others(self) -> str:
        """Return what pyarrow is to do with unknown keys. It ignores them at all depths or none."""
        if not self.options.columns:
            return "error"
        return "infer" if "struct<" in str(self.schema.types) else "ignore"

    def _divided(self, piece: TextPiece) -> Any:
        return json_text.divided(piece, None if self._others() == "infer" else len(self.names))

    def _known(self, piece: TextPiece) -> Any:
        """Return the piece's rows if pyarrow can read them under the schema, or else None."""

        def direct(name: str, leaf: Any) -> Any:
            dtype = self.options.types.get(name, TEXT)
            if dtype == TEXT:
                return leaf
            return (
                pa.bool_() if dtype.kind == "b" else pa.from_numpy_dtype(np.dtype(f"{dtype.kind}8"))
            )

        if len(self.schema) < len(self.options.columns or ()):
            return None
        schema = arrow.retype(self.schema, direct)
        with contextlib.suppress(pa.ArrowException):
            table = json_text.parse(piece.data, schema, self._others()).select(schema.names)
            return table if table.schema.equals(schema) else None
        return None


def _locate(path: str, piece: TextPiece, unit: str, first: int, row: int, cause: str) -> DataError:
    objects = json_text.OBJECT.finditer(b"\n" + piece.data)
    line = piece.line_at(next(itertools.islice(objects, row, None)).start())
    return SchemaError(f"{unit} {line}: {cause}", path=path, record=first + row)
