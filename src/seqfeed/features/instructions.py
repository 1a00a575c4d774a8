"""Prompts with their completions, and conversations, as ids of which only answers are labelled."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from seqfeed.arguments import hint
from seqfeed.arrays import Ragged, Strings
from seqfeed.arrays.offsets import Ints
from seqfeed.errors import DataError, SchemaError
from seqfeed.features import chat_template, pad_token
from seqfeed.features.tokenizer import Tokenizer
from seqfeed.pipeline.stages.sample import IGNORED_LABEL

_SPECIAL_TOKENS = [f"{kind}_token" for kind in ("bos", "eos", "unk", "sep", "pad", "cls", "mask")]


class Instructions:
    """For `map` on rows: replaces a prompt and its completion by `ids` and `ids_labels`.

    The two texts are tokenized as one, with nothing between them, and the end token follows.
    Labels are -100 on the prompt. A token that holds some of both counts as the completion's.

    Args:
        model: A `Tokenizer`, or what one is made from, such as a name on the Hub.
        prompt, completion: The columns.
        end_token: By default, the one that the model's files name.

    >>> tokenizer = Tokenizer.train(["say a", "say a"])
    >>> Instructions(tokenizer)({"prompt": "say", "completion": " a"})["ids_labels"]
    array([-100, -100, ..., 3])
    """

    def __init__(
        self,
        model: Any,
        *,
        prompt: str = "prompt",
        completion: str = "completion",
        end_token: str | None = None,
        revision: str | None = None,
    ) -> None:
        self.tokenizer = _tokenizer(model, revision)
        self.prompt, self.completion = prompt, completion
        token = end_token or _special_tokens(model, revision).get("eos_token")
        end = self.tokenizer.token_to_id(token) if token else self.tokenizer.end_id
        if end is None and not token:
            end = _settings(model, revision, "config.json").get("eos_token_id")
        if not isinstance(end, int):
            raise ValueError(
                f"this tokenizer has no token {token!r}"
                if token
                else "the model names no single token that ends a text. Pass end_token="
            )
        self.end_id = end

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        prompt, completion = (_text(row, name) for name in (self.prompt, self.completion))
        ids, asked = self.tokenizer([prompt + completion, prompt])
        if len(ids) and ids[-1] in (self.end_id, self.tokenizer.end_id):
            ids = ids[:-1]
        labels = np.append(ids, self.end_id)
        labels[: _shared(ids, asked)] = IGNORED_LABEL
        rest = {name: row[name] for name in row if name not in (self.prompt, self.completion)}
        return rest | {"ids": np.append(ids, self.end_id), "ids_labels": labels}


class Chat:
    """For `map` on rows: replaces a list of messages by `ids` and `ids_labels`.

    The ids are those of the text that the model's chat template gives. Labels are -100 except on
    the assistant's messages, each with the token that ends its turn.

    Args:
        model: A `Tokenizer`, or what one is made from, such as a name on the Hub.
        messages: The column. Each message has a `role`, and as a rule a `content`.
        template: Jinja text, in place of the model's own.
        variables: Further values for the template, such as `tools`. A column `tools` comes first.
    """

    def __init__(
        self,
        model: Any,
        *,
        messages: str = "messages",
        template: str | None = None,
        variables: Mapping[str, Any] | None = None,
        revision: str | None = None,
    ) -> None:
        self.tokenizer, self.messages = _tokenizer(model, revision), messages
        self.template = template or _own_template(model, revision)
        self.variables = _special_tokens(model, revision) | dict(variables or {})
        chat_template.compiled(self.template)  # A mistake in it shows now.

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        messages = _records(_column(row, self.messages))
        if not isinstance(messages, list) or not all(
            isinstance(message, dict) and "role" in message for message in messages
        ):
            raise SchemaError(
                f"{self.messages!r} should be one conversation: a list of messages, each with a "
                f"'role' and a 'content'. Map Chat before batching. Found {messages!r:.200}"
            )
        tools = {"tools": _records(row["tools"])} if "tools" in row else {}
        text, spans = chat_template.render(self.template, messages, self.variables | tools)
        if not spans:
            roles = sorted({str(message["role"]) for message in messages})
            raise DataError(
                f"a conversation has nothing to learn from: its roles are {roles}, without "
                "'assistant'. Rename the role, or filter such rows out"
            )
        beginnings = [text[:place] for span in spans for place in span]
        ids, *heads = self.tokenizer([text, *beginnings], special_tokens=False)
        labels = np.full_like(ids, IGNORED_LABEL)
        for before, through in zip(heads[::2], heads[1::2], strict=True):
            answer = slice(_shared(ids, before), _shared(ids, through))
            labels[answer] = ids[answer]
        rest = {name: row[name] for name in row if name not in (self.messages, "tools")}
        return rest | {"ids": ids, "ids_labels": labels}


def _shared(ids: Ints, head: Ints) -> int:
    """Return how many first ids of a text are also those of its beginning."""
    count = min(len(ids), len(head))
    return int(np.append(ids[:count] != head[:count], True).argmax())


def _column(row: dict[str, Any], name: str) -> Any:
    if not isinstance(row, dict):
        raise SchemaError(f"a row should be a dict with {name!r}, not a {type(row).__name__}")
    if name not in row:
        raise SchemaError(f"there is no column {name!r}. {hint(name, row)}")
    return row[name]


def _text(row: dict[str, Any], name: str) -> str:
    if not isinstance(text := _records(_column(row, name)), str):
        raise SchemaError(
            f"{name!r} should be one text, not {text!r:.200}. Map Instructions before batching, "
            "and use Chat for messages"
        )
    return text


def _records(column: Any) -> Any:
    """Return a row's value as JSON has it. Tables give a list of objects as a dict of lists."""
    value = _plain(column)
    return _transposed(value) if isinstance(column, dict) else value


def _transposed(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if any(isinstance(value.get(name), dict) for name in ("arguments", "parameters")):
        raise SchemaError(
            "a table gives the arguments of all tools the same fields, so their text would "
            "change. Read the conversations with read_lines(path).map(json.loads)"
        )
    fields = {name: _transposed(field) for name, field in value.items()}
    if not all(isinstance(field, list) for field in fields.values()):
        return fields
    rows = zip(*fields.values(), strict=True)
    return [_transposed(dict(zip(fields, row, strict=True))) for row in rows]


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic | Ragged | Strings):
        value = value.tolist()
    if isinstance(value, dict):
        return {name: _plain(field) for name, field in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    try:
        return value.decode() if isinstance(value, bytes) else value
    except UnicodeDecodeError as error:
        raise DataError(f"the text {value!r:.80} is not valid UTF-8: {error}") from None


def _tokenizer(model: Any, revision: str | None) -> Tokenizer:
    if not isinstance(model, Tokenizer):
        return Tokenizer(model, revision=revision)
    if model.max_length is not None:
        raise ValueError(
            "a tokenizer with max_length would hide where an answer begins. Give max_length to "
            "padded_batch or pack instead, which cut ids and labels alike"
        )
    return model


def _settings(model: Any, revision: str | None, name: str) -> dict[str, Any]:
    find = pad_token.beside(model, revision)
    return pad_token.settings(find(name)) if find else {}


def _special_tokens(model: Any, revision: str | None) -> dict[str, Any]:
    config = _settings(model, revision, "tokenizer_config.json")
    if "added_tokens_decoder" not in config:  # Then the older file decides, as in transformers.
        config |= _settings(model, revision, "special_tokens_map.json")
    found = {name: config.get(name, getattr(model, name, None)) for name in _SPECIAL_TOKENS}
    return {name: text for name, token in found.items() if (text := pad_token.text_of(token))}


def _own_template(model: Any, revision: str | None) -> str:
    find = pad_token.beside(model, revision)
    if find and (path := find("chat_template.jinja")):
        return Path(path).read_text("utf-8-sig")
    config = _settings(model, revision, "tokenizer_config.json")
    found = config.get("chat_template", getattr(model, "chat_template", None))
    if isinstance(found, list):
        found = {each["name"]: each["template"] for each in found}
    if not isinstance(found := found.get("default") if isinstance(found, dict) else found, str):
        raise ValueError(
            "this model has no chat template. Pass template=, or use Instructions for a prompt "
            "and its completion"
        )
    return found
