"""A user's function, traced once and replayed on blocks, or else called once an element."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from seqfeed.tf import nest
from seqfeed.tf._tensors.chance import note
from seqfeed.tf._tensors.columns import join_elements, split_elements
from seqfeed.tf._tensors.graph import recording, state
from seqfeed.tf._tensors.specs import NoneTensorSpec, ShapedSpec, spec_of
from seqfeed.tf._tracing.branches import traced
from seqfeed.tf._tracing.replay import Program
from seqfeed.tf._tracing.results import as_element, common_specs, loose

_CACHED_BYTES = 3 << 20


class Traced:
    """A function of arguments with the given specs (a tuple, of nested dicts and tuples).

    `specs` describes its result. `reason` is None if the function was traced; it is then never
    called again. Otherwise it says why the function is called for each element, and `specs` may
    be None until `learn` has seen an element.

    >>> from seqfeed.tf import TensorSpec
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

    @property
    def reads_first_argument(self) -> bool:
        """Whether the result may depend on it."""
        program = self._program
        return program is None or program.inputs[0] in program.needed

    @property
    def best_rows(self) -> int | None:
        """How many rows keep the results on the way in the processor's cache, if known."""
        size = self._program and self._program.row_bytes
        return _CACHED_BYTES // size + 1 if size else None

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

    def _trace(self) -> None:
        def function(*arguments: Any) -> Any:
            return as_element(self.function(*arguments), bare=True)

        paths, body = traced(function, self.argument_specs, None)
        if body:
            element = as_element(body.result)
            self.specs = nest.map_structure(spec_of, element)
            self._program = Program(body.graph, body.inputs, nest.flatten(element))
            return
        self.reason = paths.reason
        if not paths.complete:
            note("needs values")
        if paths.found:
            specs = common_specs([path.body.result for path in paths.found])
            self.specs = specs if paths.complete else nest.map_structure(loose, specs)

    def learn(self, arguments: tuple[Any, ...]) -> Any:
        """Run one element and return its result, taking `specs` from it if they are unknown."""
        result = self.run_one(arguments)
        if self.specs is None:
            self.specs = nest.map_structure(lambda value: loose(spec_of(value)), result)
        return result

    def run_one(self, arguments: tuple[Any, ...]) -> Any:
        """Return the result for eager arguments."""
        if state.graph is not None:
            with recording(None):
                return self.run_one(arguments)
        if self._program is None:
            return as_element(self.function(*arguments), self.specs)
        return nest.NESTING.rebuild(self.specs, self._program.run_one(nest.flatten(arguments)))

    def run_columns(self, columns: tuple[Any, ...], count: int) -> Any:
        """Return a column for each leaf of `specs`. Raises if any of the elements fails."""
        if state.graph is not None:
            with recording(None):
                return self.run_columns(columns, count)
        if self._program is not None:
            found = self._program.run_columns(nest.flatten(columns), count)
            return nest.NESTING.rebuild(self.specs, found)
        each = split_elements(columns, self.argument_specs, count)
        results = list(map(self.learn if self.specs is None else self.run_one, each))
        return join_elements(results, self.specs)
