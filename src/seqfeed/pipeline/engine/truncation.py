"""How a column function tells the pass that it has truncated rows."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_counts: ContextVar[list[int] | None] = ContextVar("truncated rows", default=None)


def note_truncated(rows: int) -> None:
    """Have `report()` count these rows, if the caller runs within a `transform`."""
    if (counts := _counts.get()) is not None:
        counts.append(rows)


@contextmanager
def listening() -> Iterator[list[int]]:
    """Collect what this thread notes."""
    counts: list[int] = []
    token = _counts.set(counts)
    try:
        yield counts
    finally:
        _counts.reset(token)
