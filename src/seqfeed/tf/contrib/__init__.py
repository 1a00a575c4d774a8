"""`tf.contrib`, which TensorFlow 2 removed."""

# ruff: noqa: F401
from seqfeed.tf._missing_names import lacking as _lacking
from seqfeed.tf.contrib import data, lookup

__getattr__ = _lacking("tf.contrib")
