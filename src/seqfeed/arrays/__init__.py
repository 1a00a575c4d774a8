"""Columns: flat values and int64 offsets, as in Arrow."""

from seqfeed.arrays import functions  # noqa: F401  It enters NumPy's functions.
from seqfeed.arrays.columns import Column
from seqfeed.arrays.padded import Padded
from seqfeed.arrays.ragged import Ragged
from seqfeed.arrays.strings import Strings

__all__ = ["Column", "Padded", "Ragged", "Strings"]
