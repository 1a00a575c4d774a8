"""Reading one version of a remote object, by large ranges that are fetched ahead."""

from __future__ import annotations

import errno
import os
import threading
from contextlib import closing, suppress
from functools import partial
from typing import Any

import numpy as np

from seqfeed import _kernel
from seqfeed.arrays.offsets import Bytes
from seqfeed.storage.local_reader import Replaced
from seqfeed.storage.object_store import ObjectStore, Version
from seqfeed.workers import Task, Workers

RANGE_BYTES = 8 << 20
RANGES_AHEAD = 2
PEEK_BYTES = 1 << 20  #: The range of a reader that wants only the start of a file.


class RemoteReader:
    """Makes a request for each `read`. An object that is no longer `version` is an error."""

    def __init__(self, store: ObjectStore, location: str, path: str, version: Version) -> None:
        self._store, self._location, self._path, self._version = store, location, path, version
        self.size, self.stamp = version.size, version.tag or version.time
        self._closed = threading.Event()
        # Whether the responses themselves say which version they are from, or need not.
        self._is_sure = store.is_s3 or store.is_web or store.is_fixed(location)

    def read(self, start: int, count: int) -> Bytes:
        stop = min(start + count, self.size)
        if start >= stop:
            return np.empty(0, np.uint8)
        parts: list[bytes] = []  # What has arrived stays, so each attempt goes on from there.
        fetch = self._from_web if self._store.is_web else self._from_any
        fetch = self._from_s3 if self._store.is_s3 else fetch

        def attempt(filesystem: Any) -> None:
            while (position := start + sum(map(len, parts))) < stop:
                before = len(parts)
                fetch(filesystem, position, stop, parts)
                if len(parts) == before:
                    if not self._is_sure:
                        self._confirm()  # A shorter one in its place is not worth waiting for.
                    raise OSError(f"nothing came for byte {position}")

        doing = f"reading bytes {start} to {stop}"
        try:
            self._store.retrying(attempt, self._location, self._path, doing, self._closed)
        except OSError as error:
            lost = error.errno in (errno.EIO, errno.EINVAL) and not self._closed.is_set()
            if lost and not self._is_sure:
                with suppress(OSError):
                    self._confirm(patient=False)  # It may have been replaced by a shorter one.
            raise
        if not self._is_sure:
            self._confirm()
        return _kernel.join(parts)

    def _from_s3(self, filesystem: Any, start: int, stop: int, parts: list[bytes]) -> None:
        # Not `cat_file`, which names no version, and starts a dropped range from its beginning.
        from fsspec.asyn import sync

        bucket, key, version_id = filesystem.split_path(self._location)
        request = {"Bucket": bucket, "Key": key, "Range": f"bytes={start}-{stop - 1}"}
        request |= {"VersionId": version_id} if version_id else {}
        try:
            response = filesystem.call_s3("get_object", **request, **filesystem.req_kw)
        except OSError as error:
            if "InvalidRange" in str(error.__cause__):
                raise self._replaced() from None
            raise

        async def receive() -> None:
            with closing(response["Body"]) as body:
                span, _, size = response.get("ContentRange", "").partition("/")
                size = (
                    size if size.isdecimal() else self.size if span else response["ContentLength"]
                )
                found = Version.of({"size": size, "ETag": response.get("ETag")})
                if not (found and found.agrees(self._version)):
                    raise self._replaced()
                if (span or f"bytes 0-{self.size - 1}") != f"bytes {start}-{stop - 1}":
                    raise NotImplementedError(
                        "the server does not send the range that is asked for"
                    )
                while not self._closed.is_set() and (part := await body.read(RANGE_BYTES)):
                    parts.append(part)

        sync(filesystem.loop, receive)

    def _from_web(self, filesystem: Any, start: int, stop: int, parts: list[bytes]) -> None:
        from seqfeed.storage import web_servers

        def check(found: Version | None) -> None:
            if not (found and found.agrees(self._version)):
                raise self._replaced()
            if self.stamp and not (found.tag or found.time):
                self._is_sure = False

        clients = self._store.web_clients
        client = clients.get(os.getpid()) or clients.setdefault(
            os.getpid(), web_servers.Client(filesystem)
        )
        client.fetch(self._location, self._version, start, stop, parts, check)

    def _from_any(self, filesystem: Any, start: int, stop: int, parts: list[bytes]) -> None:
        from fsspec import AbstractFileSystem

        # The default `cat_file` opens the file, which would read ahead by itself.
        opens = getattr(filesystem.cat_file, "__func__", None) is AbstractFileSystem.cat_file
        options: dict[str, Any] = {"cache_type": "none"} if opens else {}
        if opens and self._store.is_hub:  # Or it would list the folder to learn the size.
            options["size"] = self.size
        part = filesystem.cat_file(self._location, start=start, end=stop, **options)
        if len(part) == self.size:  # A simple store sends all, whatever is asked for.
            part = part[start:stop]
        if len(part) > stop - start:
            raise ValueError(f"{len(part)} bytes came for a range of {stop - start}")
        parts += [part] if part else []

    def _confirm(self, patient: bool = True) -> None:
        """Where a response does not say which version it is from, ask once it has arrived."""
        if not self._store.version(self._location, self._path, patient).agrees(self._version):
            raise self._replaced()

    def _replaced(self) -> Replaced:
        return Replaced.at(self._path, "object")

    def close(self) -> None:
        self._closed.set()


class ReadAhead:
    """Serves reads in rising order from large ranges. `head` is the first, if it is at hand."""

    def __init__(self, reader: RemoteReader, head: Bytes | None, peek: bool) -> None:
        self._reader, self.size, self.stamp = reader, reader.size, reader.stamp
        self._step, self._ahead = (PEEK_BYTES, 0) if peek else (RANGE_BYTES, RANGES_AHEAD)
        self._workers = Workers(self._ahead + 1)
        self._coming: dict[int, Task[Bytes]] = {}
        self._arrived = {} if head is None or peek else {0: head}

    def read(self, start: int, count: int) -> Bytes:
        stop, step = min(start + count, self.size), self._step
        if start >= stop:
            return np.empty(0, np.uint8)
        parts = []
        for first in range(start - start % step, stop, step):
            # Not before an eighth of a range is used, so that a look at a file costs one request.
            if stop > step // 8:
                self._expect(range(first + step, self.size, step)[: self._ahead])
            parts.append(self._range(first)[max(0, start - first) : stop - first])
        return parts[0] if len(parts) == 1 else _kernel.join(parts)

    def _expect(self, firsts: range) -> None:
        for first in firsts:
            if first not in self._coming and first not in self._arrived:
                fetch = partial(self._reader.read, first, self._step)
                self._coming[first] = self._workers.submit(fetch)

    def _range(self, first: int) -> Bytes:
        if first not in self._arrived:
            task = self._coming.pop(first, None)
            data = task.result() if task else self._reader.read(first, self._step)
            near = range(first - self._step, first + (self._ahead + 1) * self._step)
            self._coming = {at: task for at, task in self._coming.items() if at in near}
            self._arrived = {at: kept for at, kept in self._arrived.items() if at in near}
            self._arrived[first] = data
        return self._arrived[first]

    def close(self) -> None:
        self._reader.close()
        self._workers.close()
        self._coming, self._arrived = {}, {}


class Excerpt:
    """A file that ends after `data`, and of which nothing before `data` is read."""

    stamp = ""

    def __init__(self, data: Bytes, start: int) -> None:
        self._data, self._start, self.size = data, start, start + len(data)

    def read(self, start: int, count: int) -> Bytes:
        return self._data[start - self._start :][:count]

    def close(self) -> None:
        pass
