"""Python and NumPy values to tensors, by TensorFlow's rules."""

from __future__ import annotations

import functools
import operator
import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from seqfeed.arrays import Strings
from seqfeed.tf._tensors import dtypes
from seqfeed.tf._tensors.dtypes import BY_NUMPY, DType, as_dtype
from seqfeed.tf._tensors.lifting import batchwise, valuewise
from seqfeed.tf._tensors.operation import UnknownRank, dense, dims, is_symbolic
from seqfeed.tf._tensors.shapes import Dims, TensorShape, inserted, merge
from seqfeed.tf._tensors.tensor import Array, Tensor, Value
from seqfeed.tf.errors import DTypeError, ShapeError

_SEQUENCES = (list, tuple, range, TensorShape)
# For each type of scalar: its default dtype, and those to which it converts without any checks.
_PLAIN: dict[type, tuple[DType, set[str]]] = {
    int: (dtypes.int32, {"int32", "int64", "float32", "float64"}),
    float: (dtypes.float32, {"float32", "float64"}),
    bool: (dtypes.bool_, {"bool"}),
    str: (dtypes.string, {"string"}),
    bytes: (dtypes.string, {"string"}),
}
# The kinds of dtype to which a Python value of each kind converts.
_WIDENS = {"b": "biufc", "i": "iufc", "f": "fc", "c": "c", "O": "O"}


def tensor(value: Any, dtype: DType | None = None, hint: DType | None = None) -> Tensor:
    """Return a dense tensor of `dtype`; or of `hint`, if the value converts to that.

    >>> [tensor(value).dtype for value in (1, 2**31, [1, 2.0], np.ones(1), "a")]
    [tf.int32, tf.int64, tf.float32, tf.float64, tf.string]
    """
    kind = type(value)
    if kind is Tensor:
        if dtype is not None and value.dtype is not dtype:
            raise DTypeError(f"expected a {dtype.name} tensor, not {value.dtype.name}")
        return value  # type: ignore[no-any-return]
    target = dtype or hint
    if (usual := _PLAIN.get(kind)) is not None:
        target = target or usual[0]
        if target.name in usual[1] and (kind is str or kind is bytes or -(2**31) <= value < 2**31):
            return Tensor(np.array(value.encode() if kind is str else value, target.numpy), target)
    elif isinstance(value, Value):
        raise DTypeError(f"expected a dense tensor, not a {kind.__name__}")
    elif isinstance(value, np.ndarray | np.generic | Strings) or hasattr(value, "__array__"):
        return _from_numpy(value, dtype, hint)
    leaves: list[Any] = []
    if isinstance(value, list | tuple) and _holds_tensor(value):
        value = value if dtype is None else [_cast_item(item, dtype) for item in value]
        packed: Tensor = pack(matching(value, dtype, "converting a list"), 0)
        return packed
    shape = _gather(value, leaves)
    array = _from_leaves(leaves, dtype, hint, value)
    return Tensor(array.reshape(shape))


def _cast_item(item: Any, dtype: DType) -> Any:
    """Within a list, unlike alone, a tensor is cast to the dtype that is asked for."""
    if type(item) is not Tensor:
        return tensor(item, dtype) if isinstance(item, list | tuple) else item
    if item.dtype is dtype or dtypes.string in (item.dtype, dtype):
        return item
    return dense("cast", np.asarray, [item], dtype, lambda: item._dims, valuewise)


def _from_numpy(value: Any, dtype: DType | None, hint: DType | None) -> Tensor:
    array = np.asarray(value)
    if array.dtype.kind in "OSU":
        leaves = array.ravel().tolist()
        if not all(isinstance(leaf, str | bytes) for leaf in leaves):
            raise ValueError("cannot convert a NumPy array of objects other than strings")
        strings = _from_leaves(leaves, dtype or dtypes.string, None, value)
        return Tensor(strings.reshape(array.shape))
    if dtype is dtypes.string and array.size:
        raise DTypeError(f"cannot convert an array of {array.dtype} to strings")
    target = dtype or (None if hint is dtypes.string else hint)
    target = target or BY_NUMPY.get(array.dtype.newbyteorder("="))
    if target is None:
        raise ValueError(f"cannot convert a NumPy array of {array.dtype} to a tensor")
    with np.errstate(all="ignore"):
        return Tensor(array.astype(target.numpy), target)


def _holds_tensor(values: Any) -> bool:
    kinds = set(map(type, values))
    if Tensor in kinds:
        return True
    nested = any(issubclass(kind, list | tuple) for kind in kinds)
    return nested and any(_holds_tensor(v) for v in values if isinstance(v, list | tuple))


def _gather(value: Any, leaves: list[Any]) -> tuple[int, ...]:
    """Append the scalars of nested sequences to `leaves`, and return their shape."""
    if isinstance(value, np.ndarray):
        # Unlike a float, an integer forgets its NumPy type within a list.
        leaves.extend(value.flat if value.dtype.kind == "f" else value.ravel().tolist())
        return tuple(value.shape)
    if not isinstance(value, _SEQUENCES):
        leaves.append(value)
        return ()
    if not any(issubclass(kind, (*_SEQUENCES, np.ndarray)) for kind in set(map(type, value))):
        leaves.extend(value)
        return (len(value),)
    shapes = {_gather(item, leaves) for item in value}
    if len(shapes) > 1:
        raise ValueError(
            "cannot convert a non-rectangular Python sequence to a tensor; "
            "tf.ragged.constant takes rows of different lengths"
        )
    return (len(value), *shapes.pop())


@functools.cache
def _kind_of(kind: type) -> str:
    for bases, letter in (
        (str | bytes | bytearray, "O"),
        (bool | np.bool_, "b"),
        (int | np.integer, "i"),
        (float | np.floating, "f"),
        (complex | np.complexfloating, "c"),
    ):
        if issubclass(kind, bases):
            return letter
    raise DTypeError(f"cannot convert a value of type {kind.__name__} to a tensor")


def _from_leaves(leaves: list[Any], dtype: DType | None, hint: DType | None, whole: Any) -> Array:
    if not leaves:
        return np.empty(0, (dtype or hint or dtypes.float32).numpy)
    kinds = {_kind_of(kind) for kind in set(map(type, leaves))}
    if len(kinds) > 1 and kinds & {"O", "b"}:
        raise DTypeError("cannot convert a Python sequence of mixed types to a tensor")
    kind = max(kinds, key="Obifc".index)
    if dtype is None and hint is not None and hint.kind in _WIDENS[kind]:
        dtype = hint
    if dtype is not None and dtype.kind not in _WIDENS[kind]:
        raise DTypeError(f"cannot convert {reprlib.repr(whole)} to a tensor of dtype {dtype.name}")
    if kind == "O":
        return np.array([v.encode() if isinstance(v, str) else bytes(v) for v in leaves], object)
    if kind == "i" and (dtype is None or dtype.is_integer):
        try:
            wide = np.array(leaves, np.uint64 if dtype is dtypes.uint64 else np.int64)
        except OverflowError:
            raise ValueError("cannot convert an out-of-range integer to a tensor") from None
        narrow = wide.astype(dtype.numpy if dtype else np.int32)
        return narrow if dtype or (narrow == wide).all() else wide
    if dtype is None and kind == "f":
        first = leaves[0]
        dtype = as_dtype(type(first)) if isinstance(first, np.floating) else dtypes.float32
    with np.errstate(over="ignore"):
        return np.array(leaves, dtype.numpy if dtype else None)


def matching(values: Sequence[Any], dtype: DType | None, operation: str) -> list[Any]:
    """Convert operands to one dtype: that of the first tensor among them, or of the first."""
    if dtype is None:
        dtype = next((value.dtype for value in values if isinstance(value, Value)), None)
    result = []
    for value in values:
        if not isinstance(value, Value):
            value = tensor(value, None, dtype)
        dtype = dtype or value.dtype
        if value.dtype is not dtype:
            raise DTypeError(
                f"{operation} needs values of one dtype, but got {dtype.name} and "
                f"{value.dtype.name}; convert one with tf.cast"
            )
        result.append(value)
    return result


def shifted(axis: int, lead: int) -> int:
    """Return an axis of an element as an axis of an array with `lead` more in front."""
    return axis + lead if axis >= 0 else axis


def pack(tensors: Sequence[Tensor], axis: int) -> Any:
    """Stack tensors of one dtype and shape."""

    def kernel(*arrays: Array, lead: int = 0) -> Array:
        return np.stack(arrays, shifted(axis, lead))

    def shape() -> Dims:
        known = [t._dims for t in tensors if t._dims is not None] or [dims(tensors[0])]
        common = known[0]
        for other in known[1:]:
            common = merge(common, other)
        return inserted(common, axis, len(tensors))

    result = dense("stack", kernel, tensors, tensors[0].dtype, shape, batchwise)
    if result._symbol and result.dtype.is_integer and result._dims == (len(tensors),):
        result._symbol.partial = tuple(None if t._symbol else int(t) for t in tensors)
    return result


def _plain_integer(item: Any) -> int | None:
    if type(item) is Tensor and item._symbol is None and item.dtype.is_integer and not item._dims:
        return int(item._value)
    return item if type(item) is int else None


def param(value: Any) -> Any:
    """Return a size, shape or the like as plain Python, unless it is only known at run time."""
    if type(value) is int or value is None:
        return value
    if type(value) in (list, tuple):
        items = [_plain_integer(item) for item in value]
        if None not in items:
            return items
    if type(value) is list and set(map(type, value)) == {list}:
        rows = list(map(param, value))
        if not any(isinstance(row, Tensor) for row in rows):
            return rows
    converted = tensor(value, None, dtypes.int32 if isinstance(value, TensorShape) else None)
    dtypes.require_kind("a size, shape or index", converted.dtype, "iu")
    return converted if converted._symbol else converted._array.tolist()


def known(value: Any) -> Any:
    """Return what `param` gave if it is constant, and otherwise None."""
    return None if is_symbolic(value) else value


def partial(value: Any) -> Dims:
    """Return the entries of a vector from `param` or a tensor, with None for those unknown."""
    if isinstance(value, Tensor) and value._symbol is None:
        value = value._array.tolist()
    if not isinstance(value, Tensor):
        return tuple(value) if isinstance(value, list) else (value,)
    assert value._symbol is not None
    if value._symbol.partial is not None:
        return value._symbol.partial
    shape = dims(value) or (1,)
    if len(shape) > 1:
        raise ShapeError(f"expected a vector of sizes, but got a tensor of shape {shape}")
    if shape[0] is None:
        raise UnknownRank
    return (None,) * shape[0]


def integers(value: Any) -> tuple[int, ...]:
    """Return one axis or several as a tuple. A symbolic axis ends the trace."""
    if isinstance(value, Tensor):
        value = value._array
    if isinstance(value, np.ndarray):
        value = value.tolist()
    items: Any = value if isinstance(value, _SEQUENCES) else [value]
    return tuple(map(operator.index, items))
