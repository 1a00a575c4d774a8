"""JSON text on its way to pyarrow, which reads only plain objects, one on each line."""

from __future__ import annotations

import base64
import binascii
import contextlib
import itertools
import re
import secrets
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from seqfeed import limits
from seqfeed.arrays import arrow
from seqfeed.arrays.arrow import pa, pc
from seqfeed.errors import DataError, SchemaError
from seqfeed.extras import require
from seqfeed.storage import text_decoding as unicode
from seqfeed.storage.files import File
from seqfeed.tables import byte_streams
from seqfeed.tables.options import TableOptions
from seqfeed.tables.text_pieces import TextPiece, read_pieces

arrow_json = require("pyarrow.json", "tables")

OBJECT = re.compile(rb"\n[ \t\r]*+\{")
_NO_OBJECT = re.compile(rb"\n[ \t\r]*+[^{\n]")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_KEY = re.compile(rb'"([^"]*+)"\s*+:')
_LONG_FRACTION = re.compile(rb"\.(?<=\d{10}\.)(?:\d{8}|(?<=\d{11}\.))")
_CELLS = 1 << 21  # pyarrow gives each object a cell for every key that any object has.

# A column cannot hold both strings and objects, so while it is parsed, base64 is a string that
# begins with this. No data can be expected to.
TOKEN = secrets.token_hex(8)
# The tags that convert writes. Within a string each quote is escaped, so these match only objects.
_BASE64 = re.compile(rb'\{[ \t]*"\$base64"[ \t]*:[ \t]*"((?:[\w+/=]|\\/)*+)"[ \t]*\}')
_FLOAT = re.compile(rb'\{[ \t]*"\$float"[ \t]*:[ \t]*"(NaN|-?Infinity)"[ \t]*\}')


class JsonLines(contextlib.ExitStack):
    """A file's objects as pieces of lines, within a `with` block."""

    def __init__(self, file: File, options: TableOptions) -> None:
        super().__init__()
        self._file, self._options = file, options
        self.unit = "line"  #: Or "item", where a line's number is its place in an array.

    def __iter__(self) -> Iterator[TextPiece]:
        chunks = self.enter_context(contextlib.closing(byte_streams.chunks(self._file)))
        lines = self._lines(unicode.as_utf8(chunks, self._options.encoding))
        for piece in read_pieces(lines, replace(self._options, encoding=None)):
            yield TextPiece(untagged(piece.data), piece.line)

    def _lines(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            if re.match(rb"\s*\[\s*(\{|\]|$)", chunk):
                self.unit = "item"
                yield from _items(itertools.chain([chunk], chunks))
                return
            yield chunk
            if chunk.strip():
                yield from chunks


def _items(chunks: Iterable[bytes]) -> Iterator[bytes]:
    r"""Put each item of an array on a line, however large the array is.

    >>> b"".join(_items([b'[{"a":\n[1,2]},{"a":",\\', b'""}]']))
    b' {"a": [1,2]}\n{"a":",\\""} '
    """
    depth, quoted, ended, held, item = 0, False, False, b"", 1
    for chunk in chunks:
        data = held + chunk
        end = len(data.rstrip(b"\\"))
        data, held = data[:end], data[end:]
        if not data:
            continue
        codes = np.frombuffer(data.replace(b"\\\\", b"..").replace(b'\\"', b".."), np.uint8)
        outside = np.logical_xor.accumulate(codes == ord('"')) == quoted
        opens, closes = (outside & ((codes | 0x20) == ord(mark)) for mark in "{}")  # Or [ and ].
        levels = depth + np.cumsum(opens.view(np.int8) - closes.view(np.int8), dtype=np.int32)
        last = closes & (levels == 0)
        beyond = data if ended else data[last.argmax() + 1 :] if last.any() else b""
        if beyond.strip():
            raise DataError(
                f"there is more after the end of the array: {beyond.strip()[:40]!r}. A table is "
                "one array of objects, or one whole object on each line"
            )
        commas = outside & (codes == ord(",")) & (levels == 1)
        lines = np.frombuffer(data, np.uint8).copy()
        lines[last | (opens & (levels == 1)) | (outside & (codes == ord("\n")))] = ord(" ")
        lines[commas] = ord("\n")
        yield lines.tobytes()
        depth, quoted, ended = int(levels[-1]), not outside[-1], ended or bool(last.any())
        item += int(commas.sum())
    if not ended:
        raise DataError(f"the array is not closed after item {item}, so the file may be cut short")


def key_count(text: bytes) -> int:
    """Return roughly how many distinct keys there are."""
    return len(set(_KEY.findall(text)))


def divided(piece: TextPiece, keys: int | None) -> Iterator[TextPiece]:
    """Halve a piece until a cell for each object and key is affordable. None counts the keys."""
    data = piece.data
    middle = data.rfind(b"\n", 0, len(data) // 2) + 1 or data.find(b"\n") + 1
    if middle == len(data) or not _is_crowded(data, keys):
        yield piece
    else:
        yield from divided(TextPiece(data[:middle], piece.line), keys)
        yield from divided(piece.tail(middle), keys)


def _is_crowded(text: bytes, keys: int | None) -> bool:
    objects = text.count(b"{")
    if objects * (text.count(b":") if keys is None else keys) <= _CELLS:
        return False
    return keys is not None or objects * key_count(text) > _CELLS


def parse(text: bytes, schema: Any = None, others: str = "infer") -> Any:
    """Return the rows, or raise ArrowInvalid, also for what pyarrow would misread or crash on."""
    marks = text.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in text else text
    codes = np.frombuffer(marks.translate(None, _NOT_STRUCTURE), np.uint8)
    outside = codes[~np.logical_xor.accumulate(codes == ord('"'))] | 0x20  # [ and ] become { and }.
    depth = np.cumsum((outside == ord("{")).astype(np.int8) - (outside == ord("}")))
    if _NO_OBJECT.search(b"\n" + text) or depth.max(initial=0) > limits.nesting:
        raise pa.ArrowInvalid("a line is no object, or nests too deeply")
    rows = len(OBJECT.findall(b"\n" + text))
    if others == "infer" and rows == 1 and _is_crowded(text, None):
        raise pa.ArrowInvalid("a line has too many keys")
    table = arrow_json.read_json(
        pa.BufferReader(text),
        arrow_json.ReadOptions(use_threads=False, block_size=len(text) + 1),
        arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior=others),
    )
    table.validate()
    if table.num_rows != rows:
        raise pa.ArrowInvalid("there is not one object on each line")
    floats = (leaf.values for leaf in arrow.leaves(table) if pa.types.is_floating(leaf.values.type))
    largest = np.fmax.reduce([0, *(pc.max(pc.abs(values)).as_py() or 0 for values in floats)])
    if largest >= 2**53 or (largest >= 1e9 and _LONG_FRACTION.search(text)):
        raise pa.ArrowInvalid("an id or a time may have been rounded")
    return table


def untagged(text: bytes) -> bytes:
    if b"$" not in text:
        return text
    return _FLOAT.sub(rb"\1", _BASE64.sub(rb'"%s\1"' % TOKEN.encode(), text))


def binary_names(table: Any, text: bytes | None = None) -> set[str]:
    """Return the names of the values that hold base64. The table's `text` tells quickly of none."""
    if text is not None and TOKEN.encode() not in text:
        return set()
    return {
        name
        for name, values, _ in arrow.leaves(table)
        if pa.types.is_string(values.type) and pc.starts_with(values, TOKEN).true_count
    }


def with_bytes(table: Any, names: set[str]) -> Any:
    """Return the named values as bytes, with those that stand for base64 decoded."""
    token = TOKEN.encode()

    def decoded(name: str, strings: Any) -> Any:
        if name not in names:
            return strings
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

    return arrow.map_table(decoded, table) if names else table
