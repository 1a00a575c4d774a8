"""The seeds of a function that uses `tf.random`, and the stage that keys its elements."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, field

from seqfeed import _kernel
from seqfeed.pipeline.engine.chunks import State, Stream
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.seeds import Purpose, Seed, entropy
from seqfeed.pipeline.stages import random_map
from seqfeed.tf._data.passes import Turns
from seqfeed.tf._ops import sampling
from seqfeed.tf._tensors.graph import state

DRAWS = frozenset(["seeded", "unseeded"])


@dataclass(frozen=True, eq=False)
class Seeds:
    shared: Seed  #: The keys of the elements follow from it. It is `tf.random.set_seed`'s.
    own: Seed  #: For the operations that have no seed, so that two functions draw differently.

    @staticmethod
    def of(function: object, facts: set[str]) -> Seeds:
        shared = sampling.global_seed()
        if shared is None:
            own = Seed(entropy(), given="unseeded" not in facts, of_values=True)
            return Seeds(Seed.of(0), Seed.of(0) if facts & DRAWS == {"seeded"} else own)
        # Counting by name keeps ranks alike when one of them makes other datasets too.
        name = getattr(function, "__qualname__", type(function).__qualname__)
        number = state.chance.number(name) if state.chance else sampling.number(name)
        key = _kernel.draw(shared % 2**64, zlib.crc32(name.encode()))
        return Seeds(Seed.of(shared), Seed.of(_kernel.draw(key, number)))


@dataclass(frozen=True, eq=False, kw_only=True)
class Drawing(random_map.Drawing):
    own: Seed
    _turns: Turns = field(default_factory=Turns)

    def arguments(self) -> dict[str, object]:
        return {}

    @property
    def draws(self) -> Seed:
        return self.own

    def salt(self, run: Run) -> int:
        return run.key(self.own, Purpose.ELEMENTS)

    def stream(self, run: Run, state: State) -> Stream:
        return super().stream(self._turns.next(run, self.own), state)

    def applied(self, run: Run, state: State) -> Stream:
        if run.session.version > 1:
            return super().applied(run, state)
        # Such a position is only the source's.
        chunks = super().applied(run, [0, state])
        return (chunk.wrap(lambda _, both: both[1]) for chunk in chunks)
