"""What the readers of all formats have in common."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from seqfeed.errors import DataError, SchemaError
from seqfeed.storage.files import File
from seqfeed.tables.cells import Style
from seqfeed.tables.options import TableOptions, no_column

# Makes an error about one row of a batch, with the file and the line.
Locate = Callable[[int, str], DataError]


class TableBatch(NamedTuple):
    """Some rows of a file, as pyarrow parsed them."""

    table: Any
    locate: Locate
    styles: Mapping[str, Style] = {}


class TableReader(Protocol):
    """One format. Building a reader scans the files, which settles the columns for good."""

    options: TableOptions  # With the columns spelled as the files do.
    columns: tuple[str, ...]
    names: Sequence[str]  # Of the innermost values, as `types` and `fill` know them.
    types: dict[str, np.dtype[Any]]  # Where the scan chose other than pyarrow's own type.

    def batches(self, file: File) -> Generator[TableBatch, None, None]: ...


class Budget:
    """The bytes that a scan may still read."""

    def __init__(self, size: int | None) -> None:
        self.left = float("inf") if size is None else size

    def files(self, files: Iterable[File]) -> Iterator[File]:
        """Yield the files that there is budget for, and always the first."""
        for file in files:
            yield file
            self.left -= (64 << 10) if file.is_local else (8 << 20)  # The cost of opening it.
            if self.left <= 0:
                return

    def spend(self, size: int) -> bool:
        """Count bytes as read, and return whether the scan may go on."""
        self.left -= size
        return self.left > 0


def require_columns(wanted: Sequence[str], present: Sequence[str], option: str = "") -> None:
    """Raise unless every wanted column is present. `option` is where the caller named them."""
    for name in wanted:
        if name not in present:
            raise no_column(name, present, option)


def late_column(name: str, columns: Sequence[str]) -> SchemaError:
    """Return the error for a column that is not among those that the scan settled."""
    return SchemaError(
        f"there is a column {name!r}, which the rows before it lack. To leave it out, pass "
        f"columns={list(columns)}"
    )
