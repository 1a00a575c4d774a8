"""How an operation is defined: once, for eager use, for tracing and for blocks.

`emit` defines any operation and `dense` the common kind, from NumPy arrays to one array. With
eager inputs both just compute. With a symbolic input they record a node instead, and only then
call what they were given to find the static shape and the block form.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from seqfeed.tf import nest
from seqfeed.tf._tensors.chance import note
from seqfeed.tf._tensors.dtypes import DType
from seqfeed.tf._tensors.graph import Block, Effect, Node, OnArrays, Symbol, give_up, state
from seqfeed.tf._tensors.shapes import Dims
from seqfeed.tf._tensors.specs import NoneTensorSpec, TensorSpec
from seqfeed.tf._tensors.tensor import Tensor, Value
from seqfeed.tf.errors import DTypeError, OpError, ShapeError


class UnknownRank(Exception):
    """Raised by `dims`; a shape rule that lets it pass gives a result of unknown rank."""


def dims(value: Any) -> Dims:
    found: Dims | None = value._dims
    if found is None:
        raise UnknownRank
    return found


def dims_or_rank(value: Any, rank: int | None) -> Dims:
    """Like `dims`, for an operation whose other arguments tell what the rank must be."""
    return (None,) * rank if value._dims is None and rank is not None else dims(value)


def is_symbolic(value: Any) -> bool:
    return isinstance(value, Value) and value._symbol is not None


def value_of(symbol: Symbol) -> Any:
    if isinstance(symbol.spec, NoneTensorSpec):
        return None
    return symbol.spec.value_type._symbolic(symbol)


@dataclass(slots=True)
class Call:
    """One traced use of an operation, from which its block form is built."""

    name: str
    kernel: Callable[..., Any]
    inputs: Sequence[Any]
    params: Sequence[Any]
    spec: Any


Lift = Callable[[Call], Block | None]


def emit(
    name: str,
    run: Callable[..., Any],
    inputs: Sequence[Any],
    specs: Callable[[], Any],
    lift: Lift | None = None,
    effects: Collection[Effect] = (),
) -> Any:
    """Return `run(*inputs)`, or symbolic values in the structure of `specs()` while tracing.

    `run` takes and returns eager tensors of any kind, the results in any nested structure.
    `lift` returns the block form, or None where these inputs have none.
    """
    if not _traces(inputs, effects):
        return run(*inputs)
    return _record(run, Call(name, run, inputs, (), specs()), lift, effects)


def dense(
    name: str,
    kernel: Callable[..., Any],
    inputs: Sequence[Tensor],
    dtype: DType,
    shape: Callable[[], Sequence[int | None] | None],
    lift: Lift | None = None,
    params: Sequence[Any] = (),
    effects: Collection[Effect] = (),
) -> Any:
    """Return the tensor `kernel(*arrays of the inputs, *params)`.

    Each of `params` comes from `convert.param`, and reaches the kernel as plain Python.
    """
    if not _traces([*inputs, *params] if params else inputs, effects):
        return compute(name, kernel, dtype, inputs, params)
    count = len(inputs)
    for value in inputs:
        if type(value) is not Tensor:
            raise DTypeError(f"{name} takes dense tensors, not a {type(value).__name__}")

    def run(*values: Any) -> Tensor:
        plain = [v._array.tolist() if isinstance(v, Tensor) else v for v in values[count:]]
        return compute(name, kernel, dtype, values[:count], plain)

    try:
        with numpy_errors(name):
            spec = TensorSpec(shape(), dtype)
    except UnknownRank:
        spec = TensorSpec(None, dtype)
    return _record(
        run, Call(name, kernel, inputs, params, spec), lift, effects, OnArrays(kernel, count)
    )


def compute(
    name: str,
    kernel: Callable[..., Any],
    dtype: DType,
    inputs: Sequence[Tensor],
    params: Sequence[Any],
) -> Tensor:
    """Run a kernel on eager tensors."""
    try:
        result = kernel(*[tensor._array for tensor in inputs], *params)
    except (ValueError, IndexError):
        with numpy_errors(name):
            raise
    return Tensor(np.asarray(result, dtype.numpy), dtype)


@contextmanager
def numpy_errors(name: str) -> Iterator[None]:
    """Report NumPy's complaints about shapes and indices as TensorFlow's."""
    try:
        yield
    except OpError:
        raise
    except (ValueError, IndexError) as error:
        raise ShapeError(f"{name}: {error}") from None


def _traces(inputs: Sequence[Any], effects: Collection[Effect]) -> bool:
    graph, found = state.graph, False
    for value in inputs:
        if isinstance(value, Value) and (symbol := value._symbol) is not None:
            if graph is None or not graph.sees(symbol):
                give_up(symbol, "uses a tensor outside the function or branch that made it")
            found = True
    return found or (graph is not None and bool(effects))


def _record(
    run: Callable[..., Any],
    call: Call,
    lift: Lift | None,
    effects: Collection[Effect],
    arrays: OnArrays | None = None,
) -> Any:
    graph = state.graph
    assert graph is not None
    try:
        block = lift(call) if lift else None
    except UnknownRank:
        block = None
    inputs = [v._symbol if is_symbolic(v) else v for v in (*call.inputs, *call.params)]
    if "io" in effects:
        note("io")
    outputs = [Symbol(spec, graph) for spec in nest.flatten(call.spec)]
    graph.nodes.append(Node(call.name, run, block, inputs, outputs, frozenset(effects), arrays))
    return nest.pack_sequence_as(call.spec, [value_of(symbol) for symbol in outputs])
