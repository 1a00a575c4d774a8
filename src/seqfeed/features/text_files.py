"""Small files, local or at a URL, that hold a vocabulary or a tokenizer."""

from __future__ import annotations

import os
from typing import TypeAlias

from seqfeed import _kernel
from seqfeed.storage import lines, publish
from seqfeed.storage.files import File, StorageOptions

Path: TypeAlias = str | os.PathLike[str]


def read_lines(
    path: Path, storage_options: StorageOptions, encoding: str | None = None
) -> list[bytes]:
    """Return a text file's lines, however it was saved, without any blank ones at its end."""
    found: list[bytes] = []
    for block in lines.read(File.at(path, storage_options), encoding=encoding):
        found += _kernel.unpack_strings(block.data, block.starts, block.ends)
    while found and not found[-1]:
        found.pop()
    return found


def write(path: Path, text: str, storage_options: StorageOptions) -> None:
    with publish.publishing(File.at(path, storage_options)) as stream:
        stream.write(text.encode())
