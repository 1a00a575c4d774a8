"""What the readers of plain records do when their files prove to be a TFDS folder's shards."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from seqfeed.arrays import nest
from seqfeed.errors import DataError, SchemaError
from seqfeed.io.tfds import FEATURES, INFO, SHARD, features, info
from seqfeed.io.tfds.columns import Column
from seqfeed.messages.schema import Feature
from seqfeed.pipeline.stages.parse import Parse
from seqfeed.storage.files import File, Files, StorageOptions
from seqfeed.storage.patterns import find


@dataclass(frozen=True, eq=False)
class DeclaredParse(Parse):
    """The user gave no schema, and saved positions say so."""

    def arguments(self) -> dict[str, Any]:
        return {"schema": None}


def _folder(file: File) -> File:
    location = os.path.dirname(file.location)
    return File(file.name_of(location), location, file.store)


def _metadata(file: File, name: str) -> Any:
    try:
        return info.read_json(file.beside(name))
    except PermissionError:  # A login or a signed URL may be good for the shards alone.
        return None


def _grouped(files: Sequence[File], key: Callable[[File], Hashable]) -> list[list[File]]:
    """Return the files by their folder and a further key."""
    groups = defaultdict(list)
    for file in files:
        groups[key(file), os.path.dirname(file.location)].append(file)
    return list(groups.values())


def by_split(files: Sequence[File]) -> dict[str, list[File]]:
    """Return the shards among the files of one folder, by the split that their names stand for."""
    listed, found = {}, _metadata(files[0], INFO)
    if isinstance(found, dict) and "name" in found and isinstance(found.get("splits"), list):
        splits = info.read_splits(_folder(files[0]), found).values()
        listed = {name: split.name for split in splits for name in split.filenames}
    elif not features.is_description(_metadata(files[0], FEATURES)):
        return {}
    groups = defaultdict(list)
    for file in files:
        match = SHARD.fullmatch(name := os.path.basename(file.location))
        if split := listed.get(name) or (match and match[1]):
            groups[split].append(file)
    return groups


def require_one_split(files: Sequence[File]) -> None:
    """Raise if one folder or glob stands for the shards of several splits."""
    for group in _grouped(files, lambda file: file.pattern):
        if len(group) > 1 and len(splits := sorted(by_split(group))) > 1:
            folder, first = _folder(group[0]).path, "train" if "train" in splits else splits[0]
            raise DataError(
                f"this TFDS folder has the splits {splits}, which would be joined. Choose with "
                f"sf.read_tfds({folder!r}, split={first!r}), or list a pattern for each split.",
                path=folder,
            )


def declared_schema(files: Sequence[File]) -> dict[str, Feature] | None:
    """Return the stored features with their steps, if features.json beside the shards has them."""
    first, *others = map(_schema, _grouped(files, lambda file: None))
    if any(schema != first for schema in others):
        raise SchemaError(
            "these files are not all shards with the same TFDS features. Read each folder with "
            "sf.read_tfds, or pass a schema."
        )
    return first


def _schema(files: list[File]) -> dict[str, Feature] | None:
    node = _metadata(files[0], FEATURES)
    if not features.is_description(node) or sum(map(len, by_split(files).values())) < len(files):
        return None
    leaves = nest.leaves(info.read_features(_folder(files[0]), node))
    if leaf := next((leaf for leaf in leaves if leaf.fault), None):
        raise SchemaError(
            f"the feature {leaf.key!r} is {leaf.fault}. Choose the others with sf.read_tfds, or "
            "pass a schema.",
            path=files[0].beside(FEATURES).path,
        )
    return {key: each for leaf in leaves for key, each in Column(leaf).schema.items()}


def find_described(data: Files, storage_options: StorageOptions) -> list[File]:
    """Like `find`, but a folder above a version stands for it, as in `read_tfds`."""
    try:
        return find(data, storage_options)
    except FileNotFoundError:
        if isinstance(data, str | os.PathLike):
            with suppress(OSError):
                found = info.tfds_info(data, storage_options=storage_options)
                names = [name for split in found.splits.values() for name in split.filenames]
                if names:
                    return [info.inside(found.folder, name) for name in names]
        raise


def described(files: Sequence[File]) -> tuple[Sequence[File], list[str]]:
    """Return the files of one split, and what the metadata says, if these are one folder's."""
    if len(_grouped(files, lambda file: None)) > 1 or not (splits := by_split(files)):
        return files, []
    name, folder = "train" if "train" in splits else min(splits), _folder(files[0])
    note = (
        f"These are shards of TFDS. The figures are those of the split {name!r} as it is stored. "
        f"For the declared types and shapes, use sf.read_tfds({folder.path!r}, split={name!r})."
    )
    has_all = _metadata(files[0], INFO) and _metadata(files[0], FEATURES)
    return splits[name], [note, *(info.locate(folder).lines() if has_all else [])]
