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
from seqfeed.storage import text_decoding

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
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "gbk"])
def test_lines_and_tables_agree_on_encodings_and_line_ends(path, encoding, end):
    for last in (end, ""):
        data = (end.join(WORDS) + last).encode(encoding)
        for content in (data, b"".join(gzip.compress(bytes([byte])) for byte in data)):
            path.write_bytes(content)
            given = {"encoding": encoding} if encoding in ("utf-16-be", "gbk") else {}
            assert [line.decode() for line in sf.read_lines(path, **given)] == WORDS
            assert [row["x"].decode() for row in sf.read_table(path, names=["x"], **given)] == WORDS
            assert [a.decode() for a, _ in sf.read_parallel([path, path], **given)] == WORDS
            assert [word.decode() for word in sf.Vocabulary(path, **given).values] == WORDS


@pytest.mark.parametrize("read", [sf.read_lines, sf.read_table, sf.Vocabulary])
@pytest.mark.parametrize(
    ("encoding", "cause"),
    [
        ("cp1252", "0xe9 is not valid utf-8.*encoding="),
        ("utf-16-le", "encoding="),
        ("utf-32", "UTF-32.*Save it as UTF-8"),
    ],
)
def test_no_encoding_is_guessed(path, read, encoding, cause):
    path.write_bytes("tea\ncafé\n".encode(encoding))
    with pytest.raises(sf.DataError, match=cause):
        list(read(path))


def test_zero_bytes_at_line_ends_are_kept_only_on_request(path):
    path.write_bytes("a\nb\n".encode("utf-16-be"))
    with pytest.raises(sf.DataError, match=r"zero byte.*encoding="):
        list(sf.read_lines(path))
    assert list(sf.read_lines(path, encoding="utf-8")) == [b"\0a\0", b"\0b\0"]


def test_a_mark_overrules_the_encoding(path):
    path.write_bytes("é\n".encode("utf-8-sig"))
    assert list(sf.read_lines(path, encoding="cp1252")) == ["é".encode()]


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        (gzip.compress(codecs.BOM_UTF8) + gzip.compress(b"a\nb\n"), [b"a", b"b"]),
        (b"hello\rhi\r", [b"hello", b"hi"]),
        (b"a\rb\nc\n", [b"a\rb", b"c"]),
        (b"1\x002\x003\n", [b"1\x002\x003"]),
        (codecs.BOM_UTF8, []),
    ],
)
def test_lines_keep_their_bytes(path, content, lines):
    path.write_bytes(content)
    assert list(sf.read_lines(path)) == lines


@pytest.mark.parametrize("end", [b"\r", b"\r\n"])
def test_the_first_line_end_may_lie_between_two_chunks(path, end):
    lines = [b"x" * (text_decoding.CHUNK_BYTES - 1), b"y"]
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
    first, second = pack(b"aa\n"), pack((b"b" * 999 + b"\n") * 3000)
    path.write_bytes(first + bytes(4) + second + bytes(4))
    assert list(sf.read_lines(path)) == [b"aa"] + [b"b" * 999] * 3000
    for damaged in (second[:20], b"?" + second[1:]):
        path.write_bytes(first + damaged)
        seen, error = until_error(sf.read_lines(path), sf.DamageError)
        assert (seen, error.path, error.record) == ([b"aa"], str(path), 1)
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
