"""Plain local copies of compressed or remote files, which random access needs."""

from __future__ import annotations

import errno
import logging
import os
import shutil
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import BinaryIO

from seqfeed.errors import DamageError
from seqfeed.records import unpacking
from seqfeed.records.index import FileIndex, cache_path
from seqfeed.records.unpacking import UnpackedPiece
from seqfeed.storage import cache_folder
from seqfeed.workers import Workers

SUFFIX = ".unpacked"


def copy_path(index: FileIndex) -> Path:
    """The name includes the content's checksum, so a copy of an older file is never used."""
    return cache_path(index.file, f"-{index.content:08x}{SUFFIX}")


def existing_copy(index: FileIndex) -> Path | None:
    path = copy_path(index)
    return path if path.is_file() and path.stat().st_size == index.unpacked_size else None


def make_copies(indexes: list[FileIndex], workers: Workers) -> None:
    """Make the copies that are missing, if there is room for them all."""
    missing = [index for index in indexes if not existing_copy(index)]
    if not missing:
        return
    folder, need = cache_folder.cache_folder(), sum(index.unpacked_size for index in missing)
    folder.mkdir(parents=True, exist_ok=True)
    stale = {copy_path(index).name.partition("-")[0]: copy_path(index) for index in missing}
    for path in folder.glob(f"[!.]*{SUFFIX}"):
        if stale.get(path.name.partition("-")[0], path) != path:
            path.unlink(missing_ok=True)
    what = f"{missing[0].file.path}" + (f" and {len(missing) - 1} more" if missing[1:] else "")
    if need > (free := shutil.disk_usage(folder).free):
        raise OSError(
            errno.ENOSPC,
            f"random access to {what} needs {need / 1e6:,.1f} MB for plain copies, but {folder} "
            f"has room for {free / 1e6:,.1f} MB. Point SEQFEED_CACHE at a larger disk, or use "
            "shuffle(n, chunks=True), which needs no copy.",
        )
    logging.getLogger("seqfeed").warning(
        "seqfeed: unpacking %s into %s (%.1f MB), once, for random access", what, folder, need / 1e6
    )
    jobs = ((partial(_make_copy, index), 1 << 20) for index in missing)
    for _ in workers.ordered(jobs):
        pass


def _make_copy(index: FileIndex) -> Path:
    def is_copied(stream: BinaryIO) -> bool:
        left = index.unpacked_size
        stream.seek(0)
        with closing(index.file.open()) as reader:
            for piece in unpacking.pieces(reader, index.codec):
                if isinstance(piece, UnpackedPiece):  # The index has judged the breaks.
                    left -= stream.write(piece.data[:left].data)
        return not left

    def build(stream: BinaryIO) -> None:
        if not (is_copied(stream) or is_copied(stream)):  # The first reading may have been bad.
            raise DamageError("the file has changed since it was indexed", path=index.file.path)
        stream.flush()
        os.fsync(stream.fileno())

    return cache_folder.open_or_build(copy_path(index), partial(existing_copy, index), build)
