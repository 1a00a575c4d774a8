import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import seqfeed as sf

RNG = np.random.default_rng(0)


def as_columns(values):
    return {"x": np.array(values)}


def as_rows(values):
    return ({"x": value} for value in values)


@pytest.mark.parametrize(
    "values",
    [
        [0.1, 0.3, 0.1 + 0.2, 1e-60, np.nan, np.inf, -np.inf],
        [2.0**24, 2.0**40, 1.5e10, 6.02214076e23, -3e38],
        RNG.normal(size=50_000),
        RNG.normal(3e5, 1e5, size=50_000),
        np.cos(np.linspace(0, 1, 50_000)),
        np.float32([1700000001, 1700000002]),
    ],
)
def test_measurements_are_rounded(tmp_path, values):
    [batch] = sf.read(sf.write(tmp_path / "a", as_columns(values))).batch(len(values))
    np.testing.assert_array_equal(batch["x"], np.float32(values))


@pytest.mark.parametrize("form", [as_columns, as_rows])
@pytest.mark.parametrize(
    ("values", "record", "cause"),
    [
        ([0.5, np.nan, 100_000_001.0], 2, "100000001.0, .* 100000000.0. Write ids"),
        ([-1_700_000_000.25], 0, "Write ids and times as integers"),
        ([1.7e18 + 1024], 0, "Write ids"),
        ([0.5] * 99 + [1e300], 99, "float32 inf"),
        ([0.5] * 15 + [45_000.5, 45_000.5001], 16, "45000.5 and then 45000.5001"),
    ],
)
def test_ids_and_times_are_not_changed(tmp_path, form, values, record, cause):
    with pytest.raises(sf.SchemaError, match=cause) as caught:
        sf.write(tmp_path / "a", form(values))
    assert (caught.value.record, list(tmp_path.iterdir())) == (record, [])


ID = 2**53 + 1


@pytest.mark.parametrize(
    "data",
    [
        {"x": [ID, None]},
        {"x": pd.array([ID, None], "Int64")},
        {"x": pa.array([ID, None])},
        {"x": np.ma.array([ID, 0], mask=[False, True])},
    ],
)
def test_integers_with_gaps_stay_exact(tmp_path, data):
    assert [row["x"].tolist() for row in sf.read(sf.write(tmp_path / "a", data))] == [[ID], []]


@pytest.mark.parametrize(
    "column",
    [
        np.array([1, 2], "datetime64[s]"),
        [np.datetime64(1, "s"), np.datetime64(1, "ns")],
        [np.timedelta64(1, "s"), np.timedelta64(1, "ns")],
        [1, np.timedelta64(1, "ns")],
        [[1, np.timedelta64(1, "ns")]],
        np.ma.array(np.array([1, 2], "datetime64[ns]"), mask=[False, True]),
        pa.array([1, None], pa.timestamp("ns")),
        pd.Series(np.array([1, "NaT"], "datetime64[ns]")),
    ],
)
def test_times_do_not_lose_their_unit(tmp_path, column):
    with pytest.raises(sf.SchemaError, match="'x' holds"):
        sf.write(tmp_path / "a", {"x": column})
