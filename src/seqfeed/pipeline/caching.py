"""Keeping a dataset's elements in memory."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from seqfeed.arrays.blocks import Block, LoadedBlock, join_loaded
from seqfeed.arrays.offsets import Ints
from seqfeed.pipeline.chunks import Chunk, State, Stream
from seqfeed.pipeline.lazy import Refs
from seqfeed.pipeline.run import Run, Seed
from seqfeed.pipeline.settle import loaded, settle
from seqfeed.pipeline.sources import Shelf
from seqfeed.pipeline.stage import Stage, Unary, by_position
from seqfeed.workers import Once


def first_epoch(source: Stage, run: Run) -> Iterator[Chunk]:
    """Yield all that a cache keeps. That is epoch 0, whenever and in whichever process it fills."""
    run = run.but(epoch=0, defer=False)
    return settle(run.pull(source, None), run)


@dataclass(frozen=True, eq=False)
class Cache(Unary):
    """Its state is the number of elements delivered. An unfinished pass is thrown away."""

    name = "cache"
    fills_on_need: bool = False
    _shelves: dict[tuple[int, ...], Once[Shelf]] = field(default_factory=dict)

    def _shelf(self, run: Run) -> Once[Shelf]:
        # A loaded state replaces the seeds that were drawn, and with them the order.
        seeds = (getattr(stage, "seed", None) for stage in self.source.walk())
        key = tuple(run.session.seeds.get(s, s.value) for s in seeds if isinstance(s, Seed))
        return self._shelves.setdefault(key, Once())

    def stream(self, run: Run, state: State) -> Stream:
        if self._shelf(run).value is not None or self.fills_on_need:
            yield from by_position(self, run, state)
            return
        blocks: list[LoadedBlock] = []
        count, unwanted, whole = 0, state or 0, True
        for chunk in first_epoch(self.source, run):
            blocks.append(loaded(chunk))
            if chunk.error:
                whole = False
                yield chunk
            elif unwanted < count + chunk.size:
                rows = np.arange(max(0, unwanted - count), chunk.size)
                yield Chunk.counted(blocks[-1].copy(rows), max(unwanted, count))
            count += chunk.size
        if whole:
            self._shelf(run).get(lambda: Shelf(join_loaded(blocks)))

    def _filled(self, run: Run) -> Shelf:
        def fill() -> Shelf:
            blocks = []
            for chunk in first_epoch(self.source, run):
                if chunk.error:
                    raise chunk.error
                blocks.append(loaded(chunk))
            return Shelf(join_loaded(blocks))

        return self._shelf(run).get(fill)

    def size(self, run: Run) -> int | None:
        if self._shelf(run).value is not None or self.fills_on_need:
            return len(self._filled(run).block)
        return self.source.size(run)

    def indexed(self, by_value: bool) -> Stage:
        return replace(self, fills_on_need=not self.endless)

    @property
    def addressable(self) -> bool:
        return self.fills_on_need

    def fetch(self, run: Run, positions: Ints) -> Block:
        return Refs(self._filled(run), positions)
