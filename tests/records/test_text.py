"""Every reader of text sees the same lines, however the file was saved."""

import bz2
import codecs
import gzip
import lzma
import zlib

import pyarrow as pa
import pytest
from support import framed, until_error

import seqfeed as sf
import seqfeed.tf as tf
from seqfeed.records import text

WORDS = ["上海", "abc", "def"]
PACKERS = {
    "plain": bytes,
    "zlib": zlib.compress,
    "gzip": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "text"


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
def test_lines_and_tables_agree_on_encodings_and_line_ends(path, encoding, end):
    for last in (end, ""):
        data = (end.join(WORDS) + last).encode(encoding)
        for content in (data, b"".join(gzip.compress(bytes([byte])) for byte in data)):
            path.write_bytes(content)
            assert [line.decode() for line in sf.read_lines(path)] == WORDS
            assert [row["x"].decode() for row in sf.read_table(path, names=["x"])] == WORDS


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        (gzip.compress(codecs.BOM_UTF8) + gzip.compress(b"a\nb\n"), [b"a", b"b"]),
        (b"hello\rhi\r", [b"hello", b"hi"]),
        (b"a\rb\nc\n", [b"a\rb", b"c"]),
        (b"caf\xe9\n", [b"caf\xe9"]),
        (codecs.BOM_UTF8, []),
    ],
)
def test_lines_keep_their_bytes(path, content, lines):
    path.write_bytes(content)
    assert list(sf.read_lines(path)) == lines


@pytest.mark.parametrize("end", [b"\r", b"\r\n"])
def test_the_first_line_end_may_lie_between_two_chunks(path, end):
    lines = [b"x" * (text.CHUNK_BYTES - 1), b"y"]
    path.write_bytes(end.join(lines))
    assert list(sf.read_lines(path)) == lines


@pytest.mark.parametrize("packing", PACKERS)
def test_every_reader_of_lines_unpacks(path, packing):
    path.write_bytes(PACKERS[packing](b"a\nb\n"))
    assert list(sf.read_lines(path)) == [b"a", b"b"]
    assert list(sf.read_parallel([path, path])) == [(b"a", b"a"), (b"b", b"b")]
    assert len(sf.Vocabulary(path)) == len(sf.Vocabulary(["a", "b"]))
    path.write_bytes(PACKERS[packing](framed([b"record"])))
    with pytest.raises(sf.DataError, match="is a TFRecord file"):
        list(sf.read_lines(path))


@pytest.mark.parametrize("pack", [bz2.compress, lzma.compress])
def test_every_stream_of_a_file_is_read_or_reported(path, pack):
    first, second = pack(b"a\n"), pack((b"b" * 999 + b"\n") * 3000)
    path.write_bytes(first + bytes(4) + second + bytes(4))
    assert list(sf.read_lines(path)) == [b"a"] + [b"b" * 999] * 3000
    for damaged in (second[:20], b"?" + second[1:]):
        path.write_bytes(first + damaged)
        seen, error = until_error(sf.read_lines(path), sf.DamageError)
        assert (seen, error.path, error.record) == ([b"a"], str(path), 1)
        with pytest.raises(sf.DamageError, match="cut or corrupt"):
            sf.read_table(path)


@pytest.mark.parametrize(
    ("content", "what"),
    [
        (pa.compress(b"a\nb\n", "zstd", asbytes=True), "zstd"),
        (pa.compress(b"a\nb\n", "lz4", asbytes=True), "lz4"),
        (gzip.compress(gzip.compress(b"a\nb\n")), "gzip"),
        (b"PK\x03\x04\x14\n", "ZIP"),
    ],
)
def test_packed_bytes_never_pass_for_lines(path, content, what):
    path.write_bytes(content)
    seen, error = until_error(sf.read_lines(path), sf.DataError)
    assert (seen, error.path) == ([], str(path)) and what in error.cause


def test_broken_utf16_fails_after_the_lines_before_it(path):
    path.write_bytes("a\nb\n".encode("utf-16") + b"\0\xdc\n\0")
    seen, error = until_error(sf.read_lines(path), sf.DamageError)
    assert (seen, error.record) == ([b"a", b"b"], 2)


@pytest.mark.parametrize(
    "line", [codecs.BOM_UTF8 + b"a", b"a\0b\0", b"BZh91AY&SY", b"PK\x03\x04", b"\xff\xfea\0"]
)
def test_tensorflow_s_reader_decodes_nothing(path, line):
    path.write_bytes(line + b"\n")
    assert list(tf.data.TextLineDataset(str(path)).as_numpy_iterator()) == [line]
