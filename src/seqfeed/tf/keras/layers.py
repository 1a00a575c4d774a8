"""`tf.keras.layers`."""

# ruff: noqa: F401
from seqfeed.tf._missing_names import namespace as _namespace
from seqfeed.tf.keras._features import DenseFeatures
from seqfeed.tf.keras._lookups import IntegerLookup, StringLookup
from seqfeed.tf.keras._recurrent import GRU, LSTM
from seqfeed.tf.keras._text_vectorization import TextVectorization

experimental = _namespace(
    "tf.keras.layers.experimental",
    preprocessing=_namespace(
        "tf.keras.layers.experimental.preprocessing",
        IntegerLookup=IntegerLookup,
        StringLookup=StringLookup,
        TextVectorization=TextVectorization,
    ),
)
