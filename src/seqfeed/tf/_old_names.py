"""Names that TensorFlow 2 moved or removed. They are kept at the top, as well as in `compat.v1`."""

# ruff: noqa: F401, F403
from seqfeed.tf import gfile, logging, python_io
from seqfeed.tf import math as _math
from seqfeed.tf import random as _random
from seqfeed.tf import sparse as _sparse
from seqfeed.tf import strings as _strings
from seqfeed.tf._io.features import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    SparseFeature,
    VarLenFeature,
)
from seqfeed.tf._io.files import matching_files, read_file, write_file
from seqfeed.tf._io.parsing import parse_single_sequence_example
from seqfeed.tf._io.parsing import v1_parse_example as parse_example
from seqfeed.tf._io.parsing import v1_parse_single_example as parse_single_example
from seqfeed.tf._old_math_names import *
from seqfeed.tf._ops.checks import (
    assert_greater_equal,
    assert_less_equal,
    assert_non_negative,
    assert_positive,
    check_numerics,
)
from seqfeed.tf._ops.codecs import decode_base64, encode_base64, parse_tensor, serialize_tensor
from seqfeed.tf._ops.elementwise import div
from seqfeed.tf._ops.removed import (
    decode_csv,
    decode_raw,
    py_func,
    reduce_join,
    sparse_to_dense,
    string_split,
    string_to_number,
    substr,
    to_double,
    to_float,
    to_int32,
    to_int64,
)
from seqfeed.tf._ops.strings import regex_replace
from seqfeed.tf._tensors.sparse_tensor import SparseTensorValue

div_no_nan = _math.divide_no_nan
random_normal, random_shuffle, random_uniform = _random.normal, _random.shuffle, _random.uniform
set_random_seed, truncated_normal = _random.set_seed, _random.truncated_normal
sparse_add = _sparse.add
sparse_concat = _sparse.concat
sparse_fill_empty_rows = _sparse.fill_empty_rows
sparse_reorder = _sparse.reorder
sparse_reset_shape = _sparse.reset_shape
sparse_reshape = _sparse.reshape
sparse_retain = _sparse.retain
sparse_slice = _sparse.slice
sparse_tensor_to_dense = _sparse.to_dense
sparse_to_indicator = _sparse.to_indicator
sparse_transpose = _sparse.transpose
string_join, string_strip = _strings.join, _strings.strip
string_to_hash_bucket = _strings.to_hash_bucket
string_to_hash_bucket_fast = _strings.to_hash_bucket_fast
