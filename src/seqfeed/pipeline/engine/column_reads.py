"""Which columns a user's function reads, as far as its code shows that for certain."""

from __future__ import annotations

import dis
from collections.abc import Callable, Iterable
from types import FunctionType
from typing import Any


def columns_read(functions: Iterable[Callable[..., Any]]) -> tuple[str, ...] | None:
    """Return the names, or None if a function does more with its argument than `c["name"]`.

    >>> columns_read([lambda c: c["items"].lengths > c["n"]]), columns_read([lambda c: len(c)])
    (('items', 'n'), None)
    """
    paths = paths_read(functions)
    return None if paths is None else tuple(path[0] for path in paths)


def paths_read(functions: Iterable[Callable[..., Any]]) -> tuple[tuple[str, ...], ...] | None:
    """Like `columns_read`, but follow further names, as in `c["steps"]["reward"]`."""
    paths: list[tuple[str, ...]] = []
    for function in functions:
        if not isinstance(function, FunctionType) or not function.__code__.co_argcount:
            return None
        code = function.__code__
        argument, steps = code.co_varnames[0], list(dis.get_instructions(code))
        if argument in code.co_cellvars or {"locals", "vars", "eval"} & set(code.co_names):
            return None
        for at, step in enumerate(steps):
            # From Python 3.13, one instruction can name two variables. The last is then on top.
            named = step.argval if isinstance(step.argval, tuple) else (step.argval,)
            if "FAST" not in step.opname or argument not in named:
                continue
            path: list[str] = []
            for key, use in zip(steps[at + 1 :: 2], steps[at + 2 :: 2], strict=False):
                subscript = use.opname == "BINARY_SUBSCR" or use.argrepr == "[]"
                if not (subscript and key.opname == "LOAD_CONST" and isinstance(key.argval, str)):
                    break
                path.append(key.argval)
            if not (path and "LOAD" in step.opname and argument not in named[:-1]):
                return None
            paths.append(tuple(path))
    return tuple(paths)
