"""Random operations. They follow TensorFlow's distributions, but not its sequences of numbers."""

from __future__ import annotations

import math
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from seqfeed import _kernel
from seqfeed.arrays import Ragged
from seqfeed.arrays.offsets import from_lengths
from seqfeed.tf._ops import elementwise as each
from seqfeed.tf._ops import reshaping
from seqfeed.tf._ops.ordering import argsort
from seqfeed.tf._ops.reductions import argmax
from seqfeed.tf._ops.selection import gather
from seqfeed.tf._tensors.chance import note
from seqfeed.tf._tensors.convert import param, partial, tensor
from seqfeed.tf._tensors.dtypes import (
    DType,
    as_dtype,
    float32,
    float64,
    int64,
    require_kind,
    uint64,
)
from seqfeed.tf._tensors.graph import state
from seqfeed.tf._tensors.layout import depth
from seqfeed.tf._tensors.lifting import constant_params, in_arrays
from seqfeed.tf._tensors.operation import Call, dense
from seqfeed.tf._tensors.ragged_tensor import RaggedTensor, operand
from seqfeed.tf._tensors.tensor import Array, Tensor
from seqfeed.tf._tracing.snapshot import DRAWING
from seqfeed.tf.errors import InvalidArgumentError

# Gives this many values. Two calls give what one call for both would, so block size has no effect.
Draw = Callable[[np.random.Generator, int], Array]
# Gives a value of the same distribution for each random word.
FromBits = Callable[[Array], Array]


class _Stateless(NamedTuple):
    """In place of an operation's seed: the two integers from which alone its numbers follow."""

    key: Any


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
        self.functions: Counter[str] = Counter()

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


def number(function: str) -> int:
    """Count the functions of this name that have been given a seed since `set_seed`."""
    _seeding.functions[function] += 1
    return _seeding.functions[function]


def _callers() -> Iterator[int]:
    frame: Any = sys._getframe()
    while frame := frame.f_back:
        yield frame.f_lasti


def _key(place: int, seed: Any) -> int:
    """Return the key of one run of an operation. Its place in the trace is 0 if it is eager."""
    if seed is None:
        return _kernel.draw(_kernel.draw(state.chance.salt(), place), state.chance.number(place))
    # As in TensorFlow, two operations with one seed give the same numbers.
    return _kernel.draw(int(seed) % 2**64, state.chance.number(place or tuple(_callers())))


def _drawn(name: str, ways: tuple[Draw, FromBits], shape: Any, dtype: DType, seed: Any) -> Any:
    sizes, (draw, from_bits) = param(shape), ways

    def size(wanted: list[int]) -> int:
        if not isinstance(wanted, list):
            raise ValueError("the shape must be a vector")
        return math.prod(wanted)

    if isinstance(seed, _Stateless):
        key = tensor(seed.key)
        key.shape.assert_is_compatible_with([2])

        def keyed(seeds: Array, wanted: list[int]) -> Array:
            return draw(_Stream(*seeds.tolist()).generator(), size(wanted)).reshape(wanted)

        return dense(name, keyed, [key], dtype, lambda: partial(sizes), None, [sizes])
    stream, place = _seeding.stream(seed), 0
    note("unseeded" if seed is None else "seeded")
    if state.graph is not None:
        place = state.graph.root.draws = state.graph.root.draws + 1

    def flat(counts: Any, total: int) -> Array:
        if state.chance is None:
            drawn = draw(stream.generator(), total)
        else:
            drawn = from_bits(state.chance.bits(_key(place, seed), counts))
        return drawn.astype(dtype.numpy, copy=False)

    def kernel(wanted: list[int]) -> Array:
        return flat(size(wanted), size(wanted)).reshape(wanted)

    def lift(call: Call) -> Any:
        if constant_params(call):
            return lambda count, wanted: flat(size(wanted), count * size(wanted)).reshape(
                count, *wanted
            )

        def block(count: int, wanted: Array) -> Any:
            if (wanted < 0).any():
                return NotImplemented
            offsets = from_lengths(wanted[:, 0])
            inner, rows = list(call.spec.shape[1:]), int(offsets[-1])
            values = flat(np.diff(offsets) * size(inner), rows * size(inner))
            return Ragged.unchecked(values.reshape(rows, *inner), offsets)

        return block if depth(call.spec) == 1 and in_arrays(call) else None

    return dense(name, kernel, [], dtype, lambda: partial(sizes), lift, [sizes], ["random"])


def uniform(
    shape: Any,
    minval: Any = 0,
    maxval: Any = None,
    dtype: Any = float32,
    seed: Any = None,
    name: Any = None,
) -> Any:
    kind = as_dtype(dtype)
    require_kind("uniform", kind, "if")
    if minval is None and maxval is None and kind.is_integer:
        minval, maxval = kind.min, kind.max
    if maxval is None and kind.is_integer:
        raise ValueError("random integers need a maxval")
    low, high = tensor(minval, kind), tensor(1 if maxval is None else maxval, kind)

    def bits(generator: np.random.Generator, count: int) -> Array:
        return generator.integers(0, 2**64, count, np.uint64)

    def unit(words: Array) -> Any:
        # As many bits as the type holds, so that rounding never gives 1.
        digits = np.finfo(kind.numpy).nmant
        return np.ldexp(words >> np.uint64(64 - digits), -digits).astype(kind.numpy)

    def within(drawn: Array, first: Array, end: Array) -> Any:
        if (first >= end).any() and drawn.size:
            raise InvalidArgumentError("random integers need minval < maxval")
        return (drawn % (end.astype(np.int64) - first).astype(np.uint64)).astype(np.int64) + first

    if kind.is_floating:
        ways = (lambda generator, count: unit(bits(generator, count))), unit
        return _drawn("uniform", ways, shape, kind, seed) * each.subtract(high, low) + low
    drawn = _drawn("uniform", (bits, np.asarray), shape, uint64, seed)
    return each.combine("uniform", each.quiet(within), [drawn, low, high], kind)


def stateless_uniform(
    shape: Any,
    seed: Any,
    minval: Any = 0,
    maxval: Any = None,
    dtype: Any = float32,
    name: Any = None,
    alg: Any = None,
) -> Any:
    return uniform(shape, minval, maxval, dtype, _Stateless(seed))


def _normal(label: str, limit: float) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Return an operation that draws within `limit` deviations, and its stateless form."""

    def draw(generator: np.random.Generator, count: int) -> Array:
        kept = np.empty(0)
        while len(kept) < count:
            more = generator.standard_normal(count - len(kept))
            kept = np.concatenate([kept, more[np.abs(more) < limit]])
        return kept

    def from_bits(words: Array) -> Any:
        radii, angles, again = (_kernel.draw_each(i, words.view(np.int64)) for i in range(3))
        values = np.sqrt(-2 * np.log((radii + 1.0) / 2**64)) * np.cos(angles * (math.tau / 2**64))
        if (beyond := np.abs(values) >= limit).any():
            values[beyond] = from_bits(again[beyond])
        return values

    def operation(
        shape: Any,
        mean: Any = 0.0,
        stddev: Any = 1.0,
        dtype: Any = float32,
        seed: Any = None,
        name: Any = None,
    ) -> Any:
        kind = as_dtype(dtype)
        require_kind("normal", kind, "f")
        return _drawn("normal", (draw, from_bits), shape, kind, seed) * stddev + mean

    def stateless(
        shape: Any,
        seed: Any,
        mean: Any = 0.0,
        stddev: Any = 1.0,
        dtype: Any = float32,
        name: Any = None,
        alg: Any = None,
    ) -> Any:
        return operation(shape, mean, stddev, dtype, _Stateless(seed))

    return each.named(operation, label), each.named(stateless, f"stateless_{label}")


normal, stateless_normal = _normal("normal", math.inf)
truncated_normal, stateless_truncated_normal = _normal("truncated_normal", 2)


def split(seed: Any, num: Any = 2, alg: Any = None) -> Any:
    """Return `num` seeds for stateless operations, made from one."""
    key = tensor(seed)
    return stateless_uniform([num, 2], key, None, None, key.dtype)


def fold_in(seed: Any, data: Any, alg: Any = None) -> Any:
    """Return a seed that follows from another and an integer."""
    number = tensor(data)
    return split(tensor([split(seed)[0, 0], number], number.dtype), 1)[0]


def shuffle(value: Any, seed: Any = None, name: str | None = None) -> Any:
    """Return the rows in a random order."""
    x = operand(value)
    if x._dims == ():
        return x
    count = x.nrows() if isinstance(x, RaggedTensor) else reshaping.shape(x)[0]
    shuffled = gather(x, argsort(uniform([count], 0, 1, float64, seed)))
    return reshaping.ensure_shape(shuffled, x.shape) if isinstance(x, Tensor) else shuffled


def stateless_shuffle(value: Any, seed: Any, alg: Any = None, name: str | None = None) -> Any:
    return shuffle(value, _Stateless(seed))


def categorical(
    logits: Any, num_samples: Any, dtype: Any = None, seed: Any = None, name: str | None = None
) -> Any:
    """Draw `num_samples` classes for each row of unnormalised log-probabilities."""
    scores = each.cast(logits, float64)
    scores.shape.assert_has_rank(2)
    sizes = reshaping.shape(scores)
    shape = [sizes[0], each.cast(num_samples, sizes.dtype), sizes[1]]
    noise = uniform(shape, 0, 1, float64, seed)
    return argmax(scores[:, None] - each.log(-each.log(noise)), -1, dtype or int64)


def stateless_categorical(
    logits: Any, num_samples: Any, seed: Any, dtype: Any = int64, name: str | None = None
) -> Any:
    return categorical(logits, num_samples, dtype, _Stateless(seed))


DRAWING.update([uniform, normal, truncated_normal, shuffle, categorical])
