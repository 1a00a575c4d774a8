"""`tf.linalg`: products, norms and masks."""

# ruff: noqa: F401
from seqfeed.tf._ops.creation import eye
from seqfeed.tf._ops.linalg import band_part, l2_normalize, matmul, matrix_transpose, matvec, norm
