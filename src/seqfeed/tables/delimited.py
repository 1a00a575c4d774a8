"""CSV and TSV files. pyarrow splits the cells; what they hold is decided here, from a scan."""

from __future__ import annotations

import contextlib
import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from seqfeed.arrays.arrow import pa, pc
from seqfeed.errors import DataError, SchemaError, blaming
from seqfeed.extras import require
from seqfeed.storage.files import File, in_turn
from seqfeed.storage.local_reader import Replaced
from seqfeed.tables import byte_streams, column_types, formats, lists
from seqfeed.tables.cells import Style
from seqfeed.tables.dialect import STAND_IN, Dialect, Row, find_delimiter, tabs_are_quoted
from seqfeed.tables.header import Header, find_layout
from seqfeed.tables.options import TEXT, TableOptions
from seqfeed.tables.table_reader import (
    Budget,
    Locate,
    TableBatch,
    late_column,
    require_columns,
)
from seqfeed.tables.text_pieces import PIECE_BYTES, TextPiece, check_row_size, read_pieces
from seqfeed.wording import reading

csv = require("pyarrow.csv", "tables")

_TOTAL = re.compile(r"(?i)\s*(grand total|totals?|sum|summe|gesamt):?\s*")
_AS_TABS = bytes.maketrans(f"\t{STAND_IN}".encode(), f"{STAND_IN}\t".encode())
_LOOK_AHEAD = 16 << 20  # For quotes, in a file that the scan did not reach.


class DelimitedReader:
    def __init__(self, files: Sequence[File], options: TableOptions, budget: Budget) -> None:
        self.options = options
        self.columns: tuple[str, ...] = options.columns or options.names or ()
        self.types: dict[str, np.dtype[Any]] = {}
        self._layouts: dict[str, Header | None] = {}
        self._contents: dict[str, tuple[int, str]] = {}
        self._marks: defaultdict[str, set[str]] = defaultdict(set)  # In each column of lists.
        # Files that share a delimiter are taken to write the numbers of a column alike.
        self._styles: dict[str, dict[str, Style]] = {}
        tallies: defaultdict[str, defaultdict[str, column_types.Tally]]
        tallies = defaultdict(functools.partial(defaultdict, column_types.Tally))
        named: set[str] = set()
        with contextlib.closing(in_turn(files)) as fetched:
            for file in budget.files(fetched):
                with blaming(file.path):
                    self._contents[file.path] = _content(file)
                    layout = self._layouts[file.path] = self._sniff(file, budget.left)
                    if layout is None:
                        continue
                    if not tallies:
                        self.options = options.spelled_as(layout.names)
                        self.columns = self.options.columns or layout.names
                        named = {
                            *(self.options.columns or options.names or ()),
                            *self.options.types,
                        }
                    named |= set(layout.names) - layout.unnamed
                    self._check_columns(layout, named)
                    if not self._scan(file, layout, tallies[layout.dialect.delimiter], budget):
                        break
        self.columns = tuple(
            name
            for name in self.columns
            if not tallies or name in named or any(each[name].forms for each in tallies.values())
        )
        self.names: Sequence[str] = self.columns
        self._decide(tallies)

    def batches(self, file: File) -> Generator[TableBatch, None, None]:
        with blaming(file.path):
            known = file.path in self._layouts
            if known and _content(file) != self._contents[file.path]:
                raise Replaced.at(file.path)
            layout = self._layouts[file.path] if known else self._sniff(file, _LOOK_AHEAD)
            if layout is None:
                return
            self._check_columns(layout, set(self.columns))
            styles = self._styles.get(layout.dialect.delimiter, {})
            for table, locate, _ in self._parse(file, layout):
                self._check_nothing_else(table)
                table = table.select(self.columns)
                for name in self.options.lists:
                    with _locating(locate):
                        cells = table[name].combine_chunks()
                        cells = lists.split(name, cells, self.options, self._marks[name])
                    table = table.set_column(self.columns.index(name), name, cells)
                yield TableBatch(table, locate, styles)

    def _check_columns(self, layout: Header, named: set[str]) -> None:
        wanted = [name for name in self.columns if name in named]
        require_columns(wanted, layout.names, "columns" if self.options.columns else "")

    def _check_nothing_else(self, table: Any) -> None:
        for name in () if self.options.columns else table.column_names:
            if name not in self.columns and _blank(table[name]).false_count:
                raise late_column(name, self.columns)

    def _sniff(self, file: File, look_ahead: float) -> Header | None:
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
            dialect = Dialect.of(delimiter, quote, options.escape)
            # Such files, unlike those with commas, are often written with no quoting at all.
            if (
                options.quote == "auto"
                and dialect.delimiter in ("\t", STAND_IN)
                and not dialect.escape
            ):
                rest = itertools.islice(pieces, int(min(max(look_ahead, 0), 2**60)) // PIECE_BYTES)
                texts: Iterator[bytes] = itertools.chain([text], (piece.data for piece in rest))
                if dialect.delimiter == STAND_IN:
                    texts = (dialect.shortened(each).translate(_AS_TABS) for each in texts)
                has_header = options.names is None if options.header is None else options.header
                if not tabs_are_quoted(texts, has_header=has_header):
                    dialect = replace(dialect, quote=None)
        layout = find_layout(dialect.shortened(text), dialect, options.names, options.header)
        return layout and replace(layout, names=tuple(map(dialect.restored, layout.names)))

    def _pieces(self, file: File) -> Any:
        with contextlib.closing(byte_streams.chunks(file)) as chunks:
            yield from itertools.dropwhile(
                lambda piece: piece.data.isspace(), read_pieces(chunks, self.options)
            )

    def _parse(self, file: File, layout: Header) -> Iterator[tuple[Any, Any, int]]:
        """Yield tables of text, each with its way to locate a row and its size in the file."""
        strip = layout.spaced if self.options.strip is None else self.options.strip
        record, last, written = 0, None, layout.dialect.written
        with contextlib.closing(self._pieces(file)) as pieces:
            for piece in _whole_rows(pieces, layout, strip):
                table, fault = _split(piece, layout)
                if strip:
                    table = pa.table(
                        [pc.ascii_trim(each, " ") for each in table], table.schema.names
                    )
                if written and (layout.dialect.quote or layout.dialect.escape):
                    cells = [pc.replace_substring(each, STAND_IN, written) for each in table]
                    table = pa.table(cells, table.schema.names)
                locate = functools.partial(_locate, file.path, piece, layout.dialect, record)
                if not self.options.names and (row := _second_header(table, layout)) >= 0:
                    table, fault = (
                        table.slice(0, row),
                        (
                            "the row repeats the header, as where files were joined. Leave it out "
                            f"with {reading('skip_rows=[that line]')}; if it is data, pass "
                            f"{reading('names=[...]')} and {reading('header=True')}"
                        ),
                    )
                if table.num_rows:
                    last = table, locate
                    yield table, locate, len(piece.data)
                if fault:
                    raise locate(table.num_rows, fault)
                record += table.num_rows
        if last and record > 1 and self.options.skip_footer is None:
            _refuse_totals(*last)

    def _scan(
        self,
        file: File,
        layout: Header,
        tallies: defaultdict[str, column_types.Tally],
        budget: Budget,
    ) -> bool:
        """Count the forms of a file's cells; return whether there is reason to go on."""
        options = self.options
        stated = options.types
        names = [name for name in self.columns if name in layout.names]
        # Stated types leave nothing to learn, unless a decimal mark or a list's delimiter is open.
        settled = all(name in stated for name in self.columns)
        settled &= layout.dialect.delimiter != ";" and not options.lists
        for table, locate, size in self._parse(file, layout):
            self._check_nothing_else(table)
            for name in names:
                if name in options.lists:
                    with _locating(locate):
                        self._marks[name] |= lists.marks(
                            name, table[name].combine_chunks(), options
                        )
                elif stated.get(name) != TEXT:
                    tallies[name].add(table[name].combine_chunks(), options, locate)
            if not budget.spend(size) or settled:
                return False
        return True

    def _decide(self, tallies: dict[str, defaultdict[str, column_types.Tally]]) -> None:
        stated = self.options.types
        for delimiter, columns in tallies.items():
            chosen = {name: columns[name] for name in self.columns}
            self._styles[delimiter] = column_types.choose_styles(chosen, delimiter, self.options)
        for name in self.columns:
            if name not in stated:
                styled = [(tallies[each][name], self._styles[each][name]) for each in tallies]
                fill = self.options.whole_fill_for(name)
                as_text = isinstance(self.options.fill_for(name, text=True), bytes)
                if as_text and not any(tally.forms for tally, _ in styled):
                    continue  # Of a column without values, only the fill tells the type.
                dtype = column_types.choose_type(name, styled, fill)
                if dtype is not None:
                    self.types[name] = dtype


def _content(file: File) -> tuple[int, str]:
    """Return what a rewriting changes, even one within a tick of the file system's clock."""
    return file.fingerprint()[::2] if file.is_local else (0, "")


@contextlib.contextmanager
def _locating(locate: Locate) -> Iterator[None]:
    try:
        yield
    except SchemaError as error:
        raise (error if error.record is None else locate(error.record, error.cause)) from None


def _second_header(table: Any, layout: Header) -> int:
    """Return the first row that holds the columns' names, or -1. One word may well be data."""
    names = [name for name in layout.names if name not in layout.unnamed]
    if len(names) < 2 or not pc.any(pc.equal(table[names[-1]], names[-1])).as_py():
        return -1
    same = [pc.equal(pc.utf8_trim(table[name], "\ufeff "), name.strip()) for name in names]
    return int(pc.index(functools.reduce(pc.and_, same), True).as_py())


def _refuse_totals(table: Any, locate: Locate) -> None:
    cells = [column[-1].as_py() for column in table]
    label, *rest = [cell for cell in cells if cell.strip()] or [""]
    if _TOTAL.fullmatch(label) and rest and all(re.fullmatch(r"[-+\d\s.,eE]+", c) for c in rest):
        raise locate(
            table.num_rows - 1,
            f"the last row, {cells[:8]}, looks like totals. To drop it, pass "
            f"{reading('skip_footer=1')}; if it is data, pass {reading('skip_footer=0')}",
        )


def _whole_rows(pieces: Iterator[TextPiece], layout: Header, strip: bool) -> Iterator[TextPiece]:
    """Drop the header, and join lines that belong to one quoted cell."""
    dialect = layout.dialect
    advice = "If quotes are plain text in this file, pass " + reading("quote=None")
    held = TextPiece(b"", 0)
    for number, piece in enumerate(pieces):
        piece = TextPiece(dialect.shortened(piece.data), piece.line)
        piece = piece if number else piece.tail(layout.start)
        if held.data:
            piece = TextPiece(held.data + piece.data, held.line)
        if strip:
            piece = TextPiece(dialect.tighten(piece.data), piece.line)
        end, trouble = dialect.whole_rows(piece.data)
        if end:
            yield TextPiece(piece.data[:end], piece.line)
        held = piece.tail(end)
        if held.data and not dialect.may_close(piece.data, trouble):
            if b'\\"' in held.data[:4096] and dialect.escape is None:
                advice += "; if a backslash protects them, pass " + reading('escape="\\\\"')
            raise DataError(
                f"line {piece.line_at(trouble)}: a cell opens with a quote but does not end with "
                f"one. {advice}"
            )
        check_row_size(len(held.data), held.line, "A quote in it may never be closed. ")
    if held.data:
        raise DataError(
            f"line {held.line}: a quote is never closed, so the file may be cut short. {advice}"
        )


def _split(piece: TextPiece, layout: Header) -> tuple[Any, str | None]:
    """Return the rows that are not blank, up to one of the wrong width, and what that has."""
    dialect, width = layout.dialect, len(layout.names)
    try:
        return _read_csv(piece.data, layout), None
    except pa.ArrowInvalid as error:
        rows = _filled_rows(piece, dialect)
        row = next((row for row in rows if len(row.cells) != width), None)
        if row is None:
            raise DataError(f"after line {piece.line}: {error}") from None
    text = dialect.restored(piece.data[row.start : row.end].decode().rstrip("\r\n"))
    advice = "Mend the row, or leave it out with " + reading("skip_rows=[that line]")
    if dialect.quote and f" {dialect.quote}" in text:
        advice += "; if a space stands before a quoted cell, pass " + reading("strip=True")
    elif dialect.quote is None and '"' in text:
        advice += "; if cells are quoted, pass " + reading("quote='\"'", 'quote="')
    return _read_csv(piece.data[: row.start], layout), (
        f"the row has {len(row.cells)} cells, divided by {dialect.written or dialect.delimiter!r}, "
        f"where there are {width} columns: {text[:80]!r}. {advice}"
    )


def _read_csv(text: bytes, layout: Header) -> Any:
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


def _filled_rows(piece: TextPiece, dialect: Dialect) -> Iterator[Row]:
    return (row for row in dialect.rows(piece.data) if not row.blank)


def _locate(
    path: str, piece: TextPiece, dialect: Dialect, first: int, row: int, cause: str
) -> DataError:
    found = next(itertools.islice(_filled_rows(piece, dialect), row, None))
    return SchemaError(f"line {piece.line_at(found.start)}: {cause}", path=path, record=first + row)
