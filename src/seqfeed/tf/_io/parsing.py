"""The four parse functions."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from seqfeed.arrays.ragged import as_ragged
from seqfeed.tf._io import composites
from seqfeed.tf._io.failures import leave_trace
from seqfeed.tf._io.features import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    RaggedFeature,
    SparseFeature,
    VarLenFeature,
)
from seqfeed.tf._io.parser import BatchParser, Field, Parser, field_for
from seqfeed.tf._ops.reshaping import reshape
from seqfeed.tf._tensors.convert import tensor
from seqfeed.tf._tensors.dtypes import int64, string
from seqfeed.tf._tensors.operation import emit
from seqfeed.tf._tensors.specs import TensorSpec, is_dense
from seqfeed.tf._tensors.tensor import Tensor
from seqfeed.tf.errors import ShapeError

_MOST_PLANS = 256
# TensorFlow's dicts list the kinds in this order, and so print in it.
_ORDER = {VarLenFeature: 0, FixedLenFeature: 1, FixedLenSequenceFeature: 1}

#: A result's place among the fields, or what builds it from them and the rank of the input.
_Source = int | Callable[[Sequence[Any], int], Any]


class _Plan:
    """The fields to decode for some descriptions, and how the result's dicts are made of them."""

    def __init__(self, context: Any, lists: Any, lengths: bool) -> None:
        self._fields: list[Field] = []
        if lists is not None and FixedLenSequenceFeature in map(type, context.values()):
            raise ValueError("a FixedLenSequenceFeature describes a feature list, not the context")
        self._parts = [self._part(context, False), self._part(lists or {}, True)]
        if lengths:
            self._parts.append({})
            for name, source in self._parts[1].items():
                if isinstance(source, int) and self._fields[source].fill is not None:
                    self._parts[2][name] = len(self._fields)
                    field, spec = self._fields[source], TensorSpec([], int64)
                    self._fields.append(replace(field, spec=spec, fill=None, counts=True))
        self._parser = Parser(self._fields)

    def _part(self, features: Any, in_lists: bool) -> dict[str, _Source]:
        def add(key: str, feature: Any) -> int:
            self._fields.append(field_for(key, feature, in_lists))
            return len(self._fields) - 1

        sources: dict[str, _Source] = {}
        for name in sorted(features, key=lambda n: (_ORDER.get(type(features[n]), 2), n)):
            feature = features[name]
            if isinstance(feature, SparseFeature) and not in_lists:
                sources[name] = composites.sparse(feature, add)
            elif isinstance(feature, RaggedFeature) and feature.partitions:
                sources[name] = composites.ragged(name, feature, add, in_lists)
            else:
                sources[name] = add(getattr(feature, "value_key", None) or name, feature)
        return sources

    def parse(self, name: str, records: Tensor) -> list[dict[str, Any]]:
        dims = records._dims
        if dims is None:
            leave_trace("parses a tensor of unknown rank")
        if dims is None or len(dims) > 1:
            raise ShapeError(f"{name} takes one record or a vector, not the shape {records.shape}")
        if dims:
            values = self._batch(name, records, dims[0])
        elif records._symbol is None:
            values = self._parser.one(records)
        else:
            values = self._single(name, records)
        return [
            {
                key: values[source] if isinstance(source, int) else source(values, len(dims))
                for key, source in part.items()
            }
            for part in self._parts
        ]

    def _single(self, name: str, record: Tensor) -> Any:
        def specs() -> list[Any]:
            own = (field.spec for field in self._fields)
            return [TensorSpec(s.shape, s.dtype) if is_dense(s) else s for s in own]

        return emit(name, self._parser.one, [record], specs, lambda _: self._parser.block)

    def _batch(self, name: str, records: Tensor, size: int | None) -> Any:
        def block(count: int, column: Any) -> Any:
            rows = as_ragged(column)
            return self._parser.batches(rows.values, rows.offsets, size)

        def specs() -> list[Any]:
            return [field.batch_spec(size) for field in self._fields]

        return emit(name, BatchParser(self._parser), [records], specs, lambda _: block)


_plans: dict[Hashable, _Plan] = {}


def _frozen(value: Any) -> Any:
    """Return a key that is equal only for descriptions that mean the same."""
    if isinstance(value, list | tuple):
        return type(value), *map(_frozen, value)
    if isinstance(value, Tensor | np.ndarray):
        array = value._array if isinstance(value, Tensor) else value
        return type(value), array.dtype, _frozen(array.tolist())
    return type(value), repr(value) if isinstance(value, float) else value


def _key(features: Any) -> Hashable:
    # Eager programs come here for every record, so the two usual kinds go a short way.
    return tuple(
        (name, feature)
        if type(feature) is VarLenFeature
        else (name, feature.dtype, *feature.shape)
        if type(feature) is FixedLenFeature
        and type(feature.shape) in (list, tuple)
        and feature.default_value is None
        else (name, _frozen(feature))
        for name, feature in features.items()
    )


def _plan(context: Any, lists: Any = None, lengths: bool = False) -> _Plan:
    if not context and not lists:
        raise ValueError("there are no features to parse")
    try:
        key = _key(context) if context else (), None if lists is None else _key(lists), lengths
        found = _plans.get(key)
    except TypeError:  # Something in a description cannot be hashed.
        return _Plan(context or {}, lists, lengths)
    if found is None:
        if len(_plans) >= _MOST_PLANS:
            _plans.clear()
        found = _plans[key] = _Plan(context or {}, lists, lengths)
    return found


def _scalar(serialized: Any) -> Tensor:
    if serialized is None:
        raise ValueError("there is no record to parse")
    record = tensor(serialized, string)
    if record._dims is None:
        return tensor(reshape(record, []))
    if record._dims:
        raise ShapeError(
            f"expected one record, not the shape {record.shape}; see parse_example for batches"
        )
    return record


def parse_single_example(
    serialized: Any, features: Any, example_names: Any = None, name: str | None = None
) -> dict[str, Any]:
    """Return the features of one Example.

    >>> record = bytes.fromhex("0a0d0a0b0a017812061a040a020102")
    >>> print(parse_single_example(record, {"x": FixedLenFeature([2], int64)})["x"])
    tf.Tensor([1 2], shape=(2,), dtype=int64)
    """
    return _plan(features).parse("parse_single_example", _scalar(serialized))[0]


def parse_example(
    serialized: Any, features: Any, example_names: Any = None, name: str | None = None
) -> dict[str, Any]:
    """Return the features of a vector of Examples as batches, or those of one."""
    return _plan(features).parse("parse_example", tensor(serialized, string))[0]


def parse_single_sequence_example(
    serialized: Any,
    context_features: Any = None,
    sequence_features: Any = None,
    example_name: Any = None,
    name: str | None = None,
) -> tuple[dict[str, Any], ...]:
    """Return the context and the feature lists of one SequenceExample."""
    plan = _plan(context_features, sequence_features or {})
    return tuple(plan.parse("parse_single_sequence_example", _scalar(serialized)))


def parse_sequence_example(
    serialized: Any,
    context_features: Any = None,
    sequence_features: Any = None,
    example_names: Any = None,
    name: str | None = None,
) -> tuple[dict[str, Any], ...]:
    """Return the context, the feature lists, and the lengths of those lists that are padded."""
    plan = _plan(context_features, sequence_features or {}, lengths=True)
    return tuple(plan.parse("parse_sequence_example", tensor(serialized, string)))


def v1_parse_example(
    serialized: Any, features: Any, name: str | None = None, example_names: Any = None
) -> dict[str, Any]:
    return parse_example(serialized, features)


def v1_parse_single_example(
    serialized: Any, features: Any, name: str | None = None, example_names: Any = None
) -> dict[str, Any]:
    return parse_single_example(serialized, features)
