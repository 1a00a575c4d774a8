"""Lookup tables, over the hash table and the fingerprints of `seqfeed.features`."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from seqfeed.features import HashBuckets
from seqfeed.features.ids import hash_unknown
from seqfeed.features.keys import Index, as_keys, distinct
from seqfeed.tf import errors
from seqfeed.tf._ops.strings import number_parser, on_buffer, text
from seqfeed.tf._tensors.convert import tensor
from seqfeed.tf._tensors.dtypes import DType, as_dtype, int64, require_kind, string
from seqfeed.tf._tensors.ragged_tensor import operand
from seqfeed.tf._tensors.tensor import Array, Tensor


class KeyValueTensorInitializer:
    """The keys and values of a table, as two vectors."""

    def __init__(
        self,
        keys: Any,
        values: Any,
        key_dtype: Any = None,
        value_dtype: Any = None,
        name: Any = None,
    ) -> None:
        self._keys = tensor(keys, key_dtype and as_dtype(key_dtype))
        self._values = tensor(values, value_dtype and as_dtype(value_dtype))
        self.key_dtype, self.value_dtype = self._keys.dtype, self._values.dtype

    def _pairs(self) -> tuple[Array, Array]:
        self._keys.shape.with_rank(1).assert_is_compatible_with(self._values.shape)
        return self._keys._array, self._values._array


class TextFileIndex:
    """What to take from each line, in place of the number of a column."""

    WHOLE_LINE = -2
    LINE_NUMBER = -1


class TextFileInitializer:
    """The keys and values of a table, from the lines of a file."""

    def __init__(
        self,
        filename: Any,
        key_dtype: Any,
        key_index: int,
        value_dtype: Any,
        value_index: int,
        vocab_size: int | None = None,
        delimiter: str = "\t",
        name: str | None = None,
        value_index_offset: int = 0,
    ) -> None:
        self.key_dtype, self.value_dtype = as_dtype(key_dtype), as_dtype(value_dtype)
        self._path = os.fsdecode(text(filename) if isinstance(filename, Tensor) else filename)
        self._columns = (key_index, self.key_dtype), (value_index, self.value_dtype)
        self._size, self._delimiter, self._offset = vocab_size, text(delimiter), value_index_offset
        if not self._path or (vocab_size is not None and vocab_size <= 0):
            raise ValueError("a file name is needed, and vocab_size must be None or positive")
        for index, dtype in self._columns:
            if index < -2 or (index == TextFileIndex.LINE_NUMBER and dtype is not int64):
                raise ValueError(f"the index {index} cannot give values of type {dtype.name}")

    def _lines(self) -> list[bytes]:
        import fsspec

        try:
            system, path = fsspec.core.url_to_fs(self._path)
            content: bytes = system.cat_file(path)
        except FileNotFoundError:
            raise errors.NotFoundError(f"{self._path}: no such file") from None
        lines = content.replace(b"\r", b"").split(b"\n")
        lines = (lines if lines[-1] else lines[:-1])[: self._size]
        if b"" in lines:
            raise errors.InvalidArgumentError(f"{self._path}: line {lines.index(b'') + 1} is empty")
        if self._size is not None and len(lines) < self._size:
            raise errors.InvalidArgumentError(
                f"{self._path} has {len(lines)} lines, but vocab_size is {self._size}"
            )
        return lines

    def _column(self, lines: list[bytes], index: int, dtype: DType) -> Array:
        if index == TextFileIndex.LINE_NUMBER:
            return np.arange(len(lines)) + self._offset
        if index != TextFileIndex.WHOLE_LINE:
            rows = [line.split(self._delimiter) for line in lines]
            if short := [number for number, row in enumerate(rows, 1) if len(row) <= index]:
                problem = f"{self._path}: line {short[0]} has no column {index}"
                raise errors.InvalidArgumentError(problem)
            lines = [row[index] for row in rows]
        return np.array(
            lines if dtype is string else list(map(number_parser(dtype), lines)), dtype.numpy
        )

    def _pairs(self) -> tuple[Array, Array]:
        lines = self._lines()
        keys, values = (self._column(lines, *column) for column in self._columns)
        return keys, values


class _Table:
    key_dtype: DType
    value_dtype: DType
    name: str | None = None

    def _find(self, keys: Any) -> Array:
        raise NotImplementedError

    def lookup(self, keys: Any, name: str | None = None) -> Any:
        """Return the value of each key, in a tensor of the same kind and shape."""
        x = operand(keys, self.key_dtype)
        if x.dtype is not self.key_dtype:
            raise errors.DTypeError(f"the keys must be {self.key_dtype.name}, not {x.dtype.name}")
        return on_buffer("lookup", self._find, x, self.value_dtype)

    def __getitem__(self, keys: Any) -> Any:
        return self.lookup(keys)


class StaticHashTable(_Table):
    """An immutable table that gives `default_value` for keys that it does not hold.

    >>> table = StaticHashTable(KeyValueTensorInitializer(["a", "b"], [1, 2]), -1)
    >>> table.lookup(["b", "z"]).numpy().tolist()
    [2, -1]
    """

    def __init__(
        self,
        initializer: Any,
        default_value: Any,
        name: str | None = None,
        experimental_is_anonymous: bool = False,
    ) -> None:
        self.name = name
        self.key_dtype, self.value_dtype = initializer.key_dtype, initializer.value_dtype
        require_kind("the keys of a table", self.key_dtype, "iuO")
        self.default_value = tensor(default_value, self.value_dtype)
        self.default_value.shape.assert_has_rank(0)
        keys, values = initializer._pairs()
        unique, numbers = distinct(as_keys(keys))
        self._index = Index(unique)
        # The default comes last, where the -1 of an unknown key finds it.
        self._values = np.full(len(unique) + 1, self.default_value._array)
        self._values[numbers] = values
        held = self._values[numbers]
        if (clash := (held != values) & (held == held)).any():
            raise errors.FailedPreconditionError(f"the key {keys[clash][0]!r} has several values")

    def _find(self, keys: Any) -> Array:
        return self._values[self._index.find(keys)]

    def size(self, name: str | None = None) -> Tensor:
        return tensor(len(self._index), int64)

    def export(self, name: str | None = None) -> tuple[Tensor, Tensor]:
        return Tensor(np.asarray(self._index.keys, self.key_dtype.numpy)), Tensor(self._values[:-1])


class StaticVocabularyTable(_Table):
    """A table of ids that hashes unknown keys into `num_oov_buckets` further ids."""

    def __init__(
        self,
        initializer: Any,
        num_oov_buckets: int,
        lookup_key_dtype: Any = None,
        name: str | None = None,
        experimental_is_anonymous: bool = False,
    ) -> None:
        if num_oov_buckets <= 0:
            raise ValueError(f"num_oov_buckets must be at least 1, not {num_oov_buckets}")
        self.name, self.value_dtype = name, int64
        self.key_dtype = as_dtype(lookup_key_dtype or getattr(initializer, "key_dtype", string))
        if initializer is None:
            initializer = KeyValueTensorInitializer([], [], self.key_dtype, int64)
        elif initializer.key_dtype not in (int64, string) or initializer.value_dtype is not int64:
            raise TypeError("a vocabulary needs keys of int64 or string, and values of int64")
        if initializer.key_dtype.is_integer != self.key_dtype.is_integer:
            raise TypeError(f"keys of {self.key_dtype.name} cannot be found in this vocabulary")
        self._known = StaticHashTable(initializer, -1)
        self._buckets = HashBuckets(int(num_oov_buckets), first_id=int(self._known.size()))

    def _find(self, keys: Any) -> Array:
        ids = self._known._find(keys)
        return hash_unknown(ids, ids == -1, keys, self._buckets)

    def size(self, name: str | None = None) -> Tensor:
        return tensor(len(self._buckets), int64)


def _index_table(initializer: Any, buckets: int, default: int) -> _Table:
    return (
        StaticVocabularyTable(initializer, buckets)
        if buckets
        else StaticHashTable(initializer, default)
    )


def index_table_from_tensor(
    mapping: Any,
    num_oov_buckets: int = 0,
    default_value: int = -1,
    *,
    dtype: Any = string,
    name: Any = None,
) -> _Table:
    keys = tensor(mapping, as_dtype(dtype))
    pairs = KeyValueTensorInitializer(keys, np.arange(len(keys), dtype=np.int64))
    return _index_table(pairs, num_oov_buckets, default_value)


def index_table_from_file(
    vocabulary_file: Any,
    num_oov_buckets: int = 0,
    vocab_size: int | None = None,
    default_value: int = -1,
    *,
    key_dtype: Any = string,
    name: str | None = None,
) -> _Table:
    lines = TextFileInitializer(vocabulary_file, key_dtype, -2, int64, -1, vocab_size)
    return _index_table(lines, num_oov_buckets, default_value)


def index_to_string_table_from_tensor(
    mapping: Any, default_value: Any = "UNK", name: Any = None
) -> _Table:
    words = tensor(mapping, string)
    pairs = KeyValueTensorInitializer(np.arange(len(words), dtype=np.int64), words)
    return StaticHashTable(pairs, default_value)


def index_to_string_table_from_file(
    vocabulary_file: Any,
    vocab_size: int | None = None,
    default_value: Any = "UNK",
    name: Any = None,
) -> _Table:
    lines = TextFileInitializer(vocabulary_file, int64, -1, string, -2, vocab_size)
    return StaticHashTable(lines, default_value)
