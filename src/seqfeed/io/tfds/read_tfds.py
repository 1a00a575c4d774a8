"""`read_tfds`: the stages that read a prepared folder."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from seqfeed.arguments import hint
from seqfeed.arrays import nest
from seqfeed.arrays import offsets as offset_math
from seqfeed.errors import DataError, SchemaError
from seqfeed.io.tfds import splits
from seqfeed.io.tfds.columns import Column
from seqfeed.io.tfds.info import DatasetInfo, inside, tfds_info
from seqfeed.pipeline.dataset import Dataset
from seqfeed.pipeline.engine.stage import Stage
from seqfeed.pipeline.stages.array_records import ArrayRecords
from seqfeed.pipeline.stages.assemble import Assemble
from seqfeed.pipeline.stages.combine import Concatenate
from seqfeed.pipeline.stages.counted_files import CountedFiles
from seqfeed.pipeline.stages.late_decoding import Late
from seqfeed.pipeline.stages.take_skip_repeat import Skip, Take
from seqfeed.storage.files import File, PathLike, StorageOptions, each


def read_tfds(
    path: PathLike,
    split: str = "train",
    *,
    as_supervised: bool = False,
    decode: bool = True,
    features: Iterable[str] | None = None,
    storage_options: StorageOptions = None,
) -> Dataset:
    """Return the elements of a folder that TensorFlow Datasets has prepared, in file order.

    They are nested dicts with the declared dtypes and shapes, and a sequence of dicts is a dict of
    sequences. `split` may be a slice or a sum, such as "train[:80%]+validation". `features` names
    those to read, such as "steps/action". `decode=False` leaves images and sound files as bytes.
    """
    info = tfds_info(path, storage_options=storage_options)
    parts = nest.map_leaves(
        lambda leaf: Column(leaf, bool(decode)), chosen(info.features, features)
    )
    return dataset_of(info, split, supervised(info, parts) if as_supervised else parts)


def dataset_of(info: DatasetInfo, split: str, parts: nest.Nest) -> Dataset:
    """Return a dataset whose elements have the structure of these `Column`s."""
    stage: Stage = Assemble.of(records(info, split), parts)
    decoders = {path: part.decoder for path, part in nest.walk(parts) if part.decoder}
    return Dataset(Late(stage, decoders, lenient=True) if decoders else stage)


def chosen(tree: nest.Nest, names: Iterable[str] | None) -> nest.Nest:
    """Return the features that have these names, or lie within those."""
    if names is None:
        return tree
    names = [names] if isinstance(names, str) else list(names)
    keys = [leaf.key for leaf in nest.leaves(tree)]
    for name in names:
        if not any(f"{key}/".startswith(f"{name}/") for key in keys):
            raise SchemaError(f"there is no feature {name!r}. {hint(name, keys, 'features')}")

    def pruned(node: Any) -> Any:
        if not isinstance(node, dict):
            return node if any(f"{node.key}/".startswith(f"{name}/") for name in names) else {}
        return {key: kept for key, child in node.items() if (kept := pruned(child))}

    return pruned(tree)


def supervised(info: DatasetInfo, tree: nest.Nest) -> nest.Nest:
    if info.supervised_keys is None:
        raise ValueError(f"{info.full_name} has no supervised keys: read it without as_supervised")

    def feature(name: str) -> Any:
        if not isinstance(tree, Mapping) or name not in tree:
            raise SchemaError(
                f"the supervised key {name!r} is not among the features that are read"
            )
        return tree[name]

    return nest.map_leaves(feature, info.supervised_keys)


def records(info: DatasetInfo, split: str) -> Stage:
    """Return a split's serialized records. Shards that have none of them are not opened."""
    if info.file_format not in ("tfrecord", "array_record"):
        cause = (
            f"its shards are in the format {info.file_format!r}, and seqfeed reads 'tfrecord' and "
            "'array_record'. `tfds convert_format` makes either."
        )
        raise DataError(cause, path=info.data_dir)
    stages = [_piece(info, piece) for piece in splits.pieces(split, info.splits)]
    return stages[0] if len(stages) == 1 else Concatenate.of(stages)


def _piece(info: DatasetInfo, piece: splits.Piece) -> Stage:
    split, start, stop = piece
    firsts = offset_math.from_lengths(split.shard_lengths)
    if (start, stop) == (0, firsts[-1]):
        first, end = 0, split.num_shards
    else:
        first = int(np.searchsorted(firsts, start, "right")) - 1
        end = int(np.searchsorted(firsts, stop)) if start < stop else first
    named = [inside(info.folder, name) for name in split.filenames[first:end]]
    files, lengths = tuple(each(_pinned, named, named)), split.shard_lengths[first:end]
    stage: Stage = CountedFiles(files, lengths=lengths)
    if info.file_format == "array_record" or not files:
        stage = ArrayRecords(files, lengths)
    if stop < firsts[end]:
        stage = Take(stage, stop - int(firsts[first]))
    return Skip(stage, start - int(firsts[first])) if files and start > firsts[first] else stage


def _pinned(file: File) -> File:
    try:
        return file.pinned()
    except FileNotFoundError as error:
        cause = "dataset_info.json lists this shard, but it is not there"
        raise FileNotFoundError(error.errno, cause, file.path) from None
