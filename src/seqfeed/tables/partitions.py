"""Folders such as `year=2024/`, which give a column to the tables inside them."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from itertools import dropwhile, zip_longest
from urllib.parse import unquote

import numpy as np

from seqfeed.arrays.arrow import pa
from seqfeed.storage.files import File
from seqfeed.storage.side_files import is_partition
from seqfeed.tables.cells import Style
from seqfeed.tables.options import NoColumn, TableOptions
from seqfeed.tables.table_reader import TableBatch, TableReader

_NO_VALUE = ("", "__HIVE_DEFAULT_PARTITION__")


def with_partitions(
    scan: Callable[[TableOptions], TableReader], files: Sequence[File], options: TableOptions
) -> TableReader:
    """Return the reader that `scan` builds, with the columns that the files' folders add.

    The folders that the caller spelled out count only if they differ between the files, or if
    `columns=` asks for them: `runs/lr=0.1/scores.csv` is just a path.
    """
    values = {file.location: _pairs(os.path.dirname(file.location)) for file in files}
    keys = list(dict.fromkeys(key for pairs in values.values() for key in pairs))
    if not keys:
        return scan(options)
    asked = options.spelled_as(keys).columns or ()
    found = {key for file in files for key in _pairs(_below_pattern(file))}
    cells = {key: {pairs.get(key) for pairs in values.values()} for key in keys}
    keys = [key for key in keys if key in (asked or found) or (not asked and len(cells[key]) > 1)]
    own = None if set(asked) <= set(keys) else asked  # The rows are needed even for no column.
    reader = _scan_own_columns(scan, replace(options, columns=own), keys)
    # A column that the files hold themselves may say more than the folder, as a day does a month.
    added = {key: cells[key] for key in keys if key not in reader.columns}
    needed = reader.columns and (added or (asked and not own))
    return Partitioned(reader, options, added, values) if needed else reader


def _scan_own_columns(
    scan: Callable[[TableOptions], TableReader], options: TableOptions, keys: list[str]
) -> TableReader:
    """Scan for the chosen columns, without those of the `keys` that the files turn out to lack."""
    while True:
        try:
            return scan(options)
        except NoColumn as error:
            chosen = options.columns or ()
            if error.column not in keys or error.column not in chosen:
                raise
            options = replace(options, columns=tuple(n for n in chosen if n != error.column))


class Partitioned:
    """Another reader, and after its columns those of the folders."""

    def __init__(
        self,
        inner: TableReader,
        options: TableOptions,
        cells: dict[str, set[str | None]],
        values: dict[str, dict[str, str | None]],
    ) -> None:
        self.inner, self._keys, self._values = inner, list(cells), values
        self.names: Sequence[str] = [*inner.names, *cells]
        self.options = options.spelled_as([*inner.columns, *self.names])
        self.columns = self.options.columns or (*inner.columns, *cells)
        self.types = dict(inner.types)
        for key, found in cells.items():
            gaps = None in found and self.options.whole_fill_for(key) is None
            if dtype := _type_of([cell for cell in found if cell is not None], gaps):
                self.types[key] = np.dtype(dtype)

    def batches(self, file: File) -> Generator[TableBatch, None, None]:
        values = self._values[file.location]
        truths = {key: Style(truth=True) for key in self._keys if _is_truth(values.get(key) or "")}
        with contextlib.closing(self.inner.batches(file)) as batches:
            for table, locate, styles in batches:
                for key in self._keys:
                    cell = pa.scalar(values.get(key), pa.string())
                    table = table.append_column(key, pa.repeat(cell, table.num_rows))
                plain = dict.fromkeys(self._keys, Style())
                yield TableBatch(table.select(self.columns), locate, {**styles, **plain, **truths})


def _below_pattern(file: File) -> str:
    """Return the folders that lead from what the caller named to the file."""
    pairs = zip_longest(os.path.dirname(file.location).split("/"), file.pattern.split("/"))
    return "/".join(own or "" for own, _ in dropwhile(lambda pair: pair[0] == pair[1], pairs))


def _pairs(path: str) -> dict[str, str | None]:
    """Return the keys and values in a path.

    >>> _pairs("logs/city=S%C3%A3o%2FPaulo/day=__HIVE_DEFAULT_PARTITION__")
    {'city': 'São/Paulo', 'day': None}
    """
    parts = (part.partition("=") for part in path.split("/") if is_partition(part))
    return {unquote(key): None if value in _NO_VALUE else unquote(value) for key, _, value in parts}


def _is_truth(cell: str) -> bool:
    return cell.lower() in ("true", "false")


def _type_of(cells: list[str], gaps: bool) -> str | None:
    """Return the type that gives back every value as it is written, or None for text."""
    if not cells:
        return None
    if all(map(_is_truth, cells)):
        return "float64" if gaps else "bool"
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,18}", cell) for cell in cells):
        if all(abs(int(cell)) < (2**53 if gaps else 2**63) for cell in cells):
            return "float64" if gaps else "int64"
    elif all(re.fullmatch(r"-?[0-9]+\.[0-9]+", c) and repr(float(c)) == c for c in cells):
        return "float64"
    return None
