"""`tf.io.gfile`: files at local paths and fsspec URLs."""

# ruff: noqa: F401
from seqfeed.tf._core.names import lacking as _lacking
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

__getattr__ = _lacking("tf.io.gfile")
