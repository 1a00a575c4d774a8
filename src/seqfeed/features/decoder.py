"""What the decoders share: from the byte strings of any column to arrays in the same rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias, TypeVar

import numpy as np

from seqfeed import limits
from seqfeed.arguments import whole
from seqfeed.arrays import convert
from seqfeed.arrays.boxes import boxed, in_rows
from seqfeed.arrays.offsets import Array, Ints
from seqfeed.arrays.padded import Padded
from seqfeed.arrays.ragged import Ragged
from seqfeed.arrays.strings import Strings
from seqfeed.errors import DataError, LimitError, SchemaError

T = TypeVar("T")

#: None stands for a size that varies.
OpenShape: TypeAlias = tuple[int | None, ...]


def checked_shape(shape: Any) -> OpenShape:
    sizes = (shape,) if shape is None or isinstance(shape, int | np.integer) else shape
    return tuple(None if size in (None, -1) else whole("a size", size) for size in sizes)


def open_axes(shape: OpenShape) -> int:
    """Return the number of axes up to the last one that varies."""
    return max((axis + 1 for axis, size in enumerate(shape) if size is None), default=0)


class Values:
    """The byte strings of a column in one run, and the row and step of each."""

    def __init__(self, strings: Strings, levels: list[Ints]) -> None:
        self.strings, self._levels = strings, levels

    def blame(self, error: DataError, index: int) -> DataError:
        """Return the error, now with the row of a value as its `record`, and with its `steps`."""
        steps: list[int] = []
        for offsets in reversed(self._levels):
            row = int(np.searchsorted(offsets, index, "right")) - 1
            steps, index = [index - int(offsets[row]), *steps], row
        error.record, error.steps = index, tuple(steps)
        return error

    def each(self, function: Callable[..., T], *arguments: Iterable[Any]) -> list[T]:
        """Return `function` of each value's arguments, and blame a value for its error."""
        results: list[T] = []
        try:
            results.extend(map(function, *arguments))
        except DataError as error:
            raise self.blame(error, len(results)) from error.__cause__
        return results

    def each_within_limit(self, function: Callable[[bytes, int], T]) -> list[T]:
        """Like `each`, for a function of a value and the bytes that its row may still take."""
        begins_row, room = np.zeros(len(self.strings) + 1, bool), 0
        begins_row[self._row_starts()] = True

        def call(data: bytes, is_first: bool) -> Any:
            nonlocal room
            room = limits.decoded_bytes if is_first else room
            result: Any = function(data, room)
            room -= len(result) if isinstance(result, bytes) else result.nbytes
            return result

        return self.each(call, self.strings, begins_row.tolist())

    def require_room(self, sizes: Any) -> None:
        """Raise if the values of one row would take too many bytes, given those of each value."""
        if (totals := np.cumsum(sizes, dtype=np.float64)).size and totals[
            -1
        ] > limits.decoded_bytes:
            firsts = self._row_starts()
            before = np.repeat(np.append(0, totals)[firsts[:-1]], np.diff(firsts))
            if (beyond := totals - before > limits.decoded_bytes).any():
                raise self.blame(too_large(), int(beyond.argmax()))

    def _row_starts(self) -> Ints:
        firsts = np.arange(len(self._levels[0]) if self._levels else len(self.strings) + 1)
        for offsets in self._levels:
            firsts = offsets[firsts]
        return firsts


def too_large() -> LimitError:
    return LimitError(
        "decoded, this element's column would take more than seqfeed.limits.decoded_bytes = "
        f"{limits.decoded_bytes:,} bytes"
    )


class Decoder:
    """The base of column functions from bytes to arrays. It keeps rows, steps and padding."""

    thread_safe = True
    #: `transform` keeps it after any later choice of steps; see pipeline/stages/late_decoding.py.
    decodes = True

    @property
    def makes_steps(self) -> bool:
        """Whether one value becomes a sequence, which later stages may cut."""
        return False

    @property
    def shape_follows_values(self) -> bool:
        """Whether results make one array only where they happen to be of one size."""
        return False

    def decode(self, values: Values) -> Any:
        """Return a column with a row for each value."""
        raise NotImplementedError

    def __call__(self, column: Any) -> Any:
        """Return the arrays of a column, or the one array of a single `bytes`."""
        if isinstance(column, bytes | bytearray | memoryview):
            try:
                return self(Strings.from_list([bytes(column)]))[0]
            except DataError as error:
                error.record = None
                raise
        column = convert.as_column(column)
        if isinstance(column, Padded):
            return column.pad_alike(self(column.to_ragged()), column.shape[1], same_fill=False)
        levels = []
        while isinstance(column, Ragged):
            levels.append(column.offsets)
            column = column.values
        if not column.size:
            column = Strings.from_list([]).reshape(column.shape)
        if not isinstance(column, Strings):
            cause = f"{type(self).__name__} decodes bytes, but this column holds {column.dtype}"
            raise SchemaError(cause, record=0)
        shape = column.shape
        axes = [np.arange(math.prod(shape[:i]) + 1) * shape[i] for i in range(1, len(shape))]
        result = self.decode(Values(column.reshape(-1), levels + axes))
        if isinstance(result, np.ndarray):
            result, axes = result.reshape(*shape, *result.shape[1:]), []
        for offsets in reversed(levels + axes):
            result = in_rows(result, offsets)
        return result


def shaped(flat: Array, sizes: Ints, varying: int) -> Any:
    """Return values as one array of shape `sizes[i]` a row, where the leading axes may vary."""
    tail = sizes[0, varying:] if len(sizes) else ()
    if not varying:
        return flat.reshape(len(sizes), *tail)
    return boxed(flat.reshape(int(sizes[:, :varying].prod(1).sum()), *tail), sizes[:, :varying])


def nothing(shape: OpenShape, dtype: Any) -> Any:
    """Return a column of no arrays, laid out like one that has some."""
    varying = open_axes(shape)
    values = np.empty([0, *(size or 0 for size in shape[varying:])], dtype)
    return boxed(values, np.empty((0, varying), np.int64)) if varying else values
