"""Several columns of ids in one tensor, as TorchRec takes them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from seqfeed.arguments import hint
from seqfeed.arrays import Padded, Ragged, columns
from seqfeed.arrays import offsets as offset_math
from seqfeed.errors import SchemaError


@dataclass(eq=False)
class KeyedTensors:
    """The arguments of TorchRec's class: `KeyedJaggedTensor(**vars(keyed))`.

    `values` holds all rows of the first key, then all of the second, and `lengths` and `offsets`
    go in the same order. The lists stay on the host, so TorchRec need not ask a device for them.
    """

    keys: list[str]
    values: Tensor
    weights: Tensor | None
    lengths: Tensor
    offsets: Tensor
    stride: int  #: The batch's rows.
    length_per_key: list[int]
    offset_per_key: list[int]

    def to(self, device: torch.device | str | int, non_blocking: bool = False) -> KeyedTensors:
        """Return it with its tensors on `device`."""
        where = torch.device(device)
        return self._each(lambda tensor: tensor.to(where, non_blocking=non_blocking))

    def pin_memory(self) -> KeyedTensors:
        """Return it in page-locked memory. A DataLoader calls this."""
        return self._each(Tensor.pin_memory)

    def _each(self, function: Any) -> KeyedTensors:
        changed = {name: function(x) for name, x in vars(self).items() if isinstance(x, Tensor)}
        return self.having(changed)

    def having(self, tensors: dict[str, Any]) -> KeyedTensors:
        """Return it with other tensors, by their names."""
        return replace(self, **tensors)


def keyed(
    batch: Mapping[str, Any], keys: Sequence[str], *, weights: Mapping[str, str] | None = None
) -> KeyedTensors:
    """Return some integer columns of a batch in TorchRec's layout. Call it in a `map`.

    A column may be ragged, padded, or have one id in each row. `weights` names, for some keys, a
    column with a weight for each id. The other keys' ids then weigh 1.

    >>> found = keyed({"seen": Ragged.from_list([[7, 8], []]), "city": [1, 2]}, ["seen", "city"])
    >>> found.values, found.lengths.tolist(), found.offset_per_key
    (tensor([7, 8, 1, 2]), [2, 0, 1, 1], [0, 2, 4])
    """
    if isinstance(keys, str) or not keys or len(set(keys)) < len(keys):
        raise ValueError(f"keys must be a list of different columns, not {keys!r}")
    if unknown := [key for key in weights or () if key not in keys]:
        raise ValueError(f"weights names {unknown[0]!r}. {hint(unknown[0], keys, 'keys')}")
    ids = {key: _rows(batch, key, "iu", "integers") for key in keys}
    stride = columns.row_count(ids)
    lengths = np.concatenate([rows.lengths for rows in ids.values()])
    counts = [len(rows.values) for rows in ids.values()]

    def weights_of(key: str) -> Any:
        if not weights or key not in weights:
            return np.ones(len(ids[key].values), np.float32)
        found = _rows(batch, weights[key], "biuf", "numbers")
        if not np.array_equal(found.offsets, ids[key].offsets):
            raise SchemaError(f"{weights[key]!r} should hold one weight for each id of {key!r}")
        return found.values

    def joined(parts: list[Any], dtype: type) -> Tensor:
        return torch.from_numpy(np.concatenate(parts, dtype=dtype, casting="unsafe"))

    return KeyedTensors(
        list(keys),
        joined([rows.values for rows in ids.values()], np.int64),
        joined(list(map(weights_of, keys)), np.float32) if weights else None,
        torch.from_numpy(lengths.astype(np.int32)),
        torch.from_numpy(offset_math.from_lengths(lengths)),
        stride,
        counts,
        offset_math.from_lengths(counts).tolist(),
    )


def _rows(batch: Mapping[str, Any], name: str, kinds: str, wanted: str) -> Any:
    if name not in batch:
        raise SchemaError(f"there is no column {name!r}. {hint(name, batch)}")
    column = batch[name] if isinstance(batch[name], Ragged | Padded) else np.asarray(batch[name])
    if column.dtype.kind not in kinds or column.ndim not in (1, 2):
        raise SchemaError(
            f"{name!r} should hold {wanted}, one or a sequence in each row of a batch, but is "
            f"{column.dtype} of shape {list(column.shape)}"
        )
    if not isinstance(column, np.ndarray):
        return column.to_ragged()
    width = column.shape[1] if column.ndim == 2 else 1
    return Ragged.unchecked(column.reshape(-1), np.arange(len(column) + 1) * width)
