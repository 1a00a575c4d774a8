"""A Ray datasink for TFRecord files.

Every attempt of every task writes a file of its own in a hidden folder. Only those that Ray counts
are given their names, at the end, so a task that dies or runs twice leaves no trace.
"""

from __future__ import annotations

import errno
import os
import secrets
from collections.abc import Collection, Iterable
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, NamedTuple

from seqfeed.errors import DataError, SchemaError
from seqfeed.io.targets import require_record_name
from seqfeed.io.write import Writer, encoder_of
from seqfeed.ray import _ray
from seqfeed.ray.batches import columns_to_write, sequences_of_vectors
from seqfeed.records.frame_writer import codec_for
from seqfeed.storage import outputs, publish, shard_names, urls
from seqfeed.storage.claims import WriteClaim
from seqfeed.storage.files import File, PathLike, StorageOptions


def write(
    path: PathLike,
    data: Any,
    *,
    feature_lists: Collection[str] = (),
    compression: str | None = "auto",
    overwrite: bool = False,
    min_rows_per_file: int | None = None,
    storage_options: StorageOptions = None,
    **options: Any,
) -> list[str]:
    """Write a `ray.data.Dataset` as shards `name-00000-of-00008.ext`, and return their paths.

    Each task that has rows makes one shard. The shards appear when all tasks have succeeded.

    Args:
        path: A name such as "out/clicks.tfrecord.gz", which every node must be able to write
            beside. For a folder, it is "part.tfrecord" in that folder.
        data: Its rows become records, as with `seqfeed.write`. A null is left out of its record.
        feature_lists: Naming columns here makes the records SequenceExamples.
        compression: "none", "gzip" or "zlib"; "auto" goes by the suffix.
        overwrite: Whether to replace all earlier files of this name, however many they are.
        min_rows_per_file: Ray gives a task blocks until it has this many rows.
        storage_options: For fsspec, with URLs.
        options: For `write_datasink`, such as `concurrency` and `ray_remote_args`.
    """
    if not isinstance(data, _ray.data.Dataset):
        raise TypeError(f"write(path, data) needs a ray.data.Dataset, not a {type(data).__name__}")
    if getattr(data.context, "checkpoint_config", None) is not None:
        raise ValueError(
            "Ray Data's checkpoint_config cannot be used with this write. Ray would skip the rows "
            "of finished tasks in a second run, but a job that fails publishes none of them. Set "
            "ds.context.checkpoint_config = None, and write parts under separate names to resume."
        )
    name = os.fsdecode(path)
    if name.endswith("/") or outputs.is_folder(File.at(name, storage_options)):
        name = f"{name.removesuffix('/')}/part.tfrecord"
    if shard_names.expand(name):
        raise ValueError(
            f"{urls.shown(name)} names a number of shards, but that follows from the dataset's "
            "blocks. Leave it out, and call repartition first."
        )
    writing = {"feature_lists": feature_lists, "compression": codec_for(name, compression)}
    require_record_name(name)
    with ExitStack() as stack:  # Not `on_write_failed`, which an interrupt does not reach.
        claim = WriteClaim(File.at(name, storage_options), whole_set=True)
        stack.callback(claim.release)
        staging = claim.hidden("partial")
        sink = TFRecordDatasink(name, staging, writing, storage_options, min_rows_per_file)
        check = partial(_require_replaceable, overwrite)
        check(claim.earlier())
        stack.callback(_remove_quietly, staging)
        if staging.is_local:
            os.makedirs(staging.location)
        data.write_datasink(sink, **options)
        paths = shard_names.names(name, len(sink.staged))
        files = [File.at(each, storage_options) for each in paths]
        moves = zip(sink.staged, files, strict=True)
        changes = [(file, partial(outputs.move, staged, file)) for staged, file in moves]
        publish.replace_set(claim, files, changes, check)
    return paths


def _require_replaceable(overwrite: bool, earlier: list[File]) -> None:
    if earlier and not overwrite:
        message = "there are files of this name; pass overwrite=True to replace them all"
        raise FileExistsError(errno.EEXIST, message, earlier[0].path)


def _remove_quietly(folder: File) -> None:
    with suppress(OSError):
        outputs.remove_folder(folder)


class _Written(NamedTuple):
    task: int
    name: str
    rows: int
    dtypes: dict[str, str | None]


class TFRecordDatasink(_ray.Datasink):  # type: ignore[misc]
    def __init__(
        self,
        name: str,
        staging: File,
        writing: dict[str, Any],
        storage_options: StorageOptions,
        min_rows: int | None,
    ) -> None:
        self._min_rows = min_rows
        self._writing = {**writing, "storage_options": storage_options}
        self._target = File.at(name, storage_options)
        # The workers have other working directories, and need a URL with its login.
        folder = os.path.dirname(self._target.location if self._target.is_local else name)
        self._folder = os.path.join(folder, os.path.basename(staging.location))
        self.staged: list[File] = []  #: The files that Ray counted, in order.

    def get_name(self) -> str:
        return "Seqfeed"

    @property
    def min_rows_per_write(self) -> int | None:
        return self._min_rows

    def write(self, blocks: Iterable[Any], context: Any) -> _Written:
        name, rows = f"{context.task_idx}-{secrets.token_hex(6)}", 0
        # A task may outlive its failed job, and must not make the folder again.
        if self._target.is_local and not os.path.isdir(self._folder):
            message = "the job is over, or the folder is not shared with this node"
            raise FileNotFoundError(errno.ENOENT, message, self._target.path)
        with Writer(path := f"{self._folder}/{name}", **self._writing) as writer:
            encoder = encoder_of(writer)
            for block in blocks:
                table = _ray.BlockAccessor.for_block(block).to_arrow()
                encoder.feature_lists |= sequences_of_vectors(table)
                try:
                    for columns in columns_to_write(table):
                        writer.write_columns(columns)
                except DataError as error:
                    if error.path == urls.shown(path):  # No user knows that name and count.
                        error.path, error.record = self._target.path, None
                    raise
                rows += table.num_rows
        return _Written(context.task_idx, name, rows, encoder.dtypes)

    def on_write_complete(self, result: Any) -> None:
        written = sorted(each for each in result.write_returns if each.rows)
        self._require_agreement(written)
        staged = [each.name for each in written]
        if not staged:  # An empty data set is one empty file, as on one machine.
            Writer(f"{self._folder}/empty", **self._writing).close()
            staged = ["empty"]
        self.staged = [self._target.beside(f"{os.path.basename(self._folder)}/{n}") for n in staged]

    def _require_agreement(self, written: list[_Written]) -> None:
        seen: dict[str, str] = {}
        for name, dtype in (pair for each in written for pair in each.dtypes.items()):
            if dtype and seen.setdefault(name, dtype) != dtype:
                cause = f"{name!r} holds {seen[name]} in one block, but {dtype} in another"
                raise SchemaError(cause, path=self._target.path)
