"""Whether code is the user's own or installed, and under which name and version."""

from __future__ import annotations

import functools
import importlib.util
import os
import sys
from collections.abc import Mapping
from types import FunctionType, MethodDescriptorType, ModuleType, WrapperDescriptorType
from typing import Any

_PACKAGE_FOLDERS = {"site-packages", "dist-packages"}
_IMMUTABLE = 1 << 8  # A flag of types.
_COMPILED_METHODS = (MethodDescriptorType, WrapperDescriptorType)


def version(module: object) -> str | None:
    """Return the version of the library that has this module, or None for the user's own.

    A project that is installed as editable is the user's own. Nothing is imported.

    >>> version("json.decoder") == version("builtins") != None
    True
    """
    if not isinstance(module, str):
        return None
    top = module.partition(".")[0]
    if top == "seqfeed":
        return str(sys.modules[top].__version__)
    try:
        spec = sys.modules[top].__spec__ if top in sys.modules else importlib.util.find_spec(top)
    except (AttributeError, ImportError, ValueError):
        return None
    if spec is None or top in ("__main__", "__mp_main__"):
        return None
    return _version_at(top, spec.origin or next(iter(spec.submodule_search_locations or ()), ""))


@functools.cache
def _version_at(top: str, origin: str) -> str | None:
    if _PACKAGE_FOLDERS.isdisjoint(origin.split(os.sep)):
        standard = os.path.dirname(os.__file__) + os.sep
        if origin in ("built-in", "frozen") or origin.startswith(standard):
            return "{} {}.{}.{}".format(sys.implementation.name, *sys.version_info)
        return None
    from importlib import metadata

    try:
        return metadata.version(top)
    except metadata.PackageNotFoundError:
        names = sorted(set(_distributions().get(top, ())))
        return " ".join(f"{name} {metadata.version(name)}" for name in names) or None


@functools.cache
def _distributions() -> Mapping[str, list[str]]:
    from importlib import metadata

    return metadata.packages_distributions()  # It reads every installed package's list of files.


def installed_name(value: Any) -> tuple[str, str, str] | None:
    """Return module, name and version, if a library offers this very object under its name."""
    try:
        # `random.choice` and its like are methods of an object that their module keeps.
        module = getattr(value, "__module__", None) or type(value.__self__).__module__
        if release := version(module):
            for name in (getattr(value, "__qualname__", ""), value.__name__):
                found: Any = sys.modules.get(module)
                for part in name.split("."):
                    found = getattr(found, part, None)
                if found is value:
                    return module, name, release
    except Exception:  # An object's `__getattr__` may raise anything.
        pass
    return None


def is_own(kind: type) -> bool:
    """Tell whether a class is Python code that no library's name and version identify."""
    if _is_compiled(kind):
        return False
    if version(kind.__module__) is None:
        return True
    # Classes that are made at run time get the module of whatever made them.
    made = kind.__module__ in ("abc", "types") or "<locals>" in kind.__qualname__
    return made and not installed_name(kind)


def _is_compiled(kind: type) -> bool:
    if kind.__flags__ & _IMMUTABLE:
        return True
    return any(
        type(member).__name__ in ("instancemethod", "nb_method")  # pybind11's and nanobind's
        or (type(member) in _COMPILED_METHODS and member.__objclass__ is kind)
        for member in vars(kind).values()
    )


def is_definition(value: Any) -> bool:
    return issubclass(type(value), FunctionType | type | ModuleType)


def type_name(kind: type) -> str:
    hidden = kind.__module__ in ("builtins", "__main__", "__mp_main__")
    return kind.__qualname__ if hidden else f"{kind.__module__}.{kind.__qualname__}"


def title(value: Any) -> str:
    """Return what to call a value in a message, without showing its content.

    >>> title(title), title(iter(()))
    ('the function title', 'an object of type tuple_iterator')
    """
    if not is_definition(value):
        return f"an object of type {type_name(type(value))}"
    noun = {FunctionType: "function", ModuleType: "module"}.get(type(value), "class")
    return f"the {noun} {value.__name__}"
