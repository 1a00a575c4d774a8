import gzip
import os
import random
import zlib

import pytest
from support import crc32c, flip, framed, header, resumed, until_error, values

import seqfeed as sf
from seqfeed import _kernel

PAYLOADS = [b"first", b"", b"a\0\0", b"fourth" * 9]
PACKERS = {"plain": bytes, "gzip": gzip.compress, "zlib": zlib.compress}


def saved(tmp_path, data, name="data.tfrecord"):
    (tmp_path / name).write_bytes(data)
    return str(tmp_path / name)


def skipping(files, **options):
    iterator = iter(sf.read_records(files, on_damage="skip", **options))
    with pytest.warns(sf.DataWarning, match="Skipped bytes"):
        records = list(iterator)
    return records, [(each["start"], each["end"]) for each in iterator.report()["skipped"]]


def test_both_checksum_routines_equal_the_definition_also_in_two_parts():
    for size in [*range(20), *range(190, 210), *range(766, 780), 1000, 5000]:
        data = random.Random(size).randbytes(size)
        assert _kernel.crc32c(data) == _kernel.crc32c_portable(data) == crc32c(data)
        assert _kernel.crc32c(data[3:], _kernel.crc32c(data[:3])) == crc32c(data)


def test_compression_is_detected_file_by_file_whatever_the_name(tmp_path):
    for name, pack in PACKERS.items():
        saved(tmp_path, pack(framed(PAYLOADS)), f"{name}.gz")
    saved(tmp_path, b"", "empty")
    assert list(sf.read_records(tmp_path)) == PAYLOADS * 3


@pytest.mark.parametrize("length", [0x8B1F, 0x088B1F, 0x9C78, 0x0178])
def test_a_first_length_that_looks_like_a_compression_header(tmp_path, length):
    [path] = sf.write(tmp_path / "a", [bytes(length), b"next"])
    assert list(map(len, sf.read_records(path))) == [length, 4]


def test_joined_members_are_read_to_the_end_wherever_they_divide(tmp_path):
    data = framed(PAYLOADS)
    joined = gzip.compress(data[:7]) + gzip.compress(b"") + gzip.compress(data[7:]) + bytes(5)
    assert list(sf.read_records(saved(tmp_path, joined))) == PAYLOADS
    sf.write(tmp_path / "own.gz", PAYLOADS)
    own = (tmp_path / "own.gz").read_bytes()
    assert list(sf.read_records(saved(tmp_path, own + gzip.compress(data) + own))) == PAYLOADS * 3


@pytest.mark.parametrize("pack", PACKERS.values())
def test_records_larger_than_a_read(tmp_path, pack):
    payloads = [b"x", random.Random(0).randbytes(1 << 10) * 1500, b"y"]
    sf.write(tmp_path / "plain", payloads)
    assert (
        list(sf.read_records(saved(tmp_path, pack((tmp_path / "plain").read_bytes())))) == payloads
    )


@pytest.mark.parametrize("pack", PACKERS.values())
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: flip(data, 37 + 2), "length is wrong"),
        (lambda data: flip(data, 37 + 13), "payload is wrong"),
        (lambda data: data[: 37 + 5], "5 bytes into a record's header"),
        (lambda data: data[: 37 + 14], "needs 19 bytes, but 14 are left"),
    ],
)
def test_damage_is_named_after_every_good_record(tmp_path, pack, change, cause):
    path = saved(tmp_path, pack(change(framed(PAYLOADS))))
    seen, error = until_error(sf.read_records(path), sf.DamageError)
    assert (seen, error.path, error.record, error.offset) == (PAYLOADS[:2], path, 2, 37)
    assert str(error).startswith(f"{path}, record 2 (byte 37): ")
    assert cause in str(error)


@pytest.mark.parametrize("change", [lambda d: d[:-3], lambda d: flip(d, len(d) - 2)])
@pytest.mark.parametrize("pack", [gzip.compress, zlib.compress])
def test_a_bad_trailer_costs_no_record(tmp_path, pack, change):
    payloads = [b"%d" % n for n in range(40_000)]
    sf.write(tmp_path / "plain", payloads)
    path = saved(tmp_path, change(pack((tmp_path / "plain").read_bytes())))
    seen, error = until_error(sf.read_records(path), sf.DamageError)
    assert (seen == payloads, error.record) == (True, 40_000)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"),
        (b"user,item\n1,2\n3,4\n", "it is text"),
        (gzip.compress(b"user,item\n1,2\n3,4\n"), "it is text"),
        (header(1 << 60) + b"rest", "the file is cut"),
    ],
)
def test_other_files_are_recognised(tmp_path, content, cause):
    with pytest.raises(sf.DamageError, match=rf"record 0 \(byte 0\).*{cause}"):
        list(sf.read(saved(tmp_path, content)))


def test_skipping_a_bad_payload_costs_one_record(tmp_path):
    path = saved(tmp_path, flip(flip(framed(PAYLOADS), 13), 37 + 13))
    assert skipping(path) == ([b"", PAYLOADS[3]], [(0, 21), (37, 56)])


def test_skipping_finds_the_next_frame_after_a_bad_length_or_lost_bytes(tmp_path):
    data = framed(PAYLOADS)
    assert skipping(saved(tmp_path, flip(data, 21))) == ([b"first", *PAYLOADS[2:]], [(21, 37)])
    assert skipping(saved(tmp_path, data[:14] + data[16:])) == (PAYLOADS[1:], [(0, 19)])
    assert skipping(saved(tmp_path, data[:21] + header(30) + data[21:])) == (PAYLOADS, [(21, 33)])


def test_skipping_does_not_mistake_a_frame_inside_a_damaged_payload_for_a_record(tmp_path):
    data = framed([b"pad" + framed([b"inner"]), b"next"])
    assert skipping(saved(tmp_path, flip(data, 13)))[0] == [b"next"]


def test_skipping_keeps_all_of_a_cut_file_and_goes_on_to_the_next(tmp_path):
    cut = saved(tmp_path, framed(PAYLOADS)[:-4], "cut")
    assert skipping([cut, saved(tmp_path, framed([b"more"]))]) == (
        [*PAYLOADS[:3], b"more"],
        [(56, 122)],
    )


def test_skipping_goes_on_at_the_next_gzip_member(tmp_path):
    members = [gzip.compress(framed([b"%d" % n] * 50)) for n in range(3)]
    path = saved(tmp_path, members[0] + members[1][:10] + b"\xff" + members[1][11:] + members[2])
    assert skipping(path)[0] == [b"0"] * 50 + [b"2"] * 50


@pytest.mark.filterwarnings("ignore::seqfeed.DataWarning")
def test_too_much_damage_is_an_error(tmp_path):
    path = saved(tmp_path, flip(flip(framed(PAYLOADS), 13), 37 + 13))
    assert len(skipping(path, max_skipped=2)[0]) == 2
    seen, error = until_error(
        sf.read_records(path, on_damage="skip", max_skipped=1), sf.DamageError
    )
    assert (seen, error.offset, "max_skipped=1" in str(error)) == ([b""], 37, True)


def test_files_are_found_by_directory_glob_shard_pattern_and_list(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = sf.write("d[1]/x.tfrecord.gz", [b"0", b"1", b"2"], shards=3)
    assert paths[2] == "d[1]/x-00002-of-00003.tfrecord.gz"
    for name in ("_SUCCESS", ".hidden"):
        saved(tmp_path / "d[1]", b"junk", name)
    forms = [
        "d[1]",
        "*/x-*",
        "d[1]/x@3.tfrecord.gz",
        "d[1]/x.tfrecord.gz@3",
        paths,
        f"file://{tmp_path}/d[1]",
    ]
    datasets = [sf.read_records(form) for form in forms]
    monkeypatch.chdir("/")
    assert [list(dataset) for dataset in datasets] == [[b"0", b"1", b"2"]] * 6
    os.remove(tmp_path / paths[1])
    with pytest.raises(FileNotFoundError, match="1 of the 3 shards"):
        sf.read(tmp_path / "d[1]/x@3.tfrecord.gz")
    for nothing in (tmp_path / "*.none", tmp_path / "absent", []):
        with pytest.raises(FileNotFoundError):
            sf.read(nothing)


@pytest.mark.parametrize(
    "content",
    [
        b"one\n\nt\xc3\xa9",
        b"one\r\n\r\nt\xc3\xa9\r\n",
        b"one\r\rt\xc3\xa9\r",
        "one\n\nté\n".encode("utf-8-sig"),
        "one\r\n\r\nté".encode("utf-16"),
        "one\r\rté".encode("utf-16"),
        gzip.compress(b"one\n\nt\xc3\xa9\n"),
    ],
)
def test_lines_read_alike_however_they_were_saved(tmp_path, content):
    assert values(sf.read_lines(saved(tmp_path, content))) == [b"one", b"", "té".encode()]


def test_a_cut_gzip_text_delivers_no_half_line(tmp_path):
    path = saved(tmp_path, gzip.compress(b"one\ntwo\nthree\n", 0)[:-11])
    seen, error = until_error(sf.read_lines(path), sf.DamageError)
    assert (seen, error.path, error.record) == ([b"one", b"two"], path, 2)


def test_small_files_read_together_as_they_do_alone(tmp_path):
    contents = [[b"%d.%d" % (n, i) for i in range(n % 3)] for n in range(60)]
    for n, payloads in enumerate(contents):
        saved(tmp_path, (gzip.compress if n == 20 else bytes)(framed(payloads)), f"{n:02d}")
    records = [payload for payloads in contents for payload in payloads]
    iterator = iter(sf.read_records(tmp_path))
    for done in range(1, len(records) + 1):
        assert next(iterator) == records[done - 1]
        assert list(resumed(sf.read_records(tmp_path), iterator.state_dict())) == records[done:]
    # Two halves of one frame must not pass for a record.
    whole = framed([b"good", b"halved"])
    path, _ = saved(tmp_path, whole[:30], "40"), saved(tmp_path, whole[30:], "41")
    seen, error = until_error(sf.read_records(tmp_path), sf.DamageError)
    assert (seen, error.path, error.record) == ([*records[:39], b"good"], path, 1)


@pytest.mark.parametrize("read", [sf.read_lines, sf.read_table])
def test_text_readers_recognise_records(tmp_path, read):
    with pytest.raises(sf.DataError, match="is a TFRecord file"):
        list(read(saved(tmp_path, framed(PAYLOADS), "a.csv")))


def test_batches_that_span_reads_hold_the_right_records(tmp_path):
    rows = [{"n": n, "blob": b"%05d" % n * (n % 7 * 3000)} for n in range(120)]
    dataset = sf.read(sf.write(tmp_path / "a", rows))
    for size in (7, 50):
        assert values(dataset.batch(size).skip(1).unbatch()) == rows[size:]
    assert sorted(values(dataset.shuffle(30, seed=0)), key=lambda row: row["n"]) == rows
