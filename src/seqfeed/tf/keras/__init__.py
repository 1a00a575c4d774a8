"""`tf.keras`: preprocessing, and layers for inference, which import PyTorch when one is made."""

# ruff: noqa: F401
from seqfeed.tf.keras import backend, experimental, layers, preprocessing, utils
