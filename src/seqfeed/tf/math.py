"""`tf.math`: arithmetic, comparison and reduction."""

# ruff: noqa: F401, F403
from seqfeed.tf._math_names import *
from seqfeed.tf._old_math_names import *
from seqfeed.tf._ops.elementwise import (
    divide_no_nan,
    multiply_no_nan,
    reciprocal_no_nan,
    softplus,
    softsign,
    xdivy,
    xlog1py,
    xlogy,
)
from seqfeed.tf._ops.linalg import l2_normalize, log_softmax, softmax
from seqfeed.tf._ops.ordering import invert_permutation, top_k
from seqfeed.tf._ops.reductions import reduce_std, reduce_variance
