"""Files in the cache folder that hold 8 bytes for each record."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, BinaryIO

from seqfeed.arrays.offsets import Array, Bytes
from seqfeed.storage import cache_folder


class NotToKeep(Exception):
    """What is being computed might come out differently the next time."""


def open_or_build(
    path: Path, magic: bytes, footer: dict[str, Any], compute: Callable[[], Iterable[Array]]
) -> Bytes | None:
    """Return the arrays' bytes from the file with this footer, or None if it cannot be kept.

    The caller then computes them itself, and meets any failure of the data again.
    """

    def load() -> Bytes | None:
        found = cache_folder.read_container(cache_folder.map_file(path), magic)
        whole = found and found[1] == footer and len(found[0]) == len(magic) + 8 * footer["records"]
        return found[0][len(magic) :] if found and whole else None

    def build(stream: BinaryIO) -> None:
        writer = cache_folder.ContainerWriter(stream, magic)
        for array in compute():
            writer.append(array)
        writer.finish(footer)

    try:
        return cache_folder.open_or_build(path, load, build)
    except (NotToKeep, OSError):
        return None
