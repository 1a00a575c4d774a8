"""Masks from lengths, and the index arithmetic that moves real steps past padding."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy.typing as npt
import torch
from torch import Tensor

from seqfeed.arguments import one_of

Side = Literal["left", "right"]


def sequence_mask(
    lengths: Tensor | npt.NDArray[Any] | Sequence[int],
    width: int | None = None,
    *,
    side: Side = "right",
) -> Tensor:
    """Return a bool tensor `[..., width]` that is true on real steps.

    `side` is where the padding lies. `width` defaults to the greatest length; passing it saves an
    accelerator from waiting for that number.

    >>> sequence_mask([2, 0, 3], side="left").int()
    tensor([[0, 1, 1],
            [0, 0, 0],
            [1, 1, 1]], dtype=torch.int32)
    """
    one_of("side", side, "left", "right")
    counts = torch.as_tensor(lengths)
    if counts.numel() and (counts.is_floating_point() or counts.dtype == torch.bool):
        raise TypeError(f"lengths should be integers, not {counts.dtype}")
    counts = counts.long()
    steps = width if width is not None else int(counts.max()) if counts.numel() else 0
    refuse(
        (counts < 0) | (counts > steps),
        "a length is negative or greater than the width",
        lambda at: f"row {at[0] if at else 0} has length {int(counts[at])}, not 0 to {steps}",
    )
    return mask_of(counts, steps, side)


def mask_of(lengths: Tensor, width: int, side: Side) -> Tensor:
    """Return `sequence_mask` of lengths that are known to fit."""
    steps = (width - 1, -1, -1) if side == "left" else (0, width, 1)
    return torch.arange(*steps, device=lengths.device) < lengths.unsqueeze(-1)


def refuse(wrong: Tensor, summary: str, explain: Callable[[tuple[int, ...]], str]) -> None:
    """Raise a ValueError that explains the first true entry of `wrong`, if there is one.

    A compiled graph cannot branch on data, and the host would have to wait for a GPU's answer. So
    there the check is an assertion that says `summary`.
    """
    if torch.compiler.is_compiling() or wrong.device.type in ("cuda", "xpu", "meta"):
        torch._assert_async(~wrong.any(), summary)
    elif bool(wrong.any()):
        raise ValueError(explain(tuple(wrong.nonzero()[0].tolist())))


def destinations(mask: Tensor) -> Tensor:
    """Return where each step goes when all of a row's padding is moved to its end.

    >>> destinations(torch.tensor([[False, True, False, True]]))
    tensor([[2, 0, 3, 1]])
    """
    seen = mask.cumsum(1)
    places = torch.arange(mask.shape[1], device=mask.device)
    return torch.where(mask, seen - 1, mask.sum(1, keepdim=True) + places - seen)


def inverse(permutation: Tensor) -> Tensor:
    """Return the permutation that undoes a flat one."""
    places = torch.arange(permutation.shape[0], device=permutation.device)
    return torch.empty_like(permutation).scatter(0, permutation, places)


def real_first(mask: Tensor) -> Tensor:
    """Return the flat positions of the real steps, and after them those of the padding."""
    return inverse(destinations(mask.flatten().unsqueeze(0)).flatten())
