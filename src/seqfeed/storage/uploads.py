"""Writing, moving and removing remote objects."""

from __future__ import annotations

import io
import posixpath
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any, NamedTuple, TypeVar

from seqfeed.storage.files import File, each

T = TypeVar("T")

#: What an upload to S3 holds in memory. S3 takes 10,000 parts, so this allows files of 167 GB.
PART_BYTES = 16 << 20


class Upload(io.RawIOBase):
    """A stream into an object that is not there until `publish`.

    On S3 it is a multipart upload. Other filesystems, many of which ignore `autocommit=False`,
    are written to under a temporary name.
    """

    def __init__(self, file: File, temporary: File) -> None:
        assert file.store is not None
        self._file, self._size, self._finished, self._over = file, 0, False, False
        system = file.filesystem
        self._temporary = temporary if not file.store.is_s3 and _renames(system) else None
        with self._explaining():
            try:
                self._target = self._open(system, file.store.is_s3)
            except FileNotFoundError:
                system.makedirs(posixpath.dirname(file.location), exist_ok=True)
                self._target = self._open(system, file.store.is_s3)

    def _open(self, system: Any, is_s3: bool) -> Any:
        if self._temporary:
            return system.open(self._temporary.location, "wb")
        chosen = "default_block_size" in system.storage_options
        options = {"block_size": PART_BYTES} if is_s3 and not chosen else {}
        target = system.open(self._file.location, "wb", autocommit=False, **options)
        with suppress(
            ValueError, RuntimeError
        ):  # fsspec would hold it for good, for a transaction.
            system.transaction.files.remove(target)
        return target

    def _explaining(self) -> AbstractContextManager[Any]:
        assert self._file.store is not None
        return self._file.store.explaining(self._file.location, self._file.path, "writing")

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._size

    def write(self, data: Any) -> int:
        if self.closed or self._finished:
            raise ValueError(f"{self._file.path} is closed")
        view = memoryview(data)
        if view.nbytes:
            with self._explaining():
                self._target.write(view.cast("B"))
        self._size += view.nbytes
        return view.nbytes

    def finish(self) -> None:
        if not self._finished:
            with self._explaining():
                self._target.close()
            self._finished = True

    def publish(self) -> None:
        if self._over:
            return
        if self._temporary:
            move(self._temporary, self._file)
        else:
            with self._explaining() as system:
                self._target.commit()
                system.invalidate_cache(self._file.location)
        self._over = True

    def discard(self) -> None:
        if self._over:
            return
        self._over = True
        if hasattr(self._target, "discard"):
            with suppress(OSError):
                _retrying(self._file, lambda _: self._target.discard(), "abandoning the upload")
        with suppress(Exception):
            if hasattr(self._target, "_upload_chunk"):
                self._target.closed = True  # Closing it, as its destructor would, uploads the rest.
            self._target.close()
        if self._temporary:
            with suppress(OSError):
                remove(self._temporary)


def _has(system: Any, method: str) -> bool:
    """Tell whether a filesystem has its own way to do something."""
    from fsspec import AbstractFileSystem

    return getattr(getattr(system, method), "__func__", None) is not getattr(
        AbstractFileSystem, method
    )


def _renames(system: Any) -> bool:
    return _has(system, "mv") or _has(system, "cp_file")


def _retrying(file: File, call: Callable[[Any], T], doing: str, patient: bool = True) -> T:
    assert file.store is not None
    return file.store.retrying(call, file.location, file.path, doing, patient=patient)


def copy(source: File, target: File) -> None:
    def call(system: Any) -> None:
        if _has(system, "cp_file"):  # Not `copy`, which takes brackets in a name for a pattern.
            system.cp_file(source.location, target.location)
            return
        with system.open(source.location, "rb") as old, system.open(target.location, "wb") as new:
            shutil.copyfileobj(old, new, PART_BYTES)

    _retrying(target, call, "writing")


def move(source: File, target: File) -> None:
    if _has(source.filesystem, "mv"):
        _retrying(target, lambda system: system.mv(source.location, target.location), "writing")
        return
    copy(source, target)
    with suppress(OSError):  # The target is whole, and the source's name is hidden.
        remove(source)


def remove(file: File, patient: bool = True) -> None:
    def call(system: Any) -> None:
        with suppress(FileNotFoundError, KeyError):
            system.rm_file(file.location)
        system.invalidate_cache(file.location)

    _retrying(file, call, "removing", patient)


def may_remove(absent: File) -> bool:
    """Tell whether a file of this name could be removed again. A login may refuse by raising."""
    assert absent.store is not None
    if absent.store.is_s3:
        remove(absent, patient=False)  # The first request: the address may be wrong.
    return absent.store.is_s3 or _renames(absent.filesystem)


def touch(file: File) -> None:
    def call(system: Any) -> None:
        try:
            system.open(file.location, "wb").close()
        except FileNotFoundError:
            if hasattr(system, "call_s3"):  # There, it would make a bucket.
                raise
            system.makedirs(posixpath.dirname(file.location), exist_ok=True)
            system.open(file.location, "wb").close()

    _retrying(file, call, "writing")


class OpenUpload(NamedTuple):
    name: str  #: From the folder that was asked about.
    key: str
    id: str


def open_uploads(file: File, start: str) -> list[OpenUpload]:
    """Return S3's unfinished uploads to names that begin with `start` in a file's folder."""
    bucket, key, _ = file.filesystem.split_path(file.location)
    folder = posixpath.join(posixpath.dirname(key), "")

    def call(system: Any) -> list[OpenUpload]:
        found: list[OpenUpload] = []
        asked = {"Bucket": bucket, "Prefix": folder + start}
        while True:
            page = system.call_s3("list_multipart_uploads", **asked)
            found += (
                OpenUpload(upload["Key"].removeprefix(folder), upload["Key"], upload["UploadId"])
                for upload in page.get("Uploads", ())
                if upload["Key"].startswith(folder + start)
            )
            if not page.get("IsTruncated"):
                return found
            asked |= {name: page[f"Next{name}"] for name in ("KeyMarker", "UploadIdMarker")}

    return _retrying(file, call, "listing")


def abort(file: File, uploads: list[OpenUpload]) -> None:
    def call(upload: OpenUpload) -> None:
        bucket = file.filesystem.split_path(file.location)[0]
        with suppress(FileNotFoundError):
            _retrying(file, lambda s3: s3.abort_mpu(bucket, upload.key, upload.id), "removing")

    each(call, uploads, [file])


def remove_folder(folder: File) -> None:
    assert folder.store is not None
    if folder.store.is_s3:
        with suppress(PermissionError):
            abort(folder, open_uploads(folder, f"{posixpath.basename(folder.location)}/"))
    names = folder.store.list(folder.location, folder.path).files
    files = [File(folder.path, name, folder.store) for name in names]
    each(remove, files, files)
    with suppress(Exception):  # Most stores have no folders apart from the files in them.
        folder.filesystem.rm_file(folder.location + "/")
    with suppress(Exception):
        if not folder.store.is_s3:
            folder.filesystem.rmdir(folder.location)
