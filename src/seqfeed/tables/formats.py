"""Which format a file is in, by its name or else by its content."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import closing

from seqfeed.errors import DataError
from seqfeed.storage import suffixes, text_decoding
from seqfeed.storage.files import File
from seqfeed.tables import byte_streams

FORMATS = ("tfrecord", "parquet", "jsonl", "csv", "tsv")
TABLES = ("csv", "tsv", "jsonl", "parquet")

_SPELLINGS = {
    **{name: name for name in FORMATS},
    **dict.fromkeys(("tfrecords", "tfrec", "tfr", "record", "records"), "tfrecord"),
    "pq": "parquet",
    "json": "jsonl",
    "ndjson": "jsonl",
    "tab": "tsv",
}


def named(name: str, among: Sequence[str] = FORMATS) -> str:
    """Return the format for a user's spelling of it."""
    if (kind := _SPELLINGS.get(name.lower(), "")) not in among:
        raise ValueError(f"the format should be one of {', '.join(among)}, not {name!r}")
    return kind


def by_name(path: str) -> tuple[str | None, str]:
    """Return the format ("" for no suffix, None for an unknown one) and the compression.

    >>> by_name("logs/a-00000-of-00002.jsonl.gz"), by_name("train@8"), by_name("a.xlsx")
    (('jsonl', 'gzip'), ('', 'none'), (None, 'none'))
    """
    kind, packing = suffixes.of(path)
    return kind and _SPELLINGS.get(kind), packing


def of_files(
    files: Sequence[File], given: str | None = None, among: Sequence[str] = FORMATS
) -> str:
    """Return the one format that the files are in.

    If nothing tells, it is the first of `among`, whose reader will say what is wrong with them.
    """
    if given is not None:
        return named(given, among)
    found: dict[str, File] = {}
    for file in files:
        if (kind := by_name(file.path)[0]) and kind in among:
            found.setdefault("csv" if kind == "tsv" else kind, file)
    if len(found) > 1:
        first, second, *_ = (file.path for file in found.values())
        raise DataError(f"{first} and {second} differ in format; name the files of one format")
    return next(iter(found), None) or _table_by_content(files[0]) or among[0]


def _table_by_content(file: File) -> str | None:
    with closing(file.open(sequential=False)) as reader:
        if reader.read(0, 5).tobytes() == b"PAR1\x15":
            return "parquet"
    try:
        with closing(byte_streams.chunks(file)) as chunks:
            head = next(text_decoding.as_utf8(chunks), b"")
    except DataError:
        return None
    if re.match(rb'\s*(\[\s*)?\{\s*"', head):
        return "jsonl"
    # A TFRecord file with a damaged start still has zeros there.
    return "csv" if head[3:] and not re.search(rb"[^\t\r\n -\xff]", head[:256]) else None
