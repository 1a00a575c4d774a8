"""How a feature lies in an Example, and the way from there to its declared type and shape."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from seqfeed.arrays.boxes import boxed
from seqfeed.arrays.ragged import Ragged
from seqfeed.errors import SchemaError
from seqfeed.features.audio import Audio
from seqfeed.features.decoder import Decoder, OpenShape, Values, open_axes
from seqfeed.features.image import Image
from seqfeed.features.raw import Raw
from seqfeed.io.tfds.features import Feature
from seqfeed.messages.schema import Fixed, Seq


@dataclass(frozen=True)
class _Field:
    """Plain values: steps of one shape, within the sequences `lengths`."""

    key: str
    dtype: str
    step: OpenShape
    lengths: OpenShape
    optional: bool = False

    @property
    def schema(self) -> dict[str, Fixed | Seq]:
        kind = "S" if self.dtype == "string" else np.dtype(self.dtype).kind
        stored = {"S": "bytes", "f": "float32"}.get(kind, "int64")
        if len(self.lengths) > 1:
            counts = {key: Seq("int64", optional=True) for key in self._row_keys}
            return {self._flat_key: Seq(stored, self.step, optional=True), **counts}
        shape = (*self.lengths, *self.step)
        if None in shape:
            return {self.key: Seq(stored, shape[open_axes(shape) :], optional=True)}
        if not self.optional:
            return {self.key: Fixed(stored, shape)}
        least: Any = {"S": b"", "b": 0, "u": 0}.get(kind)
        if least is None:
            with np.errstate(over="ignore"):
                least = (
                    np.float32(np.finfo(self.dtype).min)
                    if kind == "f"
                    else np.iinfo(self.dtype).min
                )
        return {self.key: Fixed(stored, shape, least, optional=True)}

    @property
    def _flat_key(self) -> str:
        return f"{self.key}/ragged_flat_values"

    @property
    def _row_keys(self) -> list[str]:
        return [f"{self.key}/ragged_row_lengths_{i}" for i in range(len(self.lengths) - 1)]

    def __call__(self, stored: Mapping[str, Any]) -> Any:
        if len(self.lengths) > 1:
            return self._nested(stored)
        column, shape = stored[self.key], (*self.lengths, *self.step)
        if not isinstance(column, Ragged):
            return self._cast(column)
        values = self._cast(column.values)
        before = [size or 0 for size in shape[: shape.index(None)]]
        if not before:
            return Ragged.unchecked(values, column.offsets)
        width, spare = np.divmod(column.lengths, max(1, math.prod(before)))
        if spare.any():
            raise SchemaError(f"the values of {self.key!r} do not fill the shape {shape}")
        return boxed(values, np.column_stack([np.tile(before, (len(width), 1)), width]))

    def _nested(self, stored: Mapping[str, Any]) -> Ragged:
        flat = stored[self._flat_key]
        column, bounds = self._cast(flat.values), flat.offsets
        for key in reversed(self._row_keys):
            counts = stored[key]
            offsets = np.append(0, counts.values.cumsum())
            in_range = (counts.values >= 0) & (counts.values <= len(column))
            if not (in_range.all() and np.array_equal(offsets[counts.offsets], bounds)):
                raise SchemaError(f"the lengths in {key!r} do not add up to the values there are")
            column, bounds = Ragged.unchecked(column, offsets), counts.offsets
        return Ragged.unchecked(column, bounds)

    def _cast(self, values: Any) -> Any:
        return values if self.dtype == "string" else values.astype(self.dtype, copy=False)


@dataclass(frozen=True)
class Column:
    """Makes a feature's column from the stored ones. Only `decoder` is then left to apply."""

    feature: Feature
    decode_media: bool = True

    @property
    def _has_stored_shape(self) -> bool:
        return (
            self.feature.encoding in ("bytes", "zlib") and self.feature.step_shape.count(None) > 1
        )

    @property
    def _fields(self) -> list[_Field]:
        it = self.feature
        if it.fault:
            raise SchemaError(
                f"the feature {it.key!r} is {it.fault}, which seqfeed cannot read. To leave it "
                "out, name the others in select() or in read_tfds(features=)."
            )
        if self._has_stored_shape:
            sizes = _Field(f"{it.key}/shape", "int64", (len(it.step_shape),), it.lengths)
            return [_Field(f"{it.key}/value", "string", (), it.lengths), sizes]
        if it.encoding:
            return [_Field(it.key, "string", (), it.lengths, it.optional)]
        return [_Field(it.key, it.dtype, it.step_shape, it.lengths, it.optional)]

    @property
    def schema(self) -> dict[str, Fixed | Seq]:
        return {key: each for field in self._fields for key, each in field.schema.items()}

    @property
    def decoder(self) -> Decoder | None:
        it = self.feature
        if it.encoding in ("bytes", "zlib"):
            return None if self._has_stored_shape else self._raw(it.step_shape)
        if not (it.encoding and self.decode_media):
            return None
        if it.encoding == "audio":
            return Audio(it.dtype, channels=(*it.step_shape, 1)[1])
        if it.dtype == "float32":
            return _FloatImage((*it.step_shape[:2], 4), "uint8")
        return Image(it.step_shape, it.dtype)

    def _raw(self, shape: OpenShape) -> Raw:
        dtype = np.dtype(self.feature.dtype).newbyteorder("<")
        return Raw(dtype, shape, compression="zlib" if self.feature.encoding == "zlib" else None)

    def __call__(self, stored: Mapping[str, Any]) -> Any:
        column, *sizes = (field(stored) for field in self._fields)
        if not sizes:
            return column
        shape = self.feature.step_shape
        flat = getattr(sizes[0], "flat_values", sizes[0]).reshape(-1, len(shape))
        try:
            return _Sized(self._raw((None,)), shape, flat)(column)
        except SchemaError as error:
            error.cause = f"{self.feature.key!r}: {error.cause}"
            raise


@dataclass(frozen=True)
class _FloatImage(Image):
    """The four bytes of each pixel are one float."""

    def decode(self, values: Values) -> Any:
        def floats(column: Any) -> Any:
            if isinstance(column, Ragged):
                return column.unchecked(floats(column.values), column.offsets)
            return column.view("<f4")

        return floats(super().decode(values))


@dataclass(frozen=True, eq=False)
class _Sized(Decoder):
    """Tensors whose sizes are stored beside their bytes."""

    raw: Raw
    shape: OpenShape
    sizes: Any

    def decode(self, values: Values) -> Any:
        flat, sizes, varying = self.raw.decode(values), self.sizes, open_axes(self.shape)
        if len(sizes) != len(flat):
            raise SchemaError(f"there are {len(sizes)} shapes for {len(flat)} tensors")
        declared = np.array([-1 if size is None else size for size in self.shape])
        # The product of the other sizes bounds the offsets of a tensor that has a size of 0.
        plausible = (sizes >= 0) & ((sizes == declared) | (declared < 0))
        fits = plausible.all(1) & (
            np.maximum(sizes, 1.0).prod(1) <= np.maximum(flat.lengths, 2**24)
        )
        if (wrong := ~fits | (sizes.prod(1) != flat.lengths)).any():
            index = int(wrong.argmax())
            cause = f"{flat.lengths[index]} values do not make a {self.shape} of {sizes[index]}"
            raise values.blame(SchemaError(cause), index)
        count = int(sizes[:, :varying].prod(1).sum())
        return boxed(flat.values.reshape(count, *self.shape[varying:]), sizes[:, :varying])
