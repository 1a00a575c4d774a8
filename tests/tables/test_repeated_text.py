import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from table_helpers import columns

import seqfeed as sf
from seqfeed.storage.files import File
from seqfeed.tables.options import TableOptions
from seqfeed.tables.parquet import ParquetReader
from seqfeed.tables.table_reader import Budget

LONG = "a" * 50_000


def coded(indices, words):
    return pa.DictionaryArray.from_arrays(pa.array(indices, pa.int32()), pa.array(words))


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("kind", ["dictionary", "runs", "views"])
def test_repeated_text_is_not_expanded_before_its_rows_are_asked_for(streamed, kind):
    column = {
        "dictionary": coded(np.zeros(10_000), [LONG]),
        "runs": pa.RunEndEncodedArray.from_arrays([10_000], [LONG]),
        "views": pa.concat_arrays([pa.array([LONG], pa.string_view())] * 10_000),
    }[kind]
    table = pa.table({"x": column})
    before = pa.total_allocated_bytes()
    rows = sf.from_arrow((lambda: table) if streamed else table).iterate(threads=1)
    assert next(rows) == {"x": LONG.encode()}
    assert pa.total_allocated_bytes() - before < 50e6


@pytest.mark.parametrize("chunk", [2, 4])
@pytest.mark.parametrize("options", [{}, {"fill": "?"}, {"types": {"n": int, "x": str}}])
def test_text_in_a_dictionary_reads_and_resumes_as_plain_text_does(monkeypatch, chunk, options):
    text = coded([1, None, 0, 1], ["a", "bc"])
    inner = pa.ListArray.from_arrays([0, 1, 1, 3, 4], pa.StructArray.from_arrays([text], ["k"]))
    table = pa.table({"x": text, "in": inner, "n": coded([0, 0, 1, 1], ["7", "8"])})
    monkeypatch.setattr("seqfeed.tables.arrow_sources._JOINED_BYTES", 0)
    monkeypatch.setattr("seqfeed.tables.dictionaries._PART_BYTES", 1)
    lazy, plain = (
        sf.from_arrow(pa.Table.from_batches(each.to_batches(chunk)), **options).shuffle(seed=0)
        for each in (table, pa.Table.from_pylist(table.to_pylist()))
    )
    assert iter(lazy).state_dict() == iter(plain).state_dict()
    assert columns(pickle.loads(pickle.dumps(lazy))) == columns(plain)


@pytest.mark.parametrize("kind", ["dictionary", "late", "nulls", "lists", "prefix", "zeros"])
def test_batches_of_parquet_stay_small_however_it_is_compressed(tmp_path, kind):
    column = coded((np.arange(1500) > 99).astype(int), ["" if kind == "late" else LONG + "b", LONG])
    options = {"store_schema": False}
    if kind == "lists":
        column = pa.ListArray.from_arrays(np.arange(0, 1501, 10), column)
    elif kind == "nulls":
        column = coded([None] * 100_000 + [0] * 1500, [LONG])
    elif kind == "prefix":
        column = column.dictionary_decode()
        options |= {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}
    elif kind == "zeros":
        column = pa.ListArray.from_arrays(np.arange(501) * 10_000, np.zeros(5_000_000, np.int64))
    pq.write_table(pa.table({"x": column}), tmp_path / "t", **options)
    file = File.at(tmp_path / "t")
    reader = ParquetReader([file], TableOptions(), Budget(None))
    sizes = [(batch.table.num_rows, batch.table.nbytes) for batch in reader.batches(file)]
    assert sum(rows for rows, _ in sizes) == len(column)
    assert max(size for _, size in sizes) < 20e6
