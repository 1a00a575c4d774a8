"""Ids for the values of a category."""

from __future__ import annotations

import hashlib
import json
import operator
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from seqfeed.arrays import Strings, columns
from seqfeed.arrays.offsets import Ints
from seqfeed.errors import DataError, SchemaError, blaming
from seqfeed.features import text_files
from seqfeed.features.hashing import HashBuckets
from seqfeed.features.ids import hash_unknown, outside
from seqfeed.features.keys import Index, Keys, as_keys, distinct, kind
from seqfeed.features.values import RowError, map_values, read_values
from seqfeed.pipeline.fingerprint.value_parts import attributes
from seqfeed.storage import urls
from seqfeed.storage.files import StorageOptions

_FORMAT, _VERSION = "seqfeed.vocabulary", 2


class Vocabulary:
    """A column function that gives each string or integer its id, as int64.

    Id 0 is padding and id 1 any unknown value; the values follow in order. With `oov_buckets=n`,
    unknown values are spread by their hash over ids 1 to n instead. Each name in `reserved` gets
    one of the ids between those and the values, which no value is ever given.

    `values` is a list, a file from `save`, or a text file with one value a line, which is read as
    `dtype`: "bytes" or "int64". It needs `encoding` unless it is UTF-8 or has a byte-order mark.

    >>> Vocabulary(["a", "b"])([["b", "zebra"], ["a"]])
    Ragged([[3, 1], [2]])
    >>> Vocabulary(["a", "b"], reserved=["mask"]).reserved
    {'mask': 2}
    """

    thread_safe: ClassVar[bool] = True
    pad_id: ClassVar[int] = 0
    unknown_id: ClassVar[int] = 1
    # Pickles from before version 2 hold neither.
    _reserved: tuple[str, ...] = ()
    _counts: Ints | None = None

    def __init__(
        self,
        values: text_files.Path | Iterable[Any],
        *,
        oov_buckets: int | None = None,
        reserved: str | Iterable[str] | None = None,
        counts: ArrayLike | None = None,
        dtype: str | None = None,
        encoding: str | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        if dtype not in (None, "bytes", "int64"):
            raise ValueError(f'dtype should be "bytes" or "int64", not {dtype!r}')
        reserved = None if reserved is None else _names(reserved)
        if isinstance(values, str | os.PathLike):
            values, saved = _read_file(values, dtype, encoding, storage_options)
            for name, given in (("oov_buckets", oov_buckets), ("reserved", reserved)):
                if saved and given not in (None, saved[name]):
                    raise ValueError(
                        f"this was saved with {name}={saved[name]}, and ids depend on it"
                    )
            if saved:
                oov_buckets, reserved = saved["oov_buckets"], saved["reserved"]
                counts = saved["counts"] if counts is None else counts
        elif isinstance(values, set | frozenset | Mapping | bytes):
            raise TypeError("values should be a list, whose order gives the ids, or a path")
        keys = as_keys(values if isinstance(values, np.ndarray | Strings) else list(values))
        if dtype is not None and (dtype == "bytes") != isinstance(keys, Strings):
            if len(keys):
                raise ValueError(f"dtype is {dtype!r}, but the values are {kind(keys)}")
            keys = Strings.from_list([]) if dtype == "bytes" else np.empty(0, np.int64)
        self.oov_buckets = operator.index(oov_buckets or 0)
        if self.oov_buckets < 0:
            raise ValueError(f"oov_buckets must be 0 or more, not {oov_buckets}")
        self._index = Index(columns.concat([keys]))  # A copy, which the caller cannot change.
        self._reserved = tuple(reserved or ())
        self._counts = None if counts is None else _checked_counts(counts, len(keys))

    @classmethod
    def fit(
        cls,
        data: Any,
        column: Any = None,
        *,
        min_count: int = 1,
        max_size: int | None = None,
        oov_buckets: int = 0,
        reserved: str | Iterable[str] = (),
    ) -> Vocabulary:
        """Return the values that occur `min_count` times or more in one pass, commonest first.

        `data` is a dataset, with `column` one name or a list of names, or else a column itself.
        At most `max_size` values are kept, besides the ids before `first_id`. Ties go
        to the smaller value, so the order of the data does not matter. Padding is not counted.

        >>> Vocabulary.fit([["b", "c"], ["a", "c"]]).values
        [b'c', b'a', b'b']
        """
        if operator.index(min_count) < 1 or operator.index(max_size or 0) < 0:
            raise ValueError("min_count must be 1 or more, and max_size 0 or more")
        reserved = _names(reserved)
        keys, counts = count_keys(map(as_keys, read_values(data, column)))
        if max_size and max_size < len(counts):  # Fewer to sort.
            min_count = max(min_count, np.partition(counts, -max_size)[-max_size])
        kept = np.flatnonzero(counts >= min_count)
        listed = columns.take_rows(keys, kept).tolist()
        kept = kept[sorted(range(len(listed)), key=listed.__getitem__)]
        kept = kept[np.argsort(-counts[kept], kind="stable")[:max_size]]
        values: Any = columns.take_rows(keys, kept)
        return cls(values, oov_buckets=oov_buckets, reserved=reserved, counts=counts[kept])

    @property
    def first_id(self) -> int:
        """The id of the first value."""
        return 1 + max(self.oov_buckets, 1) + len(self._reserved)

    @property
    def reserved(self) -> dict[str, int]:
        """The id of each reserved name."""
        first = self.first_id - len(self._reserved)
        return {name: number for number, name in enumerate(self._reserved, first)}

    @property
    def counts(self) -> Ints:
        """How often `fit` saw each id's value, for `weights=`. Ids before `first_id` have 0.

        >>> Vocabulary.fit([["b", "c"], ["c"]]).counts
        array([0, 0, 2, 1])
        """
        if self._counts is None:  # As `weights=`, None would pass for equal weights.
            raise AttributeError(
                "this vocabulary has no counts. Make it with Vocabulary.fit, or give it counts= "
                "with one for each value"
            )
        return np.append(np.zeros(self.first_id, np.int64), self._counts)

    @property
    def values(self) -> list[Any]:
        """The values, as `bytes` or `int`, in the order of their ids."""
        values: list[Any] = self._index.keys.tolist()
        return values

    @property
    def dtype(self) -> str:
        return "bytes" if isinstance(self._index.keys, Strings) else "int64"

    def __len__(self) -> int:
        """The number of ids, which is the number of rows that an embedding needs."""
        return self.first_id + len(self._index)

    def __contains__(self, value: object) -> bool:
        return bool(self._index.find([value])[0] >= 0)

    def __call__(self, column: Any) -> Any:
        return map_values(self._ids, column)

    def _ids(self, values: Any) -> Ints:
        keys = as_keys(values)
        ids = self._index.find(keys)
        if self._reserved:
            ids[ids < 0] -= len(self._reserved)
        ids += self.first_id  # Unknown values now have the last of their ids.
        if self.oov_buckets > 1:
            hash_unknown(ids, ids < self.first_id, keys, HashBuckets(self.oov_buckets, first_id=1))
        return ids

    def lookup(self, ids: Any, *, default: Any = None) -> Any:
        """Return the value of each id, in the same layout.

        The ids before `first_id` give `default`: b"" or -1 unless you choose.

        >>> Vocabulary(["a", "b"]).lookup([[3, 1], [2]], default="?")
        Ragged([[b'b', b'?'], [b'a']])
        """
        keys = self._index.keys
        spare = as_keys([default if default is not None else b"" if self.dtype == "bytes" else -1])
        if kind(spare) != kind(keys):
            raise TypeError(f"the vocabulary holds {kind(keys)}, so default cannot be {default!r}")
        table = columns.concat([spare, keys])

        def find(flat: Any) -> Any:
            positions = checked_ids(flat, len(self)) - (self.first_id - 1)
            return columns.take_rows(table, np.maximum(positions, 0))

        return map_values(find, ids)

    def to_dict(self) -> dict[str, Any]:
        """Return the vocabulary as plain JSON data, which is what `save` writes."""
        values = self.values if self.dtype == "int64" else list(map(_text_or_hex, self.values))
        head = {"format": _FORMAT, "version": _VERSION, "dtype": self.dtype}
        ids = {"oov_buckets": self.oov_buckets, "reserved": list(self._reserved)}
        counts = None if self._counts is None else self._counts.tolist()
        return {**head, **ids, "values": values, "counts": counts}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Vocabulary:
        """Return the vocabulary that `to_dict` described."""
        keys, options = _parse_saved(data)
        return cls(keys, **options)

    def save(self, path: text_files.Path, *, storage_options: StorageOptions = None) -> None:
        """Write a JSON file from which `load` gives the same ids."""
        text = json.dumps(self.to_dict(), ensure_ascii=False, indent=1)
        text_files.write(path, text + "\n", storage_options)

    @classmethod
    def load(cls, path: text_files.Path, *, storage_options: StorageOptions = None) -> Vocabulary:
        """Return a saved vocabulary."""
        return cls(path, storage_options=storage_options)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Vocabulary) and self.__digest__() == other.__digest__()

    def __hash__(self) -> int:
        return hash(self.__digest__())

    def __fingerprint__(self) -> object:
        return attributes(self)

    def __digest__(self) -> str:
        """Saved positions hold this, so it can never change."""
        keys = self._index.keys
        digest = hashlib.sha256(f"{self.dtype} {self.oov_buckets} {len(keys)} ".encode())
        digest.update(b"".join(json.dumps(name).encode() for name in self._reserved))
        for part in (keys.offsets, keys.data) if isinstance(keys, Strings) else (keys,):
            digest.update(part.tobytes())
        return digest.hexdigest()

    def __repr__(self) -> str:
        held = f"{len(self._index)} {kind(self._index.keys)}"
        return f"<Vocabulary of {held}, oov_buckets={self.oov_buckets}, {self.__digest__()[:12]}>"


def checked_ids(flat: Any, count: int) -> Ints:
    """Return a flat column as int64 if it holds only ids below `count`."""
    if len(flat) and flat.dtype.kind not in "iu":
        raise SchemaError(
            f"ids must be integers, not {'strings' if flat.dtype == object else flat.dtype}"
        )
    ids = np.asarray(flat, np.int64)
    wrong = np.flatnonzero(outside(ids, count))
    if len(wrong):
        at = int(wrong[0])
        raise RowError(f"ids run from 0 to {count - 1}, but one is {flat[at]}", record=at)
    return ids


def _names(reserved: str | Iterable[str]) -> list[str]:
    is_ordered = isinstance(reserved, Iterable) and not isinstance(reserved, set | frozenset)
    names: list[Any] = [reserved] if isinstance(reserved, str) or not is_ordered else list(reserved)
    if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise ValueError('reserved should be a list of different names, such as ["mask"]')
    return names


def _checked_counts(counts: ArrayLike, size: int) -> Ints:
    given = np.asarray(counts)
    if given.shape != (size,) or (size and (given.dtype.kind not in "iu" or given.min() < 0)):
        raise ValueError(f"counts needs a whole number of 0 or more for each of the {size} values")
    return given.astype(np.int64)


def count_keys(blocks: Iterable[Keys]) -> tuple[Keys, Ints]:
    """Return the distinct keys and their counts, in memory that grows only with their number."""
    parts: list[Keys] = []
    counts = np.empty(0, np.int64)  # Of parts[0], once that is distinct.

    def merge() -> None:
        nonlocal counts
        keys, numbers = distinct(columns.concat(parts))  # type: ignore[arg-type]
        merged = np.bincount(numbers[len(counts) :], minlength=len(keys))
        merged[: len(counts)] += counts
        parts[:], counts = [keys], merged

    waiting = 0
    for keys in filter(len, blocks):
        if parts and kind(keys) != kind(parts[0]):
            raise SchemaError("a vocabulary holds strings or integers, but the data has both")
        parts.append(keys)
        waiting += len(keys)
        if waiting > max(len(counts), 1 << 18):
            merge()
            waiting = 0
    if not parts:
        raise DataError("there are no values to fit a vocabulary on")
    merge()
    return parts[0], counts


def _text_or_hex(value: bytes) -> str | dict[str, str]:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return {"hex": value.hex()}


def _parse_saved(data: Any) -> tuple[Keys, dict[str, Any]]:
    """Return the values, and the constructor's other arguments."""
    if not isinstance(data, Mapping) or data.get("format") != _FORMAT:
        raise DataError(
            "this is JSON, but not a saved Vocabulary. Load it yourself, and pass a list of values"
        )
    if data.get("version") not in range(1, _VERSION + 1):
        raise DataError(
            f"this vocabulary has version {data.get('version')!r} of the format, and this seqfeed "
            f"reads up to version {_VERSION}. Upgrade seqfeed"
        )
    try:
        values, counts = data["values"], data.get("counts")
        options = {
            "oov_buckets": operator.index(data["oov_buckets"]),
            "reserved": _names(data["reserved"] if data["version"] > 1 else ()),
            "counts": None if counts is None else _checked_counts(counts, len(values)),
        }
        if data["dtype"] == "int64":
            return np.array(list(map(operator.index, values)), np.int64), options
        texts = (bytes.fromhex(v["hex"]) if isinstance(v, dict) else v for v in values)
        return Strings.from_list(texts), options
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise DataError(f"this saved vocabulary is damaged: {error!r}") from None


def _read_file(
    path: text_files.Path, dtype: str | None, encoding: str | None, storage_options: StorageOptions
) -> tuple[Any, dict[str, Any]]:
    """Return the values in a file, and what else a saved vocabulary states."""
    lines = text_files.read_lines(path, storage_options, encoding)
    data = b"\n".join(lines)
    with blaming(urls.shown(os.fspath(path))):
        if re.match(rb'\s*\{\s*"', data) or os.fspath(path).lower().endswith(".json"):
            try:
                return _parse_saved(json.loads(data))
            except (json.JSONDecodeError, RecursionError) as error:
                raise DataError(f"this saved vocabulary is cut short or damaged: {error}") from None
        return _parse_lines(lines, dtype), {}


def _parse_lines(lines: list[bytes], dtype: str | None) -> list[Any]:
    seen: dict[Any, int] = {}
    for number, line in enumerate(lines, 1):
        if not line:
            continue
        value: Any = line
        if dtype == "int64":
            if not re.fullmatch(rb"\s*[+-]?\d{1,19}\s*", line) or int(line).bit_length() > 63:
                raise DataError(f"line {number}: {line[:60]!r} is not an integer that fits int64")
            value = int(line)
        if seen.setdefault(value, number) != number:
            raise DataError(f"line {number}: {line[:60]!r} is on line {seen[value]} already")
    if not seen:
        raise DataError("the file holds no values")
    return list(seen)
