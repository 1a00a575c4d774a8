"""seqfeed turns files of variable-length sequences into padded batches."""

import importlib
from typing import TYPE_CHECKING, Any

from seqfeed import limits
from seqfeed.arrays import Padded, Ragged, Strings
from seqfeed.errors import DamageError, DataError, DataWarning, LimitError, SchemaError, StateError
from seqfeed.io.read import read, read_lines, read_records
from seqfeed.io.write import Writer, write
from seqfeed.messages.schema import Fixed, Seq
from seqfeed.pipeline.dataset import Dataset, from_generator, from_slices, mix
from seqfeed.pipeline.iterator import DatasetIterator

if TYPE_CHECKING:
    from seqfeed.features import CausalLM, Chat, HashBuckets, Instructions, Tokenizer, Vocabulary
    from seqfeed.features.audio import Audio
    from seqfeed.features.image import Image
    from seqfeed.features.raw import Raw
    from seqfeed.io.parallel_text import read_parallel
    from seqfeed.io.tfds.info import tfds_info
    from seqfeed.io.tfds.read_tfds import read_tfds
    from seqfeed.tables.read_table import from_arrow, read_table
    from seqfeed.tools.cache_listing import build_index, clear_cache, list_cache
    from seqfeed.tools.convert.conversion import convert, json_lines
    from seqfeed.tools.describe.description import Description, describe
    from seqfeed.tools.verify import count, count_each, repair, verify

# Imported on first use, since reading records needs none of them.
_TOOLS = {
    **dict.fromkeys(["count", "count_each", "repair", "verify"], "tools.verify"),
    **dict.fromkeys(["convert", "json_lines"], "tools.convert.conversion"),
    **dict.fromkeys(["describe", "Description"], "tools.describe.description"),
    **dict.fromkeys(["build_index", "clear_cache", "list_cache"], "tools.cache_listing"),
    **dict.fromkeys(["CausalLM", "Chat", "Instructions"], "features"),
    **dict.fromkeys(["HashBuckets", "Tokenizer", "Vocabulary"], "features"),
    **dict.fromkeys(["from_arrow", "read_table"], "tables.read_table"),
    "Audio": "features.audio",
    "Image": "features.image",
    "Raw": "features.raw",
    "read_tfds": "io.tfds.read_tfds",
    "tfds_info": "io.tfds.info",
    "read_parallel": "io.parallel_text",
}

__version__ = "0.1.0"

__all__ = [
    "Audio",
    "CausalLM",
    "Chat",
    "DamageError",
    "DataError",
    "DataWarning",
    "Dataset",
    "DatasetIterator",
    "Description",
    "Fixed",
    "HashBuckets",
    "Image",
    "Instructions",
    "LimitError",
    "Padded",
    "Ragged",
    "Raw",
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
    "read_tfds",
    "repair",
    "tfds_info",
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
