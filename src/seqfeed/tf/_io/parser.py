"""Feature descriptions as one native decoder, and its columns as TensorFlow's values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from seqfeed.arrays import Strings
from seqfeed.arrays.offsets import Ints
from seqfeed.arrays.strings import stored
from seqfeed.errors import DataError
from seqfeed.messages.decoding import Decoder
from seqfeed.messages.schema import Feature, Fixed, Seq
from seqfeed.tf._io.features import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    RaggedFeature,
    VarLenFeature,
)
from seqfeed.tf._io.grouping import grouped, padded
from seqfeed.tf._io.record_columns import as_records
from seqfeed.tf._tensors.columns import ahead, elements
from seqfeed.tf._tensors.convert import tensor
from seqfeed.tf._tensors.dtypes import as_dtype, float32, int64, string
from seqfeed.tf._tensors.shapes import TensorShape
from seqfeed.tf._tensors.specs import RaggedTensorSpec, SparseTensorSpec, TensorSpec
from seqfeed.tf._tensors.tensor import Tensor
from seqfeed.tf.errors import DTypeError, InvalidArgumentError, ShapeError


@dataclass(frozen=True)
class Field:
    """One key to decode, and the spec of its value in one record.

    A batch is padded with `fill`, if there is one. With `counts`, the value is the number of steps.
    """

    request: Feature
    spec: Any
    fill: Tensor | None = None
    counts: bool = False

    def batch_spec(self, size: int | None) -> Any:
        return self.spec._batch(None if isinstance(self.spec, SparseTensorSpec) else size)

    def batches(self, column: Any, bounds: Ints, size: int | None) -> Any:
        if self.fill is None:
            return grouped(column, self.spec, bounds, self.batch_spec(size))
        return padded(column, self.spec, bounds, self.batch_spec(size), self.fill, self.request.key)


def field_for(key: str, feature: Any, in_lists: bool) -> Field:
    """Check a description as TensorFlow does, and return how to decode it."""
    allowed: Any = VarLenFeature | RaggedFeature | FixedLenSequenceFeature
    if not isinstance(feature, allowed if in_lists else allowed | FixedLenFeature):
        where = "a feature list" if in_lists else "a feature"
        raise ValueError(f"{key!r} is {where}, which {feature!r} cannot describe")
    if feature.dtype is None:
        raise ValueError(f"the feature {key!r} has no dtype")
    if (dtype := as_dtype(feature.dtype)) not in (int64, float32, string):
        raise DTypeError(f"{key!r} must be int64, float32 or string, not {dtype.name}")
    part: Any = "feature_lists" if in_lists else "context"
    if isinstance(feature, VarLenFeature | RaggedFeature):
        request = Seq(dtype.name, (None,) * in_lists, key=key, part=part)
        sizes = [None] * (1 + in_lists)
        if isinstance(feature, VarLenFeature):
            return Field(request, SparseTensorSpec(sizes, dtype, packed=True))
        return Field(request, RaggedTensorSpec(sizes, dtype, None, feature.row_splits_dtype))
    if not (shape := TensorShape(feature.shape)).is_fully_defined():
        raise ValueError(
            f"every size in the shape of {key!r} must be known, but it is {feature.shape}. For a "
            "length that varies, use FixedLenSequenceFeature, RaggedFeature or VarLenFeature."
        )
    steps, given = tuple(shape), feature.default_value
    if isinstance(feature, FixedLenFeature):
        if isinstance(given, Tensor) and given._array.size and given._dims != steps:
            raise ShapeError(f"the default of {key!r} has the shape {given.shape}, not {shape}")
        default = None if given is None or 0 in steps else _default(key, given, dtype, steps)
        return Field(Fixed(dtype.name, steps, default, key=key), TensorSpec(steps, dtype))
    if in_lists and given is not None:
        raise ValueError(f"the feature list {key!r} cannot have a default_value")
    if not in_lists and not feature.allow_missing:
        raise ValueError(f"outside the feature lists, {key!r} needs allow_missing=True")
    fill = dtype.zero if given is None else _default(key, given, dtype, ())
    request = Seq(dtype.name, steps, key=key, part=part, required=not feature.allow_missing)
    return Field(request, TensorSpec((None, *steps), dtype), Tensor(fill, dtype))


def _default(key: str, value: Any, dtype: Any, shape: tuple[Any, ...]) -> Any:
    array = tensor(value, dtype)._array
    if array.size != math.prod(shape):
        raise ShapeError(
            f"the default of {key!r} needs {math.prod(shape)} values, but has {array.size}"
        )
    return array.reshape(shape)


class Parser:
    """Decodes fields. Each method returns a list with one entry for each."""

    def __init__(self, fields: Sequence[Field]) -> None:
        self.fields, self._specs = fields, tuple(field.spec for field in fields)
        schema = {str(i): field.request for i, field in enumerate(fields) if not field.counts}
        names = {request: name for name, request in schema.items()}
        self.names = [
            names[field.request] if field.counts else str(i) for i, field in enumerate(fields)
        ]
        self.decoder = Decoder(schema, as_tensorflow=True)

    def columns(self, records: Strings) -> list[Any]:
        block, error = self.decoder(as_records(records))
        if error:
            which = f" (record {len(block)} of those given)" if records.size > 1 else ""
            assert isinstance(error, DataError)
            error.cause = f"cannot parse{which}: {error.cause}"
            raise InvalidArgumentError(str(error)) from error
        tree = block.columns()
        return [
            tree[name].lengths if field.counts else tree[name]
            for name, field in zip(self.names, self.fields, strict=True)
        ]

    def batches(self, records: Strings, bounds: Ints, size: int | None) -> list[Any]:
        """Return columns in which row i is the batch of the records between two bounds."""
        pairs = zip(self.fields, self.columns(records), strict=True)
        return [field.batches(column, bounds, size) for field, column in pairs]

    def batch(self, records: Strings) -> list[Any]:
        columns = self.batches(records, np.array([0, len(records)]), None)
        pairs = zip(self.fields, columns, strict=True)
        return [elements(column, field.batch_spec(None))[0] for field, column in pairs]

    def one(self, record: Tensor) -> Sequence[Any]:
        specs = self._specs
        found: Sequence[Any] | None = ahead(record, self, lambda: specs, self.block)
        if found is not None:
            return found
        columns = self.columns(Strings.from_list([record._array.item()]))
        return [elements(column, spec)[0] for column, spec in zip(columns, specs, strict=True)]

    def block(self, count: int, records: Strings) -> tuple[Any, ...]:
        return tuple(self.columns(records))


@dataclass(frozen=True)
class BatchParser:
    """The operation that parses a vector of records. A dataset may run it as it forms batches."""

    parser: Parser

    def __call__(self, records: Tensor) -> list[Any]:
        return self.parser.batch(stored(records._value))
