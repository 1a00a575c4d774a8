"""Rows padded to one width, with the lengths that tell steps from padding."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from seqfeed import _kernel
from seqfeed.arrays import missing
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.offsets import Array, Ints
from seqfeed.arrays.operators import Sequences, as_bytes, holds_strings, writable
from seqfeed.arrays.ragged import Ragged
from seqfeed.arrays.strings import Strings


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

    __slots__ = ("inner_lengths", "lengths", "side", "values")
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
        from seqfeed.arrays.convert import as_column

        self.values = as_column(values if isinstance(values, Strings) else _dense(values))
        given = np.asarray(lengths)
        if self.values.ndim < 2 or given.shape != (len(self.values),):
            raise ValueError("values must be [rows, width, ...], with one length for each row")
        width = self.values.shape[1]
        if given.size and (given.dtype.kind not in "iu" or given.min() < 0 or given.max() > width):
            raise ValueError(f"lengths must be integers from 0 to the width, {width}")
        if side not in ("left", "right"):
            raise ValueError(f"side must be 'left' or 'right', not {side!r}")
        self.lengths = given.astype(np.int64, copy=False)
        self.side, self.inner_lengths = side, tuple(inner_lengths)

    @classmethod
    def unchecked(
        cls,
        values: Any,
        lengths: Ints,
        side: Literal["left", "right"],
        inner_lengths: tuple[Ints, ...] = (),
    ) -> Padded:
        """Wrap arrays that are known to fit each other."""
        self = object.__new__(cls)
        self.values, self.lengths = values, lengths
        self.side, self.inner_lengths = side, inner_lengths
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
        mask = self.mask
        steps = self.values[mask]
        if self.inner_lengths:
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
        return Padded.unchecked(choose(self.values), choose(self.lengths), self.side, inner)

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, selector: Any) -> Any:
        """Return several rows as `Padded`, or one row without its padding."""
        if isinstance(selector, int | np.integer):
            row = offset_math.row_index(int(selector), len(self))
            return self.slice_rows(row, row + 1).to_ragged()[0]
        if isinstance(selector, tuple):
            raise IndexError("a Padded is indexed by row only; index its .values instead")
        return self.take_rows(offset_math.row_indices(selector, len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return (np.array if copy else np.asarray)(self.values, dtype)

    # Without these `torch.as_tensor` would go row by row, and so drop the padding.
    def __dlpack__(self, **options: Any) -> Any:
        return np.asarray(self.values).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return np.empty(0).__dlpack_device__()

    def __array_ufunc__(self, ufunc: np.ufunc, method: Any, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or ufunc.signature or ufunc.nout > 1:
            raise TypeError("this would count padding as values: use .values with .mask")
        real, (out,) = self.real_cells(), options.pop("out", (None,))
        if isinstance(out, Padded) and not np.array_equal(out.real_cells(), real):
            raise ValueError("the rows of both operands must have the same lengths and padding")
        operands = [self._beside_real_cells(x, real) for x in inputs]
        if any(isinstance(x, Sequences | Strings) and holds_strings(x) for x in inputs):
            operands = list(map(as_bytes, operands))
        if out is not None:
            target = writable(out.values if isinstance(out, Padded) else out)
            target[real] = ufunc(*operands, out=target[real], **options)
            return out
        steps = ufunc(*operands, **options)
        same_kind = (steps.dtype == object) == (self.dtype == object) and steps.dtype != bool
        values = (
            np.asarray(self).astype(steps.dtype) if same_kind else np.zeros(self.shape, steps.dtype)
        )
        values[real] = steps
        return Padded(values, self.lengths, self.side, self.inner_lengths)

    def _beside_real_cells(self, operand: Any, real: NDArray[np.bool_]) -> Any:
        """Return an operand's values for each real cell."""
        if not isinstance(operand, Ragged | Padded):
            if not np.ndim(operand):
                return operand
            array = as_bytes(operand) if holds_strings(self) else np.asarray(operand)
            return np.broadcast_to(array, self.shape)[real]
        if operand.ndim != self.ndim:
            raise ValueError(f"the operands have {self.ndim} and {operand.ndim} axes")
        if operand is self or (
            isinstance(operand, Padded) and np.array_equal(operand.real_cells(), real)
        ):
            return np.asarray(operand)[real]
        # It is padded in another way, or not at all.
        rows = operand.to_ragged() if isinstance(operand, Padded) else operand
        ours = self.to_ragged()
        while isinstance(ours, Ragged) and isinstance(rows, Ragged):
            if not np.array_equal(ours.offsets, rows.offsets):
                break
            ours, rows = ours.values, rows.values
        if isinstance(ours, Ragged) or isinstance(rows, Ragged):
            raise ValueError("the rows of both operands must have the same lengths")
        return np.asarray(rows)

    def real_cells(self) -> NDArray[np.bool_]:
        """Return `mask`, with a further axis for each of `inner_lengths`."""
        real = self.mask
        for lengths in self.inner_lengths:
            real = real[..., None] & (np.arange(self.shape[real.ndim]) < lengths[..., None])
        return real

    def equals(self, other: Any) -> bool:
        """Tell whether another column has the same rows, however either is padded."""
        return self.to_ragged().equals(other)

    def _real_values(self) -> Any:
        return self.values[self.real_cells()]

    def __repr__(self) -> str:
        values = np.array2string(np.asarray(self.values), separator=", ", prefix="Padded(")
        return f"Padded({values}, lengths={np.array2string(self.lengths, separator=', ')})"


def _dense(values: Any) -> Array:
    from seqfeed.arrays.convert import as_column

    return missing.as_array(as_column(values) if isinstance(values, list) else values)
