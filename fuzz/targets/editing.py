"""Turning a fuzzer's bytes into edits of JSON, so that few inputs end at a syntax error."""

import copy
import json
import struct

from seqfeed import _kernel

_VALUES = [
    *(None, True, False, 0, 1, -1, 2, 16, 2**31, 2**40, 2**62, 2**63 - 1, 2**63, 2**64, -(2**63)),
    *(
        0.5,
        1.0,
        1e300,
        float("nan"),
        float("inf"),
        "",
        "x",
        "gzip",
        "O",
        "U1",
        "V0",
        "f2",
        "\ud800",
    ),
    *([], [0], [0, 0], [[]], [None], [-1, -1], [2**40, 2**40], {}, {"x": 0}),
]


def _slots(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _slots(value[key])


def edited(value, edits):
    """Apply edits of three bytes each: where, what to do, and an argument."""
    value = copy.deepcopy(value)
    for where, action, argument in zip(edits[::3], edits[1::3], edits[2::3], strict=False):
        if not (slots := list(_slots(value))):
            break
        parent, key = slots[where % len(slots)]
        action %= 6
        if action < 2 and isinstance(parent[key], int):
            parent[key] += argument - 128 if action else argument % 7 - 3
        elif action == 2:
            del parent[key]
        elif action == 3 and isinstance(parent, list):
            parent.insert(key, copy.deepcopy(parent[key]))
        elif action == 4:
            donor, donated = slots[argument % len(slots)]
            parent[key] = copy.deepcopy(donor[donated])
        else:
            parent[key] = copy.deepcopy(_VALUES[argument % len(_VALUES)])
    return value


def opened(container):
    """Return the body and the footer of one of seqfeed's own files."""
    start = len(container) - 12 - int.from_bytes(container[-12:-4], "little")
    return container[:start], json.loads(container[start:-12])


def sealed(body, footer):
    """Return a file of that kind whose checksum holds."""
    text = json.dumps(footer).encode()
    data = body + text + struct.pack("<Q", len(text))
    return data + struct.pack("<I", _kernel.crc32c(data))
