"""`tf.image`: decoding images."""

# ruff: noqa: F401
from seqfeed.tf._io.images import decode_image, decode_jpeg, decode_png
from seqfeed.tf._missing_names import lacking as _lacking

__getattr__ = _lacking("tf.image")
