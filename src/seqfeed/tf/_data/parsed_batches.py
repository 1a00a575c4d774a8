"""`batch` and then a `map` that only parses, as one job of the kernel."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from seqfeed.arrays.padding import Padding
from seqfeed.messages.schema import Fixed
from seqfeed.pipeline.engine.fusion import BatchPlan, plan_batches
from seqfeed.tf import nest
from seqfeed.tf._data.blocks import Elements, from_native
from seqfeed.tf._io.parser import BatchParser, Field
from seqfeed.tf._tensors.tensor import Tensor
from seqfeed.tf._tracing.traced_function import Traced

_Maker = Callable[[dict[str, Any]], Any]
_plans: WeakKeyDictionary[Traced, BatchPlan | None] = WeakKeyDictionary()


def plan_parsing(traced: Traced) -> BatchPlan | None:
    """Return how the kernel makes a function's results from batches of records, if it can."""
    if traced not in _plans:
        _plans[traced] = _plan(traced)
    return _plans[traced]


def _plan(traced: Traced) -> BatchPlan | None:
    operation, outputs = traced.sole_operation() or (None, [])
    if not isinstance(operation, BatchParser):
        return None
    columns = list(zip(operation.parser.names, operation.parser.fields, strict=True))
    paddings = {
        name: (Padding(fill=field.fill._array[()]), np.zeros(3, np.int64))
        for name, field in columns
        if field.fill is not None
    }
    leaves = (_leaf(*columns[output]) for output in outputs)
    element = _structure(nest.NESTING.rebuild(traced.specs, leaves))
    return plan_batches(operation.parser.decoder, paddings, partial(_elements, element))


def _elements(element: _Maker, batches: list[Any]) -> Elements:
    return Elements(list(map(element, batches)))


def _leaf(name: str, field: Field) -> _Maker:
    spec = field.batch_spec(None)
    if field.counts:
        return lambda batch: Tensor(batch[name].lengths, spec.dtype)
    if field.fill is not None:
        return lambda batch: Tensor(batch[name].values, spec.dtype)
    if isinstance(field.request, Fixed):
        return lambda batch: Tensor(batch[name], spec.dtype)
    return lambda batch: from_native(batch[name], spec)


def _structure(makers: Any) -> _Maker:
    """Return one function for a structure of them, so that no batch pays for walking it."""
    if isinstance(makers, tuple):
        parts = list(map(_structure, makers))
        return lambda batch: nest._like(makers, [part(batch) for part in parts])
    if nest.is_nested(makers):
        items = [(key, _structure(maker)) for key, maker in makers.items()]
        return lambda batch: nest._like(makers, {key: part(batch) for key, part in items})
    leaf: _Maker = makers
    return leaf
