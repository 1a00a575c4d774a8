"""A function with the values that its outer variables have now, as tracing would have kept them.

Only what the function's code can reach is copied. What it changes itself stays shared with the
program, and so do the objects of libraries.
"""

from __future__ import annotations

import inspect
import sys
from collections import ChainMap, OrderedDict
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from types import CellType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from seqfeed.pipeline.fingerprint.variable_uses import Use, nested, uses
from seqfeed.tf._tensors.graph import state

_WHOLE = Use(whole=True)
_ATOMS = frozenset([int, float, bool, str, bytes, type(None)])
_CONTAINERS = (list, dict, set, OrderedDict, np.ndarray)
_SUBCLASSABLE = 1 << 10
_PLAIN_BASES = frozenset(["object", "ABC", "Generic", "Namespace", "_AttributeHolder"])

#: The most items of a container that is copied. Tables of data are left where they are.
MOST_ITEMS = 1 << 26
_DEEPEST = 64  # What lies deeper, as in a linked list, is not copied either.
#: The operations that draw random numbers.
DRAWING: set[Any] = set()


class _Globals(dict[str, Any]):
    real: dict[str, Any]

    def __missing__(self, name: str) -> Any:
        return self.real[name]


class Snapshot:
    """Calls `function` as it was when this was made.

    One that only serves to identify a traced function is `light`: it copies and computes little.
    """

    def __init__(self, function: Callable[..., Any], light: bool = False) -> None:
        self.original, shared, names = function, set[Any](), set[str]()
        while True:  # A value may have been copied before the code that changes or calls it is met.
            known, copier = len(shared) + len(names), _Copier(shared, names, light)
            self.function = copier.fixed(function)
            if len(shared) + len(names) == known or not (shared or copier.has_instances):
                break
        self.originals, self.draws = copier.originals, copier.draws

    def __call__(self, *arguments: Any) -> Any:
        before, state.originals = state.originals, self.originals
        try:
            return self.function(*arguments)
        finally:
            state.originals = before

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickle finds a function by its name, under which the copy is not known.
        nameless = type(self.original) is FunctionType and "<" in self.original.__code__.co_qualname
        return Snapshot, (self.function if nameless else self.original,)


class _Copier:
    def __init__(self, shared: set[Any], names: set[str], light: bool) -> None:
        self.names = names
        self.shared, self.light, self.draws = shared, light, False
        self.copies: dict[Any, Any] = {}
        #: By the id of each copy: its original, and itself to keep that id taken.
        self.originals: ChainMap[int, Any] = ChainMap({}, *getattr(state.originals, "maps", ()))
        self.home: str | None = None
        self.depth, self.has_instances = 0, False

    def _made(self, original: Any, copy: Any, key: Any = None) -> Any:
        self.originals[id(copy)] = original, copy
        self.copies[key or id(original)] = copy
        return copy

    def _is_users(self, module: str | None, of_code: bool = False) -> bool:
        package = (module or "").partition(".")[0]
        if package == "seqfeed" or package in sys.stdlib_module_names:
            return False
        if of_code:  # The user's own package, where the function is from, may be an installed one.
            self.home = self.home or package
        file = getattr(sys.modules.get(package), "__file__", None) or ""
        return package == self.home or "-packages" not in file

    def fixed(self, value: Any, use: Use = _WHOLE) -> Any:
        kind = type(value)
        if kind in _ATOMS:
            return value
        self.draws |= kind is FunctionType and value in DRAWING
        if use.stored or (use.grown and kind in _CONTAINERS):
            self.shared.add(id(value))
        if id(value) in self.shared or id(value) in self.originals:
            return value
        if self.depth == _DEEPEST:
            return value
        self.depth += 1
        try:
            return self._copy(value, use)
        finally:
            self.depth -= 1

    def _copy(self, value: Any, use: Use) -> Any:
        kind = type(value)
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
            if not self._is_users(value.__func__.__globals__.get("__name__"), True):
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
            for name, inner in use.attributes.items() if value.__name__[:7] == "seqfeed" else ():
                self.fixed(getattr(value, name, None), inner)  # To see whether it draws.
            return value
        if self.light and any(_is_computed(value, name) for name in use.attributes):
            return value
        view = self._made(value, SimpleNamespace(), key)
        for name, inner in use.attributes.items():
            try:
                found = getattr(value, name)
            except Exception:  # The function fails too, if it ever gets there.
                continue
            setattr(view, name, self.fixed(found, inner))
        return view

    def _container(self, value: Any) -> Any:
        size = value.size if type(value) is np.ndarray else len(value)
        if size > (4096 if self.light else MOST_ITEMS):
            return value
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
                base.__flags__ & _SUBCLASSABLE
                and self._is_users(base.__module__)
                and not vars(base).keys() & {"__del__", "__slots__", "__init_subclass__"}
            )
            for base in kind.__mro__
        )
        if not plain or not hasattr(value, "__dict__"):
            return value
        self.has_instances = True
        if callable(value):
            kind = type(kind.__name__, (kind,), {"__module__": kind.__module__})
        copy = self._made(
            value, SimpleNamespace() if kind is SimpleNamespace else object.__new__(kind)
        )
        vars(copy).update({name: self.fixed(item) for name, item in vars(value).items()})
        for name in self.names - vars(value).keys():  # The methods that may be called on it.
            if type(inspect.getattr_static(kind, name, None)) is FunctionType and name[:2] != "__":
                vars(copy)[name] = self.fixed(getattr(value, name))
        if callable(value):
            kind.__call__ = staticmethod(self.fixed(value.__call__))
        return copy

    def _function(self, function: FunctionType) -> Any:
        code, real = function.__code__, getattr(function.__globals__, "real", function.__globals__)
        users = self._is_users(real.get("__name__"), True)
        if not users and not function.__closure__:  # Else it may wrap one of the user's.
            return function
        used = uses(code) if users else {}
        self.names.update(name for each in nested(code) if users for name in each.co_names)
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
            and any(users or callable(held) for held in contents(cell))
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


def _is_computed(value: Any, name: str) -> bool:
    return isinstance(inspect.getattr_static(value, name, None), property | cached_property)


def contents(cell: CellType) -> list[Any]:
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
        for held in contents(cell):
            if (original := unfixed(held, (*within, value))) is not held:
                cells[name] = CellType(original)
    if type(value.__globals__) is dict and all(
        cell is old for cell, old in zip(cells.values(), value.__closure__ or (), strict=True)
    ):
        return value
    return _like(value, getattr(value.__globals__, "real", value.__globals__), cells)
