"""JSON for values that JSON lacks. The kernel writes records by the same rules."""

from __future__ import annotations

import base64
import json
import math
import re
from typing import Any

#: The only key of a line that stands for a record which is not an Example.
RECORD = "$record"

# Characters that JSON allows as they are, but that steer a terminal or end a line for some readers.
_UNSAFE = re.compile(
    rb"\x7f|\xc2[\x80-\x9f]|\xd8\x9c|\xe2\x80[\x8e\x8f\xa8-\xae]|\xe2\x81[\xa6-\xa9]"
)


def to_json_value(value: Any) -> Any:
    r"""Return a value with its bytes as text or base64, and its NaN and infinities tagged.

    >>> to_json_value([b"caf\xc3\xa9", b"\xff", float("-inf")])
    ['café', {'$base64': '/w=='}, {'$float': '-Infinity'}]
    """
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return {"$base64": base64.b64encode(value).decode()}
    if isinstance(value, float):
        return value if math.isfinite(value) else {"$float": json.dumps(value)}
    if isinstance(value, dict):
        return {key: to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(to_json_value, value))
    return value if value is None or isinstance(value, int | str) else str(value)


_encode = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=to_json_value
).encode


def dumps(value: Any) -> str:
    try:
        return _encode(value)
    except ValueError:  # Only now is it worth a walk in Python.
        return _encode(to_json_value(value))


def made_safe(text: bytes) -> bytes:
    """Return equal JSON in which control codes are escaped."""
    if text.isascii() and b"\x7f" not in text:
        return text
    return _UNSAFE.sub(lambda match: b"\\u%04x" % ord(match[0].decode()), text)
