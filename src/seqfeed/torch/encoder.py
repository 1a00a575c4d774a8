"""The part of feature columns that runs in the pipeline."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from seqfeed.errors import DataError
from seqfeed.features import HashBuckets
from seqfeed.torch.columns import Column, Hashed, Lookup, Numeric, checked


class Encoder:
    """The pipeline step that adds the ids of `Lookup` and `Hashed` columns to a batch.

    Use it after batching, as `batches.map(Encoder(columns))`, or call it on a batch to be served.

    >>> import numpy as np
    >>> from seqfeed.torch.columns import Indicator
    >>> Encoder([Indicator(Hashed("tag", 100))])({"tag": np.array(["a", "b"])})["tag_buckets"]
    array([39, 22])
    """

    def __init__(self, columns: Iterable[Column]) -> None:
        self._steps: dict[str, tuple[str, Any]] = {}
        seen: dict[str, Lookup | Hashed] = {}
        for column in checked(columns):
            source = None if isinstance(column, Numeric) else column.source
            if not isinstance(source, Lookup | Hashed):
                continue
            if seen.setdefault(source.ids_key, source) != source:
                raise ValueError(
                    f"two different columns keep their ids in {source.ids_key!r}; give one of "
                    "them another ids_key="
                )
            function = source.vocabulary if isinstance(source, Lookup) else HashBuckets(source.size)
            self._steps[source.ids_key] = source.key, function

    def __call__(self, batch: Mapping[str, Any], *others: Any) -> Any:
        """Return the batch with its ids, and after it any other parts of the element (labels)."""
        encoded = dict(batch)
        for ids_key, (key, function) in self._steps.items():
            if key not in batch:
                raise KeyError(f"the batch has no {key!r}; it has {list(batch)}")
            if ids_key in batch:
                raise ValueError(
                    f"the batch has {ids_key!r} already. Encode it only once, or give the column "
                    f"of {key!r} another ids_key="
                )
            try:
                encoded[ids_key] = function(batch[key])
            except DataError as error:
                error.cause = f"{key!r}: {error.cause}"
                raise
        return (encoded, *others) if others else encoded
