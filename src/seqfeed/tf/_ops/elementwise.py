"""Operations on each value alone, or on corresponding values of broadcast operands."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from seqfeed.tf._tensors import dtypes
from seqfeed.tf._tensors.convert import matching, tensor
from seqfeed.tf._tensors.dtypes import DType, as_dtype, bool_, require_kind
from seqfeed.tf._tensors.lifting import broadcasting, valuewise
from seqfeed.tf._tensors.operation import compute, dense, dims
from seqfeed.tf._tensors.ragged_tensor import RaggedTensor, operand
from seqfeed.tf._tensors.rows import aligned_values
from seqfeed.tf._tensors.shapes import broadcast
from seqfeed.tf._tensors.sparse_tensor import SparseTensor
from seqfeed.tf._tensors.tensor import Array, Tensor
from seqfeed.tf.errors import DTypeError, InvalidArgumentError, UnimplementedError

Kernel = Callable[..., Any]
REAL, NUMBER, FLOAT, INTEGER, ANY = "iuf", "iufc", "fc", "iu", "biufcO"


def map_values(x: Any, function: Callable[[Any], Any]) -> Any:
    """Apply a function of dense tensors to a dense tensor, or to the values of another kind."""
    if isinstance(x, RaggedTensor):
        return x.with_flat_values(function(x.flat_values))
    if isinstance(x, SparseTensor):
        return x.with_values(function(x.values))
    return function(tensor(x))


def quiet(function: Kernel) -> Kernel:
    """Let overflow wrap and infinities arise without NumPy's warnings, as in TensorFlow."""

    def kernel(*arrays: Array) -> Any:
        with np.errstate(all="ignore"):
            return function(*arrays)

    kernel.loud = function  # type: ignore[attr-defined]  # For a caller that is quiet already.
    return kernel


def each_value(name: str, kernel: Kernel, x: Any, dtype: DType) -> Any:
    """Apply a kernel that gives one value for each value."""
    if type(x) is not Tensor:
        return map_values(x, lambda values: each_value(name, kernel, values, dtype))
    result = dense(name, kernel, [x], dtype, lambda: x._dims, valuewise)
    if x._symbol and x._symbol.flat is not None:
        result._symbol.flat = each_value(name, kernel, x._symbol.flat, dtype)
    return result


def combine(name: str, kernel: Kernel, operands: Sequence[Any], dtype: DType) -> Any:
    """Apply a kernel to dense or ragged operands, which are broadcast against each other."""
    if all(type(each) is Tensor for each in operands):
        result = dense(
            name, kernel, operands, dtype, lambda: broadcast(*map(dims, operands)), broadcasting
        )
        if result._symbol and len(shaped := [x for x in operands if x._dims != ()]) == 1:
            flat = shaped[0]._symbol and shaped[0]._symbol.flat
            if flat is not None:
                given = [flat if x is shaped[0] else x for x in operands]
                result._symbol.flat = combine(name, kernel, given, dtype)
        return result
    if any(isinstance(each, SparseTensor) for each in operands):
        raise DTypeError(f"{name} does not take a SparseTensor; use tf.sparse.to_dense first")
    ragged = [each for each in operands if isinstance(each, RaggedTensor)]
    form = max(ragged, key=lambda each: (each.shape.rank or 0, each.ragged_rank))
    flat = [aligned_values(form, each) for each in operands]
    return form.with_flat_values(combine(name, kernel, flat, dtype))


def named(function: Any, name: str) -> Callable[..., Any]:
    function.__name__ = function.__qualname__ = name
    return function  # type: ignore[no-any-return]


def unary(label: str, function: Kernel, kinds: str, result: DType | None = None) -> Any:
    kernel = quiet(function)

    def operation(x: Any, name: str | None = None) -> Any:
        x = operand(x)
        require_kind(label, x.dtype, kinds)
        return each_value(label, kernel, x, result or x.dtype)

    return named(operation, label)


def binary(label: str, function: Kernel, kinds: str, result: DType | None = None) -> Any:
    kernel = quiet(function)
    # A ufunc warns only of floats, and not when it compares them.
    silent = ("biuO" if result is None else ANY) if isinstance(function, np.ufunc) else ""

    def operation(x: Any, y: Any, name: str | None = None) -> Any:
        if type(x) is Tensor and x._symbol is None and (dtype := x.dtype).kind in kinds:
            # The usual eager case, kept short for functions that are called for each element.
            other = operand(y, dtype)
            if type(other) is Tensor and other._symbol is None and other.dtype is dtype:
                run = function if dtype.kind in silent else kernel
                return compute(label, run, result or dtype, (x, other), ())
        pair = matching((x, y), None, label)
        require_kind(label, pair[0].dtype, kinds)
        return combine(label, kernel, pair, result or pair[0].dtype)

    return named(operation, label)


def cast(x: Any, dtype: Any, name: str | None = None) -> Any:
    """Convert to another dtype. Floats are cut towards zero, and integers wrap.

    >>> cast([1.9, -1.9], "int32").numpy().tolist()
    [1, -1]
    """
    x, target = operand(x), as_dtype(dtype)
    if x.dtype is target:
        return x
    if dtypes.string in (x.dtype, target):
        raise UnimplementedError(
            f"cannot cast {x.dtype.name} to {target.name}; "
            "use tf.strings.to_number or tf.strings.as_string"
        )

    def kernel(array: Array) -> Array:
        return (array if target.is_complex else array.real).astype(target.numpy)

    result = each_value("cast", quiet(kernel) if x.dtype.kind in "fc" else kernel, x, target)
    if result._symbol is not None and target.kind == "i" and target.size >= 4:
        result._symbol.partial = x._symbol.partial
    return result


def saturate_cast(value: Any, dtype: Any, name: str | None = None) -> Any:
    x, target = operand(value), as_dtype(dtype)
    ends = [max(x.dtype.min, target.min), min(x.dtype.max, target.max)]
    low, high = np.array(ends, x.dtype.numpy)
    if x.dtype.is_floating and target.is_integer and int(high) > target.max:
        high = np.nextafter(high, low)
    return cast(clip_by_value(x, low, high), target)


def _dividing(function: Kernel) -> Kernel:
    def kernel(x: Array, y: Array) -> Any:
        if y.dtype.kind in INTEGER and not y.all() and x.size:
            raise InvalidArgumentError("integer division by zero")
        return function(x, y)

    return kernel


def _floor_divide(x: Array, y: Array) -> Any:
    return np.floor(x / y) if x.dtype.kind == "f" else x // y


def _truncate_divide(x: Array, y: Array) -> Any:
    return np.trunc(x / y) if x.dtype.kind == "f" else (x - np.fmod(x, y)) // y


def _power(x: Array, y: Array) -> Any:
    if y.dtype.kind == "i" and (y < 0).any() and x.size:
        raise InvalidArgumentError("integers cannot be raised to negative integer powers")
    return np.power(x, y)


def _add(x: Array, y: Array) -> Any:
    total = x + y
    return np.array(total, object) if isinstance(total, bytes) else total


def _by_python(function: Callable[[float], float]) -> Kernel:
    def guarded(value: float) -> float:
        try:
            return function(value)
        except (ValueError, OverflowError):
            return math.inf

    return np.vectorize(guarded, otypes=[np.float64])


def _softplus(x: Array) -> Any:
    return np.logaddexp(x, 0)


negative = unary("negative", np.negative, "ifc")
sign = unary("sign", np.sign, NUMBER)
square = unary("square", np.square, NUMBER)
sqrt = unary("sqrt", np.sqrt, FLOAT)
rsqrt = unary("rsqrt", lambda x: 1 / np.sqrt(x), FLOAT)
reciprocal = unary("reciprocal", np.reciprocal, FLOAT)
reciprocal_no_nan = unary("reciprocal_no_nan", lambda x: np.where(x == 0, 0, 1 / x), FLOAT)
exp = unary("exp", np.exp, FLOAT)
expm1 = unary("expm1", np.expm1, FLOAT)
log = unary("log", np.log, FLOAT)
log1p = unary("log1p", np.log1p, FLOAT)
floor = unary("floor", np.floor, "f")
ceil = unary("ceil", np.ceil, "f")
rint = unary("rint", np.rint, "f")
round = unary("round", lambda x: np.rint(x) if x.dtype.kind == "f" else x, REAL)
sin = unary("sin", np.sin, FLOAT)
cos = unary("cos", np.cos, FLOAT)
tan = unary("tan", np.tan, FLOAT)
asin = unary("asin", np.arcsin, FLOAT)
acos = unary("acos", np.arccos, FLOAT)
atan = unary("atan", np.arctan, FLOAT)
sinh = unary("sinh", np.sinh, FLOAT)
cosh = unary("cosh", np.cosh, FLOAT)
tanh = unary("tanh", np.tanh, FLOAT)
asinh = unary("asinh", np.arcsinh, FLOAT)
acosh = unary("acosh", np.arccosh, FLOAT)
atanh = unary("atanh", np.arctanh, FLOAT)
erf = unary("erf", _by_python(math.erf), "f")
erfc = unary("erfc", _by_python(math.erfc), "f")
lgamma = unary("lgamma", _by_python(math.lgamma), "f")
sigmoid = unary("sigmoid", lambda x: 1 / (1 + np.exp(-x)), FLOAT)
softplus = unary("softplus", _softplus, "f")
softsign = unary("softsign", lambda x: x / (1 + np.abs(x)), "f")
log_sigmoid = unary("log_sigmoid", lambda x: -_softplus(-x), "f")
relu = unary("relu", lambda x: np.maximum(x, 0), REAL)
is_nan = unary("is_nan", np.isnan, "f", bool_)
is_inf = unary("is_inf", np.isinf, "f", bool_)
is_finite = unary("is_finite", np.isfinite, "f", bool_)
logical_not = unary("logical_not", np.logical_not, "b")
invert = unary("invert", np.invert, INTEGER)

add = binary("add", _add, NUMBER + "O")
subtract = binary("subtract", np.subtract, NUMBER)
multiply = binary("multiply", np.multiply, NUMBER)
realdiv = binary("realdiv", np.true_divide, FLOAT)
floordiv = binary("floordiv", _dividing(_floor_divide), REAL)
floormod = binary("floormod", _dividing(np.mod), REAL)
truncatediv = binary("truncatediv", _dividing(_truncate_divide), REAL)
truncatemod = binary("truncatemod", _dividing(np.fmod), REAL)
pow = binary("pow", _power, NUMBER)
maximum = binary("maximum", np.maximum, REAL)
minimum = binary("minimum", np.minimum, REAL)
atan2 = binary("atan2", np.arctan2, "f")
squared_difference = binary("squared_difference", lambda x, y: np.square(x - y), NUMBER)
multiply_no_nan = binary("multiply_no_nan", lambda x, y: np.where(y == 0, 0, x * y), FLOAT)
xlogy = binary("xlogy", lambda x, y: np.where(x == 0, 0, x * np.log(y)), FLOAT)
xlog1py = binary("xlog1py", lambda x, y: np.where(x == 0, 0, x * np.log1p(y)), FLOAT)
xdivy = binary("xdivy", lambda x, y: np.where(x == 0, 0, x / y), FLOAT)
equal = binary("equal", np.equal, ANY, bool_)
not_equal = binary("not_equal", np.not_equal, ANY, bool_)
less = binary("less", np.less, REAL, bool_)
less_equal = binary("less_equal", np.less_equal, REAL, bool_)
greater = binary("greater", np.greater, REAL, bool_)
greater_equal = binary("greater_equal", np.greater_equal, REAL, bool_)
logical_and = binary("logical_and", np.logical_and, "b")
logical_or = binary("logical_or", np.logical_or, "b")
logical_xor = binary("logical_xor", np.logical_xor, "b")
bitwise_and = binary("bitwise_and", np.bitwise_and, INTEGER)
bitwise_or = binary("bitwise_or", np.bitwise_or, INTEGER)
bitwise_xor = binary("bitwise_xor", np.bitwise_xor, INTEGER)
left_shift = binary("left_shift", lambda x, y: x << np.clip(y, 0, 8 * y.itemsize - 1), INTEGER)
right_shift = binary("right_shift", lambda x, y: x >> np.clip(y, 0, 8 * y.itemsize - 1), INTEGER)
_divide_no_nan = binary("divide_no_nan", lambda x, y: np.where(y == 0, 0, x / y), FLOAT)


def abs(x: Any, name: str | None = None) -> Any:
    x = operand(x)
    require_kind("abs", x.dtype, NUMBER)
    return each_value("abs", np.abs, x, x.dtype.real_dtype if x.dtype.is_complex else x.dtype)


def _as_floats(x: Any, y: Any) -> list[Any]:
    pair = matching((x, y), None, "divide")
    dtype = pair[0].dtype
    if dtype.is_integer:
        return [cast(each, dtypes.float32 if dtype.size <= 2 else dtypes.float64) for each in pair]
    return pair


def divide(x: Any, y: Any, name: str | None = None) -> Any:
    """Divide as Python does. 8- and 16-bit integers give float32, and wider ones float64."""
    return realdiv(*_as_floats(x, y))


def divide_no_nan(x: Any, y: Any, name: str | None = None) -> Any:
    return _divide_no_nan(*_as_floats(x, y))


def div(x: Any, y: Any, name: str | None = None) -> Any:
    """Divide as Python 2 did."""
    x, y = matching((x, y), None, "div")
    return (floordiv if x.dtype.is_integer else realdiv)(x, y)


def add_n(inputs: Sequence[Any], name: str | None = None) -> Any:
    if not isinstance(inputs, list | tuple) or not inputs:
        raise ValueError("add_n needs a list of at least one tensor")
    total, *rest = matching(inputs, None, "add_n")
    for each in rest:
        total.shape.assert_is_compatible_with(each.shape)
        total = add(total, each)
    return total


def scalar_mul(scalar: Any, x: Any, name: str | None = None) -> Any:
    operand(scalar).shape.assert_has_rank(0)
    return multiply(x, scalar)


def clip_by_value(t: Any, clip_value_min: Any, clip_value_max: Any, name: str | None = None) -> Any:
    x = operand(t)
    clipped = maximum(minimum(x, clip_value_max), clip_value_min)
    x.shape.assert_is_compatible_with(clipped.shape)
    return clipped


def select(condition: Any, x: Any, y: Any) -> Any:
    """Take `x` where the condition holds, and `y` elsewhere."""
    mask, pair = operand(condition), matching((x, y), None, "where")
    require_kind("the condition of where", mask.dtype, "b")
    return combine("where", np.where, [mask, *pair], pair[0].dtype)
