"""Input files, local or behind an fsspec URL, and reading bytes from them."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol, TypeAlias, TypeVar

from seqfeed import _kernel
from seqfeed.arrays.offsets import Bytes
from seqfeed.storage import digests, downloads, hub, local_reader, object_store, urls
from seqfeed.storage.local_reader import LocalReader, LocalVersion, Replaced
from seqfeed.workers import SMALLEST_JOB, Workers

T = TypeVar("T")
R = TypeVar("R")

PathLike: TypeAlias = str | bytes | os.PathLike[str]
Files: TypeAlias = PathLike | Iterable[PathLike]
StorageOptions: TypeAlias = Mapping[str, Any] | None

_CLOCK_TICK_SECONDS = 2.0  # The coarsest of any file system. Within it, a write may leave no trace.
_PROBE_BYTES, _PROBES = 4096, 16
_MOST_PROBED_URLS = 256
_FILES_AHEAD = 6


class ByteReader(Protocol):
    """An open file, as it was when it was opened."""

    size: int
    stamp: str  #: Changes whenever the file is written.

    def read(self, start: int, count: int) -> Bytes:
        """Return `count` bytes, or fewer at the end of the file."""

    def close(self) -> None: ...


# It is never changed, but a frozen one would be several times slower to make.
@dataclass(unsafe_hash=True, slots=True)
class File:
    """`path` is the name that messages use, and `location` does not depend on the directory.

    A file that `find` returned stands for what was there at that time: the `version` of a URL, or
    what was `found` on a disk. Opening or reading any other raises `Replaced`.
    """

    path: str
    location: str = field(repr=False)  # It may hold a URL's signature.
    store: object_store.ObjectStore | None = field(default=None, compare=False, repr=False)
    version: object_store.Version | None = field(default=None, compare=False, repr=False)
    found: LocalVersion | None = field(default=None, compare=False, repr=False)
    head: Bytes | None = field(default=None, compare=False, repr=False)  #: See `with_head`.
    #: Only the start is wanted, so a URL is read by small ranges and nothing is fetched ahead.
    peek: bool = field(default=False, compare=False, repr=False)
    pattern: str = field(default="", compare=False, repr=False)  #: The location it was found by.

    @staticmethod
    def at(path: PathLike, storage_options: StorageOptions = None) -> File:
        """Return the file with exactly this name, whether or not it exists."""
        name = os.fsdecode(path)
        if name.startswith("file://"):
            return File(name, os.path.abspath(name.removeprefix("file://")))
        if urls.is_url(name):
            store, location = object_store.resolve(name, storage_options)
            return File(urls.shown(name), location, store)
        return File(name, os.path.abspath(os.path.expanduser(name)))

    @property
    def is_local(self) -> bool:
        return self.store is None

    @property
    def filesystem(self) -> Any:
        """The fsspec filesystem, made for this process; None if the file is local."""
        return self.store and self.store.filesystem

    def beside(self, name: str) -> File:
        """Return the file of this name in the same folder."""
        location = os.path.join(os.path.dirname(self.location), name)
        return File(self.name_of(location), location, self.store)

    def name_of(self, location: str) -> str:
        """Return how messages name another location in this store: spelled as this file is."""
        if self.is_local:
            relative = not self.path.startswith(("/", "~", "file://"))
            return os.path.relpath(location) if relative else location
        if self.store and self.store.is_hub:  # As the user wrote it, without the commit.
            return "hf://" + hub.respelled(location, like=self.path.partition("://")[2])
        # What stands around the location in the URL, such as a host or an archive, stays around it.
        url, link, rest = self.path.partition("::")
        own, url = self.location.strip("/"), url.rstrip("/")
        if own and url.endswith(own) and "://" in (start := url.removesuffix(own)):
            return start + location.lstrip("/") + link + rest
        return urls.shown(str(self.filesystem.unstrip_protocol(location)))

    def pinned(self) -> File:
        """Return a file that stands for one version."""
        if self.store:
            version = self.version or self.store.version(self.location, self.path)
            return self if self.version else replace(self, version=version)
        if self.found and self.found.is_from_here:
            return self
        now = LocalVersion.of(os.stat(self.location))
        if self.found and not self.found.agrees(now):
            raise Replaced.at(self.path)
        return replace(self, found=now)

    def afresh(self) -> File:
        """Return the same version of the file, without any bytes that were kept of it."""
        return replace(
            self, head=None, version=self.version and object_store.Version(*self.version)
        )

    def with_head(self) -> File:
        """Return the file with its first range fetched, which its readers then do not ask for."""
        if self.is_local or self.head is not None:
            return self
        file = self.pinned()
        with closing(file.open(sequential=False)) as reader:
            return replace(file, head=reader.read(0, downloads.RANGE_BYTES))

    def open(self, *, sequential: bool = True) -> ByteReader:
        """Open for reading. A `sequential` reader of a URL fetches ahead."""
        if self.store is None:
            return LocalReader(self.location, self.path, self.found)
        version = self.version or self.store.version(self.location, self.path)
        reader = downloads.RemoteReader(self.store, self.location, self.path, version)
        return downloads.ReadAhead(reader, self.head, self.peek) if sequential else reader

    def for_kernel(self) -> tuple[str, int, int, int, int] | None:
        """Return the file as the kernel takes it, if it may be read there rather than opened."""
        return self.found and local_reader.for_kernel(self.location, self.found)

    def size(self) -> int:
        if self.store is None:
            return self.found.size if self.found else os.stat(self.location).st_size
        return (self.version or self.store.version(self.location, self.path)).size

    def settled_stamp(self) -> tuple[int, ...] | None:
        """Return what any later change to this local file would alter, if that is certain."""
        try:
            status = os.stat(self.location) if self.is_local else None
        except OSError:
            return None
        if status is None or time.time() - status.st_ctime < _CLOCK_TICK_SECONDS:
            return None
        if self.found and not self.found.agrees(LocalVersion.of(status)):
            return None
        return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def fingerprint(self) -> tuple[int, str, str]:
        """Return the size, the stamp, and a digest of the content: all of it up to 64 KB, or
        else 16 evenly spaced pieces. Only the digest's ends are fetched from a URL, and only once.
        """
        file = self.pinned()
        with closing(file.open(sequential=False)) as reader:
            if not (file.store and file.version):
                return reader.size, reader.stamp, _digest(reader, ends_only=False)
            known, key = file.store.digests, (file.location, file.version)
            if key not in known or not reader.stamp:
                known[key] = _digest(reader, ends_only=True)
            return reader.size, reader.stamp, known[key]


def _digest(reader: ByteReader, ends_only: bool) -> str:
    starts = _probe_starts(reader.size)
    if reader.size <= _PROBE_BYTES * _PROBES:
        whole = reader.read(0, reader.size)
        probes = [whole[start:][:_PROBE_BYTES] for start in starts]
    else:
        starts = [starts[0], starts[-1]] if ends_only else starts
        probes = [reader.read(start, _PROBE_BYTES) for start in starts]
    return digests.of(_kernel.join(probes).data)


def _probe_starts(size: int) -> list[int]:
    count = min(_PROBES, -(-size // _PROBE_BYTES))
    return [max(0, size - _PROBE_BYTES) * i // max(1, count - 1) for i in range(count)]


def each(call: Callable[[T], R], items: Sequence[T], files: Sequence[File]) -> list[R]:
    """Return `call` of each item, making many calls at once if any of the files is remote."""
    if len(items) < 2 or all(file.is_local for file in files):
        return list(map(call, items))
    with closing(Workers(object_store.REQUESTS)) as workers:
        return list(workers.ordered((partial(call, item), SMALLEST_JOB) for item in items))


def identify(files: Sequence[File]) -> list[tuple[int, str]]:
    """Return each file's size and digest. Of very many URLs, only an even sample gets a digest."""
    numbers = [number for number, file in enumerate(files) if not file.is_local]
    spared = set(numbers) - set(numbers[:: max(1, -(-len(numbers) // _MOST_PROBED_URLS))])

    def probe(number: int) -> tuple[int, str]:
        size, _, digest = files[number].fingerprint()
        return size, digest

    chosen = [number for number in range(len(files)) if number not in spared]
    probed = dict(zip(chosen, each(probe, chosen, files), strict=True))
    return [probed.get(number) or (file.size(), "") for number, file in enumerate(files)]


def in_turn(files: Sequence[File]) -> Generator[File, None, None]:
    """Yield files to be read from start to end, fetching the first range of the next few."""
    yield from files[:1]  # Alone, so that a look at the first records costs no more than that.
    if all(file.is_local for file in files):
        yield from files[1:]
        return

    def weight(file: File) -> int:  # Trebled, so that at most three whole ranges wait.
        size = file.version.size if file.version else downloads.RANGE_BYTES
        return 0 if file.is_local else max(SMALLEST_JOB, 3 * min(size, downloads.RANGE_BYTES))

    with closing(Workers(_FILES_AHEAD)) as workers:
        yield from workers.ordered((file.with_head, weight(file)) for file in files[1:])
