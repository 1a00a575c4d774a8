"""An fsspec filesystem with bounded retries, for any process, whose errors keep secrets."""

from __future__ import annotations

import copy
import errno
import os
import random
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

from seqfeed.errors import DataError
from seqfeed.storage import hub, store_errors, urls
from seqfeed.workers import check_wanted

T = TypeVar("T")

#: With pauses that double up to 256 times the first, these last at least 75 seconds.
ATTEMPTS = 12
#: For a store that has not answered yet, whose address is as likely to be wrong.
FIRST_ATTEMPTS = 5
FIRST_PAUSE_SECONDS = 0.1
#: No new attempt starts after failures for this long, as the client's retries multiply ours.
PATIENCE_SECONDS = 330.0
#: How many requests for names and sizes are made at once.
REQUESTS = 16

# These have one connection or one open file, which threads cannot share.
_ONE_AT_A_TIME = {"ftp", "sftp", "zip", "tar", "libarchive", "blockcache", "filecache"}
_ONE_AT_A_TIME |= {"simplecache"}
_PLACE_OPTIONS = ("host", "port", "endpoint_url", "account_name", "base_url", "fo")
_TIMES = ("mtime", "LastModified", "Last-Modified", "last_modified", "updated", "created")
_jitter = random.SystemRandom()  # Ranks that fail together must not come back together.
_stores: weakref.WeakValueDictionary[int, ObjectStore] = weakref.WeakValueDictionary()


class Version(NamedTuple):
    """One state of an object. `tag` and `time` are empty where the store does not tell them."""

    size: int
    tag: str  #: Changes with the content, as an ETag does.
    time: str

    @staticmethod
    def of(entry: Mapping[str, Any]) -> Version | None:
        """Return what an entry of `ls` or `info` says, or None if it lacks even the size."""
        if entry.get("size") is None:
            return None
        # The etag of GCS changes with an object's metadata too, and its generation does not.
        tag = _first(entry, "generation", "ETag", "etag", "sha256", "blob_id", "xet_hash")
        when = _first(entry, *_TIMES)
        when = when.timestamp() if isinstance(when, datetime) else when
        return Version(int(entry["size"]), str(tag).strip('"'), str(when))

    def agrees(self, other: Version) -> bool:
        if self.tag and other.tag:
            return (self.size, self.tag) == (other.size, other.tag)
        return self.size == other.size and (
            self.time == other.time or "" in (self.time, other.time)
        )


def _first(entry: Mapping[str, Any], *keys: str) -> Any:
    return next(filter(None, map(entry.get, keys)), "")


def resolve(url: str, storage_options: Mapping[str, Any] | None) -> tuple[ObjectStore, str]:
    """Return the store of a URL, and the path within it."""
    from fsspec.core import url_to_fs

    try:
        filesystem, location = url_to_fs(url, **(storage_options or {}))
    except Exception as error:
        message = f"{urls.shown(url)}: {urls.scrubbed(str(error), url, storage_options)}"
        kinds = (ImportError, TypeError, ValueError, *store_errors.FINAL)
        raise next((k for k in kinds if isinstance(error, k)), OSError)(message) from None
    return _store_of(filesystem), location


def _store_of(filesystem: Any) -> ObjectStore:
    return _stores.setdefault(id(filesystem), ObjectStore(filesystem))


class Listing(NamedTuple):
    files: dict[str, Version | None]
    folders: list[str]


class ObjectStore:
    """Each method takes an object's `location` within the store, and its `path` for messages."""

    def __init__(self, filesystem: Any) -> None:
        self._original = filesystem
        # A client is never used after a fork, nor dropped there: its sockets are the parent's too.
        self._clients = {os.getpid(): (filesystem, threading.RLock())}
        protocol = filesystem.protocol
        protocols = {protocol} if isinstance(protocol, str) else set(protocol)
        self._serial = not _ONE_AT_A_TIME.isdisjoint(protocols)
        self.is_hub = "hf" in protocols and not self._serial
        self.is_web = "http" in protocols and hasattr(filesystem, "encode_url") and not self._serial
        self.web_clients: dict[int, Any] = {}  #: By process.
        self.is_s3 = hasattr(filesystem, "call_s3") and not self._serial
        self.digests: dict[tuple[str, Version], str] = {}  #: For `File.fingerprint`.

    def __reduce__(self) -> tuple[Any, ...]:
        return _store_of, (self._original,)

    def _client(self) -> tuple[Any, Any]:
        if os.getpid() not in self._clients:
            self._clients.setdefault(os.getpid(), (copy.copy(self._original), threading.RLock()))
        return self._clients[os.getpid()]

    @property
    def filesystem(self) -> Any:
        return self._client()[0]

    @property
    def place(self) -> str:
        """What tells this store from others of its kind, which may have the same paths."""
        options = dict(self._original.storage_options)
        for inner in ("client_kwargs", "target_options"):
            options = {**(options.get(inner) or {}), **options}
        values = (options.get(name) for name in _PLACE_OPTIONS)
        return urls.without_logins(" ".join(str(v) for v in values if isinstance(v, str | int)))

    def _turn(self) -> AbstractContextManager[Any]:
        return self._client()[1] if self._serial else nullcontext()

    @contextmanager
    def explaining(self, location: str, path: str, doing: str) -> Iterator[Any]:
        """Give the filesystem for one attempt, and turn whatever it raises into an OSError."""
        try:
            with self._turn():
                yield self.filesystem
        except Exception as error:
            raise self._explained(error, location, path, f"{doing} failed") from None

    def retrying(
        self,
        call: Callable[[Any], T],
        location: str,
        path: str,
        doing: str,
        halt: threading.Event | None = None,
        *,
        patient: bool = True,
    ) -> T:
        """Return `call(filesystem)`, trying again after anything that may pass.

        Unless `patient`, a store that does not answer at all is given up on within seconds.
        """
        count, deadline = 0, None
        while True:
            try:
                with self._turn():
                    return call(self.filesystem)
            except DataError:
                raise
            except Exception as raised:  # Each filesystem has its own classes for a lost link.
                error, count = store_errors.underlying(raised), count + 1
                patient = patient or store_errors.status_of(error) is not None
                deadline = deadline or time.monotonic() + PATIENCE_SECONDS
                pause = FIRST_PAUSE_SECONDS * min(2 ** (count - 1), 256)
                pause = pause * _jitter.uniform(0.75, 1.25) + (
                    asked := store_errors.retry_after(error)
                )
                late = time.monotonic() + pause > deadline
                spent = late or count >= (ATTEMPTS if patient else FIRST_ATTEMPTS)
                if spent or store_errors.final_code(error) or _wait(pause, halt):
                    what = f"{doing} failed" + f" {count} times" * (count > 1)
                    what += f", and the server asks to wait {asked:.0f} seconds" * bool(asked)
                    raise self._explained(error, location, path, what) from None

    def _explained(self, error: Exception, location: str, path: str, what: str) -> OSError:
        cause = f"{type(error).__name__}: {error}"
        cause = urls.scrubbed(cause, location, f"://{location}", self._original.storage_options)
        return OSError(store_errors.final_code(error) or errno.EIO, f"{what} ({cause})", path)

    def is_fixed(self, location: str) -> bool:
        """Tell whether what is at this location can never change."""
        return self.is_hub and hub.is_pinned(location)

    def entry(self, location: str, path: str, patient: bool = True) -> Mapping[str, Any] | None:
        """Return what is at this location now, or None. A refused login is an error."""

        def look(filesystem: Any) -> Any:
            if not self.is_fixed(location):
                filesystem.invalidate_cache(location)
                # adlfs would answer from its listing of the folder, which it has not dropped.
                filesystem.invalidate_cache(location.rpartition("/")[0] or location)
            return filesystem.info(location)

        try:
            found: Mapping[str, Any] = self.retrying(
                look, location, path, "looking it up", patient=patient
            )
        except FileNotFoundError:
            return None
        return found

    def version(self, location: str, path: str, patient: bool = True) -> Version:
        entry = self.entry(location, path, patient)
        if entry is None:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        if entry["type"] == "directory":
            raise IsADirectoryError(errno.EISDIR, "only regular files can be read", path)
        if (version := Version.of(entry)) is None:
            raise OSError(
                errno.ESPIPE, "the server does not tell the size; download it first", path
            )
        return version

    def list(self, location: str, path: str, prefix: str = "") -> Listing:
        """Return what is in a folder, which need not exist. S3 is asked only for `prefix`."""

        def forget(filesystem: Any) -> None:
            if not self.is_fixed(location):
                filesystem.invalidate_cache(None)

        def look(filesystem: Any) -> Iterable[Mapping[str, Any]]:
            forget(filesystem)
            if prefix and self.is_s3 and location:
                from fsspec.asyn import sync

                # Only `find` offers this in public, and not every version of it lists one level.
                return [*sync(filesystem.loop, filesystem._lsdir, location, True, prefix=prefix)]
            return [*filesystem.ls(location, detail=True)]

        try:
            entries = self.retrying(look, location, path, "listing")
        except (FileNotFoundError, NotADirectoryError):
            return Listing({}, [])
        finally:  # Else s3fs answers `info` by a search through the whole listing.
            forget(self.filesystem)
        files = (e for e in entries if e["type"] != "directory" and not e["name"].endswith("/"))
        # A link's entry describes the link, so its target is looked up when it is opened.
        versions = {e["name"]: Version.of(e) if e["type"] == "file" else None for e in files}
        folders = {e["name"].rstrip("/") for e in entries if e["type"] == "directory"}
        return Listing(versions, sorted(folders - {location.rstrip("/")}))


def _wait(seconds: float, halt: threading.Event | None) -> bool:
    """Return whether `halt` was set meanwhile."""
    halt, steps = halt or threading.Event(), int(seconds * 10) + 1
    for _ in range(steps):
        check_wanted()
        if halt.wait(seconds / steps):
            return True
    return False
