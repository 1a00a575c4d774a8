"""`tf.keras.preprocessing`: the older places of some of `tf.keras.utils`."""

from seqfeed.tf._missing_names import lacking as _lacking
from seqfeed.tf.keras._sequences import timeseries_dataset_from_array
from seqfeed.tf.keras._text_folders import text_dataset_from_directory
from seqfeed.tf.keras.preprocessing import sequence

__all__ = ["sequence", "text_dataset_from_directory", "timeseries_dataset_from_array"]
__getattr__ = _lacking("tf.keras.preprocessing")
