"""`tf.data`: input pipelines."""

# ruff: noqa: F401
from seqfeed.tf._data import plan as _plan
from seqfeed.tf._data.dataset import Dataset
from seqfeed.tf._data.iterators import Iterator, NumpyIterator
from seqfeed.tf._data.options import Options, ThreadingOptions
from seqfeed.tf._data.plan import AUTOTUNE, DatasetSpec
from seqfeed.tf._data.readers import FixedLengthRecordDataset, TextLineDataset, TFRecordDataset
from seqfeed.tf.data import experimental

INFINITE_CARDINALITY, UNKNOWN_CARDINALITY = _plan.INFINITE, _plan.UNKNOWN
