"""Files whose reading advances a progress bar."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from typing import Any

from seqfeed.arrays.offsets import Bytes
from seqfeed.io.progress import progress_bar
from seqfeed.storage.files import ByteReader, File


@contextmanager
def watching(label: str, files: Sequence[File], shown: bool) -> Iterator[tuple[File, ...]]:
    """Give the same files, but reading them advances a bar."""

    def total() -> int | None:
        try:
            return sum(file.size() for file in files)
        except OSError:  # The work itself reports it.
            return None

    with progress_bar(label, total, shown, "bytes") as advance:
        yield tuple(_Watched.of(file, advance) if shown else file for file in files)


class _Meter:
    """How much of a file has been read. Opening it again, or reading twice, adds nothing."""

    def __init__(self, advance: Callable[[int], None]) -> None:
        self._advance, self._reached = advance, 0

    def reach(self, amount: int) -> None:
        if amount > self._reached:
            before, self._reached = self._reached, amount
            self._advance(amount - before)


@dataclass(unsafe_hash=True)
class _Watched(File):
    meter: Any = field(default=None, compare=False)

    @staticmethod
    def of(file: File, advance: Callable[[int], None]) -> File:
        given = {each.name: getattr(file, each.name) for each in fields(File)}
        return _Watched(**given, meter=_Meter(advance))

    def for_kernel(self) -> None:
        return None

    def open(self, **options: Any) -> ByteReader:
        return _WatchedReader(super().open(**options), self.meter)


class _WatchedReader:
    def __init__(self, reader: ByteReader, meter: _Meter) -> None:
        self._reader, self._meter, self._read = reader, meter, 0
        self.size, self.stamp = reader.size, reader.stamp

    def read(self, start: int, count: int) -> Bytes:
        data = self._reader.read(start, count)
        self._read += len(data)
        self._meter.reach(min(self._read, self.size))
        return data

    def close(self) -> None:
        self._reader.close()
