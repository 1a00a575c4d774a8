"""`tf.io`: records, parsing and files."""

# ruff: noqa: F401
from seqfeed.tf._core.names import lacking as _lacking
from seqfeed.tf._ops.codecs import (
    decode_base64,
    decode_csv,
    decode_raw,
    encode_base64,
    parse_tensor,
    serialize_tensor,
)

__getattr__ = _lacking("tf.io")
