"""The fuzz targets.

Each module has a class `Target`, made with a scratch folder. `seeds()` gives valid inputs to start
from, `check(data)` raises if seqfeed mishandles an input, and `longest` bounds an input's size.
"""

NAMES = ("messages", "batches", "frames", "index", "state", "cache")
