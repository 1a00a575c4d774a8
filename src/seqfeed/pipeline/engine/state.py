"""Saved positions, and whether one belongs to a pipeline. docs/formats.md has the layout."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import Any

from seqfeed.errors import StateError, printable
from seqfeed.pipeline.engine.stage import Stage
from seqfeed.storage import digests

VERSION = 2
FIELDS = ("version", "recipe", "data", "epoch", "seeds", "entropy", "position", "finished")

_LONGEST_ARGUMENT, _LONGEST_RECIPE = 48, 2000


def digest(value: Any, length: int = 16) -> str:
    return digests.of(json.dumps(value, sort_keys=True).encode(), length)


def _described(
    stage: Stage, replays: bool = False, by_value: bool = False, counted: bool = False
) -> Iterator[tuple[Stage, dict[str, Any]]]:
    """Yield each stage after its inputs, with what a state must agree on.

    The flags say what the later stages do. After `distribute`, a stage that replays counts steps,
    so its position fits one world size. One that goes by a rank's own values fits only that rank.
    Where elements are `counted` after a choice by value, it fits only the same vocabularies.
    """
    # A stage that joins a window of elements checks for itself that they are the same.
    counts = counted or (stage.by_value and (replays or (stage.replays and not stage.joins)))
    for source in stage.inputs:
        yield from _described(source, replays or stage.replays, by_value or stage.by_value, counts)
    arguments = stage.arguments()
    if stage.rule and stage.rule.by_content:
        arguments = arguments | {"by": "content"}
    if counted and (lookups := stage.lookups()):
        arguments = arguments | {"vocabulary": digest(lookups, 8)}
    if stage.share and (replays or by_value):
        rank, world_size = stage.share
        arguments = ({"rank": rank} if by_value else {}) | {"world_size": world_size}
    yield stage, arguments


def final_share(stage: Stage) -> Stage | None:
    """Return the stage that divides among ranks, if it leaves no trace in later stages' states."""
    while stage.transparent:
        stage = stage.inputs[0]
    return stage if stage.share else None


def _named(stage: Stage) -> list[tuple[Stage, dict[str, Any]]]:
    # A job that is resumed in a single process may well have no `distribute` at all.
    unnamed = final_share(stage)
    return [found for found in _described(stage) if found[0].name and found[0] is not unnamed]


def recipe(stage: Stage, without: str = "") -> list[str]:
    """Return a short text for each stage that has an effect on the elements or their order."""
    texts, room = [], _LONGEST_RECIPE
    for each, arguments in _named(stage):
        shown = {name: repr(value) for name, value in arguments.items() if name != without}
        given = (
            f"{k}={v if len(v) <= _LONGEST_ARGUMENT else '#' + digest(v, 8)}"
            for k, v in shown.items()
        )
        texts.append(f"{each.name}({', '.join(given)})")
    for count, text in enumerate(texts):
        if (room := room - len(text) - 4) < 0:
            return [*texts[:count], f"{len(texts) - count} more stages #{digest(texts[count:], 8)}"]
    return texts


def data(stage: Stage) -> dict[str, Any]:
    """Return what identifies the recipe's files and arrays, wherever they lie."""
    identities = list(stage.identities())
    return {
        "files": sum(identity.is_file for identity in identities),
        "bytes": sum(identity.size for identity in identities if identity.is_file),
        "sizes": digest([identity.size for identity in identities]),
        "content": digest([identity.content for identity in identities]),
    }


def sealed(fields: dict[str, Any]) -> dict[str, Any]:
    """Return a state that shares nothing with `fields`, with its checksum."""
    state: dict[str, Any] = json.loads(json.dumps({"version": VERSION, **fields}))
    state["check"] = digest(state)
    return state


def _is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value < 2**63


def _well_formed(state: Mapping[str, Any], own_data: dict[str, Any]) -> bool:
    return (
        isinstance(state["recipe"], list | tuple)
        and isinstance(state["data"], Mapping)
        and state["data"].keys() == own_data.keys()
        and isinstance(state["seeds"], list | tuple)
        and all(map(_is_count, [state["epoch"], *state["seeds"]]))
        and (state["entropy"] is None or _is_count(state["entropy"]))
        and isinstance(state["finished"], bool)
    )


def _says_less(theirs: Any, ours: str) -> bool:
    """Version 1 left out the rank or the world size before some stages whose position needs it."""
    name, _, arguments = str(theirs).partition("(")
    return name == "distribute" and ours.startswith(name) and ours.endswith(arguments)


def _lacks_vocabularies(state: Any) -> bool:
    """Version 1 did not compare them. A pass that goes on from it does, and keeps the number."""
    return state["version"] == 1 and not any("vocabulary=" in str(x) for x in state["recipe"])


def accept(state: Any, stage: Stage) -> None:
    """Raise a `StateError` that names the first difference, if there is one.

    Where the state's split did not go by content, this one and its other parts stop doing so.
    Otherwise the rest of the run would be validated on records that it was trained on.
    """
    own_data = data(stage)
    _check_intact(state, own_data)
    pairs = zip(_named(stage), state["recipe"], strict=False)
    others = [each.rule for (each, _), text in pairs if "by='content'" not in str(text)]
    changed = [rule for rule in others if rule and rule.by_content]
    for rule in changed:
        rule.by_content = False
    try:
        _compare(state, recipe(stage, without="vocabulary" * _lacks_vocabularies(state)), own_data)
    except StateError:
        for rule in changed:
            rule.by_content = True
        raise


def _check_intact(state: Any, own_data: dict[str, Any]) -> None:
    if not isinstance(state, Mapping) or "version" not in state:
        raise StateError("this is not the state of a seqfeed iterator")
    if state["version"] not in range(1, VERSION + 1):
        raise StateError(
            f"the state has version {state['version']!r}; this seqfeed reads up to {VERSION}"
        )
    try:
        intact = state["check"] == digest({name: state[name] for name in FIELDS})
    except (KeyError, TypeError, ValueError, RecursionError):
        intact = False
    if not intact or not _well_formed(state, own_data):
        raise StateError("the state is damaged or has been edited")


def _compare(state: Mapping[str, Any], own_recipe: list[str], own_data: dict[str, Any]) -> None:
    for theirs, ours in zip_longest(state["recipe"], own_recipe, fillvalue="no further stage"):
        if theirs != ours and not (state["version"] == 1 and _says_less(theirs, ours)):
            raise StateError(
                f"the recipe differs: the state has the stage {printable(str(theirs))} where this "
                f"pipeline has {ours}"
            )
    then, now = state["data"], own_data
    if then["files"] != now["files"]:
        raise StateError(
            f"the file count differs: the state has {then['files']} files, not {now['files']}"
        )
    what = "files" if now["files"] else "arrays"
    if then["sizes"] != now["sizes"]:
        total = f" ({then['bytes']} bytes then, {now['bytes']} now)" * (
            then["bytes"] != now["bytes"]
        )
        raise StateError(f"the sizes of the {what}, or their order, differ from the state's{total}")
    if then["content"] != now["content"]:
        raise StateError(f"the content of the {what}, or their order, differs from the state's")
