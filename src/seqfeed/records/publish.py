"""Output files that appear whole or not at all."""

from __future__ import annotations

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from seqfeed.records.files import File


class Draft:
    """A file being written. Until `publish`, its name holds the old file or none."""

    stream: BinaryIO

    def __init__(self, file: File) -> None:
        self._file = file
        self._temporary: str | None = None
        if not file.is_local:
            self.stream = file.filesystem.open(file.location, "wb", autocommit=False)
            return
        self._target = os.path.realpath(file.location)
        mode = os.stat(self._target).st_mode if os.path.exists(self._target) else None
        if mode is not None and not stat.S_ISREG(mode):  # A device or a pipe is not to be replaced.
            self.stream = open(self._target, "wb")  # noqa: SIM115
            return
        folder, name = os.path.split(self._target)
        os.makedirs(folder, exist_ok=True)
        # Hidden, so that no glob takes what a killed writer left for data.
        self._temporary = os.path.join(folder, f".{name[:48]}.{secrets.token_hex(6)}.partial")
        self.stream = open(self._temporary, "xb")  # noqa: SIM115
        if mode is not None:
            os.fchmod(self.stream.fileno(), stat.S_IMODE(mode))

    def finish(self) -> None:
        """Store all that was written. After this, `publish` has little left that could fail."""
        if self._temporary and not self.stream.closed:
            self.stream.flush()
            os.fsync(self.stream.fileno())
        self.stream.close()

    def publish(self) -> None:
        self.finish()
        if self._temporary:
            os.replace(self._temporary, self._target)
            self._temporary = None
        elif not self._file.is_local:
            self.stream.commit()  # type: ignore[attr-defined]
            self._file.filesystem.invalidate_cache()

    def discard(self) -> None:
        with suppress(Exception):  # The error that brought us here is the one to report.
            if self._file.is_local:
                self.stream.close()
            else:
                self.stream.discard()  # type: ignore[attr-defined]
        if self._temporary:
            with suppress(FileNotFoundError):
                os.unlink(self._temporary)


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
