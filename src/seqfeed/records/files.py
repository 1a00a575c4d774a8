"""Input files, local or behind an fsspec URL: finding them, and reading bytes from them."""

from __future__ import annotations

import errno
import glob
import hashlib
import os
import re
import stat
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

from seqfeed import _kernel
from seqfeed.arrays.offsets import Bytes
from seqfeed.errors import DamageError
from seqfeed.records import remote, shards

PathLike: TypeAlias = str | bytes | os.PathLike[str]
Files: TypeAlias = PathLike | Iterable[PathLike]
StorageOptions: TypeAlias = Mapping[str, Any] | None

_PROBE_BYTES, _PROBES = 4096, 16


class Reader(Protocol):
    """An open file, as it was when it was opened."""

    size: int
    stamp: str  #: Changes whenever the file is written.

    def read(self, start: int, count: int) -> Bytes:
        """Return `count` bytes, or fewer at the end of the file."""

    def close(self) -> None: ...


class LocalReader:
    def __init__(self, file: File) -> None:
        self._path = file.path
        self._descriptor = os.open(file.location, os.O_RDONLY | os.O_NONBLOCK)
        status = os.fstat(self._descriptor)
        self.size, self.stamp = status.st_size, str(status.st_mtime_ns)
        if not stat.S_ISREG(status.st_mode):
            self.close()
            code = errno.EISDIR if stat.S_ISDIR(status.st_mode) else errno.ESPIPE
            raise OSError(code, "only regular files can be read", file.path)

    def read(self, start: int, count: int) -> Bytes:
        buffer, done = _kernel.empty(max(0, min(count, self.size - start))), 0
        while done < len(buffer):
            got = os.preadv(self._descriptor, [buffer[done:].data], start + done)
            if not got and not done:
                cause = f"the file was cut from {self.size} bytes while it was being read"
                raise DamageError(cause, path=self._path, offset=start)
            if not got:
                return buffer[:done]  # The next read reports it, after these bytes' records.
            done += got
        return buffer

    def close(self) -> None:
        if self._descriptor >= 0:
            descriptor, self._descriptor = self._descriptor, -1
            os.close(descriptor)


@dataclass(frozen=True)
class File:
    """`path` is the name that messages use, and `location` does not depend on the directory."""

    path: str
    location: str
    filesystem: Any = field(default=None, compare=False)  #: From fsspec; None if local.

    @staticmethod
    def at(path: PathLike, storage_options: StorageOptions = None) -> File:
        """Return the file with exactly this name, whether or not it exists."""
        name = os.fsdecode(path)
        if name.startswith("file://"):
            return File(name, os.path.abspath(name.removeprefix("file://")))
        if remote.is_url(name):
            filesystem, location = remote.resolve(name, storage_options)
            return File(name, location, filesystem)
        return File(name, os.path.abspath(os.path.expanduser(name)))

    @property
    def is_local(self) -> bool:
        return self.filesystem is None

    def open(self, *, sequential: bool = True) -> Reader:
        """Open for reading. A `sequential` reader of a URL fetches ahead."""
        if self.is_local:
            return LocalReader(self)
        return remote.RemoteReader(self.filesystem, self.location, self.path, sequential)

    def size(self) -> int:
        if self.is_local:
            return os.stat(self.location).st_size
        return int(self.filesystem.size(self.location))

    def fingerprint(self) -> tuple[int, str, str]:
        """Return the size, the stamp, and a digest of the content: all of it up to 64 KB, or
        else 16 evenly spaced pieces. Only the digest's ends are fetched from a URL.
        """
        reader = self.open(sequential=False)
        try:
            if reader.size <= _PROBE_BYTES * _PROBES:
                whole = reader.read(0, reader.size)
                probes = [whole[start:][:_PROBE_BYTES] for start in _probe_starts(reader.size)]
            else:
                starts = _probe_starts(reader.size)
                starts = starts if self.is_local else [starts[0], starts[-1]]
                probes = [reader.read(start, _PROBE_BYTES) for start in starts]
        finally:
            reader.close()
        digest = hashlib.sha256(_kernel.join(probes).data).hexdigest()[:16]
        return reader.size, reader.stamp, digest


def _probe_starts(size: int) -> list[int]:
    count = min(_PROBES, -(-size // _PROBE_BYTES))
    return [max(0, size - _PROBE_BYTES) * i // max(1, count - 1) for i in range(count)]


def find(files: Files, storage_options: StorageOptions = None) -> list[File]:
    """Expand paths, directories, globs, `name@8` patterns and URLs.

    The matches of each are sorted, and a list keeps its own order. Directories and globs leave out
    hidden files; directories also markers such as `_SUCCESS`, and are not searched recursively.
    """
    patterns = [files] if isinstance(files, str | bytes | os.PathLike) else list(files)
    if not patterns:
        raise FileNotFoundError("the list of files is empty")
    return [file for each in patterns for file in _expand(File.at(each, storage_options))]


def _expand(pattern: File) -> list[File]:
    system = _Local if pattern.is_local else remote.Listing(pattern.filesystem)
    if system.is_file(pattern.location):
        return [pattern]
    if system.is_directory(pattern.location):
        found = [p for p in system.files_in(pattern.location) if os.path.basename(p)[0] not in "._"]
    elif spellings := shards.expand(pattern.location):
        there = set(system.files_in(os.path.dirname(pattern.location)))
        found = max(spellings, key=lambda names: len(there.intersection(names)))
        if missing := [name for name in found if name not in there]:
            message = f"{len(missing)} of the {len(found)} shards of {pattern.path} are missing"
            raise FileNotFoundError(errno.ENOENT, message, missing[0])
    elif re.search(r"[*?[]", pattern.path):
        found = system.glob(pattern)
    else:
        found = []
    if not found:
        raise FileNotFoundError(errno.ENOENT, "no file matches", pattern.path)
    return [File(_shown(pattern, name), name, pattern.filesystem) for name in sorted(found)]


def _shown(pattern: File, location: str) -> str:
    if not pattern.is_local:
        return str(pattern.filesystem.unstrip_protocol(location))
    relative = not pattern.path.startswith(("/", "~", "file://"))
    return os.path.relpath(location) if relative else location


class _Local:
    is_directory = staticmethod(os.path.isdir)

    @staticmethod
    def is_file(location: str) -> bool:
        return os.path.exists(location) and not os.path.isdir(location)

    @staticmethod
    def files_in(location: str) -> list[str]:
        # A broken link is kept, so that it fails when it is read instead of going unnoticed.
        with os.scandir(location) as entries:
            return [entry.path for entry in entries if not entry.is_dir()]

    @staticmethod
    def glob(pattern: File) -> list[str]:
        given = os.path.expanduser(pattern.path.removeprefix("file://"))
        matches = glob.glob(given, recursive=True)
        return list({os.path.abspath(match) for match in matches if not os.path.isdir(match)})
