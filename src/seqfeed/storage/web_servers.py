"""Ranges of files on web servers, of which some send the whole file whatever is asked for."""

from __future__ import annotations

import os
import tempfile
import threading
import weakref
from collections.abc import Callable
from contextlib import nullcontext
from typing import IO, Any
from urllib.parse import urlsplit

from seqfeed.storage.object_store import Version

_MOST_DOWNLOADS = 16
_SILENT_SECONDS = 60

#: Raises unless what a response says of the file, if anything, is the version that is wanted.
Check = Callable[[Version | None], None]


class _Download:
    """The whole of one file, once a server has sent that."""

    def __init__(self, version: Version) -> None:
        self.version, self.lock = version, threading.Lock()
        self.copy: IO[bytes] | None = None


class Client:
    """One process's requests. Not `cat_file`, which tells neither the status nor the version."""

    def __init__(self, filesystem: Any) -> None:
        self._filesystem, self._lock = filesystem, threading.Lock()
        self._ranged: set[str] = set()  # The hosts that have sent a range.
        self._downloads: dict[int, _Download] = {}

    def fetch(
        self, url: str, version: Version, start: int, stop: int, parts: list[bytes], check: Check
    ) -> None:
        """Add the bytes to `parts` as they come."""
        from fsspec.asyn import sync

        download, before = self._download(version), len(parts)
        # Until a host is known to send ranges, each request might bring the whole file.
        with nullcontext() if urlsplit(url).netloc in self._ranged else download.lock:
            if download.copy is None:
                sync(self._filesystem.loop, self._get, url, download, start, stop, parts, check)
        if download.copy and len(parts) == before:
            parts.append(os.pread(download.copy.fileno(), stop - start, start))

    def _download(self, version: Version) -> _Download:
        # By identity, because equal versions may be nothing but equal sizes.
        with self._lock:
            download = self._downloads.pop(id(version), None) or _Download(version)
            self._downloads[id(version)] = download
            if len(self._downloads) > _MOST_DOWNLOADS:
                del self._downloads[next(iter(self._downloads))]
        return download

    async def _get(
        self, url: str, download: _Download, start: int, stop: int, parts: list[bytes], check: Check
    ) -> None:
        system, size = self._filesystem, download.version.size
        session, options = await system.set_session(), dict(system.kwargs)
        own = {"Range": f"bytes={start}-{stop - 1}", "Accept-Encoding": "identity"}
        options["headers"] = {**options.get("headers", {}), **own}
        if "timeout" not in system.client_kwargs:  # aiohttp's own would end any long download.
            silence = {"sock_connect": _SILENT_SECONDS, "sock_read": _SILENT_SECONDS}
            options.setdefault("timeout", type(session.timeout)(**silence))
        async with session.get(system.encode_url(url), **options) as response:
            if response.status == 416:  # The file no longer reaches that far.
                check(None)
            response.raise_for_status()
            headers, is_range = response.headers, response.status == 206
            span, _, total = headers.get("Content-Range", "").partition("/")
            total = total if is_range else headers.get("Content-Length", "")
            told = {name: headers.get(name) for name in ("ETag", "Last-Modified")}
            check(Version.of({**told, "size": total if total.isdecimal() else size}))
            if is_range:
                first, _, last = span.removeprefix("bytes ").partition("-")
                if first != str(start) or not last.isdecimal() or int(last) >= stop:
                    raise NotImplementedError(
                        "the server does not send the range that is asked for"
                    )
                self._ranged.add(urlsplit(url).netloc)
                async for part in response.content.iter_any():
                    parts.append(part)
                return
            copy = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(download, copy.close)
            async for part in response.content.iter_any():
                copy.write(part)
            copy.flush()
            if copy.tell() != size:
                raise OSError(f"{copy.tell()} bytes came of a file of {size}")
            download.copy = copy
