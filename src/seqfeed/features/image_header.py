"""What an image file says of itself before its pixels, which tells its size in advance."""

from __future__ import annotations

import struct
from typing import NamedTuple

from seqfeed.errors import DataError

_PNG_CHANNELS = {0: 1, 2: 3, 3: 3, 4: 2, 6: 4}
_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


class ImageHeader(NamedTuple):
    format: str
    height: int
    width: int
    channels: int
    bits: int
    #: Every file that begins with these bytes has this header.
    prefix: bytes


def read(data: bytes) -> ImageHeader:
    try:
        if data.startswith(b"\xff\xd8\xff"):
            return _jpeg(data)
        if data.startswith(b"\x89PNG\r\n\x1a\n"):
            return _png(data)
        if data.startswith((b"GIF87a", b"GIF89a")):
            width, height = struct.unpack_from("<HH", data, 6)
            return ImageHeader("GIF", height, width, 3, 8, data[:10])
        if data.startswith(b"BM"):
            width, height, _, bits = struct.unpack_from("<iiHH", data, 18)
            return ImageHeader("BMP", abs(height), abs(width), 4 if bits == 32 else 3, 8, data[:30])
        if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
            return _webp(data)
    except (struct.error, KeyError, IndexError):
        raise DataError("the image's header is cut short or damaged") from None
    begins = f"begins with {data[:12]!r}" if data else "is empty"
    raise DataError(f"this is not a PNG, JPEG, GIF, BMP or WebP image: it {begins}")


def _jpeg(data: bytes) -> ImageHeader:
    at = 2
    while True:
        at = data.find(b"\xff", at)  # Decoders pass over stray bytes between segments.
        marker = data[at + 1 if at >= 0 else len(data)]
        if marker in _JPEG_FRAMES:
            bits, height, width, channels = struct.unpack_from(">BHHB", data, at + 4)
            return ImageHeader("JPEG", height, width, channels, bits, data[: at + 10])
        has_length = 0xC0 <= marker < 0xFF and not 0xD0 <= marker <= 0xD9
        at += 2 + struct.unpack_from(">H", data, at + 2)[0] if has_length else 1


def _png(data: bytes) -> ImageHeader:
    width, height, bits, colour = struct.unpack_from(">IIBB", data, 16)
    channels, at = _PNG_CHANNELS[colour], 8
    while (chunk := struct.unpack_from(">I4s", data, at))[1] != b"IDAT":
        channels += chunk[1] == b"tRNS" and channels % 2
        at += chunk[0] + 12
    # Only with the first pixels in it does a prefix rule out a further chunk before them.
    return ImageHeader("PNG", height, width, channels, max(bits, 8), data[: at + 8])


def _webp(data: bytes) -> ImageHeader:
    if data[12:16] == b"VP8X":
        width, height = (int.from_bytes(data[at : at + 3], "little") + 1 for at in (24, 27))
        alpha = data[20] >> 4 & 1
    elif data[12:16] == b"VP8L":
        (bits,) = struct.unpack_from("<I", data, 21)
        width, height, alpha = (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1, bits >> 28 & 1
    else:
        width, height = (size & 0x3FFF for size in struct.unpack_from("<HH", data, 26))
        alpha = 0
    return ImageHeader("WebP", height, width, 3 + alpha, 8, data[:30])
