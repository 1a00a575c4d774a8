"""`tf.nest`: nested dicts, lists and tuples. A dict's values are taken in order of their keys."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from seqfeed.arrays.nest import Nesting
from seqfeed.tf._missing_names import refuse

__all__ = ["assert_same_structure", "flatten", "is_nested", "map_structure", "pack_sequence_as"]

_NESTS = (dict, tuple, list, Mapping)


def is_nested(seq: Any) -> bool:
    return isinstance(seq, _NESTS)


def flatten(structure: Any, expand_composites: bool = False) -> list[Any]:
    """Return the leaves.

    >>> flatten({"b": (1, 2), "a": 3})
    [3, 1, 2]
    """
    if expand_composites:
        refuse("tf.nest.flatten", expand_composites=True)
    return NESTING.leaves(structure)


def _like(structure: Any, children: Any) -> Any:
    """Build a container of the same type from a list, or from a dict for a mapping."""
    kind = type(structure)
    if kind is dict:
        return children
    if kind is tuple:
        return tuple(children)
    if isinstance(structure, defaultdict):
        return defaultdict(structure.default_factory, children)
    return kind(*children) if hasattr(structure, "_fields") else kind(children)


def _refilled(old: Any, new: Any) -> Any:
    """A dict is filled in the order of its keys, but keeps its own order."""
    return _like(old, {key: new[key] for key in old} if type(new) is dict else new)


NESTING = Nesting(_NESTS, sorted, _refilled)


def pack_sequence_as(
    structure: Any, flat_sequence: Sequence[Any], expand_composites: bool = False
) -> Any:
    """Put leaves, in the order of `flatten`, into the form of `structure`."""
    count = len(flatten(structure, expand_composites))
    if count != len(flat_sequence):
        raise ValueError(f"the structure has {count} leaves, but {len(flat_sequence)} were given")
    return NESTING.rebuild(structure, flat_sequence)


def assert_same_structure(
    nest1: Any, nest2: Any, check_types: bool = True, expand_composites: bool = False
) -> None:
    """Raise ValueError if the nesting differs, and TypeError if the kinds of container do."""
    refuse("tf.nest.assert_same_structure", expand_composites=expand_composites)
    if not is_nested(nest1) and not is_nested(nest2):
        return
    problem = "the two structures are not nested in the same way"
    if is_nested(nest1) != is_nested(nest2):
        raise ValueError(f"{problem}: {nest1!r} and {nest2!r}")
    if isinstance(nest1, Mapping) and isinstance(nest2, Mapping):
        if nest1.keys() != nest2.keys():
            raise ValueError(f"{problem}: the keys are {sorted(nest1)} and {sorted(nest2)}")
    elif check_types and type(nest1).__name__ != type(nest2).__name__:
        raise TypeError(f"{problem}: a {type(nest1).__name__} and a {type(nest2).__name__}")
    if len(nest1) != len(nest2):
        raise ValueError(f"{problem}: {len(nest1)} items and {len(nest2)} items")
    parts = ([n[key] for key in sorted(n)] if isinstance(n, Mapping) else n for n in (nest1, nest2))
    for first, second in zip(*parts, strict=True):
        assert_same_structure(first, second, check_types)


def map_structure(
    func: Callable[..., Any],
    *structure: Any,
    check_types: bool = True,
    expand_composites: bool = False,
) -> Any:
    """Call `func` on corresponding leaves.

    >>> map_structure(max, {"a": (1, 5)}, {"a": (2, 3)})
    {'a': (2, 5)}
    """
    if not structure:
        raise ValueError("give at least one structure")
    for other in structure[1:]:
        assert_same_structure(structure[0], other, check_types)
    results = list(map(func, *(flatten(each, expand_composites) for each in structure)))
    return NESTING.rebuild(structure[0], results)
