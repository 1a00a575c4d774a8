"""Running a graph on one element, as loops and `scan` must, with little cost for each operation."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import repeat
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np

from seqfeed.tf import nest
from seqfeed.tf._tensors.graph import Node, Symbol
from seqfeed.tf._tensors.operation import numpy_errors
from seqfeed.tf._tensors.tensor import Tensor, Value

_ARRAY, _VALUES = attrgetter("_array"), repeat(Value)


class Steps:
    """The nodes as calls that read and write numbered slots.

    A result stays a bare array from one kernel to the next. It is made a tensor, or a plain
    Python value, once and only if something takes it as one.
    """

    def __init__(self, inputs: Sequence[Symbol], nodes: Sequence[Node], outputs: Sequence[Any]):
        self._rest: list[Any] = []  # What the slots after the inputs hold at the start.
        self._count = len(inputs)
        # A function, what picks its arguments, the result's slot or slots, a dtype and a name.
        self._steps: list[tuple[Callable[..., Any], Any, Any, Any, str]] = []
        self._values = {symbol: slot for slot, symbol in enumerate(inputs)}
        self._arrays: dict[Symbol, int] = {}
        self._plain: dict[Symbol, int] = {}
        # NumPy's warnings are put off once for all, unless a user's function may want them.
        self._quiet = not any("io" in node.effects for node in nodes)
        self._any_loud = False
        for node in nodes:
            self._add(node)
        self._outputs = _picking(list(map(self._value, outputs)))

    def __call__(self, values: Sequence[Any]) -> list[Any]:
        if not self._any_loud:
            return self._run(values)
        with np.errstate(all="ignore"):
            return self._run(values)

    def _run(self, values: Sequence[Any]) -> list[Any]:
        slots, as_array, dtype, name = [*values, *self._rest], np.asarray, None, ""
        try:
            for function, pick, target, dtype, name in self._steps:  # noqa: B007
                result = function(*pick(slots))
                if dtype is not None:
                    slots[target] = as_array(result, dtype)
                elif type(target) is int:
                    slots[target] = result
                elif isinstance(result, Value):
                    slots[target.start] = result
                elif target.start < target.stop:
                    flat = type(result) is list and all(map(isinstance, result, _VALUES))
                    leaves = result if flat else nest.flatten(result)
                    slots[target] = leaves[: target.stop - target.start]
        except (ValueError, IndexError):
            if dtype is None:
                raise
            with numpy_errors(name):
                raise
        return list(self._outputs(slots))

    def _slot(self, content: Any = None) -> int:
        self._rest.append(content)
        return self._count + len(self._rest) - 1

    def _step(self, function: Any, given: list[int], dtype: Any = None, name: str = "") -> int:
        self._steps.append((function, _picking(given), slot := self._slot(), dtype, name))
        return slot

    def _add(self, node: Node) -> None:
        if node.arrays:
            (kernel, arity), [output] = node.arrays, node.outputs
            if self._quiet and hasattr(kernel, "loud"):
                kernel, self._any_loud = kernel.loud, True
            given = [*map(self._array, node.inputs[:arity]), *map(self._param, node.inputs[arity:])]
            self._arrays[output] = self._step(kernel, given, output.spec.dtype.numpy, node.name)
            return
        pick = _picking(list(map(self._value, node.inputs)))
        first = self._count + len(self._rest)
        self._values.update({symbol: self._slot() for symbol in node.outputs})
        self._steps.append((node.run, pick, slice(first, first + len(node.outputs)), None, ""))

    def _value(self, source: Any) -> int:
        if type(source) is not Symbol:
            return self._slot(source)
        if source not in self._values:
            given = [self._arrays[source], self._slot(source.spec.dtype)]
            self._values[source] = self._step(Tensor, given)
        return self._values[source]

    def _array(self, source: Any) -> int:
        if type(source) is not Symbol:
            return self._slot(source._array)
        if source not in self._arrays:
            self._arrays[source] = self._step(_ARRAY, [self._values[source]])
        return self._arrays[source]

    def _param(self, source: Any) -> int:
        if type(source) is not Symbol:
            return self._slot(source._array.tolist() if isinstance(source, Tensor) else source)
        if source not in self._plain:
            self._plain[source] = self._step(np.ndarray.tolist, [self._array(source)])
        return self._plain[source]


def _picking(slots: list[int]) -> Callable[[list[Any]], Any]:
    """Return a function that gives a sequence of these slots' contents, however few they are."""
    if len(slots) > 1:
        return itemgetter(*slots)
    return itemgetter(slice(slots[0], slots[0] + 1) if slots else slice(0))
