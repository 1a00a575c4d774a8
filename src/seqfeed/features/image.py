"""Image files to pixels, through the imagecodecs package."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from seqfeed import _kernel, limits
from seqfeed.arrays import offsets as offset_math
from seqfeed.arrays.offsets import Array
from seqfeed.errors import DataError, LimitError, SchemaError
from seqfeed.extras import require
from seqfeed.features import image_header
from seqfeed.features.decoder import Decoder, Values, checked_shape, nothing, open_axes, shaped
from seqfeed.features.image_header import ImageHeader

_END_OF_JPEG = b"\xff\xd9"
_LUMA = np.array([9798, 19235, 3735])  # ITU-R BT.601, in 15 bits.


class _Plan(NamedTuple):
    """How the files with one header are decoded."""

    header: ImageHeader
    shape: tuple[int, int, int]
    dtype: np.dtype[Any]
    #: The library's function, if that alone gives the pixels as they are wanted.
    direct: Callable[..., Array] | None


@dataclass(frozen=True)
class Image(Decoder):
    """Decodes PNG, JPEG, BMP, WebP and the first frame of GIF to arrays [height, width, channels].

    With a `shape`, such as `(64, 64, 3)` or `(None, None, 3)`, another height or width is an error,
    and the channels are converted. `dtype` is uint8, uint16, or float32 for values from 0 to 1; by
    default it is the file's own.
    """

    shape: Any = None
    dtype: Any = None

    def __post_init__(self) -> None:
        if self.shape is not None:
            shape = checked_shape(self.shape)
            if len(shape) != 3 or shape[2] not in (None, 1, 2, 3, 4):
                raise ValueError(f"shape must be (height, width, 1 to 4 channels), not {shape}")
            object.__setattr__(self, "shape", shape)
        if self.dtype is not None:
            if (name := np.dtype(self.dtype).name) not in ("uint8", "uint16", "float32"):
                raise ValueError(f"dtype must be uint8, uint16 or float32, not {name}")
            object.__setattr__(self, "dtype", name)

    @property
    def shape_follows_values(self) -> bool:
        return self.shape is None

    def decode(self, values: Values) -> Any:
        files: list[bytes] = values.strings.tolist()
        if not files:
            return nothing(self.shape or (0, 0, 0), self.dtype or "uint8")
        plans = self._plans(values, files)
        if plans.count(plans[0]) == len(plans):
            sizes, dtypes = np.broadcast_to(plans[0].shape, (len(files), 3)), {plans[0].dtype}
        else:
            sizes, dtypes = np.array([plan.shape for plan in plans]), {p.dtype for p in plans}
        if len(dtypes) > 1:  # No value may depend on its neighbours.
            return self._apart(values, files, plans)
        counts, dtype = sizes.prod(1), dtypes.pop()
        values.require_room(counts * dtype.itemsize)
        flat = _room(int(counts.sum()) * dtype.itemsize).view(dtype)
        differs = (sizes != sizes[0]).any(0)
        slots: Any
        if differs.any():
            pieces = np.split(flat, offset_math.from_lengths(counts)[1:-1])
            slots = map(np.reshape, pieces, sizes)
        else:
            slots = flat.reshape(len(files), *sizes[0])
        values.each(_decode_into, files, plans, slots)
        shape = self.shape or tuple(None if varies else 0 for varies in differs)
        return shaped(flat, sizes, open_axes(shape))

    def _apart(self, values: Values, files: list[bytes], plans: list[_Plan]) -> Array:
        values.require_room([np.prod(plan.shape) * plan.dtype.itemsize for plan in plans])
        slots = np.fromiter((np.empty(plan.shape, plan.dtype) for plan in plans), object)
        values.each(_decode_into, files, plans, slots)
        return slots

    def _plans(self, values: Values, files: list[bytes]) -> list[_Plan]:
        known: dict[Any, _Plan] = {}
        prefix, plan = b"", None

        def plan_of(data: bytes) -> _Plan:
            nonlocal prefix, plan
            if plan is None or not data.startswith(prefix):
                header = image_header.read(data)
                prefix, key = header.prefix, header[:-1]
                plan = known.get(key) or known.setdefault(key, self._plan(header))
            return plan

        return values.each(plan_of, files)

    def _plan(self, header: ImageHeader) -> _Plan:
        kind, height, width, stored, bits, _ = header
        if height * width > limits.image_pixels:
            raise LimitError(
                f"the image has {height:,} by {width:,} pixels, which is more than "
                f"seqfeed.limits.image_pixels = {limits.image_pixels:,}"
            )
        if not height * width * stored or stored > 4 or (bits != 8 and (kind, bits) != ("PNG", 16)):
            cause = f"{height} by {width} pixels in {stored} channels of {bits} bits"
            raise DataError(f"a {kind} image of {cause} cannot be decoded")
        wanted = self.shape or (None, None, None)
        if wanted[0] not in (None, height) or wanted[1] not in (None, width):
            cause = f"the image should have the shape {wanted}, but is {height} by {width} pixels"
            raise SchemaError(cause)
        is_cmyk = (kind, stored) == ("JPEG", 4)
        channels, own = wanted[2] or (3 if is_cmyk else stored), np.dtype(f"uint{bits}")
        dtype = np.dtype(self.dtype or own)
        as_stored = kind in ("PNG", "JPEG") and (channels, dtype) == (stored, own) and not is_cmyk
        return _Plan(header, (height, width, channels), dtype, _codec(kind) if as_stored else None)


def _room(size: int) -> Array:
    """Return pooled memory that begins 16 bytes after a multiple of 32.

    To rows at a multiple of 32, libjpeg-turbo writes past the cache, which takes far longer.
    """
    memory = _kernel.empty(size + 32)
    return memory[(16 - memory.ctypes.data) % 32 :][:size]


@cache
def _codec(kind: str) -> Callable[..., Array]:
    name = "jpeg8" if kind == "JPEG" else kind.lower()
    codec: Callable[..., Array] = getattr(require("imagecodecs", "media"), f"{name}_decode")
    return codec


def _decode_into(data: bytes, plan: _Plan, out: Array) -> None:
    kind = plan.header.format
    # libjpeg would fill the missing part with grey. A thumbnail's end lies before the last scan.
    if kind == "JPEG" and data[-2:] != _END_OF_JPEG:  # noqa: SIM102
        if data.rfind(_END_OF_JPEG) < data.rfind(b"\xff\xda"):
            raise DataError("the JPEG image is cut short")
    try:
        if plan.direct:
            plan.direct(data, out=out)
        else:
            out[...] = _converted(_pixels(data, plan), plan.shape[2], plan.dtype)
    except (RuntimeError, ValueError, IndexError) as error:
        raise DataError(f"the {kind} image is damaged ({error})") from None


def _pixels(data: bytes, plan: _Plan) -> Array:
    kind, height, width, stored, *_ = plan.header
    options: dict[str, Any] = {"index": 0} if kind == "GIF" else {}
    if (kind, stored) == ("JPEG", 4):
        inks = _codec(kind)(data, outcolorspace="CMYK").astype(np.uint16)
        light = inks if b"Adobe" in data[: data.find(b"\xff\xda")] else 255 - inks
        return (light[..., :3] * light[..., 3:] // 255).astype(np.uint8)
    if kind == "JPEG" and plan.shape[2] < 3:
        options = {"outcolorspace": "GRAYSCALE"}
    return _codec(kind)(data, **options).reshape(height, width, -1)


def _converted(pixels: Array, channels: int, dtype: np.dtype[Any]) -> Array:
    top, has_alpha = np.iinfo(pixels.dtype).max, pixels.shape[2] % 2 == 0
    colour = pixels[..., : pixels.shape[2] - has_alpha]
    if colour.shape[2] == 3 and channels < 3:
        colour = (colour @ _LUMA >> 15).astype(pixels.dtype)[..., None]
    result = np.full((*pixels.shape[:2], channels), top, pixels.dtype)
    result[..., : 1 if channels < 3 else 3] = colour
    if has_alpha and channels % 2 == 0:
        result[..., -1] = pixels[..., -1]
    if dtype.kind == "f":
        return result * np.float32(1 / top)
    if dtype == pixels.dtype:
        return result
    return result >> 8 if dtype == np.uint8 else result * np.uint16(257)
