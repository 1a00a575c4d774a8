"""seqfeed turns files of variable-length sequences into padded batches."""

from seqfeed import limits
from seqfeed.arrays import Padded, Ragged, Strings
from seqfeed.errors import DamageError, DataError, DataWarning, LimitError, SchemaError, StateError
from seqfeed.features import HashBuckets, Tokenizer, Vocabulary
from seqfeed.io.parallel import read_parallel
from seqfeed.io.reading import read, read_lines, read_records
from seqfeed.io.tables.reading import from_arrow, read_table
from seqfeed.io.writing import Writer, write
from seqfeed.messages.schema import Fixed, Seq
from seqfeed.pipeline.dataset import Dataset, from_generator, from_slices, mix
from seqfeed.pipeline.iterator import DatasetIterator

__version__ = "0.1.0"

__all__ = [
    "DamageError",
    "DataError",
    "DataWarning",
    "Dataset",
    "DatasetIterator",
    "Fixed",
    "HashBuckets",
    "LimitError",
    "Padded",
    "Ragged",
    "SchemaError",
    "Seq",
    "StateError",
    "Strings",
    "Tokenizer",
    "Vocabulary",
    "Writer",
    "from_arrow",
    "from_generator",
    "from_slices",
    "limits",
    "mix",
    "read",
    "read_lines",
    "read_parallel",
    "read_records",
    "read_table",
    "write",
]
