"""Datasets from TFRecord and text files."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal

from seqfeed.arguments import one_of, whole_or_none
from seqfeed.io import tfds
from seqfeed.messages.schema import Schema
from seqfeed.pipeline.access import stage_of
from seqfeed.pipeline.dataset import Dataset
from seqfeed.pipeline.stages.file_sources import Lines, RecordFiles
from seqfeed.records.signatures import ARRAY_RECORD
from seqfeed.storage import partition_folders
from seqfeed.storage.files import File, Files, StorageOptions
from seqfeed.storage.patterns import find

OnDamage = Literal["raise", "skip"]


def skips(on_damage: str) -> bool:
    return one_of("on_damage", on_damage, "raise", "skip") == "skip"


def check_reading(kind: str, read_options: Mapping[str, Any] | None, on_damage: str) -> None:
    """Raise for an option that files of this format would ignore."""
    if skips(on_damage) and kind != "tfrecord":
        raise ValueError(f"damage can be skipped only in TFRecord files, but these are {kind}")
    if read_options and kind == "tfrecord":
        raise ValueError("options for reading are for tables, but these are TFRecord files")


def read_records(
    files: Files,
    *,
    on_damage: OnDamage = "raise",
    max_skipped: int | None = None,
    storage_options: StorageOptions = None,
) -> Dataset:
    """Return each record of TFRecord or ArrayRecord files as `bytes`, in file order.

    `files` is a path, a directory, a glob, a `name@8` pattern, an fsspec URL, or a list of these.
    With `on_damage="skip"`, damaged ranges are passed over, warned about and listed in the
    iterator's `report()`; more than `max_skipped` of them in one pass are an error.
    """
    skip = skips(on_damage)
    if max_skipped is not None and not skip:
        raise ValueError('max_skipped needs on_damage="skip"')
    budget = whole_or_none("max_skipped", max_skipped)
    found = find_one_split(files, storage_options)
    return records_of(found, skip, budget)


def find_one_split(files: Files, storage_options: StorageOptions) -> tuple[File, ...]:
    """Like `find`, but refuse a folder or a glob that joins the splits of a TFDS folder."""
    found = tuple(find(files, storage_options))
    if tfds.may_be_shards(found):
        from seqfeed.io.tfds import shards

        shards.require_one_split(found)
    return found


def records_of(files: tuple[File, ...], skip: bool, budget: int | None = None) -> Dataset:
    if not _is_array_record(files[0]):
        return Dataset(RecordFiles(files, skip, budget))
    from seqfeed.pipeline.stages.array_records import ArrayRecords

    check_reading("ArrayRecord", None, "skip" if skip else "raise")
    return Dataset(ArrayRecords(files))


def _is_array_record(file: File) -> bool:
    """Go by the name or, where that costs no request, by the first bytes."""
    if re.search(r"\.array_?record(-\d+-of-\d+)?\Z", file.location):
        return True
    if file.is_local and os.path.isfile(file.location):
        with suppress(OSError), open(file.location, "rb", buffering=0) as stream:
            return stream.read(len(ARRAY_RECORD)) == ARRAY_RECORD
    return False


def parse_files(records: Dataset, schema: Schema | None) -> Dataset:
    """Like `records.parse`, but without a schema, go by a TFDS folder's metadata, if any."""
    stage = stage_of(records)
    if schema is None and tfds.may_be_shards(stage.files_read):
        from seqfeed.io.tfds import shards

        if declared := shards.declared_schema(stage.files_read):
            return Dataset(shards.DeclaredParse(stage, declared))
    return records.parse(schema)


def read(
    files: Files,
    schema: Schema | None = None,
    *,
    on_damage: OnDamage = "raise",
    max_skipped: int | None = None,
    storage_options: StorageOptions = None,
) -> Dataset:
    """Return the Examples or SequenceExamples of TFRecord files as dicts, in file order.

    Without a schema, one is inferred, or taken from the features.json beside TFDS's shards. The
    other arguments are those of `read_records`.
    """
    records = read_records(
        files, on_damage=on_damage, max_skipped=max_skipped, storage_options=storage_options
    )
    if cells := partition_folders.cells_of(stage_of(records).files_read):
        from seqfeed.io.folder_columns import parse_partitions

        if parsed := parse_partitions(records, schema, cells):
            return parsed
    return parse_files(records, schema)


def read_lines(
    files: Files, *, encoding: str | None = None, storage_options: StorageOptions = None
) -> Dataset:
    """Return each line of text files as `bytes`, without its end.

    gzip, zlib, bzip2 and xz are detected, and another compression is an error. Lines end in LF,
    CRLF or, throughout, CR. They come as UTF-8, and a file that is neither UTF-8 nor marked as
    UTF-16 needs its `encoding`.
    """
    return Dataset(Lines(tuple(find(files, storage_options)), encoding=encoding))
