"""seqfeed for PyTorch: batches as tensors, feature columns and masked recurrent layers."""

# ruff: noqa: E402
from seqfeed.extras import require

require("torch", "torch")

from seqfeed.torch import columns
from seqfeed.torch.column_files import load_columns, save_columns
from seqfeed.torch.encoder import Encoder
from seqfeed.torch.features import DenseFeatures, SequenceFeatures
from seqfeed.torch.iterable_dataset import IterableDataset
from seqfeed.torch.keyed_tensors import KeyedTensors, keyed
from seqfeed.torch.loader import Loader
from seqfeed.torch.masks import sequence_mask
from seqfeed.torch.recurrent import MaskedGRU, MaskedLSTM
from seqfeed.torch.tensors import (
    NestedPaddedTensor,
    PaddedTensor,
    RaggedTensor,
    pin_memory,
    to_device,
    to_tensors,
)

__all__ = [
    "DenseFeatures",
    "Encoder",
    "IterableDataset",
    "KeyedTensors",
    "Loader",
    "MaskedGRU",
    "MaskedLSTM",
    "NestedPaddedTensor",
    "PaddedTensor",
    "RaggedTensor",
    "SequenceFeatures",
    "columns",
    "keyed",
    "load_columns",
    "pin_memory",
    "save_columns",
    "sequence_mask",
    "to_device",
    "to_tensors",
]
