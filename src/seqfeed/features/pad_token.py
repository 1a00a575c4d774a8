"""Which token a model pads with. Its tokenizer.json often does not say."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from functools import partial
from typing import Any

from seqfeed.errors import DataError
from seqfeed.extras import require
from seqfeed.features import sources, text_files

#: What the token is called where nothing declares it.
USUAL_NAMES = ("[PAD]", "<pad>", "<|pad|>")


def declared(source: Any, revision: str | None) -> str | None:
    """Return the token that the files beside a tokenizer, or a transformers object, name.

    Raises ConnectionError if the Hub cannot be asked, and its answer is not cached.
    """
    if (find := beside(source, revision)) is None:
        return text_of(getattr(source, "pad_token", None))
    config = settings(find("tokenizer_config.json"))
    token = text_of(config.get("pad_token"))
    # As in transformers, the older file decides unless the config lists the added tokens itself.
    if token and "added_tokens_decoder" in config:
        return token
    return text_of(settings(find("special_tokens_map.json")).get("pad_token")) or token


def beside(source: Any, revision: str | None) -> Callable[[str], str | None] | None:
    """Return what finds a model's other files by name, if its tokenizer came from among them."""
    if isinstance(source, sources.Definition) or not isinstance(source, str | os.PathLike):
        return None
    path = os.path.expanduser(source)
    if sources.is_hub_name(source):
        return partial(_on_hub, path, revision)
    if os.path.isdir(path):
        return partial(_in_folder, path)
    if os.path.basename(path) in sources.FILES:
        return partial(_in_folder, os.path.dirname(path))
    return None


def stored(definition: str) -> str | None:
    """Return the token in the padding settings of a tokenizer.json."""
    if '"pad_token"' not in definition:  # Parsing a large one takes most of a second.
        return None
    return text_of((json.loads(definition).get("padding") or {}).get("pad_token"))


def storing(definition: str, token: str, token_id: int | None) -> str:
    """Return a tokenizer.json whose padding settings name this token."""
    document = json.loads(definition)
    usual = {"strategy": "BatchLongest", "direction": "Right", "pad_to_multiple_of": None}
    padding = document.get("padding") or usual | {"pad_type_id": 0}
    document["padding"] = padding | {"pad_token": token, "pad_id": token_id}
    return json.dumps(document, ensure_ascii=False)


def text_of(token: Any) -> str | None:
    token = token.get("content") if isinstance(token, dict) else token
    return token if isinstance(token, str) else None


def _in_folder(folder: str, name: str) -> str | None:
    path = os.path.join(folder, name)
    return path if os.path.exists(path) else None


def _on_hub(model: str, revision: str | None, name: str) -> str | None:
    hub = require("huggingface_hub", "text")
    try:
        return str(hub.hf_hub_download(model, name, revision=revision))
    except Exception as error:  # The classes differ from one version of the client to the next.
        if type(error).__name__ in ("EntryNotFoundError", "RemoteEntryNotFoundError"):
            return None
        if getattr(getattr(error.__cause__, "response", None), "status_code", None) == 404:
            return None  # A mirror says it without the Hub's own header.
        if hub.try_to_load_from_cache(model, name, revision=revision) is not None:
            return None  # The cache knows that there is no such file.
        raise ConnectionError(
            f"the special tokens or the template of {model!r} may stand in its {name}, which is "
            "not cached and could not be fetched. Load it once while online. For a Tokenizer "
            f"alone, you can also pass pad_token=. {error}"
        ) from error


def settings(path: str | None) -> dict[str, Any]:
    if path is None:
        return {}
    text = b"\n".join(text_files.read_lines(path, None))
    try:
        return {**json.loads(text)}
    except (ValueError, TypeError, RecursionError) as error:
        cause = f"this should be a JSON object, which may name the padding token: {error}"
        raise DataError(f"{cause}. Mend it, or pass pad_token=", path=path) from None
