"""How every command talks: results on standard output, and all else as lines on standard error."""

from __future__ import annotations

import errno
import functools
import io
import json
import logging
import os
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, ParamSpec

import typer

from seqfeed import wording
from seqfeed.errors import DamageError, DataWarning, printable

if TYPE_CHECKING:
    from rich.console import Console

P = ParamSpec("P")

DAMAGED, FAILED, INTERRUPTED = 1, 2, 130


def shows_progress() -> bool:
    return sys.stderr.isatty()


def write(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def say(line: str) -> None:
    """Print one line, in which the user's text cannot steer a terminal."""
    print(printable(line), flush=True)


def say_json(value: Any) -> None:
    print(json.dumps(value, indent=2 if sys.stdout.isatty() else None, allow_nan=False), flush=True)


def draw(show: Callable[[Console], None]) -> None:
    """Print what `show` draws, by way of memory: rich would end the process on a closed pipe."""
    from rich.console import Console

    real = Console(file=sys.stdout)
    stream = io.TextIOWrapper(io.BytesIO(), real.encoding, "backslashreplace")
    width = real.width if real.is_terminal or "COLUMNS" in os.environ else 120
    colours: Any = real.color_system
    show(Console(file=stream, width=width, color_system=colours, force_terminal=real.is_terminal))
    stream.seek(0)
    print("\n".join(line.rstrip(" ") for line in stream.read().split("\n")), end="", flush=True)


def complain(kind: str, message: str) -> None:
    with suppress(OSError):
        print(f"seqfeed: {kind}: {printable(message)}", file=sys.stderr, flush=True)


def command(function: Callable[P, int | None]) -> Callable[P, None]:
    """Turn warnings and errors into lines, and the result into the exit status."""

    @functools.wraps(function)
    def run(*arguments: P.args, **options: P.kwargs) -> None:
        said: set[str] = set()

        def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
            if str(message) not in said:  # Two passes over a file meet the same things.
                said.add(str(message))
                complain("warning", str(message))

        with warnings.catch_warnings():
            warnings.simplefilter("always", DataWarning)
            warnings.showwarning = show_warning
            wording.in_command = True
            try:
                status = function(*arguments, **options)
            except BrokenPipeError:
                status = closed_pipe()
            except KeyboardInterrupt:
                status = INTERRUPTED
            except Exception as error:
                if os.environ.get("SEQFEED_TRACEBACK"):
                    raise
                complain("error", _message(error))
                status = DAMAGED if isinstance(error, DamageError) else FAILED
            finally:
                wording.in_command = False
        raise typer.Exit(status or 0)

    return run


def closed_pipe() -> int:
    """The reader has all that it wants. Keep Python from failing again when it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


class EscapedLog(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(record.getMessage())


def _message(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror and error.filename is not None:
        hint = ". Raise `ulimit -n`, or write fewer shards" * (error.errno == errno.EMFILE)
        return f"{os.fsdecode(error.filename)}: {error.strerror}{hint}"
    text = " ".join(str(error).split("\n")).strip()
    if isinstance(error, OSError) and type(error) is not OSError and not error.errno:
        return f"{type(error).__name__}: {text}"  # Some filesystems say only the path.
    if isinstance(error, ValueError | OSError | ImportError | MemoryError) and text:
        return text
    return f"{type(error).__name__}: {text} (SEQFEED_TRACEBACK=1 shows where)"
