"""TensorFlow's names for input pipelines, without TensorFlow.

>>> import seqfeed.tf as tf
>>> tf.strings.length(tf.strings.split("to be or not"))
<tf.Tensor: shape=(4,), dtype=int32, numpy=array([2, 2, 2, 3], dtype=int32)>
"""

# ruff: noqa: F401, F403
from typing import Any as _Any

from seqfeed.tf import (
    audio,
    bitwise,
    compat,
    contrib,
    data,
    debugging,
    distribute,
    dtypes,
    errors,
    feature_column,
    image,
    io,
    keras,
    linalg,
    lookup,
    math,
    nest,
    nn,
    ragged,
    random,
    signal,
    sparse,
    strings,
    train,
)
from seqfeed.tf._autograph import autograph
from seqfeed.tf._config import config
from seqfeed.tf._math_names import *
from seqfeed.tf._missing_names import explain_missing_names as _explain_missing_names
from seqfeed.tf._missing_names import lacking as _lacking
from seqfeed.tf._missing_names import namespace as _namespace
from seqfeed.tf._old_names import *
from seqfeed.tf._ops import calls as _calls
from seqfeed.tf._ops import operators as _operators
from seqfeed.tf._ops.calls import (
    executing_eagerly,
    function,
    get_logger,
    group,
    init_scope,
    no_op,
    numpy_function,
    py_function,
)
from seqfeed.tf._ops.checks import (
    Assert,
    assert_equal,
    assert_greater,
    assert_less,
    assert_rank,
    print,
)
from seqfeed.tf._ops.control import case, cond, foldl, foldr, map_fn, scan, switch_case, while_loop
from seqfeed.tf._ops.creation import (
    constant,
    convert_to_tensor,
    eye,
    fill,
    get_static_value,
    identity,
    is_tensor,
    linspace,
    meshgrid,
    one_hot,
    ones,
    ones_like,
    range,
    sequence_mask,
    zeros,
    zeros_like,
)
from seqfeed.tf._ops.elementwise import clip_by_value, realdiv, truncatediv, truncatemod
from seqfeed.tf._ops.indexing import slice, strided_slice
from seqfeed.tf._ops.joining import (
    concat,
    pad,
    repeat,
    reverse,
    reverse_sequence,
    roll,
    split,
    stack,
    tile,
    unstack,
)
from seqfeed.tf._ops.linalg import clip_by_norm, matmul, norm, tensordot
from seqfeed.tf._ops.ordering import (
    argsort,
    histogram_fixed_width,
    histogram_fixed_width_bins,
    searchsorted,
    sort,
    unique,
    unique_with_counts,
)
from seqfeed.tf._ops.reshaping import (
    bitcast,
    broadcast_to,
    ensure_shape,
    expand_dims,
    rank,
    reshape,
    shape,
    size,
    squeeze,
    transpose,
)
from seqfeed.tf._ops.selection import (
    boolean_mask,
    dynamic_partition,
    gather,
    gather_nd,
    scatter_nd,
    tensor_scatter_nd_add,
    tensor_scatter_nd_max,
    tensor_scatter_nd_min,
    tensor_scatter_nd_sub,
    tensor_scatter_nd_update,
    where,
)
from seqfeed.tf._ops.strings import as_string
from seqfeed.tf._ops.tensor_array import TensorArray, TensorArraySpec
from seqfeed.tf._tensors.ragged_tensor import RaggedTensor
from seqfeed.tf._tensors.shapes import TensorShape
from seqfeed.tf._tensors.sparse_tensor import SparseTensor
from seqfeed.tf._tensors.specs import (
    NoneTensorSpec,
    RaggedTensorSpec,
    SparseTensorSpec,
    TensorSpec,
    TypeSpec,
)
from seqfeed.tf._tensors.specs import spec_of as type_spec_from_value
from seqfeed.tf._tensors.tensor import Tensor
from seqfeed.tf._tokenizer import Tokenizer
from seqfeed.tf.dtypes import *
from seqfeed.tf.keras._weights import constant_initializer

# The release whose behaviour the conformance cases were recorded from.
__version__ = "2.22.0"

newaxis = None
types = _namespace("tf.types", experimental=_namespace("tf.types.experimental", TensorLike=_Any))
version = _namespace("tf.version", VERSION=__version__)
stop_gradient = identity
control_dependencies = device = name_scope = _calls.no_context

__getattr__ = _lacking("tf")
_explain_missing_names()
