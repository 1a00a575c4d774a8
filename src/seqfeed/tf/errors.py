"""`tf.errors`: the classes that failing operations raise."""

from __future__ import annotations

from typing import Any

__all__ = [
    "AbortedError", "AlreadyExistsError", "CancelledError", "DataLossError",
    "DeadlineExceededError", "FailedPreconditionError", "InternalError", "InvalidArgumentError",
    "NotFoundError", "OpError", "OutOfRangeError", "PermissionDeniedError",
    "ResourceExhaustedError", "UnauthenticatedError", "UnavailableError", "UnimplementedError",
    "UnknownError",
]  # fmt: skip


class OpError(Exception):
    """An operation failed. Takes TensorFlow's `(node_def, op, message)`, or a message alone.

    >>> InvalidArgumentError(None, None, "no").message, str(InvalidArgumentError("no"))
    ('no', 'no')
    """

    error_code = 2

    def __init__(self, node_def: Any = None, op: Any = None, message: str | None = None) -> None:
        if message is None and op is None and isinstance(node_def, str):
            node_def, message = None, node_def
        super().__init__(message or "")
        self.node_def = node_def
        self.op = op
        self.message = message or ""


def _kind(name: str, code: int, meaning: str) -> type[OpError]:
    return type(name, (OpError,), {"error_code": code, "__doc__": meaning, "__module__": __name__})


class InvalidArgumentError(OpError):
    """An operation was given a value that it cannot use."""

    error_code = 3


class UnimplementedError(OpError):
    """TensorFlow itself has no such operation for these types."""

    error_code = 12


CancelledError = _kind("CancelledError", 1, "The work was cancelled.")
UnknownError = _kind("UnknownError", 2, "A Python function raised something unexpected.")
DeadlineExceededError = _kind("DeadlineExceededError", 4, "The time allowed ran out.")
NotFoundError = _kind("NotFoundError", 5, "A file or directory does not exist.")
AlreadyExistsError = _kind("AlreadyExistsError", 6, "A file or directory exists already.")
PermissionDeniedError = _kind("PermissionDeniedError", 7, "Access was refused.")
ResourceExhaustedError = _kind("ResourceExhaustedError", 8, "Memory or space ran out.")
FailedPreconditionError = _kind("FailedPreconditionError", 9, "The state does not allow this.")
AbortedError = _kind("AbortedError", 10, "The work was given up.")
OutOfRangeError = _kind("OutOfRangeError", 11, "The end of the input was passed.")
InternalError = _kind("InternalError", 13, "An invariant does not hold.")
UnavailableError = _kind("UnavailableError", 14, "A service cannot be reached.")
DataLossError = _kind("DataLossError", 15, "Data is damaged or would be lost.")
UnauthenticatedError = _kind("UnauthenticatedError", 16, "Credentials are missing.")


# TensorFlow reports a wrong dtype or shape as InvalidArgumentError when it runs eagerly, and as
# TypeError or ValueError while it traces. Here one function may run either way, so the errors are
# all of these, and a program's `except` clause works whichever path was taken.
class DTypeError(InvalidArgumentError, TypeError, ValueError):
    """An operation was given a dtype that it does not take."""


class ShapeError(InvalidArgumentError, ValueError):
    """An operation was given a shape, axis or argument that does not fit."""
