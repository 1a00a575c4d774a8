"""Branches in a graph: `tf.cond`, and Python's own `if`, `and`, `or` and `not` on a tensor.

No source is rewritten. A function is run once for each path through its branches, and the traces
are joined: what they have in common stays, and a `cond` stands wherever they part.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from seqfeed.arrays.columns import concat, take_rows
from seqfeed.tf import nest
from seqfeed.tf._tensors.chance import for_rows
from seqfeed.tf._tensors.columns import conformed
from seqfeed.tf._tensors.dtypes import bool_
from seqfeed.tf._tensors.graph import Graph, Node, Symbol, Unliftable, give_up, recording, state
from seqfeed.tf._tensors.lifting import batchwise
from seqfeed.tf._tensors.operation import dense, emit, is_symbolic, value_of
from seqfeed.tf._tensors.ragged_tensor import operand
from seqfeed.tf._tensors.tensor import Array, Tensor
from seqfeed.tf._tracing.assignments import Assignments
from seqfeed.tf._tracing.replay import Program
from seqfeed.tf._tracing.results import common_specs, symbolic_arguments
from seqfeed.tf._tracing.snapshot import contents

#: The most paths that are followed through one function, and the most branches on one path.
MOST_PATHS = 32

_FORK = "if"
_ENDLESS = f"has more than {MOST_PATHS} paths through its branches and loops"


class Body(NamedTuple):
    """A traced function, branch or step of a loop."""

    graph: Graph
    inputs: list[Symbol]
    result: Any

    def leaves(self, specs: Sequence[Any]) -> list[Any]:
        """Return the parts of the result, with Python's values in the dtypes of these specs."""
        pairs = zip(nest.flatten(self.result), specs, strict=True)
        return [None if v is None else operand(v, getattr(s, "dtype", None)) for v, s in pairs]

    def program(self, specs: Sequence[Any]) -> Program:
        return Program(self.graph, self.inputs, self.leaves(specs))


def body_of(function: Callable[..., Any], specs: Any = ()) -> Body:
    """Trace a function within the graph that is being recorded."""
    assert state.graph is not None
    paths, body = traced(function, specs, state.graph)
    return body or give_up(Symbol(None, state.graph), paths.reason or "")


def traced(
    function: Callable[..., Any], specs: Any, parent: Graph | None
) -> tuple[Paths, Body | None]:
    """Return a function's paths, and one trace of them all if there can be one.

    The numbers that its branches assign become tensors, unless it only works with Python's own.
    """
    paths = Paths(function, specs, parent, assignments := Assignments())
    with suppress(*[TypeError] * assignments.changed):
        if (body := paths.joined()) or not assignments.changed:
            return paths, body
    paths = Paths(function, specs, parent, None)
    return paths, paths.joined()


def captured(*programs: Program) -> list[Any]:
    return [value_of(symbol) for program in programs for symbol in program.captures]


def _truth(array: Array, lead: int = 0) -> Array:
    return array.reshape(array.shape[:lead]).astype(bool)


def choose(condition: Tensor, if_true: Body, if_false: Body) -> Any:
    """Return the result of one body. On a block, each runs on the elements that take it."""
    specs = common_specs([if_true.result, if_false.result])
    flat = nest.flatten(specs)
    pairs = list(zip(if_true.leaves(flat), if_false.leaves(flat), strict=True))
    # What both hand on from outside need not be taken apart and put together again.
    own = [at for at, (a, b) in enumerate(pairs) if not is_symbolic(a) or _of(a) is not _of(b)]
    wanted = [flat[at] for at in own]
    yes = Program(if_true.graph, [], [pairs[at][0] for at in own])
    no = Program(if_false.graph, [], [pairs[at][1] for at in own])
    cut = len(yes.captures)

    def run(choice: Tensor, *values: Any) -> list[Any]:
        return yes.run_one(values[:cut]) if choice else no.run_one(values[cut:])

    def side(program: Program, columns: Sequence[Any], rows: Array, count: int) -> list[Any]:
        given = columns if len(rows) == count else [take_rows(each, rows) for each in columns]
        found = for_rows(rows, program.run_columns, given, len(rows))
        return list(map(conformed, found, program.specs, wanted))

    def block(count: int, choices: Any, *columns: Any) -> list[Any]:
        taken, left = np.flatnonzero(choices), np.flatnonzero(~choices)
        sides = (yes, columns[:cut], taken), (no, columns[cut:], left)
        parts = [side(*each, count) for each in sides if len(each[2])]
        if len(parts) == 1:
            return parts[0]
        order = np.argsort(np.concatenate([taken, left]))
        return [take_rows(concat(list(pair)), order) for pair in zip(*parts, strict=True)]

    if condition.dtype is not bool_ or condition._dims != ():
        condition = dense("a condition", _truth, [condition], bool_, tuple, batchwise)
    inputs, effects = [condition, *captured(yes, no)], yes.effects | no.effects
    found = dict(
        zip(own, emit("cond", run, inputs, lambda: wanted, lambda _: block, effects), strict=True)
    )
    assert state.graph is not None
    state.graph.nodes[-1].unlifted = (*yes.unlifted(), *no.unlifted())
    leaves = [found[at] if at in found else value_of(_of(a)) for at, (a, _) in enumerate(pairs)]
    return nest.pack_sequence_as(specs, leaves)


def _of(value: Any) -> Any:
    """Return a value as a node's inputs hold it."""
    return value._symbol if is_symbolic(value) else value


@dataclass(eq=False)
class _Path:
    """One run. Its graph has a node named `_FORK` for each of its choices."""

    body: Body
    choices: dict[Symbol, bool]
    #: What each of its symbols has become in the joined graph.
    names: dict[Symbol, Symbol] = field(default_factory=dict)

    def renamed(self, source: Any) -> Any:
        return self.names.get(source, source) if type(source) is Symbol else source


class _Unsteady(Exception):
    """Two runs differed before their paths parted."""


class Paths:
    """The runs of a function on symbolic arguments. `reason` says why they cannot be joined."""

    def __init__(
        self,
        function: Callable[..., Any],
        specs: Any,
        parent: Graph | None,
        assignments: Assignments | None,
    ) -> None:
        self._assignments = assignments
        self._function, self._specs, self._parent = function, specs, parent
        self._untried: deque[list[bool]] = deque([[]])
        self.found: list[_Path] = []
        self.reason: str | None = None
        for tried in range(1, MOST_PATHS + 1):  # noqa: B007
            self._follow(self._untried.popleft())
            if not self._untried:
                break
        else:
            self.reason = self.reason or _ENDLESS
        self.complete = len(self.found) == tried and not self._untried

    def _follow(self, wanted: list[bool]) -> None:
        """Trace the path that begins with these choices, and note the paths that leave it."""
        choices: dict[Symbol, bool] = {}

        def decide(symbol: Symbol) -> bool:
            if symbol not in choices:
                step = len(choices)
                if step == MOST_PATHS:
                    give_up(symbol, _ENDLESS)
                # Alternating ends both `while x` and `while not x`.
                choice = wanted[step] if step < len(wanted) else (step - len(wanted)) % 2 == 1
                if step >= len(wanted):
                    self._untried.append([*choices.values(), not choice])
                choices[symbol] = choice
                graph.nodes.append(Node(_FORK, bool, None, [symbol], [], frozenset()))
            if self._assignments:
                self._assignments.branched()
            return choices[symbol]

        graph = Graph(self._parent, decide)
        with recording(graph):
            symbols, arguments = symbolic_arguments(graph, self._specs)
            try:
                self.found.append(_Path(Body(graph, symbols, self._function(*arguments)), choices))
            except (Unliftable, Exception) as error:
                if not choices and (self._parent or graph.reason is None):
                    raise
                # It concerns only the elements that take this path, if any do.
                failure = f"raises {type(error).__name__} on one of its branches"
                self.reason = self.reason or graph.root.reason or failure
            finally:
                if self._assignments:
                    self._assignments.close()
        self.reason = self.reason or graph.reason

    def joined(self) -> Body | None:
        """Return one trace of all the paths, if there can be one."""
        if self.reason is None and self.found[0].choices:
            # A second run of one path shows whether Python's own state has a say in the trace.
            self._follow(list(self.found[0].choices.values()))
        if self.reason is not None:
            return None
        if len(self.found) == 1:
            return self.found[0].body
        graph = Graph(self._parent)
        with recording(graph):
            inputs, _ = symbolic_arguments(graph, self._specs)
            specs = common_specs([path.body.result for path in self.found])
            for path in self.found:
                path.names.update(zip(path.body.inputs, inputs, strict=True))
            try:
                leaves = _join(self.found, 0, nest.flatten(specs), graph)
            except _Unsteady:
                self.reason = "branches on a value, and does something else each time it is called"
                return None
        return Body(graph, inputs, nest.pack_sequence_as(specs, leaves))


def _join(paths: list[_Path], start: int, specs: list[Any], graph: Graph) -> list[Any]:
    """Record in `graph` what paths do that are alike before node `start`. Return their results."""
    first = paths[0]
    for at, node in enumerate(first.body.graph.nodes[start:], start):
        if any(len(path.body.graph.nodes) <= at for path in paths):
            raise _Unsteady
        nodes = [path.body.graph.nodes[at] for path in paths]
        _require_alike([_described(*pair) for pair in zip(paths, nodes, strict=True)])
        inputs = list(map(first.renamed, node.inputs))
        if node.name == _FORK:
            sides: dict[bool, list[_Path]] = {True: [], False: []}
            for path, own in zip(paths, nodes, strict=True):
                sides[path.choices[own.inputs[0]]].append(path)
            bodies = []
            for side in sides.values():
                with recording(inner := Graph(graph)):
                    bodies.append(Body(inner, [], _join(side, at + 1, specs, inner)))
            return list(choose(value_of(inputs[0]), *bodies))
        outputs = [Symbol(symbol.spec, graph) for symbol in node.outputs]
        graph.nodes.append(replace(node, inputs=inputs, outputs=outputs))
        for path, own in zip(paths, nodes, strict=True):
            path.names.update(zip(own.outputs, outputs, strict=True))
    results = [[path.renamed(_of(leaf)) for leaf in path.body.leaves(specs)] for path in paths]
    _require_alike([len(path.body.graph.nodes) for path in paths])
    _require_alike([list(map(_told, each)) for each in results])
    return [value_of(leaf) if type(leaf) is Symbol else leaf for leaf in results[0]]


def _require_alike(descriptions: list[Any]) -> None:
    if descriptions.count(descriptions[0]) != len(descriptions):
        raise _Unsteady


def _described(path: _Path, node: Node) -> Any:
    cells = getattr(node.arrays and node.arrays.kernel, "__closure__", None) or ()
    settings = [x for cell in cells for x in contents(cell) if type(x) in (int, float, tuple)]
    inputs = [_told(path.renamed(source)) for source in node.inputs]
    return node.name, inputs, repr(settings), [symbol.spec for symbol in node.outputs]


def _told(source: Any) -> Any:
    """Return what is equal for equal inputs. Of a large constant, only a sample is looked at."""
    if type(source) is Symbol:
        return source
    if type(source) is Tensor:
        return (
            source.dtype,
            source._dims,
            repr(source._array.flat[:: source._array.size // 64 + 1].tolist()),
        )
    return repr(source)
