"""First values for the layers' weights, and the way to PyTorch."""

from __future__ import annotations

import importlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from seqfeed.tf._tensors.convert import tensor
from seqfeed.tf._tensors.dtypes import as_dtype, float32
from seqfeed.tf._tensors.tensor import Array, Tensor


def backend() -> tuple[Any, Any]:
    """Import `seqfeed.torch`, which names the extra to install if need be, and then `torch`."""
    return importlib.import_module("seqfeed.torch"), importlib.import_module("torch")


class constant_initializer:
    """An initializer that gives one number everywhere, or the listed ones in order.

    >>> constant_initializer([1, 2, 3, 4])((2, 2)).numpy().tolist()
    [[1.0, 2.0], [3.0, 4.0]]
    """

    def __init__(self, value: Any = 0) -> None:
        self.value = value

    def __call__(self, shape: Sequence[int], dtype: Any = float32) -> Tensor:
        values = np.array(self.value, as_dtype(dtype or float32).numpy)
        if values.ndim and values.size != math.prod(shape):
            raise TypeError(f"{values.size} values cannot fill the shape {tuple(shape)}")
        return Tensor(values.reshape(shape) if values.ndim else np.full(shape, values))


def initial(initializer: Any, shape: tuple[int, ...]) -> Array:
    """Return what an initializer gives, be it a function or the name of one."""
    if callable(initializer):
        values = tensor(initializer(shape, dtype=float32), float32)._array
        if values.shape != shape:
            raise ValueError(f"an initializer should give the shape {shape}, not {values.shape}")
        return values.copy()
    torch = backend()[1]
    fill = {
        "glorot_normal": torch.nn.init.xavier_normal_,
        "glorot_uniform": torch.nn.init.xavier_uniform_,
        "ones": torch.nn.init.ones_,
        "orthogonal": torch.nn.init.orthogonal_,
        "zeros": torch.nn.init.zeros_,
    }
    if initializer not in fill:
        raise ValueError(f"an initializer is a function or one of {[*fill]}, not {initializer!r}")
    return np.asarray(fill[initializer](torch.empty(shape)).numpy())
