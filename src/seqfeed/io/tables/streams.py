"""A table file's bytes, local or remote, under any of the usual compressions."""

from __future__ import annotations

import bz2
import io
import lzma
import re
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any

from seqfeed.arrays.arrow import pa
from seqfeed.errors import DamageError
from seqfeed.records import compression, lines
from seqfeed.records.files import File, Reader

# gzip and zlib go the way of every other file.
_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    rb"BZh\d(1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
    rb"\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18": lambda stream: pa.CompressedInputStream(stream, "zstd"),
    rb"\x04\x22\x4d\x18": lambda stream: pa.CompressedInputStream(stream, "lz4"),
}


class Stream(io.RawIOBase):
    """An open file as libraries expect one."""

    def __init__(self, reader: Reader) -> None:
        self._reader, self._position = reader, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._reader.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._reader.read(self._position, len(buffer))
        memoryview(buffer)[: len(data)] = data.data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        self._reader.close()
        super().close()


def chunks(file: File) -> Generator[bytes, None, None]:
    """Yield the unpacked bytes. The compression is told from the content."""
    with closing(file.open()) as reader:
        head = reader.read(0, 10).tobytes()
        unpack = next((each for magic, each in _UNPACKERS.items() if re.match(magic, head)), None)
        if unpack is None:
            yield from lines.unpacked(reader, None)
            return
        try:
            with unpack(Stream(reader)) as stream:
                while chunk := stream.read(compression.PIECE_BYTES):
                    yield chunk
        except (EOFError, OSError, lzma.LZMAError) as error:
            if not is_damage(error):
                raise
            raise DamageError(f"the compressed file is cut or corrupt: {error}") from error


def is_damage(error: Exception) -> bool:
    """Whether a library blames the bytes, which it does with a bare OSError, not their source."""
    if isinstance(error, OSError):
        return type(error) is OSError and error.errno is None
    return not isinstance(error, MemoryError)
