"""Rows of different lengths."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from seqfeed import _kernel
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.offsets import Array, Ints
from seqfeed.arrays.operators import Sequences, as_bytes, holds_strings, writable
from seqfeed.arrays.strings import Strings

if TYPE_CHECKING:
    from seqfeed.arrays.padded import Padded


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
        from seqfeed.arrays.convert import as_column

        values = as_column(values)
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
        starts, ends = self.offsets[:-1], self.offsets[1:]
        if keep == "last":
            return self.take_ranges(np.maximum(starts, ends - max_length), ends)
        return self.take_ranges(starts, np.minimum(ends, starts + max_length))

    def slice_rows(self, start: int, stop: int) -> Ragged:
        """Return rows [start, stop), which share these values."""
        offsets = self.offsets[start : stop + 1]
        first = offsets[0]
        return Ragged.unchecked(self.values[first : offsets[-1]], offsets - first)

    def take_rows(self, indices: Ints) -> Ragged:
        """Return a copy of the chosen rows."""
        return self.take_ranges(self.offsets[:-1][indices], self.offsets[1:][indices])

    def take_ranges(self, starts: Ints, ends: Ints) -> Ragged:
        """Return new rows, each a copy of `values[start:end]`."""
        values = self.values
        if isinstance(values, np.ndarray) and values.dtype != object and values.flags.c_contiguous:
            unit = values.itemsize * math.prod(values.shape[1:])
            data, offsets = _kernel.gather([(offset_math.raw(values), starts, ends)], unit)
            shape = (offsets[-1], *values.shape[1:])
            return Ragged.unchecked(data.view(values.dtype).reshape(shape), offsets)
        positions, offsets = _kernel.value_positions(starts, ends, len(values))
        is_array = isinstance(values, np.ndarray)
        return Ragged.unchecked(
            values[positions] if is_array else values.take_rows(positions), offsets
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, selector: Any) -> Any:
        if isinstance(selector, int | np.integer):
            row = offset_math.row_index(int(selector), len(self))
            values = self.values[self.offsets[row] : self.offsets[row + 1]]
            return np.asarray(values) if isinstance(values, Strings) else values
        if isinstance(selector, tuple):
            raise IndexError("a Ragged is indexed by row only; see truncate() and pad()")
        if isinstance(selector, slice) and selector.step in (None, 1):
            start, stop, _ = selector.indices(len(self))
            return self.slice_rows(start, max(start, stop))
        return self.take_rows(offset_math.row_indices(selector, len(self)))

    def __iter__(self) -> Iterator[Any]:
        values = np.asarray(self.values) if isinstance(self.values, Strings) else self.values
        return iter([values[start:end] for start, end in pairwise(self.offsets.tolist())])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        width = self.shape[1] if len(self) else 0
        if width is None:
            raise ValueError("these rows differ in length: use .pad() or .to_list()")
        values = (np.array if copy else np.asarray)(self.values, dtype)
        return values.reshape(len(self), width, *values.shape[1:])

    def __array_ufunc__(self, ufunc: np.ufunc, method: Any, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(x, Sequences) and not isinstance(x, Ragged) for x in inputs):
            return NotImplemented  # A Padded takes it.
        outs = options.pop("out", ())
        step_wise = _step_wise(inputs) and all(isinstance(out, Ragged) for out in outs)
        if method != "__call__" or ufunc.signature or ufunc.nout > 1 or not step_wise:
            if outs:
                options["out"] = tuple(map(_dense_out, outs))
            dense = (np.asarray(x) if isinstance(x, Ragged) else x for x in inputs)
            if holds_strings(self):
                dense = (as_bytes(x) for x in inputs)
            return getattr(ufunc, method)(*dense, **options)
        if any(
            isinstance(x, Ragged) and not np.array_equal(x.offsets, self.offsets)
            for x in (*inputs, *outs)
        ):
            raise ValueError("the rows of both operands must have the same lengths")
        if outs:
            options["out"] = outs[0].values
        values = ufunc(*(x.values if isinstance(x, Ragged) else x for x in inputs), **options)
        return outs[0] if outs else Ragged(values, self.offsets)

    def equals(self, other: Any) -> bool:
        """Tell whether another column, or a list of rows, has the same rows. NaN equals NaN.

        >>> rows = Ragged.from_list([[5, 1], [2]])
        >>> rows == 5, rows.equals([[5, 1], [2]])
        (Ragged([[True, False], [False]]), True)
        """
        from seqfeed.arrays.convert import as_column

        if not isinstance(other, Sequences | Strings | np.ndarray | list):
            return False
        other = as_column(other) if isinstance(other, list | np.ndarray) else other
        return _same(self, other.to_ragged() if hasattr(other, "to_ragged") else other)

    def _real_values(self) -> Any:
        return self.flat_values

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
        ours, theirs = _as_ragged(ours), _as_ragged(theirs)
        return np.array_equal(ours.offsets, theirs.offsets) and _same(ours.values, theirs.values)
    kinds = {ours.dtype.kind, theirs.dtype.kind}
    return np.array_equal(ours, theirs, equal_nan=kinds <= set("fc") or kinds in ({"m"}, {"M"}))


def _as_ragged(column: Any) -> Ragged:
    if isinstance(column, Ragged):
        return column
    rows, width, *step = column.shape
    return Ragged.unchecked(column.reshape(rows * width, *step), np.arange(rows + 1) * width)


def _dense_out(out: Any) -> Array | None:
    """Return an array that shares its memory with a ufunc's `out`."""
    if out is None:
        return None
    writable(out.flat_values if isinstance(out, Ragged) else out)
    return np.asarray(out)


def _step_wise(operands: tuple[Any, ...]) -> bool:
    """Tell whether each operand is a `Ragged`, or is no larger than one step of them."""
    step_rank = min((x.flat_values.ndim - 1 for x in operands if isinstance(x, Ragged)), default=-1)
    return all(isinstance(x, Ragged) or np.ndim(x) <= step_rank for x in operands)
