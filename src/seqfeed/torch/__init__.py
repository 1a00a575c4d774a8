"""seqfeed for PyTorch: batches as tensors, feature columns and masked recurrent layers."""

# ruff: noqa: E402
from seqfeed.extras import require

require("torch", "torch")

from seqfeed.torch.masks import sequence_mask
from seqfeed.torch.recurrent import MaskedGRU, MaskedLSTM
from seqfeed.torch.tensors import (
    NestedPaddedTensor,
    PaddedTensor,
    pin_memory,
    to_device,
    to_tensors,
)

__all__ = [
    "MaskedGRU",
    "MaskedLSTM",
    "NestedPaddedTensor",
    "PaddedTensor",
    "pin_memory",
    "sequence_mask",
    "to_device",
    "to_tensors",
]
