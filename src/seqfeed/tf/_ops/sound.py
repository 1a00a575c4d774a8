"""WAV files, and the spectrograms that speech models take."""

from __future__ import annotations

import io
import wave
from typing import Any, NamedTuple

import numpy as np

from seqfeed.errors import DataError
from seqfeed.features.audio import read
from seqfeed.tf._ops.linalg import tensordot
from seqfeed.tf._ops.reshaping import frame
from seqfeed.tf._ops.strings import text_operand
from seqfeed.tf._tensors import dtypes
from seqfeed.tf._tensors.convert import integers, tensor
from seqfeed.tf._tensors.dtypes import as_dtype, float32, int32, require_kind, string
from seqfeed.tf._tensors.lifting import batchwise
from seqfeed.tf._tensors.operation import dense, dims, emit
from seqfeed.tf._tensors.specs import TensorSpec
from seqfeed.tf._tensors.tensor import Array, Tensor
from seqfeed.tf.errors import InvalidArgumentError

_FULL_SCALE = 1 << 15


class DecodeWav(NamedTuple):
    audio: Any
    sample_rate: Any


def decode_wav(
    contents: Any, desired_channels: int = -1, desired_samples: int = -1, name: Any = None
) -> DecodeWav:
    """Return the samples as floats within ±1, of shape [samples, channels], and their rate."""
    x = text_operand(contents, "decode_wav")
    x.shape.assert_has_rank(0)
    sizes = [None if size == -1 else int(size) for size in (desired_samples, desired_channels)]

    def run(value: Tensor) -> list[Tensor]:
        try:
            samples, rate = read(value._array.item(), np.dtype("float32"))
        except DataError as error:
            raise InvalidArgumentError(str(error)) from error
        samples, channels = samples[: sizes[0]], samples.shape[1]
        # Missing channels repeat the last one, and missing samples are silent.
        samples = samples[:, np.minimum(np.arange(sizes[1] or channels), channels - 1)]
        samples = np.pad(samples, [(0, (sizes[0] or 0) and sizes[0] - len(samples)), (0, 0)])
        return [Tensor(samples), tensor(rate, int32)]

    specs = [TensorSpec(sizes, float32), TensorSpec([], int32)]
    return DecodeWav(*emit("decode_wav", run, [x], lambda: specs))


def encode_wav(audio: Any, sample_rate: Any, name: Any = None) -> Any:
    x = tensor(audio, float32)
    x.shape.assert_has_rank(2)

    def kernel(samples: Array, rate: Array) -> Array:
        rounded = np.trunc(samples * np.float64(_FULL_SCALE) + np.copysign(0.5, samples))
        with wave.open(written := io.BytesIO(), "wb") as file:
            file.setparams((samples.shape[1], 2, int(rate), len(samples), "NONE", ""))
            file.writeframes(rounded.clip(-_FULL_SCALE, _FULL_SCALE - 1).astype(np.int16).tobytes())
        return np.array(written.getvalue(), object)

    return dense("encode_wav", kernel, [x, tensor(sample_rate, int32)], string, lambda: ())


def _raised_cosine(length: int, periodic: bool, dtype: Any, level: float) -> Tensor:
    # TensorFlow makes only windows of even length periodic.
    period = length - 1 + (bool(periodic) and length % 2 == 0)
    curve = level - (1 - level) * np.cos(2 * np.pi * np.arange(length) / period) if period else 1
    return tensor(np.broadcast_to(curve, length), as_dtype(dtype))


def hann_window(
    window_length: Any, periodic: bool = True, dtype: Any = float32, name: Any = None
) -> Any:
    return _raised_cosine(int(window_length), periodic, dtype, 0.5)


def hamming_window(
    window_length: Any, periodic: bool = True, dtype: Any = float32, name: Any = None
) -> Any:
    return _raised_cosine(int(window_length), periodic, dtype, 0.54)


def rfft(input_tensor: Any, fft_length: Any = None, name: Any = None) -> Any:
    x = tensor(input_tensor)
    require_kind("rfft", x.dtype, "f")
    size = None if fft_length is None else integers(fft_length)[0]

    def kernel(array: Array, lead: int = 0) -> Array:
        return np.fft.rfft(array, size)

    def shape() -> Any:
        length = size or dims(x)[-1]
        return (*dims(x)[:-1], length and length // 2 + 1)

    dtype = dtypes.complex128 if x.dtype is dtypes.float64 else dtypes.complex64
    return dense("rfft", kernel, [x], dtype, shape, batchwise)


def stft(
    signals: Any,
    frame_length: Any,
    frame_step: Any,
    fft_length: Any = None,
    window_fn: Any = hann_window,
    pad_end: bool = False,
    name: Any = None,
) -> Any:
    """Return the spectrum of each frame. `fft_length` defaults to the next power of two."""
    length = int(frame_length)
    frames = frame(signals, length, frame_step, pad_end)
    frames = frames if window_fn is None else frames * window_fn(length, dtype=frames.dtype)
    return rfft(frames, 1 << (length - 1).bit_length() if fft_length is None else fft_length)


def linear_to_mel_weight_matrix(
    num_mel_bins: Any = 20,
    num_spectrogram_bins: Any = 129,
    sample_rate: Any = 8000,
    lower_edge_hertz: Any = 125.0,
    upper_edge_hertz: Any = 3800.0,
    dtype: Any = float32,
    name: Any = None,
) -> Any:
    """Return triangular filters on HTK's mel scale, one a column."""
    low, high, highest = float(lower_edge_hertz), float(upper_edge_hertz), float(sample_rate) / 2
    if int(num_mel_bins) < 1 or not 0 <= low < high <= highest:
        raise ValueError("there must be mel bins, and edges that rise from 0 to half the rate")

    def mel(hertz: Any) -> Any:
        return np.log1p(hertz / 700)  # The scale's factor cancels.

    bins = mel(np.linspace(0, highest, int(num_spectrogram_bins)))
    edges, gap = np.linspace(mel(low), mel(high), int(num_mel_bins) + 2, retstep=True)
    return tensor(np.maximum(0, 1 - abs(bins[:, None] - edges[1:-1]) / gap), as_dtype(dtype))


def mfccs_from_log_mel_spectrograms(log_mel_spectrograms: Any, name: Any = None) -> Any:
    x = tensor(log_mel_spectrograms)
    if not x.shape or x.shape[-1] is None:
        x._need_value("takes MFCCs of an unknown number of bins")
    count = x.shape.as_list()[-1] or 0
    angles = np.outer(np.arange(count) + 0.5, np.arange(count)) * np.pi / count
    return tensordot(x, tensor(np.cos(angles) * np.sqrt(2 / count), x.dtype), 1)
