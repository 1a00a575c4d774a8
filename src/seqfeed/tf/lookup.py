"""`tf.lookup`: immutable tables."""

# ruff: noqa: F401
from seqfeed.tf._missing_names import lacking as _lacking
from seqfeed.tf._ops.tables import (
    KeyValueTensorInitializer,
    StaticHashTable,
    StaticVocabularyTable,
    TextFileIndex,
    TextFileInitializer,
)

__getattr__ = _lacking("tf.lookup")
