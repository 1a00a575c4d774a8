"""`tf.keras.utils`."""

from seqfeed.tf._missing_names import lacking as _lacking
from seqfeed.tf.keras._sequences import pad_sequences, timeseries_dataset_from_array, to_categorical
from seqfeed.tf.keras._text_folders import text_dataset_from_directory

__all__ = [
    "pad_sequences",
    "text_dataset_from_directory",
    "timeseries_dataset_from_array",
    "to_categorical",
]
__getattr__ = _lacking("tf.keras.utils")
