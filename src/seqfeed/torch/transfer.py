"""Copying batches to an accelerator while it computes."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

from seqfeed.torch import tensors

_ALIGNMENT = 64  # A cache line, and a multiple of every dtype's size.
_ROOM = 1.25  # Batches vary in size, and page-locking is slow.


def streams_of(device: torch.device) -> Any:
    """Return PyTorch's module for a device whose copies can overlap with its work, or None."""
    return getattr(torch, device.type) if device.type in ("cuda", "xpu") else None


def has_accelerator() -> bool:
    # Apple's GPUs share the host's memory, and torch.accelerator is new in PyTorch 2.6.
    available = getattr(torch, "accelerator", torch.cuda).is_available()
    return bool(available) and not torch.backends.mps.is_available()


def _pinned(size: int) -> Tensor:
    return torch.empty(size, dtype=torch.uint8, device="cpu", pin_memory=True)


@dataclass
class _Slot:
    """Room for one batch on either side of the copy."""

    host: Tensor
    landing: Tensor
    copied: Any = None  #: The event after which `host` may be written again.
    unpacked: Any = None  #: The event after which `landing` may.


class Transfer:
    """Sends all the tensors of a batch in one copy, on a stream of its own.

    On arrival they are unpacked into tensors of their own, on the stream of the loop. So a step
    never sees memory that is reused, and a column that is kept does not keep its whole batch.
    """

    def __init__(self, device: torch.device) -> None:
        self._streams = streams_of(device)
        self._stream = self._streams.Stream(device)
        self._device = self._stream.device  # With its index, even if the current one changes.
        self._free: deque[_Slot] = deque()

    def send(self, given: Sequence[Tensor]) -> Callable[[], list[Tensor]]:
        """Start the copy. Return a function, to be called once, that gives the tensors there."""
        plain = [tensor for tensor in given if _is_plain(tensor)]
        sizes = [-(-tensor.nbytes // _ALIGNMENT) * _ALIGNMENT for tensor in plain]
        total = sum(sizes)
        slot = self._slot(total)
        for tensor, start in zip(plain, accumulate(sizes, initial=0), strict=False):
            _viewed_as(tensor, slot.host, start).copy_(tensor)
        with self._streams.stream(self._stream):
            if slot.unpacked is not None:
                self._stream.wait_event(slot.unpacked)
            slot.landing[:total].copy_(slot.host[:total], non_blocking=True)
        slot.copied = self._stream.record_event()

        def receive() -> list[Tensor]:
            stream = self._streams.current_stream(self._device)
            stream.wait_event(slot.copied)
            pieces = [torch.empty(size, dtype=torch.uint8, device=self._device) for size in sizes]
            if total:
                torch.split_with_sizes_copy(slot.landing[:total], sizes, out=pieces)  # One kernel.
            slot.landing.record_stream(stream)  # In case it is freed before that has run.
            slot.unpacked = stream.record_event()
            self._free.append(slot)
            arrived = map(_viewed_as, plain, pieces)
            return [next(arrived) if _is_plain(each) else each.to(self._device) for each in given]

        return receive

    def _slot(self, size: int) -> _Slot:
        # The latest batch's slot is left alone, since its copy may have only just begun.
        if len(self._free) > 1 and len((slot := self._free.popleft()).host) >= size:
            slot.copied.synchronize()
            return slot
        # PyTorch holds back the page-locked memory of a dropped slot until its copy has run.
        size = int(size * _ROOM) + _ALIGNMENT
        # A pass may begin in inference mode and go on outside it.
        with self._streams.stream(self._stream), torch.inference_mode(False):
            return _Slot(_pinned(size), torch.empty(size, dtype=torch.uint8, device=self._device))


def _is_plain(tensor: Tensor) -> bool:
    special = tensor.requires_grad or tensor.is_quantized or tensor.is_nested
    return tensor.is_cpu and tensor.layout == torch.strided and not special


def _viewed_as(like: Tensor, memory: Tensor, start: int = 0) -> Tensor:
    return memory[start : start + like.nbytes].view(like.dtype).view(like.shape)


class Delivery:
    """Turns the batches of one pass into what the loop receives."""

    def __init__(
        self,
        device: torch.device | None,
        pins: bool,
        ragged: tensors.RaggedForm,
        finish: Callable[[Any], Any] | None,
    ) -> None:
        self._device, self._pins, self._ragged = device, pins, ragged
        self._finish = finish or (lambda batch: batch)
        self._transfer = Transfer(device) if device and streams_of(device) else None
        #: Whether it pays to send a batch before the loop asks for it.
        self.overlaps = self._transfer is not None

    def send(self, batch: Any) -> Callable[[], Any]:
        """Return a function, to be called once, that gives the batch."""
        if self._transfer is None:
            return lambda: self._at_once(batch)
        parts = tensors.Parts(self._finish(batch), self._ragged)
        receive = self._transfer.send(parts.tensors)
        return lambda: self._moved(parts.joined(receive()))

    def _at_once(self, batch: Any) -> Any:
        parts, device = tensors.Parts(self._finish(batch), self._ragged), self._device
        if device is None or {tensor.device for tensor in parts.tensors} == {device}:
            batch = parts.joined(parts.tensors)
            return tensors.pin_memory(batch) if self._pins else batch
        sent = map(Tensor.pin_memory, parts.tensors) if self._pins else parts.tensors
        return self._moved(parts.joined([x.to(device, non_blocking=self._pins) for x in sent]))

    def _moved(self, batch: Any) -> Any:
        # A tokenizer's batch is no dict, but moves itself.
        foreign = hasattr(batch, "to") and not isinstance(batch, Tensor | tuple)
        return batch.to(self._device) if foreign else batch
