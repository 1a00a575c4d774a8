"""Keras's `LSTM` and `GRU`, over `seqfeed.torch`'s masked layers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from seqfeed.arguments import whole
from seqfeed.tf._missing_names import refuse
from seqfeed.tf._tensors.convert import tensor
from seqfeed.tf._tensors.tensor import Array, Tensor
from seqfeed.tf.errors import ShapeError
from seqfeed.tf.keras._weights import backend, initial

_WEIGHTS = ("kernel", "recurrent", "bias")
# These change how Keras trains or computes, but not what a layer gives.
_WITHOUT_EFFECT = {
    *(f"{weight}_{what}" for weight in _WEIGHTS for what in ("regularizer", "constraint")),
    *("activity_regularizer", "implementation", "input_shape", "seed", "trainable"),
    *("unroll", "use_cudnn"),
}


class _Recurrent:
    """`module` is the PyTorch module that does the work, once the input's width is known."""

    def __init__(
        self,
        units: int,
        activation: str = "tanh",
        recurrent_activation: str = "sigmoid",
        use_bias: bool = True,
        kernel_initializer: Any = "glorot_uniform",
        recurrent_initializer: Any = "orthogonal",
        bias_initializer: Any = "zeros",
        *,
        dropout: float = 0.0,
        recurrent_dropout: float = 0.0,
        return_sequences: bool = False,
        return_state: bool = False,
        go_backwards: bool = False,
        zero_output_for_mask: bool = False,
        name: str | None = None,
        dtype: Any = None,
        **others: Any,
    ) -> None:
        refuse(
            f"tf.keras.layers.{type(self).__name__}",
            activation=activation != "tanh",
            recurrent_activation=recurrent_activation != "sigmoid",
            dtype=getattr(dtype, "name", dtype) not in (None, "float32"),
            **{key: value for key, value in others.items() if key not in _WITHOUT_EFFECT},
        )
        self.units, self.use_bias, self.name = whole("units", units, 1), use_bias, name
        self.dropout, self.recurrent_dropout = dropout, recurrent_dropout
        self.return_sequences, self.return_state = return_sequences, return_state
        self.go_backwards, self.zero_output_for_mask = go_backwards, zero_output_for_mask
        self._initializers = (kernel_initializer, recurrent_initializer, bias_initializer)
        self.module: Any = None

    @property
    def built(self) -> bool:
        return self.module is not None

    def build(self, input_shape: Sequence[Any]) -> None:
        """Make the weights for inputs of this shape, unless they exist."""
        if self.module is None:
            options = {"return_sequences": True, "return_state": True, "bias": self.use_bias}
            module = self._module(backend()[0], int(input_shape[-1]), **options)
            module.load_keras_weights(self._first([w.shape for w in module.keras_weights()]))
            self.module = module

    def _module(self, native: Any, width: int, **options: Any) -> Any:
        raise NotImplementedError

    def _first(self, shapes: list[tuple[int, ...]]) -> list[Array]:
        return [initial(*pair) for pair in zip(self._initializers, shapes, strict=False)]

    def get_weights(self) -> list[Array]:
        """Return kernel, recurrent kernel and bias, in Keras's layout."""
        return self.module.keras_weights() if self.built else []

    def set_weights(self, weights: Sequence[Any]) -> None:
        if len(weights) and np.ndim(weights[0]) == 2:
            self.build(np.shape(weights[0])[:1])
        if not self.built:
            raise ValueError("weights should be kernel, recurrent kernel and bias")
        self.module.load_keras_weights(weights)

    def __call__(
        self,
        inputs: Any,
        initial_state: Any = None,
        mask: Any = None,
        training: bool | None = None,
    ) -> Any:
        if training and (self.dropout or self.recurrent_dropout):
            raise NotImplementedError("dropout is for training, which is done with seqfeed.torch")
        values = tensor(inputs)._array
        if values.ndim != 3:
            raise ShapeError(f"inputs should be [batch, steps, width], not {values.shape}")
        real = np.ones(values.shape[:2], bool) if mask is None else tensor(mask)._array != 0
        if real.shape not in (values.shape[:2], (*values.shape[:2], 1)):
            raise ShapeError(f"the mask should have shape {values.shape[:2]}, not {real.shape}")
        order = slice(None, None, -1 if self.go_backwards else 1)
        values, real = values[:, order].astype(np.float32), real.reshape(values.shape[:2])[:, order]
        steps, states = self._run(values, real.copy(), initial_state)

        if not self.zero_output_for_mask:  # A masked step repeats the output before it.
            latest = np.maximum.accumulate(real * np.arange(real.shape[1]), axis=1)
            steps = steps[np.arange(len(steps))[:, None], latest]
        if not self.return_sequences:
            steps = steps[:, -1].copy() if real.shape[1] else np.zeros_like(states[0])
        return [Tensor(steps), *map(Tensor, states)] if self.return_state else Tensor(steps)

    def _run(self, values: Array, real: Array, initial_state: Any) -> tuple[Array, list[Array]]:
        self.build(values.shape)
        torch, state = backend()[1], None
        if initial_state is not None:
            parts = initial_state if isinstance(initial_state, list | tuple) else [initial_state]
            state = [torch.tensor(tensor(part)._array)[None] for part in parts]
        try:
            with torch.no_grad():
                steps, final = self.module(torch.from_numpy(values), real, state=state)
        except ValueError as error:
            raise ShapeError(str(error)) from None
        finals = final if isinstance(final, tuple) else [final]
        return steps.numpy(), [part[0].numpy() for part in finals]


class LSTM(_Recurrent):
    """An LSTM that steps over what `mask=` leaves out. Weights and outputs are as in Keras.

    >>> LSTM(2)([[[1.0], [2.0]]], mask=[[False, False]]).numpy()
    array([[0., 0.]], dtype=float32)
    """

    def __init__(
        self, units: int, *arguments: Any, unit_forget_bias: bool = True, **options: Any
    ) -> None:
        super().__init__(units, *arguments, **options)
        self.unit_forget_bias = unit_forget_bias

    def _module(self, native: Any, width: int, **options: Any) -> Any:
        return native.MaskedLSTM(width, self.units, **options)

    def _first(self, shapes: list[tuple[int, ...]]) -> list[Array]:
        weights = super()._first(shapes)
        if self.use_bias and self.unit_forget_bias:
            weights[2][self.units : 2 * self.units] = 1
        return weights


class GRU(_Recurrent):
    """A GRU that steps over what `mask=` leaves out. Weights and outputs are as in Keras."""

    def __init__(
        self, units: int, *arguments: Any, reset_after: bool = True, **options: Any
    ) -> None:
        super().__init__(units, *arguments, **options)
        self.reset_after = reset_after

    def _module(self, native: Any, width: int, **options: Any) -> Any:
        return native.MaskedGRU(width, self.units, reset_after=self.reset_after, **options)
