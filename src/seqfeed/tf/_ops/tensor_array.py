"""A list of tensors that a loop fills."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from seqfeed.tf._ops.joining import concat, split
from seqfeed.tf._tensors.convert import known, pack, param, tensor
from seqfeed.tf._tensors.dtypes import float32, int32
from seqfeed.tf._tensors.graph import in_dataset_function
from seqfeed.tf._tensors.operation import emit
from seqfeed.tf._tensors.shapes import Dims, TensorShape
from seqfeed.tf._tensors.specs import VALUE_TYPES, ShapedSpec, TensorSpec
from seqfeed.tf._tensors.tensor import Tensor, Value
from seqfeed.tf.errors import InvalidArgumentError, OutOfRangeError


class TensorArraySpec(ShapedSpec):
    """Describes a TensorArray. `shape` is that of its items, and `size` their number if fixed."""

    def __init__(
        self,
        element_shape: Any = None,
        dtype: Any = float32,
        dynamic_size: bool = False,
        infer_shape: bool = True,
    ) -> None:
        super().__init__(element_shape, dtype)
        self.dynamic_size, self.infer_shape = bool(dynamic_size), infer_shape
        self.size: int | None = None

    def most_specific_compatible_type(self, other: Any) -> Self:
        common = super().most_specific_compatible_type(other)
        # An array that has yet to be written to will take the shape that the other has.
        shape = (common.shape or self.shape or other.shape) if self.infer_shape else common.shape
        return common._with(shape=shape, size=self.size if self.size == other.size else None)

    def _holding(self, shape: TensorShape) -> Self:
        merged = self.shape.merge_with(shape)
        return self._with(shape=merged) if self.infer_shape else self

    def __repr__(self) -> str:
        return f"TensorArraySpec{self.shape, self.dtype, self.dynamic_size, self.infer_shape}"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    __hash__ = ShapedSpec.__hash__


class TensorArray(Value):
    """Tensors by index.

    As in TensorFlow, `write` changes an eager array, but within a dataset's function it returns
    a new one, so that an array can be the state of a loop or of `scan`.

    >>> TensorArray("int32", 0, dynamic_size=True).write(0, 5).write(2, 7).stack().numpy().tolist()
    [5, 0, 7]
    """

    _spec: TensorArraySpec
    # Versions share a list, of which each owns the first `_used`, so writing in order is cheap.
    _items: list[Tensor | None]
    _used: int
    _size: int

    def __init__(
        self,
        dtype: Any,
        size: Any = None,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        tensor_array_name: str | None = None,
        *,
        infer_shape: bool = True,
        element_shape: Any = None,
        colocate_with_first_write_call: bool = True,
        name: str | None = None,
    ) -> None:
        spec = TensorArraySpec(element_shape, dtype, bool(dynamic_size), infer_shape)
        count = param(0 if size is None else size)
        spec.size = None if dynamic_size else known(count)

        def run(count: Any) -> TensorArray:
            if int(count) < 0:
                raise InvalidArgumentError(f"a TensorArray cannot have the size {int(count)}")
            return _array(spec, [], 0, int(count))

        self._become(emit("TensorArray", run, [count], lambda: spec))

    def _become(self, other: TensorArray) -> Self:
        self._symbol, self.dtype = other._symbol, other.dtype
        vars(self).update(vars(other))
        return self

    @property
    def _type_spec(self) -> TensorArraySpec:
        if self._symbol is not None:
            return self._symbol.spec  # type: ignore[no-any-return]
        return self._spec._holding(self._common_shape())

    @property
    def _dims(self) -> Dims | None:
        return self._type_spec.shape._dims

    @property
    def element_shape(self) -> TensorShape:
        return self.shape

    @property
    def dynamic_size(self) -> bool:
        return self._type_spec.dynamic_size

    def _common_shape(self) -> TensorShape:
        held = {item._dims for item in self._items[: self._used] if item is not None}
        shapes = map(TensorShape, held or [None])
        return functools.reduce(TensorShape.most_specific_compatible_shape, shapes)

    def _written(self, at: int, item: Tensor, outside: type[Exception]) -> TensorArray:
        if at < 0 or (at >= self._size and not self._spec.dynamic_size):
            raise outside(f"cannot write at {at} in an array of size {self._size}")
        self._spec.shape.assert_is_compatible_with(item.shape)
        items, used = self._items, self._used
        if 0 < at == used == len(items):
            items.append(item)
        if at != used or len(items) <= at or items[at] is not item:
            items = items[:used] + [None] * (at + 1 - used)
            items[at] = item
        return _array(self._spec, items, max(used, at + 1), max(self._size, at + 1))

    def _taken(self, indices: Any, shape: TensorShape, outside: type[Exception]) -> list[Tensor]:
        """Return items, with zeros for those never written. `shape` is what tracing showed."""
        found, zeros = [], None
        for at in indices:
            if not 0 <= at < self._size:
                raise outside(f"cannot read at {at} in an array of size {self._size}")
            item = self._items[at] if at < self._used else None
            if item is None and zeros is None:
                sizes = shape.merge_with(self._common_shape())
                if not sizes.is_fully_defined():
                    raise InvalidArgumentError(f"item {at} was not written, and has no known shape")
                zeros = Tensor(np.full(sizes.as_list(), self.dtype.zero), self.dtype)
            found.append(zeros if item is None else item)
        return found  # type: ignore[return-value]

    def _changed(
        self, name: str, run: Callable[..., Any], inputs: list[Any], spec: Callable[[], Any]
    ) -> Any:
        if in_dataset_function():
            return emit(name, run, [self, *inputs], spec)
        return self._become(run(self, *inputs))

    def write(self, index: Any, value: Any, name: str | None = None) -> Any:
        item, outside = tensor(value, self.dtype), _range_error()
        if outside is OutOfRangeError:  # Only eagerly do the values fix the shape.
            self._spec = self._spec._holding(item.shape)
        return self._changed(
            "TensorArray.write",
            lambda array, at, item: array._written(int(at), item, outside),
            [tensor(index), item],
            lambda: self._type_spec._holding(item.shape),
        )

    def scatter(self, indices: Any, value: Any, name: str | None = None) -> Any:
        rows, outside = tensor(value, self.dtype), _range_error()

        def run(array: TensorArray, places: Tensor, rows: Tensor) -> TensorArray:
            if len(places) != len(rows):
                raise InvalidArgumentError(f"{len(rows)} rows cannot go to {len(places)} indices")
            for at, row in zip(places._array.tolist(), rows, strict=True):
                array = array._written(at, row, outside)
            return array

        inputs = [tensor(indices, None, int32), rows]
        return self._changed(
            "TensorArray.scatter", run, inputs, lambda: self._type_spec._holding(rows.shape[1:])
        )

    def _filled(self, parts: Any, inputs: list[Any], size: int | None, shape: TensorShape) -> Any:
        """Replace all items by what `parts` makes of the inputs."""
        spec = self._type_spec._holding(shape)._with(size=None if self.dynamic_size else size)

        def run(array: TensorArray, *values: Tensor) -> TensorArray:
            items = list(parts(*values))
            return _array(spec, items, len(items), len(items))

        return self._changed("TensorArray.unstack", run, inputs, lambda: spec)

    def unstack(self, value: Any, name: str | None = None) -> Any:
        rows = tensor(value, self.dtype)
        size = rows.shape[0] if rows.shape else None
        if not in_dataset_function() and not self.dynamic_size and len(rows) > self._size:
            raise ValueError(f"cannot unstack {size} rows into an array of size {self._size}")
        return self._filled(iter, [rows], size, rows.shape[1:])

    def split(self, value: Any, lengths: Any, name: str | None = None) -> Any:
        rows, sizes = tensor(value, self.dtype), tensor(lengths, None, int32)
        shape = TensorShape([None]).concatenate(rows.shape[1:])
        return self._filled(split, [rows, sizes], sizes.shape.with_rank(1)[0], shape)

    def _read(self, name: str, join: Any, indices: Any, outer: Sequence[int | None]) -> Any:
        """Return what `join` makes of some items, or of all."""
        # A concrete array's spec would have to look at every item.
        shape = self._spec.shape if self._symbol is None else self.shape
        outside = _range_error()

        def run(array: TensorArray, places: Tensor | None) -> Any:
            wanted = range(array._size) if places is None else places._array.ravel().tolist()
            if items := array._taken(wanted, shape, outside):
                return join(items, 0)
            inner = [size or 0 for size in shape or ()][join is concat :]
            return Tensor(np.empty((0, *inner), self.dtype.numpy), self.dtype)

        def spec() -> TensorSpec:
            inner = self.shape[1:] if join is concat else self.shape
            return TensorSpec(TensorShape(outer).concatenate(inner), self.dtype)

        return emit(f"TensorArray.{name}", run, [self, indices], spec)

    def read(self, index: Any, name: str | None = None) -> Any:
        return self._read("read", list.__getitem__, tensor(index), [])

    def gather(self, indices: Any, name: str | None = None) -> Any:
        places = tensor(indices, None, int32)
        return self._read("gather", pack, places, places.shape.with_rank(1).as_list())

    def stack(self, name: str | None = None) -> Any:
        return self._read("stack", pack, None, [self._symbol and self._symbol.spec.size])  # type: ignore[list-item]

    def concat(self, name: str | None = None) -> Any:
        return self._read("concat", concat, None, [None])

    def size(self, name: str | None = None) -> Any:
        spec = TensorSpec([], int32)
        return emit("TensorArray.size", lambda array: tensor(array._size), [self], lambda: spec)

    def identity(self) -> Self:
        return self

    def close(self, name: str | None = None) -> None:
        """Do nothing, as an array is freed once nothing refers to it."""

    mark_used = close

    def __reduce__(self) -> tuple[Any, ...]:
        self._need_value("copies or pickles a TensorArray")
        return _array, (self._spec, self._items[: self._used], self._used, self._size)


def _array(spec: TensorArraySpec, items: list[Any], used: int, size: int) -> TensorArray:
    array = object.__new__(TensorArray)
    array._symbol, array.dtype = None, spec.dtype
    array._spec, array._items, array._used, array._size = spec, items, used, size
    return array


def _range_error() -> type[Exception]:
    return InvalidArgumentError if in_dataset_function() else OutOfRangeError


VALUE_TYPES[TensorArraySpec] = TensorArray
