"""`tf.signal`: sliding windows and spectrograms."""

# ruff: noqa: F401
from seqfeed.tf._ops.reshaping import frame
from seqfeed.tf._ops.sound import (
    hamming_window,
    hann_window,
    linear_to_mel_weight_matrix,
    mfccs_from_log_mel_spectrograms,
    rfft,
    stft,
)
