"""The base of stages that regroup a window of elements by the lengths of their sequences."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from seqfeed import _kernel
from seqfeed.arrays import nest, origins
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.blocks import LoadedBlock, join_loaded
from seqfeed.arrays.offsets import Ints
from seqfeed.arrays.padded import Padded
from seqfeed.arrays.padding import Padding
from seqfeed.arrays.ragged import Ragged
from seqfeed.arrays.strings import Strings
from seqfeed.errors import SchemaError, StateError
from seqfeed.pipeline.engine.chunks import Chunk, Feed, Marks, Position, State, Stream
from seqfeed.pipeline.engine.lazy_blocks import Grouped
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.scheduler import load_in_order, loaded
from seqfeed.pipeline.engine.stage import Unary
from seqfeed.pipeline.stages.collate import ColumnOptions

#: A window ends early once it holds this many numbers and bytes of strings. Saved positions depend
#: on it. It counts values because the bytes of a list's numbers depend on the lists around it.
MOST_VALUES = 1 << 25


class MeasuredRows(NamedTuple):
    """Some elements, and `lengths[element, column]` of their sequences."""

    rows: LoadedBlock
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

    def stream(self, run: Run, state: State) -> Stream:
        inner, number, done, *saved = state or (None, 0, 0)
        run = run.but(defer=False)
        supply = _Supply(self, run, inner)
        while True:
            before, pieces = supply.position, []
            for found in supply.window():
                if isinstance(found, MeasuredRows):
                    pieces.append(found)
                elif not done:  # Otherwise it came before the position that was saved.
                    yield Chunk.failed(found)
            if not pieces:
                if done:
                    raise StateError("the data ends before the position that was saved")
                return
            lengths = np.concatenate([piece.lengths for piece in pieces])
            check = [] if done and not saved else [_kernel.crc32c(offset_math.raw(lengths))]
            if done and saved != check:
                raise StateError(
                    f"the sequences before {self.name}() have other lengths than when the state "
                    "was saved. A function that draws random numbers belongs in random_map()."
                )
            rows = join_loaded([piece.rows for piece in pieces])
            window = MeasuredRows(rows, pieces[0].paths, lengths, first_version=not check)
            del pieces, found, rows
            groups = self.regroup(run, number, window)
            count = len(groups)
            del window
            if done < count:
                at = partial(_state_after, before, supply.position, number, count, check)
                yield Chunk(groups, Marks.of(count, at)).slice(done, count)
            del groups
            number, done = number + 1, 0


def _state_after(
    before: Position, after: Position, number: int, size: int, check: list[int], count: int
) -> State:
    return [before(), number, count, *check] if count < size else [after(), number + 1, 0]


class _Supply:
    """Measures a source's elements and hands them out a window at a time."""

    def __init__(self, stage: Windowed, run: Run, state: State) -> None:
        self.stage, self.run = stage, run
        self.feed = Feed(load_in_order(run.pull(stage.source, state), run), state)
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
            piece, weights = self._measured(loaded(chunk))
            count, error = self._fitting(piece)
            sums = values + np.cumsum(weights[:count])
            if count and sums[-1] >= MOST_VALUES:
                enough = 0 if values >= MOST_VALUES else int(np.searchsorted(sums, MOST_VALUES)) + 1
                left = min(left, enough + (left - enough) % unit)
            if count >= left:
                count, error = left, None
            if count:
                left, values = left - count, int(sums[count - 1])
                yield MeasuredRows(piece.rows.slice(0, count), piece.paths, piece.lengths[:count])
            if error:
                self.run.failure(error)
                yield error
            used = count + (error is not None)
            self.position = partial(chunk.marks.at, used)
            if used < chunk.size:
                self.left_over = chunk.slice(used, chunk.size)

    def _measured(self, rows: LoadedBlock) -> tuple[MeasuredRows, Ints]:
        try:
            tree = rows.columns()
            self.stage.options.check_names(tree)
            found = {p: c.lengths for p, c in nest.walk(tree) if isinstance(c, Ragged | Padded)}
            paths = sorted(found, key=repr)
            self._check(paths)
        except SchemaError as error:
            raise origins.blame(error, rows.origins, 0) from None
        weights: Any = sum(map(_value_counts, nest.leaves(tree)))
        return MeasuredRows(rows, paths, np.stack([found[path] for path in paths], axis=1)), weights

    def _check(self, paths: list[nest.Path]) -> None:
        if not paths:
            raise SchemaError(
                f"{self.stage.name}() needs a column of sequences, and these elements have none. "
                'Tokenize text first, and declare a feature of varying length as Seq("int64").'
            )
        self.paths = self.paths or paths
        if differing := set(paths) ^ set(self.paths):
            raise SchemaError(
                f"elements must have one structure, but {nest.label(min(differing, key=repr))} is "
                "a sequence in only some of them"
            )

    def _fitting(self, piece: MeasuredRows) -> tuple[int, Exception | None]:
        """Return how many rows come before the first that is too long, and that one's error."""
        count, error = len(piece.rows), None
        for path, lengths in zip(piece.paths, piece.lengths.T, strict=True):
            flags, why = self.stage.too_long(path, lengths[:count])
            if np.any(flags):
                count = int(np.argmax(flags))
                error = SchemaError(f"{nest.label(path)} has {lengths[count]} steps, {why}")
        return count, error and origins.blame(error, piece.rows.origins, count)


def _value_counts(column: Any) -> Ints:
    """Return how many numbers, strings and bytes of strings each row holds."""
    return np.diff(_values_before(column, np.arange(len(column) + 1)))


def _values_before(column: Any, rows: Ints) -> Ints:
    if isinstance(column, Padded):
        column = column.to_ragged()
    if isinstance(column, Ragged):
        return _values_before(column.values, column.offsets[rows])
    cells = rows * math.prod(column.shape[1:])
    return cells + column.offsets[cells] if isinstance(column, Strings) else cells
