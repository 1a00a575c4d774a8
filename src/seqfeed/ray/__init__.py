"""TFRecord files on a cluster, through Ray Data. This needs the `ray` extra."""

from seqfeed.ray.batches import PadBatch, Transform
from seqfeed.ray.datasink import write
from seqfeed.ray.datasource import read

__all__ = ["PadBatch", "Transform", "read", "write"]
