"""Reading chosen records from a set of indexed files."""

from __future__ import annotations

import copy
import errno
import os
import threading
from collections.abc import Iterable
from contextlib import closing
from functools import cached_property
from typing import Any

import numpy as np

from seqfeed import _kernel
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays import origins
from seqfeed.arrays.blocks import Items, Loaded, Records
from seqfeed.arrays.offsets import Bytes, Ints
from seqfeed.errors import DamageError
from seqfeed.records import framing, unpacked_copies, unpacking
from seqfeed.records.framing import Damage
from seqfeed.records.index import FileIndex, open_indexes
from seqfeed.records.unpacking import Pieces, UnpackedPiece
from seqfeed.storage import downloads, local_reader
from seqfeed.storage.files import File, each
from seqfeed.storage.local_reader import Replaced
from seqfeed.workers import INLINE, Workers

#: A run is what `shuffle(chunks=True)` reads in one piece.
RUN_BYTES = 2 << 20

_LARGEST_SEEKABLE_MEMBER = 8 << 20
# A shorter gap between records is read and not skipped: in a plain file; in a compressed one.
_PLAIN_GAP, _PACKED_GAP = 16 << 10, 1 << 20
_LONGEST_SPAN = 32 << 20
_OPEN_CURSORS = 16
# What one pass may map. The pages are the system's cache, but count as the process's memory too.
_MAPPED_BYTES, _MAPPED_FILES, _MAPPED_VIEWS = 1 << 30, 4096, 8


class LateDamage(DamageError):
    """A record that was whole when the index was built no longer is."""

    damage: Damage


class IndexedFiles:
    """Files whose whole records are numbered consecutively."""

    def __init__(self, files: Iterable[File], *, skip: bool, workers: Workers = INLINE) -> None:
        self.indexes = open_indexes(list(files), skip=skip, workers=workers)
        self.firsts = offset_math.from_lengths([len(index) for index in self.indexes])
        self.damage = [damage for index in self.indexes for damage in index.damage]
        self.record_bytes = sum(i.unpacked_size for i in self.indexes) // max(1, len(self)) + 1
        self.locator = _kernel.Locator([(i.starts, i.ends, i.unpacked_size) for i in self.indexes])
        self.path_numbers = np.array([origins.path_number(i.file.path) for i in self.indexes])
        numbered = [(number, index) for number, index in enumerate(self.indexes) if len(index)]
        #: The files that are compressed; that are that or remote; that can only be read in order.
        self.compressed = frozenset(n for n, index in numbered if index.codec != "none")
        self.indirect = self.compressed | {n for n, index in numbered if not index.file.is_local}
        self.unseekable = frozenset(n for n in self.compressed if not _seekable(self.indexes[n]))
        self._views: dict[frozenset[int], View] = {}

    def __len__(self) -> int:
        return int(self.firsts[-1])

    def view(self, copied: frozenset[int], workers: Workers = INLINE) -> View:
        """Return a way to read records in which these files are read from plain local copies."""
        if copied not in self._views:
            unpacked_copies.make_copies(
                [self.indexes[number] for number in sorted(copied)], workers
            )
            self._views[copied] = View(self, copied)
        return self._views[copied]

    @cached_property
    def runs(self) -> tuple[Ints, Ints]:
        """Record numbers that cut the files into runs, and for each run 1 if it can only be
        reached through the one before it.
        """
        cuts, chained = [], []
        for number, index in enumerate(self.indexes):
            count = max(1, round(index.unpacked_size / RUN_BYTES))
            marks = np.arange(count) * (index.unpacked_size // count)
            if number in self.compressed and number not in self.unseekable:
                members = index.anchors[:, 1]
                marks = members[np.searchsorted(members, marks, "right") - 1]
            firsts = np.unique(np.searchsorted(index.starts, marks))
            firsts = firsts[firsts < len(index)]
            cuts.append(firsts + self.firsts[number])
            chained.append((firsts > 0) * (number in self.unseekable))
        return np.concatenate([*cuts, self.firsts[-1:]]), np.concatenate(chained).astype(np.int64)


def _seekable(index: FileIndex) -> bool:
    if index.codec == "none":
        return True
    spans = np.diff(index.anchors[:, 1], append=index.unpacked_size)
    # One small member is as good as many; one large one is what other writers make.
    return bool(spans.max() <= (_LARGEST_SEEKABLE_MEMBER if len(spans) > 1 else RUN_BYTES))


class View:
    def __init__(self, files: IndexedFiles, copied: frozenset[int]) -> None:
        self._files, self._copied = files, copied
        self.element_bytes = files.record_bytes
        self.maps: _kernel.MappedFiles | None = None
        self.file_count, self.nbytes = len(files.indexes), len(files) * files.record_bytes
        self.elsewhere = files.indirect - copied  #: The files that the kernel cannot read itself.
        self._local = _kernel.LocalFiles([self._plain(n) for n in range(len(files.indexes))])

    def _plain(self, number: int) -> tuple[str, int, int, int, int]:
        index = self._files.indexes[number]
        if number in self._copied:
            return os.fspath(unpacked_copies.copy_path(index)), index.unpacked_size, 0, 0, 0
        location = "" if number in self.elsewhere else index.file.location
        return local_reader.for_kernel(location, index.file.found)

    def for_kernel(self, numbers: Ints) -> tuple[Any, ...] | None:
        """Return these records as the kernel's `BatchJob` takes them, if it can read them."""
        return None if self.elsewhere else (self._files.locator, self._local, self.maps, numbers)

    def load(self, numbers: Ints, cursors: Cursors | None = None, mend: bool = True) -> Loaded:
        """Read these records, verifying both checksums again. `cursors` may be kept among calls."""
        files, records, starts, offsets = self._files.locator.locate(numbers)
        data, culprit, code = self._local.read(files, starts, offsets, self.maps)
        count, error = 0, None
        if culprit < 0:
            if self.elsewhere:
                self._read_elsewhere(data, files, starts, offsets, cursors)
            payload_starts, payload_ends, _, status, _ = _kernel.check_frames(data, offsets)
            count = len(payload_starts)
            where = origins.make(len(numbers), self._files.path_numbers[files], records, starts)
            loaded = Records(data, payload_starts, payload_ends, where[:count])
            if count == len(numbers):
                return Loaded(loaded)
            culprit, size = int(files[count]), int(offsets[count + 1] - offsets[count])
            error = self._late_damage(
                culprit, int(records[count]), int(starts[count]), size, status
            )
        index = self._files.indexes[culprit]
        if mend and culprit in self._copied:  # The copy is at fault, or the cache was cleared.
            if error or code != errno.ENOENT:
                unpacked_copies.copy_path(index).unlink(missing_ok=True)
            unpacked_copies.make_copies([index], INLINE)
            self.maps = None  # They hold the copy that was at fault.
            return self.load(numbers, cursors, mend=code == errno.ENOENT)
        if error:  # It is damage only if the bytes are wrong on a second reading too.
            return self.load(numbers, mend=False) if mend else Loaded(loaded, error)
        if first := int(np.argmax(files == culprit)):
            before = self.load(numbers[:first], cursors)
            if before.error:
                return before
        failure: Exception = OSError(code, os.strerror(code), index.file.path)
        if not code:
            failure = changed = Replaced.at(index.file.path)
            changed.record, changed.offset = int(records[first]), int(starts[first])
        return Loaded(before.block if first else Items([]), failure)

    def _late_damage(
        self, file: int, record: int, start: int, size: int, status: int
    ) -> LateDamage:
        cause = framing.CAUSES.get(status, framing.CAUSES[framing.BAD_LENGTH])
        cause += ", though it held when the file was indexed"
        path = self._files.indexes[file].file.path
        error = LateDamage(cause, path=path, record=record, offset=start)
        error.damage = Damage(path, record, start, start + size, cause)
        return error

    def _read_elsewhere(
        self, data: Bytes, files: Ints, starts: Ints, offsets: Ints, kept: Cursors | None
    ) -> None:
        def fill(span: tuple[FileIndex, Ints]) -> None:
            index, rows = span
            base, begins, stops = int(starts[rows[0]]), starts[rows], ends[rows]
            source = (kept or own).read(index, base, int(stops[-1]))
            _scatter(source, begins - base, stops - base, data, offsets[rows])

        ends, spans = starts + np.diff(offsets), list[tuple[FileIndex, Ints]]()
        for number in self.elsewhere.intersection(np.unique(files).tolist()):
            rows, index = np.flatnonzero(files == number), self._files.indexes[number]
            rows = rows[np.argsort(starts[rows], kind="stable")]
            begins, gap = starts[rows], _PLAIN_GAP if index.codec == "none" else _PACKED_GAP
            far = begins[1:] - ends[rows[:-1]] > gap
            apart = np.flatnonzero(far | np.diff((begins - begins[0]) // _LONGEST_SPAN)) + 1
            spans += [(index, part) for part in np.split(rows, apart)]
        # Kept cursors and inflaters go on from where they stopped, so they take spans in turn.
        at_once = [] if kept or self._files.compressed else [index.file for index, _ in spans]
        with closing(Cursors()) as own:
            each(fill, spans, at_once)


class Maps:
    """The files that one pass has mapped to gather scattered records. See kernel/mapped.h."""

    def __init__(self) -> None:
        self._mapped: dict[View, View] = {}
        self._bytes, self._files = _MAPPED_BYTES, _MAPPED_FILES
        self._lock = threading.Lock()

    def of(self, view: View) -> View:
        """Return a view that reads the same files through maps, if there is room for them."""
        with self._lock:
            fits = view.nbytes <= self._bytes and view.file_count <= self._files
            if fits and view not in self._mapped and len(self._mapped) < _MAPPED_VIEWS:
                mapped = self._mapped[view] = copy.copy(view)
                mapped.maps = _kernel.MappedFiles()
                self._bytes -= view.nbytes
                self._files -= view.file_count
            return self._mapped.get(view, view)

    def close(self) -> None:
        with self._lock:
            for view in self._mapped.values():
                view.maps = None


def _scatter(source: Bytes, starts: Ints, ends: Ints, target: Bytes, places: Ints) -> None:
    shifts = places - starts
    apart = np.flatnonzero((shifts[1:] != shifts[:-1]) | (starts[1:] != ends[:-1])) + 1
    firsts, lasts = np.append(0, apart), np.append(apart, len(starts)) - 1
    spans = zip(starts[firsts].tolist(), ends[lasts].tolist(), shifts[firsts].tolist(), strict=True)
    for start, end, shift in spans:
        target[start + shift : end + shift] = source[start:end]


class _Cursor:
    """Reads a file's unpacked bytes, going on from where it stopped if that is the nearest way."""

    def __init__(self, index: FileIndex, sequential: bool) -> None:
        self._index = index
        self._sequential = sequential or not _seekable(index)
        self._reader = index.file.open(sequential=self._sequential)
        self._pieces: Pieces | None = None
        self._rest: Bytes = np.empty(0, np.uint8)
        self._offset = 0

    def read(self, start: int, end: int) -> Bytes:
        index = self._index
        if index.codec == "none":
            return self._reader.read(start, end - start)
        anchor = index.anchor_before(start)
        at_once = not (self._sequential or index.file.is_local)
        if at_once or self._pieces is None or not anchor.offset <= self._offset <= start:
            reader = self._members(anchor.position, end) if at_once else self._reader
            self._pieces = unpacking.pieces(reader, index.codec, anchor, start)
            self._rest, self._offset = self._rest[:0], start
        parts: list[Bytes] = []
        while self._offset < end:
            if not len(self._rest):
                piece = next(self._pieces, None)
                if piece is None:  # The missing bytes will fail their checksums.
                    return _kernel.join([*parts, bytes(end - max(start, self._offset))])
                self._rest = piece.data if isinstance(piece, UnpackedPiece) else self._rest
            used, self._rest = np.split(self._rest, [end - self._offset])
            if self._offset + len(used) > start:
                parts.append(used[max(0, start - self._offset) :])
            self._offset += len(used)
        return parts[0] if len(parts) == 1 else _kernel.join(parts)

    def _members(self, position: int, end: int) -> downloads.Excerpt:
        """Fetch, by one request, the members from `position` up to the unpacked byte `end`."""
        anchors = self._index.anchors
        after = anchors[np.searchsorted(anchors[:, 1], end) :, 0]
        stop = int(after[0]) if len(after) else self._reader.size
        return downloads.Excerpt(self._reader.read(position, stop - position), position)

    def close(self) -> None:
        if self._pieces is not None:
            self._pieces.close()
        self._reader.close()


class Cursors:
    """The files that were read last, still open where their reading stopped."""

    def __init__(self, sequential: bool = False) -> None:
        self._sequential = sequential
        self._idle: list[tuple[FileIndex, _Cursor]] = []
        self._lock = threading.Lock()

    def read(self, index: FileIndex, start: int, end: int) -> Bytes:
        with self._lock:
            at = next((i for i, (key, _) in enumerate(self._idle) if key is index), None)
            cursor = None if at is None else self._idle.pop(at)[1]
        cursor = cursor or _Cursor(index, self._sequential)
        try:
            data = cursor.read(start, end)
        except BaseException:
            cursor.close()
            raise
        with self._lock:
            self._idle.append((index, cursor))
            surplus = self._idle.pop(0)[1] if len(self._idle) > _OPEN_CURSORS else None
        if surplus:
            surplus.close()
        return data

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[1].close()
