"""What a function's code does with each of its variables."""

from __future__ import annotations

import dis
from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType

_CHANGING = frozenset(
    {"add", "append", "clear", "discard", "extend", "fill", "insert", "pop", "popitem"}
    | {"remove", "reverse", "setdefault", "sort", "update"}
)
_ATTRIBUTE = ("LOAD_ATTR", "LOAD_METHOD")
_STORES = ("STORE_ATTR", "STORE_SUBSCR", "STORE_SLICE", "DELETE_ATTR", "DELETE_SUBSCR")


@dataclass(eq=False)
class Use:
    attributes: dict[str, Use] = field(default_factory=lambda: defaultdict(Use))
    whole: bool = False  #: More is done with the value than reading those attributes.
    stored: bool = False  #: An item or attribute of the value is assigned.
    grown: bool = False  #: It, or an item of it, is asked for a method such as `append`.
    bound: bool = False  #: The variable itself is assigned.


@lru_cache(maxsize=1024)
def uses(code: CodeType) -> dict[tuple[bool, str], Use]:
    """Return the use of each variable, by whether it is global and by its name.

    >>> use = uses((lambda x: x * options.scale).__code__)[True, "options"]
    >>> list(use.attributes), use.whole
    (['scale'], False)
    """
    found: dict[tuple[bool, str], Use] = defaultdict(Use)
    _note(code, found, {*code.co_freevars, *code.co_cellvars, *code.co_varnames})
    if "__class__" in code.co_freevars and code.co_argcount:  # super() takes `self` unseen.
        found[False, code.co_varnames[0]].whole = True
    return dict(found)


def names_in(code: CodeType) -> set[str]:
    inner = (names_in(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*inner)


def _note(code: CodeType, found: dict[tuple[bool, str], Use], visible: set[str]) -> None:
    # All the steps of `a.b[i].c` begin at one place in the source, which tells whose they are.
    begun: dict[object, Use] = {}
    last: Use | None = None
    for step in dis.get_instructions(code):
        kind, place = step.opname, step.positions and step.positions[::2]
        if kind == "EXTENDED_ARG":
            continue
        if last and kind in _ATTRIBUTE:
            last.grown |= step.argval in _CHANGING
            last = begun[place] = last.attributes[step.argval]
            continue
        if last:
            last.whole, last = True, None
        if place in begun:
            begun[place].stored |= kind in _STORES
            begun[place].grown |= kind in _ATTRIBUTE and step.argval in _CHANGING
        is_global = kind.endswith(("_GLOBAL", "_NAME")) and kind != "IMPORT_NAME"
        if is_global or "_DEREF" in kind or "_FAST" in kind:
            for name in step.argval if isinstance(step.argval, tuple) else [step.argval]:
                if last:  # One step may load two variables.
                    last.whole, last = True, None
                if (is_global or name in visible) and "LOAD" in kind:
                    last = begun[place] = found[is_global, name]
                elif is_global or name in visible:
                    found[is_global, name].bound |= not kind.endswith("_NAME")
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            _note(inner, found, visible.intersection(inner.co_freevars))
