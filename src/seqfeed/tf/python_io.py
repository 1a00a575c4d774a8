"""`tf.python_io`, which TensorFlow 2 removed."""

# ruff: noqa: F401
from seqfeed.tf._core.names import lacking as _lacking
from seqfeed.tf._io.writer import (
    TFRecordCompressionType,
    TFRecordOptions,
    TFRecordWriter,
    tf_record_iterator,
)

__getattr__ = _lacking("tf.python_io")
