"""Records as a string column, without moving them out of the buffer that they were read into."""

from __future__ import annotations

from typing import Any

from seqfeed.arrays import Strings
from seqfeed.arrays.blocks import Records


class Unmoved(Strings):
    """Its strings are gathered only if something other than the decoder wants them.

    >>> Unmoved(as_records(Strings.from_list(["a", "bc"]))).tolist()
    [b'a', b'bc']
    """

    __slots__ = ("records",)

    def __init__(self, records: Records) -> None:
        self.records, self.shape = records, (len(records),)

    @property
    def size(self) -> int:
        return len(self.records)

    @property
    def nbytes(self) -> int:
        return self.records.nbytes

    def __getattr__(self, name: str) -> Any:
        if name not in ("data", "offsets"):
            raise AttributeError(name)
        gathered = self.records.columns()
        self.data, self.offsets = gathered.data, gathered.offsets
        return getattr(gathered, name)


def as_records(strings: Strings) -> Records:
    if isinstance(strings, Unmoved):
        return strings.records
    return Records(strings.data, strings.offsets[:-1], strings.offsets[1:])
