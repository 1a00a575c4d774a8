"""Tensors from bytes and text, and back: raw values, CSV, base64 and TensorProto."""

from __future__ import annotations

import base64
import binascii
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from seqfeed import _kernel, limits
from seqfeed.arrays import Ragged, Strings
from seqfeed.arrays.strings import stored
from seqfeed.tf._ops.strings import each_string, read_numbers, text, text_operand
from seqfeed.tf._tensors import dtypes
from seqfeed.tf._tensors.convert import known, param, tensor
from seqfeed.tf._tensors.convert import tensor as _dense
from seqfeed.tf._tensors.dtypes import DType, as_dtype, require_kind, string
from seqfeed.tf._tensors.lifting import batchwise, depth_of
from seqfeed.tf._tensors.operation import Call, dense, dims, emit
from seqfeed.tf._tensors.specs import TensorSpec
from seqfeed.tf._tensors.tensor import Array, Tensor
from seqfeed.tf.errors import InvalidArgumentError


def decode_raw(
    input_bytes: Any,
    out_type: Any,
    little_endian: bool = True,
    fixed_length: Any = None,
    name: str | None = None,
) -> Any:
    """Read the bytes of each string as a vector. `fixed_length` first cuts or pads them."""
    x, dtype, length = (
        text_operand(input_bytes, "decode_raw"),
        as_dtype(out_type),
        param(fixed_length),
    )
    require_kind("decode_raw", dtype, "biufc")
    stored_as = dtype.numpy.newbyteorder("<" if little_endian else ">")

    def kernel(array: Array, size: int | None, lead: int = 0) -> Array:
        items = array.ravel().tolist()
        if size is not None:
            items = [item[:size].ljust(size, b"\0") for item in items]
        sizes = set(map(len, items)) or {size or 0}
        if len(sizes) > 1 or min(sizes) % dtype.size:
            raise InvalidArgumentError(
                f"decode_raw needs strings of one size that is a multiple of {dtype.size}, the "
                f"size of {dtype.name}, but got {sorted(sizes)}"
            )
        values = np.frombuffer(b"".join(items), stored_as).astype(dtype.numpy)
        return values.reshape(*array.shape, min(sizes) // dtype.size)

    def vectors(count: int, column: Any, _: None) -> Any:
        """Return all the values of each element, whose strings must be equally long."""
        texts = column.values if isinstance(column, Ragged) else column
        offsets, spare = np.divmod(texts.offsets - texts.offsets[0], dtype.size)
        if spare.any():
            return NotImplemented
        if texts is not column:
            each, offsets = np.diff(offsets), offsets[column.offsets]
            widths = np.diff(offsets) // np.maximum(column.lengths, 1)
            if (np.repeat(widths, column.lengths) != each).any():
                return NotImplemented
        values = np.frombuffer(texts.data[texts.offsets[0] : texts.offsets[-1]], stored_as)
        return Ragged.unchecked(values.astype(dtype.numpy), offsets)

    def lift(call: Call) -> Any:
        return batchwise(call) if length is not None else None if dims(x) else vectors

    def static() -> Any:
        return (*dims(x), known(length) and length // dtype.size)

    def flat(array: Array, _: None) -> Array:
        return kernel(array, None).ravel()

    result = dense("decode_raw", kernel, [x], dtype, static, lift, [length])
    if result._symbol and length is None and x._dims == (None,):
        result._symbol.flat = dense(
            "decode_raw", flat, [x], dtype, lambda: [None], lambda _: vectors, [None]
        )
    return result


def _default(value: Any) -> Tensor:
    if isinstance(value, DType):
        return Tensor(np.empty(0, value.numpy))
    default = tensor(value)
    if default._array.size > 1 or default._array.ndim > 1:
        raise InvalidArgumentError(
            "each of record_defaults must hold one value, or none if required"
        )
    return default


def _texts(data: Array, starts: Array, ends: Array, given: Array, fills: Strings) -> Any:
    """Return a row of strings for each fill, which stands where no range of the data is given."""
    if not given.all():
        starts = np.where(given, starts, fills.offsets[:-1, None] + len(data))
        ends = np.where(given, ends, fills.offsets[1:, None] + len(data))
        data = _kernel.join([data, fills.data])
    return Strings.unchecked(*_kernel.gather([(data, starts.ravel(), ends.ravel())], 1))


def decode_csv(
    records: Any,
    record_defaults: Sequence[Any],
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    select_cols: Sequence[int] | None = None,
    name: str | None = None,
) -> list[Any]:
    """Return a tensor for each column. An empty default makes its column required.

    >>> [column.numpy() for column in decode_csv('1,,"a,b"', [0, 0.5, ""])]
    [np.int32(1), np.float32(0.5), b'a,b']
    """
    x, defaults = text_operand(records, "decode_csv"), list(map(_default, record_defaults))
    chosen = None if select_cols is None else list(select_cols)
    if chosen is not None and (chosen != sorted(set(chosen)) or min(chosen, default=0) < 0):
        raise ValueError("select_cols must be strictly increasing, and not negative")
    if chosen is not None and len(chosen) != len(defaults):
        raise ValueError("select_cols and record_defaults must be equally long")
    if len(text(field_delim)) != 1:
        raise InvalidArgumentError("field_delim must be a single byte")
    delimiter, absent = text(field_delim)[0], text(na_value)
    places = np.array(range(len(defaults)) if chosen is None else chosen, np.int64)
    # The columns of one type are read together: their numbers, defaults, and which have none.
    kinds = []
    for dtype in dict.fromkeys(default.dtype for default in defaults):
        require_kind("decode_csv", dtype, "iufO")
        own = [at for at, default in enumerate(defaults) if default.dtype is dtype]
        fills = [[*defaults[at]._array.flat, dtype.zero[()]][0] for at in own]
        required = np.array([not defaults[at]._array.size for at in own])
        kinds.append((dtype, own, np.array(fills, dtype.numpy), required))

    def split(lines: Strings) -> tuple[Strings, Array]:
        """Return all the fields, and where those of each record begin."""
        ranges = lines.offsets[:-1], lines.offsets[1:]
        fields, offsets = _kernel.split_fields(
            lines.data, *ranges, delimiter, bool(use_quote_delim)
        )
        if len(offsets) <= lines.size:
            shown = lines.reshape(-1)[len(offsets) - 1][:100]
            raise InvalidArgumentError(f"a quote or line break is out of place in {shown!r}")
        counts = np.diff(offsets) if chosen is None else np.searchsorted(places, np.diff(offsets))
        if len(wrong := counts[counts != len(defaults)]):
            raise InvalidArgumentError(f"expected {len(defaults)} fields, but got {wrong[0]}")
        return Strings.unchecked(*fields), offsets[:-1, None]

    def parse(lines: Strings) -> list[Any]:
        fields, firsts = split(lines)
        columns: dict[int, Any] = {}
        for dtype, own, fills, required in kinds:
            cells = firsts + places[own]
            starts, ends = fields.offsets.take(cells), fields.offsets[1:].take(cells)
            given = starts != ends
            if absent and (alike := ends - starts == len(absent)).any():
                given[alike] = fields.take_rows(cells[alike]) != absent
            if required.any() and (lacking := required & ~given.all(0)).any():
                raise InvalidArgumentError(
                    f"field {own[lacking.argmax()]} is required, but is empty"
                )
            if dtype is string:
                table = _texts(fields.data, starts.T, ends.T, given.T, Strings.from_list(fills))
            elif given.all():
                table = read_numbers(fields.data, starts.ravel(), ends.ravel(), dtype)
                table = table.reshape(given.shape).T.copy()
            else:
                table = np.tile(fills, (lines.size, 1))
                table[given] = read_numbers(fields.data, starts[given], ends[given], dtype)
                table = table.T.copy()
            table = table.reshape(len(own), *lines.shape)
            columns |= {at: table[row] for row, at in enumerate(own)}
        return [columns[at] for at in range(len(defaults))]

    def run(lines: Tensor) -> list[Tensor]:
        if lines._dims:
            return list(map(Tensor, parse(stored(lines._value))))
        return [Tensor(np.asarray(each).reshape(())) for each in parse(stored(lines._array[None]))]

    def block(count: int, lines: Any) -> list[Any]:
        if isinstance(lines, Ragged):
            return [Ragged.unchecked(each, lines.offsets) for each in parse(lines.values)]
        return parse(lines)

    return list(
        emit(
            "decode_csv",
            run,
            [x],
            lambda: [TensorSpec(x.shape, default.dtype) for default in defaults],
            lambda call: None if depth_of(x) is None else block,
        )
    )


def encode_base64(input: Any, pad: bool = False, name: str | None = None) -> Any:
    def encode(item: bytes) -> bytes:
        return base64.urlsafe_b64encode(item).rstrip(b"" if pad else b"=")

    return each_string("encode_base64", encode, input)


def decode_base64(input: Any, name: str | None = None) -> Any:
    def decode(item: bytes) -> bytes:
        try:
            if b"+" not in item and b"/" not in item:
                return base64.b64decode(item + b"=" * (-len(item) % 4), b"-_", validate=True)
        except binascii.Error:
            pass
        raise InvalidArgumentError(f"{item[:100]!r} is not web-safe base64")

    return each_string("decode_base64", decode, input)


# The repeated fields of TensorProto: name, number, protobuf type, and the dtypes that use each.
_VALUE_FIELDS = [
    ("float_val", 5, "FLOAT", ["float32"]),
    ("double_val", 6, "DOUBLE", ["float64"]),
    ("int_val", 7, "INT32", ["int8", "int16", "int32", "uint8", "uint16"]),
    ("string_val", 8, "BYTES", ["string"]),
    ("scomplex_val", 9, "FLOAT", ["complex64"]),
    ("int64_val", 10, "INT64", ["int64"]),
    ("bool_val", 11, "BOOL", ["bool"]),
    ("dcomplex_val", 12, "DOUBLE", ["complex128"]),
    ("half_val", 13, "INT32", ["float16"]),
    ("uint32_val", 16, "UINT32", ["uint32"]),
    ("uint64_val", 17, "UINT64", ["uint64"]),
]


@functools.cache
def _tensor_proto() -> Any:
    from google.protobuf import descriptor_pb2, message_factory

    file = descriptor_pb2.FileDescriptorProto(name="tensor.proto", syntax="proto3")
    values = [(name, number, kind, True) for name, number, kind, _ in _VALUE_FIELDS]
    head = [
        ("dtype", 1, "INT32", False),
        ("shape", 2, "Shape", False),
        ("content", 4, "BYTES", False),
    ]
    messages = {
        "Dim": [("size", 1, "INT64", False)],
        "Shape": [("dim", 2, "Dim", True)],
        "Tensor": head + values,
    }
    for message, fields in messages.items():
        added: Any = file.message_type.add(name=message)
        for name, number, kind, repeated in fields:
            typed = {"type_name": f".{kind}"} if kind in messages else {"type": f"TYPE_{kind}"}
            label = "LABEL_REPEATED" if repeated else "LABEL_OPTIONAL"
            added.field.add(name=name, number=number, label=label, **typed)
    return message_factory.GetMessages([file])["Tensor"]


def serialize_tensor(tensor: Any, name: str | None = None) -> Any:
    x = _dense(tensor)

    def kernel(array: Array) -> Array:
        shape = {"dim": [{"size": size} for size in array.shape]}
        message = _tensor_proto()(dtype=x.dtype.as_datatype_enum, shape=shape)
        if x.dtype is string:
            message.string_val.extend(array.ravel().tolist())
        else:
            message.content = array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
        return np.array(message.SerializeToString(), object)

    return dense("serialize_tensor", kernel, [x], string, lambda: ())


def _listed(message: Any, dtype: DType, count: int) -> Array:
    """Return the values of a repeated field, whose last value stands for any that are left out."""
    name = next(field[0] for field in _VALUE_FIELDS if dtype.name in field[3])
    held = np.uint16 if dtype is dtypes.float16 else dtype.numpy
    if dtype.is_complex:
        held = dtype.real_dtype.numpy
    values = np.array(list(getattr(message, name)), object).astype(held)
    values = (values if dtype is string else values.view(dtype.numpy))[:count]
    if count * dtype.numpy.itemsize > limits.record_bytes and count > len(values):
        raise InvalidArgumentError(
            f"a tensor of {count} repeated values exceeds seqfeed.limits.record_bytes"
        )
    last = values[-1:] if len(values) else dtype.zero.reshape(1)
    return np.concatenate([values, np.repeat(last, count - len(values))])


def parse_tensor(serialized: Any, out_type: Any, name: str | None = None) -> Any:
    from google.protobuf.message import DecodeError

    x, dtype = text_operand(serialized, "parse_tensor"), as_dtype(out_type)
    x.shape.assert_has_rank(0)

    def kernel(array: Array) -> Array:
        try:
            message = _tensor_proto().FromString(array.item())
        except DecodeError:
            raise InvalidArgumentError("the string is not a serialized tensor") from None
        shape = [dim.size for dim in message.shape.dim]
        if message.dtype != dtype.as_datatype_enum or min(shape, default=0) < 0:
            raise InvalidArgumentError(f"the string is not a serialized {dtype.name} tensor")
        if not message.content:
            return _listed(message, dtype, math.prod(shape)).reshape(shape)
        values = np.frombuffer(message.content, dtype.numpy.newbyteorder("<"))
        return values.astype(dtype.numpy).reshape(shape)

    return dense("parse_tensor", kernel, [x], dtype, lambda: None)
