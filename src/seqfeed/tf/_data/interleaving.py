"""A dataset for each element: interleave and flat_map."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import partial, wraps
from typing import Any, ClassVar

import numpy as np

from seqfeed import _kernel
from seqfeed.pipeline.engine.chunks import State, Stream
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.seeds import Purpose, Seed
from seqfeed.pipeline.engine.stage import Stage
from seqfeed.pipeline.stages.interleave import Interleave
from seqfeed.tf import nest
from seqfeed.tf._data import parts
from seqfeed.tf._data.blocks import widened
from seqfeed.tf._data.drawing import DRAWS, Seeds
from seqfeed.tf._data.functions import Runner, arguments, noted, result_spec, trace
from seqfeed.tf._data.passes import Eager, Turns
from seqfeed.tf._data.plan import (
    AUTOTUNE,
    UNKNOWN,
    DatasetSpec,
    Plan,
    check_parallelism,
    common_spec,
    plan_of,
    whole,
)
from seqfeed.tf._tensors.chance import Chance, note, using
from seqfeed.tf._tensors.graph import state
from seqfeed.tf._tracing.results import loose
from seqfeed.workers import default_threads


@dataclass(frozen=True, eq=False, kw_only=True)
class Opening(Interleave):
    """An interleave whose datasets draw anew in each pass. `seed` is set if its function draws."""

    #: How its function is run, if not as the trace says.
    how: ClassVar[str] = ""
    seed: Seed | None
    nested: bool = field(default_factory=lambda: state.chance is not None, compare=False)
    _turns: Turns = field(default_factory=Turns)

    @property
    def draws(self) -> Seed | None:
        return self.seed

    def stream(self, run: Run, state: State) -> Stream:
        if not self.nested and (turned := self._turns.next(run)) is not run:
            # The stages that it opens count their own passes from 0.
            run = (
                turned.but(parent=_kernel.draw(run.parent, turned.epoch))
                if turned.epoch
                else turned
            )
        return self.opened(run, state)

    def opened(self, run: Run, state: State) -> Stream:
        return super().stream(run, state)


@dataclass(frozen=True, eq=False)
class _Opener:
    runner: Runner
    spec: Any
    seeds: Seeds

    def __fingerprint__(self) -> object:
        return self.runner, self.seeds.shared

    def __call__(self, element: Any, run: Run) -> Stage:
        # What it draws may choose the elements, and so is held along with the order.
        key = np.array([run.key(self.seeds.shared, Purpose.PERMUTATION) ^ run.branch], np.uint64)
        salt = partial(run.key, self.seeds.own, Purpose.PERMUTATION)

        def call() -> Any:
            return using(Chance(key, salt), self.runner.traced.run_one, arguments(element))

        inner = plan_of(self.runner.within(run).watch(call))
        if inner.spec != self.spec:
            common_spec([inner.spec, self.spec])
        return widened(inner.stage, inner.spec, self.spec)


def cycle_for(cycle_length: Any, parallel_calls: Any) -> int:
    """Return the cycle length. Left open, it follows the number of cores, as in TensorFlow."""
    calls = check_parallelism("num_parallel_calls", parallel_calls)
    if check_parallelism("cycle_length", cycle_length) not in (None, AUTOTUNE):
        return whole("cycle_length", cycle_length)
    cores = default_threads()
    return math.ceil(0.66 * cores) if calls == AUTOTUNE else min(calls or cores, cores)


def interleaved(
    plan: Plan, function: Any, cycle: int, block: int, name: str, kind: Any = Opening
) -> Plan:
    """`kind` is a stage that may call the function less often. It is used if that cannot show."""

    @wraps(function, updated=())
    def make(*values: Any) -> Any:
        result = function(*values)
        if any(order.records != 0 for order in plan_of(result).orders):
            note("reshuffles")
        return result

    if not callable(function):
        raise TypeError(f"a function is needed, not {function!r}")
    traced = trace(make, arguments(plan.spec))
    tried, found = traced.specs is None, result_spec(traced, plan)
    spec = found.element_spec if isinstance(found, DatasetSpec) else found
    if tried:  # Other elements may give datasets with other sizes.
        spec = nest.map_structure(loose, spec)
    seeds = Seeds.of(function, traced.facts)
    opener = _Opener(Runner.of(traced, plan.spec), spec, seeds)
    seed = seeds.own if traced.facts & DRAWS else None
    kind = Opening if traced.facts or tried else kind
    stage = kind(Eager(plan.stage, plan.spec), opener, cycle, block, seed=seed)
    order = parts.Order(parts.Cuts(stage._turns), parts.SLOTS * ("reshuffles" in traced.facts))
    notes = noted(plan, name, function, traced, stage.how)
    return plan.then(stage, spec=spec, size=UNKNOWN, notes=notes, orders=(*plan.orders, order))
