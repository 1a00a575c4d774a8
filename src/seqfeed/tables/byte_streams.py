"""A table file's bytes, local or remote, under any of the usual compressions."""

from __future__ import annotations

import io
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from typing import Any

from seqfeed.errors import DamageError
from seqfeed.extras import require
from seqfeed.storage import text_decoding
from seqfeed.storage.files import ByteReader, File


class Stream(io.RawIOBase):
    """An open file as libraries expect one."""

    def __init__(self, reader: ByteReader) -> None:
        self._reader, self._position = reader, 0
        self._held_from, self._held = 0, memoryview(b"")

    def hold(self, start: int, count: int) -> None:
        """Fetch a range at once, from which later reads are served."""
        self._held_from, self._held = start, self._reader.read(start, count).data

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._reader.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        at = self._position - self._held_from
        if 0 <= at <= len(self._held) - len(buffer):
            data = self._held[at : at + len(buffer)]
        else:
            data = self._reader.read(self._position, len(buffer)).data
        memoryview(buffer)[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        self._reader.close()
        super().close()


def chunks(file: File) -> Generator[bytes, None, None]:
    """Yield the unpacked bytes. The compression is told from the content."""
    with closing(file.open()) as reader:
        more = {name: partial(_by_arrow, name) for name in ("zstd", "lz4")}
        yield from text_decoding.unpacked(reader, more)


def _by_arrow(packing: str, reader: ByteReader) -> Iterator[bytes]:
    try:
        with require("pyarrow", "tables").CompressedInputStream(Stream(reader), packing) as stream:
            while chunk := stream.read(text_decoding.CHUNK_BYTES):
                yield chunk
    except OSError as error:
        if not is_damage(error):
            raise
        raise DamageError(f"the compressed file is cut or corrupt: {error}") from error


def is_damage(error: Exception) -> bool:
    """Whether a library blames the bytes, which it does with a bare OSError, not their source."""
    if isinstance(error, OSError):
        return type(error) is OSError and error.errno is None
    return not isinstance(error, MemoryError)
