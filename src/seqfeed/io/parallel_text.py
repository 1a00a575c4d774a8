"""Text files that belong together line by line."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from seqfeed.arrays import nest, origins
from seqfeed.arrays.blocks import Columns
from seqfeed.errors import DataError
from seqfeed.pipeline.dataset import Dataset
from seqfeed.pipeline.engine.chunks import Chunk, Feed, State, Stream
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.scheduler import loaded
from seqfeed.pipeline.stages.file_sources import FileSource, Lines
from seqfeed.pipeline.stages.take_skip_repeat import labelled
from seqfeed.storage import lines
from seqfeed.storage.files import File, Files, StorageOptions
from seqfeed.storage.patterns import find

_COUNTED_BYTES = 1 << 30


@dataclass(frozen=True, eq=False)
class ParallelLines(FileSource):
    """`files` holds one group after another. Its state is [group, rows delivered from it]."""

    name = "read_parallel"
    shape: dict[str, None] | tuple[None, ...]
    encoding: str | None = None

    def arguments(self) -> dict[str, Any]:
        names = list(self.shape) if isinstance(self.shape, dict) else len(self.shape)
        return {"names": names, **({"encoding": self.encoding} if self.encoding else {})}

    def groups(self) -> list[tuple[File, ...]]:
        width = len(self.shape)
        return [self.files[at : at + width] for at in range(0, len(self.files), width)]

    def stream(self, run: Run, state: State) -> Stream:
        first, done = state or (0, 0)
        for number, group in enumerate(self.groups()[first:], first):
            row = done if number == first else 0
            stages = [Lines((file,), encoding=self.encoding) for file in group]
            feeds = [Feed(run.pull(stage, [0, row]), None) for stage in stages]
            while True:
                count = min(feed.available() for feed in feeds)
                sides = [loaded(chunk) for feed in feeds if (chunk := feed.pull(count or 1))]
                if not count:
                    break
                tree = nest.rebuild(self.shape, [side.columns() for side in sides])
                places = origins.make(count, origins.NO_FILE, row + np.arange(count))
                yield Chunk.counted(Columns(tree, count, places), row).wrap(
                    partial(labelled, number)
                )
                row += count
            if sides:
                _require_equal(group, self.encoding)
                raise DataError("the file changed while it was being read", path=group[0].path)


def _require_equal(group: Sequence[File], encoding: str | None) -> None:
    counts = []
    for file in group:
        with closing(lines.read(file, encoding=encoding)) as blocks:
            counts.append(sum(map(len, blocks)))
    if len(set(counts)) > 1:
        found = ", but ".join(f"{f.path} has {n}" for f, n in zip(group, counts, strict=True))
        raise DataError(
            f"files that pair up must have equally many lines: {found}. A lost line, or a line "
            "break inside a sentence, shifts every pair after it. Blank lines count"
        )


def read_parallel(
    files: Mapping[str, Files] | Sequence[Files],
    *,
    encoding: str | None = None,
    storage_options: StorageOptions = None,
) -> Dataset:
    r"""Return the lines of two or more text files side by side, as `bytes`.

    A dict of files gives dicts, and a pair gives tuples. Each side may be several files, which
    pair up in sorted order. Unequal line counts are an error: at once in the first GiB, and later
    on where a file runs out. `encoding` is that of `read_lines`.

    >>> pt, en = getfixture("tmp_path") / "a.pt", getfixture("tmp_path") / "a.en"
    >>> _ = pt.write_text("sim\n"), en.write_text("yes\n")
    >>> list(read_parallel({"pt": pt, "en": en}))
    [{'pt': b'sim', 'en': b'yes'}]
    """
    if not isinstance(files, Mapping | list | tuple) or len(files) < 2:
        raise TypeError('pass two or more files, as in read_parallel({"pt": "a.pt", "en": "a.en"})')
    named = isinstance(files, Mapping)
    given = files.values() if isinstance(files, Mapping) else files
    sides = [find(side, storage_options) for side in given]
    if len(set(map(len, sides))) > 1:
        raise DataError(f"each side needs equally many files, not {list(map(len, sides))}")
    shape: Any = dict.fromkeys(files) if named else (None,) * len(sides)
    stage = ParallelLines(
        tuple(file for group in zip(*sides, strict=True) for file in group), shape, encoding
    )
    room = _COUNTED_BYTES
    for group in stage.groups():
        if (room := room - sum(max(file.size(), 1 << 20) for file in group)) < 0:
            break
        _require_equal(group, encoding)
    return Dataset(stage)
