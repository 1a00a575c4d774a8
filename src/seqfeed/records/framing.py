"""From a file to its records, with both checksums verified, and past damage if that is wanted."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple, TypeAlias

import numpy as np

from seqfeed import _kernel, limits
from seqfeed.arrays import origins
from seqfeed.arrays.blocks import Records
from seqfeed.arrays.offsets import Bytes, Ints
from seqfeed.errors import DamageError, LimitError, warn
from seqfeed.records import signatures, unpacking
from seqfeed.records.signatures import OtherFormat
from seqfeed.records.unpacking import Anchor, Break, UnpackedPiece
from seqfeed.storage import compression
from seqfeed.storage.compression import Codec
from seqfeed.storage.files import ByteReader, File
from seqfeed.storage.local_reader import Replaced
from seqfeed.workers import INLINE, Workers, check_wanted

HEADER_BYTES, FRAME_BYTES = 12, 16
WHOLE, INCOMPLETE, BAD_LENGTH, BAD_PAYLOAD, TOO_LONG = range(5)  # As in kernel/frames.h.

CAUSES = {
    BAD_LENGTH: "the checksum of the record's length is wrong",
    BAD_PAYLOAD: "the checksum of the record's payload is wrong",
}

_MOST_CONFIRMED = 8  # In a file with more real damage than this, the rest is not read twice.


class RecordTooLong(LimitError, DamageError):
    """A length is beyond the limit, and it cannot be told whether it is real or forged."""


@dataclass(frozen=True)
class Damage:
    """Bytes [start, end) hold no usable record. In a compressed file they count unpacked."""

    path: str
    record: int
    start: int
    end: int
    cause: str

    def error(self) -> DamageError:
        return DamageError(self.cause, path=self.path, record=self.record, offset=self.start)

    def warn(self) -> None:
        warn(f"{self.error()}. Skipped bytes {self.start} to {self.end}.")


class Place(NamedTuple):
    """A boundary between records, from which reading can go on."""

    anchor: Anchor = Anchor()
    offset: int = 0
    record: int = 0


class Found(NamedTuple):
    """Consecutive whole records."""

    records: Records
    first: int  #: The number of the first, counting each damaged range before it as one.
    bounds: Ints  #: Where each frame starts in the file, and where the last ends.
    anchors: list[Anchor]  #: Of the members that they lie in.
    codec: Codec


def place_after(count: int, first: int, bounds: Ints, anchors: list[Anchor]) -> Place:
    """Return the place after `count` of the records that a `Found` describes."""
    offset = int(bounds[count])
    anchor = max((a for a in anchors if a.offset < offset), default=anchors[0])
    return Place(anchor, offset, first + count)


Findings: TypeAlias = Generator[Found | Damage, None, None]


def read(
    file: File,
    *,
    skip: bool = False,
    place: Place = Place(),  # noqa: B008
    codec: Codec | None = None,
    workers: Workers = INLINE,
) -> Findings:
    """Yield a file's records. Damage is raised, or with `skip` yielded in its place.

    What fails is first read once more, since a network or a mount can spoil bytes on their way.
    """
    last: Found | None = None
    again, confirmed = False, 0  # Whether nothing has been found since reading began again.
    while True:
        with closing(_read(file, skip, place, codec, workers)) as findings:
            try:
                for found in findings:
                    if isinstance(found, Found):
                        last, again = found, False
                    elif again or confirmed >= _MOST_CONFIRMED:
                        confirmed += 1
                    else:
                        break
                    yield found
                else:
                    return
            except DamageError as error:
                if again or isinstance(error, Replaced | LimitError):
                    raise
        file, again = file.afresh(), True
        if last:
            place = place_after(len(last.records), last.first, last.bounds, last.anchors)
            codec = last.codec


def _read(file: File, skip: bool, place: Place, codec: Codec | None, workers: Workers) -> Findings:
    with closing(file.open()) as reader:
        codec = codec or unpacking.detect(reader)
        pieces = unpacking.pieces(reader, codec, place.anchor, place.offset, workers)
        with closing(pieces):
            size = reader.size if codec == "none" else None
            window = _Window(pieces, place, size)
            if size and file.is_local:
                window = _PlainWindow(reader, place)
            is_intact = lru_cache(1)(partial(unpacking.is_intact, reader, codec))
            framer = _Framer(file.path, codec, window, place.record, skip, is_intact)
            try:
                yield from framer.run()
            except DamageError as error:
                if error.record is None:
                    error.record, error.offset = framer.record, window.offset
                raise


class _Window:
    """The unpacked bytes from `offset` on, as far as they have been read."""

    def __init__(
        self, pieces: Iterator[UnpackedPiece | Break], place: Place, size: int | None
    ) -> None:
        self._pieces, self.size = pieces, size
        self.data: Bytes = np.empty(0, np.uint8)
        self.offset, self.anchors = place.offset, [place.anchor]
        self.broken: str | None = None  #: Why nothing continues `data`, other than the file's end.

    def fill(self, count: int) -> bool:
        """Read on until there are `count` bytes. Return whether there are."""
        if self.size is not None and self.offset + count > self.size and len(self.data):
            return False  # So a forged length costs no memory.
        parts, have = [self.data] if len(self.data) else [], len(self.data)
        while have < count and not self.broken and (piece := next(self._pieces, None)):
            if isinstance(piece, Break):
                self.broken = piece.cause
                break
            parts.append(piece.data)
            have += len(piece.data)
            if piece.anchor != self.anchors[-1]:
                self.anchors.append(piece.anchor)
        if parts:
            self.data = parts[0] if len(parts) == 1 else _kernel.join(parts)
        return have >= count

    def drop(self, count: int) -> None:
        self.data, self.offset = self.data[count:], self.offset + count

    def take_anchors(self) -> list[Anchor]:
        anchors = self.anchors
        passed = sum(anchor.offset <= self.offset for anchor in anchors)
        self.anchors = anchors[max(0, passed - 1) :]
        return anchors


class _PlainWindow(_Window):
    """Reads an unfinished frame again, which is cheaper than joining it to the next piece."""

    def __init__(self, reader: ByteReader, place: Place) -> None:
        super().__init__(iter(()), place, reader.size)
        self._reader = reader

    def fill(self, count: int) -> bool:
        left = self._reader.size - self.offset
        if len(self.data) < min(count, left) and (count <= left or len(self.data) < HEADER_BYTES):
            self.data = self._reader.read(self.offset, max(count, compression.PIECE_BYTES))
        return len(self.data) >= count


class _Framer:
    def __init__(
        self,
        path: str,
        codec: Codec,
        window: _Window,
        record: int,
        skip: bool,
        is_intact: Callable[[Anchor], bool],
    ) -> None:
        self._codec, self._is_intact = codec, is_intact
        self._doubt: str | None = None  # The cause of a loss that no record has followed yet.
        self._path, self._window, self._skip = path, window, skip
        self.record = record
        self._lost: tuple[int, str] | None = None  # Where unusable bytes began, and why.
        self._wasted = 0  # Bytes summed for frames that then proved false.

    def run(self) -> Findings:
        window = self._window
        window.fill(HEADER_BYTES)
        while True:
            check_wanted()
            starts, ends, stop, status, length = _kernel.scan_frames(
                window.data, limits.record_bytes
            )
            if stop and self._doubt and self._drop_corrupt_member():
                continue
            if stop:
                yield from self._end_loss(window.offset)
                yield self._found(starts, ends, stop)
            need = length + FRAME_BYTES if len(window.data) >= HEADER_BYTES else HEADER_BYTES
            if status == INCOMPLETE and window.fill(need):
                continue
            if status == BAD_PAYLOAD:
                yield from self._pass_payload(need)
            elif status != INCOMPLETE or (self._lost and len(window.data) >= HEADER_BYTES):
                self._begin_loss(self._error(status, length))
                self._search(1)
            elif window.broken:
                self._begin_loss(DamageError(window.broken))
                window.drop(len(window.data))
                window.broken = None
                self._search(0)
            else:
                if len(window.data):
                    self._begin_loss(self._error(status, length))
                yield from self._end_loss(window.size or window.offset + len(window.data))
                return

    def _found(self, starts: Ints, ends: Ints, stop: int) -> Found:
        window, count, first = self._window, len(starts), self.record
        bounds = np.empty(count + 1, np.int64)
        np.add(starts, window.offset - HEADER_BYTES, out=bounds[:-1])
        bounds[-1] = window.offset + stop
        where = origins.Stretches([(origins.path_number(self._path), first, bounds[:-1])])
        records = Records(window.data, starts, ends, where)
        window.drop(stop)
        self.record += count
        return Found(records, first, bounds, window.take_anchors(), self._codec)

    def _drop_corrupt_member(self) -> bool:
        """After a loss, give up the rest of a compressed member unless its own checksum holds.

        Corrupt deflate data copies earlier bytes, so it can repeat a frame with valid checksums.
        """
        window, cause, self._doubt = self._window, str(self._doubt), None
        anchor = max(a for a in window.anchors if a.offset <= window.offset)
        if anchor.offset == window.offset or self._is_intact(anchor):
            return False
        self._begin_loss(DamageError(cause))
        while window.fill(1):
            window.drop(len(window.data))
        return True

    def _pass_payload(self, size: int) -> Findings:
        window, searching = self._window, self._lost is not None
        self._begin_loss(DamageError(CAUSES[BAD_PAYLOAD]))
        # If bytes were lost or added, the length no longer leads to the next frame.
        more = window.fill(size + HEADER_BYTES)
        following = window.data[size : size + HEADER_BYTES]
        in_step = _kernel.find_header(following, 2**64 - 1) == 0 if more else not searching
        self._wasted += size
        if in_step:
            window.drop(size)
            yield from self._end_loss(window.offset)
        else:
            # Headers made to overlap would take quadratic time, so trust them in the end.
            self._search(1 if self._wasted < 16 * window.offset + (256 << 20) else size)

    def _search(self, start: int) -> None:
        """Drop bytes up to the next header whose checksum holds."""
        window = self._window
        window.drop(start)
        while True:
            check_wanted()
            window.drop(_kernel.find_header(window.data, limits.record_bytes))
            if len(window.data) >= HEADER_BYTES or not window.fill(HEADER_BYTES):
                return

    def _begin_loss(self, error: DamageError) -> None:
        if not self._skip or isinstance(error, OtherFormat):
            error.path = self._path
            raise error
        self._lost = self._lost or (self._window.offset, error.cause)
        self._doubt = error.cause

    def _end_loss(self, end: int) -> Findings:
        if self._lost:
            (start, cause), self._lost = self._lost, None
            yield Damage(self._path, self.record, start, end, cause)
            self.record += 1

    def _error(self, status: int, length: int) -> DamageError:
        window = self._window
        left = len(window.data) if window.size is None else window.size - window.offset
        head = window.data[: signatures.HEAD_BYTES].tobytes()
        if not window.offset and (what := signatures.other_format(head, self._path)):
            return OtherFormat.of(what)
        if status == BAD_LENGTH:
            doubt = "" if window.offset else ", so the file is damaged or not a TFRecord file"
            return DamageError(CAUSES[status] + doubt)
        if status == TOO_LONG and (window.size is None or length + FRAME_BYTES <= left):
            return RecordTooLong(
                f"the record claims {length} bytes, more than seqfeed.limits.record_bytes = "
                f"{limits.record_bytes}. If that is its real size, raise the limit."
            )
        if left < HEADER_BYTES:
            return DamageError(f"the file is cut: it ends {left} bytes into a record's header")
        return DamageError(
            f"the file is cut: the record needs {length + FRAME_BYTES} bytes, but {left} are left"
        )
