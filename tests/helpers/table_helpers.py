"""Shared by the tests of tables."""

import seqfeed as sf
from seqfeed.arrays import nest


def columns(dataset):
    """Return a whole dataset as a dict of Python lists."""
    batch = next(iter(dataset.batch(10**9)), {})
    return nest.map_leaves(lambda column: column.tolist(), batch)


def read(path, content, **options):
    """Write a file, and return what `read_table` makes of it."""
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return columns(sf.read_table(path, **options))
