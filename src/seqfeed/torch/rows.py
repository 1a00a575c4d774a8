"""One form for a feature in any layout: dense, padded on either side, or ragged."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from seqfeed.arrays import Ragged
from seqfeed.torch.masks import real_first, refuse
from seqfeed.torch.tensors import (
    NestedPaddedTensor,
    PaddedTensor,
    RaggedTensor,
    is_numeric,
    jagged_parts,
    known_extremes,
    share,
    to_tensors,
)


class Rows(NamedTuple):
    """A feature's real steps, row after row.

    Where shapes may not depend on data, `values` ends in spare steps of zeros that belong to no
    row. A dense `[rows]` feature has one step in each row.
    """

    key: str
    values: Tensor  # [steps, values in a step]
    present: Tensor | None  # like `values`, if steps vary in width
    lengths: Tensor
    width: int | None  # of the padded or dense input
    is_scalar: bool = False
    longest: int | None = None  # of a ragged input, if the host knows it

    def owners(self) -> Tensor:
        """Return each step's row; for spare steps, the number of rows."""
        steps = torch.arange(self.values.shape[0], device=self.values.device)
        return torch.searchsorted(self.lengths.cumsum(0), steps, right=True)

    def row_of(self, step: int) -> int:
        return int(self.owners()[step])

    def resized(self, steps: int) -> Rows:
        """Return the same rows with spare steps added or removed."""

        def resize(tensor: Tensor) -> Tensor:
            return torch.nn.functional.pad(tensor, (0, 0, 0, steps - tensor.shape[0]))

        if steps == self.values.shape[0]:
            return self
        present = None if self.present is None else resize(self.present)
        return self._replace(values=resize(self.values), present=present)


def read(batch: Mapping[str, Any], key: str, device: torch.device) -> Rows:
    """Return one feature of a batch of tensors or arrays."""
    if key not in batch:
        raise KeyError(f"the batch has no {key!r}; it has {list(batch)}")
    column = batch[key]
    if not isinstance(column, Tensor | tuple):
        if not is_numeric(column):
            raise TypeError(
                f"{key!r} should hold numbers, but is a {type(column).__name__}"
                f"{' of strings' if hasattr(column, 'dtype') else ''}. Strings need a Lookup or "
                "Hashed column, and lists need np.array or Ragged.from_list"
            )
        if isinstance(column, Ragged) and not isinstance(column.values, Ragged):
            return _ragged(key, share(column.values), share(column.lengths), device)
        column = to_tensors(column)
    if isinstance(column, PaddedTensor | NestedPaddedTensor):
        return _padded(key, column, device)
    if isinstance(column, RaggedTensor):
        return _ragged(key, column.values, column.offsets.diff(), device)
    if not isinstance(column, Tensor) or column.dim() == 0:
        raise TypeError(f"{key!r} should be a column with one entry for each row of a batch")
    if column.is_nested:
        values, offsets = jagged_parts(column)
        ask = not offsets.is_cpu and not torch.compiler.is_compiling()
        longest = known_extremes(column)[1] if ask else None
        return _ragged(key, values, offsets.diff(), device)._replace(longest=longest)
    is_scalar = column.dim() == 1
    values = column.to(device).unsqueeze(1) if is_scalar else column.to(device)
    lengths = torch.full((values.shape[0],), values.shape[1], device=device)
    return Rows(key, _matrix(values.flatten(0, 1)), None, lengths, values.shape[1], is_scalar)


def require_same_count(first: Rows, other: Rows) -> None:
    if first.lengths.shape[0] != other.lengths.shape[0]:
        raise ValueError(
            f"{first.key!r} has {first.lengths.shape[0]} rows but {other.key!r} has "
            f"{other.lengths.shape[0]}"
        )


def require_same_lengths(first: Rows, other: Rows) -> None:
    require_same_count(first, other)
    refuse(
        first.lengths != other.lengths,
        f"{first.key!r} and {other.key!r} disagree about the length of a row",
        lambda at: (
            f"{first.key!r} and {other.key!r} should be equally long, but in row {at[0]} they have "
            f"{int(first.lengths[at])} and {int(other.lengths[at])} steps"
        ),
    )


def _matrix(steps: Tensor) -> Tensor:
    return steps.unsqueeze(-1).flatten(1)


def _ragged(key: str, values: Tensor, lengths: Tensor, device: torch.device) -> Rows:
    return Rows(key, _matrix(values.to(device)), None, lengths.to(device, torch.int64), None)


def _padded(key: str, column: PaddedTensor | NestedPaddedTensor, device: torch.device) -> Rows:
    values, mask = column.values.to(device), column.mask.to(device)
    if mask.dtype != torch.bool or mask.shape != values.shape[:2]:
        raise ValueError(
            f"{key!r} needs a bool mask of shape {list(values.shape[:2])}, but has one of "
            f"{mask.dtype} and shape {list(mask.shape)}"
        )
    present = None
    if isinstance(column, NestedPaddedTensor) and column.inner_lengths:
        # Lengths are zero within padding, so the innermost ones decide.
        inner = column.inner_lengths[-1].to(device)
        inside = torch.arange(values.shape[inner.dim()], device=device) < inner.unsqueeze(-1)
        inside = inside.view(*inside.shape, *[1] * (values.dim() - inside.dim()))
        present = _real_steps(inside.expand(values.shape), mask)
    return Rows(key, _real_steps(values, mask), present, mask.sum(1), mask.shape[1])


def _real_steps(values: Tensor, mask: Tensor) -> Tensor:
    steps, real = _matrix(values.flatten(0, 1)), mask.flatten()
    if values.is_cpu and not torch.compiler.is_compiling():
        return steps.index_select(0, real.nonzero().flatten())
    return steps.masked_fill(~real.unsqueeze(1), 0).index_select(0, real_first(mask))
