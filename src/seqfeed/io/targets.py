"""Whether an output file may be written."""

from __future__ import annotations

import errno
import os
from collections.abc import Hashable, Sequence

from seqfeed import limits
from seqfeed.errors import LimitError
from seqfeed.storage import claims, shard_names, urls
from seqfeed.storage.files import File, StorageOptions
from seqfeed.tables import formats
from seqfeed.wording import either


def paths_for(name: str, count: int) -> list[str]:
    """Return the paths of an output with so many shards, or as many as `name@8` says."""
    if name.endswith("/"):
        raise ValueError(f"{urls.shown(name)!r} is a folder: add a name such as data.tfrecord")
    spellings = shard_names.expand(name)
    if (most := max([count, *map(len, spellings)])) > limits.shards:
        raise LimitError(
            f"{most} shards are more than seqfeed.limits.shards = {limits.shards}. The number is "
            "that of the files, not of the records in each.",
            path=urls.shown(name),
        )
    if spellings:
        if count not in (1, len(spellings[0])):
            raise ValueError(
                f"{urls.shown(name)} names {len(spellings[0])} shards, but shards={count}"
            )
        return spellings[0]
    return [name] if count == 1 else shard_names.names(name, count)


def require_record_name(name: str) -> None:
    """Raise if a name would have a TFRecord file taken for something else."""
    kind, packing = formats.by_name(name)
    if kind in formats.TABLES:
        raise ValueError(
            f"{urls.shown(name)!r} would hold TFRecord bytes, not {kind}. End the name in "
            ".tfrecord; sf.convert makes CSV, JSON Lines or Parquet of such a file."
        )
    if packing not in ("none", "gzip", "zlib"):
        raise ValueError(
            f"{urls.shown(name)!r} would not hold {packing}: TFRecord files are plain, gzip or "
            "zlib. End the name in .tfrecord or .tfrecord.gz."
        )


def check_targets(
    paths: Sequence[str], inputs: Sequence[File], force: bool, storage_options: StorageOptions
) -> None:
    """Raise if a path is an input under any name, or a folder, or exists without `force`.

    Files of the same name with another number of shards are refused even with it: the write would
    remove them, and nobody has named them.
    """
    targets = [File.at(path, storage_options) for path in paths]
    alone = len(targets) == 1 and shard_names.is_part(targets[0].location)
    earlier = [] if alone else claims.set_of(targets[0])
    existing = {_identity(file): file for file in [*earlier, *targets] if _exists(file)}
    for file in inputs if existing else ():
        if same := existing.get(_identity(file)):
            also = "" if same.path == file.path else f" ({file.path})"
            raise ValueError(
                f"{same.path} is an input{also}, and inputs are never replaced. Choose another "
                "name or folder for the output."
            )
    for file in targets:
        if file.path.endswith("/") or (file.is_local and os.path.isdir(file.location)):
            raise IsADirectoryError(errno.EISDIR, "the output must name a file", file.path)
    new = {file.location for file in targets}
    if stale := next((file for file in earlier if file.location not in new), None):
        number = shard_names.whole_and_count(stale.location)[1]
        cause = (
            f"it is {f'one of {number} shards' if number else 'the whole'} of an earlier write of "
            "this name, which cannot stay beside the new output. Delete it, or choose another name"
        )
        raise FileExistsError(errno.EEXIST, cause, stale.path)
    for file in () if force else existing.values():
        if not file.is_local or os.path.isfile(file.location):  # A device holds nothing to lose.
            cause = "it exists. To replace it, pass " + either("force=True", "--force")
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
