"""Column functions from text and categories to ids."""

from seqfeed.features.hashing import HashBuckets
from seqfeed.features.tokenizer import Tokenizer
from seqfeed.features.vocabulary import Vocabulary

__all__ = ["HashBuckets", "Tokenizer", "Vocabulary"]
