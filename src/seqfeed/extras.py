"""Imports of optional dependencies."""

from __future__ import annotations

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    """Import a module that one of seqfeed's extras provides, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name is None or not f"{module}.".startswith(f"{error.name}."):
            raise
        raise ModuleNotFoundError(
            f"this needs {error.name}, which comes with seqfeed's '{extra}' extra. In a clone of "
            f'seqfeed, run: pip install ".[{extra}]"',
            name=error.name,
        ) from error
