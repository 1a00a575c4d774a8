"""What a stage yields: a block, and the stage's state after each of its elements."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Generator, Iterator
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from seqfeed.arrays.blocks import Block, Items
from seqfeed.arrays.offsets import Ints
from seqfeed.pipeline.engine.lazy_blocks import concat

#: JSON made of lists and numbers. None is the start, and never the state after an element.
State: TypeAlias = Any
Position: TypeAlias = Callable[[], State]


class Marks:
    """`at(i)` is the state after the first i >= 1 elements of a chunk, computed only if asked for.

    Marks outlive their blocks, so their functions must not hold on to any data.
    """

    __slots__ = ("_ends", "_parts")

    def __init__(self, ends: list[int], parts: list[tuple[Callable[[int], State], int]]) -> None:
        self._ends, self._parts = ends, parts

    @staticmethod
    def of(count: int, function: Callable[[int], State], shift: int = 0) -> Marks:
        return Marks([count], [(function, shift)]) if count else Marks([], [])

    def __len__(self) -> int:
        return self._ends[-1] if self._ends else 0

    def at(self, count: int) -> State:
        function, shift = self._parts[bisect_left(self._ends, count)]
        return function(count + shift)

    def slice(self, start: int, stop: int) -> Marks:
        if start == stop:
            return Marks([], [])
        first, last = bisect_left(self._ends, start + 1), bisect_left(self._ends, stop)
        ends = [end - start for end in self._ends[first:last]] + [stop - start]
        return Marks(ends, [(f, shift + start) for f, shift in self._parts[first : last + 1]])

    def select(self, counts: Ints) -> Marks:
        """Return marks in which element j is done when `counts[j]` of these are."""
        return Marks.of(len(counts), lambda i: self.at(int(counts[i - 1])))

    def wrap(self, function: Callable[[int, State], State]) -> Marks:
        """Return marks whose state after i elements is `function(i, self.at(i))`."""
        return Marks.of(len(self), lambda i: function(i, self.at(i)))

    @staticmethod
    def join(all_marks: list[Marks]) -> Marks:
        (joined := Marks([], [])).extend(all_marks)
        return joined

    def extend(self, all_marks: list[Marks]) -> None:
        for marks in all_marks:
            base = len(self)
            self._ends += [base + end for end in marks._ends]
            self._parts += [(function, shift - base) for function, shift in marks._parts]


class Chunk(NamedTuple):
    """Some elements; or, with none, the error of an element that failed (see `Run.failure`)."""

    block: Block
    marks: Marks
    error: Exception | None = None

    @staticmethod
    def counted(block: Block, before: int) -> Chunk:
        """Return a chunk whose state is the number of elements delivered."""
        return Chunk(block, Marks.of(len(block), int, before))

    @staticmethod
    def failed(error: Exception) -> Chunk:
        return Chunk(Items([]), Marks([], []), error)

    @staticmethod
    def join(chunks: list[Chunk]) -> Chunk:
        if len(chunks) == 1:
            return chunks[0]
        blocks = [chunk.block for chunk in chunks] or [Items([])]
        return Chunk(concat(blocks), Marks.join([chunk.marks for chunk in chunks]))

    @property
    def size(self) -> int:
        return len(self.block)

    def slice(self, start: int, stop: int) -> Chunk:
        if (start, stop) == (0, self.size):
            return self
        return Chunk(self.block.slice(start, stop), self.marks.slice(start, stop))

    def select(self, rows: Ints) -> Chunk:
        """Return the elements at these rising indices."""
        return Chunk(self.block.take(rows).compact(), self.marks.select(rows + 1))

    def wrap(self, function: Callable[[int, State], State]) -> Chunk:
        return Chunk(self.block, self.marks.wrap(function), self.error)


#: Every chunk has elements or an error.
Stream: TypeAlias = Generator[Chunk, None, None]


class Feed:
    """Hands out a stream's elements in the amounts that are asked for."""

    def __init__(self, stream: Iterator[Chunk], state: State) -> None:
        self._stream = stream
        self._chunk: Chunk | None = None
        self._used = 0
        self._raised: Exception | None = None
        #: The stream's state after all that has been handed out.
        self.position: Position = lambda: state

    def available(self) -> int:
        """Return how many elements `pull` has at hand; 0 if the end or an error comes first."""
        if self._chunk is None and self._raised is None:
            try:
                self._chunk, self._used = next(self._stream, None), 0
            except Exception as error:  # It is due only when someone asks for this element.
                self._raised = error
        return self._chunk.size - self._used if self._chunk else 0

    @property
    def ended(self) -> bool:
        """Whether nothing comes any more, not even an error."""
        return not self.available() and self._chunk is None and self._raised is None

    def pull(self, limit: int | None = None) -> Chunk | None:
        """Return from one to `limit` elements, an error's chunk, or None at the end."""
        count = self.available()
        if self._raised:
            raise self._raised
        chunk, start = self._chunk, self._used
        if chunk is None or chunk.error:
            self._chunk = None
            return chunk
        self._used += count if limit is None else min(count, limit)
        self.position = partial(chunk.marks.at, self._used)
        if self._used == chunk.size:
            self._chunk = None
        return chunk.slice(start, self._used)
