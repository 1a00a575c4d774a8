"""A device on the CPU whose streams put their work off for as long as they may.

Work runs only when the host or another stream waits for it, and fresh memory holds rubbish. So a
missing wait, or memory that is reused too soon, gives wrong values.
"""

from contextlib import contextmanager

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten


class Event:
    def __init__(self, stream):
        self.stream, self.place = stream, len(stream.work)

    def synchronize(self):
        stream = self.stream
        with _disable_current_modes(), torch.inference_mode():
            while stream.done < self.place:
                stream.done += 1
                stream.work[stream.done - 1]()


class Stream:
    device = torch.device("cpu")

    def __init__(self):
        self.work, self.done = [], 0

    def record_event(self):
        return Event(self)

    def wait_event(self, event):
        self.work.append(event.synchronize)

    def synchronize(self):
        Event(self).synchronize()


class LateDevice(TorchDispatchMode):
    """Stands in for `torch.cuda`. Use it as a context around all work on its tensors."""

    def __init__(self):
        super().__init__()
        self.main = self.current = Stream()
        self.others, self.copies, self.pinned_buffers, self.recorded = [], [], [], []
        self._storages = {}

    def Stream(self, device):
        self.others.append(Stream())
        return self.others[-1]

    def current_stream(self, device):
        return self.current

    @contextmanager
    def stream(self, stream):
        earlier, self.current = self.current, stream
        try:
            yield
        finally:
            self.current = earlier

    def pinned(self, size):
        with _disable_current_modes():
            self.pinned_buffers.append(torch.zeros(size, dtype=torch.uint8))
        return self.pinned_buffers[-1]

    def holds(self, tensor):
        return isinstance(tensor, torch.Tensor) and _address(tensor) in self._storages

    def _claim(self, tensor):
        tensor.untyped_storage().fill_(1)
        self._storages[_address(tensor)] = tensor
        return tensor

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if op is aten.empty.memory_format and kwargs.get("dtype") == torch.uint8:
            return self._claim(op(*args, **kwargs))
        if op.is_view or not any(map(self.holds, tree_leaves((args, kwargs)))):
            return op(*args, **kwargs)
        assert op is not aten._local_scalar_dense.default, "the host waits for the device"
        if op._schema.is_mutable:
            if op is aten.copy_.default and not self.holds(args[1]):
                assert args[2:] == (True,), "a blocking copy"
                self.copies.append((self.current, args[1].nbytes))
            self.current.work.append(lambda: op(*args, **kwargs))
            return None if "out" in kwargs else args[0]
        result = self._claim(op(*args, **kwargs))
        self.current.work.append(lambda: result.copy_(op(*args, **kwargs)))
        return result


def _address(tensor):
    return tensor.untyped_storage()._cdata
