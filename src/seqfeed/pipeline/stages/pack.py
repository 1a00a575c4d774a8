"""Several sequences in one row."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from seqfeed import _kernel
from seqfeed.arrays import nest
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.blocks import Columns, Items, Loaded, LoadedBlock
from seqfeed.arrays.offsets import Ints
from seqfeed.arrays.padded import Padded
from seqfeed.arrays.padding import Padding, pad
from seqfeed.arrays.ragged import Ragged
from seqfeed.arrays.strings import Strings
from seqfeed.errors import SchemaError
from seqfeed.pipeline.engine.lazy_blocks import Grouped
from seqfeed.pipeline.engine.run import Run, Session
from seqfeed.pipeline.stages.collate import ColumnOptions
from seqfeed.pipeline.stages.regroup import MeasuredRows, Windowed


@dataclass(frozen=True, eq=False)
class Pack(Windowed):
    """Each element of a window goes into the first row that has room for all its sequences."""

    name = "pack"
    changes_elements = True
    packs = True

    def __post_init__(self) -> None:
        given = self.options.given.get("length")
        for length in given.values() if isinstance(given, dict) and given else [given or None]:
            if length is None or not 0 < length < 2**31:
                raise ValueError("pack needs a length of at least 1 that fits 31 bits")

    def arguments(self) -> dict[str, Any]:
        return {"window": self.window} | self.options.given

    def _length(self, path: nest.Path) -> int:
        if (length := self.padding(path).length) is None:
            raise SchemaError(f"{nest.label(path)} is a sequence, so pack needs a length for it")
        return length

    def _kept(self, path: nest.Path, lengths: Ints) -> Ints:
        most = self.padding(path).max_length
        return lengths if most is None else np.minimum(lengths, most)

    def too_long(self, path: nest.Path, lengths: Ints) -> tuple[Any, str]:
        length = self._length(path)
        return self._kept(path, lengths) > length, (
            f"but a packed row holds {length}. To cut long sequences, pass max_length={length}."
        )

    def regroup(self, run: Run, number: int, window: MeasuredRows) -> Grouped:
        rows, paths, lengths = window.rows.load().block, window.paths, window.lengths
        sizes = np.stack([self._kept(*each) for each in zip(paths, lengths.T, strict=True)], axis=1)
        bins = _kernel.first_fit(sizes.reshape(-1), np.array(list(map(self._length, paths))))
        # A list takes its type from its neighbours, which must not depend on how work is divided.
        columns = Columns(rows.columns(), len(rows), rows.origins)
        return Grouped(
            columns.take(np.argsort(bins, kind="stable")),
            offset_math.from_lengths(np.bincount(bins)),
            Packer(run.session, self.options),
        )

    @property
    def batched(self) -> bool:
        return False


@dataclass(frozen=True)
class Packer:
    """A `Collate` that lays each group of rows end to end."""

    session: Session
    options: ColumnOptions

    def __call__(self, rows: LoadedBlock, bounds: Ints) -> Loaded:
        try:
            return Loaded(Columns(self._packed(rows.columns(), (), bounds), len(bounds) - 1))
        except (TypeError, ValueError) as mistake:
            return Loaded(Items([]), mistake)

    def _packed(self, tree: nest.Nest, path: nest.Path, bounds: Ints) -> nest.Nest:
        if isinstance(tree, Ragged | Padded):
            return self._sequence(tree, path, bounds)
        if isinstance(tree, tuple):
            parts = [self._packed(part, (*path, i), bounds) for i, part in enumerate(tree)]
            return nest.retuple(tree, parts)
        if not isinstance(tree, dict):
            return Ragged.unchecked(tree, bounds)
        result = {}
        for key, part in tree.items():
            result[key] = packed = self._packed(part, (*path, key), bounds)
            if isinstance(part, Ragged | Padded):
                result[key] = packed.pop("values")
                for suffix, column in packed.items():
                    if (name := f"{key}_{suffix}") in tree:
                        raise SchemaError(f"pack adds a column {name!r}, but there already is one")
                    result[name] = column
        return result

    def _sequence(self, column: Ragged | Padded, path: nest.Path, bounds: Ints) -> dict[str, Any]:
        rows = column if isinstance(column, Ragged) else column.to_ragged()
        options = self.options.for_column(path, isinstance(rows.flat_values, Strings))
        assert options.length is not None
        most, length, count = options.max_length, options.length, len(bounds) - 1
        cut = 0 if most is None else int(np.count_nonzero(rows.lengths > most))
        rows = rows.truncate(most, options.keep) if most is not None and cut else rows
        offsets, lengths, steps = rows.offsets[bounds], rows.lengths, rows.values

        def laid_out(values: Any, fill: Any = None) -> Any:
            padding = Padding(length=length, fill=fill)
            return pad(Ragged.unchecked(values, offsets), padding, nest.label(path)).values

        if isinstance(steps, Ragged):  # Steps of varying width are padded with empty steps.
            inner = offset_math.from_lengths(laid_out(steps.lengths).reshape(-1))
            steps = Ragged.unchecked(steps.values, inner)
            values = Ragged.unchecked(steps, np.arange(count + 1) * length)
        else:
            values = laid_out(steps, options.fill)
        segments = np.arange(1, len(rows) + 1) - np.repeat(bounds[:-1], np.diff(bounds))
        positions = np.arange(offsets[-1]) - np.repeat(rows.offsets[:-1], lengths)
        self.session.tally(path, int(offsets[-1]), count * length, cut)
        return {
            "values": values,
            "segment_ids": laid_out(np.repeat(segments.astype(np.int32), lengths)),
            "positions": laid_out(positions.astype(np.int32)),
        }
