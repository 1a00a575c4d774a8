"""What seqfeed keeps on disk: making it ahead of time, listing it and removing it."""

from __future__ import annotations

import fcntl
import os
import re
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from seqfeed.io.read import OnDamage, skips
from seqfeed.pipeline.stages import content_index, length_index
from seqfeed.records import index, unpacked_copies
from seqfeed.storage import cache_folder
from seqfeed.storage.files import Files, StorageOptions
from seqfeed.storage.patterns import find
from seqfeed.tools.file_progress import watching
from seqfeed.workers import SMALLEST_JOB, Workers, default_threads

_Kind = Literal["index", "copy", "unfinished"]
_DERIVED = "|".join(
    map(re.escape, [unpacked_copies.SUFFIX, content_index.SUFFIX, length_index.SUFFIX])
)
_NAME = rf"(?P<key>[0-9a-f]{{32}})(?:\.index|-[0-9a-f]{{8}}(?:{_DERIVED}))"
_FINISHED, _UNFINISHED = (
    re.compile(_NAME),
    re.compile(rf"\.{_NAME}{re.escape(cache_folder.PARTIAL)}"),
)


@dataclass(frozen=True)
class Indexed:
    path: str
    records: int
    index: str  #: Where the index is kept.


@dataclass(frozen=True)
class CacheEntry:
    path: str
    kind: _Kind
    size: int
    source: str | None  #: The file that it was made from, if that can be told.


def build_index(
    files: Files,
    *,
    unpack: bool = False,
    on_damage: OnDamage = "raise",
    progress: bool = False,
    storage_options: StorageOptions = None,
) -> list[Indexed]:
    """Build the indexes that `ds.indexed()` and a full shuffle use, unless they are up to date.

    `unpack` also makes the plain local copies that a full shuffle needs of compressed or remote
    files.
    """
    found, skip = find(files, storage_options), skips(on_damage)
    with closing(Workers(default_threads())) as workers:
        with watching("Indexing", found, progress) as watched:
            jobs = ((partial(index.open_index, file, skip=skip), SMALLEST_JOB) for file in watched)
            indexes = list(workers.ordered(jobs))
        if unpack:
            indirect = [each for each in indexes if each.codec != "none" or not each.file.is_local]
            unpacked_copies.make_copies(indirect, workers)
    for damage in [damage for each in indexes for damage in each.damage]:
        damage.warn()
    return [Indexed(e.file.path, len(e), str(index.cache_path(e.file))) for e in indexes]


def list_cache(
    files: Files | None = None, *, storage_options: StorageOptions = None
) -> list[CacheEntry]:
    """Return seqfeed's files in its cache folder: all, or those made from `files`.

    Other files that lie in the folder are not listed.
    """
    folder = cache_folder.cache_folder()
    keys = None
    if files is not None:
        keys = {index.cache_path(file, "").name for file in find(files, storage_options)}
    entries, sources = [], dict[str, str | None]()
    for path in sorted(folder.iterdir()) if folder.is_dir() else ():
        match = _FINISHED.fullmatch(path.name) or _UNFINISHED.fullmatch(path.name)
        if not match or path.is_symlink() or not path.is_file():
            continue
        if keys is not None and match["key"] not in keys:
            continue
        if (key := match["key"]) not in sources:
            sources[key] = _source(folder / f"{key}.index")
        kind: _Kind = "copy" if path.suffix == unpacked_copies.SUFFIX else "index"
        kind = "unfinished" if match.re is _UNFINISHED else kind
        with suppress(FileNotFoundError):  # Another process has finished or removed it.
            entries.append(CacheEntry(str(path), kind, path.stat().st_size, sources[key]))
    return sorted(entries, key=lambda entry: (entry.source or "", entry.path))


def clear_cache(
    files: Files | None = None, *, storage_options: StorageOptions = None
) -> list[CacheEntry]:
    """Remove and return what `list_cache` lists, except what a process is still writing."""
    removed = []
    for entry in list_cache(files, storage_options=storage_options):
        with suppress(FileNotFoundError, BlockingIOError), open(entry.path, "rb") as stream:
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)  # Its builder would hold this.
            os.unlink(entry.path)
            removed.append(entry)
    return removed


def _source(path: Path) -> str | None:
    container = cache_folder.read_container(cache_folder.map_file(path), index.MAGIC)
    source = container[1].get("source") if container else None
    return source if isinstance(source, str) else None
