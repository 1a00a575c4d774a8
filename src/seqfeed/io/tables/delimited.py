"""CSV and TSV files. pyarrow splits the cells; what they hold is decided here, from a scan."""

from __future__ import annotations

import contextlib
import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from typing import Any

import numpy as np

from seqfeed.arrays.arrow import pa, pc
from seqfeed.errors import DataError, SchemaError
from seqfeed.extras import require
from seqfeed.io import formats
from seqfeed.io.tables import streams, survey
from seqfeed.io.tables.base import Batch, Budget, Warn, left_out, naming, require_columns
from seqfeed.io.tables.cells import Style
from seqfeed.io.tables.dialect import Dialect, Row, find_delimiter, tabs_are_quoted
from seqfeed.io.tables.layout import Layout, find_layout
from seqfeed.io.tables.options import TEXT, Options
from seqfeed.io.tables.text import PIECE_BYTES, Piece, check_row_size, read_pieces
from seqfeed.records.files import File

csv = require("pyarrow.csv", "tables")

_TOTAL = re.compile(r"(?i)\s*(grand total|totals?|sum|summe|gesamt):?\s*")
_LOOK_AHEAD = 16 << 20  # For quotes, in a file that the scan did not reach.


class DelimitedReader:
    def __init__(self, files: Sequence[File], options: Options, budget: Budget, warn: Warn) -> None:
        self.options = options
        self.columns: tuple[str, ...] = options.columns or options.names or ()
        self.types: dict[str, np.dtype[Any]] = {}
        self._layouts: dict[str, Layout | None] = {}
        # Files that share a delimiter are taken to write their numbers alike.
        self._styles: dict[str, dict[str, Style]] = {}
        tallies: defaultdict[str, defaultdict[str, survey.Tally]]
        tallies = defaultdict(functools.partial(defaultdict, survey.Tally))
        named = set(self.columns)
        for file in budget.files(files):
            with naming(file):
                layout = self._layouts[file.path] = self._sniff(file, budget.left)
                if layout is None:
                    continue
                if layout.doubt:
                    warn(DataError(layout.doubt, path=file.path))
                self.columns = self.columns or layout.names
                named |= set(layout.names) - layout.unnamed
                self._check_columns(layout, named)
                if not self._scan(file, layout, tallies[layout.dialect.delimiter], budget, warn):
                    break
        self.columns = tuple(
            name
            for name in self.columns
            if name in named or any(columns[name].forms for columns in tallies.values())
        )
        self.names: Sequence[str] = self.columns
        self._decide(tallies, warn)

    def batches(self, file: File, warn: Warn) -> Generator[Batch, None, None]:
        with naming(file):
            known = file.path in self._layouts
            layout = self._layouts[file.path] if known else self._sniff(file, _LOOK_AHEAD)
            if layout is None:
                return
            self._check_columns(layout, set(self.columns))
            others = [] if self.options.columns else list(set(layout.names) - set(self.columns))
            default = survey.choose_style(set(), set(), "", self.options) or Style()
            styles = self._styles.get(layout.dialect.delimiter)
            styles = styles or dict.fromkeys(self.columns, default)
            for table, locate, _ in self._parse(file, layout):
                for name in others:
                    if _blank(table[name]).false_count:
                        warn(DataError(left_out(name), path=file.path))
                yield Batch(table.select(self.columns), locate, styles)

    def _check_columns(self, layout: Layout, named: set[str]) -> None:
        wanted = [name for name in self.columns if name in named]
        require_columns(wanted, layout.names, "columns" if self.options.columns else "")

    def _sniff(self, file: File, look_ahead: float) -> Layout | None:
        """Return the file's layout, or None if it is blank."""
        options = self.options
        with contextlib.closing(self._pieces(file)) as pieces:
            first = next(pieces, None)
            if first is None:
                return None
            text, delimiter = first.data, options.delimiter
            if stated := re.match(rb"\s*\"?sep=(.)\"?\r?\n", text):  # A line that Excel obeys.
                text = b"\n" * stated.end() + text[stated.end() :]
                delimiter = delimiter or stated[1].decode()
            quote = '"' if options.quote == "auto" else options.quote
            if delimiter is None:
                tabs = formats.by_name(file.path)[0] == "tsv"
                width = len(options.names) if options.names else None
                delimiter = find_delimiter(text, "\t" if tabs else ",", width, quote)
            if options.quote == "auto" and delimiter == "\t" and options.escape is None:
                rest = itertools.islice(pieces, int(min(max(look_ahead, 0), 2**60)) // PIECE_BYTES)
                texts = itertools.chain([text], (piece.data for piece in rest))
                has_header = options.names is None if options.header is None else options.header
                quote = quote if tabs_are_quoted(texts, has_header=has_header) else None
        dialect = Dialect(delimiter, quote, options.escape)
        return find_layout(text, dialect, options.names, options.header)

    def _pieces(self, file: File) -> Any:
        with contextlib.closing(streams.chunks(file)) as chunks:
            yield from itertools.dropwhile(
                lambda piece: piece.data.isspace(), read_pieces(chunks, self.options)
            )

    def _parse(self, file: File, layout: Layout) -> Iterator[tuple[Any, Any, int]]:
        """Yield tables of text, each with its way to locate a row and its size in the file."""
        strip = layout.spaced if self.options.strip is None else self.options.strip
        record = 0
        with contextlib.closing(self._pieces(file)) as pieces:
            for piece in _whole_rows(pieces, layout, strip):
                table, fault = _split(piece, layout)
                if strip:
                    table = pa.table(
                        [pc.ascii_trim(each, " ") for each in table], table.schema.names
                    )
                locate = functools.partial(_locate, file.path, piece, layout.dialect, record)
                if table.num_rows:
                    yield table, locate, len(piece.data)
                if fault:
                    raise locate(table.num_rows, fault)
                record += table.num_rows

    def _scan(
        self,
        file: File,
        layout: Layout,
        tallies: defaultdict[str, survey.Tally],
        budget: Budget,
        warn: Warn,
    ) -> bool:
        """Count the forms of a file's cells; return whether there is reason to go on."""
        stated = self.options.types
        names = [name for name in self.columns if name in layout.names and stated.get(name) != TEXT]
        # Stated types leave nothing to learn, unless semicolons leave the decimal mark open.
        settled = all(name in stated for name in self.columns) and layout.dialect.delimiter != ";"
        last = None
        for table, locate, size in self._parse(file, layout):
            for name in names:
                tallies[name].add(table[name].combine_chunks(), self.options, locate)
            if not budget.spend(size) or settled:
                return False
            last = table, locate
        if last and _is_total(cells := [column[-1].as_py() for column in last[0]]):
            cause = f"the last row, {cells[:8]}, looks like totals. To drop it, pass skip_footer=1"
            warn(last[1](last[0].num_rows - 1, cause))
        return True

    def _decide(self, tallies: dict[str, defaultdict[str, survey.Tally]], warn: Warn) -> None:
        stated = self.options.types
        for delimiter, columns in tallies.items():
            numeric = [tally.forms for tally in columns.values() if survey.holds_numbers(tally)]
            others = set().union(*numeric)
            styles = self._styles[delimiter] = {}
            for name in self.columns:
                tally = columns[name]
                style = survey.choose_style(tally.forms, others, delimiter, self.options)
                if style is None and (name in stated or survey.holds_numbers(tally)):
                    raise tally.complain(
                        {"point3", "comma3"},
                        f"{name!r} holds {{cell}}, whose mark may stand before decimals or between "
                        'thousands, and no other number tells. Pass decimal="." or decimal=","',
                    )
                styles[name] = style or Style()
        for name in self.columns:
            if name not in stated:
                styled = [(tallies[each][name], self._styles[each][name]) for each in tallies]
                fill = self.options.whole_fill_for(name)
                as_text = isinstance(self.options.fill_for(name, text=True), bytes)
                if as_text and not any(tally.forms for tally, _ in styled):
                    continue  # Of a column without values, only the fill tells the type.
                dtype = survey.choose_type(name, styled, warn, fill)
                if dtype is not None:
                    self.types[name] = dtype


def _is_total(cells: list[str]) -> bool:
    label, *rest = [cell for cell in cells if cell.strip()] or [""]
    numbers = all(re.fullmatch(r"[-+\d\s.,eE]+", cell) for cell in rest)
    return bool(_TOTAL.fullmatch(label) and rest and numbers)


def _whole_rows(pieces: Iterator[Piece], layout: Layout, strip: bool) -> Iterator[Piece]:
    """Drop the header, and join lines that belong to one quoted cell."""
    dialect = layout.dialect
    advice = "If quotes are plain text in this file, pass quote=None"
    held = Piece(b"", 0)
    for number, piece in enumerate(pieces):
        piece = piece if number else piece.tail(layout.start)
        if held.data:
            piece = Piece(held.data + piece.data, held.line)
        if strip:
            piece = Piece(dialect.tighten(piece.data), piece.line)
        end, trouble = dialect.whole_rows(piece.data)
        if end:
            yield Piece(piece.data[:end], piece.line)
        held = piece.tail(end)
        if held.data and not dialect.may_close(piece.data, trouble):
            if b'\\"' in held.data[:4096] and dialect.escape is None:
                advice += '; if a backslash protects them, pass escape="\\\\"'
            raise DataError(
                f"line {piece.line_at(trouble)}: a cell opens with a quote but does not end with "
                f"one. {advice}"
            )
        check_row_size(len(held.data), held.line, "A quote in it may never be closed. ")
    if held.data:
        raise DataError(
            f"line {held.line}: a quote is never closed, so the file may be cut short. {advice}"
        )


def _split(piece: Piece, layout: Layout) -> tuple[Any, str | None]:
    """Return the rows that are not blank, up to one of the wrong width, and what that has."""
    dialect, width = layout.dialect, len(layout.names)
    try:
        return _read_csv(piece.data, layout), None
    except pa.ArrowInvalid as error:
        rows = _filled_rows(piece, dialect)
        row = next((row for row in rows if len(row.cells) != width), None)
        if row is None:
            raise DataError(f"after line {piece.line}: {error}") from None
    text = piece.data[row.start : row.end].decode().rstrip("\r\n")
    advice = "Mend the row, or leave it out with skip_rows=[that line]"
    if dialect.quote and f" {dialect.quote}" in text:
        advice += "; if a space stands before a quoted cell, pass strip=True"
    elif dialect.quote is None and '"' in text:
        advice += "; if cells are quoted, pass quote='\"'"
    return _read_csv(piece.data[: row.start], layout), (
        f"the row has {len(row.cells)} cells, divided by {dialect.delimiter!r}, where there are "
        f"{width} columns: {text[:80]!r}. {advice}"
    )


def _read_csv(text: bytes, layout: Layout) -> Any:
    dialect = layout.dialect
    filler = f" \t{dialect.delimiter}{dialect.quote or ''}"

    def judge(row: Any) -> str:
        blank = not row.text.strip(filler) and all(r.blank for r in dialect.rows(row.text.encode()))
        return "skip" if blank else "error"

    table = csv.read_csv(
        pa.BufferReader(
            b"\n" + text
        ),  # pyarrow refuses nothing at all, and drops a leading U+FEFF.
        csv.ReadOptions(use_threads=False, block_size=len(text) + 2, column_names=layout.names),
        csv.ParseOptions(
            delimiter=dialect.delimiter,
            quote_char=dialect.quote or False,
            escape_char=dialect.escape or False,
            newlines_in_values=True,
            invalid_row_handler=judge,
        ),
        csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(layout.names, pa.string())),
    )
    blank = _blank(table[0])
    if table.num_columns == 1:
        blank = pc.and_(blank, pc.not_equal(table[0].combine_chunks(), ""))
    for column in table.columns[1:]:
        if blank.true_count:
            blank = pc.and_(blank, _blank(column))
    if blank.true_count and dialect.quote and re.search(_quoted_filler(dialect), text):
        # pyarrow does not tell which cells had quotes.
        rows = (row for row in dialect.rows(text) if len(row.cells) == table.num_columns)
        blank = pa.array([row.blank for row in rows])
    return table.filter(pc.invert(blank)) if blank.true_count else table


def _quoted_filler(dialect: Dialect) -> bytes:
    """Return a pattern for a line that has a quote, but no value."""
    filler, quote = " \t" + re.escape(dialect.delimiter), re.escape(dialect.quote or "")
    return f"(?<![^\r\n])[{filler}]*+{quote}[{filler}{quote}]*+(?![^\r\n])".encode()


def _blank(column: Any) -> Any:
    return pc.equal(pc.ascii_trim(column.combine_chunks(), " \t"), "")


def _filled_rows(piece: Piece, dialect: Dialect) -> Iterator[Row]:
    return (row for row in dialect.rows(piece.data) if not row.blank)


def _locate(
    path: str, piece: Piece, dialect: Dialect, first: int, row: int, cause: str
) -> DataError:
    found = next(itertools.islice(_filled_rows(piece, dialect), row, None))
    return SchemaError(f"line {piece.line_at(found.start)}: {cause}", path=path, record=first + row)
