"""Subsets whose positions are found by one pass, and are then known."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from seqfeed.arrays import origins
from seqfeed.arrays.blocks import Block
from seqfeed.arrays.offsets import Ints
from seqfeed.pipeline.engine.chunks import State, Stream
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.scheduler import load_in_order, loaded
from seqfeed.pipeline.engine.stage import Rule, Stage, Wanted, by_position
from seqfeed.pipeline.stages.map import Choose
from seqfeed.pipeline.stages.take_skip_repeat import Subset
from seqfeed.workers import Once


@dataclass(frozen=True, eq=False)
class Known(Subset):
    """Its source runs as in epoch 0, so that a position always means the same element."""

    by_value = True
    _kept: dict[bool, Once[Ints]] = field(default_factory=dict, init=False)

    def find_kept(self, run: Run) -> Ints:
        raise NotImplementedError

    def kept(self, run: Run) -> Ints:
        once = self._kept.setdefault(bool(self.rule and self.rule.by_content), Once())
        return once.get(partial(self.find_kept, run.but(epoch=0, held=None)))

    def kept_before(self, run: Run, positions: Any) -> Any:
        return np.searchsorted(self.kept(run), positions)

    def in_source(self, run: Run, positions: Ints) -> Ints:
        return self.kept(run)[positions]

    def fetch(self, run: Run, positions: Ints) -> Block:
        return super().fetch(run.but(epoch=0, held=None), positions)


@dataclass(frozen=True, eq=False)
class Chosen(Known):
    """What a stage chooses by value. Its state is the number of elements delivered."""

    replays = True
    chooser: Choose = field(compare=False)

    @staticmethod
    def of(chooser: Choose, by_value: bool) -> Stage:
        """Do for a chooser what `Stage.indexed` describes."""
        stage = replace(chooser, source=chooser.source.indexed(by_value))
        fits = by_value and stage.source.addressable and not stage.is_random
        return Chosen(stage.source, stage) if fits else stage

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.chooser.name

    @property
    def rule(self) -> Rule | None:
        return self.chooser.rule

    def arguments(self) -> dict[str, Any]:
        return {**self.chooser.arguments(), "indexed": True}

    def settings(self) -> dict[str, Any]:
        return self.chooser.settings()

    def needs(self, wanted: Wanted) -> Wanted | None:
        return self.chooser.needs(wanted)

    def find_kept(self, run: Run) -> Ints:
        flags, run = [np.empty(0, bool)], run.but(defer=False, strict=True)
        needed = self.needs(())
        source = self.source if needed is None else self.source.narrowed(needed)
        for chunk in load_in_order(run.pull(source, None), run):
            found, error = self.chooser.test(run, loaded(chunk))
            if error := chunk.error or error:
                raise origins.blame(error, loaded(chunk).origins, len(found))
            flags.append(found)
        return np.flatnonzero(np.concatenate(flags))

    def stream(self, run: Run, state: State) -> Stream:
        return by_position(self, run, state)
