"""Operations between strings and sequences of their words, bytes or characters."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from seqfeed.arrays import Ragged
from seqfeed.arrays.offsets import from_lengths
from seqfeed.arrays.ragged import as_ragged
from seqfeed.arrays.strings import stored
from seqfeed.tf._ops.strings import each_item, reduce_join, text, text_operand
from seqfeed.tf._tensors import rows
from seqfeed.tf._tensors.convert import integers
from seqfeed.tf._tensors.dtypes import DType, int32, require_kind, string
from seqfeed.tf._tensors.layout import depth
from seqfeed.tf._tensors.lifting import depth_of
from seqfeed.tf._tensors.operation import Call, emit
from seqfeed.tf._tensors.ragged_tensor import RaggedTensor, operand, ragged_spec
from seqfeed.tf._tensors.tensor import Array, Tensor
from seqfeed.tf.errors import InvalidArgumentError

_CODECS = {"UTF-8": "utf-8", "UTF-16-BE": "utf-16-be", "UTF-32-BE": "utf-32-be"}


def _flat(found: list[Any], dtype: DType) -> tuple[Array, Array]:
    offsets = from_lengths(list(map(len, found)))
    return np.fromiter(itertools.chain.from_iterable(found), dtype.numpy, offsets[-1]), offsets


def divide(name: str, parts: Callable[[bytes], Any], input: Any, dtype: DType = string) -> Any:
    """Replace each string by the sequence that `parts` gives for it, which adds a dimension."""
    x = text_operand(input, name)
    if isinstance(x, RaggedTensor):
        return x.with_flat_values(divide(name, parts, x.flat_values, dtype))
    if x._dims is None:
        x._need_value(f"calls {name} on a tensor of unknown rank")
    rank = len(x.shape)

    def run(value: Tensor) -> Any:
        if not rank:
            return Tensor(np.array(parts(value._array.item()), dtype.numpy), dtype)
        values, offsets = _flat(list(map(parts, value._array.ravel().tolist())), dtype)
        inner = RaggedTensor(Tensor(values, dtype), offsets)
        return inner if rank == 1 else rows.deepened(value, rank - 1).with_flat_values(inner)

    def block(count: int, column: Any) -> Any:
        strings = as_ragged(column).values if rank else column
        values, offsets = _flat(list(map(parts, strings.tolist())), dtype)
        inner = Ragged.unchecked(stored(values), offsets)
        return Ragged.unchecked(inner, as_ragged(column).offsets) if rank else inner

    def lift(call: Call) -> Any:
        return block if depth_of(x) is not None and depth(call.spec) else None

    return emit(
        name,
        run,
        [x],
        lambda: ragged_spec([None, *x.shape[1:], None][not rank :], dtype, rank),
        lift,
    )


def split(input: Any, sep: Any = None, maxsplit: int = -1, name: str | None = None) -> Any:
    """Split at `sep`, or at runs of white space.

    >>> split(["a b", ""]), split([""], ",")
    (<tf.RaggedTensor [[b'a', b'b'], []]>, <tf.RaggedTensor [[b'']]>)
    """
    separator = None if sep is None else text(sep) or None
    if separator is None and maxsplit < 0:
        return divide("split", bytes.split, input)

    def parts(item: bytes) -> list[bytes]:
        found = item.split(separator, maxsplit) if maxsplit else [item]
        # After the last split that is allowed, TensorFlow gives the rest even if it is empty.
        return [*found, b""] if separator is None and len(found) == maxsplit else found

    return divide("split", parts, input)


def bytes_split(input: Any, name: str | None = None) -> Any:
    return divide("bytes_split", lambda item: [item[i : i + 1] for i in range(len(item))], input)


def _decoder(
    encoding: str, errors: str, replacement: int, controls: bool
) -> Callable[[bytes], str]:
    if errors not in ("strict", "replace", "ignore"):
        raise InvalidArgumentError(f"errors must be strict, replace or ignore, not {errors!r}")
    try:
        b"a".decode(encoding, "ignore")
    except LookupError:
        raise InvalidArgumentError(f"there is no encoding {encoding!r}") from None
    stand_in = chr(replacement) if errors == "replace" else ""

    def decode(item: bytes) -> str:
        found = []
        while True:
            try:
                found.append(item.decode(encoding))
                break
            except UnicodeDecodeError as error:
                if errors == "strict":
                    raise InvalidArgumentError(f"a string is not valid {encoding}") from None
                found.append(item[: error.start].decode(encoding))
                item = item[error.end :]
        result = stand_in.join(found)
        if controls and errors == "strict" and any(ord(c) < 32 for c in result):
            raise InvalidArgumentError("a string holds a control character")
        return result.translate(dict.fromkeys(range(32), stand_in)) if controls else result

    return decode


def unicode_decode(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 0xFFFD,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> Any:
    decode = _decoder(input_encoding, errors, replacement_char, replace_control_characters)
    return divide("unicode_decode", lambda item: list(map(ord, decode(item))), input, int32)


def unicode_split(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 0xFFFD,
    name: str | None = None,
) -> Any:
    decode = _decoder(input_encoding, errors, replacement_char, False)
    return divide("unicode_split", lambda s: [c.encode(input_encoding) for c in decode(s)], input)


def _codec(name: str) -> str:
    if name not in _CODECS:
        raise InvalidArgumentError(f"the encoding must be one of {list(_CODECS)}, not {name!r}")
    return _CODECS[name]


def unicode_encode(
    input: Any,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = 0xFFFD,
    name: str | None = None,
) -> Any:
    x, codec = operand(input, int32), _codec(output_encoding)
    require_kind("unicode_encode", x.dtype, "i")

    def encode(code: int) -> bytes:
        if 0 <= code <= 0x10FFFF and not 0xD800 <= code <= 0xDFFF:
            return chr(code).encode(codec)
        if errors == "strict":
            raise InvalidArgumentError(f"{code} is not a Unicode code point")
        return chr(replacement_char).encode(codec) if errors == "replace" else b""

    return reduce_join(each_item("unicode_encode", encode, x), -1)


def unicode_transcode(
    input: Any,
    input_encoding: str,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = 0xFFFD,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> Any:
    decode = _decoder(input_encoding, errors, replacement_char, replace_control_characters)
    codec, x = _codec(output_encoding), text_operand(input, "unicode_transcode")
    return each_item("unicode_transcode", lambda item: decode(item).encode(codec), x)


def ngrams(
    data: Any,
    ngram_width: Any,
    separator: Any = " ",
    pad_values: Any = None,
    padding_width: int | None = None,
    preserve_short_sequences: bool = False,
    name: str | None = None,
) -> Any:
    """Join each run of `ngram_width` strings along the last axis.

    >>> ngrams(["a", "b", "c"], 2, pad_values=("<", ">")).numpy().tolist()
    [b'< a', b'a b', b'b c', b'c >']
    """
    x, widths, glue = text_operand(data, "ngrams"), integers(ngram_width), text(separator)
    if min(widths) < 1 or (padding_width is not None and padding_width < 1):
        raise ValueError("ngram_width and padding_width must be at least 1")
    if padding_width is not None and pad_values is None:
        raise ValueError("padding_width needs pad_values")
    pair = pad_values if isinstance(pad_values, list | tuple) else [pad_values or ""] * 2
    left, right = map(text, pair)

    def of_row(words: list[bytes]) -> list[bytes]:
        found: list[bytes] = []
        for width in widths:
            margin = 0 if pad_values is None else min(padding_width or width, width - 1)
            padded = [left] * margin + words + [right] * margin
            found += map(glue.join, zip(*[padded[i:] for i in range(width)], strict=False))
        if preserve_short_sequences and words and not found:
            margin = padding_width or 0
            return [glue.join([left] * margin + words + [right] * margin)]
        return found

    def run(value: Any) -> Any:
        if isinstance(value, RaggedTensor):
            if len(value._dims or ()) > 2:
                return value.with_values(run(value._values))
            values, offsets = _flat(list(map(of_row, value.to_list())), string)
            return RaggedTensor(Tensor(values), offsets.astype(value._splits.dtype))
        *outer, size = value.shape.with_rank_at_least(1)
        lines = value._array.reshape(int(np.prod(outer)), size).tolist()
        values = _flat(list(map(of_row, lines)), string)[0]
        return Tensor(values.reshape(*outer, len(of_row([b""] * size))))

    def block(count: int, column: Any) -> Any:
        if isinstance(column.values, Ragged):
            return Ragged.unchecked(block(count, column.values), column.offsets)
        values, offsets = _flat(list(map(of_row, column.tolist())), string)
        return Ragged.unchecked(stored(values), offsets)

    def spec() -> Any:
        return x._type_spec._with(shape=x.shape[:-1].concatenate([None]))

    def lift(call: Call) -> Any:
        return block if x._dims and depth_of(x) == len(x._dims) else None

    return emit("ngrams", run, [x], spec, lift)
