"""What a `tf.data.Dataset` is: a native stage, and what TensorFlow knows of its elements.

The stage's blocks hold the columns that `_tensors.layout` prescribes for the spec.
"""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import Any, NamedTuple

from seqfeed.pipeline.engine.chunks import State, Stream
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.seeds import Seed
from seqfeed.pipeline.engine.stage import Stage
from seqfeed.tf import nest
from seqfeed.tf._ops import sampling
from seqfeed.tf._tensors.graph import state
from seqfeed.tf._tensors.operation import is_symbolic
from seqfeed.tf._tensors.shapes import TensorShape
from seqfeed.tf._tensors.specs import VALUE_TYPES, TypeSpec
from seqfeed.tf.errors import ShapeError

AUTOTUNE = INFINITE = -1
UNKNOWN = -2


class Plan(NamedTuple):
    stage: Stage
    spec: Any
    size: int = UNKNOWN  #: TensorFlow's cardinality.
    notes: tuple[str, ...] = ()  #: How each function is run.
    options: Any = None
    orders: tuple[Any, ...] = ()  #: What reorders the elements, and
    route: Any = None  #: what has been cut from them since; see parts.py.

    def then(self, stage: Stage, **changes: Any) -> Plan:
        return self._replace(stage=stage, **changes)


def joined(plans: list[Plan], stage: Stage, spec: Any, size: int) -> Plan:
    """Return the plan of a stage with several inputs."""
    options = None
    for plan in plans:
        options = (
            options.merge(plan.options) if options and plan.options else options or plan.options
        )
    notes = tuple(note for plan in plans for note in plan.notes)
    orders = tuple(order for plan in plans for order in plan.orders)
    return Plan(stage, spec, size, notes, options, orders, plans[0].route)


def dataset(plan: Plan) -> Any:
    return VALUE_TYPES[DatasetSpec](plan)


def plan_of(value: Any) -> Plan:
    plan = getattr(value, "_plan", None)
    if not isinstance(plan, Plan):
        raise TypeError(f"a tf.data.Dataset is needed, not {type(value).__name__}")
    return plan


class DatasetSpec(TypeSpec):
    """Describes a dataset that is itself an element, or a part of one."""

    def __init__(self, element_spec: Any, dataset_shape: Any = ()) -> None:
        self.element_spec, self._shape = element_spec, TensorShape(dataset_shape)

    @staticmethod
    def from_value(value: Any) -> DatasetSpec:
        return DatasetSpec(value.element_spec)

    def most_specific_compatible_type(self, other: Any) -> Any:
        if not isinstance(other, DatasetSpec):
            raise ValueError(f"{self} and {other} have no common type")
        return DatasetSpec(common_spec([self.element_spec, other.element_spec]))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DatasetSpec) and self.element_spec == other.element_spec

    def __hash__(self) -> int:
        return hash(tuple(nest.flatten(self.element_spec)))

    def __repr__(self) -> str:
        return f"DatasetSpec({self.element_spec!r}, {self._shape!r})"


class UnseenSpec(TypeSpec):
    """The spec of an empty dataset whose elements only a run of a function could have shown."""

    def _batch(self, size: int | None = None) -> UnseenSpec:
        return self

    _unbatch = _batch

    def __repr__(self) -> str:
        return "UnseenSpec()"


def common_spec(specs: list[Any]) -> Any:
    """Return the spec that covers the elements of several datasets."""

    def common(first: Any, *others: Any) -> Any:
        if (found := first.most_specific_common_supertype(others)) is None:
            raise TypeError
        return found

    seen = [spec for spec in specs if not isinstance(spec, UnseenSpec)] or specs[:1]
    try:
        return nest.map_structure(common, *seen)
    except (TypeError, ValueError):
        raise TypeError(f"the datasets must have elements of one type, not {specs}") from None


@dataclass(frozen=True, eq=False)
class Unbuilt(Stage):
    """Stands in while a function is traced, when only the spec of a dataset is wanted."""

    def stream(self, run: Run, state: State) -> Stream:
        raise TypeError(
            "this dataset was made while a function was traced, and has no elements outside it"
        )


def tracing() -> bool:
    return state.graph is not None


def whole(name: str, value: Any, least: int | None = None) -> int:
    """Return an integer argument. A symbolic one gives a stand-in, for a stage that never runs."""
    if is_symbolic(value):
        return max(1, least or 0)
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if least is not None and number < least:
        raise ShapeError(f"{name} must be at least {least}, but is {number}")
    return number


def check_parallelism(name: str, value: Any) -> int | None:
    """Return a number of threads, AUTOTUNE or None."""
    if value is None:
        return None
    return AUTOTUNE if whole(name, value) == AUTOTUNE else whole(name, value, 1)


def seed_for(seed: Any) -> Seed:
    """Return the seed of a stage, which also follows `tf.random.set_seed`."""
    shared = sampling.global_seed()
    if tracing() or (seed is None and shared is None):
        return Seed.of(None)
    if seed is None:
        return Seed.of(int(sampling.uniform([], 0, 2**53, "int64")))
    return Seed.of(whole("seed", seed) + ((shared or 0) << 32))
