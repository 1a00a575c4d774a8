"""`tf.python_io`, which TensorFlow 2 removed."""

# ruff: noqa: F401
from seqfeed.tf._data.readers import tf_record_iterator
from seqfeed.tf._io.writer import (
    TFRecordCompressionType,
    TFRecordOptions,
    TFRecordWriter,
)
