"""Datasets from tables."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence, Sized
from typing import Any

from seqfeed.arrays import foreign
from seqfeed.pipeline.dataset import Dataset
from seqfeed.storage.files import Files, StorageOptions
from seqfeed.storage.patterns import find
from seqfeed.tables import formats
from seqfeed.tables.options import OPTION_NAMES, TableOptions, checked

SCAN_BYTES = 1 << 30


def read_table(
    files: Files | Any,
    *,
    format: str | None = None,
    columns: Sequence[str] | None = None,
    types: Mapping[str, Any] | None = None,
    fill: Any = None,
    missing: Sequence[str] = (),
    names: Sequence[str] | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    list_delimiter: str | None = None,
    quote: str | None = "auto",
    escape: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    strip: bool | None = None,
    encoding: str | None = None,
    skip_rows: int | Iterable[int] = 0,
    skip_footer: int | None = None,
    scan_bytes: int | None = SCAN_BYTES,
    storage_options: StorageOptions = None,
) -> Dataset:
    r"""Return the rows of CSV, TSV, JSON Lines or Parquet files as dicts, in file order.

    The files are scanned once, here, so that each column has one type from the first row to the
    last. Lists are sequences, and objects are dicts. A missing value is NaN, b"" or an empty
    sequence, never 0; so a column of integers that lacks one becomes float64, unless it has a
    `fill`. In place of files, this takes whatever `from_arrow` does.

    Args:
        format: "csv", "tsv", "jsonl" or "parquet". By default, by the suffix or the content.
        columns: The columns to read, in this order.
        types: By column, "bytes", "bool" or a NumPy type of number, or a `Seq` of one for cells
            that hold lists.
        fill: What stands for a missing value: by column, or one for all columns of its kind.
        missing: Cells that mean "no value" among numbers, besides the usual NA, null and so on.
        names: The column names of a file that has no header.
        header: Whether the first row is a header, if the guess is not to be trusted.
        delimiter: By default, one of , ; | :: and tab.
        list_delimiter: What divides a list in a cell. By default, the only one of , ; | and space.
        quote: None if quotes are plain text. By default, tab-separated files are examined.
        escape: The character that protects a quote, if that is not done by doubling.
        decimal: "." or ",". By default, each column's own numbers are examined.
        thousands: ",", "." or " ".
        strip: Whether to drop the spaces around text. By default, if the header has them.
        encoding: Needed unless it is UTF-8, or UTF-16 with a byte-order mark.
        skip_rows: How many lines to skip at the top of each file, or which ones, counted from 1.
        skip_footer: How many lines that are not blank to skip at the end of each file. With 0,
            a last row that looks like totals is data.
        scan_bytes: How much the scan may read; None for everything. A later row that does not
            fit is an error when it is reached.
        storage_options: For fsspec, with URLs.

    >>> path = getfixture("tmp_path") / "sales.csv"
    >>> _ = path.write_text("Sales\n\nid;price\n04253;2,5\n")
    >>> list(read_table(path))
    [{'id': b'04253', 'price': np.float64(2.5)}]
    """
    given = {name: value for name, value in locals().items() if name in OPTION_NAMES}
    options = checked(None if format is None else formats.named(format, formats.TABLES), **given)
    if foreign.is_table(files) or callable(files):
        options.check_format("a table in memory")
        return _from_arrow(files, options)
    from seqfeed.tables.table_files import TableFiles, scan

    found = find(files, storage_options)
    reader = scan(found, formats.of_files(found, format, formats.TABLES), options, scan_bytes)
    return Dataset(TableFiles(tuple(found), reader.options, reader))


def from_arrow(
    data: Any,
    *,
    columns: Sequence[str] | None = None,
    types: Mapping[str, Any] | None = None,
    fill: Any = None,
) -> Dataset:
    """Return the rows of an Arrow table, a data frame or a Hugging Face dataset as dicts.

    `data` is anything with `__arrow_c_stream__`. Its buffers are kept, not copied, and the result
    has a length. To stream instead, pass a function that returns such an object: it is called
    anew for every pass. The options are those of `read_table`.

    >>> import pyarrow as pa
    >>> from_arrow(pa.table({"clicks": [[4, 8], []]})).batch(2)[0]
    {'clicks': Ragged([[4, 8], []])}
    """
    return _from_arrow(data, checked(None, columns=columns, types=types, fill=fill))


def _from_arrow(data: Any, options: TableOptions) -> Dataset:
    from seqfeed.tables import arrow_sources

    if foreign.is_hugging_face(data) and not isinstance(data, Sized):  # A streaming one.
        data = functools.partial(_same, data)
    return Dataset(
        arrow_sources.Streamed(data, options)
        if callable(data)
        else arrow_sources.held(data, options)
    )


def _same(data: Any) -> Any:
    return data
