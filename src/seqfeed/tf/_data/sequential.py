"""Transformations that carry something from one element to the next, and so go one by one."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from seqfeed.arrays.blocks import Block
from seqfeed.pipeline.engine.chunks import State, Stream
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.scheduler import Pace, loaded
from seqfeed.pipeline.engine.stage import Unary
from seqfeed.pipeline.stages.map import each
from seqfeed.tf import nest
from seqfeed.tf._data import batches, functions, tensor_sources
from seqfeed.tf._data.blocks import block_of, each_leaf
from seqfeed.tf._data.functions import arguments
from seqfeed.tf._data.passes import Eager, iterate, replayed
from seqfeed.tf._data.plan import (
    UNKNOWN,
    Plan,
    UnseenSpec,
    common_spec,
    tracing,
    whole,
)
from seqfeed.tf._tensors.columns import batched
from seqfeed.tf._tensors.dtypes import bool_
from seqfeed.tf._tensors.sparse_tensor import SparseTensor
from seqfeed.tf._tensors.specs import SparseTensorSpec, TensorSpec, spec_of
from seqfeed.tf._tensors.tensor import Tensor
from seqfeed.tf._tracing.traced_function import Traced
from seqfeed.tf.errors import DataLossError, InvalidArgumentError


class Machine:
    """The state of one pass. `push` returns what an element gives rise to."""

    done = False

    def push(self, element: Any) -> Iterable[Any]:
        raise NotImplementedError

    def finish(self) -> Iterable[Any]:
        return ()


@dataclass(frozen=True, eq=False)
class Sequential(Unary):
    name = "sequential"
    changes_elements = True
    replays = True
    label: str
    start: Callable[[], Machine]
    spec: Any

    @property
    def joins(self) -> bool:  # type: ignore[override]
        return self.label not in ("take_while", "unique")

    def arguments(self) -> dict[str, Any]:
        return {"kind": self.label}

    def stream(self, run: Run, state: State) -> Stream:
        return replayed(self._results(run.but(defer=False)), run, state)

    def _results(self, run: Run) -> Iterator[Block | Exception]:
        machine, pace, results = self.start(), Pace(), list[Any]()

        def push(elements: list[Any], start: int, stop: int) -> tuple[list[None], Exception | None]:
            wanted = itertools.takewhile(lambda _: not machine.done, elements[start:stop])
            return each(map(results.extend, (machine.push(element) for element in wanted)))

        for chunk in run.pull(self.source, None):
            if chunk.error:
                yield chunk.error
            for *_, failure in pace.steps(partial(push, loaded(chunk).elements()), 0, chunk.size):
                if results:
                    yield block_of(results, self.spec)
                    results = []
                if failure:
                    yield failure
                if machine.done:
                    return
                run.check_halt()
        if results := list(machine.finish()):
            yield block_of(results, self.spec)


def _then(plan: Plan, label: str, start: Callable[[], Machine], spec: Any, **changes: Any) -> Plan:
    stage = Sequential(Eager(plan.stage, plan.spec), label, start, spec)
    return plan.then(stage, **{"spec": spec, "size": UNKNOWN, **changes})


class _While(Machine):
    def __init__(self, predicate: Traced) -> None:
        self._predicate = predicate

    def push(self, element: Any) -> Iterable[Any]:
        self.done = not self._predicate.run_one(arguments(element))
        return () if self.done else [element]


def take_while(plan: Plan, predicate: Any) -> Plan:
    traced = functions.scalar_runner(plan, predicate, bool_, "the predicate").traced
    return _then(plan, "take_while", partial(_While, traced), plan.spec)


class _Unique(Machine):
    def __init__(self) -> None:
        self._seen: set[Any] = set()

    def push(self, element: Any) -> Iterable[Any]:
        before = len(self._seen)
        self._seen.add((element._dims, *element._array.ravel().tolist()))
        return [element] if len(self._seen) > before else ()


def unique(plan: Plan) -> Plan:
    if not isinstance(plan.spec, TensorSpec) or plan.spec.dtype not in ("int32", "int64", "string"):
        raise TypeError(f"unique takes single tensors of int32, int64 or string, not {plan.spec}")
    return _then(plan, "unique", _Unique, plan.spec)


def _with_state(plan: Plan, initial: Any, function: Any, pick: Callable[[Any], Any]) -> Traced:
    """Trace a function of a state and an element, with a spec that covers every state."""
    spec = nest.map_structure(spec_of, initial)
    while True:
        traced = functions.trace(function, (spec, plan.spec))
        if traced.specs is None:
            return traced
        wider = common_spec([spec, pick(traced.specs)])
        if wider == spec:
            return traced
        spec = wider


def _new_state(result: Any) -> Any:
    if not isinstance(result, tuple) or len(result) != 2:
        raise TypeError("scan_func must return a pair of the new state and an element")
    return result[0]


class _Scan(Machine):
    def __init__(self, traced: Traced, initial: Any) -> None:
        self._traced, self._state = traced, initial

    def push(self, element: Any) -> Iterable[Any]:
        self._state, result = self._traced.run_one((self._state, element))
        return [result]


def scan(plan: Plan, initial_state: Any, function: Any) -> Plan:
    initial = tensor_sources.element_of(initial_state)
    traced = _with_state(plan, initial, function, _new_state)
    found = functions.result_spec(traced, plan, lambda element: (initial, element))
    spec = found if isinstance(found, UnseenSpec) else found[1]
    return _then(plan, "scan", partial(_Scan, traced, initial), spec, size=plan.size)


def reduce(plan: Plan, initial_state: Any, function: Any) -> Any:
    value = tensor_sources.element_of(initial_state)
    traced = _with_state(plan, value, function, lambda result: result)
    if tracing():
        return functions.stand_ins(traced.specs)
    with iterate(plan.stage, plan.spec) as elements:
        for element in elements:
            value = traced.run_one((value, element))
    return value


class _Sized(Machine):
    """Gathers elements into groups whose sizes follow a cycle, and makes a batch of each."""

    def __init__(self, sizes: list[int], drop: bool, make: Callable[[list[Any]], Any]) -> None:
        self._sizes, self._drop, self._make = itertools.cycle(sizes), drop, make
        self._size = next(self._sizes)
        self._held: list[Any] = []

    def push(self, element: Any) -> Iterable[Any]:
        self._held.append(element)
        if len(self._held) < self._size:
            return ()
        group, self._held, self._size = self._held, [], next(self._sizes)
        return [self._make(group)]

    def finish(self) -> Iterable[Any]:
        return [self._make(self._held)] if self._held and not self._drop else ()


def rebatch(plan: Plan, batch_size: Any, drop_remainder: Any) -> Plan:
    sizes = [whole("batch_size", size, 1) for size in np.atleast_1d(batch_size)]
    rows = batches.unbatch(plan)._replace(size=UNKNOWN)
    if len(set(sizes)) == 1:
        given = {leaf.shape[0] for leaf in nest.flatten(plan.spec) if getattr(leaf, "shape", None)}
        even = any(size is not None and size % sizes[0] == 0 for size in given)
        return batches.batch(rows, sizes[0], drop_remainder or even)

    def make(group: list[Any]) -> Any:
        columns = block_of(group, rows.spec).columns()
        return each_leaf(lambda spec, column: batched(column, spec), rows.spec, columns)

    start = partial(_Sized, sizes, bool(drop_remainder), make)
    return _then(rows, f"rebatch({sizes})", start, batches.batch_spec_of(rows.spec, None))


def sparse_batch(plan: Plan, batch_size: Any, row_shape: Any) -> Plan:
    if not isinstance(plan.spec, TensorSpec):
        raise TypeError(f"sparse_batch takes single dense tensors, not {plan.spec}")
    count = whole("batch_size", batch_size, 1)
    sizes = [None if size is None or int(size) == -1 else int(size) for size in row_shape]

    def make(group: list[Any]) -> Any:
        if misfits := [
            row.shape
            for row in group
            if row.ndim != len(sizes)
            or any(
                size is not None and own > size for own, size in zip(row._dims, sizes, strict=True)
            )
        ]:
            kind = DataLossError if misfits[0].rank == len(sizes) else InvalidArgumentError
            raise kind(f"an element of shape {misfits[0]} does not fit the row shape {sizes}")
        largest = np.max([row._dims for row in group], 0).tolist()
        shape = [most if size is None else size for size, most in zip(sizes, largest, strict=True)]
        indices = [np.argwhere(np.ones((1, *row._dims), bool)) for row in group]
        for number, own in enumerate(indices):
            own[:, 0] = number
        values = Tensor(np.concatenate([row._array.ravel() for row in group]), plan.spec.dtype)
        return SparseTensor._of(np.concatenate(indices), values, [len(group), *shape])

    spec = SparseTensorSpec([None, *sizes], plan.spec.dtype)
    size = plan.size if plan.size < 0 else -(-plan.size // count)
    return _then(
        plan, f"sparse_batch({count})", partial(_Sized, [count], False, make), spec, size=size
    )
