"""`describe`: from files or a dataset to a description."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

from seqfeed.arguments import whole
from seqfeed.arrays.blocks import LoadedBlock, Records
from seqfeed.errors import SchemaError
from seqfeed.io import tfds
from seqfeed.io.progress import progress_bar
from seqfeed.io.read import OnDamage, check_reading, records_of, skips
from seqfeed.io.tfds import shards
from seqfeed.messages.schema import flattened
from seqfeed.pipeline.access import blocks_of, running, stage_of
from seqfeed.pipeline.dataset import Dataset
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.stage import Stage
from seqfeed.pipeline.stages.array_records import ArrayRecords
from seqfeed.pipeline.stages.batch import Unbatch
from seqfeed.pipeline.stages.file_sources import FileSource, RecordFiles
from seqfeed.pipeline.stages.parse import Parse
from seqfeed.records import unpacking
from seqfeed.storage import urls
from seqfeed.storage.files import File, Files, StorageOptions
from seqfeed.tables import formats
from seqfeed.tools.describe import html_page
from seqfeed.tools.describe.overview import Kind, Overview
from seqfeed.tools.file_progress import watching
from seqfeed.tools.measures import ColumnMeasure, RecordMeasure
from seqfeed.tools.summary import FeatureSummary

_MOST_PROBED_URLS = 32


class Description(Overview):
    """What a dataset holds. It prints as text, and shows as a page in a notebook."""

    def to_html(self) -> str:
        """Return one page with plots, which has no scripts and loads nothing."""
        return html_page.document(self)

    def _repr_html_(self) -> str:
        return html_page.fragment(self)

    def __repr__(self) -> str:
        from seqfeed.tools.describe import terminal  # It loads rich.

        return terminal.plain(self)


def describe(
    data: Dataset | Files,
    *,
    max_lengths: Iterable[int] | None = None,
    batch_size: int = 256,
    format: str | None = None,
    read_options: Mapping[str, Any] | None = None,
    on_damage: OnDamage = "raise",
    progress: bool = False,
    storage_options: StorageOptions = None,
) -> Description:
    """Return the schema, lengths and value statistics of any dataset, or of files.

    Every element is looked at once, in bounded memory; batches count by their rows. Records that
    were read without a schema are described as they are stored, even where they contradict each
    other. `max_lengths` are the cuts to assess, in place of lengths near the percentiles. For
    files, `format` and `read_options` are as in `convert`.

    >>> import seqfeed as sf
    >>> ids = describe(sf.from_slices({"ids": [[1], [2, 3], []]})).features["ids"]
    >>> ids.empty, ids.lengths.max, ids.values.max
    (1, 2, 3)
    """
    cuts = None if max_lengths is None else sorted({whole("a length", n, 1) for n in max_lengths})
    batch_size = whole("batch_size", batch_size, 1)
    if isinstance(data, Dataset):
        if format or read_options or storage_options or skips(on_damage):
            raise ValueError("these options are for files: give them to the dataset's reader")
        return _of_dataset(data, cuts, batch_size, progress)
    files = shards.find_described(data, storage_options)
    single = isinstance(data, str | bytes | os.PathLike)
    title = urls.shown(os.fsdecode(data)) if single else _title(files)  # type: ignore[arg-type]
    kind = formats.of_files(files, format)
    check_reading(kind, read_options, on_damage)
    if kind != "tfrecord":
        from seqfeed.tools.convert import table_input

        table = table_input.TableSource(files, kind, read_options, None, None, progress)
        with closing(table.blocks()) as blocks:
            measure = ColumnMeasure(blocks)
        return _with_files(_of_columns(measure, title, None, cuts, batch_size), files, kind)
    shown, notes = shards.described(files) if tfds.may_be_shards(files) else (files, [])
    with watching("Reading", shown, progress) as watched:
        found = _of_dataset(records_of(watched, skips(on_damage)), cuts, batch_size, False)
    if notes:
        with suppress(SchemaError):  # The notes show which feature is of an unknown kind.
            found = replace(found, schema=shards.declared_schema(shown) or found.schema)
    return replace(found, title=title, notes=notes + found.notes)


def _of_dataset(
    dataset: Dataset, cuts: Sequence[int] | None, batch_size: int, progress: bool
) -> Description:
    if stage_of(dataset).endless:
        raise ValueError("an endless dataset cannot be described: describe ds.take(n)")
    rows = dataset
    while stage_of(rows).batched:
        rows = rows.unbatch()
    serialized = _serialized(stage_of(rows))
    stages = list(stage_of(dataset).walk())
    files = [file for stage in stages if isinstance(stage, FileSource) for file in stage.files]
    title = _title(files) if files else "dataset"
    with running(dataset) as run, progress_bar("Reading", lambda: None, progress) as advance:
        blocks = _blocks(serialized or stage_of(rows), run, advance)
        if serialized:
            records = RecordMeasure(map(Records.of, blocks), run.session.workers)
            found = _of_records(records, title, cuts, batch_size)
        else:
            schema = rows.schema and flattened(rows.schema)
            found = _of_columns(ColumnMeasure(blocks), title, schema, cuts, batch_size)
        if skipped := list(run.session.skipped.values()):
            found.notes.append(
                f"{len(skipped):,} damaged range{'s were' if skipped[1:] else ' was'} skipped. The "
                f"first is in {skipped[0].error()}."
            )
    return _with_files(found, files, "tfrecord" if isinstance(stages[0], RecordFiles) else None)


def _serialized(stage: Stage) -> Stage | None:
    """Return a stage with the same records undecoded, unless a schema or a function shapes them."""
    if isinstance(stage, RecordFiles | ArrayRecords):
        return stage
    if isinstance(stage, Parse):
        return stage.source if stage.given is None else None
    blind = len(stage.inputs) == 1 and not (stage.changes_elements or stage.joins)
    if blind and stage.needs(()) == () and (source := _serialized(stage.inputs[0])):
        return stage if source is stage.inputs[0] else stage.with_inputs([source])
    return None


def _blocks(stage: Stage, run: Run, advance: Any) -> Iterator[LoadedBlock]:
    for block in blocks_of(stage, run):
        blocks: Iterable[LoadedBlock] = [block]
        if stage.yields_batches(run):  # Of a flat_map, this shows only while it runs.
            blocks = map(Unbatch(stage).rows_of, block.elements())
        for rows in blocks:
            advance(len(rows))
            yield rows


def _of_records(
    measure: RecordMeasure, title: str, cuts: Sequence[int] | None, batch_size: int
) -> Description:
    summaries, total, others = measure.summaries(cuts, batch_size), measure.records, measure.others
    schema = measure.schema(summaries)
    features = dict(zip(schema, summaries, strict=True))
    kind: Kind = "SequenceExample" if measure.with_lists else "Example"
    notes = _contradictions(features)
    if others == total:
        kind = "other"
        events = " They are TensorBoard events." * (b"brain.Event" in measure.first_other)
        notes.append(
            f"These records are not Examples or SequenceExamples.{events} The first begins with "
            f"{measure.first_other!r}. sf.read_records gives their bytes."
            if total
            else "There are no records."
        )
    elif others:
        notes.append(
            f"Records that are not Examples, at which sf.read stops: {others:,}. The first is "
            f"{measure.where_other}. The figures are those of the other {total - others:,}."
        )
    sizes = (int(measure.smallest), measure.bytes / total, measure.largest) if total else None
    readable = None if kind == "other" else schema
    return Description(
        title, kind, total, features, readable, batch_size, notes, others, record_bytes=sizes
    )


def _of_columns(
    measure: ColumnMeasure, title: str, schema: Any, cuts: Sequence[int] | None, batch_size: int
) -> Description:
    features = {each.key: each for each in measure.summaries(cuts, batch_size)}
    notes = _contradictions(features)
    return Description(title, "rows", measure.records, features, schema, batch_size, notes)


def _contradictions(features: Mapping[str, FeatureSummary]) -> list[str]:
    notes = []
    for name, summary in features.items():
        if len(summary.by_type) > 1:
            first, *rest = summary.by_type
            others = " and ".join(
                f"{each.dtype} in {each.records:,}" + f" (first in {each.first})" * bool(each.first)
                for each in rest
            )
            notes.append(
                f"{name!r} holds {first.dtype} in {first.records:,} of the records, but {others}. "
                "No schema that has it reads them all."
            )
    return notes


def _title(files: Sequence[File]) -> str:
    return files[0].path + f" and {len(files) - 1:,} more" * (len(files) > 1)


def _with_files(found: Description, files: Sequence[File], kind: str | None) -> Description:
    codecs = Counter[str]()
    for number, file in enumerate(files):
        if kind == "tfrecord" and (file.is_local or number < _MOST_PROBED_URLS):
            codecs[unpacking.of_file(file)] += 1
        elif (packing := formats.by_name(file.path)[1]) != "none":
            codecs[packing] += 1
    size, names = sum(file.size() for file in files), [name for name, _ in codecs.most_common()]
    return replace(found, files=len(files), file_bytes=size, compression=names)
