"""Counting passes.

The count lives with the stages that draw, separately for each recipe that is built on them. So a
dataset that is derived anew inside the loop over epochs goes on counting, while a pass over another
recipe, such as validation, leaves the count alone.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from seqfeed.pipeline.engine.run import Session
from seqfeed.pipeline.engine.seeds import Seed, entropy
from seqfeed.pipeline.engine.stage import Stage


def drawn_seeds(stage: Stage) -> list[Seed]:
    """Return the seeds in a recipe that the user did not give."""
    seeds = (each.draws for each in stage.walk())
    return list(dict.fromkeys(seed for seed in seeds if seed and not seed.given))


@dataclass(eq=False)
class Progress:
    """The mutable part of a dataset."""

    epoch: int = 0  #: That the next pass runs.
    entropy: int = field(default_factory=entropy)
    #: Where recipes begin that have this one's code, but new function objects.
    family: Progress | None = None

    def count(self, epoch: int) -> None:
        """Note that this epoch has been run."""
        self.epoch = max(self.epoch, epoch + 1)
        if family := self.family:
            family.entropy = self.entropy
            family.count(epoch)

    def session(self, stage: Stage, threads: int, recover: bool = False) -> Session:
        session = Session(threads, recover=recover)
        session.seeds = {seed: seed.value for seed in drawn_seeds(stage)}
        session.entropy = self.entropy
        return session


def progress_of(stage: Stage) -> Progress:
    """Return the progress that all datasets and loaders with this recipe share."""
    stages = list(stage.walk())
    key = tuple(map(_sketch, stages))
    keepers = [s for s in stages if s.draws] or [s for s in stages if s.opens_datasets] or [stage]
    known = [keeper.progress[key] for keeper in keepers if key in keeper.progress]
    shared = max(known, key=lambda progress: progress.epoch, default=None) or Progress()
    for keeper in keepers:
        keeper.progress[key] = shared
    # Two functions with one code may be a lambda that is made again in each epoch, or the filters
    # of training and validation from one factory. So a new one goes on from the furthest of its
    # family, and from there counts for itself.
    later = stages[stages.index(keepers[-1]) + 1 :]
    callers = [each for each in later if any(map(callable, _settings(each)))]
    if not callers:
        return shared
    own = callers[-1].progress.get(key)
    if own is None or own.family is not shared:
        own = callers[-1].progress[key] = replace(shared, family=shared)
    return own


def _settings(stage: Stage) -> Iterator[Any]:
    for value in stage.settings().values():
        yield from value.values() if isinstance(value, Mapping) else [value]


def _sketch(stage: Stage) -> Hashable:
    """Return what is cheap to tell a stage by, and equal if it is made again by the same code."""
    plain = [_code(v) for v in _settings(stage) if callable(v) or isinstance(v, int | str)]
    return type(stage).__name__, repr(stage.arguments()), *plain


def _code(value: Any) -> Hashable:
    if not callable(value):
        return repr(value)
    while inner := getattr(value, "__wrapped__", None):
        value = inner
    code = getattr(getattr(value, "func", value), "__code__", None)
    return (code.co_filename, hash(code)) if code else type(value).__qualname__
