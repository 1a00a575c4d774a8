"""The dense tensor, eager or symbolic. Its operators are attached by `_ops.operators`."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from seqfeed import _kernel
from seqfeed.arrays.offsets import raw
from seqfeed.tf._tensors.dtypes import BY_NUMPY, DType, string
from seqfeed.tf._tensors.graph import Symbol, decide, give_up
from seqfeed.tf._tensors.shapes import Dims, TensorShape
from seqfeed.tf._tensors.specs import VALUE_TYPES, TensorSpec
from seqfeed.tf.errors import DTypeError

Array = np.ndarray[Any, Any]

# Longer loops over a symbolic tensor are cheaper to run for each element than to unroll.
MOST_UNROLLED = 256


class Value:
    """A dense, sparse or ragged tensor. It is symbolic if `_symbol` is set."""

    __slots__ = ("__weakref__", "_symbol", "dtype")
    __array_priority__ = 100

    _symbol: Symbol | None
    dtype: DType

    @classmethod
    def _symbolic(cls, symbol: Symbol) -> Any:
        value = cls.__new__(cls)
        value._symbol, value.dtype = symbol, symbol.spec.dtype
        return value

    def _need_value(self, reason: str) -> None:
        if self._symbol is not None:
            give_up(self._symbol, reason)

    @property
    def _dims(self) -> Dims | None:
        raise NotImplementedError

    @property
    def _array(self) -> Array:
        raise DTypeError(f"expected a dense tensor, not a {type(self).__name__}")

    @property
    def shape(self) -> TensorShape:
        shape = TensorShape(None)
        shape._dims = self._dims
        return shape

    def get_shape(self) -> TensorShape:
        return self.shape

    if TYPE_CHECKING:

        def __getitem__(self, key: Any) -> Any: ...
        def __getattr__(self, name: str) -> Any: ...


class Tensor(Value):
    """An immutable array with a TensorFlow dtype.

    >>> print(Tensor(np.array([1, 2], "int64")))
    tf.Tensor([1 2], shape=(2,), dtype=int64)
    """

    __slots__ = ("_origin", "_value")
    _origin: Any  # Set on a record that is a row of a column; see `ahead`.
    __hash__: ClassVar[None] = None  # type: ignore[assignment]
    device = "/job:localhost/replica:0/task:0/device:CPU:0"

    def __init__(self, value: Any, dtype: DType | None = None) -> None:
        """Wrap an array as it is. Strings are an object array of bytes, or a `Strings`."""
        self._value = value
        self._symbol = None
        self.dtype = dtype or (BY_NUMPY[value.dtype] if type(value) is np.ndarray else string)

    @property
    def _array(self) -> Array:
        """The values, not copied, so never to be changed."""
        if self._symbol is not None:
            give_up(self._symbol, "hands a tensor to code that needs its value")
        if type(self._value) is not np.ndarray:
            self._value = np.asarray(self._value)
        return self._value

    @property
    def _dims(self) -> Dims | None:
        symbol = self._symbol
        return self._value.shape if symbol is None else symbol.spec.shape._dims  # type: ignore[no-any-return]

    @property
    def _type_spec(self) -> Any:
        return TensorSpec(self._dims, self.dtype) if self._symbol is None else self._symbol.spec

    @property
    def ndim(self) -> int | None:
        return self.shape.rank

    def numpy(self) -> Any:
        """Return a copy of the values: an array, or a NumPy scalar or bytes for rank 0."""
        self._need_value("calls .numpy()")
        value = self._value
        if type(value) is not np.ndarray:
            return np.asarray(value)[()]
        return _copied(value) if value.ndim else value[()]

    def ref(self) -> Reference:
        return Reference(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        self._need_value("hands a tensor to NumPy")
        return np.array(self._array, dtype)

    def _scalar(self) -> Any:
        self._need_value("turns a tensor into a Python number")
        return self.numpy()

    def __bool__(self) -> bool:
        if self._symbol is not None:
            return decide(self._symbol)
        return bool(self._array)

    def __int__(self) -> int:
        return int(self._scalar())

    def __float__(self) -> float:
        return float(self._scalar())

    def __complex__(self) -> complex:
        return complex(self._scalar())

    def __index__(self) -> int:
        return operator.index(self._scalar())

    def __len__(self) -> int:
        dims = self._dims
        if dims == ():
            raise TypeError("a scalar tensor has no len()")
        if dims is None or dims[0] is None:
            assert self._symbol is not None
            give_up(self._symbol, "takes len() of a tensor whose length varies")
        return dims[0]

    def __iter__(self) -> Iterator[Any]:
        dims, symbol = self._dims, self._symbol
        if dims == ():
            raise TypeError("cannot iterate over a scalar tensor")
        if symbol is None:
            array = self._array
            return (Tensor(array[i, ...], self.dtype) for i in range(len(array)))
        if dims is None or dims[0] is None or dims[0] > MOST_UNROLLED:
            give_up(symbol, "loops over a tensor")
        return (self[i] for i in range(dims[0]))

    def __copy__(self) -> Tensor:
        return self

    def __deepcopy__(self, memo: Any) -> Tensor:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Tensor, (self._array,)

    def __format__(self, spec: str) -> str:
        if self._symbol is not None and not spec:
            return str(self)
        return format(self._scalar(), spec)

    def _text(self, show: Any, scalar: Any) -> str:
        value = self.numpy()
        text = show(value) if isinstance(value, np.ndarray) else scalar(value)
        return f"\n{text}" if "\n" in text else text

    def __str__(self) -> str:
        shown = '"symbolic"' if self._symbol else self._text(str, str)
        prefix = "" if self._symbol else "tf."
        return f"{prefix}Tensor({shown}, shape={self.shape}, dtype={self.dtype.name})"

    def __repr__(self) -> str:
        if self._symbol is not None:
            return f"<tf.Tensor 'symbolic' shape={self.shape} dtype={self.dtype.name}>"
        text = self._text(repr, format)
        return f"<tf.Tensor: shape={self.shape}, dtype={self.dtype.name}, numpy={text}>"


VALUE_TYPES[TensorSpec] = Tensor


class Reference:
    """A hashable handle on a tensor, equal to the others on the same object."""

    def __init__(self, tensor: Tensor) -> None:
        self._tensor = tensor

    def deref(self) -> Tensor:
        return self._tensor

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Reference) and other._tensor is self._tensor

    def __hash__(self) -> int:
        return id(self._tensor)


def _copied(array: Array) -> Array:
    """Return a copy. NumPy would put a large one in fresh pages, which cost more than copying."""
    if array.nbytes < 64 << 10 or array.dtype.hasobject or not array.flags.c_contiguous:
        return array.copy()
    return np.ndarray(array.shape, array.dtype, _kernel.join([raw(array)]))
