"""The index of one file: where each of its whole records lies. docs/formats.md has the layout."""

from __future__ import annotations

import errno
import io
import os
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from seqfeed import _kernel, limits
from seqfeed.arrays.offsets import Bytes, Ints
from seqfeed.errors import warn
from seqfeed.records import framing
from seqfeed.records.framing import Damage
from seqfeed.records.unpacking import Anchor
from seqfeed.storage import cache_folder, compression, digests, hub, urls
from seqfeed.storage.compression import Codec
from seqfeed.storage.downloads import RANGE_BYTES
from seqfeed.storage.files import File
from seqfeed.workers import Workers

MAGIC, VERSION = b"SFINDEX\n", 1
_URLS_AT_ONCE = 6
_MOST_INFLATION = 4096  # Deflate reaches 1,032, and recovery may inflate some bytes again.


@dataclass(frozen=True, eq=False)
class FileIndex:
    file: File
    codec: Codec
    size: int  #: Of the file as stored.
    content: int  #: A checksum of every record's own checksum.
    starts: Ints  #: Of each frame, in unpacked bytes.
    ends: Ints
    anchors: Ints  #: [members, 2]: each `Anchor`.
    damage: list[Damage]

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def unpacked_size(self) -> int:
        """Up to the end of the last whole record."""
        return int(self.ends[-1]) if len(self) else 0

    def anchor_before(self, offset: int) -> Anchor:
        row = max(0, int(np.searchsorted(self.anchors[:, 1], offset, "right")) - 1)
        return Anchor(*self.anchors[row].tolist())


def cache_path(file: File, suffix: str = ".index") -> Path:
    """Return where something that is derived from this file is kept."""
    source = _source(file)
    if file.store:  # Its path leaves out an HTTP query, and does not say which server has it.
        # A new commit on the Hub leaves most files as they were, and their tags tell which.
        location = hub.without_revision(file.location) if file.store.is_hub else file.location
        source += f" {urls.without_logins(location)} {file.store.place}"
    name = digests.of(os.fsencode(source), 32)
    return cache_folder.cache_folder() / f"{name}{suffix}"


def _source(file: File) -> str:
    return os.path.realpath(file.location) if file.is_local else file.path


def _fingerprint(file: File) -> list[Any]:
    if file.version and file.version.tag:  # The listing has said enough, so nothing is fetched.
        return [file.version.size, file.version.tag, ""]
    return list(file.fingerprint())


def open_index(file: File, *, skip: bool) -> FileIndex:
    """Return the file's index, which is built if it is absent, stale or damaged.

    Unless `skip`, damage in the file is raised.
    """
    file = file.pinned()
    path, fingerprint = cache_path(file), _fingerprint(file)

    def build(stream: BinaryIO) -> None:
        _build(file, fingerprint, skip, stream)

    try:
        index = cache_folder.open_or_build(
            path, lambda: parse(cache_folder.map_file(path), file, fingerprint), build
        )
    except OSError as error:
        unusable = (errno.EACCES, errno.EROFS, errno.ENOTDIR, errno.EEXIST, errno.EPERM)
        if error.errno not in unusable or error.filename in (file.location, file.path):
            raise
        buffer = io.BytesIO()
        build(buffer)
        warn(f"indexes cannot be kept in {path.parent} ({error.strerror}): set SEQFEED_CACHE")
        parsed = parse(np.frombuffer(buffer.getvalue(), np.uint8), file, fingerprint)
        assert parsed is not None
        index = parsed
    if index.damage and not skip:
        raise index.damage[0].error()
    return index


def open_indexes(files: list[File], *, skip: bool, workers: Workers) -> list[FileIndex]:
    """Return each file's index. Several URLs are read at once, however few the `workers`."""

    def weight(file: File) -> int:  # A URL's reader holds three ranges.
        size = file.version.size if file.version else 0
        return max(1 << 20, min(size, 3 * RANGE_BYTES))

    jobs = ((partial(open_index, file, skip=skip), weight(file)) for file in files)
    if workers.count >= _URLS_AT_ONCE or all(file.is_local for file in files):
        return list(workers.ordered(jobs))
    with closing(Workers(_URLS_AT_ONCE)) as waiting:
        return list(waiting.ordered(jobs))


def _build(file: File, fingerprint: list[Any], skip: bool, stream: BinaryIO) -> None:
    writer = cache_folder.ContainerWriter(stream, MAGIC)
    count = end = content = 0
    anchors, gaps = {Anchor()}, []
    codec: Codec = "none"
    for found in framing.read(file, skip=skip):
        if isinstance(found, Damage):
            gaps.append([count, found.start, found.end, found.cause])
            continue
        writer.append(found.bounds[:-1])
        data, ends = found.records.data, found.records.ends
        content = _kernel.crc32c(_kernel.gather([(data, ends, ends + 4)], 1)[0], content)
        count, end = count + len(ends), int(found.bounds[-1])
        anchors.update(found.anchors)
        codec = found.codec
    writer.append(np.array([end], np.int64))
    writer.append(np.array(sorted(anchors), np.int64))
    writer.finish(
        {
            "version": VERSION,
            "source": _source(file),
            "fingerprint": fingerprint,
            "format": "tfrecord",
            "codec": codec,
            "records": count,
            "content": content,
            "gaps": gaps,
            "record_limit": limits.record_bytes,
        }
    )


def parse(data: Bytes | None, file: File, fingerprint: list[Any]) -> FileIndex | None:
    """Return the index in `data`, or None unless it is whole and describes this file as it is."""
    if not (container := cache_folder.read_container(data, MAGIC)):
        return None
    body, footer = container
    try:
        if footer["version"] != VERSION or footer["fingerprint"] != fingerprint:
            return None
        if footer["gaps"] and footer["record_limit"] != limits.record_bytes:
            return None  # A record that was skipped for its size might now be read.
        numbers, count = body[len(MAGIC) :].view(np.int64), footer["records"]
        bounds, anchors = numbers[: count + 1], numbers[count + 1 :].reshape(-1, 2)
        codec = compression.codec_named(footer["codec"])
        extent = fingerprint[0] * (1 if codec == "none" else _MOST_INFLATION)
        if count < 0 or not _rising(bounds, extent):
            return None
        if not _rising(anchors[:, 0], fingerprint[0]) or not _rising(anchors[:, 1], extent):
            return None
        if anchors[0].any():
            return None
        if footer["gaps"] and not footer["gaps"][0][1] and "format" not in footer:
            return None  # The file may be in another format, which is an error and not a gap.
        ends = bounds[1:].copy() if footer["gaps"] else bounds[1:]
        damage = []
        for number, (before, start, end, cause) in enumerate(footer["gaps"]):
            damage.append(Damage(file.path, before + number, int(start), int(end), str(cause)))
            if not 0 <= before <= count:
                return None
            if before:
                ends[before - 1] = min(ends[before - 1], max(bounds[before - 1], int(start)))
        content = int(footer["content"]) % 2**32
    except (LookupError, TypeError, ValueError, OverflowError):
        return None
    return FileIndex(file, codec, fingerprint[0], content, bounds[:-1], ends, anchors, damage)


def _rising(numbers: Ints, most: int) -> bool:
    return bool(numbers[0] >= 0 and numbers[-1] <= most and (numbers[:-1] <= numbers[1:]).all())
