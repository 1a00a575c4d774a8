"""The kernel's tight loops, at the edges where they hand over to the general code."""

import random
import struct
from contextlib import nullcontext

import numpy as np
import pytest
from google.protobuf.message import DecodeError
from support import field, plain, varint

import seqfeed as sf
import seqfeed.tf as tf
from seqfeed.arrays.blocks import Records
from seqfeed.messages.decoding import Decoder

UNKNOWN = b"\x20\x01"


def decoded(part, value, feature, slack):
    """Decode one feature of a record that has `slack` other bytes after it in its buffer."""
    record = field(part, field(1, field(1, b"x") + field(2, value)))
    data = np.frombuffer(record + b"\x0a\x05\x1a\x03\x0a\x01\x07" * slack, np.uint8).copy()
    block, error = Decoder({"x": feature})(Records(data, np.array([0]), np.array([len(record)])))
    return str(error) if error else plain(block.columns()["x"])[0]


def integers(numbers):
    return field(3, field(1, b"".join(map(varint, numbers))))


def floats(numbers):
    return field(2, field(1, struct.pack(f"<{len(numbers)}f", *numbers)))


def steps(features):
    return b"".join(field(1, feature) for feature in features)


slacks = pytest.mark.parametrize("slack", [0, 1, 30])


@slacks
@pytest.mark.parametrize("bits", [7, 8, 14, 21, 28, 29, 35, 56, 57, 63])
def test_runs_of_integers_of_each_size_and_length(bits, slack):
    chance = random.Random(bits)
    for count in [*range(70), 126, 127, 400]:
        numbers = [chance.getrandbits(chance.choice([7, bits])) for _ in range(count)]
        assert decoded(1, integers(numbers), sf.Seq("int64"), slack) == numbers
    for number in (2**bits - 1, 2 ** (bits - 1), -bits):
        assert decoded(1, integers([number]), sf.Fixed("int64"), slack) == number
    assert "holds 2" in decoded(1, integers([1, 2**bits - 1]), sf.Fixed("int64"), slack)


@slacks
def test_lists_of_short_and_long_strings(slack):
    for size in [0, 1, 31, 32, 33, 127, 128, 300]:
        words = [b"a", b"", b"bc" * 16, bytes(size), b"d", b"ef"]
        body = b"".join(field(1, word) for word in words)
        assert decoded(1, field(1, body), sf.Seq("bytes"), slack) == words
        assert decoded(1, field(1, body + UNKNOWN + body), sf.Seq("bytes"), slack) == words * 2
        assert "not an Example" in decoded(1, field(1, body[:-1]), sf.Seq("bytes"), slack)


@slacks
def test_steps_of_one_integer(slack):
    numbers = [0, 127, 128, 2**28, 2**56 - 1, 2**56, -1, 5, 6]
    regular, feature = steps(integers([n]) for n in numbers), sf.Seq("int64")
    assert decoded(2, regular, feature, slack) == numbers
    assert decoded(2, regular[:14] + UNKNOWN + regular[14:], feature, slack) == numbers
    wide = steps([integers([1]), integers([2]), integers([3, 4])])
    assert "step 2 of 'x' should hold 1 value but holds 2" in decoded(2, wide, feature, slack)
    mixed = steps([integers([1]), floats([2])])
    assert "step 1 of 'x' should hold int64" in decoded(2, mixed, feature, slack)
    assert "not an Example" in decoded(2, regular[:-1], feature, slack)


@slacks
@pytest.mark.parametrize("width", [1, 7, 8, 9, 30, 31, 32, 80])
def test_steps_of_floats(width, slack):
    rows = np.arange(4.0 * width).reshape(4, width).tolist()
    regular, feature = steps(map(floats, rows)), sf.Seq("float32", (width,))
    assert decoded(2, regular, feature, slack) == rows
    assert decoded(2, regular + UNKNOWN + regular, feature, slack) == rows * 2
    wider = regular + steps([floats([0] * (width + 1))])
    assert f"step 4 of 'x' should hold {width} value" in decoded(2, wider, feature, slack)
    assert "not an Example" in decoded(2, regular[:-1], feature, slack)


@pytest.mark.parametrize(("size", "valid"), [(5, True), (6, False)])
def test_tags_and_lengths_take_at_most_five_bytes_as_in_protobuf(size, valid):
    def stretched(number):
        return bytes([number | 0x80]) + b"\x80" * (size - 2) + b"\0"

    for body in (b"\x0a" + stretched(1) + b"\x07", stretched(0x0A) + b"\x01\x07"):
        found = decoded(1, field(3, body), sf.Seq("int64"), 0)
        assert found == [7] if valid else "not an Example" in found
        with nullcontext() if valid else pytest.raises(DecodeError):
            assert tf.train.Int64List.FromString(body).value == [7]
