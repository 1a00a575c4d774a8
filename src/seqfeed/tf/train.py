"""`tf.train`: the message classes."""

# ruff: noqa: F401
from seqfeed.messages.protos import (
    BytesList,
    Example,
    Feature,
    FeatureList,
    FeatureLists,
    Features,
    FloatList,
    Int64List,
    SequenceExample,
)
from seqfeed.tf._missing_names import lacking as _lacking

__getattr__ = _lacking("tf.train")
