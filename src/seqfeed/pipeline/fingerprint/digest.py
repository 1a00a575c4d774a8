"""A digest of any value, which for a function covers all that it could compute with."""

from __future__ import annotations

import marshal
from collections.abc import Generator
from typing import Any, NamedTuple

from seqfeed.pipeline.fingerprint import provenance, value_parts
from seqfeed.pipeline.fingerprint.value_parts import ATOMS, Opaque

_DEEPEST = 100_000  # Only objects that make up new parts without end get this far.
_SHOWN_STEPS = 12


class Unfingerprintable(ValueError):
    """Something has no stable content. The message names it, and how it was reached."""


def fingerprint(value: object, *, lenient: bool = False) -> str:
    """Return a digest that changes whenever the value, or what it computes, might.

    It is the same in every process, wherever the code stands in whichever file. A function counts
    with its code, defaults, closure, and the globals, imports and environment variables that it
    names. That goes on through the user's own functions, classes and modules, while installed
    code counts by its name and version. Comments, docstrings, loggers and locks do not count, and
    a path counts as text, not by what the file holds.

    An object may speak for itself with a method `__fingerprint__()` that returns other values.
    What has no stable content, such as an open file, raises `Unfingerprintable`. With `lenient`,
    it counts by the name of its type.

    >>> def scaled(by):
    ...     return lambda x: x * by
    >>> fingerprint(scaled(2)) == fingerprint(scaled(2)) != fingerprint(scaled(3))
    True
    """
    return _Walk().digest(_Step("", value, lenient)).hex()


class _Step(NamedTuple):
    label: str  # How the value is reached from its holder. Only errors show it.
    value: Any
    lenient: bool

    @property
    def key(self) -> tuple[int, bool]:
        return id(self.value), self.lenient


class _Frame(NamedTuple):
    step: _Step
    hasher: Any
    rest: Generator[_Step, bytes, None]


class _Walk:
    """Visits each object once. It has a stack of its own, since graphs of objects can be deep."""

    def __init__(self) -> None:
        self._stack: list[_Frame] = []
        # Each entry holds its object, so that no other can get the same id.
        self._seen: dict[tuple[int, bool], tuple[bytes, Any]] = {}

    def digest(self, root: _Step) -> bytes:
        from hashlib import sha256  # It loads OpenSSL, which a plain pass does not need.

        stack, seen = self._stack, self._seen
        step = root
        while True:
            result: Any = None
            if step.key in seen:
                result = seen[step.key][0]
            else:
                # Until it is finished, what refers back to an object gets its place in the walk.
                place = b"%d" % len(stack) + (stack[-1].hasher.digest() if stack else b"")
                seen[step.key] = sha256(place).digest(), step.value
                hasher = sha256()
                stack.append(_Frame(step, hasher, self._visit(step, hasher)))
            while True:
                try:
                    step = stack[-1].rest.send(result)
                    break
                except StopIteration:
                    done = stack.pop()
                    finished: bytes = done.hasher.digest()
                    if not stack:
                        return finished
                    result = finished
                    seen[done.step.key] = finished, done.step.value

    def _visit(self, step: _Step, hasher: Any) -> Generator[_Step, bytes, None]:
        """Put a value into `hasher`. Each step that this yields is answered with its digest."""
        _, value, lenient = step
        kind = type(value)
        try:
            if len(self._stack) > _DEEPEST:
                raise Opaque(f"it is nested more than {_DEEPEST} deep")
            parts = value_parts.parts(value)
        except (Opaque, Unfingerprintable) as cause:
            if not lenient:
                raise Unfingerprintable(self._complaint(str(cause))) from None
            parts = [("", "opaque"), ("", kind.__name__)]
        if kind not in value_parts.CONTAINERS and not issubclass(kind, type):
            # Whoever gave their class a `__fingerprint__` has answered for what its code uses.
            hasher.update(b"t" + (yield _Step("its class", kind, lenient or _vouched_for(kind))))
        for label, part in parts:
            if type(part) in ATOMS:
                hasher.update(b"a" + marshal.dumps(part, value_parts.MARSHAL_VERSION))
            elif type(part) is value_parts.Unordered:
                hasher.update(b"u%d:" % len(part) + (yield from self._unordered(part, lenient)))
            else:
                hasher.update(b"o" + (yield _Step(label, part, lenient)))

    def _unordered(self, members: list[Any], lenient: bool) -> Generator[_Step, bytes, bytes]:
        """Return the sorted digests of a set's members."""
        for kind in sorted(set(map(type, members)), key=provenance.type_name):
            yield _Step("a member's class", kind, lenient or _vouched_for(kind))
        known, digests = len(self._seen), []
        for member in members:
            digests.append((yield _Step("a member", member, lenient)))
            while len(self._seen) > known:  # A cycle's digest depends on where it was entered.
                self._seen.popitem()
        return b"".join(sorted(digests))

    def _complaint(self, cause: str) -> str:
        root, thing = self._stack[0].step.value, self._stack[-1].step.value
        route = [provenance.title(root)]
        for (label, value, _), _, _ in self._stack[1:]:
            if label:
                named = provenance.is_definition(value) and value.__name__ not in label
                route.append(f"{label} ({provenance.title(value)})" if named else label)
        if len(route) > _SHOWN_STEPS:
            route[_SHOWN_STEPS // 2 : -_SHOWN_STEPS // 2] = ["..."]
        reached = f", reached through {' -> '.join(route)}" if len(self._stack) > 1 else ""
        return f"cannot fingerprint {provenance.title(thing)}{reached}: {cause}"


def _vouched_for(kind: type) -> bool:
    speaker = next((base for base in kind.__mro__ if "__fingerprint__" in vars(base)), None)
    return speaker is not None and provenance.is_own(speaker)
