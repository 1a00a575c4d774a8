"""Sources in memory and in Python."""

from __future__ import annotations

import sys
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice
from types import FunctionType
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from seqfeed import _kernel
from seqfeed.arrays import columns, convert, foreign, nest, origins
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.blocks import Block, Columns, Items, Loaded, LoadedBlock
from seqfeed.arrays.offsets import Ints
from seqfeed.arrays.padded import Padded
from seqfeed.arrays.ragged import Ragged
from seqfeed.arrays.strings import Strings
from seqfeed.errors import DataError, StateError
from seqfeed.pipeline.engine.chunks import Chunk, State, Stream
from seqfeed.pipeline.engine.lazy_blocks import ElementStore, Refs
from seqfeed.pipeline.engine.repeatability import checked_call
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.scheduler import Pace
from seqfeed.pipeline.engine.stage import SourceDigest, Stage, by_position
from seqfeed.storage import digests
from seqfeed.workers import Once


class MemoryStore(ElementStore, Protocol):
    """A store whose elements are all in memory."""

    @property
    def size(self) -> int: ...

    def digest(self) -> str:
        """Return what tells these elements from others. Saved states hold it."""


S = TypeVar("S", bound=MemoryStore)
T = TypeVar("T")


class BlockStore:
    """A store of loaded elements. It hands out copies, which their receiver is free to change."""

    fragile = False

    def __init__(self, block: LoadedBlock) -> None:
        self.block, self.size = block, len(block)
        self.element_bytes = block.nbytes // max(1, len(block)) + 1

    def load(self, numbers: Ints) -> Loaded:
        block = self.block.copy(numbers)
        if block.origins is None and isinstance(block, Columns):
            block.origins = origins.make(len(numbers), origins.NO_FILE, numbers)
        return Loaded(block)

    def digest(self) -> str:
        return digest_of_parts([self.block])


def digest_of_parts(blocks: Iterable[LoadedBlock]) -> str:
    """Return a digest of the blocks' elements, which is the same however they are divided."""
    sums: dict[int, int] = {}
    for block in blocks:
        leaves = sorted(nest.walk(block.columns()), key=lambda leaf: repr(leaf[0]))
        for at, buffer in enumerate(a for _, c in leaves for a in _buffers(c)):
            sums[at] = _kernel.crc32c(offset_math.raw(buffer), sums.get(at, 0))
    return digests.of(repr(list(sums.values())).encode())


@dataclass(frozen=True, eq=False)
class InMemory(Stage, Generic[S]):
    """The elements of a store, in order. Its state is the number delivered."""

    in_memory = True
    shelf: S
    _digest: Once[str] = field(default_factory=Once, init=False)

    def stream(self, run: Run, state: State) -> Stream:
        return by_position(self, run, state)

    def size(self, run: Run) -> int:
        return self.shelf.size

    @property
    def addressable(self) -> bool:
        return True

    def fetch(self, run: Run, positions: Ints) -> Block:
        return Refs(self.shelf, positions)

    def facts(self) -> object:
        return tuple(*self.identities())

    def identities(self) -> Iterator[SourceDigest]:
        yield SourceDigest(self.shelf.size, self._digest.get(self.shelf.digest), is_file=False)


@dataclass(frozen=True, eq=False)
class Slices(InMemory[BlockStore]):
    name = "from_slices"

    def facts(self) -> object:
        return self.shelf.block.columns()

    @staticmethod
    def of(data: Any) -> Slices:
        tree = as_columns(data)
        return Slices(BlockStore(Columns(tree, columns.row_count(tree))))


def as_columns(data: Any, depth: int = 0) -> nest.Nest:
    nest.check_depth(depth)
    if foreign.is_table(data):
        from seqfeed.arrays.arrow_columns import whole_table

        return whole_table(data)
    if isinstance(data, list) and data and isinstance(data[0], dict):
        data = nest.unzip_leaves(data)
    if isinstance(data, Mapping):
        return {key: as_columns(value, depth + 1) for key, value in data.items()}
    if isinstance(data, tuple):
        return nest.retuple(data, [as_columns(value, depth + 1) for value in data])
    return convert.as_column(data)


def _buffers(column: Any) -> list[Any]:
    if isinstance(column, Ragged | Padded):
        return [column.lengths, *_buffers(column.values)]
    if isinstance(column, Strings):
        return [np.diff(column.offsets), column.data[column.offsets[0] : column.offsets[-1]]]
    return [] if column.dtype == object else [column]


def _snapshot(value: Any) -> Any:
    # A generator may go on to change what it has yielded, and we read ahead of its consumer.
    return convert.as_element(value, copy=True)


class Restarts:
    """Notices a source that does not start over when its function is called again."""

    def __init__(self) -> None:
        self._last: Callable[[], object] = lambda: None
        self._has_yielded = False

    def begin(self, source: T) -> T:
        """Return what a new pass reads, unless it is an iterator that an earlier one has begun."""
        rewinds = isinstance(getattr(type(source), "__iter__", None), FunctionType)
        if rewinds or not isinstance(source, Iterator):
            return source
        if source is self._last() and self._has_yielded:
            raise self._used_up("returned an iterator that an earlier pass, or .schema, has read")
        try:
            self._last = weakref.ref(source)  # Keeping it would keep its files open.
        except TypeError:
            self._last = lambda: source
        return source

    def note(self, count: int) -> None:
        """Note how many elements a pass has had, after a block and at its end."""
        if self._has_yielded and not count:
            raise self._used_up("yielded elements in an earlier pass, but yields none now")
        self._has_yielded = count > 0

    @staticmethod
    def _used_up(how: str) -> DataError:
        return DataError(
            f"the source is used up: its function {how}. It must start over on every call, so make "
            "the generator or open the file inside it."
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Restarts, ()


@dataclass(frozen=True, eq=False)
class Generated(Stage):
    name = "from_generator"
    function: Callable[[], Iterable[Any]]
    convert: Callable[[Any], Any] = _snapshot
    _restarts: Restarts = field(default_factory=Restarts, init=False)

    def stream(self, run: Run, state: State) -> Stream:
        def begin() -> Iterator[Any]:
            return self._restarts.begin(iter(self.function()))

        count = state or 0
        again = run.shared or run.replayed or run.parted or count  # Others count on this order.
        source = checked_call(begin, self.function) if again else begin()
        values = chain(foreign.onward(source))  # Which asks no more once they have ended.

        def take(start: int, stop: int) -> tuple[list[Any], Exception | None]:
            items, deadline = [], time.perf_counter() + Pace.SECONDS
            try:
                for value in islice(values, stop - start):
                    items.append(self.convert(value))
                    if time.perf_counter() > deadline:
                        break
            except Exception as error:
                return items, error
            return items, None

        try:
            if sum(1 for _ in islice(values, count)) < count:
                raise StateError(
                    f"the generator no longer yields the {count} elements of this state"
                )
            for start, items, failure in Pace().steps(take, count, sys.maxsize):
                if items or not failure:
                    self._restarts.note(start + len(items))
                if items:
                    places = origins.make(
                        len(items), origins.NO_FILE, start + np.arange(len(items))
                    )
                    yield Chunk.counted(Items(items, origins=places), start)
                if failure:
                    raise failure
                if not items:
                    return
        finally:
            getattr(source, "close", lambda: None)()
