"""Inflating gzip and zlib."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from typing import Literal, TypeAlias, cast

import numpy as np
from isal import igzip_lib, isal_zlib

from seqfeed import _kernel
from seqfeed.arrays.offsets import Bytes
from seqfeed.errors import DamageError
from seqfeed.storage.files import ByteReader
from seqfeed.workers import check_wanted

Codec: TypeAlias = Literal["none", "gzip", "zlib"]

PIECE_BYTES = 1536 << 10
# Enough to fill the half piece that the inflater allocates for each call. If it never does, malloc
# maps fresh pages every time, which costs half as much as the inflating.
INPUT_BYTES = 768 << 10
INFLATE_ERROR = cast(type[Exception], isal_zlib.error)  # Its stubs call it an instance.
GZIP_MAGIC = b"\x1f\x8b\x08"


def codec_named(name: str | None) -> Codec:
    """Return the codec for a user's spelling of it."""
    codecs: dict[str, Codec] = {"": "none", "none": "none", "gzip": "gzip", "zlib": "zlib"}
    if (key := str(name or "").lower()) not in codecs:
        raise ValueError(f"compression must be 'auto', 'none', 'gzip' or 'zlib', not {name!r}")
    return codecs[key]


def begins_a_record(head: bytes) -> bool:
    """Tell whether bytes start with a record's length and its checksum."""
    return len(head) >= 12 and _kernel.find_header(head[:12], 2**64 - 1) == 0


def unpacked(reader: ByteReader, codec: Codec) -> Iterator[Bytes]:
    """Yield a file's bytes from its start, and raise `DamageError` where they are damaged."""
    position = 0
    while codec == "none" and len(data := reader.read(position, PIECE_BYTES)):
        check_wanted()
        yield data
        position += len(data)
    while not only_zeros_follow(reader, position):
        member = Member(reader, codec, position)
        for inflated in member.inflate():
            check_wanted()
            yield np.frombuffer(inflated, np.uint8)
        if member.cause:
            raise DamageError(member.cause)
        position = member.end


class Member:
    """One gzip member or zlib stream of any size."""

    def __init__(self, reader: ByteReader, codec: Codec, start: int) -> None:
        self._reader, self._codec, self._start = reader, codec, start
        self.end = self.produced = 0
        self.reached = start  #: How far a damaged member was read.
        self.cause: str | None = None

    def inflate(self) -> Iterator[bytes]:
        for data in self._quickly():
            self.produced += len(data)
            yield data
        if self.end:
            return
        # An inflater that fails drops the output of its last call, and with it good records.
        repeated = self.produced
        for data in self._carefully():
            if repeated < len(data):
                self.produced += len(data) - repeated
                yield data[repeated:]
            repeated = max(0, repeated - len(data))

    def _quickly(self) -> Iterator[bytes]:
        flag = igzip_lib.DECOMP_GZIP if self._codec == "gzip" else igzip_lib.DECOMP_ZLIB
        inflater, position = igzip_lib.IgzipDecompressor(flag), self._start
        while not inflater.eof:
            packed = self._reader.read(position, INPUT_BYTES if inflater.needs_input else 0)
            position += len(packed)
            try:
                data = inflater.decompress(packed.data, PIECE_BYTES // 2)
            except INFLATE_ERROR:
                return
            if data:
                yield data
            elif not len(packed) and position >= self._reader.size and not inflater.eof:
                return
        self.end = position - len(inflater.unused_data)

    def _carefully(self) -> Iterator[bytes]:
        inflater = zlib.decompressobj(31 if self._codec == "gzip" else 15)
        position, step = self._start, 4096  # Which inflate to at most 4 MB.
        while not inflater.eof:
            packed, before = self._reader.read(position, step), inflater.copy()
            if not len(packed):
                self.cause = f"the file is cut inside its {self._codec} stream"
                return
            try:
                yield inflater.decompress(packed.data)
                self.reached = position = position + len(packed)
            except zlib.error as error:
                if step == 1:
                    reason = str(error).rpartition(": ")[2]
                    self.cause = (
                        f"the {self._codec} stream is corrupt near byte {position} of the "
                        f"compressed file ({reason})"
                    )
                    return
                inflater, step = before, step // 64
        self.end = position - len(inflater.unused_data)


def only_zeros_follow(reader: ByteReader, position: int) -> bool:
    """Such padding may follow the last member, as gzip itself allows."""
    step = 16
    while len(data := reader.read(position, step)):
        if data.any():
            return False
        position, step = position + len(data), INPUT_BYTES
    return True
