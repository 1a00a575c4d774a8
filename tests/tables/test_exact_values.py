import os
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from table_helpers import columns

import seqfeed as sf

pytestmark = pytest.mark.filterwarnings("error", "ignore:records hold no times")

ID = 1234567890123456789


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def decimals(values, scale=0):
    return pa.table({"x": pa.array([v and Decimal(v) for v in values], pa.decimal128(38, scale))})


def by_parquet(table, **options):
    pq.write_table(table, "a.parquet")
    return sf.read_table("a.parquet", **options)


def by_convert(table, **options):
    pq.write_table(table, "a.parquet")
    return sf.read(sf.convert("a.parquet", "b", read_options=options, force=True).paths)


@pytest.mark.parametrize("door", [sf.from_arrow, by_parquet, by_convert])
def test_decimals_keep_their_digits(door):
    assert columns(door(decimals([ID, ID + 1]))) == {"x": [ID, ID + 1]}
    assert columns(door(decimals([ID, None]), fill=-1)) == {"x": [ID, -1]}
    assert columns(door(decimals(["0.5", "2.25"], 18))) == {"x": [0.5, 2.25]}
    assert columns(door(decimals([ID], 9), types={"x": "int64"})) == {"x": [ID]}
    assert columns(door(decimals([10**30]), types={"x": "bytes"})) == {"x": [b"%d" % 10**30]}
    close = ["1700000000.000000001", "1700000000.000000002"]
    for table in (decimals([10**30]), decimals([ID], 9), decimals(close, 9)):
        with pytest.raises(sf.SchemaError, match=r"'x' holds .*types="):
            columns(door(table))


def test_whole_decimals_with_gaps_are_floats_only_if_that_is_exact():
    assert repr(columns(by_parquet(decimals([5, None])))) == "{'x': [5.0, nan]}"
    with pytest.raises(sf.SchemaError, match=f"holds {ID}.*fill="):
        columns(by_parquet(decimals([ID, None])))
    assert columns(sf.from_arrow(decimals([ID], 9), types={"x": float})) == {"x": [float(ID)]}


def test_a_decimal_is_not_rounded_to_match_another_file():
    pq.write_table(decimals([ID]), "1.parquet")
    pq.write_table(pa.table({"x": [0.5]}), "2.parquet")
    with pytest.raises(sf.SchemaError, match=r"1\.parquet"):
        columns(sf.read_table("*.parquet"))


@pytest.mark.parametrize("store_schema", [True, False])
def test_int96_times_keep_their_year_and_their_nanoseconds(store_schema):
    def write(name, values, unit):
        table = pa.table({"t": pa.array(values, pa.timestamp(unit))})
        pq.write_table(table, name, use_deprecated_int96_timestamps=True, store_schema=store_schema)

    def times(files, **options):
        return [str(row["t"]) for row in sf.read_table(files, **options)]

    write("exact.pq", [1, -1], "ns")
    write("near.pq", [datetime(2024, 1, 1), None], "us")
    write("far.pq", [datetime(9999, 12, 31), datetime(1, 1, 1)], "us")
    assert times("exact.pq") == ["1970-01-01T00:00:00.000000001", "1969-12-31T23:59:59.999999999"]
    found = [time[:10] for time in times(["near.pq", "far.pq"])]
    assert found == ["2024-01-01", "NaT", "9999-12-31", "0001-01-01"]
    with pytest.raises(sf.SchemaError, match=r"far.pq, record 0: .*scan_bytes=None"):
        times(["near.pq", "far.pq"], scan_bytes=1)
    with pytest.raises(sf.SchemaError, match="no type holds both"):
        times(["exact.pq", "far.pq"])


def test_times_in_different_units_come_out_in_one():
    for name, value, unit in (("1.pq", 2_000, "ms"), ("2.pq", 1_000_001, "us")):
        pq.write_table(pa.table({"t": pa.array([value], pa.timestamp(unit))}), name)
    assert columns(sf.read_table("*.pq", types={"t": int})) == {"t": [2_000_000, 1_000_001]}
    sf.convert("*.pq", "a", order_by="t")
    assert columns(sf.read("a")) == {"t": [1_000_001, 2_000_000]}


@pytest.mark.parametrize("group_by", [(), "user"])
@pytest.mark.parametrize("values", [(1700000001.5, 1700000031.25), (1e300, 1.0)])
def test_convert_refuses_what_float32_would_change(values, group_by):
    pq.write_table(pa.table({"user": [1, 1], "t": values}), "a.parquet")
    with pytest.raises(sf.SchemaError, match=r"'t'.*float32"):
        sf.convert("a.parquet", "b", group_by=group_by)


@pytest.mark.parametrize(
    "column",
    [
        pd.Series([[ID, None]], dtype=pd.ArrowDtype(pa.list_(pa.int64()))),
        pa.DictionaryArray.from_arrays([0, 1], pa.array([ID, None])),
        pa.array([{"a": ID}, {"a": None}]),
    ],
)
def test_a_gap_inside_a_column_does_not_make_floats_of_ids(column):
    with pytest.raises(ValueError, match="missing values"):
        sf.from_slices(column)


@pytest.mark.parametrize("number", ["1700000000.123456789", "9007199254740993.0", "1e400"])
def test_json_does_not_round_an_id_or_a_time(number):
    Path("a.jsonl").write_text(f'{{"t": 1700000000.123456}}\n{{"t": {number}}}\n')
    with pytest.raises(sf.SchemaError, match=f"line 2: 't' holds {number}.*types="):
        columns(sf.read_table("a.jsonl"))
    assert columns(sf.read_table("a.jsonl", types={"t": str}))["t"][1] == number.encode()
    assert columns(sf.read_table("a.jsonl", skip_footer=1)) == {"t": [1700000000.123456]}


def test_a_column_that_only_a_later_parquet_file_has_is_an_error():
    pq.write_table(pa.table({"a": [1]}), "1.pq")
    pq.write_table(pa.table({"a": [2], "b": [3]}), "2.pq")
    for scan_bytes in (1, None):
        with pytest.raises(sf.SchemaError, match=r"2.pq: .*'b'.*columns=\['a'\]"):
            columns(sf.read_table("*.pq", scan_bytes=scan_bytes))
    assert columns(sf.read_table("*.pq", columns=["A"])) == {"a": [1, 2]}


@pytest.mark.parametrize("name", ["a.parquet", "a.jsonl"])
def test_a_replaced_file_is_noticed(name):
    for target, ids in ((name, [1, 2]), (f"new-{name}", [2, 1])):
        sf.convert(sf.write("source", {"id": np.array(ids)}), target)
    rows = sf.read_table(name)
    os.replace(f"new-{name}", name)
    with pytest.raises((sf.DataError, OSError), match=f"{name}.*(replaced|changed)"):
        list(rows)
