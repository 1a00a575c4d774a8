import gzip
import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import flip, framed, resumed, values

import seqfeed as sf

PAYLOADS = [b"%05d" % n for n in range(200)]
LARGE = [b"%05d" % n * 400 for n in range(3000)]


def kept(folder, suffix):
    return sorted(folder.glob(f"*{suffix}"))


def rot(path, position):
    """Change a bit as a failing disk does: without touching the file's time."""
    status = os.stat(path)
    Path(path).write_bytes(flip(Path(path).read_bytes(), position))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize("name", ["a", "a.gz", "a.zlib"])
def test_an_index_gives_length_and_positions(tmp_path, name):
    paths = sf.write(tmp_path / name, PAYLOADS, shards=2)
    dataset = sf.read_records(paths)
    assert bool(dataset)
    with pytest.raises(TypeError, match=r"\.indexed\(\)"):
        len(dataset)
    indexed = dataset.indexed()
    assert (len(indexed), indexed[1], indexed[100], indexed[-1]) == (
        200,
        b"00002",
        b"00001",
        b"00199",
    )
    assert list(indexed) == list(dataset)
    with pytest.raises(IndexError):
        indexed[200]
    assert sorted(map(str, tmp_path.iterdir())) == paths


def test_an_index_is_built_once_and_again_when_the_file_changes(tmp_path, cache_folder):
    [path] = sf.write(tmp_path / "a", [b"aa", b"b"])
    sf.read_records(path).indexed()
    [index] = cache_folder.iterdir()
    first = index.stat().st_ino
    assert (sf.read_records(path).indexed()[0], index.stat().st_ino) == (b"aa", first)
    status = os.stat(path)
    sf.write(path, [b"a", b"bb"])
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert list(sf.read_records(path).indexed()) == [b"a", b"bb"]


@pytest.mark.parametrize("change", [lambda d: flip(d, 40), lambda d: d[:-1], lambda d: b""])
def test_a_damaged_index_is_rebuilt(tmp_path, cache_folder, change):
    [path] = sf.write(tmp_path / "a", PAYLOADS)
    sf.read_records(path).indexed()
    [index] = cache_folder.iterdir()
    whole = index.read_bytes()
    index.write_bytes(change(whole))
    assert (list(sf.read_records(path).indexed()), index.read_bytes()) == (PAYLOADS, whole)


def test_a_large_index_is_mapped_without_holding_a_descriptor(tmp_path, cache_folder):
    dataset = sf.read_records(sf.write(tmp_path / "a", [b""] * 20_000)).indexed()
    assert not any(
        str(cache_folder) in os.path.realpath(f"/dev/fd/{n}") for n in os.listdir("/dev/fd")
    )
    if sys.platform == "linux":
        assert str(cache_folder) in Path("/proc/self/maps").read_text()
    assert len(dataset) == 20_000


def test_eight_processes_may_want_an_index_and_a_copy_at_once(tmp_path, cache_folder):
    [path] = sf.write(tmp_path / "a.gz", LARGE)
    code = f"import seqfeed as sf; print(len(set(sf.read_records({path!r}).shuffle(seed=0))))"
    jobs = [
        subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) for _ in range(8)
    ]
    assert [job.communicate()[0] for job in jobs] == [b"3000\n"] * 8
    assert sorted(each.suffix for each in cache_folder.iterdir()) == [".index", ".unpacked"]


def test_without_a_usable_cache_the_index_stays_in_memory(tmp_path, monkeypatch):
    [path] = sf.write(tmp_path / "a", PAYLOADS)
    monkeypatch.setenv("SEQFEED_CACHE", f"{path}/below-a-file")
    with pytest.warns(sf.DataWarning, match="SEQFEED_CACHE"):
        assert sf.read_records(path).indexed()[7] == b"00007"


def test_random_access_unpacks_once_and_says_so(tmp_path, cache_folder, caplog):
    [path] = sf.write(tmp_path / "a.gz", PAYLOADS)
    with caplog.at_level(logging.WARNING, "seqfeed"):
        for _ in range(2):
            assert sorted(sf.read_records(path).shuffle(seed=0)) == PAYLOADS
    assert ["unpacking" in message for message in caplog.messages] == [True]
    sf.write(path, PAYLOADS[:9])
    assert sorted(sf.read_records(path).shuffle(seed=0)) == PAYLOADS[:9]
    assert len(kept(cache_folder, ".unpacked")) == 1


def test_a_damaged_or_removed_copy_is_made_again(tmp_path, cache_folder):
    dataset = sf.read_records(sf.write(tmp_path / "a.gz", PAYLOADS)).shuffle(seed=0)
    assert sorted(dataset) == PAYLOADS
    rot(kept(cache_folder, ".unpacked")[0], 1000)
    assert sorted(dataset) == PAYLOADS
    shutil.rmtree(cache_folder)
    assert sorted(dataset) == PAYLOADS


def test_unpacking_checks_for_room_first(tmp_path, cache_folder, monkeypatch):
    dataset = sf.read_records(sf.write(tmp_path / "a.gz", PAYLOADS)).shuffle(seed=0)
    usage = shutil.disk_usage(tmp_path)._replace(free=100)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(OSError, match="chunks=True"):
        list(dataset)
    assert kept(cache_folder, ".unpacked") == []


def test_our_gzip_resumes_and_is_shared_among_ranks_without_a_copy(tmp_path, cache_folder):
    [path] = sf.write(tmp_path / "a.gz", LARGE)
    for dataset in (sf.read_records(path), sf.read_records(path).indexed()):
        iterator = iter(dataset)
        head = [next(iterator) for _ in range(1700)]
        assert head + list(resumed(dataset, iterator.state_dict())) == LARGE
    shares = [list(dataset.batch(100).distribute(rank, 3)) for rank in range(3)]
    assert [r for step in zip(*shares, strict=True) for batch in step for r in batch] == LARGE
    assert kept(cache_folder, ".unpacked") == []


@pytest.mark.parametrize("kind", ["plain", "own", "foreign"])
def test_shuffling_by_chunks_needs_no_copy_and_resumes(tmp_path, cache_folder, monkeypatch, kind):
    monkeypatch.setattr("seqfeed.records.random_access.RUN_BYTES", 100_000)
    monkeypatch.setattr("seqfeed.records.gzip_members.MEMBER_BYTES", 50_000)
    paths = [tmp_path / f"{n:02d}" for n in range(12)]
    for n, path in enumerate(paths):
        sf.write(path, LARGE[250 * n :][:250], compression="gzip" if kind == "own" else "none")
        if kind == "foreign":
            path.write_bytes(gzip.compress(path.read_bytes(), 1))
    dataset = sf.read_records(paths).filter(len).shuffle(10, seed=1, chunks=True)
    order = list(dataset.iterate(epoch=0))
    assert sorted(order) == LARGE
    assert order != list(dataset.iterate(epoch=1))
    assert 7 <= len({int(record[:5]) // 50 for record in order[:200]}) <= 16
    iterator = dataset.iterate(epoch=0)
    head = [next(iterator) for _ in range(1234)]
    assert head + list(resumed(dataset, iterator.state_dict())) == order
    assert kept(cache_folder, ".unpacked") == []


def test_the_index_leaves_out_damage_that_is_skipped_and_raises_it_otherwise(tmp_path):
    (tmp_path / "a").write_bytes(flip(flip(framed(PAYLOADS), 21 * 3 + 13), 21 * 9))
    for _ in range(2):
        with pytest.raises(sf.DamageError, match=r"record 3 \(byte 63\)"):
            sf.read_records(tmp_path).indexed()
        dataset = sf.read_records(tmp_path, on_damage="skip").indexed()
        iterator = iter(dataset.shuffle(seed=0))
        with pytest.warns(sf.DataWarning):
            assert sorted(iterator) == PAYLOADS[:3] + PAYLOADS[4:9] + PAYLOADS[10:]
        assert (len(dataset), [each["start"] for each in iterator.report()["skipped"]]) == (
            198,
            [63, 189],
        )


def test_damage_after_indexing_is_skipped_alone_but_raised_among_ranks(tmp_path):
    [path] = sf.write(tmp_path / "a", PAYLOADS)
    batches = sf.read_records(path, on_damage="skip").indexed().batch(10)
    rot(path, 21 * 15 + 13)
    with pytest.warns(sf.DataWarning, match="record 15"):
        assert [record for batch in batches for record in batch] == PAYLOADS[:15] + PAYLOADS[16:]
    with pytest.raises(sf.DamageError, match="record 15"):
        list(batches.distribute(1, 2))


def test_a_file_that_changes_size_under_a_dataset_is_an_error(tmp_path):
    [path] = sf.write(tmp_path / "a", PAYLOADS)
    dataset = sf.read_records(path).indexed()
    sf.write(path, PAYLOADS * 2)
    with pytest.raises(sf.DamageError, match="has changed"):
        list(dataset)


@pytest.mark.parametrize(
    "stage", [lambda ds: ds.batch(7), lambda ds: ds.repeat(2), lambda ds: ds.zip(ds.skip(3))]
)
def test_chunks_after_other_stages_unpack_no_file_again_and_again(tmp_path, monkeypatch, stage):
    monkeypatch.setattr("seqfeed.records.random_access.RUN_BYTES", 100_000)
    [path] = sf.write(tmp_path / "a", LARGE)
    Path(path).write_bytes(gzip.compress(Path(path).read_bytes(), 1))
    dataset = stage(sf.read_records(path).indexed())
    with dataset._run() as run:
        assert dataset._stage.runs(run)[1].mean() > 0.9
    assert sorted(values(dataset.shuffle(2, seed=0, chunks=True))) == sorted(values(dataset))
