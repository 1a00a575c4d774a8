"""The rows of Arrow tables as lines of JSON or CSV."""

from __future__ import annotations

import csv
import io
from itertools import groupby
from typing import Any

import numpy as np

from seqfeed.arrays import arrow
from seqfeed.arrays.arrow import pa, pc
from seqfeed.tools import json_values
from seqfeed.tools.convert import nesting
from seqfeed.tools.convert.nesting import Mark

# What a spreadsheet would run. A plain number is harmless.
_FORMULA = r"^(?:[\t\r]|\s*[-+=@\x{FF0B}\x{FF0D}\x{FF1D}\x{FF20}])"
_NUMBER = r"^\s*[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?\s*$"


def json_text(table: Any) -> bytes:
    rows = _spelled(table).to_pylist() if table.num_columns else [{}] * table.num_rows
    return json_values.made_safe("".join([json_values.dumps(row) + "\n" for row in rows]).encode())


class CsvSpelling:
    """A list or a binary string is JSON within its cell, and a null is an empty cell."""

    def __init__(self, delimiter: str, escape_formulas: bool) -> None:
        self._delimiter, self._escapes = delimiter, escape_formulas
        self.escaped: set[str] = set()  #: The columns in which a cell was escaped.

    def header(self, table: Any) -> bytes:
        names = _spelled(table.slice(0, 0)).column_names
        return self._lines([self._text("the header", names)]) if names else b""

    def rows(self, table: Any) -> bytes:
        table = _spelled(table)
        return self._lines(zip(*map(self._cells, table.column_names, table.columns), strict=True))

    def _cells(self, name: str, column: Any) -> list[Any]:
        values: list[Any] = column.to_pylist()
        if pa.types.is_nested(column.type) or pa.types.is_boolean(column.type):
            return [None if value is None else json_values.dumps(value) for value in values]
        if "binary" in str(column.type):
            spelled = map(json_values.to_json_value, values)
            values = [
                json_values.dumps(each) if isinstance(each, dict) else each for each in spelled
            ]
        return self._text(repr(name), values) if arrow.is_text(column.type) else values

    def _text(self, name: str, cells: list[Any]) -> list[Any]:
        if self._escapes:
            array = pa.array(cells, pa.large_string())
            risky = pc.and_not(*(pc.match_substring_regex(array, p) for p in (_FORMULA, _NUMBER)))
            for row in np.flatnonzero(np.asarray(risky.fill_null(False))):
                cells[row] = "'" + cells[row]
                self.escaped.add(name)
        return cells

    def _lines(self, rows: Any) -> bytes:
        stream = io.StringIO()
        plain = csv.writer(stream, delimiter=self._delimiter)
        quoting = csv.writer(stream, delimiter=self._delimiter, quoting=csv.QUOTE_ALL)
        for is_blank, group in groupby(rows, _is_blank):  # Readers skip bare delimiters.
            (quoting if is_blank else plain).writerows(group)
        return stream.getvalue().encode()


def _is_blank(row: Any) -> bool:
    return all(cell is None or (isinstance(cell, str) and not cell.strip(" \t")) for cell in row)


def _spelled(table: Any) -> Any:
    """Return a table whose Python values are ready for JSON, with a list for each step."""
    names, arrays = [], []
    for field, column in zip(table.schema, arrow.map_table(_readable, table).columns, strict=True):
        mark, array = Mark.of(field), arrow.plain(column)
        if mark.feature_list and nesting.depth(array.type) == 1:
            steps = array.flatten()
            offsets = np.append(0, np.cumsum(np.asarray(steps.is_valid())))
            array = arrow.lists_like(
                array, pa.LargeListArray.from_arrays(offsets, steps.drop_null())
            )
        names.append(field.name if mark.key == field.name else f"{mark.key}[]")
        arrays.append(array)
    return pa.table(arrays, names) if arrays else table


def _readable(_: str, values: Any) -> Any:
    kind = values.type
    if kind == pa.float32():  # 0.1, not 0.10000000149011612.
        short = values.cast(pa.string()).cast(pa.float64())
        exact = values.cast(pa.float64())
        # The short form of a large whole number is another one, which records cannot hold.
        large = pc.and_(pc.greater(pc.abs(exact), 2.0**24), pc.less_equal(pc.abs(exact), 2.0**64))
        same = pc.equal(short.cast(kind, safe=False), values)
        return pc.if_else(pc.and_not(same, large), short, exact)
    if kind == pa.float16():
        return values.cast(pa.float32()).cast(pa.float64())
    if pa.types.is_duration(kind):
        return values.view(pa.int64())
    return (
        values.cast(pa.string())
        if pa.types.is_temporal(kind) or pa.types.is_decimal(kind)
        else values
    )
