"""The order of a column of text that spells numbers or times."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import chain
from typing import Any

import numpy as np

from seqfeed.arrays.arrow import pa, pc
from seqfeed.errors import DataError, SchemaError
from seqfeed.extras import require
from seqfeed.tables.cells import matching, trim
from seqfeed.tables.table_reader import Locate
from seqfeed.wording import option, reading

_PARSER = require("dateutil.parser", "tables")

#: The `time_format` that asks for the order of letters.
AS_TEXT = "text"

# The ways to read 01/02/03, each as a rewriting of `_THREE_NUMBERS` to year, month and day.
_READINGS = {"%d/%m/%Y": (4, 3, 2), "%m/%d/%Y": (4, 2, 3), "%y/%m/%d": (2, 3, 4)}
_THREE_NUMBERS = re.compile(r"^(\D*|.*\s)(\d\d?)[-/. ] ?(\d\d?)[-/. ] ?(\d{4}|\d\d)(?![\d:])")
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]\d+)?"
# Only tells times from names and codes, in any language. What they mean is left to the parser.
_LIKE_A_TIME = "|".join(
    (
        r"(^|\D)\d\d?:\d\d",
        r"^(\pL+[.,]* )*\d{4}\D{1,12}\d\d?([^\pL\d]|T|$)",
        r"^(\pL+[.,]* )*\d\d?\D{1,24}(\d\d?\D{1,4})?(\d{4}|\d\d)([^\pL\d]|T|$)",
        r"^\d{4}\pL \d|^\d{4}\pL\d\d?\pL(\d\d?\pL)?$|^\d\d?/\d\d?$",
        r" (19|20)\d\d$",
        rf"(?i)(^|\d\W*)({'|'.join(chain(*_PARSER.parserinfo.MONTHS))})(\W+\d|$)",
    )
)
_CLOCK = (
    r"^(?P<head>(?:.*?[ T])??\d\d?):(?P<minutes>[0-5]\d)"
    r"(?::(?P<seconds>[0-5]\d)(?:[.,](?P<fraction>\d{1,9}))?)?(?P<tail>[^\d:.,].*|)$"
)
# The parser would guess at 01/02 and 010203, and would drop the minutes of 09.05.
_MISREAD = re.compile(r"^\D*(\d\d?[-/.]\d\d?\.?|\d{6})(\s|$)|\d\.\d\d?(\.\d+)*( ?[AaPp][Mm])?$")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NONE = np.iinfo(np.int64).min


class TextOrder:
    """Gives each batch of a column its keys under every reading, and at the end chooses one.

    A column is ordered as numbers if all its values are. It must be one of times if half of its
    values look so, or all that are not numbers.
    """

    def __init__(self, name: str, formats: Sequence[str], missing: Sequence[str]) -> None:
        self._name, self._formats, self._missing = name, formats, missing
        self._values = self._numbers = self._times = 0
        self.formatted = False  #: Whether one of `formats` fits a value.
        self._unformatted: DataError | None = None
        self._unread: DataError | None = None
        self._refuted: dict[int, DataError] = {}
        self._ambiguous: DataError | None = None
        self._zones: dict[str, DataError] = {}
        self._hours: dict[str, list[int]] = {}
        self._iso = False

    def keys(self, column: Any, locate: Locate) -> dict[str, Any]:
        try:
            text = trim(column.cast(pa.large_string()), self._missing)
        except pa.ArrowInvalid:  # Not UTF-8.
            self._values, text = self._values + len(column), pa.nulls(len(column), pa.string())
        coded = text.dictionary_encode()
        values, counts = coded.dictionary, np.bincount(coded.indices.drop_null())

        def at(position: int, cause: str) -> DataError:
            found = f"{self._name!r} holds {values[position].as_py()[:60]!r}"
            return locate(pc.index(coded.indices, position).as_py(), f"{found}, {cause}")

        is_number = _mask(matching(values, _NUMBER))
        is_time = _mask(pc.match_substring_regex(values, _LIKE_A_TIME)) & ~is_number
        self._values += int(counts.sum())
        self._numbers += int(counts[is_number].sum())
        self._times += int(counts[is_time].sum())
        numbers = pc.if_else(is_number, values, None)
        rounded = pc.utf8_ltrim(numbers, "+").cast(pa.float64())
        seconds, nanos = self._parsed(values, is_time, at)
        keys = {
            "number": rounded,
            "excess": _excess(numbers, rounded),
            **{f"time{n}": pa.array(each, mask=each == _NONE) for n, each in enumerate(seconds)},
            "nanos": pa.array(nanos),
            **self._stated(values, at),
        }
        return {key: each.take(coded.indices) for key, each in keys.items()}

    def chosen(self) -> list[str]:
        """Return the keys to sort by, or none if the text itself is the key."""
        if self.formatted:
            if self._unformatted:
                raise self._unformatted
            return ["stated"]
        if self._numbers == self._values:
            return ["number", "excess"] if self._values else []
        if self._times * 2 < self._values and self._times + self._numbers < self._values:
            return []
        if self._unread:
            raise self._unread
        if len(self._zones) > 1:
            raise list(self._zones.values())[1]
        left = [n for n in range(len(_READINGS)) if n not in self._refuted]
        if not left:
            raise list(self._refuted.values())[-1]
        hours = np.array(list(self._hours.values()), np.int64).reshape(-1, len(_READINGS))
        orders = {
            (hours[:, n] if self._iso else np.unique(hours[:, n], return_inverse=True)[1]).tobytes()
            for n in left
        }
        if self._ambiguous and len(orders) > 1:
            choices = " or ".join(option("time_format", list(_READINGS)[n]) for n in left)
            self._ambiguous.cause += (
                f" Pass {choices}, written as the file writes it, with %y for a year of two "
                "digits and %H:%M:%S for a time of day"
            )
            raise self._ambiguous
        return [f"time{left[0]}", "nanos"]

    def _stated(self, values: Any, at: Locate) -> dict[str, Any]:
        if not self._formats:
            return {}
        times = [_by_format(value, self._formats) for value in values.to_pylist()]
        self.formatted |= any(time is not None for time in times)
        if None in times and not self._unformatted:
            cause = f"which does not fit {_spelled(self._formats)}"
            self._unformatted = at(times.index(None), cause)
        return {"stated": pa.array(times, pa.int64())}

    def _parsed(self, values: Any, is_time: Any, at: Locate) -> tuple[Any, Any]:
        """Return the seconds since 1970 under each reading, and the nanoseconds beyond them."""
        seconds = np.full((len(_READINGS), len(values)), _NONE)
        nanos = np.zeros(len(values), np.int64)
        if not len(values) or self._unread:
            return seconds, nanos
        for zone in (None, "UTC"):
            with contextlib.suppress(pa.ArrowInvalid):
                counts = np.asarray(values.cast(pa.timestamp("us", zone)).cast(pa.int64()))
                self._iso = True
                self._note_zone(zone or "", 0, at)
                seconds[:], nanos[:] = np.divmod(counts, 10**6)
                return seconds, nanos * 1000
        if not is_time.all():
            self._unread = at(int(is_time.argmin()), _unreadable("which is no time"))
            return seconds, nanos
        # The parser is slow, so it sees each hour once, and the minutes and seconds are added.
        head, *parts, fraction, tail = pc.extract_regex(values, _CLOCK).flatten()
        whole = pc.binary_join_element_wise(head, tail, pa.scalar(":00", head.type))
        hours = pc.coalesce(whole, values).dictionary_encode()
        which, texts = np.asarray(hours.indices), hours.dictionary.to_pylist()
        for text, position in zip(texts, np.unique(which, return_index=True)[1], strict=True):
            if text not in self._hours and not self._read(text, int(position), at):
                return seconds, nanos
        minutes, rest = (_whole_numbers(pc.utf8_lpad(each, 1, "0")) for each in parts)
        seconds = np.array([self._hours[text] for text in texts], np.int64)[which].T
        seconds = np.where(seconds == _NONE, _NONE, seconds + minutes * 60 + rest)
        return seconds, _whole_numbers(pc.utf8_rpad(fraction, 9, "0"))

    def _read(self, text: str, position: int, at: Locate) -> bool:
        """Note what a text means under each reading, and return whether it has any."""
        spellings = [_year_first(text, order) for order in _READINGS.values()]
        parsed = {each: _by_parser(each) for each in set(spellings) if each}
        found = [parsed[each] if each else None for each in spellings]
        if not any(found):
            self._unread = at(position, _unreadable("which cannot be read as a time"))
            return False
        self._hours[text] = [each[0] if each else _NONE for each in found]
        for number, each in enumerate(found):
            if each:
                self._note_zone(each[1], position, at)
            elif number not in self._refuted:
                cause = _unreadable("whose day and month stand otherwise than in earlier rows")
                self._refuted[number] = at(position, cause)
        if not self._ambiguous and len(set(filter(None, found))) > 1:
            cause = "and no row tells whether the day or the month comes first."
            self._ambiguous = at(position, cause)
        return True

    def _note_zone(self, zone: str, position: int, at: Locate) -> None:
        if zone not in self._zones:
            self._zones[zone] = at(
                position,
                "whose time zone cannot be compared with that of earlier rows. Give every time an "
                f"offset such as +01:00, or pass {_spelled([AS_TEXT])} to order letter by letter",
            )


def _spelled(formats: Sequence[str]) -> str:
    return " or ".join(option("time_format", each) for each in formats)


def _unreadable(cause: str) -> str:
    return (
        f"{cause}. State how times are written, as in {_spelled(['%d.%m.%Y %H:%M'])} (months "
        f"have English names), or pass {_spelled([AS_TEXT])} to order letter by letter"
    )


def _year_first(text: str, order: tuple[int, ...]) -> str | None:
    """Return a date of three numbers in the one spelling that a parser cannot reorder."""
    if not (match := _THREE_NUMBERS.match(text)):
        return text
    year, month, day = (match[group] for group in order)
    if len(year) == 1 or len(day) > 2 or int(month) > 12:
        return None
    if len(year) == 2:
        year = str(datetime.strptime(year, "%y").year)
    return f"{match[1]}{year}-{month:0>2}-{day:0>2}{text[match.end() :]}"


def _by_parser(text: str) -> tuple[int, str] | None:
    """Return the seconds since 1970, and the zone: "UTC" if its offset is known, "" for none."""
    zones = []

    def zone(name: str | None, offset: int | None) -> int:
        zones.append((name or "") if offset is None else "UTC")
        return offset or 0

    if _MISREAD.search(text):
        return None
    text = re.sub(r"(?:GMT|UTC)(?=[-+]\d)", " ", text)  # It would invert the sign, as POSIX does.
    try:
        time = _PARSER.parse(text, default=datetime(2000, 1, 1), tzinfos=zone)
        return _since_epoch(time) // timedelta(seconds=1), "".join(zones)
    except (ValueError, ArithmeticError):
        return None


def _since_epoch(time: datetime) -> timedelta:
    return time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH


def _by_format(text: str, formats: Sequence[str]) -> int | None:
    for each in formats:
        with contextlib.suppress(ValueError):
            return _since_epoch(datetime.strptime(text, each)) // timedelta(microseconds=1)
    return None


def _excess(numbers: Any, rounded: Any) -> Any:
    """Return what float64 has rounded away, which orders the long numbers that it merges."""
    excess = np.zeros(len(numbers))
    for at in np.flatnonzero(_mask(pc.greater(pc.binary_length(numbers), 15).fill_null(False))):
        with contextlib.suppress(ArithmeticError):
            excess[at] = Decimal(numbers[at].as_py()) - Decimal(rounded[at].as_py())
    return pa.array(excess)


def _mask(booleans: Any) -> Any:
    return np.asarray(booleans, bool)


def _whole_numbers(text: Any) -> Any:
    return np.asarray(text.cast(pa.int64()).fill_null(0))


def check_formats(orders: Sequence[TextOrder], formats: Sequence[str], rows: int) -> None:
    if formats and rows and not any(order.formatted for order in orders):
        raise SchemaError(
            f"{_spelled(formats)} fits no text in the columns of {option('order_by')}. It has to "
            "spell a whole value, as strptime does; for a column of digits, also pass "
            + reading('types={...: "bytes"}')
        )
