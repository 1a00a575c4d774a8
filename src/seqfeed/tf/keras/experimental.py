"""`tf.keras.experimental`."""

from seqfeed.tf._core.names import lacking as _lacking
from seqfeed.tf.keras._features import SequenceFeatures

__all__ = ["SequenceFeatures"]
__getattr__ = _lacking("tf.keras.experimental")
