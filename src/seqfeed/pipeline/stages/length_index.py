"""The length of every element of a stage. For files it is kept in the cache folder."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from seqfeed.arrays.blocks import LoadedBlock
from seqfeed.arrays.offsets import Ints
from seqfeed.pipeline.engine import files_read
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.scheduler import load_in_order, loaded
from seqfeed.pipeline.engine.stage import Stage
from seqfeed.pipeline.fingerprint.digest import Unfingerprintable, fingerprint
from seqfeed.records import index
from seqfeed.storage import derived_arrays

MAGIC, VERSION, SUFFIX = b"SFLENGTH", 1, ".lengths"


def lengths_of(
    source: Stage,
    run: Run,
    measure: Callable[[LoadedBlock], tuple[Ints, Exception | None]],
    settings: object,
) -> Ints:
    """Return what `measure` says of each element. `settings` is all that it goes by."""

    def compute() -> Iterator[Ints]:
        whole = run.but(defer=False, access="single", strict=True)
        for chunk in load_in_order(whole.pull(source, None), whole):
            lengths, error = measure(loaded(chunk))
            if error := chunk.error or error:
                raise error
            yield lengths

    def to_keep() -> Iterator[Ints]:
        with files_read.listening(any(s.changes_elements for s in source.walk())) as opened:
            yield from compute()
        if opened:  # By a function, and no key says when those change.
            raise derived_arrays.NotToKeep

    files = [file for stage in source.walk() for file in stage.files_read]
    try:
        key = fingerprint((source, settings)) if files else None
    except Unfingerprintable:
        key = None
    if key:
        path = index.cache_path(files[0], f"-{key[:8]}{SUFFIX}")
        footer = {"version": VERSION, "key": key, "records": source.known_size(run)}
        if (kept := derived_arrays.open_or_build(path, MAGIC, footer, to_keep)) is not None:
            return kept.view(np.int64)
    return np.concatenate([np.empty(0, np.int64), *compute()])
