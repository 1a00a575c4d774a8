"""A TFRecord file's unpacked bytes from any place on, past damage, and our members in parallel."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
from isal import igzip_lib

from seqfeed.arrays.offsets import Bytes
from seqfeed.records import gzip_members
from seqfeed.storage import compression
from seqfeed.storage.compression import GZIP_MAGIC, Codec, Member
from seqfeed.storage.files import ByteReader, File
from seqfeed.workers import INLINE, Workers, check_wanted

_LARGEST_WHOLE_MEMBER = 8 << 20
_SPARE_BYTES = 64 << 20


class Anchor(NamedTuple):
    """A place from which a file can be unpacked: the start of a gzip member."""

    position: int = 0
    offset: int = 0  #: In unpacked bytes.


class UnpackedPiece(NamedTuple):
    data: Bytes
    anchor: Anchor


class Break(NamedTuple):
    """The compressed stream is damaged here. What follows does not continue what came before."""

    cause: str


Pieces: TypeAlias = Generator[UnpackedPiece | Break, None, None]


def of_file(file: File) -> Codec:
    with closing(file.open(sequential=False)) as reader:
        return detect(reader)


def detect(reader: ByteReader) -> Codec:
    """Tell a TFRecord file's compression from its first bytes."""
    head = reader.read(0, 12).tobytes()
    # A record's length can look like either header, so a checksum that holds decides.
    if len(head) < 2 or compression.begins_a_record(head):
        return "none"
    if head.startswith(GZIP_MAGIC[:2]):
        return "gzip"
    is_zlib = head[0] & 0x8F == 8 and (head[0] << 8 | head[1]) % 31 == 0
    return "zlib" if is_zlib and head[4:8] != bytes(4) else "none"


def pieces(
    reader: ByteReader,
    codec: Codec,
    anchor: Anchor = Anchor(),  # noqa: B008
    offset: int = 0,
    workers: Workers = INLINE,
) -> Pieces:
    """Yield the unpacked bytes from `offset` on, which must not lie before `anchor`."""
    if codec == "none":
        while len(data := reader.read(offset, compression.PIECE_BYTES)):
            check_wanted()
            yield UnpackedPiece(data, anchor)
            offset += len(data)
        return
    unwanted = offset - anchor.offset
    with closing(_unpack(reader, codec, anchor, workers)) as stream:
        for piece in stream:
            check_wanted()
            if not unwanted:
                yield piece
            elif isinstance(piece, UnpackedPiece):
                if unwanted < len(piece.data):
                    yield UnpackedPiece(piece.data[unwanted:], piece.anchor)
                unwanted = max(0, unwanted - len(piece.data))
    if unwanted:
        yield Break("the file is cut: it ends before the place that was to be read")


def _unpack(reader: ByteReader, codec: Codec, anchor: Anchor, workers: Workers) -> Pieces:
    succession = gzip_members.Succession(from_start=not anchor.position)
    wasted = 0  # Stored bytes that went into members which then proved damaged.
    while anchor.position < reader.size:
        with closing(workers.ordered(_own_members(reader, anchor.position))) as inflated:
            for own, data in inflated:
                if data is None:
                    break  # It is read again below, for its good records and the cause.
                if cause := succession.admit(own):
                    yield Break(cause)
                yield UnpackedPiece(np.frombuffer(data, np.uint8), anchor)
                anchor = Anchor(anchor.position + own.size, anchor.offset + len(data))
        if compression.only_zeros_follow(reader, anchor.position):
            break
        header = gzip_members.read_header(
            reader.read(anchor.position, gzip_members.HEADER_BYTES).tobytes()
        )
        if cause := succession.admit(header):
            yield Break(cause)
        member = Member(reader, codec, anchor.position)
        for data in member.inflate():
            yield UnpackedPiece(np.frombuffer(data, np.uint8), anchor)
        if member.cause:
            yield Break(member.cause)
            succession.forget()
            wasted += member.reached - anchor.position
            if wasted < 16 * anchor.position + _SPARE_BYTES:
                member.end = _next_member(reader, codec, anchor.position, header)
            else:  # Members made to overlap would take quadratic time.
                member.end = _next_member(reader, codec, max(anchor.position, member.reached - 1))
        anchor = Anchor(member.end, anchor.offset + member.produced)
    if cause := succession.admit(None):
        yield Break(cause)


_Inflated: TypeAlias = tuple[gzip_members.MemberHeader, bytes | None]


def _own_members(
    reader: ByteReader, position: int
) -> Iterator[tuple[Callable[[], _Inflated], int]]:
    while header := gzip_members.read_header(
        reader.read(position, gzip_members.HEADER_BYTES).tobytes()
    ):
        if max(header.size, header.unpacked_size) > _LARGEST_WHOLE_MEMBER:
            return
        packed = reader.read(position, header.size)
        yield partial(_inflate_whole, header, packed), header.unpacked_size
        position += header.size


def _inflate_whole(header: gzip_members.MemberHeader, packed: Bytes) -> _Inflated:
    inflater = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP)
    try:
        data = inflater.decompress(packed.data, header.unpacked_size + 1)
    except compression.INFLATE_ERROR:
        return header, None
    exact = len(data) == header.unpacked_size and len(packed) == header.size
    return header, data if exact and inflater.eof and not inflater.unused_data else None


def is_intact(reader: ByteReader, codec: Codec, anchor: Anchor) -> bool:
    """Tell whether the member at `anchor` inflates to its end, where its checksum holds."""
    member = Member(reader, codec, anchor.position)
    for _ in () if codec == "none" else member.inflate():
        pass
    return member.cause is None


def _next_member(
    reader: ByteReader, codec: Codec, start: int, header: gzip_members.MemberHeader | None = None
) -> int:
    """Return where reading may go on after the damaged member at `start`."""
    if header and reader.read(start + header.size, 3).tobytes() == GZIP_MAGIC:
        return start + header.size
    position = start + 1
    while codec == "gzip" and len(data := reader.read(position, compression.INPUT_BYTES)) >= len(
        GZIP_MAGIC
    ):
        if (found := data.tobytes().find(GZIP_MAGIC)) >= 0:
            return position + found
        position += len(data) - len(GZIP_MAGIC) + 1
    return reader.size
