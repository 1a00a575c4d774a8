"""The statistics of one feature."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

PERCENTILES = (50, 75, 90, 95, 99)


class Cut(NamedTuple):
    """What one `max_length` would do. All but the first are fractions."""

    max_length: int
    records_cut: float
    values_cut: float  #: Of the steps.
    padding_fixed: float  #: Of the cells, if every row is padded to `max_length`.
    padding_batched: float  #: The same, expected for shuffled batches padded to their longest row.


class Bin(NamedTuple):
    first: int
    last: int
    records: int


class Lengths:
    """The exact distribution of a feature's lengths. A record that lacks the feature counts as 0.

    >>> lengths = Lengths({1: 2, 2: 1, 10: 1})
    >>> lengths.percentile(50), lengths.max, lengths.cut(2, batch_size=1)
    (1, 10, Cut(max_length=2, records_cut=0.25, values_cut=0.571..., padding_fixed=0.25, ...=0.0))
    """

    def __init__(self, counts: dict[int, int]) -> None:
        #: The number of records that have each length.
        self.counts = {length: count for length, count in sorted(counts.items()) if count}
        self._lengths = np.array(list(self.counts), np.int64)
        self._records = np.array(list(self.counts.values()), np.int64)
        self._total = sum(self.counts.values())
        self.min, self.max = min(self.counts, default=0), max(self.counts, default=0)
        self.mean = sum(a * b for a, b in self.counts.items()) / max(1, self._total)

    def percentile(self, percent: float) -> int:
        """Return the least length that this percentage of the records does not exceed."""
        at = np.searchsorted(100 * np.cumsum(self._records), percent * self._total)
        return int(self._lengths[at]) if at < len(self._lengths) else self.max

    def candidates(self) -> list[int]:
        """Return round lengths near the percentiles, and the longest."""

        def rounded(length: int) -> int:
            unit = 1 << max(0, length.bit_length() - 3)
            return -(-length // unit) * unit

        found = {min(rounded(self.percentile(percent)), self.max) for percent in PERCENTILES}
        return sorted((found | {self.max}) - {0})

    def cut(self, max_length: int, batch_size: int) -> Cut:
        shares, kept = self._records / self._total, np.minimum(self._lengths, max_length)
        mean = float(kept @ shares)
        longest = float(
            kept @ np.diff((np.cumsum(self._records) / self._total) ** batch_size, prepend=0)
        )
        return Cut(
            max_length,
            int(self._records[self._lengths > max_length].sum()) / self._total,
            float((self._lengths - kept) @ shares) / self.mean if self.mean else 0.0,
            max(0.0, 1 - mean / max_length),
            max(0.0, round(1 - mean / longest, 12)) if longest else 0.0,
        )

    def histogram(self, bins: int) -> list[Bin]:
        """Return at most so many equal bins. A long tail beyond the 99th percentile is one more."""
        top = self.percentile(99)
        top = self.max if self.max - self.min < max(bins, 1.25 * (top - self.min)) else top
        needed = (top - self.min + 1) / bins
        scale = 10 ** max(0, math.floor(math.log10(needed)))
        width = next(scale * step for step in (1, 2, 3, 4, 5, 8, 10) if scale * step >= needed)
        edges = [*range(self.min - self.min % width, top + 1, width)]
        edges += [edge for edge in [edges[-1] + width] if edge <= self.max] + [self.max + 1]
        totals = np.append(0, np.cumsum(self._records))[np.searchsorted(self._lengths, edges)]
        return [
            Bin(max(first, self.min), stop - 1, int(records))
            for first, stop, records in zip(edges, edges[1:], np.diff(totals), strict=False)
        ]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lengths) and self.counts == other.counts

    def __repr__(self) -> str:
        return f"<Lengths {self.min} to {self.max}, mean {self.mean:.1f}>"


class Common(NamedTuple):
    value: Any
    occurrences: int
    size: int  #: Of a string, of which `value` may be only the beginning.


@dataclass(frozen=True)
class Values:
    """A feature's values of one type. For strings, `min`, `max` and `mean` are of their sizes."""

    dtype: str
    records: int  #: That have such values.
    first: str  #: Where the first of those is.
    count: int
    min: Any
    max: Any
    mean: float | None
    not_finite: int = 0  #: NaN and infinities, which `min`, `max` and `mean` leave out.
    binary: bool = False  #: Some string is not UTF-8.
    distinct: int | None = None  #: None if there are too many to count.
    commonest: list[Common] = field(default_factory=list)
    #: With too many distinct strings, each of `commonest` may occur this much more often.
    undercount: int = 0


@dataclass(frozen=True)
class FeatureSummary:
    key: str
    dtype: str | None  #: The commonest, or None if no record says.
    is_list: bool  #: A feature list of a SequenceExample.
    missing: int  #: Records without the key, or whose feature has no kind.
    without_kind: int  #: The latter.
    empty: int
    lengths: Lengths  #: In values or, for a feature list, in steps.
    widths: tuple[int, int] | None  #: The fewest and most values in a step, if it has steps.
    by_type: list[Values]  #: The commonest first. More than one is a contradiction.
    cuts: list[Cut]

    @property
    def values(self) -> Values | None:
        return self.by_type[0] if self.by_type else None

    @property
    def is_scalar(self) -> bool:
        """Whether it holds exactly one value wherever it is not missing."""
        return self.widths is None and not self.empty and self.lengths.max == 1
