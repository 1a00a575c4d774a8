"""Files of our own that can always be made again: where they live, and how they are built."""

from __future__ import annotations

import fcntl
import json
import os
import struct
import sys
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import numpy as np

from seqfeed import _kernel
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.offsets import Array, Bytes

T = TypeVar("T")

PARTIAL = ".partial"
_END = struct.Struct("<QI")  # The footer's size, and the CRC-32C of everything before the CRC.
_SMALLEST_MAPPED = 64 << 10
_MOST_MAPS = 30_000  # Linux allows a process 65,530, and malloc needs some of them.
_maps: weakref.WeakValueDictionary[int, Bytes] = weakref.WeakValueDictionary()


def cache_folder() -> Path:
    """Return `SEQFEED_CACHE`, or else seqfeed's folder in the user's cache directory."""
    if chosen := os.environ.get("SEQFEED_CACHE"):
        return Path(chosen).expanduser().absolute()
    usual = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    return Path(os.path.expanduser(os.environ.get("XDG_CACHE_HOME") or usual), "seqfeed")


def open_or_build(path: Path, load: Callable[[], T | None], build: Callable[[BinaryIO], None]) -> T:
    """Return `load()`. If that is None, first have one process `build` the file while others wait.

    The lock is on the unfinished file itself, so it ends with its process and leaves nothing.
    """
    if (found := load()) is not None:
        return found
    partial = path.with_name(f".{path.name}{PARTIAL}")
    with _locked(partial) as stream:
        try:
            if (found := load()) is not None:
                partial.unlink()
                return found
            stream.truncate(0)
            build(stream)
            stream.flush()
        except BaseException:
            partial.unlink(missing_ok=True)
            raise
        os.replace(partial, path)
        if (found := load()) is None:
            raise OSError(f"{path} changed while it was being made, or its source did")
        return found


@contextmanager
def _locked(path: Path) -> Iterator[BinaryIO]:
    path.parent.mkdir(parents=True, exist_ok=True)
    while True:
        with open(os.open(path, os.O_RDWR | os.O_CREAT, 0o666), "r+b") as stream:
            fcntl.flock(stream, fcntl.LOCK_EX)
            try:
                # The holder before us may have renamed or removed the file that we opened.
                ours = False
                with suppress(FileNotFoundError):
                    ours = os.path.samestat(os.fstat(stream.fileno()), path.stat())
                if ours:
                    yield stream
                    return
            finally:
                fcntl.flock(stream, fcntl.LOCK_UN)  # A forked child would otherwise keep it.


class ContainerWriter:
    """Writes an 8-byte magic, arrays, a JSON footer and a checksum of it all."""

    def __init__(self, stream: BinaryIO, magic: bytes) -> None:
        self._stream, self._crc = stream, 0
        self.size = 0
        self.append(np.frombuffer(magic, np.uint8))

    def append(self, array: Array) -> None:
        data = offset_math.raw(array)
        self._stream.write(data.data)
        self._crc = _kernel.crc32c(data, self._crc)
        self.size += len(data)

    def finish(self, footer: dict[str, Any]) -> None:
        text = json.dumps(footer, sort_keys=True).encode()
        self.append(np.frombuffer(text + struct.pack("<Q", len(text)), np.uint8))
        self._stream.write(struct.pack("<I", self._crc))


def map_file(path: Path) -> Bytes | None:
    """Return the bytes of one of our files, mapped unless it is small, or None if it is absent."""
    try:
        with open(path, "rb") as stream:
            size = os.fstat(stream.fileno()).st_size
            if size < _SMALLEST_MAPPED or len(_maps) >= _MOST_MAPS:
                return np.frombuffer(stream.read(), np.uint8)
            mapped = _kernel.map_file(stream.fileno(), size)
    except (FileNotFoundError, NotADirectoryError):
        return None
    _maps[id(mapped)] = mapped
    return mapped


def read_container(data: Bytes | None, magic: bytes) -> tuple[Bytes, dict[str, Any]] | None:
    """Return all before the footer, magic included, and the footer; or None if it is damaged."""
    if data is None or len(data) < len(magic) + _END.size or data[: len(magic)].tobytes() != magic:
        return None
    footer_size, crc = _END.unpack(data[-_END.size :].tobytes())
    footer_start = len(data) - _END.size - footer_size
    if footer_start < len(magic) or _kernel.crc32c(data[:-4]) != crc:
        return None
    try:
        footer = json.loads(data[footer_start : -_END.size].tobytes())
    except (ValueError, RecursionError):
        return None
    return (data[:footer_start], footer) if isinstance(footer, dict) else None
