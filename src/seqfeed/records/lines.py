"""From a text file to its lines."""

from __future__ import annotations

import codecs
from collections.abc import Generator, Iterator
from contextlib import closing

import numpy as np

from seqfeed import _kernel, limits
from seqfeed.arrays import origins
from seqfeed.arrays.blocks import Records
from seqfeed.arrays.offsets import Bytes
from seqfeed.errors import DamageError, DataError, LimitError
from seqfeed.records import compression
from seqfeed.records.compression import Break, Codec
from seqfeed.records.files import File, Reader

# Only the zlib headers that cannot begin a text.
_MAGIC: dict[bytes, Codec] = {
    b"\x1f\x8b": "gzip",
    b"\x78\x01": "zlib",
    b"\x78\x9c": "zlib",
    b"\x78\xda": "zlib",
}
_WIDE_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def read(
    file: File, *, codec: Codec | None = None, raw: bool = False
) -> Generator[Records, None, None]:
    """Yield the lines, without their ends (LF or CRLF).

    Unless `raw`, a byte-order mark is dropped, UTF-16 and UTF-32 become UTF-8, and a file with
    only CR for line ends is read by those.
    """
    number = offset = 0
    held: list[Bytes] = []

    def lines(data: Bytes) -> Iterator[Records]:
        nonlocal number, offset, held
        starts, ends, stop, _, _ = _kernel.scan_lines(data)
        held = [data[stop:]]
        if count := len(starts):
            numbers = np.arange(number, number + count)
            where = origins.make(count, origins.path_number(file.path), numbers, starts + offset)
            number, offset = number + count, offset + stop
            yield Records(data, starts, ends, where)

    with closing(file.open()) as reader:
        try:
            stream = unpacked(reader, codec)
            for piece in stream if raw else _as_utf8(stream):
                held.append(np.frombuffer(piece, np.uint8))
                if b"\n" in piece:
                    yield from lines(_kernel.join(held))
                elif sum(map(len, held)) > limits.record_bytes:
                    limit = f"seqfeed.limits.record_bytes = {limits.record_bytes}"
                    raise LimitError(f"the line is longer than {limit}")
        except DataError as error:
            error.path, error.record, error.offset = file.path, number, offset
            raise
    if any(map(len, held)):
        yield from lines(_kernel.join([*held, b"\n"]))


def unpacked(reader: Reader, codec: Codec | None) -> Iterator[bytes]:
    """Yield a text file's bytes, detecting its compression if `codec` is None."""
    codec = codec or _MAGIC.get(reader.read(0, 2).tobytes(), "none")
    for number, piece in enumerate(compression.pieces(reader, codec)):
        if isinstance(piece, Break):
            raise DamageError(piece.cause)
        if not number and len(piece.data) >= 12 and not _kernel.find_header(piece.data[:12], 2**40):
            raise DataError("this is a TFRecord file, not text: use read or read_records")
        if len(piece.data):
            yield piece.data.tobytes()


def _as_utf8(stream: Iterator[bytes]) -> Iterator[bytes]:
    piece = next(stream, b"").removeprefix(codecs.BOM_UTF8)
    wide = next((name for mark, name in _WIDE_MARKS.items() if piece.startswith(mark)), None)
    decoder = codecs.getincrementaldecoder(wide)() if wide else None
    by_cr = b"\n" not in piece and b"\r" in piece[:-4]
    try:
        while True:
            text = decoder.decode(piece, final=not piece).encode() if decoder else piece
            yield text.replace(b"\r", b"\n") if by_cr else text
            if not piece:
                return
            piece = next(stream, b"")
    except UnicodeDecodeError as error:
        cause = f"the file is marked as {wide}, but soon after this line is not ({error.reason})"
        raise DamageError(cause) from None
