"""Blocks that stand for elements which have not been read, decoded or mapped yet.

Stages that only choose or reorder work on these, so that nothing is loaded unless it is delivered.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from seqfeed import _kernel, limits
from seqfeed.arrays import nest, origins
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.blocks import Block, Columns, Items, Loaded, LoadedBlock, Records, join_loaded
from seqfeed.arrays.offsets import Ints
from seqfeed.arrays.shapes import Shape, array_shapes, revised
from seqfeed.pipeline.engine.fusion import Fused

_SERIAL_REFERENCES = 256

#: Returns one element for each that it is given, up to the first that fails.
Function: TypeAlias = Callable[[LoadedBlock], Loaded]

#: Returns one batch for each range of rows between two bounds, up to the first that fails.
Collate: TypeAlias = Callable[[LoadedBlock, Ints], Loaded]


class ElementStore(Protocol):
    """Elements that can be loaded by their numbers. It may say that it is `serial`."""

    @property
    def element_bytes(self) -> int: ...

    @property
    def fragile(self) -> bool: ...

    def load(self, numbers: Ints) -> Loaded: ...


@dataclass(eq=False)
class Refs(Block):
    store: ElementStore
    numbers: Ints

    def __post_init__(self) -> None:
        self.fragile, self.serial = self.store.fragile, getattr(self.store, "serial", False)
        self.grain = _SERIAL_REFERENCES if self.serial else 1

    def prepare(self) -> Block:
        return self if self.serial else super().prepare()

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def nbytes(self) -> int:
        return len(self) * self.store.element_bytes

    @property
    def kind(self) -> object:
        return Refs, self.store

    def merge(self, blocks: list[Refs]) -> Block:
        return Refs(self.store, np.concatenate([block.numbers for block in blocks]))

    def take(self, indices: Ints) -> Block:
        return Refs(self.store, self.numbers[indices])

    def slice(self, start: int, stop: int) -> Block:
        return Refs(self.store, self.numbers[start:stop])

    def load(self) -> Loaded:
        return self.store.load(self.numbers)


class _Wrapper(Block):
    inner: Block

    def __post_init__(self) -> None:
        self.serial, self.fragile = self.inner.serial, self.inner.fragile
        self.grain, self.copied_to_join = self.inner.grain, self.inner.copied_to_join

    @property
    def nbytes(self) -> int:
        return self.inner.nbytes

    @property
    def native(self) -> bool:
        return self.inner.native


@dataclass(eq=False)
class Deferred(_Wrapper):
    """The elements of `inner` after a function. `step` is None if any thread may call that at any
    time; otherwise it is the fewest elements that are worth a call. If there are `keys`, one for
    each element, the function gets those too.
    """

    inner: Block
    function: Callable[..., Loaded]
    step: int | None = None
    keys: NDArray[np.uint64] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._count = len(self.inner)  # It may lie beneath many more functions.
        if self.step is not None:
            self.grain = min(self.step, self.grain) if self.serial else self.step
            self.serial = True

    def around(self, inner: Block, rows: Any = ...) -> Deferred:
        """Return the same function of another block, which holds these rows of this one's."""
        keys = None if self.keys is None else self.keys[rows]
        return Deferred(inner, self.function, self.step, keys)

    def __len__(self) -> int:
        return self._count

    @property
    def kind(self) -> object:
        return Deferred, self.function, self.step

    def merge(self, blocks: list[Deferred]) -> Block:
        merged = self.around(concat([block.inner for block in blocks]))
        if keys := [block.keys for block in blocks if block.keys is not None]:
            merged.keys = np.concatenate(keys)
        return merged

    def take(self, indices: Ints) -> Block:
        return self.around(self.inner.take(indices), indices)

    def slice(self, start: int, stop: int) -> Block:
        return self.around(self.inner.slice(start, stop), slice(start, stop))

    def compact(self, most: int = 4) -> Block:
        return self.around(self.inner.compact(most))

    def prepare(self) -> Block:
        return self.around(self.inner.prepare()) if self.serial else super().prepare()

    def load(self) -> Loaded:
        given, earlier = self.inner.load()
        if not len(given):
            return Loaded(given, earlier)
        keys = () if self.keys is None else (self.keys[: len(given)],)
        result, error = self.function(given, *keys)
        if result.origins is None and given.origins is not None:
            result.origins = given.origins[: len(result)]
        return Loaded(
            result, origins.blame(error, given.origins, len(result)) if error else earlier
        )


@dataclass(eq=False)
class Grouped(_Wrapper):
    """Batches: batch i is made of the rows `bounds[i]` to `bounds[i + 1]` of `inner`."""

    inner: Block
    bounds: Ints
    collate: Collate

    def __post_init__(self) -> None:
        super().__post_init__()
        self.grain = -(-self.grain * len(self) // max(1, len(self.inner)))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @property
    def kind(self) -> object:
        return Grouped, self.collate, self.inner.kind

    def merge(self, blocks: list[Grouped]) -> Block:
        bounds = offset_math.joined([block.bounds for block in blocks])
        return Grouped(concat([block.inner for block in blocks]), bounds, self.collate)

    def take(self, indices: Ints) -> Block:
        starts, ends = self.bounds[indices], self.bounds[indices + 1]
        rows, bounds = _kernel.value_positions(starts, ends, len(self.inner))
        return Grouped(self.inner.take(rows), bounds, self.collate)

    def slice(self, start: int, stop: int) -> Grouped:
        bounds = self.bounds[start : stop + 1]
        first, last = int(bounds[0]), int(bounds[-1])
        return Grouped(self.inner.slice(first, last), bounds - first, self.collate)

    def prepare(self) -> Block:
        if self.serial:
            return Grouped(self.inner.prepare(), self.bounds, self.collate)
        return super().prepare()

    def load(self) -> Loaded:
        if not (whole := fused(self)):
            return self._load_apart()
        return self._completed(whole.job.make())

    def _completed(self, batches: list[Any]) -> Loaded:
        """Make each batch that is None from its own rows alone."""
        for i, batch in enumerate(batches):
            if batch is None:
                made, error = self.slice(i, i + 1)._load_apart()
                if error:
                    return Loaded(Items(batches[:i]), error)
                [batches[i]] = made.elements()
        return Loaded(Items(batches))

    def _load_apart(self) -> Loaded:
        return self.collated(*self.inner.load())

    def collated(self, rows: LoadedBlock, earlier: Exception | None) -> Loaded:
        """Return the batches of what loading `inner` gave."""
        unlike = isinstance(self.inner, Chain) and isinstance(rows, Items)
        if unlike and len(self) > 1 and not (earlier or self.serial):
            return self._completed([None] * len(self))  # No batch takes another's types.
        bounds = self.bounds[self.bounds <= len(rows)] if earlier else self.bounds
        if len(bounds) < 2:
            return Loaded(Items([]), earlier)
        batches, error = self.collate(rows.slice(0, int(bounds[-1])) if earlier else rows, bounds)
        return Loaded(batches, error or earlier)


def fused(block: Block) -> Fused | None:
    """Return the kernel's job for a block of batches that it can make alone. See fusion.py.

    Records are decoded and then grouped, or the reverse. The outer step's `batch_plan`, if it has
    one, is asked about the inner.
    """
    outer: object
    match block:
        case Grouped(Deferred(records, function), bounds, outer):
            inner: object = function
        case Deferred(Grouped(records, bounds, inner), outer):
            pass
        case _:
            return None
    held = records.pieces if isinstance(records, Records) else []
    stored = None
    if isinstance(records, Refs) and hasattr(records.store, "for_kernel"):
        stored = records.store.for_kernel(records.numbers)
    if (held or stored) and hasattr(outer, "batch_plan") and (plan := outer.batch_plan(inner)):
        return Fused(_kernel.BatchJob(plan.kernel, bounds, held, stored, limits.padded_bytes), plan)
    return None


class _Compound(Block):
    parts: list[Block]

    def __post_init__(self) -> None:
        self.serial = any(part.serial for part in self.parts)
        self.fragile = any(part.fragile for part in self.parts)
        self.grain = min((part.grain for part in self.parts if part.serial), default=1)

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self.parts)

    @property
    def native(self) -> bool:
        return any(part.native for part in self.parts)


@dataclass(eq=False)
class Zipped(_Compound):
    """Tuples of the elements of equally long blocks."""

    parts: list[Block]

    def __len__(self) -> int:
        return len(self.parts[0])

    @property
    def kind(self) -> object:
        return Zipped, len(self.parts)

    def merge(self, blocks: list[Zipped]) -> Block:
        return Zipped([concat(list(p)) for p in zip(*(b.parts for b in blocks), strict=True)])

    def take(self, indices: Ints) -> Block:
        return Zipped([part.take(indices) for part in self.parts])

    def slice(self, start: int, stop: int) -> Block:
        return Zipped([part.slice(start, stop) for part in self.parts])

    def prepare(self) -> Block:
        return Zipped([part.prepare() for part in self.parts]) if self.serial else super().prepare()

    def load(self) -> Loaded:
        loaded = [part.load() for part in self.parts]
        shortest, error = min(loaded, key=lambda part: len(part.block))
        count = len(shortest)
        blocks = [block.slice(0, count) if error else block for block, _ in loaded]
        where = next((block.origins for block in blocks if block.origins is not None), None)
        if not any(isinstance(block, Items) for block in blocks):
            return Loaded(Columns(tuple(block.columns() for block in blocks), count, where), error)
        items = nest.zip_leaves(tuple(block.elements() for block in blocks), count)
        shapes: dict[Any, Shape] = {}
        arrays = {}
        for position, block in enumerate(blocks) if count else ():
            own = block.shapes
            shapes |= {(position, *k) if isinstance(k, tuple) else k: s for k, s in own.items()}
            for path, shape in array_shapes(own, items[0][position]).items():
                arrays[position, *path] = shape
        return Loaded(Items(items, revised(shapes, arrays), where), error)


@dataclass(eq=False)
class Chain(_Compound):
    """Blocks of different kinds, woven together: element i is the next of `parts[owners[i]]`."""

    parts: list[Block]
    owners: Ints

    def __len__(self) -> int:
        return len(self.owners)

    @property
    def kind(self) -> object:
        return Chain

    def merge(self, blocks: list[Block]) -> Block:
        return concat(blocks)

    @property
    def places(self) -> Ints:
        """Where each element lies among those of all the parts, laid end to end."""
        return _places(self.owners)

    def take(self, indices: Ints) -> Block:
        owners, places = self.owners[indices], self.places[indices]
        firsts = offset_math.from_lengths([len(part) for part in self.parts])
        used, owners_now = np.unique(owners if len(owners) else [0], return_inverse=True)
        parts = [self.parts[i].take(places[owners == i] - firsts[i]) for i in used]
        return parts[0] if len(parts) == 1 else Chain(parts, owners_now)

    def prepare(self) -> Block:
        if self.serial:
            return Chain([part.prepare() for part in self.parts], self.owners)
        return super().prepare()

    def load(self) -> Loaded:
        loaded = [part.load() for part in self.parts]
        count, first_error = len(self), None
        for owner, (block, error) in enumerate(loaded):
            if error and (at := int(np.flatnonzero(self.owners == owner)[len(block)])) < count:
                count, first_error = at, error
        owners = self.owners[:count]
        needed = np.bincount(owners, minlength=len(loaded)).tolist()
        blocks = [block.slice(0, n) for (block, _), n in zip(loaded, needed, strict=True)]
        return Loaded(join_loaded(blocks).take(_places(owners)), first_error)


def _places(owners: Ints) -> Ints:
    return offset_math.inverse(np.argsort(owners, kind="stable"))


def concat(blocks: list[Block]) -> Block:
    """Return the blocks' elements one after another, loading none of them."""
    blocks = [block for block in blocks if len(block)] or blocks[:1]
    if len(blocks) == 1:
        return blocks[0]
    kinds = {block.kind for block in blocks}
    if len(kinds) == 1 and Chain not in kinds:
        return blocks[0].merge(blocks)
    groups: dict[object, tuple[int, list[Any]]] = {}
    owners = []
    for block in blocks:
        if isinstance(block, Chain):
            parts, local = block.parts, block.owners
        else:
            parts, local = [block], np.zeros(len(block), np.int64)
        numbers = []
        for part in parts:
            number, members = groups.setdefault(part.kind, (len(groups), []))
            members.append(part)
            numbers.append(number)
        owners.append(np.array(numbers)[local])
    return Chain([concat(members) for _, members in groups.values()], np.concatenate(owners))


def weave(blocks: list[Block], owners: Ints) -> Block:
    """Return a block whose element i is the next of `blocks[owners[i]]`. All must be used."""
    if len(blocks) == 1:
        return blocks[0]
    if len({block.kind for block in blocks} - {Chain}) == len(blocks):
        return Chain(blocks, owners)
    return concat(blocks).take(_places(owners))
