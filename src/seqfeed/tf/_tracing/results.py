"""What a user's function is given while it is traced, and what its results are made into."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from seqfeed.tf import nest
from seqfeed.tf._tensors.convert import tensor
from seqfeed.tf._tensors.dtypes import float32
from seqfeed.tf._tensors.graph import Graph, Symbol
from seqfeed.tf._tensors.operation import value_of
from seqfeed.tf._tensors.sparse_tensor import SparseTensor, SparseTensorValue
from seqfeed.tf._tensors.specs import ShapedSpec, TensorSpec, spec_of
from seqfeed.tf._tensors.tensor import Tensor, Value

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


def loose(spec: Any) -> Any:
    """Return the spec with its rank, but without its sizes."""
    if not isinstance(spec, ShapedSpec) or spec.shape.rank is None:
        return spec
    return spec._with(shape=[None] * spec.shape.rank)
