"""A file's unpacked bytes as a stream of pieces, whatever its compression."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from typing import Literal, NamedTuple, TypeAlias, cast

import numpy as np
from isal import igzip_lib, isal_zlib

from seqfeed import _kernel
from seqfeed.arrays.offsets import Bytes
from seqfeed.storage import gzip_members
from seqfeed.storage.files import ByteReader, File
from seqfeed.workers import INLINE, Workers, check_wanted

Codec: TypeAlias = Literal["none", "gzip", "zlib"]

PIECE_BYTES = 1536 << 10
# Enough to fill the half piece that the inflater allocates for each call. If it never does, malloc
# maps fresh pages every time, which costs half as much as the inflating.
_INPUT_BYTES = 768 << 10
_LARGEST_WHOLE_MEMBER = 8 << 20
_SPARE_BYTES = 64 << 20
_INFLATE_ERROR = cast(type[Exception], isal_zlib.error)  # Its stubs call it an instance.
GZIP_MAGIC = b"\x1f\x8b\x08"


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


def codec_named(name: str | None) -> Codec:
    """Return the codec for a user's spelling of it."""
    codecs: dict[str, Codec] = {"": "none", "none": "none", "gzip": "gzip", "zlib": "zlib"}
    if (key := str(name or "").lower()) not in codecs:
        raise ValueError(f"compression must be 'auto', 'none', 'gzip' or 'zlib', not {name!r}")
    return codecs[key]


def begins_a_record(head: bytes) -> bool:
    """Tell whether bytes start with a record's length and its checksum."""
    return len(head) >= 12 and _kernel.find_header(head[:12], 2**64 - 1) == 0


def of_file(file: File) -> Codec:
    with closing(file.open(sequential=False)) as reader:
        return detect(reader)


def detect(reader: ByteReader) -> Codec:
    """Tell a TFRecord file's compression from its first bytes."""
    head = reader.read(0, 12).tobytes()
    # A record's length can look like either header, so a checksum that holds decides.
    if len(head) < 2 or begins_a_record(head):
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
        while len(data := reader.read(offset, PIECE_BYTES)):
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
        if _only_zeros_follow(reader, anchor.position):  # Padding, which gzip itself allows.
            break
        header = gzip_members.read_header(
            reader.read(anchor.position, gzip_members.HEADER_BYTES).tobytes()
        )
        if cause := succession.admit(header):
            yield Break(cause)
        member = _Member(reader, codec, anchor.position)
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
    except _INFLATE_ERROR:
        return header, None
    exact = len(data) == header.unpacked_size and len(packed) == header.size
    return header, data if exact and inflater.eof and not inflater.unused_data else None


class _Member:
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
            packed = self._reader.read(position, _INPUT_BYTES if inflater.needs_input else 0)
            position += len(packed)
            try:
                data = inflater.decompress(packed.data, PIECE_BYTES // 2)
            except _INFLATE_ERROR:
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


def is_intact(reader: ByteReader, codec: Codec, anchor: Anchor) -> bool:
    """Tell whether the member at `anchor` inflates to its end, where its checksum holds."""
    member = _Member(reader, codec, anchor.position)
    for _ in () if codec == "none" else member.inflate():
        pass
    return member.cause is None


def _only_zeros_follow(reader: ByteReader, position: int) -> bool:
    step = 16
    while len(data := reader.read(position, step)):
        if data.any():
            return False
        position, step = position + len(data), _INPUT_BYTES
    return True


def _next_member(
    reader: ByteReader, codec: Codec, start: int, header: gzip_members.MemberHeader | None = None
) -> int:
    """Return where reading may go on after the damaged member at `start`."""
    if header and reader.read(start + header.size, 3).tobytes() == GZIP_MAGIC:
        return start + header.size
    position = start + 1
    while codec == "gzip" and len(data := reader.read(position, _INPUT_BYTES)) >= len(GZIP_MAGIC):
        if (found := data.tobytes().find(GZIP_MAGIC)) >= 0:
            return position + found
        position += len(data) - len(GZIP_MAGIC) + 1
    return reader.size
