"""Finding the element at fault when a function of a whole block fails."""

from __future__ import annotations

from collections.abc import Callable

from seqfeed.arrays.blocks import Items, Loaded, LoadedBlock, join_loaded


def whole_blocks(function: Callable[[LoadedBlock], LoadedBlock], block: LoadedBlock) -> Loaded:
    """Call a function that raises if any element fails, and narrow a failure down to the first."""
    try:
        return Loaded(function(block))
    except Exception as error:
        if len(block) == 1:
            return Loaded(Items([]), error)
        original = error
    done: list[LoadedBlock] = []
    start, stop = 0, len(block)
    while stop - start > 1:
        middle = (start + stop) // 2
        try:
            done.append(function(block.slice(start, middle)))
            start = middle
        except Exception:
            stop = middle
    try:
        done.append(function(block.slice(start, stop)))
    except Exception as error:
        return Loaded(join_loaded(done), error)
    # No single element is at fault, but the failure must not go unreported.
    return Loaded(Items([]), original)
