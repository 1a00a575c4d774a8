"""Where rows came from, so that an error at any later stage can name the file and the record.

Origins are an array [rows, 3]: a number that stands for the path, the record, and its byte.
"""

from __future__ import annotations

import itertools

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


def blame(error: Exception, origins: Ints | None, row: int) -> Exception:
    """Return the error, now naming where the row came from unless it already names a file."""
    if origins is None or row >= len(origins):
        return error
    path, record, offset = origins[row].tolist()
    place = _paths[path], record, offset if offset >= 0 else None
    if not isinstance(error, DataError):
        note = str(DataError("raised for this element", path=place[0], record=record))
        if note not in getattr(error, "__notes__", ()):
            error.add_note(note)
    elif error.path is None:
        error.path, error.record, error.offset = place
    return error
