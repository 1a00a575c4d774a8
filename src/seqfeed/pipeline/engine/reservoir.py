"""Elements that wait in a shuffle's buffer, in little more memory than their own."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

import numpy as np

from seqfeed import _kernel
from seqfeed.arrays.blocks import Block
from seqfeed.arrays.offsets import Ints, inverse
from seqfeed.pipeline.engine.lazy_blocks import concat
from seqfeed.pipeline.engine.record_heaps import RecordHeaps

_FEWEST_PARTS, _MOST_PARTS = 12, 64
_MOST_STORED = 1.3  # Rows in the blocks for each element that is still held.
_LITTLE_BYTES = 3 << 19  # So little is not worth dividing. It fits the memory of one read.
_GROWTH = 16  # New elements wait until they add one part in so many to the slots.
_ROW_BITS = 48  # An address is the number of a part, then so many bits for a row of it.


@dataclass(eq=False)
class _Part:
    block: Block
    slots: Ints  #: Where each row was put. Another element may have taken its place since.
    nbytes: int
    held: int


class Reservoir:
    """Slots for elements, which stay in the blocks in which they came.

    One block would have to be copied whole whenever elements leave. Of several, only the emptiest
    are, one or two at a time. Undecoded records lie apart, and a block has only their numbers.
    """

    def __init__(self, slots: int) -> None:
        self._parts: dict[int, _Part] = {}
        self._addresses = np.empty(0, np.int64)  # Of the element in each slot.
        self._new: list[Block] = []  # Their elements follow those.
        self._new_count = 0
        self._records = RecordHeaps(slots)

    @property
    def portion(self) -> int:
        """How many elements to exchange or take at a time."""
        self._enter()
        total = self._block_bytes + self._records.nbytes
        return max(1, len(self._addresses) * self._part_bytes // max(1, total))

    @property
    def most_at_once(self) -> int | None:
        """Records that lie apart are copied in and out, which is quick while they fit the cache."""
        return 2 * self.portion if self._records.nbytes else None

    @property
    def _block_bytes(self) -> int:
        return sum(part.nbytes for part in self._parts.values())

    @property
    def _wanted_parts(self) -> int:
        """More parts take less memory, but each exchange goes over all of them."""
        return min(max(math.isqrt(self._block_bytes >> 16), _FEWEST_PARTS), _MOST_PARTS)

    @property
    def _part_bytes(self) -> int:
        return max(_LITTLE_BYTES, self._block_bytes // self._wanted_parts)

    def add(self, block: Block, rows: Ints | None = None) -> None:
        """Give new slots to a block's elements, or to those at some of its rows."""
        chosen = block if rows is None else block.take(rows).compact()
        self._new.append(self._records.store(chosen))
        self._new_count += len(chosen)
        if self._new_count * _GROWTH > len(self._addresses):
            self._enter()

    def arrange(self, order: Ints) -> None:
        """Move the element of slot `order[i]` to slot i, for a permutation of all slots."""
        self._enter()
        self._addresses, moved = self._addresses[order], inverse(order)
        for part in self._parts.values():
            part.slots = moved[part.slots]

    def exchange(self, slots: Ints, block: Block) -> Block:
        """Put each element in its slot, one after another, and return those that they displace."""
        self._enter()
        first = self._begin_part(self._records.store(block), slots)
        leaving = self._remove(_kernel.exchange(self._addresses, slots, first))
        self._tidy()
        return leaving

    def take(self, slots: Ints) -> Block:
        """Return the elements in these slots. After that, nothing can be exchanged any more."""
        self._enter()
        return self._remove(self._addresses[slots])

    def _remove(self, addresses: Ints) -> Block:
        """The result does not keep the other elements in memory."""
        numbers, rows = (addresses >> _ROW_BITS).astype(np.uint8), addresses & (1 << _ROW_BITS) - 1
        order, counts = np.argsort(numbers, kind="stable"), np.bincount(numbers).tolist()
        rows, blocks = rows[order], []
        for number, end in enumerate(itertools.accumulate(counts)):
            if count := counts[number]:
                self._parts[number].held -= count
                blocks.append(self._parts[number].block.take(rows[end - count : end]))
        found = blocks[0].compact() if len(blocks) == 1 else concat(blocks).take(inverse(order))
        return self._records.withdraw(found)

    def _begin_part(self, block: Block, slots: Ints) -> int:
        """Return the address of its first row."""
        number = next(n for n in itertools.count() if n not in self._parts)
        self._parts[number] = _Part(block, slots, block.nbytes, len(block))
        return number << _ROW_BITS

    def _enter(self) -> None:
        if self._new_count:
            rows = np.arange(self._new_count)
            first = self._begin_part(concat(self._new), len(self._addresses) + rows)
            self._addresses = np.append(self._addresses, first + rows)
            self._tidy()
        self._new, self._new_count = [], 0

    def _tidy(self) -> None:
        parts = self._parts
        while sum(len(p.block) for p in parts.values()) > _MOST_STORED * len(self._addresses):
            emptiest = sorted(parts, key=lambda n: parts[n].held / len(parts[n].block))[:2]
            # Blocks that outgrow the new ones would leave gaps in memory that nothing fills.
            held = sum(parts[n].nbytes * parts[n].held / len(parts[n].block) for n in emptiest)
            self._merge(emptiest if held <= self._part_bytes else emptiest[:1])
        if len(parts) > 2 * self._wanted_parts:
            self._merge(sorted(parts, key=lambda n: parts[n].nbytes)[:2])

    def _merge(self, numbers: list[int]) -> None:
        """Join what is held of these parts; of all, if that is little."""
        blocks, slots = [], []
        for number in list(self._parts) if self._block_bytes < 2 * _LITTLE_BYTES else numbers:
            part = self._parts.pop(number)
            own = (number << _ROW_BITS) + np.arange(len(part.slots))
            if len(rows := np.flatnonzero(self._addresses[part.slots] == own)):
                blocks.append(part.block.take(rows))
                slots.append(part.slots[rows])
        if blocks:
            moved = np.concatenate(slots)
            first = self._begin_part(concat(blocks).compact(most=1), moved)
            self._addresses[moved] = first + np.arange(len(moved))
