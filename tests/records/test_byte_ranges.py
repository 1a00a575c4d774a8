"""Dividing a file by ranges, which needs no cluster."""

import random
from pathlib import Path

import pytest

import seqfeed as sf
from seqfeed import _kernel
from seqfeed.arrays.blocks import Items, Records
from seqfeed.records import byte_ranges
from seqfeed.storage.files import File


def framed(payloads):
    records = Records.of(Items(payloads))
    return _kernel.write_frames(records.data, records.starts, records.ends)[0].tobytes()


def divided(path, count):
    parts = [byte_ranges.ByteRange(File.at(path), number, count).read() for number in range(count)]
    return [part.elements() for part in parts]


@pytest.mark.parametrize("count", [1, 2, 7, 100])
def test_ranges_hold_every_record_once_and_need_no_index(tmp_path, cache_folder, count):
    payloads = [b"%d" % n * (n % 50) for n in range(5000)] + [b"big" * 100_000, b"", b"end"]
    [path] = sf.write(tmp_path / "a", payloads)
    parts = divided(path, count)
    assert [payload for part in parts for payload in part] == payloads
    assert sum(map(bool, parts)) > count // 2
    assert not list(cache_folder.iterdir())


def test_payloads_that_are_files_of_frames_do_not_mislead(tmp_path):
    payloads = [framed([b"inner %d" % n * 20] * (100, 1000)[n % 2]) for n in range(24)]
    [path] = sf.write(tmp_path / "a", payloads)
    for count in (2, 3, 5, 7):
        assert [payload for part in divided(path, count) for payload in part] == payloads


def test_a_range_that_lies_wholly_in_such_a_payload_is_an_error(tmp_path):
    [path] = sf.write(tmp_path / "a", [b"first", framed([b"inner" * 20] * 10_000), b"last"])
    with pytest.raises(sf.DataError, match=r"\(byte 21\).*split_bytes=None"):
        divided(path, 4)


def test_damage_is_reported_with_its_record_wherever_the_cuts_fall(tmp_path):
    [path] = sf.write(tmp_path / "a", [b"x" * 84] * 40)
    whole = Path(path).read_bytes()
    for at in range(0, 4000, 97):
        Path(path).write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        with pytest.raises(sf.DamageError) as caught:
            divided(path, 4)
        assert caught.value.record == at // 100
    Path(path).write_bytes(whole[:-1])
    with pytest.raises(sf.DamageError, match=r"record 39.*cut"):
        divided(path, 4)


def tricky_payload(draw, depth):
    if not depth or draw.random() < 0.5:
        return draw.randbytes(draw.randrange(40))
    inner = framed([tricky_payload(draw, depth - 1) for _ in range(draw.randrange(1, 6))])
    return inner[: len(inner) - draw.choice([0, 0, 4, 9])]  # Some frames reach beyond the payload.


def test_any_payloads_come_exactly_once_or_the_division_is_refused(tmp_path, monkeypatch):
    draw, refused = random.Random(0), 0
    for number in range(400):
        payloads = [tricky_payload(draw, 2) for _ in range(draw.randrange(1, 16))]
        monkeypatch.setattr(byte_ranges, "EVIDENCE_BYTES", draw.randrange(16, 200))
        (tmp_path / str(number)).write_bytes(framed(payloads))
        try:
            parts = divided(tmp_path / str(number), draw.randrange(1, 9))
        except sf.DataError as error:
            assert "split_bytes=None" in str(error)
            refused += 1
        else:
            assert [payload for part in parts for payload in part] == payloads
    assert 0 < refused < 100
