"""Threads that work ahead of a consumer, without changing what it sees or in which order."""

from __future__ import annotations

import _thread
import atexit
import functools
import gc
import math
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

T = TypeVar("T")

#: What a queue of loaded elements may hold, beyond a single block.
AHEAD_BYTES = 64 << 20

#: What a queue of jobs may hold in input and expected output for each thread, beyond a single job.
THREAD_BYTES = 16 << 20

#: A job on fewer bytes is done sooner than it is handed to another thread.
SMALLEST_JOB = 24 << 10

THREAD_PREFIX = "seqfeed"

_CGROUP = Path("/sys/fs/cgroup")
_QUOTAS = [["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]]  # Versions 2 and 1.


def default_threads() -> int:
    """Return `SEQFEED_THREADS`, or else this process's share of the cores that it may use."""
    if setting := os.environ.get("SEQFEED_THREADS"):
        if not setting.isdecimal() or not int(setting):
            raise ValueError(f"SEQFEED_THREADS must be a positive integer, not {setting!r}")
        return int(setting)
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    cores = min(cores, _quota(_CGROUP) or cores)
    # SLURM need not bind a task to its cores. torchrun starts several processes in one task.
    cores = min(cores, _number("SLURM_CPUS_PER_TASK") or _number("SLURM_CPUS_ON_NODE") or cores)
    return max(1, cores // (_number("LOCAL_WORLD_SIZE") or 1))


@functools.cache  # Every pass asks.
def _quota(cgroup: Path) -> int:
    for files in _QUOTAS:
        with suppress(OSError, ValueError):  # Where there is no quota, it is "max" or -1.
            quota, period = map(int, " ".join((cgroup / f).read_text() for f in files).split())
            return max(0, math.ceil(quota / period))
    return 0


def _number(variable: str) -> int:
    setting = os.environ.get(variable, "")
    return int(setting) if setting.isdecimal() else 0


class _Marks(threading.local):
    collecting = False
    unwanted: list[bool] | None = None


_current = _Marks()
_cleanups: set[_thread.LockType] = set()  # Each is held until its clean-up is done.


def _note_collection(phase: str, _: Any) -> None:
    _current.collecting = phase == "start"


gc.callbacks.append(_note_collection)


def may_wait() -> bool:
    """Whether this thread may wait for another.

    The garbage collector may not. It runs finalizers wherever a thread happens to be, such as under
    a lock that the other thread needs, or inside the very task that it would wait for.
    """
    return not _current.collecting


def clean_up_apart(call: Callable[[], None], patience: float = 0.0) -> None:
    """Run a clean-up that may block on a thread of its own, which the process awaits at its exit.

    Where waiting is allowed, the clean-up is given `patience` seconds to finish first.
    """

    def run() -> None:
        try:
            call()
        finally:
            _cleanups.discard(done)
            done.release()

    done = _thread.allocate_lock()
    done.acquire()
    _cleanups.add(done)
    try:
        _thread.start_new_thread(run, ())  # `Thread.start` takes a lock, and waits.
    except RuntimeError:  # Python is exiting, and has ended the pools itself.
        _cleanups.discard(done)
        return
    if patience and may_wait() and done.acquire(timeout=patience):
        done.release()


@atexit.register
def await_cleanups() -> None:
    for done in list(_cleanups):
        with done:
            pass


os.register_at_fork(after_in_child=_cleanups.clear)


class Cancelled(BaseException):
    """Unwinds a thread whose consumer has gone."""


def check_wanted() -> None:
    """Raise `Cancelled` if this thread's task has been abandoned. Long tasks call it often."""
    if _current.unwanted:
        raise Cancelled


def _run(call: Callable[[], T], unwanted: list[bool]) -> T:
    _current.unwanted = unwanted
    return call()


class Task(Generic[T]):
    """A call that a thread may have started.

    If none has, whoever needs the result runs it, so tasks can wait for tasks without deadlock.
    """

    def __init__(self, call: Callable[[], T], pool: ThreadPoolExecutor | None = None) -> None:
        self._call, self._process, self._unwanted = call, os.getpid(), list[bool]()
        self._future = pool.submit(_run, call, self._unwanted) if pool else None

    def result(self) -> T:
        if self._future is None or self._future.cancel():
            return self._call()
        try:
            return self._future.result()
        except KeyboardInterrupt:
            self._unwanted.append(True)
            raise

    def abandon(self) -> None:
        """Make sure that the call is not running, and never will. A finalizer only asks."""
        if self._future and self._process == os.getpid() and not self._future.cancel():
            self._unwanted.append(True)
            if may_wait():
                self._future.exception()


class Begun(partial[T]):
    """A job that goes on by other means than the pool, and only keeps its place in a queue."""


class Workers:
    """Up to `count` threads, started on need. With a count of 1, everything runs in the caller."""

    def __init__(self, count: int) -> None:
        self.count, self.room = count, count * THREAD_BYTES
        self._pool = ThreadPoolExecutor(count, THREAD_PREFIX) if count > 1 else None

    def submit(self, call: Callable[[], T]) -> Task[T]:
        if self._pool is not None:
            with suppress(RuntimeError):  # After close(), or while Python exits.
                return Task(call, self._pool)
        return Task(call)

    def ordered(self, jobs: Iterable[tuple[Callable[[], T], int]]) -> Generator[T, None, None]:
        """Yield the result of each (call, bytes that it needs), running several at once.

        An error from `jobs` itself is raised after the results that precede it.
        """
        supply: Iterator[tuple[Callable[[], T], int]] | None = iter(jobs)
        pending: deque[tuple[Task[T], int]] = deque()
        held, failure = 0, None
        try:
            while True:
                while supply and (not pending or self._has_room(pending, held)):
                    try:
                        call, size = next(supply)
                    except Exception as error:
                        supply, failure = None, None if type(error) is StopIteration else error
                        break
                    here = size < SMALLEST_JOB or isinstance(call, Begun)
                    pending.append((Task(call) if here else self.submit(call), size))
                    held += size
                if not pending:
                    break
                held -= pending[0][1]
                yield pending.popleft()[0].result()
            if failure:
                raise failure
        finally:
            for task, _ in reversed(pending):
                task.abandon()

    def _has_room(self, pending: deque[tuple[Task[T], int]], held: int) -> bool:
        # Looking past a small job would only run the caller's own source ahead, for no gain.
        busy = pending[-1][1] >= SMALLEST_JOB or pending[0][1] >= SMALLEST_JOB
        return self.count > 1 and busy and len(pending) <= self.count and held < self.room

    def ahead(self, items: Generator[T, None, None]) -> Generator[T, None, None]:
        """Yield the items, making each in another thread while the one before it is in use."""

        def advance() -> tuple[T] | None:
            for item in items:
                return (item,)
            return None

        task = Task(advance)
        try:
            while found := task.result():
                task = self.submit(advance)
                yield found[0]
        finally:
            task.abandon()
            # Ctrl-C within `submit` leaves a running task that is unknown here. It then holds the
            # last reference to the items, which closes them.
            with suppress(ValueError):
                items.close()

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(wait=may_wait(), cancel_futures=True)


INLINE = Workers(1)


class Once(Generic[T]):
    """A value that is computed on first need. A pickled copy computes it again."""

    def __init__(self) -> None:
        self.value: T | None = None
        # One lock a process: a forked child must not wait for a thread that it does not have.
        self._locks: dict[int, Any] = {}

    def get(self, compute: Callable[[], T]) -> T:
        if self.value is None:
            with self._locks.setdefault(os.getpid(), threading.RLock()):
                if self.value is None:
                    self.value = compute()
        return self.value

    def __reduce__(self) -> tuple[Any, ...]:
        return Once, ()
