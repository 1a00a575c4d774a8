"""Delta tables, whose folders also hold the files of earlier versions and of failed writes."""

from __future__ import annotations

import errno
import json
import os
import re
from contextlib import closing, suppress
from typing import Any
from urllib.parse import unquote

from seqfeed.errors import DataError
from seqfeed.storage import side_files
from seqfeed.storage.files import File, each
from seqfeed.storage.folders import Folders

_LOG = "_delta_log"
_COMMIT = re.compile(r"\d{20}\.json")
_HARMLESS_FEATURES = {"timestampNtz", "deletionVectors", "columnMapping", "vacuumProtocolCheck"}


def current(locations: list[str], folders: Folders) -> list[str]:
    """Return the locations without those that a Delta table's log does not keep."""
    parents = {at.rpartition("/")[0] for at in locations if at.endswith(".parquet")}
    for table in sorted({table for parent in parents for table in _candidates(parent, folders)}):
        if kind := _other_table(table, folders):
            cause = (
                f"this is {kind} table, whose folder holds the rows of earlier versions too. Open "
                "it with its own library and use from_arrow, or pass a list of its current files."
            )
            raise DataError(cause, path=folders.file(table).path)
        if _has(table, _LOG, folders):
            kept = _kept(table, folders)
            for location in sorted(kept.difference(locations)):
                _require_present(location, folders)
            locations = [at for at in locations if at in kept or not at.startswith(f"{table}/")]
    return locations


def _candidates(folder: str, folders: Folders) -> set[str]:
    """Return the folders that could be the root of a table with files in this one."""
    parent, name = os.path.split(folder)
    if not name or side_files.is_side_folder(name):  # The user has asked for the log itself.
        return set()
    inner = side_files.is_partition(name) or parent in folders.listed
    return {folder} | (_candidates(parent, folders) if inner else set())


def _other_table(folder: str, folders: Folders) -> str | None:
    parent, name = os.path.split(folder)
    if name == "data" and _has(parent, "metadata", folders):
        descriptions = folders.contents(f"{parent}/metadata").files
        if any(description.endswith(".metadata.json") for description in descriptions):
            return "an Iceberg"
    return "a Hudi" if _has(folder, ".hoodie", folders) else None


def _has(folder: str, name: str, folders: Folders) -> bool:
    if not folder:
        return False
    with suppress(PermissionError):  # Access may have been given to some partitions only.
        return folders.is_folder(f"{folder}/{name}")
    return False


def _require_present(location: str, folders: Folders) -> None:
    folder, name = os.path.split(location)
    inside = folders.listed.get(folder)
    if inside is None and os.path.basename(folder):
        _require_present(folder, folders)
    elif inside and name not in inside.files and name not in inside.folders:
        message = "the log of this Delta table names what is missing"
        raise FileNotFoundError(errno.ENOENT, message, folders.file(location).path)


def _kept(table: str, folders: Folders) -> set[str]:
    log = f"{table}/{_LOG}"
    names = sorted(filter(_COMMIT.fullmatch, folders.contents(log).files))
    commits = folders.files([f"{log}/{name}" for name in names])
    try:
        if not names or int(names[-1][:20]) != len(names) - 1:
            raise ValueError("its first commits are gone")
        files = _replayed([action for some in each(_actions, commits, commits) for action in some])
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise DataError(
            f"seqfeed cannot read this Delta table by its log ({error}). Open it with the "
            "deltalake package, and pass its rows to from_arrow.",
            path=folders.file(log).path,
        ) from None
    return {f"{table}/{name}" for name in files}


def _actions(commit: File) -> list[Any]:
    with closing(commit.open(sequential=False)) as reader:
        lines = reader.read(0, reader.size).tobytes().splitlines()
    return [json.loads(line) for line in lines if line.strip()]


def _replayed(actions: list[Any]) -> list[str]:
    files, settings, features = {}, dict[str, str](), set()
    for action in actions:
        for kind in "remove", "add":
            if file := action.get(kind):
                key = unquote(file["path"]), json.dumps(file.get("deletionVector"), sort_keys=True)
                files[key] = kind == "add"
        if metadata := action.get("metaData"):
            settings = metadata.get("configuration") or {}
        if protocol := action.get("protocol"):
            features = set(protocol.get("readerFeatures") or ()) - _HARMLESS_FEATURES
    kept = [key for key, is_kept in files.items() if is_kept]
    if any(deleted != "null" for _, deleted in kept):
        features.add("deletion vectors")
    if settings.get("delta.columnMapping.mode", "none") != "none":
        features.add("column mapping")
    if any(name.startswith("/") or ":/" in name for name, _ in kept):
        features.add("files in other folders")
    if features:
        raise ValueError(f"it uses {', '.join(sorted(features))}")
    return [name for name, _ in kept]
