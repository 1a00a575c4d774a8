"""The keys of JSON objects, which are either the names of fields or data, as in word counts."""

from __future__ import annotations

import contextlib
import json
from collections import Counter, defaultdict
from collections.abc import Collection
from typing import Any

from seqfeed import wording
from seqfeed.errors import LimitError
from seqfeed.tables.json_rows import DECODER, Number
from seqfeed.tables.options import TableOptions
from seqfeed.tables.text_pieces import TextPiece

# Objects are maps if they have more keys than this among them, and each lacks nearly all of them.
_MOST_FIELDS = 1000
_SPARSENESS = 20
_MOST_DENSE_FIELDS = 10_000  # Beyond this, even if each has them all.

Place = tuple[str, ...]


class Keys:
    """A count of the keys at each place in the rows."""

    def __init__(self) -> None:
        self._keys: defaultdict[Place, set[str]] = defaultdict(set)
        self._objects: Counter[Place] = Counter()
        self._entries: Counter[Place] = Counter()

    def add(self, piece: TextPiece) -> None:
        for line in piece.data.split(b"\n"):
            with contextlib.suppress(ValueError, RecursionError):  # Reading it will say why.
                self._walk((), json.loads(line))

    def _walk(self, place: Place, value: Any) -> None:
        if isinstance(value, dict):
            self._keys[place].update(value)
            self._objects[place] += 1
            self._entries[place] += len(value)
            for key, item in value.items():
                if isinstance(item, dict | list):
                    self._walk((*place, key), item)
        elif isinstance(value, list) and {dict, list} & set(map(type, value)):
            for item in value:
                self._walk(place, item)

    def names(self) -> set[str]:
        return {".".join((*place, key)) for place, keys in self._keys.items() for key in keys}

    def widest_map(self, options: TableOptions) -> Place | None:
        """Return the place of objects whose keys, as columns, would be nearly all gaps."""
        keys: Counter[Place] = Counter()
        entries: Counter[Place] = Counter()
        for place, own in self._keys.items():
            if not options.columns or (place and place[0] in options.columns):
                for end in range(bool(options.columns), len(place) + 1):
                    keys[place[:end]] += len(own)
                    entries[place[:end]] += self._entries[place]
        sparse = [
            place
            for place, count in keys.items()
            if count > _MOST_FIELDS and count * self._objects[place] > _SPARSENESS * entries[place]
        ]
        sparse += [p for p in keys if p and len(self._keys[p]) > _MOST_DENSE_FIELDS]
        widest = max(sparse, key=lambda place: len(self._keys[place]), default=None)
        if widest == ():
            raise LimitError(
                f"the rows have {keys[()]:,} keys among them, and each row has only a few. Choose "
                f"some with {wording.columns()}, or put them in one object, which is read as a map"
            )
        return widest


def with_entries(piece: TextPiece, maps: Collection[Place]) -> TextPiece:
    """Rewrite the objects at these places as lists of a "key" and a "value", as Parquet has."""

    def spelled(place: Place, value: Any) -> str:
        if isinstance(value, dict) and place in maps:
            inner = (*place, "value")
            pairs = (f'{{"key":{json.dumps(k)},"value":{spelled(inner, value[k])}}}' for k in value)
            return f"[{','.join(pairs)}]"
        if isinstance(value, dict):
            pairs = (f"{json.dumps(k)}:{spelled((*place, k), value[k])}" for k in value)
            return f"{{{','.join(pairs)}}}"
        if isinstance(value, list):
            return f"[{','.join(spelled(place, item) for item in value)}]"
        return value if isinstance(value, Number) else json.dumps(value)

    def rewritten(line: str) -> str:
        try:
            return spelled((), DECODER.decode(line))
        except (ValueError, RecursionError):  # Reading it will say why.
            return line

    if not maps:
        return piece
    return TextPiece(
        "\n".join(map(rewritten, piece.data.decode().split("\n"))).encode(), piece.line
    )
