"""A Ray datasource for TFRecord files."""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, Literal, NamedTuple

from seqfeed.arguments import hint, listed, whole_or_none
from seqfeed.arrays import arrow, arrow_columns, origins
from seqfeed.arrays.blocks import Items, Records
from seqfeed.errors import DamageError, DataError, SchemaError
from seqfeed.io.read import parse_files, read_records
from seqfeed.messages import absence, inference
from seqfeed.messages.decoding import Decoder
from seqfeed.messages.schema import Schema, checked, flattened
from seqfeed.pipeline.access import stage_of
from seqfeed.pipeline.stages.file_sources import RecordFiles
from seqfeed.ray import _ray
from seqfeed.records import framing, unpacking
from seqfeed.records.byte_ranges import ByteRange
from seqfeed.records.frame_writer import codec_for
from seqfeed.storage.files import File, Files, StorageOptions, in_turn

_SMALLEST_RANGE = 4 << 20
_DECODED_AT_ONCE = 4 << 20
# Rough ratios, which Ray needs only to choose how many tasks to ask for.
_DECODED_PER_BYTE, _UNPACKED_PER_BYTE = 3, 3


def read(
    files: Files,
    schema: Schema | None = None,
    *,
    columns: Sequence[str] | None = None,
    text: Collection[str] = (),
    on_damage: Literal["raise", "skip"] = "raise",
    split_bytes: int | None = 64 << 20,
    storage_options: StorageOptions = None,
    **options: Any,
) -> Any:
    """Return the Examples or SequenceExamples of TFRecord files as a `ray.data.Dataset`.

    Args:
        files: As for `seqfeed.read`. Every node must be able to read them.
        schema: Without one, it is inferred here, once, so that all blocks have the same types.
        columns: The only ones to decode. `select_columns` on the result does the same.
        text: The columns of bytes that are to be Arrow strings. They must be UTF-8.
        on_damage: With "skip", damage is warned about in the task's log, and files are not split.
        split_bytes: Plain files are divided into ranges of at most about this size; None for never.
        storage_options: For fsspec, with URLs.
        options: For `ray.data.read_datasource`, such as `override_num_blocks` and `concurrency`.
    """
    split_bytes = whole_or_none("split_bytes", split_bytes, 1)
    records = read_records(files, on_damage=on_damage, storage_options=storage_options)
    stage, parsed = stage_of(records), parse_files(records, schema and flattened(checked(schema)))
    if not isinstance(stage, RecordFiles):
        raise ValueError("seqfeed.ray reads TFRecord files, but these are ArrayRecord files")
    whole = parsed.schema or {}
    if schema is not None:
        first = chain(islice(stage.sample(1 << 20), 1), stage.sample(inference.SAMPLE_BYTES))
        absence.check_keys(whole, first, stage.sample(absence.SEARCHED_BYTES), in_files=True)
    elif not whole:
        list(parsed.take(1))  # This says why, if the records are damaged or not Examples.
    chosen = _selected(whole, text)
    if numbers := [name for name, feature in chosen.items() if feature.dtype != "bytes"]:
        raise SchemaError(f"{numbers[0]!r} holds {whole[numbers[0]].dtype}, so it cannot be text")
    decoding = _Decoding(whole, schema is None, frozenset(chosen), stage.skip)
    source = TFRecordDatasource(stage.files, decoding, None if stage.skip else split_bytes)
    if columns is not None:
        source = source.apply_projection(_selected(whole, columns))
    return _ray.data.read_datasource(source, **options)


def _selected(schema: Schema, names: Iterable[str]) -> Schema:
    names = listed(names)
    if unknown := [name for name in names if name not in schema]:
        raise SchemaError(f"there is no column {unknown[0]!r}. {hint(unknown[0], schema)}")
    return {name: schema[name] for name in names}


class _Part(NamedTuple):
    """A whole file, or one of its ranges."""

    span: ByteRange
    size: int
    digest: str | None = None  #: Of a local file that is divided. A URL has its version instead.


@dataclass(frozen=True)
class _Decoding:
    """What each task is sent, besides its parts."""

    schema: Schema
    inferred: bool
    text: frozenset[str]
    skip: bool

    def arrow_schema(self) -> Any:
        nothing = Decoder(self.schema)(Items([])).block.columns()
        return arrow_columns.to_arrow(nothing, text=self.text).schema

    def tables(self, parts: Sequence[_Part]) -> Iterator[Any]:
        decode = Decoder(self.schema, inferred=self.inferred)
        with closing(in_turn([part.span.file for part in parts])) as files:
            for part, file in zip(parts, files, strict=True):
                if part.span.count == 1 or not _is_plain(part):
                    if not part.span.number:
                        yield from (self._table(decode, block) for block in self._whole(file))
                    continue
                try:
                    yield from (self._table(decode, block) for block in _pieces(part.span.read()))
                except SchemaError as error:
                    if part.span.number:  # No task knows how many records precede its range.
                        error.record = None
                    raise

    def _whole(self, file: File) -> Iterator[Records]:
        for found in framing.read(file, skip=self.skip):
            if isinstance(found, framing.Damage):
                found.warn()
            else:
                yield found.records

    def _table(self, decode: Decoder, records: Records) -> Any:
        block, error = decode(records)
        if error:
            raise error
        if not self.schema:
            raise SchemaError("the records have no features, and a table needs a column")
        try:
            return arrow.pa.Table.from_batches(
                [arrow_columns.to_arrow(block.columns(), text=self.text)]
            )
        except DataError as mistake:
            for row in range(len(records) if len(records) > 1 else 0):  # Slowly, to name the row.
                self._table(decode, records.slice(row, row + 1))
            raise origins.blame(mistake, records.origins, 0) from None


def _is_plain(part: _Part) -> bool:
    file = part.span.file
    if part.digest is not None and _digest(file) != part.digest:
        raise DamageError("the file has changed since this dataset was made", path=file.path)
    return unpacking.of_file(file) == "none"


def _digest(file: File) -> str:
    size, _, digest = file.fingerprint()  # Not the time, which differs among the nodes' copies.
    return f"{size}:{digest}"


def _pieces(records: Records) -> Iterator[Records]:
    step = max(1, len(records) * _DECODED_AT_ONCE // max(1, records.nbytes))
    for start in range(0, len(records), step):
        yield records.slice(start, min(start + step, len(records)))


class TFRecordDatasource(_ray.Datasource):  # type: ignore[misc]
    def __init__(self, files: Sequence[File], decoding: _Decoding, split_bytes: int | None) -> None:
        super().__init__()
        self._decoding, self._split_bytes = decoding, split_bytes
        self._projection_map: dict[str, str] | None = None
        self._sizes = [(file, file.size()) for file in files]
        self._digests: dict[File, str] = {}

    def get_name(self) -> str:
        return "Seqfeed"

    def supports_projection_pushdown(self) -> bool:
        return True

    def apply_projection(self, projection_map: Mapping[str, Any] | None) -> TFRecordDatasource:
        if projection_map is None:
            return self
        old = self._decoding
        # To count rows Ray asks for no column, but only a table with one keeps its length.
        schema = _selected(old.schema, projection_map or islice(old.schema, 1))
        clone = copy.copy(self)
        clone._projection_map = {name: name for name in schema}
        clone._decoding = _Decoding(schema, False, old.text, old.skip)
        return clone

    def estimate_inmemory_data_size(self) -> int:
        return sum(_decoded_bytes(file, size) for file, size in self._sizes)

    def get_read_tasks(
        self, parallelism: int, per_task_row_limit: int | None = None, data_context: Any = None
    ) -> list[Any]:
        share = sum(size for _, size in self._sizes) / max(1, parallelism)
        groups: list[list[_Part]] = []
        room = 0.0
        for part in self._parts(share):
            if part.size / 2 > room or not groups or part.span.count > 1:
                groups.append([])
                room = share
            groups[-1].append(part)
            room = room - part.size if part.span.count == 1 else -1
        schema = self._decoding.arrow_schema()
        return [self._task(group, schema, per_task_row_limit) for group in groups]

    def _parts(self, share: float) -> Iterator[_Part]:
        most = self._split_bytes and min(self._split_bytes, max(_SMALLEST_RANGE, int(share)))
        for file, size in self._sizes:
            # The suffix is only a hint. Of a file that proves compressed, one task reads all.
            ranges = max(1, round(size / most)) if most and codec_for(file.path) == "none" else 1
            if ranges > 1 and file.is_local and file not in self._digests:
                self._digests[file] = _digest(file)
            for number in range(ranges):
                yield _Part(
                    ByteRange(file, number, ranges), size // ranges, self._digests.get(file)
                )

    def _task(self, parts: list[_Part], schema: Any, row_limit: int | None) -> Any:
        metadata = _ray.BlockMetadata(
            num_rows=None,
            size_bytes=sum(_decoded_bytes(part.span.file, part.size) for part in parts),
            input_files=[part.span.file.path for part in parts],
            exec_stats=None,
        )
        decoding = self._decoding

        def read_parts() -> Iterator[Any]:
            return decoding.tables(parts)

        return _ray.data.ReadTask(read_parts, metadata, schema, row_limit)


def _decoded_bytes(file: File, size: int) -> int:
    return size * _DECODED_PER_BYTE * (1 if codec_for(file.path) == "none" else _UNPACKED_PER_BYTE)
