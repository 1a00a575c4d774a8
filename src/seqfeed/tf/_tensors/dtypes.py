"""Element types."""

from __future__ import annotations

from typing import Any

import numpy as np

from seqfeed.tf.errors import DTypeError

_BY_NAME: dict[str, DType] = {}
BY_NUMPY: dict[np.dtype[Any], DType] = {}


class DType:
    """The type of a tensor's values. There is one object for each type.

    >>> int64, int64 == np.int64, string.as_numpy_dtype
    (tf.int64, True, <class 'numpy.object_'>)
    """

    def __init__(self, name: str, numpy: str, number: int) -> None:
        self.name = name
        self.numpy = np.dtype(numpy)
        self.kind = self.numpy.kind
        self.as_datatype_enum = number
        self.as_numpy_dtype = self.numpy.type
        self.size = 0 if self.kind == "O" else self.numpy.itemsize
        self.is_bool = self.kind == "b"
        self.is_integer = self.kind in "iu"
        self.is_unsigned = self.kind == "u"
        self.is_floating = self.kind == "f"
        self.is_complex = self.kind == "c"
        self.is_numeric = self.kind in "iufc"
        self.is_quantized = False
        self.is_numpy_compatible = True
        self.base_dtype = self
        _BY_NAME[name] = BY_NUMPY[self.numpy] = self

    @property
    def min(self) -> Any:
        return self._limits().min

    @property
    def max(self) -> Any:
        return self._limits().max

    @property
    def real_dtype(self) -> DType:
        return BY_NUMPY[np.zeros((), self.numpy).real.dtype]

    @property
    def zero(self) -> np.ndarray[Any, Any]:
        """What pads this type by default: 0, False or the empty string."""
        return np.array(b"" if self.kind == "O" else 0, self.numpy)

    def _limits(self) -> Any:
        if self.kind not in "iuf":
            raise TypeError(f"{self.name} has no smallest or largest value")
        return np.finfo(self.numpy) if self.is_floating else np.iinfo(self.numpy)

    def is_compatible_with(self, other: object) -> bool:
        return self is as_dtype(other)

    def __eq__(self, other: object) -> bool:
        try:
            return self is as_dtype(other)
        except TypeError:
            return False

    __hash__ = object.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name,)

    def __repr__(self) -> str:
        return f"tf.{self.name}"

    def __str__(self) -> str:
        return f"<dtype: {self.name!r}>"


float32 = DType("float32", "float32", 1)
float64 = DType("float64", "float64", 2)
int32 = DType("int32", "int32", 3)
uint8 = DType("uint8", "uint8", 4)
int16 = DType("int16", "int16", 5)
int8 = DType("int8", "int8", 6)
string = DType("string", "object", 7)
complex64 = DType("complex64", "complex64", 8)
int64 = DType("int64", "int64", 9)
bool_ = DType("bool", "bool", 10)
uint16 = DType("uint16", "uint16", 17)
complex128 = DType("complex128", "complex128", 18)
float16 = DType("float16", "float16", 19)
uint32 = DType("uint32", "uint32", 22)
uint64 = DType("uint64", "uint64", 23)

_ALIASES: dict[Any, DType] = {
    **_BY_NAME,
    **{dtype.as_datatype_enum: dtype for dtype in _BY_NAME.values()},
    "half": float16,
    "float": float32,
    "double": float64,
    float: float32,
    bool: bool_,
    object: string,
}


def as_dtype(type_value: Any) -> DType:
    """Return the DType for a name, a NumPy type or TensorFlow's number for it."""
    if type(type_value) is DType:
        return type_value
    if isinstance(type_value, str | int | type) and type_value in _ALIASES:
        return _ALIASES[type_value]
    if isinstance(type_value, np.dtype | type):
        found = np.dtype(type_value)
        if found.kind in "SU":
            return string
        if found in BY_NUMPY and (found.kind != "O" or type_value in (found, np.object_)):
            return BY_NUMPY[found]
    raise TypeError(f"cannot convert {type_value!r} to a TensorFlow DType")


_KINDS = {"b": "bool", "i": "integer", "f": "float", "c": "complex", "O": "string"}


def require_kind(operation: str, dtype: DType, kinds: str) -> None:
    """Raise unless the dtype is of one of NumPy's `kinds`, such as "iuf"."""
    if dtype.kind not in kinds:
        wanted = " or ".join(word for kind, word in _KINDS.items() if kind in kinds)
        raise DTypeError(f"{operation} takes {wanted} values, not {dtype.name}")
