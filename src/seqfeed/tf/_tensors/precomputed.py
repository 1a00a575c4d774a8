"""Running an operation ahead, on a whole column, while its rows are handled one by one.

A function that cannot be traced usually starts by parsing its record. Each record remembers its
column, so from the second call on, the parse is done once for all of them.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

# A function that asks more different things of one column than this is not worth following.
MOST_KEYS = 4


class Origin:
    """A column whose rows were handed out as tensors, and the results already made for them."""

    def __init__(self, column: Any) -> None:
        self.column = column
        self._keys: list[Any] = []
        self._results: dict[int, list[Any] | None] = {}

    def take(self, row: int, key: Any, compute: Callable[[Any], list[Any] | None]) -> Any:
        """Return the row's result for the operation that `key` identifies, or None.

        `compute` gives the results for all rows of a column, or None if any of them fails. Each
        result is handed out once, as its receiver may change it.
        """
        try:
            at = self._keys.index(key)
        except (ValueError, TypeError):  # Not there, or it holds arrays that do not compare.
            if len(self._keys) < MOST_KEYS:
                self._keys.append(key)
            return None
        if at not in self._results:
            self._results[at] = compute(self.column)
        if (results := self._results[at]) is None:
            return None
        found, results[row] = results[row], None
        return found
