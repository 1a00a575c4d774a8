"""One face for versions 0.2x and 1.0 of the tokenizers library."""

from __future__ import annotations

import functools
from typing import Any

from seqfeed.errors import DataError
from seqfeed.extras import require
from seqfeed.features import pad_token


class Backend:
    """A tokenizer.json made ready to run, with its own padding and truncation switched off.

    Those settings would put padding among the real tokens and cut text unasked.
    """

    def __init__(self, definition: str) -> None:
        library = require("tokenizers", "text")
        try:
            native = library.Tokenizer.from_str(definition)
            self.pad_token = pad_token.stored(definition)
            if hasattr(native, "compile"):
                native.padding = native.truncation = None
                self.native = native.compile()
                self._encode = self.native.encode_batch
            else:
                native.no_padding()
                native.no_truncation()
                self.native = native
                self._encode = native.encode_batch_fast  # Skips the character offsets.
        except Exception as error:  # 0.2x raises the base class.
            raise DataError(
                f"tokenizers {library.__version__} cannot load this as a tokenizer.json: {error}"
            ) from error

    def encode(self, texts: list[str], *, special_tokens: bool) -> list[Any]:
        """Return the library's encodings, which have a length and `ids`."""
        encodings: list[Any] = self._encode(texts, add_special_tokens=special_tokens)
        return encodings

    @functools.cached_property
    def tokens(self) -> list[str]:
        """The token of each id; an id that is not in use has an empty one."""
        ids: dict[str, int] = self.native.get_vocab()
        tokens = [""] * (max(ids.values(), default=-1) + 1)
        for token, index in ids.items():
            tokens[index] = token
        return tokens

    @functools.cached_property
    def ends(self) -> tuple[list[int], list[int]]:
        """The ids that the tokenizer puts before and after every text."""
        added = self.encode([""], special_tokens=True)[0].ids
        probed = self.encode(["a 1"], special_tokens=True)[0].ids
        for cut in range(len(added), -1, -1):
            before, after = added[:cut], added[cut:]
            if probed[:cut] == before and probed[len(probed) - len(after) :] == after:
                return before, after
        raise DataError("cannot tell which tokens this tokenizer adds around a text")


@functools.lru_cache(maxsize=4)
def shared_backend(definition: str) -> Backend:
    """Compile once a process: it takes a second, and Ray unpickles a function for each task."""
    return Backend(definition)
