"""Elements that wait in a shuffle's buffer, in little more memory than their own."""

from __future__ import annotations

import math

import numpy as np

from seqfeed.arrays.blocks import Block
from seqfeed.arrays.offsets import Ints
from seqfeed.pipeline.engine.lazy_blocks import concat

_FEWEST_PARTS, _MOST_PARTS = 12, 64
_MOST_STORED = 1.3  # Rows in the blocks for each element that is still held.
_LITTLE_BYTES = 2 << 20  # So little is not worth dividing.


class Reservoir:
    """A list of elements that stay in the blocks in which they came.

    One block would have to be copied whole whenever elements leave. Of several, only the emptiest
    are, one or two at a time.
    """

    def __init__(self) -> None:
        self._blocks: list[Block] = []
        self._sizes: list[int] = []  # In bytes.
        # Element i is row `_rows[i]` of block `_owners[i]`.
        self._owners, self._rows = np.empty(0, np.uint8), np.empty(0, np.int64)
        self._new: list[Block] = []  # Their elements follow those.
        self._new_count = 0

    @property
    def portion(self) -> int:
        """How many elements to add or take at a time."""
        self._enter()
        little = _LITTLE_BYTES * len(self._rows) // max(1, sum(self._sizes))
        return max(1, little, len(self._rows) // self._parts)

    @property
    def _parts(self) -> int:
        """What is copied at a time is about this part of the whole.

        More parts take less memory, but each exchange goes over all the blocks and all the rows.
        """
        size = sum(self._sizes)
        affordable = min(math.isqrt(size >> 16), size // (24 * len(self._rows) + 1))
        return min(max(affordable, _FEWEST_PARTS), _MOST_PARTS)

    def add(self, block: Block, rows: Ints | None = None) -> None:
        """Append a block's elements, or those at some of its rows."""
        self._new.append(block if rows is None else block.take(rows).compact())
        self._new_count += len(self._new[-1])
        if self._new_count * self._parts > len(self._rows):
            self._enter()

    def take(self, indices: Ints) -> Block:
        """Return these elements, in a block that does not keep the others in memory."""
        self._enter()
        owners, rows = self._owners[indices], self._rows[indices]
        counts = np.bincount(owners)
        if len(used := np.flatnonzero(counts).tolist()) == 1:
            return self._blocks[used[0]].take(rows).compact()
        order = np.argsort(owners, kind="stable")
        rows, ends, places = rows[order], np.cumsum(counts).tolist(), np.empty_like(order)
        places[order] = np.arange(len(order))
        parts = [self._blocks[i].take(rows[ends[i] - counts[i] : ends[i]]) for i in used]
        return concat(parts).take(places)

    def keep(self, indices: Ints) -> None:
        """Hold only these elements from now on, in this order."""
        self._enter()
        self._owners, self._rows = self._owners[indices], self._rows[indices]
        while sum(stored := list(map(len, self._blocks))) > _MOST_STORED * len(indices):
            shares = np.bincount(self._owners, minlength=len(stored)) / stored
            emptiest = np.argsort(shares, kind="stable")[:2]
            # Blocks that outgrow the new ones would leave gaps in memory that nothing fills.
            held = shares[emptiest] @ np.array(self._sizes)[emptiest]
            fits = held <= max(_LITTLE_BYTES, sum(self._sizes) // self._parts)
            self._merge(emptiest if fits else emptiest[:1])

    def _enter(self) -> None:
        if self._new_count:
            block, count = concat(self._new), self._new_count
            self._owners = np.append(self._owners, np.full(count, len(self._blocks), np.uint8))
            self._rows = np.append(self._rows, np.arange(count))
            self._blocks.append(block)
            self._sizes.append(block.nbytes)
        self._new, self._new_count = [], 0
        if len(self._blocks) > 2 * self._parts:
            self._merge(np.argsort(self._sizes, kind="stable")[:2])

    def _merge(self, blocks: Ints) -> None:
        """Join what is held of these blocks; of all, if that is little."""
        little = sum(self._sizes) < 2 * _LITTLE_BYTES
        chosen = list(range(len(self._blocks))) if little else blocks.tolist()
        others = [i for i in range(len(self._blocks)) if i not in chosen]
        members = [np.flatnonzero(self._owners == i) for i in chosen]
        parts = [
            self._blocks[i].take(self._rows[m])
            for i, m in zip(chosen, members, strict=True)
            if len(m)
        ]
        numbers = np.full(len(self._blocks), len(others), np.uint8)
        numbers[others] = np.arange(len(others))
        self._owners, moved = numbers[self._owners], np.concatenate(members)
        self._rows[moved] = np.arange(len(moved))
        self._blocks, self._sizes = (
            [self._blocks[i] for i in others],
            [self._sizes[i] for i in others],
        )
        if parts:
            self._blocks.append(concat(parts).compact(most=1))
            self._sizes.append(self._blocks[-1].nbytes)
