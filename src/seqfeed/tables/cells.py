"""From cells of text to numbers and booleans, a column at a time."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from seqfeed.arrays.arrow import pa, pc
from seqfeed.errors import SchemaError
from seqfeed.wording import reading, typed

GAPS = "'’\u00a0\u202f\u2009"  # noqa: RUF001 (these can only stand between thousands)
INFINITY = "(?i:inf|infinity)"


@dataclass(frozen=True)
class Style:
    """How numbers are written: 1,234.5 is `Style(".", ",")`."""

    decimal: str = "."
    thousands: str = ""
    truth: bool = field(default=False, repr=False)  # 1 and 0 are written as true and false.


def trim(cells: Any, missing: Sequence[str]) -> Any:
    """Return cells as candidates for numbers: without spaces around them, and null if missing."""
    if not any(map(str.isdigit, missing)) and pc.ascii_is_decimal(cells).true_count == len(cells):
        return cells
    cells = pc.utf8_trim_whitespace(cells)
    absent = pc.is_in(cells, pa.array(["", *missing], cells.type))
    if absent.true_count:
        cells = pc.if_else(absent, pa.scalar(None, cells.type), cells)
    if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
    return cells


def matching(cells: Any, pattern: str) -> Any:
    return pc.match_substring_regex(cells, f"^(?:{pattern})$")


def plain_digits(cells: Any) -> Any:
    """Mark the cells that hold up to 15 digits and no leading zero, faster than a pattern can."""
    size = pc.binary_length(cells)
    padded = pc.and_(pc.starts_with(cells, "0"), pc.greater(size, 1))
    return pc.and_not(pc.and_(pc.ascii_is_decimal(cells), pc.less(size, 16)), padded)


def parse(
    name: str,
    cells: Any,
    dtype: np.dtype[Any],
    style: Style,
    *,
    missing: Sequence[str],
    inferred: bool,
) -> Any:
    """Return text as int64, uint64, float64 or booleans, with nulls for the missing cells.

    A SchemaError's `record` is the position of a cell that does not fit. Under an `inferred` type,
    so is a cell such as 04253 or 9007199254740993, which would not come back from its number.
    """
    clean = trim(cells, missing)

    def refuse(position: int) -> SchemaError:
        kinds = {"b": "true or false", "f": "numbers"}
        wanted = kinds.get("b" if style.truth else dtype.kind, "whole numbers")
        found = cells[position].as_py()
        because = "the rows that were scanned hold" if inferred else "types= asks for"
        cause = f"{name!r} holds {found[:60]!r}, but {because} {wanted}. {advice(name, found)}"
        return SchemaError(cause, record=position)

    def check(fits: Any) -> None:
        if fits.false_count:
            raise refuse(pc.index(fits, False).as_py())

    if dtype.kind == "b" or style.truth:
        check(matching(clean, "(?i:true|false)" if inferred else "(?i:true|false|0|1)"))
        return clean.cast(pa.bool_())
    if plain_digits(clean).false_count:
        check(matching(clean, _pattern(style, whole=dtype.kind != "f", strict=inferred)))
        clean = _respell(clean, style, whole=dtype.kind != "f")
    target = {"f": pa.float64(), "i": pa.int64(), "u": pa.uint64()}[dtype.kind]
    try:
        values = clean.cast(target)
    except pa.ArrowInvalid:
        bounds = np.iinfo(target.to_pandas_dtype())
        for position, cell in enumerate(clean.to_pylist()):
            if cell is not None and (len(cell) > 64 or not bounds.min <= int(cell) <= bounds.max):
                raise refuse(position) from None
        raise
    if inferred and dtype.kind == "f" and (row := _first_rounded(clean, values)) is not None:
        raise SchemaError(
            f"{name!r} holds {cells[row].as_py()[:60]!r}, which float64 would change. Pass "
            f'{typed(name, "bytes")} to keep its digits, or "float64" to let them go',
            record=row,
        )
    return values


def advice(name: str, cell: str) -> str:
    """Return the options that settle a cell which is not the number that it should be."""
    cell, ways = cell.strip()[:60], []
    if re.fullmatch(r"[+-]?\d*\.\d+", cell):
        ways.append(f"{typed(name, 'float64')} for fractions")
    elif re.fullmatch(r"[+-]?\d[\d.,]*[.,][\d.,]*|[+-]?\d{1,3}( \d{3})+([.,]\d+)?", cell):
        marks = ['thousands=" "'] if " " in cell else ['decimal=","', 'thousands=","']
        ways.append(f"{' or '.join(map(reading, marks))} if that is how numbers are written")
    if re.fullmatch(r"\[.*|(-?[\d.]+[\s,;|]+)+-?[\d.]*", cell):
        ways.append(f"{typed(name, 'int64[]')} if the cells are lists")
    if not ways and not re.fullmatch(r"\W*\d[\d\W]*", cell):
        ways.append(reading(f"missing=[{cell!r}]") + " if it stands for no value")
        skips = reading("skip_rows=[that line]"), reading("skip_footer=1")
        ways.append(f"{' or '.join(skips)} if its row is no data")
    return "Pass " + ", or ".join([*ways, f"{typed(name, 'bytes')} to read the column as text"])


def _first_rounded(cells: Any, values: Any) -> int | None:
    """Return where a float does not give back the digits of a long id or time, if anywhere."""
    size = pc.abs(values)
    if (pc.max(size).as_py() or 0) < 1e9:
        return None
    precise = pc.and_(pc.greater_equal(size, 1e9), pc.greater(pc.binary_length(cells), 18))
    rows = pc.indices_nonzero(pc.or_(pc.greater_equal(size, 2.0**53), precise))
    found = (each.to_pylist() for each in (rows, cells.take(rows), values.take(rows)))
    return next((row for row, *pair in zip(*found, strict=True) if is_rounded(*pair)), None)


def is_rounded(cell: str, value: float) -> bool:
    """Whether a float has lost digits of what may be an id or a time, rather than a measurement."""
    if "n" in cell.lower() or abs(value) < (1e9 if len(cell) > 18 else 2.0**53):  # Or infinity.
        return False
    whole, _, fraction = cell.partition(".")
    fraction = fraction.rstrip("0")
    same = f"{value:.{len(fraction)}f}".replace(".", "") == whole + fraction
    return math.isinf(value) or not (same or "e" in cell.lower())


def _pattern(style: Style, *, whole: bool, strict: bool) -> str:
    point = re.escape(style.decimal)
    digits = r"0|[1-9]\d*" if strict else r"\d+"
    integer = rf"(?:{digits}|[1-9]\d{{0,2}}(?:[{GAPS}{style.thousands}]\d{{3}})+)"
    if whole:
        return rf"[+-]?{integer}(?:{point}0*)?"
    return rf"[+-]?(?:(?:{integer}(?:{point}\d*)?|{point}\d+)(?:[eE][+-]?\d+)?|{INFINITY})"


def _respell(cells: Any, style: Style, *, whole: bool) -> Any:
    """Rewrite well-formed numbers as pyarrow reads them."""
    present = set(bytes(cells.buffers()[2] or b"").translate(None, b"0123456789-"))
    if present - set(f"{style.decimal}eE".encode()):
        cells = pc.replace_substring_regex(cells, rf"^\+|[{GAPS}{style.thousands}]", "")
    if whole and ord(style.decimal) in present:
        return pc.replace_substring_regex(cells, rf"{re.escape(style.decimal)}0*$", "")
    return pc.replace_substring(cells, ",", ".") if ord(",") in present else cells
