"""Stages that call a user's function with each element: map and filter."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, pairwise
from typing import Any, TypeAlias

import numpy as np

from seqfeed.arguments import hint
from seqfeed.arrays import convert, nest, origins, stacked
from seqfeed.arrays.blocks import Block, Items, Loaded, LoadedBlock
from seqfeed.arrays.shapes import array_shapes, revised, shape_at
from seqfeed.errors import SchemaError
from seqfeed.pipeline.engine import column_layouts
from seqfeed.pipeline.engine.chunks import State, Stream
from seqfeed.pipeline.engine.lazy_blocks import Deferred
from seqfeed.pipeline.engine.repeatability import repeatable
from seqfeed.pipeline.engine.run import Run, Session
from seqfeed.pipeline.engine.scheduler import Pace, load_in_order, loaded
from seqfeed.pipeline.engine.stage import OneToOne, Serve, Unary, notes, served_by
from seqfeed.workers import THREAD_PREFIX

_AT_A_TIME = 256

#: Some columns by their names, or all or none.
Names: TypeAlias = bool | Collection[Any]


class Caller:
    """Calls a user's function with an element: a tuple as several arguments, if it takes them."""

    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise TypeError(f"a function is needed, not {function!r}")
        self.function = self.__wrapped__ = function
        self._unpacks: dict[int, bool] = {}

    def __call__(self, element: Any, *more: Any) -> Any:
        try:
            if type(element) is tuple and self._takes(len(element) + len(more)):
                return self.function(*element, *more)
            return self.function(element, *more)
        except StopIteration as error:  # It would pass for the end of the data.
            raise RuntimeError("a function of the pipeline raised StopIteration") from error

    def __fingerprint__(self) -> object:
        return self.function

    def _takes(self, count: int) -> bool:
        if count not in self._unpacks:
            try:
                inspect.signature(self.function).bind(*range(count))
                self._unpacks[count] = not inspect.isbuiltin(self.function)
            except (TypeError, ValueError):
                self._unpacks[count] = False
        return self._unpacks[count]


def each(results: Iterable[Any]) -> tuple[list[Any], Exception | None]:
    """Return the results up to the first that raises, and its error."""
    done: list[Any] = []
    try:
        for result in results:
            done.append(result)
    except Exception as error:
        return done, error
    return done, None


@dataclass(frozen=True, eq=False)
class Apply(OneToOne):
    """The base of stages that change each element by a function of blocks."""

    changes_elements = True

    def function(self, run: Run) -> tuple[Callable[..., Loaded], int | None]:
        """Return the function, and its `step` as `Deferred` takes it."""
        raise NotImplementedError

    def apply(self, run: Run, block: Block) -> Block:
        return Deferred(block, *self.function(run))

    def served(self, run: Run) -> Serve | None:
        if self.draws:
            return None
        function, _ = self.function(run)
        return served_by(lambda rows: Deferred(rows, function))

    def applied(self, run: Run, state: State) -> Stream:
        """Yield the elements without loading them."""
        return super().stream(run, state)

    def stream(self, run: Run, state: State) -> Stream:
        chunks = self.applied(run, state)
        # A user's function sees every element, in order, unless most are other processes' to map.
        return chunks if run.defer or self.function(run)[1] is None else load_in_order(chunks, run)


class _Pool(ThreadPoolExecutor):
    _closed = False

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        try:
            return super().submit(fn, *args, **kwargs)
        except RuntimeError:
            if self._closed:
                raise
        # Pools stop when the main thread ends, but another thread may still be in its pass.
        future: Future[Any] = Future()
        try:
            future.set_result(fn(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future

    def close(self) -> None:
        self._closed = True
        self.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class _MapBlock:
    stage: Map
    pool: _Pool | None
    session: Session
    call: Callable[..., Any] = field(compare=False)

    def __call__(self, block: LoadedBlock, *keys: Any) -> Loaded:
        stage, shapes, rest = self.stage, block.shapes, _elements(block)
        element = next(rest)
        # Held before the call, since the function may take them out of its argument.
        held = list(nest.walk(element)) if shapes else []
        fixed = {id(x) for path, x in held if shape_at(shapes, path)}
        first: list[Any] = []
        batched, names = stage.batched, stage.names

        def call(number: int, element: Any, *key: int) -> Any:
            given = nest.leaves(element) if batched else None
            result = self.call(element, *key)
            if names:
                _require(names, result)
            if not number:
                first.append(convert.as_element(result))
            # The function may return one buffer again and again, and it runs ahead of its consumer.
            if given is None:
                return convert.detached(result) if self.pool else result  # `collect` copies too.
            passed = set(map(id, given))  # A batch's own columns are large, and are safe.
            return nest.map_leaves(
                lambda leaf: convert.as_element(leaf, copy=id(leaf) not in passed),
                convert.as_element(result),
            )

        arguments = range(len(block)), chain([element], rest), *(key.tolist() for key in keys)
        if self.pool or batched:
            done, error = each((self.pool.map if self.pool else map)(call, *arguments))
            results = Items(done)
        else:
            results, error = stacked.collect(map(call, *arguments))
        arrays = array_shapes(shapes, first[0]) if results else {}
        for path, leaf in nest.walk(first[0]) if results else ():
            named = _among(stage.fixed, path)
            if _among(stage.ragged, path) and not (named and stage.ragged is True):
                arrays[path] = None
            elif isinstance(leaf, np.ndarray) and named:
                # The pass's first result sets it, wherever blocks happen to begin.
                arrays[path] = notes(self.session, Map).setdefault((stage, path), leaf.shape)
            elif isinstance(leaf, np.ndarray) and id(leaf) in fixed:
                arrays[path] = leaf.shape
            elif path in shapes and any(leaf is x for _, x in held):
                arrays[path] = None  # A sequence has moved to where a fixed array was.
        shapes = {
            key: column_layouts.presumed(stage, s) for key, s in revised(shapes, arrays).items()
        }
        return Loaded(results.shaped(shapes), error)


def _elements(block: LoadedBlock) -> Iterator[Any]:
    """Make a block's elements a few at a time, so that their memory stays in the cache."""
    if len(block) <= _AT_A_TIME:
        return iter(block.elements())
    bounds = pairwise([*range(0, len(block), _AT_A_TIME), len(block)])
    return chain.from_iterable(block.slice(*each).elements() for each in bounds)


def _among(names: Names, path: nest.Path) -> bool:
    return names if isinstance(names, bool) else any(key in names for key in nest.names(path))


def _require(names: list[Any], result: Any) -> None:
    if isinstance(result, dict) and all(name in result for name in names):
        return
    element = convert.as_element(result)
    present = {key for path, _ in nest.walk(element) for key in nest.names(path)}
    if missing := [name for name in names if name not in present]:
        raise no_such_column(missing[0], element)


@dataclass(frozen=True, eq=False)
class Map(Apply):
    name = "map"
    call: Caller
    threads: int = field(default=1, compare=False)
    fixed: Names = False
    ragged: Names = False
    _fitted: Caller = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if (self.fixed is True and self.ragged is True) or len(set(self.names)) < len(self.names):
            raise ValueError("a column cannot be both fixed and ragged")
        # A function that elements alone do not tell enough says what to call after this source.
        fit = getattr(getattr(self.call, "function", None), "__for_source__", None)
        object.__setattr__(self, "_fitted", Caller(fit(self.source)) if fit else self.call)

    @property
    def names(self) -> list[Any]:
        """The columns that every result must have."""
        lists = (names for names in (self.fixed, self.ragged) if not isinstance(names, bool))
        return [name for names in lists for name in names]

    def caller(self, run: Run) -> Callable[..., Any]:
        """Return what is called with each element."""
        return repeatable(self._fitted, run)

    def function(self, run: Run) -> tuple[Callable[..., Loaded], int | None]:
        if self.threads == 1:
            return _MapBlock(self, None, run.session, self.caller(run)), 1
        pool = run.session.resource(
            (_Pool, self.threads), partial(_Pool, self.threads, THREAD_PREFIX)
        )
        return _MapBlock(self, pool, run.session, self.caller(run)), 4 * self.threads


def no_such_column(name: Any, tree: nest.Nest) -> SchemaError:
    """Return the error for a name that is not in the elements."""
    names = [path[-1] for path, _ in nest.walk(tree) if path]
    return SchemaError(f"there is no column {name!r}. {hint(name, names)}")


@dataclass(frozen=True, eq=False)
class Choose(Unary):
    """The base of stages that keep some elements, going by their values.

    Their state is their source's.
    """

    elementwise = True

    def test(self, run: Run, block: LoadedBlock) -> tuple[Any, Exception | None]:
        """Return a flag for each element before the first that fails, and that one's error."""
        raise NotImplementedError

    @property
    def step(self) -> int:
        """The fewest elements that are worth a call of `test`."""
        return 1

    def stream(self, run: Run, state: State) -> Stream:
        pace, run = Pace(), run.but(defer=False)
        for chunk in load_in_order(run.pull(self.source, state), run):
            if chunk.error:
                yield chunk
            block = loaded(chunk)
            for start, flags, error in pace.through(block, partial(self.test, run), self.step):
                if len(kept := np.flatnonzero(flags)):
                    part = chunk.slice(start, start + len(flags))
                    yield part if len(kept) == part.size else part.select(kept)
                if error:
                    yield run.failure(origins.blame(error, block.origins, start + len(flags)))
                run.check_halt()


@dataclass(frozen=True, eq=False)
class Filter(Choose):
    name = "filter"
    call: Caller

    def test(self, run: Run, block: LoadedBlock) -> tuple[Any, Exception | None]:
        return each(map(bool, map(repeatable(self.call, run), block.elements())))
