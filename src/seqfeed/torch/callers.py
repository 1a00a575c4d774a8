"""Who is iterating.

A `DataLoader` tells its dataset nothing about itself, and the frameworks tell a loader too little
to keep its records whole. So the adapters look for them among the calls that are under way, which
needs no import of a framework.
"""

from __future__ import annotations

import sys
from types import FrameType
from typing import Any


def caller(module: str, method: str | None = None) -> Any:
    """Return the object of the nearest running method in a module whose name ends so, or None."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        inside = str(frame.f_globals.get("__name__")).endswith(module)
        if inside and method in (None, frame.f_code.co_name) and "self" in frame.f_locals:
            return frame.f_locals["self"]
        frame = frame.f_back
    return None
