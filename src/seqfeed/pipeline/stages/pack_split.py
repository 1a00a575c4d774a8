"""Packing in which a document runs on into the next row."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from seqfeed.arrays import columns as column_math
from seqfeed.arrays import nest, origins
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.blocks import Columns, LoadedBlock, join_loaded
from seqfeed.arrays.offsets import Ints
from seqfeed.arrays.ragged import Ragged
from seqfeed.errors import SchemaError
from seqfeed.pipeline.engine.chunks import Chunk, Marks, Position, State, Stream
from seqfeed.pipeline.engine.lazy_blocks import Grouped
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.scheduler import load_in_order, loaded
from seqfeed.pipeline.engine.stage import Unary
from seqfeed.pipeline.stages.collate import ColumnOptions
from seqfeed.pipeline.stages.pack import Packer
from seqfeed.pipeline.stages.steps import aligned


@dataclass(frozen=True, eq=False)
class PackSplit(Unary):
    """Its state is [the source's state before a document, steps delivered from that document]."""

    name = "pack"
    changes_elements = True
    joins = True
    packs = True
    runs_on = True
    replays = True
    length: int
    options: ColumnOptions

    def __post_init__(self) -> None:
        if "max_length" in self.options.given:
            raise ValueError('overflow="split" loses no step: cut sequences with slice_steps first')

    def arguments(self) -> dict[str, Any]:
        return {"overflow": "split"} | self.options.given

    @property
    def batched(self) -> bool:
        return False

    def stream(self, run: Run, state: State) -> Stream:
        (inner, used), run = state or (None, 0), run.but(defer=False)
        before: Position = lambda: inner  # noqa: E731
        held: list[Chunk] = []  # Documents, of whose first `used` steps have been delivered.
        steps = -used
        for chunk in load_in_order(run.pull(self.source, inner), run):
            if chunk.error:
                yield chunk
                continue
            lengths = self._lengths(loaded(chunk))
            held.append(chunk if lengths.all() else chunk.select(np.flatnonzero(lengths)))
            if (steps := steps + int(lengths.sum())) >= self.length:
                documents = _joined(held)
                rows, whole, rest = self._rows(run, documents, before, used, steps // self.length)
                yield rows
                before = partial(documents.marks.slice(whole - 1, whole).at, 1) if whole else before
                held, used, steps = (
                    [documents.slice(whole, documents.size)],
                    rest,
                    steps % self.length,
                )
        if steps > 0:
            yield self._rows(run, _joined(held), before, used, 1)[0]

    def _lengths(self, block: LoadedBlock) -> Ints:
        try:
            return aligned(block.columns(), None, "Keep with select() those to pack.")[1]
        except SchemaError as error:
            raise origins.blame(error, block.origins, error.record or 0) from None

    def _rows(
        self, run: Run, documents: Chunk, before: Position, used: int, count: int
    ) -> tuple[Chunk, int, int]:
        """Return `count` rows, how many documents they use up, and the steps used of the next."""
        tree = loaded(documents).columns()
        self.options.check_names(tree)
        found, lengths = aligned(tree, None)
        firsts = offset_math.from_lengths(lengths)
        ends = np.minimum(used + self.length * np.arange(count + 1), firsts[-1])
        cuts = np.union1d(ends, firsts[(used < firsts) & (firsts < ends[-1])])
        owners = np.searchsorted(firsts, cuts[:-1], "right") - 1

        def pieces(path: nest.Path, column: Any) -> Any:
            if path not in found:
                return column_math.take_rows(column, owners)
            return Ragged.unchecked(found[path].values[used : ends[-1]], cuts - used)

        wholes = np.searchsorted(firsts, ends, "right") - 1
        at = partial(_state_after, before, documents.marks, wholes, ends - firsts[wholes])
        rows = Grouped(
            Columns(nest.map_paths(pieces, tree), len(owners)),
            np.searchsorted(cuts, ends),
            Packer(run.session, self.options),
        )
        return Chunk(rows, Marks.of(count, at)), int(wholes[-1]), int(ends[-1] - firsts[wholes[-1]])


def _joined(chunks: list[Chunk]) -> Chunk:
    marks = Marks.join([chunk.marks for chunk in chunks])
    return Chunk(join_loaded(list(map(loaded, chunks))), marks)


def _state_after(before: Position, marks: Marks, wholes: Ints, used: Ints, count: int) -> State:
    return [marks.at(int(wholes[count])) if wholes[count] else before(), int(used[count])]
