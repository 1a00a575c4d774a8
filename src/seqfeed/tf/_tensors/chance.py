"""Where random operations get their numbers while a dataset's function runs."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from seqfeed import _kernel
from seqfeed.tf._tensors.graph import state

T = TypeVar("T")


class Chance:
    """A key for each element in hand. `salt` gives the function's own, for unseeded operations."""

    __slots__ = ("_calls", "keys", "salt")

    def __init__(self, keys: Any, salt: Callable[[], int]) -> None:
        self.keys, self.salt = keys, salt
        self._calls: dict[Hashable, int] = {}

    def number(self, place: Hashable) -> int:
        """Return how often this place has been reached before, as in a loop."""
        self._calls[place] = self._calls.get(place, -1) + 1
        return self._calls[place]

    def bits(self, key: int, counts: Any) -> Any:
        """Return `counts[i]` words for each element i, which its neighbours have no effect on."""
        counts = np.broadcast_to(counts, self.keys.shape)
        firsts = self.keys.view(np.int64) - (np.cumsum(counts) - counts)
        return _kernel.draw_each(key, np.repeat(firsts, counts) + np.arange(counts.sum()))


def using(chance: Chance | None, function: Callable[..., T], *arguments: Any) -> T:
    before, state.chance = state.chance, chance
    try:
        return function(*arguments)
    finally:
        state.chance = before


def for_rows(rows: Any, function: Callable[..., T], *arguments: Any) -> T:
    """Call a function that is given only these rows of the elements in hand."""
    whole = state.chance
    return using(whole and Chance(whole.keys[rows], whole.salt), function, *arguments)


def note(fact: str) -> None:
    """Tell the stages that are being made what their functions were seen to do."""
    for facts in state.watchers:
        facts.add(fact)


@contextmanager
def watching() -> Iterator[set[str]]:
    before, state.watchers = state.watchers, (*state.watchers, set())
    try:
        yield state.watchers[-1]
    finally:
        state.watchers = before
