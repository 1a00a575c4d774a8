"""Rows of different lengths."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from seqfeed import _kernel
from seqfeed.arrays import broadcasting
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.offsets import Array, Ints
from seqfeed.arrays.operators import as_bytes
from seqfeed.arrays.sequences import Sequences
from seqfeed.arrays.strings import Strings, stored
from seqfeed.errors import DataError

if TYPE_CHECKING:
    from seqfeed.arrays.padded import Padded

_PLAIN_BOUNDS = {int, type(None)}


class Ragged(Sequences):
    """Rows of different lengths: row i is `values[offsets[i]:offsets[i + 1]]`.

    `values` is an array (with further axes if each step is a vector), `Strings`, or another
    `Ragged` if the steps vary in width too. Operators, `==` among them, and NumPy's ufuncs work
    value by value; `equals` compares whole columns.

    >>> rows = Ragged.from_list([[1], [], [2, 3]])
    >>> rows.values, rows.offsets, rows.lengths
    (array([1, 2, 3]), array([0, 1, 1, 3]), array([1, 0, 2]))
    """

    __slots__ = ("offsets", "values")
    values: Any
    offsets: Ints

    def __init__(self, values: Any, offsets: ArrayLike) -> None:
        values = as_values(values)
        offsets = offset_math.checked(offsets, len(values))
        first, last = int(offsets[0]), int(offsets[-1])
        self.values = values if (first, last) == (0, len(values)) else values[first:last]
        self.offsets = offsets - first if first else offsets

    @classmethod
    def unchecked(cls, values: Any, offsets: Ints) -> Ragged:
        """Wrap a column and offsets that are known to run from its start to its end."""
        self = object.__new__(cls)
        self.values, self.offsets = values, offsets
        return self

    @classmethod
    def from_list(cls, rows: Iterable[Any], dtype: DTypeLike | None = None) -> Ragged:
        """Return lists or arrays as rows. Lists of lists nest; `str` becomes UTF-8 bytes.

        An integer `dtype` must hold every value exactly.
        """
        from seqfeed.arrays.convert import ragged_from_list

        return ragged_from_list(list(rows), dtype)

    @classmethod
    def from_lengths(cls, values: Any, lengths: ArrayLike) -> Ragged:
        """Return `values` divided into rows of these lengths, which must use them all."""
        offsets = offset_math.from_lengths(lengths)
        if offsets[-1] != len(values):
            raise ValueError(f"the lengths add up to {offsets[-1]}, not to {len(values)} values")
        return cls(values, offsets)

    @property
    def lengths(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def flat_values(self) -> Any:
        """The innermost values."""
        return self.values.flat_values if isinstance(self.values, Ragged) else self.values

    @property
    def dtype(self) -> np.dtype[Any]:
        dtype: np.dtype[Any] = self.values.dtype
        return dtype

    @property
    def ndim(self) -> int:
        return int(self.values.ndim) + 1

    @property
    def shape(self) -> tuple[int | None, ...]:
        """The size of each axis, or None where these rows differ."""
        lengths = self.lengths
        width = int(lengths[0]) if len(self) and (lengths == lengths[0]).all() else None
        return (len(self), width, *self.values.shape[1:])

    @property
    def nbytes(self) -> int:
        return int(self.values.nbytes) + self.offsets.nbytes

    def with_flat_values(self, values: Any) -> Ragged:
        """Return the same rows around other innermost values, one for each of the present ones."""
        if isinstance(self.values, Ragged):
            values = self.values.with_flat_values(values)
        if len(values) != len(self.values):
            raise ValueError(f"{len(self.values)} values are needed, not {len(values)}")
        return Ragged(values, self.offsets)

    def astype(self, dtype: DTypeLike) -> Ragged:
        """Return a copy with the values cast as NumPy casts them.

        >>> Ragged.from_list([[1.5], [2.0, 3.0]]).astype("int32")
        Ragged([[1], [2, 3]])
        """
        return self.with_flat_values(np.asarray(self.flat_values).astype(dtype))

    def to_list(self) -> list[Any]:
        """Return the rows as nested Python lists."""
        values = self.values.tolist()
        return [values[start:end] for start, end in pairwise(self.offsets.tolist())]

    tolist = to_list

    def pad(
        self,
        length: int | None = None,
        *,
        max_length: int | None = None,
        keep: Literal["first", "last"] = "first",
        side: Literal["left", "right"] = "right",
        fill: Any = None,
        multiple: int = 1,
        boundaries: Sequence[int] | None = None,
    ) -> Padded:
        """Return the rows as one rectangular array, with their lengths.

        The width is `length`, or else that of the longest row, rounded up to a `multiple` or to
        the next of `boundaries`. Only `max_length` cuts rows; `keep` says which end stays.

        >>> Ragged.from_list([[1], [2, 3, 4]]).pad(max_length=2, keep="last", side="left").values
        array([[0, 1],
               [3, 4]])
        """
        from seqfeed.arrays.padding import Padding, pad

        return pad(self, Padding(max_length, length, keep, side, fill, multiple, boundaries))

    def truncate(self, max_length: int, keep: Literal["first", "last"] = "first") -> Ragged:
        """Return the rows cut to at most `max_length` steps."""
        if max_length < 0 or keep not in ("first", "last"):
            raise ValueError("max_length must not be negative, and keep is 'first' or 'last'")
        if keep == "last" and max_length:
            return self.slice_steps(-offset_math.index(max_length))
        return self.slice_steps(None, max_length)

    def slice_steps(self, start: Any = None, stop: Any = None, step: int | None = None) -> Ragged:
        """Return Python's slice of each row. `start` and `stop` may have a bound for each row.

        >>> Ragged.from_list([[1, 2, 3], [4, 5]]).slice_steps([1, 0], -1)
        Ragged([[2], [4]])
        """
        step = 1 if step is None else offset_math.index(step)
        if start is None and stop is None and step == 1:
            return Ragged.unchecked(self.values, self.offsets)
        if step == 1 and len(self.offsets) == 2 and {type(start), type(stop)} <= _PLAIN_BOUNDS:
            values = self.values[start:stop]  # One request's row, several times faster.
            if isinstance(values, np.ndarray):
                return Ragged.unchecked(np.array(values), np.array((0, len(values)), np.int64))
        starts, lengths = offset_math.slice_spans(self.offsets, start, stop, step)
        if step == 1:
            return self.take_ranges(starts, starts + lengths)
        positions, offsets = offset_math.spans(starts, lengths, step)
        return Ragged.unchecked(take(self.values, positions), offsets)

    def at(self, index: Any, default: Any = None) -> Any:
        """Return one step of each row, by one index or one for each row.

        A row that is too short gives `default`, and is an error without one.

        >>> Ragged.from_list([[1, 2], []]).at(-1, default=0)
        array([2, 0])
        """
        index, values = offset_math.per_row(index, len(self), "index"), self.values
        positions, row = _kernel.locate_steps(self.offsets, index, None)
        if default is None:
            if row >= 0:
                step = index if isinstance(index, int) else index[row]
                advice = ". Use .at(index, default=...), or leave such rows out"
                raise offset_math.no_step(step, self.lengths[row], row, advice)
            return take(values, positions)
        # The default joins in even where no row needs it, so that every block has the same dtype.
        spare: Any
        if isinstance(values, Ragged):
            spare = Ragged.from_list([default], None if np.size(default) else values.dtype)
        elif isinstance(default, str | bytes) or values.dtype == object:
            spare = stored(np.broadcast_to(as_bytes(default), (1, *values.shape[1:])))
        else:
            given = default if np.isscalar(default) else np.asarray(default)
            spare = np.empty((1, *values.shape[1:]), np.result_type(values.dtype, given))
            spare[0] = given
        found = positions >= 0
        steps = join_rows([spare, take(values, positions[found])])
        return take(steps, found.cumsum() * found)

    def lookup(self, table: Any) -> Ragged:
        """Return the row of `table` that each value names, as `np.take(table, values, axis=0)`.

        >>> Ragged.from_list([[2], [0, 1]]).lookup(np.array([10, 11, 12]))
        Ragged([[12], [10, 11]])
        """
        if isinstance(self.values, Ragged):
            return self.map_steps(lambda values: values.lookup(table))
        table = table.to_ragged() if isinstance(table, Sequences) else as_values(table)
        ids = offset_math.integers(self.values, "the ids of a lookup").reshape(-1)
        size, width = len(table), math.prod(self.values.shape[1:])
        positions, at = _kernel.locate_steps(np.array([0, size]), ids, np.array([0, len(ids)]))
        if at >= 0:
            cause = f"id {ids[at]} is out of range for a table of {size} rows"
            raise offset_math.NoStep(cause, record=offset_math.row_at(self.offsets, at // width))
        return Ragged.unchecked(
            grouped(stored(take(table, positions)), self.values.shape), self.offsets
        )

    def map_steps(self, function: Callable[[Any], Any]) -> Ragged:
        """Return these rows around `function(values)`, which must give one result for each step."""
        try:
            return Ragged.unchecked(stored(function(self.values)), self.offsets)
        except DataError as error:
            if error.record is not None and error.path is None:
                error.record = offset_math.row_at(self.offsets, error.record)
            raise

    def aligned(self, other: Any) -> Ragged:
        """Return another column as a `Ragged`, if its rows are as long as these."""
        rows = as_ragged(other)
        offset_math.require_same(self.offsets, rows.offsets)
        return rows

    def to_ragged(self) -> Ragged:
        return self

    def slice_rows(self, start: int, stop: int) -> Ragged:
        """Return rows [start, stop), which share these values."""
        offsets = self.offsets[start : stop + 1]
        first = offsets[0]
        return self.unchecked(self.values[first : offsets[-1]], offsets - first)

    def take_rows(self, indices: Ints) -> Ragged:
        """Return a copy of the chosen rows."""
        return self.take_ranges(self.offsets[:-1][indices], self.offsets[1:][indices])

    def take_ranges(self, starts: Ints, ends: Ints) -> Ragged:
        """Return new rows, each a copy of `values[start:end]`."""
        values = self.values
        if isinstance(values, np.ndarray) and values.dtype != object and values.flags.c_contiguous:
            step = values.shape[1:]
            part = offset_math.raw(values), starts, ends
            data, offsets = _kernel.gather([part], values.itemsize * math.prod(step))
            data = data.view(values.dtype)
            return Ragged.unchecked(data.reshape(offsets[-1], *step) if step else data, offsets)
        positions, offsets = _kernel.value_positions(starts, ends, len(values))
        return self.unchecked(take(values, positions), offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def _row(self, row: int) -> Any:
        values = self.values[self.offsets[row] : self.offsets[row + 1]]
        return np.asarray(values) if isinstance(values, Strings) else values

    def _index_steps(self, steps: Any, inner: Sequence[Any]) -> Any:
        if not isinstance(steps, slice):
            return self.at(steps)[:, *inner] if inner else self.at(steps)
        rows = self.slice_steps(steps.start, steps.stop, steps.step)
        return rows.map_steps(lambda values: values[:, *inner]) if inner else rows

    def _keep(self, mask: Any) -> Ragged:
        keep = self.aligned(mask).values
        if keep.ndim > 1 and isinstance(self.values, Ragged):
            return self.map_steps(lambda values: values[keep])
        if keep.ndim > 1 or (keep.dtype != bool and len(keep)):
            raise IndexError(
                "a mask holds one boolean for each step. To choose steps by their indices, use "
                "np.take_along_axis"
            )
        positions, offsets = _kernel.true_positions(self.offsets, offset_math.raw(keep))
        return Ragged.unchecked(take(self.values, positions), offsets)

    def __iter__(self) -> Iterator[Any]:
        values = np.asarray(self.values) if isinstance(self.values, Strings) else self.values
        return iter([values[start:end] for start, end in pairwise(self.offsets.tolist())])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        width = self.shape[1] if len(self) else 0
        if width is None:
            raise ValueError(
                "these rows differ in length: use .pad() or .to_list(), or to look each value up "
                "in a table, .lookup(table)"
            )
        values = (np.array if copy else np.asarray)(self.values, dtype)
        return values.reshape(len(self), width, *values.shape[1:])

    def _each(self, function: Callable[..., Any], operands: Sequence[Any]) -> Any:
        values = [self._beside_steps(each) for each in operands]
        if isinstance(self.values, Ragged):
            result = self.map_steps(lambda steps: steps._each(function, values)).values
        else:
            if not len(self.values) and any(isinstance(each, str | bytes) for each in values):
                values = list(map(broadcasting.beside_strings, values))
            result = function(*values)
        if isinstance(result, tuple):
            return tuple(Ragged.unchecked(each, self.offsets) for each in result)
        return Ragged.unchecked(as_values(result), self.offsets)

    def _beside_steps(self, operand: Any) -> Any:
        """Return what broadcasts against `values` as the operand does against the rows."""
        if operand is self:
            return self.values
        if isinstance(operand, Ragged):
            if operand.values.ndim != self.values.ndim:
                raise broadcasting.unlike_axes(self.ndim, operand.ndim)
            offset_math.require_same(self.offsets, operand.offsets)
            return operand.values
        array = broadcasting.with_axes(operand, self.ndim)
        return operand if array is None else broadcasting.along_steps(array, self.offsets)

    def _write(self, out: Array) -> None:
        out[...] = np.asarray(self)

    def equals(self, other: Any) -> bool:
        """Tell whether another column, or a list of rows, has the same rows. NaN equals NaN.

        >>> rows = Ragged.from_list([[5, 1], [2]])
        >>> rows == 5, rows.equals([[5, 1], [2]])
        (Ragged([[True, False], [False]]), True)
        """
        if not isinstance(other, Sequences | Strings | np.ndarray | list):
            return False
        other = as_values(other)
        return _same(self, other.to_ragged() if isinstance(other, Sequences) else other)

    def __repr__(self) -> str:
        if len(self) <= 20 and len(self.flat_values) <= 200:
            return f"Ragged({self.to_list()})"
        return f"<Ragged: {len(self)} rows, {len(self.values)} steps of {self.dtype}>"


def _same(ours: Any, theirs: Any) -> bool:
    if len(ours) != len(theirs) or not len(ours):
        return len(ours) == len(theirs)
    if isinstance(ours, Ragged) or isinstance(theirs, Ragged):
        if ours.ndim < 2 or theirs.ndim < 2:
            return False
        ours, theirs = as_ragged(ours), as_ragged(theirs)
        return np.array_equal(ours.offsets, theirs.offsets) and _same(ours.values, theirs.values)
    kinds = {ours.dtype.kind, theirs.dtype.kind}
    return np.array_equal(ours, theirs, equal_nan=kinds <= set("fc") or kinds in ({"m"}, {"M"}))


def as_ragged(column: Any) -> Ragged:
    """Return sequences, or an array of at least two axes, as a `Ragged`."""
    if isinstance(column, Sequences):
        rows: Ragged = column.to_ragged()
        return rows
    if column.ndim < 2:
        raise ValueError(
            "an array needs an axis for the rows and one for the steps: use x[:, None]"
        )
    count, width, *step = column.shape
    return Ragged.unchecked(column.reshape(count * width, *step), np.arange(count + 1) * width)


def grouped(values: Any, shape: tuple[int, ...]) -> Any:
    """Return values with their first axis divided into the axes of `shape`."""
    if not isinstance(values, Ragged):
        return values.reshape(*shape, *values.shape[1:]) if len(shape) > 1 else values
    for axis in range(len(shape) - 1, 0, -1):
        values = Ragged.unchecked(values, np.arange(math.prod(shape[:axis]) + 1) * shape[axis])
    return values


def take(values: Any, positions: Ints) -> Any:
    """Return a copy of the chosen steps of an array, `Strings` or `Ragged`."""
    if not isinstance(values, np.ndarray):
        return values.take_rows(positions)
    values = np.asarray(values)  # `take` is the faster, but would first copy what has gaps.
    return values.take(positions, 0) if values.flags.c_contiguous else values[positions]


def join_rows(parts: Sequence[Any]) -> Any:
    """Return the rows of arrays, `Strings` or `Ragged`s, end to end."""
    if len(set(map(type, parts))) > 1 or len({part.ndim for part in parts}) > 1:
        parts = [part for part in parts if len(part)] or parts[-1:]  # An empty list has no type.
    if any(isinstance(part, Ragged) for part in parts):
        rows = [as_ragged(part) for part in parts]
        offsets = offset_math.joined([part.offsets for part in rows])
        return rows[0].unchecked(join_rows([part.values for part in rows]), offsets)
    strings = [part for part in parts if isinstance(part, Strings)]
    if not strings:
        return np.concatenate(parts)
    if len(strings) < len(parts) or len({part.shape[1:] for part in parts}) > 1:
        raise TypeError("strings can be joined only with strings, in steps of one shape")
    data = _kernel.join([part.data[part.offsets[0] : part.offsets[-1]] for part in strings])
    offsets = offset_math.joined([part.offsets for part in strings])
    return Strings.unchecked(data, offsets, (sum(map(len, parts)), *parts[0].shape[1:]))


def as_values(data: Any) -> Any:
    """Return `convert.as_column(data)`, which is imported late since it makes `Ragged`s itself."""
    kind = type(data)
    if kind in (Strings, Ragged) or (kind is np.ndarray and data.ndim and _is_plain(data.dtype)):
        return data
    from seqfeed.arrays.convert import as_column

    return as_column(data)


def _is_plain(dtype: np.dtype[Any]) -> bool:
    return dtype.kind not in "OSUT" and dtype.isnative
