from seqfeed.arrays import Padded, Ragged, Strings
from seqfeed.features import HashBuckets, Tokenizer, Vocabulary
