"""`tf.keras.preprocessing`: the older places of some of `tf.keras.utils`."""

# ruff: noqa: F401
from seqfeed.tf.keras._sequences import timeseries_dataset_from_array
from seqfeed.tf.keras._text_folders import text_dataset_from_directory
from seqfeed.tf.keras.preprocessing import sequence
