"""Iterators over a dataset's elements."""

from __future__ import annotations

from typing import Any, Self

from seqfeed.tf import nest
from seqfeed.tf._data.passes import iterate
from seqfeed.tf._data.plan import Plan, UnseenSpec
from seqfeed.tf._io.failures import leave_trace
from seqfeed.tf._ops.sparse import to_dense
from seqfeed.tf._tensors.convert import tensor
from seqfeed.tf._tensors.graph import state
from seqfeed.tf._tensors.sparse_tensor import SparseTensor
from seqfeed.tf._tensors.specs import NoneTensorSpec, ShapedSpec, spec_of
from seqfeed.tf._tensors.tensor import Tensor
from seqfeed.tf._tracing.results import as_element
from seqfeed.tf.errors import InvalidArgumentError, OutOfRangeError


class Described:
    """TensorFlow 1's views of `element_spec`."""

    @property
    def element_spec(self) -> Any:
        raise NotImplementedError

    @property
    def output_types(self) -> Any:
        return nest.map_structure(lambda spec: spec.dtype, self.element_spec)

    @property
    def output_shapes(self) -> Any:
        return nest.map_structure(lambda spec: spec.shape, self.element_spec)


class Optional:
    """An element, or none."""

    def __init__(self, element_spec: Any, values: list[Any]) -> None:
        self.element_spec, self._values = element_spec, values

    @staticmethod
    def from_value(value: Any) -> Optional:
        [element] = as_element((value,))
        return Optional(nest.map_structure(spec_of, element), [element])

    @staticmethod
    def empty(element_spec: Any) -> Optional:
        return Optional(element_spec, [])

    def has_value(self, name: str | None = None) -> Tensor:
        return tensor(bool(self._values))

    def get_value(self, name: str | None = None) -> Any:
        if not self._values:
            raise InvalidArgumentError("this Optional has no value")
        return self._values[0]


class Iterator(Described):
    """One pass. After an element's error, it goes on with the next element."""

    initializer = None  #: TensorFlow 1's sessions ran this; here an iterator is ready when made.

    def __init__(self, plan: Plan) -> None:
        leave_trace("iterates over a dataset")
        self._spec, self._next = plan.spec, iterate(plan.stage, plan.spec).__next__

    @property
    def element_spec(self) -> Any:
        return self._spec

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if state.graph is not None:
            leave_trace("takes an element from an iterator")
        return self._next()

    def next(self) -> Any:
        return self.__next__()

    def get_next(self, name: str | None = None) -> Any:
        try:
            return self.__next__()
        except StopIteration:
            raise OutOfRangeError("End of sequence") from None

    def get_next_as_optional(self) -> Optional:
        try:
            return Optional(self._spec, [self.__next__()])
        except StopIteration:
            return Optional.empty(self._spec)


def _to_numpy(value: Any) -> Any:
    if isinstance(value, SparseTensor):
        value = to_dense(value, validate_indices=False)
    return None if value is None else value.numpy()


class NumpyIterator(Iterator):
    """One pass that gives NumPy values and bytes in place of tensors."""

    def __init__(self, plan: Plan) -> None:
        for spec in nest.flatten(plan.spec):
            if not isinstance(spec, ShapedSpec | NoneTensorSpec | UnseenSpec):
                raise TypeError(f"as_numpy_iterator cannot give values of {spec}")
        super().__init__(plan)

    def __next__(self) -> Any:
        element = super().__next__()
        if type(element) is Tensor:
            return element.numpy()
        return nest.map_structure(_to_numpy, element)
