"""Damaged and forged files behind `cache(path)`.

The input chooses a cache, and edits its footer and its body. A damaged cache must be built again
and give the right elements. If the checksum is made to hold, nothing can tell that values were
changed, and reading may fail; but it must end, in little memory, without a crash.
"""

import collections
from contextlib import suppress
from itertools import islice

import numpy as np

import seqfeed as sf

from .editing import edited, opened, sealed

Pair = collections.namedtuple("Pair", "left right")


def sources():
    rows = sf.from_slices(
        {
            "id": np.arange(4),
            "x": [[1], [], [2, 3], [4]],
            "words": [["a"], ["bc", ""], [], ["d"]],
            "steps": [[[1.5], []], [], [[2.0, 3.0]], [[]]],
        }
    )
    unlike = [1, b"two", Pair(3.0, [4]), {b"key": np.ones((2, 2), np.float16)}, (None, 5)]
    return [
        rows,
        rows.padded_batch(2),
        sf.from_slices(["a", "bc"]),
        sf.from_generator(lambda: unlike),
    ]


def listed(dataset):
    return repr(list(dataset))


class Target:
    longest = 26

    def __init__(self, folder):
        self._cases = []
        for number, source in enumerate(sources()):
            path = folder / f"cache-{number}"
            self._cases.append((source, path, listed(source.cache(path)), path.read_bytes()))

    def seeds(self):
        cases = range(len(self._cases))
        return [
            bytes([case, edits, 9, 0, 4, 40, 0, 2]) for case in cases for edits in (0, 1, 2, 255)
        ]

    def check(self, data):
        if len(data) < 2:
            return
        source, path, expected, whole = self._cases[data[0] % len(self._cases)]
        forged, split = data[1] < 240, 2 + 3 * (data[1] % 4) * (data[1] < 240)
        body, footer = opened(whole)
        content, edits = bytearray(body if forged else whole), data[split:]
        for low, high, value in zip(edits[::3], edits[1::3], edits[2::3], strict=False):
            content[(low | high << 8) % len(content)] = value
        path.unlink()
        path.write_bytes(sealed(content, edited(footer, data[2:split])) if forged else content)
        if content[:8] != whole[:8]:
            return  # With its ending damaged too, it may be taken for a user's file.
        dataset = source.cache(path)
        if not forged:
            assert listed(dataset) == expected
            return
        len(dataset)  # Opening never fails: what does not fit its layout is built again.
        for each in (dataset, dataset.shuffle(seed=0).padded_batch(2)):
            with suppress(ValueError, TypeError, LookupError):
                list(islice(each, 8))
