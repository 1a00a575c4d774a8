"""The errors and warnings that seqfeed raises about data and saved positions."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


class DataError(ValueError):
    """Input that cannot be used, and where it is.

    `record` counts from 0 within the file. `offset` is the byte at which that record starts; in a
    compressed file it counts unpacked bytes. Each is None where it does not apply.

    >>> print(DataError("the checksum is wrong", path="a.tfrecord", record=3, offset=96))
    a.tfrecord, record 3 (byte 96): the checksum is wrong
    """

    #: The step within the record, and within that step if sequences nest.
    steps: tuple[int, ...] = ()

    def __init__(
        self,
        cause: str,
        *,
        path: str | None = None,
        record: int | None = None,
        offset: int | None = None,
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.path = path
        self.record = record
        self.offset = offset

    @property
    def place(self) -> str:
        """The file, record and byte in words, as far as they are known."""
        parts = [printable(self.path)] if self.path is not None else []
        if self.record is not None:
            parts.append(f"record {self.record}")
        where = ", ".join([*parts, *(f"step {step}" for step in self.steps)])
        return where if self.offset is None else f"{where} (byte {self.offset})".lstrip()

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}" if self.place else self.cause


class DamageError(DataError):
    """A file is cut, corrupt or not a TFRecord file."""


class SchemaError(DataError):
    """A record is whole, but does not hold what the schema says."""


class LimitError(DataError):
    """Input exceeds one of the adjustable `seqfeed.limits`."""


class StateError(ValueError):
    """A saved position does not belong to this pipeline or these files."""


class DataWarning(UserWarning):
    """Data was skipped, changed or left unread, or is likely to be misused."""


@contextmanager
def blaming(path: str) -> Iterator[None]:
    """Put a file's name on the errors of code that knows only its bytes."""
    try:
        yield
    except DataError as error:
        error.path = error.path or path
        raise


def printable(text: str) -> str:
    r"""Escape control codes, so that a user's text cannot steer a terminal.

    >>> print(printable("a\x1b[2Jb"))
    a\x1b[2Jb
    """
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def warn(message: str) -> None:
    """Issue a `DataWarning` that points at the nearest caller outside seqfeed."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "seqfeed":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, DataWarning, stacklevel=level)
