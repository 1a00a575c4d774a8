"""A dataset for each element, and their elements in turns: interleave and flat_map."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from seqfeed import _kernel
from seqfeed.errors import StateError
from seqfeed.pipeline.engine import files_read
from seqfeed.pipeline.engine import state as saved
from seqfeed.pipeline.engine.chunks import Chunk, Feed, Marks, Position, State, Stream
from seqfeed.pipeline.engine.lazy_blocks import weave
from seqfeed.pipeline.engine.leaks import refuse_leak
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.scheduler import one_by_one
from seqfeed.pipeline.engine.seeds import Purpose
from seqfeed.pipeline.engine.stage import SourceDigest, Stage, Unary


@dataclass(frozen=True, eq=False)
class Interleave(Unary):
    """tf.data's order: finding a slot's dataset at its end uses up that slot's turn.

    Its state is [the source's state before the oldest open dataset, datasets opened so far, the
    slot whose turn it is, elements taken in that turn, and for each slot None or [its dataset's
    number, that dataset's digest, its state]].
    """

    name = "interleave"
    changes_elements = True
    opens_datasets = True
    replays = True
    open: Callable[[Any, Run], Stage]
    cycle_length: int
    block_length: int

    def arguments(self) -> dict[str, Any]:
        return {"cycle_length": self.cycle_length, "block_length": self.block_length}

    def identities(self) -> Iterator[SourceDigest]:
        # The source often lists paths, which may move. The open datasets are checked themselves.
        for identity in self.source.identities():
            yield identity if identity.is_file else identity._replace(content="")

    @property
    def batched(self) -> bool:
        return False

    def yields_batches(self, run: Run) -> bool:
        return self in run.session.opened_batches

    def indexed(self, by_value: bool) -> Stage:
        return self

    def stream(self, run: Run, state: State) -> Stream:
        return _Cycle(self, run, state).stream()


@dataclass(eq=False)
class _Opened:
    number: int
    stage: Stage
    before: Position  # The source's.
    run: Run
    begun: bool = False

    @cached_property
    def digest(self) -> str:
        # No state carries the seed of an unseeded `reshuffle=False` here, so its order is compared.
        fixed = (stage.draws for stage in self.stage.walk() if not stage.each_epoch)
        orders = [self.run.key(s, Purpose.PERMUTATION, False) for s in fixed if s and not s.given]
        return saved.digest([saved.recipe(self.stage), saved.data(self.stage), *orders], 8)


class _Cycle:
    opened: int
    turn: int
    taken: int

    def __init__(self, stage: Interleave, run: Run, state: State) -> None:
        self.stage, self.run = stage, run
        outer, self.opened, self.turn, self.taken, slots = state or (None, 0, 0, 0, [])
        if not (0 <= self.turn < stage.cycle_length and 0 <= self.taken <= stage.block_length):
            raise StateError("no pass of this interleave reaches the position that was saved")
        in_full = run.but(defer=False)
        self.elements = one_by_one(in_full.pull(stage.source, outer), in_full, outer)
        self.slots: list[tuple[_Opened, Feed] | None] = [None] * stage.cycle_length
        self.ended = False
        self._reopen({slot[0]: (i, *slot[1:]) for i, slot in enumerate(slots) if slot})

    def _reopen(self, wanted: dict[int, tuple[Any, ...]]) -> None:
        elements = (found for found in self.elements if not isinstance(found, Exception))
        for number in range(min(wanted, default=self.opened), self.opened):
            if (found := next(elements, None)) is None:
                raise StateError("the data ends before the position that was saved")
            if number in wanted:
                slot, digest, state = wanted[number]
                if self._open(slot, number, found[0], found[1], state).digest != digest:
                    raise StateError(
                        f"the dataset made for element {number} of interleave or flat_map has "
                        "other files, stages or seeds than when the state was saved"
                    )

    def _open(
        self, slot: int, number: int, element: Any, before: Position, state: State
    ) -> _Opened:
        branch, parent = (_kernel.draw(key, number) for key in (self.run.branch, self.run.parent))
        run = self.run.but(branch=branch, parent=parent)
        opened = _Opened(number, self.stage.open(element, run), before, run)
        files_read.note_files(file for stage in opened.stage.walk() for file in stage.files_read)
        if run.parted:
            refuse_leak(opened.stage, run.parted)
        self.slots[slot] = opened, Feed(run.pull(opened.stage, state), state)
        return opened

    def _begin(self, opened: _Opened) -> None:
        # If it has a flat_map of its own, only its first elements show whether it yields batches.
        if not opened.begun and opened.stage.yields_batches(opened.run):
            self.run.session.opened_batches.add(self.stage)
        opened.begun = True

    def _pass_turn(self) -> None:
        self.turn, self.taken = (self.turn + 1) % len(self.slots), 0

    def stream(self) -> Stream:
        while not self.ended or any(self.slots):
            self.run.check_halt()
            if self.taken == self.stage.block_length:
                self._pass_turn()
            if slot := self.slots[self.turn]:
                if slot[1].available():
                    self._begin(slot[0])
                    yield self._turns()
                elif failed := slot[1].pull():
                    yield failed
                else:
                    self.slots[self.turn] = None
                    self._pass_turn()
            elif self.ended:
                self._pass_turn()
            elif (found := next(self.elements, None)) is None:
                self.ended = True
            elif isinstance(found, Exception):
                yield Chunk.failed(found)
            else:
                self.opened += 1
                try:
                    self._open(self.turn, self.opened - 1, found[0], found[1], None)
                except Exception as error:
                    yield self.run.failure(error)

    def _turns(self) -> Chunk:
        """Take as many turns at once as need nothing to be opened, closed or read."""
        block, taken, cycle = self.stage.block_length, self.taken, len(self.slots)
        order, feeds, open_ended = [], [], True
        for i in range(self.turn, self.turn + cycle):
            if slot := self.slots[i % cycle]:
                order.append(i % cycle)
                feeds.append(slot[1])
            elif not self.ended:
                open_ended = False
                break
        # Counted from the start of the current turn, each slot runs dry at some element.
        width, stop = len(order), 2**62 if open_ended else len(order) * block
        for place, feed in enumerate(feeds):
            rounds, rest = divmod(feed.available() + (0 if place else taken), block)
            stop = min(stop, (rounds * width + place) * block + rest)
            if stop <= (place + 1) * block:
                break

        def counts(end: int) -> list[int]:
            rounds, rest = divmod(end, width * block)
            amounts = [rounds * block + min(block, max(0, rest - i * block)) for i in range(width)]
            return [amounts[0] - taken, *amounts[1:]]

        snapshot, opened = (
            [slot and (slot[0], slot[1].position) for slot in self.slots],
            self.opened,
        )
        pulled = [feed.pull(n) for feed, n in zip(feeds, counts(stop), strict=True) if n]
        chunks = [chunk for chunk in pulled if chunk]
        marks = [chunk.marks for chunk in chunks]

        def whose(end: int) -> tuple[int, int]:
            turn, within = divmod(end - 1, block)
            return order[turn % width], within + 1

        def at(count: int) -> State:
            moved = {
                i: m.at(n)
                for i, m, n in zip(order, marks, counts(taken + count), strict=False)
                if n
            }
            slots = [
                slot and [slot[0].number, slot[0].digest, moved[i] if i in moved else slot[1]()]
                for i, slot in enumerate(snapshot)
            ]
            oldest = min((slot[0] for slot in snapshot if slot), key=lambda each: each.number)
            return [oldest.before(), opened, *whose(taken + count), slots]

        self.turn, self.taken = whose(stop)
        woven = chunks[0].block
        if len(chunks) > 1:
            woven = weave(
                [chunk.block for chunk in chunks], np.arange(taken, stop) // block % width
            )
        return Chunk(woven, Marks.of(stop - taken, at))
