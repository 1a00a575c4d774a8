"""How the values of a spec lie in a `seqfeed.arrays` column.

| Spec | `depth` | Column |
|---|---|---|
| Dense, all sizes static | 0 | Array or `Strings` [rows, ...] |
| Dense, only the first size unknown | 1 | `Ragged` |
| Ragged, with static sizes inside | ragged rank + 1 | `Ragged` nested that deep |
| Sparse and `packed` | rank | `Ragged` nested that deep |
| Anything else | None | Object array [rows] of eager values |
"""

from __future__ import annotations

from typing import Any

from seqfeed.tf._tensors.specs import RaggedTensorSpec, ShapedSpec, SparseTensorSpec, is_dense


def depth(spec: Any) -> int | None:
    """Return how many `Ragged`s enclose the values in a column, or None if they are objects."""
    sizes = spec.shape._dims if isinstance(spec, ShapedSpec) else None
    if sizes is None:
        return None
    if is_dense(spec):
        return None if None in sizes[1:] else int(None in sizes)
    if isinstance(spec, SparseTensorSpec):
        return len(sizes) if spec.packed else None
    if not isinstance(spec, RaggedTensorSpec):
        return None
    levels = spec.ragged_rank + 1
    return levels if set(sizes[1:levels]) == {None} and None not in sizes[levels:] else None
