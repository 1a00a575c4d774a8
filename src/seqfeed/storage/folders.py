"""The files that a folder or a glob stands for, by one rule for disks and for URLs.

The `glob` of Python and that of fsspec both pass over a folder that they cannot list.
"""

from __future__ import annotations

import errno
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import starmap
from typing import NamedTuple

from seqfeed.errors import DataError
from seqfeed.storage import local_reader, side_files
from seqfeed.storage.files import File, each
from seqfeed.storage.local_reader import LocalVersion
from seqfeed.storage.object_store import Version

WILDCARD = re.compile(r"[*?[]")


class Contents(NamedTuple):
    """The location of each name in a folder."""

    files: dict[str, str]
    folders: dict[str, str]


class Folders:
    """Searches for one pattern, and lists no folder twice."""

    def __init__(self, pattern: File) -> None:
        self._pattern, self._store = pattern, pattern.store
        self.listed: dict[str, Contents] = {}  #: Those that were listed whole.
        self.versions: dict[str, Version | None] = {}
        self._wildcards: dict[str, str] = {}  # For the folders from which not every file is wanted.
        self._shown: dict[str, str] = {}

    def files(self, locations: list[str]) -> list[File]:
        """Return the files as they are now, where that costs no request."""
        found = [None] * len(locations) if self._store else local_reader.versions(locations)
        return list(starmap(self.file, zip(locations, found, strict=True)))

    def file(self, location: str, found: LocalVersion | None = None) -> File:
        if self._store:
            path = self._pattern.name_of(location)
            version = self.versions.get(location)
            return File(path, location, self._store, version, pattern=self._pattern.location)
        folder, _, name = location.rpartition("/")
        if folder not in self._shown:  # A relative path costs more to work out than all the rest.
            self._shown[folder] = self._pattern.name_of(location).removesuffix(name)
        path = self._shown[folder] + name
        return File(path, location, found=found, pattern=self._pattern.location)

    def wants(self, folder: str, name: str) -> bool:
        """Tell whether a file of this name would have been found in this folder."""
        return bool(_matching([name], self._wildcards.get(folder, "*")))

    def contents(self, folder: str, prefix: str = "") -> Contents:
        """Return at least the names that begin with `prefix`. The folder need not exist."""
        if folder in self.listed:
            return self.listed[folder]
        if self._store is None:
            found = Contents({}, {})
            if os.path.islink(folder) and not os.path.exists(folder):
                path = self._pattern.name_of(folder)
                raise FileNotFoundError(errno.ENOENT, "this link leads nowhere", path)
            with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
                for entry in entries:
                    (found.folders if _is_folder(entry) else found.files)[entry.name] = entry.path
        else:
            files, folders = self._store.list(folder, self._pattern.name_of(folder), prefix)
            self.versions.update(files)
            found = Contents(_by_name(files, folder), _by_name(folders, folder))
            if prefix and self._store.is_s3:
                return found
        self.listed[folder] = found
        return found

    def is_folder(self, location: str) -> bool:
        parent, name = os.path.split(location)
        if parent in self.listed:
            return name in self.listed[parent].folders
        if self._store is None:
            return os.path.isdir(location)
        entry = self._store.entry(location, self._pattern.name_of(location))
        return entry is not None and entry["type"] == "directory"

    def files_of(self, folders: list[str]) -> list[str]:
        """Return the data in these folders and their partitions. Any in other subfolders is an
        error, since those may as well be `train` and `test` as parts of one set.
        """
        folders = self._below(folders, side_files.is_partition)
        for folder in folders:
            for name, other in self._subfolders(folder):
                if not side_files.is_partition(name):
                    self._require_no_data(other)
        return self._data_in(folders)

    def glob(self, pattern: str) -> list[str]:
        """Return the files that match, and those that the matching folders stand for."""
        first = WILDCARD.search(pattern)
        root, slash, _ = pattern[: first.start() if first else None].rpartition("/")
        *steps, last = pattern[len(root + slash) :].rstrip("/").split("/")
        if last == "**":
            steps, last = [*steps, last], "*"
        folders = [root or slash]
        for step in steps:
            folders = self._step(folders, step)
        files, matched = [], []
        for folder, inside in zip(folders, self._each(folders, last), strict=True):
            self._wildcards[folder] = last
            if not pattern.endswith("/"):
                files += [inside.files[name] for name in _files_matching(inside.files, last)]
            matched += [inside.folders[name] for name in _folders_matching(inside.folders, last)]
        if "**" in steps:
            return list({*files, *self._data_in(self._below(matched))})
        if files and last.endswith("*"):
            for folder in matched:
                if not side_files.is_partition(os.path.basename(folder)):
                    self._require_no_data(folder)
        return files + self.files_of(matched)

    def _step(self, folders: list[str], step: str) -> list[str]:
        if step == "**":
            return self._below(folders)
        if not WILDCARD.search(step):
            return [os.path.join(folder, step) for folder in folders]
        return [
            inside.folders[name]
            for inside in self._each(folders, step)
            for name in _folders_matching(inside.folders, step)
        ]

    def _each(self, folders: list[str], wildcard: str = "*") -> list[Contents]:
        prefix = WILDCARD.split(wildcard)[0]
        return each(lambda folder: self.contents(folder, prefix), folders, [self._pattern])

    def _subfolders(self, folder: str) -> list[tuple[str, str]]:
        inside = self.contents(folder).folders
        return [(name, inside[name]) for name in _folders_matching(inside, "*")]

    def _below(self, folders: list[str], wanted: Callable[[str], bool] = bool) -> list[str]:
        """Return these folders and the wanted ones under them, each once however it is linked."""
        found: dict[str, str] = {}
        while folders:
            new = []
            for folder in sorted(folders, key=lambda f: not self._store and os.path.islink(f)):
                if (real := folder if self._store else os.path.realpath(folder)) not in found:
                    found[real] = folder
                    new.append(folder)
            self._each(new)
            folders = [sub for at in new for name, sub in self._subfolders(at) if wanted(name)]
        return list(found.values())

    def _data_in(self, folders: list[str]) -> list[str]:
        found: list[str] = []
        for folder in folders:
            self._wildcards.pop(folder, None)
            files = self.contents(folder).files
            found += map(files.__getitem__, side_files.data_among(files))
        return found

    def _require_no_data(self, folder: str) -> None:
        if not self._data_in([folder]) and not self._data_in(self._below([folder])):
            return
        parent, name = os.path.split(folder)
        advice = (
            f"there is data in subfolders, such as {name!r}. Name the subfolder that is meant, add "
            "/**/* to the folder to read them all, or match only files, as with /*.tfrecord"
        )
        if any("dataset_info.json" in self.contents(at).files for at in self._below([folder])):
            advice += ". For a folder of TFDS, use read_tfds"
        if self._data_in([parent]):
            raise DataError(advice, path=self._pattern.name_of(parent))
        raise FileNotFoundError(errno.ENOENT, advice, self._pattern.name_of(parent))


def _is_folder(entry: os.DirEntry[str]) -> bool:
    """A broken link is what its name suggests, and fails when it is listed or read."""
    if entry.is_symlink() and not os.path.exists(entry):
        return side_files.is_partition(entry.name)
    return entry.is_dir()


def _by_name(locations: Iterable[str], folder: str) -> dict[str, str]:
    """Leave out what is not directly inside: a file lists itself, and a web page has any links."""
    parts = ((*os.path.split(location), location) for location in locations)
    return {
        name: location
        for parent, name, location in parts
        if parent.strip("/") == folder.strip("/") and not (name[:1] in "?#" and "://" in parent)
    }


def _matching(names: Iterable[str], wildcard: str) -> list[str]:
    """Brackets are part of the name wherever a name has them, and otherwise a set of letters."""
    names = sorted(name for name in names if wildcard[0] == "." or name[0] != ".")
    literal = wildcard.replace("[", "[[]")
    found = [name for name in names if fnmatchcase(name, literal)]
    return found if found or literal == wildcard else [n for n in names if fnmatchcase(n, wildcard)]


def _files_matching(names: Iterable[str], wildcard: str) -> list[str]:
    """A pattern that spells out the end of a name, or its leading mark, asks for side files too."""
    found = _matching(names, wildcard)
    return (
        side_files.data_among(found) if wildcard[-1] == "*" and wildcard[0] not in "._" else found
    )


def _folders_matching(names: Iterable[str], wildcard: str) -> list[str]:
    asked = side_files.is_side_folder(wildcard)
    return [n for n in _matching(names, wildcard) if asked or not side_files.is_side_folder(n)]
