"""take, skip and shard, whose parts keep their elements whatever reorders before them.

A part is cut from the first epoch's order, and in later epochs is shuffled within itself. A `take`
is a part only if a `skip` further along is made from the same order. Otherwise it is a new sample.
So is a filter on the numbers of `enumerate`, unless another such filter is made.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from seqfeed.arrays.blocks import Block
from seqfeed.arrays.offsets import Ints
from seqfeed.pipeline.engine.chunks import State, Stream
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.seeds import Seed
from seqfeed.pipeline.engine.stage import Stage, Unary
from seqfeed.pipeline.fingerprint.digest import Unfingerprintable, fingerprint
from seqfeed.pipeline.stages import take_skip_repeat
from seqfeed.pipeline.stages.combine import Zip
from seqfeed.pipeline.stages.shuffle import Buffer
from seqfeed.tf._data import functions
from seqfeed.tf._data.passes import Pass, Turns, forgives
from seqfeed.tf._data.plan import Plan
from seqfeed.tf._data.tensor_sources import Range
from seqfeed.tf._tensors.graph import state as tracing_state

#: The buffer of a part whose elements are not those that the user gave a buffer size for.
SLOTS = 1024
_ANY_SEED = Seed(0, given=True)


class Route(NamedTuple):
    """The cuts that lead to a dataset."""

    skipped: int = 0
    others: tuple[Any, ...] = ()

    def goes_beyond(self, other: Route) -> bool:
        return self.skipped > other.skipped and self.others[: len(other.others)] == other.others


@dataclass(eq=False)
class Cuts:
    """What all the datasets that are built on one reordering have cut from it."""

    turns: Turns = field(default_factory=Turns)  #: Of the reordering itself.
    passes: dict[Route, Turns] = field(default_factory=dict)
    skips: set[Route] = field(default_factory=set)
    filters: set[Route] = field(default_factory=set)
    sampled: set[Route] = field(default_factory=set)  #: Cuts that have run in a later order.


class Order(NamedTuple):
    """A stage whose order may differ between passes or processes."""

    cuts: Cuts
    records: int | None  #: That its buffer holds, or None for all. With 0 it does not reshuffle.
    seed: Seed | None = None  #: None if the seeds are those of datasets that it opens.
    choices: int = -1  #: How many stages up to it go by value.


def choices(stage: Stage) -> int:
    return sum(each.by_value for each in stage.walk())


@dataclass(frozen=True, eq=False)
class _Cut(take_skip_repeat.Subset):
    _orders: tuple[Order, ...] = field(kw_only=True)
    _route: Route = field(kw_only=True)
    _in_pass: bool = field(kw_only=True)

    @property
    def replays(self) -> bool:  # type: ignore[override]
        return self.holds and any(order.records != 0 for order in self._orders)

    @property
    def holds(self) -> bool:
        return True

    def facts(self) -> object:
        return self.settings(), self.holds

    def held(self, run: Run) -> Run:
        # Shards are made in several processes, which can only agree on a seed that none has drawn.
        seeds = [s.draws for s in self.source.walk() if s.reorders and s.draws]
        pinned = {
            seed: number if isinstance(self, Shard) else run.session.seeds.get(seed, seed.value)
            for number, seed in enumerate(seeds)
            if not seed.given and not self._in_pass
        }
        if any(order.seed is None for order in self._orders):
            run = run.but(entropy=0, branch=0)
        elif run.held is None and self._in_pass:
            run = run.but(branch=run.parent)  # The same for all the parts of this dataset.
        return Pass.of(run, held=0, pinned=pinned)

    def stream(self, run: Run, state: State) -> Stream:
        cuts = self._orders[0].cuts
        if not self.holds or run.session.version == 1:  # Such a position is in the epoch's order.
            later = run.epoch or (isinstance(run, Pass) and run.renews and cuts.turns.taken)
            if run.held is None and later and not self.holds:
                cuts.sampled.add(self._route)
            return super().stream(run, state)
        turn = cuts.passes.setdefault(self._route, Turns()).next(run).epoch
        turn = turn if run.held is None else run.held
        moving = [order for order in self._orders if order.records != 0]
        seed = next((order.seed for order in moving if order.seed), _ANY_SEED)
        if not moving or not (turn or (isinstance(self, Shard) and not seed.given)):
            return super().stream(self.held(run), state)
        # Functions wait until the elements leave the buffer, unless their errors decide the count.
        part = _Part(self, self.held(run if forgives(run) else run.but(defer=True)))
        shuffled = Buffer(part, self._slots(moving), seed=seed)
        return Pass.of(run, held=turn, pinned={}).pull(shuffled, state)

    def _slots(self, moving: list[Order]) -> int | None:
        own = choices(self.source)
        records = [order.records if order.choices == own else SLOTS for order in moving]
        return None if None in records else max(16, max(filter(None, records)) // self.fanout)

    def fetch(self, run: Run, positions: Ints) -> Block:
        holds = self.holds and run.session.version > 1
        return super().fetch(self.held(run) if holds else run, positions)


@dataclass(frozen=True, eq=False)
class _Part(Unary):
    run: Run

    def stream(self, run: Run, state: State) -> Stream:
        assert isinstance(self.source, _Cut)
        held = self.run.but(access=run.access, replayed=run.replayed)
        return super(_Cut, self.source).stream(held, state)


@dataclass(frozen=True, eq=False)
class Take(_Cut, take_skip_repeat.Take):
    @property
    def holds(self) -> bool:
        before = self._route._replace(others=self._route.others[:-1])
        return all(
            any(skip.goes_beyond(before) for skip in list(order.cuts.skips))
            for order in self._orders
        )


@dataclass(frozen=True, eq=False)
class Skip(_Cut, take_skip_repeat.Skip):
    pass


@dataclass(frozen=True, eq=False)
class Shard(_Cut, take_skip_repeat.Shard):
    pass


@dataclass(frozen=True, eq=False)
class _Filtered(_Cut, take_skip_repeat.Skip):
    """All that a filter on positions has kept."""

    name = ""

    @property
    def holds(self) -> bool:
        return all(len(order.cuts.filters) > 1 for order in self._orders)


def _cut(plan: Plan, kind: Any, route: Route, *arguments: int) -> Plan:
    in_pass = tracing_state.chance is not None
    stage = kind(plan.stage, *arguments, _orders=plan.orders, _route=route, _in_pass=in_pass)
    return plan.then(stage, route=route)


def _moves(plan: Plan) -> bool:
    return bool(plan.orders) and not plan.stage.endless


def _refuse_late(plan: Plan, earlier: set[Route], first: str, second: str) -> None:
    if earlier & plan.orders[0].cuts.sampled and any(o.records != 0 for o in plan.orders):
        raise ValueError(
            f"{first} has already given elements of a reshuffled order, which {second} would give "
            "too. Make both parts before iterating over either, or shuffle with "
            "reshuffle_each_iteration=False."
        )


def filtered(plan: Plan, predicate: Any) -> Plan:
    result, zipped = functions.filtered(plan, predicate), plan.stage
    if not (
        _moves(plan)
        and isinstance(result.stage, functions.Filter)
        and isinstance(zipped, Zip)
        and isinstance(zipped.sources[0], Range)
        and result.stage.runner.traced.reads_first_argument
    ):
        return result
    try:  # One filter that is made again, as in a loop over epochs, is not a second part.
        route = Route(others=(fingerprint(result.stage.runner),))
    except Unfingerprintable:
        route = Route(others=(id(getattr(predicate, "__code__", predicate)),))
    others = plan.orders[0].cuts.filters - {route}
    _refuse_late(plan, others, "a filter on the numbers of enumerate", "this one")
    for order in plan.orders:
        order.cuts.filters.add(route)
    return _cut(result, _Filtered, route, 0)


def take(plan: Plan, count: int) -> Plan:
    if not _moves(plan):
        return plan.then(take_skip_repeat.Take(plan.stage, count))
    skipped, others = plan.route or Route()
    return _cut(plan, Take, Route(skipped, (*others, count)), count)


def skip(plan: Plan, count: int) -> Plan:
    if not _moves(plan) or not count:
        return plan.then(take_skip_repeat.Skip(plan.stage, count))
    skipped, others = plan.route or Route()
    route = Route(skipped + count, others)
    _refuse_late(plan, {Route(skipped, (*others, count))}, f"take({count})", f"skip({count})")
    for order in plan.orders:
        order.cuts.skips.add(route)
    return _cut(plan, Skip, route, count)


def shard(plan: Plan, count: int, index: int) -> Plan:
    if not _moves(plan) or count == 1:
        return plan.then(take_skip_repeat.Shard(plan.stage, count, index))
    skipped, others = plan.route or Route()
    return _cut(plan, Shard, Route(skipped, (*others, (count, index))), count, index)
