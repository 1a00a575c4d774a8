"""`convert` and `json_lines`. Arrow is imported only on the routes that need it."""

from __future__ import annotations

import os
import secrets
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal

from seqfeed.arguments import listed, one_of, whole, whole_or_none
from seqfeed.arrays.blocks import Records
from seqfeed.errors import DataError, blaming, warn
from seqfeed.io.read import OnDamage, check_reading, find_one_split, skips
from seqfeed.io.targets import check_targets, paths_for
from seqfeed.messages.inference import SAMPLE_BYTES
from seqfeed.storage import urls
from seqfeed.storage.files import Files, PathLike, StorageOptions
from seqfeed.storage.patterns import find
from seqfeed.tables import formats
from seqfeed.tables.options import MISSING, find_column
from seqfeed.tools.convert import record_input as records
from seqfeed.tools.convert.output import COMPRESSIONS, Sink
from seqfeed.tools.convert.record_input import RecordSource
from seqfeed.wording import either, option


@dataclass(frozen=True)
class Conversion:
    paths: list[str]
    format: str
    records: int  #: Or rows, in all the files together.


def convert(
    files: Files,
    target: PathLike,
    *,
    format: str | None = None,
    to: str | None = None,
    columns: Sequence[str] | None = None,
    feature_lists: Sequence[str] = (),
    group_by: Sequence[str] = (),
    order_by: Sequence[str] = (),
    time_format: str | Sequence[str] | None = None,
    on_missing_key: Literal["raise", "skip", "group"] = "raise",
    shuffle: bool = False,
    seed: int | None = None,
    shards: int = 1,
    compression: str | None = "auto",
    escape_formulas: bool = True,
    read_options: Mapping[str, Any] | None = None,
    memory: int = 1 << 30,
    temp_dir: PathLike | None = None,
    on_damage: OnDamage = "raise",
    force: bool = False,
    progress: bool = False,
    storage_options: StorageOptions = None,
) -> Conversion:
    r"""Rewrite files of TFRecord, Parquet, JSON Lines, CSV or TSV in any of those formats.

    An input is never overwritten, and a failure leaves the old output or none.

    Args:
        format: Of the input. By default, by the suffix or the content.
        to: The format of the output. By default, by the suffix.
        columns: The columns or features to keep.
        feature_lists: Lists to write as feature lists. Lists of lists always are.
        group_by: Make one row of all rows that agree in these; the other columns become lists.
        order_by: Sort the rows, or each group's, by these. Ties keep their file order. Text that
            spells numbers or times is sorted as those.
        time_format: How that text is written, as for `strptime`, if the values leave it open: one
            format or several. "text" sorts letter by letter.
        on_missing_key: What becomes of rows without a value for `group_by`: an error, they are
            skipped, or they form a group.
        shuffle: Write the rows or groups in random order, which `seed` makes repeatable.
        compression: By default, by the suffix; for Parquet, zstd.
        escape_formulas: In CSV, put ' before text that a spreadsheet would run as a formula.
        read_options: For tables: arguments of `read_table`, such as `types` or `delimiter`.
        memory: The bytes that sorting may use, beyond which it uses `temp_dir`.
        force: Replace an output that exists.

    >>> folder = getfixture("tmp_path")
    >>> _ = (folder / "log.csv").write_text("user,time,item\n7,2,b\n8,1,c\n7,1,a\n")
    >>> convert(folder / "log.csv", folder / "users.gz", group_by="user", order_by="time").records
    2
    >>> print(b"".join(json_lines(folder / "users.gz")).decode())
    {"item":[["a"],["b"]],"time":[[1],[2]],"user":7}
    {"item":[["c"]],"time":[[1]],"user":8}
    """
    found, name = list(find_one_split(files, storage_options)), os.fsdecode(target)
    shown = urls.shown(name)
    paths = paths_for(name, whole("shards", shards, 1))
    check_targets(paths, found, force, storage_options)
    source_kind, (kind, packing) = formats.of_files(found, format), _output(shown, to, compression)
    feature_lists, group_by, order_by = map(listed, (feature_lists, group_by, order_by))
    columns = None if columns is None else listed(columns)
    if shuffle and order_by and not group_by:
        raise ValueError("rows can be shuffled or ordered, but not both, unless they are grouped")
    if time_format and not order_by:
        raise ValueError(f"{option('time_format')} has an effect only with {option('order_by')}")
    one_of("on_missing_key", on_missing_key, "raise", "skip", "group")
    if seed is not None and not shuffle:
        raise ValueError("a seed has an effect only with shuffle")
    if feature_lists and kind != "tfrecord":
        raise ValueError("only TFRecord files have feature lists")
    check_reading(source_kind, read_options, on_damage)
    seed = None if not shuffle else secrets.randbits(63) if seed is None else whole("seed", seed)
    sink, sorts = Sink(name, paths, packing, storage_options), bool(group_by or order_by)
    source = RecordSource(found, skips(on_damage), progress)
    unchanged = source_kind == "tfrecord" and not (sorts or columns or feature_lists)
    if unchanged and kind in ("tfrecord", "jsonl"):
        return Conversion(paths, kind, _copy(source, seed, kind, sink))

    from seqfeed.tools.convert import examples, sorting, table_input

    with ExitStack() as stack:
        keys = [*group_by, *order_by]
        missing: Sequence[str] = MISSING
        if source_kind == "tfrecord":
            measure = source.measure()
            blocks = stack.enter_context(
                closing(source.blocks("Converting", None if sorts else seed))
            )
            path = None if found[1:] else found[0].path
            batches = examples.to_batches(blocks, measure, columns and [*columns, *keys], path)
        else:
            table = table_input.TableSource(
                found, source_kind, read_options, columns, None, progress, keys
            )
            if source_kind in ("csv", "tsv"):
                table.keep_apart(group_by)
            batches = stack.enter_context(closing(table.batches("Converting")))
            missing = table.options.missing
        tables: Iterator[Any] = (batch.table for batch in batches)
        if reorders := sorts or (shuffle and source_kind != "tfrecord"):
            order = sorting.Ordering(
                group_by,
                order_by,
                listed(time_format),
                on_missing_key,
                missing,
                seed,
                whole("memory", memory, 1),
                None if temp_dir is None else os.fsdecode(temp_dir),
                progress,
            )
            tables = stack.enter_context(
                closing(order.apply(batches, kind in ("tfrecord", "parquet")))
            )
        if columns:
            tables = (_selected(each, [*group_by, *columns]) for each in tables)
        if kind != "tfrecord":
            return Conversion(paths, kind, _write_table(tables, kind, sink, escape_formulas))
        # A row's number says where it is in the input only while that is one file, in order.
        blamed = shown if reorders or shuffle or found[1:] else found[0].path
        return Conversion(paths, kind, sink.records(_encoded(tables, feature_lists, blamed)))


def json_lines(
    files: Files,
    limit: int | None = None,
    *,
    format: str | None = None,
    read_options: Mapping[str, Any] | None = None,
    on_damage: OnDamage = "raise",
    progress: bool = False,
    storage_options: StorageOptions = None,
) -> Generator[bytes, None, None]:
    """Yield the records or rows of files as JSON Lines in UTF-8, many whole lines at a time.

    `convert` turns the lines back into the same values. The options are those of `convert`.
    """
    found, left = find(files, storage_options), whole_or_none("limit", limit)
    kind = formats.of_files(found, format)
    check_reading(kind, read_options, on_damage)
    if left == 0:
        return
    if kind == "tfrecord":
        with closing(RecordSource(found, skips(on_damage), progress).blocks("Reading")) as blocks:
            yield from records.sampled_json(blocks, SAMPLE_BYTES, left)
        return
    from seqfeed.tools.convert import table_input, text_lines

    scanned = None if left is None else SAMPLE_BYTES // 8 + 1024 * left
    source = table_input.TableSource(found, kind, read_options, None, scanned, progress)
    with closing(source.batches("Reading")) as batches:
        for table, *_ in batches:
            yield text_lines.json_text(
                table if left is None else table.slice(0, min(left, len(table)))
            )
            if left is not None and (left := left - len(table)) <= 0:
                return


def _selected(table: Any, names: Sequence[str]) -> Any:
    found = (find_column(name, table.column_names, "columns") for name in names)
    return table.select(list(dict.fromkeys(found)))


def _output(name: str, to: str | None, compression: str | None) -> tuple[str, str]:
    named, packing = formats.by_name(name)
    if to is None and named is None:
        choices = ", ".join(formats.FORMATS)
        raise ValueError(f"the name {name!r} shows no format. Pass {option('to')} one of {choices}")
    kind = (named or "tfrecord") if to is None else formats.named(to)
    if kind == "parquet" and packing != "none":
        raise ValueError(f"Parquet is compressed within, so its name should not be {name!r}")
    if compression != "auto":
        packing = (compression or "none").lower()
    elif kind == "parquet":
        packing = COMPRESSIONS[kind][0]
    if packing not in COMPRESSIONS[kind]:
        choices = ", ".join(COMPRESSIONS[kind])
        raise ValueError(f"the compression of {kind} should be one of {choices}, not {packing!r}")
    return kind, packing


def _copy(source: RecordSource, seed: int | None, kind: str, sink: Sink) -> int:
    """Write the records each as it is, which needs no common schema."""
    with closing(source.blocks("Converting", seed)) as blocks:
        if kind == "tfrecord":
            return sink.records(blocks)
        summaries = source.measure().summaries()
        for each in summaries:
            if len(each.by_type) > 1:
                types = " and ".join(values.dtype for values in each.by_type)
                warn(f"{each.key!r} holds {types}, which cannot be converted back as they were")
        with closing(records.json_blocks(blocks, summaries)) as lines:
            return sink.text(lines, records.json_text)


def _encoded(tables: Iterable[Any], feature_lists: Sequence[str], blamed: str) -> Iterator[Records]:
    from seqfeed.tools.convert.examples import TableEncoder

    encoder = TableEncoder(feature_lists)
    for table in filter(len, tables):
        with blaming(blamed):
            yield encoder.encode_table(table)


def _write_table(tables: Iterator[Any], kind: str, sink: Sink, escape_formulas: bool) -> int:
    from seqfeed.tools.convert import text_lines

    first = next(tables)
    tables = chain([first], tables)
    if kind == "jsonl":
        return sink.text(tables, text_lines.json_text)
    if not first.num_columns:
        raise DataError(f"the input has no columns, so it cannot be written as {kind}")
    if kind == "parquet":
        return sink.parquet(first.schema, tables)
    cells = text_lines.CsvSpelling("\t" if kind == "tsv" else ",", escape_formulas)
    written = sink.text(tables, cells.rows, cells.header(first))
    if cells.escaped:
        warn(
            f"text in {', '.join(sorted(cells.escaped)[:10])} would run as a formula in a "
            "spreadsheet, so ' was put before it. To keep it exact, pass "
            + either("escape_formulas=False", "--no-escape-formulas")
        )
    return written
