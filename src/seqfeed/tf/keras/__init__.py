"""`tf.keras`: input and recurrent layers, for inference. They import PyTorch when one is made."""

from seqfeed.tf._missing_names import lacking as _lacking
from seqfeed.tf.keras import experimental, layers

__all__ = ["experimental", "layers"]
__getattr__ = _lacking("tf.keras")
