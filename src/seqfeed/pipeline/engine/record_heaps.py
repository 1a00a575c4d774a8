"""Moving a block's undecoded records to memory in which each can be freed alone, and back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from seqfeed import _kernel
from seqfeed.arrays.blocks import Block, Loaded, Records
from seqfeed.arrays.offsets import Ints
from seqfeed.pipeline.engine.lazy_blocks import Chain, Deferred, Grouped, Refs, Zipped

# Below these sizes, of an element and of all, it is cheaper to copy whole blocks now and then.
_SMALLEST_ELEMENT, _SMALLEST_TOTAL = 128, 4 << 20


class RecordHeaps:
    """Holds the records of about `count` elements, if the first block shows that to pay."""

    def __init__(self, count: int) -> None:
        self._least = max(_SMALLEST_ELEMENT, _SMALLEST_TOTAL / count)
        self._pays: bool | None = None
        self._heaps: dict[int, _Heap] = {}  # By the number of columns in the records' origins.

    @property
    def nbytes(self) -> int:
        return sum(heap.kernel.nbytes for heap in self._heaps.values())

    def store(self, block: Block) -> Block:
        """Return a block that has numbers in place of records. It can be cut and joined."""
        if self._pays is None and len(block):
            self._pays = block.nbytes >= self._least * len(block)
        return _with_leaves(block, self._store) if self._pays else block

    def withdraw(self, block: Block) -> Block:
        """Return such a block with its records, which are then gone from here."""
        return _with_leaves(block, _withdraw) if self._heaps else block

    def _store(self, block: Block) -> Block:
        if not isinstance(block, Records):
            return block
        labels = np.empty((0, 0), np.int64) if block.origins is None else block.origins.T
        if len(labels) not in self._heaps:
            self._heaps[len(labels)] = _Heap(len(labels))
        heap = self._heaps[len(labels)]
        return Refs(heap, heap.kernel.add(block.pieces, labels.ravel()))


class _Heap:
    element_bytes, fragile = 8, False

    def __init__(self, width: int) -> None:
        self.kernel, self._width = _kernel.RecordHeap(width), width

    def load(self, numbers: Ints) -> Loaded:
        (data, offsets), labels = self.kernel.remove(numbers)
        origins = labels.reshape(self._width, -1).T if self._width else None
        return Loaded(Records(data, offsets[:-1], offsets[1:], origins))


def _withdraw(block: Block) -> Block:
    stored = isinstance(block, Refs) and isinstance(block.store, _Heap)
    return block.load().block if stored else block


def _with_leaves(block: Block, change: Callable[[Block], Block]) -> Block:
    if isinstance(block, Deferred | Grouped):
        return replace(block, inner=_with_leaves(block.inner, change))
    if isinstance(block, Zipped | Chain):
        return replace(block, parts=[_with_leaves(part, change) for part in block.parts])
    return change(block)
