"""Checks of the arguments that users pass, and hints for the names that they mistype."""

from __future__ import annotations

import operator
from collections.abc import Collection, Iterable
from typing import Any, TypeVar

T = TypeVar("T")


def whole(name: str, value: Any, minimum: int = 0) -> int:
    """Return an argument that must be a whole number of at least `minimum`."""
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if not minimum <= operator.index(value) < 2**63:
        raise ValueError(f"{name} must be at least {minimum} and fit 63 bits, but is {value}")
    return operator.index(value)


def whole_or_none(name: str, value: Any, minimum: int = 0) -> int | None:
    return None if value is None else whole(name, value, minimum)


def one_of(name: str, value: T, *choices: object) -> T:
    """Return an argument that must be one of at least two choices."""
    if value not in choices:
        *others, last = map(repr, choices)
        raise ValueError(f"{name} must be {', '.join(others)} or {last}, not {value!r}")
    return value


def listed(given: Iterable[str] | None) -> list[str]:
    """Return an argument that may be one name, several or None as a list without repeats."""
    return (
        [given] if isinstance(given, str) else list(dict.fromkeys(() if given is None else given))
    )


def meant(name: str, names: Iterable[str], likeness: float = 0.7) -> str | None:
    """Return the one of `names` of which `name` is most likely a misspelling, if any.

    >>> meant("itmes", ["user", "Items"]), meant("item_id", ["user_id"])
    ('Items', None)
    """
    import difflib

    folded, word = {other.casefold(): other for other in sorted(names)}, name.casefold()
    near = difflib.get_close_matches(word, folded, n=1, cutoff=likeness)
    near = near or [other for other in folded if sorted(other) == sorted(word)]
    return folded[near[0]] if near else None


def hint(name: object, names: Collection[object], kind: str = "columns") -> str:
    """Return a sentence for the error about a name that is not among `names`.

    >>> hint("usr", ["user", "item"]), hint("day", ["user", "item"])
    ("Did you mean 'user'?", "The columns are 'user', 'item'.")
    """
    if near := meant(str(name), map(str, names), likeness=0.5):
        return f"Did you mean {near!r}?"
    shown = ", ".join(map(repr, list(names)[:30])) + ", ..." * (len(names) > 30)
    return f"The {kind} are {shown}." if names else f"There are no {kind}."
