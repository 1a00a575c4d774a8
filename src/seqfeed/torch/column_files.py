"""Columns as JSON, with their vocabularies."""

from __future__ import annotations

import dataclasses
import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

from seqfeed.errors import DataError
from seqfeed.features import Vocabulary, text_files
from seqfeed.storage.files import StorageOptions
from seqfeed.torch import columns as kinds
from seqfeed.torch.columns import Column, checked

_FORMAT, _VERSION = "seqfeed.columns", 1
_KINDS = {name: getattr(kinds, name) for name in kinds.__all__}


def save_columns(
    columns: Iterable[Column] | Mapping[str, Iterable[Column]],
    path: text_files.Path,
    *,
    storage_options: StorageOptions = None,
) -> None:
    """Write a list of columns, or a dict of such lists, as JSON. Each vocabulary is stored once."""
    vocabularies: dict[Vocabulary, int] = {}

    def describe(value: Any) -> Any:
        if isinstance(value, Vocabulary):
            return vocabularies.setdefault(value, len(vocabularies))
        if not dataclasses.is_dataclass(value):
            return value
        kind = type(value).__name__
        if _KINDS.get(kind) is not type(value):
            raise TypeError(f"only seqfeed's own columns can be saved, not a {kind}")
        names = [field.name for field in dataclasses.fields(value)]
        return {"kind": kind, **{name: describe(getattr(value, name)) for name in names}}

    described = _each_list(lambda group: [describe(c) for c in checked(group)], columns)
    document = {
        "format": _FORMAT,
        "version": _VERSION,
        "columns": described,
        "vocabularies": [vocabulary.to_dict() for vocabulary in vocabularies],
    }
    text_files.write(
        path, json.dumps(document, ensure_ascii=False, indent=1) + "\n", storage_options
    )


def load_columns(path: text_files.Path, *, storage_options: StorageOptions = None) -> Any:
    """Return the list or dict that `save_columns` wrote."""
    text = b"\n".join(text_files.read_lines(path, storage_options))
    try:
        return _parse(json.loads(text))
    except DataError as error:
        error.path = os.fspath(path)
        raise
    except (LookupError, TypeError, ValueError, OverflowError, RecursionError) as error:
        cause = f"these saved columns are cut short or damaged: {type(error).__name__}: {error}"
        raise DataError(cause, path=os.fspath(path)) from None


def _parse(document: Any) -> Any:
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise DataError("this is JSON, but was not written by save_columns")
    if document.get("version") != _VERSION:
        raise DataError(
            f"these columns have version {document.get('version')!r} of the format, and this "
            f"seqfeed reads version {_VERSION}. Upgrade seqfeed"
        )
    vocabularies = dict(enumerate(map(Vocabulary.from_dict, document["vocabularies"])))

    def build(described: Any) -> Any:
        fields = dict(described)
        if "source" in fields:
            fields["source"] = build(fields["source"])
        if "vocabulary" in fields:
            fields["vocabulary"] = vocabularies[fields["vocabulary"]]
        return _KINDS[fields.pop("kind")](**fields)

    return _each_list(lambda group: list(checked(map(build, group))), document["columns"])


def _each_list(function: Any, groups: Any) -> Any:
    if isinstance(groups, Mapping):
        return {name: function(group) for name, group in groups.items()}
    return function(groups)
