"""Column functions from text and categories to ids."""

from seqfeed.features.causal_lm import CausalLM
from seqfeed.features.hashing import HashBuckets
from seqfeed.features.instructions import Chat, Instructions
from seqfeed.features.tokenizer import Tokenizer
from seqfeed.features.vocabulary import Vocabulary

__all__ = ["CausalLM", "Chat", "HashBuckets", "Instructions", "Tokenizer", "Vocabulary"]
