"""A text file as pieces of clean UTF-8 that end with a line, however the file was saved."""

from __future__ import annotations

import codecs
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from seqfeed import limits
from seqfeed.errors import DataError, LimitError
from seqfeed.io.tables.options import Options

PIECE_BYTES = 1 << 20

_MARKS = (  # The mark of UTF-32 begins with that of UTF-16.
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_NOT_TEXT = {
    b"PK\x03\x04": "a ZIP archive or an Excel workbook. Unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. Save the sheet as CSV",
    b"PAR1\x15": "a compressed or renamed Parquet file. Unpack it, and give it the suffix .parquet",
    b"ARROW1\0\0": "an Arrow file. Open it with pyarrow.ipc, and pass that to from_arrow",
    b"version https://git-lfs": "a Git LFS pointer. Fetch the data with `git lfs pull`",
    b"<!DOCTYPE html": "a web page, such as a failed download leaves",
    b"<!doctype html": "a web page, such as a failed download leaves",
}
_FENCE = re.compile(rb"(?m)^```\w*\r?$")


class Piece(NamedTuple):
    """Whole lines, and the number of the first."""

    data: bytes
    line: int

    def line_at(self, offset: int) -> int:
        return self.line + self.data.count(b"\n", 0, offset)

    def tail(self, offset: int) -> Piece:
        return Piece(self.data[offset:], self.line_at(offset))


def read_pieces(chunks: Iterable[bytes], options: Options) -> Iterator[Piece]:
    r"""Decode and divide a file's bytes. Skipped lines stay as blank ones, to keep the count.

    >>> list(read_pieces(["a\rb\rc".encode("utf-16")], Options(skip_rows=(2,))))
    [Piece(data=b'a\n\nc\n', line=1)]
    """
    pieces = _whole_lines(_as_utf8(_regrouped(chunks), options.encoding))
    fenced = False
    for piece in _without_footer(pieces, options.skip_footer) if options.skip_footer else pieces:
        if piece.line == 1:
            fenced = _FENCE.match(piece.data) is not None
        data = _FENCE.sub(b"", piece.data) if fenced else piece.data
        if options.skip_rows and piece.line <= options.skip_rows[-1]:
            lines = enumerate(data.split(b"\n"), piece.line)
            data = b"\n".join(b"" if at in options.skip_rows else line for at, line in lines)
        yield Piece(data, piece.line)


def check_row_size(size: int, line: int, hint: str = "") -> None:
    if size > limits.record_bytes:
        raise LimitError(
            f"line {line}: the row is longer than {limits.record_bytes:,} bytes. {hint}If it is "
            "meant to be, raise seqfeed.limits.record_bytes"
        )


def _regrouped(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Give chunks of one size, so that no guess depends on how the file was compressed."""
    held = b""
    for chunk in chunks:
        held += chunk
        whole = len(held) - len(held) % PIECE_BYTES
        yield from (held[at : at + PIECE_BYTES] for at in range(0, whole, PIECE_BYTES))
        held = held[whole:]
    if held:
        yield held


def _encoding(head: bytes, given: str | None) -> str:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    if given is not None:
        return given
    even, odd = head[0:4096:2], head[1:4096:2]
    for zeros, others, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if zeros.count(0) > len(zeros) / 4 and others.count(0) < zeros.count(0) / 8:
            return encoding
    return "utf-8"


class _Undecodable(Exception):
    """Carries the cause to where lines are counted."""


def _as_utf8(chunks: Iterator[bytes], given: str | None) -> Iterator[bytes]:
    head = next(chunks, b"")
    for magic, what in _NOT_TEXT.items():
        if head.startswith(magic):
            raise DataError(f"this is no table of text but {what}")
    encoding = _encoding(head, given)
    decoder = codecs.getincrementaldecoder(encoding)()
    for chunk in itertools.chain([head], chunks, [b""]):
        state = decoder.getstate()
        try:
            yield decoder.decode(chunk, final=not chunk).encode()
        except UnicodeDecodeError as error:
            decoder.setstate(state)
            good = len(chunk) - (len(error.object) - error.start)
            yield decoder.decode(chunk[: max(good, 0)]).encode()
            raise _Undecodable(
                f"the byte {error.object[error.start]:#04x} is not valid {encoding}. If this is "
                'text, name its encoding: encoding="cp1252" is what Excel writes in western Europe '
                "and the Americas"
            ) from None


def _whole_lines(chunks: Iterator[bytes]) -> Iterator[Piece]:
    held: list[bytes] = []
    line, size, returns_only = 1, 0, None
    failure = None
    try:
        for chunk in chunks:
            if returns_only is None and (b"\n" in chunk or b"\r" in chunk[:-1]):
                returns_only = b"\n" not in chunk
            if returns_only:
                chunk = chunk.replace(b"\r", b"\n")
            held.append(chunk)
            size += len(chunk)
            end = chunk.rfind(b"\n") + 1
            if not end:
                check_row_size(size, line)
            elif size >= PIECE_BYTES // 4:
                data = b"".join([*held[:-1], chunk[:end]])
                yield Piece(data, line)
                held, size, line = [chunk[end:]], len(chunk) - end, line + data.count(b"\n")
    except _Undecodable as error:
        failure = error
    data = b"".join(held)
    if failure:
        data = data[: data.rfind(b"\n") + 1]
    if data:
        yield Piece(data if data.endswith(b"\n") else data + b"\n", line)
    if failure:
        raise DataError(f"line {Piece(data, line).line_at(len(data))}: {failure}")


def _without_footer(pieces: Iterator[Piece], count: int) -> Iterator[Piece]:
    """Leave out the last `count` lines that are not blank."""
    held = b""
    for piece in pieces:
        piece = Piece(held + piece.data, piece.line - held.count(b"\n"))
        end = len(piece.data)
        for _ in range(count):
            end = piece.data.rfind(b"\n", 0, len(piece.data[:end].rstrip(b" \t\r\n,;"))) + 1
        held = piece.data[end:]
        if end:
            yield Piece(piece.data[:end], piece.line)
