"""TFRecord files on a cluster, through Ray Data. This needs the `ray` extra."""

from seqfeed.ray.batches import PadBatch, Transform
from seqfeed.ray.reading import read
from seqfeed.ray.writing import write

__all__ = ["PadBatch", "Transform", "read", "write"]
