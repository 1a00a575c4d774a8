"""Keeping a dataset's elements in memory."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from seqfeed.arrays.blocks import Block, LoadedBlock, join_loaded
from seqfeed.arrays.offsets import Ints
from seqfeed.pipeline.engine.chunks import Chunk, State, Stream
from seqfeed.pipeline.engine.lazy_blocks import Refs
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.scheduler import load_in_order, loaded
from seqfeed.pipeline.engine.stage import Stage, Unary, by_position
from seqfeed.pipeline.stages.memory_sources import BlockStore
from seqfeed.records.framing import Damage
from seqfeed.workers import Once


class Findings(NamedTuple):
    """What the pass that filled a cache learned, and later passes cannot learn from the source."""

    skipped: list[Damage]
    batches: bool

    def report(self, run: Run) -> None:
        for damage in self.skipped:
            run.session.skip(damage, None)


class FirstEpoch:
    """All that a cache keeps. That is epoch 0, whenever and in whichever process it fills."""

    def __init__(self, source: Stage, run: Run) -> None:
        self._source, self._run = source, run.but(epoch=0, held=None, defer=False)
        self._known = set(run.session.skipped)

    def __iter__(self) -> Iterator[Chunk]:
        return load_in_order(self._run.pull(self._source, None), self._run)

    def findings(self) -> Findings:
        # Other branches of the pipeline note damage in the same session, and each range only once.
        stages, skipped = list(self._source.walk()), dict(self._run.session.skipped)
        paths = {file.path for s in stages for file in s.files_read}
        opens_others = any(stage.opens_datasets for stage in stages)
        own = [
            damage
            for place, damage in skipped.items()
            if damage.path in paths or (opens_others and place not in self._known)
        ]
        return Findings(own, self._source.yields_batches(self._run))


class _Kept(NamedTuple):
    shelf: BlockStore
    findings: Findings


@dataclass(frozen=True, eq=False)
class Cache(Unary):
    """Its state is the number of elements delivered. An unfinished pass is thrown away."""

    name = "cache"
    by_value = False
    freezes = True
    replays = True
    fills_on_need: bool = field(default=False, compare=False)
    #: What its origins hold for a later split. Such elements are kept apart from the plain ones.
    carries: str = field(default="", compare=False)
    _shelves: dict[tuple[object, ...], Once[_Kept]] = field(default_factory=dict)

    def _shelf(self, run: Run) -> Once[_Kept]:
        # A loaded state replaces the seeds that were drawn, and with them the order.
        seeds = (stage.draws for stage in self.source.walk())
        key = tuple(run.session.seeds.get(s, s.value) for s in seeds if s)
        return self._shelves.setdefault((self.carries, *key), Once())

    def stream(self, run: Run, state: State) -> Stream:
        if self._shelf(run).value is not None or self.fills_on_need:
            self._filled(run).findings.report(run)
            yield from by_position(self, run, state)
            return
        blocks: list[LoadedBlock] = []
        count, unwanted, whole = 0, state or 0, True
        for chunk in (epoch := FirstEpoch(self.source, run)):
            blocks.append(loaded(chunk))
            if chunk.error:
                whole = False
                yield chunk
            elif unwanted < count + chunk.size:
                rows = np.arange(max(0, unwanted - count), chunk.size)
                yield Chunk.counted(blocks[-1].copy(rows), max(unwanted, count))
            count += chunk.size
        if whole:
            self._shelf(run).get(lambda: _Kept(BlockStore(join_loaded(blocks)), epoch.findings()))

    def _filled(self, run: Run) -> _Kept:
        def fill() -> _Kept:
            blocks = []
            for chunk in (epoch := FirstEpoch(self.source, run)):
                if chunk.error:
                    raise chunk.error
                blocks.append(loaded(chunk))
            return _Kept(BlockStore(join_loaded(blocks)), epoch.findings())

        return self._shelf(run).get(fill)

    def size(self, run: Run) -> int | None:
        if self._shelf(run).value is not None or self.fills_on_need:
            return len(self._filled(run).shelf.block)
        return self.source.size(run)

    def yields_batches(self, run: Run) -> bool:
        kept = self._shelf(run).value
        return kept.findings.batches if kept else self.source.yields_batches(run)

    def indexed(self, by_value: bool) -> Stage:
        return replace(self, fills_on_need=not self.endless)

    @property
    def addressable(self) -> bool:
        return self.fills_on_need

    def fetch(self, run: Run, positions: Ints) -> Block:
        shelf, findings = self._filled(run)
        findings.report(run)
        return Refs(shelf, positions)
