"""Exact lookup and hashing of flat columns of strings or integers, with no Python for a value."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from seqfeed import _kernel
from seqfeed.arrays import Strings, columns
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.offsets import Bytes, Ints
from seqfeed.errors import SchemaError
from seqfeed.features.values import flat_values

Keys: TypeAlias = Strings | Ints


def as_keys(values: Any) -> Keys:
    """Return the real values of any column as flat `Strings` or int64."""
    flat = values if isinstance(values, Strings) and values.ndim == 1 else flat_values(values)
    if isinstance(flat, Strings):
        return flat
    if flat.size and flat.dtype.kind not in "iub":
        advice = ""
        if flat.dtype.kind == "f":
            advice = ". Read a table's ids with types={name: 'int64'}, and fill= for empty cells"
        raise SchemaError(f"values must be all strings or all integers, not {flat.dtype}{advice}")
    if flat.dtype == np.uint64 and flat.max(initial=0) >= 2**63:
        raise SchemaError(f"{flat.max()} does not fit int64; pass such values as strings")
    return np.ascontiguousarray(flat, np.int64)


def kind(keys: Keys) -> str:
    return "strings" if isinstance(keys, Strings) else "integers"


def _buffers(keys: Keys) -> tuple[Bytes, Ints | None]:
    if isinstance(keys, Strings):
        return keys.data, keys.offsets
    return offset_math.raw(keys), None


def distinct(keys: Keys) -> tuple[Keys, Ints]:
    """Return the distinct keys in order of appearance, and each key's position among them.

    >>> distinct(np.array([7, 5, 7]))
    (array([7, 5]), array([0, 1, 0]))
    """
    numbers = _kernel.number_keys(*_buffers(keys))
    where = np.empty(numbers.max(initial=-1) + 1, np.int64)
    where[numbers] = np.arange(len(numbers))
    chosen: Any = columns.take_rows(keys, where)
    return chosen, numbers


def fingerprint64(values: Any) -> NDArray[np.uint64]:
    """Return FarmHash's Fingerprint64 of each value, flat. Integers are hashed as decimal text.

    >>> fingerprint64(["42"]) == fingerprint64([42])
    array([ True])
    """
    keys = as_keys(values)
    if isinstance(keys, Strings):
        return _kernel.fingerprint_texts(keys.data, keys.offsets)
    return _kernel.fingerprint_integers(np.require(keys, requirements="A"))


class Index:
    """A hash table from distinct strings or integers to their positions. Threads may share it.

    >>> Index(["a", "b"]).find(["b", "z"])
    array([ 1, -1])
    """

    def __init__(self, values: Any) -> None:
        self.keys = as_keys(values)
        self._table = _kernel.Table(*_buffers(self.keys))
        numbers = self._table.find(*_buffers(self.keys))
        repeats = np.flatnonzero(numbers != np.arange(len(numbers)))
        if len(repeats):
            at = int(repeats[0])
            raise ValueError(
                f"values must be distinct, but {self.keys[at : at + 1].tolist()[0]!r} is at "
                f"positions {numbers[at]} and {at}"
            )

    def find(self, values: Any) -> Ints:
        """Return the position of each value, or -1, flat."""
        keys = as_keys(values)
        if kind(keys) != kind(self.keys):
            if len(keys) and len(self.keys):
                raise SchemaError(
                    f"the vocabulary holds {kind(self.keys)}, but the column holds {kind(keys)}. "
                    "A vocabulary file takes dtype=, and read_table takes types="
                )
            return np.full(len(keys), -1, np.int64)
        return self._table.find(*_buffers(keys))

    def __len__(self) -> int:
        return len(self.keys)

    def __reduce__(self) -> tuple[Any, ...]:
        return Index, (self.keys,)
