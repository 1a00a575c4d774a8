"""Wherever a file is cut and whichever bit is flipped: the right records, or a DamageError."""

import gzip
import itertools
import zlib

import pytest
from support import framed

import seqfeed as sf

pytestmark = pytest.mark.filterwarnings("ignore::seqfeed.DataWarning")

RECORDS = [b"first", b"", b"the third"]
FRAMES = [framed([record]) for record in RECORDS]


def written(folder, compression, monkeypatch):
    monkeypatch.setattr("seqfeed.records.gzip_members.MEMBER_BYTES", 30)
    sf.write(folder / "whole", RECORDS, compression=compression)
    return (folder / "whole").read_bytes()


@pytest.fixture(params=["plain", "our gzip", "our zlib", "gzip", "gzip members", "zlib"])
def sample(request, tmp_path, monkeypatch):
    """A file's bytes, and each size at which its format may end, with the records up to there."""
    monkeypatch.setenv("SEQFEED_THREADS", "1")
    monkeypatch.setattr("os.fsync", lambda _: None)
    whole = b"".join(FRAMES)
    parts = {
        "plain": lambda: FRAMES,
        "our gzip": lambda: [written(tmp_path, "gzip", monkeypatch)],
        "our zlib": lambda: [written(tmp_path, "zlib", monkeypatch)],
        "gzip": lambda: [gzip.compress(whole, mtime=0)],
        "gzip members": lambda: [gzip.compress(frame, mtime=0) for frame in FRAMES],
        "zlib": lambda: [zlib.compress(whole)],
    }[request.param]()
    sizes = itertools.accumulate(map(len, parts[:-1]), initial=0)
    return b"".join(parts), {size: RECORDS[:count] for count, size in enumerate(sizes)}


def drain(make):
    records = []
    try:
        records.extend(make())
    except sf.DamageError as error:
        return records, error
    return records, None


def check(path, data, expected):
    """Read `data` in every way. Unless damage is reported, the records must be `expected`."""
    path.write_bytes(data)
    strict, lenient = sf.read_records(path), sf.read_records(path, on_damage="skip")

    records, error = drain(lambda: strict)
    assert records == (RECORDS[: len(records)] if error else expected)
    assert not error or (error.path, error.record) == (str(path), len(records))

    passed = iter(lenient)
    kept, skipped = list(passed), passed.report()["skipped"]
    assert kept == [record for record in RECORDS if record in kept]
    assert kept[: len(records)] == records
    assert skipped if error else (kept, skipped) == (expected, [])

    assert drain(strict.indexed)[0] == ([] if error else expected)
    indexed = lenient.indexed()
    passed = iter(indexed)
    assert (list(passed), passed.report()["skipped"]) == (kept, skipped)
    assert [indexed[i] for i in range(len(indexed))] == kept


def test_a_cut_at_any_byte_is_reported_unless_a_file_may_end_there(sample, tmp_path):
    data, ends = sample
    for size in range(len(data)):
        check(tmp_path / f"cut-{size}", data[:size], ends.get(size))


@pytest.mark.parametrize("turns", [[0], pytest.param(range(1, 8), marks=pytest.mark.slow)])
def test_a_flipped_bit_is_reported_or_changes_no_record(sample, tmp_path, turns):
    data, _ = sample
    for turn, place in itertools.product(turns, range(len(data))):
        harmed = bytearray(data)
        harmed[place] ^= 1 << (place + turn) % 8
        check(tmp_path / f"flip-{place}-{turn}", harmed, RECORDS)


def test_a_record_that_corrupt_deflate_data_repeats_is_not_delivered_again(tmp_path):
    member = gzip.compress(FRAMES[0] + b"noise" + FRAMES[0], mtime=0)
    (tmp_path / "a").write_bytes(member[:-8] + bytes(8) + gzip.compress(FRAMES[2]))
    assert list(sf.read_records(tmp_path / "a", on_damage="skip")) == [b"first", b"the third"]
    (tmp_path / "a").write_bytes(member)  # Intact, so the record really is there twice.
    assert list(sf.read_records(tmp_path / "a", on_damage="skip")) == [b"first", b"first"]
