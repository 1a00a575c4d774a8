"""From paths, directories, globs, shard patterns and URLs to the files that they stand for."""

from __future__ import annotations

import errno
import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import compress, filterfalse

from seqfeed.errors import DamageError, DataError, warn
from seqfeed.storage import (
    delta,
    hub,
    object_store,
    partition_folders,
    shard_names,
    shard_sets,
    side_files,
    suffixes,
)
from seqfeed.storage.files import File, Files, StorageOptions, each
from seqfeed.storage.folders import WILDCARD, Folders


def find(files: Files, storage_options: StorageOptions = None) -> list[File]:
    """Expand paths, directories, globs, `name@8` patterns and URLs, by the rules of docs/files.md.

    The matches of each are sorted, as a set is, and a list keeps its own order. Each file stands
    for the version that is there now.
    """
    given = [files] if isinstance(files, str | bytes | os.PathLike) else files
    names = list(map(os.fsdecode, given))
    if not names:
        raise FileNotFoundError("the list of files is empty")
    names = sorted(names) if isinstance(files, set | frozenset) else names
    patterns = hub.pinned([File.at(name, storage_options) for name in names])
    matches = each(_expand, patterns, patterns)
    found, named = matches[0], {pattern.location for pattern in patterns}
    if len(patterns) > 1 or not _are_distinct(found):
        found = list(_each_once(patterns, matches))
        if unpinned := [file for file in found if not (file.version or file.found)]:
            found = each(_as_it_is, found, unpinned)
        found = found if _are_distinct(found) else _without_links(found, named)
    _require_published([file for file in found if file.location in named])
    if pair := shard_names.mixed([file.path for file in found if "-of-" in file.path]):
        mixed = f"{pair[0]!r} and {pair[1]!r} are shards of two different writes"
        if not {pattern.path for pattern in patterns}.issuperset(pair):
            raise DataError(
                f"{mixed}, so records might come twice. Delete the older set, choose one with a "
                "pattern such as name@8, or pass a list of the names if both are meant."
            )
        warn(f"{mixed}. Both were named, so both are read, and records may come twice.")
    shard_sets.require_filled(found)
    return found


def _require_published(found: list[File], folders: Folders | None = None) -> None:
    # One of each set. Nothing is written to a web server or a hub, so those have no markers.
    sets = {
        marker: file
        for file in found
        if shard_names.is_part(file.location)
        if not (file.store and (file.store.is_web or file.store.is_hub))
        for marker in shard_names.markers([file.location])
    }
    for marker, file in sets.items():
        there = file.is_local and os.path.exists(marker)
        if file.store and (folders or len(found) > 1):
            folder, name = os.path.split(marker)
            with suppress(PermissionError):  # A login that may read, but not list.
                there = name in (folders or Folders(file)).contents(folder, name).files
        if there:
            cause = (
                "a writer is replacing these shards, or was killed while it did, so they may be "
                "incomplete or mixed with older ones. Write them again, or delete this marker."
            )
            raise DamageError(cause, path=file.name_of(marker))


def _each_once(patterns: list[File], matches: list[list[File]]) -> Iterator[File]:
    """The same pattern given twice is meant to be read twice; patterns that overlap are not."""
    times, seen, real = Counter[File](), set(), dict[str, str]()
    for pattern, files in zip(patterns, matches, strict=True):
        times[pattern] += 1
        turn = times[pattern]
        for file in files:
            folder, _, name = file.location.rpartition("/")
            if file.store:
                folder = f"{file.store.place} {file.path.partition(':')[0]} {folder}"
            else:
                folder = real.get(folder) or real.setdefault(folder, os.path.realpath(folder))
            if (turn, folder, name) not in seen:
                seen.add((turn, folder, name))
                yield file if file.pattern else replace(file, pattern=pattern.location)


def _are_distinct(files: list[File]) -> bool:
    """Tell whether they are all known to be different files on a disk."""
    return len({file.found.inode for file in files if file.found}) == len(files)


def _without_links(files: list[File], named: set[str]) -> list[File]:
    """Leave out the other names that patterns have matched of a file that is read anyway.

    Links to one file elsewhere all stay, since that is how caches keep files of equal content. So
    does a link in another partition, whose rows have other columns.
    """
    names: dict[object, list[str]] = defaultdict(list)
    for file in files:
        if file.found:
            partition = tuple(partition_folders.values_of(file).items())
            names[os.path.realpath(file.location), partition].append(file.location)
    aliases = set()
    for same in names.values():
        if kept := named.intersection(same) or set(filterfalse(os.path.islink, same)):
            aliases |= set(same) - kept
    return [file for file in files if file.location not in aliases]


def _as_it_is(file: File) -> File:
    try:
        return file.pinned()
    except FileNotFoundError:  # A broken link, which fails when it is read.
        return file


def _expand(pattern: File) -> list[File]:
    location, folders = pattern.location, Folders(pattern)
    if pattern.store is None:
        is_folder = os.path.isdir(location)
        if not is_folder and os.path.exists(location):
            return [pattern]
    else:
        entry = pattern.store.entry(location, pattern.path, patient=False)
        is_folder = entry is not None
        if entry and entry["type"] != "directory":
            return [replace(pattern, version=object_store.Version.of(entry))]
    if is_folder:
        locations = folders.files_of([location.rstrip("/") or location])
    elif spellings := shard_names.expand(location):
        there = set(folders.contents(os.path.dirname(location)).files.values())
        locations = max(spellings, key=lambda names: len(there.intersection(names)))
        if missing := [name for name in locations if name not in there]:
            message = f"{len(missing)} of the {len(locations)} shards of {pattern.path} are missing"
            raise FileNotFoundError(errno.ENOENT, message, pattern.name_of(missing[0]))
        _require_published(found := folders.files(locations), folders)
        return found
    else:
        locations = folders.glob(_glob_of(pattern)) if WILDCARD.search(pattern.path) else []
    if not (found := folders.files(sorted(delta.current(locations, folders)))):
        raise FileNotFoundError(errno.ENOENT, "no file matches", pattern.path)
    _require_published(found, folders)  # Which is the better account of a missing shard.
    _require_finished(found)
    shard_sets.require_complete(found, folders.wants)
    return found


def _glob_of(pattern: File) -> str:
    """Return the location with the closing slash that asks for folders only."""
    return pattern.location.rstrip("/") + "/" * pattern.path.endswith("/")


def _require_finished(files: list[File]) -> None:
    """Raise for what copying or unpacking has left among the files."""
    for file, cause in _leftovers(files):
        raise DataError(f"{cause}. Remove it, or pass a list of the files.", path=file.path)


def _leftovers(files: list[File]) -> Iterator[tuple[File, str]]:
    locations = [file.location for file in files]
    for file in compress(files, map(side_files.is_unfinished, locations)):
        yield file, "the name says that this file is still being written or copied"
    wholes = list(map(shard_names.whole_and_count, locations))
    if len({count is None for _, count in wholes}) < 2 and not suffixes.any_packed(dict(wholes)):
        return
    first: dict[str, tuple[File, tuple[str, bool]]] = {}
    for file, (whole, count) in zip(files, wholes, strict=True):
        stem, _, suffix = whole.rpartition(".")
        packed = suffixes.is_packing(suffix)
        form = suffix if packed else "", count is None
        other, other_form = first.setdefault(stem if packed else whole, (file, form))
        if form != other_form:
            twin = f"{os.path.basename(other.path)} has the same name but for compression or shards"
            yield file, f"{twin}, so the records would come twice"
        elif packed and (file.is_local or file.version) and not file.size():
            yield file, "the file has no bytes, which a compressed file has even without records"
