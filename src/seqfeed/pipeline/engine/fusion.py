"""Batches that the kernel reads, checks, decodes and pads in one go.

That is possible where no stage stands between decoding and batching. The kernel makes only batches
with which nothing is amiss. Any other is made again by the separate steps, which give the error.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from seqfeed import _kernel
from seqfeed.arrays.blocks import Items, LoadedBlock
from seqfeed.arrays.offsets import Ints
from seqfeed.arrays.padded import Padded
from seqfeed.arrays.padded_strings import UnpaddedRows
from seqfeed.arrays.padding import Padding, fill_bytes
from seqfeed.arrays.ragged import Ragged
from seqfeed.arrays.strings import Strings
from seqfeed.messages.decoding import Decoder


class BatchPlan(NamedTuple):
    """`finish` makes a block of some of the kernel's batches, which are dicts of columns."""

    kernel: _kernel.BatchPlan
    finish: Callable[[list[Any]], LoadedBlock]


def plan_batches(
    decoder: Decoder,
    paddings: Mapping[str, tuple[Padding, Ints]],
    finish: Callable[[list[Any]], LoadedBlock] = Items,
) -> BatchPlan | None:
    """Plan batches in which the named columns are padded, each adding to its tally.

    Returns None if the kernel cannot make them alone.
    """
    outputs = []
    for name, column in decoder.empty_columns().items():
        values = column.flat_values if isinstance(column, Ragged) else column
        padded = None
        if name in paddings:
            padding, tally = paddings[name]
            if values is not column.values:
                return None
            try:
                fill = fill_bytes(padding.fill, values, name)
            except (TypeError, ValueError):
                return None
            padded = fill, padding.for_kernel, padding.details, tally
        outputs.append((name, np.dtype(values.dtype), values.shape[1:], padded))
    classes = Strings, Ragged, Padded, UnpaddedRows
    return BatchPlan(_kernel.BatchPlan(decoder.kernel, outputs, *classes), finish)
