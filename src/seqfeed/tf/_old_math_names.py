"""The names of `tf.math` that TensorFlow 1 also had at the top."""

# ruff: noqa: F401
from seqfeed.tf._ops.elementwise import (
    ceil,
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

mod = floormod
