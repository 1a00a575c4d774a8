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
