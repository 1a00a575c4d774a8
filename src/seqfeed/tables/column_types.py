"""Deciding what a column of text holds, from a count of the forms that its cells take."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from seqfeed.arrays.arrow import pa, pc
from seqfeed.errors import DataError
from seqfeed.tables.cells import GAPS, INFINITY, Style, advice, matching, plain_digits, trim
from seqfeed.tables.options import TableOptions
from seqfeed.tables.table_reader import Locate
from seqfeed.wording import reading, typed

_INT, _LEAD, _POWER = r"(?:0|[1-9]\d*)", r"[+-]?[1-9]\d{0,2}", r"(?:[eE][+-]?\d+)?"
# A cell has the first form that it matches, or else it is "text".
_NUMBERS = {
    "point3": rf"{_LEAD}\.\d{{3}}",  # 1.234 is one and a bit, or over a thousand.
    "point": rf"[+-]?(?:{_INT}\.\d*|\.\d+){_POWER}",
    "whole": r"-?0|-[1-9]\d{0,14}|\+(?:0|[1-9]\d{0,6})",  # More digits after + are a telephone's.
    "long": r"-?[1-9]\d{15,18}",  # Fits int64, perhaps, but not float64.
    "comma3": rf"{_LEAD},\d{{3}}",
    "comma": rf"[+-]?{_INT}?,\d+{_POWER}",
    "power": rf"[+-]?(?:{_INT}(?:e[+-]?|E[+-])\d+|{INFINITY})",  # 12E3 is more often a code.
    "commas": rf"{_LEAD}(?:,\d{{3}})+",
    "commas_point": rf"{_LEAD}(?:,\d{{3}})+\.\d+",
    "points": rf"{_LEAD}(?:\.\d{{3}})+",
    "points_comma": rf"{_LEAD}(?:\.\d{{3}})+,\d+",
    "gaps": rf"{_LEAD}(?:[GAPS]\d{{3}})+",
    "gaps_point": rf"{_LEAD}(?:[GAPS]\d{{3}})+\.\d+",
    "gaps_comma": rf"{_LEAD}(?:[GAPS]\d{{3}})+,\d+",
}
_AMOUNT = rf"[+-]?\d[\d.,{GAPS}]*"
_OTHERS = {
    "bool": "(?i:true|false)",
    "code": r"\+?[\w./-]*\d[\w./-]*?\w|\d",  # 04253, 85123A, 1.2.3
    "dressed": (  # #DIV/0!, (2.25), 5%, $1.50, 1 200
        r"#[A-Z/0]+[!?]|"
        rf"\({_AMOUNT}\)|{_AMOUNT}\s?[-%$€£¥]|-?[$€£¥]\s?{_AMOUNT}|{_LEAD}(?: \d{{3}})+(?:[.,]\d+)?"
    ),
}
_GLANCE = 256
_WITH_POINT = {"point", "commas_point", "gaps_point"}


@dataclass
class Tally:
    """The forms of one column's cells, each with the first place where it was seen."""

    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, tuple[str, Callable[[str], DataError]]] = field(default_factory=dict)

    def add(self, cells: Any, options: TableOptions, locate: Locate) -> None:
        """Count a batch's cells, unless or until the column is plainly text."""
        start = 0
        if not self.counts:
            start = _GLANCE
            self._count(cells[:start], options, locate)
        if start < len(cells) and self.count(["code", "text"]) * 4 <= self.counts.total() * 3:
            self._count(cells[start:], options, lambda row, cause: locate(start + row, cause))

    def _count(self, cells: Any, options: TableOptions, locate: Locate) -> None:
        clean = trim(cells, options.missing)
        self.counts["missing"] += clean.null_count
        plain = plain_digits(clean)
        self.counts["whole"] += plain.true_count
        rest = clean.filter(pc.invert(plain))
        gaps = GAPS + " " * (options.thousands == " ")
        for form, pattern in (*_NUMBERS.items(), *_OTHERS.items(), ("text", "(?s:.*)")):
            if not len(rest):
                break
            hits = matching(rest, pattern.replace("GAPS", gaps))
            if hits.true_count:
                found, rest = rest.filter(hits), rest.filter(pc.invert(hits))
                self._note(
                    "code" if form == "long" and _overflows(found) else form, found, clean, locate
                )

    def _note(self, form: str, found: Any, clean: Any, locate: Locate) -> None:
        self.counts[form] += len(found)
        if form not in self.examples:
            row = pc.index(clean, found[0]).as_py()
            self.examples[form] = (found[0].as_py()[:60], lambda cause: locate(row, cause))

    @property
    def forms(self) -> set[str]:
        return {form for form, count in self.counts.items() if count} - {"missing"}

    def count(self, forms: Collection[str]) -> int:
        return sum(self.counts[form] for form in forms)

    def complain(self, forms: Collection[str], cause: Callable[[str], str]) -> DataError:
        """Return an error at a cell of one of these forms, which `cause` is given."""
        cell, locate = next(seen for form, seen in self.examples.items() if form in forms)
        return locate(cause(cell))


def _overflows(cells: Any) -> bool:
    try:
        cells.cast(pa.int64())
    except pa.ArrowInvalid:
        return True
    return False


def choose_styles(
    tallies: Mapping[str, Tally], delimiter: str, options: TableOptions
) -> dict[str, Style]:
    """Return how each column writes numbers, by the options or else by its own cells."""
    # Except beside semicolons, "3,14" may well be two labels.
    with_comma = {"points_comma", "gaps_comma", *(["comma"] if delimiter == ";" else [])}
    either = delimiter == ";" or any(tally.forms & with_comma for tally in tallies.values())
    styles = {}
    for name, tally in tallies.items():
        forms = tally.forms
        if either and not (options.decimal or options.thousands):
            _require_one_reading(name, tally)
        decimal = "," if forms & with_comma and not forms & _WITH_POINT else "."
        style = stated_style(options, decimal, grouped="commas_point" in forms)
        styles[name] = Style(truth=True) if forms == {"bool"} else style
    return styles


def _require_one_reading(name: str, tally: Tally) -> None:
    unsure = {"point3", "comma3"}
    if tally.forms & unsure and tally.forms <= {*unsure, "whole", "long", "power", "gaps"}:
        raise tally.complain(
            unsure,
            lambda cell: (
                f"{name!r} holds {cell!r}, whose mark may stand before decimals or between "
                "thousands, and no other cell of it tells. Pass "
                + " or ".join(reading(f'decimal="{mark}"') for mark in ".,")
                + f", or {typed(name, 'int64[]')} if the cells are lists" * ("," in cell)
            ),
        )


def stated_style(options: TableOptions, decimal: str = ".", *, grouped: bool = False) -> Style:
    """Return the style that the options give. The other arguments fill in what they leave open.

    >>> stated_style(TableOptions(thousands="."))
    Style(decimal=',', thousands='.')
    """
    decimal = options.decimal or {",": ".", ".": ","}.get(options.thousands or "", decimal)
    usual = "." if decimal == "," else "," * grouped
    return Style(decimal, usual if options.thousands is None else options.thousands)


def _readable(style: Style) -> tuple[set[str], set[str]]:
    """Return the forms that are whole numbers in this style, and those that are fractions."""
    mark, other = ("point", "comma") if style.decimal == "." else ("comma", "point")
    whole, fractions = {"whole", "long", "gaps"}, {"power", mark, f"{mark}3", f"gaps_{mark}"}
    if style.thousands in (",", "."):
        whole |= {f"{other}3", f"{other}s"}
        fractions.add(f"{other}s_{mark}")
    return whole, fractions


def choose_type(
    name: str, styled: Collection[tuple[Tally, Style]], fill: Any
) -> np.dtype[Any] | None:
    """Return the narrowest type that loses nothing of a column, or None to keep it as text."""
    forms = set().union(*(tally.forms for tally, _ in styled))
    gaps = fill is None and any(tally.counts["missing"] for tally, _ in styled)
    if forms == {"bool"}:
        return np.dtype(np.float64 if gaps else np.bool_)
    fractional = False
    for tally, style in styled:
        whole, fractions = _readable(style)
        if strays := tally.forms - whole - fractions:
            if _meant_for_numbers([tally for tally, _ in styled], fractions):
                raise tally.complain(
                    strays,
                    lambda cell: f"{name!r} holds {cell!r} among numbers. {advice(name, cell)}",
                )
            return None
        fractional |= bool(tally.forms & fractions)
    if not forms:
        return None if fill is None or isinstance(fill, bytes) else np.asarray(fill).dtype
    if not (fractional or gaps):
        return np.dtype(np.int64)
    if "long" in forms and not fractional:  # Ids, whose last digits a float would change.
        return None
    return np.dtype(np.float64)


def _meant_for_numbers(tallies: Collection[Tally], fractions: set[str]) -> bool:
    """Whether a column is mostly numbers, and not ids of which only some have letters."""
    whole = Tally(sum((tally.counts for tally in tallies), Counter()))
    ids = whole.counts["code"] > whole.count(["text", "dressed"])
    measured = whole.forms & fractions - {"power"}
    mostly = whole.count([*_NUMBERS, "dressed"]) * 2 >= whole.count(whole.forms)
    return mostly and (bool(measured) or not ids)
