"""Cells of text that each hold a list, as `types=` with a `Seq` asks for."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Collection
from typing import Any

from seqfeed.arrays.arrow import pa, pc
from seqfeed.errors import SchemaError
from seqfeed.tables.cells import matching, trim
from seqfeed.tables.options import TEXT, TableOptions
from seqfeed.wording import reading

_MARKS = {",": ",", ";": ";", "|": r"\|", " ": r"[^\s,;|]\s+[^\s,;|]"}
_ITEM = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|-?\d+(?:\.\d+)?)"""
_LITERAL = rf"\[\s*(?:{_ITEM}(?:(?:\s*,\s*|\s+){_ITEM})*)?\s*\]"  # As JSON, Python or NumPy has it.


def marks(name: str, cells: Any, options: TableOptions) -> set[str]:
    """Return what may stand between the values in these cells."""
    if options.list_delimiter:
        return {options.list_delimiter}
    bare, _ = _bare(name, cells, options)
    found = {
        m for m, pattern in _MARKS.items() if pc.match_substring_regex(bare, pattern).true_count
    }
    return found - {options.decimal} if options.types[name].kind == "f" else found


def split(name: str, cells: Any, options: TableOptions, seen: Collection[str]) -> Any:
    """Return lists of text. `seen` are the `marks` of other rows of the column.

    A SchemaError's `record`, if it has one, is the position of a cell.

    >>> options = TableOptions(types={"x": TEXT})
    >>> split("x", pa.array(["['a b', 'c']", "d | e", ""]), options, ()).tolist()
    [['a b', 'c'], ['d', 'e'], []]
    """
    mark, *others = sorted({*seen, *marks(name, cells, options)}) or [" "]
    if others:
        raise SchemaError(
            f"the lists in {name!r} hold each of {[mark, *others]}. Say which of them divides the "
            f"values with {reading('list_delimiter=')}"
        )
    bare, literal = _bare(name, cells, options)
    parts = pc.ascii_split_whitespace(bare) if mark == " " else pc.split_pattern(bare, mark)
    lists = pa.ListArray.from_arrays(parts.offsets, pc.ascii_trim_whitespace(parts.values))
    if not literal.true_count:
        return lists
    rows = lists.to_pylist()
    for row in pc.indices_nonzero(literal).to_pylist():
        try:
            rows[row] = list(map(_unquoted, re.findall(_ITEM, cells[row].as_py())))
        except ValueError as error:
            raise SchemaError(f"{name!r} holds a broken string: {error}", record=row) from None
    return pa.array(rows, lists.type)


def _bare(name: str, cells: Any, options: TableOptions) -> tuple[Any, Any]:
    """Return the cells without brackets, and a mask of those with quoted strings.

    Those, and the ones without values, are null.
    """
    if options.types[name] == TEXT:
        cells = pc.ascii_trim_whitespace(cells)
        literal = matching(cells, _LITERAL)
        cells = pc.if_else(literal, "", cells)
        # Text may well be in brackets, as [UNK] is, so they go only if the caller has looked.
        if not options.list_delimiter and (odd := matching(cells, r"(?s)\[.*\]")).true_count:
            row = pc.index(odd, True).as_py()
            raise SchemaError(
                f"{name!r} holds {cells[row].as_py()[:60]!r}, which is no list of quoted strings. "
                f"If the brackets are part of the values, pass {reading('list_delimiter=')}",
                record=row,
            )
    else:
        literal = pa.repeat(False, len(cells))
        enclosed = r"(?s)^(?:\[(.*)\]|\((.*?),?\)|\{(.*)\})$"
        cells = pc.replace_substring_regex(trim(cells, options.missing), enclosed, r"\1\2\3")
        cells = pc.ascii_trim_whitespace(cells)
    return pc.if_else(pc.equal(cells, ""), pa.scalar(None, cells.type), cells), literal


def _unquoted(item: str) -> str:
    if item[0] not in "\"'":
        return item
    if item[0] == '"' and "\\x" not in item and "\\U" not in item:
        item = json.loads(item, strict=False)
    else:
        item = codecs.decode(item[1:-1].encode("latin-1", "backslashreplace"), "unicode_escape")
    item.encode()  # Half of a surrogate pair is no text.
    return item
