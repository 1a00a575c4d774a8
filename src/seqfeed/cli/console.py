"""How every command talks: results on standard output, and all else as lines on standard error."""

from __future__ import annotations

import errno
import functools
import io
import json
import logging
import os
import re
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, ParamSpec

import typer

from seqfeed.errors import DamageError, DataWarning, printable

if TYPE_CHECKING:
    from rich.console import Console

P = ParamSpec("P")

DAMAGED, FAILED, INTERRUPTED = 1, 2, 130

# The library's messages name Python's arguments.
_FLAGS = {
    r"(?:pass )?--force \(in Python, force=True\)": "pass --force",
    r"escape_formulas=False": "--no-escape-formulas",
    r"columns=\[\.\.\.\]": "--columns",
    r"feature_lists=\[('.*?')\]": r"--feature-lists \1",
    r"\b(group|order)_by=": r"--\1-by",
    r"\bfeature_lists=": "--feature-lists",
    r"\btime_format= ?": "--time-format ",
    r"\bon_missing_key=(?: |\"(\w+)\")": r"--on-missing-key \1",
    r"(?:sf\.)?Seq\([\"'](\w+)[\"']\)(?=\})": r'"\1[]"',
    r"\btemp_dir=": "--temp-dir",
    r"\b(columns|memory|to)=(?=[ ,])": r"--\1",
    r"\(use read_(?:lines or read_)?table\)": "(describe, head, cat and convert read tables)",
}
_READ_OPTION = re.compile(
    r"\b(types|fill|missing|names|header|delimiter|quote|escape|decimal|thousands|strip|encoding"
    r"|list_delimiter|skip_rows|skip_footer)="
)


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


def with_flags(message: str) -> str:
    for pattern, flag in _FLAGS.items():
        message = re.sub(pattern, flag, message)
    return message


def complain(kind: str, message: str) -> None:
    message = with_flags(message)
    if _READ_OPTION.search(message):
        message = f"{message.rstrip('.')}. Such options are given as --read 'NAME=VALUE'"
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
