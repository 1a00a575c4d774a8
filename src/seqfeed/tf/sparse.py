"""`tf.sparse`: sparse tensors."""

# ruff: noqa: F401
from seqfeed.tf._core.names import lacking as _lacking
from seqfeed.tf._core.sparse_tensor import SparseTensor
from seqfeed.tf._ops.sparse import (
    add,
    concat,
    expand_dims,
    fill_empty_rows,
    from_dense,
    map_values,
    reduce_max,
    reduce_sum,
    reorder,
    reset_shape,
    reshape,
    retain,
    slice,
    to_dense,
    to_indicator,
    transpose,
)

__getattr__ = _lacking("tf.sparse")
