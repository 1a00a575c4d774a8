"""What `Ragged` and `Padded` share: the meaning of an index, of a ufunc and of a NumPy function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.offsets import Array, Ints
from seqfeed.arrays.operators import BLIND, Operators, writable
from seqfeed.errors import DataError

#: What stands in for each supported NumPy function. functions.py enters them.
FUNCTIONS: dict[Any, Callable[..., Any]] = {}
_ALL = slice(None)


class Sequences(Operators):
    """A column whose rows are sequences of steps.

    An error about one row is a `DataError` whose `record` is that row.
    """

    __slots__ = ()
    _has_rows = True
    _has_padding = False

    def __len__(self) -> int:
        raise NotImplementedError

    @property
    def ndim(self) -> int:
        raise NotImplementedError

    def to_ragged(self) -> Any:
        raise NotImplementedError

    def slice_rows(self, start: int, stop: int) -> Self:
        raise NotImplementedError

    def take_rows(self, indices: Ints) -> Self:
        raise NotImplementedError

    def lookup(self, table: Any) -> Self:
        raise NotImplementedError

    def _row(self, row: int) -> Any:
        raise NotImplementedError

    def _index_steps(self, steps: Any, inner: Sequence[Any]) -> Any:
        """Return `self[:, steps, *inner]`, where `steps` is an integer or a slice."""
        raise NotImplementedError

    def _keep(self, mask: Any) -> Self:
        raise NotImplementedError

    def _each(self, function: Callable[..., Any], operands: Sequence[Any]) -> Any:
        """Call `function` on the operands' values, lined up with these rows."""
        raise NotImplementedError

    def _write(self, out: Array) -> None:
        """Copy the real values into an array of this shape."""
        raise NotImplementedError

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice) and key.step in (None, 1):
            start, stop, _ = key.indices(len(self))
            return self.slice_rows(start, max(start, stop))
        if isinstance(key, tuple):
            return self._index(key)
        if isinstance(key, int | np.integer):
            return self._row(offset_math.row_index(int(key), len(self)))
        if isinstance(key, Sequences) or (isinstance(key, np.ndarray) and key.ndim > 1):
            return self._keep(key)
        return self.take_rows(offset_math.row_indices(key, len(self)))

    def _index(self, key: tuple[Any, ...]) -> Any:
        if len(key) == 2 and type(key[0]) is type(key[1]) is slice and key[0] == _ALL:
            return self._index_steps(key[1], ())
        for place, item in enumerate(key):
            if item is Ellipsis:
                named = sum(each is not None for each in key) - 1
                key = (*key[:place], *[slice(None)] * (self.ndim - named), *key[place + 1 :])
                break
        if len(key) < 2:
            return self[key[0]] if key else self
        rows, steps, *inner = key
        if isinstance(rows, int | np.integer):
            return self[rows][key[1:]]
        if not isinstance(steps, slice | int | np.integer) or isinstance(steps, bool):
            raise IndexError(
                "steps are chosen by an integer or a slice. For an index in each row use .at() or "
                "np.take_along_axis, and for a mask, column[mask]"
            )
        if isinstance(rows, slice) and rows == _ALL:
            return self._index_steps(steps, inner)
        chosen = offset_math.row_indices(rows, len(self))
        try:
            return self.take_rows(chosen)._index_steps(steps, inner)
        except DataError as error:
            error.record = None if error.record is None else int(chosen[error.record])
            raise

    def __bool__(self) -> bool:
        raise TypeError(
            f"a {type(self).__name__} is neither true nor false. Use a.equals(b) to compare whole "
            "columns, np.any or np.all for the values, or len() for the rows"
        )

    def __contains__(self, value: Any) -> bool:
        if isinstance(value, Sequences) or np.ndim(value):
            raise TypeError("`in` looks for one value; for a row, use .to_list()")
        return bool(np.any(self.to_ragged().flat_values == value))

    def __array_ufunc__(self, ufunc: np.ufunc, method: Any, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or ufunc.signature or "where" in options:
            how = f".{method}" if method != "__call__" else " with where=" * ("where" in options)
            raise self._unsupported(ufunc.__name__ + how)
        if not options:
            return each_value(ufunc, inputs)
        out, *more = options.pop("out", (None,))
        if more:
            raise self._unsupported(f"{ufunc.__name__} with out=")
        if out is None:
            return each_value(lambda *values: ufunc(*values, **options), inputs)
        # Checked first, since lining up would make an array of anything.
        writable(out.to_ragged().flat_values if isinstance(out, Sequences) else out)
        result = each_value(lambda old, *x: ufunc(*x, out=old.copy(), **options), (out, *inputs))
        if not isinstance(out, Sequences):
            result._write(out)
        elif out._has_padding:
            result._write(writable(out.values))  # type: ignore[attr-defined]
        else:
            out.to_ragged().flat_values[...] = result.to_ragged().flat_values
        return out

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function in BLIND:
            return np.empty(0).__array_function__(function, (), args, kwargs)
        handler = FUNCTIONS.get(function)
        result = handler(*args, **kwargs) if handler and args else NotImplemented
        if result is NotImplemented:
            culprit = leader([self, *args])
            raise culprit._unsupported(function.__name__ + " with these arguments" * bool(handler))
        return result

    def _unsupported(self, name: str) -> TypeError:
        if self._has_padding:
            advice = "it would count padding as values. Use .values with .mask"
        else:
            advice = "use .values, .to_list(), or np.asarray() if the rows are equally long"
        return TypeError(f"np.{name} is not supported for a {type(self).__name__}: {advice}")


def leader(operands: Sequence[Any]) -> Any:
    """Return the operand whose layout a result takes: a padded one, and rather not a mask."""
    found: Any = None
    for each in operands:
        if isinstance(each, Sequences) and (
            found is None or (each._has_padding and (not found._has_padding or found.dtype == bool))
        ):
            found = each
    return found


def each_value(function: Callable[..., Any], operands: Sequence[Any]) -> Any:
    """Apply a function that works value by value, broadcasting arrays as NumPy does."""
    return leader(operands)._each(function, operands)
