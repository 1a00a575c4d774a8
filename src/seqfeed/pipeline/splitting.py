"""Parts of a dataset that never overlap and never change."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from seqfeed import _kernel
from seqfeed.arrays import convert, nest
from seqfeed.arrays.blocks import Block, Columns, Items, LoadedBlock
from seqfeed.arrays.offsets import Ints
from seqfeed.arrays.ragged import Ragged
from seqfeed.arrays.strings import Strings
from seqfeed.errors import SchemaError
from seqfeed.pipeline import layouts
from seqfeed.pipeline.chance import Purpose, Seed
from seqfeed.pipeline.chunks import State, Stream
from seqfeed.pipeline.lazy import whole_blocks
from seqfeed.pipeline.mapping import Caller, Choose, no_such_column
from seqfeed.pipeline.run import Run
from seqfeed.pipeline.selecting import Repeat, Subset, counting
from seqfeed.pipeline.settle import loaded, settle
from seqfeed.pipeline.shuffling import Reorder
from seqfeed.pipeline.stage import Stage, by_position, spans
from seqfeed.workers import Once

Hashes: TypeAlias = NDArray[np.uint64]
Key: TypeAlias = str | Sequence[str] | Callable[..., Any]


def thresholds(weights: Sequence[float]) -> list[int]:
    """Divide the numbers of 53 bits in proportion to the weights, exactly on any machine."""
    sums = [Fraction(0), *accumulate(Fraction(float(weight)) for weight in weights)]
    return [int(2**53 * part / sums[-1]) for part in sums]


def to_53_bits(hashes: Hashes) -> Ints:
    return (hashes >> np.uint64(11)).view(np.int64)


@dataclass(frozen=True)
class Part:
    """The hashes that belong to one part."""

    seed: int
    low: int
    high: int

    def holds(self, hashes: Hashes) -> NDArray[np.bool_]:
        values = to_53_bits(hashes)
        return (self.low <= values) & (values < self.high)

    def arguments(self) -> dict[str, Any]:
        return {
            "part": [round(self.low / 2**53, 9), round(self.high / 2**53, 9)],
            "seed": self.seed,
        }


@dataclass(frozen=True, eq=False)
class _Split(Subset):
    name = "split"
    by_value = True
    part: Part
    _kept: Once[Ints] = field(default_factory=Once, init=False)

    def find_kept(self, run: Run) -> Ints:
        raise NotImplementedError

    def kept_before(self, run: Run, positions: Any) -> Any:
        return np.searchsorted(self._kept.get(partial(self.find_kept, run)), positions)

    def in_source(self, run: Run, positions: Ints) -> Ints:
        return self._kept.get(partial(self.find_kept, run))[positions]

    def fetch(self, run: Run, positions: Ints) -> Block:
        return super().fetch(run.but(epoch=0), positions)


@dataclass(frozen=True, eq=False)
class SplitByPosition(_Split):
    """Its source always runs as in epoch 0, so that a position always means the same element.

    Its state is [the source's elements seen, the source's state].
    """

    def arguments(self) -> dict[str, Any]:
        return self.part.arguments()

    def _holds(self, positions: Ints) -> NDArray[np.bool_]:
        depth = sum(isinstance(stage, SplitByPosition) for stage in self.source.walk())
        key = _kernel.draw(_kernel.draw(self.part.seed, Purpose.SPLIT_BY_POSITION), depth)
        return self.part.holds(_kernel.draw_each(key, positions))

    def find_kept(self, run: Run) -> Ints:
        kept = [part[self._holds(part)] for part in spans(0, self.source.known_size(run))]
        return np.concatenate([np.empty(0, np.int64), *kept])

    def stream(self, run: Run, state: State) -> Stream:
        seen, inner = state or (0, None)
        steady = run.but(epoch=0, branch=0, entropy=self.part.seed)
        for chunk in steady.pull(self.source, inner):
            if chunk.error:
                yield chunk
            elif len(kept := np.flatnonzero(self._holds(np.arange(seen, seen + chunk.size)))):
                yield chunk.wrap(partial(counting, seen)).select(kept)
            seen += chunk.size


@dataclass(frozen=True, eq=False)
class SplitByKey(Choose):
    name = "split"
    part: Part
    key: tuple[str, ...] | Caller

    def arguments(self) -> dict[str, Any]:
        return {**self.part.arguments(), "key": "..." if callable(self.key) else list(self.key)}

    @property
    def step(self) -> int:
        return 1 if callable(self.key) else 1 << 16

    def test(self, block: LoadedBlock) -> tuple[Any, Exception | None]:
        flags, error = whole_blocks(self._flags, block)
        return flags.columns() if len(flags) else [], error

    def _flags(self, block: LoadedBlock) -> LoadedBlock:
        if not callable(self.key) and not isinstance(block, Items):
            return Columns(self._holds(self._key_of(block.columns())), len(block))
        # Like keys are hashed together, since one float in a list would make floats of them all.
        keys, flags = list(map(self._key_of, block.elements())), np.empty(len(block), bool)
        for rows in layouts.alike(tuple(map(layouts.of_value, key)) for key in keys):
            flags[rows] = self._holds(Items([keys[row] for row in rows]).columns())
        return Columns(flags, len(block))

    def _key_of(self, tree: nest.Nest) -> tuple[Any, ...]:
        if callable(self.key):
            return tuple(nest.leaves(convert.as_element(self.key(tree))))
        found = {path[-1]: leaf for path, leaf in nest.walk(tree) if path}
        if missing := [name for name in self.key if name not in found]:
            raise no_such_column(missing[0], tree)
        return tuple(found[name] for name in self.key)

    def _holds(self, keys: tuple[Any, ...]) -> NDArray[np.bool_]:
        # A part of a part must not reuse the hashes that chose it.
        depth = sum(isinstance(stage, SplitByKey | KeptByKey) for stage in self.source.walk())
        salt = _kernel.draw(_kernel.draw(self.part.seed, Purpose.SPLIT_BY_KEY), depth)
        hashes = _hashed(salt, keys[0])
        for column in keys[1:]:
            hashes = _kernel.draw_each(salt, hashes.view(np.int64)) ^ _hashed(salt, column)
        return self.part.holds(hashes)

    def indexed(self, by_value: bool) -> Stage:
        stage = replace(self, source=self.source.indexed(by_value))
        steady = not any(isinstance(earlier, Reorder) for earlier in stage.source.walk())
        if by_value and steady and stage.source.addressable:
            return KeptByKey(stage.source, self.part, stage)
        return stage


def _hashed(salt: int, column: Any) -> Hashes:
    if isinstance(column, Ragged) and (column.lengths == 1).all():
        column = column.values
    if isinstance(column, Strings) and column.size == len(column):
        return _kernel.hash_each(salt, column.data, column.offsets)
    if (
        isinstance(column, np.ndarray)
        and column.size == len(column)
        and column.dtype.kind in "iubf"
    ):
        values = column.reshape(-1)
        if values.dtype.kind == "f":  # Adding zero makes one key of 0.0 and -0.0.
            values = (values.astype(np.float64) + 0.0).view(np.int64)
        return _kernel.draw_each(salt, values.astype(np.int64))
    raise SchemaError(
        "the key of a split must be exactly one number or string in every element. If it is "
        "missing from some, read it as sf.Fixed with a default, or pass a function as the key."
    )


@dataclass(frozen=True, eq=False)
class KeptByKey(_Split):
    """A split by key whose positions are found by one pass, and are then known.

    Its state is the number of elements delivered.
    """

    chooser: SplitByKey

    def arguments(self) -> dict[str, Any]:
        return {**self.chooser.arguments(), "indexed": True}

    def find_kept(self, run: Run) -> Ints:
        flags, run = [np.empty(0, bool)], run.but(epoch=0, defer=False, strict=True)
        for chunk in settle(run.pull(self.source, None), run):
            found, error = self.chooser.test(loaded(chunk))
            if error := chunk.error or error:
                raise error
            flags.append(found)
        return np.flatnonzero(np.concatenate(flags))

    def stream(self, run: Run, state: State) -> Stream:
        return by_position(self, run, state)


def split(source: Stage, fractions: Sequence[float], key: Key | None, seed: int) -> list[Stage]:
    """Return the stages of the parts that `Dataset.split` describes."""
    if isinstance(fractions, int | float):
        raise TypeError(f"give a fraction for each part, such as [0.9, 0.1], not only {fractions}")
    fractions = [float(fraction) for fraction in fractions]
    if not fractions or min(fractions) < 0 or not math.isclose(sum(fractions), 1, abs_tol=1e-6):
        raise ValueError(f"fractions must not be negative and must add up to 1, unlike {fractions}")
    if seed is None:
        raise TypeError("a split needs a seed, or its parts would differ among runs")
    parts = [Part(Seed.of(seed).value, *bounds) for bounds in pairwise(thresholds(fractions))]
    if key is None:
        return [_at_the_source(source, part) for part in parts]
    if source.batched:
        raise ValueError("split by key before batching")
    names = Caller(key) if callable(key) else (key,) if isinstance(key, str) else tuple(key)
    if not names:
        raise ValueError("key must name at least one column")
    return [SplitByKey(source, part, names) for part in parts]


def _at_the_source(stage: Stage, part: Part) -> Stage:
    if stage.elementwise or isinstance(stage, Reorder | Repeat):
        return stage.with_inputs([_at_the_source(stage.inputs[0], part)])
    if any(isinstance(earlier, Repeat) for earlier in stage.walk()):
        raise ValueError(
            "split before repeat(), or copies of an element would land in several parts"
        )
    return SplitByPosition(stage, part)
