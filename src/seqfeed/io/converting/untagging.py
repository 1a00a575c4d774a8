"""Readers of JSON Lines and CSV that also undo the spellings of tagged.py."""

from __future__ import annotations

import base64
import binascii
import re
import secrets
from collections.abc import Iterator
from typing import Any

from seqfeed.arrays import arrow
from seqfeed.arrays.arrow import pa, pc
from seqfeed.errors import SchemaError
from seqfeed.io.tables import jsonl
from seqfeed.io.tables.delimited import DelimitedReader
from seqfeed.io.tables.text import Piece

# A column cannot hold both strings and objects, so while it is parsed, base64 is a string that
# begins with this. No data can be expected to.
_TOKEN = secrets.token_hex(8)

# Within a string each quote is escaped, so these match only real objects.
_BASE64 = re.compile(rb'\{[ \t]*"\$base64"[ \t]*:[ \t]*"((?:[\w+/=]|\\/)*+)"[ \t]*\}')
_FLOAT = re.compile(rb'\{[ \t]*"\$float"[ \t]*:[ \t]*"(NaN|-?Infinity)"[ \t]*\}')
_CELL = r'^\{"\$base64":"([\w+/=]*)"\}$'


def _untagged(text: bytes) -> bytes:
    if b'"$' not in text:
        return text
    return _FLOAT.sub(rb"\1", _BASE64.sub(rb'"%s\1"' % _TOKEN.encode(), text))


def binary_names(table: Any) -> Iterator[str]:
    for name, values, _ in arrow.leaves(table):
        if pa.types.is_string(values.type) and pc.starts_with(values, _TOKEN).true_count:
            yield name


def decoded(name: str, strings: Any) -> Any:
    """Return strings as bytes, with those that stand for base64 decoded."""
    token = _TOKEN.encode()
    try:
        items = [
            base64.b64decode(each[len(token) :], validate=True)
            if each and each.startswith(token)
            else each
            for each in strings.cast(pa.large_binary()).to_pylist()
        ]
    except binascii.Error as error:
        raise SchemaError(f"{name!r} holds a $base64 that is not base64: {error}") from None
    return pa.array(items, pa.large_binary())


class JsonLines(jsonl.JsonReader):
    def __init__(self, *arguments: Any) -> None:
        self.binary: set[str] = set()
        super().__init__(*arguments)

    def _scan(self, piece: Piece) -> Any:
        text = _untagged(piece.data)
        table = super()._scan(Piece(text, piece.line))
        if text is not piece.data:
            self.binary.update(binary_names(table))
        return table

    def _read(self, piece: Piece, on_new: Any) -> Any:
        return super()._read(Piece(_untagged(piece.data), piece.line), on_new)


class Cells(DelimitedReader):
    """A column holds lists if each of its cells is empty or a JSON list, and all are alike."""

    def __init__(self, *arguments: Any) -> None:
        self.binary: set[str] = set()
        self._lists: dict[str, Any] = {}  # A type so far, or None once a cell has been no list.
        self._scanning = True
        super().__init__(*arguments)
        self._scanning = False

    def text(self, name: str, cells: Any) -> Any:
        """Return a column of text cells as what they spell."""
        kind = self._lists.get(name)
        if kind is None or pa.types.is_null(kind):
            return _with_tokens(cells) if name in self.binary else cells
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
            self.binary.add(name)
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
        self.binary.update(binary_names(table.rename_columns([name])))


def _with_tokens(cells: Any) -> Any:
    return pc.replace_substring_regex(cells, _CELL, _TOKEN + r"\1")


def _lists(cells: Any, schema: Any) -> Any:
    lines = [b'{"cell":%s}\n' % (cell or b"null") for cell in cells.cast(pa.binary()).to_pylist()]
    table = jsonl._parse(_untagged(b"".join(lines)), schema)
    if table.column_names != ["cell"] or table.num_rows != len(cells):
        raise pa.ArrowInvalid("a cell is more than one list")
    return table
