"""Padded batches of rows whose lengths are alike."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from seqfeed import _kernel
from seqfeed.arrays import nest
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.blocks import Block, Columns, Loaded, LoadedBlock
from seqfeed.arrays.offsets import Ints
from seqfeed.arrays.padded import Padded
from seqfeed.arrays.ragged import Ragged
from seqfeed.arrays.strings import Strings
from seqfeed.errors import SchemaError
from seqfeed.pipeline.engine.chunks import State, Stream
from seqfeed.pipeline.engine.lazy_blocks import Grouped, Refs
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.scheduler import load_in_order
from seqfeed.pipeline.engine.seeds import Purpose, Seed
from seqfeed.pipeline.engine.stage import OneToOne, Serve, Stage
from seqfeed.pipeline.stages import content_hashes
from seqfeed.pipeline.stages.batch import as_one_batch
from seqfeed.pipeline.stages.collate import Collator
from seqfeed.pipeline.stages.map import no_such_column
from seqfeed.pipeline.stages.regroup import MeasuredRows, Windowed

_USUAL_ROWS = 64


@dataclass(frozen=True, eq=False)
class ByLength(Windowed):
    name = "batch_by_length"
    reorders = True
    keeps_records = True
    count: int | None
    max_tokens: int | None
    seed: Seed
    drop_remainder: bool
    by: Any = None

    def __post_init__(self) -> None:
        if self.count is None and self.max_tokens is None:
            raise TypeError("batch_by_length needs a size, max_tokens, or both")
        if self.drop_remainder and self.max_tokens is not None:
            raise ValueError("with max_tokens batches vary in size, so none is a remainder to drop")

    @property
    def draws(self) -> Seed:
        return self.seed

    @property
    def sized_by_value(self) -> bool:
        return self.max_tokens is not None

    def arguments(self) -> dict[str, Any]:
        sizes = {"size": self.count, "max_tokens": self.max_tokens, "window": self.window}
        rest = {"seed": self.seed, "drop_remainder": self.drop_remainder}
        return sizes | rest | self.options.given | ({} if self.by is None else {"by": self.by})

    @cached_property
    def _parted(self) -> tuple[Stage, list[OneToOne]]:
        if self.by is None:
            return self.source, []
        return _postponed(self.source, {self.by, *nest.keys_in(self.by)})

    @property
    def measured(self) -> Stage:
        return self._parted[0]

    def lengths_in(self, tree: nest.Nest) -> dict[nest.Path, Ints]:
        if self.by is None:
            return super().lengths_in(tree)
        found = {p: _lengths(p, c) for p, c in nest.walk(tree) if self.by in nest.names(p)}
        if not found:
            raise no_such_column(self.by, tree)
        return found

    def stream(self, run: Run, state: State) -> Stream:
        chunks = super().stream(run, state)
        # As if they had not been postponed, users' functions run in order, or on one rank.
        return load_in_order(chunks, run) if self._parted[1] and not run.defer else chunks

    @property
    def unit(self) -> int:
        return self.count or 1

    def too_long(self, path: nest.Path, lengths: Ints) -> tuple[Any, str]:
        if self.by is None and self.max_tokens is None:
            return super().too_long(path, lengths)
        negative, most = lengths < 0, self.max_tokens
        unfit = negative | (most is not None and self.padding(path).widths_for(lengths) > most)
        if negative.any() and negative[unfit.argmax()]:
            return unfit, "but a length cannot be negative."
        return unfit, (
            f"so that its padded width alone exceeds max_tokens={self.max_tokens}. To cut long "
            "rows, pass max_length."
        )

    def regroup(self, run: Run, number: int, window: MeasuredRows) -> Grouped:
        def permutation(purpose: Purpose, size: int) -> Ints:
            key = _kernel.draw(run.key(self.seed, purpose), number)
            return _kernel.permute(key, size, np.arange(size))

        # What is dropped is what came last. After sorting it would be the longest rows, every time.
        dropped = len(window.rows) % self.unit if self.drop_remainder else 0
        run.session.dropped += dropped
        rows = permutation(Purpose.ROWS, len(window.rows) - dropped)
        by_column = zip(window.paths, window.lengths.T, strict=True)
        each = [self.padding(path).widths_for(lengths) for path, lengths in by_column]
        # Small numbers take less of the cache, and NumPy sorts them by counting.
        small = max(map(np.max, each)) < 2**15
        widths: Any = np.array(each, np.int16 if small else np.int64).take(rows, axis=1)
        order = _sorted(widths)
        if any(stage.repeats for stage in self.source.walk()) and not window.first_version:
            # Copies are equally long, and would fill a batch. All first copies are batched first.
            copies = _earlier_copies(_hashes(window))[rows]
            order = order[np.argsort(copies[order], kind="stable")]
        bounds = self._bounds(widths.max(axis=0)[order].astype(np.int64))
        batches = permutation(Purpose.BATCHES, len(bounds) - 1)
        places, bounds = _kernel.value_positions(bounds[batches], bounds[batches + 1], len(rows))
        chosen, block = rows[order[places]], window.rows
        # Each batch's rows are copied just before they are padded, and only on its rank. In a
        # shuffle's buffer, though, a few batches would keep their whole window in memory.
        if isinstance(block, Columns) and run.access != "runs":
            picked: Block = Refs(_Rows(block), chosen)
        else:
            picked = block.take(chosen)
        for stage in self._parted[1]:
            picked = stage.apply(run.but(repeatable=run.repeatable_after), picked)
        return Grouped(picked, bounds, Collator(run.session, self.options))

    def _bounds(self, widths: Ints) -> Ints:
        """Cut rows into as few batches as the limits allow. Widths rise, or begin to anew."""
        if self.max_tokens is None:
            return np.append(np.arange(0, len(widths), self.unit), len(widths))
        if len(falls := np.flatnonzero(np.diff(widths) < 0)):
            return offset_math.joined(list(map(self._bounds, np.split(widths, falls + 1))))
        most = np.minimum(self.max_tokens // np.maximum(widths, 1), self.count or len(widths))
        # The first row of the largest batch that can end with each row. It rises strictly.
        earliest = np.arange(1, len(widths) + 1) - most
        bounds = [0]
        while bounds[-1] < len(widths):
            bounds.append(int(earliest.searchsorted(bounds[-1], "right")))
        return np.array(bounds)

    def served(self, run: Run) -> Serve:
        return as_one_batch(Collator(run.session, self.options))

    def rows(self, run: Run) -> int | None:
        rows = self.source.size(run)
        return rows - rows % self.unit if rows and self.drop_remainder else rows

    def size(self, run: Run) -> int | None:
        rows = self.rows(run) if self.max_tokens is None else None
        return None if rows is None else -(-rows // self.unit)

    @property
    def batched(self) -> bool:
        return True

    @property
    def fanout(self) -> int:
        return (self.count or _USUAL_ROWS) * self.source.fanout


class _Rows:
    """An `ElementStore` of a window's rows."""

    fragile = False

    def __init__(self, block: LoadedBlock) -> None:
        self._block, self.element_bytes = block, block.nbytes // len(block) + 1

    def load(self, numbers: Ints) -> Loaded:
        return Loaded(self._block.take(numbers))


def _postponed(stage: Stage, needed: set[Any]) -> tuple[Stage, list[OneToOne]]:
    """Return a recipe without the stages that rewrite only columns not yet needed, and those."""
    if isinstance(stage, OneToOne) and (columns := stage.rewrites) is not None:
        if needed.isdisjoint(columns):
            rest, later = _postponed(stage.source, needed)
            return rest, [*later, stage]
        needed = needed | columns
    elif (
        len(stage.inputs) != 1
        or stage.by_value
        or stage.changes_elements
        or stage.freezes
        or stage.joins
    ):
        return stage, []
    rest, later = _postponed(stage.inputs[0], needed)
    return (stage.with_inputs([rest]) if later else stage), later


def _lengths(path: nest.Path, column: Any) -> Ints:
    if isinstance(column, Ragged | Padded):
        return column.lengths
    if column.dtype.kind not in "iu" or column.size != len(column):
        held = "strings" if isinstance(column, Strings) else column.dtype
        shape = f" of shape {column.shape[1:]}" if column.ndim > 1 else ""
        raise SchemaError(
            f"by needs one integer for each element, or a sequence, but {nest.label(path)} holds "
            f"{held}{shape}. Make a column of whole lengths first."
        )
    lengths: Ints = column.reshape(-1).astype(np.int64, copy=False)
    return lengths


def _hashes(window: MeasuredRows) -> content_hashes.Hashes:
    leaves = nest.leaves(window.rows.load().block.columns())
    plain = tuple(leaf for leaf in leaves if content_hashes.can_hash(leaf))
    return content_hashes.of_elements(Columns(plain, len(window.rows)))


def _earlier_copies(hashes: content_hashes.Hashes) -> Ints:
    """Return how many equal hashes come before each.

    >>> _earlier_copies(np.array([7, 8, 7, 7, 8]))
    array([0, 0, 1, 2, 1])
    """
    order, copies = np.argsort(hashes, kind="stable"), np.empty(len(hashes), np.int64)
    copies[order] = np.arange(len(hashes)) - np.searchsorted(hashes[order], hashes[order])
    return copies


def _sorted(widths: Ints) -> Ints:
    """Return an order of the rows in which neighbours are alike in all of `widths[column, row]`.

    Rows go by their widest column, and then by how their columns differ, forwards and backwards in
    turn, so that a batch which straddles two widths has no jump in it.

    >>> widths = np.array([[1, 2, 2, 1, 3, 3], [2, 1, 2, 3, 3, 1]])
    >>> widths[:, _sorted(widths)]
    array([[1, 2, 2, 3, 3, 1],
           [2, 2, 1, 1, 3, 3]])
    """
    widest = widths.max(axis=0)
    order = np.argsort(widest, kind="stable")
    if len(widths) == 1:
        return order
    widest = widest[order]
    backwards = np.logical_xor.accumulate(np.diff(widest, prepend=widest[:1]) > 0)
    differences = (widths[0] - widths[1:]).take(order, axis=1)
    differences *= 1 - 2 * backwards.view(np.int8)
    order = order[np.lexsort((*differences, widest))]
    return order
