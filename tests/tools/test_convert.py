import csv
import datetime
import gzip
import json
import os
from collections import defaultdict
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import seqfeed as sf

SAMPLE = Path(__file__).parents[1] / "samples" / "features-v1.parquet"


def rows_of(files):
    return [json.loads(line) for line in b"".join(sf.json_lines(files)).splitlines()]


def records(files):
    return list(sf.read_records(files))


def without_nulls(rows):
    return [{key: value for key, value in row.items() if value is not None} for row in rows]


_ints = st.integers(-(2**63), 2**63 - 1)
_floats = st.floats(width=32, allow_nan=False) | st.sampled_from([np.nan, 7.038531e-26, -0.0])
_strings = st.binary(max_size=6) | st.text(max_size=6) | st.just('{"$base64":"AA=="}')
_FIRST = {"i": 1, "f": 1.0, "s": "a", "is": [1], "fs": [1.0], "ss": ["a"]}
_FIRST |= {"steps": [1], "pairs": [[1.0, 2.0]], "varying": [["a"]]}
_ROW = st.fixed_dictionaries(
    {},
    optional={
        "i": _ints,
        "f": _floats,
        "s": _strings,
        "is": st.lists(_ints),
        "fs": st.lists(_floats),
        "ss": st.lists(_strings),
        "steps": st.lists(_ints),
        "pairs": st.lists(st.lists(_floats, min_size=2, max_size=2)),
        "varying": st.lists(st.lists(_strings, max_size=3), max_size=3),
    },
)


@pytest.mark.filterwarnings("ignore:records hold float32")
@pytest.mark.parametrize("middle", ["b.parquet", "b.jsonl", "b.parquet b.jsonl.gz"])
@settings(max_examples=20)
@given(rows=st.lists(_ROW, max_size=4))
def test_a_round_trip_gives_the_same_bytes(middle, rows):
    sf.write("a.tfrecord", [_FIRST, *rows], feature_lists=["steps", "pairs", "varying"])
    names = ["a.tfrecord", *middle.split(), "c.tfrecord"]
    for source, target in zip(names, names[1:], strict=False):  # noqa: RUF007
        sf.convert(source, target, force=True)
    assert records("c.tfrecord") == records("a.tfrecord")


def test_what_cat_prints_converts_back(run):
    sf.write("a.tfrecord", [{"x": [bytes(range(256)), b"text"], "y": b"\x80"}, {"y": "z"}])
    run("convert", "-", "b.tfrecord", input=run("cat", "a.tfrecord").stdout_bytes)
    assert records("b.tfrecord") == records("a.tfrecord")


@pytest.mark.parametrize("middle", ["b.parquet", "b.jsonl"])
def test_real_files_keep_every_value(shared_data, middle):
    for path in sorted((shared_data / "records").iterdir()):
        sf.convert(path, middle, force=True)
        sf.convert(middle, "c.tfrecord", force=True)
        same = list if middle.endswith("parquet") else without_nulls
        assert same(rows_of("c.tfrecord")) == same(rows_of(path)), path.name


def test_parquet_has_natural_columns_and_its_first_version_still_opens():
    sf.convert(SAMPLE, "a.tfrecord")
    assert rows_of("a.tfrecord") == [
        {"id": 1, "name": "a", "raw": {"$base64": "/w=="}, "x": 0.5, "x[]": [[1], [2]]},
        {"id": 2, "name": None, "x": 1.5, "x[]": []},
    ]
    sf.convert("a.tfrecord", "a.parquet")
    table = pq.read_table("a.parquet")
    assert table.equals(pq.read_table(SAMPLE), check_metadata=True)
    assert table.to_pylist()[0] == {
        "id": 1,
        "name": "a",
        "raw": b"\xff",
        "x": 0.5,
        "x_steps": [1, 2],
    }
    sf.convert("a.tfrecord", "a.jsonl")
    sf.convert("a.jsonl", "b.tfrecord")
    assert rows_of("b.tfrecord") == without_nulls(rows_of("a.tfrecord"))


def test_contradicting_records_are_refused_as_a_table(run):
    for name, value in (("a", 1), ("b", 0.5)):
        sf.write(f"{name}.tfrecord", [{"x": value, "y": 2}])
    message = run("convert", "*.tfrecord", "c.parquet", status=2).stderr
    assert "float32 (first in b.tfrecord, record 0" in message and not Path("c.parquet").exists()
    run("convert", "*.tfrecord", "c.parquet", "--columns", "y")
    assert rows_of("c.parquet") == [{"y": 2}] * 2


def test_missing_integers_stay_missing_and_the_others_exact():
    Path("a.csv").write_text("id,code,ok\n9007199254740993,007,true\nNA,,false\n")
    Path("a.jsonl").write_text(
        '{"id": 9007199254740993, "code": "007", "ok": true}\n{"code": "", "ok": false}\n'
    )
    for name in ("a.csv", "a.jsonl"):
        sf.convert(name, "b.tfrecord", force=True)
        assert rows_of("b.tfrecord") == [
            {"code": "007", "id": 2**53 + 1, "ok": 1},
            {"code": "", "ok": 0},
        ]
        sf.convert(name, "b.tfrecord", force=True, read_options={"fill": {"id": -1, "code": "?"}})
        assert rows_of("b.tfrecord")[1] == {"code": "?", "id": -1, "ok": 0}


@pytest.mark.parametrize(
    ("name", "text", "options", "expected"),
    [
        (
            "a.jsonl",
            '{"x":"1.234"}\n{"x":"1,5"}',
            {"types": {"x": float}, "decimal": ","},
            [1234, 1.5],
        ),
        ("a.jsonl", '{"x":"1,234"}', {"types": {"x": int}, "thousands": ","}, [1234]),
        ("a.jsonl", '{"x":1}\n{}', {"fill": 0.5}, [1, 0.5]),
        ("a.csv", "x,y\n1,1\n,2", {"fill": 0.5}, [1, 0.5]),
        ("a.csv", "x,y\n,1\n,2", {"fill": "?"}, ["?", "?"]),
        ("a.csv", "x\n1\n-9", {"missing": "-9", "fill": 7}, [1, 7]),
        ("a.csv", "x\na, b", {"format": "tab", "header": True}, ["a, b"]),
        ("a.csv", "x\n1e300\n2", {"types": {"x": "float32"}}, "which float32 cannot"),
        ("a.csv", "x\n300", {"types": {"x": "uint8"}}, "which uint8 cannot"),
        ("a.csv", "x,y\n,1", {"types": {"x": "uint8"}, "fill": -1}, "fill cannot be -1"),
        ("a.csv", "x\nword", {"fill": {"x": 0}}, "holds text, so its fill"),
        ("a.csv", "x\n1", {"skip_rows": [0]}, "counts lines from 1"),
        ("a.csv", "x\n1", {"skip_rows": -1}, "should be 0 or more"),
        ("a.csv", "x\n1", {"types": ["x"]}, "should map columns to types"),
    ],
)
def test_options_mean_what_they_do_for_read_table(name, text, options, expected):
    Path(name).write_text(text)

    def read():
        values = (row["x"] for row in sf.read_table(name, **options))
        return [value.decode() if isinstance(value, bytes) else value for value in values]

    def converted():
        rest = dict(options)
        sf.convert(name, "b.jsonl", format=rest.pop("format", None), read_options=rest)
        return [row["x"] for row in rows_of("b.jsonl")]

    for route in (read, converted):
        if isinstance(expected, list):
            assert route() == expected
        else:
            with pytest.raises(ValueError, match=expected):
                route()


def test_other_parquet_types_become_features():
    table = pa.table(
        {
            "when": pa.array([datetime.datetime(1970, 1, 2), None], pa.timestamp("ms")),
            "kind": pa.array(["a", "b"]).dictionary_encode(),
            "user": [{"age": 3, "tags": ["x"]}, None],
            "events": [[{"n": 1}, {"n": None}], []],
            "grid": pa.array([[[1, 2]], [[3, 4]]], pa.list_(pa.list_(pa.int8(), 2), 1)),
        }
    )
    pq.write_table(table, "a.parquet")
    with pytest.raises(sf.SchemaError, match=r"a.parquet, record 0: 'events.n' has a null"):
        sf.convert("a.parquet", "a.tfrecord", columns=["events"])
    expected = [
        {
            "events.n": [[1], []],
            "grid": [1, 2],
            "kind": "a",
            "user.age": 3,
            "user.tags": "x",
            "when": 86_400_000,
        },
        {"events.n": [], "grid": [3, 4], "kind": "b"},
    ]
    for options in ({}, {"order_by": "kind"}):
        with pytest.warns(sf.DataWarning, match="'when' is written as milliseconds since 1970"):
            sf.convert("a.parquet", "a.tfrecord", feature_lists="events", force=True, **options)
        assert rows_of("a.tfrecord") == expected


def test_csv_cells_stay_text_and_hold_lists(run):
    rows = [
        {"=name": "=1+1", "n": -1, "ids": [1, 2], "raw": b"\xff", "f": 2.0},
        {"=name": "-5", "n": 2, "ids": [], "raw": b'a,"b"\n', "f": 0.1},
        {"=name": "\t@x", "n": 3, "raw": b"+cmd", "f": 1.0},
    ]
    sf.write("a.tfrecord", rows)
    assert "--no-escape-formulas" in run("convert", "a.tfrecord", "a.csv").stderr
    with open("a.csv", newline="") as stream:
        assert list(csv.reader(stream)) == [
            ["'=name", "f", "ids", "n", "raw"],
            ["'=1+1", "2.0", "[1,2]", "-1", '{"$base64":"/w=="}'],
            ["-5", "0.1", "[]", "2", 'a,"b"\n'],
            ["'\t@x", "1.0", "", "3", "'+cmd"],
        ]
    for name in ("b.csv", "b.tsv.zst"):
        run("convert", "a.tfrecord", name, "--no-escape-formulas")
        run("convert", name, "b.tfrecord", "--force")
        assert records("b.tfrecord") == records("a.tfrecord")


@pytest.mark.parametrize("name", ["a.csv", "a.tsv"])
@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (
            [{"a": 1, "b": "x"}, {}, {"b": ""}, {"a": 2, "b": "y"}],
            [{"a": 1, "b": "x"}, {"b": ""}, {"b": ""}, {"a": 2, "b": "y"}],
        ),
        ([{}, {"a": 1}, {}], [{}, {"a": 1}, {}]),
        ([{"a": " "}, {"a": "x"}, {"a": ""}], None),
        ([{"a": "", "b": " "}, {"a": "x", "b": "y"}, {"a": "\t", "b": ""}], None),
        ([{"a": "", "b": ""}], [{}]),
    ],
)
def test_rows_without_values_survive_csv(name, rows, expected):
    sf.write("a.tfrecord", rows)
    sf.convert("a.tfrecord", name, escape_formulas=False)
    assert len(list(sf.read_table(name))) == len(rows)
    sf.convert(name, "b.tfrecord")
    assert rows_of("b.tfrecord") == (expected or rows)


def test_quoted_empty_rows_count_and_bare_ones_do_not():
    Path("a.csv").write_text('a,b\n,\n"",""\n\n  \n"x\n,\n",1\n,,\n,""\ny,z\n')
    assert [row["a"] for row in sf.read_table("a.csv", types={"b": str})] == [
        b"",
        b"x\n,\n",
        b"",
        b"y",
    ]
    with pytest.raises(sf.SchemaError, match="record 3: line 11"):
        list(sf.read_table("a.csv", types={"b": float}))


def test_lists_in_cells_and_partition_folders_become_features(run):
    Path("log/day=3").mkdir(parents=True)
    Path("log/day=3/a.csv").write_text("user,items\n1,4|5\n2,6\n")
    run("convert", "log", "a.jsonl", "-r", 'types={"items": "int64[]"}', "-r", "list_delimiter=|")
    assert rows_of("a.jsonl") == [
        {"user": 1, "items": [4, 5], "day": 3},
        {"user": 2, "items": [6], "day": 3},
    ]


def test_a_column_of_which_only_some_cells_are_lists_is_text():
    Path("a.csv").write_text('a,b\n[1],[1]\n[deleted],"[""x""]"\n')
    assert rows_of("a.csv") == [{"a": "[1]", "b": "[1]"}, {"a": "[deleted]", "b": '["x"]'}]


@pytest.mark.parametrize("source", ["a.tfrecord.gz", "a.csv"])
@pytest.mark.parametrize("suffix", ["tfrecord.gz", "parquet", "jsonl.gz", "csv.xz"])
def test_shards_and_shuffling_keep_each_row_once(source, suffix):
    sf.write("numbers", {"n": np.arange(100)})
    sf.convert("numbers", source)

    def order(name, **options):
        done = sf.convert(source, f"{name}.{suffix}", shards=3, **options)
        assert (done.records, done.paths[2]) == (100, f"{name}-00002-of-00003.{suffix}")
        return [[row["n"] for row in rows_of(path)] for path in done.paths]

    assert order("plain") == [list(range(shard, 100, 3)) for shard in range(3)]
    first, again, other = (order(f"s{i}", shuffle=True, seed=s) for i, s in enumerate((1, 1, 2)))
    assert first == again != other
    assert sorted(n for shard in first for n in shard) == list(range(100))
    assert first[0] != sorted(first[0])


def test_compression_follows_the_suffix_or_the_option():
    Path("a.csv").write_text("n\n1\n")
    sf.convert("a.csv", "a.jsonl.gz")
    assert gzip.decompress(Path("a.jsonl.gz").read_bytes()) == b'{"n":1}\n'
    sf.convert("a.csv", "a.tfrecord", compression="zlib")
    assert sf.describe("a.tfrecord").compression == ["zlib"]
    sf.convert("a.csv", "a.parquet", compression="snappy")
    assert pq.read_metadata("a.parquet").row_group(0).column(0).compression == "SNAPPY"


@pytest.mark.parametrize("target", ["b.tfrecord", "b.parquet", "b.jsonl", "b.csv"])
def test_an_empty_table_converts(target):
    Path("a.csv").write_text("user,n\n")
    assert sf.convert("a.csv", target, group_by="user", order_by="n").records == 0
    assert rows_of(target) == []


@pytest.mark.parametrize("target", ["b.tfrecord", "b.parquet", "b.csv"])
def test_nothing_is_overwritten_by_accident(run, target):
    sf.write("a.tfrecord", {"n": np.arange(5)})
    shard = Path(target.replace(".", "-00001-of-00002."))
    shard.write_text("old")
    assert (
        f"{shard}: it exists"
        in run("convert", "a.tfrecord", target, "--shards", 2, status=2).stderr
    )
    Path("cut.tfrecord").write_bytes(Path("a.tfrecord").read_bytes()[:-1])
    run("convert", "cut.tfrecord", target, "--shards", 2, "--force", status=1)
    assert (shard.read_text(), len(os.listdir())) == ("old", 3)
    run("convert", "a.tfrecord", target, "--shards", 2, "--force")
    message = run("convert", "b-*", target, "--shards", 2, "--force", status=2).stderr
    assert "is an input" in message and rows_of(shard) == [{"n": 1}, {"n": 3}]


@pytest.mark.parametrize("suffix", ["tfrecord.gz", "csv", "parquet"])
@pytest.mark.parametrize("shards", [1, 2, 5])
def test_earlier_shards_of_another_count_are_not_left_beside_new_ones(run, suffix, shards):
    sf.write("a.tfrecord", {"n": np.arange(6)})
    run("convert", "a.tfrecord", f"b.{suffix}", "--shards", 3)
    result = run("convert", "a.tfrecord", f"b.{suffix}", "--shards", shards, "--force", status=2)
    assert f"b-00000-of-00003.{suffix}: it is one of 3 shards" in result.stderr
    assert len(rows_of("b*")) == 6
    run("convert", "a.tfrecord", f"b.{suffix}", "--shards", 3, "--force")
    run("convert", "a.tfrecord", "b.jsonl", "--shards", shards)


def test_files_are_not_split_or_joined_under_their_own_name(run):
    sf.write("a.tfrecord", {"n": np.arange(6)})
    split = run("convert", "a.tfrecord", "a.tfrecord", "--shards", 3, "--force", status=2)
    assert "is an input" in split.stderr
    run("convert", "a.tfrecord", "b@3.tfrecord")
    assert "is an input" in run("convert", "b@3.tfrecord", "b.tfrecord", "--force", status=2).stderr
    assert "one of 3 shards" in run("repair", "a.tfrecord", "b@2.tfrecord", status=2).stderr
    run("convert", "a.tfrecord", "c.csv")
    assert "earlier write" in run("convert", "a.tfrecord", "c.csv", "--shards", 2, status=2).stderr
    assert len(os.listdir()) == 5


def test_grouping_keeps_steps_aligned_and_ties_in_file_order(run):
    Path("log.csv").write_text(
        '"a""b",time,Time,price\n2,5,w,1.5\n1,9,x,\n1,3,z,2\n,1,q,4\n1,3,y,3\n'
    )
    options = "--group-by", 'a"b', "--order-by", "time", "--on-missing-key", "group"
    assert run("convert", "log.csv", "a.tfrecord", *options).stderr == ""
    assert rows_of("a.tfrecord") == [
        {'a"b': 1, "time": [[3], [3], [9]], "Time": [["z"], ["y"], ["x"]], "price": [[2], [3], []]},
        {'a"b': 2, "time": [[5]], "Time": [["w"]], "price": [[1.5]]},
        {"time": [[1]], "Time": [["q"]], "price": [[4]]},
    ]
    run("convert", "log.csv", "a.parquet", *options)
    run("convert", "a.parquet", "b.tfrecord")
    assert records("b.tfrecord") == records("a.tfrecord")
    run("convert", "log.csv", "a.jsonl", *options, "--columns", "Time")
    assert rows_of("a.jsonl")[0] == {'a"b': 1, "Time": ["z", "y", "x"]}


@pytest.mark.parametrize("shuffle", [False, True])
def test_groups_may_span_batches(monkeypatch, shuffle):
    monkeypatch.setattr("seqfeed.tools.convert.sorting._BATCH_BYTES", 500)
    rng = np.random.default_rng(0)
    log = {
        "a": rng.zipf(1.5, 3000) % 20,
        "b": rng.integers(2, size=3000),
        "t": rng.integers(9, size=3000),
    }
    sf.write("log.tfrecord", {**log, "row": np.arange(3000)})
    sf.convert("log.tfrecord", "a.gz", group_by=["a", "b"], order_by="t", shuffle=shuffle)
    expected = defaultdict(list)
    for row in np.argsort(log["t"], kind="stable"):
        expected[log["a"][row], log["b"][row]].append(row)
    found = [((row["a"], row["b"]), row["row"].tolist()) for row in sf.read("a.gz")]
    assert sorted(found) == sorted(expected.items())
    assert (found != sorted(found)) == shuffle


@pytest.mark.slow
def test_a_log_larger_than_the_memory_given_is_grouped(tmp_path):
    rows = 6_000_000
    rng = np.random.default_rng(0)
    log = {"user": rng.integers(50_000, size=rows), "time": rng.integers(100, size=rows)}
    pq.write_table(pa.table({**log, "row": np.arange(rows)}), "log.parquet")
    (tmp_path / "spill").mkdir()
    options = {"memory": 100 << 20, "temp_dir": "spill"}
    sf.convert("log.parquet", "a.tfrecord", group_by="user", order_by="time", **options)
    found = np.concatenate([batch["row"].values for batch in sf.read("a.tfrecord").batch(1000)])
    np.testing.assert_array_equal(found, np.argsort(log["user"] * 100 + log["time"], kind="stable"))
    assert os.listdir("spill") == []


@pytest.mark.slow
def test_tensorflow_parses_the_retail_log_and_each_real_file_by_the_printed_schema(
    run, shared_data
):
    tf = pytest.importorskip("tensorflow")
    log = shared_data / "online-retail.csv.gz"
    run("convert", log, "a.tfrecord", "--group-by", "customer_id", "--order-by", "unix_time")

    def parsed(path):
        found, names = sf.describe(path), {"tf": tf}
        exec(found.schema_code("tensorflow"), names)
        codec = "GZIP" if found.compression == ["gzip"] else ""
        [batch] = tf.data.TFRecordDataset(str(path), codec).batch(10**5)
        if found.kind == "Example":
            return tf.io.parse_example(batch, names["features"])
        return tf.io.parse_sequence_example(
            batch, names["context_features"], names["sequence_features"]
        )

    for path in (shared_data / "records").iterdir():
        assert path.name.startswith(("events", "plain")) or parsed(path)

    expected = defaultdict(list)
    with gzip.open(log, "rt") as stream:
        for row in sorted(csv.DictReader(stream), key=lambda row: int(row["unix_time"])):
            expected[int(row["customer_id"])].append(row)
    context, lists, lengths = parsed("a.tfrecord")
    assert context["customer_id"].numpy().tolist() == sorted(expected) and len(expected) == 4372
    kinds = {"invoice_no": str.encode, "stock_code": str.encode, "unit_price": np.float32}
    assert len(lists) == 5
    for name, padded in lists.items():
        found = tf.RaggedTensor.from_tensor(padded, lengths[name]).flat_values.numpy().tolist()
        assert found == [
            kinds.get(name, int)(row[name]) for key in sorted(expected) for row in expected[key]
        ]


@pytest.mark.parametrize("command", ["convert", "repair"])
def test_a_dash_as_output_is_refused_rather_than_made_a_file(run, tmp_path, command):
    sf.write("in.tfrecord", [{"x": 1}])
    assert "cannot be standard output" in run(command, "in.tfrecord", "-", status=2).output
    assert not (tmp_path / "-").exists()
