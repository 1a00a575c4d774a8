"""`seqfeed.Tokenizer` for tensors."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from seqfeed import features
from seqfeed.arrays.ragged import as_ragged
from seqfeed.tf._io.failures import leave_trace, translating
from seqfeed.tf._ops.selection import gather
from seqfeed.tf._tensors.columns import column_of, elements
from seqfeed.tf._tensors.convert import tensor
from seqfeed.tf._tensors.dtypes import DType, int64, require_kind, string
from seqfeed.tf._tensors.layout import depth
from seqfeed.tf._tensors.operation import emit
from seqfeed.tf._tensors.ragged_tensor import operand, ragged_rank_of, ragged_spec
from seqfeed.tf._tensors.rows import deepened
from seqfeed.tf._tensors.specs import spec_of
from seqfeed.tf._tensors.tensor import Tensor


class Tokenizer:
    """Text to RaggedTensors of int64 ids and back, eagerly or within `map`.

    It takes a `seqfeed.Tokenizer`, or the arguments of one, and has that one's other attributes.

    >>> tokenizer = Tokenizer.train(["a cat", "a hat", "a cat"])
    >>> tokenizer.lookup(tokenizer.tokenize(["a cat"]))
    <tf.RaggedTensor [[b'[START]', b'a', b'cat', b'[END]']]>
    """

    def __init__(self, source: Any, **options: Any) -> None:
        ready = isinstance(source, features.Tokenizer) and not options
        self.native: features.Tokenizer = source if ready else features.Tokenizer(source, **options)

    @classmethod
    def train(cls, data: Any, column: Any = None, **options: Any) -> Tokenizer:
        """Return a WordPiece tokenizer learnt from texts, or from a dataset of either kind."""
        data = data.to_native() if hasattr(data, "to_native") else data
        return cls(features.Tokenizer.train(data, column, **options))

    def tokenize(self, strings: Any, **options: Any) -> Any:
        """Return the ids of each text, as one more dimension, which is ragged."""
        texts = operand(strings, string)
        require_kind("tokenize", texts.dtype, "O")
        return _columnwise("tokenize", partial(self.native.tokenize, **options), texts, 1, int64)

    __call__ = tokenize

    def detokenize(self, tokenized: Any, **options: Any) -> Any:
        """Return the text of each row of ids, without special tokens and padding."""
        function = partial(self.native.detokenize, **options)
        return _columnwise("detokenize", function, operand(tokenized, int64), -1, string)

    def lookup(self, token_ids: Any) -> Any:
        """Return the token of each id."""
        ids = operand(token_ids, int64)
        if ragged_rank_of(ids):
            return ids.with_flat_values(self.lookup(ids.flat_values))
        return gather(self._tokens, ids)

    @cached_property
    def _tokens(self) -> Tensor:
        return Tensor(self.native.lookup(np.arange(len(self.native))), string)

    def get_vocab_size(self) -> Any:
        return tensor(self.native.vocab_size)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "native":
            raise AttributeError(name)
        return getattr(self.native, name)


def _columnwise(name: str, function: Callable[[Any], Any], x: Any, more: int, dtype: DType) -> Any:
    """Apply a native function that adds a last axis (`more` is 1) or takes it away (-1)."""
    if x._dims is None:
        leave_trace(f"calls {name} on a tensor of unknown rank")
    rank = len(x._dims)
    x.shape.with_rank_at_least(-more)
    # Within a column every axis is ragged, which any number of them can be.
    given = ragged_spec([None] * rank, x.dtype, rank - 1)
    result = ragged_spec([None] * (rank + more), dtype, rank + more - 1)

    def block(count: int, column: Any) -> Any:
        with translating():
            return function(as_ragged(column) if rank else column)

    def run(value: Any) -> Any:
        column = column_of([deepened(value, rank - 1)], given)
        return elements(block(1, column), result)[0]

    liftable = rank <= 1 or depth(spec_of(x)) == rank
    return emit(name, run, [x], lambda: result, lambda _: block if liftable else None)
