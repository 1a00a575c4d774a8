"""From records to the bytes of a TFRecord file."""

from __future__ import annotations

from collections import deque
from functools import partial
from typing import BinaryIO

import numpy as np
from isal import isal_zlib

from seqfeed import _kernel
from seqfeed.arrays.blocks import Records
from seqfeed.arrays.offsets import Bytes
from seqfeed.records import gzip_members
from seqfeed.storage import suffixes
from seqfeed.storage.compression import Codec, codec_named
from seqfeed.workers import INLINE, Task, Workers

_LEVEL = 2  # Of ISA-L's 0 to 3.
_ALL_HELD_BYTES = 256 << 20  # What all the shards of one write may hold back to compress.


def codec_for(path: str, chosen: str | None = "auto") -> Codec:
    """Return the compression that the user has chosen, or that the file's suffix stands for."""
    if chosen != "auto":
        return codec_named(chosen)
    packing = suffixes.of(path).packing
    return "gzip" if packing == "gzip" else "zlib" if packing == "zlib" else "none"


class FrameWriter:
    """Frames and compresses records into a stream, which stays the caller's to close.

    The bytes do not depend on how the records were divided among calls of `write`. `shards`
    is the number of such writers that share the memory and the workers.
    """

    def __init__(
        self, stream: BinaryIO, codec: Codec, workers: Workers = INLINE, shards: int = 1
    ) -> None:
        self._member_bytes = min(gzip_members.MEMBER_BYTES, _ALL_HELD_BYTES // shards)
        self._waiting = -(-(workers.count - 1) // shards)
        self._stream, self._codec, self._workers = stream, codec, workers
        self._deflater = isal_zlib.compressobj(_LEVEL) if codec == "zlib" else None
        self._held: list[Bytes] = []
        self._held_bytes = self._offset = 0
        self._packing: deque[Task[bytes]] = deque()

    def write(self, records: Records) -> None:
        data, bounds = _kernel.write_frames(records.data, records.starts, records.ends)
        if self._codec == "none":
            self._stream.write(data.data)
            return
        start = 0
        while self._held_bytes + len(data) - start >= self._member_bytes:
            end = bounds[np.searchsorted(bounds, start + self._member_bytes - self._held_bytes)]
            self._held.append(data[start:end])
            self._pack(last=False)
            start = int(end)
        self._held.append(data[start:].copy() if start else data)
        self._held_bytes += len(data) - start
        self._drain(keep=self._waiting)

    def flush(self) -> None:
        """Put every record written so far into the stream."""
        if self._held_bytes:
            self._pack(last=False)
        self._drain(keep=0)
        if self._deflater:
            self._stream.write(self._deflater.flush(isal_zlib.Z_SYNC_FLUSH))
        self._stream.flush()

    def finish(self) -> None:
        if self._codec != "none":
            self._pack(last=True)
            self._drain(keep=0)
        if self._deflater:
            self._stream.write(self._deflater.flush())

    def _pack(self, last: bool) -> None:
        data = _kernel.join(self._held)
        if self._deflater:
            self._stream.write(self._deflater.compress(data.data))
        else:
            pack = partial(gzip_members.pack, data, self._offset, last, _LEVEL)
            self._packing.append(self._workers.submit(pack))
            self._drain(keep=self._workers.count + 1)
        self._held, self._held_bytes, self._offset = [], 0, self._offset + len(data)

    def _drain(self, keep: int) -> None:
        while len(self._packing) > keep:
            self._stream.write(self._packing.popleft().result())
