"""Users' functions: tracing them, and the stages of map and filter."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial, wraps
from operator import itemgetter
from typing import Any

import numpy as np

from seqfeed.arrays import origins
from seqfeed.arrays.blocks import Columns, Loaded, LoadedBlock
from seqfeed.errors import DataError
from seqfeed.pipeline.engine.chunks import Chunk, State, Stream
from seqfeed.pipeline.engine.first_failure import whole_blocks
from seqfeed.pipeline.engine.fusion import BatchPlan
from seqfeed.pipeline.engine.lazy_blocks import Function
from seqfeed.pipeline.engine.repeatability import repeatable
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.scheduler import Pace, load_in_order, loaded
from seqfeed.pipeline.engine.stage import Stage
from seqfeed.pipeline.stages import map as mapping
from seqfeed.tf import nest
from seqfeed.tf._data.blocks import Rearrange, SpecColumns, columns_of, elements_of, packed
from seqfeed.tf._data.drawing import DRAWS, Drawing, Seeds
from seqfeed.tf._data.parsed_batches import plan_parsing
from seqfeed.tf._data.passes import forgives, iterate
from seqfeed.tf._data.plan import (
    UNKNOWN,
    DatasetSpec,
    Plan,
    Unbuilt,
    UnseenSpec,
    dataset,
    tracing,
)
from seqfeed.tf._io.failures import leave_trace
from seqfeed.tf._ops.calls import as_op_error
from seqfeed.tf._ops.reshaping import ensure_shape
from seqfeed.tf._tensors.chance import Chance, using, watching
from seqfeed.tf._tensors.convert import tensor
from seqfeed.tf._tensors.dtypes import bool_
from seqfeed.tf._tensors.graph import state
from seqfeed.tf._tensors.specs import NoneTensorSpec, TensorSpec, is_dense, spec_of
from seqfeed.tf._tracing.results import as_element, symbolic_arguments
from seqfeed.tf._tracing.snapshot import Snapshot
from seqfeed.tf._tracing.traced_function import Traced
from seqfeed.tf.errors import OpError

_MOST_PEEKED = 1000  # Elements on which a function may fail before it has shown its results.
_FILTER_STEP = 256
_FLAG = TensorSpec([], bool_)


def arguments(element: Any) -> tuple[Any, ...]:
    """Return an element, or its spec or columns, as the arguments that a function is given."""
    return element if type(element) is tuple else (element,)


def stand_ins(specs: Any) -> Any:
    """Return values without content for the graph that is being traced."""
    assert state.graph is not None

    def stand_in(spec: Any) -> Any:
        if isinstance(spec, DatasetSpec):
            return dataset(Plan(Unbuilt(), spec.element_spec))
        if isinstance(spec, UnseenSpec):
            leave_trace("takes an element of unknown type")
        return symbolic_arguments(state.graph, spec)[1]  # type: ignore[arg-type]

    return nest.map_structure(stand_in, specs)


def trace(function: Callable[..., Any], specs: tuple[Any, ...]) -> Traced:
    """Trace a function whose arguments may hold datasets, perhaps within another trace."""
    if not callable(function):
        raise TypeError(f"a function is needed, not {function!r}")
    specs = nest.map_structure(lambda s: TensorSpec(s.shape, s.dtype) if is_dense(s) else s, specs)
    if tracing():  # Only the specs are wanted, and the function may use the outer trace's values.
        traced = Traced(function, (UnseenSpec(),))
        traced.specs = nest.map_structure(spec_of, as_element(function(*stand_ins(specs))))
        return traced
    with watching() as facts:
        traced = Traced(function, specs)
        if any(isinstance(spec, DatasetSpec) for spec in nest.flatten(specs)):
            traced.specs = Traced(lambda: function(*stand_ins(specs)), ()).specs
            traced.reason = "takes a dataset"
    traced.facts, traced.snapshot = facts, Snapshot(function, light=traced.reason is None)
    if traced.reason is not None:
        traced.function = traced.snapshot
    if traced.snapshot.draws and not traced.repeatable and not facts & DRAWS:
        facts.add("unseeded")
    return traced


def result_spec(traced: Traced, plan: Plan, given: Callable[[Any], Any] = arguments) -> Any:
    """Return the spec of a function's results. If tracing did not show it, try an element."""
    if traced.specs is not None:
        return traced.specs
    errors: list[Exception] = []
    with closing(iterate(plan.stage, plan.spec, peeks=True)) as elements:
        while len(errors) < _MOST_PEEKED:
            try:
                element = given(next(elements))
                with watching() as facts:
                    traced.learn(element)
                traced.facts |= facts
            except StopIteration:
                break
            except Exception as error:
                errors.append(error)
            else:
                return traced.specs
    if errors:
        raise errors[0]
    return UnseenSpec()


def noted(plan: Plan, name: str, function: Any, traced: Traced, how: str = "") -> tuple[str, ...]:
    called = getattr(function, "__name__", type(function).__name__)
    return *plan.notes, f"{name}({called}): {how or traced.explain()}"


class Watch:
    """Makes a call of a user's function, in the form that `repeatable` can check."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.__wrapped__ = inspect.unwrap(function)

    def __call__(self, call: Callable[[], Any]) -> Any:
        return call()


@dataclass(frozen=True)
class Runner:
    """Runs a traced function on a block, up to the first element that fails."""

    traced: Traced
    spec: Any = field(compare=False)
    watch: Callable[..., Any] = field(compare=False)
    checked: bool = False
    salt: int = 0

    @staticmethod
    def of(traced: Traced, spec: Any) -> Runner:
        return Runner(traced, spec, Watch(traced.snapshot.original if traced.snapshot else len))

    def __fingerprint__(self) -> object:
        return self.traced

    def within(self, run: Run, salt: int = 0) -> Runner:
        return Runner(self.traced, self.spec, repeatable(self.watch, run), run.repeatable, salt)

    def __call__(self, block: LoadedBlock, keys: Any = None) -> Loaded:
        if not self.traced.repeatable:
            done, error = self._each(block, keys)
        elif keys is None:
            done, error = using(None, whole_blocks, self._lifted, block)
        else:
            rows = Columns(np.arange(len(block)), len(block))
            done, error = whole_blocks(partial(self._keyed, block, keys), rows)
        if isinstance(error, OpError) and block.origins is not None:
            origins.blame(placed := DataError(""), block.origins, len(done))
            # A parser that was given the file's own records has named the place already.
            if placed.place not in ("", getattr(error.__cause__, "place", "")):
                error.message = f"{placed.place}: {error.message}"
                error.args = (error.message,)
        return Loaded(done, error)

    def batch_plan(self, collate: object) -> BatchPlan | None:
        return plan_parsing(self.traced)

    def beside(self, source: Stage, run: Run) -> Iterator[tuple[LoadedBlock, Any] | Exception]:
        """Yield a stage's blocks with the column of their results, and each error in its place."""
        runner = self.within(run)
        for chunk in load_in_order(run.pull(source, None), run):
            if chunk.error:
                yield chunk.error
            block = loaded(chunk)
            while len(block):
                found, error = runner(block)
                if len(found):
                    yield block.slice(0, len(found)), columns_of(found, self.traced.specs)
                if error:
                    yield error
                block = block.slice(len(found) + (error is not None), len(block))

    def _lifted(self, block: LoadedBlock) -> LoadedBlock:
        columns = columns_of(block, self.spec)
        given = columns if type(self.spec) is tuple else (columns,)
        return SpecColumns(self.traced.run_columns(given, len(block)), len(block))

    def _keyed(self, block: LoadedBlock, keys: Any, rows: LoadedBlock) -> LoadedBlock:
        start, stop = int(rows.columns()[0]), int(rows.columns()[-1]) + 1
        chance = Chance(keys[start:stop], lambda: self.salt)
        return using(chance, self._lifted, block.slice(start, stop))

    def _each(self, block: LoadedBlock, keys: Any) -> Loaded:
        elements = elements_of(block, self.spec)
        if keys is None and not self.checked:
            calls: Iterator[Any] = map(self._call, elements)
        else:
            own = [None] * len(elements) if keys is None else keys[:, None]
            calls = (
                self.watch(partial(self._anew, *pair)) for pair in zip(elements, own, strict=True)
            )
        results, error = using(None, mapping.each, calls)
        done, misfit = packed(results, self.traced.specs)
        return Loaded(done, misfit or error)

    def _anew(self, element: Any, key: Any) -> Any:
        chance = None if key is None else Chance(key, lambda: self.salt)
        return using(chance, self._call, as_element((element,))[0] if self.checked else element)

    def _call(self, element: Any) -> Any:
        try:
            return self.traced.learn(element if type(element) is tuple else (element,))
        except StopIteration as error:  # It would pass for the end of the block.
            raise as_op_error(error) from error


@dataclass(frozen=True, eq=False)
class Map(mapping.Apply):
    name = "map"
    runner: Runner
    #: TensorFlow would run it as one operation with a `batch` that follows, and whether one does.
    #: An element's error then costs its whole batch, not only the rows before it.
    fusible: bool = field(default=False, compare=False)
    fused: bool = field(default=False, compare=False)

    def function(self, run: Run) -> tuple[Function, int | None]:
        # A pure function stays lazy, to run in one job with the decoding and padding around it.
        return self.runner.within(run), None if self.runner.traced.repeatable else 1

    def stream(self, run: Run, state: State) -> Stream:
        if run.defer or (self.fused and forgives(run)):
            return self.applied(run, state)
        if not self.runner.traced.repeatable and not self.draws:
            return self._in_order(run, state)
        chunks = super().stream(run, state)
        return load_in_order(chunks, run) if forgives(run) else chunks

    def applied(self, run: Run, state: State) -> Stream:
        for chunk in super().applied(run, state):
            start = 0
            while (rows := self.runner.traced.best_rows) and chunk.size - start > 1.5 * rows:
                yield chunk.slice(start, start := start + rows)
            yield chunk.slice(start, chunk.size)

    def _in_order(self, run: Run, state: State) -> Stream:
        pace = _Pace()
        for chunk in load_in_order(run.pull(self.source, state), run):
            if chunk.error:
                yield chunk
            for start, done, error in pace.through(
                chunk.block, lambda b: self.apply(run, b).load()
            ):
                if len(done):
                    yield Chunk(done, chunk.marks.slice(start, start + len(done)))
                if error:
                    yield run.failure(error)


@dataclass(frozen=True, eq=False)
class RandomMap(Drawing, Map):
    def function(self, run: Run) -> tuple[Function, int | None]:
        return self.runner.within(run, self.salt(run)), super().function(run)[1]


class _Pace(Pace):
    """Going from columns to tensors and back costs much for each block, so blocks are larger."""

    SECONDS, MOST = 0.04, 512


def mapped(plan: Plan, function: Callable[..., Any], parallel: bool) -> Plan:
    traced = trace(function, arguments(plan.spec))
    spec, notes = result_spec(traced, plan), noted(plan, "map", function, traced)
    stateless = traced.reason is not None or (traced.repeatable and not traced.random)
    given = plan.stage, Runner.of(traced, plan.spec), parallel or stateless
    if not traced.facts & DRAWS:
        return plan.then(Map(*given), spec=spec, notes=notes)
    seeds = Seeds.of(function, traced.facts)
    return plan.then(RandomMap(*given, seed=seeds.shared, own=seeds.own), spec=spec, notes=notes)


def scalar_function(function: Callable[..., Any], dtype: Any, what: str) -> Callable[..., Any]:
    """Return the function with a check that it gives a scalar of this dtype."""
    if not callable(function):
        raise TypeError(f"{what} must be a function, not {function!r}")

    @wraps(function, updated=())
    def checked(*values: Any) -> Any:
        result = as_element((function(*values),), (TensorSpec([], dtype),))[0]
        spec = NoneTensorSpec() if nest.is_nested(result) else spec_of(result)
        if not TensorSpec([], dtype).is_compatible_with(spec):
            raise ValueError(f"{what} must return a scalar of {dtype.name}, not {result!r}")
        return result if result._dims == () else ensure_shape(tensor(result), [])

    return checked


def scalar_runner(plan: Plan, function: Callable[..., Any], dtype: Any, what: str) -> Runner:
    traced = trace(scalar_function(function, dtype, what), arguments(plan.spec))
    traced.specs = TensorSpec([], dtype)
    return Runner.of(traced, plan.spec)


@dataclass(frozen=True, eq=False)
class Filter(mapping.Choose):
    name = "filter"
    runner: Runner

    @property
    def step(self) -> int:
        return _FILTER_STEP if self.runner.traced.repeatable else 1

    def test(self, run: Run, block: LoadedBlock) -> tuple[Any, Exception | None]:
        flags, error = self.runner.within(run)(block)
        return np.asarray(columns_of(flags, self.runner.traced.specs)), error


@dataclass(frozen=True, eq=False)
class _Flag(RandomMap):
    """Pairs each element with what a predicate that draws says of it."""

    name = ""

    def function(self, run: Run) -> tuple[Function, int | None]:
        runner, step = super().function(run)
        return partial(self._paired, runner), step

    def _paired(self, runner: Any, block: LoadedBlock, keys: Any) -> Loaded:
        flags, error = runner(block, keys)
        if not (count := len(flags)):
            return Loaded(flags, error)
        values = columns_of(block.slice(0, count), self.runner.spec)
        return Loaded(SpecColumns((values, columns_of(flags, _FLAG)), count), error)


@dataclass(frozen=True, eq=False)
class _Flagged(Filter):
    seeds: Seeds

    def test(self, run: Run, block: LoadedBlock) -> tuple[Any, Exception | None]:
        return columns_of(block, (self.runner.spec, _FLAG))[1], None


def filtered(plan: Plan, predicate: Callable[..., Any]) -> Plan:
    runner = scalar_runner(plan, predicate, bool_, "the predicate")
    stage: Stage = Filter(plan.stage, runner)
    if runner.traced.facts & DRAWS:
        seeds = Seeds.of(predicate, runner.traced.facts)
        stage = _Flagged(_Flag(plan.stage, runner, seed=seeds.shared, own=seeds.own), runner, seeds)
        stage = Rearrange(stage, (plan.spec, _FLAG), itemgetter(0))
    return plan.then(stage, size=UNKNOWN, notes=noted(plan, "filter", predicate, runner.traced))
