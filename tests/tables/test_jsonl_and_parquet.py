import bz2
import gzip
import json
import lzma
import math
import zlib

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from table_helpers import columns, read

import seqfeed as sf
from seqfeed.errors import DamageError, DataError, LimitError, SchemaError

pytestmark = pytest.mark.filterwarnings("error")

ROWS = [
    {"id": "04253", "day": "2024-01-31", "x": 1, "items": [1, 2], "text": {"pt": "é"}},
    {"id": "17", "day": "2024-02-01", "x": 2.5, "items": [], "text": {"pt": '{["\\'}},
]
EXPECTED = {
    "id": [b"04253", b"17"],
    "day": [b"2024-01-31", b"2024-02-01"],
    "x": [1.0, 2.5],
    "items": [[1, 2], []],
    "text": {"pt": ["é".encode(), b'{["\\']},
}
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
PACKERS = {
    "gz": gzip.compress,
    "zlib": zlib.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    "lz4": lambda data: pa.compress(data, "lz4", asbytes=True),
}


@pytest.mark.parametrize(
    "content",
    [
        LINES,
        LINES.encode("utf-8-sig"),
        LINES.encode("utf-16"),
        "\n" + LINES.replace("\n", "\r\n \r\n"),
    ],
    ids=["clean", "mark", "UTF-16", "blank lines"],
)
@pytest.mark.parametrize("name", ["t.jsonl", "part-0"])
def test_json_lines_read_however_they_were_saved(tmp_path, content, name):
    assert read(tmp_path / name, content) == EXPECTED


@pytest.mark.parametrize("suffix", PACKERS)
def test_each_compression_reads_and_a_cut_file_is_an_error(tmp_path, suffix):
    packed = PACKERS[suffix](LINES.encode())
    assert read(tmp_path / f"t.jsonl.{suffix}", packed) == EXPECTED
    with pytest.raises(DamageError, match=r"t\.jsonl"):
        read(tmp_path / f"t.jsonl.{suffix}", packed[:-5])


def test_lists_are_ragged_and_pad(tmp_path):
    (tmp_path / "t.jsonl").write_text('{"ids": [1]}\n{"ids": null}\n{"ids": [2, 3]}\n')
    rows = sf.read_table(tmp_path / "t.jsonl")
    assert next(iter(rows.batch(3)))["ids"].equals(sf.Ragged.from_list([[1], [], [2, 3]]))
    assert next(iter(rows.padded_batch(3)))["ids"].values.tolist() == [[1, 0], [0, 0], [2, 3]]


def test_what_only_the_end_of_a_large_file_has_counts_from_the_start(tmp_path):
    path = tmp_path / "t.jsonl"
    early = json.dumps({"a": 1, "b": 1, "c": [], "s": [{"k": 1}], "pad": "." * 100}) + "\n"
    late = '{"a": 0.5, "c": ["x"], "s": [{"k": 1, "new": 2}], "d": 7}\n'
    found = read(path, early * 10_000 + late)
    assert (repr(found["a"][0]), found["a"][-1], found["c"][-2:]) == ("1.0", 0.5, [[], [b"x"]])
    assert all(map(math.isnan, (found["b"][-1], found["d"][0], found["s"]["new"][0][0])))
    seen = []
    with pytest.raises(SchemaError, match=r"record 10000: line 10001: 'a' holds 0.5.*types="):
        seen.extend(sf.read_table(path, scan_bytes=1))
    assert len(seen) == 10_000
    for chosen in (None, ["a", "s"]):
        path.write_text(
            early * 10_000 + early.replace('"k"' if chosen else "pad", '"new"' if chosen else "new")
        )
        with pytest.raises(
            SchemaError, match=r"line 10001: there is a key '(s.)?new'.*scan_bytes=None"
        ):
            columns(sf.read_table(path, scan_bytes=1, columns=chosen))
    assert len(columns(sf.read_table(path, scan_bytes=1, columns=["a"]))["a"]) == 10_001


def test_stated_types_settle_mixed_values(tmp_path):
    path, text = (
        tmp_path / "t.jsonl",
        '{"a": 1.50, "b": [1], "c": 1}\n{"a": "x", "b": ["2"], "c": []}\n',
    )
    with pytest.raises(SchemaError, match=r"line 2: 'a' holds text.* but a number.*types="):
        read(path, text)
    found = read(path, text, columns=["b", "a"], types={"a": "bytes", "b": "int32"})
    assert found == {"b": [[1], [2]], "a": [b"1.50", b"x"]}


@pytest.mark.parametrize("other", ["1", "0.5", "null"])
def test_a_long_id_is_never_rounded_unasked(tmp_path, other):
    long = {"1": 2**64 - 1}.get(other, 2**53 + 1)
    text = f'{{"id": {other}}}\n{{"id": {long}}}\n'
    with pytest.raises(SchemaError, match=f"line 2: 'id' holds {long}.*types="):
        read(tmp_path / "t.jsonl", text)
    assert read(tmp_path / "t.jsonl", text, types={"id": "bytes"})["id"][1] == b"%d" % long


def test_large_floats_and_nan_are_just_floats(tmp_path):
    found = read(tmp_path / "t.jsonl", '{"x": 1e300}\n{"x": NaN}\n{"x": -Infinity}\n')["x"]
    assert repr(found) == "[1e+300, nan, -inf]"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"a": 1,}', "not valid JSON"),
        ('{"a": ', "not valid JSON"),
        ('{"a": 1} {"a": 2}', "one whole object on each line"),
        ("null", "one whole object on each line"),
        ('[{"a": 1}]', "this is an array"),
        ('{"b": "\\ud83d"}', "half of a character"),
        ('{"a": [1]}', "'a' holds a list, but a number"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, cause):
    with pytest.raises(DataError, match=rf"t\.jsonl.*line 3: .*{cause}"):
        read(tmp_path / "t.jsonl", f'{{"a": 0}}\n\n{line}\n{{"a": 0}}\n')


@pytest.mark.parametrize("depth", [40, 200_000])
def test_deep_nesting_stops_at_the_limit(tmp_path, depth):
    with pytest.raises(LimitError, match=r"line 1: .*limits.nesting"):
        read(tmp_path / "t.jsonl", '{"b": "]]]]", "a": ' + "[" * depth + "]" * depth + "}")


@pytest.mark.parametrize("name", ["t.parquet", "part-0"])
def test_parquet_keeps_its_types(tmp_path, name):
    table = pa.Table.from_pylist(ROWS).append_column("small", pa.array([1, 2], pa.int8()))
    pq.write_table(table, tmp_path / name, row_group_size=1)
    assert columns(sf.read_table(tmp_path / name)) == {**EXPECTED, "small": [1, 2]}
    row = next(iter(sf.read_table(tmp_path / name, columns=["small", "items"])))
    assert (list(row), type(row["small"])) == (["small", "items"], np.int8)
    assert row["items"].flags.writeable


@pytest.mark.parametrize("statistics", [True, False])
def test_a_null_in_the_last_parquet_file_counts_from_the_first(tmp_path, statistics):
    for name, value in (("1", 5), ("2", None)):
        values = pa.array([value], pa.int64())
        table = pa.table(
            {"n": values, "in": pa.ListArray.from_arrays([0, 1], values), "whole": [[]]}
        )
        table = table.set_column(2, "whole", pa.array([[1] if value else []], pa.list_(pa.int8())))
        pq.write_table(table, tmp_path / f"{name}.parquet", write_statistics=statistics)
    found = columns(sf.read_table(tmp_path))
    assert repr(found) == "{'n': [5.0, nan], 'in': [[5.0], [nan]], 'whole': [[1], []]}"
    assert repr(columns(sf.read_table(tmp_path, fill=-1))["in"]) == "[[5], [-1]]"
    with pytest.raises(SchemaError, match=r"2.parquet, record 0: 'n' has no value.*fill="):
        columns(sf.read_table(tmp_path, scan_bytes=1))


def test_parquet_files_of_narrower_and_wider_types_give_one_type(tmp_path):
    pq.write_table(pa.table({"n": pa.array([1], pa.int8()), "s": [None]}), tmp_path / "1.parquet")
    pq.write_table(pa.table({"s": ["a"], "n": [2**40]}), tmp_path / "2.parquet")
    assert columns(sf.read_table(tmp_path)) == {"n": [1, 2**40], "s": [b"", b"a"]}
    pq.write_table(pa.table({"s": ["a"], "n": ["x"]}), tmp_path / "3.parquet")
    with pytest.raises(SchemaError, match=r"3.parquet: a column has another type"):
        sf.read_table(tmp_path)


def test_times_stay_times_unless_a_count_is_asked_for(tmp_path):
    pq.write_table(pa.table({"t": pa.array([1500, None], pa.timestamp("ms"))}), tmp_path / "t.pq")
    times = next(iter(sf.read_table(tmp_path / "t.pq").shuffle(2, seed=0).batch(2)))["t"]
    assert sorted(map(str, times)) == ["1970-01-01T00:00:01.500", "NaT"]
    assert columns(sf.read_table(tmp_path / "t.pq", types={"t": int}, fill=-1)) == {"t": [1500, -1]}


def test_a_cut_parquet_file_and_a_needless_option_are_errors(tmp_path):
    path = tmp_path / "t.parquet"
    pq.write_table(pa.table({"n": [1]}), path)
    with pytest.raises(ValueError, match="delimiter= does not apply to parquet"):
        sf.read_table(path, delimiter=";")
    with pytest.raises(DamageError, match=r"t\.parquet: this is not a whole Parquet file"):
        read(path, path.read_bytes()[:-3])


def test_tables_read_from_urls(tmp_path):
    folder = f"memory://{tmp_path.name}"
    with fsspec.open(f"{folder}/t.parquet", "wb") as file:
        pq.write_table(pa.Table.from_pylist(ROWS), file)
    with fsspec.open(f"{folder}/t.jsonl.gz", "wb") as file:
        file.write(gzip.compress(LINES.encode()))
    for pattern in ("*.parquet", "*.gz"):
        assert columns(sf.read_table(f"{folder}/{pattern}", storage_options={})) == EXPECTED
    with pytest.raises(DataError, match="differ in format"):
        sf.read_table(folder)


def test_a_long_id_is_not_rounded_to_match_another_parquet_file(tmp_path):
    pq.write_table(pa.table({"id": [2**53 + 1]}), tmp_path / "1.parquet")
    pq.write_table(pa.table({"id": [0.5]}), tmp_path / "2.parquet")
    with pytest.raises(SchemaError, match=r"1\.parquet: a column does not fit.*9007199254740993"):
        columns(sf.read_table(tmp_path))
