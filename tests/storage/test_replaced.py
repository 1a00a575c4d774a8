"""A dataset stands for its files as they were when it was made."""

import os
import pickle
import shutil

import pytest
from support import flip, framed, until_error

import seqfeed as sf
from seqfeed.storage import compression, local_reader

OLD, NEW = ([b"%s%d" % (age, n) for n in range(6)] for age in (b"old", b"new"))


def replace(path, content):
    """With the same size and time, as a copy that preserves times can have."""
    status, new = os.stat(path), path.with_name(".new")
    new.write_bytes(content)
    while not os.utime(new, ns=(0, status.st_mtime_ns)) and new.stat().st_ctime == status.st_ctime:
        pass
    os.replace(new, path)


@pytest.mark.parametrize(
    "use",
    [
        list,
        lambda ds: list(ds.shuffle(seed=0)),
        lambda ds: list(ds.shuffle(2, seed=0, chunks=True)),
        lambda ds: list(ds.split([0.5, 0.5])[0]),
        lambda ds: iter(ds).state_dict(),
    ],
)
@pytest.mark.parametrize("number", [0, 3])
def test_every_use_notices_a_replaced_file(tmp_path, use, number):
    for name in range(5):
        (tmp_path / str(name)).write_bytes(framed(OLD))
    dataset = sf.read_records(tmp_path, on_damage="skip")
    use(dataset)
    replace(tmp_path / str(number), framed(NEW))
    with pytest.raises(sf.DamageError, match=f"/{number}.* replaced after"):
        use(dataset)


@pytest.mark.parametrize("read", [sf.read_lines, sf.read_table])
def test_text_readers_notice_it_too(tmp_path, read):
    (path := tmp_path / "a.csv").write_bytes(b"x,y\n1,2\n")
    dataset = read(path)
    replace(path, b"y,x\n2,1\n")
    with pytest.raises(sf.DamageError, match="replaced after"):
        list(dataset)


def test_an_index_that_was_loaded_notices_it(tmp_path):
    (path := tmp_path / "a").write_bytes(framed(OLD))
    indexed = sf.read_records(path).indexed()
    replace(path, framed(NEW))
    with pytest.raises(sf.DamageError, match="replaced after"):
        indexed[0]
    assert sf.read_records(path).indexed()[0] == NEW[0]


def test_a_file_that_is_overwritten_while_open_gives_no_new_record(tmp_path, monkeypatch):
    monkeypatch.setattr(compression, "PIECE_BYTES", 1 << 20)
    (path := tmp_path / "a").write_bytes(framed([b"o" * 1008]) * 8192)
    os.utime(path, (1, 1))
    records = sf.read_records(path).iterate(threads=1)
    next(records)
    path.write_bytes(framed([b"n" * 1008]) * 8192)
    assert set(until_error(records, sf.DamageError)[0]) == {b"o" * 1008}


def test_permissions_and_links_do_not_count_as_a_change(tmp_path):
    (path := tmp_path / "a").write_bytes(framed(OLD))
    dataset = sf.read_records(path)
    indexed = dataset.indexed()
    path.chmod(0o400)
    os.link(path, tmp_path / "b")
    assert list(dataset) == list(indexed) == OLD


def test_another_machine_may_read_its_own_copy(tmp_path, monkeypatch):
    (path := tmp_path / "a").write_bytes(framed(OLD))
    sent = pickle.dumps(sf.read_records([path, path]))
    os.replace(shutil.copy(path, tmp_path / "copy"), path)
    monkeypatch.setattr(local_reader, "_HOST", "another")
    assert list(pickle.loads(sent)) == list(pickle.loads(sent).indexed()) == OLD * 2
    path.write_bytes(framed(OLD[1:]))
    with pytest.raises(sf.DamageError, match="replaced after"):
        list(pickle.loads(sent))


@pytest.mark.parametrize("suffix", ["", ".gz"])
@pytest.mark.parametrize("on_damage", ["raise", "skip"])
def test_bytes_that_are_spoilt_on_one_reading_are_read_again(
    tmp_path, monkeypatch, suffix, on_damage
):
    def spoiling(reader, start, count):
        data = read(reader, start, count)
        if start <= position < start + len(data) and spoilt and spoilt.pop():
            data[:] = list(flip(data.tobytes(), position - start))
        return data

    [path], read = sf.write(tmp_path / f"a{suffix}", OLD), local_reader.LocalReader.read
    monkeypatch.setattr(local_reader.LocalReader, "read", spoiling)
    for position in range(0, os.path.getsize(path), 3):  # noqa: B007
        spoilt = [True]
        assert list(sf.read_records(path, on_damage=on_damage).iterate(threads=1)) == OLD
