"""Parts of a dataset that never overlap and never change."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from seqfeed import _kernel
from seqfeed.arrays import convert, nest
from seqfeed.arrays.blocks import Columns, Items, LoadedBlock
from seqfeed.arrays.offsets import Ints
from seqfeed.arrays.ragged import Ragged
from seqfeed.arrays.strings import Strings
from seqfeed.errors import SchemaError
from seqfeed.pipeline.engine.chunks import Chunk, State, Stream
from seqfeed.pipeline.engine.first_failure import whole_blocks
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.scheduler import load_in_order, loaded
from seqfeed.pipeline.engine.seeds import Purpose, Seed
from seqfeed.pipeline.engine.stage import Rule, Stage, Wanted, spans
from seqfeed.pipeline.stages import content_hashes, record_hashes
from seqfeed.pipeline.stages.content_hashes import Hashes
from seqfeed.pipeline.stages.content_index import hashes_of
from seqfeed.pipeline.stages.known_positions import Chosen, Known
from seqfeed.pipeline.stages.map import Caller, Choose, no_such_column
from seqfeed.pipeline.stages.take_skip_repeat import counting

Key: TypeAlias = str | Sequence[str] | Callable[..., Any]
By: TypeAlias = Literal["content", "position", "typed"]
Flags: TypeAlias = NDArray[np.bool_]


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
    rule: Rule

    def holds(self, hashes: Hashes) -> Flags:
        values = to_53_bits(hashes)
        return (self.low <= values) & (values < self.high)

    def salt(self, purpose: Purpose, depth: int) -> int:
        """`depth` counts earlier splits, whose hashes a part of a part must not reuse."""
        return _kernel.draw(_kernel.draw(self.seed, int(purpose)), depth)

    def arguments(self) -> dict[str, Any]:
        part = [round(self.low / 2**53, 9), round(self.high / 2**53, 9)]
        return {"part": part, "seed": self.seed}


@dataclass(frozen=True, eq=False)
class Split(Known):
    """A split without a key. Its state is [the source's elements seen, the source's state].

    By position, its source always runs as in epoch 0.
    """

    name = "split"
    part: Part
    #: What its source's elements bring along of the records behind them; see record_hashes.py.
    carried: record_hashes.Carried | None = None

    @property
    def picks(self) -> bool:  # type: ignore[override]
        return self.carried != "positions"  # A later split must not put hashes in their place.

    @property
    def rule(self) -> Rule:
        return self.part.rule

    def _hashes(self, block: LoadedBlock) -> Hashes:
        return (record_hashes.carried if self.carried else content_hashes.of_elements)(block)

    def steady(self, run: Run) -> Run:
        """Return a run in which even the datasets that are opened on the way have one order."""
        return run.but(epoch=0, held=None, branch=0, entropy=self.part.seed)

    def arguments(self) -> dict[str, Any]:
        carries = self.carried and self.rule.by_content
        return self.part.arguments() | ({"carried": self.carried} if carries else {})

    @property
    def addressable(self) -> bool:
        return self.source.addressable and not (self.rule.by_content and self.source.is_random)

    def size(self, run: Run) -> int | None:
        return super().size(run) if self.addressable or not self.rule.by_content else None

    def _holds(self, numbers: Ints | Hashes) -> Flags:
        by_content = self.rule.by_content and self.carried != "positions"
        purpose = Purpose.SPLIT_BY_CONTENT if by_content else Purpose.SPLIT_BY_POSITION
        salt = self.part.salt(purpose, sum(isinstance(s, Split) for s in self.source.walk()))
        return self.part.holds(_kernel.draw_each(salt, numbers.view(np.int64)))

    def find_kept(self, run: Run) -> Ints:
        if self.rule.by_content:
            numbers: Iterable[Ints | Hashes] = hashes_of(self.source, run, self._hashes)
        else:
            numbers = spans(0, self.source.known_size(run))
        return np.flatnonzero(np.concatenate([np.empty(0, bool), *map(self._holds, numbers)]))

    @property
    def _looks(self) -> bool:
        # Only stored elements are sure to keep their positions, and need not be looked at again.
        source = self.source.back_to(lambda stage: not stage.transparent)
        stored = self.addressable and (source.freezes or not source.inputs)
        return self.rule.by_content and not stored

    def stream(self, run: Run, state: State) -> Stream:
        return self._looking(run, state) if self._looks else super().stream(self.steady(run), state)

    def kept_among(self, run: Run, first: int, chunk: Chunk) -> Ints:
        if self.rule.by_content:
            return super().kept_among(run, first, chunk)
        return np.flatnonzero(self._holds(np.arange(first, first + chunk.size)))

    def _looking(self, run: Run, state: State) -> Stream:
        (seen, inner), run, total = state or (0, None), run.but(defer=False), 0
        for chunk in load_in_order(run.pull(self.source, inner), run):
            if chunk.error:
                yield chunk
                continue
            hashes = self._hashes(loaded(chunk))
            if len(kept := np.flatnonzero(self._holds(hashes))):
                yield chunk.wrap(partial(counting, seen)).select(kept)
            seen, total = seen + chunk.size, (total + int(hashes.sum())) % 2**64
        # A source may grow, and a sample of it may differ. But the same elements must be the same.
        if state is None and not self.source.is_random:
            earlier, self.rule.contents = self.rule.contents, (seen, total)
            if earlier and earlier[0] == seen and earlier[1] != total:
                raise SchemaError(
                    "the elements before split() hold other values in each pass, so they change "
                    'sides. Give the split a key, or by="position", or change them after it.'
                )

    def needs(self, wanted: Wanted) -> Wanted | None:
        return None if self.rule.by_content else wanted


@dataclass(frozen=True, eq=False)
class SplitByKey(Choose):
    name = "split"
    part: Part
    key: tuple[str, ...] | Caller

    @property
    def rule(self) -> Rule:
        return self.part.rule

    def arguments(self) -> dict[str, Any]:
        return {**self.part.arguments(), "key": "..." if callable(self.key) else list(self.key)}

    @property
    def step(self) -> int:
        return 1 if callable(self.key) else 1 << 16

    def needs(self, wanted: Wanted) -> Wanted | None:
        return None if callable(self.key) else (*wanted, *self.key)

    def test(self, run: Run, block: LoadedBlock) -> tuple[Any, Exception | None]:
        flags, error = whole_blocks(self._flags, block)
        return flags.columns() if len(flags) else [], error

    def _flags(self, block: LoadedBlock) -> LoadedBlock:
        if not callable(self.key) and not isinstance(block, Items):
            hashes = self._hashes(self._key_of(block.columns()), len(block))
        else:
            hashes = content_hashes.like_with_like(
                list(map(self._key_of, block.elements())), self._hashes
            )
        return Columns(self.part.holds(hashes), len(block))

    def _key_of(self, tree: nest.Nest) -> tuple[Any, ...]:
        if callable(self.key):
            return tuple(nest.leaves(convert.as_element(self.key(tree))))
        found = {name: leaf for path, leaf in nest.walk(tree) for name in nest.own_names(path)}
        if missing := [name for name in self.key if name not in found]:
            raise no_such_column(missing[0], tree)
        return tuple(found[name] for name in self.key)

    def _hashes(self, keys: tuple[Any, ...], count: int) -> Hashes:
        depth = sum(bool(s.rule) and not isinstance(s, Split) for s in self.source.walk())
        salt = self.part.salt(Purpose.SPLIT_BY_KEY, depth)
        hashed = content_hashes.of_values if self.rule.by_content else _of_typed_values
        hashes, *others = (hashed(salt, _single(column, count)) for column in keys)
        for other in others:
            hashes = _kernel.draw_each(salt, hashes.view(np.int64)) ^ other
        return hashes

    def indexed(self, by_value: bool) -> Stage:
        return Chosen.of(self, by_value)


def _single(column: Any, count: int) -> Any:
    if isinstance(column, Ragged) and (column.lengths == 1).all():
        column = column.values
    is_number = isinstance(column, np.ndarray) and column.dtype.kind in "iubf"
    if (is_number or isinstance(column, Strings)) and column.size == count:
        return column
    raise SchemaError(
        "the key of a split must be exactly one number or string in every element. If it is "
        "missing from some, read it as sf.Fixed with a default, or pass a function as the key."
    )


def _of_typed_values(salt: int, column: Any) -> Hashes:
    if isinstance(column, Strings):
        return _kernel.hash_each(salt, column.data, column.offsets)
    values = column.reshape(-1)
    if values.dtype.kind == "f":  # Adding zero makes one key of 0.0 and -0.0.
        values = (values.astype(np.float64) + 0.0).view(np.int64)
    return _kernel.draw_each(salt, values.astype(np.int64))


def split(
    source: Stage, fractions: Sequence[float], key: Key | None, seed: int, by: By | None
) -> list[Stage]:
    """Return the stages of the parts that `Dataset.split` describes."""
    if isinstance(fractions, int | float):
        raise TypeError(f"give a fraction for each part, such as [0.9, 0.1], not only {fractions}")
    fractions = [float(fraction) for fraction in fractions]
    if not fractions or min(fractions) < 0 or not math.isclose(sum(fractions), 1, abs_tol=1e-6):
        raise ValueError(f"fractions must not be negative and must add up to 1, unlike {fractions}")
    if seed is None:
        raise TypeError("a split needs a seed, or its parts would differ among runs")
    if by not in (None, "content", other := "position" if key is None else "typed"):
        having = "without" if key is None else "with"
        raise ValueError(f"{having} a key, by must be 'content' or {other!r}, not {by!r}")
    rule = Rule(by_content=by != other)
    parts = [Part(Seed.of(seed).value, *cut, rule) for cut in pairwise(thresholds(fractions))]
    if key is None:
        return [_at_the_source(source, part, by) for part in parts]
    if source.batched:
        raise ValueError("split by key before batching")
    names = Caller(key) if callable(key) else (key,) if isinstance(key, str) else tuple(key)
    if not names:
        raise ValueError("key must name at least one column")
    return [SplitByKey(source, part, names) for part in parts]


def _at_the_source(stage: Stage, part: Part, by: By | None) -> Stage:
    if stage.elementwise or stage.keeps_elements or (stage.overlaps and by != "position"):
        return stage.with_inputs([_at_the_source(stage.inputs[0], part, by)])
    earlier = list(stage.walk())
    if any(each.repeats for each in earlier):
        raise ValueError(
            "split before repeat(), or copies of an element would land in several parts"
        )
    if by is None and record_hashes.loses_positions(stage):
        return Split(record_hashes.carrying(stage, "positions"), part, "positions")
    if by is None:
        in_memory = all((s.in_memory or s.inputs) and not s.opens_datasets for s in earlier)
        # A record's windows have positions of their own, and only its content keeps them together.
        overlap = any(each.overlaps for each in earlier)
        part.rule.by_content = not in_memory or stage.is_random or overlap
    if not part.rule.by_content:
        return Split(stage, part)
    # What such a stage makes of a record depends on the epoch, or on the records around it.
    for each in (s for source in record_hashes.sources_of(stage) for s in source.walk()):
        if each.joins or (each.draws and not each.reorders):
            raise ValueError(
                f"split before {each.name}(), or a record could change sides. To split the "
                'elements as they come in the first epoch, pass by="position".'
            )
    if record_hashes.yields_records(stage):
        return Split(stage.widened(), part)  # What is selected later must not decide a side.
    return Split(record_hashes.carrying(stage, "content"), part, "content")
