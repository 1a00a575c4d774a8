"""The rows of one Parquet file, in batches that stay small however well the file is compressed."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from seqfeed.arrays import arrow
from seqfeed.arrays.arrow import pa, pc
from seqfeed.errors import DamageError, blaming
from seqfeed.extras import require
from seqfeed.storage.files import File
from seqfeed.tables import byte_streams
from seqfeed.tables.text_pieces import PIECE_BYTES

parquet = require("pyarrow.parquet", "tables")

_MOST_ROWS = 16384
_MOST_BYTES = 16 << 20  # Of a batch in which every text is as long as the longest.
_FETCHED_BYTES = 64 << 20  # Of row groups that one request fetches whole.
_REQUEST_BYTES = 1 << 20  # What could be fetched in the time that another request takes.


@contextlib.contextmanager
def opened(file: File, int96_unit: str) -> Iterator[RowGroups]:
    with blaming(file.path), byte_streams.Stream(file.open(sequential=False)) as stream:
        try:
            yield RowGroups(stream, file.is_local, int96_unit)
        except (pa.ArrowException, OSError) as error:
            if not byte_streams.is_damage(error):
                raise
            raise DamageError(f"this is not a whole Parquet file: {error}") from error


class RowGroups:
    def __init__(self, stream: byte_streams.Stream, is_local: bool, int96_unit: str) -> None:
        self._stream, self._is_local, self._unit = stream, is_local, int96_unit
        self._metadata: Any = None
        self._file = self._open()
        self._metadata, self.schema = self._file.metadata, self._file.schema_arrow
        # Each column's innermost values are columns of the file, in this order.
        paths = self._file.reader.column_paths
        self._leaves = [(path[0], self._file.schema.column(at)) for at, path in enumerate(paths)]

    def _open(self, unit: str | None = None, **options: Any) -> Any:
        return parquet.ParquetFile(
            self._stream,
            metadata=self._metadata,
            buffer_size=PIECE_BYTES if self._is_local else 8 * PIECE_BYTES,  # For each column.
            pre_buffer=False,
            page_checksum_verification=True,
            coerce_int96_timestamp_unit=unit or self._unit,
            **options,
        )

    def with_nulls(self) -> set[str]:
        """Return the columns that the file does not vouch for."""
        return {
            name
            for group in range(self._metadata.num_row_groups)
            for name, _, chunk in self._chunks(group, self.schema.names)
            if not chunk.statistics or chunk.statistics.null_count != 0
        }

    def int96_columns(self, columns: Sequence[str]) -> list[str]:
        found = {name for name, leaf in self._leaves if leaf.physical_type == "INT96"}
        return [name for name in columns if name in found]

    def batches(self, columns: Sequence[str], other_unit: str) -> Iterator[tuple[Any, Any]]:
        """Yield each batch, together with its INT96 columns in another unit."""
        times = self.int96_columns(columns)
        other = self._open(other_unit) if times else None
        for groups, rows in self._runs(columns):
            batches = self._file.iter_batches(rows, groups, list(columns), use_threads=False)
            again = other and other.iter_batches(rows, groups, times, use_threads=False)
            for batch in batches:
                yield batch, again and next(again)

    def _chunks(self, group: int, columns: Sequence[str]) -> list[tuple[str, Any, Any]]:
        found, wanted = self._metadata.row_group(group), set(columns)
        leaves = enumerate(self._leaves)
        return [(name, leaf, found.column(at)) for at, (name, leaf) in leaves if name in wanted]

    def _runs(self, columns: Sequence[str]) -> Iterator[tuple[list[int], int]]:
        """Yield row groups to read together, and how many of their rows make a batch."""
        small: list[int] = []
        held = held_rows = 0
        for group in range(self._metadata.num_row_groups):
            rows, chunks = self._metadata.row_group(group).num_rows, self._chunks(group, columns)
            stored = sum(chunk.total_uncompressed_size for *_, chunk in chunks)
            # No text is longer than its whole column.
            most = sum(_size(leaf, c, c.total_uncompressed_size) for _, leaf, c in chunks)
            if small and (held + most > _MOST_BYTES or held_rows + rows > _MOST_ROWS):
                yield self._fetched(small, columns), _MOST_ROWS
                small, held, held_rows = [], 0, 0
            if most <= _MOST_BYTES:
                small, held, held_rows = [*small, group], held + most, held_rows + rows
                continue
            self._fetched([group], columns)
            most = sum(_size(leaf, c, self._longest(group, leaf, c)) for _, leaf, c in chunks)
            share = min(PIECE_BYTES / max(stored, 1), _MOST_BYTES / max(most, 1))
            yield [group], min(max(int(rows * share), 1), _MOST_ROWS)
        if small:
            yield self._fetched(small, columns), _MOST_ROWS

    def _longest(self, group: int, leaf: Any, chunk: Any) -> int:
        """Return the length of the longest text that a column stores once and may repeat."""
        encodings = " ".join(chunk.encodings)
        by_prefix = "DELTA_BYTE_ARRAY" in encodings  # Its first rows have to speak for the rest.
        if leaf.physical_type != "BYTE_ARRAY" or not (by_prefix or "DICTIONARY" in encodings):
            return 0
        file = self._file if "DELTA" in encodings else self._open(read_dictionary=[leaf.path])
        longest = 0

        def measure(_: str, values: Any) -> Any:
            nonlocal longest
            texts = values.dictionary if pa.types.is_dictionary(values.type) else values
            if arrow.is_text(texts.type):
                longest = max(
                    longest, pc.max(pc.binary_length(arrow.large_text(texts))).as_py() or 0
                )
            return values

        # The dictionary comes whole with the first value, which many nulls may precede.
        cost = chunk.total_uncompressed_size + 8 * chunk.num_values
        rows = self._metadata.row_group(group).num_rows * PIECE_BYTES // (8 * cost)
        rows = 16 if by_prefix else max(rows, 1)
        for batch in file.iter_batches(rows, [group], [leaf.path], use_threads=False):
            arrow.map_table(measure, batch, coded=True)
            if longest or by_prefix:
                break
        return int(longest)

    def _fetched(self, groups: list[int], columns: Sequence[str]) -> list[int]:
        """Fetch the columns of a URL's row groups in one request, where that saves time."""
        chunks = [c for group in groups for *_, c in self._chunks(group, columns)]
        if chunks and not self._is_local:
            starts = np.array([c.dictionary_page_offset or c.data_page_offset for c in chunks])
            sizes = np.array([c.total_compressed_size for c in chunks])
            span = int((starts + sizes).max() - starts.min())
            if span <= min(_FETCHED_BYTES, sizes.sum() + _REQUEST_BYTES * (len(chunks) - 1)):
                self._stream.hold(int(starts.min()), span)
        return groups


def _size(leaf: Any, chunk: Any, longest: int) -> int:
    width = longest if leaf.physical_type == "BYTE_ARRAY" else leaf.length
    return int(chunk.num_values * (8 + width))
