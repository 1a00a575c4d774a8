"""`tf.data.experimental`: mostly older spellings of `Dataset` methods."""

# ruff: noqa: F401
from seqfeed.tf._data import plan as _plan
from seqfeed.tf._data.csv import CsvDataset
from seqfeed.tf._data.dataset import Dataset as _Dataset
from seqfeed.tf._data.iterators import Optional
from seqfeed.tf._data.options import (
    AutoShardPolicy,
    AutotuneAlgorithm,
    AutotuneOptions,
    DistributeOptions,
    ExternalStatePolicy,
    OptimizationOptions,
    ThreadingOptions,
)
from seqfeed.tf._data.plan import AUTOTUNE
from seqfeed.tf._data.transformations import (
    TFRecordWriter,
    assert_cardinality,
    bucket_by_sequence_length,
    cardinality,
    choose_from_datasets,
    dense_to_ragged_batch,
    dense_to_sparse_batch,
    enumerate_dataset,
    from_list,
    get_next_as_optional,
    get_single_element,
    get_structure,
    group_by_window,
    ignore_errors,
    make_batched_features_dataset,
    map_and_batch,
    parallel_interleave,
    parse_example_dataset,
    prefetch_to_device,
    sample_from_datasets,
    scan,
    shuffle_and_repeat,
    take_while,
    unbatch,
    unique,
)

INFINITE_CARDINALITY, UNKNOWN_CARDINALITY = _plan.INFINITE, _plan.UNKNOWN
Counter, RandomDataset = _Dataset.counter, _Dataset.random
