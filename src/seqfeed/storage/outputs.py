"""Making, naming, listing and removing output files, on a disk or in a store."""

from __future__ import annotations

import os
import posixpath
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, TypeVar

from seqfeed.storage.files import File, each

T = TypeVar("T")

_COPIED_BYTES = 16 << 20


@contextmanager
def naming(file: File) -> Iterator[None]:
    """Have errors name this file, rather than none or a hidden one that stands in for it."""
    try:
        yield
    except OSError as error:
        if error.errno:
            error.filename = file.path
            del error.filename2
        raise


def names_beside(file: File, start: str, files_only: bool = False) -> list[str]:
    """Return the names in a file's folder that begin with `start`. The folder need not exist."""
    folder = os.path.dirname(file.location)
    if file.store:
        files, folders = file.store.list(folder, file.path, start)
        found = map(os.path.basename, [*files, *(() if files_only else folders)])
        return [name for name in found if name.startswith(start)]
    try:
        names = [name for name in os.listdir(folder) if name.startswith(start)]
    except (FileNotFoundError, NotADirectoryError):
        return []
    return [n for n in names if not (files_only and os.path.isdir(os.path.join(folder, n)))]


def exists(file: File) -> bool:
    if file.store is None:
        return os.path.lexists(file.location)
    return file.store.entry(file.location, file.path) is not None


def is_folder(file: File) -> bool:
    if file.store is None:
        return os.path.isdir(file.location)
    entry = file.store.entry(file.location, file.path)
    return entry is not None and entry["type"] == "directory"


def touch(file: File) -> None:
    """Make an empty file."""

    def call(system: Any) -> None:
        try:
            system.open(file.location, "wb").close()
        except FileNotFoundError:
            if hasattr(system, "call_s3"):  # There, it would make a bucket.
                raise
            system.makedirs(posixpath.dirname(file.location), exist_ok=True)
            system.open(file.location, "wb").close()

    if file.store:
        retrying(file, call, "writing")
    else:
        os.close(os.open(file.location, os.O_WRONLY | os.O_CREAT, 0o666))


def copy(source: File, target: File) -> None:
    """Copy an object within its store."""

    def call(system: Any) -> None:
        if _has(system, "cp_file"):  # Not `copy`, which takes brackets in a name for a pattern.
            system.cp_file(source.location, target.location)
            return
        with system.open(source.location, "rb") as old, system.open(target.location, "wb") as new:
            shutil.copyfileobj(old, new, _COPIED_BYTES)

    retrying(target, call, "writing")


def move(source: File, target: File) -> None:
    """Give a whole file another name in the same store, replacing any file of that name."""
    if source.store is None:
        os.replace(source.location, target.location)
    elif _has(source.filesystem, "mv"):
        retrying(target, lambda system: system.mv(source.location, target.location), "writing")
    else:
        copy(source, target)
        with suppress(OSError):  # The target is whole, and the source's name is hidden.
            remove(source)


def remove(file: File, patient: bool = True) -> None:
    def call(system: Any) -> None:
        with suppress(FileNotFoundError, KeyError):
            system.rm_file(file.location)
        system.invalidate_cache(file.location)

    if file.store:
        retrying(file, call, "removing", patient)
    else:
        with suppress(FileNotFoundError):
            os.unlink(file.location)


def may_remove(absent: File) -> bool:
    """Tell whether a file of this name could be removed again. A login may refuse by raising."""
    assert absent.store is not None
    if absent.store.is_s3:
        remove(absent, patient=False)  # The first request: the address may be wrong.
    return absent.store.is_s3 or renames(absent.filesystem)


def remove_folder(folder: File) -> None:
    """Remove a folder of our own with its files, and whatever is being uploaded into it."""
    if folder.store is None:
        for _ in range(3):  # Others may still be renaming files within it.
            shutil.rmtree(folder.location, ignore_errors=True)
        return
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


def remove_any(file: File) -> None:
    (remove_folder if is_folder(file) else remove)(file)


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

    return retrying(file, call, "listing")


def abort(file: File, uploads: list[OpenUpload]) -> None:
    def call(upload: OpenUpload) -> None:
        bucket = file.filesystem.split_path(file.location)[0]
        with suppress(FileNotFoundError):
            retrying(file, lambda s3: s3.abort_mpu(bucket, upload.key, upload.id), "removing")

    each(call, uploads, [file])


def _has(system: Any, method: str) -> bool:
    """Tell whether a filesystem has its own way to do something."""
    from fsspec import AbstractFileSystem

    return getattr(getattr(system, method), "__func__", None) is not getattr(
        AbstractFileSystem, method
    )


def renames(system: Any) -> bool:
    return _has(system, "mv") or _has(system, "cp_file")


def retrying(file: File, call: Callable[[Any], T], doing: str, patient: bool = True) -> T:
    assert file.store is not None
    return file.store.retrying(call, file.location, file.path, doing, patient=patient)
