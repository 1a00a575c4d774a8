"""Branches and loops. While a function is traced, their bodies are traced too."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from seqfeed.tf import nest
from seqfeed.tf._ops.elementwise import equal
from seqfeed.tf._ops.tensor_array import TensorArraySpec
from seqfeed.tf._tensors.columns import batched, column_of
from seqfeed.tf._tensors.convert import pack, tensor
from seqfeed.tf._tensors.dtypes import as_dtype, bool_, require_kind
from seqfeed.tf._tensors.graph import Symbol, give_up, state
from seqfeed.tf._tensors.operation import emit, is_symbolic
from seqfeed.tf._tensors.ragged_tensor import operand, row_count
from seqfeed.tf._tensors.rows import rows
from seqfeed.tf._tensors.specs import RaggedTensorSpec, TensorSpec, TypeSpec, spec_of
from seqfeed.tf._tensors.tensor import Tensor
from seqfeed.tf._tracing.branches import body_of, captured, choose
from seqfeed.tf._tracing.traced_function import Traced
from seqfeed.tf.errors import DTypeError, InvalidArgumentError, ShapeError


def cond(pred: Any, true_fn: Any = None, false_fn: Any = None, name: str | None = None) -> Any:
    """Return the result of one function. On a block, each runs on the elements that take it."""
    if not callable(true_fn) or not callable(false_fn):
        raise TypeError("true_fn and false_fn must both be functions")
    if not is_symbolic(pred):
        return true_fn() if pred else false_fn()
    require_kind("the condition of cond", pred.dtype, "b")
    return choose(pred, body_of(true_fn), body_of(false_fn))


def case(
    pred_fn_pairs: Any,
    default: Any = None,
    exclusive: bool = False,
    strict: bool = False,
    name: str | None = "case",
) -> Any:
    """Return the result of the first function whose condition holds."""
    pairs = list(pred_fn_pairs)
    if exclusive:
        tests = [tensor(test, bool_) for test, _ in pairs]

        def check(*values: Tensor) -> tuple[()]:
            if not (default is None) <= sum(map(bool, values)) <= 1:
                raise InvalidArgumentError("exactly one condition of an exclusive case must hold")
            return ()

        emit("case", check, tests, tuple, None, ["check"])
    if default is None:
        default = pairs.pop()[1]

    def chain(index: int) -> Any:
        if index == len(pairs):
            return default()
        return cond(pairs[index][0], pairs[index][1], lambda: chain(index + 1))

    # TensorFlow unpacks a list of one only when it runs eagerly.
    result, eager = chain(0), all(tensor(test)._symbol is None for test, _ in pairs)
    single = type(result) in (list, tuple) and len(result) == 1
    return result[0] if single and eager and not strict else result


def switch_case(branch_index: Any, branch_fns: Any, default: Any = None, name: Any = None) -> Any:
    listed = list(branch_fns.items() if isinstance(branch_fns, Mapping) else branch_fns)
    pairs = sorted(dict(enumerate(listed) if callable(listed[0]) else listed).items())
    return case([(equal(branch_index, index), function) for index, function in pairs], default)


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    maximum_iterations: Any = None,
    name: str | None = None,
) -> Any:
    """Apply `body` to the variables for as long as `cond` holds of them."""
    if not isinstance(loop_vars, list | tuple) or not loop_vars:
        raise ValueError("loop_vars must be a list or tuple of at least one value")
    first = [operand(v) for v in nest.flatten(loop_vars)]
    form = loop_vars

    def step(*values: Any) -> list[Any]:
        nonlocal form
        result = body(*nest.pack_sequence_as(loop_vars, values))
        form = result if isinstance(result, list | tuple) and len(result) == len(form) else form
        found = nest.flatten(result)
        if len(found) != len(values):
            raise ValueError(f"the body must return {len(values)} values, not {len(found)}")
        return [operand(v) for v in found]

    def holds(*values: Any) -> Any:
        return cond(*nest.pack_sequence_as(loop_vars, values))

    def repeat(holds: Any, step: Any, values: Any, most: Any) -> Any:
        count = 0
        while (most is None or count < int(most)) and holds(*values):
            values, count = step(*values), count + 1
        return values

    if state.graph is None:
        last = repeat(holds, step, first, maximum_iterations)
        return nest.pack_sequence_as(form, last)
    specs = [spec_of(value) for value in first]
    if shape_invariants is not None:
        shapes = nest.flatten(shape_invariants)
        shapes = [
            a if isinstance(a, TensorArraySpec) else b for a, b in zip(specs, shapes, strict=True)
        ]
        specs = [
            shape if isinstance(shape, TypeSpec) else spec._with(shape=shape)
            for spec, shape in zip(specs, shapes, strict=True)
        ]
    test, work = body_of(holds, specs).program([None]), body_of(step, specs).program(specs)
    for at, (spec, found) in enumerate(zip(specs, work.specs, strict=True)):
        common = spec.most_specific_common_supertype([found])
        if isinstance(common, TensorArraySpec):  # It learns its shape from what the body writes.
            specs[at] = common
        elif common != spec:
            give_up(Symbol(None, state.graph), "changes the shape or type of a variable in a loop")
    cut = len(test.captures)

    def run(most: Any, *values: Any) -> Any:
        outer = values[len(first) :]
        return repeat(
            lambda *each: test.run_one([*each, *outer[:cut]])[0],
            lambda *each: work.run_one([*each, *outer[cut:]]),
            list(values[: len(first)]),
            most,
        )

    inputs = [maximum_iterations, *first, *captured(test, work)]
    last = emit("while_loop", run, inputs, lambda: specs, None, test.effects | work.effects)
    return nest.pack_sequence_as(loop_vars, last)


def _stacked(results: Sequence[Any], spec: Any) -> Any:
    """Return the results for all rows as one tensor."""
    for result in results:
        if not spec.is_compatible_with(result):
            raise DTypeError(
                f"map_fn expected a result of {spec}, not of {spec_of(result)}; "
                "say what the function gives with fn_output_signature"
            )
    if not isinstance(spec, RaggedTensorSpec) and not spec.shape.is_fully_defined():
        spec = spec._with(shape=None if results else [size or 0 for size in spec.shape or ()])
    return batched(column_of(results, spec), spec)


def _refined(specs: Sequence[Any], found: Sequence[Any]) -> list[Any]:
    return [
        spec._with(shape=spec.shape.merge_with(each.shape)) if type(spec) is TensorSpec else spec
        for spec, each in zip(specs, found, strict=True)
    ]


def map_fn(
    fn: Callable[[Any], Any],
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: str | None = None,
    fn_output_signature: Any = None,
) -> Any:
    """Apply `fn` to each row, and stack the results."""
    parts = [operand(part) for part in nest.flatten(elems)]
    row_specs = [spec_of(part)._unbatch() for part in parts]
    signature = dtype if fn_output_signature is None else fn_output_signature
    if signature is None:
        loose = [s._with(shape=None) if isinstance(s, TensorSpec) else s for s in row_specs]
        signature = nest.pack_sequence_as(elems, loose)
    specs: list[Any] = [
        each if isinstance(each, TypeSpec) else TensorSpec(None, as_dtype(each))
        for each in nest.flatten(signature)
    ]

    def apply(*row: Any) -> list[Any]:
        found = nest.flatten(fn(nest.pack_sequence_as(elems, row)))
        if len(found) != len(specs):
            raise ValueError(f"the function must return {len(specs)} values, not {len(found)}")
        return [operand(value, spec.dtype) for value, spec in zip(found, specs, strict=True)]

    def over(function: Callable[..., list[Any]], values: Sequence[Any]) -> list[Any]:
        if len(set(map(row_count, values))) > 1:
            raise ShapeError("all the tensors of elems must have equally many rows")
        results = list(map(function, *map(rows, values)))
        return [_stacked([each[i] for each in results], spec) for i, spec in enumerate(specs)]

    if state.graph is None:
        if not row_count(parts[0]):  # Only a trace tells the shape of the rows that there are not.
            specs = _refined(specs, Traced(apply, tuple(row_specs)).specs or specs)
        return nest.pack_sequence_as(signature, over(apply, parts))
    program = body_of(apply, row_specs).program(specs)
    specs = _refined(specs, program.specs)

    def run(*values: Any) -> list[Any]:
        outer = values[len(parts) :]
        return over(lambda *row: program.run_one([*row, *outer]), values[: len(parts)])

    def stacked_specs() -> list[Any]:
        return [spec._batch(parts[0].shape[0]) for spec in specs]

    found = emit("map_fn", run, [*parts, *captured(program)], stacked_specs, None, program.effects)
    return nest.pack_sequence_as(signature, found)


def _states(fn: Any, elems: Any, initializer: Any, reverse: bool) -> list[Any]:
    """Return the state after each row."""
    parts = [list(tensor(part)) for part in nest.flatten(elems)]
    items = [nest.pack_sequence_as(elems, row) for row in zip(*parts, strict=True)]
    items = items[::-1] if reverse else items
    states = [items.pop(0) if initializer is None else nest.map_structure(operand, initializer)]
    for item in items:
        states.append(fn(states[-1], item))
    return states


def scan(
    fn: Any, elems: Any, initializer: Any = None, *, reverse: bool = False, name: Any = None
) -> Any:
    states = _states(fn, elems, initializer, reverse)[initializer is not None :]
    ordered = states[::-1] if reverse else states
    return nest.map_structure(lambda *each: pack(each, 0), *ordered, check_types=False)


def foldl(fn: Any, elems: Any, initializer: Any = None, *, name: str | None = None) -> Any:
    return _states(fn, elems, initializer, False)[-1]


def foldr(fn: Any, elems: Any, initializer: Any = None, *, name: str | None = None) -> Any:
    return _states(fn, elems, initializer, True)[-1]
