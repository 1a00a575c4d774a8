"""The descriptions of features that the parse functions take."""

from __future__ import annotations

from collections import namedtuple
from typing import Any, NamedTuple

from seqfeed.tf._tensors.dtypes import as_dtype, float32, int32, int64, string
from seqfeed.tf._tensors.shapes import TensorShape


class FixedLenFeature(NamedTuple):
    """A dense feature of one shape. Without a default, it must be in every record."""

    shape: Any
    dtype: Any
    default_value: Any = None


class VarLenFeature(NamedTuple):
    """A feature of any length, as a sparse tensor."""

    dtype: Any


class FixedLenSequenceFeature(
    namedtuple("FixedLenSequenceFeature", "shape dtype allow_missing default_value")
):
    """Any number of steps of one shape. A batch is padded with the default."""

    __slots__ = ()

    def __new__(
        cls, shape: Any, dtype: Any, allow_missing: bool = False, default_value: Any = None
    ) -> FixedLenSequenceFeature:
        if 0 in (TensorShape(shape).dims or ()):
            raise ValueError(f"every size of a step must be positive, but its shape is {shape}")
        return super().__new__(cls, shape, dtype, allow_missing, default_value)


class SparseFeature(NamedTuple):
    """A sparse tensor whose indices and values are features of their own."""

    index_key: Any
    value_key: str
    dtype: Any
    size: Any
    already_sorted: bool = False


class RaggedFeature(
    namedtuple("RaggedFeature", "dtype value_key partitions row_splits_dtype validate")
):
    """A ragged tensor: the values of one feature, divided by `partitions` from the outside in.

    Partitions are always checked against the values, whatever `validate` says.
    """

    __slots__ = ()

    class RowSplits(NamedTuple):
        key: str

    class RowLengths(NamedTuple):
        key: str

    class RowStarts(NamedTuple):
        key: str

    class RowLimits(NamedTuple):
        key: str

    class ValueRowIds(NamedTuple):
        key: str

    class UniformRowLength(NamedTuple):
        length: int

    def __new__(
        cls,
        dtype: Any,
        value_key: str | None = None,
        partitions: Any = (),
        row_splits_dtype: Any = int32,
        validate: bool = False,
    ) -> RaggedFeature:
        if value_key is not None and not (isinstance(value_key, str) and value_key):
            raise ValueError(f"value_key must be a string that is not empty, not {value_key!r}")
        if as_dtype(dtype) not in (int64, float32, string):
            raise ValueError(f"dtype must be int64, float32 or string, not {dtype!r}")
        if as_dtype(row_splits_dtype) not in (int32, int64):
            raise ValueError(f"row_splits_dtype must be int32 or int64, not {row_splits_dtype!r}")
        kinds = cls.RowSplits, cls.RowLengths, cls.RowStarts, cls.RowLimits, cls.ValueRowIds
        if not isinstance(partitions, list | tuple) or not all(
            isinstance(partition, (*kinds, cls.UniformRowLength)) for partition in partitions
        ):
            raise TypeError(f"partitions must be a list of RowLengths and such, not {partitions!r}")
        splits = as_dtype(row_splits_dtype)
        return super().__new__(cls, as_dtype(dtype), value_key, partitions, splits, validate)
