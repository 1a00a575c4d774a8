"""Which names in a folder of data are not data."""

from __future__ import annotations

import os
import re
from collections.abc import Collection

_SIDE_FILE = re.compile(
    r"""(?isx) [._].* | ~\$.* | .*~ | .*_\$folder\$ | thumbs\.db | desktop\.ini
    | .*\.(crc|tfindex|idx|index|md5|sha1|sha256|sha512|bak|orig)
    | (md5|sha\d+)sums(\.txt)? | .*:zone\.identifier"""
)
# Each of these could be one of many files of its kind, as a README.md is in a corpus of Markdown.
_DOCUMENT = re.compile(
    r"""(?isx) (readme|licen[cs]e|notice|citation)(\.(md|txt|rst|html|cff))?
    | (dataset_infos?|features|metadata|state)\.json | .*\.labels\.txt"""
)
_UNFINISHED = re.compile(r"(?i)\.(crdownload|gstmp|_copying_|[a-z]\w*\.(part|partial|tmp))\Z")


def data_among(names: Collection[str]) -> list[str]:
    """Return the names without markers, checksums, indexes, backups and descriptions.

    >>> data_among(["a.csv", "a.csv.crc", "README.md", "_SUCCESS"])
    ['a.csv']
    >>> data_among(["a.md", "README.md"])
    ['a.md', 'README.md']
    """
    names = [name for name in names if not _SIDE_FILE.fullmatch(name)]
    if documents := set(filter(_DOCUMENT.fullmatch, names)):
        kinds = {os.path.splitext(name)[1] for name in names if name not in documents} - {""}
        return [n for n in names if n not in documents or os.path.splitext(n)[1] in kinds]
    return list(names)


def is_unfinished(name: str) -> bool:
    """Tell whether a file is still being copied or downloaded, or was when that was stopped."""
    return _UNFINISHED.search(name) is not None


def is_partition(folder: str) -> bool:
    """Tell whether a folder's name is of the form `key=value`."""
    return "=" in folder[1:] and not folder.startswith(".")


def is_side_folder(name: str) -> bool:
    """Tell whether a folder is a tool's own, as Spark's `_temporary` is."""
    return name.startswith((".", "_", "lost+found")) and not is_partition(name)
