"""`tf.keras.backend`: the questions and aliases that input functions use."""

from __future__ import annotations

from typing import Any

from seqfeed.tf._ops.elementwise import cast
from seqfeed.tf._ops.reshaping import shape
from seqfeed.tf._ops.sparse import to_dense as _to_dense
from seqfeed.tf._tensors.sparse_tensor import SparseTensor

__all__ = ["cast", "epsilon", "floatx", "int_shape", "is_sparse", "ndim", "shape", "to_dense"]


def is_sparse(tensor: Any) -> bool:
    return isinstance(tensor, SparseTensor)


def to_dense(tensor: Any) -> Any:
    return _to_dense(tensor) if is_sparse(tensor) else tensor


def int_shape(x: Any) -> tuple[int | None, ...] | None:
    return None if getattr(x.shape, "rank", 0) is None else tuple(x.shape)


def ndim(x: Any) -> Any:
    return x.shape.rank


def floatx() -> str:
    return "float32"


def epsilon() -> float:
    return 1e-7
