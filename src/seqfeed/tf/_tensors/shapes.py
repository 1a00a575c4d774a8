"""Static shapes, in which a size or even the rank may be unknown."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any

from seqfeed.tf.errors import ShapeError

Dims = tuple[int | None, ...]


class TensorShape:
    """A shape whose sizes may be None; `TensorShape(None)` has an unknown rank.

    >>> shape = TensorShape([None, 3])
    >>> shape.rank, shape[1:], str(shape), shape.is_compatible_with([5, 3])
    (2, TensorShape([3]), '(None, 3)', True)
    """

    __slots__ = ("_dims",)

    def __init__(self, dims: Any) -> None:
        self._dims: Dims | None
        if isinstance(dims, TensorShape):
            self._dims = dims._dims
        elif dims is None:
            self._dims = None
        else:
            try:
                sizes = list(dims)
            except TypeError:
                sizes = [dims]
            self._dims = tuple(None if size is None else _size(size) for size in sizes)

    @property
    def rank(self) -> int | None:
        return None if self._dims is None else len(self._dims)

    ndims = rank

    @property
    def dims(self) -> list[int | None] | None:
        return None if self._dims is None else list(self._dims)

    def _known(self) -> Dims:
        if self._dims is None:
            raise ValueError("this is not defined on a TensorShape of unknown rank")
        return self._dims

    def as_list(self) -> list[int | None]:
        return list(self._known())

    def is_fully_defined(self) -> bool:
        return self._dims is not None and None not in self._dims

    def num_elements(self) -> int | None:
        return None if self._dims is None else product(self._dims)

    def is_compatible_with(self, other: Any) -> bool:
        ours, theirs = self._dims, TensorShape(other)._dims
        return ours is None or theirs is None or compatible(ours, theirs)

    def assert_is_compatible_with(self, other: Any) -> None:
        if not self.is_compatible_with(other):
            raise ShapeError(f"shapes {self} and {TensorShape(other)} are incompatible")

    def assert_is_fully_defined(self) -> None:
        if not self.is_fully_defined():
            raise ValueError(f"shape {self} is not fully defined")

    def assert_has_rank(self, rank: int) -> None:
        self.with_rank(rank)

    def with_rank(self, rank: int) -> TensorShape:
        return self.merge_with([None] * rank)

    def with_rank_at_least(self, rank: int) -> TensorShape:
        if self._dims is not None and len(self._dims) < rank:
            raise ShapeError(f"shape {self} must have a rank of at least {rank}")
        return self

    def with_rank_at_most(self, rank: int) -> TensorShape:
        if self._dims is not None and len(self._dims) > rank:
            raise ShapeError(f"shape {self} must have a rank of at most {rank}")
        return self

    def merge_with(self, other: Any) -> TensorShape:
        """Return what the two shapes say together."""
        theirs = TensorShape(other)
        if self._dims is None or theirs._dims is None:
            return theirs if self._dims is None else self
        return TensorShape(merge(self._dims, theirs._dims))

    def most_specific_compatible_shape(self, other: Any) -> TensorShape:
        """Return what the two shapes have in common."""
        ours, theirs = self._dims, TensorShape(other)._dims
        if ours is None or theirs is None or len(ours) != len(theirs):
            return TensorShape(None)
        return TensorShape([a if a == b else None for a, b in zip(ours, theirs, strict=True)])

    def concatenate(self, other: Any) -> TensorShape:
        ours, theirs = self._dims, TensorShape(other)._dims
        return TensorShape(None if ours is None or theirs is None else ours + theirs)

    __add__ = concatenate

    def __radd__(self, other: Any) -> TensorShape:
        return TensorShape(other).concatenate(self)

    def __getitem__(self, key: Any) -> Any:
        found = None if self._dims is None else self._dims[key]
        return TensorShape(found) if isinstance(key, slice) else found

    def __len__(self) -> int:
        return len(self._known())

    def __iter__(self) -> Iterator[int | None]:
        return iter(self._known())

    def __bool__(self) -> bool:
        return self._dims is not None

    def __eq__(self, other: object) -> bool:
        try:
            return self._dims == TensorShape(other)._dims
        except (TypeError, ValueError):
            return False

    def __hash__(self) -> int:
        return hash(self._dims)

    def __repr__(self) -> str:
        return f"TensorShape({self.dims})"

    def __str__(self) -> str:
        return "<unknown>" if self._dims is None else str(self._dims)


def _size(value: Any) -> int:
    size = operator.index(value)
    if size < 0:
        raise ValueError(f"dimension {size} must be >= 0")
    return size


def product(sizes: Sequence[int | None]) -> int | None:
    known = [size for size in sizes if size is not None]
    return math.prod(known) if len(known) == len(sizes) else None


def reshaped(wanted: Sequence[int | None], total: int | None) -> Dims:
    """Return the shape for `total` values, with a size of -1 worked out if it can be."""
    rest = product([size for size in wanted if size != -1])
    missing = total // rest if total is not None and rest else None
    result = tuple(missing if size == -1 else size for size in wanted)
    if list(wanted).count(-1) > 1 or (total is not None and product(result) not in (None, total)):
        raise ShapeError(f"cannot reshape {total} values to {list(wanted)}")
    return result


def compatible(a: Sequence[int | None], b: Sequence[int | None]) -> bool:
    return len(a) == len(b) and all(
        x == y or x is None or y is None for x, y in zip(a, b, strict=True)
    )


def merge(a: Sequence[int | None], b: Sequence[int | None]) -> Dims:
    if not compatible(a, b):
        raise ShapeError(f"shapes {tuple(a)} and {tuple(b)} are incompatible")
    return tuple(y if x is None else x for x, y in zip(a, b, strict=True))


def broadcast(*shapes: Dims) -> Dims:
    """Return the shape that broadcasting gives.

    >>> broadcast((None, 1), (4,)), broadcast((None,), (1,))
    ((None, 4), (None,))
    """
    result: list[int | None] = []
    for axis in range(-max(map(len, shapes)), 0):
        sizes = {shape[axis] for shape in shapes if len(shape) >= -axis} - {1}
        if len(sizes - {None}) > 1:
            raise ShapeError(f"shapes {' and '.join(map(str, shapes))} cannot be broadcast")
        result.append(next(iter(sizes - {None}), None) if sizes else 1)
    return tuple(result)


def positive_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ShapeError(f"axis {axis} is out of range for a rank of {rank}")
    return axis % rank


def replaced(shape: Dims, axis: int, *sizes: int | None) -> Dims:
    """Return the shape with one axis replaced by any number of others."""
    axis = positive_axis(axis, len(shape))
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def inserted(shape: Dims, axis: int, size: int | None) -> Dims:
    axis = positive_axis(axis, len(shape) + 1)
    return (*shape[:axis], size, *shape[axis:])
