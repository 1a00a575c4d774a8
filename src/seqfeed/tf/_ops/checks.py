"""Assertions, and printing."""

from __future__ import annotations

import builtins
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from seqfeed.tf import nest
from seqfeed.tf._ops import elementwise as each
from seqfeed.tf._ops.reductions import reduce_all
from seqfeed.tf._ops.reshaping import rank as rank_of
from seqfeed.tf._tensors.convert import integers, matching, tensor
from seqfeed.tf._tensors.dtypes import as_dtype, require_kind, string
from seqfeed.tf._tensors.operation import dense, emit
from seqfeed.tf._tensors.ragged_tensor import RaggedTensor, operand
from seqfeed.tf._tensors.sparse_tensor import SparseTensor
from seqfeed.tf._tensors.tensor import Array, Tensor, Value
from seqfeed.tf.errors import InvalidArgumentError, ShapeError


def _summary(array: Array, edge: int, depth: int = 0) -> str:
    """Write an array as tf.print does, with `edge` items at each end of each axis."""
    if not array.ndim:
        item = array.item()
        if isinstance(item, bytes):
            return '"' + repr(b"'\"" + item)[5:-1].replace('"', '\\"') + '"'
        if not isinstance(item, float):
            return str(int(item) if isinstance(item, bool) else item)
        short, full = (15, 17) if array.itemsize == 8 else (6, 9)
        text = f"{item:.{short}g}"
        return text if array.dtype.type(text) == array else f"{item:.{full}g}"
    count = len(array)
    shown = (
        range(count) if edge < 0 or count <= 2 * edge else [*range(edge), None, *range(-edge, 0)]
    )
    items = ["..." if i is None else _summary(array[i, ...], edge, depth + 1) for i in shown]
    gap = " " if array.ndim == 1 else "\n" * (array.ndim - 1) + " " * (depth + 1)
    return f"[{gap.join(items)}]"


class _Shown(str):
    """Text that a container prints without quotes."""

    def __repr__(self) -> str:
        return str(self)


def _decoded(item: Any) -> Any:
    return item.decode(errors="replace") if isinstance(item, bytes) else item


def _shown(value: Any, edge: int) -> Any:
    if isinstance(value, Tensor):
        return _Shown(_summary(value._array, edge))
    if isinstance(value, RaggedTensor):
        return nest.map_structure(_decoded, value.to_list())
    if isinstance(value, SparseTensor):
        parts = (_shown(part, edge) for part in (value.indices, value.values, value.dense_shape))
        return "'SparseTensor(indices={}, values={}, shape={})'".format(*parts)
    return value


def print(
    *inputs: Any,
    output_stream: Any = None,
    summarize: int = 3,
    sep: str = " ",
    end: str = "\n",
    name: Any = None,
) -> None:
    """Print the values of tensors, to standard error by default, each time the function runs."""
    leaves = nest.flatten(inputs)

    def run(*values: Any) -> tuple[()]:
        items = nest.pack_sequence_as(inputs, [_shown(value, summarize) for value in values])
        if len(inputs) == 1 and isinstance(inputs[0], Tensor) and values[0]._dims == ():
            items = [_decoded(values[0].numpy())] if values[0].dtype is string else items
        if isinstance(output_stream, str):
            with open(output_stream.removeprefix("file://"), "a", encoding="utf-8") as file:
                builtins.print(*items, sep=sep, end=end, file=file)
        else:
            builtins.print(*items, sep=sep, end=end, file=output_stream or sys.stderr)
        return ()

    emit("print", run, leaves, tuple, None, ["io"])


def format(
    template: str, inputs: Any, placeholder: str = "{}", summarize: int = 3, name: Any = None
) -> Any:
    values = [tensor(each) for each in ([inputs] if isinstance(inputs, Value) else inputs)]
    pieces = template.split(placeholder)
    if len(pieces) != len(values) + 1:
        raise ValueError(f"the template has {len(pieces) - 1} places for {len(values)} tensors")

    def kernel(*arrays: Array) -> Array:
        filled = [_summary(array, summarize) for array in arrays]
        text = "".join(a + b for a, b in zip(pieces, [*filled, ""], strict=True))
        return np.array(text.encode(), object)

    return dense("format", kernel, values, string, lambda: ())


def Assert(
    condition: Any, data: Sequence[Any], summarize: int | None = None, name: Any = None
) -> None:
    """Raise InvalidArgumentError, showing `data`, for an element whose condition is false."""
    holds = tensor(condition)
    require_kind("Assert", holds.dtype, "b")

    def run(passed: Tensor, *values: Any) -> tuple[()]:
        if not passed:
            shown = " ".join(str(_shown(value, summarize or 3)) for value in values)
            raise InvalidArgumentError(f"assertion failed: {shown}")
        return ()

    def block(count: int, passed: Any, *_: Any) -> Any:
        return (
            ()
            if isinstance(passed, np.ndarray) and passed.dtype == bool and passed.all()
            else NotImplemented
        )

    # A constant that fails must still fail only when the function runs.
    effects: Any = ["check"] if holds._symbol or not holds else []
    if effects:
        emit("assert", run, [holds, *nest.flatten(data)], tuple, lambda _: block, effects)


def _comparing(compare: Callable[..., Any], sign: str) -> Callable[..., None]:
    def check(x: Any, y: Any, message: Any = None, summarize: Any = None, name: Any = None) -> None:
        x, y = matching((x, y), None, compare.__name__)
        data = [message or "", f"x {sign} y does not hold: x =", x, "y =", y]
        Assert(reduce_all(compare(x, y)), data, summarize)

    return check


def _against_zero(compare: Callable[..., None]) -> Callable[..., None]:
    def check(x: Any, message: Any = None, summarize: Any = None, name: Any = None) -> None:
        compare(operand(x), 0, message, summarize)

    return check


assert_equal = _comparing(each.equal, "==")
assert_none_equal = _comparing(each.not_equal, "!=")
assert_less = _comparing(each.less, "<")
assert_less_equal = _comparing(each.less_equal, "<=")
assert_greater = _comparing(each.greater, ">")
assert_greater_equal = _comparing(each.greater_equal, ">=")
assert_positive = _against_zero(assert_greater)
assert_negative = _against_zero(assert_less)
assert_non_negative = _against_zero(assert_greater_equal)
assert_non_positive = _against_zero(assert_less_equal)


def assert_near(
    x: Any,
    y: Any,
    rtol: Any = None,
    atol: Any = None,
    message: Any = None,
    summarize: Any = None,
    name: Any = None,
) -> None:
    x, y = matching((x, y), None, "assert_near")
    usual = 10 * np.finfo(x.dtype.numpy).eps
    margin = each.add(
        each.abs(y) * (usual if rtol is None else rtol), usual if atol is None else atol
    )
    data = [message or "", "x and y are not close: x =", x, "y =", y]
    Assert(reduce_all(each.abs(x - y) <= margin), data, summarize)


def _check_rank(x: Any, fits: Callable[[Any], Any], wanted: str, message: Any) -> None:
    found, problem = rank_of(x), f"{message or ''} the rank must be {wanted}, not".lstrip()
    if found._symbol is None and not fits(found):
        raise ShapeError(f"{problem} {found}")
    Assert(fits(found), [problem, found])


def assert_rank(x: Any, rank: int, message: Any = None, name: str | None = None) -> None:
    _check_rank(x, lambda found: found == rank, str(rank), message)


def assert_rank_at_least(x: Any, rank: int, message: Any = None, name: str | None = None) -> None:
    _check_rank(x, lambda found: found >= rank, f"at least {rank}", message)


def assert_rank_in(x: Any, ranks: Any, message: Any = None, name: str | None = None) -> None:
    allowed = list(integers(ranks))
    _check_rank(x, lambda found: ~reduce_all(found != allowed), f"one of {allowed}", message)


def assert_scalar(tensor: Any, message: Any = None, name: str | None = None) -> None:
    assert_rank(tensor, 0, message)


def assert_type(tensor: Any, tf_type: Any, message: Any = None, name: str | None = None) -> None:
    if (found := operand(tensor).dtype) is not as_dtype(tf_type):
        raise TypeError(f"{message or ''} expected {tf_type!r}, not {found!r}".lstrip())


def assert_integer(x: Any, message: Any = None, name: str | None = None) -> None:
    require_kind(message or "assert_integer", operand(x).dtype, "iu")


def check_numerics(tensor: Any, message: Any, name: str | None = None) -> Any:
    x = operand(tensor)
    Assert(reduce_all(each.is_finite(x)), [message, "the tensor has NaN or infinite values"])
    return x


def assert_all_finite(x: Any, message: Any, name: str | None = None) -> Any:
    return check_numerics(x, message)
