"""`tf.contrib.data`: all of `tf.data.experimental`, and the names that did not move there."""

# ruff: noqa: F401
from seqfeed.tf._data.dataset import Dataset
from seqfeed.tf._data.readers import FixedLengthRecordDataset, TextLineDataset, TFRecordDataset
from seqfeed.tf._data.transformations import (
    batch_and_drop_remainder,
    padded_batch_and_drop_remainder,
    parallel_interleave,
    sliding_window_batch,
    sloppy_interleave,
)
from seqfeed.tf._missing_names import inheriting as _inheriting

__getattr__ = _inheriting("tf.contrib.data", "seqfeed.tf.data.experimental")
