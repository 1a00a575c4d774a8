"""Arrays of byte strings that stay in one buffer."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from seqfeed import _kernel
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.offsets import Array, Bytes, Ints
from seqfeed.arrays.operators import Operators, as_bytes, writable


def object_array(items: list[Any]) -> Array:
    """Return a flat array that holds the items themselves, whatever they are."""
    return np.fromiter(items, object, len(items))


class Pending(Protocol):
    text_bytes: int

    def make(self) -> tuple[Bytes, Ints]: ...


class Strings(Operators):
    r"""An array of exact byte strings: one buffer, and offsets into it in C order.

    It can be indexed and compared like a NumPy array. `np.asarray` gives an array of `bytes`.

    >>> words = Strings.from_list([b"a\0", "é", ""])
    >>> words.tolist(), words[1], words.shape
    ([b'a\x00', b'\xc3\xa9', b''], b'\xc3\xa9', (3,))
    """

    __slots__ = ("data", "offsets", "pending", "shape")
    data: Bytes
    offsets: Ints
    shape: tuple[int, ...]
    pending: Pending | None  #: What makes `data` and `offsets`, until they are first asked for.
    dtype = np.dtype(object)

    def __init__(
        self, data: bytes | Bytes, offsets: ArrayLike, shape: tuple[int, ...] | None = None
    ) -> None:
        self.data, self.pending = np.frombuffer(data, np.uint8), None
        self.offsets = offset_math.checked(offsets, len(self.data))
        self.shape = (len(self.offsets) - 1,) if shape is None else tuple(shape)
        count = len(self.offsets) - 1
        if not self.shape or min(self.shape) < 0 or self.size != count:
            raise ValueError(f"{count} strings cannot have the shape {shape}")

    @classmethod
    def unchecked(cls, data: Bytes, offsets: Ints, shape: tuple[int, ...] | None = None) -> Strings:
        """Wrap arrays that are known to fit each other."""
        self = object.__new__(cls)
        self.data, self.offsets, self.pending = data, offsets, None
        self.shape = (len(offsets) - 1,) if shape is None else shape
        return self

    @classmethod
    def from_list(cls, items: Iterable[bytes | str]) -> Strings:
        """Return a flat array of the items, with `str` encoded as UTF-8."""
        packed = _kernel.pack_strings(list(items))
        if packed is None:
            raise TypeError("every item of a string column must be bytes or str")
        return cls.unchecked(*packed)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def nbytes(self) -> int:
        if pending := self.pending:
            return pending.text_bytes + 8 * (self.size + 1)
        return int(self.offsets[-1] - self.offsets[0]) + self.offsets.nbytes

    def reshape(self, *shape: Any) -> Strings:
        sizes = np.empty(self.size, "V0").reshape(*shape).shape  # Items of no bytes cost nothing.
        return Strings.unchecked(self.data, self.offsets, sizes)

    def tolist(self) -> list[Any]:
        """Return the strings as (nested) lists of `bytes`."""
        nested: list[Any] = self._flat() if self.ndim == 1 else np.asarray(self).tolist()
        return nested

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> Array:
        """Return an array of the same shape, whose objects are `str`.

        >>> Strings.from_list(["é", "b"]).decode()
        array(['é', 'b'], dtype=object)
        """
        texts = [each.decode(encoding, errors) for each in self._flat()]
        return object_array(texts).reshape(self.shape)

    def slice_rows(self, start: int, stop: int) -> Strings:
        """Return rows [start, stop), which share this buffer."""
        rest = self.shape[1:]
        unit = math.prod(rest)
        offsets = self.offsets[start * unit : stop * unit + 1]
        return Strings.unchecked(self.data, offsets, (stop - start, *rest))

    def take_rows(self, indices: Ints) -> Strings:
        """Return a copy of the chosen rows."""
        shape = (len(indices), *self.shape[1:])
        if self.ndim > 1:
            unit = math.prod(shape[1:])
            indices = (indices[:, None] * unit + np.arange(unit)).reshape(-1)
        return self._gather(indices, shape)

    def _gather(self, flat: Ints, shape: tuple[int, ...]) -> Strings:
        part = self.data, self.offsets[:-1][flat], self.offsets[1:][flat]
        return Strings.unchecked(*_kernel.gather([part], 1), shape)

    def _flat(self) -> list[bytes]:
        return _kernel.unpack_strings(self.data, self.offsets[:-1], self.offsets[1:])

    if not TYPE_CHECKING:  # There it would hide every misspelt name.

        def __getattr__(self, name: str) -> Any:
            if name in ("data", "offsets") and (pending := self.pending):
                self.data, self.offsets = pending.make()
                self.pending = None
            return object.__getattribute__(self, name)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, selector: Any) -> Any:
        if type(selector) is int:
            row = offset_math.row_index(selector, len(self))
            if self.ndim == 1:
                return self.data[self.offsets[row] : self.offsets[row + 1]].tobytes()
            return self.slice_rows(row, row + 1).reshape(self.shape[1:])
        if isinstance(selector, slice) and selector.step in (None, 1):
            start, stop, _ = selector.indices(len(self))
            return self.slice_rows(start, max(start, stop))
        chosen = np.arange(self.size).reshape(self.shape)[selector]
        strings = self._gather(np.reshape(chosen, -1), chosen.shape or (1,))
        return strings if chosen.ndim else strings[0]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._flat() if self.ndim == 1 else np.asarray(self))

    def __contains__(self, value: Any) -> bool:
        return bool(np.any(self == value))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("strings must be copied out of their buffer")
        array = object_array(self._flat()).reshape(self.shape)
        return array if dtype is None else array.astype(dtype, copy=False)

    def __array_ufunc__(self, ufunc: np.ufunc, method: Any, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(each, Operators) and each._has_rows for each in inputs):
            return NotImplemented  # They know their rows and their padding.
        for out in options.get("out", ()):
            writable(out)
        if ufunc in (np.equal, np.not_equal) and method == "__call__" and not options:
            other = inputs[inputs[0] is self]
            if isinstance(other, str | bytes):
                return self._among(Strings.from_list([other]), ufunc is np.not_equal)
        return getattr(ufunc, method)(*map(as_bytes, inputs), **options)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.isin and len(args) == 2 and args[0] is self:
            wanted = args[1]
            if not isinstance(wanted, Operators):
                wanted = stored(as_bytes(wanted).reshape(-1))
            if isinstance(wanted, Strings):
                return self._among(wanted, kwargs.get("invert", False))
        if function is np.take and len(args) > 1 and getattr(args[1], "_has_rows", False):
            return args[1].__array_function__(function, types, args, kwargs)
        return super().__array_function__(function, types, args, kwargs)

    def _among(self, wanted: Strings, invert: bool) -> Array:
        found = _kernel.Table(wanted.data, wanted.offsets).find(self.data, self.offsets)
        return (found < 0 if invert else found >= 0).reshape(self.shape)

    def __reduce__(self) -> tuple[Any, ...]:
        first, last = self.offsets[0], self.offsets[-1]
        return Strings, (np.array(self.data[first:last]), self.offsets - first, self.shape)

    def __repr__(self) -> str:
        return f"Strings({np.array2string(np.asarray(self), separator=', ', prefix='Strings(')})"


def stored(array: Any) -> Any:
    """Return an array as a column holds it, with strings in one buffer."""
    if type(array) is not np.ndarray or array.dtype.kind not in "OSUT":
        return array
    packed = _kernel.pack_strings(array.ravel().tolist())
    return array if packed is None else Strings.unchecked(*packed, array.shape)
