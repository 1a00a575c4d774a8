"""Stages that draw random numbers for each element."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from seqfeed import _kernel
from seqfeed.arrays.blocks import Block
from seqfeed.arrays.offsets import Ints
from seqfeed.pipeline.engine.chunks import Chunk, State, Stream
from seqfeed.pipeline.engine.lazy_blocks import Deferred
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.seeds import Purpose
from seqfeed.pipeline.engine.stage import Seeded
from seqfeed.pipeline.stages.map import Apply, Map


@dataclass(frozen=True, eq=False, kw_only=True)
class Drawing(Seeded, Apply):
    """Its function gets a block and a uint64 key for each element, to draw that one's numbers from.

    A key follows from the seed, the epoch and the element's number, which counts the elements of
    all ranks. The state is [that count, the source's state].
    """

    transparent = False

    @property
    def elementwise(self) -> bool:  # type: ignore[override]
        return self.reshuffle  # An element keeps its draws only if it keeps its number.

    def keyed(self, run: Run, block: Block, numbers: Ints) -> Block:
        """Return what becomes of the elements with these numbers, without loading them."""
        # Neither a later stage with the same seed nor another dataset of a flat_map draws alike.
        depth = sum(isinstance(stage, Drawing) for stage in self.source.walk())
        key = self.key(run, Purpose.ELEMENTS)
        keys = _kernel.draw_each(_kernel.draw(_kernel.draw(key, depth), run.parent), numbers)
        return Deferred(block, *self.function(run), keys)

    def applied(self, run: Run, state: State) -> Stream:
        count, inner = state or (0, None)
        rank, width = next((s.share for s in self.source.walk() if s.share), (0, 1))
        for chunk in run.pull(self.source, inner):
            if chunk.error:
                yield chunk
                continue
            block = self.keyed(run, chunk.block, count + rank + width * np.arange(chunk.size))
            yield Chunk(block, chunk.marks.wrap(partial(_numbered, count, width)))
            count += width * chunk.size

    def fetch(self, run: Run, positions: Ints) -> Block:
        return self.keyed(run, self.source.fetch(run, positions), positions)


def _numbered(before: int, width: int, count: int, state: State) -> State:
    return [before + width * count, state]


@dataclass(frozen=True, eq=False)
class RandomMap(Drawing, Map):
    name = "random_map"

    def caller(self, run: Run) -> Callable[..., Any]:
        call = super().caller(run)
        return lambda element, key: call(element, np.random.default_rng(key))
