"""`tf.keras.preprocessing.sequence`."""

# ruff: noqa: F401
from seqfeed.tf.keras._sequences import pad_sequences
