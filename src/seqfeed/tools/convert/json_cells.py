"""The lists and binary strings that `convert` writes into cells of CSV as JSON."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Any

from seqfeed.arrays import arrow
from seqfeed.arrays.arrow import pa, pc
from seqfeed.errors import SchemaError, blaming
from seqfeed.storage.files import File
from seqfeed.tables import json_text
from seqfeed.tables.delimited import DelimitedReader
from seqfeed.tables.table_reader import TableBatch

_CELL = r'^\{"\$base64":"([\w+/=]*)"\}$'


class Cells(DelimitedReader):
    """A column holds lists if each of its cells is empty or a JSON list, and all are alike."""

    def __init__(self, *arguments: Any) -> None:
        self._binary: set[str] = set()
        self._lists: dict[str, Any] = {}  # A type so far, or None once a cell has been no list.
        self._scanning = True
        super().__init__(*arguments)
        self._scanning = False

    def batches(self, file: File) -> Generator[TableBatch, None, None]:
        with blaming(file.path), closing(super().batches(file)) as batches:
            for batch in batches:
                names = batch.table.column_names
                arrays = [self._spelled(name, arrow.plain(batch.table[name])) for name in names]
                table = arrow.table_of(list(batch.table.schema), arrays, batch.table.num_rows)
                yield batch._replace(table=json_text.with_bytes(table, self._binary))

    def _spelled(self, name: str, cells: Any) -> Any:
        """Return a column of text cells as what they spell."""
        kind = self._lists.get(name)
        if kind is None or pa.types.is_null(kind):
            return _with_tokens(cells) if name in self._binary else cells
        try:
            return _lists(cells, pa.schema([("cell", kind)]))["cell"]
        except pa.ArrowException:
            raise SchemaError(
                f"{name!r} holds lists in the rows that were scanned, but not here"
            ) from None

    def _parse(self, *arguments: Any) -> Iterator[tuple[Any, Any, int]]:
        for found in super()._parse(*arguments):
            for name in found[0].column_names if self._scanning else ():
                if name not in self.options.types:
                    self._observe(name, found[0][name].combine_chunks())
            yield found

    def _observe(self, name: str, cells: Any) -> None:
        if pc.starts_with(cells, '{"$base64"').true_count:
            self._binary.add(name)
        kind, self._lists[name] = self._lists.get(name, pa.null()), None
        if kind is None or pc.or_(pc.starts_with(cells, "["), pc.equal(cells, "")).false_count:
            return
        try:
            table = _lists(cells, None)
            found = arrow.retype(
                table.schema, lambda _, leaf: pa.string() if pa.types.is_timestamp(leaf) else leaf
            )
            both = [pa.schema([("cell", kind)]), found]
            self._lists[name] = pa.unify_schemas(both, promote_options="permissive").field(0).type
        except pa.ArrowException:
            return
        self._binary.update(json_text.binary_names(table.rename_columns([name])))


def _with_tokens(cells: Any) -> Any:
    return pc.replace_substring_regex(cells, _CELL, json_text.TOKEN + r"\1")


def _lists(cells: Any, schema: Any) -> Any:
    lines = [b'{"cell":%s}\n' % (cell or b"null") for cell in cells.cast(pa.binary()).to_pylist()]
    table = json_text.parse(json_text.untagged(b"".join(lines)), schema)
    if table.column_names != ["cell"] or table.num_rows != len(cells):
        raise pa.ArrowInvalid("a cell is more than one list")
    return table
