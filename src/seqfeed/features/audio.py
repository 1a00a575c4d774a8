"""Sound files to samples, through the soundfile package."""

from __future__ import annotations

import io
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from seqfeed import limits
from seqfeed.arguments import whole_or_none
from seqfeed.arrays import convert
from seqfeed.arrays.offsets import Array
from seqfeed.arrays.strings import object_array
from seqfeed.errors import DataError, SchemaError
from seqfeed.extras import require
from seqfeed.features.decoder import Decoder, Values, nothing, too_large

_BITS = {"PCM_S8": 8, "PCM_U8": 8, "PCM_24": 24, "PCM_32": 32}  # All others count as 16.


@dataclass(frozen=True)
class Audio(Decoder):
    """Decodes WAV, FLAC, Ogg and MP3 to [samples] if mono, and else to [samples, channels].

    Floats run from -1 to 1, and integers are those in the file. With a `sample_rate` or a number of
    `channels`, a file that has another is an error; only `channels=1` mixes several down to one.
    """

    dtype: Any = "float32"
    _: KW_ONLY
    sample_rate: int | None = None
    channels: int | None = None

    def __post_init__(self) -> None:
        if (dtype := np.dtype(self.dtype)).kind not in "if":
            raise ValueError(f"dtype must be one of floats or signed integers, not {dtype}")
        object.__setattr__(self, "dtype", dtype.name)
        whole_or_none("sample_rate", self.sample_rate, 1)
        whole_or_none("channels", self.channels, 1)

    @property
    def makes_steps(self) -> bool:
        return True

    def decode(self, values: Values) -> Any:
        if not len(values.strings):
            return nothing(
                (None,) if self.channels in (None, 1) else (None, self.channels), self.dtype
            )
        clips = values.each_within_limit(self._samples)
        alike = len({clip.shape[1:] for clip in clips}) == 1
        return convert.from_list(clips) if alike else object_array(clips)

    def _samples(self, data: bytes, room: int) -> Array:
        samples, rate = read(data, np.dtype(self.dtype), room)
        if self.sample_rate not in (None, rate):
            raise SchemaError(f"the sample rate should be {self.sample_rate}, but is {rate}")
        if samples.shape[1] == 1 and self.channels in (None, 1):
            return samples[:, 0]
        if self.channels == 1:
            mixed: Array = samples.mean(1)
            return (mixed if samples.dtype.kind == "f" else mixed.round()).astype(self.dtype)
        if self.channels not in (None, found := samples.shape[1]):
            raise SchemaError(f"the sound should have {self.channels} channels, but has {found}")
        return samples


def read(data: bytes, dtype: np.dtype[Any], room: int | None = None) -> tuple[Array, int]:
    """Return a file's [samples, channels], in at most `room` bytes, and its sample rate."""
    soundfile = require("soundfile", "media")
    try:
        with soundfile.SoundFile(io.BytesIO(data)) as sound:
            size = sound.frames * sound.channels * dtype.itemsize
            if size > (limits.decoded_bytes if room is None else room):
                raise too_large()
            bits, scaled = _BITS.get(sound.subtype, 16), sound.subtype in ("FLOAT", "DOUBLE")
            if dtype.kind == "i" and bits > 8 * dtype.itemsize:
                raise SchemaError(f"the samples have {bits} bits, which {dtype} cannot hold")
            via = "float64" if dtype == np.float64 else "float32"
            samples = sound.read(
                dtype=via if dtype.kind == "f" or scaled else "int32", always_2d=True
            )
            if len(samples) < sound.frames or _is_cut_wav(data) or _is_cut_ogg(data):
                raise DataError("the sound file is cut short")
            if dtype.kind == "i":
                samples = (samples * 32768).clip(-32768, 32767) if scaled else samples >> 32 - bits
            return samples.astype(dtype, copy=False), sound.samplerate
    except soundfile.LibsndfileError as error:
        cause = f"this is not a WAV, FLAC, Ogg or MP3 file, or is damaged ({error.error_string})"
        raise DataError(cause) from None


def _is_cut_ogg(data: bytes) -> bool:
    """The last page says that it is the last, and lists the sizes of its parts."""
    if not data.startswith(b"OggS"):
        return False
    page = data[data.rfind(b"OggS\0") :]
    return (
        len(page) < 27 or not page[5] & 4 or len(page) < 27 + page[26] + sum(page[27:][: page[26]])
    )


def _is_cut_wav(data: bytes) -> bool:
    """libsndfile reads what there is. A writer to a pipe leaves the size at about 2 or 4 GB."""
    at = 12 if data.startswith(b"RIFF") else len(data)
    while at + 8 <= len(data):
        size = int.from_bytes(data[at + 4 : at + 8], "little")
        if data[at : at + 4] == b"data":
            return len(data) - at - 8 < size < 0x7F00_0000
        at += 8 + size + size % 2
    return False
