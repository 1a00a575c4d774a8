import json
import pickle
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from table_helpers import columns

import seqfeed as sf

DATA = {"id": [1, 2, 3], "word": ["a", "é", ""], "clicks": [[1], [], [2, 3]]}
EXPECTED = {**DATA, "word": [b"a", "é".encode(), b""]}


class OnlyTheProtocol:
    def __arrow_c_stream__(self, requested_schema=None):
        return pa.table(DATA).__arrow_c_stream__(requested_schema)


SOURCES = {
    "table": lambda: pa.table(DATA),
    "chunks": lambda: pa.Table.from_batches(pa.table(DATA).to_batches(1)),
    "reader": lambda: pa.table(DATA).to_reader(2),
    "frame": lambda: pd.DataFrame(DATA),
    "filtered frame": lambda: pd.DataFrame(DATA, index=[9, 4, 7]),
    "protocol": OnlyTheProtocol,
}


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("door", [sf.from_arrow, sf.read_table, sf.from_slices])
def test_tables_come_in_and_last_for_many_epochs(door, source):
    rows = door(SOURCES[source]())
    assert (columns(rows), columns(rows), len(rows)) == (EXPECTED, EXPECTED, 3)


@pytest.mark.parametrize("source", SOURCES)
def test_tables_can_be_written_as_records(tmp_path, source):
    assert columns(sf.read(sf.write(tmp_path / "t.tfrecord", SOURCES[source]()))) == EXPECTED


def test_a_series_is_still_one_column_and_an_empty_table_has_no_rows():
    assert list(sf.from_slices(pd.Series([4, 5]))) == [4, 5]
    assert list(sf.from_arrow(pa.table(DATA).slice(0, 0))) == []


def test_delivered_arrays_can_be_changed_without_changing_the_table():
    table = pa.table(DATA)
    for rows in (sf.from_arrow(table), sf.from_arrow(lambda: table), sf.from_slices(table)):
        next(iter(rows))["clicks"][0] = 99
        next(iter(rows.batch(3)))["id"][:] = 0
    assert table.to_pydict() == DATA


def test_missing_values_follow_the_rules_of_files():
    frame = pd.DataFrame({"n": pd.array([1, None]), "x": [np.nan, 1.0], "s": [None, "a"]})
    assert (
        repr(columns(sf.from_arrow(frame)))
        == "{'n': [1.0, nan], 'x': [nan, 1.0], 's': [b'', b'a']}"
    )
    rows = sf.from_arrow(frame, columns=["x", "n"], types={"x": "int32"}, fill=-1)
    assert repr(columns(rows)) == "{'x': [-1, 1], 'n': [1, -1]}"
    with pytest.raises(sf.SchemaError, match=r"record 1: 'n' has no value.*from_arrow.*fill="):
        sf.from_slices(frame)


def test_a_large_table_stays_in_its_pieces_and_still_shuffles(monkeypatch):
    monkeypatch.setattr("seqfeed.tables.arrow_sources._JOINED_BYTES", 0)
    table = pa.table({"n": range(1000), "ids": [[n] * (n % 3) for n in range(1000)]})
    rows = sf.from_arrow(pa.Table.from_batches(table.to_batches(64)))
    assert columns(rows) == table.to_pydict()
    assert columns(rows.shuffle(seed=1)) == columns(sf.from_slices(table).shuffle(seed=1))
    edited = table.set_column(0, "n", pa.array([-1, *range(1, 1000)]))
    other = sf.from_arrow(pa.Table.from_batches(edited.to_batches(64)))
    for compared in (2**32, 0):
        monkeypatch.setattr("seqfeed.tables.arrow_sources._COMPARED_BYTES", compared)
        rows, other = pickle.loads(pickle.dumps((rows, other)))
        with pytest.raises(sf.StateError, match="content"):
            iter(other).load_state_dict(iter(rows).state_dict())


@pytest.mark.parametrize(
    ("rows", "recipe", "content"),
    [
        (10, "from_slices()", "4d763d2c4f412952"),
        (5, "from_arrow(columns=[(('x',), 'int64')])", "d93f4bafcc7041d6"),
    ],
)
def test_what_a_state_knows_a_table_by_stays_the_same(monkeypatch, rows, recipe, content):
    monkeypatch.setattr("seqfeed.tables.arrow_sources._JOINED_BYTES", 0)
    table = pa.Table.from_batches(pa.table({"x": range(10)}).to_batches(rows))
    state = iter(sf.from_arrow(table)).state_dict()
    assert (state["recipe"], state["data"]["content"]) == ([recipe], content)


def test_a_dataset_goes_out_as_rows_whether_batched_or_not():
    rows = sf.from_slices(DATA)
    for dataset in (rows, rows.batch(2), rows.padded_batch(2, side="left"), rows.map(dict)):
        assert pa.table(dataset).to_pydict() == EXPECTED
    assert rows.to_arrow(text=["word"]).read_all().to_pydict() == DATA
    assert pa.table(rows, schema=pa.table(DATA).schema) == pa.table(DATA)
    assert pd.DataFrame.from_arrow(rows)["id"].tolist() == [1, 2, 3]
    assert pa.table(sf.from_slices([4, 5]).zip(rows.take(1))).column_names == ["0", "1"]
    assert pa.table(rows.take(0)).num_rows == 0


def test_the_way_out_is_lazy_and_leaves_no_thread():
    threads = threading.active_count()
    reader = pa.RecordBatchReader.from_stream(sf.from_slices(DATA).repeat().prefetch())
    assert reader.read_next_batch()["id"][0].as_py() == 1
    del reader
    assert threading.active_count() == threads


def test_empty_lists_take_their_type_from_other_rows():
    rows = sf.from_generator(lambda: ({"tags": ["a"] * (n == 9)} for n in range(10_000)))
    assert pa.table(rows)["tags"].to_pylist() == [[b"a"] * (n == 9) for n in range(10_000)]


def test_a_type_that_changes_on_the_way_out_is_an_error_unless_a_schema_holds_it():
    rows = sf.from_slices({"x": [1]}).concatenate(sf.from_slices({"x": [0.5]}))
    rows = rows.batch(1)
    with pytest.raises(sf.SchemaError, match=r"one Arrow schema.*schema="):
        rows.to_arrow().read_all()
    assert rows.to_arrow(schema=pa.schema({"x": pa.float64()})).read_all()["x"].to_pylist() == [
        1,
        0.5,
    ]


def numbered(first, count):
    return pa.table({"n": range(first, first + count), "pad": ["." * 300] * count})


def streamed():
    return numbered(0, 9000).to_reader(1000)


@pytest.fixture(scope="module", params=["csv", "jsonl", "parquet", "stream", "parallel"])
def numbers(request, tmp_path_factory):
    """9000 rows, in several files of several pieces."""
    if request.param == "stream":
        return sf.from_arrow(streamed)
    folder = tmp_path_factory.mktemp("tables")
    for name, table in (("a", numbered(0, 8000)), ("b", numbered(8000, 1000))):
        path, frame = folder / f"{name}.{request.param}", table.to_pandas()
        if request.param == "parquet":
            pq.write_table(table, path, row_group_size=3000)
        elif request.param == "jsonl":
            frame.to_json(path, orient="records", lines=True)
        elif request.param == "csv":
            frame.to_csv(path, index=False)
        else:
            for side in ("n", "pad"):
                frame[side].to_csv(path.with_suffix(f".{side}"), index=False, header=False)
    if request.param == "parallel":
        return sf.read_parallel({"n": folder / "*.n", "pad": folder / "*.pad"})
    return sf.read_table(folder)


@pytest.mark.parametrize("consumed", [0, 1, 4000, 8000, 8001, 9000])
def test_every_source_resumes_without_loss_or_repeats(numbers, consumed):
    before, after = numbers.iterate(epoch=0, threads=2), numbers.iterate(epoch=0, threads=1)
    head = [next(before) for _ in range(consumed)]
    after.load_state_dict(json.loads(json.dumps(before.state_dict())))
    assert [int(row["n"]) for row in head + list(after)] == list(range(9000))


def test_every_source_shuffles_and_shares_among_ranks(numbers):
    batches = numbers.shuffle(seed=0).batch(128)
    seen = [int(n) for rank in range(3) for b in batches.distribute(rank, 3) for n in b["n"]]
    assert seen != sorted(seen) == list(range(9000))


def test_table_files_pickle(tmp_path):
    (tmp_path / "t.csv").write_text("a;b\n1,5;x\n")
    (tmp_path / "t.jsonl").write_text('{"a": 1.5, "b": "x"}\n')
    pq.write_table(pa.table({"a": [1.5], "b": ["x"]}), tmp_path / "t.parquet")
    for path in tmp_path.iterdir():
        assert list(pickle.loads(pickle.dumps(sf.read_table(path)))) == [{"a": 1.5, "b": b"x"}]


def test_a_state_belongs_to_its_options(tmp_path):
    (tmp_path / "t.csv").write_text("a\n1\n2\n")
    state = iter(sf.read_table(tmp_path)).state_dict()
    with pytest.raises(sf.StateError, match="skip_footer=1"):
        iter(sf.read_table(tmp_path, skip_footer=1)).load_state_dict(state)


def test_the_extras_load_only_on_need_and_are_named_if_absent():
    script = """
import sys, pytest, seqfeed as sf
assert not {"pyarrow", "tokenizers", "pandas"} & set(sys.modules)
sys.modules["pyarrow"] = sys.modules["tokenizers"] = None
with pytest.raises(ModuleNotFoundError, match="'tables' extra"):
    sf.read_table("t.csv")
with pytest.raises(ModuleNotFoundError, match="'text' extra"):
    sf.Tokenizer("vocab.txt")
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.slow
def test_hugging_face_datasets_come_in_and_go_out(tmp_path):
    datasets = pytest.importorskip("datasets")
    datasets.Dataset.from_dict(DATA).save_to_disk(tmp_path / "saved")
    mapped = datasets.load_from_disk(tmp_path / "saved")
    for source in (mapped, mapped.with_format("numpy"), mapped.to_iterable_dataset()):
        rows = sf.from_arrow(source)
        assert columns(rows) == columns(rows) == EXPECTED
    assert columns(sf.read_table(mapped.select([2, 0]))) == {
        k: v[::-2] for k, v in EXPECTED.items()
    }
    assert columns(sf.from_slices(mapped.select_columns("id"))) == {"id": [1, 2, 3]}
    assert list(sf.from_arrow(mapped.filter(lambda row: False))) == []
    assert datasets.Dataset(pa.table(sf.from_arrow(mapped))).to_dict() == EXPECTED
    with pytest.raises(TypeError, match=r"choose one split.*train"):
        sf.from_arrow(datasets.DatasetDict(train=mapped))


def test_a_stream_that_has_become_too_short_refuses_the_state():
    def rows(count):
        return iter(sf.from_arrow(lambda: pa.table({"x": range(count)})))

    before, exact, short = rows(10), rows(5), rows(4)
    for _ in range(5):
        next(before)
    exact.load_state_dict(before.state_dict())
    assert list(exact) == []
    with pytest.raises(sf.StateError, match="no longer yields the 5 rows"):
        short.load_state_dict(before.state_dict())
        list(short)
