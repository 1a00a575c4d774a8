"""`tf.nn`: the few functions that are also used on inputs."""

# ruff: noqa: F401
from seqfeed.tf._ops.elementwise import relu, sigmoid, softplus, softsign, tanh
from seqfeed.tf._ops.linalg import l2_normalize, log_softmax, moments, softmax
from seqfeed.tf._ops.ordering import top_k
from seqfeed.tf._ops.selection import embedding_lookup
