"""Writing a remote object."""

from __future__ import annotations

import io
import posixpath
from contextlib import AbstractContextManager, suppress
from typing import Any

from seqfeed.storage import outputs
from seqfeed.storage.files import File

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
        self._temporary = temporary if not file.store.is_s3 and outputs.renames(system) else None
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
            outputs.move(self._temporary, self._file)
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
                outputs.retrying(
                    self._file, lambda _: self._target.discard(), "abandoning the upload"
                )
        with suppress(Exception):
            if hasattr(self._target, "_upload_chunk"):
                self._target.closed = True  # Closing it, as its destructor would, uploads the rest.
            self._target.close()
        if self._temporary:
            with suppress(OSError):
                outputs.remove(self._temporary)
