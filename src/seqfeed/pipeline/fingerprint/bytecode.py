"""What a function's code does, and which values outside it that code names."""

from __future__ import annotations

import dis
import functools
import importlib
import importlib.util
import os
from collections.abc import Mapping
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from seqfeed.pipeline.fingerprint import provenance
from seqfeed.pipeline.fingerprint.variable_uses import Mention, instructions, mentions, nested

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


class _Import(NamedTuple):
    variable: str
    module: str
    level: int
    taken: tuple[str, ...]  # The attributes that lead to what the variable gets.
    is_from: bool


@functools.lru_cache(maxsize=1024)
def _imports(code: CodeType) -> list[_Import]:
    """Return the imports in the code, and in any code nested in it."""
    found, importing = [], None
    steps = [step for each in nested(code) for step in instructions(each)]
    for at, each in enumerate(steps):
        if each.opname == "IMPORT_NAME":
            level, wanted = steps[at - 2].argval, steps[at - 1].argval
            importing = _Import("", each.argval, level, (), wanted is not None)
        elif importing and each.opname == "IMPORT_FROM":
            before = () if importing.is_from else importing.taken
            importing = importing._replace(taken=(*before, each.argval))
        elif importing and each.opname.startswith("STORE_"):
            name = each.argval[0] if isinstance(each.argval, tuple) else each.argval
            found.append(importing._replace(variable=name))
            importing = importing if steps[at + 1].opname == "IMPORT_FROM" else None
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
    code, variables, cells = function.__code__, function.__globals__, closure(function)
    reads = [each for each in mentions(code) if not each.bound]
    found: dict[str, Any] = {}

    def add(noun: str, name: str, value: Any, uses: list[Mention]) -> None:
        for attributes in [use.attributes for use in uses if use.name == name] or [()]:
            path, reached = _followed(value, attributes)
            found[f"{noun} {'.'.join((name, *path))!r}"] = reached

    for read in reads:
        # A script's `__name__` is another in the workers that it spawns.
        if read.is_global and read.name in variables and read.name != "__name__":
            add("global", read.name, variables[read.name], [read])
    for name, value in cells.items():
        add("variable", name, value, [read for read in reads if not read.is_global])
    for each in _imports(code):
        source = ".".join((each.module, *each.taken))
        add(f"import of {source} as", each.variable, _imported(each, variables), reads)

    spelt = {(read.name, *read.attributes) for read in reads if read.is_global}
    if spelt & {("globals",), ("eval",), ("exec",), ("sys", "modules")}:
        found |= {f"global {name!r}": value for name, value in namespace(variables).items()}
    if any({"environ", "getenv"} & {read.name, *read.attributes} for read in reads):
        constants = [value for each in nested(code) for value in each.co_consts]
        named = [value for value in (*constants, *found.values()) if isinstance(value, str)]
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
