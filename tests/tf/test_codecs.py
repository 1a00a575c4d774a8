"""CSV, numbers and raw bytes are read on blocks as they are one by one."""

import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import seqfeed.tf as tf

Dataset = tf.data.Dataset
ROW = st.tuples(
    st.text('a ,"\n', max_size=4),
    st.none() | st.integers(-(2**63), 2**63 - 1),
    st.none() | st.floats(allow_nan=False),
    st.text("bc", max_size=2),
)


@given(st.lists(ROW, min_size=1, max_size=5))
def test_what_the_csv_module_writes_is_read_back(rows):
    def line(row):
        csv.writer(out := io.StringIO()).writerow(row)
        return out.getvalue().removesuffix("\r\n")

    defaults = ["none", np.int64(7), np.float64(0.5), ""]
    found = tf.io.decode_csv(list(map(line, rows)), defaults, na_value="bb")
    assert list(zip(*(column.numpy().tolist() for column in found), strict=True)) == [
        (
            (a or "none").encode(),
            7 if n is None else n,
            0.5 if x is None else x,
            b"" if b == "bb" else b.encode(),
        )
        for a, n, x, b in rows
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('1,"a', "out of place"),
        ('1,"a"b', "out of place"),
        ('1,a"', "out of place"),
        ("1,a\nb", "out of place"),
        ("1", "expected 2 fields, but got 1"),
        ("", "expected 2 fields, but got 0"),
        (",a", "field 0 is required"),
        ("2147483648,a", "cannot read b'2147483648'"),
        ("1.0,a", "cannot read b'1.0'"),
    ],
)
def test_a_bad_record_fails_alone(line, message):
    lines = Dataset.from_tensor_slices([" +5 ,x", line, "-6,"])
    numbers = iter(lines.map(lambda text: tf.io.decode_csv(text, [tf.int32, ""])[0]))
    assert int(next(numbers)) == 5
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        next(numbers)
    assert list(map(int, numbers)) == [-6]


def test_frames_that_are_reshaped_stay_on_blocks_and_must_be_equally_long():
    def frames(texts):
        return tf.reshape(1 - tf.cast(tf.io.decode_raw(texts, tf.uint8), tf.int32), [-1, 2])

    clips = tf.ragged.constant([[b"\1\2", b"\3\4"], [], [b"\1", b"\2\3\4"], [b"\5", b"\6"]])
    dataset = Dataset.range(4).map(lambda i: clips[i]).map(frames)
    assert dataset.explain().endswith("map(frames): traced, and run on whole blocks")
    found = [each.numpy().tolist() for each in dataset.ignore_errors()]
    assert found == [[[0, -1], [-2, -3]], [], [[-4, -5]]]
