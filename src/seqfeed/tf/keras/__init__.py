"""`tf.keras`: preprocessing, and layers for inference, which import PyTorch when one is made."""

from seqfeed.tf._missing_names import lacking as _lacking
from seqfeed.tf.keras import backend, experimental, layers, preprocessing, utils

__all__ = ["backend", "experimental", "layers", "preprocessing", "utils"]
__getattr__ = _lacking("tf.keras")
