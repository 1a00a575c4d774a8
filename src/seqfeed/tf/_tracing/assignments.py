"""Making tensors of the Python numbers that a branch on a tensor assigns, as TensorFlow does.

Otherwise `~flag` would be -2, and `count / 4` float32. No source is rewritten: the function's frame
is followed, as a debugger would, until it leaves the statement that has branched.
"""

from __future__ import annotations

import ast
import functools
import inspect
import linecache
import sys
from collections.abc import Iterator
from contextlib import suppress
from operator import is_not
from types import FrameType
from typing import Any

from seqfeed.arrays.nest import retuple
from seqfeed.tf._tensors.convert import tensor


class Assignments:
    """Follows one run of a function. `changed` says whether it has made any tensor."""

    def __init__(self) -> None:
        self.changed = False
        self._open: dict[FrameType, list[ast.stmt]] = {}
        self._made: set[tuple[FrameType, str | None]] = set()
        self._tracers: dict[FrameType | None, Any] = {}  # Those that were there before.

    def branched(self) -> None:
        """Note that the user's code that is calling this has branched on a tensor."""
        frame: FrameType | None = sys._getframe()
        while frame and _is_ours(frame):
            frame = frame.f_back
        while frame and not _is_ours(frame):
            if not frame.f_code.co_name.startswith("<"):  # A lambda's result is its caller's.
                if (statement := _statement(frame)) is None:
                    return
                self._follow(frame, statement)
                if not any(isinstance(node, ast.Return) for node in _in_scope(statement)):
                    return
            frame = frame.f_back

    def _follow(self, frame: FrameType, statement: ast.stmt) -> None:
        self._open.setdefault(frame, []).append(statement)
        self._tracers.setdefault(None, sys.gettrace())
        self._tracers.setdefault(frame, frame.f_trace)
        frame.f_trace = self._step
        sys.settrace(lambda *_: None)

    def _step(self, frame: FrameType, event: str, _: object) -> Any:
        if event != "line":
            return self._step
        statements = self._open[frame]
        for each in statements.copy():
            if not each.lineno <= frame.f_lineno <= (each.end_lineno or 0):
                statements.remove(each)
                self._convert(each, frame)
        # What was made is constant on this path, so a branch on it does not announce itself.
        if self.changed and isinstance(statement := _statement(frame), ast.If | ast.Assign):
            used = ast.walk(statement.test if isinstance(statement, ast.If) else statement.value)
            if any((frame, getattr(node, "id", None)) in self._made for node in used):
                statements.append(statement)
        return self._step

    def _convert(self, statement: ast.stmt, frame: FrameType) -> None:
        variables: Any = frame.f_locals
        for node in _in_scope(statement):
            match node:
                case ast.Name(id=name, ctx=ast.Store()):
                    holder, key = variables, name
                case ast.Subscript(ast.Name(id=name), ast.Constant(value=key), ast.Store()):
                    holder = variables.get(name)
                case _:
                    continue
            if name in frame.f_code.co_freevars:  # It outlives the function.
                continue
            with suppress(LookupError, TypeError, ValueError):  # Unset, or not for a tensor.
                if (value := _with_tensors(holder[key])) is not holder[key]:
                    holder[key] = value
                    self._made.add((frame, name))
                    self.changed = True

    def close(self) -> None:
        for frame, tracer in self._tracers.items():
            if frame:
                frame.f_trace = tracer
            else:
                sys.settrace(tracer)
        self._open, self._made, self._tracers = {}, set(), {}


def _in_scope(node: ast.AST) -> Iterator[ast.AST]:
    """Yield a node and its parts, except for those whose names are their own."""
    yield node
    for part in ast.iter_child_nodes(node):
        if not isinstance(part, ast.FunctionDef | ast.ClassDef | ast.Lambda | ast.comprehension):
            yield from _in_scope(part)


def _with_tensors(value: Any) -> Any:
    """Return a number, or those in a tuple, as tensors. A list or a dict may have other names."""
    if type(value) in (bool, int, float):
        return tensor(value)
    parts = list(map(_with_tensors, value)) if isinstance(value, tuple) else []
    return retuple(value, parts) if parts and any(map(is_not, parts, value)) else value


def _is_ours(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith("seqfeed.")


def _statement(frame: FrameType) -> ast.stmt | None:
    """Return the innermost statement that a frame is running, if its source can be found."""
    place = inspect.getframeinfo(frame, 0).positions
    source = "".join(linecache.getlines(frame.f_code.co_filename, frame.f_globals))
    at = (place and place.lineno) or 0, (place and place.col_offset) or 0
    around = (
        each
        for each in reversed(_statements(source))
        if (each.lineno, each.col_offset) <= at < (each.end_lineno or 0, each.end_col_offset or 0)
    )
    return next(around, None)


@functools.lru_cache(maxsize=8)
def _statements(source: str) -> list[ast.stmt]:
    """Return all statements, each after those that contain it."""
    try:
        return [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.stmt)]
    except SyntaxError:
        return []
