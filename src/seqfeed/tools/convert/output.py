"""Writing each format. Rows go to the shards in turn, and all the files appear or none."""

from __future__ import annotations

import bz2
import lzma
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
from isal import igzip

from seqfeed.arrays.blocks import Records
from seqfeed.extras import require
from seqfeed.io.write import Writer, write_records
from seqfeed.storage.files import File, StorageOptions
from seqfeed.storage.publish import publishing_all

_HELD_BYTES = 64 << 20  # For Parquet's row groups, in all shards together.

# Each of these formats lets compressed pieces simply follow each other.
_PACKERS: dict[str, Callable[[bytes], bytes]] = {
    "none": bytes,
    "gzip": lambda data: igzip.compress(data, 2, mtime=0),
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zstd": lambda data: require("pyarrow", "tables").compress(data, "zstd", asbytes=True),
}
COMPRESSIONS = {
    "tfrecord": ("none", "gzip", "zlib"),
    "parquet": ("zstd", "none", "snappy", "gzip", "lz4", "brotli"),
    **dict.fromkeys(("jsonl", "csv", "tsv"), tuple(_PACKERS)),
}


@dataclass(frozen=True)
class Sink:
    """Each method returns the number of rows that it wrote."""

    name: str
    paths: list[str]
    compression: str
    storage_options: StorageOptions

    def records(self, blocks: Iterable[Records]) -> int:
        options: Any = {"compression": self.compression, "storage_options": self.storage_options}
        count = 0
        with Writer(self.name, shards=len(self.paths), **options) as writer:
            for block in filter(len, blocks):
                write_records(writer, block)
                count += len(block)
        return count

    def text(self, parts: Iterable[Any], spell: Callable[[Any], bytes], header: bytes = b"") -> int:
        pack, count = _PACKERS[self.compression], 0
        with self._streams() as streams:
            for stream in streams:
                stream.write(pack(header))
            for part in parts:
                for shard, share in self._dealt(part, count):
                    streams[shard].write(pack(spell(share)))
                count += len(part)
        return count

    def parquet(self, schema: Any, tables: Iterable[Any]) -> int:
        pa, parquet = require("pyarrow", "tables"), require("pyarrow.parquet", "tables")
        options = {"compression": self.compression, "write_page_checksum": True}
        held: list[Any] = []
        count = size = 0
        with self._streams() as streams, ExitStack() as stack:
            writers = [
                stack.enter_context(parquet.ParquetWriter(s, schema, **options)) for s in streams
            ]

            def flush() -> int:
                table = pa.concat_tables(held)
                held.clear()
                for shard, share in self._dealt(table, count):
                    writers[shard].write_table(share)
                return len(table)

            for table in tables:
                held.append(table)
                if (size := size + table.nbytes) >= _HELD_BYTES:
                    count, size = count + flush(), 0
            return count + (flush() if held else 0)

    def _dealt(self, part: Any, first: int) -> Iterator[tuple[int, Any]]:
        width = len(self.paths)
        for turn in range(min(width, len(part))):
            share = part if width == 1 else part.take(np.arange(turn, len(part), width))
            yield (first + turn) % width, share

    def _streams(self) -> AbstractContextManager[list[BinaryIO]]:
        return publishing_all([File.at(path, self.storage_options) for path in self.paths])
