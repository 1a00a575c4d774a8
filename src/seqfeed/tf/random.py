"""`tf.random`: TensorFlow's distributions, though not its sequences of numbers."""

# ruff: noqa: F401
from seqfeed.tf._missing_names import namespace as _namespace
from seqfeed.tf._ops.sampling import (
    categorical,
    fold_in,
    normal,
    set_seed,
    shuffle,
    split,
    stateless_categorical,
    stateless_normal,
    stateless_truncated_normal,
    stateless_uniform,
    truncated_normal,
    uniform,
)
from seqfeed.tf._ops.sampling import stateless_shuffle as _stateless_shuffle

experimental = _namespace(
    "tf.random.experimental",
    stateless_fold_in=fold_in,
    stateless_shuffle=_stateless_shuffle,
    stateless_split=split,
)
