"""Keeping a decoding stage after the stages that follow it, so that it decodes only what they keep.

`decode.windows(2)` becomes `ahead.windows(2).decode`. The stage `ahead` decodes what the next one
looks into, and notes its step in each other value, by which an error later names that step.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from seqfeed import _kernel
from seqfeed.arrays import nest
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.offsets import Ints
from seqfeed.arrays.ragged import Ragged, as_ragged
from seqfeed.arrays.sequences import Sequences
from seqfeed.arrays.strings import Strings
from seqfeed.errors import DataError
from seqfeed.pipeline.engine.stage import Stage, Wanted
from seqfeed.pipeline.stages.decode import Decode

_STEP = np.dtype("<u4")


@dataclass(frozen=True, eq=False)
class Late(Decode):
    """A decoding stage that lets later stages go before it."""

    #: An earlier stage may have decoded some of the columns.
    is_rest: bool = False
    #: The values of sequences end in the number of their step.
    numbered: bool = False

    @property
    def rewrites(self) -> frozenset[Any] | None:
        return frozenset(name for key in self.decoders for name in nest.names(nest.keys_in(key)))

    def followed_by(self, stage: Stage) -> Stage:
        touched = stage.touches
        if touched is None or self.batched:
            return stage
        # What the stage may replace is decoded before it, and so is what it is certain to read.
        early = {k: v for k, v in self.decoders.items() if any(_names(each, k) for each in touched)}
        if not (late := {key: each for key, each in self.decoders.items() if key not in early}):
            return stage
        source = replace(self, decoders=early) if early else self.source
        # Of a column that goes by its name, only the elements show in which dict it lies.
        if prepares := bool(stage.cuts or (touched and any(isinstance(k, str) for k in late))):
            flags = self.lenient, self.is_rest, self.numbered
            source = Ahead(source, late, *flags, touched, stage.cuts).arranged()
        flags = self.lenient, self.is_rest or prepares, self.numbered or bool(stage.cuts)
        return Late(stage.with_inputs([source]).arranged(), late, *flags)

    def column(self, decoder: Any, path: nest.Path, given: Any) -> Any:
        if not _holds_bytes(given):
            return given if self.is_rest else decoder(given)
        if not (self.numbered and given.ndim > 1):
            return decoder(given)
        flat = _flat(given)
        ends = flat.offsets[1:] - _STEP.itemsize
        try:
            return decoder(
                _with_flat(given, *_kernel.gather([(flat.data, flat.offsets[:-1], ends)], 1))
            )
        except DataError as error:
            if error.steps:
                value = _flat(given[error.record : (error.record or 0) + 1][:, error.steps[0] :])[0]
                error.steps = int.from_bytes(value[-_STEP.itemsize :], "little"), *error.steps[1:]
            raise


@dataclass(frozen=True, eq=False)
class Ahead(Late):
    """Makes columns ready for a stage that reads the paths `read`, and cuts the columns `cut`."""

    read: tuple[nest.Path, ...] = ()
    cut: Wanted = ()

    @property
    def rewrites(self) -> None:
        return None  # It belongs directly before its stage.

    @property
    def touches(self) -> tuple[nest.Path, ...]:
        return tuple((key,) if isinstance(key, str) else key for key in self.decoders)

    def column(self, decoder: Any, path: nest.Path, given: Any) -> Any:
        if not _holds_bytes(given):
            return super().column(decoder, path, given)
        is_named = any(name in self.cut for name in nest.names(path))
        becomes_steps = is_named or (decoder.makes_steps and Sequences in self.cut)
        if (becomes_steps and given.ndim == 1) or any(_names(each, path) for each in self.read):
            return super().column(decoder, path, given)
        return _numbered(given) if self.cut and given.ndim > 1 and not self.numbered else given

    def followed_by(self, stage: Stage) -> Stage:
        return stage


def _within(path: nest.Path, other: nest.Path) -> bool:
    return path[: len(other)] == other[: len(path)]


def _names(path: nest.Path, key: Any) -> bool:
    """Tell whether a path, or a name at any depth, may mean the column that has this key."""
    if isinstance(key, str):
        return key in path or ("/" in key and _names(path, nest.keys_in(key)))
    return _within(path, key) or (len(path) == 1 and path[0] in nest.names(key))


def _flat(column: Any) -> Any:
    return (column.flat_values if isinstance(column, Ragged) else column).reshape(-1)


def _holds_bytes(column: Any) -> bool:
    values = column.flat_values if isinstance(column, Ragged) else column
    return isinstance(values, Strings)


def _with_flat(column: Any, data: Any, offsets: Ints) -> Any:
    if isinstance(column, Ragged):
        return Ragged.unchecked(_with_flat(column.values, data, offsets), column.offsets)
    return Strings.unchecked(data, offsets, column.shape)


def _numbered(column: Any) -> Any:
    """Return the column with the number of its step after each value."""
    rows = as_ragged(column)
    steps, inner = offset_math.positions(rows.offsets), rows.values
    while inner.ndim > 1:
        inner = as_ragged(inner)
        steps, inner = np.repeat(steps, inner.lengths), inner.values
    first, last = inner.offsets[0], inner.offsets[-1]
    both = _kernel.join([inner.data[first:last], offset_math.raw(steps.astype(_STEP))])
    bounds = np.stack(
        [inner.offsets - first, last - first + _STEP.itemsize * np.arange(len(steps) + 1)], 1
    )
    data, offsets = _kernel.gather([(both, bounds[:-1].reshape(-1), bounds[1:].reshape(-1))], 1)
    return _with_flat(column, data, np.ascontiguousarray(offsets[::2]))
