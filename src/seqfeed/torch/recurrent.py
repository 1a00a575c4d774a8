"""LSTM and GRU layers that step over padding.

Each row's real steps are moved to its front, the fused kernel runs over the whole rectangle, and
results are read where each row ends. What the kernel computes past that point is never used. This
needs no lengths on the host, and keeps the CPU's fast LSTM kernel, which packed input gives up.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import numpy.typing as npt
import torch
from torch import Tensor, nn
from torch.nn import functional

from seqfeed.torch import keras_weights
from seqfeed.torch.masks import Side, destinations, inverse, sequence_mask

# Saturates a sigmoid to exactly 0 or 1, and fits in float16.
_SATURATED = 3e4
_PARTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")


class _MaskedRecurrent(nn.Module):
    _gates: ClassVar[int]
    _states: ClassVar[int]
    _keras_layout: keras_weights.Layout

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        *,
        bias: bool = True,
        dropout: float = 0.0,
        bidirectional: bool = False,
        return_sequences: bool = False,
        return_state: bool = False,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        sizes = {"input_size": input_size, "hidden_size": hidden_size, "num_layers": num_layers}
        for name, size in sizes.items():
            if size < 1:
                raise ValueError(f"{name} should be at least 1, not {size}")
        if not 0 <= dropout <= 1:
            raise ValueError(f"dropout should be between 0 and 1, not {dropout}")
        self.input_size, self.hidden_size, self.num_layers = input_size, hidden_size, num_layers
        self.bias, self.dropout, self.bidirectional = bias, dropout, bidirectional
        self.return_sequences, self.return_state = return_sequences, return_state
        self._directions = 2 if bidirectional else 1
        self.output_size = hidden_size * self._directions

        rows = self._gates * hidden_size
        self._names: list[list[str]] = []
        for layer in range(num_layers):
            shapes = [(rows, self.output_size if layer else input_size), (rows, hidden_size)]
            for suffix in ("", "_reverse")[: self._directions]:
                names = [f"{part}_l{layer}{suffix}" for part in _PARTS[: 4 if bias else 2]]
                for name, shape in zip(names, [*shapes, (rows,), (rows,)], strict=False):
                    weight = torch.empty(shape, device=device, dtype=dtype)
                    self.register_parameter(name, nn.Parameter(weight))
                self._names.append(names)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw new weights, as PyTorch's own recurrent layers do."""
        bound = 1 / math.sqrt(self.hidden_size)
        for weight in self.parameters():
            nn.init.uniform_(weight, -bound, bound)

    def load_keras_weights(self, weights: Sequence[npt.ArrayLike]) -> None:
        """Take over what `get_weights()` gives for a Keras layer, or for a stack of them."""
        keras_weights.load(self._all_weights(), weights, self._keras_layout)

    def keras_weights(self) -> list[npt.NDArray[np.float32]]:
        """Return the weights as Keras's `set_weights` takes them."""
        return keras_weights.export(self._all_weights(), self._keras_layout)

    def extra_repr(self) -> str:
        flags = ("dropout", "bidirectional", "return_sequences", "return_state")
        chosen = [f", {flag}={getattr(self, flag)}" for flag in flags if getattr(self, flag)]
        return f"{self.input_size}, {self.hidden_size}, {self.num_layers}" + "".join(chosen)

    def forward(
        self,
        values: Tensor,
        mask: Tensor | npt.NDArray[Any] | None = None,
        *,
        side: Side | None = None,
        state: Tensor | Sequence[Tensor] | None = None,
    ) -> Any:
        """Run over the real steps of `values [batch, steps, input_size]`.

        `mask [batch, steps]` is true on real steps. Lengths `[batch]` may stand in its place,
        together with the `side` that the padding is on. `state` is the initial state.
        """
        run: Any = self._forward
        if torch.compiler.is_compiling():
            # Tracing would unroll the steps, and do so again for every new batch width.
            run = torch.compiler.disable(run)  # type: ignore[no-untyped-call]
        return run(values, mask, side, state)

    def _forward(self, values: Tensor, mask: Any, side: Side | None, state: Any) -> Any:
        real = self._checked_mask(values, mask, side)
        initial = self._checked_state(values, state)
        batch, steps = real.shape
        if steps == 0:  # The kernels refuse this, and every weight should still get a gradient.
            values, real = functional.pad(values, (0, 0, 0, 1)), functional.pad(real, (0, 1))

        # Steps are kept as one flat, time-major matrix, so every move is a copy of whole rows.
        width = real.shape[1]
        rows = torch.arange(batch, device=real.device)
        times = torch.arange(width, device=real.device).unsqueeze(1)
        lengths = real.sum(1)
        ended = times >= lengths
        moved = (destinations(real) * batch + rows.unsqueeze(1)).flatten()
        mirrored = (torch.where(ended, times, lengths - 1 - times) * batch + rows).flatten()
        last = (lengths - 1).clamp(min=0) * batch + rows

        flow = values.flatten(0, 1).index_select(0, inverse(moved))
        flow.masked_fill_(ended.view(-1, 1), 0)  # A NaN in the padding would reach the gradients.
        finals = []
        for layer in range(self.num_layers):
            if layer:
                flow = functional.dropout(flow, self.dropout, self.training)
            wanted = self.return_sequences or layer + 1 < self.num_layers
            outputs = []
            for backwards in range(self._directions):
                unit = layer * self._directions + backwards
                start = [part[unit] for part in initial]
                inputs = flow.index_select(0, mirrored) if backwards else flow
                output, cell = self._run(unit, inputs, ended, start)
                hidden = output.index_select(0, last)
                finals.append([torch.where(ended[0, :, None], start[0].to(hidden), hidden), *cell])
                if wanted:
                    outputs.append(output.index_select(0, mirrored) if backwards else output)
            if wanted:
                flow = torch.cat(outputs, 1) if self.bidirectional else outputs[0]

        if self.return_sequences:
            result = flow.index_select(0, moved).masked_fill_(~real.reshape(-1, 1), 0)
            result = result.view(batch, width, self.output_size)[:, :steps]
        else:
            result = torch.cat([final[0] for final in finals[-self._directions :]], 1)
        if not self.return_state:
            return result
        states = tuple(torch.stack(parts) for parts in zip(*finals, strict=True))
        return result, states if self._states == 2 else states[0]

    def _run(
        self, unit: int, flow: Tensor, ended: Tensor, start: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        """Run one direction of one layer over flat steps; give its outputs and any cell state."""
        weights = [getattr(self, name) for name in self._names[unit]]
        dtype = weights[0].dtype
        if not self.bias:
            weights += [weights[0].new_zeros(weights[0].shape[0])] * 2
        # Under autocast, oneDNN's LSTM fails on processors without bfloat16 instructions.
        with torch.autocast("cpu", enabled=False) if flow.is_cpu else contextlib.nullcontext():
            inputs = flow.to(dtype).view(*ended.shape, flow.shape[1])
            output, cell = self._kernel(inputs, ended, [part.to(dtype) for part in start], weights)
        return output.flatten(0, 1), cell

    def _kernel(
        self, inputs: Tensor, ended: Tensor, start: list[Tensor], weights: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        raise NotImplementedError

    def _fused(self, kernel: Any, inputs: Tensor, start: Any, weights: list[Tensor]) -> Any:
        if inputs.is_cuda:  # cuDNN wants the weights in one buffer, and warns otherwise.
            buffer = torch.cat([w.flatten() for w in weights])
            pieces = torch.split(buffer, [w.numel() for w in weights])
            weights = [piece.view_as(w) for piece, w in zip(pieces, weights, strict=True)]
        # With no dropout inside the kernel, `train` only says whether a backward pass may follow.
        return kernel(inputs, start, weights, True, 1, 0.0, torch.is_grad_enabled(), False, False)

    def _all_weights(self) -> list[list[Tensor]]:
        return [[getattr(self, name) for name in names] for names in self._names]

    def _checked_mask(self, values: Tensor, mask: Any, side: Side | None) -> Tensor:
        if not isinstance(values, Tensor) or values.is_nested:
            raise TypeError(
                "values should be a padded tensor, with its mask as the second argument; "
                f"found {type(values).__name__}"
            )
        if values.dim() != 3 or values.shape[2] != self.input_size:
            raise ValueError(
                f"values should be [batch, steps, {self.input_size}], not {list(values.shape)}"
            )
        batch, steps = values.shape[:2]
        if mask is None:
            return values.new_ones((batch, steps), dtype=torch.bool)
        given = torch.as_tensor(mask)
        if given.shape == (batch,):
            if side is None:
                raise ValueError(
                    "lengths do not say where the padding is: add side='right' or side='left', "
                    "or pass the mask"
                )
            return sequence_mask(given, steps, side=side).to(values.device)
        if given.shape != (batch, steps):
            raise ValueError(
                f"values of shape {list(values.shape)} need a mask [{batch}, {steps}] or lengths "
                f"[{batch}], not {list(given.shape)}"
            )
        if given.dtype != torch.bool:
            raise TypeError(f"the mask should be bool, true on real steps, not {given.dtype}")
        return given.to(values.device)

    def _checked_state(
        self, values: Tensor, state: Tensor | Sequence[Tensor] | None
    ) -> list[Tensor]:
        shape = (len(self._names), values.shape[0], self.hidden_size)
        if state is None:
            return [values.new_zeros(shape)] * self._states
        parts = [state] if isinstance(state, Tensor) else list(state)
        if [tuple(part.shape) for part in parts] != [shape] * self._states:
            raise ValueError(
                f"state should be {'(h, c), each' if self._states == 2 else 'h,'} of shape "
                f"{list(shape)}; found {[list(part.shape) for part in parts]}"
            )
        return parts


class MaskedLSTM(_MaskedRecurrent):
    """An LSTM whose outputs and gradients are those of running each row alone, without padding.

    It returns the last layer's final hidden state `[batch, output_size]`, or with
    `return_sequences` every step's, zero on padding. `return_state` makes that
    `(output, (h, c))`. An empty row keeps its initial state. Sizes, state shapes and parameter
    names are those of `nn.LSTM`, so each loads the other's `state_dict`.

    >>> mask = torch.tensor([[False, True, True], [False, False, False]])
    >>> final = MaskedLSTM(4, 2)(torch.ones(2, 3, 4), mask)
    >>> final.shape, final[1].tolist()
    (torch.Size([2, 2]), [0.0, 0.0])
    """

    _gates, _states = 4, 2
    _keras_layout = keras_weights.LSTM

    def _kernel(
        self, inputs: Tensor, ended: Tensor, start: list[Tensor], weights: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        if self.return_state:
            # The kernel reports only its last step's cell. One more input, set on padding, shuts
            # the input gate and opens the forget gate, which carries each row's cell there intact.
            hold = weights[0].new_zeros(4, self.hidden_size)
            hold[0], hold[1] = -_SATURATED, _SATURATED
            weights = [torch.cat([weights[0], hold.view(-1, 1)], 1), *weights[1:]]
            inputs = torch.cat([inputs, ended.unsqueeze(2).to(inputs.dtype)], 2)
        state = [part.unsqueeze(0).contiguous() for part in start]
        output, _, cell = self._fused(torch.lstm, inputs, state, weights)
        return output, [cell[0]] if self.return_state else []


class MaskedGRU(_MaskedRecurrent):
    """A GRU that is used like `MaskedLSTM`; its state is `h` alone, as in `nn.GRU`.

    `reset_after=False` is the variant of older Keras models, which applies the reset gate before
    the recurrent product. PyTorch has no fused kernel for it, so it runs step by step.

    >>> gru = MaskedGRU(4, 2, bidirectional=True, return_sequences=True)
    >>> gru(torch.ones(5, 3, 4), torch.tensor([3, 0, 1, 2, 3]), side="left").shape
    torch.Size([5, 3, 4])
    """

    _gates, _states = 3, 1

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        *,
        reset_after: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(input_size, hidden_size, num_layers, **options)
        self.reset_after = reset_after
        self._keras_layout = keras_weights.GRU if reset_after else keras_weights.GRU_RESET_BEFORE

    def _kernel(
        self, inputs: Tensor, ended: Tensor, start: list[Tensor], weights: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        hidden = start[0]
        if self.reset_after:
            return self._fused(torch.gru, inputs, hidden[None].contiguous(), weights)[0], []
        split = [2 * self.hidden_size, self.hidden_size]
        to_gates, to_candidate = torch.split(weights[1].t(), split, 1)
        outputs = []
        for step in functional.linear(inputs, weights[0], weights[2] + weights[3]):
            gates, candidate = step.split(split, 1)
            reset, update = torch.sigmoid(gates + hidden @ to_gates).chunk(2, 1)
            candidate = torch.tanh(candidate + (reset * hidden) @ to_candidate)
            hidden = candidate + update * (hidden - candidate)
            outputs.append(hidden)
        return torch.stack(outputs), []
