"""`tf.audio`: WAV files."""

# ruff: noqa: F401
from seqfeed.tf._ops.sound import decode_wav, encode_wav
