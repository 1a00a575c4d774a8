"""Arrays that are stored as their own bytes."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np
from isal import isal_zlib

from seqfeed.arrays.strings import Strings
from seqfeed.errors import DataError, SchemaError
from seqfeed.features.decoder import (
    Decoder,
    Values,
    checked_shape,
    nothing,
    open_axes,
    shaped,
    too_large,
)


@dataclass(frozen=True)
class Raw(Decoder):
    r"""Reads each byte string as an array, as `array.tobytes()` wrote it.

    One size of `shape` may be None, and then follows from the number of bytes.

    >>> Raw("int16", (2,))([b"\1\0\2\0", b"\3\0\4\0"])
    array([[1, 2],
           [3, 4]], dtype=int16)
    """

    dtype: Any
    shape: Any = (None,)
    _: KW_ONLY
    compression: Literal["zlib"] | None = None

    def __post_init__(self) -> None:
        dtype, shape = np.dtype(self.dtype), checked_shape(self.shape)
        if dtype.kind not in "biufc":
            raise ValueError(f"dtype must be one of numbers or bool, not {dtype}")
        if shape.count(None) > 1 or (None in shape and 0 in shape):
            raise ValueError(f"the number of bytes cannot tell the sizes of the shape {shape}")
        if self.compression not in (None, "zlib"):
            raise ValueError(f"compression must be 'zlib' or None, not {self.compression!r}")
        object.__setattr__(self, "dtype", dtype.str)
        object.__setattr__(self, "shape", shape)

    @property
    def makes_steps(self) -> bool:
        return bool(self.shape[:1] == (None,))

    def decode(self, values: Values) -> Any:
        dtype, shape = np.dtype(self.dtype), self.shape
        native = dtype.newbyteorder("=")
        if not len(values.strings):
            return nothing(shape, native)
        strings = values.strings
        if self.compression:
            strings = Strings.from_list(values.each_within_limit(_inflate))
        lengths, varies = np.diff(strings.offsets), None in shape
        unit = dtype.itemsize * math.prod(size for size in shape if size is not None)
        if (wrong := lengths % unit != 0 if varies else lengths != unit).any():
            index = int(wrong.argmax())
            cause = (
                f"{native} of shape {shape} takes {'a multiple of ' * varies}{unit} bytes, but "
                f"there are {lengths[index]}"
            )
            raise values.blame(SchemaError(cause), index)
        data = strings.data[strings.offsets[0] : strings.offsets[-1]]
        flat = data != 0 if dtype.kind == "b" else data.view(dtype).astype(native)
        sizes = np.empty((len(lengths), len(shape)), np.int64)
        for axis, size in enumerate(shape):
            sizes[:, axis] = lengths // unit if size is None else size
        return shaped(flat, sizes, open_axes(shape))


def _inflate(data: bytes, room: int) -> bytes:
    inflater = isal_zlib.decompressobj()
    try:
        plain = inflater.decompress(data, room + 1)
    except isal_zlib.error as error:  # type: ignore[misc]
        raise DataError(f"these bytes are not valid zlib data ({error})") from None
    if len(plain) > room:
        raise too_large()
    if not inflater.eof:
        raise DataError("the zlib data is cut short")
    return plain
