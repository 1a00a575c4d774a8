"""The slow way through JSON Lines that pyarrow refuses: read them, or find the line and cause."""

from __future__ import annotations

import json
from typing import Any

from seqfeed import limits, wording
from seqfeed.arrays.arrow import pa
from seqfeed.errors import DataError, LimitError, SchemaError
from seqfeed.tables.cells import is_rounded
from seqfeed.tables.options import TEXT, TableOptions
from seqfeed.tables.text_pieces import TextPiece
from seqfeed.wording import reading, typed


class Number(str):
    """A number as it was written."""


_KINDS = {
    dict: "an object",
    list: "a list",
    str: "text",
    bool: "true or false",
    Number: "a number",
}
DECODER = json.JSONDecoder(parse_int=Number, parse_float=Number, parse_constant=Number)


class RowParser:
    """Reads only the chosen columns, with values of a stated type as text.

    Values must be of the kinds in `schema`. Unless that is `final`, new keys may join it.
    """

    def __init__(self, options: TableOptions, schema: Any, unit: str, *, final: bool) -> None:
        self._options, self._schema, self._final = options, schema, final
        self._kinds: dict[tuple[str, int], str | None] = {("", 0): _KINDS[dict]}
        self._whole: set[str] = set()
        self._unit = unit
        for field in schema:
            self._learn(field.name, field.type, 1)

    def _learn(self, name: str, kind: Any, depth: int) -> None:
        if pa.types.is_struct(kind):
            self._kinds[name, depth] = _KINDS[dict]
            for field in kind:
                self._learn(f"{name}.{field.name}", field.type, depth + 1)
        elif pa.types.is_list(kind):
            self._kinds[name, depth] = _KINDS[list]
            self._learn(name, kind.value_type, depth + 1)
        elif pa.types.is_null(kind):
            self._kinds[name, depth] = "nothing" if self._final else None
        else:
            self._kinds[name, depth] = _KINDS[{"string": str, "bool": bool}.get(str(kind), Number)]
            if self._final and pa.types.is_integer(kind):
                self._whole.add(name)

    def parse(self, piece: TextPiece) -> tuple[Any, DataError | None]:
        """Return a table of the lines before the first bad one, and what is wrong with that."""
        rows, fault = [], None
        for number, line in enumerate(piece.data.decode().split("\n"), piece.line):
            try:
                if line.strip(" \t\r"):
                    rows.append(self._line(line))
            except DataError as error:
                fault = type(error)(f"{self._unit} {number}: {error.cause}")
                break
        kind = pa.struct(self._schema) if self._final or not rows else None
        return pa.Table.from_struct_array(pa.array(rows, kind)), fault

    def _line(self, line: str) -> Any:
        rule = "JSON Lines has one whole object on each line"
        if line.lstrip().startswith("["):
            raise DataError(f"{rule}, or is one array of objects, but this is an array of its own")
        try:
            row = DECODER.decode(line)
            if not isinstance(row, dict):
                raise DataError(f"{rule}, but this has {line[:60]!r}")
            wanted = self._options.columns
            row = {key: row[key] for key in wanted if key in row} if wanted else row
            return self._checked("", row, 0)
        except json.JSONDecodeError as error:
            near = line[max(error.pos - 20, 0) : error.pos + 20]
            raise DataError(
                f"this is not valid JSON at column {error.colno}, near {near!r}: {error.msg}. "
                f"{rule}; to leave this one out, pass {reading(f'skip_rows=[that {self._unit}]')}"
            ) from None
        except UnicodeEncodeError as error:
            half = error.object[error.start]
            raise DataError(f"a string holds {half!r}, which is only half of a character") from None
        except RecursionError:
            raise _too_deep() from None

    def _checked(self, name: str, value: Any, depth: int) -> Any:
        if self._final and (name, depth) not in self._kinds:
            advice = "To read it, pass scan_bytes=None"
            if depth == 1:
                advice += f"; to leave it out, columns={self._schema.names}"
            raise SchemaError(f"there is a key {name!r}, which the scanned rows lack. {advice}")
        if value is None:
            return None
        nested = isinstance(value, dict | list)
        if nested and depth >= limits.nesting:
            raise _too_deep()
        if name in self._options.types and not nested:
            if isinstance(value, bool):
                value = json.dumps(value if self._options.types[name] == TEXT else int(value))
            value = str(value)
        found = _KINDS[type(value)]
        expected = self._kinds[name, depth] = self._kinds.get((name, depth)) or found
        if found != expected:
            flat = not nested and expected not in (_KINDS[dict], _KINDS[list])
            advice = f"Pass {typed(name, 'bytes')}, or a type of number, to read them all alike"
            advice = advice if flat else f"Leave it out with {wording.columns()}"
            shown = found if nested else f"{found}, {str(value)[:60]!r}"
            advice = "Pass scan_bytes=None" if expected == "nothing" else advice
            raise SchemaError(f"{name!r} holds {shown}, but {expected} in other rows. {advice}")
        if isinstance(value, dict):
            prefix = f"{name}." if depth else ""
            return {_whole(k): self._checked(prefix + k, v, depth + 1) for k, v in value.items()}
        if isinstance(value, list):
            return [self._checked(name, item, depth + 1) for item in value]
        if isinstance(value, Number):
            return self._number(name, value)
        return _whole(value) if isinstance(value, str) else value

    def _number(self, name: str, text: str) -> int | float:
        whole = text.lstrip("-").isdigit()
        fits = whole and len(text) <= 20 and -(2**63) <= int(text) < 2**63
        if name in self._whole and not whole:
            raise SchemaError(
                f"{name!r} holds {text[:60]}, but the rows that were scanned hold whole numbers. "
                f"Pass {typed(name, 'float64')}"
            )
        as_float = not whole or (self._final and name not in self._whole)
        if (whole and not fits) or (as_float and is_rounded(text, float(text))):
            raise SchemaError(
                f"{name!r} holds {text[:60]}, whose last digits would be lost. Pass "
                f'{typed(name, "bytes")} or "uint64" to keep them, or "float64" to let them go'
            )
        if not whole:
            return float(text)
        if not self._final:
            return 0  # Only its type is wanted yet, and pyarrow will not make a float of any int.
        return int(text) if name in self._whole else float(text)


def _whole(text: str) -> str:
    """Raise UnicodeEncodeError for half of a surrogate pair, which JSON can spell."""
    text.encode()
    return text


def _too_deep() -> LimitError:
    return LimitError(f"values nest more than seqfeed.limits.nesting = {limits.nesting} deep")
