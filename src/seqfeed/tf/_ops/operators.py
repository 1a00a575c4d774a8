"""Attaches Python's operators, and the methods that are operations, to the tensor classes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from seqfeed.tf._ops import elementwise as each
from seqfeed.tf._ops import indexing, linalg, ragged, reshaping, sparse
from seqfeed.tf._tensors.convert import matching, tensor
from seqfeed.tf._tensors.ragged_tensor import RaggedTensor
from seqfeed.tf._tensors.sparse_tensor import SparseTensor
from seqfeed.tf._tensors.tensor import Tensor
from seqfeed.tf.errors import ShapeError

Operation = Callable[..., Any]


def _by_dtype(logical: Operation, bitwise: Operation) -> Operation:
    def operation(*operands: Any) -> Any:
        converted = matching(operands, None, logical.__name__)
        return (logical if converted[0].dtype.is_bool else bitwise)(*converted)

    return operation


def _comparison(operation: Operation, unlike: bool) -> Operation:
    """Python's `==` gives one answer for shapes that do not fit, where `tf.equal` raises."""

    def compare(x: Any, y: Any) -> Any:
        if y is None:
            return unlike
        try:
            return operation(x, y)
        except ShapeError:
            return tensor(unlike)

    return compare


def _reflected(operation: Operation) -> Operation:
    return lambda x, y: operation(y, x)


def _scaling(operation: Operation) -> Operation:
    def scale(x: SparseTensor, y: Any) -> Any:
        factor = sparse.values_at(x, matching((x, y), None, operation.__name__)[1])
        return x.with_values(operation(x.values, factor))

    return scale


_BINARY = {
    "add": each.add,
    "sub": each.subtract,
    "mul": each.multiply,
    "truediv": each.divide,
    "floordiv": each.floordiv,
    "mod": each.floormod,
    "pow": each.pow,
    "matmul": linalg.matmul,
    "and": _by_dtype(each.logical_and, each.bitwise_and),
    "or": _by_dtype(each.logical_or, each.bitwise_or),
    "xor": _by_dtype(each.logical_xor, each.bitwise_xor),
}
_SHARED = {
    **{f"__{name}__": operation for name, operation in _BINARY.items()},
    **{f"__r{name}__": _reflected(operation) for name, operation in _BINARY.items()},
    "__eq__": _comparison(each.equal, False),
    "__ne__": _comparison(each.not_equal, True),
    "__lt__": each.less,
    "__le__": each.less_equal,
    "__gt__": each.greater,
    "__ge__": each.greater_equal,
    "__neg__": each.negative,
    "__abs__": each.abs,
    "__round__": lambda x: each.round(x),
    "__invert__": _by_dtype(each.logical_not, each.invert),
    "__hash__": None,
    "set_shape": reshaping.set_shape,
}
_METHODS: dict[type, dict[str, Any]] = {
    Tensor: {**_SHARED, "__getitem__": indexing.getitem},
    RaggedTensor: {
        **_SHARED,
        "__getitem__": indexing.getitem_ragged,
        "__iter__": ragged.iterate,
        "bounding_shape": ragged.bounding,
        "from_sparse": staticmethod(ragged.from_sparse),
        "from_tensor": staticmethod(ragged.from_tensor),
        "merge_dims": ragged.merge_dims,
        "to_sparse": ragged.to_sparse,
        "to_tensor": ragged.to_tensor,
    },
    SparseTensor: {
        "__mul__": _scaling(each.multiply),
        "__truediv__": _scaling(each.divide),
        "set_shape": reshaping.set_shape,
    },
}

for _class, _methods in _METHODS.items():
    for _name, _method in _methods.items():
        setattr(_class, _name, _method)
