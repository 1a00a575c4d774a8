"""`StringLookup` and `IntegerLookup`: Keras's ids, over the index of `seqfeed.features`."""

from __future__ import annotations

import itertools
import math
import os
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from seqfeed.arguments import one_of, whole, whole_or_none
from seqfeed.features import HashBuckets
from seqfeed.features.ids import hash_unknown, outside
from seqfeed.features.keys import Index, as_keys
from seqfeed.features.values import read_values
from seqfeed.features.vocabulary import count_keys
from seqfeed.tf._data.dataset import Dataset
from seqfeed.tf._io.failures import translating
from seqfeed.tf._missing_names import refuse
from seqfeed.tf._ops import sparse
from seqfeed.tf._ops.creation import one_hot
from seqfeed.tf._ops.elementwise import cast
from seqfeed.tf._ops.ragged import from_sparse
from seqfeed.tf._ops.reshaping import reshape
from seqfeed.tf._ops.strings import on_buffer
from seqfeed.tf._ops.tables import TextFileIndex, TextFileInitializer
from seqfeed.tf._tensors.convert import tensor
from seqfeed.tf._tensors.dtypes import DType, float32, int64, require_kind, string
from seqfeed.tf._tensors.lifting import batchwise
from seqfeed.tf._tensors.operation import dense, dims
from seqfeed.tf._tensors.ragged_tensor import RaggedTensor, operand
from seqfeed.tf._tensors.sparse_tensor import SparseTensor
from seqfeed.tf._tensors.tensor import Array, Tensor, Value
from seqfeed.tf.errors import FailedPreconditionError, InvalidArgumentError

_OLD_MODES = {"binary": "multi_hot", "tf-idf": "tf_idf"}


class IndexLookup:
    """Ids run through the mask token (as "int" only), the unknown ones, and the vocabulary.

    The arguments are those of Keras's `StringLookup`.
    """

    _dtype = string
    _hashes = True  # Or else an unknown token's remainder chooses among their ids.

    def __init__(
        self,
        max_tokens: int | None = None,
        num_oov_indices: int = 1,
        mask_token: Any = None,
        oov_token: Any = "[UNK]",
        vocabulary: Any = None,
        idf_weights: Any = None,
        invert: bool = False,
        output_mode: str = "int",
        pad_to_max_tokens: bool = False,
        sparse: bool = False,
        encoding: str = "utf-8",
        name: str | None = None,
        salt: Any = None,
        *,
        dtype: Any = None,
        trainable: Any = None,
    ) -> None:
        refuse(type(self).__name__, salt=salt)
        mode = self.output_mode = _OLD_MODES.get(output_mode, output_mode)
        one_of("output_mode", mode, "int", "one_hot", "multi_hot", "count", "tf_idf")
        self.max_tokens = whole_or_none("max_tokens", max_tokens, 2)
        self.num_oov_indices = whole("num_oov_indices", num_oov_indices)
        if pad_to_max_tokens and max_tokens is None:
            raise ValueError("pad_to_max_tokens needs max_tokens")
        if (invert and mode != "int") or (sparse and mode == "int"):
            raise ValueError('invert needs the output_mode "int", and sparse needs another')
        self.mask_token, self.oov_token, self.invert = mask_token, oov_token, invert
        self.pad_to_max_tokens, self.sparse, self.name = pad_to_max_tokens, sparse, name
        self.encoding, self._given = encoding, vocabulary is not None
        masks = [mask_token] if mask_token is not None and mode == "int" else []
        self._special = [*masks, *[oov_token] * num_oov_indices]
        self._index: Index | None = None
        self._weights: Array | None = None
        if vocabulary is not None or idf_weights is not None:
            self.set_vocabulary(vocabulary, idf_weights)

    def _plain(self, values: Any) -> list[Any]:
        """Return tokens as bytes or int."""
        values = values if isinstance(values, Tensor | np.ndarray) else list(values)
        return self._operand(values)._array.tolist()  # type: ignore[no-any-return]

    def _reserved(self, *tokens: Any) -> list[Any]:
        return self._plain(token for token in tokens if token is not None)

    def _operand(self, values: Any, dtype: DType | None = None) -> Any:
        dtype = dtype or self._dtype
        x = operand(values, dtype)
        require_kind(type(self).__name__, x.dtype, "O" if dtype is string else "biuf")
        return cast(x, dtype)

    def set_vocabulary(self, vocabulary: Any, idf_weights: Any = None) -> None:
        """Take the tokens from a list, which may begin with the special ones, or from a file."""
        if (idf_weights is None) == (self.output_mode == "tf_idf"):
            raise ValueError('a vocabulary comes with idf_weights just if output_mode is "tf_idf"')
        if isinstance(vocabulary, str | os.PathLike):
            columns = self._dtype, TextFileIndex.WHOLE_LINE, int64, TextFileIndex.LINE_NUMBER
            vocabulary = TextFileInitializer(vocabulary, *columns)._pairs()[0]
        elif isinstance(vocabulary, set | frozenset):
            raise TypeError("vocabulary should be a list, whose order gives the ids, or a path")
        if not (given := self._plain(vocabulary)):
            raise ValueError("the vocabulary is empty")
        start = len(self._special)
        tokens = given[start:] if given[:start] == self._reserved(*self._special) else given
        for token in self._reserved(self.mask_token, self.oov_token if self.invert else None):
            if token in tokens:
                raise ValueError(f"{token!r} is reserved; a vocabulary may begin {self._special}")
        if start + len(tokens) > (self.max_tokens or math.inf):
            raise ValueError(f"{start + len(tokens)} ids exceed max_tokens, {self.max_tokens}")
        if idf_weights is not None and np.shape(idf_weights) != (len(given),):
            raise ValueError(f"idf_weights needs one number for each of {len(given)} tokens")
        self._use(tokens, idf_weights)

    def _use(self, tokens: list[Any], weights: Any) -> None:
        self._index = Index(np.array(tokens, self._dtype.numpy))
        if weights is not None:  # Unknown tokens get the average weight.
            weights = np.asarray(weights, np.float32)
            gaps = self.vocabulary_size() - len(weights), self._width() - self.vocabulary_size()
            self._weights = np.pad(weights, gaps, constant_values=(weights.mean(), 0))

    def adapt(self, data: Any, steps: int | None = None, *, batch_size: int | None = None) -> None:
        """Learn the vocabulary in one pass: commonest first, and of equals the greater first."""
        self._learn(data, steps, self._operand)

    def _learn(self, data: Any, steps: int | None, tokens_of: Callable[[Any], Any]) -> None:
        if self._given:
            raise ValueError("a layer that was made with a vocabulary cannot be adapted")
        holding: Counter[Any] = Counter()
        documents = 0

        def each_batch(batches: Any) -> Iterator[Any]:
            nonlocal documents
            for batch in itertools.islice(batches, steps):
                tokens = tokens_of(batch[0] if isinstance(batch, tuple) else batch)
                for row in _documents(tokens) if self.output_mode == "tf_idf" else ():
                    holding.update(set(row))
                    documents += 1
                yield _flat(tokens)._array

        if isinstance(data, list | tuple | np.ndarray | Value) or hasattr(data, "__array__"):
            data = self._operand(data)
            blocks = each_batch([data[:, None] if data.shape.rank == 1 else data])
        elif not isinstance(data, Dataset):
            blocks = each_batch(data)
        elif steps is None and data._plan.stage.endless:
            raise ValueError("an endless dataset has no single pass; give steps")
        elif self.output_mode == "tf_idf":
            blocks = each_batch(data)
        else:
            flat = data.take(steps or -1).map(lambda first, *_: _flat(tokens_of(first)))
            blocks = read_values(flat.to_native(), None)
        with translating():
            keys, counts = count_keys(map(as_keys, blocks))
        reserved = self._reserved(self.mask_token, self.oov_token)
        ranked = sorted(zip(counts.tolist(), keys.tolist(), strict=True), reverse=True)
        room = self.max_tokens and max(0, self.max_tokens - len(self._special))
        tokens = [token for _, token in ranked if token not in reserved][:room]
        weights = [math.log(1 + documents / (1 + holding[t])) for t in tokens] if holding else None
        self._use(tokens, weights)

    def vocabulary_size(self) -> int:
        return len(self._special) + len(self._index or ())

    def _width(self) -> int:
        return (self.pad_to_max_tokens and self.max_tokens) or self.vocabulary_size()

    def get_vocabulary(self, include_special_tokens: bool = True) -> list[Any]:
        tokens = self._index.keys.tolist() if self._index else []
        tokens = [*self._special, *tokens] if include_special_tokens else tokens
        return [t.decode(self.encoding) if isinstance(t, bytes) else t for t in tokens]

    def _to_ids(self, index: Index | None) -> Callable[[Any], Array]:
        masks = Index(self._reserved(self.mask_token))
        start, count = len(self._special), self.num_oov_indices
        mask_id, hashes = 0 if self.output_mode == "int" else -1, self._hashes

        def find(keys: Any) -> Array:
            if index is None:
                raise FailedPreconditionError("call adapt or set_vocabulary before using the layer")
            ids = index.find(keys) + start
            masked = masks.find(keys) >= 0 if len(masks) else np.zeros(len(ids), bool)
            unknown = (ids < start) & ~masked
            if not count and unknown.any():
                found = np.asarray(keys)[unknown][:3].tolist()
                raise InvalidArgumentError(f"num_oov_indices is 0, but {found} are unknown")
            if count > 1 and hashes:
                hash_unknown(ids, unknown, keys, HashBuckets(count, first_id=start - count))
            elif count > 1:
                ids[unknown] = keys[unknown] % count + start - count
            return np.where(masked, mask_id, ids)

        return find

    def _to_tokens(self, index: Index) -> Callable[[Any], Array]:
        keys, special = index.keys, np.array(self._reserved(*self._special), self._dtype.numpy)
        unknown = tensor(self.oov_token, self._dtype)._array

        def find(ids: Array) -> Array:
            tokens = np.full(len(ids), unknown)
            first, own = ~outside(ids, len(special)), ~outside(ids - len(special), len(keys))
            tokens[first] = special[ids[first]]
            tokens[own] = np.asarray(keys[ids[own] - len(special)])
            return tokens

        return find

    def __call__(self, inputs: Any, training: Any = None) -> Any:
        x = self._operand(inputs, int64 if self.invert else self._dtype)
        if self.invert and self._index is not None:
            return on_buffer("lookup", self._to_tokens(self._index), x, self._dtype)
        ids = on_buffer(
            "lookup", self._to_ids(self._index), x, self._dtype if self.invert else int64
        )
        if self.output_mode == "int":
            return ids
        if self._index is None and not self.pad_to_max_tokens:
            raise RuntimeError("the output's width is unknown; call adapt or set_vocabulary first")
        found = _encoded(ids, self.output_mode, self._width())
        if self._weights is not None:
            found = cast(found, float32) * Tensor(self._weights)
        return sparse.from_dense(found) if self.sparse else found


def _flat(tokens: Any) -> Any:
    if isinstance(tokens, SparseTensor):
        return tokens.values
    values = tokens.flat_values if isinstance(tokens, RaggedTensor) else tokens
    return values if values.shape.rank == 1 else reshape(values, [-1])


def _documents(tokens: Any) -> list[list[Any]]:
    tokens = from_sparse(tokens) if isinstance(tokens, SparseTensor) else tokens
    return [_flat(row)._array.tolist() for row in (tokens if len(tokens.shape) > 1 else [tokens])]


def _encoded(ids: Any, mode: str, width: int) -> Any:
    """Return a vector for each id, or for each row of ids. An id of -1 is not counted."""
    ids = sparse.to_dense(ids, -1) if isinstance(ids, SparseTensor) else ids
    ids = ids[None] if ids._dims == () else ids
    if mode == "one_hot":
        ids = ids[..., 0] if (ids.shape.rank or 0) > 1 and ids.shape[-1] == 1 else ids
        return one_hot(ids, width, dtype=int64)
    ids = ids.to_tensor(-1) if isinstance(ids, RaggedTensor) else ids

    def kernel(array: Array, lead: int = 0) -> Array:
        rows = np.moveaxis(array, min(lead + 1, array.ndim - 1), -1)
        counts = np.zeros((*rows.shape[:-1], width), np.int64)
        places: Any = *np.nonzero(rows >= 0)[:-1], rows[rows >= 0]
        (np.maximum if mode == "multi_hot" else np.add).at(counts, places, 1)
        return counts

    def shape() -> Any:
        return (*dims(ids)[:1], *dims(ids)[2:], width) if len(dims(ids)) > 1 else (width,)

    return dense("count", kernel, [ids], int64, shape, batchwise)


class StringLookup(IndexLookup):
    """Strings to ids, or with `invert` ids to strings.

    >>> StringLookup(vocabulary=["a", "b"])(["b", "z"]).numpy().tolist()
    [2, 0]
    """


class IntegerLookup(IndexLookup):
    """Integers to ids, or with `invert` ids to integers."""

    _dtype = int64

    def __init__(
        self,
        max_tokens: int | None = None,
        num_oov_indices: int = 1,
        mask_token: Any = None,
        oov_token: Any = -1,
        vocabulary: Any = None,
        vocabulary_dtype: Any = "int64",
        idf_weights: Any = None,
        invert: bool = False,
        output_mode: str = "int",
        sparse: bool = False,
        pad_to_max_tokens: bool = False,
        oov_method: str = "floormod",
        salt: Any = None,
        name: str | None = None,
        *,
        dtype: Any = None,
        trainable: Any = None,
    ) -> None:
        if int64 != vocabulary_dtype:
            raise ValueError(f"vocabulary_dtype must be int64, not {vocabulary_dtype!r}")
        self._hashes = one_of("oov_method", oov_method, "floormod", "farmhash") == "farmhash"
        tokens = max_tokens, num_oov_indices, mask_token, oov_token, vocabulary, idf_weights
        output = invert, output_mode, pad_to_max_tokens, sparse
        super().__init__(*tokens, *output, name=name, salt=salt)
