"""`tf.random`: TensorFlow's distributions, though not its sequences of numbers."""

# ruff: noqa: F401
from seqfeed.tf._missing_names import lacking as _lacking
from seqfeed.tf._ops.sampling import (
    categorical,
    normal,
    set_seed,
    shuffle,
    split,
    stateless_normal,
    stateless_truncated_normal,
    stateless_uniform,
    truncated_normal,
    uniform,
)

__getattr__ = _lacking("tf.random")
