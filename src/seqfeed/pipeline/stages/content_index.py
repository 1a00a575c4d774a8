"""The content hash of every element of an addressable stage. Those of record files are kept."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from seqfeed.arrays.blocks import LoadedBlock
from seqfeed.arrays.offsets import Ints
from seqfeed.pipeline.engine.chunks import Chunk
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.scheduler import load_in_order, loaded
from seqfeed.pipeline.engine.stage import Stage
from seqfeed.pipeline.stages.content_hashes import Hashes
from seqfeed.pipeline.stages.file_sources import IndexedRecordFiles
from seqfeed.records import index
from seqfeed.storage import derived_arrays

MAGIC, VERSION, SUFFIX = b"SFHASHES", 1, ".hashes"


def hashes_of(source: Stage, run: Run, of: Callable[[LoadedBlock], Hashes]) -> Iterator[Hashes]:
    """Yield the hashes in order, in pieces. An element that is skipped as damaged has 0."""
    run = run.but(defer=False, access="runs", strict=False)
    cuts = source.runs(run)[0]
    if not isinstance(source, IndexedRecordFiles):
        yield from _computed(source, run, cuts, of)
        return
    files = source.index(run)
    for each, (first, end) in zip(files.indexes, pairwise(files.firsts), strict=True):
        own = cuts[np.searchsorted(cuts, first) : np.searchsorted(cuts, end, "right")]
        yield from _kept(each, partial(_computed, source, run, own, of))


def _computed(
    source: Stage, run: Run, cuts: Ints, of: Callable[[LoadedBlock], Hashes]
) -> Iterator[Hashes]:
    for start, stop in pairwise(cuts.tolist()):
        if start == stop:
            continue
        hashes, block = np.zeros(stop - start, np.uint64), source.fetch(run, np.arange(start, stop))
        for chunk in load_in_order([Chunk.counted(block, 0)], run):
            if chunk.error:
                raise chunk.error
            first = chunk.marks.at(1) - 1
            hashes[first : first + chunk.size] = of(loaded(chunk))
        yield hashes


def _kept(file: index.FileIndex, compute: Callable[[], Iterator[Hashes]]) -> Iterator[Hashes]:
    path = index.cache_path(file.file, f"-{file.content:08x}{SUFFIX}")
    footer = {"version": VERSION, "records": len(file)}

    def to_keep() -> Iterator[Hashes]:
        for hashes in compute():
            if not hashes.all():  # A record was skipped, which may be whole the next time.
                raise derived_arrays.NotToKeep
            yield hashes

    kept = derived_arrays.open_or_build(path, MAGIC, footer, to_keep)
    yield from compute() if kept is None else [kept.view(np.uint64)]
