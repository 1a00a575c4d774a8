"""Finding a prepared folder, and reading what it says of itself."""

from __future__ import annotations

import errno
import json
import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any

from seqfeed import limits
from seqfeed.arrays import nest
from seqfeed.errors import DataError, LimitError, printable
from seqfeed.io.tfds import FEATURES, INFO, features, splits
from seqfeed.io.tfds.features import Feature
from seqfeed.io.tfds.splits import SplitInfo
from seqfeed.storage import hub
from seqfeed.storage.files import File, PathLike, StorageOptions
from seqfeed.storage.folders import Folders

_TEMPLATE = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"
_VERSION = re.compile(r"\d+\.\d+\.\d+")


class Splits(dict[str, SplitInfo]):
    """The splits by name. A slice or a sum may be looked up too."""

    def __missing__(self, spec: str) -> SplitInfo:
        try:
            return SplitInfo(
                str(spec), tuple(stop - start for _, start, stop in splits.pieces(spec, self))
            )
        except ValueError as error:
            raise KeyError(str(error)) from None


@dataclass(frozen=True, repr=False)
class DatasetInfo:
    """What a prepared data set holds. `features` is nested dicts, as its elements are."""

    name: str
    config_name: str
    version: str
    splits: Splits
    features: Any
    supervised_keys: Any
    file_format: str
    description: str
    citation: str
    folder: File = field(compare=False)

    @property
    def full_name(self) -> str:
        return "/".join(filter(None, (self.name, self.config_name, self.version)))

    @property
    def data_dir(self) -> str:
        return self.folder.path

    def lines(self) -> list[str]:
        """Return the splits and the features in words."""
        sizes = (
            f"{each.name} has {each.num_examples:,} records in {each.num_shards:,} "
            f"shard{'s' * (each.num_shards != 1)}"
            for each in self.splits.values()
        )
        leaves = (f"{leaf.key} is {leaf!r}" for leaf in nest.leaves(self.features))
        return [
            printable(f"Splits: {'; '.join(sizes)}."),
            printable(f"Features: {'; '.join(leaves)}."),
        ]

    def __repr__(self) -> str:
        return "\n  ".join([f"TFDS data set {printable(self.full_name)}", *self.lines()])


def inside(folder: File, name: str) -> File:
    location = f"{folder.location.rstrip('/')}/{name}"
    return File(folder.name_of(location), location, folder.store)


def read_bytes(file: File) -> bytes | None:
    """Return all of a small file, or None if it is not there."""
    with (
        suppress(FileNotFoundError, NotADirectoryError),
        closing(file.open(sequential=False)) as reader,
    ):
        if reader.size > limits.record_bytes:
            raise LimitError("the file is larger than seqfeed.limits.record_bytes", path=file.path)
        return reader.read(0, reader.size).tobytes()
    return None


def read_json(file: File) -> Any:
    with _understanding(file):
        return None if (data := read_bytes(file)) is None else json.loads(data)


@contextmanager
def _understanding(file: File) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        error.path = error.path or file.path
        raise
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        cause = f"this is not as TFDS writes it ({type(error).__name__}: {printable(str(error))})"
        raise DataError(cause, path=file.path) from None


def tfds_info(path: PathLike, *, storage_options: StorageOptions = None) -> DatasetInfo:
    """Return the splits, features and label names of a folder that `read_tfds` takes."""
    return locate(hub.pinned([File.at(path, storage_options)])[0])


def locate(folder: File, version: str = "*.*.*", name: str = "") -> DatasetInfo:
    """Return what is in this folder, or in the newest matching version of its default config."""
    name = name or folder.path
    if version == "*.*.*" and (found := read_json(inside(folder, INFO))) is not None:
        return _read(folder, found)
    exact = _VERSION.fullmatch(version)
    if exact and (found := read_json(inside(inside(folder, version), INFO))) is not None:
        return _read(inside(folder, version), found)
    inner = [key for key in Folders(folder).contents(folder.location).folders if key[0] != "."]
    versions = sorted(filter(_VERSION.fullmatch, inner), key=lambda v: [*map(int, v.split("."))])
    for each in reversed(versions):
        chosen = inside(folder, each)
        if fnmatchcase(each, version) and (found := read_json(inside(chosen, INFO))) is not None:
            return _read(chosen, found)
    with _understanding(marker := inside(folder, ".config/metadata.json")):
        default = (read_json(marker) or {}).get("default_config_name")
    configs = sorted(key for key in inner if not key[0].isdigit() or "." not in key)
    if default in inner or (
        len(configs) == 1 and not (versions or default) and _has_versions(folder, configs[0])
    ):
        return locate(inside(folder, default or configs[0]), version, name)
    there = f" There are {sorted(inner)[:20]}; name one of them if it is meant." * bool(inner)
    raise FileNotFoundError(
        errno.ENOENT,
        f"{name!r} is not a prepared TFDS data set, and seqfeed downloads nothing.{there} To "
        "prepare one, run `tfds build NAME --data_dir DIR` or tensorflow_datasets.load(NAME) once, "
        f"on any machine, and copy its folder. No {INFO} was found in",
        folder.path,
    )


def _has_versions(folder: File, name: str) -> bool:
    inner = Folders(folder).contents(inside(folder, name).location).folders
    return any(map(_VERSION.fullmatch, inner))


def read_features(folder: File, node: Any) -> Any:
    with _understanding(inside(folder, FEATURES)):
        return features.parse(node)


def read_splits(folder: File, found: Any) -> Splits:
    with _understanding(inside(folder, INFO)):
        name, kind = found["name"], found.get("fileFormat") or "tfrecord"
        return Splits({each["name"]: _split(each, name, kind) for each in found.get("splits", [])})


def _read(folder: File, found: Any) -> DatasetInfo:
    parts = read_splits(folder, found)
    with _understanding(inside(folder, INFO)):
        name, kind = found["name"], found.get("fileFormat") or "tfrecord"
        keys, node = _supervised(found.get("supervisedKeys")), found.get("features")
        texts = (
            str(found.get(key, "")) for key in ("configName", "version", "description", "citation")
        )
        config, version, *notes = texts
    if (node := read_json(inside(folder, FEATURES)) or node) is None:
        cause = (
            "TFDS before version 3.2 did not write it: prepare the data set again, or use sf.read"
        )
        raise FileNotFoundError(errno.ENOENT, cause, inside(folder, FEATURES).path)

    def with_names(leaf: Feature) -> Feature:
        if not (leaf.num_classes or leaf.kind == "class_label"):
            return leaf
        with _understanding(file := inside(folder, leaf.label_file)):
            lines = (read_bytes(file) or b"").decode("utf-8-sig").split("\n")
        names = tuple(filter(None, map(str.strip, lines)))
        return replace(leaf, names=names, num_classes=leaf.num_classes or len(names) or None)

    tree = nest.map_leaves(with_names, read_features(folder, node))
    return DatasetInfo(name, config, version, parts, tree, keys, kind, notes[0], notes[1], folder)


def _split(given: dict[str, Any], dataset: str, kind: str) -> SplitInfo:
    lengths = tuple(map(int, given.get("shardLengths", [])))
    if min(lengths, default=0) < 0 or sum(lengths) >= 2**62:
        raise ValueError(f"the shard lengths of {given['name']!r} cannot be right")
    if not lengths and int(given.get("numShards", 0)):
        raise ValueError("it has no shardLengths; prepare the data set again with a newer TFDS")
    digits = max(5, len(str(len(lengths))))

    def filename(number: int) -> str:
        index, total = f"{number:0{digits}}", f"{len(lengths):0{digits}}"
        parts = {"DATASET": dataset, "SPLIT": given["name"], "FILEFORMAT": kind}
        parts |= {"SHARD_INDEX": index, "NUM_SHARDS": total, "SHARD_X_OF_Y": f"{index}-of-{total}"}
        name = re.sub(
            r"\{(\w+)\}", lambda m: parts[m[1]], given.get("filepathTemplate") or _TEMPLATE
        )
        if os.path.isabs(name) or ".." in name.split("/"):
            raise ValueError(f"the shard {name!r} would lie outside the folder")
        return name

    names = tuple(map(filename, range(len(lengths))))
    return SplitInfo(given["name"], lengths, names, int(given.get("numBytes", 0)))


def _supervised(given: Any) -> Any:
    if not given:
        return None
    if "featureKey" in given:
        return given["featureKey"]
    if "tuple" in given:
        return tuple(map(_supervised, given["tuple"].get("items", [])))
    if "dict" in given:
        return {key: _supervised(item) for key, item in given["dict"].get("dict", {}).items()}
    return given["input"], given["output"]
