"""The base of stages that regroup a window of elements by the lengths of their sequences."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from seqfeed import _kernel
from seqfeed.arrays import nest, origins
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.blocks import Block, Columns, Loaded, LoadedBlock, Records, join_loaded
from seqfeed.arrays.offsets import Ints
from seqfeed.arrays.padded import Padded
from seqfeed.arrays.padding import Padding
from seqfeed.arrays.ragged import Ragged
from seqfeed.arrays.strings import Strings
from seqfeed.errors import SchemaError, StateError
from seqfeed.messages.decoding import Decoder
from seqfeed.pipeline.engine.chunks import Chunk, Feed, Marks, Position, State, Stream
from seqfeed.pipeline.engine.lazy_blocks import Deferred, Grouped, concat
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.scheduler import load_in_order, loaded
from seqfeed.pipeline.engine.stage import Stage, Unary
from seqfeed.pipeline.stages.collate import ColumnOptions

#: A window ends early once it holds this many numbers and bytes of strings. Saved positions depend
#: on it. It counts values because the bytes of a list's numbers depend on the lists around it.
MOST_VALUES = 1 << 25

_WORTH_A_THREAD = 512 << 10  # Bytes in a window.


class MeasuredRows(NamedTuple):
    """Some elements, and `lengths[element, column]` of their sequences."""

    rows: Block  #: Loaded, unless the stage `keeps_records`. They then load without an error.
    paths: list[nest.Path]
    lengths: Ints
    #: It is being resumed from a state of version 1, and must be grouped as it was then.
    first_version: bool = False


@dataclass(frozen=True, eq=False)
class Windowed(Unary):
    """Its state is [the source's state before a window, that window's number, groups delivered],
    and inside a window a checksum of its lengths, which states of version 1 lack.
    """

    joins = True
    replays = True
    #: Rows that come straight from the decoder wait as records, and are decoded again in their
    #: groups. The kernel does that sooner than it gathers each column, and without the GIL.
    keeps_records: ClassVar[bool] = False
    window: int
    options: ColumnOptions

    @property
    def unit(self) -> int:
        """Every window but the last has a multiple of this many elements."""
        return 1

    def too_long(self, path: nest.Path, lengths: Ints) -> tuple[Any, str]:
        """Flag the rows of a column that fit no group, and say why not and what to do."""
        return False, ""

    def regroup(self, run: Run, number: int, window: MeasuredRows) -> Grouped:
        raise NotImplementedError

    def padding(self, path: nest.Path) -> Padding:
        """Return a column's options, but for `fill`, which alone depends on the column's type."""
        return self.options.for_column(path, is_text=False)

    @property
    def measured(self) -> Stage:
        """The stage whose elements are regrouped. It has the same state as the source."""
        return self.source

    def lengths_in(self, tree: nest.Nest) -> dict[nest.Path, Ints]:
        """Return the lengths that the rows go by."""
        found = {p: c.lengths for p, c in nest.walk(tree) if isinstance(c, Ragged | Padded)}
        if not found:
            raise SchemaError(
                f"{self.name}() needs a column of sequences, and these elements have none. "
                'Tokenize text first, and declare a feature of varying length as Seq("int64").'
            )
        return found

    def stream(self, run: Run, state: State) -> Stream:
        if not run.repeatable_after and not any(stage.repeats for stage in self.source.walk()):
            last = self.source.back_to(lambda stage: stage.by_value or stage.changes_elements)
            run = run.but(measured=None if last.by_value else getattr(last, "call", None))
        with closing(run.session.workers.ordered(self._jobs(run, state))) as chunks:
            yield from filter(lambda chunk: chunk.size or chunk.error, chunks)

    def _jobs(self, run: Run, state: State) -> Iterator[tuple[Callable[[], Chunk], int]]:
        """Read each window here, where users' functions must run, and yield what regroups it."""
        inner, number, done, *saved = state or (None, 0, 0)
        supply, first = _Supply(self, run.but(defer=False), inner), number
        while True:
            before, pieces = supply.position, []
            for found in supply.window():
                if isinstance(found, MeasuredRows):
                    pieces.append(found)
                elif not done:  # Otherwise it came before the position that was saved.
                    yield partial(Chunk.failed, found), 0
            if not pieces:
                if done:
                    raise StateError("the data ends before the position that was saved")
                return
            del found
            # One window is regrouped while the next is read, if that is worth a thread. The first
            # is wanted at once.
            size = sum(piece.rows.nbytes for piece in pieces if piece.rows.native)
            apart = number > first and size >= _WORTH_A_THREAD
            place = _WindowPlace(before, supply.position, number, done, saved)
            yield (
                partial(self._regrouped, run, place, pieces),
                max(size, run.session.workers.room // 2) if apart else 0,
            )
            number, done = number + 1, 0

    def _regrouped(self, run: Run, place: _WindowPlace, pieces: list[MeasuredRows]) -> Chunk:
        before, after, number, done, saved = place
        lengths = np.concatenate([piece.lengths for piece in pieces])
        check = [] if done and not saved else [_kernel.crc32c(offset_math.raw(lengths))]
        if done and saved != check:
            raise StateError(
                f"the sequences before {self.name}() have other lengths than when the state "
                "was saved. A function that draws random numbers belongs in random_map()."
            )
        blocks = [piece.rows for piece in pieces]
        ready = [block for block in blocks if isinstance(block, LoadedBlock)]
        rows = join_loaded(ready) if len(ready) == len(blocks) else concat(blocks)
        window = MeasuredRows(rows, pieces[0].paths, lengths, first_version=not check)
        pieces.clear()
        del blocks, ready
        count = len(groups := self.regroup(run, number, window))
        at = partial(_state_after, before, after, number, count, check)
        return Chunk(groups, Marks.of(count, at)).slice(min(done, count), count)


class _WindowPlace(NamedTuple):
    before: Position
    after: Position
    number: int
    done: int  #: Groups that were delivered before the pass was resumed,
    saved: list[int]  #: and the checksum that was saved then.


def _state_after(
    before: Position, after: Position, number: int, size: int, check: list[int], count: int
) -> State:
    return [before(), number, count, *check] if count < size else [after(), number + 1, 0]


class _Supply:
    """Measures a source's elements and hands them out a window at a time."""

    def __init__(self, stage: Windowed, run: Run, state: State) -> None:
        self.stage, self.run = stage, run
        chunks = run.pull(stage.measured, state)
        self.feed = Feed(
            load_in_order(map(_remembering, chunks) if stage.keeps_records else chunks, run), state
        )
        self.position: Position = self.feed.position
        self.left_over: Chunk | None = None
        self.paths: list[nest.Path] | None = None

    def window(self) -> Iterator[MeasuredRows | Exception]:
        """Yield the pieces of the next window, and the errors of elements that are left out."""
        unit = self.stage.unit
        left, values = -(-self.stage.window // unit) * unit, 0
        while left and (chunk := self.left_over or self.feed.pull(left)):
            self.left_over = None
            if chunk.error:
                yield chunk.error
                continue
            piece, tree = self._measured(loaded(chunk))
            count, error = self._fitting(piece, loaded(chunk))
            most = min(count, left)
            held = int(_values_in(tree, np.array([most]))[0])
            if count and values + held >= MOST_VALUES:
                sums = values + _values_in(tree, np.arange(1, count + 1))
                enough = 0 if values >= MOST_VALUES else int(np.searchsorted(sums, MOST_VALUES)) + 1
                left = min(left, enough + (left - enough) % unit)
            if count >= left:
                count, error = left, None
            if count:
                held = held if count == most else int(_values_in(tree, np.array([count]))[0])
                left, values = left - count, values + held
                yield MeasuredRows(piece.rows.slice(0, count), piece.paths, piece.lengths[:count])
            if error:
                self.run.failure(error)
                yield error
            used = count + (error is not None)
            self.position = partial(chunk.marks.at, used)
            if used < chunk.size:
                self.left_over = chunk.slice(used, chunk.size)

    def _measured(self, rows: LoadedBlock) -> tuple[MeasuredRows, nest.Nest]:
        try:
            tree = rows.columns()
            self.stage.options.check_names(tree)
            found = self.stage.lengths_in(tree)
            paths = sorted(found, key=repr)
            self._check(paths)
        except SchemaError as error:
            raise origins.blame(error, rows.origins, 0) from None
        kept = rows.records if isinstance(rows, _Decoded) else rows
        return MeasuredRows(kept, paths, np.array([found[path] for path in paths]).T), tree

    def _check(self, paths: list[nest.Path]) -> None:
        self.paths = self.paths or paths
        if differing := set(paths) ^ set(self.paths):
            raise SchemaError(
                f"elements must have one structure, but {nest.label(min(differing, key=repr))} is "
                "a sequence in only some of them"
            )

    def _fitting(self, piece: MeasuredRows, rows: LoadedBlock) -> tuple[int, Exception | None]:
        """Return how many rows come before the first that is too long, and that one's error."""
        count, error = len(piece.rows), None
        for path, lengths in zip(piece.paths, piece.lengths.T, strict=True):
            flags, why = self.stage.too_long(path, lengths[:count])
            if flags is not False and flags.any():
                count = int(np.argmax(flags))
                error = SchemaError(f"{nest.label(path)} has {lengths[count]} steps, {why}")
        return count, error and origins.blame(error, rows.origins, count)


class _Decoded(Columns):
    """Decoded rows, with the same rows as records that are still to be decoded."""

    def __init__(self, rows: Columns, records: Block) -> None:
        super().__init__(rows.tree, rows.count, rows.origins)
        self.records = records

    def slice(self, start: int, stop: int) -> _Decoded:
        return _Decoded(super().slice(start, stop), self.records.slice(start, stop))


def _remembering(chunk: Chunk) -> Chunk:
    block = chunk.block
    if isinstance(block, Deferred) and isinstance(block.function, Decoder) and not block.serial:
        return Chunk(Deferred(block.inner, partial(_decode, block.function)), chunk.marks)
    return chunk


def _decode(decoder: Decoder, records: LoadedBlock) -> Loaded:
    rows, error = decoder(records)
    # Records may be mostly features that the schema leaves out, which a window must not hold.
    if (
        isinstance(rows, Columns)
        and isinstance(records, Records)
        and records.nbytes < 2 * rows.nbytes
    ):
        rows = _Decoded(rows, Deferred(records.slice(0, len(rows)), decoder))
    return Loaded(rows, error)


def _values_in(tree: nest.Nest, counts: Ints) -> Ints:
    """Return how many numbers, strings and bytes of strings the first so many rows hold."""
    rows = np.append(0, counts)
    before: Any = sum(_values_before(column, rows) for column in nest.leaves(tree))
    held: Ints = before[1:] - before[0]
    return held


def _values_before(column: Any, rows: Ints) -> Ints:
    if isinstance(column, Padded):
        column = column.to_ragged()
    if isinstance(column, Ragged):
        return _values_before(column.values, column.offsets[rows])
    cells = rows * math.prod(column.shape[1:])
    return cells + column.offsets[cells] if isinstance(column, Strings) else cells
