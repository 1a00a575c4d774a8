"""`tf.io.gfile` and whole-file operations, on local paths and fsspec URLs."""

from __future__ import annotations

import builtins
import glob as local_glob
import io
import os
import posixpath
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple, Self

import numpy as np

from seqfeed.pipeline.engine import files_read
from seqfeed.storage.files import File
from seqfeed.tf import errors
from seqfeed.tf._io.failures import translating
from seqfeed.tf._tensors.convert import tensor
from seqfeed.tf._tensors.dtypes import string
from seqfeed.tf._tensors.operation import emit
from seqfeed.tf._tensors.specs import TensorSpec
from seqfeed.tf._tensors.tensor import Tensor


def path_text(path: Any) -> str:
    return os.fsdecode(path.numpy() if isinstance(path, Tensor) else path)


def _locate(path: Any) -> tuple[Any, str]:
    import fsspec

    file = File.at(path_text(path))
    return file.filesystem or fsspec.filesystem("file"), file.location


def open_binary(path: Any, mode: str) -> Any:
    file = File.at(path_text(path))
    if mode == "rb":
        files_read.note_files([file])
    return (builtins.open if file.is_local else file.filesystem.open)(file.location, mode)


def exists(path: Any) -> bool:
    system, location = _locate(path)
    return bool(path_text(path) and system.exists(location))


def isdir(path: Any) -> bool:
    system, location = _locate(path)
    return bool(path_text(path) and system.isdir(location))


@translating()
def glob(pattern: Any) -> list[str]:
    """Return the sorted matches of a pattern, or those of each of several in turn."""
    pattern = pattern.numpy() if isinstance(pattern, Tensor) else pattern
    if not isinstance(pattern, str | bytes | os.PathLike):
        return [match for each in pattern for match in glob(each)]
    file = File.at(pattern)
    if file.is_local:
        return sorted(local_glob.glob(file.path.removeprefix("file://"), include_hidden=True))
    return sorted(map(file.filesystem.unstrip_protocol, file.filesystem.glob(file.location)))


@translating()
def listdir(path: Any) -> list[str]:
    if not isdir(path):
        raise errors.NotFoundError(f"there is no directory {path_text(path)!r}")
    system, location = _locate(path)
    return sorted(posixpath.basename(n.rstrip("/")) for n in system.ls(location, detail=False))


def walk(
    top: Any, topdown: bool = True, onerror: Callable[[Exception], Any] | None = None
) -> Iterator[tuple[str, list[str], list[str]]]:
    """Yield each directory with the directories and the files in it, as `os.walk` does."""
    top = path_text(top)
    try:
        names = listdir(top)
    except errors.NotFoundError as error:
        if onerror:
            onerror(error)
        return
    folders = [name for name in names if isdir(join(top, name))]
    here = top, folders, sorted(set(names) - set(folders))
    if topdown:
        yield here
    for name in folders:
        yield from walk(join(top, name), topdown, onerror)
    if not topdown:
        yield here


def join(path: Any, *paths: Any) -> str:
    return posixpath.join(*map(path_text, (path, *paths)))


@translating()
def makedirs(path: Any) -> None:
    system, location = _locate(path)
    system.makedirs(location, exist_ok=True)


@translating()
def mkdir(path: Any) -> None:
    system, location = _locate(path)
    with suppress(FileExistsError):
        system.mkdir(location, create_parents=False)


@translating()
def remove(path: Any) -> None:
    system, location = _locate(path)
    system.rm_file(location)


@translating()
def rmtree(path: Any) -> None:
    system, location = _locate(path)
    if not path_text(path):  # It would stand for the working directory.
        raise errors.NotFoundError("the path is empty")
    system.rm(location, recursive=True)


def _check_target(dst: Any, overwrite: bool) -> None:
    if not overwrite and exists(dst):
        raise errors.AlreadyExistsError(f"{path_text(dst)} exists already; pass overwrite=True")


@translating()
def copy(src: Any, dst: Any, overwrite: bool = False) -> None:
    _check_target(dst, overwrite)
    if _locate(src) != _locate(dst):
        with open_binary(src, "rb") as source, open_binary(dst, "wb") as target:
            shutil.copyfileobj(source, target)


@translating()
def rename(src: Any, dst: Any, overwrite: bool = False) -> None:
    _check_target(dst, overwrite)
    source, target = File.at(path_text(src)), File.at(path_text(dst))
    if source.filesystem != target.filesystem:
        raise errors.UnimplementedError("a file cannot be renamed into another filesystem")
    if source.is_local:
        os.replace(source.location, target.location)
    else:
        source.filesystem.mv(source.location, target.location, recursive=True)


class FileStatistics(NamedTuple):
    length: int
    mtime_nsec: int
    is_directory: bool


@translating()
def stat(path: Any) -> FileStatistics:
    system, location = _locate(path)
    info, seconds = system.info(location), 0.0
    with suppress(NotImplementedError, OSError):  # Object stores keep no time for a directory.
        seconds = system.modified(location).timestamp()
    return FileStatistics(info["size"], int(seconds * 1e9), info["type"] == "directory")


class GFile:
    """A file that is opened on first use. Text is UTF-8; its lines lose carriage returns."""

    def __init__(self, name: Any, mode: str = "r") -> None:
        if mode.replace("b", "") not in ("r", "w", "a", "r+", "w+", "a+"):
            raise errors.InvalidArgumentError(f"the mode must be 'r', 'w' or 'a', not {mode!r}")
        self.name, self.mode = path_text(name), mode
        self._stream: Any = None

    def _open(self, writing: bool | None = None) -> Any:
        if writing is not None and writing == ("r" in self.mode) and "+" not in self.mode:
            verb = "writing" if writing else "reading"
            raise errors.PermissionDeniedError(f"{self.name} is not open for {verb}")
        if self._stream is None:
            with translating():
                self._stream = open_binary(self.name, self.mode.replace("b", "") + "b")
        return self._stream

    def _decoded(self, data: bytes) -> Any:
        return data if "b" in self.mode else data.decode()

    def read(self, n: int = -1) -> Any:
        return self._decoded(self._open(False).read(n))

    def readline(self) -> Any:
        line = self._decoded(self._open(False).readline())
        return line if "b" in self.mode else line.replace("\r", "")

    def readlines(self) -> list[Any]:
        return list(self)

    def write(self, file_content: Any) -> None:
        data = file_content.encode() if isinstance(file_content, str) else file_content
        self._open(True).write(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> None:
        self._open().seek(offset, whence)

    def tell(self) -> int:
        return int(self._open().tell())

    def seekable(self) -> bool:
        return True

    def size(self) -> int:
        self.flush()
        return stat(self.name).length

    def flush(self) -> None:
        if self._stream is not None:
            self._stream.flush()

    def close(self) -> None:
        stream, self._stream = self._stream, None
        if stream is not None:
            with translating():
                stream.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if line := self.readline():
            return line
        raise StopIteration

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _scalar_string(value: Any) -> Tensor:
    found = tensor(os.fspath(value) if isinstance(value, os.PathLike) else value, string)
    found.shape.assert_has_rank(0)
    return found


def read_file(filename: Any, name: str | None = None) -> Any:
    """Return the whole content of a file, as a scalar."""

    def run(path: Tensor) -> Tensor:
        with translating(), open_binary(path, "rb") as stream:
            return tensor(stream.read())

    # "check" keeps it from being read once and for all while a function is traced.
    inputs = [_scalar_string(filename)]
    return emit("read_file", run, inputs, lambda: TensorSpec([], string), None, ["check"])


def write_file(filename: Any, contents: Any, name: str | None = None) -> None:
    """Write a scalar string as a file, making its directory if need be."""

    def run(path: Tensor, data: Tensor) -> list[Any]:
        if folder := posixpath.dirname(path_text(path)):
            makedirs(folder)
        with translating(), open_binary(path, "wb") as stream:
            stream.write(data.numpy())
        return []

    emit("write_file", run, [*map(_scalar_string, (filename, contents))], list, None, ["io"])


def matching_files(pattern: Any, name: str | None = None) -> Any:
    """Return the sorted matches of one or more patterns, as a vector."""

    def run(patterns: Tensor) -> Tensor:
        matches = sorted(map(os.fsencode, glob(patterns)))
        return Tensor(np.array(matches, object), string)

    return emit(
        "matching_files", run, [tensor(pattern, string)], lambda: TensorSpec([None], string)
    )
