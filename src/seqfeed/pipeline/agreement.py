"""Checking that the ranks of a PyTorch process group divide one and the same sequence of batches.

Collectives would hang if only one rank iterates, so the ranks meet in the group's key-value store
and wait only briefly. The first to come leaves its claim there, and the others compare theirs. A
claim that finds no answer stays until its pass ends, for ranks that are merely late.
"""

from __future__ import annotations

import json
import os
import sys
import time
import weakref
from collections.abc import Iterator
from contextlib import suppress
from itertools import zip_longest
from types import FrameType
from typing import Any

from seqfeed.errors import printable
from seqfeed.pipeline.engine import state as saved
from seqfeed.pipeline.engine.chunks import State
from seqfeed.pipeline.engine.stage import Stage
from seqfeed.pipeline.stages.distribute import require_equal_steps

PATIENCE = 5.0  #: Seconds for which a rank waits for the others.

_MEETING = "seqfeed/meeting"
_ADVICE = (
    "Each rank takes its share of one sequence of batches, so all need the same files, recipe, "
    "seeds and epoch. A rank that reads shards of its own, or reads alone, needs no distribute(), "
    "and rank=0, world_size=1 for a Loader."
)

_described: weakref.WeakKeyDictionary[Stage, dict[str, Any]] = weakref.WeakKeyDictionary()
_inherited: Any = None  # A forked child is no rank, and shares its parent's connection.
_joined = b""  # The latest meeting that this rank has been to.


class Claim:
    """What a rank has left in the store, if anything."""

    def __init__(self, store: Any = None, meeting: bytes = b"") -> None:
        self._store, self._meeting, self._process = store, meeting, os.getpid()

    def __bool__(self) -> bool:
        return self._store is not None

    def close(self) -> None:
        store, self._store = self._store, None
        if store is not None and self._process == os.getpid():
            with suppress(RuntimeError):
                store.compare_set(_MEETING, self._meeting, b"")


def check(stage: Stage, epoch: int, position: State = None) -> Claim:
    """Raise a `ValueError` that says how, if the ranks that divide this pass disagree about it.

    `position` is where the pass began. Close the result when the pass ends.
    """
    group = _group()
    if group is None or group.group.WORLD is _inherited or (size := group.get_world_size()) == 1:
        return Claim()
    shares = [each for each in stage.walk() if each.share and each.share[1] == size]
    if not shares:
        return Claim()
    claim = {
        "rank": group.get_rank(),
        "id": os.urandom(8).hex(),
        "sources": list(map(_describe, shares)),
        "undivided": [saved.digest(_identity(each)) for each in _undivided(stage)],
        "epoch": epoch,
        # The stages after `distribute` may have another state on each rank.
        "position": saved.digest(position if saved.final_share(stage) else position is None),
    }
    try:
        left, problem = _meet(group._get_default_store(), claim, size)
    except RuntimeError:  # The store has gone with the process that held it.
        return Claim()
    if problem:
        left.close()
        raise ValueError(f"{problem}. {_ADVICE}")
    return left


def check_user(stage: Stage, caller: FrameType, by_position: bool) -> None:
    """Refuse a framework that takes a bare dataset, if it would hang or repeat records or order."""
    module = caller.f_globals.get("__name__", "")
    if by_position and module.startswith("torch.utils.data."):
        wrong = any(each.draws and each.each_epoch for each in stage.walk())
        harm = "a DataLoader would give it the same order and draws in every epoch"
    elif module.startswith(("lightning.", "pytorch_lightning.", "lightning_fabric.")):
        ranks = group.get_world_size() if (group := _group()) else 1
        if ranks > 1:
            require_equal_steps(stage)
        wrong = ranks > 1 and not any(each.share for each in stage.walk())
        harm = "every rank would get all of its records"
    else:
        return
    if wrong:
        raise TypeError(f"pass this dataset as seqfeed.torch.Loader(dataset): as it is, {harm}")


def _group() -> Any:
    group = sys.modules.get("torch.distributed.distributed_c10d")
    return group if group and group.is_initialized() else None


def _describe(stage: Stage) -> dict[str, Any]:
    """Return what the ranks must agree on, of a stage that divides among them."""
    return _identity(stage.inputs[0]) | {"remainder": stage.settings().get("remainder")}


def _identity(stage: Stage) -> dict[str, Any]:
    if stage not in _described:
        _described[stage] = {"recipe": saved.recipe(stage), "data": saved.data(stage)}
    return _described[stage]


def _undivided(stage: Stage) -> Iterator[Stage]:
    """Yield the finite datasets of files that are joined to a rank's share without being divided.

    Where a stage chooses by value, its function may be choosing for this rank.
    """
    for union in stage.walk():
        if union.picks and len(union.inputs) > 1 and any(each.share for each in union.walk()):
            for source in union.inputs:
                stages = list(source.walk())
                own = any(each.share or (each.inputs and each.by_value) for each in stages)
                if not (own or source.endless) and any(each.files_read for each in stages):
                    yield source


def _meet(store: Any, claim: dict[str, Any], size: int) -> tuple[Claim, str]:
    """Return what stays in the store, and the first difference that any rank has found."""
    global _joined
    own = json.dumps(claim).encode()
    meeting = store.compare_set(_MEETING, b"", own)
    if meeting == _joined:  # Some rank never came to that one.
        meeting = store.compare_set(_MEETING, meeting, own) or own
    first = json.loads(meeting)
    count, verdict, done = (f"seqfeed/{first['id']}/{key}" for key in ("count", "verdict", "done"))
    unanswered = f"seqfeed/unanswered/{saved.digest(claim['sources'])}"
    late = first["sources"] != claim["sources"] and store.check([unanswered])
    if late and int(store.get(unanswered)) != claim["rank"]:
        store.delete_key(unanswered)
        return Claim(), ""  # The other rank has read this too, and gone on to something else.
    _joined = meeting
    if problem := _difference(first, claim):
        store.compare_set(verdict, b"", problem.encode())
    if store.add(count, 1) == size:
        store.compare_set(_MEETING, meeting, b"")
        store.set(done, b"1")
    deadline, pause = time.monotonic() + PATIENCE, 0.001
    while not (met := store.check([done])) and time.monotonic() < deadline:
        time.sleep(pause)
        pause = min(2 * pause, 0.05)
    if not met:
        store.set(unanswered, str(claim["rank"]))
    if not problem and store.check([verdict]):
        problem = store.get(verdict).decode()
    return Claim() if met else Claim(store, meeting), problem


def _difference(one: dict[str, Any], other: dict[str, Any]) -> str:
    one, other = sorted([one, other], key=lambda claim: claim["rank"])

    def told(topic: str, first: str, second: str) -> str:
        sides = f"rank {one['rank']} has {first}, but rank {other['rank']} has {second}"
        return printable(f"the ranks disagree about {topic}: {sides}")

    if len(one["sources"]) != len(other["sources"]):
        return told("the recipe", *(f"{len(c['sources'])} distribute stages" for c in (one, other)))
    for a, b in zip(one["sources"], other["sources"], strict=True):
        if a["data"] != b["data"]:
            topic = "the files or their order" if a["data"]["files"] else "the data"
            return told(topic, _summary(a["data"]), _summary(b["data"]))
        for x, y in zip_longest(a["recipe"], b["recipe"], fillvalue="no further stage"):
            if x != y:
                return told("the recipe or a seed", x, y)
        if a["remainder"] != b["remainder"]:
            return told("the recipe", *(f"remainder={c['remainder']!r}" for c in (a, b)))
    if one["rank"] != other["rank"] and set(one["undivided"]) & set(other["undivided"]):
        return (
            f"ranks {one['rank']} and {other['rank']} would both get all records of a dataset that "
            "is joined to a distributed one. Call distribute() after concatenate() or mix()"
        )
    if one["epoch"] != other["epoch"]:
        return told("the epoch", f"epoch {one['epoch']}", f"epoch {other['epoch']}")
    if one["position"] != other["position"]:
        return told("where the epoch resumes", "one position", "another; load one state on all")
    return ""


def _summary(data: dict[str, Any]) -> str:
    what = f"{data['files']} files of {data['bytes']} bytes" if data["files"] else "arrays"
    return f"{what} with the checksum {saved.digest(data, 8)}"


def _after_fork() -> None:
    global _inherited
    _inherited = group.group.WORLD if (group := _group()) else None


os.register_at_fork(after_in_child=_after_fork)
