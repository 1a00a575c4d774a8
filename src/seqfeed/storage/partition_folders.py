"""The keys and values of folders such as `year=2024/`."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Sequence
from functools import partial
from itertools import dropwhile, zip_longest
from urllib.parse import unquote

from seqfeed.errors import DataError
from seqfeed.storage.files import File
from seqfeed.storage.side_files import is_partition

_NO_VALUE = ("", "__HIVE_DEFAULT_PARTITION__")


def values_of(file: File) -> dict[str, str | None]:
    return _pairs(os.path.dirname(file.location))


def cells_of(files: Sequence[File]) -> dict[str, set[str | None]]:
    """Return each key in the files' folders with its values, None among them if a file lacks it."""
    if not any("=" in file.location for file in files):
        return {}
    values = list(map(values_of, files))
    return {
        key: {pairs.get(key) for pairs in values}
        for key in dict.fromkeys(k for v in values for k in v)
    }


def column_keys(
    files: Sequence[File], cells: dict[str, set[str | None]], asked: Collection[str] | None
) -> list[str]:
    """Return the keys that become columns: those among the `asked`, if any columns are.

    Otherwise the folders that the caller spelled out count only if they differ between the files:
    `runs/lr=0.1/scores.csv` is just a path.
    """
    if asked:
        keys = [key for key in cells if key in asked]
    else:
        found = {key for file in files for key in _pairs(_below_pattern(file))}
        keys = [key for key in cells if key in found or len(cells[key]) > 1]
    for key in keys:
        for value in filter(None, cells[key]):
            if re.search("[\udc80-\udcff]", key + value):
                path = next(file.path for file in files if values_of(file).get(key) == value)
                cause = "its folder gives a column, but is not named in UTF-8. Rename the folder"
                raise DataError(cause, path=path)
    return keys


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
    text = partial(unquote, errors="surrogateescape")
    return {text(key): None if value in _NO_VALUE else text(value) for key, _, value in parts}


def is_truth(cell: str) -> bool:
    return cell.lower() in ("true", "false")


def type_of(cells: list[str], gaps: bool) -> str | None:
    """Return the type that gives back every value as it is written, or None for text."""
    if not cells:
        return None
    if all(map(is_truth, cells)):
        return "float64" if gaps else "bool"
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,18}", cell) for cell in cells):
        if all(abs(int(cell)) < (2**53 if gaps else 2**63) for cell in cells):
            return "float64" if gaps else "int64"
    elif all(re.fullmatch(r"-?[0-9]+\.[0-9]+", c) and repr(float(c)) == c for c in cells):
        return "float64"
    return None
