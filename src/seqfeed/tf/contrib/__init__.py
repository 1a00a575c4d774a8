"""`tf.contrib`, which TensorFlow 2 removed."""

# ruff: noqa: F401
from seqfeed.tf.contrib import data, lookup
