"""Padded strings, whose padding is written only when they are asked for.

Each cell of padding takes an offset and a copy of the fill, and most consumers read neither.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from seqfeed import _kernel
from seqfeed.arrays.offsets import Bytes, Ints
from seqfeed.arrays.strings import Strings


@dataclass(slots=True, eq=False)
class UnpaddedRows:
    """Row i is `steps[spans[i]:spans[rows + i]]`, and is to be filled up to `width`."""

    fill: bytes
    left: bool
    steps: Strings
    spans: Ints
    width: int
    text_bytes: int

    def make(self) -> tuple[Bytes, Ints]:
        steps, (starts, ends) = self.steps, self.spans.reshape(2, -1)
        unit = math.prod(steps.shape[1:])
        return _kernel.pad_strings(
            steps.data, steps.offsets, unit, starts, ends, self.width, self.fill, self.left
        )


def padded_strings(
    fill: bytes, left: bool, steps: Strings, spans: Ints, width: int, text_bytes: int
) -> Strings:
    """Return strings [rows, width, ...] from a Rectangle of kernel/pad.h."""
    strings = object.__new__(Strings)
    strings.pending = UnpaddedRows(fill, left, steps, spans, width, text_bytes)
    strings.shape = (len(spans) // 2, width, *steps.shape[1:])
    return strings


def real_steps(values: object, lengths: Ints, left: bool) -> Strings | None:
    """Return the steps of strings that still wait to be padded, with these lengths and side."""
    if not isinstance(rows := getattr(values, "pending", None), UnpaddedRows):
        return None
    starts, ends = rows.spans.reshape(2, -1)
    if left != rows.left or not (ends - starts == lengths).all():
        return None
    return rows.steps.take_rows(_kernel.value_positions(starts, ends, len(rows.steps))[0])
