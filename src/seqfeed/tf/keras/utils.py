"""`tf.keras.utils`."""

# ruff: noqa: F401
from seqfeed.tf.keras._sequences import pad_sequences, timeseries_dataset_from_array, to_categorical
from seqfeed.tf.keras._text_folders import text_dataset_from_directory
