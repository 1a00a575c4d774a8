"""Users' functions: tracing them, and the stages of map, filter and interleave."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from seqfeed.arrays import origins
from seqfeed.arrays.blocks import Loaded, LoadedBlock
from seqfeed.errors import DataError
from seqfeed.pipeline import mapping
from seqfeed.pipeline.chunks import Chunk, State, Stream
from seqfeed.pipeline.interleaving import Interleave
from seqfeed.pipeline.lazy import Function, whole_blocks
from seqfeed.pipeline.run import Run
from seqfeed.pipeline.settle import Pace, settle
from seqfeed.pipeline.stage import OneToOne, Stage
from seqfeed.tf import nest
from seqfeed.tf._core.convert import tensor
from seqfeed.tf._core.dtypes import bool_
from seqfeed.tf._core.graph import state
from seqfeed.tf._core.snapshot import Snapshot
from seqfeed.tf._core.specs import NoneTensorSpec, TensorSpec, is_dense, spec_of
from seqfeed.tf._core.tracing import Traced, _loose, as_element, symbolic_arguments
from seqfeed.tf._data.blocks import Values, columns_of, elements_of, packed, widened
from seqfeed.tf._data.passes import Eager, forgives, iterate
from seqfeed.tf._data.plan import (
    AUTOTUNE,
    UNKNOWN,
    DatasetSpec,
    Plan,
    Unbuilt,
    UnseenSpec,
    check_parallelism,
    common_spec,
    dataset,
    plan_of,
    tracing,
    whole,
)
from seqfeed.tf._io.failures import leave_trace
from seqfeed.tf._ops.calls import as_op_error
from seqfeed.tf._ops.reshaping import ensure_shape
from seqfeed.tf.errors import OpError
from seqfeed.workers import default_threads

_MOST_PEEKED = 1000  # Elements on which a function may fail before it has shown its results.
_FILTER_STEP = 256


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
    traced = Traced(function, specs)
    if any(isinstance(spec, DatasetSpec) for spec in nest.flatten(specs)):
        traced.specs = Traced(lambda: function(*stand_ins(specs)), ()).specs
        traced.reason = "takes a dataset"
    if traced.reason is not None:
        traced.function = Snapshot(function)
    return traced


def result_spec(traced: Traced, plan: Plan, given: Callable[[Any], Any] = arguments) -> Any:
    """Return the spec of a function's results. If tracing did not show it, try an element."""
    if traced.specs is not None:
        return traced.specs
    errors: list[Exception] = []
    with closing(iterate(plan.stage, plan.spec, peeks=True)) as elements:
        while len(errors) < _MOST_PEEKED:
            try:
                traced.learn(given(next(elements)))
            except StopIteration:
                break
            except Exception as error:
                errors.append(error)
            else:
                return traced.specs
    if errors:
        raise errors[0]
    return UnseenSpec()


def noted(plan: Plan, name: str, function: Any, traced: Traced) -> tuple[str, ...]:
    called = getattr(function, "__name__", type(function).__name__)
    return *plan.notes, f"{name}({called}): {traced.explain()}"


@dataclass(frozen=True, eq=False)
class Runner:
    """Runs a traced function on a block, up to the first element that fails."""

    traced: Traced
    spec: Any

    def __call__(self, block: LoadedBlock) -> Loaded:
        whole_block = self.traced.repeatable
        done, error = whole_blocks(self._lifted, block) if whole_block else self._each(block)
        if isinstance(error, OpError) and block.origins is not None:
            placed = origins.blame(DataError(error.message), block.origins, len(done))
            place = str(placed).removesuffix(error.message)
            # A parser that was given the file's own records has named the place already.
            error.message = place + error.message.replace(place, "", 1)
            error.args = (error.message,)
        return Loaded(done, error)

    def _lifted(self, block: LoadedBlock) -> LoadedBlock:
        columns = columns_of(block, self.spec)
        given = columns if type(self.spec) is tuple else (columns,)
        return Values(self.traced.run_columns(given, len(block)), len(block))

    def _each(self, block: LoadedBlock) -> Loaded:
        results, error = mapping.each(map(self._call, elements_of(block, self.spec)))
        done, misfit = packed(results, self.traced.specs)
        return Loaded(done, misfit or error)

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
    fusible: bool = False
    fused: bool = False

    def function(self, run: Run) -> tuple[Function, int | None]:
        # A pure function stays lazy, to run in one job with the decoding and padding around it.
        traced = self.runner.traced
        return self.runner, None if traced.repeatable and not traced.random else 1

    def stream(self, run: Run, state: State) -> Stream:
        if run.defer or (self.fused and forgives(run)):
            return OneToOne.stream(self, run, state)
        if self.function(run)[1] is not None:
            return self._in_order(run, state)
        chunks = super().stream(run, state)
        return settle(chunks, run) if forgives(run) else chunks

    def _in_order(self, run: Run, state: State) -> Stream:
        pace = _Pace()
        for chunk in settle(run.pull(self.source, state), run):
            if chunk.error:
                yield chunk
            start = 0
            while start < chunk.size:
                part = chunk.slice(start, min(chunk.size, start + pace.size))
                started = time.perf_counter()
                done, error = self.apply(run, part.block).load()
                pace.timed(len(done), started)
                if len(done):
                    yield Chunk(done, part.marks.slice(0, len(done)))
                if error:
                    yield run.failure(error)
                start += len(done) + (error is not None)


class _Pace(Pace):
    """Going from columns to tensors and back costs much for each block, so blocks are larger."""

    SECONDS, MOST = 0.04, 512


def mapped(plan: Plan, function: Callable[..., Any], parallel: bool) -> Plan:
    traced = trace(function, arguments(plan.spec))
    spec, notes = result_spec(traced, plan), noted(plan, "map", function, traced)
    stateless = traced.reason is not None or (traced.repeatable and not traced.random)
    stage = Map(plan.stage, Runner(traced, plan.spec), parallel or stateless)
    return plan.then(stage, spec=spec, notes=notes)


def scalar_function(function: Callable[..., Any], dtype: Any, what: str) -> Callable[..., Any]:
    """Return the function with a check that it gives a scalar of this dtype."""
    if not callable(function):
        raise TypeError(f"{what} must be a function, not {function!r}")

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
    return Runner(traced, plan.spec)


@dataclass(frozen=True, eq=False)
class Filter(mapping.Choose):
    name = "filter"
    runner: Runner

    @property
    def step(self) -> int:
        return _FILTER_STEP if self.runner.traced.repeatable else 1

    def test(self, run: Run, block: LoadedBlock) -> tuple[Any, Exception | None]:
        flags, error = self.runner(block)
        return np.asarray(columns_of(flags, self.runner.traced.specs)), error


def filtered(plan: Plan, predicate: Callable[..., Any]) -> Plan:
    runner = scalar_runner(plan, predicate, bool_, "the predicate")
    notes = noted(plan, "filter", predicate, runner.traced)
    return plan.then(Filter(plan.stage, runner), size=UNKNOWN, notes=notes)


@dataclass(frozen=True)
class _Opener:
    traced: Traced
    spec: Any

    def __call__(self, element: Any, run: Run) -> Stage:
        inner = plan_of(self.traced.run_one(arguments(element)))
        if inner.spec != self.spec:
            common_spec([inner.spec, self.spec])
        return widened(inner.stage, inner.spec, self.spec)


def cycle_for(cycle_length: Any, parallel_calls: Any) -> int:
    """Return the cycle length. Left open, it follows the number of cores, as in TensorFlow."""
    calls = check_parallelism("num_parallel_calls", parallel_calls)
    if check_parallelism("cycle_length", cycle_length) not in (None, AUTOTUNE):
        return whole("cycle_length", cycle_length)
    cores = default_threads()
    return math.ceil(0.66 * cores) if calls == AUTOTUNE else min(calls or cores, cores)


def interleaved(plan: Plan, function: Any, cycle: int, block: int, name: str) -> Plan:
    def make(*values: Any) -> Any:
        result = function(*values)
        plan_of(result)
        return result

    if not callable(function):
        raise TypeError(f"a function is needed, not {function!r}")
    traced = trace(make, arguments(plan.spec))
    tried, found = traced.specs is None, result_spec(traced, plan)
    spec = found.element_spec if isinstance(found, DatasetSpec) else found
    if tried:  # Other elements may give datasets with other sizes.
        spec = nest.map_structure(_loose, spec)
    stage = Interleave(Eager(plan.stage, plan.spec), _Opener(traced, spec), cycle, block)
    notes = noted(plan, name, function, traced)
    return plan.then(stage, spec=spec, size=UNKNOWN, notes=notes)
