"""Python's operators for the array classes, by way of NumPy's ufuncs."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from seqfeed.arrays.offsets import Array


class Operators(NDArrayOperatorsMixin):
    """`x += 1` means `x = x + 1`, since values are often shared. Only `out=x` writes into `x`."""

    __slots__ = ()

    def __iadd__(self, other: Any) -> Any:
        return NotImplemented  # Python then uses the plain operator.

    __isub__ = __imul__ = __imatmul__ = __itruediv__ = __ifloordiv__ = __imod__ = __iadd__
    __ipow__ = __ilshift__ = __irshift__ = __iand__ = __ixor__ = __ior__ = __iadd__


def writable(values: Any) -> Array:
    """Return what a ufunc's `out` holds, if results can be written into it."""
    if not isinstance(values, np.ndarray):
        raise TypeError(f"out= cannot be {type(values).__name__} here; use the result instead")
    return values
