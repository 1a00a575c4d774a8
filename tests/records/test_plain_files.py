"""What the kernel reads of plain files is what the general path finds there."""

import gzip
import os
import random
import time
import warnings

import pytest
from support import framed

import seqfeed as sf
import seqfeed.tf as tf
from seqfeed.records import framing
from seqfeed.storage.files import File


def trace(dataset, threads, state=None):
    """Return each record with the position after it, and then the error or what was skipped."""
    seen = []
    with dataset.iterate(epoch=0, threads=threads) as records, warnings.catch_warnings():
        warnings.simplefilter("ignore", sf.DataWarning)
        if state:
            records.load_state_dict(state)
        try:
            seen.extend((record, records.state_dict()) for record in records)
        except sf.DataError as error:
            return seen, str(error)
        return seen, records.report()["skipped"]


def slowly(dataset):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(File, "for_kernel", lambda _: None)
        return trace(dataset, 1)


def some_files(folder, chance, harms):
    paths = []
    for number in range(chance.choice([1, 3, 12])):
        sizes = chance.choices([0, 5, 90, 2500], [2, 8, 8, 1], k=chance.choice([0, 1, 4, 40]))
        data = bytearray(framed([chance.randbytes(size) for size in sizes]))
        harm = chance.choice(harms) if len(data) > 100 else None
        if harm == "flip":
            data[chance.randrange(16, len(data))] ^= 1
        elif harm == "cut":
            del data[-chance.randrange(1, 30) :]
        paths.append(folder / f"part{number}")
        paths[-1].write_bytes(gzip.compress(data) if harm == "gzip" else data)
    return paths


@pytest.mark.parametrize("seed", range(40))
def test_records_positions_and_damage_are_those_of_the_general_path(tmp_path, monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr("seqfeed.storage.compression.PIECE_BYTES", chance.choice([1, 900, 60_000]))
    monkeypatch.setattr("seqfeed.records.plain_files._FIRST_FILES", chance.choice([1, 64]))
    paths = some_files(tmp_path, chance, [None, None, None, "gzip", "flip", "cut"])
    for on_damage in ("raise", "skip"):
        dataset = sf.read_records(paths, on_damage=on_damage)
        expected = seen, _ = slowly(dataset)
        assert [trace(dataset, threads) for threads in (1, 2, 9)] == [expected] * 3
        for count in chance.sample(range(len(seen)), min(3, len(seen))):
            assert trace(dataset, 4, seen[count][1])[0] == seen[count + 1 :]


@pytest.mark.parametrize("threads", [1, 2, 9])
def test_whole_plain_files_need_no_other_path(tmp_path, monkeypatch, threads):
    chance = random.Random(0)
    contents = [[b"a"] * 3, [], [chance.randbytes(3 << 20), b"b"], [b"c" * 999] * 5000, [b""]]
    for number, records in enumerate(contents):
        (tmp_path / f"part{number}").write_bytes(framed(records))
    monkeypatch.delattr(framing, "read")
    found = list(sf.read_records(tmp_path).iterate(threads=threads))
    assert found == [record for records in contents for record in records]


def test_an_error_names_its_record_among_many_small_files(tmp_path):
    for number in range(30):
        sf.write(tmp_path / f"part{number:02}", {"id": [1, 2, 300 if number == 17 else 3]})
    with pytest.raises(sf.SchemaError, match=r"part17, record 2 \(byte 62\): 'id' holds 300"):
        list(sf.read(tmp_path, {"id": sf.Fixed("uint8")}).batch(4))


def test_frames_that_gzip_stores_as_they_are_do_not_mislead_a_resume(tmp_path):
    # The frames are stored from byte 16 on, so the second lies where the third does unpacked.
    records = [bytes(40), b"", *(b"%015d" % i for i in range(20))]
    packed = gzip.compress(framed(records), compresslevel=0)
    packed = packed[:3] + b"\x08" + packed[4:10] + b"\0" + packed[10:]  # An empty name.
    (tmp_path / "f").write_bytes(packed)
    dataset = sf.read_records(tmp_path / "f")
    seen, _ = trace(dataset, 1)
    assert packed[seen[1][1]["position"][3] :].startswith(framed([b""]))
    assert [record for record, _ in trace(dataset, 1, seen[1][1])[0]] == records[2:]


def test_a_file_that_is_rewritten_while_tf_reads_it_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr("seqfeed.storage.compression.PIECE_BYTES", 1000)
    monkeypatch.setenv("SEQFEED_THREADS", "1")
    (path := tmp_path / "f").write_bytes(framed([b"old"] * 1000))
    records = tf.data.TFRecordDataset(str(path)).as_numpy_iterator()
    seen = [next(records)]
    path.write_bytes(framed([b"new"] * 1000))
    os.utime(path, ns=(0, 0))
    with pytest.raises(tf.errors.DataLossError, match="replaced"):
        seen.extend(records)
    assert set(seen) == {b"old"}


def test_a_file_that_grows_is_an_error_at_the_record_that_was_reached(tmp_path, monkeypatch):
    monkeypatch.setattr("seqfeed.storage.compression.PIECE_BYTES", 1000)
    (path := tmp_path / "f").write_bytes(framed([b"four"] * 1000))
    records = sf.read_records(path).iterate(threads=1)
    seen = [next(records)]
    path.write_bytes(framed([b"four"] * 1001))
    with pytest.raises(sf.DamageError, match="replaced") as caught:
        seen.extend(records)
    assert (caught.value.record, caught.value.offset) == (len(seen), 20 * len(seen))


@pytest.mark.skipif(not os.path.exists("/proc/self/io"), reason="needs Linux's count of bytes read")
def test_many_threads_read_only_one_long_record_ahead(tmp_path, monkeypatch):
    def bytes_read():
        with open("/proc/self/io") as counts:
            return int(counts.readline().split()[1])

    monkeypatch.setattr("seqfeed.storage.compression.PIECE_BYTES", 1000)
    (tmp_path / "f").write_bytes(framed([bytes(100_000)] * 20))
    with sf.read_records(tmp_path / "f").iterate(threads=30) as records:
        next(records)
        before = bytes_read()
        time.sleep(0.2)
        next(records)
        time.sleep(0.2)
        assert bytes_read() - before < 300_000
