"""`tf.strings`: operations on byte strings."""

# ruff: noqa: F401
from seqfeed.tf._ops.checks import format
from seqfeed.tf._ops.splitting import (
    bytes_split,
    ngrams,
    split,
    unicode_decode,
    unicode_encode,
    unicode_split,
    unicode_transcode,
)
from seqfeed.tf._ops.strings import (
    as_string,
    join,
    length,
    lower,
    reduce_join,
    regex_full_match,
    regex_replace,
    strip,
    substr,
    to_hash_bucket,
    to_hash_bucket_fast,
    to_number,
    upper,
)
