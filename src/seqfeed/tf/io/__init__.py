"""`tf.io`: records, parsing and files."""

# ruff: noqa: F401
from seqfeed.tf._io.features import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    RaggedFeature,
    SparseFeature,
    VarLenFeature,
)
from seqfeed.tf._io.files import matching_files, read_file, write_file
from seqfeed.tf._io.images import decode_image, decode_jpeg, decode_png
from seqfeed.tf._io.messages import decode_proto
from seqfeed.tf._io.parsing import (
    parse_example,
    parse_sequence_example,
    parse_single_example,
    parse_single_sequence_example,
)
from seqfeed.tf._io.writer import TFRecordOptions, TFRecordWriter
from seqfeed.tf._ops.codecs import (
    decode_base64,
    decode_csv,
    decode_raw,
    encode_base64,
    parse_tensor,
    serialize_tensor,
)
from seqfeed.tf.io import gfile
