"""Names that TensorFlow 2 moved or removed. They are kept at the top, as well as in `compat.v1`."""

# ruff: noqa: F401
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
from seqfeed.tf._ops.checks import (
    assert_greater_equal,
    assert_less_equal,
    assert_non_negative,
    assert_positive,
    check_numerics,
)
from seqfeed.tf._ops.codecs import decode_base64, encode_base64, parse_tensor, serialize_tensor
from seqfeed.tf._ops.elementwise import (
    ceil,
    div,
    erf,
    erfc,
    expm1,
    floordiv,
    floormod,
    is_finite,
    is_inf,
    is_nan,
    lgamma,
    log,
    log1p,
    log_sigmoid,
    logical_xor,
    reciprocal,
    rint,
    rsqrt,
    squared_difference,
)
from seqfeed.tf._ops.ordering import bincount
from seqfeed.tf._ops.reductions import (
    count_nonzero,
    cumprod,
    segment_max,
    segment_mean,
    segment_min,
    segment_prod,
    segment_sum,
    unsorted_segment_max,
    unsorted_segment_mean,
    unsorted_segment_min,
    unsorted_segment_prod,
    unsorted_segment_sum,
)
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

div_no_nan, mod = _math.divide_no_nan, _math.mod
random_normal, random_shuffle, random_uniform = _random.normal, _random.shuffle, _random.uniform
set_random_seed, truncated_normal = _random.set_seed, _random.truncated_normal
sparse_add, sparse_concat, sparse_fill_empty_rows = (
    _sparse.add,
    _sparse.concat,
    _sparse.fill_empty_rows,
)
sparse_reorder, sparse_reset_shape, sparse_reshape = (
    _sparse.reorder,
    _sparse.reset_shape,
    _sparse.reshape,
)
sparse_retain, sparse_slice, sparse_tensor_to_dense = (
    _sparse.retain,
    _sparse.slice,
    _sparse.to_dense,
)
sparse_to_indicator, sparse_transpose = _sparse.to_indicator, _sparse.transpose
string_join, string_strip = _strings.join, _strings.strip
string_to_hash_bucket = _strings.to_hash_bucket
string_to_hash_bucket_fast = _strings.to_hash_bucket_fast
