"""`tf.contrib.lookup`: tables from vocabularies."""

# ruff: noqa: F401
from seqfeed.tf._ops.tables import (
    KeyValueTensorInitializer,
    TextFileIndex,
    TextFileInitializer,
    index_table_from_file,
    index_table_from_tensor,
    index_to_string_table_from_file,
    index_to_string_table_from_tensor,
)
from seqfeed.tf._ops.tables import StaticHashTable as HashTable
