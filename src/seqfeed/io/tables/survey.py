"""Deciding what a column of text holds, from a count of the forms that its cells take."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from seqfeed.arrays.arrow import pa, pc
from seqfeed.errors import DataError
from seqfeed.io.tables.base import Locate, Warn
from seqfeed.io.tables.cells import GAPS, INFINITY, Style, matching, plain_digits, trim
from seqfeed.io.tables.options import Options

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
    "dressed": (
        rf"\({_AMOUNT}\)|{_AMOUNT}\s?[-%$€£¥]|-?[$€£¥]\s?{_AMOUNT}|{_LEAD}(?: \d{{3}})+(?:[.,]\d+)?"
    ),
}
_GLANCE = 256
_WITH_POINT = {"point", "commas_point", "gaps_point"}
_WITH_COMMA = {"comma", "points_comma", "gaps_comma"}


@dataclass
class Tally:
    """The forms of one column's cells, each with the first place where it was seen."""

    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, tuple[str, Callable[[str], DataError]]] = field(default_factory=dict)

    def add(self, cells: Any, options: Options, locate: Locate) -> None:
        """Count a batch's cells, unless or until the column is plainly text."""
        start = 0
        if not self.counts:
            start = _GLANCE
            self._count(cells[:start], options, locate)
        if start < len(cells) and self.count(["code", "text"]) * 4 <= self.counts.total() * 3:
            self._count(cells[start:], options, lambda row, cause: locate(start + row, cause))

    def _count(self, cells: Any, options: Options, locate: Locate) -> None:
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

    def complain(self, forms: Collection[str], cause: str) -> DataError:
        """Return an error at a cell of one of these forms; `{cell}` in `cause` stands for it."""
        cell, locate = next(seen for form, seen in self.examples.items() if form in forms)
        return locate(cause.replace("{cell}", repr(cell)))


def _overflows(cells: Any) -> bool:
    try:
        cells.cast(pa.int64())
    except pa.ArrowInvalid:
        return True
    return False


def choose_style(own: set[str], others: set[str], delimiter: str, options: Options) -> Style | None:
    """Return how a column writes numbers, or None if two readings give different values.

    `own` are its forms and `others` those of the columns of numbers beside it.

    >>> choose_style({"point3"}, {"comma"}, ";", Options())
    Style(decimal=',', thousands='.')
    """
    if own == {"bool"}:
        return Style(truth=True)
    decimal = options.decimal or {",": ".", ".": ","}.get(options.thousands or "")
    if decimal is None:
        style = _evident_style(own, others, delimiter)
    else:
        style = Style(decimal, "." if decimal == "," else "," if "commas_point" in own else "")
    return (
        style
        if style is None or options.thousands is None
        else Style(style.decimal, options.thousands)
    )


def _evident_style(own: set[str], others: set[str], delimiter: str) -> Style | None:
    if delimiter != ";":
        # Here "3,14" may well be two labels, so only a form that has no other reading counts.
        for forms in (own, others):
            if forms & _WITH_POINT:
                break
            if forms & {"points_comma", "gaps_comma"}:
                return Style(",", ".")
        return Style(".", "," if "commas_point" in own | others else "")
    for forms in (own, others):
        point, comma = forms & {*_WITH_POINT, "commas"}, forms & {*_WITH_COMMA, "points"}
        if comma and (not point or forms is own):
            return Style(",", ".")
        if point and not comma:
            return Style(".", ",")
    return None if own & {"point3", "comma3"} else Style()


def _readable(style: Style) -> tuple[set[str], set[str]]:
    """Return the forms that are whole numbers in this style, and those that are fractions."""
    mark, other = ("point", "comma") if style.decimal == "." else ("comma", "point")
    whole, fractions = {"whole", "long", "gaps"}, {"power", mark, f"{mark}3", f"gaps_{mark}"}
    if style.thousands in (",", "."):
        whole |= {f"{other}3", f"{other}s"}
        fractions.add(f"{other}s_{mark}")
    return whole, fractions


def holds_numbers(tally: Tally) -> bool:
    return tally.forms <= _NUMBERS.keys()


def choose_type(
    name: str, styled: Collection[tuple[Tally, Style]], warn: Warn, fill: Any
) -> np.dtype[Any] | None:
    """Return the narrowest type that loses nothing of a column, or None to keep it as text."""
    forms = set().union(*(tally.forms for tally, _ in styled))
    gaps = fill is None and any(tally.counts["missing"] for tally, _ in styled)
    if forms == {"bool"}:
        return np.dtype(np.float64 if gaps else np.bool_)
    fractional = False
    for tally, style in styled:
        whole, fractions = _readable(style)
        strays = tally.forms - whole - fractions
        if strays:
            _explain_text(name, tally, strays, warn)
            return None
        fractional |= bool(tally.forms & fractions)
    if not forms:
        return None if fill is None or isinstance(fill, bytes) else np.asarray(fill).dtype
    if not (fractional or gaps):
        return np.dtype(np.int64)
    if "long" in forms and not fractional:  # Ids, whose last digits a float would change.
        return None
    return np.dtype(np.float64)


def _explain_text(name: str, tally: Tally, strays: set[str], warn: Warn) -> None:
    """Warn if a column that stays text looks meant for numbers."""
    numbers, total = tally.count([*_NUMBERS, "dressed"]), tally.count(tally.forms)
    measured = bool(tally.forms & {*_WITH_POINT, *_WITH_COMMA} - strays)
    if numbers * 2 < total or (tally.counts["code"] > tally.counts["text"] and not measured):
        return
    if strays <= _NUMBERS.keys():
        advice = 'If these are numbers, pass decimal="," or thousands=","'
    elif strays == {"dressed"}:
        advice = "Numbers are read only without signs of currency, percent or accounting"
        if re.search(r"\d \d", tally.examples["dressed"][0]):
            advice = 'If these are numbers, pass thousands=" "'
    else:
        advice = (
            "If it stands for no value, pass missing=[{cell}]; if its row is no data, pass "
            "skip_rows=[that line] or skip_footer=1"
        )
    cause = f"{name!r} is read as text, because of {{cell}}. {advice}. "
    warn(tally.complain(strays, cause + f'To confirm text, pass types={{{name!r}: "bytes"}}'))
