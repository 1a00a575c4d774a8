"""`tf.audio`: WAV files."""

# ruff: noqa: F401
from seqfeed.tf._missing_names import lacking as _lacking
from seqfeed.tf._ops.sound import decode_wav, encode_wav

__getattr__ = _lacking("tf.audio")
