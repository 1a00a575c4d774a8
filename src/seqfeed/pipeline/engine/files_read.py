"""The files that a pass reads although its recipe does not name them: those its functions open.

Python's audit hook tells of `open` and of listing a folder. A library that opens files from C is
not seen.
"""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from seqfeed.storage import digests
from seqfeed.storage.files import File

# Code is covered by the fingerprint of the function that uses it.
_IGNORED_FOLDERS = ("/dev/", "/proc/", "/sys/", f"{sys.prefix}/lib/", f"{sys.base_prefix}/lib/")
_IGNORED_CALLERS = ("importlib", "linecache", "tokenize", "zipimport")

_listeners: list[set[str]] = []


@contextmanager
def listening(to_functions: bool = True) -> Iterator[set[str]]:
    """Collect the paths and URLs that any thread reads meanwhile."""
    if to_functions:
        _install()
    _listeners.append(paths := set[str]())
    try:
        yield paths
    finally:
        _listeners[:] = [each for each in _listeners if each is not paths]


def note(paths: Iterable[str]) -> None:
    for listener in list(_listeners):
        listener.update(paths)


def note_files(files: Iterable[File]) -> None:
    if _listeners:
        note([file.location if file.is_local else file.path for file in files])


def stamps(paths: list[str], unwanted: str) -> str:
    """Return a digest that changes if a file does, or if a folder gains or loses one like them."""
    suffixes, found = {os.path.splitext(path)[1] for path in paths}, list[Any]()
    for path in paths:
        found.append(None)
        with suppress(OSError):
            if os.path.isdir(path):
                names = (name for name in os.listdir(path) if name[0] != "." and name != unwanted)
                found[-1] = sorted(name for name in names if os.path.splitext(name)[1] in suffixes)
            else:
                status = os.stat(path)
                found[-1] = status.st_size, status.st_mtime_ns
    return digests.of(repr(found).encode())


@functools.cache
def _install() -> None:
    sys.addaudithook(_hear)


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if not _listeners or event not in ("open", "os.listdir", "os.scandir"):
        return
    caller = sys._getframe().f_back
    module = caller.f_globals.get("__name__", "").partition(".")[0] if caller else ""
    if event == "open" and (module == "seqfeed" or arguments[2] & os.O_ACCMODE != os.O_RDONLY):
        return  # Our own readers' files are in the recipe, or are noted.
    if isinstance(arguments[0], str | bytes | os.PathLike) and module not in _IGNORED_CALLERS:
        path = os.path.abspath(os.fsdecode(arguments[0]))
        if not path.startswith(_IGNORED_FOLDERS):
            note([path])
