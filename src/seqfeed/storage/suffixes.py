"""What the end of a file's name says about its content."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import repeat
from typing import NamedTuple

from seqfeed.storage import urls

_PACKINGS = {
    **dict.fromkeys(("gz", "gzip"), "gzip"),
    **dict.fromkeys(("z", "zz", "zlib"), "zlib"),
    **dict.fromkeys(("zst", "zstd"), "zstd"),
    **{name: name for name in ("bz2", "xz", "lz4")},
}
_ENDING = re.compile(rf"(?i)(?<=[^/])(?:\.([a-z]\w*))??(?:\.({'|'.join(_PACKINGS)}))?\Z")
_SHARD = re.compile(r"-\d+-of-\d+|@\d+|-\d+\Z")


class Suffixes(NamedTuple):
    kind: str | None  #: In lower case; "" if there is no such suffix, and None if it is no word.
    packing: str  #: The compression's name, or "none".


def of(path: str) -> Suffixes:
    """Return the suffixes of the base name, wherever its shard numbers stand.

    >>> of("logs/a.TSV-00000-of-00002.gz"), of("logs.gz-old/train@8")
    (Suffixes(kind='tsv', packing='gzip'), Suffixes(kind='', packing='none'))
    """
    name = _SHARD.sub("", urls.shown(path).rpartition("/")[2]).lower()
    if not (ending := _ENDING.search(name)):
        return Suffixes("", "none")
    kind = ending[1] or (None if "." in name[1 : ending.start()] else "")
    return Suffixes(kind, _PACKINGS.get(ending[2], "none"))


def is_packing(suffix: str) -> bool:
    return suffix.lower() in _PACKINGS


def any_packed(names: Iterable[str]) -> bool:
    ends = tuple(f".{suffix}" for suffix in _PACKINGS)
    return any(map(str.endswith, map(str.lower, names), repeat(ends)))


def split(path: str) -> tuple[str, str]:
    """Return what stands before the suffixes of format and compression, and those.

    >>> split("v1.2/clicks.tfrecord.gz")
    ('v1.2/clicks', '.tfrecord.gz')
    """
    cut = ending.start() if (ending := _ENDING.search(path)) else len(path)
    return path[:cut], path[cut:]
