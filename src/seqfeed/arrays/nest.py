"""Nested structures. Dicts and tuples are structure; anything else, a list too, is a leaf."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import repeat
from operator import itemgetter
from typing import Any, TypeAlias

from seqfeed import limits
from seqfeed.errors import LimitError, SchemaError

Nest: TypeAlias = Any
Path: TypeAlias = tuple[Any, ...]

_STRUCTURES = (dict, tuple)  # `dict | tuple` would be built anew at each use.
_SEQUENCES = (tuple, list)


def check_depth(depth: int) -> None:
    if depth > limits.nesting:
        raise LimitError(
            f"an element nests more than seqfeed.limits.nesting = {limits.nesting} deep"
        )


def retuple(like: tuple[Any, ...], items: Iterable[Any]) -> tuple[Any, ...]:
    """Return a tuple, or a namedtuple of the same class as `like`."""
    return type(like)(*items) if hasattr(like, "_fields") else tuple(items)


@dataclass(frozen=True, slots=True)
class Nesting:
    """What counts as structure, the order of a dict's values, and how a container is made anew.

    >>> map_leaves(abs, {"a": -1, "b": (-2, 3)})
    {'a': 1, 'b': (2, 3)}
    """

    kinds: tuple[type, ...]
    keys: Callable[[Any], Iterable[Any]]
    like: Callable[[Any, Any], Any]  #: From a container, and a list or a dict of its new parts.

    def map_leaves(self, function: Callable[[Any], Any], nest: Nest) -> Nest:
        """Return the same structure with `function` applied to each leaf."""
        if not isinstance(nest, self.kinds):
            return function(nest)
        if isinstance(nest, _SEQUENCES):
            return self.like(nest, [self.map_leaves(function, part) for part in nest])
        parts: Any = nest
        return self.like(nest, {k: self.map_leaves(function, parts[k]) for k in self.keys(nest)})

    def leaves(self, nest: Nest) -> list[Any]:
        if not isinstance(nest, kinds := self.kinds):
            return [nest]
        parts: Any = nest
        found: list[Any] = []
        for part in parts if isinstance(nest, _SEQUENCES) else [parts[k] for k in self.keys(nest)]:
            found += self.leaves(part) if isinstance(part, kinds) else (part,)
        return found

    def rebuild(self, like: Nest, new_leaves: Iterable[Any]) -> Nest:
        """Return the structure of `like` around other leaves."""
        supply = iter(new_leaves)
        return self.map_leaves(lambda _: next(supply), like)


_OURS = Nesting(_STRUCTURES, iter, lambda old, new: new if type(new) is dict else retuple(old, new))
map_leaves, leaves, rebuild = _OURS.map_leaves, _OURS.leaves, _OURS.rebuild


def map_paths(function: Callable[[Path, Any], Any], nest: Nest, path: Path = ()) -> Nest:
    """Like `map_leaves`, but `function` first gets the keys and positions that lead to the leaf."""
    if isinstance(nest, dict):
        return {key: map_paths(function, value, (*path, key)) for key, value in nest.items()}
    if isinstance(nest, tuple):
        return retuple(nest, [map_paths(function, v, (*path, i)) for i, v in enumerate(nest)])
    return function(path, nest)


def walk(nest: Nest, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Yield each leaf with its path."""
    if isinstance(nest, _STRUCTURES):
        for key, value in nest.items() if isinstance(nest, dict) else enumerate(nest):
            if isinstance(value, _STRUCTURES):
                yield from walk(value, (*path, key))
            else:  # A generator for each leaf would take most of the time.
                yield (*path, key), value
    else:
        yield path, nest


def replaced(nest: Nest, new_leaves: dict[Path, Any]) -> Nest:
    """Return the same structure, with other leaves at these paths."""
    if isinstance(nest, dict) and set(map(len, new_leaves)) == {1}:  # Several times faster.
        return nest | {name: leaf for (name,), leaf in new_leaves.items()}
    return map_paths(new_leaves.get, nest)


def label(path: Path) -> str:
    """Name a leaf in a message."""
    return "/".join(map(repr, path)) if path else "the element"


@lru_cache(maxsize=4096)  # It may be asked for each element.
def own_names(path: Path) -> tuple[Any, ...]:
    """Return the names of what lies at a path, the most exact first.

    >>> own_names(("steps", "action"))
    (('steps', 'action'), 'steps/action', 'action')
    """
    joined = ["/".join(map(str, path))] if len(path) > 1 else []
    return (path, *joined, *path[-1:])


def names(path: Path) -> list[Any]:
    """Return the names of a leaf and of the structures around it, the most exact first."""
    return [name for end in range(len(path) or 1, 0, -1) for name in own_names(path[:end])]


def keys_in(name: Any) -> Path:
    """Return the keys that a name may stand for."""
    if isinstance(name, str):
        return tuple(name.split("/"))
    return name if isinstance(name, tuple) else (name,)


def key_for(path: Path, given: Container[Any]) -> Any:
    """Return the most exact of a leaf's own names among those given, or None."""
    return next((name for name in own_names(path) if name in given), None)


def zip_leaves(nest: Nest, count: int) -> list[Nest]:
    """Turn a structure of lists into a list of `count` structures.

    >>> zip_leaves({"a": [1, 2], "b": ([3, 4],)}, 2)
    [{'a': 1, 'b': (3,)}, {'a': 2, 'b': (4,)}]
    """
    if not isinstance(nest, _STRUCTURES):
        return list(nest)
    parts = [zip_leaves(p, count) for p in (nest.values() if isinstance(nest, dict) else nest)]
    rows = zip(*parts, strict=True) if parts else [()] * count
    if isinstance(nest, dict):
        keys = list(nest)
        return list(map(dict, map(zip, repeat(keys), rows)))
    return [retuple(nest, row) for row in rows] if hasattr(nest, "_fields") else list(rows)


def unzip_leaves(nests: list[Nest], path: Path = ()) -> Nest:
    """Turn a list of equal structures into a structure of lists."""
    check_depth(len(path))
    first = nests[0]
    types = set(map(type, nests))
    if not isinstance(first, dict | tuple):
        if not any(issubclass(kind, dict | tuple) for kind in types):
            return nests
    elif isinstance(first, dict):
        if all(issubclass(k, dict) for k in types) and all(n.keys() == first.keys() for n in nests):
            return {k: unzip_leaves(list(map(itemgetter(k), nests)), (*path, k)) for k in first}
    elif all(issubclass(kind, tuple) for kind in types) and len(set(map(len, nests))) == 1:
        parts = enumerate(zip(*nests, strict=True))
        return retuple(first, [unzip_leaves(list(part), (*path, i)) for i, part in parts])
    other = next(nest for nest in nests if _outline(nest) != _outline(first))
    raise SchemaError(
        f"elements must have one structure, but {label(path)} is {_outline(first)} in one and "
        f"{_outline(other)} in another"
    )


def _outline(nest: Nest) -> str:
    if isinstance(nest, dict):
        return f"a dict of {sorted(nest, key=repr)}"
    return f"a tuple of {len(nest)}" if isinstance(nest, tuple) else "a single value"
