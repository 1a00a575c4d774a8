import gzip
import os
import random
import struct
import zlib
from itertools import pairwise

import numpy as np
import pytest
from support import framed, until_error, values

import seqfeed as sf

PAYLOADS = [random.Random(n).randbytes(50) * 200 for n in range(330)]


def members(data):
    found = []
    while data:
        version, flags, size = struct.unpack_from("<BBQ", data, 16)
        found.append((data[:size], data[12:14], version, flags))
        data = data[size:]
    return found


@pytest.mark.parametrize(
    ("name", "unpack"), [("a", bytes), ("a.gz", gzip.decompress), ("a.zlib", zlib.decompress)]
)
@pytest.mark.parametrize("payloads", [[], [b"one", b"", b"\0"]])
def test_the_bytes_are_tfrecord_frames(tmp_path, name, unpack, payloads):
    assert sf.write(tmp_path / name, payloads) == [str(tmp_path / name)]
    assert unpack((tmp_path / name).read_bytes()) == framed(payloads)
    assert list(sf.read_records(tmp_path / name)) == payloads


def test_gzip_members_are_independent_and_end_on_records(tmp_path):
    sf.write(tmp_path / "a.gz", PAYLOADS)
    found = members((tmp_path / "a.gz").read_bytes())
    assert [each[1:] for each in found] == [(b"SF", 1, 0)] * 3 + [(b"SF", 1, 1)]
    assert [len(gzip.decompress(each[0])) / 10_016 for each in found] == [105, 105, 105, 15]


@pytest.mark.parametrize(("kept", "count"), [((0, 1), 210), ((0, 2, 3), 105), ((1, 2, 3), 0)])
def test_missing_members_are_noticed(tmp_path, kept, count):
    sf.write(tmp_path / "a.gz", PAYLOADS)
    found = members((tmp_path / "a.gz").read_bytes())
    (tmp_path / "a.gz").write_bytes(b"".join(found[i][0] for i in kept))
    seen, error = until_error(sf.read_records(tmp_path / "a.gz"), sf.DamageError)
    assert (seen == PAYLOADS[:count], "missing" in str(error)) == (True, True)


@pytest.mark.parametrize("compression", ["none", "gzip", "zlib"])
def test_equal_input_gives_equal_bytes_however_it_arrives(tmp_path, monkeypatch, compression):
    rng = np.random.default_rng(0)
    lists = sf.Ragged.from_lengths(rng.integers(1 << 40, size=300_000), [30] * 10_000)
    table = {"x": lists, "n": np.arange(10_000)}
    rows = [{"n": n, "x": x} for n, x in enumerate(lists.to_list())]
    contents = []
    for threads, data in enumerate([table, rows, iter(rows), sf.from_slices(table).batch(7)], 1):
        monkeypatch.setenv("SEQFEED_THREADS", str(threads))
        sf.write(tmp_path / str(threads), data, compression=compression)
        contents.append((tmp_path / str(threads)).read_bytes())
    assert all(a == b for a, b in pairwise(contents))


def test_nothing_appears_before_a_clean_close_and_a_failure_keeps_the_old_file(tmp_path):
    [path] = sf.write(tmp_path / "a", [b"old"])
    with pytest.raises(KeyError), sf.Writer(path) as writer:
        for payload in PAYLOADS:
            writer.write(payload)
        assert list(sf.read_records(tmp_path)) == [b"old"]
        raise KeyError
    with pytest.warns(sf.DataWarning, match="never closed"):
        sf.Writer(path)
    assert (os.listdir(tmp_path), list(sf.read_records(path))) == (["a"], [b"old"])
    with pytest.raises(ValueError, match="closed"):
        writer.write(b"late")


def test_a_swallowed_error_does_not_publish_a_file_with_rows_missing(tmp_path):
    writer = sf.Writer(tmp_path / "a")
    with pytest.raises(ValueError, match="has failed"), writer, pytest.raises(sf.SchemaError):
        writer.write_columns({"x": [1, "a"]})
    assert os.listdir(tmp_path) == []


def test_a_file_can_be_rewritten_from_itself_and_keeps_its_mode(tmp_path):
    [path] = sf.write(tmp_path / "a", {"x": [1, 2, 3]})
    os.chmod(path, 0o640)
    sf.write(path, sf.read(path).filter(lambda row: row["x"] > 1))
    assert (values(sf.read(path)), os.stat(path).st_mode & 0o777) == ([{"x": 2}, {"x": 3}], 0o640)


def test_shards_take_records_in_turn(tmp_path):
    paths = sf.write(tmp_path / "a.v2.tfrecord", {"n": np.arange(100)}, shards=3)
    assert os.path.basename(paths[1]) == "a.v2-00001-of-00003.tfrecord"
    assert [[r["n"] for r in sf.read(p)] for p in paths] == [
        list(range(i, 100, 3)) for i in range(3)
    ]


def test_rows_that_the_caller_reuses_are_written_as_they_were(tmp_path):
    def rows():
        row = {"list": [0], "array": np.zeros(1, int), "steps": [[0]]}
        for n in range(3):
            row["list"][0] = row["array"][0] = row["steps"][0][0] = n
            yield row

    [path] = sf.write(tmp_path / "a", rows())
    assert values(sf.read(path)) == [{"list": n, "array": n, "steps": n} for n in range(3)]


def test_the_progress_bar_goes_to_standard_error(tmp_path, capsys):
    sf.write(tmp_path / "[bold]a", {"n": np.arange(1234)}, progress=True)
    out, err = capsys.readouterr()
    assert (out, "1,234" in err) == ("", True)


def test_batches_from_a_cache_on_disk_are_written_as_their_rows(tmp_path):
    batches = sf.from_slices({"a": np.arange(4)}).batch(2).cache(tmp_path / "cache")
    assert values(sf.read(sf.write(tmp_path / "rows", batches))) == [{"a": a} for a in range(4)]


def test_names_that_do_not_suit_a_record_file_are_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="is a folder"):
        sf.write("out/", [{"n": 1}])
    for name in "a.parquet", "a.csv.gz", "a.tfrecord.zst":
        with pytest.raises(ValueError, match="End the name in"):
            sf.write(name, [{"n": 1}])


def test_swapped_arguments_of_write_are_named():
    with pytest.raises(TypeError, match="the path first"):
        sf.write([{"x": 1}], "rows.tfrecord")


def test_an_integer_among_floats_says_what_to_write(tmp_path):
    with pytest.raises(sf.SchemaError, match=r"write 1\.0 instead of 1"):
        sf.write(tmp_path / "a", [{"y": 0.5}, {"y": 0}])
