"""Making, naming, listing and removing output files, on a disk or in a store."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from seqfeed.storage import uploads
from seqfeed.storage.files import File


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
    if file.store:
        uploads.touch(file)
    else:
        os.close(os.open(file.location, os.O_WRONLY | os.O_CREAT, 0o666))


def move(source: File, target: File) -> None:
    """Give a whole file another name in the same store, replacing any file of that name."""
    if source.store:
        uploads.move(source, target)
    else:
        os.replace(source.location, target.location)


def remove(file: File) -> None:
    if file.store:
        uploads.remove(file)
    else:
        with suppress(FileNotFoundError):
            os.unlink(file.location)


def remove_folder(folder: File) -> None:
    """Remove a folder of our own with its files, and whatever is being uploaded into it."""
    if folder.store:
        uploads.remove_folder(folder)
        return
    for _ in range(3):  # Others may still be renaming files within it.
        shutil.rmtree(folder.location, ignore_errors=True)


def remove_any(file: File) -> None:
    (remove_folder if is_folder(file) else remove)(file)
