"""Python's operators and NumPy's functions for the array classes."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from seqfeed.arrays.offsets import Array


class Operators(NDArrayOperatorsMixin):
    """`x += 1` means `x = x + 1`, since values are often shared. Only `out=x` writes into `x`."""

    __slots__ = ()
    _has_rows: ClassVar[bool] = False

    def __iadd__(self, other: Any) -> Any:
        return NotImplemented  # Python then uses the plain operator.

    __isub__ = __imul__ = __imatmul__ = __itruediv__ = __ifloordiv__ = __imod__ = __iadd__
    __ipow__ = __ilshift__ = __irshift__ = __iand__ = __ixor__ = __ior__ = __iadd__

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        """Leave the function to NumPy, unless it would compare str with bytes."""
        if any(issubclass(kind, Operators) and kind._has_rows for kind in types):
            return NotImplemented
        if function in _COMPARING:
            names = _COMPARING[function]
            operands = [*args[:2], *(kwargs[name] for name in names if name in kwargs)]
            if any(isinstance(each, Operators) and holds_strings(each) for each in operands):
                args = (*map(as_bytes, args[:2]), *args[2:])
                kwargs = {k: as_bytes(v) if k in names else v for k, v in kwargs.items()}
        return np.empty(0).__array_function__(function, (), args, kwargs)


#: These look at no value.
BLIND = {np.shape, np.ndim, np.result_type, np.iscomplexobj, np.isrealobj}

#: Functions that compare their first two arguments without a ufunc, and the names of those.
_COMPARING: dict[Any, tuple[str, str]] = {
    np.isin: ("element", "test_elements"),
    np.searchsorted: ("a", "v"),
    **dict.fromkeys((np.array_equal, np.array_equiv), ("a1", "a2")),
    **dict.fromkeys((np.intersect1d, np.setdiff1d, np.setxor1d, np.union1d), ("ar1", "ar2")),
}


def holds_strings(column: Any) -> bool:
    return bool(column.dtype == object)


def as_bytes(value: Any) -> Array:
    """Return an array of objects with `str` as UTF-8, since it would equal no `bytes`.

    They are objects because NumPy's own string types drop trailing zero bytes.
    """
    array = np.asarray(list(value) if isinstance(value, set | frozenset) else value, object)
    if isinstance(value, Operators):
        return array
    items = (item.encode() if isinstance(item, str) else item for item in array.flat)
    return np.fromiter(items, object, array.size).reshape(array.shape)


def writable(values: Any) -> Array:
    """Return what a ufunc's `out` holds, if results can be written into it."""
    if not isinstance(values, np.ndarray):
        raise TypeError(f"out= cannot be {type(values).__name__} here; use the result instead")
    return values
