"""`tf.gfile`, which TensorFlow 2 renamed to `tf.io.gfile`."""

from seqfeed.tf._io import files as _files
from seqfeed.tf._ops.removed import respelled as _respelled

GFile = FastGFile = Open = _files.GFile
Copy = _respelled(_files.copy, "src dst overwrite", oldpath="src", newpath="dst")
DeleteRecursively = _respelled(_files.rmtree, "path", dirname="path")
Exists = _respelled(_files.exists, "path", filename="path")
Glob = _respelled(_files.glob, "pattern", filename="pattern")
IsDirectory = _respelled(_files.isdir, "path", dirname="path")
ListDirectory = _respelled(_files.listdir, "path", dirname="path")
MakeDirs = _respelled(_files.makedirs, "path", dirname="path")
MkDir = _respelled(_files.mkdir, "path", dirname="path")
Remove = _respelled(_files.remove, "path", filename="path")
Rename = _respelled(_files.rename, "src dst overwrite", oldname="src", newname="dst")
Stat = _respelled(_files.stat, "path", filename="path")
Walk = _respelled(_files.walk, "top topdown", in_order="topdown")
