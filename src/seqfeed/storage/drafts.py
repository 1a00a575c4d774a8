"""A file that is being written, and is not yet there under its name."""

from __future__ import annotations

import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, BinaryIO, cast

from seqfeed.storage import outputs, uploads
from seqfeed.storage.claims import WriteClaim
from seqfeed.storage.files import File

_MOST_OPEN = 32  # Of a larger set, a file is open only while a buffer goes into it.
_BUFFER_BYTES, _ALL_BUFFERS_BYTES = 64 << 10, 128 << 20


def resolved(file: File) -> File:
    """Return the file that a local link stands for, since the link itself is to stay."""
    return file if file.store else replace(file, location=os.path.realpath(file.location))


def is_device(file: File) -> bool:
    """Tell whether this is a device or a pipe, which is written to and not replaced."""
    return file.is_local and os.path.exists(file.location) and not os.path.isfile(file.location)


class _LocalFile(io.RawIOBase):
    """Appends to a file, and names `shown` in its errors."""

    def __init__(self, location: str, shown: File, flags: int, mode: int, keep_open: bool) -> None:
        self._location, self._shown, self._size = location, shown, 0
        self._descriptor = -1
        with outputs.naming(shown):
            self._descriptor = os.open(location, os.O_WRONLY | flags, mode)
        if not keep_open:
            self._let_go()

    @contextmanager
    def opened(self) -> Iterator[int]:
        with outputs.naming(self._shown):
            if self._descriptor >= 0:
                yield self._descriptor
                return
            descriptor = os.open(self._location, os.O_WRONLY | os.O_APPEND)
            try:
                yield descriptor
            finally:
                os.close(descriptor)

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._size

    def write(self, data: Any) -> int:
        with self.opened() as descriptor:
            done = os.write(descriptor, data)
        self._size += done
        return done

    def _let_go(self) -> None:
        descriptor, self._descriptor = self._descriptor, -1
        if descriptor >= 0:
            with outputs.naming(self._shown):
                os.close(descriptor)

    def close(self) -> None:
        super().close()
        self._let_go()


class Draft:
    """One of `count` files being written. Until `publish`, its name holds the old file or none.

    Only a device needs no claim.
    """

    stream: BinaryIO

    def __init__(self, file: File, claim: WriteClaim | None, count: int) -> None:
        self.file = file
        self._temporary: File | None = None
        self._upload: uploads.Upload | None = None
        self._mode: int | None = None
        if claim and file.store:
            self._upload = uploads.Upload(file, claim.hidden("partial"))
            self.stream = cast(BinaryIO, self._upload)
            return
        if claim is None or is_device(file):
            self._raw = _LocalFile(file.location, file, 0, 0, keep_open=True)
        else:
            self.file = resolved(file)
            with suppress(FileNotFoundError):
                self._mode = stat.S_IMODE(os.stat(self.file.location).st_mode)
            mode = 0o666 if self._mode is None else self._mode | stat.S_IWUSR
            self._temporary = claim.hidden("partial", beside=self.file)
            flags = os.O_CREAT | os.O_EXCL
            self._raw = _LocalFile(self._temporary.location, file, flags, mode, count <= _MOST_OPEN)
        size = min(_BUFFER_BYTES, _ALL_BUFFERS_BYTES // count + 1)
        self.stream = cast(BinaryIO, io.BufferedWriter(self._raw, size))

    def finish(self) -> None:
        """Store all that was written. After this, `publish` has little left that could fail."""
        if self._upload:
            self._upload.finish()
        elif self._temporary and not self.stream.closed:
            self.stream.flush()
            with self._raw.opened() as descriptor:
                if self._mode is not None:
                    os.fchmod(descriptor, self._mode)
                os.fsync(descriptor)
        self.stream.close()

    def publish(self) -> None:
        if self._upload:
            self._upload.publish()
        elif self._temporary:
            with outputs.naming(self.file):
                outputs.move(self._temporary, self.file)
            self._temporary = None

    def discard(self) -> None:
        with suppress(Exception):  # The error that brought us here is the one to report.
            self.stream.close() if self._upload else self._raw.close()
        if self._upload:
            self._upload.discard()
        elif self._temporary:
            with suppress(OSError):
                outputs.remove(self._temporary)

    def disown(self) -> None:
        """Let go in a forked child, which must not write what the parent has buffered."""
        if not self._upload:
            self._raw.close()
