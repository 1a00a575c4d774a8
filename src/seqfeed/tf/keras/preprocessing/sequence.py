"""`tf.keras.preprocessing.sequence`."""

from seqfeed.tf._missing_names import lacking as _lacking
from seqfeed.tf.keras._sequences import pad_sequences

__all__ = ["pad_sequences"]
__getattr__ = _lacking("tf.keras.preprocessing.sequence")
