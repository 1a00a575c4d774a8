"""`TextVectorization`: cleaning and splitting in front of a `StringLookup`."""

from __future__ import annotations

import string as ascii
from typing import Any

from seqfeed.arguments import one_of, whole_or_none
from seqfeed.tf._ops import splitting
from seqfeed.tf._ops.joining import pad
from seqfeed.tf._ops.reshaping import ensure_shape, shape, squeeze
from seqfeed.tf._ops.strings import each_string, text_operand
from seqfeed.tf._tensors.ragged_tensor import RaggedTensor, operand
from seqfeed.tf.keras._lookups import StringLookup

_LOWER = bytes.maketrans(ascii.ascii_uppercase.encode(), ascii.ascii_lowercase.encode())
_MARKS = ascii.punctuation.encode()
# The arguments of `bytes.translate`.
_CLEANINGS = {
    "lower_and_strip_punctuation": (_LOWER, _MARKS),
    "lower": (_LOWER, b""),
    "strip_punctuation": (None, _MARKS),
}


class TextVectorization:
    """Texts to ids: 0 is padding, 1 an unknown token, and the vocabulary follows.

    >>> layer = TextVectorization(output_sequence_length=3)
    >>> layer.adapt(["The cat.", "the hat"])
    >>> layer.get_vocabulary(), layer(["the dog"]).numpy().tolist()
    (['', '[UNK]', 'the', 'hat', 'cat'], [[2, 1, 0]])
    """

    def __init__(
        self,
        max_tokens: int | None = None,
        standardize: Any = "lower_and_strip_punctuation",
        split: Any = "whitespace",
        ngrams: Any = None,
        output_mode: str = "int",
        output_sequence_length: int | None = None,
        pad_to_max_tokens: bool = False,
        vocabulary: Any = None,
        idf_weights: Any = None,
        sparse: bool = False,
        ragged: bool = False,
        encoding: str = "utf-8",
        name: str | None = None,
        *,
        dtype: Any = None,
        trainable: Any = None,
    ) -> None:
        if standardize is not None and not callable(standardize):
            one_of("standardize", standardize, *_CLEANINGS)
        if split is not None and not callable(split):
            one_of("split", split, "whitespace", "character")
        if output_mode != "int" and (ragged or output_sequence_length is not None):
            raise ValueError('ragged and output_sequence_length need the output_mode "int"')
        self.name, self._standardize, self._split, self._ragged = name, standardize, split, ragged
        self._length = whole_or_none("output_sequence_length", output_sequence_length)
        self._ngrams = tuple(range(1, ngrams + 1)) if isinstance(ngrams, int) else ngrams
        self._lookup = StringLookup(
            max_tokens,
            mask_token="",
            vocabulary=vocabulary,
            idf_weights=idf_weights,
            output_mode=output_mode,
            pad_to_max_tokens=pad_to_max_tokens,
            sparse=sparse,
            encoding=encoding,
        )

    def adapt(self, data: Any, batch_size: int | None = None, steps: int | None = None) -> None:
        """Learn the vocabulary from texts, a dataset of them, or `steps` of its elements."""
        self._lookup._learn(data, steps, self._tokens)

    def set_vocabulary(self, vocabulary: Any, idf_weights: Any = None) -> None:
        self._lookup.set_vocabulary(vocabulary, idf_weights)

    def get_vocabulary(self, include_special_tokens: bool = True) -> list[Any]:
        return self._lookup.get_vocabulary(include_special_tokens)

    def vocabulary_size(self) -> int:
        return self._lookup.vocabulary_size()

    def _tokens(self, inputs: Any) -> Any:
        x = text_operand(inputs, "TextVectorization")
        if callable(self._standardize):
            x = operand(self._standardize(x))
        elif self._standardize:
            table, marks = _CLEANINGS[self._standardize]
            x = each_string("standardize", lambda text: text.translate(table, marks), x)
        if self._split and (x.shape.rank or 0) > 1:
            if x.shape[-1] != 1:
                raise ValueError(
                    f"texts to be split need a last axis of 1, not the shape {x.shape}"
                )
            x = squeeze(x, -1)
        if self._split == "character":
            x = splitting.unicode_split(x, "UTF-8")
        elif self._split:
            x = self._split(x) if callable(self._split) else splitting.split(x)
        return splitting.ngrams(x, self._ngrams) if self._ngrams else x

    def __call__(self, inputs: Any, training: Any = None) -> Any:
        ids, length = self._lookup(self._tokens(inputs)), self._length
        if self._lookup.output_mode != "int":
            return ids
        if isinstance(ids, RaggedTensor) and not self._ragged:
            return ids.to_tensor(shape=[*ids.shape[:-1], length])
        if length is None:
            return ids
        ids = ids[..., :length]
        if self._ragged:
            return ids
        margins = [*[[0, 0]] * (len(ids.shape) - 1), [0, length - shape(ids)[-1]]]
        return ensure_shape(pad(ids, margins), [*ids.shape[:-1], length])
