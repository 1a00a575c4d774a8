"""Calling Python from within a traced function, and `tf.function`."""

from __future__ import annotations

import contextlib
import functools
import inspect
import logging
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from seqfeed.tf import errors, nest
from seqfeed.tf._tensors.convert import tensor
from seqfeed.tf._tensors.dtypes import as_dtype, string
from seqfeed.tf._tensors.graph import recording, state
from seqfeed.tf._tensors.operation import emit
from seqfeed.tf._tensors.ragged_tensor import operand
from seqfeed.tf._tensors.specs import TensorSpec, TypeSpec, spec_of
from seqfeed.tf._tensors.tensor import Tensor, Value
from seqfeed.tf._tracing.snapshot import unfixed

_REPORTED_AS: list[tuple[Any, type[errors.OpError]]] = [
    (ValueError | TypeError, errors.InvalidArgumentError),
    (StopIteration, errors.OutOfRangeError),
    (MemoryError, errors.ResourceExhaustedError),
    (NotImplementedError, errors.UnimplementedError),
    (Exception, errors.UnknownError),
]


def as_op_error(error: Exception) -> errors.OpError:
    """Return what TensorFlow reports when a Python function that it called raises `error`."""
    if isinstance(error, errors.OpError):
        return error
    kind = next(reported for raised, reported in _REPORTED_AS if isinstance(error, raised))
    return kind(f"{type(error).__name__}: {error}")


def _call_python(
    name: str,
    call: Callable[..., Any],
    convert: Any,
    inp: Sequence[Any],
    types: Any,
    stateful: bool,
) -> Any:
    several = isinstance(types, list | tuple)
    listed = types if several else [] if types is None else [types]
    checked = state.graph is not None or name == "py_function"
    specs: list[Any] = [
        s if isinstance(s, TypeSpec) else TensorSpec(None, as_dtype(s)) for s in listed
    ]

    def run(*values: Any) -> list[Any]:
        before, state.originals = state.originals, None  # The body is eager, wherever it is called.
        try:
            result = call(*values)
            found = (
                [] if result is None else result if isinstance(result, list | tuple) else [result]
            )
            found = found[: len(specs)]  # As TensorFlow does, which programs rely on.
            if len(found) != len(specs):
                raise ValueError(f"expected {len(specs)} results from {name}, but got {len(found)}")
            found = [convert(value, spec.dtype) for value, spec in zip(found, specs, strict=True)]
            for value, spec in zip(found, specs, strict=True):
                if checked and not spec.is_compatible_with(value):
                    raise TypeError(f"{name} should give {spec}, but gave {spec_of(value)}")
            return found
        except errors.OpError:
            raise
        except Exception as error:
            raise as_op_error(error) from error
        finally:
            state.originals = before

    results = emit(
        name, run, list(map(operand, inp)), lambda: specs, None, ["io"] if stateful else []
    )
    return results if several or not specs else results[0]


def _decorator(operation: Callable[..., Any], **options: Any) -> Any:
    def decorate(func: Callable[..., Any]) -> Any:
        @functools.wraps(func)
        def call(*args: Any, **kwargs: Any) -> Any:
            def with_names(*values: Any) -> Any:
                return func(
                    *values[: len(args)], **dict(zip(kwargs, values[len(args) :], strict=True))
                )

            return operation(with_names, [*args, *kwargs.values()], **options)

        return call

    return decorate


def py_function(func: Any = None, inp: Any = None, Tout: Any = None, name: Any = None) -> Any:
    """Call `func` on eager tensors, once an element. The shapes of its results are unknown."""
    if func is None or inp is None:
        decorate = _decorator(py_function, Tout=Tout)
        return decorate if func is None else decorate(func)
    return _call_python("py_function", unfixed(func), operand, inp, Tout, True)


def numpy_function(
    func: Any = None, inp: Any = None, Tout: Any = None, stateful: bool = True, name: Any = None
) -> Any:
    """Call `func` on NumPy arrays, once an element. It must return exactly the dtypes `Tout`."""
    if func is None or inp is None:
        decorate = _decorator(numpy_function, Tout=Tout, stateful=stateful)
        return decorate if func is None else decorate(func)
    exact, func = state.graph is not None, unfixed(func)

    def call(*values: Tensor) -> Any:
        return func(*(value.numpy() for value in values))

    def convert(value: Any, dtype: Any) -> Tensor:
        loose = dtype is string or not (exact or isinstance(value, np.ndarray | np.generic))
        return tensor(value, None, dtype) if loose else tensor(np.asarray(value))

    return _call_python("numpy_function", call, convert, inp, Tout, stateful)


def function(func: Any = None, input_signature: Any = None, *how: Any, **options: Any) -> Any:
    """Return `func` as a plain call that takes arrays as tensors, and gives tensors.

    The other arguments choose how TensorFlow compiles, and change no result.
    """
    if func is None:
        return functools.partial(function, input_signature=input_signature)

    def argument(value: Any) -> Any:
        return tensor(value) if isinstance(value, np.ndarray | np.generic) else value

    def result(value: Any) -> Any:
        plain = isinstance(value, int | float | str | bytes | np.ndarray | np.generic)
        return tensor(value) if plain else value

    def fitted(spec: Any, value: Any) -> Any:
        if nest.is_nested(spec):
            keys = spec if isinstance(spec, dict) else range(len(spec))
            found = {key: fitted(spec[key], value[key]) for key in keys}
            return nest._like(spec, found if isinstance(spec, dict) else list(found.values()))
        value = value if isinstance(value, Value) else tensor(value, spec.dtype)
        if not spec.is_compatible_with(value):
            raise TypeError(f"an argument of {spec_of(value)} does not fit the signature {spec}")
        return value

    @functools.wraps(func)
    def call(*args: Any, **kwargs: Any) -> Any:
        if input_signature is not None:
            bound = inspect.signature(func).bind(*args, **kwargs)
            own = int(next(iter(bound.arguments), "") in ("self", "cls"))
            end, args, kwargs = own + len(input_signature), bound.args, bound.kwargs
            args = (*args[:own], *map(fitted, input_signature, args[own:end]), *args[end:])
        args = tuple(map(_where_arrays(argument), args))
        kwargs = {name: _where_arrays(argument)(value) for name, value in kwargs.items()}
        return nest.map_structure(result, func(*args, **kwargs))

    call.python_function = func  # type: ignore[attr-defined]
    return call


def _where_arrays(convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Convert within a structure, but pass one without arrays as the same object."""

    def apply(value: Any) -> Any:
        found = any(isinstance(leaf, np.ndarray | np.generic) for leaf in nest.flatten(value))
        return nest.map_structure(convert, value) if found else value

    return apply


def executing_eagerly() -> bool:
    return state.graph is None


def no_context(*args: Any, **kwargs: Any) -> contextlib.nullcontext[None]:
    """Names, devices and the order of operations need no stating here."""
    return contextlib.nullcontext()


def no_op(name: Any = None) -> None:
    """Do nothing, as a branch of `cond` may have to."""


def group(*inputs: Any, name: Any = None) -> None:
    """Do nothing, as operations with effects run whether or not anything depends on them."""


def run_functions_eagerly(run_eagerly: bool) -> None:
    """Do nothing, as `tf.function` is always a plain call."""


def get_logger() -> logging.Logger:
    return logging.getLogger("seqfeed")


def init_scope() -> Any:
    return recording(None)
