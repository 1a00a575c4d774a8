"""Rows padded to one width, with the lengths that tell steps from padding."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from seqfeed import _kernel
from seqfeed.arguments import one_of
from seqfeed.arrays import broadcasting, missing
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.offsets import Array, Ints
from seqfeed.arrays.padded_strings import real_steps
from seqfeed.arrays.ragged import Ragged, as_values
from seqfeed.arrays.sequences import Sequences
from seqfeed.arrays.strings import Strings, stored


class Padded(Sequences):
    """`values` is [rows, width, ...], and row i has `lengths[i]` real steps.

    `side` is where the padding is. Steps of varying width are padded on the right, and
    `inner_lengths` has their lengths: [rows, width] for the third axis, and so on. Operators
    and NumPy's ufuncs work on the real steps alone, and `equals` compares whole columns. A NumPy
    function that would count padding raises; `np.asarray` gives `values`.

    >>> Ragged.from_list([[0], [2, 3]]).pad(side="left").mask
    array([[False,  True],
           [ True,  True]])
    """

    __slots__ = ("_fill", "inner_lengths", "lengths", "side", "values")
    _has_padding = True
    values: Any
    lengths: Ints
    side: Literal["left", "right"]
    inner_lengths: tuple[Ints, ...]

    def __init__(
        self,
        values: Any,
        lengths: ArrayLike,
        side: Literal["left", "right"] = "right",
        inner_lengths: tuple[Ints, ...] = (),
    ) -> None:
        values = as_values(values) if isinstance(values, list) else values
        self.values = as_values(values if isinstance(values, Strings) else missing.as_array(values))
        given = np.asarray(lengths)
        if self.values.ndim < 2 or given.shape != (len(self.values),):
            raise ValueError("values must be [rows, width, ...], with one length for each row")
        width = self.values.shape[1]
        if given.size and (given.dtype.kind not in "iu" or given.min() < 0 or given.max() > width):
            raise ValueError(f"lengths must be integers from 0 to the width, {width}")
        one_of("side", side, "left", "right")
        self.lengths = given.astype(np.int64, copy=False)
        self.side, self.inner_lengths, self._fill = side, tuple(inner_lengths), None

    @classmethod
    def unchecked(
        cls,
        values: Any,
        lengths: Ints,
        side: Literal["left", "right"],
        inner_lengths: tuple[Ints, ...] = (),
        fill: Any = None,
    ) -> Padded:
        """Wrap arrays that are known to fit each other."""
        self = object.__new__(cls)
        self.values, self.lengths = values, lengths
        self.side, self.inner_lengths, self._fill = side, inner_lengths, fill
        return self

    @property
    def mask(self) -> NDArray[np.bool_]:
        """[rows, width], true on real steps."""
        lengths = np.asarray(self.lengths, np.int64)
        return _kernel.mask(lengths, self.values.shape[1], self.side == "left")

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.values.shape)

    @property
    def ndim(self) -> int:
        return int(self.values.ndim)

    @property
    def dtype(self) -> np.dtype[Any]:
        dtype: np.dtype[Any] = self.values.dtype
        return dtype

    @property
    def nbytes(self) -> int:
        return int(self.values.nbytes) + self.lengths.nbytes

    def astype(self, dtype: DTypeLike) -> Padded:
        """Return a copy with the values, and the padding, cast as NumPy casts them."""
        return Padded(np.asarray(self).astype(dtype), self.lengths, self.side, self.inner_lengths)

    def to_ragged(self) -> Ragged:
        """Return the rows without their padding."""
        steps: Any = real_steps(self.values, self.lengths, self.side == "left")
        steps = self.values[self.mask] if steps is None else steps
        if self.inner_lengths:
            mask = self.mask
            first, *rest = (lengths[mask] for lengths in self.inner_lengths)
            steps = Padded.unchecked(steps, first, "right", tuple(rest)).to_ragged()
        return Ragged.unchecked(steps, offset_math.from_lengths(self.lengths))

    def to_list(self) -> list[Any]:
        """Return the rows as nested Python lists, without their padding."""
        return self.to_ragged().to_list()

    tolist = to_list

    def slice_rows(self, start: int, stop: int) -> Padded:
        return self._rows(lambda part: part[start:stop])

    def take_rows(self, indices: Ints) -> Padded:
        return self._rows(lambda part: part[indices])

    def _rows(self, choose: Callable[[Any], Any]) -> Padded:
        inner = tuple(map(choose, self.inner_lengths))
        fill = getattr(self, "_fill", None)
        return Padded.unchecked(choose(self.values), choose(self.lengths), self.side, inner, fill)

    def pad_alike(self, rows: Ragged, width: int | None, same_fill: bool = True) -> Padded:
        """Return other rows padded on this side, and with this fill if their dtype holds it."""
        same_fill &= rows.dtype == self.dtype or _holds(rows.dtype, self.dtype)
        return rows.pad(width, side=self.side, fill=self._padding() if same_fill else None)

    def _padding(self) -> Any:
        """Return the value in the padding, or where there is none, the one that was asked for."""
        if self.values.size and self.lengths[row := int(self.lengths.argmin())] < self.shape[1]:
            return self.values[row, 0 if self.side == "left" else -1, *[0] * (self.ndim - 2)]
        return getattr(self, "_fill", None)  # A pickle may lack it.

    def slice_steps(self, start: Any = None, stop: Any = None, step: int | None = None) -> Padded:
        """Return Python's slice of each row's real steps. See `Ragged.slice_steps`.

        The width is the most that a row of this width could need, whatever the lengths are.

        >>> Ragged.from_list([[1], [2, 3, 4]]).pad(4, side="left")[:, :-1].values
        array([[0, 0, 0],
               [0, 2, 3]])
        """
        sliced: Padded = self._index_steps(slice(start, stop, step), ())
        return sliced

    def at(self, index: Any, default: Any = None) -> Any:
        """Return one real step of each row. See `Ragged.at`."""
        return self._one_step(self.to_ragged().at(index, default))

    def lookup(self, table: Any) -> Padded:
        """Return the row of `table` that each real value names, and zeros in the padding."""
        return self.pad_alike(self.to_ragged().lookup(table), self.shape[1], same_fill=False)

    def _one_step(self, steps: Any) -> Any:
        return steps.pad(fill=self._padding()) if isinstance(steps, Ragged) else steps

    def __len__(self) -> int:
        return len(self.lengths)

    def _row(self, row: int) -> Any:
        return self.slice_rows(row, row + 1).to_ragged()[0]

    def _index_steps(self, steps: Any, inner: Sequence[Any]) -> Any:
        rows, width = self.to_ragged()._index_steps(steps, inner), self.shape[1]
        if not isinstance(steps, slice):
            return self._one_step(rows)
        if all(isinstance(end, int | np.integer | None) for end in (steps.start, steps.stop)):
            every = offset_math.from_lengths(np.arange(width + 1))
            step = 1 if steps.step is None else offset_math.index(steps.step)
            width = offset_math.slice_spans(every, steps.start, steps.stop, step)[1].max()
        return self.pad_alike(rows, width)

    def _keep(self, mask: Any) -> Padded:
        if isinstance(mask, np.ndarray) and mask.shape == self.shape[:2]:
            mask = Padded.unchecked(mask, self.lengths, self.side)
        return self.pad_alike(self.to_ragged()._keep(mask), self.shape[1])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return (np.array if copy else np.asarray)(self.values, dtype)

    # Without these `torch.as_tensor` would go row by row, and so drop the padding.
    def __dlpack__(self, **options: Any) -> Any:
        return np.asarray(self.values).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return np.empty(0).__dlpack_device__()

    def _each(self, function: Callable[..., Any], operands: Sequence[Any]) -> Any:
        rows, real = self.to_ragged(), self.real_cells()

        def unpadded(operand: Any) -> Any:
            if isinstance(operand, Sequences):
                return rows if operand is self else operand.to_ragged()
            if (array := broadcasting.with_axes(operand, self.ndim)) is None:
                return operand
            return rows.with_flat_values(
                np.broadcast_to(array, real.shape + array.shape[real.ndim :])[real]
            )

        def padded(result: Ragged) -> Padded:
            steps = np.asarray(result.flat_values)
            shape, fill = real.shape + steps.shape[1:], None
            if shape == self.shape and _holds(steps.dtype, self.dtype):
                values, fill = np.asarray(self).astype(steps.dtype), getattr(self, "_fill", None)
            else:
                values = np.full(shape, b"" if steps.dtype == object else 0, steps.dtype)
            values[real] = steps
            return Padded.unchecked(
                stored(values), self.lengths, self.side, self.inner_lengths, fill
            )

        result = rows._each(function, [unpadded(each) for each in operands])
        return tuple(map(padded, result)) if isinstance(result, tuple) else padded(result)

    def _write(self, out: Array) -> None:
        real = self.real_cells()
        out[real] = np.asarray(self)[real]

    def real_cells(self) -> NDArray[np.bool_]:
        """Return `mask`, with a further axis for each of `inner_lengths`."""
        real = self.mask
        for lengths in self.inner_lengths:
            real = real[..., None] & (np.arange(self.shape[real.ndim]) < lengths[..., None])
        return real

    def equals(self, other: Any) -> bool:
        """Tell whether another column has the same rows, however either is padded."""
        return self.to_ragged().equals(other)

    def __repr__(self) -> str:
        values = np.array2string(np.asarray(self.values), separator=", ", prefix="Padded(")
        return f"Padded({values}, lengths={np.array2string(self.lengths, separator=', ')})"


def _holds(result: np.dtype[Any], source: np.dtype[Any]) -> bool:
    """Tell whether a result keeps its source's padding. That of a mask is always false."""
    if result.kind in "bO" or source.kind in "bO":
        return result.kind == source.kind == "O"
    return result == source or np.can_cast(source, result)
