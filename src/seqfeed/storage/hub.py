"""Repositories on the Hugging Face Hub, which are read at one commit."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from seqfeed.storage.files import File

_ROOT = re.compile(
    r"(?!buckets/)((?:(dataset|space|model)s/)?([^/@]+/[^/@]+))"
    r"(?:@(refs/(?:pr|convert)/[\w.-]+|[^/]+))?(?=/|$)"
)
_COMMIT = re.compile(r"[0-9a-f]{40}")


def is_pinned(location: str) -> bool:
    """Tell whether a location names a commit, so that what is there can never change."""
    return bool((root := _ROOT.match(location)) and _COMMIT.fullmatch(root[4] or ""))


def without_revision(location: str) -> str:
    """
    >>> without_revision("datasets/ann/clicks@refs/convert/parquet/a@2")
    'datasets/ann/clicks/a@2'
    """
    return root[1] + location[root.end() :] if (root := _ROOT.match(location)) else location


def respelled(location: str, like: str) -> str:
    """Return a location with the repository and revision of another."""
    root, other = _ROOT.match(location), _ROOT.match(like)
    return other[0] + location[root.end() :] if root and other else location


def pinned(patterns: list[File]) -> list[File]:
    """Return the patterns with each branch or tag replaced by the commit that it is at now."""
    commits: dict[str, str] = {}

    def pin(file: File) -> File:
        root = _ROOT.match(file.location) if file.store and file.store.is_hub else None
        if not (file.store and root) or is_pinned(file.location):
            return file
        if root[0] not in commits:
            ask = partial(_commit, root)
            commits[root[0]] = file.store.retrying(
                ask, file.location, file.path, "looking it up", patient=False
            )
        return replace(file, location=f"{root[1]}@{commits[root[0]]}{file.location[root.end() :]}")

    return list(map(pin, patterns))


def _commit(root: re.Match[str], filesystem: Any) -> str:
    from urllib.parse import unquote

    from huggingface_hub import HfApi

    api = HfApi(endpoint=filesystem.endpoint, token=filesystem.token)
    revision = root[4] and unquote(root[4])
    return str(api.repo_info(root[3], repo_type=root[2], revision=revision, timeout=30).sha)
