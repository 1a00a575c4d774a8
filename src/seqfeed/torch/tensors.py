"""Batches as tensors that share the arrays' memory."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.utils import _pytree

from seqfeed.arguments import one_of
from seqfeed.arrays import Padded, Ragged, nest
from seqfeed.features.causal_lm import SETTINGS
from seqfeed.torch.keyed_tensors import KeyedTensors
from seqfeed.torch.masks import mask_of

_COLUMNS = (np.ndarray, np.generic, Ragged, Padded)
_FEW_TENSORS = 8  # That are not worth copying to save open files.

T = TypeVar("T", bound=type)
RaggedForm = Literal["jagged", "offsets"]
#: Makes a column from the parts of its batch, given also whether they are others than its own.
_Maker = Callable[[list[Tensor], bool], Any]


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


@_walkable
class RaggedTensor(NamedTuple):
    """Row i is `values[offsets[i] : offsets[i + 1]]`.

    These are the first two arguments of an `EmbeddingBag` with `include_last_offset=True`.
    """

    values: Tensor
    offsets: Tensor

    def to(self, device: torch.device | str | int, non_blocking: bool = False) -> RaggedTensor:
        """Return both on `device`."""
        return RaggedTensor(*to_device(tuple(self), device, non_blocking))


def to_tensors(batch: nest.Nest, *, ragged: RaggedForm = "jagged") -> nest.Nest:
    """Return a batch, or one column, with its numbers as tensors. Strings stay as they are.

    `Padded` becomes `PaddedTensor`. `Ragged` becomes a jagged nested tensor, or with
    `ragged="offsets"` a `RaggedTensor`; those with equal lengths share their offsets. Values are
    copied only if they are read-only or laid out in a way that PyTorch cannot address, and for a
    `Ragged` of `Ragged`, which is padded because a jagged tensor has one ragged axis.

    >>> to_tensors({"items": Ragged.from_list([[1], [2, 3]]).pad()})["items"].lengths
    tensor([1, 2])
    >>> to_tensors(Ragged.from_list([[1], [2, 3]]), ragged="offsets")
    RaggedTensor(values=tensor([1, 2, 3]), offsets=tensor([0, 1, 3]))
    """
    parts = Parts(batch, ragged_form(ragged))
    return parts.joined(parts.tensors)


def ragged_form(ragged: RaggedForm) -> RaggedForm:
    return one_of("ragged", ragged, "jagged", "offsets")


def map_tensors(function: Callable[[Tensor], Tensor], batch: nest.Nest) -> nest.Nest:
    """Return the batch with `function` applied to each tensor, and to the parts of a jagged one."""
    parts = Parts(batch, None)
    return parts.joined(list(map(function, parts.tensors)))


class Parts:
    """A batch as the plain `tensors` from which it can be put together again, on any device.

    Masks are not among them, and equal offsets only once. Without a `ragged` form, arrays are not
    converted.
    """

    def __init__(self, batch: nest.Nest, ragged: RaggedForm | None) -> None:
        self.tensors: list[Tensor] = []
        self._ragged = ragged
        self._places: dict[int | bytes, int] = {}
        self._makers = nest.map_paths(self._maker, batch)

    def joined(self, tensors: list[Tensor]) -> nest.Nest:
        """Return the batch made of these in place of its own."""
        moved = tensors is not self.tensors
        return nest.map_leaves(lambda make: make(tensors, moved), self._makers)

    def _add(self, part: Any) -> int:
        self.tensors.append(part if isinstance(part, Tensor) else share(part))
        return len(self.tensors) - 1

    def _offsets(self, offsets: Any) -> int:
        # PyTorch combines jagged tensors only if they have the very same tensor as their offsets.
        key = id(offsets) if isinstance(offsets, Tensor) else offsets.tobytes()
        if key not in self._places:
            self._places[key] = self._add(offsets)
        return self._places[key]

    def _maker(self, path: nest.Path, leaf: Any) -> _Maker:
        if isinstance(leaf, KeyedTensors):
            at = {name: self._add(x) for name, x in vars(leaf).items() if isinstance(x, Tensor)}
            return lambda parts, _: leaf.having({name: parts[at[name]] for name in at})
        if isinstance(leaf, Tensor):
            if leaf.layout == torch.jagged:
                return self._of_jagged(leaf)
        elif not (self._ragged and is_numeric(leaf)):
            return lambda *_: leaf
        elif isinstance(leaf, Ragged):
            nested = isinstance(leaf.values, Ragged)
            return self._of_padded(leaf.pad()) if nested else self._of_ragged(leaf)
        elif isinstance(leaf, Padded):
            return self._of_padded(leaf)
        elif not leaf.ndim and path and path[-1] in SETTINGS:
            return lambda *_: leaf.item()
        place = self._add(leaf)
        return lambda parts, _: parts[place]

    def _of_jagged(self, tensor: Tensor) -> _Maker:
        own_values, own_offsets = jagged_parts(tensor)
        values, offsets = self._add(own_values), self._offsets(own_offsets)
        extremes = (
            _extremes(own_offsets.diff().numpy()) if own_offsets.is_cpu else known_extremes(tensor)
        )
        return lambda parts, moved: (
            _jagged(parts[values], parts[offsets], *extremes) if moved else tensor
        )

    def _of_ragged(self, column: Ragged) -> _Maker:
        values, offsets = self._add(column.values), self._offsets(column.offsets)
        if self._ragged == "offsets":
            return lambda parts, _: RaggedTensor(parts[values], parts[offsets])
        extremes = _extremes(column.lengths)
        return lambda parts, _: _jagged(parts[values], parts[offsets], *extremes)

    def _of_padded(self, column: Padded) -> _Maker:
        first = len(self.tensors)
        self.tensors += map(share, (column.values, column.lengths, *column.inner_lengths))
        places = slice(first, len(self.tensors))

        def make(parts: list[Tensor], moved: bool) -> Any:
            values, lengths, *inner = parts[places]
            mask = mask_of(lengths, values.shape[1], column.side) if moved else share(column.mask)
            if inner:
                return NestedPaddedTensor(values, lengths, mask, tuple(inner))
            return PaddedTensor(values, lengths, mask)

        return make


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


def known_extremes(jagged: Any) -> tuple[int | None, int | None]:
    """Return the least and the greatest length of a jagged tensor's rows, if the host has them."""
    return jagged._maybe_min_seqlen, jagged._maybe_max_seqlen


def _extremes(lengths: Any) -> tuple[int | None, int | None]:
    return (int(lengths.min()), int(lengths.max())) if len(lengths) else (None, None)


def _jagged(values: Tensor, offsets: Tensor, least: int | None, most: int | None) -> Tensor:
    # Attention and padding need the extremes, and would otherwise fetch them from the device.
    return torch.nested.nested_tensor_from_jagged(
        values, offsets, min_seqlen=least, max_seqlen=most
    )
