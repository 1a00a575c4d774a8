"""flat_map over windows, for all the windows of a block at once.

The function is called with datasets that have no elements, once for each key that it looks at. If
the stages that it adds only batch, zip, cut or map, they are applied to ranges of rows.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from types import FunctionType
from typing import Any

import numpy as np

from seqfeed import _kernel
from seqfeed.arrays.blocks import Block
from seqfeed.arrays.offsets import Ints, spans
from seqfeed.pipeline.engine.chunks import State, Stream
from seqfeed.pipeline.engine.lazy_blocks import Grouped, Zipped, weave
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.stage import Stage
from seqfeed.pipeline.fingerprint.variable_uses import uses
from seqfeed.pipeline.stages.combine import Zip
from seqfeed.pipeline.stages.interleave import Interleave
from seqfeed.pipeline.stages.memory_sources import BlockStore, Slices
from seqfeed.pipeline.stages.take_skip_repeat import Skip, Take
from seqfeed.tf import nest
from seqfeed.tf._data import interleaving, windows
from seqfeed.tf._data.batches import Batch
from seqfeed.tf._data.blocks import Rearrange, each_leaf
from seqfeed.tf._data.functions import Map
from seqfeed.tf._data.passes import Eager, forgives, replayed
from seqfeed.tf._data.plan import Plan, Unbuilt, dataset
from seqfeed.tf._data.windows import Windowing, Windows
from seqfeed.tf._tensors.convert import tensor
from seqfeed.tf._tensors.dtypes import int64


@dataclass(frozen=True, eq=False)
class _Rows(Unbuilt):
    """Stands for the rows of any window."""


def _fits(stage: Stage) -> bool:
    if type(stage) is Map:
        return stage.runner.traced.repeatable
    return type(stage) in (_Rows, Batch, Rearrange, Zip, Take, Skip)


def _part(given: Windows, skipped: Any, lengths: Ints) -> Windows:
    """Return so many rows of each window."""
    if lengths.sum() == len(given.rows):
        return given
    rows, bounds = spans(given.bounds[:-1] + skipped, lengths, 1)
    return Windows(given.rows.take(rows), bounds)


def _through(stage: Stage, given: Windows, run: Run) -> Windows:
    """Return what the stage makes of each window."""
    if not stage.inputs:
        return given
    first, *others = inputs = [_through(each, given, run) for each in stage.inputs]
    lengths = np.diff(first.bounds)
    if isinstance(stage, Map | Rearrange):
        return Windows(stage.apply(run, first.rows), first.bounds)
    if isinstance(stage, Take | Skip):
        head = np.minimum(lengths, stage.count)
        return (
            _part(first, 0, head) if isinstance(stage, Take) else _part(first, head, lengths - head)
        )
    if isinstance(stage, Batch):
        if stage.drop_remainder:
            run.session.dropped += int((lengths % stage.count).sum())
            first = _part(first, 0, lengths := lengths - lengths % stage.count)
        starts, bounds = spans(first.bounds[:-1], -(-lengths // stage.count), stage.count)
        cuts = np.append(starts, len(first.rows))
        return Windows(Grouped(first.rows, cuts, stage.collate(run)), bounds)
    lengths = np.min([lengths, *(np.diff(each.bounds) for each in others)], 0)
    inputs = [_part(each, 0, lengths) for each in inputs]
    return Windows(Zipped([each.rows for each in inputs]), inputs[0].bounds)


def _some(given: Windows, chosen: Ints) -> Windows:
    rows, bounds = spans(given.bounds[chosen], np.diff(given.bounds)[chosen], 1)
    return Windows(
        given.rows.take(rows), bounds, None if given.keys is None else given.keys[chosen]
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class _Flattening(interleaving.Opening):
    """Its state is the number of elements delivered, or an interleave's while it runs as one."""

    how = "run on whole blocks if it only batches, zips, cuts or maps, or else for each window"
    _spec: Any  #: Of the elements that hold the windows.
    _by_key: bool  #: The function looks at the key.

    def opened(self, run: Run, state: State) -> Stream:
        recipe = lru_cache(1024)(partial(self._recipe, run))
        if isinstance(state, list) or forgives(run) or not (self._by_key or recipe(0)):
            return super().opened(run, state)
        return replayed(self._blocks(run, recipe), run, state)

    @property
    def _windowing(self) -> Windowing:
        [stage] = self.source.inputs
        assert isinstance(stage, Windowing)
        return stage

    def _recipe(self, run: Run, key: int) -> Stage | None:
        """Return what the function makes of a window with this key, if that suits all windows."""
        spec = self._windowing.spec

        def leaf(own: Any, place: int) -> Any:
            return dataset(Plan(Rearrange(_Rows(), spec, lambda x: nest.flatten(x)[place]), own))

        if self._windowing.keyed:
            element = tensor(key, int64), dataset(Plan(_Rows(), spec))
        else:
            places = nest.pack_sequence_as(spec, list(range(len(nest.flatten(spec)))))
            element = each_leaf(leaf, spec, places)
        try:
            stage = self.open(element, run)
        except Exception:  # It needs a real window, or fails again with one.
            return None
        return stage if all(map(_fits, stage.walk())) else None

    def _blocks(self, run: Run, recipe: Callable[[int], Any]) -> Iterator[Block | Exception]:
        seen = 0
        for found in self._windowing.windows(run.but(defer=False)):
            run.check_halt()
            if isinstance(found, Exception):
                yield found
                continue
            count = len(found.bounds) - 1
            keys = found.keys if self._by_key and found.keys is not None else np.zeros(count, int)
            distinct, owners = np.unique(keys, return_inverse=True)
            stages = list(map(recipe, distinct.tolist()))
            if all(stages):
                yield from self._together(run, found, stages, owners)
            else:
                for at in range(count):
                    own = run.but(branch=_kernel.draw(run.branch, seen + at))
                    yield from self._alone(own, _some(found, np.array([at])))
            seen += count

    def _together(self, run: Run, found: Windows, stages: list[Stage], owners: Ints) -> list[Block]:
        counts, blocks = np.zeros(len(owners), np.int64), []
        for number, stage in enumerate(stages):
            chosen = np.flatnonzero(owners == number)
            made = _through(stage, found if len(stages) == 1 else _some(found, chosen), run)
            counts[chosen] = np.diff(made.bounds)
            if len(made.rows):
                blocks.append(made.rows)
                if stage.batched:
                    run.session.opened_batches.add(self)
        return blocks and [weave(blocks, np.repeat(owners, counts))]

    def _alone(self, run: Run, window: Windows) -> Iterator[Block | Exception]:
        elements = Slices(BlockStore(self._windowing.block(window).load().block))
        single = replace(self, source=Eager(elements, self._spec))
        for chunk in Interleave.stream(single, run, None):
            if single.yields_batches(run):
                run.session.opened_batches.add(self)
            yield chunk.error or chunk.block


def _reads_first_argument(function: Any) -> bool:
    if type(function) is not FunctionType or not function.__code__.co_argcount:
        return True
    return (False, function.__code__.co_varnames[0]) in uses(function.__code__)


def flat_map(plan: Plan, function: Any, name: str = "flat_map") -> Plan:
    kind: Any = interleaving.Opening
    if isinstance(plan.stage, Windowing):
        by_key = plan.stage.keyed and _reads_first_argument(function)
        kind = partial(_Flattening, _spec=plan.spec, _by_key=by_key)
    return interleaving.interleaved(plan, function, 1, 1, name, kind)


def group_by_window(plan: Plan, key_func: Any, reduce_func: Any, size: Any, size_func: Any) -> Plan:
    return flat_map(windows.by_key(plan, key_func, size, size_func), reduce_func, "group_by_window")
