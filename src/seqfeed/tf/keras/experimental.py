"""`tf.keras.experimental`."""

from seqfeed.tf._missing_names import lacking as _lacking
from seqfeed.tf.keras._features import SequenceFeatures

__all__ = ["SequenceFeatures"]
__getattr__ = _lacking("tf.keras.experimental")
