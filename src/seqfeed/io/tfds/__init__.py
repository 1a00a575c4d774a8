"""Folders that TensorFlow Datasets has prepared: their metadata, splits and features."""

import os
import re
from collections.abc import Sequence

from seqfeed.storage.files import File

INFO, FEATURES = "dataset_info.json", "features.json"

#: The usual name of a shard. Its group is the split, if the data set's name has no hyphen.
SHARD = re.compile(r"[^-]*-(.+)\.(?:tfrecord|array_record)-\d+-of-\d+")


def may_be_shards(files: Sequence[File]) -> bool:
    """Tell, without a request or an import, whether it is worth looking for metadata."""
    folder, name = os.path.split(files[0].location)
    return bool(SHARD.fullmatch(name)) or (files[0].is_local and os.path.exists(f"{folder}/{INFO}"))
