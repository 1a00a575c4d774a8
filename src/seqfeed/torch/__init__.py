"""seqfeed for PyTorch: batches as tensors, feature columns and masked recurrent layers."""

from seqfeed.extras import require

require("torch", "torch")

from seqfeed.torch.masks import sequence_mask  # noqa: E402
from seqfeed.torch.recurrent import MaskedGRU, MaskedLSTM  # noqa: E402

__all__ = [
    "MaskedGRU",
    "MaskedLSTM",
    "sequence_mask",
]
