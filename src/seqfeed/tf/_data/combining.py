"""Choosing elements by position, and datasets made of several. Sizes follow TensorFlow's rules."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, BinaryIO

from seqfeed.arrays import nest as native_nest
from seqfeed.arrays.blocks import Block
from seqfeed.errors import warn
from seqfeed.pipeline.engine.chunks import Feed, State, Stream
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.scheduler import load_in_order, loaded
from seqfeed.pipeline.engine.seeds import entropy
from seqfeed.pipeline.engine.stage import OneToOne, Stage
from seqfeed.pipeline.fingerprint.digest import Unfingerprintable, fingerprint
from seqfeed.pipeline.stages import combine, take_skip_repeat
from seqfeed.pipeline.stages.cache import Cache
from seqfeed.pipeline.stages.disk_cache import DiskCache
from seqfeed.tf import nest
from seqfeed.tf._data import parts
from seqfeed.tf._data.blocks import Rearrange, columns_of, widened
from seqfeed.tf._data.passes import Pass, Sample, Shuffle, Steady, replayed
from seqfeed.tf._data.plan import (
    INFINITE,
    UNKNOWN,
    Plan,
    common_spec,
    joined,
    plan_of,
    seed_for,
    tracing,
    whole,
)
from seqfeed.tf._io.failures import translating
from seqfeed.tf._io.files import path_text
from seqfeed.tf._tensors.dtypes import int64
from seqfeed.tf._tensors.layout import depth
from seqfeed.tf._tensors.specs import TensorSpec
from seqfeed.tf.errors import InvalidArgumentError, ShapeError

_UNCHECKED = "unchecked "
_CHOICE = TensorSpec([], int64)


def take(plan: Plan, count: Any) -> Plan:
    if (count := whole("count", count)) < 0:
        return plan
    size = count if plan.size == INFINITE else min(plan.size, count)
    return parts.take(plan, count)._replace(size=size)


def skip(plan: Plan, count: Any) -> Plan:
    if (count := whole("count", count)) < 0:
        return plan.then(take_skip_repeat.Take(plan.stage, 0), size=min(plan.size, 0))
    size = plan.size if plan.size < 0 else max(0, plan.size - count)
    return parts.skip(plan, count)._replace(size=size)


def shard(plan: Plan, num_shards: Any, index: Any) -> Plan:
    count, first = whole("num_shards", num_shards, 1), whole("index", index, 0)
    if first >= count and not tracing():
        raise ShapeError(f"index must be less than num_shards, {count}, but is {first}")
    size = plan.size if plan.size < 0 else len(range(first, plan.size, count))
    return parts.shard(plan, count, first)._replace(size=size)


def repeat(plan: Plan, count: Any) -> Plan:
    rounds = -1 if count is None else whole("count", count)
    if 0 in (rounds, plan.size):
        size = 0
    else:
        size = INFINITE if rounds < 0 else plan.size if plan.size < 0 else plan.size * rounds
    stage = take_skip_repeat.Repeat(plan.stage, None if rounds < 0 else rounds)
    return plan.then(stage, size=size, orders=() if stage.repeats else plan.orders)


def shuffle(plan: Plan, buffer_size: Any, seed: Any, reshuffle: Any) -> Plan:
    everything = whole("buffer_size", buffer_size) == UNKNOWN
    slots = None if everything else whole("buffer_size", buffer_size, 1)
    cuts, again = parts.Cuts(), reshuffle is None or bool(reshuffle)
    stage = Shuffle(plan.stage, slots, cuts.turns, seed=seed_for(seed), reshuffle=again)
    moves = again and 1 not in (slots, plan.size)
    records = (slots and slots * stage.fanout) if moves else 0
    order = parts.Order(cuts, records, stage.seed, parts.choices(stage))
    return plan.then(stage, orders=(*plan.orders, order))


def zipped(structure: Any) -> Plan:
    def as_tuples(value: Any) -> Any:
        if isinstance(value, list):
            raise TypeError("zip takes datasets in tuples and dicts, not in a list")
        return plan_of(value)

    plans = [as_tuples(leaf) for leaf in native_nest.leaves(structure)]
    if not plans:
        raise TypeError("zip needs at least one dataset")
    sizes = [plan.size for plan in plans if plan.size != INFINITE]
    specs = tuple(plan.spec for plan in plans)
    stage: Stage = combine.Zip(tuple(plan.stage for plan in plans))
    if type(structure) is not tuple or any(map(nest.is_nested, structure)):
        stage = Rearrange(stage, specs, partial(native_nest.rebuild, structure))
    return joined(plans, stage, native_nest.rebuild(structure, specs), min(sizes, default=INFINITE))


def _alike(datasets: Any) -> tuple[list[Plan], tuple[Stage, ...], Any]:
    plans = [plan_of(each) for each in datasets]
    if not plans:
        raise ValueError("at least one dataset is needed")
    spec = common_spec([plan.spec for plan in plans])
    return plans, tuple(widened(plan.stage, plan.spec, spec) for plan in plans), spec


def concatenate(first: Any, second: Any) -> Plan:
    plans, stages, spec = _alike([first, second])
    sizes = [plan.size for plan in plans]
    size = INFINITE if INFINITE in sizes else UNKNOWN if UNKNOWN in sizes else sum(sizes)
    return joined(plans, combine.Concatenate.of(list(stages)), spec, size)


def sample(datasets: Any, weights: Any, seed: Any, stop_on_empty: bool, changes: bool) -> Plan:
    plans, stages, spec = _alike(datasets)
    if hasattr(weights, "_plan"):
        raise NotImplementedError("seqfeed.tf does not support a dataset as `weights`")
    shares = (1.0,) * len(plans) if weights is None else tuple(map(float, weights))
    if len(shares) != len(plans) or not all(0 <= w < math.inf for w in shares) or not any(shares):
        raise ValueError("each dataset needs a weight of at least 0, and not all may be 0")
    used = [plan for plan, share in zip(plans, shares, strict=True) if share]
    size = INFINITE if all(plan.size == INFINITE for plan in used) else UNKNOWN
    cuts, until = parts.Cuts(), "first" if stop_on_empty else "all"
    stage = Sample(stages, shares, seed_for(seed), until, changes, cuts.turns)  # type: ignore[arg-type]
    order = parts.Order(cuts, parts.SLOTS * (changes or not stage.seed.given), stage.seed)
    plan = joined(plans, stage, spec, used[0].size if len(used) == 1 else size)
    return plan._replace(orders=(*plan.orders, order))


@dataclass(frozen=True, eq=False)
class _Choose(combine.Combine):
    """The last source names, for each element, the one of the others that gives it."""

    name = "choose_from_datasets"
    by_value = True
    replays = True
    stop_on_empty: bool

    def stream(self, run: Run, state: State) -> Stream:
        return replayed(self._chosen(run), run, state)

    def _chosen(self, run: Run) -> Iterator[Block | Exception]:
        feeds = [
            Feed(load_in_order(run.pull(stage, None), run), None) for stage in self.sources[:-1]
        ]
        ended: set[int] = set()
        # The choices are an order, however they are drawn.
        choosing = run if run.held is None else Pass.of(run, renews=False, epoch=run.held)
        for chunk in load_in_order(choosing.pull(self.sources[-1], None), run):
            if chunk.error:
                yield chunk.error
            for choice in columns_of(loaded(chunk), _CHOICE).tolist():
                if not 0 <= choice < len(feeds):
                    yield InvalidArgumentError(f"there is no dataset {choice} among {len(feeds)}")
                elif found := feeds[choice].pull(1):
                    yield found.error or found.block
                else:
                    ended.add(choice)
                    if self.stop_on_empty or len(ended) == len(feeds):
                        return


def choose(datasets: Any, choice_dataset: Any, stop_on_empty: bool) -> Plan:
    plans, stages, spec = _alike(datasets)
    choices = plan_of(choice_dataset)
    if choices.spec != _CHOICE:
        raise TypeError(f"choice_dataset must hold scalars of int64, not {choices.spec}")
    size = INFINITE if all(plan.size == INFINITE for plan in plans) else UNKNOWN
    plan = joined([*plans, choices], _Choose((*stages, choices.stage), stop_on_empty), spec, size)
    if seed := next((stage.draws for stage in choices.stage.walk() if stage.draws), None):
        return plan._replace(orders=(*plan.orders, parts.Order(parts.Cuts(), parts.SLOTS, seed)))
    return plan


class _DiskCache(DiskCache):
    """A tf program has no `version` to vouch for what cannot be checked, so that is built again."""

    def _key(self) -> str:
        try:
            return fingerprint(self)
        except Unfingerprintable as error:
            warn(f"the cache {self.path} is built anew in every run: {error}")
            return f"{_UNCHECKED}{entropy()}"

    def _build(self, run: Run, key: str, stream: BinaryIO) -> None:
        stage = replace(self, source=_Alike(self.source)) if key.startswith(_UNCHECKED) else self
        DiskCache._build(stage, run, key, stream)


@dataclass(frozen=True, eq=False)
class _Alike(OneToOne):
    """Its source gives the same in every run, as a cache that lasted would, or else an error."""

    def stream(self, run: Run, state: State) -> Stream:
        seeds = [stage.draws for stage in self.source.walk() if stage.draws]
        pinned = {seed: number for number, seed in enumerate(seeds) if not seed.given}
        return super().stream(Pass.of(run, pinned=pinned, entropy=0, repeatable=True), state)


def cache(plan: Plan, filename: Any) -> Plan:
    # A file holds columns of numbers and strings, but not tensors with several open sizes.
    storable = None not in map(depth, nest.flatten(plan.spec)) and not plan.stage.endless
    orders = tuple(order._replace(records=0) for order in plan.orders)
    plan = plan.then(Steady(plan.stage), orders=orders)
    if tracing() or not storable or not path_text(filename):
        return plan.then(Cache(plan.stage))
    with translating():
        found = DiskCache.at(plan.stage, path_text(filename), repr(plan.spec))
    return plan.then(_DiskCache(found.source, found.path, found.version))
