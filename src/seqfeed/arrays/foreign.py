"""Other libraries' tables, tensors and iterators, handled without importing those libraries."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import repeat
from typing import Any


def is_hugging_face(data: Any) -> bool:
    """Whether this is a dataset, or a dict of them, from the `datasets` library."""
    return any(kind.__module__.startswith("datasets.") for kind in type(data).__mro__) and hasattr(
        data, "with_format"
    )


def is_padded_tensor(data: Any) -> bool:
    """Whether this is what `seqfeed.torch` makes of a `Padded`."""
    return getattr(data, "_fields", ())[:3] == ("values", "lengths", "mask")


def is_table(data: Any) -> bool:
    """Whether this is a table that Arrow can stream, as opposed to a single column or our own."""
    kind = type(data)
    if any(hasattr(kind, name) for name in ("dtype", "num_chunks", "padded_batch")):
        return False
    return hasattr(kind, "__arrow_c_stream__") or is_hugging_face(data)


def onward(iterator: Iterator[Any]) -> Iterator[Any]:
    """Return an iterator that can be read in parts.

    `islice` and `for` call `__iter__` each time, and many hand-written iterators rewind in it.
    """
    return map(next, repeat(iterator))
