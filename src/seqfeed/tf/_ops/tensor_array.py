"""A list of tensors that a loop fills."""

from __future__ import annotations

from typing import Any

import numpy as np

from seqfeed.tf._ops.creation import zeros
from seqfeed.tf._ops.joining import concat
from seqfeed.tf._tensors.convert import pack, tensor
from seqfeed.tf._tensors.dtypes import as_dtype
from seqfeed.tf._tensors.shapes import TensorShape
from seqfeed.tf._tensors.tensor import Tensor
from seqfeed.tf.errors import InvalidArgumentError, OutOfRangeError


class TensorArray:
    """Tensors by index. `write` changes the array and returns it, as in eager TensorFlow.

    >>> TensorArray("int32", 0, dynamic_size=True).write(0, 5).write(2, 7).stack().numpy().tolist()
    [5, 0, 7]
    """

    def __init__(
        self,
        dtype: Any,
        size: Any = None,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        *,
        infer_shape: bool = True,
        element_shape: Any = None,
        name: str | None = None,
    ) -> None:
        self.dtype, self.dynamic_size = as_dtype(dtype), bool(dynamic_size)
        self.element_shape, self._infer = TensorShape(element_shape), infer_shape
        self._items: list[Tensor | None] = [None] * int(0 if size is None else size)

    def write(self, index: Any, value: Any, name: str | None = None) -> TensorArray:
        at, item = int(index), tensor(value, self.dtype)
        if at < 0 or (at >= len(self._items) and not self.dynamic_size):
            raise OutOfRangeError(f"cannot write at {at} in an array of size {len(self._items)}")
        merged = self.element_shape.merge_with(item.shape)
        if self._infer:
            self.element_shape = merged
        self._items += [None] * (at + 1 - len(self._items))
        self._items[at] = item
        return self

    def read(self, index: Any, name: str | None = None) -> Any:
        if not 0 <= int(index) < len(self._items):
            raise OutOfRangeError(f"cannot read at {index} in an array of size {len(self._items)}")
        if (item := self._items[int(index)]) is not None:
            return item
        if not self.element_shape.is_fully_defined():
            raise InvalidArgumentError(f"nothing was written at {index}, and its shape is unknown")
        return zeros(self.element_shape, self.dtype)

    def size(self, name: str | None = None) -> Tensor:
        return tensor(len(self._items))

    def gather(self, indices: Any, name: str | None = None) -> Any:
        if items := [self.read(index) for index in indices]:
            return pack(items, 0)
        inner = self.element_shape if self.element_shape.is_fully_defined() else ()
        return Tensor(np.empty((0, *inner), self.dtype.numpy))

    def stack(self, name: str | None = None) -> Any:
        return self.gather(range(len(self._items)))

    def concat(self, name: str | None = None) -> Any:
        return concat([self.read(index) for index in range(len(self._items))], 0)

    def unstack(self, value: Any, name: str | None = None) -> TensorArray:
        for index, item in enumerate(tensor(value, self.dtype)):
            self.write(index, item)
        return self
