"""Turning rows into batches, ragged or padded."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, fields
from functools import partial
from itertools import pairwise, starmap
from typing import Any

import numpy as np

from seqfeed.arrays import columns, convert, nest, origins
from seqfeed.arrays.blocks import Columns, Items, Loaded, LoadedBlock
from seqfeed.arrays.offsets import Ints
from seqfeed.arrays.padded import Padded
from seqfeed.arrays.padding import Padding, RowTooLong, pad_batches
from seqfeed.arrays.ragged import Ragged
from seqfeed.arrays.strings import Strings
from seqfeed.errors import SchemaError, warn
from seqfeed.messages.decoding import Decoder
from seqfeed.pipeline.engine.column_layouts import confirm_batch
from seqfeed.pipeline.engine.fusion import BatchPlan, Fused, padding_of, plan_batches
from seqfeed.pipeline.engine.run import Session
from seqfeed.pipeline.engine.stage import notes
from seqfeed.pipeline.stages.map import no_such_column

_MOST_PLANS = 256  # A pass may make any number of datasets.


class ColumnOptions:
    """The fields of `Padding`, each given as one value or as a dict by column."""

    def __init__(self, pad_ids: Mapping[str, int] | None = None, /, **options: Any) -> None:
        self._pad_ids = pad_ids or {}
        defaults = {field.name: field.default for field in fields(Padding)}
        if unknown := set(options) - set(defaults):
            raise TypeError(f"there is no padding option {min(unknown)!r}")
        self.given = {
            name: _plain(value)
            for name, value in options.items()
            if value is not None and _plain(value) != defaults[name]
        }
        self.named = {
            key for value in self.given.values() if isinstance(value, dict) for key in value
        }
        self._warned = False
        self._checked: tuple[list[nest.Path], list[nest.Path]] | None = None
        self._resolved: dict[tuple[nest.Path, bool], Padding] = {}
        for key in (None, *self.named):  # Mistakes show when the pipeline is built.
            for is_text in (False, True):
                self.for_column((key,), is_text)

    def __fingerprint__(self) -> object:
        return self.given, self._pad_ids

    def for_column(self, path: nest.Path, is_text: bool) -> Padding:
        if (path, is_text) not in self._resolved:
            ids = [self._pad_ids[key] for key in nest.names(path) if key in self._pad_ids]
            chosen: dict[str, Any] = {"fill": ids[0]} if ids and not is_text else {}
            for name, value in self.given.items():
                if isinstance(value, dict):
                    if keys := [key for key in nest.names(path) if key in value]:
                        chosen[name] = value[keys[0]]
                elif name != "fill" or isinstance(value, bytes | str) == is_text:
                    chosen[name] = value
            self._resolved[path, is_text] = Padding(**chosen)
        return self._resolved[path, is_text]

    def check(self, tree: nest.Nest, paths: list[nest.Path], sequences: list[nest.Path]) -> None:
        """Make both checks, unless the previous elements had the same columns."""
        if (paths, sequences) != self._checked:
            self.check_names(tree)
            self.check_effect(sequences)
            self._checked = paths, sequences

    def check_names(self, tree: nest.Nest) -> None:
        """Raise if an option names a column that these elements lack."""
        if self.named:
            names = {key for path, _ in nest.walk(tree) for key in nest.names(path)}
            if unknown := self.named - names:
                raise no_such_column(min(unknown, key=repr), tree)

    def check_effect(self, sequences: list[nest.Path]) -> None:
        """Warn once of a width that was given for what is not a sequence."""
        if self._warned or (sequences and not self.named):
            return
        names = {key for path in sequences for key in nest.names(path)}
        for option in ("max_length", "length", "multiple", "boundaries"):
            value = self.given.get(option)
            if isinstance(value, dict):
                idle = [key for key in value if key not in names and value[key] is not None]
                cause = f"on {idle[0]!r}, which is not a sequence" if idle else None
            else:
                cause = None if value is None or sequences else "where no column is a sequence"
            if cause:
                self._warned = True
                warn(
                    f"{option} has no effect {cause}. Tokenize text before batching, and declare "
                    "a feature as sf.Seq in a schema if every record happens to have one value."
                )
                return


def _check_rank(path: nest.Path, column: Any) -> None:
    """Refuse single values among sequences, which would make an array of objects."""
    if isinstance(column, np.ndarray) and column.dtype == object and column.ndim == 1:
        known = (x for x in column if isinstance(x, np.ndarray | np.generic | bytes))
        if len({getattr(x, "ndim", 0) > 0 for x in known}) > 1:
            raise SchemaError(
                f"{nest.label(path)} is a single value in some elements and a sequence in others. "
                "If they come from several calls of read, give each the same schema."
            )


def _unpadded(column: Any) -> Any:
    """Return a column whose rows are padded batches as nested sequences."""
    holds_objects = isinstance(column, np.ndarray) and column.dtype == object
    if holds_objects and all(isinstance(row, Padded) for row in column):
        return convert.from_list([row.to_ragged() for row in column])
    return column


def _plain(value: Any) -> Any:
    """Return an option in the form that saved states record."""
    if isinstance(value, Mapping):
        return {key: _plain(value[key]) for key in sorted(value, key=repr)}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return list(value) if isinstance(value, tuple | range) else value


def _layout(tree: nest.Nest) -> Hashable:
    if not isinstance(tree, dict | tuple):
        return columns.layout(tree)
    parts = tree.items() if isinstance(tree, dict) else enumerate(tree)
    return type(tree), *((key, _layout(part)) for key, part in parts)


def _rebuilt(structure: nest.Nest, batches: list[Any]) -> Items:
    return Items([nest.rebuild(structure, batch.values()) for batch in batches])


@dataclass(frozen=True)
class Collator:
    """A `Collate` that gives `Padded` for sequences, or without `options` gives `Ragged`."""

    session: Session
    options: ColumnOptions | None = None

    def __call__(self, rows: LoadedBlock, bounds: Ints) -> Loaded:
        if not isinstance(rows, Items):
            return self._from_columns(rows, bounds)
        # A list's columns take their types from its values, so each batch must be made alone.
        batches: list[Any] = []
        for start, stop in pairwise(bounds.tolist()):
            made, error = self._from_columns(rows.slice(start, stop), np.array([0, stop - start]))
            batches += made.elements()
            if error:
                return Loaded(Items(batches), error)
        return Loaded(Items(batches))

    def batch_plan(self, function: object) -> BatchPlan | None:
        """Return how the kernel makes these batches of what a function gives, if it can."""
        if not isinstance(function, Decoder):
            return None
        return self._plan(function, function.empty_columns, function)

    def padding_job(self, rows: LoadedBlock, bounds: Ints) -> Fused | None:
        """Return the kernel's job of padding these batches, if they need that and it can."""
        if self.options is None or not isinstance(rows, Columns):
            return None
        leaves = nest.leaves(tree := rows.columns())
        kinds = set(map(type, leaves))
        if Ragged not in kinds or not kinds <= {Ragged, Strings, np.ndarray}:
            return None
        plan = self._plan(_layout(tree), rows.columns, None)
        return plan and padding_of(leaves, bounds, plan)

    def _plan(
        self, key: Hashable, tree: Callable[[], nest.Nest], decoder: Decoder | None
    ) -> BatchPlan | None:
        plans: dict[Any, BatchPlan | None] = notes(self.session, BatchPlan)
        if (key := (key, self.options)) not in plans:
            if len(plans) >= _MOST_PLANS:
                plans.clear()
            plan = plans[key] = self._new_plan(tree(), decoder)
            return plan
        return plans.get(key)

    def _new_plan(self, tree: nest.Nest, decoder: Decoder | None) -> BatchPlan | None:
        try:
            jobs = self._paddings(tree) if self.options else {}
        except (TypeError, ValueError):
            return None
        paddings = {path: (job[2], self.session.tally_of(path)) for path, job in jobs.items()}
        if type(tree) is dict and not any(isinstance(c, dict | tuple) for c in tree.values()):
            return plan_batches(decoder or tree, {path[0]: each for path, each in paddings.items()})
        finish = partial(_rebuilt, nest.map_leaves(type, tree))
        return plan_batches(dict(nest.walk(tree)), paddings, finish)

    def _paddings(self, tree: nest.Nest) -> dict[nest.Path, tuple[str, Ragged, Padding]]:
        assert self.options is not None
        jobs, leaves = {}, dict(nest.walk(tree))
        for path, column in leaves.items():
            if isinstance(column, Ragged | Padded):
                rows = column if isinstance(column, Ragged) else column.to_ragged()
                padding = self.options.for_column(path, isinstance(rows.flat_values, Strings))
                jobs[path] = nest.label(path), rows, padding
        self.options.check(tree, list(leaves), list(jobs))
        return jobs

    def _from_columns(self, rows: LoadedBlock, bounds: Ints) -> Loaded:
        try:
            tree = rows.columns()
            if isinstance(rows, Items):
                nest.map_paths(_check_rank, tree)
                tree = nest.map_leaves(_unpadded, tree) if self.options else tree
                confirm_batch(self.session, rows.shapes, tree)
            padded, count, error = (
                self._pad(tree, bounds) if self.options else ({}, len(bounds) - 1, None)
            )
        except (TypeError, ValueError) as mistake:
            return Loaded(Items([]), origins.blame(mistake, rows.origins, 0))
        edges = list(starmap(slice, pairwise(bounds[: count + 1].tolist())))

        def batches(path: nest.Path, column: Any) -> list[Any]:
            if path in padded:
                return padded[path][:count]
            if isinstance(column, np.ndarray):
                return list(map(column.__getitem__, edges))
            return [column.slice_rows(edge.start, edge.stop) for edge in edges]

        if error:
            row = int(bounds[count]) + (error.row if isinstance(error, RowTooLong) else 0)
            origins.blame(error, rows.origins, row)
        return Loaded(Items(nest.zip_leaves(nest.map_paths(batches, tree), count)), error)

    def _pad(
        self, tree: nest.Nest, bounds: Ints
    ) -> tuple[dict[nest.Path, list[Padded]], int, Exception | None]:
        jobs = self._paddings(tree)
        results = dict(zip(jobs, pad_batches(list(jobs.values()), bounds), strict=True))
        count, error = len(bounds) - 1, None
        for result in results.values():
            if len(result.batches) < count:
                count, error = len(result.batches), result.error
        for path, result in results.items():
            self.session.tally(path, *result.tally[count].tolist())
        return {path: result.batches for path, result in results.items()}, count, error
