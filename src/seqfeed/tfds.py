"""The names of `tensorflow_datasets` for data sets that are already prepared.

`import seqfeed.tfds as tfds` gives `seqfeed.tf` datasets, in file order. Nothing is downloaded.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import seqfeed.tf as tf
from seqfeed.arguments import hint, whole
from seqfeed.arrays import nest
from seqfeed.errors import SchemaError
from seqfeed.io.tfds import read_tfds
from seqfeed.io.tfds.columns import Column
from seqfeed.io.tfds.info import DatasetInfo, inside, locate, tfds_info
from seqfeed.io.tfds.splits import Derived, EvenPart
from seqfeed.storage import hub
from seqfeed.storage.files import File, PathLike, StorageOptions
from seqfeed.tf._missing_names import lacking, namespace

__all__ = [
    "ReadConfig",
    "Split",
    "as_numpy",
    "builder",
    "builder_from_directory",
    "decode",
    "disable_progress_bar",
    "enable_progress_bar",
    "even_splits",
    "load",
]
__getattr__ = lacking("tfds")

_SHUFFLED_TOGETHER = 1024


class Split:
    TRAIN, VALIDATION, TEST, ALL = "train", "validation", "test", "all"


class SkipDecoding:
    """In `decoders`, it leaves an image or a sound file as bytes."""


class PartialDecoding(NamedTuple):
    """As `decoders`, it reads only `features`: names in sets and dicts, as the elements nest."""

    features: Any
    decoders: Any = None


decode = namespace("tfds.decode", SkipDecoding=SkipDecoding, PartialDecoding=PartialDecoding)


class ReadConfig:
    """Of its options, only `shuffle_seed` has a meaning here. Those that tune are accepted."""

    def __init__(self, *, shuffle_seed: int | None = None, **options: Any) -> None:
        tuning = {"try_autocache", "skip_prefetch", "assert_cardinality", "enable_ordering_guard"}
        tuning |= {"interleave_cycle_length", "interleave_block_length", "override_buffer_size"}
        tuning |= {"num_parallel_calls_for_decode", "num_parallel_calls_for_interleave_files"}
        if others := sorted(
            name for name, value in options.items() if value and name not in tuning
        ):
            raise NotImplementedError(f"seqfeed.tfds.ReadConfig has no option {others[0]!r}")
        self.shuffle_seed = shuffle_seed


@dataclass(frozen=True)
class Builder:
    """A prepared data set."""

    info: DatasetInfo

    def download_and_prepare(self, **options: Any) -> None:
        """Do nothing, since it is prepared."""

    def as_dataset(
        self,
        split: Any = None,
        *,
        batch_size: int | None = None,
        shuffle_files: bool = False,
        decoders: Any = None,
        read_config: ReadConfig | None = None,
        as_supervised: bool = False,
    ) -> Any:
        """Return a dataset for a split, several for a list or a dict, or a dict of all for None."""
        tree = self.info.features
        if isinstance(decoders, PartialDecoding):
            tree, decoders = read_tfds.chosen(tree, _names(decoders.features)), decoders.decoders
        parts = _columns(tree, decoders)
        parts = read_tfds.supervised(self.info, parts) if as_supervised else parts
        spec = nest.map_leaves(_spec, parts)

        def one(name: str) -> Any:
            native = read_tfds.dataset_of(self.info, name, parts)
            if shuffle_files:
                seed = read_config.shuffle_seed if read_config else None
                native = native.shuffle(_SHUFFLED_TOGETHER, chunks=True, seed=seed)
            dataset = tf.data.Dataset.from_native(native, spec)
            if batch_size is not None:
                size = (
                    max(1, len(native)) if batch_size == -1 else whole("batch_size", batch_size, 1)
                )
                dataset = dataset.padded_batch(size)
                return dataset.get_single_element() if batch_size == -1 else dataset
            if any(part.feature.datasets for part in nest.leaves(parts)):
                return dataset.map(partial(_with_datasets, parts))
            return dataset

        return tf.nest.map_structure(
            one, {n: n for n in self.info.splits} if split is None else split
        )


def builder_from_directory(
    builder_dir: PathLike, *, storage_options: StorageOptions = None
) -> Builder:
    return Builder(tfds_info(builder_dir, storage_options=storage_options))


def builder(
    name: str,
    *,
    data_dir: PathLike | None = None,
    config: str | None = None,
    version: str | None = None,
    storage_options: StorageOptions = None,
) -> Builder:
    """Find "name", "name/config" or either with ":1.2.0" or ":1.*.*" under `data_dir`.

    That is `TFDS_DATA_DIR` or ~/tensorflow_datasets by default. Without a version, the newest is
    taken.
    """
    root = data_dir or os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets"
    path, _, named = name.partition(":")
    folder = hub.pinned([File.at(root, storage_options)])[0]
    folder = inside(folder, f"{path}/{config}" if config else path)
    return Builder(locate(folder, named or str(version or "*.*.*"), name))


def load(
    name: str,
    *,
    split: Any = None,
    data_dir: PathLike | None = None,
    with_info: bool = False,
    builder_kwargs: Mapping[str, Any] | None = None,
    as_dataset_kwargs: Mapping[str, Any] | None = None,
    download: bool = True,
    download_and_prepare_kwargs: Any = None,
    try_gcs: bool = False,
    storage_options: StorageOptions = None,
    **options: Any,
) -> Any:
    """Return `builder(name).as_dataset(split, **options)`, and `with_info` also its `info`.

    The arguments about downloading are accepted, and change nothing.
    """
    places: dict[str, Any] = {"data_dir": data_dir, "storage_options": storage_options}
    found = builder(name, **places | dict(builder_kwargs or {}))
    datasets = found.as_dataset(split, **options, **as_dataset_kwargs or {})
    return (datasets, found.info) if with_info else datasets


def even_splits(split: str | Derived, n: int, *, drop_remainder: bool = False) -> list[Derived]:
    """Return `n` parts of a split that share no record. They can be added to other splits."""
    count = whole("n", n, 1)
    return [EvenPart(split, index, count, drop_remainder) for index in range(count)]


def disable_progress_bar() -> None:
    """Do nothing, since nothing is downloaded or prepared."""


enable_progress_bar = disable_progress_bar


class _Arrays:
    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset

    def __len__(self) -> int:
        return len(self._dataset)

    def __iter__(self) -> Any:
        return map(as_numpy, self._dataset)


def as_numpy(dataset: Any) -> Any:
    """Return tensors as arrays, and datasets as iterables of arrays. Ragged tensors stay."""

    def plain(value: Any) -> Any:
        if isinstance(value, tf.data.Dataset):
            return _Arrays(value)
        return value.numpy() if type(value) is tf.Tensor else value

    return tf.nest.map_structure(plain, dataset)


def _names(features: Any, prefix: str = "") -> list[str]:
    if not isinstance(features, Mapping):
        return [prefix + name for name in features]
    return [
        name
        for key, inner in features.items()
        if inner is not False
        for name in (
            _names(inner, f"{prefix}{key}/")
            if isinstance(inner, Mapping | set | list | tuple)
            else [prefix + key]
        )
    ]


def _columns(tree: Any, decoders: Any) -> Any:
    if decoders is None or isinstance(decoders, SkipDecoding):
        return nest.map_leaves(lambda leaf: Column(leaf, decoders is None), tree)
    if not (isinstance(decoders, Mapping) and isinstance(tree, dict)):
        raise TypeError(f"decoders are dicts of tfds.decode.SkipDecoding(), not {decoders!r}")
    for name in decoders.keys() - tree.keys():
        raise SchemaError(f"there is no feature {name!r}. {hint(name, tree, 'features')}")
    return {name: _columns(node, decoders.get(name)) for name, node in tree.items()}


def _spec(part: Column) -> Any:
    it, _ = part.feature, part.schema  # The latter raises for an unknown kind.
    if it.encoding in ("image", "audio") and not part.decode_media:
        it = replace(it, dtype="string", step_shape=())
    if (depth := len(it.lengths)) > 1:
        return tf.RaggedTensorSpec([None] * depth + [*it.step_shape], it.dtype, depth - 1)
    return tf.TensorSpec(it.shape, it.dtype)


def _with_datasets(parts: Any, *element: Any) -> Any:
    """Make a dataset of each sequence that TFDS delivers as one."""

    def convert(node: Any, value: Any, level: int) -> Any:
        features = [part.feature for part in nest.leaves(node)]
        if isinstance(node, tuple):
            return tuple(convert(*pair, 1) for pair in zip(node, value, strict=True))
        if features and all(each.datasets[:1] == (level,) for each in features):
            return tf.data.Dataset.from_tensor_slices(value)
        if isinstance(node, dict):
            return {key: convert(node[key], value[key], level + 1) for key in node}
        return value

    return convert(parts, element if isinstance(parts, tuple) else element[0], 0)
