"""The rules for ids that vocabularies, lookup tables and all feature columns share."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np

from seqfeed.arrays.columns import take_rows
from seqfeed.arrays.offsets import Ints
from seqfeed.features.hashing import HashBuckets


def outside(ids: Any, size: int) -> Any:
    """Mark the integers of an array or a PyTorch tensor that are no id below `size`."""
    return (ids < 0) | (ids >= size)


def or_default(ids: Any, size: int, default: int) -> Any:
    """Return an array or a PyTorch tensor with `default` for what is no id below `size`.

    >>> or_default(np.array([-1, 2, 3]), 3, 0)
    array([0, 2, 0])
    """
    wrong = outside(ids, size)
    return ids * ~wrong + default * wrong


def hash_unknown(ids: Ints, unknown: Any, keys: Any, buckets: HashBuckets) -> Ints:
    """Overwrite the ids that `unknown` marks with the buckets of their keys."""
    if len(rows := np.flatnonzero(unknown)):
        ids[rows] = buckets(take_rows(keys, rows))
    return ids


def are_boundaries(edges: Iterable[Any]) -> bool:
    """Tell whether numbers can bound ranges: there is at least one, and they rise strictly."""
    edges = list(edges)
    return bool(edges) and all(a < b for a, b in pairwise(edges))
