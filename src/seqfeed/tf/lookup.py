"""`tf.lookup`: immutable tables."""

# ruff: noqa: F401
from seqfeed.tf._ops.tables import (
    KeyValueTensorInitializer,
    StaticHashTable,
    StaticVocabularyTable,
    TextFileIndex,
    TextFileInitializer,
)
