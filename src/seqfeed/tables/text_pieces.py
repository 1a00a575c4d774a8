"""A text file as pieces of clean UTF-8 that end with a line, however the file was saved."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from seqfeed import limits
from seqfeed.errors import DataError, LimitError
from seqfeed.storage import text_decoding
from seqfeed.tables.options import TableOptions

PIECE_BYTES = text_decoding.CHUNK_BYTES


class TextPiece(NamedTuple):
    """Whole lines, and the number of the first."""

    data: bytes
    line: int

    def line_at(self, offset: int) -> int:
        return self.line + self.data.count(b"\n", 0, offset)

    def tail(self, offset: int) -> TextPiece:
        return TextPiece(self.data[offset:], self.line_at(offset))


def read_pieces(chunks: Iterable[bytes], options: TableOptions) -> Iterator[TextPiece]:
    r"""Decode and divide a file's bytes. Skipped lines stay as blank ones, to keep the count.

    >>> list(read_pieces(["a\rb\rc".encode("utf-16")], TableOptions(skip_rows=(2,))))
    [TextPiece(data=b'a\n\nc\n', line=1)]
    """
    pieces = _whole_lines(text_decoding.as_utf8(chunks, options.encoding))
    for piece in _without_footer(pieces, options.skip_footer) if options.skip_footer else pieces:
        data = piece.data
        if piece.line == 1 and data.startswith((b"<!DOCTYPE html", b"<!doctype html")):
            raise DataError("this is no table but a web page, such as a failed download leaves")
        if options.skip_rows and piece.line <= options.skip_rows[-1]:
            lines = enumerate(data.split(b"\n"), piece.line)
            data = b"\n".join(b"" if at in options.skip_rows else line for at, line in lines)
        yield TextPiece(data, piece.line)


def check_row_size(size: int, line: int, hint: str = "") -> None:
    if size > limits.record_bytes:
        raise LimitError(
            f"line {line}: the row is longer than {limits.record_bytes:,} bytes. {hint}If it is "
            "meant to be, raise seqfeed.limits.record_bytes"
        )


def _whole_lines(chunks: Iterator[bytes]) -> Iterator[TextPiece]:
    held: list[bytes] = []
    line, size = 1, 0
    failure = None
    try:
        for chunk in chunks:
            held.append(chunk)
            size += len(chunk)
            end = chunk.rfind(b"\n") + 1
            if not end:
                check_row_size(size, line)
            elif size >= PIECE_BYTES // 4:
                data = b"".join([*held[:-1], chunk[:end]])
                yield TextPiece(data, line)
                held, size, line = [chunk[end:]], len(chunk) - end, line + data.count(b"\n")
    except text_decoding.Undecodable as error:
        failure = error
    data = b"".join(held)
    if failure:
        data = data[: data.rfind(b"\n") + 1]
    if data:
        yield TextPiece(data if data.endswith(b"\n") else data + b"\n", line)
    if failure:
        raise DataError(f"line {TextPiece(data, line).line_at(len(data))}: {failure.cause}")


def _without_footer(pieces: Iterator[TextPiece], count: int) -> Iterator[TextPiece]:
    """Leave out the last `count` lines that are not blank."""
    held = b""
    for piece in pieces:
        piece = TextPiece(held + piece.data, piece.line - held.count(b"\n"))
        end = len(piece.data)
        for _ in range(count):
            end = piece.data.rfind(b"\n", 0, len(piece.data[:end].rstrip(b" \t\r\n,;"))) + 1
        held = piece.data[end:]
        if end:
            yield TextPiece(piece.data[:end], piece.line)
