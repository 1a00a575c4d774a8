"""`tf.data.Dataset`. Each method passes its arguments to a function from plan to plan.

Arguments that only tune TensorFlow's runtime (`name`, `num_parallel_calls`, `deterministic`, sizes
of read buffers) are accepted, and change no element.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from seqfeed.pipeline import dataset as natives
from seqfeed.pipeline.stages.prefetch import Prefetch
from seqfeed.tf._data import (
    batches,
    buckets,
    combining,
    files,
    flattening,
    functions,
    interleaving,
    native,
    parts,
    sequential,
    tensor_sources,
    windows,
)
from seqfeed.tf._data.iterators import Described, Iterator, NumpyIterator
from seqfeed.tf._data.options import Options
from seqfeed.tf._data.passes import IgnoreErrors
from seqfeed.tf._data.plan import (
    AUTOTUNE,
    INFINITE,
    UNKNOWN,
    DatasetSpec,
    Plan,
    Unbuilt,
    check_parallelism,
    tracing,
    whole,
)
from seqfeed.tf._io.failures import leave_trace
from seqfeed.tf._missing_names import lacking
from seqfeed.tf._tensors.convert import tensor
from seqfeed.tf._tensors.dtypes import int64
from seqfeed.tf._tensors.graph import state
from seqfeed.tf._tensors.specs import VALUE_TYPES
from seqfeed.tf._tensors.tensor import Tensor
from seqfeed.tf.errors import InvalidArgumentError

Name = str | None


class Dataset(Described):
    """A sequence of elements, each a tensor or dicts and tuples of tensors.

    >>> for batch in Dataset.range(5).map(lambda x: x * x).batch(3):
    ...     print(batch)
    tf.Tensor([0 1 4], shape=(3,), dtype=int64)
    tf.Tensor([ 9 16], shape=(2,), dtype=int64)
    """

    def __init__(self, plan: Plan) -> None:
        if state.graph is not None:  # Its arguments may be symbolic, so only its spec is good.
            state.graph.root.reason = state.graph.root.reason or "makes a dataset"
            plan = plan.then(Unbuilt())
        self._plan = plan

    # Sources.

    @staticmethod
    def from_tensors(tensors: Any, name: Name = None) -> Dataset:
        return Dataset(tensor_sources.from_tensors(tensors))

    @staticmethod
    def from_tensor_slices(tensors: Any, name: Name = None) -> Dataset:
        return Dataset(tensor_sources.from_tensor_slices(tensors))

    @staticmethod
    def from_generator(
        generator: Callable[..., Any],
        output_types: Any = None,
        output_shapes: Any = None,
        args: Any = None,
        output_signature: Any = None,
        name: Name = None,
    ) -> Dataset:
        described = output_types, output_shapes, args, output_signature
        return Dataset(tensor_sources.from_generator(generator, *described))

    @staticmethod
    def range(*args: Any, output_type: Any = int64, name: Name = None) -> Dataset:
        return Dataset(tensor_sources.ranged(args, output_type))

    @staticmethod
    def counter(start: Any = 0, step: Any = 1, dtype: Any = int64, name: Name = None) -> Dataset:
        return Dataset(tensor_sources.counter(start, step, dtype))

    @staticmethod
    def random(
        seed: Any = None, rerandomize_each_iteration: Any = None, name: Name = None
    ) -> Dataset:
        return Dataset(tensor_sources.random_numbers(seed, bool(rerandomize_each_iteration)))

    @staticmethod
    def list_files(
        file_pattern: Any, shuffle: Any = None, seed: Any = None, name: Name = None
    ) -> Dataset:
        names = Dataset(files.listed_files(file_pattern))
        return names.shuffle(UNKNOWN, seed) if shuffle is None or shuffle else names

    @staticmethod
    def zip(*args: Any, datasets: Any = None, name: Name = None) -> Dataset:
        if args and datasets is not None:
            raise TypeError("give the datasets either by position or as `datasets`")
        return Dataset(combining.zipped(args[0] if len(args) == 1 else args or datasets))

    @staticmethod
    def sample_from_datasets(
        datasets: Any,
        weights: Any = None,
        seed: Any = None,
        stop_on_empty_dataset: bool = False,
        rerandomize_each_iteration: Any = None,
    ) -> Dataset:
        how = stop_on_empty_dataset, bool(rerandomize_each_iteration)
        return Dataset(combining.sample(datasets, weights, seed, *how))

    @staticmethod
    def choose_from_datasets(
        datasets: Any, choice_dataset: Any, stop_on_empty_dataset: bool = True
    ) -> Dataset:
        return Dataset(combining.choose(datasets, choice_dataset, stop_on_empty_dataset))

    @staticmethod
    def from_native(dataset: natives.Dataset, element_spec: Any = None) -> Dataset:
        """Return a `seqfeed.Dataset` as one of these. `Padded` gives its values, `Ragged` a
        RaggedTensor. Without an `element_spec`, the first element is read to find it.
        """
        leave_trace("converts a native dataset")
        return Dataset(native.from_native(dataset, element_spec))

    def to_native(self) -> natives.Dataset:
        """Return the same pipeline as a `seqfeed.Dataset`, of arrays and `Ragged`s."""
        leave_trace("converts a dataset")
        return native.to_native(self._plan)

    # Functions of elements.

    def map(
        self,
        map_func: Callable[..., Any],
        num_parallel_calls: Any = None,
        deterministic: Any = None,
        synchronous: Any = None,
        use_unbounded_threadpool: bool = False,
        name: Name = None,
    ) -> Dataset:
        """Trace the function once and replay it on blocks, or else call it for each element."""
        parallel = check_parallelism("num_parallel_calls", num_parallel_calls) is not None
        return Dataset(functions.mapped(self._plan, map_func, parallel))

    def filter(self, predicate: Callable[..., Any], name: Name = None) -> Dataset:
        return Dataset(parts.filtered(self._plan, predicate))

    def flat_map(self, map_func: Callable[..., Any], name: Name = None) -> Dataset:
        return Dataset(flattening.flat_map(self._plan, map_func))

    def interleave(
        self,
        map_func: Callable[..., Any],
        cycle_length: Any = None,
        block_length: Any = None,
        num_parallel_calls: Any = None,
        deterministic: Any = None,
        name: Name = None,
    ) -> Dataset:
        cycle = interleaving.cycle_for(cycle_length, num_parallel_calls)
        block = whole("block_length", 1 if block_length is None else block_length, 1)
        return Dataset(interleaving.interleaved(self._plan, map_func, cycle, block, "interleave"))

    def scan(self, initial_state: Any, scan_func: Any, name: Name = None) -> Dataset:
        return Dataset(sequential.scan(self._plan, initial_state, scan_func))

    def take_while(self, predicate: Callable[..., Any], name: Name = None) -> Dataset:
        return Dataset(sequential.take_while(self._plan, predicate))

    def apply(self, transformation_func: Callable[[Dataset], Any]) -> Dataset:
        result = transformation_func(self)
        if not isinstance(result, Dataset):
            raise TypeError(f"the function must return a Dataset, not {type(result).__name__}")
        return result

    # Choosing and ordering.

    def take(self, count: Any, name: Name = None) -> Dataset:
        return Dataset(combining.take(self._plan, count))

    def skip(self, count: Any, name: Name = None) -> Dataset:
        return Dataset(combining.skip(self._plan, count))

    def shard(self, num_shards: Any, index: Any, name: Name = None) -> Dataset:
        return Dataset(combining.shard(self._plan, num_shards, index))

    def repeat(self, count: Any = None, name: Name = None) -> Dataset:
        return Dataset(combining.repeat(self._plan, count))

    def shuffle(
        self,
        buffer_size: Any,
        seed: Any = None,
        reshuffle_each_iteration: Any = True,
        name: Name = None,
    ) -> Dataset:
        return Dataset(combining.shuffle(self._plan, buffer_size, seed, reshuffle_each_iteration))

    def concatenate(self, dataset: Dataset, name: Name = None) -> Dataset:
        return Dataset(combining.concatenate(self, dataset))

    def enumerate(self, start: Any = 0, name: Name = None) -> Dataset:
        return Dataset.zip(Dataset.counter(start), self)

    def unique(self, name: Name = None) -> Dataset:
        return Dataset(sequential.unique(self._plan))

    def ignore_errors(self, log_warning: bool = False, name: Name = None) -> Dataset:
        """Leave out the elements that fail. A damaged record costs only itself, with a warning."""
        return Dataset(self._plan.then(IgnoreErrors(self._plan.stage, log_warning), size=UNKNOWN))

    # Grouping.

    def batch(
        self,
        batch_size: Any,
        drop_remainder: Any = False,
        num_parallel_calls: Any = None,
        deterministic: Any = None,
        name: Name = None,
    ) -> Dataset:
        return Dataset(batches.batch(self._plan, batch_size, drop_remainder))

    def padded_batch(
        self,
        batch_size: Any,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: Any = False,
        name: Name = None,
    ) -> Dataset:
        how = padded_shapes, padding_values, drop_remainder
        return Dataset(batches.padded_batch(self._plan, batch_size, *how))

    def ragged_batch(
        self,
        batch_size: Any,
        drop_remainder: Any = False,
        row_splits_dtype: Any = int64,
        name: Name = None,
    ) -> Dataset:
        return Dataset(
            batches.ragged_batch(self._plan, batch_size, drop_remainder, row_splits_dtype)
        )

    def sparse_batch(self, batch_size: Any, row_shape: Any, name: Name = None) -> Dataset:
        return Dataset(sequential.sparse_batch(self._plan, batch_size, row_shape))

    def unbatch(self, name: Name = None) -> Dataset:
        return Dataset(batches.unbatch(self._plan))

    def rebatch(self, batch_size: Any, drop_remainder: Any = False, name: Name = None) -> Dataset:
        return Dataset(sequential.rebatch(self._plan, batch_size, drop_remainder))

    def bucket_by_sequence_length(
        self,
        element_length_func: Callable[..., Any],
        bucket_boundaries: Any,
        bucket_batch_sizes: Any,
        padded_shapes: Any = None,
        padding_values: Any = None,
        pad_to_bucket_boundary: bool = False,
        no_padding: bool = False,
        drop_remainder: bool = False,
        name: Name = None,
    ) -> Dataset:
        what = element_length_func, bucket_boundaries, bucket_batch_sizes
        how = padded_shapes, padding_values, pad_to_bucket_boundary, no_padding, drop_remainder
        return Dataset(buckets.bucketed(self._plan, *what, *how))

    def window(
        self,
        size: Any,
        shift: Any = None,
        stride: Any = 1,
        drop_remainder: Any = False,
        name: Name = None,
    ) -> Dataset:
        return Dataset(windows.window(self._plan, size, shift, stride, drop_remainder))

    def group_by_window(
        self,
        key_func: Callable[..., Any],
        reduce_func: Callable[..., Any],
        window_size: Any = None,
        window_size_func: Any = None,
        name: Name = None,
    ) -> Dataset:
        how = key_func, reduce_func, window_size, window_size_func
        return Dataset(flattening.group_by_window(self._plan, *how))

    # Running.

    def cache(self, filename: Any = "", name: Name = None) -> Dataset:
        """Keep the elements of the first complete pass, in memory or in a file."""
        return Dataset(combining.cache(self._plan, filename))

    def prefetch(self, buffer_size: Any, name: Name = None) -> Dataset:
        automatic = buffer_size is None or whole("buffer_size", buffer_size) == AUTOTUNE
        count = 2 if automatic else whole("buffer_size", buffer_size, 0)
        return Dataset(self._plan.then(Prefetch(self._plan.stage, count)))

    def options(self) -> Options:
        return Options().merge(self._plan.options or Options())

    def with_options(self, options: Options, name: Name = None) -> Dataset:
        if not isinstance(options, Options):
            raise TypeError(f"tf.data.Options are needed, not {type(options).__name__}")
        return Dataset(self._plan._replace(options=self.options().merge(options)))

    def __iter__(self) -> Iterator:
        return Iterator(self._plan)

    make_initializable_iterator = make_one_shot_iterator = __iter__

    def as_numpy_iterator(self) -> NumpyIterator:
        return NumpyIterator(self._plan)

    def reduce(self, initial_state: Any, reduce_func: Any, name: Name = None) -> Any:
        return sequential.reduce(Dataset(self._plan)._plan, initial_state, reduce_func)

    def get_single_element(self, name: Name = None) -> Any:
        if tracing():
            return functions.stand_ins(Dataset(self._plan).element_spec)
        found = list(itertools.islice(self, 2))
        if len(found) != 1:
            raise InvalidArgumentError(f"the dataset has {'several' if found else 'no'} elements")
        return found[0]

    # What is known without running.

    @property
    def element_spec(self) -> Any:
        return self._plan.spec

    @property
    def _type_spec(self) -> DatasetSpec:
        return DatasetSpec(self._plan.spec)

    def cardinality(self) -> Tensor:
        if isinstance(self._plan.stage, Unbuilt):
            leave_trace("asks for the size of a dataset")
        return tensor(self._plan.size, int64)

    def __len__(self) -> int:
        if (size := int(self.cardinality())) < 0:
            raise TypeError(
                f"the dataset's length is {'infinite' if size == INFINITE else 'unknown'}"
            )
        return size

    def explain(self) -> str:
        """Say for each function whether it runs on whole blocks or for each element, and why.

        >>> print(Dataset.range(9).map(abs).filter(lambda x: x.numpy() > 4).explain())
        map(abs): traced, and run on whole blocks
        filter(<lambda>): called for each element, because it calls .numpy()
        """
        return "\n".join(self._plan.notes) or "there are no functions in this dataset"

    def __fingerprint__(self) -> object:
        return self._plan.stage, repr(self._plan.spec)

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"<{type(self).__name__} element_spec={self.element_spec!r}>"

    def __getattr__(self, name: str) -> Any:
        return lacking("tf.data.Dataset")(name)


VALUE_TYPES[DatasetSpec] = Dataset
