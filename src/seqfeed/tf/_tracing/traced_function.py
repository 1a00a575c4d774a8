"""A user's function, traced once and replayed on blocks, or else called once an element."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from seqfeed.tf import nest
from seqfeed.tf._tensors.columns import join_elements, split_elements
from seqfeed.tf._tensors.convert import tensor
from seqfeed.tf._tensors.dtypes import float32
from seqfeed.tf._tensors.graph import Graph, Symbol, Unliftable, recording, state
from seqfeed.tf._tensors.operation import value_of
from seqfeed.tf._tensors.sparse_tensor import SparseTensor, SparseTensorValue
from seqfeed.tf._tensors.specs import NoneTensorSpec, ShapedSpec, TensorSpec, spec_of
from seqfeed.tf._tensors.tensor import Tensor, Value
from seqfeed.tf._tracing.replay import Program

# How far the branches of a function are followed to learn the specs of its results.
MOST_PATHS = 16
MOST_BRANCHES = 64

_DENSE = frozenset([Tensor])


def as_element(result: Any, specs: Any = None, bare: bool = False) -> Any:
    """Return what a function gave as dicts and tuples of tensors, by tf.data's rules.

    A list at the top is a tuple, and any other is a tensor. Python values take the dtypes of
    `specs`, where those are given. With `bare`, Python numbers stay as they are.
    """
    # The usual results need no converting, and this runs for each element of an untraced function.
    parts: list[Any] = []
    for part in result if type(result) is tuple else (result,):
        if type(part) is dict and _DENSE.issuperset(map(type, part.values())):
            parts.append(part.copy())
        elif type(part) is Tensor:
            parts.append(part)
        else:
            return _converted(tuple(result) if isinstance(result, list) else result, specs, bare)
    return tuple(parts) if type(result) is tuple else parts[0]


def _converted(item: Any, spec: Any, bare: bool) -> Any:
    if isinstance(item, Value):
        return item
    if isinstance(item, SparseTensorValue):
        return SparseTensor.from_value(item)
    if isinstance(item, tuple):
        inner = spec if isinstance(spec, tuple) and len(spec) == len(item) else [None] * len(item)
        return nest._like(item, [_converted(v, s, bare) for v, s in zip(item, inner, strict=True)])
    if isinstance(item, Mapping):
        known = spec if isinstance(spec, Mapping) else {}
        return nest._like(item, {k: _converted(v, known.get(k), bare) for k, v in item.items()})
    if item is None or hasattr(item, "_type_spec") or (bare and type(item) in (int, float)):
        return item
    return tensor(item, None, spec.dtype if isinstance(spec, ShapedSpec) else None)


def symbolic_arguments(graph: Graph, specs: Any) -> tuple[list[Symbol], Any]:
    """Return the input symbols of a graph, and values for them in the structure of `specs`."""
    symbols = [Symbol(spec, graph) for spec in nest.flatten(specs)]
    values = [value_of(symbol) for symbol in symbols]
    return symbols, nest.pack_sequence_as(specs, values)


def common_specs(results: Sequence[Any]) -> Any:
    """Return specs that cover all results. A Python number takes the dtype of the others."""

    def common(*values: Any) -> Any:
        dtypes = [value.dtype for value in values if isinstance(value, Value)]
        dtypes += [float32 for value in values if isinstance(value, float)]
        hint = TensorSpec(None, dtypes[0]) if dtypes else None
        first, *others = specs = [spec_of(_converted(value, hint, False)) for value in values]
        if (found := first.most_specific_common_supertype(others)) is None:
            raise TypeError(f"all branches must give values of one type, not {specs}")
        return found

    return nest.map_structure(common, *results)


def _loose(spec: Any) -> Any:
    """Return the spec with its rank, but without its sizes."""
    if not isinstance(spec, ShapedSpec) or spec.shape.rank is None:
        return spec
    return spec._with(shape=[None] * spec.shape.rank)


class Traced:
    """A function of arguments with the given specs (a tuple, of nested dicts and tuples).

    `specs` describes its result. `reason` is None if the function was traced; it is then never
    called again. Otherwise it says why the function is called for each element, and `specs` may
    be None until `learn` has seen an element.

    >>> double = Traced(lambda x: {"y": x * 2}, (TensorSpec([None], "int64"),))
    >>> from seqfeed.arrays import Ragged
    >>> double.run_columns((Ragged.from_list([[1], [2, 3]]),), 2), double.explain()
    ({'y': Ragged([[2], [4, 6]])}, 'traced, and run on whole blocks')
    """

    def __init__(self, function: Callable[..., Any], argument_specs: tuple[Any, ...]) -> None:
        self.function = function
        self.argument_specs = argument_specs
        self.snapshot: Any = None
        #: What it was seen to do; see `chance.note`.
        self.facts: set[str] = set()
        self.specs: Any = None
        self.reason: str | None = None
        self._program: Program | None = None
        if all(isinstance(s, ShapedSpec | NoneTensorSpec) for s in nest.flatten(argument_specs)):
            self._trace()
        else:
            self.reason = "takes an argument that is not a tensor"

    @property
    def repeatable(self) -> bool:
        """Whether running an element twice, or ahead of need, is invisible to the user."""
        return self._program is not None and "io" not in self._program.effects

    @property
    def random(self) -> bool:
        """Whether the trace has random operations."""
        return self._program is not None and "random" in self._program.effects

    def __fingerprint__(self) -> object:
        # The body of a py_function reads its variables late.
        return self.snapshot.function, None if self.repeatable else self.snapshot.original

    def sole_operation(self) -> tuple[Callable[..., Any], list[int]] | None:
        """If the function only hands its one argument to one operation and returns outputs of
        that, return the operation and the output for each leaf of `specs`.
        """
        program = self._program
        if program is None or len(program.nodes) != 1 or len(program.inputs) != 1:
            return None
        node = program.nodes[0]
        places = {id(symbol): i for i, symbol in enumerate(node.outputs)}
        takes_it = len(node.inputs) == 1 and node.inputs[0] is program.inputs[0]
        if not takes_it or any(id(output) not in places for output in program.outputs):
            return None
        return node.run, [places[id(output)] for output in program.outputs]

    def explain(self) -> str:
        if self._program is None:
            return f"called for each element, because it {self.reason}"
        if names := self._program.unlifted():
            return f"traced, and run on whole blocks, except for each element: {', '.join(names)}"
        return "traced, and run on whole blocks"

    def _follow(self, choices: list[bool], untried: deque[list[bool]]) -> tuple[Graph, Any, Any]:
        """Trace the path that takes these branches first, and note the paths that leave it."""
        taken: list[bool] = []

        def decide() -> bool:
            step = len(taken)
            if step >= MOST_BRANCHES:
                raise Unliftable("loops on a value")
            # Alternating ends both `while x` and `while not x`.
            choice = choices[step] if step < len(choices) else (step - len(choices)) % 2 == 1
            if step >= len(choices):
                untried.append([*taken, not choice])
            taken.append(choice)
            return choice

        graph = Graph(decide=decide)
        with recording(graph):
            symbols, arguments = symbolic_arguments(graph, self.argument_specs)
            try:
                return graph, symbols, [as_element(self.function(*arguments), bare=True)]
            except (Unliftable, Exception):
                # An error on one branch concerns only the elements that take it, if any do.
                if graph.reason is None:
                    raise
        return graph, symbols, None

    def _trace(self) -> None:
        untried: deque[list[bool]] = deque([[]])
        results, complete = [], True
        for _ in range(MOST_PATHS):
            graph, symbols, outcome = self._follow(untried.popleft(), untried)
            if graph.reason is None:
                element = as_element(outcome[0])
                self.specs = nest.map_structure(spec_of, element)
                self._program = Program(graph, symbols, nest.flatten(element))
                return
            self.reason = graph.reason
            if outcome is None:
                complete = False
            else:
                results.append(outcome[0])
            if not untried:
                break
        if results:
            specs = common_specs(results)
            self.specs = specs if complete and not untried else nest.map_structure(_loose, specs)

    def learn(self, arguments: tuple[Any, ...]) -> Any:
        """Run one element and return its result, taking `specs` from it if they are unknown."""
        result = self.run_one(arguments)
        if self.specs is None:
            self.specs = nest.map_structure(lambda value: _loose(spec_of(value)), result)
        return result

    def run_one(self, arguments: tuple[Any, ...]) -> Any:
        """Return the result for eager arguments."""
        if state.graph is not None:
            with recording(None):
                return self.run_one(arguments)
        if self._program is None:
            return as_element(self.function(*arguments), self.specs)
        return nest._fill(self.specs, iter(self._program.run_one(nest.flatten(arguments))))

    def run_columns(self, columns: tuple[Any, ...], count: int) -> Any:
        """Return a column for each leaf of `specs`. Raises if any of the elements fails."""
        if state.graph is not None:
            with recording(None):
                return self.run_columns(columns, count)
        if self._program is not None:
            found = self._program.run_columns(nest.flatten(columns), count)
            return nest._fill(self.specs, iter(found))
        each = split_elements(columns, self.argument_specs, count)
        results = list(map(self.learn if self.specs is None else self.run_one, each))
        return join_elements(results, self.specs)
