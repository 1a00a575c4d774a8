"""Plain local files, which the kernel reads and checks for as long as nothing is amiss."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from itertools import accumulate, takewhile
from typing import Any, NamedTuple

import numpy as np

from seqfeed import _kernel, limits
from seqfeed.arrays import origins
from seqfeed.arrays.blocks import Records
from seqfeed.arrays.offsets import Ints
from seqfeed.records import unpacking
from seqfeed.records.framing import Place
from seqfeed.storage import compression
from seqfeed.storage.files import File
from seqfeed.storage.local_reader import Replaced
from seqfeed.workers import Workers

# Files are given to the kernel in growing numbers, so that few are prepared in vain.
_FIRST_FILES, _MOST_FILES = 64, 4096


class Places(NamedTuple):
    """Where some consecutive records lie: the rest of a file from `record` on, then later files."""

    file: int
    record: int
    counts: list[int]  #: Of the records in each of these files.
    bounds: Ints  #: For each file: where each frame starts, and where the last ends.

    def after(self, count: int) -> tuple[int, Place]:
        """Return the file of the `count`th record, and the place after that."""
        ends = [0, *accumulate(self.counts)]
        later = bisect_left(ends, count) - 1
        return self._place(later, count - ends[later], count + later)

    def end(self) -> tuple[int, Place]:
        return self._place(len(self.counts) - 1, self.counts[-1], -1)

    def _place(self, later: int, count: int, bound: int) -> tuple[int, Place]:
        record = count if later else self.record + count
        return self.file + later, Place(offset=int(self.bounds[bound]), record=record)

    def origins(self, files: Sequence[File]) -> Ints | origins.Stretches:
        counts = self.counts
        paths = [origins.path_number(f.path) for f in files[self.file : self.file + len(counts)]]
        if len(counts) == 1:
            return origins.Stretches([(paths[0], self.record, self.bounds[:-1])])
        ends = np.cumsum(counts)
        records = np.arange(ends[-1]) - np.repeat(np.append(-self.record, ends[:-1]), counts)
        offsets = np.delete(self.bounds, ends + np.arange(len(counts)))
        return origins.make(len(records), np.repeat(paths, counts), records, offsets)


def read(
    files: Sequence[File], number: int, place: Place, workers: Workers
) -> Generator[tuple[Records, Places], None, tuple[int, Place]]:
    """Yield the records from a place in one of the files on, and return where that has stopped.

    It stops at the end, or at what only `framing.read` can deal with.
    """
    count = _FIRST_FILES
    while True:
        coming = _pinned(files[number : number + count])
        found: list[Any] = list(takewhile(bool, map(File.for_kernel, coming)))
        if not found or (place.offset and not _is_plain_there(coming[0], place.offset)):
            return number, place
        sizes = place.offset, compression.PIECE_BYTES * 4 // 3, limits.record_bytes
        reached = number
        with closing(_kernel.ReadQueue(workers.crew, found, *sizes)) as queue:
            while piece := workers.take(queue):
                data, starts, ends, bounds, first, counts, stops = piece
                record = place.record if number + first == reached else 0
                places = Places(number + first, record, counts, bounds)
                if len(starts):
                    yield Records(data, starts, ends, places.origins(files)), places
                reached, place = places.end()
                if stops:
                    if place.offset:
                        _require_unchanged(coming[reached - number], place)
                    return reached, place
                del piece, data
        number, place, count = number + len(found), Place(), min(8 * count, _MOST_FILES)


def _require_unchanged(file: File, place: Place) -> None:
    """No other version of a file may be read on from the middle."""
    try:
        file.open().close()
    except Replaced as error:
        error.record, error.offset = place.record, place.offset
        raise


def _pinned(files: Sequence[File]) -> list[File]:
    pinned = []
    with suppress(OSError):  # It is raised when that file's turn has come.
        for file in files:
            if not file.is_local:
                break
            pinned.append(file if file.found else file.pinned())
    return pinned


def _is_plain_there(file: File, offset: int) -> bool:
    """Frames at that byte would not prove it, since gzip may store them as they are."""
    return offset <= file.size() and unpacking.of_file(file) == "none"
