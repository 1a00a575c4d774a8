"""From paths, directories, globs, shard patterns and URLs to the files that they stand for."""

from __future__ import annotations

import errno
import glob
import os
import re
from collections import Counter
from dataclasses import replace

from seqfeed.errors import DamageError, warn
from seqfeed.records import remote, shards
from seqfeed.records.files import File, Files, StorageOptions, each


def find(files: Files, storage_options: StorageOptions = None) -> list[File]:
    """Expand paths, directories, globs, `name@8` patterns and URLs.

    The matches of each are sorted, and a list keeps its own order. Directories and globs leave out
    hidden files; directories also markers such as `_SUCCESS`, and are not searched recursively.
    """
    names = [files] if isinstance(files, str | bytes | os.PathLike) else list(files)
    if not names:
        raise FileNotFoundError("the list of files is empty")
    patterns = [File.at(name, storage_options) for name in names]
    found = [file for matches in each(_expand, patterns, patterns) for file in matches]
    # The same name given twice is meant; patterns that overlap are not.
    if len(set(patterns)) == len(patterns) > 1:
        [(location, times)] = Counter(file.location for file in found).most_common(1)
        if times > 1:
            twice = next(file.path for file in found if file.location == location)
            warn(f"{twice!r} is matched {times} times, and its records will come as often")
    if pair := shards.mixed(file.path for file in found):
        warn(
            f"{pair[0]!r} and {pair[1]!r} are shards of two different writes, so records may come "
            "twice. Delete the older set, or choose one with a pattern such as name@8."
        )
    for marker in shards.markers(file.location for file in found if file.is_local):
        if os.path.exists(marker):
            cause = (
                "a writer is replacing these shards, or was killed while it did, so they may be "
                "incomplete or mixed with older ones. Write them again, or delete this marker."
            )
            raise DamageError(cause, path=marker)
    return found


def _may_be_data(path: str) -> bool:
    return os.path.basename(path)[0] not in "._"


def _expand(pattern: File) -> list[File]:
    system = _Local(pattern) if pattern.store is None else _Remote(pattern, pattern.store)
    if system.is_file:
        return [replace(pattern, version=system.versions.get(pattern.location))]
    if system.is_directory:
        found = list(filter(_may_be_data, system.files_in(pattern.location)))
        if found and (left_out := next(filter(_may_be_data, system.subfolders()), None)):
            warn(
                f"the subfolders of {pattern.path!r}, such as {os.path.basename(left_out)!r}, are "
                "not read. Add /**/* to the path to read them too, or /* to leave them out."
            )
    elif spellings := shards.expand(pattern.location):
        there = set(system.files_in(os.path.dirname(pattern.location)))
        found = max(spellings, key=lambda names: len(there.intersection(names)))
        if missing := [name for name in found if name not in there]:
            message = f"{len(missing)} of the {len(found)} shards of {pattern.path} are missing"
            raise FileNotFoundError(errno.ENOENT, message, pattern.name_of(missing[0]))
    elif re.search(r"[*?[]", pattern.path):
        found = system.glob()
    else:
        found = []
    if not found:
        hint = " (add /**/* to search its subfolders)" if system.is_directory else ""
        raise FileNotFoundError(errno.ENOENT, f"no file matches{hint}", pattern.path)
    return [
        File(pattern.name_of(name), name, pattern.store, system.versions.get(name))
        for name in sorted(found)
    ]


def files_beside(file: File) -> list[str]:
    """Return the names of the files in the same folder, which need not exist."""
    folder = os.path.dirname(file.location)
    if file.store:
        return [os.path.basename(name) for name in file.store.list(folder, file.path).files]
    return list(map(os.path.basename, _Local.files_in(folder))) if os.path.isdir(folder) else []


class _Remote:
    def __init__(self, pattern: File, store: remote.Store) -> None:
        self._pattern, self._store = pattern, store
        entry = store.entry(pattern.location, pattern.path)
        self.is_directory = entry is not None and entry["type"] == "directory"
        self.is_file = entry is not None and not self.is_directory
        self.versions = {pattern.location: remote.Version.of(entry) if entry else None}
        self._folders: list[str] = []  # Of the latest `files_in`.

    def files_in(self, location: str) -> list[str]:
        self.versions, self._folders = self._store.list(location, self._pattern.path)
        return list(self.versions)

    def subfolders(self) -> list[str]:
        return self._folders

    def glob(self) -> list[str]:
        location = self._pattern.location
        self.versions = self._store.list(location, self._pattern.path, glob=True).files
        # As on a disk, a wildcard matches neither a hidden file nor a hidden folder.
        hidden = location.count("/.")
        return [name for name in self.versions if name.count("/.") <= hidden]


class _Local:
    def __init__(self, pattern: File) -> None:
        self._pattern = pattern
        self.is_directory = os.path.isdir(pattern.location)
        self.is_file = not self.is_directory and os.path.exists(pattern.location)
        self.versions: dict[str, remote.Version | None] = {}

    @staticmethod
    def files_in(location: str) -> list[str]:
        # A broken link is kept, so that it fails when it is read instead of going unnoticed.
        with os.scandir(location) as entries:
            return [entry.path for entry in entries if not entry.is_dir()]

    def subfolders(self) -> list[str]:
        with os.scandir(self._pattern.location) as entries:
            return sorted(entry.path for entry in entries if entry.is_dir())

    def glob(self) -> list[str]:
        given = os.path.expanduser(self._pattern.path.removeprefix("file://"))
        matches = glob.glob(given, recursive=True)
        return list({os.path.abspath(match) for match in matches if not os.path.isdir(match)})
