"""Batches that the kernel reads, checks, decodes and pads in one go.

That is possible where no stage stands between decoding and batching. Otherwise the rows are loaded
first, and wait as columns for the kernel to pad them. It makes only batches with which nothing is
amiss. Any other is made again by the separate steps, which give the error.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from seqfeed import _kernel, limits
from seqfeed.arrays import offsets as offset_math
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


class Fused(NamedTuple):
    job: _kernel.BatchJob
    plan: BatchPlan


def plan_batches(
    source: Decoder | Mapping[Any, Any],
    paddings: Mapping[Any, tuple[Padding, Ints]],
    finish: Callable[[list[Any]], LoadedBlock] = Items,
) -> BatchPlan | None:
    """Plan batches in which the named columns are padded, each adding to its tally.

    They are made of what a decoder gives, or of columns like the given ones.
    Returns None if the kernel cannot make them alone.
    """
    outputs = []
    decoder = source.kernel if isinstance(source, Decoder) else None
    for name, column in (source.empty_columns() if isinstance(source, Decoder) else source).items():
        values = column.flat_values if isinstance(column, Ragged) else column
        padded = None
        if name in paddings:
            padding, tally = paddings[name]
            if values is not column.values:
                return None
            try:
                fill = fill_bytes(padding.fill, values, str(name))
            except (TypeError, ValueError):
                return None
            padded = fill, padding.for_kernel, padding.details, tally
        outputs.append((name, np.dtype(values.dtype), values.shape[1:], padded))
    classes = Strings, Ragged, Padded, UnpaddedRows
    return BatchPlan(_kernel.BatchPlan(decoder, outputs, *classes), finish)


def padding_of(columns: list[Any], bounds: Ints, plan: BatchPlan) -> Fused:
    """Return the job for columns like those of the plan, which pads each `Ragged` among them."""
    whole, steps = list(columns), list[Any]([None] * len(columns))
    for i, column in enumerate(columns):
        if isinstance(column, Ragged) and isinstance(values := column.values, Strings):
            whole[i], steps[i] = values, (values.data, values.offsets, column.offsets)
        elif isinstance(column, Ragged):
            whole[i], steps[i] = None, (offset_math.raw(values), None, column.offsets)
    job = _kernel.BatchJob.of_columns(plan.kernel, bounds, whole, steps, limits.padded_bytes)
    return Fused(job, plan)
