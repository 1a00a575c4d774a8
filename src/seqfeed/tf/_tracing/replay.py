"""Running a traced graph, on one element or on a block of columns."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from seqfeed.arrays.columns import take_rows
from seqfeed.tf import nest
from seqfeed.tf._tensors.chance import for_rows
from seqfeed.tf._tensors.columns import column_of, elements
from seqfeed.tf._tensors.graph import Effect, Graph, Node, Symbol, state
from seqfeed.tf._tensors.operation import is_symbolic
from seqfeed.tf._tensors.specs import spec_of
from seqfeed.tf._tensors.tensor import Value
from seqfeed.tf._tracing.steps import Steps


class Program:
    """The operations of a graph that its results or its effects need.

    A branch or loop body also needs `captures`, the values of enclosing graphs that it uses; they
    are passed after its own inputs. Threads may share a program.
    """

    def __init__(self, graph: Graph, inputs: Sequence[Symbol], results: Sequence[Any]) -> None:
        self.outputs = [value._symbol if is_symbolic(value) else value for value in results]
        self.specs = [spec_of(value) for value in results]
        self.needed = needed = dict.fromkeys(each for each in self.outputs if type(each) is Symbol)
        #: For each row of the last block, the size of the largest result that was not returned.
        self.row_bytes = 0
        self.nodes: list[Node] = []
        #: For each node, the values that nothing needs after it. Their memory is used again.
        self._spent: list[set[Symbol]] = []
        for node in reversed(graph.nodes):
            if node.effects - {"random"} or any(symbol in needed for symbol in node.outputs):
                self.nodes.append(node)
                self._spent.append(
                    {x for x in node.inputs if type(x) is Symbol and x not in needed}
                )
                needed.update(dict.fromkeys(each for each in node.inputs if type(each) is Symbol))
        self.nodes.reverse()
        self._spent.reverse()
        self.captures = [symbol for symbol in needed if symbol.graph is not graph]
        self.inputs = [*inputs, *self.captures]
        self.effects: frozenset[Effect] = frozenset().union(*(n.effects for n in self.nodes))

    def unlifted(self) -> list[str]:
        """Name the operations that run for each element within a block."""
        names = (node.unlifted if node.block else [node.name] for node in self.nodes)
        return list(dict.fromkeys(chain.from_iterable(names)))

    @cached_property
    def run_one(self) -> Steps:
        """A function from a list of eager values to the list of results."""
        return Steps(self.inputs, self.nodes, self.outputs)

    def run_columns(self, columns: Sequence[Any], count: int) -> list[Any]:
        if not count:
            return [column_of([], spec) for spec in self.specs]
        given, widest = dict(zip(self.inputs, columns, strict=True)), 0
        block = _Block(given.copy(), count)
        for node, spent in zip(self.nodes, self._spent, strict=True):
            block.run(node)
            for symbol in spent:
                column = block.columns.pop(symbol, None)
                if column is not None and symbol not in given:
                    widest = max(widest, column.nbytes)
                block.lists.pop(symbol, None)
        self.row_bytes = widest // count
        return [
            block.output(each, spec) for each, spec in zip(self.outputs, self.specs, strict=True)
        ]


class _Block:
    """The values of one replay. Each is a column or a list, and becomes the other when needed."""

    def __init__(self, columns: dict[Symbol, Any], count: int) -> None:
        self.columns = columns
        self.lists: dict[Symbol, Sequence[Any]] = {}
        self.count = count

    def column(self, symbol: Symbol) -> Any:
        if symbol not in self.columns:
            self.columns[symbol] = column_of(self.lists[symbol], symbol.spec)
        return self.columns[symbol]

    def each(self, source: Any) -> Sequence[Any]:
        if type(source) is not Symbol:
            return [source] * self.count
        if source not in self.lists:
            self.lists[source] = elements(self.columns[source], source.spec)
        return self.lists[source]

    def output(self, source: Any, spec: Any) -> Any:
        if type(source) is Symbol:
            return self.column(source)
        return take_rows(column_of([source], spec), np.zeros(self.count, np.int64))

    def run(self, node: Node) -> None:
        if node.block is not None:
            given = [self.column(i) if type(i) is Symbol else i for i in node.inputs]
            result = node.block(self.count, *given)
            if result is not NotImplemented:
                self.columns.update(zip(node.outputs, nest.flatten(result), strict=False))
                return
        if state.chance is not None:  # The operation may draw, and then needs its own key.
            rows = zip(range(self.count), *map(self.each, node.inputs), strict=True)
            results = [for_rows([row], node.run, *values) for row, *values in rows]
        elif node.inputs:
            results = list(map(node.run, *map(self.each, node.inputs)))
        else:
            results = [node.run() for _ in range(self.count)]
        if isinstance(results[0], Value):
            self.lists[node.outputs[0]] = results
        else:
            parts = zip(*map(nest.flatten, results), strict=True)
            self.lists.update(zip(node.outputs, parts, strict=False))
