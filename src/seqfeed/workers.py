"""Threads that work ahead of a consumer, without changing what it sees or in which order."""

from __future__ import annotations

import _thread
import atexit
import functools
import gc
import math
import os
import threading
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from seqfeed import _kernel

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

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
    except RuntimeError:  # Python is exiting, and the pools' threads end with it.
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


class Task(Generic[T]):
    """A call that a thread may have started.

    If none has, whoever needs the result runs it, so tasks can wait for tasks without deadlock.
    """

    def __init__(self, call: Callable[[], T], pool: _Pool | None = None) -> None:
        self._call: Callable[[], T] | None = call
        self._pool, self._process, self._unwanted = pool, os.getpid(), list[bool]()
        self._running = threading.RLock()
        self._value: T
        self._error: BaseException | None = None
        self.done = False

    def run(self, kept: tuple[type[BaseException], ...] = (Exception, SystemExit)) -> None:
        """Make the call, or wait for whoever is making it. Such errors are kept for `result`."""
        with self._running:
            if call := self._call:
                try:
                    self._value = call()
                except kept as error:
                    self._error = error
                self._call, self.done = None, True

    def claim(self) -> bool:
        """Take it from the queue, if it is still waiting there."""
        return self._pool is not None and self._pool.withdraw(self)

    def result(self, meanwhile: Iterable[Task[Any]] = ()) -> T:
        """While waiting, do these tasks and the kernel's, if no other thread is free to."""
        try:
            if self._pool and not self.done and self._process == os.getpid() and not self.claim():
                others = filter(Task.claim, meanwhile)
                while not self.done and self._pool.is_busy:
                    if other := next(others, None):
                        other.run()
                    elif not self._pool.crew.help():
                        break
            self.run()
        except KeyboardInterrupt:
            self._unwanted.append(True)
            raise
        if self._error is not None:
            try:
                raise self._error
            finally:  # Its traceback holds this task.
                self._error, self.done = None, False
        if not self.done:
            raise Cancelled
        return self._value

    def abandon(self) -> None:
        """Make sure that the call is not running, and never will. A finalizer only asks."""
        if self._pool and self._process == os.getpid():
            self._call = None
            self._unwanted.append(True)
            if not self.claim() and may_wait():
                self.run()


class _Pool:
    """Threads that run waiting tasks, and between them do the kernel's reading and padding."""

    def __init__(self, crew: _kernel.Crew, size: int) -> None:
        self.crew, self.vacancies, self.process = crew, list(range(size)), os.getpid()
        self._waiting: dict[Task[Any], bool] = {}
        self._threads: list[threading.Thread] = []
        self._size, self._running = size, set[Task[Any]]()

    @property
    def is_busy(self) -> bool:
        return len(self._running) == self._size

    def add(self, task: Task[Any]) -> None:
        self._waiting[task] = True
        self.crew.add_errands(1)
        self.recruit()

    def withdraw(self, task: Task[Any]) -> bool:
        if task not in self._waiting or self.process != os.getpid():
            return False
        self.crew.add_errands(-1)  # First, so that it cannot be the errand of a later task.
        if not (found := self._waiting.pop(task, False)):
            self.crew.add_errands(1)
        return found

    def recruit(self) -> None:
        if self.vacancies and self.crew.is_short_handed():
            with suppress(IndexError, RuntimeError):  # Another was first, or Python is exiting.
                name = f"{THREAD_PREFIX}_{self.vacancies.pop()}"
                thread = threading.Thread(target=self._serve, name=name, daemon=True)
                self._threads.append(thread)
                thread.start()

    def _serve(self) -> None:
        while self.crew.serve():
            task = next((t for t in list(self._waiting) if self._waiting.pop(t, False)), None)
            if task:
                _current.unwanted = task._unwanted
                self._running.add(task)
                task.run((BaseException,))
                self._running.remove(task)
            del task

    def close(self, wait: bool) -> None:
        if self.process == os.getpid():
            self.crew.stop()
            for thread in self._threads if wait else ():
                with suppress(RuntimeError):  # It could not be started, or is this one.
                    thread.join()


class Begun(partial[T]):
    """A job that goes on by other means than the pool, and only keeps its place in a queue."""


class _Queue(Protocol[T_co]):
    def take(self) -> T_co: ...


class Workers:
    """Up to `count` threads, started on need. With a count of 1, everything runs in the caller.

    If `with_caller`, the caller is one of them, and takes on tasks instead of waiting for a result.
    More threads than cores would mostly wait for each other.
    """

    def __init__(self, count: int, with_caller: bool = False) -> None:
        self.count, self.room, self._with_caller = count, count * THREAD_BYTES, with_caller
        self.crew = _kernel.Crew(count)
        self._pool = _Pool(self.crew, count - with_caller if count > 1 else 0)
        # Threads that nobody has closed end with this object.
        self._ending = weakref.finalize(self, self._pool.close, False) if count > 1 else None

    def take(self, queue: _Queue[T]) -> T:
        """Take from one of the crew's queues, which may leave work for one more thread."""
        found = queue.take()
        self._pool.recruit()
        return found

    def submit(self, call: Callable[[], T]) -> Task[T]:
        if self.count == 1 or self._pool.process != os.getpid():
            return Task(call)
        self._pool.add(task := Task(call, self._pool))
        return task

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
                yield pending.popleft()[0].result(task for task, _ in pending if self._with_caller)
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
        if self._ending:
            self._pool.close(wait=may_wait())
            self._ending.detach()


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
