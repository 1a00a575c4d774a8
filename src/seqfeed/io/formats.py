"""Which format a file is in, by its name or else by its content."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import closing

from seqfeed.errors import DamageError, DataError
from seqfeed.records import compression, framing
from seqfeed.records.files import File

FORMATS = ("tfrecord", "parquet", "jsonl", "csv", "tsv")

_SPELLINGS = {
    **{name: name for name in FORMATS},
    **dict.fromkeys(("tfrecords", "tfrec", "tfr", "record", "records"), "tfrecord"),
    "pq": "parquet",
    "json": "jsonl",
    "ndjson": "jsonl",
    "tab": "tsv",
}
_PACKINGS = {
    "gz": "gzip",
    "gzip": "gzip",
    "z": "zlib",
    "zz": "zlib",
    "zlib": "zlib",
    "bz2": "bz2",
    "xz": "xz",
    "zst": "zstd",
    "zstd": "zstd",
    "lz4": "lz4",
}
_SHARD = re.compile(r"-\d+-of-\d+|@\d+")


def named(name: str) -> str:
    """Return the format for a user's spelling of it."""
    if name.lower() not in _SPELLINGS:
        raise ValueError(f"the format should be one of {', '.join(FORMATS)}, not {name!r}")
    return _SPELLINGS[name.lower()]


def by_name(path: str) -> tuple[str | None, str]:
    """Return the format ("" for no suffix, None for an unknown one) and the compression.

    >>> by_name("logs/a-00000-of-00002.jsonl.gz"), by_name("train@8"), by_name("a.xlsx")
    (('jsonl', 'gzip'), ('', 'none'), (None, 'none'))
    """
    suffixes = _SHARD.sub("", path.rpartition("/")[2].lower()).split(".")[1:]
    packing = _PACKINGS[suffixes.pop()] if suffixes and suffixes[-1] in _PACKINGS else "none"
    return _SPELLINGS.get(suffixes[-1]) if suffixes else "", packing


def of_files(files: Sequence[File], given: str | None = None) -> str:
    """Return the one format that the files are in."""
    if given is not None:
        return named(given)
    found: dict[str, File] = {}
    for file in files:
        if kind := by_name(file.path)[0]:
            found.setdefault("csv" if kind == "tsv" else kind, file)
    if len(found) > 1:
        first, second, *_ = (file.path for file in found.values())
        raise DataError(f"{first} and {second} differ in format; name the files of one format")
    return next(iter(found), None) or _by_content(files[0])


def _by_content(file: File) -> str:
    try:
        with closing(framing.read(file)) as findings:
            next(findings, None)
    except DamageError as error:
        if "it is Parquet" in error.cause:
            return "parquet"
        if "it is text" in error.cause:
            return "jsonl" if re.match(rb'[\xef\xbb\xbf\xfe\xff\s]*\{\s*"', _head(file)) else "csv"
    return "tfrecord"


def _head(file: File) -> bytes:
    with (
        closing(file.open()) as reader,
        closing(compression.pieces(reader, compression.detect(reader))) as pieces,
    ):
        piece = next(pieces)
    head = piece.data[:4096].tobytes() if isinstance(piece, compression.Piece) else b""
    return head.replace(b"\0", b"")  # So UTF-16 looks like ASCII.
