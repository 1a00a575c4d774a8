"""Reading one version of a file on a disk."""

from __future__ import annotations

import errno
import io
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import chain
from typing import NamedTuple

from seqfeed import _kernel
from seqfeed.arrays.offsets import Bytes
from seqfeed.errors import DamageError
from seqfeed.workers import SMALLEST_JOB, Workers, default_threads

_HOST = os.uname().nodename
_FILES_A_JOB = 1024


class Replaced(DamageError):
    """A file is no longer the one that a dataset found. This is never skipped."""

    @staticmethod
    def at(path: str, what: str = "file has changed or") -> Replaced:
        return Replaced(
            f"the {what} was replaced after this dataset found it. To read the new one, make the "
            "dataset again.",
            path=path,
        )


class LocalVersion(NamedTuple):
    """One state of a file. kernel/local_file.cpp applies the same rule to what it reads."""

    size: int
    modified: int
    inode: int
    changed: int
    host: str

    @staticmethod
    def of(status: os.stat_result) -> LocalVersion:
        return LocalVersion(
            status.st_size, status.st_mtime_ns, status.st_ino, status.st_ctime_ns, _HOST
        )

    @property
    def is_from_here(self) -> bool:
        """Another machine may have a copy of its own, with which only the size can be compared."""
        return self.host == _HOST

    def agrees(self, now: LocalVersion) -> bool:
        # Neither of the last two is enough: chmod and links set the time of change, and some
        # mounted buckets number their inodes anew.
        same = self.modified == now.modified and (
            self.inode == now.inode or self.changed == now.changed
        )
        return self.size == now.size and (same or not self.is_from_here)


def versions(locations: Sequence[str]) -> Iterator[LocalVersion | None]:
    """Yield the version of each file, or None if it cannot be seen. Many are asked for at once."""
    parts = [locations[i : i + _FILES_A_JOB] for i in range(0, len(locations), _FILES_A_JOB)]
    jobs = ((partial(_kernel.look_at_files, part), SMALLEST_JOB) for part in parts)
    with closing(Workers(default_threads() if parts[1:] else 1, with_caller=True)) as workers:
        for found in chain.from_iterable(workers.ordered(jobs)):
            yield found and LocalVersion._make((*found, _HOST))


def for_kernel(location: str, version: LocalVersion | None) -> tuple[str, int, int, int, int]:
    """Return a file as the kernel takes it. Without a version, any will do."""
    if version is None:
        return location, -1, 0, 0, 0
    size, modified, inode, changed, _ = version
    return location, size, modified, inode * version.is_from_here, changed


class LocalReader:
    """A file that is not `expected`, or that is written to while it is open, is an error."""

    def __init__(self, location: str, path: str, expected: LocalVersion | None) -> None:
        self._path = path
        if not stat.S_ISREG(mode := os.stat(location).st_mode):  # Opening a pipe would wait.
            code = errno.EISDIR if stat.S_ISDIR(mode) else errno.ESPIPE
            raise OSError(code, "only regular files can be read", path)
        self._file = io.FileIO(location)  # Unlike a bare descriptor, it is not lost to Ctrl-C.
        status = os.fstat(self._file.fileno())
        self._version = LocalVersion.of(status)
        self.size, self.stamp = status.st_size, str(status.st_mtime_ns)
        if expected and not expected.agrees(self._version):
            self.close()
            raise Replaced.at(path)

    def read(self, start: int, count: int) -> Bytes:
        buffer, done = _kernel.empty(max(0, min(count, self.size - start))), 0
        while done < len(buffer):
            if not (got := os.preadv(self._file.fileno(), [buffer[done:].data], start + done)):
                cause = f"the file was cut from {self.size} bytes while it was being read"
                raise Replaced(cause, path=self._path, offset=start)
            done += got
        if done and not self._version.agrees(LocalVersion.of(os.fstat(self._file.fileno()))):
            raise Replaced.at(self._path)
        return buffer

    def close(self) -> None:
        self._file.close()
