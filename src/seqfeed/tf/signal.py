"""`tf.signal`: sliding windows."""

# ruff: noqa: F401
from seqfeed.tf._missing_names import lacking as _lacking
from seqfeed.tf._ops.reshaping import frame

__getattr__ = _lacking("tf.signal")
