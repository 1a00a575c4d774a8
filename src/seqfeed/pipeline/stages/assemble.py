"""The stage that makes nested elements of the flat features of records."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

from seqfeed.arrays import nest
from seqfeed.arrays.blocks import Columns, Items, Loaded, LoadedBlock
from seqfeed.arrays.sequences import Sequences
from seqfeed.errors import SchemaError
from seqfeed.messages.schema import Feature, Seq, flattened
from seqfeed.pipeline.engine.chunks import State, Stream
from seqfeed.pipeline.engine.first_failure import whole_blocks
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.stage import Stage, Wanted
from seqfeed.pipeline.stages.map import Apply, each
from seqfeed.pipeline.stages.parse import Parse


class Part(Protocol):
    """A leaf of the elements. If it cannot be read, its `schema` raises a `SchemaError`."""

    @property
    def schema(self) -> Mapping[str, Feature]: ...

    def __call__(self, stored: Mapping[str, Any]) -> Any:
        """Return its column, from those of its schema."""


@dataclass(frozen=True)
class Stored:
    """A feature as it is stored."""

    name: str
    feature: Feature

    @property
    def schema(self) -> Mapping[str, Feature]:
        return {self.name: self.feature}

    def __call__(self, stored: Mapping[str, Any]) -> Any:
        return stored[self.name]


@dataclass(frozen=True, eq=False)
class Assemble(Apply):
    """Its source parses just what its `parts` need."""

    name = "assemble"
    changes_elements = False  # As with parsing, they are what is stored.
    parts: nest.Nest
    #: Why some part cannot be read. That is no error until it is clear that the part is wanted.
    fault: str = ""
    _all_parts: nest.Nest = None  #: If it has been narrowed.

    @staticmethod
    def of(records: Stage, parts: nest.Nest) -> Assemble:
        schema: dict[str, Feature] = {}
        fault = ""
        for part in nest.leaves(parts):
            try:
                schema |= part.schema
            except SchemaError as error:
                fault = fault or error.cause
        return Assemble(Parse(records, schema), parts, fault)

    def arguments(self) -> dict[str, Any]:
        return {"parts": [path for path, _ in nest.walk(self.parts)]}

    def narrowed(self, wanted: Wanted) -> Stage:
        if not isinstance(self.parts, dict):
            return self
        paths = [path for path, _ in nest.walk(self.parts)]
        found = [{p[0] for p in paths if x in nest.names(p)} for x in wanted if x is not Sequences]
        parts = {name: part for name, part in self.parts.items() if any(name in f for f in found)}
        narrow = self._with(parts, self._all_parts or self.parts)
        stored = [] if narrow.fault else [part.schema for part in nest.leaves(parts)]
        has_steps = any(isinstance(each, Seq) for schema in stored for each in schema.values())
        # The error about a wrong name can show the right ones only if they are there.
        return narrow if found and all(found) and (has_steps or Sequences not in wanted) else self

    def widened(self) -> Stage:
        return self._with(self._all_parts, None) if self._all_parts else self

    def _with(self, parts: nest.Nest, all_parts: nest.Nest) -> Assemble:
        stage = Assemble.of(self.source.inputs[0], parts)
        return replace(stage, _all_parts=all_parts, progress=self.progress)

    def served(self, run: Run) -> None:
        return None

    def schema(self, run: Run) -> Any:
        if all(isinstance(part, Stored) for part in nest.leaves(self.parts)):
            return nest.map_leaves(lambda part: part.feature, self.parts)
        return None

    def stream(self, run: Run, state: State) -> Stream:
        self.function(run)
        return super().stream(run, state)

    def function(self, run: Run) -> tuple[Callable[..., Loaded], int | None]:
        if self.fault:
            raise SchemaError(self.fault)
        return self._batches if self.yields_batches(run) else self._rows, None

    def _tree(self, stored: Mapping[str, Any]) -> nest.Nest:
        return nest.map_leaves(lambda part: part(stored), self.parts)

    def _rows(self, block: LoadedBlock) -> Loaded:
        return whole_blocks(lambda rows: Columns(self._tree(rows.columns()), len(rows)), block)

    def _batches(self, block: LoadedBlock) -> Loaded:
        batches, error = each(map(self._tree, block.elements()))
        return Loaded(Items(batches), error)


def parsed(records: Stage, schema: Mapping[str, Any]) -> Stage:
    """Return the stages for a schema. Within a dict `a`, the key of a feature `b` is "a/b"."""
    if flattened(schema) == schema:
        return Parse(records, schema)
    return Assemble.of(records, nest.map_paths(lambda p, each: Stored("/".join(p), each), schema))
