"""Batches as tensors that share the arrays' memory."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.utils import _pytree

from seqfeed.arrays import Padded, Ragged, nest

_COLUMNS = (np.ndarray, np.generic, Ragged, Padded)
_FEW_TENSORS = 8  # That are not worth copying to save open files.

T = TypeVar("T", bound=type)


def _walkable(kind: T) -> T:
    """Have a named tuple survive the ways in which frameworks take batches apart."""
    from_fields = kind.__new__

    def new(cls: Any, *fields: Any, **named: Any) -> Any:
        # transformers rebuilds every tuple as `type(batch)(generator)`.
        whole = len(fields) == 1 and not named and not isinstance(fields[0], Tensor)
        return from_fields(cls, *(fields[0] if whole else fields), **named)

    kind.__new__ = staticmethod(wraps(from_fields)(new))  # type: ignore[assignment,method-assign]
    # torch.export stores this name, and loads its example inputs with `weights_only`.
    _pytree._register_namedtuple(kind, serialized_type_name=f"seqfeed.torch.{kind.__name__}")
    torch.serialization.add_safe_globals([kind])
    return kind


@_walkable
class PaddedTensor(NamedTuple):
    """`values [rows, width, ...]`, `lengths [rows]`, `mask [rows, width]` (true on real steps)."""

    values: Tensor
    lengths: Tensor
    mask: Tensor

    def to(self, device: torch.device | str | int, non_blocking: bool = False) -> PaddedTensor:
        """Return all three on `device`."""
        return PaddedTensor(*to_device(tuple(self), device, non_blocking))


@_walkable
class NestedPaddedTensor(NamedTuple):
    """A `PaddedTensor` whose steps vary in width, with the `inner_lengths` of a `Padded`."""

    values: Tensor
    lengths: Tensor
    mask: Tensor
    inner_lengths: tuple[Tensor, ...]

    def to(
        self, device: torch.device | str | int, non_blocking: bool = False
    ) -> NestedPaddedTensor:
        """Return all its tensors on `device`."""
        return NestedPaddedTensor(*to_device(tuple(self), device, non_blocking))


def to_tensors(batch: nest.Nest) -> nest.Nest:
    """Return a batch, or one column, with its numbers as tensors. Strings stay as they are.

    `Padded` becomes `PaddedTensor`, and `Ragged` a jagged nested tensor. Values are copied only
    if they are read-only or laid out in a way that PyTorch cannot address, and for a `Ragged` of
    `Ragged`, which is padded because a jagged tensor has one ragged axis.

    >>> to_tensors({"items": Ragged.from_list([[1], [2, 3]]).pad()})["items"].lengths
    tensor([1, 2])
    """
    return nest.map_leaves(_convert, batch)


def map_tensors(function: Callable[[Tensor], Tensor], batch: nest.Nest) -> nest.Nest:
    """Return the batch with `function` applied to each tensor, and to the parts of a jagged one."""

    def apply(leaf: Any) -> Any:
        if not isinstance(leaf, Tensor):
            return leaf
        if leaf.layout != torch.jagged:
            return function(leaf)
        values, offsets = jagged_parts(leaf)
        return _jagged(function(values), function(offsets), offsets.diff())

    return nest.map_leaves(apply, batch)


def to_device(
    batch: nest.Nest, device: torch.device | str | int, non_blocking: bool = False
) -> nest.Nest:
    """Return the batch with its tensors on `device`."""
    where = torch.device(device)  # Refuses a dtype, which would change lengths and masks too.
    return map_tensors(lambda tensor: tensor.to(where, non_blocking=non_blocking), batch)


def pin_memory(batch: nest.Nest) -> nest.Nest:
    """Return the batch with its tensors in page-locked memory. This needs an accelerator."""
    return map_tensors(lambda tensor: tensor.pin_memory(), batch)


def packed(batch: nest.Nest) -> nest.Nest:
    """Return the batch with one storage for each dtype, since each that a worker process sends
    takes an open file for as long as it lives.
    """
    groups: dict[torch.dtype, list[Tensor]] = {}

    def note(tensor: Tensor) -> Tensor:
        groups.setdefault(tensor.dtype, []).append(tensor.reshape(-1))
        return tensor

    map_tensors(note, batch)
    if sum(map(len, groups.values())) <= _FEW_TENSORS:
        return batch
    pieces = {
        dtype: iter(torch.cat(group).split_with_sizes([len(each) for each in group]))
        for dtype, group in groups.items()
    }
    return map_tensors(lambda tensor: next(pieces[tensor.dtype]).view(tensor.shape), batch)


def jagged_parts(tensor: Any) -> tuple[Tensor, Tensor]:
    """Return the values of a jagged tensor, with no gaps between rows, and its offsets."""
    if tensor.lengths() is not None:
        tensor = torch.nested.as_nested_tensor(list(tensor.unbind()), layout=torch.jagged)
    return tensor.values(), tensor.offsets()


def is_numeric(column: Any) -> bool:
    """Say whether this is an array, `Ragged` or `Padded` of a dtype that PyTorch has."""
    return isinstance(column, _COLUMNS) and column.dtype.kind in "biufc"


def share(array: Any) -> Tensor:
    """Return an array as a tensor, in the same memory if possible."""
    array = np.asarray(array)
    flags = array.flags
    addressable = all(stride >= 0 and stride % array.itemsize == 0 for stride in array.strides)
    if not (addressable and flags.writeable and flags.aligned and array.dtype.isnative):
        array = np.array(array, array.dtype.newbyteorder("="), order="C")
    return torch.from_numpy(array)


def _convert(column: Any) -> Any:
    if not is_numeric(column):
        return column
    if isinstance(column, Ragged):
        if not isinstance(column.values, Ragged):
            return _jagged(share(column.values), share(column.offsets), share(column.lengths))
        column = column.pad()
    if not isinstance(column, Padded):
        return share(column)
    parts = share(column.values), share(column.lengths), share(column.mask)
    if column.inner_lengths:
        return NestedPaddedTensor(*parts, tuple(map(share, column.inner_lengths)))
    return PaddedTensor(*parts)


def _jagged(values: Tensor, offsets: Tensor, lengths: Tensor) -> Tensor:
    # Attention and padding need the extremes, and would otherwise fetch them from the device.
    least, most = map(int, lengths.aminmax()) if len(lengths) and lengths.is_cpu else (None, None)
    return torch.nested.nested_tensor_from_jagged(
        values, offsets, min_seqlen=least, max_seqlen=most
    )
