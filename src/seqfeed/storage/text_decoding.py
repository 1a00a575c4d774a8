"""A text file's bytes as UTF-8, however it was compressed, encoded and divided into lines."""

from __future__ import annotations

import codecs
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from seqfeed import _kernel
from seqfeed.errors import DamageError, DataError
from seqfeed.storage import compression
from seqfeed.storage.compression import Codec
from seqfeed.storage.files import ByteReader
from seqfeed.wording import reading

Unpacker: TypeAlias = Callable[[ByteReader], Iterator[bytes]]

CHUNK_BYTES = 1 << 20

# Only the zlib headers that cannot begin a text.
_CODECS: dict[bytes, Codec] = {
    b"\x1f\x8b": "gzip",
    b"\x78\x01": "zlib",
    b"\x78\x9c": "zlib",
    b"\x78\xda": "zlib",
}
_PACKINGS = {
    "gzip": rb"\x1f\x8b\x08",
    "bz2": rb"BZh\d(1AY&SY|\x17rE8P)",
    "xz": rb"\xfd7zXZ\x00",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "lz4": rb"\x04\x22\x4d\x18",
    "7z": rb"7z\xbc\xaf\x27\x1c",
    "compress": rb"\x1f\x9d",
}
_NOT_TEXT = {
    b"PK\x03\x04": "a ZIP archive or an Excel workbook. Unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. Save the sheet as CSV",
    b"PAR1\x15": "a Parquet file. For read_table, it must be unpacked and have the suffix .parquet",
    b"ARROW1\0\0": "an Arrow file. Open it with pyarrow.ipc, and pass that to from_arrow",
    b"version https://git-lfs": "a Git LFS pointer. Fetch the data with `git lfs pull`",
    codecs.BOM_UTF32_LE: "UTF-32, whose mark passes for that of UTF-16. Save it as UTF-8",
}


class Undecodable(DamageError):
    """A byte does not belong to the encoding. All the text before it has been yielded."""


def unpacked(reader: ByteReader, more: Mapping[str, Unpacker] | None = None) -> Iterator[bytes]:
    """Yield a file's bytes, with its compression told from the content.

    gzip, zlib, bz2 and xz are known here, and `more` adds to them by name.
    """
    unpackers = {"bz2": _bz2, "xz": _xz, **(more or {})}
    unpack = unpackers.get(_packing(reader.read(0, 10).tobytes()))
    return _unless_records(unpack(reader)) if unpack else inflated(reader, None)


def inflated(reader: ByteReader, codec: Codec | None) -> Iterator[bytes]:
    """Like `unpacked`, but knowing only TensorFlow's compressions. None detects those."""
    found = codec or _CODECS.get(reader.read(0, 2).tobytes(), "none")
    return _unless_records(piece.tobytes() for piece in compression.unpacked(reader, found))


def as_utf8(chunks: Iterable[bytes], encoding: str | None = None) -> Iterator[bytes]:
    r"""Yield the text as UTF-8 without a byte-order mark, and with LF for CR if it has only CR.

    A mark overrules `encoding`, which is UTF-8 by default.

    >>> b"".join(as_utf8(["a\rb\r".encode("utf-16")]))
    b'a\nb\n'
    """
    even = _regrouped(chunks)
    head = next(even, b"")
    _require_text(head)
    yield from _with_line_feeds(_decoded(itertools.chain([head], even), encoding))


def _advice() -> str:
    excel = reading('encoding="cp1252"')
    return (
        f"If this is text, save it as UTF-8 or name its encoding: {excel} is what Excel writes in "
        'western Europe and the Americas, and UTF-16 without a mark is mostly "utf-16-le"'
    )


def _packing(head: bytes) -> str:
    return next((name for name, magic in _PACKINGS.items() if re.match(magic, head)), "none")


def _bz2(reader: ByteReader) -> Iterator[bytes]:
    import bz2  # Python can be built without this module, and without lzma.

    return _each_stream(reader, bz2.BZ2Decompressor, OSError)


def _xz(reader: ByteReader) -> Iterator[bytes]:
    import lzma

    return _each_stream(reader, lzma.LZMADecompressor, lzma.LZMAError)


def _each_stream(
    reader: ByteReader, begin: Callable[[], Any], failure: type[Exception]
) -> Iterator[bytes]:
    # `bz2.open` and `lzma.open` take a later stream whose start is damaged for the end of the file.
    stream = None
    for piece in compression.unpacked(reader, "none"):
        packed = piece.tobytes()
        while packed or (stream and not stream.needs_input):
            if stream is None:
                if not (packed := packed.lstrip(b"\0")):  # Padding.
                    break
                stream = begin()
            try:
                data = stream.decompress(packed, CHUNK_BYTES)
            except failure as error:
                raise DamageError(f"the compressed file is cut or corrupt: {error}") from error
            yield data
            packed, stream = (stream.unused_data, None) if stream.eof else (b"", stream)
    if stream:
        raise DamageError("the compressed file is cut or corrupt: it ends inside a stream")


def _unless_records(chunks: Iterator[bytes]) -> Iterator[bytes]:
    for number, chunk in enumerate(filter(None, chunks)):
        if not number and len(chunk) >= 12 and not _kernel.find_header(chunk[:12], 2**40):
            raise DataError("this is a TFRecord file, not text: use read or read_records")
        yield chunk


def _regrouped(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Give chunks of one size, so that no guess depends on how the file was compressed."""
    held: list[memoryview] = []
    room, failure = CHUNK_BYTES, None
    try:
        for chunk in chunks:
            rest = memoryview(chunk)
            while len(rest) >= room:
                yield b"".join([*held, rest[:room]])
                held, rest, room = [], rest[room:], CHUNK_BYTES
            held.append(rest)
            room -= len(rest)
    except DamageError as error:
        failure = error
    if room < CHUNK_BYTES:
        yield b"".join(held)
    if failure:
        raise failure


def _require_text(head: bytes) -> None:
    if (packing := _packing(head)) != "none":
        hint = " (read_table needs no such step, unless it is compressed twice)"
        raise DataError(
            f"this is not text: it is still compressed with {packing}. Unpack it first"
            + hint * (packing in ("zstd", "lz4"))
        )
    for magic, what in _NOT_TEXT.items():
        if head.startswith(magic):
            raise DataError(f"this is not the text to be read but {what}")


def _decoded(chunks: Iterator[bytes], encoding: str | None) -> Iterator[bytes]:
    import webencodings

    # Python's names, not the web's, for which "latin-1" and "ascii" mean cp1252.
    codec = codecs.lookup(encoding or "utf-8")
    decoder = webencodings.IncrementalDecoder(webencodings.Encoding(codec.name, codec), "strict")
    for number, chunk in enumerate(itertools.chain(chunks, [b""])):
        try:
            text = decoder.decode(chunk, final=not chunk)
        except UnicodeError as error:
            cause, name = str(error), decoder.encoding.name
            if isinstance(error, UnicodeDecodeError):
                yield error.object[: error.start].decode(name, "replace").encode()
                cause = f"the byte {error.object[error.start]:#04x} is not valid {name}"
            raise Undecodable(f"{cause}. {_advice()}") from None
        if not number and not encoding and re.match("[^\r\n]*+(?:(?<=\0).|.\0)", text, re.S):
            raise Undecodable(
                f'the first line end has a zero byte beside it. {_advice()}; "utf-8" keeps it'
            )
        yield text.encode()


def _with_line_feeds(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """The first chunk with a line end decides. A CR at its very end may be half of a CRLF."""
    held = b""
    for chunk in chunks:
        chunk = held + chunk
        if b"\n" in chunk:
            yield from itertools.chain([chunk], chunks)
            return
        if b"\r" in chunk[:-1]:
            yield from (each.replace(b"\r", b"\n") for each in itertools.chain([chunk], chunks))
            return
        held = b"\r" * chunk.endswith(b"\r")
        yield chunk.removesuffix(b"\r")
    yield b"\n" * len(held)
