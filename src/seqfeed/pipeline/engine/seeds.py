"""Seeds, and what their random numbers are drawn for."""

from __future__ import annotations

import enum
import os
from dataclasses import dataclass

UNSEEDED = (
    "every rank must compute the same elements, so a shuffle, mix or other random stage before "
    "distribute needs a seed"
)


@enum.unique
class Purpose(enum.IntEnum):
    """Keeps apart the numbers that come from one seed. Saved positions depend on these values."""

    PERMUTATION = 0
    SLOTS = 1
    RUNS = 2
    SPLIT_BY_POSITION = 16
    SPLIT_BY_CONTENT = 17
    SPLIT_BY_KEY = 32
    MIX = 48
    ROWS = 64
    BATCHES = 65
    NUMBERS = 96
    ELEMENTS = 112

    @property
    def orders(self) -> bool:
        """Whether its numbers decide where elements go, rather than what they hold."""
        return self not in (Purpose.NUMBERS, Purpose.ELEMENTS)


def entropy() -> int:
    return int.from_bytes(os.urandom(7)) >> 3  # JSON readers in other languages keep 53 bits.


@dataclass(eq=False)
class Seed:
    """A user's seed, or one drawn when the stage was made, which saved states then carry.

    A loaded state replaces the value for all that are built on the stage, so that parts of one
    order stay apart. A pass goes by the value that it began with, which its session holds.
    """

    value: int
    given: bool
    #: It only decides what elements hold, so ranks need agree on it only if they choose by value.
    of_values: bool = False

    @staticmethod
    def of(seed: int | None) -> Seed:
        if seed is None:
            return Seed(entropy(), given=False)
        if isinstance(seed, bool) or not hasattr(seed, "__index__"):
            raise TypeError(f"seed must be an integer, not {seed!r}")
        return Seed(int(seed) % 2**64, given=True)

    def __repr__(self) -> str:
        return str(self.value) if self.given else "None"

    def __fingerprint__(self) -> object:
        return repr(self)
