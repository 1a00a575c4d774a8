"""What a function's code does, and which values outside it that code names."""

from __future__ import annotations

import dis
import functools
import importlib
import importlib.util
import os
from collections.abc import Mapping
from contextlib import suppress
from itertools import takewhile
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from seqfeed.pipeline.fingerprint import provenance

_GLOBAL_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")
_ABSENT = ("absent",)
_NESTED = 0x10  # The flag of code that was defined inside a function.


def behaviour(code: CodeType) -> list[Any]:
    """Return all of the code but its file, its line numbers and its docstring."""
    steps: list[tuple[str, Any]] = []
    for each in dis.get_instructions(code):
        if each.opname == "STORE_NAME" and each.argval == "__firstlineno__":
            steps.pop()
        constant = each.opcode in dis.hasconst
        steps.append((each.opname, code.co_consts[each.arg or 0] if constant else each.arg))
    counts = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount
    names = code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
    return [steps, counts, names, code.co_flags & ~_NESTED, code.co_exceptiontable]


class _Read(NamedTuple):
    """A variable, with the attributes that are then taken from it: `config.text.width`."""

    is_global: bool
    name: str
    attributes: tuple[str, ...]


class _Import(NamedTuple):
    variable: str
    module: str
    level: int
    taken: tuple[str, ...]  # The attributes that lead to what the variable gets.
    is_from: bool


class _Mentions(NamedTuple):
    reads: list[_Read]
    imports: list[_Import]
    texts: list[str]


@functools.lru_cache(maxsize=1024)
def _mentions(code: CodeType) -> _Mentions:
    """Return what the code, and any code nested in it, mentions."""
    found = _Mentions([], [], [])
    steps = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    importing, cells = None, code.co_cellvars + code.co_freevars
    for at, each in enumerate(steps):
        # From Python 3.13, one instruction can stand for two.
        names = each.argval if isinstance(each.argval, tuple) else (each.argval,)
        if each.opname == "IMPORT_NAME":
            level, wanted = steps[at - 2].argval, steps[at - 1].argval
            importing = _Import("", each.argval, level, (), wanted is not None)
        elif importing and each.opname == "IMPORT_FROM":
            before = () if importing.is_from else importing.taken
            importing = importing._replace(taken=(*before, each.argval))
        elif importing and each.opname.startswith("STORE_"):
            found.imports.append(importing._replace(variable=names[0]))
            importing = importing if steps[at + 1].opname == "IMPORT_FROM" else None
        is_global = each.opname in _GLOBAL_LOADS
        is_cell = each.opname.startswith("LOAD_") and each.opname.endswith("DEREF")
        # A cell is loaded as a local only to be handed to nested code, which has its own reads.
        is_local = "LOAD_FAST" in each.opname and names[-1] not in cells
        if not (is_global or is_cell or is_local):
            continue
        following = (steps[later] for later in range(at + 1, len(steps)))
        attributes = takewhile(lambda step: step.opname in _ATTRIBUTE_LOADS, following)
        found.reads.append(_Read(is_global, names[-1], tuple(a.argval for a in attributes)))
        if each.opname.startswith("LOAD_"):
            found.reads.extend(_Read(False, name, ()) for name in names[:-1])
    for constant in code.co_consts:
        if isinstance(constant, str):
            found.texts.append(constant)
        elif isinstance(constant, CodeType):
            for ours, nested in zip(found, _mentions(constant), strict=True):
                ours.extend(nested)  # type: ignore[attr-defined]
    return found


def closure(function: FunctionType) -> dict[str, Any]:
    """Return the variables of the closure that have a value."""
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):
            found[name] = cell.cell_contents
    return found


def namespace(variables: Mapping[str, Any]) -> dict[str, Any]:
    """Return a module's variables without those that Python sets."""
    kept = (name for name in variables if name[:2] != "__" or name == "__getattr__")
    return {name: variables[name] for name in sorted(kept)}


def outer_values(function: FunctionType) -> dict[str, Any]:
    """Return the values that a function takes from outside, each under a description.

    Of the user's own modules only the attributes that it names are taken, unless it uses the
    module in some other way.
    """
    reads, imports, texts = _mentions(function.__code__)
    variables, cells = function.__globals__, closure(function)
    reads = list(dict.fromkeys(reads))
    found: dict[str, Any] = {}

    def add(noun: str, name: str, value: Any, uses: list[_Read]) -> None:
        for attributes in [use.attributes for use in uses if use.name == name] or [()]:
            path, reached = _followed(value, attributes)
            found[f"{noun} {'.'.join((name, *path))!r}"] = reached

    for read in reads:
        # A script's `__name__` is another in the workers that it spawns.
        if read.is_global and read.name in variables and read.name != "__name__":
            add("global", read.name, variables[read.name], [read])
    for name, value in cells.items():
        add("variable", name, value, [read for read in reads if not read.is_global])
    for each in imports:
        source = ".".join((each.module, *each.taken))
        add(f"import of {source} as", each.variable, _imported(each, variables), reads)

    spelt = {(read.name, *read.attributes) for read in reads if read.is_global}
    if spelt & {("globals",), ("eval",), ("exec",), ("sys", "modules")}:
        found |= {f"global {name!r}": value for name, value in namespace(variables).items()}
    if any({"environ", "getenv"} & {read.name, *read.attributes} for read in reads):
        named = [*texts, *(value for value in found.values() if isinstance(value, str))]
        found["environment"] = {name: os.environ[name] for name in named if name in set(os.environ)}
    return found


def _followed(value: Any, attributes: tuple[str, ...]) -> tuple[tuple[str, ...], Any]:
    """Take attributes for as long as they are those of the user's own modules."""
    for count, name in enumerate(attributes):
        if not isinstance(value, ModuleType) or provenance.version(value.__name__):
            return attributes[:count], value
        value = getattr(value, name, _ABSENT)
    return attributes, value


def _imported(statement: _Import, variables: Mapping[str, Any]) -> Any:
    """Return what an import inside a function gives, whether or not it has run yet."""
    try:
        relative = "." * statement.level + statement.module
        name = importlib.util.resolve_name(relative, variables.get("__package__"))
        if release := provenance.version(name):
            return name, release
        value = __import__(name, fromlist=statement.taken if statement.is_from else ())
        return functools.reduce(getattr, statement.taken, value)
    except (ImportError, AttributeError):
        return _ABSENT
