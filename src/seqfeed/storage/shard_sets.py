"""Whether files whose names say `-00001-of-00003` are one whole set."""

from __future__ import annotations

import errno
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from seqfeed.errors import DamageError
from seqfeed.storage.compression import begins_a_record
from seqfeed.storage.files import File

# The Hugging Face Hub puts each shard's own hash after the count.
_SHARD = re.compile(r"(.*[-_.]|)(\d{3,})-of-(\d{3,7})(?!\d)(?:-[0-9a-f]{16})?(.*)", re.DOTALL)
_HEAD_BYTES = 64 << 10
_FRAME_BYTES = 16  # Of a record, beyond its payload.


class _Set(NamedTuple):
    stem: str
    digits: int
    total: str
    suffix: str

    def name(self, number: int) -> str:
        return f"{self.stem}{number:0{self.digits}}-of-{self.total}{self.suffix}"


def _sets(files: Iterable[File]) -> dict[_Set, dict[str, dict[int, File]]]:
    """Return the shards of each set by folder and number."""
    sets: dict[Any, dict[str, dict[int, File]]] = defaultdict(lambda: defaultdict(dict))
    for file in [file for file in files if "-of-" in file.location]:
        folder, _, name = file.location.rpartition("/")
        if match := _SHARD.fullmatch(name):
            sets[match[1], len(match[2]), match[3], match[4]][folder][int(match[2])] = file
    return {_Set(*kind): folders for kind, folders in sets.items()}


def require_complete(files: Iterable[File], wants: Callable[[str, str], bool]) -> None:
    """Raise for a missing shard, unless `wants(folder, name)` says that it was not asked for."""
    for kind, folders in _sets(files).items():
        total = int(kind.total)
        everywhere = Counter(number for shards in folders.values() for number in shards)
        spread = everywhere.total() == len(everywhere)  # One set, with a folder for each writer.
        first = int(total in everywhere and 0 not in everywhere)  # Some writers count from 1.
        for folder, shards in folders.items():
            there = everywhere if spread else shards
            absent = (kind.name(n) for n in range(first, first + total) if n not in there)
            if missing := [name for name in absent if wants(folder, name)]:
                raise FileNotFoundError(
                    errno.ENOENT,
                    f"{len(missing)} of the {total} shards are missing. To read only the others, "
                    "pass a list of their names. The first missing one is",
                    next(iter(shards.values())).beside(missing[0]).path,
                )


def require_filled(files: Iterable[File]) -> None:
    """Raise for a shard without a byte in a whole set, unless there was too little to go round."""
    for kind, folders in _sets(files).items():
        for shards in folders.values():
            if len(shards) == int(kind.total):
                _require_filled([file for file in shards.values() if file.version or file.found])


def _require_filled(shards: Sequence[File]) -> None:
    empty = next((file for file in shards if not file.size()), None)
    if empty and _has_several_records(largest := max(shards, key=File.size)):
        raise DamageError(
            f"the shard is empty, though {os.path.basename(largest.path)} has records to spare, so "
            "it was probably cut. Copy it again, or pass a list of the other shards' names.",
            path=empty.path,
        )


def _has_several_records(file: File) -> bool:
    with closing(file.open(sequential=False)) as reader:
        head = reader.read(0, _HEAD_BYTES).tobytes()
        if begins_a_record(head):
            return int.from_bytes(head[:8], "little") + _FRAME_BYTES < reader.size
    # A compressed or columnar file has some bytes even when it has no record.
    return b"\n" in head.rstrip() or b"\0" in head
