"""Refusing a function with random numbers of its own, where its results must come out again.

Ranks, workers and a resumed pass each work out the same choices for themselves. If those go by
values that a function has made at random, they disagree, and records are lost and repeated.

A sample of the calls is watched. One that moves a global generator, or whose function holds a
generator, is made again, and only a different result is refused: another thread may have drawn, or
the function may have seeded its generator from the element.
"""

from __future__ import annotations

import inspect
import itertools
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType
from typing import Any, TypeAlias

import numpy as np

from seqfeed.arrays import convert, foreign, nest
from seqfeed.errors import DataError
from seqfeed.pipeline.engine.run import Run
from seqfeed.pipeline.engine.stage import notes

_View: TypeAlias = Callable[[Any], Any] | None

_FIRST_CALLS, _THEN_EVERY = 256, 128
_COMPARED = 8  # Elements at the start of an iterator.
_GENERATORS = {"default_rng", "Generator", "Random", "RandomState", "SystemRandom", "urandom"}


def repeatable(function: Callable[..., Any], run: Run) -> Callable[..., Any]:
    """Return the function, or where this run needs that, one that checks it as it goes."""
    if not run.repeatable:
        return function
    watched = notes(run.session, repeatable)
    if id(function) not in watched:
        watched[id(function)] = _Watched(function, _lengths if function is run.measured else None)
    checked: _Watched = watched[id(function)]
    return checked


def checked_call(function: Callable[[], Any], holder: Callable[..., Any]) -> Any:
    """Call a source's function once, and check it. `holder` is the user's code behind it."""
    return _checked(function, holder, _holds_generator(holder), ())


class _Watched:
    def __init__(self, function: Callable[..., Any], view: _View) -> None:
        self.function, self.view, self.calls = function, view, itertools.count()
        self.suspect = _holds_generator(function)

    def __call__(self, *arguments: Any) -> Any:
        if (number := next(self.calls)) >= _FIRST_CALLS and number % _THEN_EVERY:
            return self.function(*arguments)
        return _checked(self.function, self.function, self.suspect, arguments, self.view)


def _checked(
    call: Callable[..., Any],
    holder: Any,
    suspect: bool,
    arguments: tuple[Any, ...],
    view: _View = None,
) -> Any:
    given, before = convert.as_element(arguments, copy=True), _global_states()
    result, seen = _looked_at(call(*arguments))
    if suspect or _global_states() != before:
        from seqfeed.pipeline.fingerprint.digest import fingerprint

        def digest(value: Any) -> str:
            return fingerprint(view(value) if view else value, lenient=True)

        if digest(seen) != digest(_looked_at(call(*given))[1]):
            name = getattr(inspect.unwrap(holder), "__qualname__", type(holder).__name__)
            raise DataError(
                f"the function {name} draws random numbers of its own, so ranks, workers, "
                "parts or a resumed pass would choose other elements, and lose or repeat some. "
                "Draw with random_map(lambda element, rng: ...), and reorder with shuffle()."
            )
    return result


def _lengths(result: Any) -> Any:
    """Return what batching by length can go by: sizes, and single integers."""

    def outline(leaf: Any) -> Any:
        if getattr(leaf, "ndim", 0) or isinstance(leaf, bytes | list):
            return len(leaf)
        return None if isinstance(leaf, np.floating) else leaf

    return nest.map_leaves(outline, convert.as_element(result))


def _looked_at(result: Any) -> tuple[Any, Any]:
    """Return a result that is as good as new, and what it is compared by."""
    if not isinstance(result, Iterator):
        return result, result
    rest, head, failure = foreign.onward(result), [], None
    try:
        for element in itertools.islice(rest, _COMPARED):
            head.append(convert.as_element(element, copy=True))
    except Exception as error:
        failure = error

    def again() -> Iterator[Any]:
        try:
            yield from head
            if failure:
                raise failure
            yield from rest if len(head) == _COMPARED else ()
        finally:
            getattr(result, "close", lambda: None)()

    return again(), head


def _global_states() -> list[Any]:
    states: list[Any] = [random.getstate()]
    if numpy := sys.modules.get("numpy.random"):
        _, words, *rest = numpy.get_state()
        states += [words.tobytes(), rest]
    if state := getattr(sys.modules.get("torch"), "get_rng_state", None):
        states.append(state().numpy().tobytes())
    return states


def _holds_generator(value: Any, depth: int = 4) -> bool:
    """Whether this is a generator of random numbers, or code that reaches or makes one nearby."""
    if type(value).__name__ in _GENERATORS:
        return True
    if isinstance(value, CodeType):
        inner = (each for each in value.co_consts if isinstance(each, CodeType))
        return not _GENERATORS.isdisjoint(value.co_names) or any(map(_holds_generator, inner))
    reached: list[Any] = []
    if isinstance(value, FunctionType):
        reached = [value.__code__, *(value.__defaults__ or ())]
        with suppress(ValueError):  # A variable of the closure has no value yet.
            outer = inspect.getclosurevars(value)
            reached += [*outer.nonlocals.values(), *outer.globals.values()]
    elif isinstance(value, partial):
        reached = [value.func, *value.args, *value.keywords.values()]
    elif inspect.ismethod(value) or inspect.isbuiltin(value):
        reached = [value.__self__, getattr(value, "__func__", None)]
    elif not inspect.ismodule(value) and not inspect.isclass(value):
        reached = [*getattr(value, "__dict__", {}).values(), vars(type(value)).get("__call__")]
    return depth > 0 and any(_holds_generator(each, depth - 1) for each in reached)
