"""Stages that add, keep and choose by columns: assign, select and where."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any, cast

import numpy as np

from seqfeed.arrays import convert, nest, origins
from seqfeed.arrays.blocks import Block, Items, LoadedBlock
from seqfeed.arrays.sequences import Sequences
from seqfeed.errors import DataError, SchemaError
from seqfeed.messages.decoding import Decoder
from seqfeed.messages.schema import Schema
from seqfeed.pipeline.engine.chunks import Chunk, State, Stream
from seqfeed.pipeline.engine.column_reads import columns_read, paths_read
from seqfeed.pipeline.engine.lazy_blocks import Deferred
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.scheduler import load_in_order, loaded
from seqfeed.pipeline.engine.stage import Stage, Wanted
from seqfeed.pipeline.stages.column_function import (
    ColumnFunction,
    Table,
    by_columns,
    column,
    refuse_batches,
    row_count,
    thread_safe,
    without,
)
from seqfeed.pipeline.stages.known_positions import Chosen
from seqfeed.pipeline.stages.map import Choose


class _Given(dict[Any, Any]):
    """The columns as a user's function gets them."""

    def __missing__(self, name: Any) -> Any:
        try:
            return column(self, name)
        except SchemaError as error:
            raise _NoColumn(error.cause) from None


class _NoColumn(SchemaError, KeyError):
    pass


def called(function: Callable[[Table], Any], columns: Table, purpose: str) -> Any:
    """Return what a user's function makes of the columns: a column with as many rows, or a dict."""
    try:
        result = function(_Given(columns))
    except DataError as error:
        error.cause = f"in the function {purpose}, {error.cause}"
        raise
    except StopIteration as error:  # It would pass for the end of the data.
        raise RuntimeError(f"the function {purpose} raised StopIteration") from error
    count = row_count(columns)

    if isinstance(result, Sequences) and len(result) == count:
        return result

    def checked(leaf: Any) -> Any:
        is_column = isinstance(leaf, list) or getattr(leaf, "ndim", 0) > 0
        if is_column and len(leaf := convert.as_column(leaf)) == count:
            return leaf
        found = f"{len(leaf)} rows" if is_column else f"a single {type(leaf).__name__}"
        raise SchemaError(f"the function {purpose} returned {found} for {count} rows")

    return nest.map_leaves(checked, result)


@dataclass(frozen=True, eq=False)
class Assign(ColumnFunction):
    name = "assign"
    makers: Mapping[str, Callable[[Table], Any]]

    @property
    def functions(self) -> list[Callable[..., Any]]:
        return list(self.makers.values())

    def arguments(self) -> dict[str, Any]:
        return {"columns": list(self.makers)}

    @property
    def touches(self) -> tuple[nest.Path, ...] | None:
        read = paths_read(self.functions)
        return None if read is None else (*read, *((name,) for name in self.makers))

    def needs(self, wanted: Wanted) -> Wanted | None:
        for name, function in reversed(list(self.makers.items())):
            if (read := columns_read([function])) is None:
                return None
            wanted = (*without(wanted, [name]), *read)
        return wanted

    def change(self, columns: Table, /, *_: Any) -> Table:
        columns = dict(columns)
        for name, function in self.makers.items():
            result = called(function, columns, f"for {name!r}")
            # Delivered arrays are writable, and a function may return one that it keeps.
            kept = isinstance(result, np.ndarray) and not result.flags.writeable
            columns[name] = result.copy() if kept else result
        return columns


@dataclass(frozen=True, eq=False)
class Select(ColumnFunction):
    name = "select"
    names: tuple[Any, ...]

    @property
    def touches(self) -> tuple[nest.Path, ...] | None:
        return ()

    def needs(self, wanted: Wanted) -> Wanted:
        return self.names

    def widened(self) -> Stage:
        return self

    def schema(self, run: Run) -> Schema | None:
        schema = self.source.schema(run)
        return schema and _selected(schema, self.names)

    def apply(self, run: Run, block: Block) -> Block:
        decoder = block.function if isinstance(block, Deferred) else None
        done = isinstance(decoder, Decoder) and tuple(decoder.schema) == self.names
        return block if done else super().apply(run, block)

    def change(self, columns: Table, /, *_: Any) -> Table:
        return _selected(columns, self.names)

    def serve(self, columns: Table) -> Table:
        return _selected(columns, [n for n in self.names if n in columns or not self._is_drawn(n)])

    def _is_drawn(self, name: Any) -> bool:
        return any(name in stage.adds for stage in self.source.walk())


def _selected(columns: Mapping[Any, Any], names: Iterable[Any]) -> Table:
    """Return these columns. A nested one stays within its dicts."""
    kept: Table = {}
    for name in names:
        if name in columns:
            kept[name] = columns[name]
            continue
        if not (paths := [path for path, _ in nest.walk(columns) if name in nest.names(path)]):
            column(columns, name)
        for path in paths:
            kept = _with_leaf(kept, columns, path)
    return kept


def _with_leaf(kept: Table, whole: Mapping[Any, Any], path: nest.Path) -> Table:
    key, part = path[0], whole[path[0]]
    if isinstance(part, dict):  # A tuple stays whole, since its parts go by position.
        part = _with_leaf(kept.get(key, {}), part, path[1:])
    return kept | {key: part}


@dataclass(frozen=True, eq=False)
class Where(Choose):
    name = "where"
    predicate: Callable[[Table], Any]

    def __post_init__(self) -> None:
        refuse_batches(self)

    @property
    def step(self) -> int:
        return 1 << 16

    @property
    def touches(self) -> tuple[nest.Path, ...] | None:
        return paths_read([self.predicate])

    def needs(self, wanted: Wanted) -> Wanted | None:
        read = columns_read([self.predicate])
        return None if read is None else (*wanted, *read)

    def indexed(self, by_value: bool) -> Stage:
        return Chosen.of(self, by_value)

    def _flags(self, columns: Table) -> Table:
        flags = called(self.predicate, columns, "of where()")
        if not isinstance(flags, np.ndarray) or flags.ndim != 1 or flags.dtype != bool:
            advice = " For steps, use filter_steps, or np.any(..., axis=1)."
            raise SchemaError(
                "the function of where() must return one boolean for each row."
                + advice * isinstance(flags, Sequences)
            )
        return {"flags": flags}

    def test(self, run: Run, block: LoadedBlock) -> tuple[Any, Exception | None]:
        done, error = by_columns(self, self._flags, run.session, block)
        return done.columns()["flags"] if len(done) else np.empty(0, bool), error

    def stream(self, run: Run, state: State) -> Stream:
        if not thread_safe([self.predicate]):
            yield from super().stream(run, state)
            return
        run, read = run.but(defer=False), self.needs(())
        for decoder, group in groupby(run.pull(self.source, state), partial(_put_off, read)):
            chunks: Iterable[Chunk] = group
            decoders = None
            if decoder and read:
                decoders = Decoder({name: decoder.schema[name] for name in read}), decoder
                chunks = (Chunk(cast(Deferred, c.block).inner, c.marks) for c in group)
            chunks = load_in_order(chunks, run)
            jobs = ((partial(self._kept, run, c, decoders), _weight(c)) for c in chunks)
            with closing(run.session.workers.ordered(jobs)) as results:
                for parts in results:
                    for part in parts:
                        yield run.failure(part) if isinstance(part, Exception) else part

    def _kept(
        self, run: Run, chunk: Chunk, decoders: tuple[Decoder, Decoder] | None
    ) -> list[Chunk | Exception]:
        """`decoders` are those of the function's columns and of all, if the chunk holds records."""
        parts: list[Chunk | Exception] = [chunk] if chunk.error else []
        while chunk.size:
            block = loaded(chunk)
            rows, unreadable = decoders[0](block) if decoders else (block, None)
            flags, error = self.test(run, rows) if len(rows) else ((), None)
            if len(kept := np.flatnonzero(flags)):
                part = chunk if len(kept) == chunk.size else chunk.select(kept)
                parts.append(
                    part._replace(block=Deferred(part.block, decoders[1])) if decoders else part
                )
            if not (error := error or unreadable):
                break
            parts.append(origins.blame(error, block.origins, len(flags)))
            if not run.session.recover:
                break
            chunk = chunk.slice(len(flags) + 1, chunk.size)
        return parts


def _put_off(read: Wanted | None, chunk: Chunk) -> Decoder | None:
    """Return a chunk's decoder if its rows can be chosen as records, which copies nothing."""
    block = chunk.block
    decoder = block.function if isinstance(block, Deferred) and not block.fragile else None
    return (
        decoder if isinstance(decoder, Decoder) and read and {*read} <= {*decoder.schema} else None
    )


def _weight(chunk: Chunk) -> int:
    return 0 if isinstance(chunk.block, Items) else chunk.block.nbytes
