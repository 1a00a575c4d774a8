"""Where a tokenizer comes from: a file, a folder, the Hugging Face Hub or a library object."""

from __future__ import annotations

import os
import re
from typing import Any

from seqfeed.extras import require
from seqfeed.features import text_files, wordpiece
from seqfeed.storage.files import StorageOptions

FILES = ("tokenizer.json", "vocab.txt")
_HUB_NAME = re.compile(r"(?!.*\.(?:json|txt)$)\w[\w.-]*(?:/\w[\w.-]*)?", re.ASCII)


class Definition(str):
    """The text of a tokenizer.json, as opposed to a name."""


def find_definition(
    source: Any, lowercase: bool | None, revision: str | None, storage_options: StorageOptions
) -> str:
    """Return the text of a tokenizer.json for whatever `Tokenizer` was given."""
    if isinstance(source, Definition):
        return str(source)
    if isinstance(source, str | os.PathLike):
        lines = text_files.read_lines(_locate(source, revision), storage_options)
        text = b"\n".join(lines).decode()
        if not re.match(r'\s*\{\s*"', text):
            tokens = [line.decode().rstrip(" \t") for line in lines]
            return wordpiece.definition(tokens, lowercase=lowercase)
    else:
        source = getattr(source, "backend_tokenizer", source)  # As the transformers library has.
        if not hasattr(source, "to_str"):
            raise TypeError(
                f"expected a name, a path or a tokenizers.Tokenizer, not {type(source).__name__}"
            )
        text = source.to_str()
    if lowercase is not None:
        raise ValueError("lowercase applies to a vocab.txt; a tokenizer.json has its own rules")
    return text


def is_hub_name(source: text_files.Path) -> bool:
    named = isinstance(source, str) and _HUB_NAME.fullmatch(source)
    return bool(named) and not os.path.exists(source)


def _locate(source: text_files.Path, revision: str | None) -> str:
    """Return the file that `source` means, fetching it if it is a name on the Hub."""
    path = os.path.expanduser(source)
    if os.path.isdir(path):
        for name in FILES:
            if os.path.exists(found := os.path.join(path, name)):
                return found
        raise FileNotFoundError(f"the folder {path!r} holds neither {' nor '.join(FILES)}")
    if not is_hub_name(source):
        return path
    hub = require("huggingface_hub", "text")
    failures = []
    for name in FILES:
        try:
            return str(hub.hf_hub_download(source, name, revision=revision))
        except Exception as error:  # The classes differ from one version of the client to the next.
            failures.append(error)
            if "EntryNotFound" not in type(error).__name__:
                break
    raise FileNotFoundError(
        f"{source!r} is no file or folder, and the Hugging Face Hub gave no tokenizer of that "
        f"name: {failures[0]}"
    ) from failures[0]
