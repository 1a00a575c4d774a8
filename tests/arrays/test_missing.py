import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import values

import seqfeed as sf

BIG = 2**60 + 1  # No float holds it.
MASKED = np.ma.array([BIG, 2, 3], mask=[False, True, False])
COLUMNS = [
    MASKED,
    pd.Series([BIG, None, 3], dtype="Int64"),
    pd.Series([BIG, None, 3], dtype="int64[pyarrow]"),
    pd.Series(pd.Categorical.from_codes([0, -1, 1], [BIG, 3])),
    pd.array([BIG, None, 3], dtype="Int64"),
    pa.array([BIG, None, 3]),
    pa.chunked_array([[BIG], [None, 3]]),
]


@pytest.fixture
def copied(tmp_path):
    return lambda data: [r["a"] for r in values(sf.read(sf.write(tmp_path / "a.tfrecord", data)))]


@pytest.mark.parametrize("column", COLUMNS)
def test_a_missing_value_is_written_as_no_feature(copied, column):
    assert copied({"a": column}) == [[BIG], [], [3]]
    assert copied({"a": column[2:]}) == [3]


@pytest.mark.parametrize("given", [list, iter])
def test_a_masked_scalar_is_written_as_no_feature(copied, given):
    assert copied(given([{"a": value} for value in MASKED])) == [[BIG], [], [3]]


def test_missing_strings_and_lists_are_written_as_no_feature(copied):
    assert copied({"a": pd.Series(["x", None], dtype="string")}) == [[b"x"], []]
    assert copied({"a": pa.array([[BIG, 2], None])}) == [[BIG, 2], []]
    assert copied({"a": pa.array([[BIG, 2], [3]])}) == [[BIG, 2], [3]]


@pytest.mark.parametrize("given", [list, iter])
@pytest.mark.parametrize("column", COLUMNS)
def test_a_missing_value_within_a_written_list_names_its_record(copied, given, column):
    with pytest.raises(sf.SchemaError, match="record 1: 'a' holds NoneType"):
        copied(given([{"a": [4]}, {"a": column}]))


@pytest.mark.parametrize("column", COLUMNS)
@pytest.mark.parametrize(
    "use",
    [
        sf.from_slices,
        lambda x: sf.from_slices({"a": [x, x]}),
        lambda x: list(sf.from_slices([0]).map(lambda _: x).padded_batch(1)),
        lambda x: sf.Ragged(x, [0, len(x)]),
        lambda x: sf.HashBuckets(5)(x),
    ],
)
def test_a_missing_value_does_not_become_a_number(use, column):
    use(column[2:])
    with pytest.raises(ValueError, match="has missing values"):
        use(column)


@pytest.mark.parametrize(
    "use",
    [
        lambda: sf.from_slices(list(MASKED)),
        lambda: list(sf.from_generator(lambda: MASKED)),
        lambda: sf.Padded(MASKED[None], [3]),
        lambda: sf.from_slices(pa.array([[1], [2, None]])),
    ],
)
def test_nor_does_one_that_is_alone_or_nested(use):
    with pytest.raises(ValueError, match="has missing values"):
        use()


@pytest.mark.parametrize("column", [pd.Series([1, None], dtype="Float64"), pa.array([1.0, None])])
def test_a_missing_float_is_nan(column):
    np.testing.assert_array_equal(list(sf.from_slices(column)), [1, np.nan])
