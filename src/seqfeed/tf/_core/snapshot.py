"""A function with the values that its outer variables have now, as tracing would have kept them.

Only what the function's code can reach is copied. What it changes itself stays shared with the
program, and so do the objects of libraries.
"""

from __future__ import annotations

import sys
from collections import ChainMap, OrderedDict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import CellType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from seqfeed.tf._core.graph import state
from seqfeed.tf._core.uses import Use, uses

_WHOLE = Use(whole=True)
_ATOMS = frozenset([int, float, bool, str, bytes, type(None)])
_CONTAINERS = (list, dict, set, OrderedDict, np.ndarray)
_PLAIN_BASES = frozenset(["object", "ABC", "Generic", "Namespace", "_AttributeHolder"])


class _Globals(dict[str, Any]):
    real: dict[str, Any]

    def __missing__(self, name: str) -> Any:
        return self.real[name]


class Snapshot:
    """Calls `function` as it was when this was made."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.original, shared = function, set[Any]()
        while True:  # What one function changes, another may have been given a copy of already.
            known, copier = len(shared), _Copier(shared)
            self.function = copier.fixed(function)
            if len(shared) == known:
                break
        self.originals = copier.originals

    def __call__(self, *arguments: Any) -> Any:
        before, state.originals = state.originals, self.originals
        try:
            return self.function(*arguments)
        finally:
            state.originals = before

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickle finds a function by its name, under which the copy is not known.
        nameless = "<" in getattr(self.original, "__qualname__", "")
        return Snapshot, (self.function if nameless else self.original,)


class _Copier:
    def __init__(self, shared: set[Any]) -> None:
        self.shared = shared
        self.copies: dict[Any, Any] = {}
        #: By the id of each copy: its original, and itself to keep that id taken.
        self.originals: ChainMap[int, Any] = ChainMap({}, *getattr(state.originals, "maps", ()))
        self.home: str | None = None

    def _made(self, original: Any, copy: Any, key: Any = None) -> Any:
        self.originals[id(copy)] = original, copy
        self.copies[key or id(original)] = copy
        return copy

    def _is_users(self, module: str | None) -> bool:
        package = (module or "").partition(".")[0]
        if package == "seqfeed" or package in sys.stdlib_module_names:
            return False
        self.home = self.home or package  # The user's own package may be an installed one.
        file = getattr(sys.modules.get(package), "__file__", None) or ""
        return package == self.home or "-packages" not in file

    def fixed(self, value: Any, use: Use = _WHOLE) -> Any:
        kind = type(value)
        if kind in _ATOMS:
            return value
        if use.stored or (use.grown and kind in _CONTAINERS):
            self.shared.add(id(value))
        if id(value) in self.shared or id(value) in self.originals:
            return value
        if not use.whole and kind not in _CONTAINERS:
            return self._attributes(value, use)
        if id(value) in self.copies:
            return self.copies[id(value)]
        if kind in _CONTAINERS:
            return self._container(value)
        if kind is FunctionType:
            return self._function(value)
        if kind is MethodType and type(value.__func__) is FunctionType:
            code = value.__func__.__code__
            if not self._is_users(value.__func__.__globals__.get("__name__")):
                return value
            own = uses(code).get((False, code.co_varnames[0])) if code.co_argcount else _WHOLE
            owner = self.fixed(value.__self__, own) if own else value.__self__
            return self._made(value, MethodType(self.fixed(value.__func__), owner))
        if (
            kind is partial
            or kind is tuple
            or (isinstance(value, tuple) and hasattr(kind, "_make"))
        ):
            return self._made(value, _rebuilt(value, self.fixed))
        return self._instance(value)

    def _attributes(self, value: Any, use: Use) -> Any:
        """Stand in for an object of which only some attributes are read."""
        if (key := (id(value), use)) in self.copies:
            return self.copies[key]
        if isinstance(value, ModuleType) and not self._is_users(value.__name__):
            return value
        view = self._made(value, SimpleNamespace(), key)
        for name, inner in use.attributes.items():
            with suppress(Exception):  # The function fails too, if it ever gets there.
                setattr(view, name, self.fixed(getattr(value, name), inner))
        return view

    def _container(self, value: Any) -> Any:
        if type(value) is np.ndarray:
            return self._made(value, value.copy()) if value.flags.writeable else value
        copy = self._made(value, value.copy())
        if isinstance(value, dict):
            if not _ATOMS.issuperset(map(type, (*value, *value.values()))):
                copy.clear()
                copy.update({self.fixed(key): self.fixed(item) for key, item in value.items()})
        elif not _ATOMS.issuperset(map(type, value)):
            copy.__init__(list(map(self.fixed, value)))
        return copy

    def _instance(self, value: Any) -> Any:
        kind = type(value)
        plain = kind is SimpleNamespace or all(
            base.__name__ in _PLAIN_BASES
            or (
                self._is_users(base.__module__)
                and not vars(base).keys() & {"__del__", "__slots__", "__init_subclass__"}
            )
            for base in kind.__mro__
        )
        if not plain or not hasattr(value, "__dict__"):
            return value
        if callable(value):
            kind = type(kind.__name__, (kind,), {"__module__": kind.__module__})
        copy = self._made(
            value, SimpleNamespace() if kind is SimpleNamespace else object.__new__(kind)
        )
        vars(copy).update({name: self.fixed(item) for name, item in vars(value).items()})
        if callable(value):
            kind.__call__ = staticmethod(self.fixed(value.__call__))  # type: ignore[method-assign]
        return copy

    def _function(self, function: FunctionType) -> Any:
        code, real = function.__code__, getattr(function.__globals__, "real", function.__globals__)
        users = self._is_users(real.get("__name__"))
        if not users and not function.__closure__:  # Else it may wrap one of the user's.
            return function
        used = uses(code) if users else {}
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        names = _Globals({k: v for k, v in real.items() if k.startswith("__")} if users else {})
        names.real, late = real, not users
        for (is_global, name), use in used.items():
            if use.bound and (is_global or name in cells):
                self.shared.add((id(real), name) if is_global else id(cells[name]))
                late |= is_global  # An assignment has to reach the module itself.
        own = {
            name: self._made(cell, CellType(), (id(function), name))
            for name, cell in cells.items()
            if id(cell) not in self.shared
            and any(users or callable(held) for held in _contents(cell))
        }
        copy = self._made(function, _like(function, real if late else names, cells | own))
        for name, cell in own.items():
            cell.cell_contents = self.fixed(
                cells[name].cell_contents, used.get((False, name), _WHOLE)
            )
        for (is_global, name), use in used.items():
            if is_global and (id(real), name) not in self.shared:
                with suppress(KeyError):
                    names[name] = self.fixed(function.__globals__[name], use)
        given = code.co_varnames[: code.co_argcount][::-1]
        defaults = dict(zip(given, (function.__defaults__ or ())[::-1], strict=False))
        for name, value in (defaults | (function.__kwdefaults__ or {})).items() if users else ():
            target = defaults if name in defaults else copy.__kwdefaults__
            target[name] = self.fixed(value, used.get((False, name), Use()))
        copy.__defaults__ = tuple(defaults.values())[::-1]
        return copy


def _contents(cell: CellType) -> list[Any]:
    try:
        return [cell.cell_contents]
    except ValueError:  # Its variable has no value yet.
        return []


def _like(function: Any, names: dict[str, Any], cells: dict[str, CellType]) -> FunctionType:
    closure = tuple(cells.values())
    copy = FunctionType(function.__code__, names, function.__name__, function.__defaults__, closure)
    copy.__kwdefaults__ = dict(function.__kwdefaults__ or {})
    vars(copy).update(vars(function))
    return copy


def _rebuilt(value: Any, change: Callable[[Any], Any]) -> Any:
    if type(value) is partial:
        keywords = {name: change(item) for name, item in value.keywords.items()}
        return partial(change(value.func), *map(change, value.args), **keywords)
    return getattr(type(value), "_make", tuple)(map(change, value))


def unfixed(value: Any, within: tuple[Any, ...] = ()) -> Any:
    """Return a function that a snapshot hands on, with the program's own variables again."""
    if (originals := state.originals) is None:
        return value
    while id(value) in originals:
        value = originals[id(value)][0]
    if type(value) is partial:
        return _rebuilt(value, partial(unfixed, within=within))
    if type(value) is not FunctionType or value in within:
        return value
    cells = dict(
        zip(value.__code__.co_freevars, map(unfixed, value.__closure__ or ()), strict=True)
    )
    for name, cell in cells.items():
        for held in _contents(cell):
            if (original := unfixed(held, (*within, value))) is not held:
                cells[name] = CellType(original)
    if type(value.__globals__) is dict and all(
        cell is old for cell, old in zip(cells.values(), value.__closure__ or (), strict=True)
    ):
        return value
    return _like(value, getattr(value.__globals__, "real", value.__globals__), cells)
