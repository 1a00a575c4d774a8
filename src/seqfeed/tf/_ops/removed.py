"""Operations of TensorFlow 1 that were removed, or that took other arguments."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any

from seqfeed.tf._ops import (
    calls,
    codecs,
    creation,
    reshaping,
    selection,
    sparse,
    splitting,
    strings,
)
from seqfeed.tf._ops.elementwise import cast
from seqfeed.tf._tensors import dtypes
from seqfeed.tf._tensors.convert import matching, tensor
from seqfeed.tf._tensors.ragged_tensor import operand
from seqfeed.tf._tensors.sparse_tensor import SparseTensor
from seqfeed.tf._tensors.tensor import Tensor


def respelled(operation: Callable[..., Any], order: str, **renamed: str) -> Callable[..., Any]:
    """Return an operation with its old order of arguments, and their old names beside the new."""
    names = order.split()

    @functools.wraps(operation)
    def old(*args: Any, **kwargs: Any) -> Any:
        if len(args) > len(names):
            raise TypeError(f"{operation.__name__} takes at most {len(names)} arguments")
        given: dict[str, Any] = {}
        for name, value in (*zip(names, args, strict=False), *kwargs.items()):
            if value is not None and given.setdefault(renamed.get(name, name), value) is not value:
                raise ValueError(f"{name} was given twice, by its old and its new name")
        return operation(**given)

    return old


def _caster(dtype: dtypes.DType) -> Callable[..., Any]:
    return lambda x, name=None: cast(x, dtype)


to_float, to_double = _caster(dtypes.float32), _caster(dtypes.float64)
to_int32, to_int64 = _caster(dtypes.int32), _caster(dtypes.int64)
string_to_number = respelled(strings.to_number, "input out_type name", string_tensor="input")
decode_raw = respelled(
    codecs.decode_raw, "input_bytes out_type little_endian name", bytes="input_bytes"
)
decode_csv = respelled(
    codecs.decode_csv,
    "records record_defaults field_delim use_quote_delim name na_value select_cols",
)
reduce_join = respelled(
    strings.reduce_join,
    "inputs axis keepdims separator name",
    keep_dims="keepdims",
    reduction_indices="axis",
)
substr = respelled(strings.substr, "input pos len name unit")


def py_func(func: Any, inp: Any, Tout: Any, stateful: bool = True, name: Any = None) -> Any:
    return calls.numpy_function(func, inp, Tout, stateful)


def _as_result(rows: Any, result_type: str) -> Any:
    if result_type not in ("SparseTensor", "RaggedTensor"):
        raise ValueError("result_type must be 'SparseTensor' or 'RaggedTensor'")
    return rows.to_sparse() if result_type == "SparseTensor" else rows


def string_split(
    source: Any,
    sep: Any = None,
    skip_empty: bool = True,
    delimiter: Any = None,
    result_type: str = "SparseTensor",
    name: str | None = None,
) -> Any:
    """Split a vector of strings at each of the bytes of `sep`; with none, into single bytes."""
    x, given = strings.text_operand(source, "string_split"), delimiter if sep is None else sep
    x.shape.assert_has_rank(1)
    marks = b" " if given is None else strings.text(given)
    if not marks:
        return _as_result(splitting.bytes_split(x), result_type)
    cut = re.compile(b"[%s]" % re.escape(marks)).split

    def parts(item: bytes) -> list[bytes]:
        return [part for part in cut(item) if part or not skip_empty] if item else []

    return _as_result(splitting.divide("string_split", parts, x), result_type)


def split_strings(
    input: Any = None,
    sep: Any = None,
    maxsplit: int = -1,
    result_type: str = "SparseTensor",
    source: Any = None,
    name: str | None = None,
) -> Any:
    x = strings.text_operand(source if input is None else input, "split")
    return _as_result(splitting.split(x[None] if x._dims == () else x, sep, maxsplit), result_type)


def sparse_to_dense(
    sparse_indices: Any,
    output_shape: Any,
    sparse_values: Any,
    default_value: Any = 0,
    validate_indices: bool = True,
    name: str | None = None,
) -> Any:
    indices, size = cast(sparse_indices, dtypes.int64), cast(output_shape, dtypes.int64)
    if len(indices.shape) < 2:
        indices = reshaping.reshape(indices, [-1, 1])
    values = tensor(sparse_values)
    if values._dims == ():
        values = creation.fill(reshaping.shape(indices)[:1], values)
    return sparse.to_dense(SparseTensor(indices, values, size), default_value, validate_indices)


def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Any:
    """Unlike today's, this does not broadcast, and a vector of conditions chooses whole rows."""
    mask = operand(condition)
    if x is not None and y is not None and isinstance(mask, Tensor):
        x, y = matching((x, y), None, "where")
        x.shape.assert_is_compatible_with(y.shape)
        if mask.shape.rank == 1:
            mask = mask[(slice(None), *[None] * (len(x.shape) - 1))]
        elif mask.shape.rank:
            mask.shape.assert_is_compatible_with(x.shape)
    return selection.where(mask, x, y)
