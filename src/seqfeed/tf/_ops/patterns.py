"""RE2 patterns, as TensorFlow takes them, rewritten for Python's `re`."""

from __future__ import annotations

import functools
import itertools
import re
import sys
import unicodedata
from collections import deque
from collections.abc import Callable

import numpy as np

from seqfeed.tf.errors import InvalidArgumentError

_POSIX = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "ascii": r"\x00-\x7f",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r" \t\n\v\f\r",
    "upper": "A-Z",
    "word": "0-9A-Za-z_",
    "xdigit": "0-9A-Fa-f",
}
# These cover ASCII alone in RE2, although it folds the case of all letters.
_PERL = {"d": "0-9", "s": r" \t\n\f\r", "w": "0-9A-Za-z_"}
# How bytes that are not UTF-8 appear once decoded. Nothing matches them.
_INVALID = r"\udc80-\udcff"
_TOKEN = re.compile(
    r"\\[pP](?:\{[^}]*\}|.)|\\x\{[0-9a-fA-F]+\}|\\Q.*?(?:\\E|\Z)|\\.|\[:\^?[a-z]+:\]"
    r"|\(\?(?:[=!>#(]|<[=!]|P=|[imsU]+\)|<)|.",
    re.DOTALL,
)


def _all_characters() -> str:
    return np.arange(sys.maxunicode + 1, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")


def _range(start: int, end: int) -> str:
    return rf"\U{start:08x}-\U{end - 1:08x}"


@functools.cache
def _categories() -> list[tuple[str, str]]:
    """Return each run of characters that have one general category, with its name."""
    found, start = [], 0
    for name, run in itertools.groupby(map(unicodedata.category, _all_characters())):
        end = start + len(list(run))
        found.append((name, _range(start, end)))
        start = end
    return found


@functools.cache
def _members(token: str) -> tuple[str, bool] | None:
    """Return the characters of a named class, and whether it means all the others."""
    if token.startswith("[:") and token.strip("[:^]") in _POSIX:
        return _POSIX[token.strip("[:^]")], "^" in token
    if token[0] == "\\" and token[1:].lower() in _PERL:
        return _PERL[token[1].lower()], token[1].isupper()
    if token[:2] not in (r"\p", r"\P"):
        return None
    name = token[2:].strip("{^}")
    if not re.fullmatch("C[cfos]?|L[lmotu]?|M[cen]?|N[dlo]?|P[cdefios]?|S[ckmo]?|Z[lps]?", name):
        raise NotImplementedError(
            rf"of the classes \p{{...}}, seqfeed.tf has the general categories, but not {name!r}"
        )
    found = "".join(run for category, run in _categories() if category.startswith(name))
    return found, (token[1] == "P") != ("^" in token)


@functools.cache
def _others(members: str) -> str:
    runs = re.finditer(f"[^{_INVALID}{members}]+", _all_characters())
    return "".join(_range(*run.span()) for run in runs)


def _literal(token: str) -> str | None:
    """Return the text of an escape that only RE2 has."""
    if token.startswith(r"\x{"):
        return re.escape(chr(int(token[3:-1], 16)))
    return re.escape(token[2:].removesuffix(r"\E")) if token.startswith(r"\Q") else None


def _character_class(tokens: deque[str]) -> str:
    """Take the rest of a class, after its `[`."""
    negated = bool(tokens) and tokens[0] == "^" and bool(tokens.popleft())
    parts: list[str] = []

    def character(token: str) -> str:
        return _literal(token) or (token if token[0] == "\\" else re.escape(token))

    while tokens:
        token = tokens.popleft()
        if token == "]" and parts:
            return f"[^{_INVALID}{''.join(parts)}]" if negated else f"[{''.join(parts)}]"
        if named := _members(token):
            parts.append(_others(named[0]) if named[1] else named[0])
        elif len(tokens) > 1 and tokens[0] == "-" and tokens[1] != "]":
            parts.append(character(token) + tokens.popleft() + character(tokens.popleft()))
        else:
            parts.append(character(token))
    raise re.error("a class lacks its ]")


def _translate(pattern: str) -> str:
    tokens, parts = deque(_TOKEN.findall(pattern)), list[str]()
    lines, scopes = re.search(r"\(\?[isU]*m", pattern), [0]
    while tokens:
        token = tokens.popleft()
        if token[0] == "\\" and (named := _members(token)):
            token = f"[^{_INVALID}{named[0]}]" if named[1] else f"[{named[0]}]"
        elif (literal := _literal(token)) is not None:
            token = literal
        elif token == "[":
            token = _character_class(tokens)
        elif token == ".":
            token = f"(?:(?![{_INVALID}]).)"
        elif token == "{" and tokens and tokens[0] == ",":
            token = r"\{"
        elif token == r"\z" or (token == "$" and not lines):
            token = r"\Z"
        elif token in (r"\b", r"\B"):
            token = f"(?a:{token})"
        elif re.fullmatch(r"\(\?[imsU]+\)", token):
            # Flags hold to the end of their group; Python wants a group of their own.
            if parts:
                token, scopes[-1] = f"{token[:-1]}:", scopes[-1] + 1
        elif token in ("(", "(?<"):
            token = token.replace("?", "?P")
            scopes.append(0)
        elif token == ")" and len(scopes) > 1:
            token += ")" * scopes.pop()
        elif token.startswith("(?") or re.fullmatch(r"\\[1-9Z]", token):
            raise re.error(f"RE2 does not have {token}")
        parts.append(token)
    return "".join(parts) + ")" * scopes[0]


@functools.lru_cache(256)
def _compiled(pattern: bytes) -> re.Pattern[str]:
    try:
        return re.compile(_translate(pattern.decode()))
    except (re.error, ValueError) as error:
        raise InvalidArgumentError(f"the pattern {pattern!r} is invalid: {error}") from None


def matcher(pattern: bytes) -> Callable[[bytes], bool]:
    match = _compiled(pattern).fullmatch
    return lambda item: match(item.decode(errors="surrogateescape")) is not None


@functools.lru_cache(256)
def replacer(pattern: bytes, rewrite: bytes, everywhere: bool) -> Callable[[bytes], bytes]:
    compiled, given = _compiled(pattern), rewrite.decode(errors="surrogateescape")
    escapes = re.findall(r"\\(.?)", given, re.DOTALL)
    if any(e != "\\" and not (e.isdigit() and int(e) <= compiled.groups) for e in escapes):
        raise InvalidArgumentError(f"the rewrite {rewrite!r} has an escape that is not a group")
    template = re.sub(r"\\(\\|\d)", lambda m: m[0] if m[1] == "\\" else rf"\g<{m[1]}>", given)
    may_be_empty = re.search(rb"[*?|]|\{0", pattern)

    def replace(item: bytes) -> bytes:
        end = -1

        def unless_adjacent(match: re.Match[str]) -> str:
            # RE2 takes no empty match right after another match.
            nonlocal end
            skipped, end = match.end() == end, match.end()
            return "" if skipped else match.expand(template) if escapes else given

        source = item.decode(errors="surrogateescape")
        done = compiled.sub(
            unless_adjacent if may_be_empty else template, source, 0 if everywhere else 1
        )
        return done.encode(errors="surrogateescape")

    return replace
