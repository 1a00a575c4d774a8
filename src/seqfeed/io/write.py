"""Writing TFRecord files."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sized
from contextlib import contextmanager
from typing import Any, Self

import numpy as np

from seqfeed.arguments import whole
from seqfeed.arrays import convert, foreign, missing, nest
from seqfeed.arrays.blocks import Columns, Items, Records
from seqfeed.arrays.strings import Strings
from seqfeed.errors import SchemaError, blaming, warn
from seqfeed.io import targets, unclosed_writers
from seqfeed.io.progress import progress_bar
from seqfeed.messages import encoding
from seqfeed.messages.inference import Survey
from seqfeed.messages.layouts import FeatureLayout
from seqfeed.pipeline.access import blocks_of, running, stage_of
from seqfeed.pipeline.dataset import Dataset
from seqfeed.pipeline.stages.file_sources import FileSource
from seqfeed.pipeline.stages.parse import layouts
from seqfeed.records.frame_writer import FrameWriter, codec_for
from seqfeed.storage import urls
from seqfeed.storage.files import File, PathLike, StorageOptions
from seqfeed.storage.publish import Output
from seqfeed.workers import Workers, default_threads

_GROUP_BYTES = 512 << 10  # Rows are encoded in groups of about this size,
_COLUMN_BYTES = 2 << 10  # or of this for each column, since each costs a few calls in every group.
_PAYLOADS = (bytes, bytearray, memoryview)


class Writer:
    """Writes TFRecord files piece by piece. They appear under their names on a clean `close`.

    After an error the names keep their old files or none. So they do if the writer is never closed,
    and then Python exits with status 1. Rows are encoded in groups, so a row's error may come from
    a later call; it has the row's number. Records go to the shards in turn. Threads may share a
    writer. The arguments are those of `write`.
    """

    def __init__(
        self,
        path: PathLike,
        *,
        shards: int = 1,
        feature_lists: Collection[str] = (),
        compression: str | None = "auto",
        storage_options: StorageOptions = None,
    ) -> None:
        self._name = urls.shown(os.fsdecode(path))
        self.paths: list[str] = targets.paths_for(os.fsdecode(path), whole("shards", shards, 1))
        targets.require_record_name(os.fsdecode(path))
        codec = codec_for(self.paths[0], compression)
        self._encoder = encoding.MessageEncoder(feature_lists)
        self._rows: list[Any] = []
        self._group = 16
        self._on_progress: Callable[[int], None] = lambda _: None
        self._lock, self._process = threading.RLock(), os.getpid()
        self._published = self._abandoned = False
        files = [File.at(name, storage_options) for name in self.paths]
        workers, self._output = Workers(default_threads()), Output(files)
        self._first, self._held = files[0], (self._output, workers, self._process)
        self._open = weakref.finalize(
            self, _dropped, self._name, self._first, self._rows, self._encoder, *self._held
        )
        unclosed_writers.watch(self._open)
        self._files = [FrameWriter(s, codec, workers, len(files)) for s in self._output.streams]

    def write(self, row: Mapping[str, Any] | bytes) -> None:
        """Add one dict, or one payload that is already serialized."""
        row = _snapshot(row)
        with self._lock:
            self._add(row)

    def write_columns(self, columns: Mapping[str, Any]) -> None:
        """Add a record for each row of a dict of equally long columns, such as a batch."""
        with self._or_abort():
            self._flush_rows()
            columns = encoding.flat_table(columns)
            start, total = 0, encoding.row_count(columns)
            table = {name: _sliceable(column) for name, column in columns.items()}
            while start < total:
                stop = start + self._group
                self._emit(
                    self._encoder.encode_columns({k: v[start:stop] for k, v in table.items()})
                )
                start = stop

    def close(self) -> None:
        """Finish the files and publish them. Closing again does nothing."""
        with self._lock:
            if self._published:
                return
            with self._or_abort():
                self._flush_rows()
                self._encoder.check_feature_lists()
                for file in self._files:
                    file.finish()
                self._output.publish()
            self._published = True
            unclosed_writers.forgive(self._first)
            self._release()

    def abort(self) -> None:
        """Give up, leaving the old files or none."""
        self._abandoned = True
        self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None and not self._abandoned:
            self.close()
        self._release()

    def _release(self) -> None:
        with self._lock:
            if self._open.detach():
                _release(*self._held)

    @contextmanager
    def _or_abort(self) -> Iterator[None]:
        if self._process != os.getpid():
            raise ValueError(f"the writer of {self._name} belongs to the process that made it")
        with self._lock:
            if not self._open.alive:
                raise ValueError(f"the writer of {self._name} is closed, or has failed")
            try:
                with blaming(self._name):
                    yield
            except BaseException:
                self._release()
                raise

    def _add(self, row: Any) -> None:
        self._rows.append(row)
        if len(self._rows) >= self._group or not self._open.alive:
            with self._or_abort():
                self._flush_rows()

    def _flush_rows(self) -> None:
        rows = self._rows.copy()
        self._rows.clear()
        types = set(map(type, rows))
        if all(issubclass(kind, Mapping) for kind in types):
            groups = [rows] if rows else []
        else:
            groups = [rows] if types == {bytes} else [[row] for row in rows]
        for group in groups:
            if isinstance(group[0], Mapping):
                self._emit(self._encoder.encode_rows(group))
            elif isinstance(group[0], _PAYLOADS):
                self._emit_payloads(Records.of(Items(group)))
            else:
                cause = f"a record is written from a dict or bytes, not {type(group[0]).__name__}"
                raise SchemaError(cause, record=self._encoder.count)

    def _emit_payloads(self, records: Records) -> None:
        self._encoder.count += len(records)
        self._emit(records)

    def _emit(self, records: Records) -> None:
        first, width = self._encoder.count - len(records), len(self._files)
        for turn in range(min(width, len(records))):
            self._files[(first + turn) % width].write(records.take(slice(turn, None, width)))
        room = max(_GROUP_BYTES, _COLUMN_BYTES * self._encoder.width)
        fitting = len(records) * room // records.nbytes
        self._group = max(1, min(fitting, 4 * self._group, 1 << 16))
        self._on_progress(len(records))

    def _write_dataset(self, dataset: Dataset, keeps_lists: bool) -> None:
        last, encoder = stage_of(dataset), self._encoder
        stages, known = list(last.walk()), set[FeatureLayout]()
        # What a user's function or an array in memory holds is a tensor, unless it had steps.
        from_files = any(isinstance(stage, FileSource) for stage in stages)
        encoder.keeps_steps = from_files and not any(stage.changes_elements for stage in stages)
        with running(dataset) as run:
            encoder.layout = FeatureLayout.of(last.schema(run) or {}, Survey([]))
            for block in blocks_of(last, run):
                for layout in layouts(last, run) - known:
                    known.add(layout)
                    kept = layout if keeps_lists else layout._replace(feature_lists=frozenset())
                    encoder.layout = encoder.layout.joined(kept)
                if last.yields_batches(run):
                    for batch in block.elements():
                        self._write_all(batch)
                elif isinstance(block, Columns) and isinstance(block.tree, dict) and block.tree:
                    self.write_columns(block.tree)
                elif isinstance(block, Records):
                    write_records(self, block)
                else:
                    for row in block.elements():
                        self._add(row)

    def _write_all(self, data: Any, keeps_lists: bool = True) -> None:
        if isinstance(data, Dataset):
            self._write_dataset(data, keeps_lists)
        elif isinstance(data, Mapping):
            self.write_columns(data)
        else:
            # A generator may reuse what it yields; a list cannot change while we hold the thread.
            add = self._add if isinstance(data, list | Strings) else self.write
            for row in data:
                add(row)


def write_records(writer: Writer, records: Records) -> None:
    """Add a block of serialized records."""
    with writer._or_abort():
        writer._flush_rows()
        writer._emit_payloads(records)


def encoder_of(writer: Writer) -> encoding.MessageEncoder:
    """Return what holds a writer's feature lists, and the types that it has written."""
    return writer._encoder


def _release(output: Output, workers: Workers, process: int) -> None:
    if process == os.getpid():
        workers.close()
        output.discard()
    else:
        output.disown()


def _dropped(
    name: str,
    first: File,
    rows: list[Any],
    encoder: encoding.MessageEncoder,
    output: Output,
    workers: Workers,
    process: int,
) -> None:
    _release(output, workers, process)
    if process == os.getpid():
        message = (
            f"{name!r} was not written, because its Writer was never closed. Use a with block."
        )
        if rows or encoder.count:
            unclosed_writers.report(first, message)
        warn(message)


def _snapshot(value: Any, depth: int = 0) -> Any:
    """Copy what the caller might change before its group is encoded."""
    if isinstance(value, list):
        if not value or not isinstance(value[0], list | np.ndarray):
            return value.copy()
        nest.check_depth(depth)
        return [_snapshot(item, depth + 1) for item in value]
    if isinstance(value, int | float | bytes | str):
        return value
    if isinstance(value, dict | Mapping):
        nest.check_depth(depth)
        return {name: _snapshot(item, depth + 1) for name, item in value.items()}
    if isinstance(value, _PAYLOADS):
        return bytes(value)
    if hasattr(value, "__array__") and not hasattr(value, "take_rows"):
        return missing.as_list(value) if missing.any_in(value) else np.asarray(value).copy()
    return convert.as_element(value, copy=True) if hasattr(value, "take_rows") else value


def _sliceable(column: Any) -> Any:
    plain = isinstance(column, list | tuple | np.ndarray) or hasattr(column, "take_rows")
    if plain:
        return column
    return missing.as_list(column) if missing.any_in(column) else np.asarray(column)


def write(
    path: PathLike,
    data: Iterable[Mapping[str, Any] | bytes] | Mapping[str, Any] | Dataset,
    *,
    shards: int = 1,
    feature_lists: Collection[str] | None = None,
    compression: str | None = "auto",
    progress: bool = False,
    storage_options: StorageOptions = None,
) -> list[str]:
    """Write dict rows, `bytes` payloads, whole columns, a table or a dataset. Return the paths.

    Naming columns in `feature_lists` makes the records SequenceExamples. By default, a dataset
    keeps the feature lists that it was read from, and it always keeps its steps. `compression` is
    "none", "gzip" or "zlib"; "auto" goes by the suffix.

    Several shards are named `name-00000-of-00008.ext`.
    They replace all earlier files of that name, however many shards those had. Equal input gives
    equal bytes, and a failure leaves the old files or none.
    """
    if not isinstance(path, str | bytes | os.PathLike):
        raise TypeError(f"write takes the path first and then the data, not {type(path).__name__}")
    if isinstance(data, (str, *_PAYLOADS)):
        raise TypeError(
            "data must be rows, columns or a Dataset. To write one payload, put it in a list."
        )
    if isinstance(data, Dataset) and stage_of(data).endless:
        raise ValueError("an endless dataset cannot be written: write ds.take(n)")
    if foreign.is_table(data):
        from seqfeed.tables.read_table import from_arrow

        data = from_arrow(data)
    total = None
    if progress and isinstance(data, Sized) and not isinstance(data, Dataset):
        total = (
            encoding.row_count(encoding.flat_table(data))
            if isinstance(data, Mapping)
            else len(data)
        )
    with (
        progress_bar(
            urls.shown(os.fsdecode(path)), lambda: total, progress, at_once=True
        ) as advance,
        Writer(
            path,
            shards=shards,
            feature_lists=feature_lists or (),
            compression=compression,
            storage_options=storage_options,
        ) as writer,
    ):
        writer._on_progress = advance
        writer._write_all(data, keeps_lists=feature_lists is None)
    return writer.paths
