"""Whether an output file may be written."""

from __future__ import annotations

import errno
import os
from collections.abc import Hashable, Iterable, Sequence

from seqfeed.records.files import File, StorageOptions


def check_targets(
    paths: Sequence[str], inputs: Iterable[File], force: bool, storage_options: StorageOptions
) -> None:
    """Raise if a path is an input under any name, or a folder, or exists without `force`."""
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
    for file in () if force else existing.values():
        if not file.is_local or os.path.isfile(file.location):  # A device holds nothing to lose.
            cause = "it exists. To replace it, pass --force (in Python, force=True)"
            raise FileExistsError(errno.EEXIST, cause, file.path)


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
