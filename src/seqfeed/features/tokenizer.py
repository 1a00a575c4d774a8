"""Text to token ids and back, through the Hugging Face tokenizers library."""

from __future__ import annotations

import functools
import hashlib
import operator
import os
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, ClassVar, Literal

import numpy as np

from seqfeed import _kernel
from seqfeed.arguments import one_of
from seqfeed.arrays import Padded, Ragged, Strings
from seqfeed.arrays.convert import as_column
from seqfeed.errors import DataError, SchemaError
from seqfeed.extras import require
from seqfeed.features import pad_token as pad_tokens
from seqfeed.features import text_files, wordpiece
from seqfeed.features.backend import Backend, shared_backend
from seqfeed.features.sources import Definition, find_definition
from seqfeed.features.values import RowError, map_values, read_values
from seqfeed.features.vocabulary import checked_ids
from seqfeed.pipeline.engine.truncation import note_truncated
from seqfeed.pipeline.fingerprint.value_parts import attributes
from seqfeed.storage import urls
from seqfeed.storage.files import StorageOptions

Keep = Literal["first", "last"]

_TEXTS_A_CALL = 2048  # Bounds the library's objects, which take far more room than their ids.


class Tokenizer:
    """A column function from text to `Ragged` int64 ids, with start and end tokens.

    `source` is a name on the Hugging Face Hub, a tokenizer.json, a WordPiece vocab.txt, a folder
    with one of the two, or a `tokenizers.Tokenizer`. Padding and truncation stored in it are
    ignored.

    Args:
        max_length: Cut longer rows to this many ids. Their start and end tokens stay.
        keep: Which end of a cut text stays.
        special_tokens: Whether to add start and end tokens.
        start_token, end_token: Tokens to add in place of the tokenizer's own, if it has any.
        pad_token: The token of `pad_id`. By default, the one that the model's files name.
        lowercase: For a vocab.txt, whether to lowercase text and strip its accents. By default,
            if the vocabulary has none of either.
        revision: For the Hub, a branch, tag or commit.
        storage_options: For fsspec, if `source` is the URL of a file.

    >>> tokenizer = Tokenizer.train(["a cat", "a hat", "a cat"])
    >>> tokenizer.lookup(tokenizer(["a cat"]))
    Ragged([[b'[START]', b'a', b'cat', b'[END]']])
    """

    thread_safe: ClassVar[bool] = True
    _pad_token: str | None = None

    def __init__(
        self,
        source: Any,
        *,
        max_length: int | None = None,
        keep: Keep = "first",
        special_tokens: bool = True,
        start_token: str | None = None,
        end_token: str | None = None,
        pad_token: str | None = None,
        lowercase: bool | None = None,
        revision: str | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        require("tokenizers", "text")
        self.max_length, self.keep, self.special_tokens = max_length, keep, special_tokens
        try:
            self._definition = find_definition(source, lowercase, revision, storage_options)
            before, after = self._backend.ends
        except DataError as error:
            named = isinstance(source, str | os.PathLike)
            error.path = urls.shown(os.fspath(source)) if named else None
            raise
        self._before = before if start_token is None else [self._required_id(start_token)]
        self._after = after if end_token is None else [self._required_id(end_token)]
        self._room(max_length, keep, special_tokens)
        if pad_token is None:
            pad_token = self._own_pad_token(source, revision)
        if pad_token is not None and self._required_id(pad_token) != self.pad_id:
            self._pad_token = pad_token

    def _own_pad_token(self, source: Any, revision: str | None) -> str | None:
        stored = self._first_known(self._backend.pad_token)
        try:
            return self._first_known(pad_tokens.declared(source, revision), stored)
        except ConnectionError:
            if self._first_known(stored, *pad_tokens.USUAL_NAMES) is None:
                raise
            return stored

    def _first_known(self, *tokens: str | None) -> str | None:
        return next((each for each in tokens if each and self.token_to_id(each) is not None), None)

    @classmethod
    def train(
        cls,
        data: Any,
        column: Any = None,
        *,
        vocab_size: int = 8000,
        min_count: int = 2,
        lowercase: bool = False,
        **options: Any,
    ) -> Tokenizer:
        """Return a WordPiece tokenizer of at most `vocab_size` tokens, learnt in one pass.

        `data` is a dataset, with `column` one name or a list of names, or else the texts
        themselves. Ids 0 to 3 are [PAD], [UNK], [START] and [END]. A token longer than one letter
        occurs `min_count` times or more. The same texts, in any order, give the same ids.
        `options` are those of the constructor.
        """
        require("tokenizers", "text")
        if operator.index(vocab_size) <= len(wordpiece.RESERVED):
            raise ValueError(f"vocab_size must be more than {len(wordpiece.RESERVED)}")

        def texts() -> Any:
            seen = 0
            for values in read_values(data, column):
                yield _decoded(values, seen)
                seen += len(values)

        words = wordpiece.count_words(texts(), lowercase=lowercase)
        if not words:
            raise DataError("there is no text to train a tokenizer on")
        tokens = wordpiece.learn(words, vocab_size, min_count=min_count)
        return cls(Definition(wordpiece.definition(tokens, lowercase=lowercase)), **options)

    def tokenize(
        self,
        texts: Any,
        *,
        max_length: int | None = None,
        keep: Keep | None = None,
        special_tokens: bool | None = None,
    ) -> Any:
        """Return the ids of each text, as one more axis; of a single text, as an array.

        An option that is left out is as the constructor set it.
        """
        keep = keep or self.keep
        special_tokens = self.special_tokens if special_tokens is None else special_tokens
        room = self._room(
            self.max_length if max_length is None else max_length, keep, special_tokens
        )

        ends = (self._before, self._after) if special_tokens else ([], [])

        def encode(flat: Any) -> Ragged:
            rows = chain.from_iterable(self._id_lists(_decoded(flat), room, keep))
            return Ragged.unchecked(*_kernel.pack_rows(rows, *ends))

        return map_values(encode, texts)

    __call__ = tokenize

    def _id_lists(self, texts: list[str], room: int | None, keep: Keep) -> Iterator[Iterator[Any]]:
        for start in range(0, len(texts), _TEXTS_A_CALL):
            found = self._backend.encode(texts[start : start + _TEXTS_A_CALL], special_tokens=False)
            rows = map(operator.attrgetter("ids"), found)
            if room is not None and (too_long := sum(map(room.__lt__, map(len, found)))):
                note_truncated(too_long)
                kept = slice(-room, None) if keep == "last" and room else slice(room)
                rows = map(operator.itemgetter(kept), rows)
            yield rows

    def detokenize(self, ids: Any, *, special_tokens: bool = False) -> Any:
        """Return the text of each row of ids, as UTF-8; of a single row, as `bytes`.

        Special tokens, [PAD] and [UNK] among them, are left out unless asked for.
        """
        column = as_column(ids)
        column = column.to_ragged() if isinstance(column, Padded) else column
        map_values(lambda flat: checked_ids(flat, len(self)), column)
        decode = functools.partial(
            self._backend.native.decode, skip_special_tokens=not special_tokens
        )
        return _join_last_axis(decode, column)

    def lookup(self, ids: Any) -> Any:
        """Return the token of each id, in the same layout."""
        return map_values(lambda flat: self._tokens.take_rows(checked_ids(flat, len(self))), ids)

    def token_to_id(self, token: str | bytes) -> int | None:
        """Return the id of one token, or None if there is no such token."""
        text = token.decode() if isinstance(token, bytes) else token
        found: int | None = self._backend.native.token_to_id(text)
        return found

    @property
    def start_id(self) -> int | None:
        """The id that `tokenize` puts first, if any."""
        return self._before[0] if self._before else None

    @property
    def end_id(self) -> int | None:
        """The id that `tokenize` puts last, if any."""
        return self._after[-1] if self._after else None

    @property
    def pad_id(self) -> int | None:
        """The id of the padding token, if there is one. It is not always 0."""
        token = self._first_known(self._pad_token, *pad_tokens.USUAL_NAMES)
        return None if token is None else self.token_to_id(token)

    @property
    def vocab_size(self) -> int:
        """The number of rows that an embedding of these ids needs; also `len(tokenizer)`."""
        return len(self._backend.tokens)

    def __len__(self) -> int:
        return self.vocab_size

    def save(self, path: text_files.Path, *, storage_options: StorageOptions = None) -> None:
        """Write a tokenizer.json. Of the constructor's options it keeps only the padding token."""
        definition = self._definition
        token = self._first_known(self._pad_token, *pad_tokens.USUAL_NAMES)
        if token and token != self._first_known(self._backend.pad_token, *pad_tokens.USUAL_NAMES):
            definition = pad_tokens.storing(definition, token, self.pad_id)
        text_files.write(path, definition, storage_options)

    @functools.cached_property
    def _backend(self) -> Backend:
        return shared_backend(self._definition)

    @functools.cached_property
    def _tokens(self) -> Strings:
        return Strings.from_list(self._backend.tokens)

    def _required_id(self, token: str) -> int:
        found = self.token_to_id(token)
        if found is None:
            raise ValueError(f"this tokenizer has no token {token!r}")
        return found

    def _room(self, max_length: int | None, keep: Keep, special_tokens: bool) -> int | None:
        """Return how many ids of a text fit."""
        one_of("keep", keep, "first", "last")
        if max_length is None:
            return None
        added = len(self._before) + len(self._after) if special_tokens else 0
        if operator.index(max_length) < max(added, 1):
            raise ValueError(
                f"max_length must be {max(added, 1)} or more, since it counts start and end tokens"
            )
        return int(max_length) - added

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: part for name, part in vars(self).items() if name not in ("_backend", "_tokens")
        }

    def __fingerprint__(self) -> object:
        return attributes(self, "_backend", "_tokens")

    def __repr__(self) -> str:
        state = repr(sorted(self.__getstate__().items())).encode()
        return f"<Tokenizer of {len(self)} tokens, {hashlib.sha256(state).hexdigest()[:12]}>"


def _decoded(flat: Any, first: int = 0) -> list[str]:
    if not isinstance(flat, Strings):
        if not len(flat):
            return []
        raise SchemaError(
            f"a tokenizer takes strings, not {flat.dtype}. If this is a table's column, read it "
            'with types={name: "bytes"}'
        )
    texts = _kernel.decode_strings(flat.data, flat.offsets)
    try:
        if len(texts) < len(flat):
            flat[len(texts)].decode()  # To learn why.
    except UnicodeDecodeError as error:
        near = error.object[max(error.start - 30, 0) : error.start + 30]
        raise RowError(
            f"the text is not valid UTF-8 at its byte {error.start}: {near!r}. Convert the text "
            "to UTF-8; read_table takes an encoding=",
            record=first + len(texts),
        ) from None
    return texts


def _join_last_axis(decode: Callable[[list[int]], str], ids: Any) -> Any:
    if ids.ndim == 1:
        return decode(ids.tolist()).encode()
    if not isinstance(ids, Ragged):
        rows = ids.reshape(np.prod(ids.shape[:-1]), ids.shape[-1]).tolist()
        return Strings.from_list(map(decode, rows)).reshape(ids.shape[:-1])
    if ids.ndim > 2:
        return Ragged.unchecked(_join_last_axis(decode, ids.values), ids.offsets)
    return Strings.from_list(map(decode, ids.to_list()))
