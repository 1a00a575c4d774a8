"""Small files that hold a vocabulary or a tokenizer."""

from __future__ import annotations

import codecs
import os
import re
from typing import TypeAlias

Path: TypeAlias = str | os.PathLike[str]


def read(path: Path) -> bytes:
    """Return a text file's bytes without a byte-order mark, UTF-16 being turned into UTF-8."""
    with open(path, "rb") as file:
        data = file.read()
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16").encode()
    return data.removeprefix(codecs.BOM_UTF8)


def lines(data: bytes) -> list[bytes]:
    """Return the lines, without any blank ones at the end."""
    data = data.rstrip(b"\r\n")
    return re.split(rb"\r?\n" if b"\n" in data else rb"\r", data) if data else []


def write(path: Path, text: str) -> None:
    with open(path, "wb") as file:
        file.write(text.encode())
