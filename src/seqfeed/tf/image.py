"""`tf.image`: decoding images."""

# ruff: noqa: F401
from seqfeed.tf._io.images import decode_image, decode_jpeg, decode_png
