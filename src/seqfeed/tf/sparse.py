"""`tf.sparse`: sparse tensors."""

# ruff: noqa: F401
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
from seqfeed.tf._tensors.sparse_tensor import SparseTensor
