"""TFRecord files whose numbers of records are known beforehand, and are checked."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays import origins
from seqfeed.arrays.blocks import Block
from seqfeed.arrays.offsets import Ints
from seqfeed.errors import DamageError
from seqfeed.pipeline.engine.chunks import State, Stream
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.scheduler import loaded
from seqfeed.pipeline.engine.stage import Stage
from seqfeed.pipeline.stages.file_sources import IndexedRecordFiles, RecordFiles
from seqfeed.records.random_access import IndexedFiles
from seqfeed.storage.files import File


def miscounted(file: File, promised: int, found: int | str) -> DamageError:
    return DamageError(
        f"the metadata says that this shard has {promised:,} records, but it has {found}. Copy or "
        "prepare the data set again.",
        path=file.path,
    )


@dataclass(frozen=True, eq=False)
class CountedFiles(RecordFiles):
    """It has a length at once, and builds an index only for access by position."""

    lengths: tuple[int, ...] = field(kw_only=True)

    @cached_property
    def _twin(self) -> Stage:
        return _IndexedCountedFiles(self.files, lengths=self.lengths)

    def indexed(self, by_value: bool) -> Stage:
        return self._twin

    def size(self, run: Run) -> int:
        return sum(self.lengths)

    @property
    def addressable(self) -> bool:
        return True

    def fetch(self, run: Run, positions: Ints) -> Block:
        return self._twin.fetch(run, positions)

    def runs(self, run: Run) -> tuple[Ints, Ints]:
        return self._twin.runs(run)

    def stream(self, run: Run, state: State) -> Stream:
        firsts = offset_math.from_lengths(self.lengths)
        paths = np.array([*(origins.path_number(file.path) for file in self.files), -2])
        done = int(firsts[: state[0] + 1][-1]) + state[-1] if state else 0
        for chunk in super().stream(run, state):
            found = loaded(chunk).origins
            assert found is not None
            positions = np.arange(done, done + chunk.size)
            files = np.searchsorted(firsts, positions, "right") - 1
            wrong = (found[:, 0] != paths[files]) | (found[:, 1] != positions - firsts[files])
            if wrong.any():
                if row := int(wrong.argmax()):
                    yield chunk.slice(0, row)
                number = int(np.argmax(paths == found[row, 0]))
                if found[row, 1] >= self.lengths[number] and number < files[row]:
                    raise miscounted(self.files[number], self.lengths[number], "more")
                done += row
                break
            yield chunk
            done += chunk.size
        if done < firsts[-1]:
            number = int(np.searchsorted(firsts, done, "right")) - 1
            raise miscounted(self.files[number], self.lengths[number], done - int(firsts[number]))


@dataclass(frozen=True, eq=False)
class _IndexedCountedFiles(IndexedRecordFiles):
    lengths: tuple[int, ...] = field(kw_only=True)

    @cached_property
    def _firsts(self) -> Ints:
        return offset_math.from_lengths(self.lengths)

    def size(self, run: Run) -> int:
        return int(self._firsts[-1])

    def index(self, run: Run | None = None) -> IndexedFiles:
        files = super().index(run)
        if (wrong := files.firsts[1:] != self._firsts[1:]).any():
            number = int(wrong.argmax())
            raise miscounted(self.files[number], self.lengths[number], len(files.indexes[number]))
        return files
