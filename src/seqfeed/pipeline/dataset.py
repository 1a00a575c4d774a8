"""The public face of a recipe. Each method checks its arguments and adds a stage.

The rarer stages are imported by their methods, which keeps `import seqfeed` quick.
"""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from seqfeed.arguments import listed, one_of, whole, whole_or_none
from seqfeed.arrays.offsets import row_index
from seqfeed.messages import schema as schemas
from seqfeed.pipeline import agreement, arrow_export
from seqfeed.pipeline.batch_methods import BatchMethods
from seqfeed.pipeline.engine import state as saved
from seqfeed.pipeline.engine.chunks import Chunk
from seqfeed.pipeline.engine.epochs import Progress, drawn_seeds, progress_of
from seqfeed.pipeline.engine.leaks import refuse_leak
from seqfeed.pipeline.engine.repeatability import repeatable
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.scheduler import load_in_order, loaded
from seqfeed.pipeline.engine.seeds import UNSEEDED, Seed
from seqfeed.pipeline.engine.stage import Stage
from seqfeed.pipeline.iterator import DatasetIterator
from seqfeed.pipeline.stages import map as mapping
from seqfeed.pipeline.stages import shuffle, take_skip_repeat
from seqfeed.pipeline.stages.assemble import parsed
from seqfeed.pipeline.stages.distribute import REMAINDERS, Distribute, Remainder
from seqfeed.pipeline.stages.file_sources import IndexedRecordFiles
from seqfeed.pipeline.stages.map import Caller
from seqfeed.pipeline.stages.memory_sources import Generated, Slices
from seqfeed.pipeline.stages.parse import Parse
from seqfeed.pipeline.stages.prefetch import Prefetch
from seqfeed.pipeline.stages.transform import TransformColumns
from seqfeed.storage.files import PathLike
from seqfeed.workers import default_threads

if TYPE_CHECKING:
    from seqfeed.pipeline.serving import Server
    from seqfeed.pipeline.stages.split import By, Key


class Dataset(BatchMethods):
    """An immutable recipe for a sequence of elements. Every method returns a new dataset.

    Every pass is a new epoch, with a new order and new draws. A pass counts once it has finished or
    delivered a second element, and datasets that add the same stages to one shuffle share a count.

    >>> from_slices([[1], [2, 3], [4]]).padded_batch(2)[0].values
    array([[1, 0],
           [2, 3]])
    """

    @cached_property
    def _progress(self) -> Progress:
        return progress_of(self._stage)

    # Changing elements.

    def parse(self, schema: schemas.Schema | None = None) -> Dataset:
        """Decode serialized Examples or SequenceExamples, by a schema or an inferred one.

        Unless the records come straight from files, inference holds back the first 64 MB of the
        first pass. `.schema`, resuming and access by position read those in a pass of their own,
        which calls earlier functions once more.
        """
        if schema is None:
            return Dataset(Parse(self._stage, None))
        return Dataset(parsed(self._stage, schemas.checked(schema)))

    def map(
        self,
        function: Callable[..., Any],
        *,
        threads: int = 1,
        fixed: mapping.Names = False,
        ragged: mapping.Names = False,
    ) -> Dataset:
        """Call plain Python once an element, on `threads` threads if asked to, keeping the order.

        A tuple is passed as several arguments if the function takes that many. In a batch, an array
        stays fixed if it is a fixed column or has one's name and shape; any other is a sequence.
        Name in `fixed` other arrays of one shape, and in `ragged` fixed columns whose length now
        varies. True stands for all that the other does not name.
        """
        names = (_names(fixed), _names(ragged))
        return Dataset(
            mapping.Map(self._stage, Caller(function), whole("threads", threads, 1), *names)
        )

    def random_map(
        self,
        function: Callable[..., Any],
        *,
        seed: int | None = None,
        reshuffle: bool = True,
        threads: int = 1,
        fixed: mapping.Names = False,
        ragged: mapping.Names = False,
    ) -> Dataset:
        """Like `map`, but call `function(element, rng)` with a NumPy generator of its own.

        Its numbers differ between elements, and between epochs unless `reshuffle` is false. They
        are the same on any number of threads, workers and ranks, and after resuming.
        """
        from seqfeed.pipeline.stages.random_map import RandomMap

        options = Caller(function), whole("threads", threads, 1), _names(fixed), _names(ragged)
        return Dataset(
            RandomMap(self._stage, *options, **self._chance("random_map", seed, reshuffle))
        )

    def transform(self, /, **functions: Callable[[Any], Any]) -> Dataset:
        """Replace columns by a function of the whole column, before or after batching.

        Before batching a function gets any number of rows at a time, and must treat each alone.
        """
        checked = {name: Caller(function).function for name, function in functions.items()}
        if decoders := {name: f for name, f in checked.items() if getattr(f, "decodes", 0) is True}:
            from seqfeed.pipeline.stages.late_decoding import Late

            others = {name: f for name, f in checked.items() if name not in decoders}
            return Dataset(Late((self.transform(**others) if others else self)._stage, decoders))
        return Dataset(TransformColumns(self._stage, checked))

    def filter(self, predicate: Callable[..., Any]) -> Dataset:
        """Keep the elements for which the predicate is true."""
        return Dataset(mapping.Filter(self._stage, Caller(predicate)))

    def flat_map(self, function: Callable[..., Iterable[Any]]) -> Dataset:
        """Replace each element by all the elements of the dataset that the function returns."""
        return self.interleave(function, 1)

    def interleave(
        self, function: Callable[..., Iterable[Any]], cycle_length: int = 8, block_length: int = 1
    ) -> Dataset:
        """Like `flat_map`, but `cycle_length` datasets take turns of `block_length` elements."""
        from seqfeed.pipeline.stages.interleave import Interleave

        lengths = whole("cycle_length", cycle_length, 1), whole("block_length", block_length, 1)
        return Dataset(Interleave(self._stage, _Opener(Caller(function)), *lengths))

    # Choosing and ordering.

    def shuffle(
        self,
        buffer_size: int | None = None,
        *,
        seed: int | None = None,
        chunks: bool = False,
        reshuffle: bool = True,
    ) -> Dataset:
        """Permute everything or, with a size, draw from a sliding buffer as tf.data does.

        `chunks` first permutes runs of a few MB, for data too large to read at random. Each epoch
        has a new order unless `reshuffle` is false.
        """
        slots = whole_or_none("buffer_size", buffer_size, 1)
        return Dataset(shuffle.shuffled(self._stage, slots, Seed.of(seed), chunks, reshuffle))

    def repeat(self, count: int | None = None) -> Dataset:
        """Run `count` epochs one after another, or without end."""
        return Dataset(
            take_skip_repeat.Repeat(
                self._stage, None if count in (None, -1) else whole("count", count)
            )
        )

    def take(self, count: int) -> Dataset:
        """Keep the first `count` elements, or all for -1. After a shuffle they are a new sample."""
        if count == -1:
            return Dataset(self._stage)
        return Dataset(take_skip_repeat.Take(self._stage, whole("count", count)))

    def skip(self, count: int) -> Dataset:
        """Leave out the first `count` elements, or all for -1. Call it before any shuffle."""
        if count == -1:
            return Dataset(take_skip_repeat.Take(self._stage, 0))
        if is_part := whole("count", count) > 0:
            refuse_leak(self._stage, "skip")
        return Dataset(take_skip_repeat.Skip(self._stage, int(count), is_part))

    def shard(self, count: int, index: int) -> Dataset:
        """Keep every `count`th element, starting at `index`. Call it before any shuffle.

        For ranks, use `distribute`.
        """
        if whole("index", index) >= whole("count", count, 1):
            raise ValueError(f"index must be less than count, {count}, but is {index}")
        if is_part := count > 1:
            refuse_leak(self._stage, "shard")
            if any(s.reorders and s.draws and not s.draws.given for s in self._stage.walk()):
                raise ValueError(
                    "shards that are made in several processes would overlap, so a shuffle or mix "
                    "before shard() needs a seed. Or use split(), or shuffle after shard()."
                )
        return Dataset(take_skip_repeat.Shard(self._stage, int(count), int(index), is_part))

    def split(
        self,
        fractions: Sequence[float],
        *,
        key: Key | None = None,
        seed: int = 0,
        by: By | None = None,
    ) -> tuple[Dataset, ...]:
        """Return disjoint parts of about these sizes, which are the same in every pass.

        An element's part follows from a hash of its `key` (a column, several, or a function), in
        which 7, 7.0 and "7" are one key unless `by="typed"`. Without a key it follows from the
        record's content, or for data in memory from its position; `by` asks for either anywhere.
        """
        from seqfeed.pipeline.stages import split

        return tuple(map(Dataset, split.split(self._stage, fractions, key, seed, by)))

    def zip(self, *others: Dataset) -> Dataset:
        """Return tuples of this dataset's and the others' elements, until one of them ends."""
        from seqfeed.pipeline.stages import combine

        return Dataset(combine.Zip(_stages([self, *others])))

    def concatenate(self, *others: Dataset) -> Dataset:
        """Return this dataset's elements, then each other's."""
        from seqfeed.pipeline.stages import combine

        return Dataset(combine.Concatenate.of(list(_stages([self, *others]))))

    def distribute(self, rank: int, world_size: int, *, remainder: Remainder = "split") -> Dataset:
        """Return this rank's share of the batches. All ranks take the same number of steps.

        The last batches are split to fill the last step, or with "drop" are left out. With
        "uneven" they stay whole, and some ranks take one step fewer.
        """
        if whole("rank", rank) >= whole("world_size", world_size, 1):
            raise ValueError(f"rank must be less than world_size, {world_size}, but is {rank}")
        one_of("remainder", remainder, *REMAINDERS)
        if any(not seed.of_values for seed in drawn_seeds(self._stage)):
            raise ValueError(UNSEEDED)
        stage: Stage = Distribute(self._stage, int(rank), int(world_size), remainder)
        ahead = [each.count for each in self._stage.walk() if isinstance(each, Prefetch)]
        return Dataset(Prefetch(stage, ahead[-1]) if ahead else stage)

    # Running.

    def cache(self, path: PathLike | None = None, *, version: str | int | None = None) -> Dataset:
        """Keep the elements of epoch 0: in memory, or in a file that gives `len` and `ds[i]`.

        The file is rebuilt when the sources, the stages, your functions or what they use change.
        If a function uses something that cannot be compared, such as a connection, give a
        `version`, and change that when the results would.
        """
        from seqfeed.pipeline.stages.cache import Cache
        from seqfeed.pipeline.stages.disk_cache import DiskCache

        stage = self._stage
        return Dataset(Cache(stage) if path is None else DiskCache.at(stage, path, version))

    def prefetch(self, count: int = 2) -> Dataset:
        """Run the earlier stages on a thread of their own, at least `count` elements ahead."""
        return Dataset(Prefetch(self._stage, 2 if count == -1 else whole("count", count)))

    def indexed(self) -> Dataset:
        """Build or open the files' indexes, which give `len(ds)` and `ds[i]`."""
        dataset = Dataset(self._stage.indexed(by_value=True))
        with dataset._run() as run:
            for stage in dataset._stage.walk():
                if isinstance(stage, IndexedRecordFiles):
                    stage.index(run)
        return dataset

    def iterate(self, *, epoch: int | None = None, threads: int | None = None) -> DatasetIterator:
        """Start a pass. One with a given `epoch` leaves the epoch counter alone."""
        threads = default_threads() if threads is None else whole("threads", threads, 1)
        epoch = whole_or_none("epoch", epoch)
        return DatasetIterator(self._stage, self._progress, epoch, threads)

    def serving(self) -> Server:
        """Return a function that makes one batch of a request's rows, as training would have.

        Every row is kept, in order. Nothing is drawn: `crop` and `windows` keep the latest steps,
        and the other random stages are left out, with the columns that they add.
        """
        from seqfeed.pipeline.serving import Server

        with self._run(threads=1) as run:
            return Server(self._stage, run)

    def to_arrow(self, *, text: Collection[str] = (), schema: Any = None) -> Any:
        """Return one pass over the rows as a `pyarrow.RecordBatchReader`, without any padding.

        Strings are binary, except in the columns named in `text`. The types are those of the first
        rows, unless a `schema` is given. The epoch counter is left alone.
        """
        blocks = arrow_export.column_blocks(self._stage, self._run())
        return arrow_export.arrow_reader(blocks, [text] if isinstance(text, str) else text, schema)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def __iter__(self) -> DatasetIterator:
        agreement.check_user(self._stage, sys._getframe(1), by_position=False)
        return self.iterate()

    @property
    def epoch(self) -> int:
        """The epoch that the next pass runs."""
        return self._progress.epoch

    @property
    def schema(self) -> dict[str, schemas.Feature] | None:
        """How the records are decoded, or None if they are not, or a function has changed them."""
        with self._run() as run:
            schema = self._stage.schema(run)
        return None if schema is None else dict(schema)

    @contextmanager
    def _run(self, threads: int | None = None) -> Iterator[Run]:
        with closing(self._progress.session(self._stage, threads or default_threads())) as session:
            yield Run(session, self._progress.epoch)

    def __len__(self) -> int:
        if self._stage.endless:
            raise TypeError("an endless dataset has no length")
        with self._run() as run:
            if (size := self._stage.size(run)) is None:
                raise self._unknown("its length")
        return size

    def __getitem__(self, index: int) -> Any:
        index = operator.index(index)
        agreement.check_user(self._stage, sys._getframe(1), by_position=True)
        if not self._stage.addressable:
            raise self._unknown("its elements by position")
        with self._run(threads=1) as run:
            positions = np.array([row_index(index, self._stage.known_size(run))])
            block = self._stage.fetch(run.but(strict=True), positions)
            return loaded(next(load_in_order([Chunk.counted(block, 0)], run))).elements()[0]

    def _unknown(self, what: str) -> TypeError:
        if self._stage.indexed(by_value=True).addressable:
            return TypeError(f"this dataset does not know {what} until you call .indexed()")
        return TypeError(
            f"this dataset cannot know {what}: .indexed() gives that for TFRecord files and "
            "caches, and for where() and split() if you call it before any shuffle. Nothing gives "
            "it after filter(), flat_map() or batches of max_tokens."
        )

    def __fingerprint__(self) -> object:
        return self._stage

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"<Dataset: {'.'.join(saved.recipe(self._stage))}>"


@dataclass(frozen=True)
class _Opener:
    call: Caller

    @property
    def __wrapped__(self) -> Caller:
        return self.call

    def __call__(self, element: Any, run: Run) -> Stage:
        result = repeatable(self.call, run)(element)
        if isinstance(result, Dataset):
            return result._stage
        if isinstance(result, bytes | str | Mapping) or not isinstance(result, Iterable):
            raise TypeError(f"the function must return a Dataset, not {type(result).__name__}")
        return Generated(lambda: result)


def _names(given: mapping.Names) -> mapping.Names:
    return given if isinstance(given, bool) else listed(given)


def _stages(datasets: Iterable[Dataset]) -> tuple[Stage, ...]:
    datasets = list(datasets)
    if others := [type(each).__name__ for each in datasets if not isinstance(each, Dataset)]:
        raise TypeError(f"a Dataset is needed, not a {others[0]}")
    return tuple(dataset._stage for dataset in datasets)


def from_slices(data: Any) -> Dataset:
    """Return the rows of arrays, `Ragged`s or lists, or of dicts and tuples of them.

    >>> list(from_slices({"id": [7, 8], "clicks": [[1, 2], []]}))[0]
    {'id': np.int64(7), 'clicks': array([1, 2])}
    """
    return Dataset(Slices.of(data))


def from_generator(function: Callable[[], Iterable[Any]]) -> Dataset:
    """Return what `function()` yields. It must start over for every pass, and for `.schema`."""
    if not callable(function):
        raise TypeError("pass the function that makes the generator, so that it can be run again")
    return Dataset(Generated(function))


def mix(
    datasets: Sequence[Dataset],
    weights: Sequence[float] | None = None,
    *,
    seed: int | None = None,
    until: Literal["all", "first"] = "all",
) -> Dataset:
    """Draw each element from one of the datasets at random, in proportion to the weights.

    A dataset that ends drops out, so every element comes once; `until="first"` stops there instead.
    """
    from seqfeed.pipeline.stages import combine

    stages = _stages(datasets)
    shares = (1.0,) * len(stages) if weights is None else tuple(map(float, weights))
    if len(shares) != len(stages) or not all(0 <= w < math.inf for w in shares) or not any(shares):
        raise ValueError("each dataset needs a weight of at least 0, and not all may be 0")
    one_of("until", until, "all", "first")
    return Dataset(combine.Mix(stages, shares, Seed.of(seed), until))
