"""Recurrent weights in Keras's layout.

For each layer and direction Keras holds `kernel` and `recurrent_kernel`, which are the transposes
of PyTorch's matrices, and `bias`. Its GRU has the first two gates the other way round.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import torch
from torch import Tensor


class Layout(NamedTuple):
    gate_order: tuple[int, ...]  # its own inverse
    two_biases: bool


LSTM = Layout((0, 1, 2, 3), two_biases=False)
GRU = Layout((1, 0, 2), two_biases=True)
GRU_RESET_BEFORE = Layout((1, 0, 2), two_biases=False)


def export(units: list[list[Tensor]], layout: Layout) -> list[npt.NDArray[np.float32]]:
    """Return the arrays for each unit's `[weight_ih, weight_hh, bias_ih, bias_hh]`."""
    arrays = []
    for unit in units:
        w_ih, w_hh, *biases = (_reorder(w.detach().float().cpu(), layout) for w in unit)
        arrays += [w_ih.t(), w_hh.t()]
        if biases:
            arrays.append(torch.stack(biases) if layout.two_biases else biases[0] + biases[1])
    return [array.contiguous().numpy() for array in arrays]


def load(units: list[list[Tensor]], weights: Sequence[npt.ArrayLike], layout: Layout) -> None:
    """Copy Keras's arrays into the units. Nothing changes unless all of them fit."""
    given = [torch.from_numpy(np.array(weight, np.float64)) for weight in weights]
    found = [tuple(array.shape) for array in given]
    expected = [array.shape for array in export(units, layout)]
    if found != expected:
        options = "sizes, layers, directions and bias"
        raise ValueError(
            f"expected Keras weights of shapes {expected} but found {found}. Check that the "
            f"{options if layout == LSTM else f'reset_after, {options}'} are the Keras model's"
        )
    arrays = iter(given)
    with torch.no_grad():
        for unit in units:
            parts = [next(arrays).t(), next(arrays).t()]
            if len(unit) == 4:
                bias = next(arrays)
                parts += list(bias) if layout.two_biases else [bias, torch.zeros_like(bias)]
            for weight, part in zip(unit, parts, strict=True):
                weight.copy_(_reorder(part, layout))


def _reorder(weight: Tensor, layout: Layout) -> Tensor:
    gates = weight.chunk(len(layout.gate_order))
    return torch.cat([gates[index] for index in layout.gate_order])
