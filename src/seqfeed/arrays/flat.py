"""Columns and elements as a JSON layout and flat buffers. docs/formats.md has the format."""

from __future__ import annotations

import collections
import functools
import json
import math
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from seqfeed.arrays import columns, convert, nest
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.boxes import Boxes
from seqfeed.arrays.offsets import Array, Bytes
from seqfeed.arrays.padded import Padded
from seqfeed.arrays.ragged import Ragged
from seqfeed.arrays.shapes import ALIKE, Shapes, revised, shape_at
from seqfeed.arrays.strings import Strings
from seqfeed.errors import SchemaError

#: JSON: a list that begins with the name of its kind.
Layout: TypeAlias = Any

ALIGNMENT = 16
NUMBERS = "biufcmM"  # The kinds of dtype whose bytes are all there is to a value.
_DTYPE = re.compile(rf"[<>|][{NUMBERS}]\d+(\[\w+])?")  # NumPy would evaluate other spellings.


class Unstorable(SchemaError):
    """A value is not made of numbers and strings."""

    def __init__(self, what: str, path: nest.Path) -> None:
        super().__init__(
            f"{nest.label(path)} holds {what}, but a cache on disk holds only numbers, strings, "
            "arrays of either, and dicts and tuples of those. Convert it, or use cache()."
        )


def structure(tree: nest.Nest, leaf: Callable[[nest.Path, Any], Any], path: nest.Path = ()) -> Any:
    """Return the layout of dicts and tuples, in which `leaf` describes all else."""
    if isinstance(tree, dict):
        return ["dict", [[_key(k, path), structure(v, leaf, (*path, k))] for k, v in tree.items()]]
    if not isinstance(tree, tuple):
        return leaf(path, tree)
    kind, parts = type(tree), [structure(v, leaf, (*path, i)) for i, v in enumerate(tree)]
    if fields := getattr(kind, "_fields", None):
        return ["namedtuple", parts, kind.__module__, kind.__name__, list(fields)]
    return ["tuple", parts]


def _key(key: Any, path: nest.Path) -> Any:
    if isinstance(key, bytes):
        return [key.hex()]
    if not isinstance(key, str | int | np.integer):
        raise Unstorable(f"a key of type {type(key).__name__}", path)
    return int(key) if isinstance(key, np.integer) else key


def assemble(layout: Layout, leaf: Callable[[Layout], Any]) -> nest.Nest:
    """The inverse of `structure`."""
    if layout[0] == "dict":
        return {
            bytes.fromhex(key[0]) if isinstance(key, list) else key: assemble(part, leaf)
            for key, part in layout[1]
        }
    if layout[0] not in ("tuple", "namedtuple"):
        return leaf(layout)
    parts = [assemble(part, leaf) for part in layout[1]]
    kind = tuple if layout[0] == "tuple" else _namedtuple(layout[2], layout[3], tuple(layout[4]))
    return tuple.__new__(kind, parts)


@functools.cache
def _namedtuple(module: str, name: str, fields: tuple[str, ...]) -> Any:
    """Return the user's class if it is at hand, or else a like one. A file imports nothing."""
    known = getattr(sys.modules.get(module), "__dict__", {}).get(name)
    is_tuple = isinstance(known, type) and issubclass(known, tuple)
    if is_tuple and getattr(known, "_fields", None) == fields:
        return known
    return collections.namedtuple(name, fields, rename=True)


def layout_of(path: nest.Path, column: Any) -> Layout:
    """Describe a column, all but its number of rows.

    >>> layout_of((), Ragged.from_list([[1], [2, 3]]))
    ['ragged', ['array', '<i8', []]]
    """
    if isinstance(column, Ragged):
        return ["boxes" if isinstance(column, Boxes) else "ragged", layout_of(path, column.values)]
    if isinstance(column, Padded):
        parts = (column.values, column.lengths, *column.inner_lengths)
        return ["padded", column.side, [layout_of(path, part) for part in parts]]
    if isinstance(column, Strings):
        return ["strings", list(column.shape[1:])]
    if column.dtype.kind not in NUMBERS:
        raise Unstorable(f"values of dtype {column.dtype}", path)
    return ["array", column.dtype.str, list(column.shape[1:])]


def buffers(column: Any) -> Iterator[tuple[Array, bool]]:
    """Yield each array of a column, and whether it is offsets, which then begin with 0."""
    if isinstance(column, Ragged):
        yield column.offsets, True
        yield from buffers(column.values)
    elif isinstance(column, Padded):
        for part in (column.values, column.lengths, *column.inner_lengths):
            yield from buffers(part)
    elif isinstance(column, Strings):
        yield column.offsets - column.offsets[0], True
        yield column.data[column.offsets[0] : column.offsets[-1]], False
    else:
        yield column, False


class Cursor:
    """Reads buffers that follow each other, each at a multiple of `ALIGNMENT`, without copying.

    Raises ValueError if the bytes do not fit a layout.
    """

    def __init__(self, data: Bytes, start: int) -> None:
        self._data, self._at = data, start

    def array(self, dtype: Any, shape: tuple[int, ...]) -> Array:
        dtype, start = np.dtype(dtype), self._at + -self._at % ALIGNMENT
        if dtype.kind not in NUMBERS or min(shape) < 0:
            raise ValueError(f"no array has the dtype {dtype} and the shape {shape}")
        self._at = start + math.prod(shape) * dtype.itemsize
        array: Array = self._data[start : self._at].view(dtype)
        return array.reshape(shape)

    def column(self, layout: Layout, rows: int) -> Any:
        match layout:
            case ["array", str(dtype), step] if _DTYPE.fullmatch(dtype):
                return self.array(dtype, (rows, *step))
            case ["strings", step]:
                offsets = self.array(np.int64, (rows * math.prod(step) + 1,))
                data = self.array(np.uint8, (int(offsets[-1]),))
                return Strings.unchecked(data, offsets, (rows, *step))
            case ["ragged" | "boxes" as kind, inner]:
                offsets = self.array(np.int64, (rows + 1,))
                values = self.column(inner, int(offsets[-1]))
                return (Boxes if kind == "boxes" else Ragged).unchecked(values, offsets)
            case ["padded", side, parts]:
                values, lengths, *inner = (self.column(part, rows) for part in parts)
                return Padded.unchecked(values, lengths, side, tuple(inner))
        raise ValueError("the layout is unknown")


def take_apart(path: nest.Path, value: Any, shapes: Shapes) -> tuple[str, Any]:
    """Return what kind of value an element has here, and the value as a column."""
    if isinstance(value, np.ndarray) and value.ndim:
        kind = "fixed" if shape_at(shapes, path) in (value.shape, ALIKE) else "sequence"
        if value.dtype == object and not all(isinstance(x, bytes | str) for x in value.flat):
            raise Unstorable("an array of objects", path)
        return kind, convert.as_column(value)
    if isinstance(value, bytes):
        return "scalar", Strings.from_list([value])
    if isinstance(value, np.generic | np.ndarray):
        return "scalar", convert.as_column(np.reshape(value, 1))
    if isinstance(value, Ragged):
        return "sequence", value
    if isinstance(value, Padded | Strings):
        return "column", value
    if value is None:
        return "none", np.empty(0, np.uint8)
    raise Unstorable(f"a value of type {type(value).__name__}", path)


def box(element: nest.Nest, shapes: Shapes) -> bytes:
    """Return one element as bytes that describe themselves.

    >>> unbox(np.frombuffer(box({"a": np.arange(2), "b": (b"x", None)}, {}), np.uint8))
    ({'a': array([0, 1]), 'b': (b'x', None)}, {})
    """
    arrays: list[Array] = []

    def describe(path: nest.Path, value: Any) -> Layout:
        kind, column = take_apart(path, value, shapes)
        arrays.extend(array for array, _ in buffers(column))
        return [kind, len(column), layout_of(path, column)]

    header = json.dumps(structure(element, describe), separators=(",", ":")).encode()
    data = bytearray(len(header).to_bytes(4, "little") + header)
    for array in arrays:
        data += bytes(-len(data) % ALIGNMENT)
        data += offset_math.raw(array).data
    return bytes(data)


def unbox(data: Bytes) -> tuple[nest.Nest, Shapes]:
    """Return the element, whose arrays are views of `data`, and the shapes that were fixed."""
    end = 4 + int.from_bytes(data[:4].tobytes(), "little")
    cursor, kinds = Cursor(data, end), []

    def value(layout: Layout) -> Any:
        kind, column = layout[0], cursor.column(layout[2], layout[1])
        kinds.append(kind)
        if kind in ("scalar", "none"):
            return columns.rows(column)[0] if kind == "scalar" else None
        return np.asarray(column) if isinstance(column, Strings) and kind != "column" else column

    element = assemble(json.loads(data[4:end].tobytes()), value)
    leaves = zip(nest.walk(element), kinds, strict=True) if "fixed" in kinds else ()
    arrays = {
        path: leaf.shape if kind == "fixed" else None
        for (path, leaf), kind in leaves
        if kind in ("fixed", "sequence")
    }
    return element, revised({}, arrays)
