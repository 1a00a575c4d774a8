"""`tf.data.experimental.CsvDataset`: records that may span lines, through `decode_csv`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

from seqfeed import limits
from seqfeed.arrays import Strings
from seqfeed.arrays.blocks import Block, Columns
from seqfeed.errors import DataError, LimitError, blaming
from seqfeed.storage import compression
from seqfeed.storage.files import File
from seqfeed.tf._data import files, functions
from seqfeed.tf._data.dataset import Dataset
from seqfeed.tf._ops.codecs import decode_csv
from seqfeed.tf._tensors.convert import tensor
from seqfeed.tf._tensors.dtypes import DType


@dataclass(frozen=True, eq=False)
class _CsvRecords(files.Divided):
    name = "csv_records"
    delimiter: bytes
    quoted: bool
    header: bool

    def arguments(self) -> dict[str, Any]:
        return {"delimiter": self.delimiter, "quoted": self.quoted, "header": self.header}

    def _split(self, text: bytes) -> tuple[list[bytes], bytes]:
        """Return the whole records at the start of a text, without line ends, and the rest."""
        gap = re.escape(self.delimiter)
        # Only a quote that begins a field can hide a line end. A last CR may yet be half a CRLF.
        field = (rb'(?:"(?:[^"]|"")*+"|(?!"))' if self.quoted else b"") + rb"[^\r\n%b]*+" % gap
        record = re.compile(rb"(%b(?:%b%b)*+)(?:\r\n|\n|\r(?=.))" % (field, gap, field), re.S)
        found, at = [], 0
        while match := record.match(text, at):
            found.append(match[1])
            at = match.end()
        return found, text[at:]

    def records(self, file: File) -> Iterator[Block]:
        held, unwanted = b"", int(self.header)
        with closing(file.open()) as reader, blaming(file.path):
            for piece in compression.unpacked(reader, self.codec):
                found, held = self._split(held + piece.tobytes())
                kept, unwanted = found[unwanted:], 0 if found else unwanted
                yield Columns(Strings.from_list(kept), len(kept))
                if len(held) > limits.record_bytes:
                    cause = f"a record exceeds seqfeed.limits.record_bytes = {limits.record_bytes}"
                    raise LimitError(cause, path=file.path)
        if held and self._split(held + b"\n")[1]:
            raise DataError("the file ends within a quoted field", path=file.path)
        if held and not unwanted:
            yield Columns(Strings.from_list([held.removesuffix(b"\r")]), 1)


class CsvDataset(Dataset):
    """A tuple of scalars for each record. A dtype in place of a default makes a column required."""

    def __init__(
        self,
        filenames: Any,
        record_defaults: Any,
        compression_type: Any = None,
        buffer_size: Any = None,
        header: bool = False,
        field_delim: str = ",",
        use_quote_delim: bool = True,
        na_value: str = "",
        select_cols: Any = None,
        exclude_cols: Any = None,
    ) -> None:
        defaults = [tensor([], x) if isinstance(x, DType) else x for x in record_defaults]
        if exclude_cols is not None:
            if select_cols is not None:
                raise ValueError("give either select_cols or exclude_cols")
            columns = range(len(defaults) + len(exclude_cols))
            select_cols = [at for at in columns if at not in exclude_cols][: len(defaults)]

        def decode(record: Any) -> Any:
            return decode_csv(record, defaults, field_delim, use_quote_delim, na_value, select_cols)

        reader = partial(
            _CsvRecords,
            codec=files.codec_for(compression_type) or "none",
            delimiter=tensor(field_delim).numpy(),
            quoted=bool(use_quote_delim),
            header=bool(header),
        )
        records = files.read(filenames, None, reader)
        super().__init__(functions.mapped(records, decode, False)._replace(notes=records.notes))
