"""Datasets from tensors, ranges and generators."""

from __future__ import annotations

import itertools
import reprlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import wraps
from typing import Any

import numpy as np

from seqfeed import _kernel
from seqfeed.arrays import nest as native_nest
from seqfeed.arrays.blocks import Block, Columns, Loaded, LoadedBlock
from seqfeed.arrays.offsets import Ints
from seqfeed.pipeline.engine.chunks import State, Stream
from seqfeed.pipeline.engine.lazy_blocks import Function
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.scheduler import Pace
from seqfeed.pipeline.engine.seeds import Purpose, Seed
from seqfeed.pipeline.engine.stage import Stage, by_position
from seqfeed.pipeline.stages.map import Apply
from seqfeed.pipeline.stages.memory_sources import BlockStore, Generated, Restarts, Slices
from seqfeed.tf import nest
from seqfeed.tf._data.blocks import SpecColumns, block_of, each_leaf, packed
from seqfeed.tf._data.passes import Pass, Turns
from seqfeed.tf._data.plan import (
    INFINITE,
    DatasetSpec,
    Plan,
    Unbuilt,
    common_spec,
    seed_for,
    tracing,
    whole,
)
from seqfeed.tf._ops.calls import as_op_error
from seqfeed.tf._tensors.columns import column_of, unbatched
from seqfeed.tf._tensors.convert import tensor
from seqfeed.tf._tensors.dtypes import as_dtype, int64
from seqfeed.tf._tensors.specs import TensorSpec, TypeSpec, is_dense, spec_of
from seqfeed.tf._tensors.tensor import Tensor, Value
from seqfeed.tf._tracing.results import as_element
from seqfeed.tf._tracing.snapshot import unfixed
from seqfeed.tf.errors import InvalidArgumentError, ShapeError

_LARGEST = 2**63 - 1


def element_of(value: Any) -> Any:
    """Return Python values as tensors. Dicts and tuples are structure, and a list is a tensor."""
    return as_element((value,))[0]


def of_elements(elements: list[Any], spec: Any) -> Plan:
    return Plan(Slices(BlockStore(block_of(elements, spec))), spec, len(elements))


def from_tensors(tensors: Any) -> Plan:
    element = element_of(tensors)
    spec = nest.map_structure(spec_of, element)
    return Plan(Unbuilt(), spec) if tracing() else of_elements([element], spec)


class _Datasets:
    """A list of datasets, to be sliced like a vector."""

    def __init__(self, datasets: list[Any]) -> None:
        self.datasets = datasets
        self._dims = (len(datasets),)
        self._type_spec = DatasetSpec(common_spec([each.element_spec for each in datasets]))


def _with_datasets(value: Any) -> Any:
    if isinstance(value, Mapping):
        return nest._like(value, {key: _with_datasets(inner) for key, inner in value.items()})
    if isinstance(value, tuple):
        return nest._like(value, list(map(_with_datasets, value)))
    is_list = isinstance(value, list) and value and hasattr(value[0], "element_spec")
    return _Datasets(value) if is_list else value


def from_tensor_slices(tensors: Any) -> Plan:
    element = element_of(_with_datasets(tensors))
    leaves = [leaf for leaf in nest.flatten(element) if leaf is not None]
    if not leaves:
        raise ValueError("there are no tensors to slice")
    spec = nest.map_structure(
        lambda x: x._type_spec if isinstance(x, _Datasets) else spec_of(x)._unbatch(), element
    )
    if tracing():
        return Plan(Unbuilt(), spec)
    count, *others = sizes = list(dict.fromkeys(leaf._dims[0] for leaf in leaves))
    if others:
        raise ValueError(f"the components must have one number of rows, but have {sizes}")

    def column(row: Any, value: Any) -> Any:
        if isinstance(value, Value):
            return unbatched(value, row)
        return column_of([None] * count if value is None else value.datasets, row)

    return Plan(
        Slices(BlockStore(SpecColumns(each_leaf(column, spec, element), count))), spec, count
    )


@dataclass(frozen=True, eq=False)
class Range(Stage):
    name = "range"
    in_memory = True
    start: int
    step: int
    count: int
    dtype: str

    def arguments(self) -> dict[str, Any]:
        return {"start": self.start, "step": self.step, "count": self.count}

    def stream(self, run: Run, state: State) -> Stream:
        return by_position(self, run, state)

    def size(self, run: Run) -> int:
        return self.count

    @property
    def addressable(self) -> bool:
        return True

    def fetch(self, run: Run, positions: Ints) -> Block:
        return Columns((self.start + self.step * positions).astype(self.dtype), len(positions))


def ranged(arguments: tuple[Any, ...], output_type: Any) -> Plan:
    if not 1 <= len(arguments) <= 3:
        raise ValueError(f"range takes a stop, or a start, a stop and a step, not {arguments}")
    numbers, dtype = [whole("an argument of range", x) for x in arguments], as_dtype(output_type)
    if numbers[2:] == [0]:
        raise ShapeError("the step of a range must not be 0")
    span = range(*numbers)
    count = min(_LARGEST, max(0, -((span.start - span.stop) // span.step)))
    return Plan(Range(span.start, span.step, count, dtype.name), TensorSpec([], dtype), count)


def counter(start: Any, step: Any, dtype: Any) -> Plan:
    kind = as_dtype(dtype)
    stage = Range(whole("start", start), whole("step", step), _LARGEST, kind.name)
    return Plan(stage, TensorSpec([], kind), INFINITE)


@dataclass(frozen=True, eq=False)
class _Random(Range):
    name = "random"
    seed: Seed
    changes: bool
    _turns: Turns = field(default_factory=Turns)

    @property
    def draws(self) -> Seed:
        return self.seed

    def stream(self, run: Run, state: State) -> Stream:
        return super().stream(self._turns.next(run, self.seed, self.changes), state)

    def fetch(self, run: Run, positions: Ints) -> Block:
        draws = _kernel.draw_each(run.key(self.seed, Purpose.NUMBERS), positions)
        return Columns((draws >> np.uint64(32)).astype(np.int64), len(positions))


def random_numbers(seed: Any, changes: bool) -> Plan:
    stage = _Random(0, 1, _LARGEST, "int64", seed_for(seed), changes)
    return Plan(stage, TensorSpec([], int64), INFINITE)


@dataclass(frozen=True, eq=False)
class _Generator(Generated):
    """Its elements are eager values, or the errors in their place."""

    origin: Any = None  #: The user's function, with its arguments and the spec.
    _begun: list[Iterator[Any]] = field(default_factory=list)

    def facts(self) -> object:
        return self.origin

    def stream(self, run: Run, state: State) -> Stream:
        if not (isinstance(run, Pass) and run.peeks):
            return super().stream(run, state)
        values, kept = itertools.tee(self.function())  # The user's may be good for one pass.
        self._begun.append(kept)
        return Generated(lambda: values, self.convert).stream(run, state)


@dataclass(frozen=True, eq=False)
class _Pack(Apply):
    spec: Any

    def function(self, run: Run) -> tuple[Function, int | None]:
        return self._pack, Pace.MOST

    def _pack(self, block: LoadedBlock) -> Loaded:
        items = block.elements()
        good = list(itertools.takewhile(lambda item: not isinstance(item, Exception), items))
        done, error = packed(good, self.spec)
        return Loaded(done, error or (items[len(good)] if len(good) < len(items) else None))


def _fitted(spec: Any, value: Any, by_numpy: bool) -> Any:
    """Return what a generator yielded as eager values of this spec."""
    if isinstance(spec, dict):
        if not isinstance(value, Mapping) or value.keys() != spec.keys():
            raise TypeError(f"expected a dict of {list(spec)}, not {reprlib.repr(value)}")
        return {key: _fitted(inner, value[key], by_numpy) for key, inner in spec.items()}
    if isinstance(spec, tuple):
        if not isinstance(value, tuple) or len(value) != len(spec):
            raise TypeError(f"expected a tuple of {len(spec)}, not {reprlib.repr(value)}")
        return tuple(_fitted(s, v, by_numpy) for s, v in zip(spec, value, strict=True))
    if is_dense(spec):
        if by_numpy and spec.dtype.kind != "O":
            value = Tensor(np.array(value, spec.dtype.numpy), spec.dtype)
        else:
            value = tensor(value, spec.dtype)
        sizes = spec.shape._dims
        if sizes == value._value.shape or (sizes == (None,) and value._value.ndim == 1):
            return value
    if not spec.is_compatible_with(value):
        raise TypeError(f"the generator should yield {spec}, but yielded {spec_of(value)}")
    return value


def from_generator(
    generator: Callable[..., Any], types: Any, shapes: Any, args: Any, signature: Any
) -> Plan:
    if not callable(generator):
        raise TypeError("pass the function that makes the generator, so that it can be run again")
    if signature is not None and (types is not None or shapes is not None):
        raise TypeError("give either output_signature, or output_types and output_shapes")
    if signature is None and types is None:
        raise TypeError("from_generator needs an output_signature")
    spec = signature
    if spec is None:
        shapes = each_leaf(lambda _: None, types) if shapes is None else shapes
        spec = each_leaf(lambda dtype, shape: TensorSpec(shape, dtype), types, shapes)
    if not all(isinstance(leaf, TypeSpec) for leaf in native_nest.leaves(spec)):
        raise TypeError(f"output_signature must be specs in dicts and tuples, not {spec!r}")
    # What a generator yields is not known to be packed, whatever spec it was given.
    spec = each_leaf(lambda s: s._with(packed=False) if getattr(s, "packed", 0) else s, spec)
    if tracing():
        return Plan(Unbuilt(), spec)
    generator = unfixed(generator)
    given = [tensor(argument) for argument in (() if args is None else args)]
    # With only dense tensors, TensorFlow lets NumPy convert in any way that it can, 1.5 to 1 too.
    # A lone tensor of unknown rank is its one exception.
    by_numpy = all(isinstance(leaf, TensorSpec) for leaf in nest.flatten(spec))
    by_numpy = by_numpy and bool(getattr(spec, "shape", True))

    restarts, begun = Restarts(), list[Iterator[Any]]()

    def elements() -> Iterator[Any]:
        try:
            for value in restarts.begin(iter(generator(*(each.numpy() for each in given)))):
                restarts.note(1)
                try:
                    element = _fitted(spec, value, by_numpy)
                except Exception as error:
                    element = InvalidArgumentError(f"{type(error).__name__}: {error}")
                yield element
        except Exception as error:
            reported = as_op_error(error)
            if reported is not error:
                reported.__cause__ = error
            yield reported

    @wraps(generator, updated=())
    def start() -> Iterator[Any]:
        return begun.pop() if begun else elements()

    stage = _Generator(start, lambda value: value, (generator, given, repr(spec)), begun)
    return Plan(_Pack(stage, spec), spec)
