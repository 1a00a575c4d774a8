"""The names of sharded files."""

from __future__ import annotations

import os
import re
import zlib
from collections.abc import Iterable

from seqfeed.storage import suffixes

_PATTERN = re.compile(r"(.*)@([1-9]\d{0,5})((?:\.[^/]*)?)", re.DOTALL)
_INDEX = re.compile(r"-\d{5,}(?=-of-\d{5,}[^/]*$)")
_NUMBERED = re.compile(r"(.*)-\d{5,}-of-(\d{5,})([^/]*)", re.DOTALL)


def names(path: str, count: int) -> list[str]:
    """Return the names of a file's shards.

    >>> names("data/clicks.tfrecord.gz", 2)[1]
    'data/clicks-00001-of-00002.tfrecord.gz'
    """
    stem, suffix = suffixes.split(path)
    return _numbered(stem, count, suffix)


def expand(pattern: str) -> list[list[str]]:
    """Return each set of names that `name@8.ext` or `name.ext@8` may mean, ours first.

    >>> [spelling[0] for spelling in expand("a.tfrecord@2")]
    ['a-00000-of-00002.tfrecord', 'a.tfrecord-00000-of-00002']
    """
    if not (match := _PATTERN.fullmatch(pattern)):
        return []
    stem, count, suffix = match[1], int(match[2]), match[3]
    literal = _numbered(stem, count, suffix)
    return [literal] if suffix else [names(stem, count), literal]


def mixed(paths: Iterable[str]) -> tuple[str, str] | None:
    """Return two names that belong to one set of shards written with different counts.

    >>> mixed(["a-00000-of-00001", "a-00000-of-00002", "b-00000-of-00003"])
    ('a-00000-of-00001', 'a-00000-of-00002')
    """
    first: dict[tuple[str, str], re.Match[str]] = {}
    for match in filter(None, map(_NUMBERED.fullmatch, paths)):
        earlier = first.setdefault((match[1], match[3]), match)
        if earlier[2] != match[2]:
            return earlier[0], match[0]
    return None


def whole_and_count(name: str) -> tuple[str, int | None]:
    """Return a name without its shard numbers, and the count that it gave.

    >>> whole_and_count("a-00001-of-00004.gz"), whole_and_count("a.gz")
    (('a.gz', 4), ('a.gz', None))
    """
    match = "-of-" in name and _NUMBERED.fullmatch(name)
    return (match[1] + match[3], int(match[2])) if match else (name, None)


def is_part(path: str) -> bool:
    """Tell whether a file's name has shard numbers."""
    return "-of-" in path and bool(_INDEX.search(path))


def markers(paths: Iterable[str]) -> set[str]:
    """Return, for each set of shards among these, the file that exists while it is replaced.

    >>> markers(["d/a-00000-of-00002", "d/a-00001-of-00002", "d/b"])
    {'d/.a-of-00002.967e7d28.unfinished'}
    """
    sets = {os.path.split(_INDEX.sub("", path)) for path in paths if _INDEX.search(path)}
    return {
        os.path.join(folder, f".{name[:48]}.{zlib.crc32(os.fsencode(name)):08x}.unfinished")
        for folder, name in sets
    }


def _numbered(stem: str, count: int, suffix: str) -> list[str]:
    return [f"{stem}-{index:05d}-of-{count:05d}{suffix}" for index in range(count)]
