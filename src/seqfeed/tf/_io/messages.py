"""`tf.io.decode_proto`: the fields of any protobuf message, as tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from seqfeed.tf._io.files import open_binary
from seqfeed.tf._missing_names import refuse
from seqfeed.tf._ops.strings import text, text_operand
from seqfeed.tf._tensors.dtypes import as_dtype, int32, string
from seqfeed.tf._tensors.operation import emit
from seqfeed.tf._tensors.specs import TensorSpec
from seqfeed.tf._tensors.tensor import Tensor
from seqfeed.tf.errors import DataLossError, InvalidArgumentError


class DecodeProto(NamedTuple):
    sizes: Any
    values: list[Any]


def _fields(source: bytes, message_type: str, names: Sequence[str]) -> list[Any]:
    from google.protobuf import descriptor_pb2, descriptor_pool

    pools: Any = descriptor_pool
    pool = pools.Default() if source in (b"", b"local://") else pools.DescriptorPool()
    if pool is not pools.Default():
        if not source.startswith(b"bytes://"):
            with open_binary(source, "rb") as stream:
                source = b"bytes://" + stream.read()
        for file in descriptor_pb2.FileDescriptorSet.FromString(source[8:]).file:
            pool.Add(file)
    try:
        return [pool.FindMessageTypeByName(message_type).fields_by_name[name] for name in names]
    except KeyError as error:
        raise InvalidArgumentError(f"cannot find {names} of {message_type}: {error}") from None


def _reader(fields: list[Any]) -> Any:
    """Return a message class of just these fields, all repeated, with messages left as bytes."""
    from google.protobuf import descriptor_pb2, message_factory

    file = descriptor_pb2.FileDescriptorProto(name="fields.proto")
    message: Any = file.message_type.add(name="Fields")
    for field in fields:
        plain = {
            field.TYPE_MESSAGE: "TYPE_BYTES",
            field.TYPE_STRING: "TYPE_BYTES",
            field.TYPE_ENUM: "TYPE_INT32",
        }
        kind = plain.get(field.type, field.type)
        message.field.add(name=field.name, number=field.number, label="LABEL_REPEATED", type=kind)
    return message_factory.GetMessages([file])["Fields"]


def decode_proto(
    bytes: Any,
    message_type: str,
    field_names: Sequence[str],
    output_types: Sequence[Any],
    descriptor_source: Any = "local://",
    message_format: str = "binary",
    sanitize: bool = False,
    name: str | None = None,
) -> DecodeProto:
    """Return how many values each field has, and the values, padded with the field's default."""
    from google.protobuf.message import DecodeError

    refuse("decode_proto", message_format=message_format != "binary", sanitize=sanitize)
    x, dtypes = text_operand(bytes, "decode_proto"), list(map(as_dtype, output_types))
    fields = _fields(text(descriptor_source), message_type, field_names)
    reader, fills = _reader(fields), []
    for field, dtype in zip(fields, dtypes, strict=True):
        is_text = field.cpp_type in (field.CPPTYPE_STRING, field.CPPTYPE_MESSAGE)
        is_real = field.cpp_type in (field.CPPTYPE_FLOAT, field.CPPTYPE_DOUBLE)
        if (is_text, is_real) != (dtype is string, dtype.is_floating):
            raise InvalidArgumentError(f"the field {field.name} cannot be read as {dtype.name}")
        fill = field.default_value or dtype.zero.item()
        fills.append(text(fill) if is_text else fill)

    def run(value: Tensor) -> list[Tensor]:
        try:
            messages = list(map(reader.FromString, value._array.ravel().tolist()))
        except DecodeError:
            raise DataLossError(f"a string is not a serialized {message_type}") from None
        sizes, found = np.zeros((len(messages), len(fields)), np.int32), []
        for at, (field, dtype) in enumerate(zip(fields, dtypes, strict=True)):
            rows = [getattr(m, field.name)[0 if field.is_repeated else -1 :] for m in messages]
            sizes[:, at] = list(map(len, rows))
            width = sizes[:, at].max(initial=1)
            rows = [[*row, *[fills[at]] * (width - len(row))] for row in rows]
            array = np.array(rows, object if dtype is string else None).astype(dtype.numpy)
            found.append(Tensor(array.reshape(*value._array.shape, width), dtype))
        return [Tensor(sizes.reshape(*value._array.shape, len(fields))), *found]

    def specs() -> list[TensorSpec]:
        values = [TensorSpec(x.shape.concatenate([None]), dtype) for dtype in dtypes]
        return [TensorSpec(x.shape.concatenate([len(fields)]), int32), *values]

    sizes, *values = emit("decode_proto", run, [x], specs)
    return DecodeProto(sizes, values)
