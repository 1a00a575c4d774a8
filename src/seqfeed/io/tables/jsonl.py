"""JSON Lines, parsed by pyarrow under a schema that a scan settles."""

from __future__ import annotations

import contextlib
import functools
import itertools
import re
from collections.abc import Callable, Generator, Sequence
from typing import Any

import numpy as np

from seqfeed import limits
from seqfeed.arrays import arrow
from seqfeed.arrays.arrow import pa, pc
from seqfeed.errors import DataError, SchemaError
from seqfeed.extras import require
from seqfeed.io.tables import streams
from seqfeed.io.tables.base import Batch, Budget, Warn, left_out, naming, require_columns
from seqfeed.io.tables.mending import Mender
from seqfeed.io.tables.options import TEXT, Options
from seqfeed.io.tables.text import Piece, read_pieces
from seqfeed.io.tables.typed import Gaps, leaf_names
from seqfeed.records.files import File

arrow_json = require("pyarrow.json", "tables")

_OBJECT = re.compile(rb"\n[ \t\r]*+\{")
_NO_OBJECT = re.compile(rb"\n[ \t\r]*+[^{\n]")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))


class JsonReader:
    def __init__(self, files: Sequence[File], options: Options, budget: Budget, warn: Warn) -> None:
        self.options = options
        self._schema = pa.schema([])
        gaps = Gaps(options, sparse=True)
        for file in budget.files(files):
            with naming(file), contextlib.closing(streams.chunks(file)) as chunks:
                for piece in read_pieces(chunks, options):
                    gaps.add(self._scan(piece))
                    if not budget.spend(len(piece.data)):
                        break
        if self._schema.names:
            require_columns(options.columns or (), self._schema.names, "columns")
        self.columns: tuple[str, ...] = options.columns or tuple(self._schema.names)
        self.names: Sequence[str] = leaf_names(self._schema)
        self.types = gaps.types(self._schema)

    def batches(self, file: File, warn: Warn) -> Generator[Batch, None, None]:
        def on_new(name: str) -> None:
            warn(DataError(left_out(name), path=file.path))

        record = 0
        with naming(file), contextlib.closing(streams.chunks(file)) as chunks:
            for piece in read_pieces(chunks, self.options):
                table, fault = self._read(piece, on_new)
                locate = functools.partial(_locate, file.path, piece, record)
                if table.num_rows:
                    yield Batch(table.select(self.columns), locate)
                record += table.num_rows
                if fault:
                    fault.record = record
                    raise fault

    def _scan(self, piece: Piece) -> Any:
        """Widen the schema to hold this piece, and return the piece's rows."""
        with contextlib.suppress(pa.ArrowException):
            return self._widen(_parse(piece.data))
        table, fault = Mender(self.options, self._schema, final=False).mend(piece)
        if fault:
            raise fault
        return self._widen(table)

    def _widen(self, table: Any) -> Any:
        def settled(name: str, leaf: Any) -> Any:
            # Dates stay text, as they do in CSV. A stated type is reached by way of text.
            return (
                pa.string() if name in self.options.types or pa.types.is_timestamp(leaf) else leaf
            )

        wanted = self.options.columns or table.column_names
        table = table.select([name for name in table.column_names if name in wanted])
        schemas = [self._schema, arrow.retype(table.schema, settled)]
        self._schema = pa.unify_schemas(schemas, promote_options="permissive")
        return table

    def _read(self, piece: Piece, on_new: Callable[[str], None]) -> tuple[Any, DataError | None]:
        def direct(name: str, leaf: Any) -> Any:
            dtype = self.options.types.get(name, TEXT)
            if dtype == TEXT:
                return leaf
            return (
                pa.bool_() if dtype.kind == "b" else pa.from_numpy_dtype(np.dtype(f"{dtype.kind}8"))
            )

        with contextlib.suppress(pa.ArrowException):
            others = "ignore" if self.options.columns else "error"
            return _parse(piece.data, arrow.retype(self._schema, direct), others), None
        mender = Mender(self.options, self._schema, final=True)
        table, fault = mender.mend(piece)
        for name in mender.new:
            on_new(name)
        return table, fault


def _parse(text: bytes, schema: Any = None, others: str = "infer") -> Any:
    """Return the rows, or raise ArrowInvalid, also for what pyarrow would misread or crash on."""
    marks = text.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in text else text
    codes = np.frombuffer(marks.translate(None, _NOT_STRUCTURE), np.uint8)
    outside = codes[~np.logical_xor.accumulate(codes == ord('"'))] | 0x20  # [ and ] become { and }.
    depth = np.cumsum((outside == ord("{")).astype(np.int8) - (outside == ord("}")))
    if _NO_OBJECT.search(b"\n" + text) or depth.max(initial=0) > limits.nesting:
        raise pa.ArrowInvalid("a line is no object, or nests too deeply")
    table = arrow_json.read_json(
        pa.BufferReader(text),
        arrow_json.ReadOptions(use_threads=False, block_size=len(text) + 1),
        arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior=others),
    )
    table.validate()
    if table.num_rows != len(_OBJECT.findall(b"\n" + text)):
        raise pa.ArrowInvalid("there is not one object on each line")
    for _, values, _ in arrow.leaves(table):
        if pa.types.is_floating(values.type) and (pc.max(pc.abs(values)).as_py() or 0) >= 2**53:
            raise pa.ArrowInvalid("a whole number may have been rounded")
    return table


def _locate(path: str, piece: Piece, first: int, row: int, cause: str) -> DataError:
    start = next(itertools.islice(_OBJECT.finditer(b"\n" + piece.data), row, None)).start()
    return SchemaError(f"line {piece.line_at(start)}: {cause}", path=path, record=first + row)
