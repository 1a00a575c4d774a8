"""How delimited text divides into rows and cells, and how to tell that from the text."""

from __future__ import annotations

import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from seqfeed.errors import DataError
from seqfeed.wording import reading

DELIMITERS = ("\t", ";", ",", "|", "::")
#: pyarrow splits at one byte, so this one takes the place of any longer delimiter.
STAND_IN = "\x1f"
SAMPLE_ROWS = 200
_NEEDS_ITS_QUOTES = re.compile(rb'"(?<![^\t\r\n]")[^"\t\n]*+(?:""|[\t\n])')
_WITHOUT_VALUES = re.compile(rb'(?m)^" *+"(?:\t" *+")*+\r?$')


class Row(NamedTuple):
    """The cells of one row, and the bytes that it spans."""

    start: int
    end: int
    cells: list[str]
    quoted: bool = False  #: Whether any cell is.

    @property
    def blank(self) -> bool:
        """Whether this is no row at all. With quotes, as in `"",""`, it is one without values."""
        return not self.quoted and not any(cell.strip(" \t") for cell in self.cells)


@dataclass(frozen=True)
class Dialect:
    """A delimiter and a way of quoting. pyarrow parses by these rules; `rows` spells them out."""

    delimiter: str
    quote: str | None = '"'
    escape: str | None = None
    written: str = ""  #: The file's own delimiter, if `delimiter` only stands in for it.

    @staticmethod
    def of(delimiter: str, quote: str | None, escape: str | None = None) -> Dialect:
        if len(delimiter.encode()) == 1:
            return Dialect(delimiter, quote, escape)
        return Dialect(STAND_IN, quote, escape, delimiter)

    def shortened(self, text: bytes) -> bytes:
        """Return a file's text as the other methods take it, with a delimiter of one byte."""
        if self.written and STAND_IN.encode() in text:
            raise DataError(f"a file divided by {self.written!r} cannot hold the byte 0x1f")
        return text.replace(self.written.encode(), STAND_IN.encode()) if self.written else text

    def restored(self, text: str) -> str:
        return text.replace(STAND_IN, self.written) if self.written else text

    def rows(self, text: bytes, *, loose: bool = False) -> Iterator[Row]:
        r"""Split text slowly, for the sake of headers and error messages.

        If `loose`, spaces may stand before an opening quote.

        >>> [row.cells for row in Dialect(",").rows(b'a,"b,""c"" d"\r\n\n5" disk,\n')]
        [['a', 'b,"c" d'], [], ['5" disk', '']]
        """
        start, has_quotes = 0, False
        cells: list[str] = []
        for match in (self._patterns.loose_cell if loose else self._patterns.cell).finditer(text):
            if start == len(text):
                return
            gap, quoted, plain, end = match.group("gap", "quoted", "plain", "end")
            more = end == self.delimiter.encode()
            if quoted is not None and self.quote:
                cells.append((gap + quoted).decode().replace(self.quote * 2, self.quote))
                has_quotes = True
            elif plain or cells or more:
                cells.append(plain.decode())
            if not more:
                yield Row(start, match.end(), cells, has_quotes)
                start, cells, has_quotes = match.end(), [], False

    def whole_rows(self, text: bytes) -> tuple[int, int]:
        r"""Return where the well-formed rows at the start of `text` end, and where trouble starts.

        Trouble is a cell that opens with a quote and does not close with one, at least not yet.

        >>> Dialect(",").whole_rows(b'a,"b\nc"\nd,"e\n')
        (8, 10)
        """
        if self.quote is None or self.quote.encode() not in text:
            return len(text), len(text)
        trouble = _end(self._patterns.sound, text)
        if trouble == len(text):
            return trouble, trouble
        return _end(self._patterns.sound_rows, text[:trouble]), trouble

    def may_close(self, text: bytes, trouble: int) -> bool:
        """Whether the quoted cell at `trouble` just goes on beyond `text`."""
        return self._patterns.open_cell.fullmatch(text, trouble) is not None

    def tighten(self, text: bytes) -> bytes:
        """Drop spaces between a delimiter and an opening quote, which would hide the quote."""
        if self.quote is None or b" " + self.quote.encode() not in text:
            return text
        return self._patterns.spaced_cell.sub(rb"\1", text)

    @property
    def _patterns(self) -> _Patterns:
        return _compile(self)


class _Patterns(NamedTuple):
    cell: re.Pattern[bytes]
    loose_cell: re.Pattern[bytes]
    sound: re.Pattern[bytes]
    sound_rows: re.Pattern[bytes]
    strictly_quoted: re.Pattern[bytes]
    open_cell: re.Pattern[bytes]
    spaced_cell: re.Pattern[bytes]


@functools.cache
def _compile(dialect: Dialect) -> _Patterns:
    # Every repeat is possessive, so that matching takes linear time and no memory.
    ends = re.escape(dialect.delimiter) + r"\r\n"
    quote, escape = re.escape(dialect.quote or '"'), re.escape(dialect.escape or "")
    escaped = f"|{escape}." if escape else ""
    inside = f"(?:[^{quote}{escape}]++|{quote}{quote}{escaped})*+"
    at_start, at_end = f"(?<![^{ends}])", f"(?![^{ends}])"
    quoted = f"{at_start}{quote}{inside}{quote}{at_end}"
    stray = f"(?<=[^{ends}]){quote}"
    quoted_cell = f"{quote}(?P<quoted>{inside}){quote}" if dialect.quote else "(?P<quoted>(?!))"
    plain_cell = f"(?P<plain>(?:[^{ends}{escape}]++{escaped})*+)"
    cell_end = rf"(?P<end>\r\n|[{ends}]|\Z)"
    spaces = "" if dialect.delimiter == " " else " *+"
    patterns = (
        f"(?:(?P<gap>){quoted_cell}|{plain_cell}){cell_end}",
        f"(?:(?P<gap>{spaces}){quoted_cell}|{plain_cell}){cell_end}",
        f"(?:[^{quote}{escape}]++|{quoted}|{stray}{escaped})*+",
        rf"(?:(?:[^{quote}{escape}\n]++|{quoted}|{stray}{escaped})*+\n)*+",
        f"(?:[^{quote}]++|{quoted})*+(?:{at_start}{quote}{inside})?",
        f"{quote}{inside}",
        rf"{at_start}{spaces}({quote}{inside}(?:{quote}|\Z))",
    )
    return _Patterns(*(re.compile(pattern.encode(), re.DOTALL) for pattern in patterns))


def _end(pattern: re.Pattern[bytes], text: bytes) -> int:
    match = pattern.match(text)
    return match.end() if match else 0


def sample(dialect: Dialect, text: bytes) -> list[Row]:
    """Return the first rows, blank ones among them."""
    rows = itertools.dropwhile(lambda row: row.blank, dialect.rows(text, loose=True))
    return list(itertools.islice(rows, SAMPLE_ROWS))


def usual_width(rows: Iterable[Row]) -> tuple[int, float]:
    """Return the commonest number of cells (the larger, in a tie) and the share of rows with it."""
    widths = Counter(len(row.cells) for row in rows if not row.blank)
    width = max(widths, key=lambda each: (widths[each], each), default=0)
    return width, widths[width] / max(widths.total(), 1)


def find_delimiter(text: bytes, expected: str, width: int | None, quote: str | None) -> str:
    r"""Return the delimiter that gives the most even rows; `expected`, if there is just one column.

    >>> find_delimiter(b"name;price\nfig, dried;1,5\n", ",", None, '"')
    ';'
    """
    scores: dict[str, float] = {}
    for delimiter in DELIMITERS:
        if expected == "\t" and expected in scores:
            return expected
        if delimiter.encode() not in text:
            continue
        for dialect in (Dialect.of(delimiter, quote), Dialect.of(delimiter, None)):
            rows = sample(dialect, text.replace(delimiter.encode(), dialect.delimiter.encode()))
            found, share = usual_width(rows)
            # These often stand inside a cell, so they count only if the first row has them.
            unlikely = delimiter in ("|", "::") and rows and len(rows[0].cells) != found
            if found > 1 and width in (None, found) and not unlikely:
                scores[delimiter] = max(scores.get(delimiter, 0), share)
            if delimiter != "\t":  # Only tabs are commonly written with no quoting at all.
                break
    best = [each for each in scores if scores[each] == max(scores.values())]
    if not best or (expected == "\t" and scores[best[0]] < 0.9):
        return expected
    if best[1:] and best[-1] == "::":
        cause = f'{best[0]!r} and "::" both divide the rows evenly'
        raise DataError(f"{cause}. Pass one as {reading('delimiter=')}")
    if best[:2] == [";", ","] and re.search(rb"(?<!\d),|,(?!\d)", text):
        raise DataError(
            "commas and semicolons both divide the rows evenly. Say which is meant: "
            + " or ".join(reading(f'delimiter="{mark}"') for mark in ",;")
        )
    return best[0]


def tabs_are_quoted(pieces: Iterable[bytes], *, has_header: bool) -> bool:
    r"""Whether tab-separated text quotes its cells as spreadsheets do, or its quotes are just text.

    Sentences that happen to open and close with a quote prove nothing. Doubled quotes, quoted
    names, quoted tabs and line breaks, or a row of `""` do, unless another quote breaks the rules.

    >>> tabs_are_quoted([b'1\t"Hi."\n2\tHo\n'], has_header=False)
    False
    >>> tabs_are_quoted([b'1\t"Say ""hi""."\n2\tHo\n'], has_header=False)
    True
    """
    quoting, literal = Dialect("\t"), Dialect("\t", None)
    held = b""
    for number, piece in enumerate(pieces):
        text = held + piece
        if b'"' not in text:
            continue
        if not quoting._patterns.strictly_quoted.fullmatch(text):
            return False
        end, _ = quoting.whole_rows(text)
        if held and not end:
            return False
        text, held = text[:end], text[end:]
        if _WITHOUT_VALUES.search(text):
            return True
        if number and not _NEEDS_ITS_QUOTES.search(text):
            continue
        rows = [row for row in quoting.rows(text) if not row.blank]
        if any('"' in cell for row in rows for cell in row.cells):
            return True
        if usual_width(rows)[1] > usual_width(literal.rows(text))[1]:
            return True
        if number == 0 and rows:
            telling = rows[:1] if has_header else rows if len(rows) > 1 else []
            cells = (cell for row in telling for cell in text[row.start : row.end].split(b"\t"))
            words = [cell for cell in cells if re.search(rb"[^\d\s.,+-]", cell)]
            if words and all(word.startswith(b'"') for word in words):
                return True
    return False
