"""The choices that a caller of `read_table` makes, checked once."""

from __future__ import annotations

import codecs
import operator
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from seqfeed import wording
from seqfeed.arguments import meant
from seqfeed.errors import SchemaError
from seqfeed.messages.schema import Seq

MISSING = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "\\N")
TEXT = np.dtype(object)  # Stands for "bytes" among the types.
_FOR_CELLS = ("names", "header", "delimiter", "quote", "escape", "strip", "list_delimiter")
_FOR_LINES = ("encoding", "skip_rows", "skip_footer")


@dataclass(frozen=True)
class TableOptions:
    columns: tuple[str, ...] | None = None
    types: Mapping[str, np.dtype[Any]] = field(default_factory=dict)
    lists: tuple[str, ...] = ()  #: The columns whose type was a `Seq`; `types` has its dtype.
    fill: Any = None
    missing: tuple[str, ...] = MISSING
    names: tuple[str, ...] | None = None
    header: bool | None = None
    delimiter: str | None = None
    list_delimiter: str | None = None
    quote: str | None = "auto"
    escape: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    strip: bool | None = None
    encoding: str | None = None
    skip_rows: range | tuple[int, ...] = ()
    skip_footer: int | None = None
    #: For conversion, where a missing value stays one and so forces no column to floats.
    keeps_gaps: bool = False

    def __post_init__(self) -> None:
        for option in ("delimiter", "list_delimiter"):
            if (mark := getattr(self, option)) == "" or set(mark or "") & set("\r\n\0"):
                raise ValueError(f"{option} should be characters within a line, not {mark!r}")
        marks = {"escape": self.escape, "quote": None if self.quote == "auto" else self.quote}
        for option, mark in marks.items():
            if mark is not None and not (
                len(mark) == 1 and mark.isascii() and mark not in "\r\n\0"
            ):
                raise ValueError(f"{option} should be one ASCII character, not {mark!r}")
        chosen = [mark for mark in marks.values() if mark is not None]
        if len(set(chosen)) < len(chosen) or set(chosen) & set(self.delimiter or ""):
            raise ValueError("delimiter, quote and escape should differ from each other")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f'decimal should be "." or ",", not {self.decimal!r}')
        if self.thousands not in (None, "", ".", ",", " ", "'"):
            raise ValueError(f"thousands should be one of . , ' or a space, not {self.thousands!r}")
        if self.decimal is not None and self.decimal == self.thousands:
            raise ValueError("decimal and thousands should differ from each other")
        if self.encoding is not None:
            codecs.lookup(self.encoding)
        if (self.skip_footer or 0) < 0:
            raise ValueError(f"skip_footer should be 0 or more, not {self.skip_footer}")
        for option, given in (("columns", self.columns), ("names", self.names)):
            if given is not None and (not given or len(set(given)) < len(given)):
                raise ValueError(f"{option} should hold one or more distinct names, not {given!r}")

    def chosen(self) -> dict[str, Any]:
        """Return the options that differ from their defaults, spelled as a saved state has them."""
        plain = TableOptions()
        chosen = {name: v for name, v in vars(self).items() if v != getattr(plain, name)}
        if not self.skip_footer:
            chosen.pop("skip_footer", None)
        if self.types:
            chosen["types"] = {name: self.types[name].name for name in sorted(self.types)}
        if self.missing != MISSING:
            chosen["missing"] = self.missing[len(MISSING) :]
        return chosen

    def check_format(self, kind: str) -> None:
        """Raise for an option that this format would ignore."""
        unused = {"csv": (), "jsonl": _FOR_CELLS}.get(kind, (*_FOR_CELLS, *_FOR_LINES))
        if ignored := [option for option in self.chosen() if option in unused]:
            raise ValueError(f"{ignored[0]}= does not apply to {kind}")

    def spelled_as(self, names: Collection[str]) -> TableOptions:
        """Return these options with each column that they name spelled as it is in `names`."""

        def respelled(given: Mapping[str, Any], option: str) -> dict[str, Any]:
            found = {_fitting(name, names): value for name, value in given.items()}
            if len(found) < len(given):
                raise SchemaError(f"{option}= names one column twice: {list(given)}")
            return found

        columns = self.columns and tuple(respelled(dict.fromkeys(self.columns), "columns"))
        fill = respelled(self.fill, "fill") if isinstance(self.fill, Mapping) else self.fill
        types, lists = respelled(self.types, "types"), respelled(dict.fromkeys(self.lists), "types")
        return replace(self, columns=columns, types=types, lists=tuple(lists), fill=fill)

    def fill_for(self, name: str, *, text: bool = False) -> Any:
        """Return what stands for a missing value in this column, or None if nothing was chosen."""
        if isinstance(self.fill, Mapping):
            fill = self.fill.get(name)
        else:
            fill = self.fill if isinstance(self.fill, str | bytes) == text else None
        return fill.encode() if isinstance(fill, str) else fill

    def whole_fill_for(self, name: str) -> Any:
        """Return the fill if it is one under which a column of integers can stay that."""
        if (fill := self.fill_for(name)) is None:
            return 0 if self.keeps_gaps else None
        return None if isinstance(fill, float | np.floating) and fill % 1 != 0 else fill


#: The options that `read_table` takes, each as an argument of that name.
OPTION_NAMES = [f.name for f in fields(TableOptions) if f.name not in ("keeps_gaps", "lists")]


def find_column(name: str, present: Collection[str], option: str) -> str:
    """Return the column that `option` means by `name`: that very one, or else the only one that
    differs from it just in letter case and spaces.

    >>> find_column("user id", ["User  ID ", "item"], "group_by")
    'User  ID '
    """
    if (found := _fitting(name, present)) in present:
        return found
    raise no_column(name, present, option)


class NoColumn(SchemaError):
    column: str


def no_column(name: str, present: Collection[str], option: str = "") -> NoColumn:
    """Return the error for a column that `option` names, or else that an earlier file has."""
    alike = [each for each in present if _folded(each) == _folded(name)]
    near = alike or list(filter(None, [meant(name, present, likeness=0.6)]))
    hint = f" Is {' or '.join(map(repr, near))} meant?" if near else ""
    spell = wording.reading(f"{option}=") if option in ("types", "fill") else wording.option(option)
    why = f"{spell} names it" if option else "an earlier file has it"
    advice = "" if option else f" Pass {wording.columns()} to read those that all files have."
    error = NoColumn(
        f"there is no column {name!r}, though {why}. The columns are "
        f"{list(present)[:40]}.{hint}{advice}"
    )
    error.column = name
    return error


def _fitting(name: str, present: Collection[str]) -> str:
    fits = [] if name in present else [each for each in present if _folded(each) == _folded(name)]
    return fits[0] if len(fits) == 1 else name


def _folded(name: str) -> str:
    return " ".join(name.split()).casefold()


def checked(kind: str | None, /, **given: Any) -> TableOptions:
    """Return the options for arguments of `read_table`. `kind` is the format, if it was stated."""
    if unknown := [name for name in given if name not in OPTION_NAMES]:
        raise ValueError(
            f"{unknown[0]!r} is not an option for reading. Those are {', '.join(OPTION_NAMES)}"
        )
    if kind == "tsv" and given.get("delimiter") is None:
        given["delimiter"] = "\t"
    given["columns"], given["names"] = _names(given.get("columns")), _names(given.get("names"))
    given["missing"] = (*MISSING, *(_names(given.get("missing")) or ()))
    if not isinstance(types := given.get("types") or {}, Mapping):
        raise ValueError(f"types should map columns to types, not be {types!r}")
    given["types"] = {name: _type_of(name, each) for name, each in types.items()}
    given["lists"] = tuple(sorted(name for name in types if isinstance(types[name], Seq)))
    given["skip_rows"] = _lines(given.get("skip_rows", 0))
    return TableOptions(**given)


def _type_of(name: str, given: Any) -> np.dtype[Any]:
    """Return the type that a value of `types=` stands for."""
    if isinstance(given, Seq):
        if given.step:
            raise ValueError(f"the type of {name!r} should be a Seq without a step, not {given!r}")
        given = given.dtype
    if given in (str, bytes) or (isinstance(given, str) and given in ("bytes", "str", "string")):
        return TEXT
    try:
        dtype: np.dtype[Any] | None = None if given is None else np.dtype(given)
    except TypeError:
        dtype = None
    if dtype is None or dtype.kind not in "biuf":
        raise ValueError(
            f'the type of {name!r} should be "bytes", "bool" or a type of number such as "int64" '
            f'or "float32", or a Seq of one, not {given!r}'
        )
    return dtype


def _lines(given: int | Iterable[int]) -> range | tuple[int, ...]:
    if not isinstance(given, Iterable):
        if operator.index(given) < 0:
            raise ValueError(f"skip_rows should be 0 or more, not {given}")
        return range(1, given + 1) or ()
    lines = tuple(sorted(map(operator.index, given)))
    if lines and lines[0] < 1:
        raise ValueError("skip_rows counts lines from 1, as editors and error messages do")
    return lines


def _names(given: Iterable[str] | None) -> tuple[str, ...] | None:
    names = None if given is None else (given,) if isinstance(given, str) else tuple(given)
    if not all(isinstance(name, str) for name in names or ()):
        raise TypeError(f"expected a list of strings, not {given!r}")
    return names
