"""The columns that folders such as `year=2024/` give to the records inside them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from seqfeed.arrays import columns, origins
from seqfeed.arrays.blocks import Columns, Loaded, LoadedBlock
from seqfeed.arrays.strings import Strings
from seqfeed.messages.inference import Survey
from seqfeed.messages.schema import Fixed, Schema
from seqfeed.pipeline.access import stage_of
from seqfeed.pipeline.dataset import Dataset
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.stage import Wanted
from seqfeed.pipeline.stages.file_sources import RecordFiles
from seqfeed.pipeline.stages.map import Apply
from seqfeed.storage import partition_folders

_SAMPLE_BYTES = 1 << 20


def parse_partitions(
    records: Dataset, schema: Schema | None, cells: dict[str, set[str | None]]
) -> Dataset | None:
    """Parse the records, and add the folders' columns that they lack. None if there are none."""
    source = stage_of(records)
    keys = partition_folders.column_keys(source.files_read, cells, schema)
    if keys and isinstance(source, RecordFiles):
        held = {feature.key for feature in Survey(source.sample(_SAMPLE_BYTES)).features}
        keys = [key for key in keys if key not in held]
    own = schema and {name: feature for name, feature in schema.items() if name not in keys}
    if not keys or own == {}:
        return None
    features, table = {}, {}
    for key in keys:
        texts = [partition_folders.values_of(file).get(key) for file in source.files_read]
        whole = partition_folders.type_of([text or "" for text in texts], gaps=False) == "int64"
        features[key] = Fixed(schema[key].dtype if schema else "int64" if whole else "bytes")
        table[key] = _typed(key, [text or "" for text in texts], features[key].dtype)
    paths = tuple(file.path for file in source.files_read)
    return Dataset(FolderColumns(stage_of(records.parse(own)), features, table, paths))


def _typed(key: str, texts: list[str], dtype: str) -> Any:
    try:
        return Strings.from_list(texts) if dtype == "bytes" else np.array(texts).astype(dtype)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"the folders named {key}= do not all hold {dtype}: {error}") from None


@dataclass(frozen=True, eq=False)
class FolderColumns(Apply):
    """It has no name, since the files that a saved position names decide its columns."""

    features: dict[str, Fixed]
    table: dict[str, Any]  #: A row for each of the `paths`.
    paths: tuple[str, ...] = field(repr=False, compare=False)

    def needs(self, wanted: Wanted) -> Wanted:
        return tuple(name for name in wanted if name not in self.table)

    def schema(self, run: Run) -> Schema:
        return {**(self.source.schema(run) or {}), **self.features}

    @property
    def needs_serving(self) -> bool:
        return False

    def function(self, run: Run) -> tuple[Callable[..., Loaded], None]:
        return self._add, None

    def _add(self, block: LoadedBlock) -> Loaded:
        assert block.origins is not None
        numbers = np.array(list(map(origins.path_number, self.paths)))
        order = np.argsort(numbers)
        files = order[np.searchsorted(numbers[order], block.origins[:, 0])]
        added = {key: columns.take_rows(values, files) for key, values in self.table.items()}
        return Loaded(Columns(block.columns() | added, len(block)))
