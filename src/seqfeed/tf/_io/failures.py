"""Native errors as TensorFlow's, and leaving a trace for work that needs real values."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from seqfeed.errors import DamageError, DataError, LimitError
from seqfeed.tf import errors
from seqfeed.tf._tensors.graph import Unliftable, state

_REPORTED_AS: list[tuple[type[Exception], type[errors.OpError]]] = [
    (DamageError, errors.DataLossError),
    (LimitError, errors.ResourceExhaustedError),
    (DataError, errors.InvalidArgumentError),
    (FileNotFoundError, errors.NotFoundError),
    (FileExistsError, errors.AlreadyExistsError),
    (PermissionError, errors.PermissionDeniedError),
    (IsADirectoryError, errors.FailedPreconditionError),
    (NotADirectoryError, errors.FailedPreconditionError),
    (OSError, errors.UnknownError),
]


def translated(error: Exception) -> Exception:
    """Return an error about data or files in TensorFlow's class, and any other as it is.

    >>> translated(DamageError("the checksum is wrong", path="a", record=3))
    DataLossError('a, record 3: the checksum is wrong')
    """
    for native, kind in _REPORTED_AS:
        if isinstance(error, native):
            result = kind(str(error))
            result.__cause__ = error
            return result
    return error


@contextmanager
def translating() -> Iterator[None]:
    try:
        yield
    except (DataError, OSError) as error:
        raise translated(error) from error


def leave_trace(reason: str) -> None:
    """If a function is being traced, have it called for each element instead."""
    if state.graph is not None:
        state.graph.root.reason = state.graph.root.reason or reason
        raise Unliftable(reason)
