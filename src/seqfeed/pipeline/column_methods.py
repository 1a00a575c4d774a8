"""The methods of `Dataset` that turn records into training examples, a block at a time.

A function gets a dict of columns and must treat each row alone. It runs on the pass's threads,
unless it has an attribute `thread_safe = False`. `columns=None` means all the sequences.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from typing import Any, Literal, Self, TypeAlias

from seqfeed.arguments import one_of, whole, whole_or_none
from seqfeed.pipeline.engine.leaks import mover
from seqfeed.pipeline.engine.seeds import Seed
from seqfeed.pipeline.engine.stage import Stage
from seqfeed.pipeline.stages.batch import Batch, Unbatch
from seqfeed.pipeline.stages.map import Caller

Names: TypeAlias = str | Iterable[Any] | None
Function: TypeAlias = Callable[[dict[Any, Any]], Any]


class ColumnMethods:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage.arranged()

    def assign(self, /, **functions: Function) -> Self:
        """Add or replace columns, in order, before or after batching.

        >>> import seqfeed as sf
        >>> rows = sf.from_slices({"ids": [[7, 8, 9]]})
        >>> rows.assign(x=lambda c: c["ids"][:, :-1], y=lambda c: c["ids"][:, 1:])[0]
        {'ids': array([7, 8, 9]), 'x': array([7, 8]), 'y': array([8, 9])}
        """
        from seqfeed.pipeline.stages.assign import Assign

        checked = {name: Caller(function).function for name, function in functions.items()}
        return type(self)(Assign(self._stage, checked))

    def where(self, function: Function) -> Self:
        """Keep the rows for which the function returns true."""
        from seqfeed.pipeline.stages.assign import Where

        return type(self)(Where(self._stage, Caller(function).function))

    def select(self, *names: Any) -> Self:
        """Keep these columns. Those that no stage needs are not decoded."""
        from seqfeed.pipeline.stages.assign import Select

        if len(names) == 1 and isinstance(names[0], list):
            names = tuple(names[0])
        if not (names := tuple(dict.fromkeys(names))):
            raise TypeError("select needs the name of at least one column")
        return type(self)(Select(self._stage.narrowed(names), names))

    def filter_steps(self, function: Function, *, columns: Names = None) -> Self:
        """Keep the steps at which the function returns true."""
        from seqfeed.pipeline.stages.steps import FilterSteps

        predicate = Caller(function).function
        return type(self)(FilterSteps(self._stage, predicate, columns=_chosen(columns)))

    def slice_steps(
        self, start: int | None = None, stop: int | None = None, *, columns: Names = None
    ) -> Self:
        """Keep the same slice of each sequence, as Python would take it."""
        from seqfeed.pipeline.stages.steps import SliceSteps

        start, stop = (None if bound is None else operator.index(bound) for bound in (start, stop))
        return type(self)(SliceSteps(self._stage, start, stop, columns=_chosen(columns)))

    def crop(
        self, length: int, *, columns: Names = None, seed: int | None = None, reshuffle: bool = True
    ) -> Self:
        """Keep a run of `length` steps from a uniform start. A shorter row stays whole."""
        from seqfeed.pipeline.stages.steps import Crop

        length, chance = whole("length", length, 1), self._chance("crop", seed, reshuffle)
        return type(self)(Crop(self._stage, length, columns=_chosen(columns), **chance))

    def windows(
        self,
        length: int,
        *,
        stride: int = 1,
        min_length: int | None = None,
        anchor: Literal["end", "start"] = "end",
        columns: Names = None,
    ) -> Self:
        """Replace each record by its windows of up to `length` steps, the earliest first.

        They end at the last step and every `stride` steps before it, or with `anchor="start"`
        begin likewise. Those under `min_length`, by default `length`, are left out.

        >>> import seqfeed as sf
        >>> sf.from_slices({"x": [[1, 2, 3, 4]]}).windows(3, min_length=2).batch(9)[0]
        {'x': Ragged([[1, 2], [1, 2, 3], [2, 3, 4]])}
        """
        from seqfeed.pipeline.stages.windows import Windows

        length, stride = whole("length", length, 1), whole("stride", stride, 1)
        if (least := whole_or_none("min_length", min_length, 1) or length) > length:
            raise ValueError(f"min_length must not exceed length, {length}, but is {least}")
        anchor = one_of("anchor", anchor, "end", "start")
        return type(self)(Windows(self._stage, length, stride, least, anchor, _chosen(columns)))

    def mask_steps(
        self,
        column: str,
        rate: float,
        *,
        mask_id: int,
        random: float = 0.0,
        unchanged: float = 0.0,
        size: int | None = None,
        low: int = 0,
        never: Iterable[int] = (),
        seed: int | None = None,
        reshuffle: bool = True,
    ) -> Self:
        """Replace each step by `mask_id` with probability `rate`, and add `<column>_labels`.

        The labels are the original ids at those steps, and -100 elsewhere and as padding. Of those
        steps, the share `random` gets an id in `[low, size)` instead, and the share `unchanged`
        keeps its own; BERT has 0.1 of each. Steps whose id is in `never` are not chosen.
        """
        from seqfeed.pipeline.stages.sample import MaskSteps

        if not (0 <= rate <= 1 and min(random, unchanged) >= 0 and random + unchanged <= 1):
            raise ValueError("rate, random, unchanged and the sum of those two must be from 0 to 1")
        if random and size is None:
            raise TypeError("random= needs size=, below which its ids are drawn")
        shares = float(rate), operator.index(mask_id), float(random), float(unchanged)
        ids = whole("low", low), whole_or_none("size", size, low + 1)
        spared, chance = tuple(sorted(map(int, never))), self._chance("mask_steps", seed, reshuffle)
        return type(self)(MaskSteps(self._stage, column, *shares, *ids, spared, **chance))

    def sample_negatives(
        self,
        name: str,
        *,
        like: str,
        size: int,
        count: int = 1,
        low: int = 0,
        exclude: Names = None,
        weights: Any = None,
        seed: int | None = None,
        reshuffle: bool = True,
    ) -> Self:
        """Add `count` ids in `[low, size)` for each value of `like`. Several make a further axis.

        None is among the row's ids in the column or columns `exclude`. They are drawn
        independently, alike or in proportion to `weights[id]`.
        """
        from seqfeed.pipeline.stages.sample import SampleNegatives, running_weights

        low, size, count = whole("low", low), whole("size", size, low + 1), whole("count", count, 1)
        ids = low, size, count, _chosen(exclude or None) or (), running_weights(weights, low, size)
        chance = self._chance("sample_negatives", seed, reshuffle)
        return type(self)(SampleNegatives(self._stage, name, like, *ids, **chance))

    def join(self, table: Any, on: str, *, default: Any = None, key: str | None = None) -> Self:
        """Add a table's columns for the key in column `on`, or for each of its steps.

        `table` is a dataset or what `from_slices` takes, and is read now. Its keys are in its
        column `key`, by default also `on`. An unknown key is an error without a `default`: a dict
        by column, or one value for the columns of its kind, while the others get 0 or nothing.
        """
        from seqfeed.pipeline.stages.join import Join
        from seqfeed.pipeline.stages.memory_sources import as_columns

        if isinstance(table, ColumnMethods):
            rows = Unbatch(table._stage) if table._stage.batched else table._stage
            table = next(iter(type(table)(Batch(rows, 2**62))), {})  # type: ignore[call-overload]
        if not isinstance(columns := as_columns(table), dict):
            raise TypeError("the table of a join needs columns with names")
        return type(self)(Join.of(self._stage, columns, on, on if key is None else key, default))

    def _chance(self, name: str, seed: int | None, reshuffle: bool) -> dict[str, Any]:
        if not reshuffle and (moving := mover(self._stage)):
            raise ValueError(
                f"after {moving.name}() an element cannot be given the same draws in every epoch: "
                f"call {name}(reshuffle=False) before {moving.name}()"
            )
        return {"seed": Seed.of(seed), "reshuffle": bool(reshuffle)}


def _chosen(names: Names) -> tuple[Any, ...] | None:
    chosen = None if names is None else (names,) if isinstance(names, str) else tuple(names)
    if chosen == ():
        raise ValueError("columns must name at least one column")
    return chosen
