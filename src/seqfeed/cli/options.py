"""The arguments that several commands share."""

from __future__ import annotations

import ast
import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, Any, Literal

from typer import Argument, Option

import seqfeed as sf

Inputs = Annotated[
    list[str],
    Argument(
        metavar="FILES...",
        help="Paths, folders, globs, name@8 patterns or URLs.",
        show_default=False,
    ),
]
Output = Annotated[str, Argument(metavar="OUT", help="A path or a URL.", show_default=False)]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Force = Annotated[bool, Option("--force", help="Replace an output that exists.")]
SkipDamage = Annotated[bool, Option("--skip-damage", help="Pass over damage, with a warning.")]
Compression = Annotated[
    str, Option(metavar="NAME", help="Of the output: none, gzip, ...; auto goes by its suffix.")
]
Format = Annotated[
    str | None,
    Option("--from", metavar="FORMAT", help="Of the input: tfrecord, parquet, jsonl, csv or tsv."),
]
Storage = Annotated[
    list[str] | None,
    Option(
        "--storage-option",
        "-s",
        metavar="NAME=VALUE",
        help="For URLs, as fsspec names it. Repeatable.",
    ),
]
Reading = Annotated[
    list[str] | None,
    Option(
        "--read",
        "-r",
        metavar="NAME=VALUE",
        help="For tables, as sf.read_table names it. Repeatable.",
    ),
]

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_ALWAYS_TEXT = re.compile(r"key|secret|token|pass|user|name$")


@contextmanager
def with_standard_input(files: list[str], folder: str | None) -> Iterator[list[str]]:
    """Replace "-" by a temporary copy of standard input, since a conversion reads twice."""
    if "-" not in files:
        yield files
        return
    with tempfile.TemporaryDirectory(prefix="seqfeed-", dir=folder) as made:
        with open(copy := os.path.join(made, "standard input"), "wb") as stream:
            shutil.copyfileobj(sys.stdin.buffer, stream)
        yield [copy if file == "-" else file for file in files]


def output(target: str) -> str:
    """Refuse "-", which as an input means standard input and would here name a file."""
    if target == "-":
        raise ValueError(
            "the output cannot be standard output: name a file, or print with `seqfeed cat`"
        )
    return target


def on_damage(skip: bool) -> Literal["raise", "skip"]:
    return "skip" if skip else "raise"


def settings(pairs: list[str] | None) -> dict[str, Any] | None:
    r"""Return NAME=VALUE pairs as a dict. A value is JSON or a Python literal, or else text.

    >>> settings(["anon=true", "key=1234", "quote=None", r"delimiter=\t", "types={'a': 'bytes'}"])
    {'anon': True, 'key': '1234', 'quote': None, 'delimiter': '\t', 'types': {'a': 'bytes'}}
    """
    found = {}
    for number, pair in enumerate(pairs or (), 1):
        name, equals, text = pair.partition("=")
        if not equals:  # Without the text, which may be a secret.
            raise ValueError(f"an option is written NAME=VALUE, but number {number} has no '='")
        is_text = _ALWAYS_TEXT.search(name) and not text.startswith("{")
        found[name] = text if is_text else _value(text)
    return found or None


def reading(pairs: list[str] | None) -> dict[str, Any] | None:
    """Like `settings`, but names and cells are text even where they look like numbers.

    >>> reading(["missing=-999", "names=[2023, 2024]"])
    {'missing': ['-999'], 'names': ['2023', '2024']}

    Among `types`, "int64[]" stands for `Seq("int64")`.
    """
    found = settings(pairs) or {}
    for name in ("columns", "names", "missing"):
        if (value := found.get(name)) is not None:
            found[name] = list(map(str, value if isinstance(value, list | tuple) else [value]))
    if isinstance(types := found.get("types"), dict):
        for name, kind in types.items():
            if isinstance(kind, str) and kind.endswith("[]"):
                types[name] = sf.Seq(kind.removesuffix("[]"))
    return found or None


def _value(text: str) -> Any:
    for read in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError):
            return read(text)
    return "\t" if text == r"\t" else text


def names(given: list[str] | None) -> list[str]:
    r"""Return names that are repeated or divided by commas. `\,` is a comma within a name.

    >>> names(["a,b", r"c\,d"])
    ['a', 'b', 'c,d']
    """
    return [n.replace(r"\,", ",") for each in given or () for n in re.split(r"(?<!\\),", each)]


def byte_count(text: str) -> int:
    """
    >>> byte_count("1.5GB"), byte_count("200m")
    (1500000000, 200000000)
    """
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmgt]?)(?:i?b)?", text.lower())):
        raise ValueError(f"an amount of memory is written like 500MB or 4GB, not {text!r}")
    return int(float(match[1]) * _UNITS[match[2]])
