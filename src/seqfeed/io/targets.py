"""Whether an output file may be written."""

from __future__ import annotations

import errno
import os
from collections.abc import Hashable, Sequence
from contextlib import suppress

from seqfeed.errors import warn
from seqfeed.records import shards
from seqfeed.records.files import File, StorageOptions
from seqfeed.records.finding import files_beside


def check_targets(
    paths: Sequence[str], inputs: Sequence[File], force: bool, storage_options: StorageOptions
) -> None:
    """Raise if a path is an input under any name, or a folder, or exists without `force`.

    Shards of the same name but another count are refused even with it, since they would remain.
    """
    targets = [File.at(path, storage_options) for path in paths]
    existing = {_identity(file): file for file in targets if _exists(file)}
    for file in inputs if existing else ():
        if same := existing.get(_identity(file)):
            also = "" if same.path == file.path else f" ({file.path})"
            raise ValueError(
                f"{same.path} is an input{also}, and inputs are never overwritten. Choose another "
                "name for the output."
            )
    for file in targets:
        if file.path.endswith("/") or (file.is_local and os.path.isdir(file.location)):
            raise IsADirectoryError(errno.EISDIR, "the output must name a file", file.path)
    _check_leftovers(targets[0], inputs)
    for file in () if force else existing.values():
        if not file.is_local or os.path.isfile(file.location):  # A device holds nothing to lose.
            cause = "it exists. To replace it, pass --force (in Python, force=True)"
            raise FileExistsError(errno.EEXIST, cause, file.path)


def _check_leftovers(target: File, inputs: Sequence[File]) -> None:
    whole, count = shards.whole_and_count(os.path.basename(target.location))
    others = []
    with suppress(PermissionError):  # A folder or a login that may only be written to.
        for name in sorted(files_beside(target)):
            its_whole, its_count = shards.whole_and_count(name)
            if its_whole == whole and its_count != count:
                others.append((target.beside(name), its_count))
    given = {file.location for file in inputs}  # Whoever splits or joins files knows of those.
    left = [(file, number) for file, number in others if file.location not in given]
    for file, number in left:
        if number is not None:
            cause = (
                f"it is one of {number} shards from an earlier write, which would stay beside the "
                "new output, so that a glob reads records twice. Delete those shards, or choose "
                "another name"
            )
            raise FileExistsError(errno.EEXIST, cause, file.path)
    for file, _ in left:
        warn(f"{file.path!r} stays beside the new shards, so a glob may read records twice")


def _exists(file: File) -> bool:
    if file.store is None:
        return os.path.exists(file.location)
    entry = file.store.entry(file.location, file.path)
    return entry is not None and entry["type"] == "file"


def _identity(file: File) -> Hashable:
    system = file.filesystem
    while hasattr(system, "target_protocol"):  # A cache in front of the real store.
        system = system.fs
    if system is None or getattr(system, "local_file", False):
        status = os.stat(file.location)
        return status.st_dev, status.st_ino
    return type(system).__name__, file.location
