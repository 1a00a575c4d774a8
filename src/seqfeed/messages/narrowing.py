"""The rule for storing wider floats as float32: measurements are rounded, ids and times never."""

from __future__ import annotations

from collections.abc import Callable
from typing import NoReturn

import numpy as np

from seqfeed.arrays.offsets import Array

_COARSE = 2.0**14  # From here on, float32 no longer tells thousandths apart.
_WHOLE = 2.0**24  # From here on, it no longer holds every whole number.
_LARGEST_ID = 2.0**64
_NOISE = 1e-14  # Values that are relatively closer than this differ only by rounding.
_CHANCE = 100  # Merging one pair of neighbours in so many is no accident.

_ADVICE = (
    ". Write ids and times as integers, such as milliseconds. If these are measurements that may "
    "be rounded, make them float32 first"
)


class Narrowing:
    """Narrows one column piece by piece. The outcome does not depend on how it is divided."""

    def __init__(self, how: str = "") -> None:
        """`how` ends the advice to make values float32."""
        self._advice = _ADVICE + how
        self._last = np.empty(0)
        self._pairs = self._merged = 0

    def __call__(self, values: Array, fail: Callable[[int, str], NoReturn]) -> Array:
        """Return flat `values` as float32, or `fail` at the first one that would be lost."""
        with np.errstate(over="ignore", under="ignore"):
            narrow = values.astype(np.float32, copy=False)
        if values.itemsize <= 4 or not (np.abs(narrow) >= _COARSE).any():
            return narrow
        places = np.flatnonzero((np.abs(narrow) >= _COARSE) & np.isfinite(values))
        large, stored = values[places], narrow[places]
        overflows = np.isinf(stored)
        lost = overflows | _is_changed_id(large, stored)
        first = int(lost.argmax()) if lost.any() else len(large)
        if merge := self._first_merge(large[:first]):
            at, before = merge
            cause = f"holds {before} and then {large[at]}, which are one value in float32"
            fail(int(places[at]), cause + self._advice)
        if first < len(large):
            cause = f"holds {large[first]}, which records would store as the float32 "
            advice = ". Scale or clip the values" if overflows[first] else self._advice
            fail(int(places[first]), f"{cause}{float(stored[first])}{advice}")
        return narrow

    def _first_merge(self, large: Array) -> tuple[int, float] | None:
        """Find successive values that run together, as times in fractional days do."""
        series = np.concatenate([self._last, large])
        stored = series.astype(np.float32)
        differ = np.abs(np.diff(series)) > _NOISE * np.abs(series[1:])
        merges = differ & (stored[1:] == stored[:-1])
        if merges.any():
            pairs, merged = self._pairs + differ.cumsum(), self._merged + merges.cumsum()
            for at in np.flatnonzero(merges & (merged * _CHANCE >= pairs))[:1]:
                return int(at) + 1 - len(self._last), series[at]
        self._last = series[-1:].copy()
        self._pairs += int(differ.sum())
        self._merged += int(merges.sum())
        return None


def _is_changed_id(values: Array, stored: Array) -> Array:
    """A figure of at most four digits and then zeros, such as 1.5e10, is taken for a quantity."""
    sizes = np.abs(values)
    changed: Array = (stored != values) & (sizes > _WHOLE) & (sizes <= _LARGEST_ID)
    suspects = sizes[changed]
    changed[changed] = suspects % 10.0 ** (np.floor(np.log10(suspects)) - 3) != 0
    return changed
