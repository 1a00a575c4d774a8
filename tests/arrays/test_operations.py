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
