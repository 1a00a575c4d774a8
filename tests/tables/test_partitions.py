"""Folders named key=value become columns."""

import math

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import values
from table_helpers import columns

import seqfeed as sf

pytestmark = pytest.mark.filterwarnings("error")


def save(root, folders, suffix="csv"):
    for x, folder in enumerate(folders):
        (root / folder).mkdir(parents=True)
        path = root / folder / f"part.{suffix}"
        if suffix == "parquet":
            pq.write_table(pa.table({"x": [x]}), path)
        else:
            path.write_text(f"x\n{x}\n" if suffix == "csv" else f'{{"x": {x}}}\n')


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_folders_are_columns_in_every_format(tmp_path, suffix):
    save(tmp_path, ["year=2023/city=A%2FB", "year=2024/city=Z"], suffix)
    expected = {"x": [0, 1], "year": [2023, 2024], "city": [b"A/B", b"Z"]}
    for files in (tmp_path, tmp_path / "**" / f"*.{suffix}", sorted(tmp_path.rglob("part.*"))):
        assert columns(sf.read_table(files)) == expected
    chosen = columns(sf.read_table(tmp_path, columns=["Year", "x"], types={"YEAR": "bytes"}))
    assert list(chosen.items()) == [("year", [b"2023", b"2024"]), ("x", [0, 1])]
    assert columns(sf.read_table(tmp_path, columns=["city"])) == {"city": [b"A/B", b"Z"]}
    with pytest.raises(sf.SchemaError, match="no column 'y'"):
        sf.read_table(tmp_path, columns=["city", "x", "y"])


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["01", "10"], [b"01", b"10"]),
        (["1", "2", "all"], [b"1", b"2", b"all"]),
        (["0.5", "1.0"], [0.5, 1.0]),
        (["1.1", "1.10"], [b"1.1", b"1.10"]),
        (["false", "true"], [False, True]),
        (["1", "__HIVE_DEFAULT_PARTITION__"], [1.0, math.nan]),
        (["9007199254740993"], [9007199254740993]),
        (["9007199254740993", "__HIVE_DEFAULT_PARTITION__"], [b"9007199254740993", b""]),
    ],
)
def test_a_folder_s_value_gets_a_type_that_loses_nothing(tmp_path, values, expected):
    save(tmp_path, [f"k={value}" for value in values])
    assert repr(columns(sf.read_table(tmp_path))["k"]) == repr(expected)


def test_a_folder_that_the_caller_spelled_out_is_just_a_path(tmp_path):
    save(tmp_path, ["lr=0.1/fold=1"])
    assert columns(sf.read_table(tmp_path / "lr=0.1")) == {"x": [0], "fold": [1]}
    assert columns(sf.read_table(tmp_path / "lr=0.1/fold=*/*")) == {"x": [0], "fold": [1]}
    assert columns(sf.read_table(tmp_path / "lr=0.1/fold=1/part.csv")) == {"x": [0]}
    assert columns(sf.read_table(tmp_path / "lr=0.1", columns=["lr"])) == {"lr": [0.1]}


def test_a_column_of_the_file_is_not_overwritten(tmp_path):
    save(tmp_path, ["x=7/y=8"])
    assert columns(sf.read_table(tmp_path)) == {"x": [0], "y": [8]}
    assert columns(sf.read_table(tmp_path, columns=["y", "x"])) == {"y": [8], "x": [0]}


def test_conversion_keeps_the_folders(tmp_path):
    save(tmp_path / "t", ["label=3", "label=4"])
    sf.convert(tmp_path / "t", tmp_path / "out.jsonl")
    assert columns(sf.read_table(tmp_path / "out.jsonl")) == {"x": [0, 1], "label": [3, 4]}


def test_the_folders_of_record_files_become_columns_too(tmp_path):
    for n, folder in enumerate(["day=1/city=a%20b", "day=2/city=c"]):
        (tmp_path / folder).mkdir(parents=True)
        sf.write(tmp_path / folder / "part.tfrecord", [{"n": n, "city": "own"}] * 2)
    expected = [{"city": b"own", "n": n, "day": n + 1} for n in (0, 0, 1, 1)]
    assert values(sf.read(tmp_path)) == expected
    assert sorted(values(sf.read(tmp_path).shuffle(seed=0)), key=repr) == expected
    assert sf.read(tmp_path).schema["day"] == sf.Fixed("int64")
    assert values(sf.read(tmp_path, {"n": sf.Fixed("int64")}).take(1)) == [{"n": 0}]
    schema = {"day": sf.Fixed("bytes"), "city": sf.Fixed("bytes")}
    assert values(sf.read(tmp_path, schema).take(1)) == [{"day": b"1", "city": b"own"}]
    assert "day" not in next(iter(sf.read(tmp_path / "day=1")))


@pytest.mark.parametrize("name", ["caf%E9", "caf\udce9"])
def test_a_folder_that_is_not_named_in_utf8_is_refused_if_it_gives_a_column(tmp_path, name):
    (folder := tmp_path / "all" / f"city={name}").mkdir(parents=True)
    (folder / "part.csv").write_text("n\n1\n")
    with pytest.raises(sf.DataError, match=r"part\.csv.*not named in UTF-8"):
        list(sf.read_table(tmp_path / "all"))
    assert list(sf.read_table(tmp_path / "all", columns=["n"])) == [{"n": 1}]
    assert list(sf.read_table(folder / "part.csv")) == [{"n": 1}]
