"""Keeping a dataset's elements in a file, for as long as they would come out the same."""

from __future__ import annotations

import dataclasses
import errno
import os
import tempfile
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from seqfeed.arrays import nest
from seqfeed.arrays.blocks import Block
from seqfeed.arrays.offsets import Ints
from seqfeed.pipeline import state as saved
from seqfeed.pipeline.cache_file import CacheFile, CacheWriter, is_foreign
from seqfeed.pipeline.caching import Findings, FirstEpoch
from seqfeed.pipeline.chunks import State, Stream
from seqfeed.pipeline.distributing import Distribute
from seqfeed.pipeline.layouts import confirm_elements
from seqfeed.pipeline.lazy import Refs
from seqfeed.pipeline.mapping import Map, Names, Transform
from seqfeed.pipeline.reading import FileSource
from seqfeed.pipeline.run import Run
from seqfeed.pipeline.settle import loaded
from seqfeed.pipeline.sources import Slices
from seqfeed.pipeline.stage import Stage, Unary, by_position
from seqfeed.records import store
from seqfeed.records.files import File, PathLike
from seqfeed.records.framing import Damage
from seqfeed.workers import Once

_NAME_IN_A_FOLDER = "_seqfeed.cache"  # Reading a folder passes over such names.


@dataclass(frozen=True, eq=False)
class DiskCache(Unary):
    """Its state is the number of elements delivered. It is built whole when it is first needed."""

    name = "cache"
    by_value = False
    freezes = True
    replays = True
    path: Path
    version: str | int | None
    _file: Once[CacheFile] = field(default_factory=Once, init=False)

    @staticmethod
    def at(source: Stage, path: PathLike, version: str | int | None) -> DiskCache:
        if not isinstance(version, str | int | None):
            raise TypeError(f"version must be a string or an integer, not {version!r}")
        if source.endless:
            raise ValueError("an endless dataset cannot be cached: cache before repeat()")
        file = File.at(path)
        if not file.is_local or not file.path:
            raise ValueError(f"a cache is memory-mapped, so it needs a local path: {file.path!r}")
        target = Path(file.location).resolve()
        if target.is_dir() or file.path.endswith(os.sep):
            target /= _NAME_IN_A_FOLDER
        if any(isinstance(each, DiskCache) and each.path == target for each in source.walk()):
            raise ValueError(f"an earlier stage is already cached in {target}; choose another path")
        stage = DiskCache(source, target, version)
        stage._spare_a_users_file()
        return stage

    def arguments(self) -> dict[str, Any]:
        return {"on_disk": True, "version": self.version}

    def stream(self, run: Run, state: State) -> Stream:
        _findings(self._opened(run)).report(run)
        yield from by_position(self, run, state)

    def yields_batches(self, run: Run) -> bool:
        file = self._file.value
        return self.batched or (file is not None and _findings(file).batches)

    def size(self, run: Run) -> int:
        return self._opened(run).size

    @property
    def addressable(self) -> bool:
        return True

    def indexed(self, by_value: bool) -> Stage:
        return self

    def fetch(self, run: Run, positions: Ints) -> Block:
        file = self._opened(run)
        _findings(file).report(run)
        return Refs(file, positions)

    def _opened(self, run: Run) -> CacheFile:
        def open_or_build() -> CacheFile:
            key = saved.digest(list(filter(None, map(_facts, self.walk()))), 32)
            load, build = partial(self._load, key), partial(self._build, run, key)
            return store.open_or_build(self.path, load, build)

        return self._file.get(open_or_build)

    def _load(self, key: str) -> CacheFile | None:
        self._spare_a_users_file()
        return CacheFile.open(self.path, key)

    def _build(self, run: Run, key: str, stream: BinaryIO) -> None:
        # Whoever happens to build it, and for whatever purpose, must store the same.
        alone = run.but(shared=False, replayed=False, repeatable=False, branch=0, parent=0)
        epoch = FirstEpoch(self.source, alone.but(strict=False, access="single"))
        with tempfile.TemporaryFile(dir=self.path.parent, prefix=".") as scratch:
            writer = CacheWriter(scratch)
            for chunk in epoch:
                if chunk.error:
                    raise chunk.error
                confirm_elements(run.session, loaded(chunk))
                writer.add(loaded(chunk))
            skipped, batches = epoch.findings()
            footer = {"key": key, "skipped": list(map(dataclasses.asdict, skipped))}
            writer.finish(stream, footer | ({"batches": True} if batches else {}))
        self._spare_a_users_file()

    def _spare_a_users_file(self) -> None:
        if is_foreign(self.path):
            cause = "this is not a seqfeed cache, so it is left alone. Choose another path"
            raise FileExistsError(errno.EEXIST, cause, str(self.path))


def _findings(file: CacheFile) -> Findings:
    skipped = [Damage(**damage) for damage in file.footer.get("skipped", ())]
    return Findings(skipped, bool(file.footer.get("batches")))


def _facts(stage: Stage) -> list[Any]:
    """Return all that can be seen of what one stage does to the elements.

    It is more than a saved state compares: a stale cache would go on giving wrong values silently.
    """
    facts: list[Any] = [stage.name, repr(stage.arguments())] if stage.name else []
    if isinstance(stage, FileSource):
        return facts + [file.fingerprint() for file in stage.files]
    if not stage.inputs:
        facts += stage.identities()
    if isinstance(stage, Slices):
        for path, column in nest.walk(stage.shelf.block.columns()):
            values = getattr(column, "flat_values", column)
            objects = hasattr(values, "flat") and values.dtype == object
            facts += [repr((path, column.dtype, column.shape)), objects and repr(values.tolist())]
    if isinstance(stage, Distribute):
        facts += [stage.rank, stage.world_size, stage.remainder]
    if isinstance(stage, Map):
        facts.append(_sorted(stage.fixed))
        facts += [_sorted(stage.ragged)] if stage.ragged else []
    if isinstance(stage, Transform):
        facts += [_own_function(function) for _, function in sorted(stage.functions.items())]
    return facts


def _sorted(names: Names) -> str | list[str]:
    return repr(names) if isinstance(names, bool) else sorted(map(repr, names))


def _own_function(function: Any) -> list[str] | None:
    """Identify a tokenizer, a vocabulary or the like, whose `repr` covers all that it holds."""
    owner = getattr(function, "__self__", function)
    if not type(owner).__module__.startswith("seqfeed.features."):
        return None
    return [repr(owner), getattr(function, "__name__", "")]
