"""The error for a TensorFlow name that this layer does not have."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn

_COVERED = {
    "tf": "TensorFlow's input pipelines: see docs/tensorflow.md, and the table of covered names in "
    "docs/tensorflow-names.md",
    "tfds": "reading data sets that are already prepared: see docs/tfds.md",
}


def lacking(namespace: str) -> Callable[[str], Any]:
    """Return a module `__getattr__` that says a name is not covered, and where to look.

    >>> lacking("tf.math")("bessel_i0")
    Traceback (most recent call last):
    AttributeError: seqfeed.tf does not have tf.math.bessel_i0. ...
    """

    def missing(name: str) -> NoReturn:
        root = "tfds" if namespace.startswith("tfds") else "tf"
        raise AttributeError(
            f"seqfeed.{root} does not have {namespace}.{name}. It covers {_COVERED[root]}"
        )

    return missing


def explain_missing_names() -> None:
    """Give `lacking` to each public module below `seqfeed.tf` that has no `__getattr__` yet."""
    for name, module in list(sys.modules.items()):
        if name.startswith("seqfeed.tf.") and "._" not in name:
            vars(module).setdefault("__getattr__", lacking(name.removeprefix("seqfeed.")))


def inheriting(namespace: str, base: str) -> Callable[[str], Any]:
    """Return a module `__getattr__` that finds the names of the module `base`."""

    def find(name: str) -> Any:
        names = vars(importlib.import_module(base))
        return names[name] if name in names and name != "__path__" else lacking(namespace)(name)

    return find


def namespace(name: str, **names: Any) -> ModuleType:
    """Return a module with only these names."""
    module = ModuleType(f"seqfeed.{name}")
    vars(module).update(names, __getattr__=lacking(name))
    return module


def variant(namespace: str, base: str, **changed: Any) -> ModuleType:
    """Return a module that is `base`, except for some names."""
    module = ModuleType(f"seqfeed.{namespace}")
    vars(module).update(changed, __getattr__=inheriting(namespace, base))
    return module


def refuse(operation: str, **arguments: object) -> None:
    """Raise for any argument that is set, as ignoring it would change the result."""
    for name, value in arguments.items():
        if value is not None and value is not False:
            raise NotImplementedError(
                f"seqfeed.tf does not support the argument `{name}` of {operation}; "
                "docs/tensorflow-names.md lists what is covered"
            )
