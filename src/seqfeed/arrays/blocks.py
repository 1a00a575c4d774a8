"""Blocks: runs of elements, which is what travels between the stages of a pipeline.

The blocks here are *loaded*. pipeline/engine/lazy_blocks.py has those that know only how many
elements they stand for; both kinds can be sliced and reordered.
"""

from __future__ import annotations

from abc import abstractmethod
from itertools import chain, takewhile
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from seqfeed import _kernel
from seqfeed.arrays import columns, convert, nest
from seqfeed.arrays.offsets import Bytes, Ints
from seqfeed.arrays.origins import Stretches
from seqfeed.arrays.ragged import Ragged
from seqfeed.arrays.shapes import Shapes, revised, shape_at
from seqfeed.arrays.strings import Strings
from seqfeed.errors import SchemaError

#: A buffer, and where byte strings start and end in it.
ByteStrings: TypeAlias = tuple[Bytes, Ints, Ints]

NOT_A_RECORD = "each element must be one serialized record, as bytes"


class Loaded(NamedTuple):
    """The elements before the first that failed, and that one's error."""

    block: LoadedBlock
    error: Exception | None = None


class Block:  # Not an ABC, which would make `isinstance` several times slower.
    #: Loading calls a user's function, which must happen in order and on one thread.
    serial = False
    #: If so, the fewest elements that are worth loading at a time.
    grain = 1
    #: Elements may turn out to be damaged when loaded, and are then to be skipped.
    fragile = False
    #: Joining it to another block copies its elements' values.
    copied_to_join = False

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def nbytes(self) -> int:
        """An estimate of the input that loading has to work through."""

    @property
    def native(self) -> bool:
        """Whether that work is done without the GIL, so that another thread could take it."""
        return True

    @property
    @abstractmethod
    def kind(self) -> object:
        """Something hashable that is equal for blocks which `merge` can join."""

    @abstractmethod
    def merge(self, blocks: list[Any]) -> Block:
        """Join blocks of this one's kind."""

    @abstractmethod
    def take(self, indices: Ints) -> Block: ...

    def slice(self, start: int, stop: int) -> Block:
        return self.take(np.arange(start, stop))

    def compact(self, most: int = 4) -> Block:
        """Return an equal block that keeps at `most` so many times its elements in memory."""
        return self

    @abstractmethod
    def load(self) -> Loaded: ...

    def prepare(self) -> Block:
        """Return an equal block with as much loaded as any thread may load."""
        block, error = self.load()
        return self if error else block


class LoadedBlock(Block):
    #: Where each element came from, if that is known. See origins.py.
    origins: Ints | None = None

    @abstractmethod
    def elements(self) -> list[Any]: ...

    @abstractmethod
    def columns(self) -> nest.Nest:
        """Return the elements' structure with a column at each leaf."""

    @abstractmethod
    def take(self, indices: Ints) -> Self: ...

    @abstractmethod
    def slice(self, start: int, stop: int) -> Self: ...

    @abstractmethod
    def merge(self, blocks: list[Any]) -> Self: ...

    @property
    def shapes(self) -> Shapes:
        return {}

    def copy(self, indices: Ints) -> Self:
        """Like `take`, but the result shares nothing that a user could change."""
        return self.take(indices)

    def load(self) -> Loaded:
        return Loaded(self)

    def prepare(self) -> Block:
        return self

    def _origins(self, rows: Any) -> Ints | None:
        if self.origins is None:
            return None
        quick = self.origins.flags.f_contiguous and not isinstance(rows, slice)
        chosen: Ints = self.origins.T.take(rows, axis=1).T if quick else self.origins[rows]
        return chosen


def joined_origins(blocks: list[LoadedBlock]) -> Ints | None:
    parts = [block.origins for block in blocks if block.origins is not None]
    if len(parts) < len(blocks):
        return None
    width = min(part.shape[1] for part in parts)
    return np.concatenate([part.T[:width] for part in parts], axis=1).T  # As `make` lays them out.


class Columns(LoadedBlock):
    """Elements as a structure of columns."""

    copied_to_join = True

    def __init__(self, tree: nest.Nest, count: int, origins: Ints | None = None) -> None:
        self.tree, self.count, self.origins = tree, count, origins

    def __len__(self) -> int:
        return self.count

    @property
    def nbytes(self) -> int:
        return sum(int(column.nbytes) for column in nest.leaves(self.tree))

    @property
    def kind(self) -> object:
        return type(self.tree), tuple((p, columns.layout(c)) for p, c in nest.walk(self.tree))

    @property
    def shapes(self) -> Shapes:
        arrays = {
            path: None if isinstance(column, Ragged) else column.shape[1:]
            for path, column in nest.walk(self.tree)
            if isinstance(column, Ragged)
            or (isinstance(column, np.ndarray | Strings) and column.ndim > 1)
        }
        return revised({}, arrays)

    def merge(self, blocks: list[Columns]) -> Columns:
        parts = zip(*(nest.leaves(block.tree) for block in blocks), strict=True)
        tree = nest.rebuild(self.tree, [columns.concat(list(part)) for part in parts])
        return Columns(tree, sum(map(len, blocks)), joined_origins(list(blocks)))

    def take(self, indices: Ints) -> Columns:
        tree = nest.map_leaves(lambda column: columns.take_rows(column, indices), self.tree)
        return Columns(tree, len(indices), self._origins(indices))

    def slice(self, start: int, stop: int) -> Columns:
        tree = nest.map_leaves(lambda column: columns.slice_rows(column, start, stop), self.tree)
        return Columns(tree, stop - start, self._origins(slice(start, stop)))

    def elements(self) -> list[Any]:
        return nest.zip_leaves(nest.map_leaves(columns.rows, self.tree), self.count)

    def columns(self) -> nest.Nest:
        return self.tree


class Items(LoadedBlock):
    """Elements as a list: what a user's function returned, or batches."""

    def __init__(
        self, items: list[Any], shapes: Shapes | None = None, origins: Ints | None = None
    ) -> None:
        self.items, self._shapes, self.origins = items, shapes or {}, origins

    def __len__(self) -> int:
        return len(self.items)

    @property
    def nbytes(self) -> int:
        first = nest.leaves(self.items[0]) if self.items else []
        sizes = (len(x) if isinstance(x, bytes) else getattr(x, "nbytes", 8) for x in first)
        return len(self) * int(sum(sizes))

    @property
    def native(self) -> bool:
        return False

    @property
    def kind(self) -> object:
        return Items

    @property
    def shapes(self) -> Shapes:
        return self._shapes

    def shaped(self, shapes: Shapes) -> Self:
        """Return this block, whose arrays now have these fixed shapes."""
        self._shapes = shapes
        return self

    def merge(self, blocks: list[LoadedBlock]) -> Items:
        """Join loaded blocks of any kinds."""
        shapes = {key: shape for block in blocks for key, shape in block.shapes.items()}
        items = list(chain.from_iterable(block.elements() for block in blocks))
        return Items(items, shapes, joined_origins(blocks))

    def take(self, indices: Ints) -> Items:
        items = list(map(self.items.__getitem__, indices.tolist()))
        return Items(items, self._shapes, self._origins(indices))

    def copy(self, indices: Ints) -> Items:
        taken = self.take(indices)
        taken.items = list(map(convert.detached, taken.items))
        return taken

    def slice(self, start: int, stop: int) -> Items:
        return Items(self.items[start:stop], self._shapes, self._origins(slice(start, stop)))

    def elements(self) -> list[Any]:
        return self.items

    def columns(self) -> nest.Nest:
        return nest.map_paths(
            lambda path, items: convert.stack(items, shape_at(self._shapes, path)),
            nest.unzip_leaves(self.items),
        )


class Records(LoadedBlock):
    """Byte strings that stay where they were read: element i is `data[starts[i]:ends[i]]`."""

    def __init__(
        self, data: Bytes, starts: Ints, ends: Ints, origins: Ints | Stretches | None = None
    ) -> None:
        self.data, self.starts, self.ends, self._where = data, starts, ends, origins

    @property
    def origins(self) -> Ints | None:
        if isinstance(where := self._where, Stretches):
            where = self._where = where.array()
        return where

    @origins.setter
    def origins(self, where: Ints | None) -> None:
        self._where = where

    def _where_of(self, rows: Any) -> Ints | Stretches | None:
        where = self._where
        return where[rows] if where is not None and type(rows) is slice else self._origins(rows)

    @staticmethod
    def of(block: LoadedBlock) -> Records:
        """Return a block whose elements must be byte strings."""
        if isinstance(block, Records):
            return block
        column = block.columns() if len(block) else Strings.from_list([])
        if not isinstance(column, Strings) or column.ndim != 1:
            raise SchemaError(NOT_A_RECORD)
        return Records(column.data, column.offsets[:-1], column.offsets[1:], block.origins)

    @staticmethod
    def leading(block: LoadedBlock) -> Records:
        """Return the elements before the first that is not a byte string."""
        if isinstance(block, Items):
            count = len(list(takewhile(lambda item: isinstance(item, bytes | str), block.items)))
            block = block.slice(0, count)
        try:
            return Records.of(block)
        except SchemaError:
            return Records.of(Items([]))

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def nbytes(self) -> int:
        return sum(_kernel.total_length(s, e) + 16 * len(s) for _, s, e in self.pieces)

    @property
    def kind(self) -> object:
        return Records

    @property
    def pieces(self) -> list[ByteStrings]:
        """The elements as the kernel takes them."""
        return [(self.data, self.starts, self.ends)]

    def merge(self, blocks: list[Records]) -> Records:
        pieces = [piece for block in blocks for piece in block.pieces]
        if len(pieces) > 16 or max(len(data) for data, _, _ in pieces) < 64 << 10:
            return _gathered(pieces, joined_origins(list(blocks)))
        lazy = [where for block in blocks if isinstance(where := block._where, Stretches)]
        if len(lazy) < len(blocks):
            return _Spliced(pieces, joined_origins(list(blocks)))
        return _Spliced(pieces, Stretches([part for where in lazy for part in where.parts]))

    def compact(self, most: int = 4) -> Records:
        held = sum(len(data) for data, _, _ in self.pieces)
        return _gathered(self.pieces, self.origins) if most * self.nbytes < held else self

    def take(self, indices: Any) -> Records:
        return Records(self.data, self.starts[indices], self.ends[indices], self._where_of(indices))

    def slice(self, start: int, stop: int) -> Records:
        return self.take(slice(start, stop))

    def elements(self) -> list[Any]:
        return _kernel.unpack_strings(self.data, self.starts, self.ends)

    def columns(self) -> Strings:
        return Strings.unchecked(*_kernel.gather(self.pieces, 1))


def _gathered(pieces: list[ByteStrings], where: Ints | Stretches | None) -> Records:
    data, offsets = _kernel.gather(pieces, 1)
    return Records(data, offsets[:-1], offsets[1:], where)


class _Spliced(Records):
    """Records from a few buffers, which are copied into one only when that is needed.

    A batch usually begins in one read and ends in the next, and the decoder takes it as it is.
    """

    def __init__(self, pieces: list[ByteStrings], origins: Ints | Stretches | None) -> None:
        self._pieces, self._where = pieces, origins

    def __getattr__(self, name: str) -> Any:
        if name not in ("data", "starts", "ends"):
            raise AttributeError(name)
        whole = _gathered(self._pieces, None)
        self.data, self.starts, self.ends = whole.data, whole.starts, whole.ends
        self._pieces = whole.pieces
        return getattr(whole, name)

    @property
    def pieces(self) -> list[ByteStrings]:
        return self._pieces

    def compact(self, most: int = 4) -> Records:
        return _gathered(self._pieces, self.origins)

    def __len__(self) -> int:
        return sum(len(starts) for _, starts, _ in self._pieces)

    def slice(self, start: int, stop: int) -> Records:  # type: ignore[override]
        where, kept = self._where_of(slice(start, stop)), []
        for data, starts, ends in self._pieces:
            if len(part := starts[max(0, start) : max(0, stop)]):
                kept.append((data, part, ends[max(0, start) : max(0, stop)]))
            start, stop = start - len(starts), stop - len(starts)
        if len(kept) > 1:
            return _Spliced(kept, where)
        return Records(*kept[0], where) if kept else _gathered([], where)


def join_loaded(blocks: list[LoadedBlock]) -> LoadedBlock:
    """Join loaded blocks. Unlike columns become a list, so that no value changes its type."""
    blocks = [block for block in blocks if len(block)] or blocks[:1] or [Items([])]
    if len(blocks) == 1:
        return blocks[0]
    alike = len({block.kind for block in blocks}) == 1
    return (blocks[0] if alike else Items([])).merge(blocks)
