"""Random operations. They follow TensorFlow's distributions, but not its sequences of numbers."""

from __future__ import annotations

import math
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from seqfeed.arrays import Ragged
from seqfeed.tf._core.convert import param, partial, tensor
from seqfeed.tf._core.dtypes import DType, as_dtype, float32, float64, int64, require_kind, uint64
from seqfeed.tf._core.graph import state
from seqfeed.tf._core.layout import depth, offsets_of
from seqfeed.tf._core.lifting import constant_params, in_arrays
from seqfeed.tf._core.operation import Call, dense
from seqfeed.tf._core.ragged_tensor import RaggedTensor, operand
from seqfeed.tf._core.tensor import Array, Tensor
from seqfeed.tf._ops import elementwise as each
from seqfeed.tf._ops import reshaping
from seqfeed.tf._ops.ordering import argsort
from seqfeed.tf._ops.reductions import argmax
from seqfeed.tf._ops.selection import gather
from seqfeed.tf.errors import InvalidArgumentError

# Gives this many values. Two calls give what one call for both would, so block size has no effect.
Draw = Callable[[np.random.Generator, int], Array]


class _Stream:
    """A generator. Unless it is seeded, it starts afresh in a forked process."""

    def __init__(self, *seeds: int) -> None:
        self._seeds, self._process = [seed % 2**64 for seed in seeds], os.getpid()
        self._generator = np.random.default_rng(self._seeds or None)

    def generator(self) -> np.random.Generator:
        if not self._seeds and self._process != os.getpid():
            self._generator, self._process = np.random.default_rng(), os.getpid()
        return self._generator


class _Seeding:
    def __init__(self, seed: int | None) -> None:
        self.seed = seed
        self._eager: dict[int | None, _Stream] = {}
        self._traced = 0

    def stream(self, seed: int | None) -> _Stream:
        """Return the stream of an operation: its own if it is traced, else one for each seed."""
        seeds = [] if self.seed is None and seed is None else [self.seed or 0, seed or 0]
        if state.graph is None:
            if seed not in self._eager:
                self._eager[seed] = _Stream(*seeds)
            return self._eager[seed]
        self._traced += 1
        return _Stream(*seeds, self._traced) if seeds and seed is None else _Stream(*seeds)


_seeding = _Seeding(None)


def set_seed(seed: int | None) -> None:
    """Make the draws of all later operations repeatable."""
    global _seeding
    _seeding = _Seeding(None if seed is None else int(seed))


def global_seed() -> int | None:
    return _seeding.seed


def _drawn(name: str, draw: Draw, shape: Any, dtype: DType, seed: Any, stateless: bool) -> Any:
    sizes = param(shape)

    def shaped(generator: np.random.Generator, wanted: list[int]) -> Array:
        if not isinstance(wanted, list):
            raise ValueError("the shape must be a vector")
        return draw(generator, math.prod(wanted)).reshape(wanted)

    if stateless:
        key = tensor(seed)
        key.shape.assert_is_compatible_with([2])

        def keyed(seeds: Array, wanted: list[int]) -> Array:
            return shaped(_Stream(*seeds.tolist()).generator(), wanted)

        return dense(name, keyed, [key], dtype, lambda: partial(sizes), None, [sizes])
    stream = _seeding.stream(seed)

    def kernel(wanted: list[int]) -> Array:
        return shaped(stream.generator(), wanted)

    def lift(call: Call) -> Any:
        if constant_params(call):
            return lambda count, wanted: kernel([count, *wanted])

        def block(count: int, wanted: Array) -> Any:
            if (wanted < 0).any():
                return NotImplemented
            offsets = offsets_of(wanted[:, 0])
            values = kernel([offsets[-1], *call.spec.shape[1:]])
            return Ragged.unchecked(values, offsets)

        return block if depth(call.spec) == 1 and in_arrays(call) else None

    return dense(name, kernel, [], dtype, lambda: partial(sizes), lift, [sizes], ["random"])


def _uniform(shape: Any, low: Any, high: Any, dtype: Any, seed: Any, stateless: bool) -> Any:
    kind = as_dtype(dtype)
    require_kind("uniform", kind, "if")
    if high is None and kind.is_integer:
        raise ValueError("random integers need a maxval")
    low, high = tensor(low, kind), tensor(1 if high is None else high, kind)

    def bits(generator: np.random.Generator, count: int) -> Array:
        return generator.integers(0, 2**64, count, np.uint64)

    def unit(generator: np.random.Generator, count: int) -> Any:
        # As many bits as the type holds, so that rounding never gives 1.
        digits = np.finfo(kind.numpy).nmant
        return np.ldexp(bits(generator, count) >> np.uint64(64 - digits), -digits).astype(
            kind.numpy
        )

    def within(drawn: Array, first: Array, end: Array) -> Any:
        if (first >= end).any() and drawn.size:
            raise InvalidArgumentError("random integers need minval < maxval")
        return (drawn % (end.astype(np.int64) - first).astype(np.uint64)).astype(np.int64) + first

    if kind.is_floating:
        return _drawn("uniform", unit, shape, kind, seed, stateless) * (high - low) + low
    drawn = _drawn("uniform", bits, shape, uint64, seed, stateless)
    return each.combine("uniform", each.quiet(within), [drawn, low, high], kind)


def _normal(
    shape: Any, mean: Any, stddev: Any, dtype: Any, seed: Any, stateless: bool, limit: float
) -> Any:
    kind = as_dtype(dtype)
    require_kind("normal", kind, "f")

    def draw(generator: np.random.Generator, count: int) -> Array:
        kept = np.empty(0)
        while len(kept) < count:
            more = generator.standard_normal(count - len(kept))
            kept = np.concatenate([kept, more[np.abs(more) < limit]])
        return kept.astype(kind.numpy)

    return _drawn("normal", draw, shape, kind, seed, stateless) * stddev + mean


def uniform(
    shape: Any,
    minval: Any = 0,
    maxval: Any = None,
    dtype: Any = float32,
    seed: Any = None,
    name: Any = None,
) -> Any:
    return _uniform(shape, minval, maxval, dtype, seed, False)


def normal(
    shape: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = float32,
    seed: Any = None,
    name: Any = None,
) -> Any:
    return _normal(shape, mean, stddev, dtype, seed, False, math.inf)


def truncated_normal(
    shape: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = float32,
    seed: Any = None,
    name: Any = None,
) -> Any:
    return _normal(shape, mean, stddev, dtype, seed, False, 2)


def stateless_uniform(
    shape: Any,
    seed: Any,
    minval: Any = 0,
    maxval: Any = None,
    dtype: Any = float32,
    name: Any = None,
) -> Any:
    return _uniform(shape, minval, maxval, dtype, seed, True)


def stateless_normal(
    shape: Any,
    seed: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = float32,
    name: Any = None,
) -> Any:
    return _normal(shape, mean, stddev, dtype, seed, True, math.inf)


def stateless_truncated_normal(
    shape: Any,
    seed: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = float32,
    name: Any = None,
) -> Any:
    return _normal(shape, mean, stddev, dtype, seed, True, 2)


def split(seed: Any, num: int = 2) -> Any:
    """Return `num` seeds for stateless operations, made from one."""
    key = tensor(seed)
    return stateless_uniform([num, 2], key, key.dtype.min, key.dtype.max, key.dtype)


def shuffle(value: Any, seed: Any = None, name: str | None = None) -> Any:
    """Return the rows in a random order."""
    x = operand(value)
    if x._dims == ():
        return x
    count = x.nrows() if isinstance(x, RaggedTensor) else reshaping.shape(x)[0]
    shuffled = gather(x, argsort(uniform([count], dtype=float64, seed=seed)))
    return reshaping.ensure_shape(shuffled, x.shape) if isinstance(x, Tensor) else shuffled


def categorical(
    logits: Any, num_samples: Any, dtype: Any = None, seed: Any = None, name: str | None = None
) -> Any:
    """Draw `num_samples` classes for each row of unnormalised log-probabilities."""
    scores = each.cast(logits, float64)
    scores.shape.assert_has_rank(2)
    sizes = reshaping.shape(scores)
    noise = uniform(
        [sizes[0], each.cast(num_samples, sizes.dtype), sizes[1]], dtype=float64, seed=seed
    )
    return argmax(scores[:, None] - each.log(-each.log(noise)), -1, dtype or int64)
