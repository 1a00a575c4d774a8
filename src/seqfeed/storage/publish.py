"""Output files that appear whole or not at all, alone or as a set."""

from __future__ import annotations

import errno
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import BinaryIO, TypeAlias

from seqfeed.storage import outputs, shard_names
from seqfeed.storage.claims import WriteClaim
from seqfeed.storage.drafts import Draft, is_device, resolved
from seqfeed.storage.files import File, each

#: A file, and the call that replaces or removes it.
Change: TypeAlias = tuple[File, Callable[[], None]]


class Output:
    """Streams into files that `publish` puts in the place of all earlier files of their name.

    The files are one file, or the shards of one set. A single shard replaces only itself, so that
    each process of a job can write its own.
    """

    def __init__(self, files: Sequence[File]) -> None:
        self._files = files
        self._drafts: list[Draft] = []
        self._claim: WriteClaim | None = None
        if len(files) > 1:
            self._claim = WriteClaim(files[0], whole_set=True)
        elif not is_device(files[0]):
            linked = files[0].is_local and os.path.islink(files[0].location)
            whole_set = not linked and not shard_names.is_part(files[0].location)
            self._claim = WriteClaim(resolved(files[0]) if linked else files[0], whole_set)
        try:
            self._drafts.extend(Draft(file, self._claim, len(files)) for file in files)
        except BaseException:
            self.discard()
            raise
        self.streams = [draft.stream for draft in self._drafts]

    def publish(self) -> None:
        """Publish all of the files, or none. Either way, `discard` is still to be called."""
        each(Draft.finish, self._drafts, self._files)
        if self._claim:
            changes = [(draft.file, draft.publish) for draft in self._drafts]
            replace_set(self._claim, self._files, changes)
        self._drafts = []

    def discard(self) -> None:
        """Remove whatever has not been published."""
        drafts, self._drafts = self._drafts, []
        for draft in drafts:
            draft.discard()
        if self._claim:
            self._claim.release()

    def disown(self) -> None:
        """Let go in a forked child, which must leave its parent's files alone."""
        for draft in self._drafts:
            draft.disown()
        if self._claim:
            self._claim.disown()


@contextmanager
def publishing_all(files: Sequence[File]) -> Iterator[list[BinaryIO]]:
    """Write the files of an `Output`, which are published if the block ends without an error."""
    output = Output(files)
    try:
        yield output.streams
        output.publish()
    finally:
        output.discard()


@contextmanager
def publishing(file: File) -> Iterator[BinaryIO]:
    with publishing_all([file]) as [stream]:
        yield stream


def replace_set(
    claim: WriteClaim,
    files: Sequence[File],
    changes: Sequence[Change],
    check: Callable[[list[File]], None] = lambda _: None,
) -> None:
    """Make the `changes` that publish `files`, and remove the rest of the earlier set.

    `check` may refuse that set. It sees it when no other writer can change it any more.
    """
    with claim.turn():
        check(earlier := claim.earlier())
        names = {os.path.basename(file.location) for file in files}
        stale = [file for file in earlier if os.path.basename(file.location) not in names]
        if stale and not claim.cooperates:
            cause = "it is from an earlier write and cannot be deleted, so choose another name"
            raise PermissionError(errno.EACCES, cause, stale[0].path)
        removals = [(file, partial(outputs.remove, file)) for file in stale]
        _together(claim, [*changes, *removals])
    claim.sweep(copies=True)


def _together(claim: WriteClaim, changes: Sequence[Change]) -> None:
    """Make all the changes. If any fails, put all the files back."""
    if len(changes) == 1:
        return changes[0][1]()
    files, undos = [file for file, _ in changes], [_Undo(claim, *change) for change in changes]
    # A process that is killed undoes nothing, but leaves these for readers to find.
    locations = shard_names.markers(file.location for file in files) if claim.cooperates else ()
    markers = [File(files[0].name_of(name), name, files[0].store) for name in sorted(locations)]
    new_markers = [marker for marker in markers if not outputs.exists(marker)]
    try:
        each(_Undo.prepare, undos, files)
        with outputs.naming(files[0]):
            each(outputs.touch, new_markers, files)
        each(_Undo.change, undos, files)
        each(outputs.remove, markers, files)
    except BaseException as error:
        if left := [*filter(None, each(_Undo.restore, undos, files))]:
            more = f", and likewise {len(left) - 1} more" * (len(left) > 1)
            error.add_note(f"The write could not be undone: {left[0]}{more}.")
        for marker in () if left else new_markers:
            with suppress(OSError):
                outputs.remove(marker)
        raise
    each(_Undo.forget, undos, files)


class _Undo:
    def __init__(self, claim: WriteClaim, file: File, call: Callable[[], None]) -> None:
        self._claim, self._file, self._call = claim, file, call
        self._old: File | None = None
        self._absent = self._tried = self._changed = False

    def prepare(self) -> None:
        file = self._file
        if not file.store:
            self._absent = not os.path.lexists(file.location)
            if os.path.isfile(file.location):
                self._old = self._claim.hidden("old", beside=file)
                try:
                    os.link(file.location, self._old.location)
                except OSError:  # Not every filesystem has hard links.
                    with outputs.naming(file):
                        shutil.copy2(file.location, self._old.location)
            return
        with suppress(PermissionError):  # A login that may only write.
            self._absent = file.store.entry(file.location, file.path) is None
            if not self._absent:
                self._old = self._claim.hidden("old")
                try:
                    outputs.copy(file, self._old)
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
                outputs.move(self._old, self._file)
            elif (self._tried and self._absent) or (self._changed and self._file.store):
                outputs.remove(self._file)
        except OSError:
            old = f", and the old file is {self._old.path}" if self._old else ""
            return f"{self._file.path} may be new{old}"
        self.forget()
        return None

    def forget(self) -> None:
        if self._old:
            with suppress(OSError):
                outputs.remove(self._old)
