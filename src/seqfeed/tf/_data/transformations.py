"""The older spellings: functions that return what `Dataset.apply` takes, and a few helpers."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from seqfeed.arrays.blocks import Block
from seqfeed.pipeline.engine.chunks import State, Stream
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.stage import Unary
from seqfeed.tf import nest
from seqfeed.tf._data import tensor_sources
from seqfeed.tf._data.dataset import Dataset
from seqfeed.tf._data.passes import replayed
from seqfeed.tf._data.plan import INFINITE, common_spec, whole
from seqfeed.tf._data.readers import TFRecordDataset
from seqfeed.tf._io import parsing, writer
from seqfeed.tf._tensors.dtypes import string
from seqfeed.tf._tensors.specs import TensorSpec, spec_of
from seqfeed.tf.errors import FailedPreconditionError

Transformation: TypeAlias = Callable[[Dataset], Dataset]


def _applied(method: str) -> Callable[..., Transformation]:
    def make(*args: Any, **kwargs: Any) -> Transformation:
        return lambda dataset: getattr(dataset, method)(*args, **kwargs)

    make.__name__ = method
    make.__doc__ = f"Return `Dataset.{method}` with these arguments, for `Dataset.apply`."
    return make


bucket_by_sequence_length = _applied("bucket_by_sequence_length")
dense_to_ragged_batch = _applied("ragged_batch")
dense_to_sparse_batch = _applied("sparse_batch")
enumerate_dataset = _applied("enumerate")
group_by_window = _applied("group_by_window")
ignore_errors = _applied("ignore_errors")
scan = _applied("scan")
take_while = _applied("take_while")
unbatch = _applied("unbatch")
unique = _applied("unique")


def parallel_interleave(
    map_func: Callable[..., Any],
    cycle_length: Any,
    block_length: Any = 1,
    sloppy: Any = False,
    buffer_output_elements: Any = None,
    prefetch_input_elements: Any = None,
) -> Transformation:
    """Interleave. `sloppy` allows any order, and gets the exact one."""
    return lambda dataset: dataset.interleave(map_func, cycle_length, block_length)


def sloppy_interleave(map_func: Any, cycle_length: Any, block_length: Any = 1) -> Transformation:
    return parallel_interleave(map_func, cycle_length, block_length)


def map_and_batch(
    map_func: Callable[..., Any],
    batch_size: Any,
    num_parallel_batches: Any = None,
    drop_remainder: Any = False,
    num_parallel_calls: Any = None,
) -> Transformation:
    if num_parallel_batches is not None and num_parallel_calls is not None:
        raise ValueError("give either num_parallel_batches or num_parallel_calls")
    return lambda dataset: dataset.map(map_func).batch(batch_size, drop_remainder)


def shuffle_and_repeat(buffer_size: Any, count: Any = None, seed: Any = None) -> Transformation:
    return lambda dataset: dataset.shuffle(buffer_size, seed).repeat(count)


def batch_and_drop_remainder(batch_size: Any) -> Transformation:
    return lambda dataset: dataset.batch(batch_size, True)


def padded_batch_and_drop_remainder(
    batch_size: Any, padded_shapes: Any, padding_values: Any = None
) -> Transformation:
    return lambda dataset: dataset.padded_batch(batch_size, padded_shapes, padding_values, True)


def sliding_window_batch(
    window_size: Any, stride: Any = None, window_shift: Any = None, window_stride: Any = 1
) -> Transformation:
    if stride is not None and window_shift is not None:
        raise ValueError("give either stride or window_shift")

    def stacked(*parts: Any) -> Dataset:
        return Dataset.zip(*parts).batch(window_size, True)

    shift = stride or window_shift or 1
    return lambda dataset: dataset.window(window_size, shift, window_stride, True).flat_map(stacked)


def prefetch_to_device(device: str, buffer_size: Any = None) -> Transformation:
    """Prefetch. Tensors stay in main memory, whatever the device."""
    return lambda dataset: dataset.prefetch(buffer_size)


def parse_example_dataset(
    features: Any, num_parallel_calls: Any = 1, deterministic: Any = None
) -> Transformation:
    if features is None:
        raise ValueError("there are no features to parse")

    def parse_example(records: Any) -> Any:
        return parsing.parse_example(records, features)

    def apply(dataset: Dataset) -> Dataset:
        if not TensorSpec([None], string).is_compatible_with(dataset.element_spec):
            raise TypeError(f"the elements must be vectors of records, not {dataset.element_spec}")
        return dataset.map(parse_example)

    return apply


@dataclass(frozen=True, eq=False)
class _Counted(Unary):
    name = "assert_cardinality"
    by_value = False
    replays = True
    count: int

    def stream(self, run: Run, state: State) -> Stream:
        return replayed(self._checked(run), run, state)

    def _checked(self, run: Run) -> Iterator[Block | Exception]:
        seen = 0
        for chunk in run.pull(self.source, None):
            if self.count != INFINITE and seen + chunk.size > self.count:
                yield chunk.block.slice(0, self.count - seen)
                yield FailedPreconditionError(f"the dataset has more than {self.count} elements")
                return
            seen += chunk.size
            yield chunk.error or chunk.block
        if seen != self.count:
            wanted = "endlessly many" if self.count == INFINITE else self.count
            yield FailedPreconditionError(f"the dataset has {seen} elements, not {wanted}")


def assert_cardinality(expected_cardinality: Any) -> Transformation:
    """Give a dataset a known size, which is checked as it is read."""
    count = whole("expected_cardinality", expected_cardinality, INFINITE)
    return lambda dataset: Dataset(
        dataset._plan.then(_Counted(dataset._plan.stage, count), size=count)
    )


def cardinality(dataset: Dataset) -> Any:
    return dataset.cardinality()


def get_single_element(dataset: Dataset) -> Any:
    return dataset.get_single_element()


def get_structure(dataset_or_iterator: Any) -> Any:
    return dataset_or_iterator.element_spec


def get_output_types(dataset_or_iterator: Any) -> Any:
    return dataset_or_iterator.output_types


def get_output_shapes(dataset_or_iterator: Any) -> Any:
    return dataset_or_iterator.output_shapes


def get_next_as_optional(iterator: Any) -> Any:
    return iterator.get_next_as_optional()


def make_one_shot_iterator(dataset: Dataset) -> Any:
    return iter(dataset)


def sample_from_datasets(
    datasets: Any, weights: Any = None, seed: Any = None, stop_on_empty_dataset: bool = False
) -> Dataset:
    return Dataset.sample_from_datasets(datasets, weights, seed, stop_on_empty_dataset)


def choose_from_datasets(
    datasets: Any, choice_dataset: Any, stop_on_empty_dataset: bool = False
) -> Dataset:
    return Dataset.choose_from_datasets(datasets, choice_dataset, stop_on_empty_dataset)


def from_list(elements: list[Any], name: str | None = None) -> Dataset:
    """Return a dataset of these elements, whose shapes may differ."""
    if not isinstance(elements, list) or not elements:
        raise ValueError("from_list needs a list of at least one element")
    values = list(map(tensor_sources.element_of, elements))
    spec = common_spec([nest.map_structure(spec_of, value) for value in values])
    return Dataset(tensor_sources.of_elements(values, spec))


def make_batched_features_dataset(
    file_pattern: Any,
    batch_size: Any,
    features: Any,
    reader: Any = None,
    label_key: str | None = None,
    reader_args: Any = None,
    num_epochs: Any = None,
    shuffle: bool = True,
    shuffle_buffer_size: Any = 10000,
    shuffle_seed: Any = None,
    prefetch_buffer_size: Any = None,
    reader_num_threads: Any = None,
    parser_num_threads: Any = None,
    sloppy_ordering: bool = False,
    drop_final_batch: bool = False,
) -> Dataset:
    """Return parsed batches of the Examples in the matching files, with their labels if named."""
    if label_key is not None and label_key not in features:
        raise ValueError(f"label_key must be one of the features, not {label_key!r}")
    names = Dataset.list_files(file_pattern, shuffle, shuffle_seed)
    dataset = names.interleave(
        lambda name: (reader or TFRecordDataset)(name, *(reader_args or ())),
        reader_num_threads or 1,
    )
    if shuffle:
        dataset = dataset.shuffle(shuffle_buffer_size, shuffle_seed)
    dataset = dataset.repeat(num_epochs).batch(batch_size, drop_final_batch or num_epochs is None)
    dataset = dataset.apply(parse_example_dataset(features))
    if label_key is not None:
        dataset = dataset.map(lambda batch: (batch, batch.pop(label_key)))
    return dataset.prefetch(prefetch_buffer_size)


class TFRecordWriter:
    """Writes a dataset of scalar strings as one TFRecord file."""

    def __init__(self, filename: Any, compression_type: Any = None) -> None:
        self._filename, self._compression = filename, compression_type

    def write(self, dataset: Dataset) -> None:
        if not isinstance(dataset, Dataset) or not TensorSpec([], string).is_compatible_with(
            dataset.element_spec
        ):
            raise TypeError("only a dataset of scalar strings can be written as records")
        with writer.TFRecordWriter(self._filename, self._compression) as output:
            for record in dataset:
                output.write(record)
