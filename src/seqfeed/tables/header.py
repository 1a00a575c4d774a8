"""Finding the column names of delimited text, below whatever title stands above them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from seqfeed.errors import DataError
from seqfeed.tables.dialect import Dialect, Row, sample, usual_width
from seqfeed.wording import reading

_VALUE = re.compile(r"[+-]?[.,]?\d[\d.,:/ T-]*(?:[eE][+-]?\d+)?")  # A number, a date or a time.
_SENTENCE = re.compile(r".{2,}[.!?…。！？][\"'”»]?")  # noqa: RUF001


@dataclass(frozen=True)
class Header:
    """What the top of a file says about the rest."""

    dialect: Dialect
    names: tuple[str, ...]
    start: int  # The byte at which the data begins.
    unnamed: frozenset[str] = frozenset()  # Names that we made up.
    spaced: bool = False  # Whether a space follows each delimiter.


def find_layout(
    text: bytes, dialect: Dialect, names: Sequence[str] | None, header: bool | None
) -> Header | None:
    r"""Return the layout of a file that starts with `text`, or None if that is blank.

    >>> find_layout(b"Sales,,\n,,\nid,item ,\n1,fig,\n", Dialect(","), None, None).names
    ('id', 'item', 'column_3')
    """
    rows = sample(dialect, text)
    if not rows:
        return None
    width, _ = usual_width(rows)
    if header is False or (names is not None and header is None):
        at = 0
        repeated = _folded(rows[0].cells) == _folded(names or ())
        start = rows[0].end if repeated and header is None else rows[0].start
        cells = [""] * len(rows[0].cells)
    else:
        at = 0 if header else _header_position(rows, width)
        start, cells = rows[at].end, [cell.strip() for cell in rows[at].cells]
        if header is None:
            _refuse_data_as_header(cells, _filled(rows[at + 1 :]))
    body = [row for row in _filled(rows) if row.start >= start]
    if names is not None:
        cells = list(names)
    if body:  # Some programs end the header with a delimiter, or only the other rows.
        width, _ = usual_width(body)
        if not any(cells[width:]):
            cells = cells[:width]
        if not any(cell.strip() for row in body for cell in row.cells[len(cells) :]):
            cells += [""] * (width - len(cells))
    final = tuple(cell or f"column_{number}" for number, cell in enumerate(cells, 1))
    for name, count in Counter(final).items():
        if count > 1:
            raise DataError(
                f"{count} columns are named {name!r}. Name them yourself with "
                f"{reading('names=[...]')}, and pass {reading('header=True')} if the first row is "
                "a header"
            )
    later = [cell for cell in rows[at].cells[1:] if cell]
    spaced = bool(later) and all(cell.startswith(" ") for cell in later)
    if start == rows[at].start:  # With no header to go by, one row proves little.
        spaced = spaced and dialect.delimiter != "\t" and _all_spaced(body)
    if header is None:
        _refuse_doubtful_title(rows, at, has_header=start > rows[at].start)
    return Header(dialect, final, start, frozenset(final) - set(cells), spaced)


def _refuse_doubtful_title(rows: Sequence[Row], at: int, *, has_header: bool) -> None:
    first, *others = rows[0].cells
    if not has_header:
        if others and not any(others) and len(rows) > 1 and rows[1].blank:
            raise DataError(
                f"{first[:60]!r} may be a title or data. If it is a title, skip its line with "
                f"{reading('skip_rows=')}; if it is data, pass {reading('header=False')}"
            )
    elif at and not (rows[at - 1].blank or first.startswith("#")):
        # A header may leave columns unnamed, and one column's text may hold the delimiter.
        wordy = any(" " in cell.strip() for cell in rows[at].cells)
        fits = len(rows[0].cells) == len(rows[at].cells)
        if (fits or wordy) and not _heads_numbers(rows[at], _filled(rows[at + 1 :])):
            raise DataError(
                f"{first[:60]!r} may be a title or the header. If it is a title, pass "
                f"{reading(f'skip_rows={at}')}; if it is the header, pass {reading('header=True')}"
                + f" and, for a single column, a {reading('delimiter=')} that is not used"
                * (not others)
            )


def _filled(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if not row.blank]


def _folded(cells: Sequence[str]) -> list[str]:
    return [cell.strip().casefold() for cell in cells]


def _all_spaced(rows: Sequence[Row]) -> bool:
    return all(row.cells[1].startswith(" ") for row in rows if row.cells[1:] and row.cells[1])


def _header_position(rows: Sequence[Row], width: int) -> int:
    """Return the first row that names most of the columns in use, and is no title or comment."""
    full = [row for row in _filled(rows) if len(row.cells) == width]
    used = sum(any(row.cells[column].strip() for row in full) for column in range(width))
    for at, row in enumerate(rows[:-1]):
        cells = [cell.strip() for cell in row.cells]
        if row.blank or (cells[0].startswith("#") and len(cells) != width):
            continue
        # pandas and R leave the column of row labels unnamed.
        named = sum(map(bool, cells)) + (cells[0] == "")
        if named * 2 <= used:
            continue
        below = _filled(rows[at + 1 :])
        set_apart = rows[at + 1].blank or cells[0].startswith("#")
        if not (set_apart and below and _heads_numbers(below[0], below[1:])):
            return at
    return len(rows) - 1 if len(rows[-1].cells) == width and not rows[-1].blank else 0


def _heads_numbers(row: Row, below: Sequence[Row]) -> bool:
    """Whether `row` is all names, with a column of numbers under one of them."""
    if not below or any(not cell.strip() or _VALUE.fullmatch(cell.strip()) for cell in row.cells):
        return False
    return any(_share(_VALUE, below, column) == 1 for column in range(len(row.cells)))


def _share(pattern: re.Pattern[str], rows: Sequence[Row], column: int) -> float:
    """Return the share of a column's cells that match; empty cells do not count."""
    cells = [row.cells[column].strip() for row in rows if column < len(row.cells)]
    matches = [pattern.fullmatch(cell) is not None for cell in cells if cell]
    return sum(matches) / max(len(matches), 1)


def _refuse_data_as_header(cells: Sequence[str], below: Sequence[Row]) -> None:
    def like_its_column(pattern: re.Pattern[str], column: int) -> bool:
        matches = pattern.fullmatch(cells[column]) is not None
        return matches and (not below or _share(pattern, below, column) > 0.5)

    columns = [column for column, cell in enumerate(cells) if cell]
    values = [column for column in columns if like_its_column(_VALUE, column)]
    prose = [
        column
        for column in columns
        if like_its_column(_SENTENCE, column) and (" " in cells[column] or len(cells) <= 2)
    ]
    if len(prose) < len(columns):  # A survey's header is made of questions.
        prose = [column for column in prose if not cells[column].endswith("?")]
    if values or prose:
        raise DataError(
            f"the first row looks like data, not column names: it holds "
            f"{cells[(values or prose)[0]][:60]!r}. If the file has no header, pass "
            f"{reading('names=[...]')} with {len(cells)} name{'s' * (len(cells) != 1)}; if this "
            f"is the header, pass {reading('header=True')}"
        )
