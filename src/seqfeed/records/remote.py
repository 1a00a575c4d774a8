"""Files behind fsspec URLs, read by large ranges that are fetched ahead and retried."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from seqfeed import _kernel
from seqfeed.arrays.offsets import Bytes
from seqfeed.workers import Task, Workers

RANGE_BYTES = 8 << 20
RANGES_AHEAD = 2
ATTEMPTS = 5
FIRST_PAUSE_SECONDS = 0.1


def is_url(path: str) -> bool:
    return re.match(r"[A-Za-z][\w+.-]*(://|::)", path) is not None and "://" in path


def resolve(url: str, storage_options: Mapping[str, Any] | None) -> tuple[Any, str]:
    """Return the filesystem of a URL, and the path within it."""
    from fsspec.core import url_to_fs

    filesystem, location = url_to_fs(url, **(storage_options or {}))
    return filesystem, location


class Listing:
    def __init__(self, filesystem: Any) -> None:
        self._system = filesystem
        filesystem.invalidate_cache()

    def is_file(self, location: str) -> bool:
        try:  # Not `isfile`, which takes a refused login for a missing file.
            return bool(self._system.info(location)["type"] == "file")
        except FileNotFoundError:
            return False

    def is_directory(self, location: str) -> bool:
        return bool(self._system.isdir(location))

    def files_in(self, location: str) -> list[str]:
        return _files(self._system.ls(location, detail=True))

    def glob(self, pattern: Any) -> list[str]:
        names = _files(self._system.glob(pattern.location, detail=True).values())
        return [name for name in names if not name.rpartition("/")[2].startswith(".")]


def _files(entries: Any) -> list[str]:
    return [e["name"] for e in entries if e["type"] == "file" and not e["name"].endswith("/")]


class RemoteReader:
    def __init__(self, filesystem: Any, location: str, path: str, sequential: bool) -> None:
        self._system, self._location, self._path = filesystem, location, path
        info = filesystem.info(location)
        self.size = int(info["size"])
        stamps = (info.get(key) for key in ("ETag", "etag", "mtime", "LastModified", "created"))
        self.stamp = str(next(filter(None, stamps), ""))
        self._workers = Workers(RANGES_AHEAD + 1) if sequential else None
        self._coming: dict[int, Task[Bytes]] = {}
        self._arrived: dict[int, Bytes] = {}

    def read(self, start: int, count: int) -> Bytes:
        stop = min(start + count, self.size)
        if self._workers is None or start >= stop:
            return self._fetch(start, stop)
        firsts = range(start - start % RANGE_BYTES, stop, RANGE_BYTES)
        parts = [self._range(first)[max(0, start - first) : stop - first] for first in firsts]
        return parts[0] if len(parts) == 1 else _kernel.join(parts)

    def _range(self, first: int) -> Bytes:
        assert self._workers is not None
        if first not in self._arrived:
            # Fetching ahead starts with the second range, so that a peek costs one request.
            ahead = RANGES_AHEAD if self._arrived else 0
            starts = range(first, min(self.size, first + (ahead + 1) * RANGE_BYTES), RANGE_BYTES)
            self._coming = {
                start: self._coming.get(start)
                or self._workers.submit(partial(self._fetch, start, start + RANGE_BYTES))
                for start in starts
            }
            data = self._coming.pop(first).result()
            self._arrived = {k: v for k, v in self._arrived.items() if k == first - RANGE_BYTES}
            self._arrived[first] = data
        return self._arrived[first]

    def _fetch(self, start: int, stop: int) -> Bytes:
        stop, data, failures = min(stop, self.size), b"", 0
        while start + len(data) < stop:
            try:
                part = self._system.cat_file(self._location, start=start + len(data), end=stop)
                if not 0 < len(part) <= stop - start - len(data):
                    raise OSError(
                        f"{len(part)} bytes came for a range of {stop - start - len(data)}"
                    )
                data += part
            except (FileNotFoundError, PermissionError):
                raise
            except Exception as error:  # Each filesystem has its own classes for a lost connection.
                failures += 1
                if failures == ATTEMPTS:
                    place = f"{self._path} (byte {start + len(data)})"
                    raise OSError(f"{place}: reading failed {ATTEMPTS} times: {error}") from error
                time.sleep(FIRST_PAUSE_SECONDS * 2 ** (failures - 1))
        return np.frombuffer(data, np.uint8)

    def close(self) -> None:
        if self._workers is not None:
            self._workers.close()
        self._coming, self._arrived = {}, {}
