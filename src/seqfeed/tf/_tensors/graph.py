"""The record of what a function did to symbolic values."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, NoReturn

# Why an operation must run although its inputs are constant. "check" and "io" also keep it when
# nothing uses its result; "io" is visible outside, so it must not be repeated.
Effect = Literal["random", "check", "io"]

# Takes the number of rows, then a column for each symbolic input and the eager value of each other
# one. Returns columns in the structure of the outputs, or NotImplemented to decline this block.
Block = Callable[..., Any]


class Unliftable(BaseException):
    """The traced function needs a real value. No `except Exception` of the user's hides this."""


@dataclass(eq=False, slots=True)
class Symbol:
    """One value of a graph.

    `partial` holds the entries known of a vector that is a shape. `part_of` names the part of a
    sparse tensor that the value is, and that tensor. `flat` is a vector of the same values, where
    that lies in an array and the value itself would not.
    """

    spec: Any
    graph: Graph
    partial: tuple[int | None, ...] | None = None
    part_of: tuple[str, Symbol] | None = None
    flat: Any = None


class OnArrays(NamedTuple):
    """An operation that is `kernel(*arrays, *params)`. Its first `arity` inputs are the arrays."""

    kernel: Callable[..., Any]
    arity: int


@dataclass(eq=False, slots=True)
class Node:
    """One operation. Each input is a Symbol or an eager value.

    `unlifted` names the operations within its block form that run for each element.
    """

    name: str
    run: Callable[..., Any]
    block: Block | None
    inputs: list[Any]
    outputs: list[Symbol]
    effects: frozenset[Effect]
    arrays: OnArrays | None = None
    unlifted: tuple[str, ...] = ()


@dataclass(eq=False)
class Graph:
    """The operations of a function, or of a branch or loop body within `parent`.

    `decide` answers for a symbolic condition, or raises Unliftable.
    """

    parent: Graph | None = None
    decide: Callable[[Symbol], bool] | None = None
    nodes: list[Node] = field(default_factory=list)
    reason: str | None = None
    open: bool = True
    draws: int = 0  #: Numbers the random operations.

    @property
    def root(self) -> Graph:
        return self if self.parent is None else self.parent.root

    def sees(self, symbol: Symbol) -> bool:
        return symbol.graph is self or (self.parent is not None and self.parent.sees(symbol))


class _State(threading.local):
    graph: Graph | None = None
    #: While a `Snapshot` runs, what each of its copies was made from.
    originals: Any = None
    #: While a dataset's function runs, the `Chance` of its elements.
    chance: Any = None
    watchers: tuple[set[str], ...] = ()


state = _State()


def in_dataset_function() -> bool:
    """Tell whether TensorFlow would be building a graph here, although this may not be traced."""
    return state.graph is not None or state.originals is not None


@contextmanager
def recording(graph: Graph | None) -> Iterator[None]:
    """Record this thread's operations in `graph`; with None, run them eagerly."""
    before, state.graph = state.graph, graph
    try:
        yield
    finally:
        state.graph = before
        if graph is not None:
            graph.open = False


def give_up(symbol: Symbol, reason: str) -> NoReturn:
    """End the trace that a symbol belongs to, because the function does what `reason` says."""
    root = symbol.graph.root
    if not root.open:
        raise TypeError(
            "this tensor was made while a function was traced, and has no value outside it; "
            "return it from the function instead"
        )
    root.reason = root.reason or reason
    raise Unliftable(reason)


def decide(symbol: Symbol) -> bool:
    """Return the way that the path which is being traced takes at a branch on this value."""
    graph = state.graph
    if graph is None or graph.decide is None or not graph.sees(symbol):
        give_up(symbol, "uses a tensor outside the function or branch that made it")
    return graph.decide(symbol)
