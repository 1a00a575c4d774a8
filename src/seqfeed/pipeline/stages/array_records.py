"""ArrayRecord files, read by position through the array-record package."""

from __future__ import annotations

import os
import threading
from collections import OrderedDict
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays import origins
from seqfeed.arrays.blocks import Block, Columns, Loaded, LoadedBlock, Records
from seqfeed.arrays.offsets import Ints
from seqfeed.arrays.strings import Strings
from seqfeed.errors import DamageError
from seqfeed.extras import require
from seqfeed.pipeline.engine.chunks import State, Stream
from seqfeed.pipeline.engine.first_failure import whole_blocks
from seqfeed.pipeline.engine.lazy_blocks import Refs
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.stage import by_position
from seqfeed.pipeline.stages.counted_files import miscounted
from seqfeed.pipeline.stages.file_sources import FileSource
from seqfeed.records import index, unpacked_copies
from seqfeed.storage import cache_folder, digests
from seqfeed.storage.downloads import RANGE_BYTES
from seqfeed.storage.files import File
from seqfeed.workers import Once

_OPEN_FILES = 128


@dataclass(frozen=True, eq=False)
class ArrayRecords(FileSource):
    """Its state is the number of records delivered."""

    name = "read_array_records"
    #: The records in each file, if metadata promises them.
    lengths: tuple[int, ...] | None = None
    _firsts: Once[Ints] = field(default_factory=Once, init=False)

    def firsts(self) -> Ints:
        def count(file: File) -> int:
            with closing(_Reader(file)) as reader:
                return reader.count

        lengths = map(count, self.files) if self.lengths is None else self.lengths
        return self._firsts.get(lambda: offset_math.from_lengths(list(lengths)))

    def size(self, run: Run) -> int:
        return int(self.firsts()[-1])

    @property
    def addressable(self) -> bool:
        return True

    def stream(self, run: Run, state: State) -> Stream:
        return by_position(self, run, state)

    def fetch(self, run: Run, positions: Ints) -> Block:
        return Refs(
            run.session.resource(self, partial(_Store, self.files, self.firsts())), positions
        )


class _Store:
    fragile = False

    def __init__(self, files: tuple[File, ...], firsts: Ints) -> None:
        self._files, self._firsts = files, firsts
        self._paths = np.array([origins.path_number(file.path) for file in files])
        self.element_bytes = sum(file.size() for file in files) // max(1, int(firsts[-1])) + 64
        self._idle: OrderedDict[int, _Reader] = OrderedDict()
        self._lock = threading.Lock()

    def load(self, numbers: Ints) -> Loaded:
        return whole_blocks(self._read, Columns(numbers, len(numbers)))

    def _read(self, wanted: LoadedBlock) -> Records:
        numbers: Ints = wanted.columns()
        files = np.searchsorted(self._firsts, numbers, "right") - 1
        records, order = numbers - self._firsts[files], np.argsort(numbers, kind="stable")
        payloads: list[bytes] = []
        for rows in (
            np.split(order, np.flatnonzero(np.diff(files[order])) + 1) if len(order) else ()
        ):
            payloads += self._from_file(int(files[rows[0]]), records[rows].tolist())
        block = Records.of(Columns(Strings.from_list(payloads), len(payloads))).take(
            order.argsort()
        )
        block.origins = origins.make(len(numbers), self._paths[files], records)
        return block

    def _from_file(self, number: int, records: list[int]) -> list[bytes]:
        with self._lock:  # A reader serves one thread at a time.
            reader = self._idle.pop(number, None)
        reader = reader or _Reader(self._files[number])
        try:
            if reader.count != (promised := int(self._firsts[number + 1] - self._firsts[number])):
                raise miscounted(self._files[number], promised, reader.count)
            payloads = reader.read(records)
        except BaseException:
            reader.close()
            raise
        with self._lock:
            spare = self._idle.pop(number, None)
            self._idle[number] = reader
            if len(self._idle) > _OPEN_FILES:
                spare = self._idle.popitem(last=False)[1]
        if spare:
            spare.close()
        return payloads

    def close(self) -> None:
        while self._idle:
            self._idle.popitem()[1].close()


class _Reader:
    def __init__(self, file: File) -> None:
        module = require("array_record.python.array_record_module", "array-record")
        options = "readahead_buffer_size:0,max_parallelism:0"  # Our own pool has the threads.
        self._path, location = file.path, _on_disk(file)
        try:
            self._reader: Any = module.ArrayRecordReader(
                location, options, file_reader_buffer_size=32768
            )
            if not self._reader.ok():
                self._reader.close()  # This raises the reason.
        except RuntimeError as error:
            raise self._damage(error) from None
        self.count: int = self._reader.num_records()

    def read(self, records: list[int]) -> list[bytes]:
        try:
            payloads: list[bytes] = self._reader.read(records)
        except RuntimeError as error:
            raise self._damage(error, records[0]) from None
        return payloads

    def _damage(self, error: Exception, record: int | None = None) -> DamageError:
        cause = f"the ArrayRecord file is cut or damaged, or is plain Riegeli ({error})"
        return DamageError(cause, path=self._path, record=record)

    def close(self) -> None:
        with suppress(RuntimeError):  # It repeats the error of a read.
            self._reader.close()


def _on_disk(file: File) -> str:
    """Return a local path. The package opens nothing else, so a URL is copied into the cache."""
    if file.is_local:
        file.open(sequential=False).close()  # Raises if it is missing or has been replaced.
        return file.location
    version = digests.of(repr(file.fingerprint()).encode())
    path = index.cache_path(file, f"-{version}{unpacked_copies.SUFFIX}")

    def download(stream: BinaryIO) -> None:
        with closing(file.open()) as reader:
            for start in range(0, reader.size, RANGE_BYTES):
                stream.write(reader.read(start, RANGE_BYTES).data)
        stream.flush()
        os.fsync(stream.fileno())

    return str(cache_folder.open_or_build(path, lambda: path if path.is_file() else None, download))
