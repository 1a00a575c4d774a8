"""The file behind `cache(path)`. docs/formats.md has the format."""

from __future__ import annotations

import json
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, Any, BinaryIO

import numpy as np

from seqfeed.arrays import columns, convert, flat, nest, origins
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.blocks import Columns, Items, Loaded, LoadedBlock, join_loaded
from seqfeed.arrays.offsets import Array, Bytes, Ints
from seqfeed.arrays.ragged import Ragged
from seqfeed.arrays.shapes import Shapes
from seqfeed.arrays.strings import Strings
from seqfeed.errors import SchemaError
from seqfeed.storage import cache_folder

MAGIC, VERSION = b"SEQFCACH", 1

# The footer's last key. It tells our file from a user's even if the magic is what got damaged.
_SIGNATURE = {"written_by": "seqfeed cache"}
_MOST_LAYOUTS = 8
_BOXES = ["boxes"]
_HELD_BYTES = 4 << 20


def is_foreign(path: Path) -> bool:
    """Say whether what lies here is neither empty nor one of our caches, however damaged."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            return True
        with open(path, "rb") as stream:
            head = stream.read(len(MAGIC))
            ending = json.dumps(_SIGNATURE)[1:].encode()
            stream.seek(max(0, stream.seek(0, os.SEEK_END) - 12 - len(ending)))
            return not MAGIC.startswith(head) and stream.read(len(ending)) != ending
    except FileNotFoundError:
        return False


@dataclass
class _Buffer:
    """One array of the file, which arrives in pieces."""

    extents: list[tuple[int, int]] = field(default_factory=list)  # In the scratch file.
    held: bytearray = field(default_factory=bytearray)
    last_offset: int | None = None

    def add(self, array: Array, is_offsets: bool) -> int:
        if is_offsets:
            array = array if self.last_offset is None else array[1:] + self.last_offset
            self.last_offset = int(array[-1]) if len(array) else self.last_offset
        self.held += offset_math.raw(array).data
        return array.nbytes

    def spill(self, scratch: IO[bytes]) -> None:
        if self.held:
            self.extents.append((scratch.tell(), len(self.held)))
            scratch.write(self.held)
            self.held = bytearray()

    def pieces(self, scratch: IO[bytes]) -> Iterator[bytes | bytearray]:
        for start, size in self.extents:
            scratch.seek(start)
            yield scratch.read(size)
        yield self.held


@dataclass
class _Part:
    """The elements that share a layout."""

    number: int
    layout: flat.Layout
    rows: int = 0
    buffers: list[_Buffer] = field(default_factory=list)


class CacheWriter:
    """Gathers blocks in a scratch file, and then writes each buffer in one piece.

    That takes the data through the disk twice, but makes any set of rows one gather a column.
    """

    def __init__(self, scratch: IO[bytes]) -> None:
        self._scratch, self._held = scratch, 0
        self._parts: dict[str, _Part] = {}
        self._owners, self._places = _Buffer(), _Buffer()

    def add(self, block: LoadedBlock) -> None:
        tree, part = None, None
        # Elements that make no columns, or columns of objects, may still be storable one by one.
        with suppress(SchemaError):
            if not isinstance(block, Items) or _uniform(block):
                tree = block.columns()
                part = self._part(flat.structure(tree, flat.layout_of))
        if part:
            self._append(part, nest.leaves(tree), len(block))
        else:
            self._add_elements(block)

    def _add_elements(self, block: LoadedBlock) -> None:
        run: list[list[Any]] = []  # Successive elements of one part.
        current, size, shapes = None, 0, block.shapes
        for row, element in enumerate(block.elements()):
            try:
                part, leaves = self._as_row(convert.as_element(element), shapes)
            except flat.Unstorable as error:
                raise origins.blame(error, block.origins, row) from None
            if current and (part is not current or size >= _HELD_BYTES):
                self._append_rows(current, run)
                run, size = [], 0
            current, size = part, size + sum(leaf.nbytes for leaf in leaves)
            run.append(leaves)
        if current:
            self._append_rows(current, run)

    def _as_row(self, element: nest.Nest, shapes: Shapes) -> tuple[_Part, list[Any]]:
        """Return an element's part, and its values as that part's columns of one row."""
        kinds, leaves = [], []

        def describe(path: nest.Path, value: Any) -> flat.Layout:
            kind, column = flat.take_apart(path, value, shapes)
            if kind == "sequence":
                column = Ragged.unchecked(column, np.array([0, len(column)]))
            elif kind == "fixed":
                column = column.reshape(1, *column.shape)
            kinds.append(kind)
            leaves.append(column)
            return flat.layout_of(path, column)

        layout = flat.structure(element, describe)
        if "column" not in kinds and "none" not in kinds and (part := self._part(layout)):
            return part, leaves
        part = self._parts.setdefault("", _Part(len(self._parts), _BOXES))
        return part, [Strings.from_list([flat.box(element, shapes)])]

    def _part(self, layout: flat.Layout) -> _Part | None:
        key = repr(layout)
        if key not in self._parts and len(self._parts) < _MOST_LAYOUTS:
            self._parts[key] = _Part(len(self._parts), layout)
        return self._parts.get(key)

    def _append_rows(self, part: _Part, rows: list[list[Any]]) -> None:
        self._append(part, [columns.concat(list(c)) for c in zip(*rows, strict=True)], len(rows))

    def _append(self, part: _Part, leaves: list[Any], count: int) -> None:
        arrays = [each for leaf in leaves for each in flat.buffers(leaf)]
        part.buffers = part.buffers or [_Buffer() for _ in arrays]
        for buffer, (array, is_offsets) in zip(part.buffers, arrays, strict=True):
            self._held += buffer.add(array, is_offsets)
        self._held += self._owners.add(np.full(count, part.number, np.uint8), False)
        self._held += self._places.add(np.arange(part.rows, part.rows + count), False)
        part.rows += count
        if self._held >= _HELD_BYTES:
            for buffer in [*self._buffers(), self._owners, self._places]:
                buffer.spill(self._scratch)
            self._held = 0

    def _buffers(self) -> list[_Buffer]:
        return [buffer for part in self._parts.values() for buffer in part.buffers]

    def finish(self, stream: BinaryIO, footer: dict[str, Any]) -> None:
        writer = cache_folder.ContainerWriter(stream, MAGIC)
        directory = [self._owners, self._places] if len(self._parts) > 1 else []
        for buffer in self._buffers() + directory:
            writer.append(np.zeros(-writer.size % flat.ALIGNMENT, np.uint8))
            for piece in buffer.pieces(self._scratch):
                writer.append(np.frombuffer(piece, np.uint8))
        parts = [{"rows": part.rows, "layout": part.layout} for part in self._parts.values()]
        writer.finish({**footer, "version": VERSION, "parts": parts, **_SIGNATURE})


def _uniform(block: Items) -> bool:
    """Say whether making columns of these elements changes the type and shape of no value."""
    fixed = set(block.shapes.values())

    def kind(value: Any) -> Any:
        if type(value) is np.ndarray and value.ndim and value.dtype.kind in flat.NUMBERS:
            return value.dtype, value.shape[1:], value.shape in fixed and value.shape
        return value.dtype if isinstance(value, np.generic) else type(value)

    kinds, *others = {tuple((p, kind(v)) for p, v in nest.walk(x)) for x in block.items}
    return not others and all(k is bytes or not isinstance(k, type) for _, k in kinds)


class CacheFile:
    """A store of elements in a mapped file. It hands out copies."""

    fragile = False

    def __init__(self, data: Bytes, footer: dict[str, Any]) -> None:
        self.footer, self._parts = footer, list[Columns | Strings]()
        cursor = flat.Cursor(data, len(MAGIC))
        for part in footer["parts"]:
            rows, layout = part["rows"], part["layout"]
            self._parts.append(
                cursor.column(["strings", []], rows)
                if layout == _BOXES
                else Columns(flat.assemble(layout, partial(cursor.column, rows=rows)), rows)
            )
        self.size = sum(map(len, self._parts))
        self.element_bytes = len(data) // max(1, self.size) + 1
        if len(self._parts) > 1:
            self._owners = cursor.array(np.uint8, (self.size,))
            self._places = cursor.array(np.int64, (self.size,))

    @staticmethod
    def open(path: Path, key: str) -> CacheFile | None:
        """Return the cache, or None if it is absent, damaged, or was made from something else."""
        found = cache_folder.read_container(cache_folder.map_file(path), MAGIC)
        if found is None or found[1].get("version") != VERSION:
            return None
        if key not in (found[1].get("key"), found[1].get("key_after")):
            return None
        try:
            return CacheFile(*found)
        except (LookupError, TypeError, ValueError, RecursionError):
            return None

    def load(self, numbers: Ints) -> Loaded:
        if len(self._parts) == 1:
            return Loaded(_taken(self._parts[0], numbers))
        owners, places = self._owners[numbers], self._places[numbers]
        blocks = [_taken(self._parts[i], places[owners == i]) for i in np.unique(owners)]
        block = join_loaded(blocks)
        return Loaded(block.take(offset_math.inverse(np.argsort(owners, kind="stable"))))


def _taken(part: Columns | Strings, rows: Ints) -> LoadedBlock:
    if isinstance(part, Columns):
        return part.take(rows)
    ranges = zip(part.offsets[rows].tolist(), part.offsets[rows + 1].tolist(), strict=True)
    found = [flat.unbox(part.data[start:end].copy()) for start, end in ranges]
    shapes = {key: shape for _, each in found for key, shape in each.items()}
    return Items([element for element, _ in found], shapes)
