"""Hostile sizes are refused, or streamed, under a cap on memory."""

import gzip
import struct
import zlib

import numpy as np
import pytest
from support import crc32c, field, framed, header

import seqfeed as sf
from seqfeed.records import gzip_members
from seqfeed.storage import compression

EVERY_WAY = """
    cap_memory(150)
    print(outcome(lambda: list(sf.read_records("file"))))
    print(outcome(lambda: list(sf.read_records("file").indexed())))
    print(outcome(lambda: list(sf.read_records("file", on_damage="skip"))))
"""


def bomb(head, unit=b"\xff", megabytes=200):
    """Return one gzip member, a thousandth of its content's size: `head`, then `unit` repeated."""
    block = unit * ((1 << 20) // len(unit))
    deflater = zlib.compressobj(9, wbits=31)
    start, repeated = (
        deflater.compress(part) + deflater.flush(zlib.Z_FULL_FLUSH) for part in (head, block)
    )
    crc = zlib.crc32(head)
    for _ in range(megabytes):
        crc = zlib.crc32(block, crc)
    size = len(head) + megabytes * len(block)
    return start + repeated * megabytes + b"\x03\0" + struct.pack("<II", crc, size)


@pytest.mark.parametrize("length", [500 << 20, 2**64 - 1])
def test_a_forged_length_with_a_valid_checksum_costs_no_memory(python, tmp_path, length):
    (tmp_path / "file").write_bytes(framed([b"a"]) + header(length) + framed([b"b"]))
    cause = f"the file is cut: the record needs {length + 16} bytes, but 29 are left"
    error = f"DamageError: file, record 1 (byte 17): {cause}"
    assert python(EVERY_WAY) == [error, error, "[b'a']" if length < 2**30 else "[b'a', b'b']"]


def test_a_small_gzip_with_a_huge_record_is_refused_before_it_is_inflated(python, tmp_path):
    (tmp_path / "file").write_bytes(bomb(framed([b"a"]) + header(2**40)))
    read, indexed, skipping = python(EVERY_WAY)
    assert "record 1 (byte 17): the record claims 1099511627776 bytes" in read
    assert "seqfeed.limits.record_bytes" in read
    assert (indexed, skipping) == (read, "[b'a']")


def test_a_small_gzip_of_many_records_streams_in_flat_memory(python, tmp_path):
    (tmp_path / "file").write_bytes(bomb(b"", framed([bytes(4080)])))
    script = """
        cap_memory(150)
        print(sum(map(len, sf.read_records("file").shuffle(100).batch(64).prefetch())))
    """
    assert python(script) == ["51200"]


def test_a_gzip_member_that_understates_its_size_is_not_inflated_whole(python, tmp_path):
    body = bomb(framed([b"a"]))[10:]
    fields = struct.pack("<BBQQQ", 1, 1, gzip_members.HEADER_BYTES + len(body), 0, 17)
    prefix = gzip_members.pack(np.zeros(0, np.uint8), 0, True, 1)[:16]
    (tmp_path / "file").write_bytes(prefix + fields + struct.pack("<I", crc32c(fields)) + body)
    error = "DamageError: file, record 1 (byte 17): the checksum of the record's length is wrong"
    assert python(EVERY_WAY) == [error, error, "[b'a']"]


def test_an_endless_line_is_refused_at_the_limit(python, tmp_path):
    (tmp_path / "file").write_bytes(bomb(b"a\n", b"x"))
    script = """
        cap_memory(150)
        sf.limits.record_bytes = 8 << 20
        print(outcome(lambda: list(sf.read_lines("file"))))
    """
    assert python(script) == [
        "LimitError: file, record 1 (byte 2): the line is longer than "
        "seqfeed.limits.record_bytes = 8388608"
    ]


def test_one_long_row_cannot_make_a_huge_padded_batch(python):
    script = """
        cap_memory(150)
        for values in (np.zeros(10**6, np.int64), sf.Strings(b"", np.zeros(10**6 + 1, np.int64))):
            rows = sf.Ragged(values, [0] + [10**6] * 4000)
            print(outcome(lambda: list(sf.from_slices(rows).padded_batch(4000))))
            print(outcome(lambda: rows.pad(2**62)))
            print(outcome(lambda: rows.pad(multiple=2**62)))
            print(outcome(sf.Ragged(rows, [0, 4000]).pad))
            print(rows.pad(max_length=3).shape)
    """
    for lines in np.reshape(python(script), (2, 5)):
        assert all(line.startswith("LimitError") and "padded_bytes" in line for line in lines[:4])
        assert lines[4] == "(4000, 3)"


def test_deep_and_endless_nesting_is_refused(python):
    script = """
        cap_memory(150)
        loop, table, deep, deep_table = [], {}, [1], {"x": [1]}
        loop.append(loop)
        table["x"] = table
        for _ in range(100_000):
            deep, deep_table = [deep], {"x": deep_table}
        for value in (loop, table, deep, deep_table):
            print(outcome(lambda: sf.from_slices(value)))
            print(outcome(lambda: list(sf.from_generator(lambda: [value]).batch(1))))
            print(outcome(lambda: sf.write("file", iter([{"x": value}]))))
        print(outcome(lambda: sf.Ragged.from_list(deep)))
    """
    lines = python(script)
    assert len(lines) == 13
    assert [line for line in lines if not line.startswith(("LimitError", "SchemaError"))] == []


def test_deeply_nested_groups_in_a_record_are_refused(tmp_path):
    sf.write(tmp_path / "file", [b"\x1b" * 10**6 + b"\x1c" * 10**6])
    with pytest.raises(sf.SchemaError, match="not an Example"):
        list(sf.read(tmp_path / "file", {"x": sf.Seq("int64")}))


def test_many_features_and_many_empty_records_do_not_multiply(python, tmp_path):
    wide = field(1, b"".join(field(1, field(1, b"%d" % key)) for key in range(2000)))
    (tmp_path / "file").write_bytes(gzip.compress(framed([wide]) + framed([b""]) * 30_000))
    script = """
        cap_memory(150)
        print(sum(len(batch["0"]) for batch in sf.read("file").batch(500).take(4)))
    """
    assert python(script) == ["2000"]


@pytest.mark.parametrize(
    ("limit", "needed", "use"),
    [
        ("record_bytes", 100, lambda path: sf.read_records(sf.write(path, [bytes(100)]))),
        ("padded_bytes", 32, lambda _: sf.from_slices([[1], [2, 3]]).padded_batch(2)),
        ("inferred_features", 2, lambda path: sf.read(sf.write(path, [{"a": 1, "b": 2}]))),
        ("nesting", 2, lambda _: sf.from_generator(lambda: [{"a": {"b": {"c": 1}}}])),
    ],
)
def test_each_limit_is_exact_adjustable_and_named(tmp_path, monkeypatch, limit, needed, use):
    monkeypatch.setattr(sf.limits, limit, needed)
    assert len(list(use(tmp_path / "file"))) == 1
    monkeypatch.setattr(sf.limits, limit, needed - 1)
    with pytest.raises(sf.LimitError, match=f"seqfeed.limits.{limit} = {needed - 1}"):
        list(use(tmp_path / "file"))


@pytest.mark.filterwarnings("ignore::seqfeed.DataWarning")
def test_overlapping_gzip_members_are_skipped_in_linear_time(tmp_path, monkeypatch):
    # Each of these headers announces a file name that never ends.
    (tmp_path / "file").write_bytes(b"\x1f\x8b\x08\x08" * 5000)
    attempts, inflate = [], compression.Member.inflate
    monkeypatch.setattr("seqfeed.records.unpacking._SPARE_BYTES", 100_000)
    monkeypatch.setattr(compression.Member, "inflate", lambda m: attempts.append(m) or inflate(m))
    assert list(sf.read_records(tmp_path / "file", on_damage="skip")) == []
    assert len(attempts) < 2 * 10  # Damage is read a second time.
