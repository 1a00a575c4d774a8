import datetime
import decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seqfeed.arrays import Ragged, Strings
from seqfeed.arrays.arrow_columns import from_arrow, to_arrow
from seqfeed.errors import SchemaError


def read(array):
    return from_arrow(pa.table({"x": array}))["x"]


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (pa.array([1, 2], pa.uint8()), [1, 2]),
        (pa.array([True, False]), [True, False]),
        (pa.array(["é", None]), ["é".encode(), b""]),
        (pa.array([b"a\0", None], pa.large_binary()), [b"a\0", b""]),
        (pa.array([b"a\0"], pa.binary(2)), [b"a\0"]),
        (pa.array(["a", "b" * 20, None], pa.string_view()), [b"a", b"b" * 20, b""]),
        (pa.array(["b", "a", "b"]).dictionary_encode(), [b"b", b"a", b"b"]),
        (pa.array([decimal.Decimal("2.55")]), [2.55]),
        (pa.array([datetime.date(2024, 1, 31), None]), [datetime.date(2024, 1, 31), None]),
        (pa.array([datetime.time(1, 2)], pa.time32("s")), [datetime.timedelta(minutes=62)]),
        (pa.array([[1], None, [2, 3]]), [[1], [], [2, 3]]),
        (pa.array([[1], [2, 3]], pa.list_view(pa.int8())), [[1], [2, 3]]),
        (pa.array([[["a"], []], []]), [[[b"a"], []], []]),
        (pa.array([["a", "b"], None], pa.list_(pa.string(), 2)), [[b"a", b"b"], [b"", b""]]),
        (pa.array([[[1, 2]], []], pa.list_(pa.list_(pa.int8(), 2))), [[[1, 2]], []]),
        (pa.chunked_array([[[1]], [[2, 3]]]), [[1], [2, 3]]),
        (
            pa.FixedShapeTensorArray.from_numpy_ndarray(np.eye(2).reshape(1, 2, 2)),
            [[[1, 0], [0, 1]]],
        ),
    ],
)
def test_each_arrow_type_becomes_a_column(array, expected):
    assert read(array).tolist() == expected
    assert read(array.slice(1)).tolist() == expected[1:]
    assert read(pa.chunked_array([], array.type)).tolist() == []


def test_structs_and_maps_become_dicts_of_columns():
    steps = read(pa.array([[{"id": 1, "tag": "a"}, {"id": 2, "tag": "b"}], []]))
    assert (steps["id"].to_list(), steps["tag"].to_list()) == ([[1, 2], []], [[b"a", b"b"], []])
    pairs = read(pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())))
    assert (pairs["key"].to_list(), pairs["value"].to_list()) == ([[b"k"]], [[1]])


def test_a_missing_integer_names_its_row_and_is_never_zero():
    with pytest.raises(SchemaError, match=r"record 2: 'x' has no value.*fill="):
        read(pa.array([[1, 2, 3], [], [4, None]]))


def test_buffers_are_shared_both_ways_and_protected_on_the_way_in():
    ids, words = Ragged.from_list([[1], [2, 3]]), Strings.from_list(["ab", "c"])
    grid = np.ones((2, 3), np.float32)
    back = from_arrow(to_arrow({"ids": ids, "words": words, "grid": grid}))
    pairs = [
        (back["ids"].values, ids.values),
        (back["words"].data, words.data),
        (back["grid"], grid),
    ]
    for got, sent in pairs:
        assert np.shares_memory(got, sent)
        assert not got.flags.writeable


@settings(max_examples=25)
@given(st.lists(st.lists(st.lists(st.binary(max_size=3), min_size=1), min_size=1), min_size=1))
def test_nested_strings_survive_a_round_trip_and_lose_their_padding(rows):
    ragged = Ragged.from_list(rows)
    for column in (ragged, ragged.pad(side="left")):
        batch = to_arrow(column)
        batch.validate(full=True)
        assert batch.to_pydict() == {"value": rows}
        assert from_arrow(batch.slice(1))["value"].to_list() == rows[1:]


def test_tuples_are_numbered_and_text_is_checked():
    batch = to_arrow(({"word": ["é"]}, np.array([1])), text=["0"])
    assert batch.to_pylist() == [{"0": {"word": "é"}, "1": 1}]
    with pytest.raises(SchemaError, match=r"'word'.*UTF8"):
        to_arrow({"word": [b"\xff"]}, text=["word"])
