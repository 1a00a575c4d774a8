"""The gzip members that seqfeed writes. docs/formats.md has their layout."""

from __future__ import annotations

import struct
from typing import NamedTuple

from isal import isal_zlib

from seqfeed import _kernel
from seqfeed.arrays.offsets import Bytes

VERSION = 1

#: A member ends at the first record boundary after this many unpacked bytes.
MEMBER_BYTES = 1 << 20

_FIELDS = struct.Struct("<BBQQQ")
_FIELD_BYTES = _FIELDS.size + 4
# Deflate, with an extra field; no time and no operating system, so equal input gives equal bytes.
_PREFIX = b"\x1f\x8b\x08\x04\0\0\0\0\0\xff" + struct.pack(
    "<H2sH", 4 + _FIELD_BYTES, b"SF", _FIELD_BYTES
)
HEADER_BYTES = len(_PREFIX) + _FIELD_BYTES
_TRAILER = struct.Struct("<II")


class MemberHeader(NamedTuple):
    last: bool
    size: int  #: Of the whole member, as stored.
    unpacked_offset: int  #: The unpacked bytes in the members before this one.
    unpacked_size: int


def pack(data: Bytes, unpacked_offset: int, last: bool, level: int) -> bytes:
    """Return one complete member."""
    body = isal_zlib.compress(data.data, level, wbits=-15)
    size = HEADER_BYTES + len(body) + _TRAILER.size
    fields = _FIELDS.pack(VERSION, last, size, unpacked_offset, len(data))
    trailer = _TRAILER.pack(isal_zlib.crc32(data.data), len(data) & 0xFFFFFFFF)
    return b"".join([_PREFIX, fields, struct.pack("<I", _kernel.crc32c(fields)), body, trailer])


def read_header(head: bytes) -> MemberHeader | None:
    """Return None for a member of another writer or version, which is then read as any gzip is."""
    if len(head) < HEADER_BYTES or not head.startswith(_PREFIX):
        return None
    fields = head[len(_PREFIX) : HEADER_BYTES - 4]
    version, flags, size, *unpacked = _FIELDS.unpack(fields)
    if struct.pack("<I", _kernel.crc32c(fields)) != head[HEADER_BYTES - 4 : HEADER_BYTES]:
        return None
    if version != VERSION or size < HEADER_BYTES + _TRAILER.size:
        return None
    return MemberHeader(bool(flags & 1), size, *unpacked)


class Succession:
    """Checks that members follow each other as they were written."""

    def __init__(self, from_start: bool) -> None:
        self._expected: int | None = 0 if from_start else None

    def admit(self, header: MemberHeader | None) -> str | None:
        """Take the next member, or None for a foreign one or the end. Return what is wrong."""
        expected = self._expected
        self._expected = 0
        if header is not None and not header.last:
            self._expected = header.unpacked_offset + header.unpacked_size
        if expected and (header is None or not header.unpacked_offset):
            return "the file is cut: its last gzip member is missing"
        if header is not None and expected not in (None, header.unpacked_offset):
            return "gzip members are missing or out of order"
        return None

    def forget(self) -> None:
        """Expect nothing of the next member, after damage that has been reported."""
        self._expected = None
