"""A file's name and content mean the same to every reader and writer."""

import bz2
import gzip
import lzma
import threading

import fsspec
import pyarrow as pa
import pytest
from support import framed
from table_helpers import read

import seqfeed as sf
from seqfeed.storage import shard_names
from seqfeed.tables import formats


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("r.gz-old/train", ("", "none")),
        ("a.csv/train", ("", "none")),
        ("train.gz", ("", "gzip")),
        ("train.tfrecord.gz-00001", ("tfrecord", "gzip")),
        ("train.gz-old", (None, "none")),
        ("train.2024.gz", (None, "gzip")),
        ("p.tsv-00000-of-00001", ("tsv", "none")),
        ("p.tab-00000-of-00001.XZ", ("tsv", "xz")),
        ("p.tfrecord.zz-00000-of-00001", ("tfrecord", "zlib")),
        ("p.ndjson.lz4@8", ("jsonl", "lz4")),
        ("https://host/p.csv.gz?signature=a/b.c", ("csv", "gzip")),
    ],
)
def test_only_the_base_name_counts(name, expected):
    assert formats.by_name(name) == expected


@pytest.mark.parametrize("suffix", ["", ".gz", ".tfrecord", ".csv.lz4", ".CSV.GZ"])
def test_shard_numbers_stand_before_all_suffixes(suffix):
    assert shard_names.names(f"v1.x/a{suffix}", 1) == [f"v1.x/a-00000-of-00001{suffix}"]


def test_a_folder_s_name_does_not_compress(tmp_path):
    path = tmp_path / "r.gz-old" / "train"
    sf.write(path, [b"a"])
    assert path.read_bytes() == framed([b"a"])


@pytest.mark.parametrize("name", ["p.tsv", "p.tsv-00000-of-00001", "p-00000-of-00001.tab"])
def test_a_shard_of_tsv_is_not_split_on_commas(tmp_path, name):
    assert read(tmp_path / name, "text\na, b\nc, d\n", header=True) == {"text": [b"a, b", b"c, d"]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("content", ["a,b\n1,2\n", '{"a": 1, "b": 2}\n'])
@pytest.mark.parametrize(
    "pack",
    [bytes, gzip.compress, bz2.compress, lzma.compress, lambda b: bytes(pa.compress(b, "zstd"))],
)
def test_a_table_without_a_suffix_is_known_everywhere(tmp_path, pack, content, encoding):
    path = tmp_path / "table"
    assert read(path, pack(content.encode(encoding))) == {"a": [1], "b": [2]}
    assert b"".join(sf.json_lines(path)) == b'{"a":1,"b":2}\n'
    assert sf.describe(path).records == 1


def test_records_without_a_suffix_are_not_taken_for_a_table(tmp_path):
    path, data = tmp_path / "records", framed([b"a" * 65, b"b"])
    path.write_bytes(b"B" + data[1:])
    with pytest.warns(sf.DataWarning):
        assert sf.describe(path, on_damage="skip").records == 1
    path.write_bytes(bz2.compress(data))
    with pytest.raises(sf.DamageError, match="bzip2"):
        sf.describe(path)
    with pytest.raises(ValueError, match="one of csv, tsv, jsonl, parquet"):
        sf.read_table(path, format="tfrecord")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_row_of_quoted_empty_cells_is_kept_after_any_line_end(tmp_path, end):
    (tmp_path / "a.csv").write_bytes(f'a,b\nx,y{end}"",""{end}z,w\n'.encode())
    assert [row["a"] for row in sf.read_table(tmp_path / "a.csv")] == [b"x", b"", b"z"]


@pytest.mark.parametrize(("suffix", "content"), [("csv", b"a\n1\n"), ("jsonl", b'{"a": 1}\n')])
def test_a_scan_fetches_several_urls_at_once(tmp_path, monkeypatch, suffix, content):
    store = fsspec.filesystem("memory")
    store.pipe({f"{tmp_path}/{number}.{suffix}": content for number in range(3)})
    both, fetch = threading.Barrier(2, timeout=20), type(store).cat_file

    def cat_file(self, path, *arguments, **options):
        if not path.endswith(f"/0.{suffix}"):
            both.wait()
        return fetch(self, path, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(type(store), "cat_file", cat_file)
        rows = sf.read_table(f"memory://{tmp_path}")
    assert [row["a"] for row in rows] == [1, 1, 1]
