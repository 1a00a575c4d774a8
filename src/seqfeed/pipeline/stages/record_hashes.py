"""Carrying each record's content hash to a split that cannot be moved to the records.

A split goes before the stages that treat each element alone, but not before `take`, `cache` or
`concatenate`. There the hash is taken at the source, and travels as a fourth column of the origins.
For data in memory, a row's position travels in place of a hash.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from seqfeed.arrays import origins
from seqfeed.arrays.blocks import Block, Columns, Items, Loaded, LoadedBlock
from seqfeed.arrays.offsets import Ints
from seqfeed.pipeline.engine.chunks import State, Stream
from seqfeed.pipeline.engine.lazy_blocks import Deferred, Zipped
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.stage import OneToOne, Stage, Wanted, by_position
from seqfeed.pipeline.stages import content_hashes
from seqfeed.pipeline.stages.cache import Cache
from seqfeed.pipeline.stages.content_hashes import Hashes
from seqfeed.pipeline.stages.disk_cache import DiskCache
from seqfeed.pipeline.stages.take_skip_repeat import Take

Carried: TypeAlias = Literal["content", "positions"]


def _is_passable(stage: Stage) -> bool:
    return stage.elementwise or stage.keeps_elements or stage.overlaps or stage.freezes


def _hands_on(stage: Stage) -> bool:
    """Tell whether each of its elements comes from one element of an input, with its origins."""
    return stage.picks or _is_passable(stage)


def sources_of(stage: Stage) -> Iterator[Stage]:
    """Yield the stages that make the records behind a stage's elements."""
    if not _hands_on(stage):
        yield stage
    for source in stage.inputs if _hands_on(stage) else ():
        yield from sources_of(source)


def yields_records(stage: Stage) -> bool:
    """Tell whether its elements are those records, neither decoded nor changed."""
    changes = stage.changes_elements or (stage.transparent and stage.name)
    return not _hands_on(stage) or (not changes and all(map(yields_records, stage.inputs)))


def loses_positions(stage: Stage) -> bool:
    """Tell whether rows in memory have moved, with only a cache or `take` in a split's way."""
    *later, first = reversed([*stage.walk()])
    passable = all(_is_passable(each) or isinstance(each, Take) for each in later)
    return first.in_memory and passable and any(each.by_value or each.draws for each in later)


def carrying(stage: Stage, what: Carried) -> Stage:
    """Return a stage with the same elements and states, whose blocks `carried` can be asked."""
    if isinstance(stage, _Hashing):
        return stage
    if what == "positions" and not stage.inputs:
        return _Numbering(stage)
    if what == "content" and yields_records(stage):
        return _Hashing(stage.widened(), _of_records)
    inputs = [carrying(each, what) for each in stage.inputs]
    if isinstance(stage, DiskCache):  # A file keeps no origins.
        path = stage.path.with_stem(f"{stage.path.stem}.{what}")
        stored = replace(stage, source=_Hashing(inputs[0], _to_elements), path=path)
        return _Hashing(stored, _from_elements)
    stage = stage.with_inputs(inputs)
    return replace(stage, carries=what) if isinstance(stage, Cache) else stage


def carried(block: LoadedBlock) -> Hashes:
    """Return the hashes of the records from which the elements were made."""
    assert block.origins is not None
    return np.ascontiguousarray(block.origins[:, 3]).view(np.uint64)


@dataclass(frozen=True, eq=False)
class _Hashing(OneToOne):
    function: Callable[[LoadedBlock], Loaded]

    def needs(self, wanted: Wanted) -> None:
        return None

    def apply(self, run: Run, block: Block) -> Block:
        return Deferred(block, self.function)


@dataclass(frozen=True, eq=False)
class _Numbering(OneToOne):
    def stream(self, run: Run, state: State) -> Stream:
        return by_position(self, run, state)

    def fetch(self, run: Run, positions: Ints) -> Block:
        return Deferred(self.source.fetch(run, positions), _numbered, None, positions.astype("u8"))


def _numbered(block: LoadedBlock, hashes: Hashes) -> Loaded:
    block, where = block.slice(0, len(block)), block.origins
    where = origins.make(len(block), origins.NO_FILE, -1) if where is None else where
    block.origins = np.column_stack([where[:, :3], hashes.view(np.int64)])
    return Loaded(block)


def _of_records(block: LoadedBlock) -> Loaded:
    return _numbered(block, content_hashes.of_elements(block))


def _to_elements(block: LoadedBlock) -> Loaded:
    return Zipped([block, Columns(carried(block).view(np.int64), len(block))]).load()


def _from_elements(block: LoadedBlock) -> Loaded:
    if not isinstance(block, Items):
        tree, hashes = block.columns()
        return _numbered(Columns(tree, len(block)), hashes)
    items, hashes = zip(*block.elements(), strict=True)
    shapes = {k[1:] if isinstance(k, tuple) else k: s for k, s in block.shapes.items()}
    return _numbered(Items(list(items), shapes), np.array(hashes, np.int64))
