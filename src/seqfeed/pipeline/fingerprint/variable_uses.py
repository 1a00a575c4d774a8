"""What a function's code does with each of its variables."""

from __future__ import annotations

import dis
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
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


@dataclass(eq=False)
class Mention:
    """A variable in code, with the attributes that are then taken from it: `config.text.width`."""

    is_global: bool
    name: str
    visible: bool  #: It is no variable of nested code.
    bound: bool  #: It is assigned, not read.
    attributes: tuple[str, ...] = ()
    stored: bool = False
    grown: bool = False


def nested(code: CodeType) -> Iterator[CodeType]:
    """Yield the code, and all code within it."""
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from nested(inner)


def instructions(code: CodeType) -> list[dis.Instruction]:
    return [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]


@lru_cache(maxsize=1024)
def mentions(code: CodeType) -> list[Mention]:
    """Return each mention of a variable in order, and then those of nested code."""
    found: list[Mention] = []
    # All the steps of `a.b[i].c` begin at one place in the source, which tells whose they are.
    begun: dict[object, Mention] = {}
    last, cells = None, code.co_cellvars + code.co_freevars
    for step in instructions(code):
        kind, place = step.opname, step.positions and step.positions[::2]
        if last and kind in _ATTRIBUTE:
            last.attributes += (step.argval,)
            begun[place] = last
            continue
        last = None
        if place in begun:
            begun[place].stored |= kind in _STORES
            begun[place].grown |= kind in _ATTRIBUTE and step.argval in _CHANGING
        is_global = kind.endswith(("_GLOBAL", "_NAME", "_GLOBALS")) and kind != "IMPORT_NAME"
        if not (is_global or "_DEREF" in kind or "_FAST" in kind):
            continue
        # From Python 3.13, one step can stand for two.
        for name in step.argval if isinstance(step.argval, tuple) else [step.argval]:
            last = None
            # A cell is loaded as a local only to be handed to nested code, which is read below.
            if "LOAD" in kind and not ("_FAST" in kind and name in cells):
                last = begun[place] = Mention(is_global, name, True, False)
                found.append(last)
            elif "LOAD" not in kind and not kind.endswith("_NAME"):
                found.append(Mention(is_global, name, True, True))
    for inner in code.co_consts:
        for each in mentions(inner) if isinstance(inner, CodeType) else ():
            seen = each.is_global or (each.visible and each.name in inner.co_freevars)
            found.append(replace(each, visible=seen))
    return found


@lru_cache(maxsize=1024)
def uses(code: CodeType) -> dict[tuple[bool, str], Use]:
    """Return the use of each variable, by whether it is global and by its name.

    >>> use = uses((lambda x: x * options.scale).__code__)[True, "options"]
    >>> list(use.attributes), use.whole
    (['scale'], False)
    """
    found: dict[tuple[bool, str], Use] = defaultdict(Use)
    for each in (each for each in mentions(code) if each.visible):
        use = found[each.is_global, each.name]
        use.bound |= each.bound
        for name in each.attributes:
            use.grown |= name in _CHANGING
            use = use.attributes[name]
        use.whole |= not each.bound
        use.stored |= each.stored
        use.grown |= each.grown
    if "__class__" in code.co_freevars and code.co_argcount:  # super() takes `self` unseen.
        found[False, code.co_varnames[0]].whole = True
    return dict(found)
