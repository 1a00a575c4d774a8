"""Many small files at a time, since opening each on its own costs far more than its records."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from seqfeed import _kernel, limits
from seqfeed.arrays import origins
from seqfeed.arrays.blocks import Records
from seqfeed.arrays.offsets import Ints
from seqfeed.records.framing import FRAME_BYTES, HEADER_BYTES
from seqfeed.storage import compression, local_reader
from seqfeed.storage.files import File


class Bundle(NamedTuple):
    files: int  #: How many were read.
    records: Records
    #: For each record: which of the files has it, and the offset and record count there after it.
    after: Ints


def read(files: Sequence[File]) -> Bundle:
    """Read the leading files for as long as they are local, small, plain and undamaged."""
    found = [
        local_reader.for_kernel(f.location, f.found) for f in takewhile(lambda f: f.is_local, files)
    ]
    piece = compression.PIECE_BYTES
    data, edges = _kernel.read_small_files(found, piece // 8, piece)
    starts, ends, _, _, _ = _kernel.scan_frames(data, limits.record_bytes)
    # The files lie end to end, so each is whole if its end is also that of a frame.
    bounds = np.append(0, ends + (FRAME_BYTES - HEADER_BYTES))
    firsts = np.minimum(np.searchsorted(bounds, edges), len(ends))
    count = int(np.append(bounds[firsts] == edges, False).argmin()) - 1
    total = int(firsts[count])
    owners = np.repeat(np.arange(count), np.diff(firsts[: count + 1]))
    numbers, bases = np.arange(total) - firsts[owners], edges[owners]
    names = np.array([origins.path_number(file.path) for file in files[:count]], np.int64)
    where = origins.make(total, names[owners], numbers, bounds[:total] - bases)
    after = np.stack([owners, bounds[1 : total + 1] - bases, numbers + 1], axis=1)
    return Bundle(count, Records(data, starts[:total], ends[:total], where), after)
