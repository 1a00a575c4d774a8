"""Whole columns of varints, and the narrower types that a schema may ask for."""

import random

import numpy as np
import pytest
from support import field, plain, varint

import seqfeed as sf
from seqfeed.arrays.blocks import Items
from seqfeed.messages.decoding import Decoder

NARROW = ["int32", "int16", "int8", "uint32", "uint16", "uint8"]


def packed(numbers):
    return field(3, field(1, b"".join(n if isinstance(n, bytes) else varint(n) for n in numbers)))


def record(value, part=1):
    return field(part, field(1, field(1, b"x") + field(2, value)))


def decoded(records, feature):
    block, error = Decoder({"x": feature})(Items(records))
    return block.columns()["x"], str(error)


@pytest.mark.parametrize("sizes", [[7], [7, 14], [28], [7, 21, 28], [7] * 40 + [29], [35, 64]])
def test_a_column_of_any_mix_of_sizes(sizes):
    chance = random.Random(sum(sizes))
    for count in range(40):
        rows = [
            [chance.getrandbits(chance.choice(sizes)) for _ in range(chance.randrange(70))]
            for _ in range(count)
        ]
        column, _ = decoded([record(packed(row)) for row in rows], sf.Seq("int64"))
        assert plain(column) == [np.uint64(row).view(np.int64).tolist() for row in rows]


@pytest.mark.parametrize("size", [11, 64, 200])
def test_an_overlong_varint_is_blamed_on_its_record(size):
    for before in range(70):
        rows = [[300], [], [1] * before, [5, b"\x80" * (size - 1) + b"\0"], [7] * 200]
        column, error = decoded([record(packed(row)) for row in rows], sf.Seq("int64"))
        assert plain(column) == rows[:3] and "not an Example" in error


@pytest.mark.parametrize("dtype", NARROW)
def test_a_narrow_type_takes_its_whole_range_and_nothing_else(dtype):
    span = np.iinfo(dtype)
    for misfit in (span.min - 1, span.max + 1, 2**40):
        rows = [[span.min, span.max], [0, 1], [1, misfit], [2, 3]]
        flat = [record(packed(row)) for row in rows]
        lists = [record(field(1, packed(row)), 2) for row in rows]
        for records, feature in [
            (flat, sf.Fixed(dtype, 2)),
            (flat, sf.Seq(dtype)),
            (lists, sf.Seq(dtype, 2)),
            (lists, sf.Seq(dtype, None)),
        ]:
            column, error = decoded(records, feature)
            assert column.dtype == dtype
            assert np.reshape(plain(column), (-1, 2)).tolist() == rows[:2]
            assert f"'x' holds {misfit}, which does not fit {dtype}" in error


def test_the_first_bad_record_is_named_whichever_column_it_is_in(tmp_path):
    [path] = sf.write(
        tmp_path / "f", {"a": np.array([1, 2, 3, 999]), "b": np.array([1, 999, 3, 4])}
    )
    with pytest.raises(sf.SchemaError, match=r"record 1 .*'b' holds 999.*sf.Fixed\(\"int64\"\)"):
        list(sf.read(path, {"a": sf.Fixed(np.int8), "b": sf.Fixed(np.dtype("int8"))}))


def test_a_default_must_fit_and_is_given_in_the_type():
    with pytest.raises(ValueError, match="cannot be the default"):
        sf.Fixed("uint8", default=-1)
    column, _ = decoded([b"", record(packed([5]))], sf.Fixed("int32", default=-7))
    assert (column.dtype, column.tolist()) == (np.int32, [-7, 5])
