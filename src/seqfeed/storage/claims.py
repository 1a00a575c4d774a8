"""How the writers of one name know of each other: whose turn it is, and who has been killed.

Each keeps hidden files beside its output, named as docs/formats.md describes. Its `lock` is there
for as long as it works, and its `turn` while it publishes.
"""

from __future__ import annotations

import errno
import fcntl
import functools
import itertools
import os
import re
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from seqfeed.storage import outputs, shard_names
from seqfeed.storage.files import File, each

#: A writer that can be asked neither by its lock nor by its process is presumed dead after so long.
_LONGEST_SECONDS = {"lock": 24 * 3600, "turn": 3600}
PATIENCE_SECONDS = 300.0  #: How long a writer waits for its turn.

_MARK = re.compile(r"(([0-9a-f]{8})-(\d{1,7})-[0-9a-f]{8})\.(\d+)-\d+\.(lock|turn|partial|old)")
_at_work: set[str] = set()  # The writers of this process.


class _Mark(NamedTuple):
    """A writer's hidden file."""

    file: File
    writer: str
    machine: str
    process: int
    time: int
    purpose: str


class WriteClaim:
    """One write of a file's name. With `whole_set`, its shards of any count bear that name too.

    Making it removes what killed writers of the name have left. It ends with `release`.
    """

    def __init__(self, file: File, whole_set: bool) -> None:
        self._file, self._whole_set = file, whole_set
        self._name = self._name_of(os.path.basename(file.location))
        self._prefix = f".{self._name[:40]}.{zlib.crc32(os.fsencode(self._name)):08x}."
        self._numbers, self._descriptor, self._writer = itertools.count(), -1, ""
        self._lock: File | None = None
        try:
            with outputs.naming(file):
                self._begin()
        except BaseException:
            self.release()
            raise

    @property
    def cooperates(self) -> bool:
        """False for a login that may not list or not delete, and so can keep no hidden files."""
        return self._lock is not None

    def _begin(self) -> None:
        while self._file.is_local and not self._lock_locally():
            self.release()
        if self._file.store:
            self._enter()
            lock = self.hidden("lock")
            try:
                if outputs.may_remove(lock):
                    self._sweep(self._marks(), copies=False)
                    self._lock = lock
                    outputs.touch(lock)
            except PermissionError:
                self._lock = None
        else:
            self.sweep(copies=False)

    def _enter(self) -> None:
        self._writer = f"{_machine()}-{os.getpid()}-{os.urandom(4).hex()}"
        _at_work.add(self._writer)

    def _lock_locally(self) -> bool:
        """Return False if another writer took the file for abandoned before it was locked."""
        self._enter()
        lock = self.hidden("lock")
        os.makedirs(os.path.dirname(lock.location), exist_ok=True)
        self._descriptor = os.open(lock.location, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666)
        self._lock = lock
        with suppress(OSError):  # Not every filesystem has locks.
            fcntl.flock(self._descriptor, fcntl.LOCK_EX)
        return os.path.exists(lock.location)

    def hidden(self, purpose: str, beside: File | None = None) -> File:
        """Return a new name, which no glob takes for data."""
        mark = f"{self._writer}.{int(time.time())}-{next(self._numbers)}.{purpose}"
        return (beside or self._file).beside(self._prefix + mark)

    def earlier(self) -> list[File]:
        """Return the files of the set as it is now."""
        return set_of(self._file) if self._whole_set else []

    def _name_of(self, name: str) -> str:
        return shard_names.whole_and_count(name)[0] if self._whole_set else name

    def sweep(self, copies: bool) -> None:
        """Remove dead writers' files; with `copies`, also those that they kept of old output."""
        with suppress(OSError):
            self._sweep(self._marks() if self.cooperates else [], copies)

    def _sweep(self, marks: list[_Mark], copies: bool) -> None:
        dead = self._dead(marks, "lock")
        left = [m for m in marks if m.writer in dead and (copies or m.purpose != "old")]
        locks = [mark.file for mark in left if mark.purpose == "lock"]
        with suppress(OSError):  # They may be another user's.
            files = [mark.file for mark in left if mark.purpose != "lock"]
            each(outputs.remove_any, files, files)
            if locks and self._file.store and self._file.store.is_s3:
                uploads = outputs.open_uploads(self._file, _start_of(self._name))
                # An upload does not say whose it is, so all must wait until none can be in use.
                if any(mark.writer not in dead for mark in self._marks()):
                    return
                ours = [u for u in uploads if self._name_of(u.name) == self._name]
                outputs.abort(self._file, ours)
            each(outputs.remove, locks, locks)

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Keep other writers of the name from publishing meanwhile.

        Each puts down a mark and then looks for others, so of any two, at least one sees the other.
        """
        mine, deadline, pause = None, time.monotonic() + PATIENCE_SECONDS, 0.004
        rivals: list[_Mark] = []
        try:
            while self.cooperates:
                if not (mine or rivals):
                    with outputs.naming(self._file):
                        outputs.touch(mine := self.hidden("turn"))
                if not (rivals := self._rivals()) and mine:
                    break
                if mine and min(mark.writer for mark in rivals) < self._writer:
                    outputs.remove(mine)
                    mine = None
                if rivals and time.monotonic() > deadline:
                    cause = (
                        "another write of this name is being published. If its process is gone, "
                        f"delete {rivals[0].file.path} and write again"
                    )
                    raise OSError(errno.EBUSY, cause, self._file.path)
                time.sleep(pause := min(0.5, 1.5 * pause))
            yield
        finally:
            if mine:
                with suppress(OSError):
                    outputs.remove(mine)

    def _rivals(self) -> list[_Mark]:
        marks = self._marks()
        dead = self._dead(marks, "turn")
        return [mark for mark in marks if mark.purpose == "turn" and mark.writer not in dead]

    def _marks(self) -> list[_Mark]:
        """Return the hidden files of the other writers."""
        try:
            names = outputs.names_beside(self._file, self._prefix)
        except PermissionError:
            if self.cooperates:  # A folder that may only be written to.
                return []
            raise
        return [
            _Mark(self._file.beside(name), m[1], m[2], int(m[3]), int(m[4]), m[5])
            for name in names
            if (m := _MARK.fullmatch(name, len(self._prefix))) and m[1] != self._writer
        ]

    def _dead(self, marks: list[_Mark], purpose: str) -> set[str]:
        """Return the writers that are gone, going at worst by the age of their lock or turn."""
        locks = {mark.writer: mark for mark in marks if mark.purpose == "lock"}
        if dead := {mark.writer for mark in marks} - locks.keys():
            # A listing may miss a file that is made meanwhile, but the next one has it.
            dead -= {mark.writer for mark in self._marks() if mark.purpose == "lock"}
        for mark in marks:
            if mark.purpose == purpose and mark.writer in locks:
                gone = _is_gone(locks[mark.writer])
                if time.time() - mark.time > _LONGEST_SECONDS[purpose] if gone is None else gone:
                    dead.add(mark.writer)
        return dead

    def release(self) -> None:
        lock, self._lock = self._lock, None
        if lock:
            with suppress(OSError):
                outputs.remove(lock)
        self.disown()

    def disown(self) -> None:
        """Let go without removing anything, as a forked child must."""
        _at_work.discard(self._writer)
        descriptor, self._descriptor = self._descriptor, -1
        if descriptor >= 0:
            os.close(descriptor)


def set_of(file: File) -> list[File]:
    """Return the files that have this one's name apart from shard numbers, as far as is known."""
    whole = shard_names.whole_and_count(os.path.basename(file.location))[0]
    try:
        names = outputs.names_beside(file, _start_of(whole), files_only=True)
    except PermissionError:
        return []
    return [
        file.beside(name) for name in sorted(names) if shard_names.whole_and_count(name)[0] == whole
    ]


def _start_of(name: str) -> str:
    """Return what stands before the shard numbers, wherever those are."""
    return name.partition(".")[0]


def _is_gone(lock: _Mark) -> bool | None:
    """Tell whether the holder of a lock has ended, or return None if that cannot be known."""
    nearby = lock.machine == _machine()
    if nearby and lock.process == os.getpid():
        return lock.writer not in _at_work
    if lock.file.is_local:
        try:
            with open(lock.file.location, "rb") as stream:
                fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
                with suppress(OSError):
                    os.unlink(lock.file.location)
            return True
        except BlockingIOError:
            return False
        except FileNotFoundError:
            return True
        except OSError:
            pass
    try:
        if nearby:
            os.kill(lock.process, 0)  # Signal 0 only asks whether the process exists.
    except OSError as error:
        return error.errno == errno.ESRCH or None
    return None


@functools.cache
def _machine() -> str:
    """Return a name for all the processes whose ids mean the same as ours."""
    name = os.uname().nodename
    with suppress(OSError):
        name += os.readlink("/proc/self/ns/pid")
        name += Path("/proc/sys/kernel/random/boot_id").read_text()
    return f"{zlib.crc32(os.fsencode(name)):08x}"
