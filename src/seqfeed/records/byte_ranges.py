"""Dividing a plain TFRecord file among readers who do not talk to each other.

The format has no marks between records, and a payload may hold valid frames. So a cut is guessed,
by a rule that the readers on both sides of it apply alike, and then proved: the first reader starts
at byte 0, and frames that lead from a true cut exactly to the next one make that true as well.
A reader whose frames do not lead there turns to the file's index.
"""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass

import numpy as np

from seqfeed import _kernel, limits
from seqfeed.arrays import origins
from seqfeed.arrays.blocks import Records
from seqfeed.errors import DamageError, DataError
from seqfeed.records import framing
from seqfeed.records.index import open_index
from seqfeed.storage.files import ByteReader, File

#: A guess is a header from which valid frames go on for this long.
EVIDENCE_BYTES = 64 << 10
_LONGEST_STEP = 16 << 20


@dataclass(frozen=True)
class ByteRange:
    """The records that start in about the `number`th of `count` equal parts of a file."""

    file: File
    number: int
    count: int

    def read(self) -> Records:
        """Return the records, with both checksums verified. Their origins count from the first."""
        with closing(self.file.open(sequential=False)) as reader:
            start, stop = self._guess(reader, self.number), self._guess(reader, self.number + 1)
            records = self._between(reader, start, stop)
            return self._by_index(reader, start, stop) if records is None else records

    def _guess(self, reader: ByteReader, number: int) -> int:
        return _first_frame(reader, reader.size * number // self.count) if number else 0

    def _between(self, reader: ByteReader, start: int, stop: int) -> Records | None:
        data = reader.read(start, max(0, stop - start))
        starts, ends, scanned, _, _ = _kernel.scan_frames(data, limits.record_bytes)
        if scanned != stop - start:
            return None
        path, offsets = origins.path_number(self.file.path), starts + start - framing.HEADER_BYTES
        where = origins.make(len(starts), path, np.arange(len(starts)), offsets)
        return Records(data, starts, ends, where)

    def _by_index(self, reader: ByteReader, start: int, stop: int) -> Records:
        """Move each guess up to a true cut. If the file is damaged, the index says where."""
        index = open_index(self.file, skip=False)
        cuts = np.append(index.starts, index.size)
        true_start, true_stop = cuts[np.searchsorted(cuts, [start, stop])].tolist()
        if start > stop or (true_stop != stop and self._next_is_misled(reader, stop)):
            raise DataError(
                "a record here holds so many valid frames that the file cannot be divided by "
                "ranges. Pass split_bytes=None to read each file whole.",
                path=self.file.path,
                offset=int(cuts[np.searchsorted(cuts, stop) - 1]),
            )
        records = self._between(reader, true_start, true_stop)
        if records is None:
            cause = f"the file is damaged before byte {true_stop}, though it was whole when indexed"
            raise DamageError(cause, path=self.file.path, offset=true_start)
        return records

    def _next_is_misled(self, reader: ByteReader, false_cut: int) -> bool:
        """Tell whether the next reader finds nothing wrong, since its range is all one payload."""
        return self._between(reader, false_cut, self._guess(reader, self.number + 2)) is not None


def _first_frame(reader: ByteReader, position: int) -> int:
    """Return the first place from `position` on that looks like a record's start, or the end."""
    step = EVIDENCE_BYTES
    while position < reader.size:
        data, at = reader.read(position, step + EVIDENCE_BYTES), 0
        while (at := at + _kernel.find_header(data[at:], limits.record_bytes)) < step:
            if len(data) - at < framing.HEADER_BYTES:
                break
            evidence = data[at : at + EVIDENCE_BYTES]
            _, _, scanned, status, _ = _kernel.scan_frames(evidence, limits.record_bytes)
            goes_on = status == framing.INCOMPLETE and len(evidence) == EVIDENCE_BYTES
            if goes_on or scanned == len(evidence):
                return position + at
            at += max(1, scanned)
        position, step = position + step, min(2 * step, _LONGEST_STEP)
    return reader.size
