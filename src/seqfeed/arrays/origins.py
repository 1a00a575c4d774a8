"""Where rows came from, so that an error at any later stage can name the file and the record.

Origins are an array [rows, 3]: a number that stands for the path, the record, and its byte.
Before a split by content they may have a fourth column; see pipeline/stages/record_hashes.py.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from seqfeed.arrays.offsets import Ints
from seqfeed.errors import DataError

NO_FILE = -1  #: The path number of rows from memory, whose record is their position.

_counter = itertools.count()
_numbers: dict[str, int] = {}
_paths: dict[int, str | None] = {NO_FILE: None}


def path_number(path: str) -> int:
    """Return the number that stands for a path in this process."""
    if path not in _numbers:
        number = next(_counter)
        _paths[number] = path
        _numbers[path] = number
    return _numbers[path]


def make(count: int, paths: ArrayLike, records: ArrayLike, offsets: ArrayLike = -1) -> Ints:
    """Return origins from path numbers, record numbers and bytes (-1 where unknown)."""
    table = np.empty((3, count), np.int64)
    table[0], table[1], table[2] = paths, records, offsets
    return table.T


@dataclass(frozen=True, slots=True)
class Stretches:
    """The origins of runs of consecutive records, as long as nobody has asked for their array."""

    #: For each run, the path number, the first record, and the byte of every record.
    parts: list[tuple[int, int, Ints]]

    def __len__(self) -> int:
        return sum(len(offsets) for _, _, offsets in self.parts)

    def __getitem__(self, rows: slice) -> Stretches | Ints:
        (start, stop, step), kept = rows.indices(len(self)), []
        if step != 1:
            return self.array()[rows]
        for path, first, offsets in self.parts:
            if len(part := offsets[max(0, start) : max(0, stop)]):
                kept.append((path, first + max(0, start), part))
            start, stop = start - len(offsets), stop - len(offsets)
        return Stretches(kept)

    def array(self) -> Ints:
        table, row = np.empty((3, len(self)), np.int64).T, 0
        for path, first, offsets in self.parts:
            part, row = table[row : row + len(offsets)].T, row + len(offsets)
            part[0], part[1], part[2] = path, np.arange(first, first + len(offsets)), offsets
        return table


def blame(error: Exception, origins: Ints | None, row: int) -> Exception:
    """Return the error, now naming where the row came from unless it already names a file."""
    if origins is None or row >= len(origins) or origins[row, 1] < 0:
        return error
    path, record, offset = origins[row, :3].tolist()
    place = _paths[path], record, offset if offset >= 0 else None
    if not isinstance(error, DataError):
        note = str(DataError("raised for this element", path=place[0], record=record))
        if note not in getattr(error, "__notes__", ()):
            error.add_note(note)
    elif error.path is None:
        error.path, error.record, error.offset = place
    return error
