import json
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import seqfeed as sf

pytestmark = pytest.mark.filterwarnings("error")


def converted(source, **options):
    sf.convert(source, "out.jsonl", force=True, **options)
    return [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]


def ordered(values, **options):
    """Return the order of values that are given last to first, in row groups of their own."""
    pq.write_table(pa.table({"t": values[::-1]}), "a.parquet", row_group_size=1)
    return [row["t"] for row in converted("a.parquet", order_by="t", **options)]


@pytest.mark.parametrize(
    "values",
    [
        ["2024-01-01T08:00:00Z", "2024-01-01T08:00:00.250Z"],
        ["2024-10-27T02:50:00+02:00", "2024-10-27T02:05:00+01:00"],
        ["2024-01-01T08:00:00", "2024-01-01 09:00:00", "9999-12-31"],
        ["2024-01-01 8:00:00.000000001", "2024-01-01 8:00:00.000000002", "2024-01-01 10:00"],
        ["2024-02-03 12:30:00 AM UTC", "2024-02-03 08:00:00 AM UTC", "2024-02-03 01:00:00 PM UTC"],
        ["25/12/2023", "02/01/2024", "01/02/2024", "N/A"],
        ["12/25/2023 9:05", "1/2/2024 8:00", "1/2/2024 10:00", "2/1/2024 0:00", ""],
        ["25. 12. 2023 09:05", "15. 01. 2024 10:00"],
        ["25.12.2023", "15.01.2024"],
        ["12/25/99", "1/15/00"],
        ["2010-1-5", "2010-1-12", "2010-10-2"],
        ["25-DEC-23", "15-JAN-24"],
        ["Dec 1 2010", "Apr 2 2011"],
        ["Sun Oct 27 2024 02:50:00 GMT+0200", "Sun Oct 27 2024 02:05:00 GMT+0100"],
        ["Tue, 02 Jan 2024 09:00:00 EST", "Mon, 08 Jan 2024 08:00:00 EST"],
        ["9:05", "10:00"],
        ["01/02/2024 9:00", "01/02/2024 10:00"],
        ["-3", "08", "9", "9.5", "10", "99999999999999999999", "100000000000000000000"],
        ["10", "85123A", "9", "C536379", "a"],
    ],
    ids=lambda values: values[0],
)
def test_text_is_ordered_as_what_it_spells(values):
    assert ordered(values) == values


@pytest.mark.parametrize(
    ("values", "time_format", "cause"),
    [
        (["02/01/2024", "01/02/2024"], "%d/%m/%Y", "day or the month.*%d/%m/%Y.*%m/%d/%Y"),
        (["01/02/2024", "02/01/2024"], "%m/%d/%Y", "day or the month"),
        (["23/12/25", "24/01/15"], "%y/%m/%d", "%y/%m/%d"),
        (["25/12/2023", "01/15/2024"], ["%d/%m/%Y", "%m/%d/%Y"], "otherwise than in earlier"),
        (["25-DEC-23 09.05", "25-DEC-23 09.10"], "%d-%b-%y %H.%M", "cannot be read as a time"),
        (["25DEC2023:09:05:00", "15JAN2024:10:00:00"], "%d%b%Y:%H:%M:%S", "cannot be read"),
        (["2024年2月3日", "2024年11月2日"], "%Y年%m月%d日", "cannot be read"),
        (["2024-01-01", "2024-01-02", "soon"], "text", "'soon', which is no time"),
        (["2024-01-01", "45293", "45294"], "text", "which is no time"),
        (["2024-01-01 08:00Z", "2024-01-01 09:00"], "text", "time zone"),
        (["2024-10-27 02:05 CET", "2024-10-27 02:50 CEST"], "text", "time zone"),
    ],
)
def test_times_that_are_open_to_doubt_need_their_format(values, time_format, cause):
    with pytest.raises(sf.SchemaError, match=f"a.parquet, record .: 't' holds .*{cause}") as error:
        ordered(values)
    assert "time_format=" in str(error.value)
    assert ordered(values, time_format=time_format) == values


def test_a_stated_format_has_to_fit():
    with pytest.raises(sf.SchemaError, match="'13/13/2024', which does not fit"):
        ordered(["01/02/2024", "13/13/2024"], time_format="%d/%m/%Y")
    with pytest.raises(sf.SchemaError, match="fits no text"):
        ordered(["01/02/2024"], time_format="%d.%m.%Y")


def test_the_last_row_of_a_long_log_settles_the_first(run):
    start, rng = datetime(2024, 1, 1), np.random.default_rng(0)
    days = [*(31 * rng.integers(2, size=40_000) + rng.integers(12, size=40_000)), 20]
    times = [start + timedelta(int(day), int(rng.integers(86400))) for day in days]
    lines = [f"{time:%d/%m/%Y %I:%M:%S %p},{row}\n" for row, time in enumerate(times)]
    Path("a.csv").write_text("t,row\n" + "".join(lines))
    found = [row["row"] for row in converted("a.csv", order_by="t")]
    assert found == sorted(range(len(times)), key=times.__getitem__)
    Path("a.csv").write_text("t,row\n" + "".join(lines[:50]))
    assert "--time-format" in run("convert", "a.csv", "b", "--order-by", "t", status=2).stderr
    run("convert", "a.csv", "b", "--order-by", "t", "--time-format", "%d/%m/%Y %I:%M:%S %p")


@pytest.mark.parametrize("key", ["7", "u7", "7.5"])
def test_a_row_without_its_key_is_an_error_unless_it_is_provided_for(run, key):
    Path("a.csv").write_text(f"user,n\n{key},1\n,2\n{key},3\n")
    message = run("convert", "a.csv", "b", "--group-by", "user", status=2).stderr
    assert "line 3: the row has no 'user'" in message and "--on-missing-key skip" in message
    with pytest.warns(sf.DataWarning, match="without 'user' were skipped: 1"):
        rows = converted("a.csv", group_by="user", on_missing_key="skip")
    assert [row["n"] for row in rows] == [[1, 3]]
    rows = converted("a.csv", group_by="user", on_missing_key="group")
    assert sorted(row["n"] for row in rows) == [[1, 3], [2]]


@pytest.mark.parametrize("source", ["a.csv", "a.jsonl", "a.parquet", "a.tfrecord"])
def test_columns_are_found_despite_case_and_spaces(source):
    sf.write("log", {"User ID": [1, 1], "Time": [2, 1], "Item": ["b", "a"]})
    sf.convert("log", source)
    options = {"group_by": "user id", "order_by": " time"}
    assert converted(source, **options) == [{"User ID": 1, "Item": ["a", "b"], "Time": [1, 2]}]
    assert converted(source, columns=["ITEM", "USER ID"], **options) == [
        {"User ID": 1, "Item": ["a", "b"]}
    ]
    sf.convert(source, "b", feature_lists="item", **options)


def test_a_seed_gives_an_order_that_is_ours_alone():
    Path("a.csv").write_text("n\n" + "".join(f"{n}\n" for n in range(8)))
    expected = [3, 2, 0, 7, 6, 1, 4, 5]
    for options in ({}, {"group_by": "n"}):
        assert [row["n"] for row in converted("a.csv", shuffle=True, seed=1, **options)] == expected


@pytest.mark.parametrize(
    ("cells", "groups"),
    [
        (["1.10", "1.1", " 1.10", "2.5"], {"1.1": [1], "1.10": [0, 2], "2.5": [3]}),
        (["250.0", "250.00"], {"250.0": [0], "250.00": [1]}),
        (["0.1", "0.10000000000000000001"], {"0.1": [0], "0.10000000000000000001": [1]}),
        (["1e3", "1000"], {"1000": [1], "1e3": [0]}),
        (["007", "7"], {"007": [0], "7": [1]}),
        ([2**53, 2**53 + 1], {2**53: [0], 2**53 + 1: [1]}),
        ([2**64, 2**64 + 1], {str(2**64): [0], str(2**64 + 1): [1]}),
        (["7", "7.0", "1.50", "NA"], {1.5: [2], 7.0: [0, 1], None: [3]}),
        (["1.1", "1.10", "NA", ""], {"1.1": [0], "1.10": [1], None: [2, 3]}),
    ],
)
def test_keys_that_one_float_would_stand_for_stay_apart(cells, groups):
    for n, cell in enumerate(cells):
        Path(f"log{n}.csv").write_text(f"Key,n\n{cell},{n}\n")
    rows = converted("log*.csv", group_by="key", on_missing_key="group")
    assert {row.get("Key"): row["n"] for row in rows} == groups


def test_keys_that_are_declared_floats_are_grouped_as_those():
    Path("log.csv").write_text("k,n\n1.10,0\n1.1,1\n")
    rows = converted("log.csv", group_by="k", read_options={"types": {"k": "float64"}})
    assert rows == [{"k": 1.1, "n": [0, 1]}]
