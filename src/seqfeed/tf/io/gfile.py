"""`tf.io.gfile`: files at local paths and fsspec URLs."""

# ruff: noqa: F401
from seqfeed.tf._io.files import (
    GFile,
    copy,
    exists,
    glob,
    isdir,
    join,
    listdir,
    makedirs,
    mkdir,
    remove,
    rename,
    rmtree,
    stat,
    walk,
)
