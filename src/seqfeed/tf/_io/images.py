"""Tensors from image files, by `seqfeed.Image`."""

from __future__ import annotations

from typing import Any

from seqfeed.features.image import Image
from seqfeed.tf._io.failures import translating
from seqfeed.tf._ops.strings import text_operand
from seqfeed.tf._tensors.dtypes import as_dtype, uint8
from seqfeed.tf._tensors.operation import emit
from seqfeed.tf._tensors.specs import TensorSpec
from seqfeed.tf._tensors.tensor import Tensor
from seqfeed.tf.errors import InvalidArgumentError, UnimplementedError


def _image(
    name: str, contents: Any, channels: int | None, dtype: Any, is_still: bool = True
) -> Any:
    if channels not in (None, 0, 1, 2, 3, 4):
        raise InvalidArgumentError(f"channels must be from 0 to 4, not {channels}")
    shape, dtype = (None, None, channels or None), as_dtype(dtype)
    decoder, file = Image(shape, dtype.numpy), text_operand(contents, name)
    file.shape.assert_has_rank(0)

    def run(value: Tensor) -> Tensor:
        data: bytes = value.numpy()
        if not is_still and data.startswith(b"GIF8"):
            raise UnimplementedError(
                "a GIF gives only its first frame: pass expand_animations=False"
            )
        with translating():
            return Tensor(decoder(data), dtype)

    return emit(name, run, [file], lambda: TensorSpec(shape, dtype))


def decode_png(
    contents: Any, channels: int = 0, dtype: Any = uint8, name: str | None = None
) -> Any:
    """Return [height, width, channels]. As in TensorFlow, other formats are taken too."""
    return _image("decode_png", contents, channels, dtype)


def decode_jpeg(
    contents: Any,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Any:
    """Return [height, width, channels], with the pixels of `dct_method="INTEGER_ACCURATE"`."""
    if ratio != 1 or not fancy_upscaling or try_recover_truncated:
        raise UnimplementedError(
            "decode_jpeg needs the defaults of ratio, fancy_upscaling and try_recover_truncated"
        )
    return _image("decode_jpeg", contents, channels, uint8)


def decode_image(
    contents: Any,
    channels: int | None = None,
    dtype: Any = uint8,
    name: str | None = None,
    expand_animations: bool = True,
) -> Any:
    """Return [height, width, channels]. Floats run from 0 to 1."""
    return _image("decode_image", contents, channels, dtype, not expand_animations)
