"""Dict rows and columns to serialized records."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import chain, pairwise
from typing import Any, NoReturn, TypeAlias

import numpy as np

from seqfeed import _kernel, wording
from seqfeed.arguments import listed, meant
from seqfeed.arrays import columns, convert, missing, nest
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.blocks import Records
from seqfeed.arrays.columns import Column
from seqfeed.arrays.offsets import Array, Ints
from seqfeed.arrays.padded import Padded
from seqfeed.arrays.ragged import Ragged
from seqfeed.arrays.strings import Strings
from seqfeed.errors import SchemaError, warn
from seqfeed.messages.layouts import FeatureLayout
from seqfeed.messages.narrowing import Narrowing
from seqfeed.messages.schema import DTYPES, key_bytes

_KINDS = {"b": "int64", "i": "int64", "u": "int64", "f": "float32"}
_SPARSE = 8  # Rows are sparse if they have less than this part of all their keys.

#: A key, its values, and the rows that they are in; None if there is one for every row.
_Values: TypeAlias = tuple[str, list[Any], Ints | None]


class MessageEncoder:
    """Encodes rows, and holds each column to the type that it had first.

    With any `feature_lists` the records are SequenceExamples. Keys are written in sorted order.
    An error's `record` counts all the rows given so far.
    """

    def __init__(self, feature_lists: Collection[str] = (), how_to_round: str = "") -> None:
        self.feature_lists = frozenset(listed(feature_lists))
        self.count = 0
        self.width = 0  #: The number of keys in the rows that were encoded last.
        self.dtypes: dict[str, str | None] = {}
        #: That of the records from which the rows were read, if they were.
        self.layout = FeatureLayout()
        #: Whether every sequence of vectors or lists becomes a feature list.
        self.keeps_steps = False
        self._plain: set[str] = set()
        self._flattened: set[str] = set()
        self._narrowings: dict[str, Narrowing] = defaultdict(lambda: Narrowing(how_to_round))

    def encode_rows(self, rows: list[Mapping[str, Any]]) -> Records:
        """A key that a row lacks, or that is None there, is left out of its record."""
        return self._encode([self._from_values(*each) for each in _features_of(rows)], len(rows))

    def encode_columns(self, table: Mapping[str, Any]) -> Records:
        """Each column is a list, an array, `Strings`, `Ragged` or `Padded` (less its padding)."""
        count = row_count(table)
        sources = []
        for name, given in table.items():
            if isinstance(given, list | tuple):
                sources += [self._from_values(*each) for each in _unnested(name, list(given))]
            elif missing.any_in(given):
                sources.append(self._from_items(name, missing.as_list(given)))
            elif _is_objects(column := convert.as_column(given)):
                sources.append(self._from_items(name, columns.rows(column)))
            else:
                sources.append(self.source(name, column, None, typed=True))
        return self._encode(sources, count)

    def check_feature_lists(self) -> None:
        """After the last row, raise if a name in `feature_lists` seems meant for another column."""
        others = self.dtypes.keys() - self.feature_lists
        for name in sorted(self.feature_lists - self.dtypes.keys()) if self.dtypes else ():
            cause = f"{name!r} is in feature_lists, but in none of the rows"
            if near := meant(name, others) or min(self._flattened, default=None):
                raise SchemaError(f"{cause}. Did you mean {near!r}? If not, leave it out.")
            warn(cause)

    def _encode(self, sources: list[tuple[Any, ...]], count: int) -> Records:
        def place(source: tuple[Any, ...]) -> tuple[bytes, bool]:
            return source[0], source[5] is None  # The context and the lists may share a key.

        sources.sort(key=place)
        for one, other in pairwise(map(place, sources)):
            if one == other:
                raise _twice(one[0].decode(errors="replace"))
        data, offsets = _kernel.encode(sources, count, bool(self.feature_lists))
        self.count, self.width = self.count + count, len(sources)
        return Records(data, offsets[:-1], offsets[1:])

    def _from_values(self, name: str, items: list[Any], only: Ints | None) -> tuple[Any, ...]:
        try:
            return *self._from_items(name, items)[:-1], only
        except SchemaError as error:
            if only is not None and error.record is not None:
                error.record = self.count + int(only[error.record - self.count])
            raise

    def _from_items(self, name: str, items: list[Any]) -> tuple[Any, ...]:
        present, types = None, set(map(type, items))
        if any(hasattr(kind, "__len__") for kind in types - missing.UNMARKED):
            items = [missing.as_list(item) if missing.any_in(item) else item for item in items]
            types = set(map(type, items))
        if type(None) in types:
            present = np.array([item is not None for item in items], np.uint8)
            items = [[] if item is None else item for item in items]
        column = convert.from_list(items)
        if _is_objects(column) and name not in self.feature_lists:
            # In a record, a single value and a list of one are the same.
            items = [item if _is_sequence(item) else [item] for item in items]
            column = convert.from_list(items)
        flat = _flat(column)
        if _is_objects(flat) or (flat.dtype.kind == "f" and _has_integers(items)):
            for row, item in enumerate(items):  # Slowly, to name the row that is at fault.
                self.source(name, convert.from_list([item]), None, typed=False, first_row=row)
        if _is_objects(flat):
            self._fail(name, 0, "has lists of different depths")
        return self.source(name, column, present, typed=False)

    def source(
        self, name: str, column: Column, present: Array | None, typed: bool, first_row: int = 0
    ) -> tuple[Any, ...]:
        if not isinstance(name, str):
            raise SchemaError(f"a feature's name must be a str, not {name!r}", record=self.count)
        column = column.to_ragged() if isinstance(column, Padded) else column
        levels, flat = _levels(column), _flat(column)

        def fail(value: int, cause: str) -> NoReturn:
            row = int(np.searchsorted(_compose(levels), value, "right")) - 1
            self._fail(name, first_row + row, cause)

        known = self.dtypes.setdefault(name, None)
        dtype = "bytes" if isinstance(flat, Strings) else _KINDS.get(flat.dtype.kind)
        if not flat.size:
            dtype = known or (dtype if typed else None)
            flat = Strings.from_list([]) if dtype == "bytes" else np.empty(0, dtype or "int64")
        elif dtype is None:
            fail(0, _unwritable(flat))
        elif known not in (None, dtype):
            hint = "" if "bytes" in (dtype, known) else ". For floats, write 1.0 instead of 1"
            fail(0, f"holds {dtype} here, but {known} in earlier rows{hint}")
        else:
            self.dtypes[name] = dtype

        steps = None
        if (
            name not in self.feature_lists
            and name not in self._plain
            and self._had_steps(name, column)
        ):
            self.feature_lists |= {name}
        if name in self.feature_lists:
            if column.ndim == 1:
                self._fail(name, first_row, "is in feature_lists, so it must be a list of steps")
            steps, features = levels[0], _compose(levels[1:])
        else:
            self._require_rectangular(name, levels, first_row)
            features = _compose(levels)
            if column.ndim > 2:
                self._flattened.add(name)
            if flat.size:
                self._plain.add(name)
            if name in self.layout.sparse:
                present = (np.diff(features) > 0).astype(np.uint8)
        if isinstance(flat, Strings):
            data, strings = flat.data, flat.offsets
        else:
            data, strings = offset_math.raw(self._narrowed(name, flat.reshape(-1), fail)), None
        return key_bytes(name), DTYPES.index(dtype), data, strings, features, steps, present, None

    def _had_steps(self, name: str, column: Column) -> bool:
        if name in self.layout.feature_lists:
            return column.ndim > 1
        deep = isinstance(column, Ragged) and column.ndim > 2 and name not in self.layout.fixed
        return deep and (self.keeps_steps or bool(self.layout.stepped))

    def _require_rectangular(self, name: str, levels: list[Ints], first_row: int) -> None:
        """A plain feature is a flat list, from which only a fixed shape can be recovered."""
        for depth in range(1, len(levels) - 1):
            lengths, rows = np.diff(levels[depth]), _compose(levels[:depth])
            differ = np.flatnonzero(lengths[1:] != lengths[:-1]) + 1
            if len(within := differ[~np.isin(differ, rows)]):
                row = int(np.searchsorted(rows, within[0], "right")) - 1
                lists = wording.feature_list(name)
                cause = f"has steps of varying width: pass {lists} to keep them"
                self._fail(name, first_row + row, cause)

    def _narrowed(self, name: str, values: Array, fail: Callable[[int, str], NoReturn]) -> Array:
        if values.dtype.kind != "f":
            if values.dtype == np.uint64 and (beyond := values >= np.uint64(2**63)).any():
                fail(int(beyond.argmax()), f"holds {values[beyond][0]}, which does not fit int64")
            return values.astype(np.int64, copy=False)
        return self._narrowings[name](values, fail)

    def _fail(self, name: str, row: int, cause: str) -> NoReturn:
        raise SchemaError(f"{name!r} {cause}", record=self.count + row)


def _features_of(rows: list[Any], only: Ints | None = None, depth: int = 0) -> Iterator[_Values]:
    """Yield each key's values, at a cost that does not grow with the keys that a row lacks."""
    names = dict.fromkeys(chain.from_iterable(rows))
    if len(names) * len(rows) <= _SPARSE * sum(map(len, rows)):
        for name in names:
            yield from _unnested(name, [row.get(name) for row in rows], only, depth)
        return
    holders: dict[str, list[int]] = {name: [] for name in names}
    for number, row in enumerate(rows):
        for name in row:
            holders[name].append(number)
    for name, numbers in holders.items():
        chosen = np.array(numbers, np.int64) if only is None else only[numbers]
        yield from _unnested(name, [rows[number][name] for number in numbers], chosen, depth)


def _unnested(
    name: str, items: list[Any], only: Ints | None = None, depth: int = 0
) -> Iterator[_Values]:
    """Within a dict "a", the key "b" is written as "a/b"."""
    first = next((item for item in items if item is not None), None)
    if isinstance(first, Mapping) and all(x is None or isinstance(x, Mapping) for x in items):
        nest.check_depth(depth)
        for key, values, chosen in _features_of([item or {} for item in items], only, depth + 1):
            yield f"{name}/{key}", values, chosen
    else:
        yield name, items, only


def flat_table(table: Mapping[str, Any], depth: int = 0) -> dict[str, Any]:
    """Return columns without inner dicts, named as `_unnested` names them."""
    nest.check_depth(depth)
    flat: dict[str, Any] = {}
    for name, given in table.items():
        inner = flat_table(given, depth + 1) if isinstance(given, Mapping) else None
        named = {name: given} if inner is None else {f"{name}/{k}": v for k, v in inner.items()}
        if both := flat.keys() & named.keys():
            raise _twice(min(both))
        flat |= named
    return flat


def _twice(name: str) -> SchemaError:
    return SchemaError(f"{name!r} is there twice: under that name, and within a dict")


def row_count(table: Mapping[str, Any]) -> int:
    """Return the length that all of a user's columns must have."""
    for name, column in table.items():
        if not _is_sequence(column):
            raise SchemaError(
                f"a dict is taken as whole columns, but {name!r} is a single value. "
                "To write one row, put it in a list."
            )
    lengths = {name: np.broadcast_to(False, len(column)) for name, column in table.items()}
    return columns.row_count(lengths) if table else 0


def _is_sequence(value: Any) -> bool:
    listed = isinstance(value, list | tuple | range) or missing.is_arrow(value)
    return listed or getattr(value, "ndim", 0) > 0


def _is_objects(column: Column) -> bool:
    return isinstance(column, np.ndarray) and column.dtype == object


def _flat(column: Any) -> Any:
    return column.flat_values if isinstance(column, Ragged) else column


def _has_integers(items: list[Any]) -> bool:
    """Tell whether there are integers among rows that NumPy has joined into floats."""
    types = set(map(type, items))
    if any(issubclass(kind, int | np.integer | np.bool_) for kind in types):
        return True
    if all(issubclass(kind, float | np.floating) for kind in types):
        return False
    if types <= {list, tuple}:
        return _has_integers(list(chain.from_iterable(items)))
    return any(getattr(getattr(item, "dtype", None), "kind", "") != "f" for item in items)


def _levels(column: Any) -> list[Ints]:
    """Return offsets for each axis after the first, and last those that give each value a row."""
    levels = []
    while isinstance(column, Ragged):
        levels.append(column.offsets)
        column = column.values
    sizes = (*column.shape, 1)
    return levels + [
        np.arange(math.prod(sizes[:axis]) + 1) * sizes[axis] for axis in range(1, len(sizes))
    ]


def _compose(levels: list[Ints]) -> Ints:
    offsets = levels[0]
    for inner in levels[1:]:
        offsets = inner[offsets]
    return offsets


def _unwritable(values: Any) -> str:
    if values.dtype.kind in "mM":
        unit = f"{values.dtype.type.__name__}[ms]"
        return (
            f"holds {values.dtype}, but records have no place for a time's unit. Choose one and "
            f'write integers, as with .astype("{unit}").astype("int64")'
        )
    if values.dtype != object:
        return f"holds {values.dtype}, but records hold only integers, floats and strings"
    for value in values.reshape(-1):
        if isinstance(value, int) and not -(2**63) <= value < 2**63:
            return f"holds {value}, which does not fit int64"
    found = " and ".join(sorted({type(value).__name__ for value in values.reshape(-1)}))
    return f"holds {found}, but a feature is all integers, all floats or all strings"
