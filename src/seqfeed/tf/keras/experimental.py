"""`tf.keras.experimental`."""

# ruff: noqa: F401
from seqfeed.tf.keras._features import SequenceFeatures
