import numpy as np
import pytest

import seqfeed as sf

KINDS = pytest.mark.parametrize(
    "make", [sf.Ragged.from_list, lambda rows: sf.Ragged.from_list(rows).pad()]
)


@KINDS
@pytest.mark.parametrize("indices", [[-4], [0, -6], [3], np.uint64([2**64 - 1])])
def test_rows_out_of_range_are_refused(make, indices):
    rows = make([[1], [2], [3]])
    assert (rows[[-3, 2]].tolist(), rows[[]].tolist()) == ([[1], [3]], [])
    with pytest.raises(IndexError, match="out of range for 3 rows"):
        rows[indices]


@KINDS
def test_out_is_written_into(make):
    rows, nested = make([[1], [2, 3]]), make([[[1], [2, 3]], []])
    assert np.add(rows, 1, out=rows) is rows
    np.negative(nested, out=nested)
    assert (rows.tolist(), nested.tolist()) == ([[2], [3, 4]], [[[-1], [-2, -3]], []])
    with pytest.raises(ValueError, match="same lengths"):
        np.add(rows, 1, out=make([[1, 2], [3]]))
    with pytest.raises(TypeError, match="Cannot cast"):
        np.add(rows, 0.5, out=rows)


@KINDS
def test_out_may_be_an_array_and_operands_may_be_arrays(make):
    rows, out = make([[1, 2], [3, 4]]), np.zeros((2, 2), int)
    np.add(rows, 1, out=out)
    np.add(out, out, out=rows)
    assert (out.tolist(), rows.tolist()) == ([[2, 3], [4, 5]], [[4, 6], [8, 10]])


def test_out_leaves_the_padding_alone():
    padded = sf.Ragged.from_list([[1], [2, 3]]).pad(fill=-1)
    assert np.add(padded, 5, out=padded).values.tolist() == [[6, -1], [7, 8]]


@KINDS
def test_strings_cannot_be_written_into(make):
    words = make([["a"], ["b"]])
    for target in (words, words.values):
        with pytest.raises(TypeError, match="out= cannot be Strings"):
            np.add(target, b"!", out=target)
    words += b"!"
    assert words.tolist() == [[b"a!"], [b"b!"]]


@KINDS
def test_augmented_assignment_makes_a_new_object(make):
    rows = original = make([[1], [2, 3]])
    rows += 1
    rows /= 2
    assert (rows.tolist(), original.tolist()) == ([[1.0], [1.5, 2.0]], [[1], [2, 3]])


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(300, "uint8"), (-1, "uint64"), (1.7, "int64"), (np.nan, "int32"), (2.0**63, "int64")],
)
def test_from_list_refuses_what_an_integer_type_cannot_hold(value, dtype):
    with pytest.raises(ValueError, match=f"{dtype} cannot hold"):
        sf.Ragged.from_list([[1], [value]], dtype)
    exact = sf.Ragged.from_list([[2.0], [], [255]], dtype)
    assert (exact.dtype, exact.tolist()) == (dtype, [[2], [], [255]])


@KINDS
def test_astype_casts_as_numpy_does(make):
    cast = make([[[1.7], []], [[2.0, 3.0]]]).astype("int8")
    assert (cast.dtype, cast.tolist()) == (np.int8, [[[1], []], [[2, 3]]])


def test_strings_decode_to_text_of_the_same_shape():
    words = sf.Strings.from_list(["é", "a\0", "", b"\xff"]).reshape(2, 2)
    assert words.decode(errors="replace").tolist() == [["é", "a\0"], ["", "\ufffd"]]
    with pytest.raises(UnicodeDecodeError):
        words.decode()


@KINDS
def test_equality_works_on_each_value(make):
    rows = make([[5, 1], [], [2, 5, 0]])
    assert (rows * (rows != 5)).tolist() == [[0, 1], [], [2, 0, 0]]
    assert (rows == 0).tolist() == [[False, False], [], [False, False, True]]
    assert np.count_nonzero(rows == make([[5, 0], [], [0, 5, 0]])) == 3
    assert (make([[[1], [2, 1]], []]) != 1).tolist() == [[[False], [True, False]], []]
    with pytest.raises(ValueError, match="same lengths"):
        np.equal(rows, make([[5], [1], [2, 5, 0]]))
    with pytest.raises(TypeError, match="equals"):
        bool(rows == rows)


def test_operands_may_be_padded_differently_or_not_at_all():
    rows = sf.Ragged.from_list([[1], [2, 3]])
    left = rows.pad(3, side="left", fill=9)
    for other in (rows, rows.pad()):
        assert (left + other).values.tolist() == [[9, 9, 2], [9, 4, 6]]
        assert (other == left).tolist() == [[True], [True, True]]
    with pytest.raises(ValueError, match="3 and 2 axes"):
        sf.Padded(np.ones((2, 2, 2)), [1, 2]) * rows.pad()


@KINDS
def test_equals_compares_whole_columns_without_their_padding(make):
    rows = [[1.0], [], [np.nan, 0.0]]
    column, ragged = make(rows), sf.Ragged.from_list(rows)
    assert all(map(column.equals, [rows, ragged, ragged.pad(4, side="left", fill=7)]))
    others = [[[1.0], [np.nan], [0.0]], [[1.0], [], [np.nan]], rows[:2], [1, 2, 3], None, 1]
    assert not any(map(column.equals, [*others, [["a"], [], ["b", "c"]]]))
    assert make([["é"], ["b"]]).equals(np.array([["é"], ["b"]]))


@KINDS
@pytest.mark.parametrize("function", [np.sum, np.mean, np.std, np.median, np.min, np.all])
def test_summaries_are_of_the_real_values(make, function):
    assert function(make([[10, 20, 60], [30]])) == function([10, 20, 60, 30])
    assert function(make([[[10], [20, 60]], [[30]]])) == function([10, 20, 60, 30])


@pytest.mark.parametrize(
    "call",
    [
        np.flip,
        np.transpose,
        np.argmin,
        np.cumsum,
        np.size,
        np.add.reduce,
        lambda x: np.mean(x, axis=0),
        lambda x: np.mean(a=x),
        lambda x: np.percentile(x, 50),
        lambda x: np.concatenate([np.zeros((1, 2)), x]),
        lambda x: np.isin(sf.Ragged.from_list([[0]]), x),
        lambda x: np.where(x > 1),
    ],
)
def test_other_numpy_functions_refuse_padding(call):
    padded = sf.Ragged.from_list([[1], [2, 3]]).pad()
    with pytest.raises(TypeError, match="padding"):
        call(padded)
    assert (np.asarray(padded).tolist(), np.shape(padded)) == ([[1, 0], [2, 3]], (2, 2))


@KINDS
def test_sequences_of_strings_compare_with_str(make):
    words = make([["é", "b\0"], ["b"]])
    assert (words == "é").tolist() == [[True, False], [False]]
    assert (words != "b\0").tolist() == [[True, False], [True]]
    assert ("é" in words, b"b" in words, "" in words) == (True, True, False)
    square = make([["é", "b"], ["b", "c"]])
    for other in (["é", "c"], np.array(["é", "c"]), sf.Strings.from_list(["é", "c"])):
        assert (square == other).tolist() == [[True, False], [False, True]]
        assert (other == square).tolist() == [[True, False], [False, True]]


def test_numpy_functions_compare_strings_with_str():
    words = sf.Strings.from_list(["a", "é"])
    assert "é" in words and "b" not in words
    for wanted in (["é"], {"é"}, np.array(["é"]), "é"):
        assert np.isin(words, test_elements=wanted).tolist() == [False, True]
    assert np.isin(["é", "z"], words).tolist() == [True, False]
    assert np.isin(sf.Ragged.from_list([["a"], ["é"]]), ["a"]).tolist() == [[True], [False]]
    assert np.array_equal(words, ["a", "é"])
    assert np.setdiff1d(words, ["é"]).tolist() == [b"a"]
    assert np.searchsorted(words, "b", side="right") == 1
    assert np.concatenate([words, words[:1]]).tolist() == [b"a", "é".encode(), b"a"]


def test_string_columns_compare_with_str():
    words = sf.Strings.from_list(["a", "é", b"a\0"])
    assert (words == "é").tolist() == [False, True, False]
    assert (words != ["a", "e", "a\0"]).tolist() == [False, True, False]
