"""Padding: the options, and the one way from `Ragged` to `Padded`."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import repeat
from typing import Any, Literal, NamedTuple

import numpy as np

from seqfeed import _kernel, limits
from seqfeed.arguments import one_of, whole, whole_or_none
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.offsets import Ints
from seqfeed.arrays.padded import Padded
from seqfeed.arrays.padded_strings import padded_strings
from seqfeed.arrays.ragged import Ragged
from seqfeed.arrays.strings import Strings
from seqfeed.errors import DataError, LimitError, SchemaError

_ROW_TOO_LONG = 1


@dataclass(frozen=True)
class Padding:
    """How one column is padded. See `Ragged.pad`."""

    max_length: int | None = None
    length: int | None = None
    keep: Literal["first", "last"] = "first"
    side: Literal["left", "right"] = "right"
    fill: Any = None
    multiple: int = 1
    boundaries: Sequence[int] | None = None

    def __post_init__(self) -> None:
        whole_or_none("max_length", self.max_length)
        whole_or_none("length", self.length)
        whole("multiple", self.multiple, 1)
        one_of("keep", self.keep, "first", "last")
        one_of("side", self.side, "left", "right")
        if not isinstance(self.fill, bytes | str | int | float | np.generic | None):
            raise TypeError(f"fill must be a number or a string, not {self.fill!r}")
        if (self.length is not None) + (self.multiple != 1) + (self.boundaries is not None) > 1:
            raise ValueError("give only one of length, multiple and boundaries for a column")
        if self.boundaries is not None and not self.widths:
            raise ValueError("boundaries must name at least one width")

    @cached_property
    def widths(self) -> list[int]:
        """The widths allowed, in rising order, or none if any is."""
        if self.length is not None:
            return [int(self.length)]
        given = () if self.boundaries is None else self.boundaries
        return sorted({whole("a boundary", width) for width in given})

    @property
    def for_kernel(self) -> tuple[Any, ...]:
        return self.max_length, self.widths, self.multiple, self.keep == "last", self.side == "left"

    @property
    def details(self) -> tuple[Any, ...]:
        """What `Padded` takes after its values and lengths."""
        return self.side, (), self.fill

    def widths_for(self, lengths: Ints) -> Ints:
        """Return the width that a batch gets if its longest row has each of these lengths.

        >>> Padding(max_length=20, multiple=8).widths_for(np.array([0, 3, 8, 99]))
        array([ 0,  8,  8, 24])
        """
        if self.max_length is not None:
            lengths = np.minimum(lengths, self.max_length)
        if widths := self.widths:
            chosen: Ints = np.array(widths)[np.searchsorted(widths[:-1], lengths)]
            return np.maximum(chosen, lengths)  # A row beyond all is refused when it is padded.
        return lengths if self.multiple == 1 else -(-lengths // self.multiple) * self.multiple


class PaddedBatches(NamedTuple):
    """The batches of one column, up to the first that could not be padded."""

    batches: list[Padded]
    tally: Ints  # Row i has the real steps, cells and truncated rows of the first i batches.
    error: DataError | None


def pad(rows: Ragged, padding: Padding, name: str = "the column") -> Padded:
    """Return all the rows as one batch."""
    [(batches, _, error)] = pad_batches([(name, rows, padding)], np.array([0, len(rows)]))
    if error:
        raise error
    return batches[0]


def pad_batches(jobs: list[tuple[str, Ragged, Padding]], bounds: Ints) -> list[PaddedBatches]:
    """Pad each named column in the batches that `bounds` marks, in one call of the kernel."""
    flat = [job for job in jobs if not isinstance(job[1].values, Ragged)]
    results = iter(_kernel.pad([_request(*job) for job in flat], bounds, limits.padded_bytes))
    return [
        _pad_nested(*job, bounds.tolist())
        if isinstance(job[1].values, Ragged)
        else _wrap(job[0], job[1], job[2], *next(results))
        for job in jobs
    ]


def fill_bytes(fill: Any, values: Any, name: str) -> bytes:
    """Return the bytes of a fill value for this column, which must hold it exactly."""
    if isinstance(values, Strings):
        if not isinstance(fill, bytes | str | None):
            raise TypeError(f"{name} holds strings, so its fill cannot be {fill!r}")
        return fill.encode() if isinstance(fill, str) else bytes(fill or b"")
    return _number_bytes(fill, values.dtype, name, repr(fill))


@lru_cache(256)  # The spelling tells apart what compares equal, such as 0.0 and -0.0.
def _number_bytes(fill: Any, dtype: np.dtype[Any], name: str, spelling: str) -> bytes:
    if dtype.hasobject:
        raise SchemaError(f"{name} cannot be padded: it must hold only numbers or only strings")
    if fill is None:
        return bytes(dtype.itemsize)
    if isinstance(fill, bytes | str):
        raise TypeError(f"{name} holds {dtype}, so its fill cannot be {spelling}")
    with np.errstate(all="ignore"):
        cast = np.asarray(fill).astype(dtype)
    if dtype.kind in "iub" and cast.item() != fill:
        raise ValueError(f"{name} holds {dtype}, which cannot hold the fill {spelling}")
    return cast.tobytes()


def _values_to_pad(rows: Ragged, padding: Padding) -> Any:
    # Empty Python lists have no type, so the fill decides.
    if isinstance(padding.fill, bytes | str) and not rows.values.size:
        return Strings.from_list([]).reshape(rows.values.shape)
    return rows.values


def _request(name: str, rows: Ragged, padding: Padding) -> tuple[Any, ...]:
    values = _values_to_pad(rows, padding)
    fill = fill_bytes(padding.fill, values, name)
    data, strings = (
        (values.data, values.offsets)
        if isinstance(values, Strings)
        else (offset_math.raw(values), None)
    )
    return data, strings, values.dtype, values.shape[1:], rows.offsets, fill, padding.for_kernel


def _wrap(
    name: str,
    rows: Ragged,
    padding: Padding,
    values: list[Any],
    lengths: list[Ints],
    tally: Ints,
    refusal: int,
    refused_lengths: Ints,
) -> PaddedBatches:
    if values and isinstance(values[0], tuple):
        steps = _values_to_pad(rows, padding)
        fill, left = fill_bytes(padding.fill, steps, name), padding.side == "left"
        values = [padded_strings(fill, left, steps, *each) for each in values]
    batches = list(map(Padded.unchecked, values, lengths, *map(repeat, padding.details)))
    error = _refusal(name, padding, refusal, refused_lengths) if refusal else None
    return PaddedBatches(batches, tally, error)


class RowTooLong(SchemaError):
    """A row does not fit the width that was asked for. `row` counts within its batch."""

    row = 0


def _refusal(name: str, padding: Padding, refusal: int, lengths: Ints) -> DataError:
    if refusal != _ROW_TOO_LONG:
        return LimitError(
            f"padding {len(lengths)} rows of {name}, the longest with {lengths.max(initial=0)} "
            f"steps, would take more than seqfeed.limits.padded_bytes = {limits.padded_bytes}. "
            "Set max_length, use smaller batches, or raise the limit."
        )
    width = padding.widths[-1]
    row = int(np.argmax(lengths > width))
    error = RowTooLong(
        f"{name} has {lengths[row]} steps in row {row} of its batch, but the length is at most "
        f"{width}. To cut long rows, pass max_length={width}."
    )
    error.row = row
    return error


def _pad_nested(name: str, rows: Ragged, padding: Padding, edges: list[int]) -> PaddedBatches:
    batches, tally, error = [], [(0, 0, 0)], None
    for start, stop in zip(edges, edges[1:], strict=False):  # noqa: RUF007
        whole = rows.slice_rows(start, stop)
        limit = padding.max_length
        kept = whole if limit is None else whole.truncate(limit, padding.keep)
        try:
            steps = pad(kept.values, Padding(fill=padding.fill), name)
            outer = pad(Ragged.unchecked(steps.values, kept.offsets), padding, name)
        except DataError as refusal:
            error = refusal
            break
        for_lengths = dataclasses.replace(padding, fill=0)
        outer.inner_lengths = tuple(
            pad(Ragged.unchecked(lengths, kept.offsets), for_lengths).values
            for lengths in (steps.lengths, *steps.inner_lengths)
        )
        batches.append(outer)
        cut = int(np.count_nonzero(whole.lengths > kept.lengths))
        tally.append((len(kept.values), math.prod(outer.shape[:2]), cut))
    return PaddedBatches(batches, np.cumsum(tally, axis=0), error)
