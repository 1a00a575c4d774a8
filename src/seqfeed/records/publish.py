"""Output files that appear whole or not at all, alone or as a set."""

from __future__ import annotations

import io
import os
import shutil
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, cast

from seqfeed.records import shards, uploading
from seqfeed.records.files import File, each


class Draft:
    """A file being written. Until `publish`, its name holds the old file or none."""

    stream: BinaryIO

    def __init__(self, file: File) -> None:
        self.file = file
        self._temporary: str | None = None
        self._upload: uploading.Upload | None = None
        if file.store:
            self._upload = uploading.Upload(file, hidden(file, "partial"))
            self.stream = cast(BinaryIO, self._upload)
            return
        self.file = replace(file, location=os.path.realpath(file.location))
        target = self.file.location
        mode = os.stat(target).st_mode if os.path.exists(target) else None
        if mode is not None and not stat.S_ISREG(mode):  # A device or a pipe is not to be replaced.
            self.stream = open(target, "wb")  # noqa: SIM115
            return
        os.makedirs(os.path.dirname(target), exist_ok=True)
        self._temporary = hidden(self.file, "partial").location
        self.stream = open(self._temporary, "xb")  # noqa: SIM115
        if mode is not None:
            os.fchmod(self.stream.fileno(), stat.S_IMODE(mode))

    def finish(self) -> None:
        """Store all that was written. After this, `publish` has little left that could fail."""
        if self._upload:
            self._upload.finish()
        elif self._temporary and not self.stream.closed:
            self.stream.flush()
            os.fsync(self.stream.fileno())
        self.stream.close()

    def publish(self) -> None:
        self.finish()
        if self._upload:
            self._upload.publish()
        elif self._temporary:
            os.replace(self._temporary, self.file.location)
            self._temporary = None

    def discard(self) -> None:
        with suppress(Exception):  # The error that brought us here is the one to report.
            self.stream.close()
        if self._upload:
            self._upload.discard()
        elif self._temporary:
            with suppress(FileNotFoundError):
                os.unlink(self._temporary)

    def disown(self) -> None:
        """Let go in a forked child, which must not write what the parent has buffered."""
        if isinstance(self.stream, io.BufferedWriter):
            self.stream.raw.close()


@contextmanager
def publishing(file: File) -> Iterator[BinaryIO]:
    """Write a file that is published if the block ends without an error."""
    draft = Draft(file)
    try:
        yield draft.stream
        draft.publish()
    except BaseException:
        draft.discard()
        raise


def hidden(file: File, purpose: str) -> File:
    """Return a new name beside a file, which no glob takes for data if it is left behind."""
    return file.beside(f".{os.path.basename(file.location)[:48]}.{os.urandom(6).hex()}.{purpose}")


def publish_drafts(drafts: Sequence[Draft]) -> None:
    """Publish all of these, or none."""
    each(Draft.finish, drafts, [draft.file for draft in drafts])
    together([(draft.file, draft.publish) for draft in drafts])


def together(changes: Sequence[tuple[File, Callable[[], None]]]) -> None:
    """Make calls that each replace or remove one file. If any fails, put all the files back."""
    if len(changes) == 1:
        return changes[0][1]()
    files, undos = [file for file, _ in changes], [_Undo(*change) for change in changes]
    # A process that is killed undoes nothing, but leaves these for readers to find.
    markers = set(map(Path, shards.markers(file.location for file in files if file.is_local)))
    new_markers = {marker for marker in markers if not marker.exists()}
    try:
        each(_Undo.prepare, undos, files)
        for marker in new_markers:
            marker.touch()
        each(_Undo.change, undos, files)
    except BaseException as error:
        if left := [*filter(None, each(_Undo.restore, undos, files))]:
            more = f", and likewise {len(left) - 1} more" * (len(left) > 1)
            error.add_note(f"The write could not be undone: {left[0]}{more}.")
        for marker in () if left else new_markers:
            marker.unlink(missing_ok=True)
        raise
    for marker in markers:
        marker.unlink(missing_ok=True)
    each(_Undo.forget, undos, files)


class _Undo:
    def __init__(self, file: File, call: Callable[[], None]) -> None:
        self._file, self._call = file, call
        self._old: File | None = None
        self._absent = self._tried = self._changed = False

    def prepare(self) -> None:
        file = self._file
        if not file.store:
            self._absent = not os.path.lexists(file.location)
            if os.path.isfile(file.location):
                self._old = hidden(file, "old")
                try:
                    os.link(file.location, self._old.location)
                except OSError:  # Not every filesystem has hard links.
                    shutil.copy2(file.location, self._old.location)
            return
        with suppress(PermissionError):  # A login that may only write.
            self._absent = file.store.entry(file.location, file.path) is None
            if not self._absent:
                self._old = hidden(file, "old")
                try:
                    uploading.copy(file, self._old)
                except PermissionError:
                    self._old = None

    def change(self) -> None:
        self._tried = True  # A call that raises may have done its work, and lost only the answer.
        self._call()
        self._changed = True

    def restore(self) -> str | None:
        """Return what is left to do by hand, if anything."""
        try:
            if self._tried and self._old:
                move(self._old, self._file)
            elif (self._tried and self._absent) or (self._changed and self._file.store):
                remove(self._file)
        except OSError:
            old = f", and the old file is {self._old.path}" if self._old else ""
            return f"{self._file.path} may be new{old}"
        self.forget()
        return None

    def forget(self) -> None:
        if self._old:
            with suppress(OSError):
                remove(self._old)


def move(source: File, target: File) -> None:
    """Give a whole file another name in the same store, replacing any file of that name."""
    if source.store:
        uploading.move(source, target)
    else:
        os.replace(source.location, target.location)


def remove(file: File) -> None:
    if file.store:
        uploading.remove(file)
    else:
        with suppress(FileNotFoundError):
            os.unlink(file.location)


def remove_folder(folder: File) -> None:
    """Remove a folder of our own with its files, and whatever is being uploaded into it."""
    if folder.store:
        uploading.remove_folder(folder)
        return
    for _ in range(3):  # Others may still be renaming files within it.
        shutil.rmtree(folder.location, ignore_errors=True)
