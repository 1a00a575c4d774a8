"""Ids from a hash, which need no vocabulary."""

from __future__ import annotations

import operator
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from seqfeed.arrays.offsets import Ints
from seqfeed.features.keys import fingerprint64
from seqfeed.features.values import map_values
from seqfeed.pipeline.fingerprint.value_parts import attributes


@dataclass(frozen=True)
class HashBuckets:
    """A column function that gives each string or integer TensorFlow's bucket, as int64.

    The bucket is `first_id + Fingerprint64(value) % buckets`. Padding comes out as 0 under the
    same lengths; pass `first_id=1` to keep that id for it alone.

    >>> HashBuckets(1000)([["a", "hello"], []])
    Ragged([[939, 296], []])
    """

    buckets: int
    _: KW_ONLY
    first_id: int = 0
    thread_safe: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if operator.index(self.buckets) < 1 or operator.index(self.first_id) < 0:
            raise ValueError("buckets must be 1 or more, and first_id 0 or more")
        if int(self.first_id) + int(self.buckets) >= 2**63:
            raise ValueError("ids must fit int64")

    def __call__(self, column: Any) -> Any:
        return map_values(self._ids, column)

    def _ids(self, values: Any) -> Ints:
        return (fingerprint64(values) % np.uint64(self.buckets)).view(np.int64) + self.first_id

    def __fingerprint__(self) -> object:
        return attributes(self)

    def __len__(self) -> int:
        """The number of rows that an embedding of these ids needs."""
        return self.first_id + self.buckets
