"""`tf.keras.layers`."""

from seqfeed.tf._missing_names import lacking as _lacking
from seqfeed.tf.keras._features import DenseFeatures
from seqfeed.tf.keras._recurrent import GRU, LSTM

__all__ = ["GRU", "LSTM", "DenseFeatures"]
__getattr__ = _lacking("tf.keras.layers")
