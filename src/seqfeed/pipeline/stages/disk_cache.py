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

from seqfeed.arrays.blocks import Block
from seqfeed.arrays.offsets import Ints
from seqfeed.pipeline.engine import files_read
from seqfeed.pipeline.engine.chunks import State, Stream
from seqfeed.pipeline.engine.column_layouts import confirm_elements
from seqfeed.pipeline.engine.lazy_blocks import Refs
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.scheduler import loaded
from seqfeed.pipeline.engine.stage import Stage, Unary, by_position
from seqfeed.pipeline.fingerprint.digest import Unfingerprintable, fingerprint
from seqfeed.pipeline.stages.cache import Findings, FirstEpoch
from seqfeed.pipeline.stages.cache_file import CacheFile, CacheWriter, is_foreign
from seqfeed.records.framing import Damage
from seqfeed.storage import cache_folder, urls
from seqfeed.storage.files import File, PathLike
from seqfeed.workers import Once

_NAME_IN_A_FOLDER = "_seqfeed.cache"  # Reading a folder passes over such names.


@dataclass(frozen=True, eq=False)
class DiskCache(Unary):
    """Its state is the number of elements delivered. It is built whole when it is first needed."""

    name = "cache"
    by_value = False
    freezes = True
    replays = True
    path: Path = field(compare=False)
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
            key = self._key()
            load, build = partial(self._load, key), partial(self._build, run, key)
            return cache_folder.open_or_build(self.path, load, build)

        file = self._file.get(open_or_build)
        files_read.note(file.footer["read"])  # A later cache that is being built depends on them.
        return file

    def _key(self) -> str:
        try:
            return fingerprint(self, lenient=self.version is not None)
        except Unfingerprintable as error:
            raise self._needs_version(str(error)) from None

    def _needs_version(self, cause: str) -> ValueError:
        return ValueError(
            f"the cache {self.path} cannot tell when it is out of date: {cause}. Pass version=, "
            "and change that whenever the elements would change."
        )

    def _load(self, key: str) -> CacheFile | None:
        self._spare_a_users_file()
        file = CacheFile.open(self.path, key)
        read = file.footer.get("read") if file else None
        if not (file and isinstance(read, list) and all(isinstance(path, str) for path in read)):
            return None
        return (
            file if file.footer.get("stamps") == files_read.stamps(read, self.path.name) else None
        )

    def _build(self, run: Run, key: str, stream: BinaryIO) -> None:
        # Whoever happens to build it, and for whatever purpose, must store the same.
        alone = run.but(shared=False, replayed=False, repeatable=False, branch=0, parent=0)
        epoch = FirstEpoch(self.source, alone.but(strict=False, access="single"))
        with tempfile.TemporaryFile(dir=self.path.parent, prefix=".") as scratch:
            writer = CacheWriter(scratch)
            with files_read.listening() as paths:
                for chunk in epoch:
                    if chunk.error:
                        raise chunk.error
                    confirm_elements(run.session, loaded(chunk))
                    writer.add(loaded(chunk))
            read = sorted(paths)
            if self.version is None and (url := next(filter(urls.is_url, read), None)):
                raise self._needs_version(f"one of its functions opens {url}")
            skipped, batches = epoch.findings()
            footer = {"key": key, "skipped": list(map(dataclasses.asdict, skipped))}
            footer |= {"read": read, "stamps": files_read.stamps(read, self.path.name)}
            # A function may fill a memo or count its calls, and is no other function for that.
            footer["key_after"] = self._key()
            writer.finish(stream, footer | ({"batches": True} if batches else {}))
        self._spare_a_users_file()

    def _spare_a_users_file(self) -> None:
        if is_foreign(self.path):
            cause = "this is not a seqfeed cache, so it is left alone. Choose another path"
            raise FileExistsError(errno.EEXIST, cause, str(self.path))


def _findings(file: CacheFile) -> Findings:
    skipped = [Damage(**damage) for damage in file.footer.get("skipped", ())]
    return Findings(skipped, bool(file.footer.get("batches")))
