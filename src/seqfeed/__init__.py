"""seqfeed turns files of variable-length sequences into padded batches."""

import importlib
from typing import TYPE_CHECKING, Any

from seqfeed import limits
from seqfeed.arrays import Padded, Ragged, Strings
from seqfeed.errors import DamageError, DataError, DataWarning, LimitError, SchemaError, StateError
from seqfeed.io.reading import read, read_lines, read_records
from seqfeed.io.writing import Writer, write
from seqfeed.messages.schema import Fixed, Seq
from seqfeed.pipeline.dataset import Dataset, from_generator, from_slices, mix
from seqfeed.pipeline.iterator import DatasetIterator

if TYPE_CHECKING:
    from seqfeed.features import HashBuckets, Tokenizer, Vocabulary
    from seqfeed.io.checking import count, count_each, repair, verify
    from seqfeed.io.converting.convert import convert, json_lines
    from seqfeed.io.describing.describe import describe
    from seqfeed.io.describing.description import Description
    from seqfeed.io.kept import build_index, clear_cache, list_cache
    from seqfeed.io.parallel import read_parallel
    from seqfeed.io.tables.reading import from_arrow, read_table

# Imported on first use, since reading records needs none of them.
_TOOLS = {
    **dict.fromkeys(["count", "count_each", "repair", "verify"], "io.checking"),
    **dict.fromkeys(["convert", "json_lines"], "io.converting.convert"),
    **dict.fromkeys(["describe", "Description"], "io.describing.describe"),
    **dict.fromkeys(["build_index", "clear_cache", "list_cache"], "io.kept"),
    **dict.fromkeys(["HashBuckets", "Tokenizer", "Vocabulary"], "features"),
    **dict.fromkeys(["from_arrow", "read_table"], "io.tables.reading"),
    "read_parallel": "io.parallel",
}

__version__ = "0.1.0"

__all__ = [
    "DamageError",
    "DataError",
    "DataWarning",
    "Dataset",
    "DatasetIterator",
    "Description",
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
    "build_index",
    "clear_cache",
    "convert",
    "count",
    "count_each",
    "describe",
    "from_arrow",
    "from_generator",
    "from_slices",
    "json_lines",
    "limits",
    "list_cache",
    "mix",
    "read",
    "read_lines",
    "read_parallel",
    "read_records",
    "read_table",
    "repair",
    "verify",
    "write",
]

if not TYPE_CHECKING:  # A type checker would otherwise accept any name.

    def __getattr__(name: str) -> Any:
        if name not in _TOOLS:
            raise AttributeError(f"module 'seqfeed' has no attribute {name!r}")
        return getattr(importlib.import_module(f"seqfeed.{_TOOLS[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_TOOLS})
