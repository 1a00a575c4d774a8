"""Rows that were lost with an unclosed Writer make the process end in failure.

Publishing them could pass a part off as the whole, and a finalizer cannot raise.
"""

from __future__ import annotations

import functools
import os
import sys
import weakref
from contextlib import suppress
from typing import Any

from seqfeed import _kernel
from seqfeed.storage.files import File

_lost: dict[tuple[int, str], str] = {}  # By process and location.
_finalizers: list[weakref.finalize[..., Any]] = []


def report(file: File, message: str) -> None:
    if hasattr(sys, "last_value") or sys.flags.interactive or hasattr(sys, "ps1"):
        return  # An uncaught exception has set the status, or somebody is there to see the warning.
    _lost[os.getpid(), file.location] = message
    _kernel.fail_at_exit(_text())


def forgive(file: File) -> None:
    """Note that a file has been written after all."""
    if _lost.pop((os.getpid(), file.location), None):
        _kernel.fail_at_exit(_text())


def watch(finalizer: weakref.finalize[..., Any]) -> None:
    """Have a Writer's finalizer run in a child of `multiprocessing`, which skips the usual exit."""
    if (module := sys.modules.get("multiprocessing")) and module.parent_process():
        _finalizers.append(finalizer)
        _hook_into_child(os.getpid())


@functools.cache
def _hook_into_child(process: int) -> None:
    from multiprocessing.util import Finalize

    Finalize(None, _end_child, exitpriority=-sys.maxsize)


def _end_child() -> None:
    for finalizer in list(_finalizers):
        finalizer()
    if text := _text():
        for stream in sys.stdout, sys.stderr:
            with suppress(Exception):
                stream.flush()
        os.write(2, text)
        os._exit(1)


def _text() -> bytes:
    lines = (f"seqfeed: {text}\n" for (process, _), text in _lost.items() if process == os.getpid())
    return "".join(lines).encode(errors="backslashreplace")
