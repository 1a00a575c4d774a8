"""`tf.bitwise`: operations on the bits of integers."""

# ruff: noqa: F401
from seqfeed.tf._ops.elementwise import (
    bitwise_and,
    bitwise_or,
    bitwise_xor,
    invert,
    left_shift,
    right_shift,
)
