"""Batches of elements with similar lengths, in TensorFlow's order."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import wraps
from typing import Any

import numpy as np

from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.blocks import Block, Items, LoadedBlock
from seqfeed.arrays.offsets import Ints
from seqfeed.pipeline.engine.chunks import State, Stream
from seqfeed.pipeline.engine.lazy_blocks import Collate, Grouped, concat, weave
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.stage import Unary
from seqfeed.tf._data import batches
from seqfeed.tf._data.blocks import each_leaf
from seqfeed.tf._data.functions import Runner, noted, scalar_runner
from seqfeed.tf._data.passes import replayed
from seqfeed.tf._data.plan import INFINITE, UNKNOWN, Plan, UnseenSpec, whole
from seqfeed.tf._tensors.columns import conformed
from seqfeed.tf._tensors.convert import tensor
from seqfeed.tf._tensors.dtypes import int64
from seqfeed.tf.dtypes import cast
from seqfeed.tf.errors import InternalError, InvalidArgumentError


class _BeyondBoundaries(InvalidArgumentError, InternalError):  # type: ignore[misc, valid-type]
    """TensorFlow reports this wrong argument as an internal error."""


@dataclass(frozen=True, eq=False)
class Buckets(Unary):
    """A batch leaves when its bucket is full; at the end the rest follow, bucket by bucket."""

    name = "bucket_by_sequence_length"
    replays = True
    joins = True
    length: Runner
    boundaries: tuple[int, ...]
    sizes: tuple[int, ...]
    collators: tuple[Collate, ...]  #: One for each bucket that may be used.
    drop_remainder: bool

    def arguments(self) -> dict[str, Any]:
        sizes = {"boundaries": list(self.boundaries), "sizes": list(self.sizes)}
        return sizes | {"drop_remainder": self.drop_remainder}

    @property
    def batched(self) -> bool:
        return True

    @property
    def fanout(self) -> int:
        return self.source.fanout * max(self.sizes)

    def stream(self, run: Run, state: State) -> Stream:
        return replayed(self._batches(run), run, state)

    def _batches(self, run: Run) -> Iterator[Block | Exception]:
        held: Block = Items([])
        keys = np.empty(0, np.int64)
        for found in self._keyed(run.but(defer=False)):
            if isinstance(found, Exception):
                yield found
                continue
            pool, keys = concat([held, found[0]]), np.concatenate([keys, found[1]])
            full, rest = [], []
            for bucket, size in enumerate(self.sizes):
                rows = np.flatnonzero(keys == bucket)
                end = len(rows) - len(rows) % size
                full += [(bucket, group) for group in rows[:end].reshape(-1, size)]
                rest.append(rows[end:])
            held = pool
            if full:
                yield self._grouped(pool, sorted(full, key=lambda pair: pair[1][-1]))
                staying = np.concatenate(rest)
                held, keys = pool.take(staying), keys[staying]
        if len(keys) and not self.drop_remainder:
            yield self._grouped(held, [(b, np.flatnonzero(keys == b)) for b in np.unique(keys)])

    def _keyed(self, run: Run) -> Iterator[tuple[LoadedBlock, Ints] | Exception]:
        for found in self.length.beside(self.source, run):
            if isinstance(found, Exception):
                yield found
                continue
            block, lengths = found
            keys, start = np.searchsorted(self.boundaries, lengths, "right"), 0
            for stop in [*np.flatnonzero(keys >= len(self.collators)).tolist(), len(keys)]:
                if start < stop:
                    yield block.slice(start, stop), keys[start:stop]
                if stop < len(keys):
                    yield _BeyondBoundaries(
                        "with pad_to_bucket_boundary, every length must be less than the "
                        f"last boundary, {self.boundaries[-1]}, but one is {lengths[stop]}"
                    )
                start = stop + 1

    def _grouped(self, pool: Block, groups: list[tuple[Any, Ints]]) -> Block:
        collators = [self.collators[bucket] for bucket, _ in groups]
        kinds = list(dict.fromkeys(collators))
        blocks: list[Block] = []
        for kind in kinds:
            own = [rows for (_, rows), c in zip(groups, collators, strict=True) if c is kind]
            bounds = offset_math.from_lengths(list(map(len, own)))
            blocks.append(Grouped(pool.take(np.concatenate(own)), bounds, kind))
        return weave(blocks, np.array(list(map(kinds.index, collators))))


def bucketed(
    plan: Plan,
    length_of: Any,
    boundaries: Any,
    sizes: Any,
    shapes: Any,
    values: Any,
    to_boundary: bool,
    no_padding: bool,
    drop_remainder: bool,
) -> Plan:
    boundaries = tuple(whole("a boundary", boundary) for boundary in boundaries)
    sizes = tuple(whole("a batch size", size, 1) for size in sizes)
    if len(sizes) != len(boundaries) + 1:
        raise ValueError(
            f"{len(boundaries)} boundaries need {len(boundaries) + 1} batch sizes, not {len(sizes)}"
        )
    if list(boundaries) != sorted(boundaries):
        raise ValueError(f"bucket_boundaries must rise, but are {list(boundaries)}")
    if isinstance(plan.spec, UnseenSpec):
        return plan
    collators: list[Collate]
    if no_padding:
        spec = batches.batch_spec_of(plan.spec, None)
        collators = [batches.stacking(plan.spec, spec)] * len(sizes)
    else:
        shapes, fills = batches.shapes_and_fills(plan.spec, shapes, values)
        collator, spec = batches.padding(plan.spec, shapes, fills, None)
        collators = [collator] * len(sizes)
        if to_boundary:
            collators = [_to_width(plan.spec, shapes, fills, b - 1, spec) for b in boundaries]

    @wraps(length_of, updated=())
    def length(*element: Any) -> Any:
        return cast(tensor(length_of(*element)), int64)

    runner = scalar_runner(plan, length, int64, "element_length_func")
    stage = Buckets(plan.stage, runner, boundaries, sizes, tuple(collators), bool(drop_remainder))
    notes = noted(plan, "bucket_by_sequence_length", length_of, runner.traced)
    return plan.then(
        stage, spec=spec, size=INFINITE if plan.size == INFINITE else UNKNOWN, notes=notes
    )


def _to_width(spec: Any, shapes: Any, fills: Any, width: int, common: Any) -> Collate:
    """Return what pads every open size to `width`, giving the columns of the spec `common`."""
    fixed = each_leaf(lambda shape: [width if size is None else size for size in shape], shapes)
    collator, own = batches.padding(spec, fixed, fills, None)

    def maker(make: Any, narrow: Any, wide: Any) -> Any:
        return lambda column, bounds: conformed(make(column, bounds=bounds), narrow, wide)

    return batches.Collator(spec, each_leaf(maker, collator.makers, own, common))
