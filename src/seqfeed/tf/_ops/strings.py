"""Operations that edit, join, convert or hash strings."""

from __future__ import annotations

import functools
import re
import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from seqfeed import _kernel
from seqfeed.arrays.strings import object_array, stored
from seqfeed.features import HashBuckets
from seqfeed.tf._ops import patterns
from seqfeed.tf._ops.elementwise import combine, each_value, map_values
from seqfeed.tf._ops.reductions import reduce_dense, reduce_ragged
from seqfeed.tf._tensors.convert import matching, tensor
from seqfeed.tf._tensors.dtypes import (
    DType,
    as_dtype,
    bool_,
    float32,
    int32,
    int64,
    require_kind,
    string,
)
from seqfeed.tf._tensors.lifting import on_values
from seqfeed.tf._tensors.operation import emit
from seqfeed.tf._tensors.ragged_tensor import RaggedTensor, operand
from seqfeed.tf._tensors.shapes import merge
from seqfeed.tf._tensors.specs import TensorSpec
from seqfeed.tf._tensors.tensor import Array, Tensor
from seqfeed.tf.errors import InvalidArgumentError, ShapeError

_LEADING_BYTE = re.compile(rb"[^\x80-\xbf]")
_INTEGER = re.compile(rb"\s*[-+]?\d+\s*")
_HEXADECIMAL = re.compile(rb"\s*[-+]?0[xX][0-9a-fA-F]+\s*")


def text_operand(value: Any, operation: str) -> Any:
    x = operand(value, string)
    require_kind(operation, x.dtype, "O")
    return x


def text(value: Any) -> bytes:
    """Return an argument such as a separator as bytes. A symbolic one ends the trace."""
    if isinstance(value, str | bytes):
        return value.encode() if isinstance(value, str) else value
    scalar = tensor(value, string)
    scalar.shape.assert_has_rank(0)
    return bytes(scalar._array.item())


def each_item(name: str, function: Callable[[Any], Any], x: Any, dtype: DType = string) -> Any:
    """Apply a Python function to every value."""

    def kernel(array: Array) -> Array:
        found = np.fromiter(map(function, array.ravel().tolist()), dtype.numpy, array.size)
        return found.reshape(array.shape)

    return each_value(name, kernel, x, dtype)


def each_string(name: str, function: Callable[[bytes], Any], x: Any, dtype: DType = string) -> Any:
    return each_item(name, function, text_operand(x, name), dtype)


def on_buffer(name: str, function: Callable[[Any], Array], x: Any, dtype: DType) -> Any:
    """Apply a function of a flat column, to which strings are passed without leaving a buffer."""

    def apply(values: Any) -> Array:
        return function(stored(values if values.ndim == 1 else values.reshape(-1))).reshape(
            values.shape
        )

    def flat(values: Tensor) -> Any:
        return emit(
            name,
            lambda each: Tensor(apply(each._value), dtype),
            [values],
            lambda: TensorSpec(values.shape, dtype),
            lambda call: on_values(call, apply),
        )

    return map_values(x, flat)


def _recased(name: str, input: Any, encoding: str) -> Any:
    if encoding not in ("", "utf-8"):
        raise InvalidArgumentError(f"the encoding must be '' or 'utf-8', not {encoding!r}")
    change = getattr(str, name)

    def unicode(item: bytes) -> Any:
        return change(item.decode(errors="replace")).encode()

    return each_string(name, unicode if encoding else getattr(bytes, name), input)


def lower(input: Any, encoding: str = "", name: str | None = None) -> Any:
    """Lower the case of ASCII letters; of all letters with `encoding="utf-8"`."""
    return _recased("lower", input, encoding)


def upper(input: Any, encoding: str = "", name: str | None = None) -> Any:
    return _recased("upper", input, encoding)


def strip(input: Any, name: str | None = None) -> Any:
    return each_string("strip", bytes.strip, input)


def _counts_characters(unit: str) -> bool:
    if unit not in ("BYTE", "UTF8_CHAR"):
        raise InvalidArgumentError(f"the unit must be 'BYTE' or 'UTF8_CHAR', not {unit!r}")
    return unit != "BYTE"


def length(input: Any, unit: str = "BYTE", name: str | None = None) -> Any:
    def characters(item: bytes) -> int:
        return len(_LEADING_BYTE.findall(item))

    return each_string("length", characters if _counts_characters(unit) else len, input, int32)


def _substring(item: bytes, start: int, count: int, characters: bool) -> bytes:
    edges: Sequence[int] = range(len(item) + 1)
    if characters:
        edges = [*(match.start() for match in _LEADING_BYTE.finditer(item)), len(item)]
    size = len(edges) - 1
    if not -size <= start <= size:
        raise InvalidArgumentError(f"substr: position {start} is out of range for {item!r}")
    start += size * (start < 0)
    return item[edges[start] : edges[size if count < 0 else min(start + count, size)]]


def substr(input: Any, pos: Any, len: Any, unit: str = "BYTE", name: str | None = None) -> Any:
    characters = _counts_characters(unit)
    take = np.frompyfunc(functools.partial(_substring, characters=characters), 3, 1)
    operands = [text_operand(input, "substr"), *matching([pos, len], None, "substr")]
    return combine("substr", take, operands, string)


def join(inputs: Sequence[Any], separator: Any = "", name: str | None = None) -> Any:
    """Join corresponding strings of tensors of one shape, any of which may be a scalar."""
    parts, glue = [text_operand(each, "join") for each in inputs], text(separator)
    shapes = [part._dims for part in parts if isinstance(part, Tensor) and part._dims]
    for shape in shapes:
        merge(shape, shapes[0])

    def kernel(*arrays: Array) -> Array:
        spread = np.broadcast_arrays(*arrays)
        items = zip(*(array.ravel().tolist() for array in spread), strict=True)
        return object_array(list(map(glue.join, items))).reshape(spread[0].shape)

    return combine("join", kernel, parts, string)


def reduce_join(
    inputs: Any, axis: Any = None, keepdims: bool = False, separator: Any = "", name: Any = None
) -> Any:
    x, glue = text_operand(inputs, "reduce_join"), text(separator)

    def function(array: Array, axes: tuple[int, ...], keep: bool) -> Array:
        # The axis named first is joined first, but without any the order is that of the values.
        order = axes if axis is None else axes[::-1]
        moved = np.moveaxis(array, order, range(-len(axes), 0))
        outer = moved.shape[: array.ndim - len(axes)]
        count = int(np.prod(outer))
        rows = moved.reshape(count, array.size // max(count, 1)).tolist()
        joined = object_array(list(map(glue.join, rows))).reshape(outer)
        return np.expand_dims(joined, axes) if keep else joined

    def by_segment(values: Array, ids: Array, count: int) -> Array:
        groups: list[list[int]] = [[] for _ in range(count)]
        for index, group in enumerate(ids.tolist()):
            groups[group].append(index)
        found = [function(values[group], (0,), True) for group in groups]
        return np.concatenate([values[:0], *found])

    def dense_join(values: Any, axes: Any = None) -> Any:
        return reduce_join(values, axes, False, glue)

    if isinstance(x, RaggedTensor):
        return reduce_ragged(dense_join, by_segment, x, axis, keepdims)
    return reduce_dense("reduce_join", function, x, axis, keepdims)


def regex_replace(
    input: Any, pattern: Any, rewrite: Any, replace_global: bool = True, name: str | None = None
) -> Any:
    r"""Replace matches of an RE2 pattern; `\0` to `\9` in `rewrite` are its groups.

    >>> regex_replace("Hi, you!", "[[:punct:]]", r" \0").numpy()
    b'Hi , you !'
    """
    replace = patterns.replacer(text(pattern), text(rewrite), replace_global)
    return each_string("regex_replace", replace, input)


def regex_full_match(input: Any, pattern: Any, name: str | None = None) -> Any:
    return each_string("regex_full_match", patterns.matcher(text(pattern)), input, bool_)


def number_parser(dtype: DType) -> Callable[[bytes], Any]:
    """Return a function that reads one number as TensorFlow does, or raises."""
    require_kind("reading a number", dtype, "iuf")
    low, high = dtype.min, dtype.max

    def refuse(item: bytes) -> InvalidArgumentError:
        return InvalidArgumentError(f"cannot read {item[:100]!r} as a number of type {dtype.name}")

    def integer(item: bytes) -> int:
        if not (len(item) < 1000 and _INTEGER.fullmatch(item) and low <= (n := int(item)) <= high):
            raise refuse(item)
        return n

    def real(item: bytes) -> float:
        try:
            if b"_" not in item:
                return float(item)
        except ValueError:
            if len(item) < 100 and _HEXADECIMAL.fullmatch(item):
                return float(int(item, 16))
        raise refuse(item)

    return integer if dtype.is_integer else real


def read_numbers(data: Array, starts: Array, ends: Array, dtype: DType) -> Array:
    """Return the numbers in these ranges of a buffer. The kernel reads all but the unusual ones."""
    read = _kernel.read_integers if dtype.is_integer else _kernel.read_reals
    values, unread = read(data, starts, ends)
    if dtype.is_integer:
        unread = np.append(unread, np.flatnonzero((values < dtype.min) | (values > dtype.max)))
    with np.errstate(over="ignore"):
        numbers = values.astype(dtype.numpy)
        if len(unread):
            texts = _kernel.unpack_strings(data, starts[unread], ends[unread])
            numbers[unread] = np.array(list(map(number_parser(dtype), texts)), dtype.numpy)
    return numbers


def to_number(input: Any, out_type: Any = float32, name: str | None = None) -> Any:
    dtype = as_dtype(out_type)
    require_kind("reading a number", dtype, "iuf")

    def read(texts: Any) -> Array:
        return read_numbers(texts.data, texts.offsets[:-1], texts.offsets[1:], dtype)

    return on_buffer("to_number", read, text_operand(input, "to_number"), dtype)


def as_string(
    input: Any,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
    name: str | None = None,
) -> Any:
    x = operand(input)
    require_kind("as_string", x.dtype, "biufO")
    if not x.dtype.is_floating and (precision >= 0 or scientific or shortest):
        raise InvalidArgumentError(f"precision and notation do not apply to {x.dtype.name}")
    if (scientific and shortest) or fill not in ("", " ", "+", "-", "0", "#"):
        raise InvalidArgumentError("give at most one notation, and a fill of ' ', +, -, 0 or #")
    if x.dtype is bool_:
        return each_item("as_string", lambda item: b"true" if item else b"false", x)
    real = "e" if scientific else "g" if shortest else "f"
    letter = "s" if x.dtype is string else real if x.dtype.is_floating else "d"
    form = (
        f"%{fill}{width if width >= 0 else ''}{f'.{precision}' if precision >= 0 else ''}{letter}"
    )
    return each_item("as_string", form.encode().__mod__, x)


def to_hash_bucket_fast(input: Any, num_buckets: int, name: str | None = None) -> Any:
    """Return Fingerprint64 modulo `num_buckets`."""
    if num_buckets < 1:
        raise ShapeError(f"num_buckets must be at least 1, not {num_buckets}")
    x = text_operand(input, "to_hash_bucket_fast")
    return on_buffer("to_hash_bucket_fast", HashBuckets(int(num_buckets)), x, int64)


def _murmur64(item: bytes) -> int:
    """MurmurHash64A, with TensorFlow's seed."""
    prime, mask, whole = 0xC6A4A7935BD1E995, 2**64 - 1, len(item) // 8 * 8
    state = 0xDECAFCAFFE ^ (len(item) * prime & mask)
    for (word,) in struct.iter_unpack("<Q", item[:whole]):
        word = word * prime & mask
        state = (state ^ ((word ^ word >> 47) * prime & mask)) * prime & mask
    if whole < len(item):
        state = (state ^ int.from_bytes(item[whole:], "little")) * prime & mask
    state = (state ^ state >> 47) * prime & mask
    return state ^ state >> 47


def to_hash_bucket(input: Any, num_buckets: int, name: str | None = None) -> Any:
    """Return TensorFlow's older hash modulo `num_buckets`."""
    if num_buckets < 1:
        raise ShapeError(f"num_buckets must be at least 1, not {num_buckets}")
    return each_string("to_hash_bucket", lambda item: _murmur64(item) % num_buckets, input, int64)
