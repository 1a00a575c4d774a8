"""Writers among others: earlier ones, killed ones, concurrent ones, and their own threads."""

import errno
import fcntl
import os
import subprocess
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import fsspec
import pytest

import seqfeed as sf
from seqfeed.storage import claims, outputs


@pytest.fixture(params=["disk", "memory"])
def folder(request, tmp_path):
    return str(tmp_path) if request.param == "disk" else f"memory://{uuid.uuid4().hex}"


def names(folder):
    system, location = fsspec.core.url_to_fs(folder)
    return sorted(map(os.path.basename, system.find(location)))


def run(script, folder):
    command = [sys.executable, "-c", f"import os, seqfeed as sf\n{script}"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize(("before", "after"), [(4, 2), (1, 2), (2, 1), (2, 2)])
def test_a_write_replaces_the_whole_earlier_set_and_nothing_else(folder, before, after):
    others = sf.write(f"{folder}/a.v2.gz", [], shards=2) + sf.write(f"{folder}/ab.gz", [])
    sf.write(f"{folder}/a.gz", [b"old"] * 4, shards=before)
    paths = sf.write(f"{folder}/a.gz", [b"new"] * 4, shards=after)
    assert names(folder) == sorted(map(os.path.basename, paths + others))
    assert list(sf.read_records(paths)) == [b"new"] * 4


def test_shards_can_be_written_one_by_one(folder):
    for n in range(3):
        sf.write(f"{folder}/a-{n:05d}-of-00003", [b"%d" % n])
    assert list(sf.read_records(folder)) == [b"0", b"1", b"2"]


def test_a_failure_to_remove_the_earlier_set_brings_it_back(tmp_path, monkeypatch):
    paths = sf.write(tmp_path / "a", [b"old"] * 3, shards=3)
    remove = outputs.remove

    def fail_for_the_last(file):
        if file.location == paths[2]:
            raise PermissionError(errno.EACCES, "refused")
        remove(file)

    monkeypatch.setattr(outputs, "remove", fail_for_the_last)
    with pytest.raises(PermissionError):
        sf.write(tmp_path / "a", [b"new"] * 2, shards=2)
    assert sorted(map(str, tmp_path.iterdir())) == paths
    assert list(sf.read_records(tmp_path)) == [b"old"] * 3


@pytest.mark.parametrize("counts", [(3, 3, 3, 3), (1, 2, 3, 4)])
def test_concurrent_writes_are_never_mixed(folder, monkeypatch, counts):
    move, together = outputs.move, threading.Barrier(4, timeout=60)
    monkeypatch.setattr(outputs, "move", lambda *files: (time.sleep(0.005), move(*files)))

    def job(number):
        with sf.Writer(f"{folder}/a", shards=counts[number]) as writer:
            for _ in range(12):
                writer.write(b"%d" % number)
            together.wait()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(job, range(4)))
    records = list(sf.read_records(folder))
    assert records == records[:1] * 12
    assert len(names(folder)) == counts[int(records[0])]


def test_a_writer_that_gets_no_turn_says_whose_it_is(tmp_path, monkeypatch):
    monkeypatch.setattr(claims, "PATIENCE_SECONDS", 0)
    other = claims.WriteClaim(claims.File.at(tmp_path / "a"), whole_set=True)
    with other.turn(), pytest.raises(OSError, match=r"another write.*\.turn"):
        sf.write(tmp_path / "a", [b"x"], shards=2)
    other.release()
    assert os.listdir(tmp_path) == []


NO_LOCKS = "import fcntl; fcntl.flock = lambda *_: os.close(-1)\n"


@pytest.mark.parametrize("locks", [True, False])
def test_a_killed_writers_files_are_removed_and_a_live_ones_are_not(tmp_path, monkeypatch, locks):
    def no_locks(*_):
        raise OSError(errno.ENOSYS, "no locks here")

    if not locks:
        monkeypatch.setattr(fcntl, "flock", no_locks)
    with sf.Writer(tmp_path / "a") as live:
        live.write(b"live")
        before = len(os.listdir(tmp_path))
        script = "w = sf.Writer('a', shards=3); w.write(b'x'); os.kill(os.getpid(), 9)"
        run(("" if locks else NO_LOCKS) + script, tmp_path)
        assert len(os.listdir(tmp_path)) > before
        sf.write(tmp_path / "a", [b"new"], shards=2)
    assert (os.listdir(tmp_path), list(sf.read_records(tmp_path))) == (["a"], [b"live"])


def test_another_machines_files_in_a_store_are_removed_once_they_are_old(monkeypatch):
    folder = f"memory://{uuid.uuid4().hex}"
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr(claims, "_machine", lambda: "0" * 8)
        writer = sf.Writer(f"{folder}/a")
    sf.write(f"{folder}/a", [b"x"])
    assert len(names(folder)) == 3
    monkeypatch.setitem(claims._LONGEST_SECONDS, "lock", -1)
    sf.write(f"{folder}/a", [b"x"])
    assert names(folder) == ["a"]
    writer.abort()


def test_threads_can_share_a_writer(tmp_path):
    def job(first):
        for n in range(first, 8000, 4):
            writer.write({"x": n, "text": b"x" * 600})
        writer.write_columns({"x": [8000 + first], "text": [b""]})

    with sf.Writer(tmp_path / "a.gz", shards=2) as writer, ThreadPoolExecutor(4) as pool:
        list(pool.map(job, range(4)))
    [batch] = sf.read(tmp_path).batch(9000)
    assert sorted(batch["x"]) == list(range(8004))


def test_there_can_be_more_shards_than_open_files(tmp_path):
    script = """import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
sf.write("a", (bytes([n % 100]) * 50_000 for n in range(300)), shards=100)"""
    assert run(script, tmp_path).stderr == ""
    assert list(sf.read_records(tmp_path / "a-00099-of-00100")) == [b"c" * 50_000] * 3


@pytest.mark.parametrize(
    ("name", "data", "shards", "cause"),
    [
        ("a", sf.from_slices({"x": [1]}).repeat().batch(2), 1, "endless"),
        ("a", [b""], 10**9, "limits.shards"),
        ("a@100000.gz", [b""], 1, "limits.shards"),
        ("a.CSV", [b""], 2, "TFRecord bytes, not csv"),
        ("a.jsonl.gz", [b""], 1, "TFRecord bytes, not jsonl"),
        ("a.tfrecord.zst", [b""], 1, "not hold zstd"),
    ],
)
def test_mistaken_writes_are_refused_before_anything_is_made(tmp_path, name, data, shards, cause):
    with pytest.raises(ValueError, match=cause):
        sf.write(tmp_path / "out" / name, data, shards=shards)
    assert os.listdir(tmp_path) == []


UNCLOSED = "def job():\n    global w\n    w = sf.Writer('a')\n    w.write({'n': 1})\n"
IN_A_CHILD = """import multiprocessing
child = multiprocessing.get_context("fork").Process(target=job)
child.start(), child.join()
raise SystemExit(child.exitcode)"""


@pytest.mark.parametrize("ending", ["job()", "job(); del w", IN_A_CHILD])
def test_rows_lost_with_an_unclosed_writer_fail_the_process(tmp_path, ending):
    done = run(f"log = open('log', 'w'); log.write('kept')\n{UNCLOSED}{ending}", tmp_path)
    assert (done.returncode, os.listdir(tmp_path)) == (1, ["log"])
    assert "'a' was not written" in done.stderr
    assert (tmp_path / "log").read_text() == "kept"


def test_writing_the_name_after_all_lets_the_process_succeed(tmp_path):
    assert run(f"{UNCLOSED}job(); job(); w.close()", tmp_path).returncode == 0


@pytest.mark.parametrize("call", ["write", "fsync", "replace"])
def test_a_full_disk_names_the_output(tmp_path, monkeypatch, call):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space") as caught:
        patch.setattr(os, call, full)
        sf.write(tmp_path / "a", [b"x"])
    assert str(caught.value).endswith(f": '{tmp_path}/a'")
    assert os.listdir(tmp_path) == []


def test_a_link_stays_and_its_target_is_replaced(tmp_path):
    [path] = sf.write(tmp_path / "real" / "a", [b"old"])
    (tmp_path / "link").symlink_to(path)
    sf.write(tmp_path / "link", [b"new"])
    assert (list(sf.read_records(path)), (tmp_path / "link").is_symlink()) == ([b"new"], True)
