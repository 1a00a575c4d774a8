import itertools
import os

import fsspec
import pytest

import seqfeed as sf


def rows_then_failure():
    yield from [b"x" * 100_000] * 30
    raise KeyboardInterrupt


@pytest.mark.parametrize("shards", [1, 3])
@pytest.mark.parametrize("protocol", ["memory", "flaky"])
def test_an_interrupted_write_leaves_the_old_objects_and_nothing_else(store, protocol, shards):
    system, url = fsspec.filesystem(protocol), f"{protocol}://kept-{shards}"
    with pytest.raises(KeyboardInterrupt):
        sf.write(f"{url}/a", rows_then_failure(), shards=shards)
    assert system.find(url) == []
    sf.write(f"{url}/a", [b"old"] * 3, shards=shards)
    with pytest.raises(KeyboardInterrupt):
        sf.write(f"{url}/a", rows_then_failure(), shards=shards)
    assert len(system.find(url)) == shards
    assert list(sf.read_records(url)) == [b"old"] * 3


def test_nothing_is_visible_before_close():
    with sf.Writer("memory://unseen/a") as writer:
        writer.write_columns({"x": list(range(1000))})
        with pytest.raises(FileNotFoundError):
            sf.read("memory://unseen/*")
    assert len(list(sf.read("memory://unseen/*"))) == 1000


@pytest.mark.parametrize("earlier", [False, True])
@pytest.mark.parametrize("shards", [1, 3])
def test_whichever_request_fails_the_shards_are_all_old_or_all_new(store, shards, earlier):
    for doomed in itertools.count():
        store.reset()
        if earlier:
            sf.write("flaky://b/a", [b"old"] * 3, shards=shards)
        before, numbers = dict(store.objects), itertools.count()

        def fault(*_, doomed=doomed, numbers=numbers):
            if next(numbers) == doomed:
                raise NotImplementedError("refused")

        store.fault = fault
        try:
            sf.write("flaky://b/a", [b"new"] * 3, shards=shards)
        except OSError as error:
            assert error.filename.startswith("flaky://b/")
            assert store.objects == before
        else:
            requests, store.fault = next(numbers), None
            assert list(sf.read_records("flaky://b")) == [b"new"] * 3
            if requests <= doomed:
                assert len(store.objects) == shards
                break
    assert doomed >= 4 * shards


def test_an_outage_while_shards_are_published_says_where_the_old_ones_are(store):
    paths = sf.write("flaky://b/a", [b"old"] * 2, shards=2)

    def fault(operation, path):
        if any(name.startswith("b/a") for (name,) in store.requests("copy")):
            raise ConnectionError

    store.log.clear()
    store.fault = fault
    with pytest.raises(OSError, match="could not be undone") as caught:
        sf.write("flaky://b/a", [b"new"] * 2, shards=2)
    store.fault = None
    [note] = caught.value.__notes__
    assert paths[0] in note or paths[1] in note
    old = note.partition("the old file is ")[2].partition(".old")[0] + ".old"
    assert list(sf.read_records(old)) == [b"old"]
    for files in "flaky://b", "flaky://b/a-*", "flaky://b/a@2", paths:
        with pytest.raises(sf.DamageError, match="was killed"):
            sf.read_records(files)
    sf.write("flaky://b/a", [b"new"] * 3, shards=3)
    assert (len(store.objects), list(sf.read_records("flaky://b"))) == (3, [b"new"] * 3)


def test_local_shards_are_put_back_if_one_cannot_be_published(tmp_path, monkeypatch):
    paths = sf.write(tmp_path / "a", [b"old"] * 3, shards=3)
    rename = os.replace

    def fail_for_the_second(source, target):
        if source.endswith(".partial") and "-00001-" in target:
            raise OSError(28, "No space left on device")
        rename(source, target)

    monkeypatch.setattr(os, "replace", fail_for_the_second)
    with pytest.raises(OSError, match="No space"):
        sf.write(tmp_path / "a", [b"new"] * 3, shards=3)
    assert sorted(map(str, tmp_path.iterdir())) == paths
    assert list(sf.read_records(paths)) == [b"old"] * 3
