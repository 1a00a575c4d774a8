import gzip
import json
import multiprocessing
import pickle
import threading
import traceback

import fsspec
import numpy as np
import pytest

import seqfeed as sf
from seqfeed.records import gzip_members
from seqfeed.storage import object_store, urls


def payloads(count, first=0):
    """Records of exactly 1,024 bytes with their frames, which do not compress."""
    noise = np.random.default_rng(first)
    return [b"%08d" % number + noise.bytes(1000) for number in range(first, first + count)]


def put(store, url, data, **options):
    sf.write(url, data, **options)
    store.log.clear()
    return data


@pytest.fixture(params=["memory", "file", "flaky"])
def folder(request, tmp_path, store):
    yield f"{request.param}://{tmp_path if request.param == 'file' else 'bucket'}"
    fsspec.filesystem("memory").store.clear()


@pytest.mark.parametrize("suffix", ["", ".gz", ".zlib"])
def test_every_way_to_name_files_works_with_urls(folder, suffix):
    rows = [{"id": number, "items": [number] * (number % 3)} for number in range(6)]
    paths = sf.write(f"{folder}/d/a.tfrecord{suffix}", rows, shards=2)
    assert paths == [f"{folder}/d/a-0000{i}-of-00002.tfrecord{suffix}" for i in range(2)]
    for name in (".hidden", ".staging/a", "_SUCCESS"):
        sf.write(f"{folder}/d/{name}", [{"id": 99}])
    names = [f"{folder}/d", f"{folder}/d/", f"{folder}/d/a-*", f"{folder}/**/a*", paths]
    for files in [*names, f"{folder}/d/a@2.tfrecord{suffix}"]:
        assert [row["id"] for row in sf.read(files)] == [0, 2, 4, 1, 3, 5], files
    dataset = sf.read(paths)
    assert dataset.indexed()[4]["id"] == 3
    for shuffled in (dataset.shuffle(seed=1), dataset.shuffle(3, seed=1, chunks=True)):
        assert sorted(row["id"] for row in shuffled) == [0, 1, 2, 3, 4, 5]


def test_text_tables_and_vocabularies_are_read_from_urls(folder, tmp_path):
    parquet = pytest.importorskip("pyarrow.parquet")
    from pyarrow import table

    from seqfeed.storage.files import File
    from seqfeed.storage.publish import publishing

    with publishing(File.at(f"{folder}/t.csv.gz")) as stream:
        stream.write(gzip.compress(b"x,y\n1,a\n2,b\n"))
    with publishing(File.at(f"{folder}/t.parquet")) as stream:
        parquet.write_table(table({"x": [1, 2], "y": ["a", "b"]}), stream)
    assert list(sf.read_lines(f"{folder}/t.csv.gz")) == [b"x,y", b"1,a", b"2,b"]
    for name in ("t.csv.gz", "t.parquet"):
        assert list(sf.read_table(f"{folder}/{name}")) == [{"x": 1, "y": b"a"}, {"x": 2, "y": b"b"}]
    sf.Vocabulary(["a", "b"]).save(f"{folder}/v.json")
    assert sf.Vocabulary.load(f"{folder}/v.json")(["b"]).tolist() == [3]


def test_what_is_missing_is_named_by_its_url(folder):
    sf.write(f"{folder}/a-00000-of-00002", [b""])
    with pytest.raises(FileNotFoundError, match=f"no file matches: '{folder}/b"):
        sf.read(f"{folder}/b*")
    with pytest.raises(FileNotFoundError, match=r"1 of the 2 shards.*a-00001-of-00002"):
        sf.read(f"{folder}/a@2")


def test_a_member_of_an_archive_is_read_through_a_chained_url(tmp_path):
    import zipfile

    [path] = sf.write(tmp_path / "a", [b"one", b"two"])
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.write(path, "inner/a")
    dataset = sf.read_records(f"zip://inner/*::file://{tmp_path}/all.zip")
    assert list(dataset) == [b"one", b"two"]
    assert dataset._stage.files[0].path == f"zip://inner/a::file://{tmp_path}/all.zip"


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_a_small_file_costs_one_read_and_its_size_comes_from_the_listing(store, suffix):
    data = put(store, f"flaky://b/a{suffix}", payloads(40), shards=20)
    dataset = sf.read_records("flaky://b")
    assert len(store.log) == 2
    assert sorted(dataset) == data
    assert len(store.requests("get")) == 20


def test_a_large_file_is_read_once_by_whole_ranges_that_are_fetched_ahead(store, small_ranges):
    data = put(store, "flaky://b/a", payloads(1280))
    third = threading.Event()

    def hold_the_second_until_the_third_is_asked_for(operation, path, start=0, *_):
        if operation == "get" and start == 2 << 16:
            third.set()
        assert operation != "get" or start != 1 << 16 or third.wait(2)

    store.fault = hold_the_second_until_the_third_is_asked_for
    assert list(sf.read_records("flaky://b/a").iterate(threads=1)) == data
    ranges = sorted(request[1:3] for request in store.requests("get"))
    assert ranges == [(i << 16, (i + 1) << 16) for i in range(20)]


def test_the_next_files_are_fetched_while_one_is_awaited(store):
    put(store, "flaky://b/a", payloads(4), shards=4)
    last = threading.Event()

    def hold_the_second_until_the_last_is_asked_for(operation, path, *_):
        if operation == "get" and "-00003-" in path:
            last.set()
        assert operation != "get" or "-00001-" not in path or last.wait(2)

    store.fault = hold_the_second_until_the_last_is_asked_for
    assert len(list(sf.read_records("flaky://b").iterate(threads=1))) == 4
    assert len(store.requests("get")) == 4


def test_a_dropped_connection_is_taken_up_at_its_offset(store):
    data = put(store, "flaky://b/a", payloads(10))
    outcomes = [3000, ConnectionResetError(), 0, 4000, TimeoutError(), None]

    def fault(operation, *_):
        outcome = outcomes.pop(0) if operation == "get" else None
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    store.fault = fault
    assert list(sf.read_records("flaky://b/a")) == data
    assert [request[1] for request in store.requests("get")] == [0, 3000, 3000, 3000, 7000, 7000]


@pytest.mark.parametrize("on_damage", ["raise", "skip"])
def test_retries_end_with_an_error_that_is_never_taken_for_damage(store, small_ranges, on_damage):
    data = put(store, "flaky://b/a", payloads(1280))

    def fault(operation, path, start=0, *_):
        if operation == "get" and start == 10 << 16:
            raise ConnectionResetError("the peer hung up")

    store.fault, seen = fault, []
    with pytest.raises(
        OSError, match=r"bytes 655360 to 720896 failed 12 times.*hung up.*flaky://b/a"
    ):
        seen.extend(sf.read_records("flaky://b/a", on_damage=on_damage))
    assert seen == data[: len(seen)]
    assert sum(request[1] == 10 << 16 for request in store.requests("get")) == object_store.ATTEMPTS


def test_a_listing_is_retried_but_a_refusal_is_not(store):
    put(store, "flaky://b/a", [b"x"])
    failures = [ConnectionError(), None, ConnectionError(), None, PermissionError("no entry")]

    def fault(*_):
        if failure := failures.pop(0):
            raise failure

    store.fault = fault
    dataset = sf.read_records("flaky://b")
    with pytest.raises(PermissionError, match="no entry"):
        list(dataset)
    assert len(store.log) == 5


def test_an_outage_does_not_leave_a_schema_inferred_from_less(store):
    put(store, "flaky://b/a", [{"x": 1}, {"y": 2}], shards=2)
    dataset = sf.read("flaky://b")

    def fault(operation, path, *_):
        if "-00001-" in path:
            raise ConnectionError

    store.fault = fault
    with pytest.raises(OSError, match="failed 12 times"):
        _ = dataset.schema
    store.fault = None
    assert list(dataset.schema) == ["x", "y"]


@pytest.mark.parametrize("count", [1280, 100, 2000])
@pytest.mark.parametrize("chunks", [False, True])
def test_an_object_that_is_replaced_never_mixes_two_versions(store, small_ranges, chunks, count):
    put(store, "flaky://b/new", payloads(count, first=5000))
    old = put(store, "flaky://b/a", payloads(1280))
    dataset = sf.read_records("flaky://b/a", on_damage="skip")
    dataset = dataset.indexed().shuffle(10, seed=0, chunks=True) if chunks else dataset
    store.log.clear()

    def fault(*_):
        if len(store.requests("get")) > 12:
            store.objects["b/a"] = store.objects["b/new"]

    store.fault, seen = fault, []
    with pytest.raises(sf.DamageError, match=r"flaky://b/a.*the object was replaced"):
        seen.extend(dataset)
    assert set(seen) < set(old)


def test_a_replaced_object_is_noticed_by_its_time_where_there_is_no_tag():
    sf.write("memory://times/a", [b"old"])
    dataset = sf.read_records("memory://times")
    assert list(dataset) == [b"old"]
    sf.write("memory://times/a", [b"new"])
    with pytest.raises(sf.DamageError, match="was replaced"):
        list(dataset)
    assert list(sf.read_records("memory://times")) == [b"new"]


@pytest.mark.parametrize("tags", [True, False])
def test_an_index_and_a_copy_are_never_those_of_an_older_object(store, tags):
    store.tags = tags
    for first in (0, 100):
        data = put(store, "flaky://b/a", payloads(20, first))
        assert sorted(sf.read_records("flaky://b/a").shuffle(seed=0)) == data


def test_an_index_costs_one_pass_and_then_no_request(store):
    put(store, "flaky://b/a.gz", payloads(30), shards=3)
    assert len(sf.read_records("flaky://b").indexed()) == 30
    assert len(store.requests("get")) == 3
    store.log.clear()
    assert len(sf.read_records("flaky://b").indexed()) == 30
    assert [request[0] for request in store.log] == ["info", "ls"]


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_a_shuffle_by_chunks_makes_one_read_a_chunk(
    store, small_ranges, monkeypatch, cache_folder, tmp_path, suffix
):
    monkeypatch.setattr(gzip_members, "MEMBER_BYTES", 1 << 14)
    data = put(store, f"flaky://b/a{suffix}", payloads(1280), shards=2)
    dataset = sf.read_records("flaky://b").indexed().shuffle(100, seed=3, chunks=True)
    store.log.clear()
    seen = list(dataset)
    reads = store.requests("get")
    assert len(reads) == 40
    assert sum(end - start for _, start, end, _ in reads) <= sum(map(len, store.objects.values()))
    assert not list(cache_folder.glob("*.unpacked"))
    local = sf.write(tmp_path / f"a{suffix}", data, shards=2)
    assert seen == list(sf.read_records(local).shuffle(100, seed=3, chunks=True)) != data


def test_a_shuffle_by_chunks_reads_another_writers_gzip_once(store, small_ranges):
    data = put(store, "flaky://b/a", payloads(640))
    store.objects["b/a"] = gzip.compress(store.objects["b/a"], 1)
    dataset = sf.read_records("flaky://b").indexed().shuffle(100, seed=3, chunks=True)
    store.log.clear()
    assert sorted(dataset) == data
    assert len(store.requests("get")) == 10


def test_a_full_shuffle_copies_into_the_cache_and_then_asks_for_nothing(store, cache_folder):
    data = put(store, "flaky://b/a", payloads(100), shards=2)
    assert sorted(sf.read_records("flaky://b").shuffle(seed=0)) == data
    copies = {path.read_bytes() for path in cache_folder.glob("*.unpacked")}
    assert copies == set(store.objects.values())
    store.log.clear()
    assert sorted(sf.read_records("flaky://b").shuffle(seed=1)) == data
    assert store.requests("get") == []


def test_a_saved_position_resumes_without_reading_what_came_before(store, small_ranges):
    data = put(store, "flaky://b/a", payloads(1280))
    before = iter(sf.read_records("flaky://b/a"))
    head = [next(before) for _ in range(1000)]
    state = json.loads(json.dumps(before.state_dict()))
    before.close()
    store.objects["elsewhere/a"] = store.objects["b/a"]
    after = iter(sf.read_records("flaky://elsewhere/a"))
    after.load_state_dict(state)
    store.log.clear()
    assert head + list(after) == data
    assert not [start for _, start, *_ in store.requests("get") if 3 << 16 <= start < 15 << 16]


def test_saving_a_position_in_very_many_objects_makes_a_bounded_number_of_reads(store):
    put(store, "flaky://b/one", [b"x"])
    store.objects = {f"b/{number}": store.objects["b/one"] for number in range(1000)}
    assert iter(sf.read_records("flaky://b")).state_dict()["data"]["files"] == 1000
    assert len(store.requests("get")) == 250


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_dataset_survives_pickling_and_forking(store):
    data = put(store, "flaky://b/a", payloads(20), shards=2)
    plain = sf.read_records("flaky://b", storage_options={"flavour": "mint"})
    datasets = [plain, plain.shuffle(seed=0), plain.shuffle(4, seed=0, chunks=True)]
    for dataset in datasets:
        assert sorted(dataset) == sorted(pickle.loads(pickle.dumps(dataset))) == data
    copy = pickle.loads(pickle.dumps(plain))
    assert copy._stage.files[0].filesystem.storage_options == {"flavour": "mint"}

    def child():
        assert [sorted(dataset) for dataset in datasets] == [data] * 3

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join(30)
    assert process.exitcode == 0


def test_no_secret_reaches_an_error_a_state_or_the_cache(store, cache_folder):
    options = {"storage_options": {"client_kwargs": {"secret_key": "hunter-1"}}}
    url = "flaky://ann:hunter-2@b/a"
    put(store, url, payloads(5), **options)
    dataset = sf.read_records(url, **options)
    list(dataset.shuffle(seed=0))
    shown = [repr(dataset), repr(dataset._stage), json.dumps(iter(dataset).state_dict())]
    shown += [f"{path} {path.read_bytes()}" for path in cache_folder.iterdir()]

    with pytest.raises(sf.DataError, match=r"^flaky://b/a"):
        sf.Vocabulary(url, dtype="int64", **options)

    def fault(operation, path, *_):
        raise RuntimeError(f"could not sign {path} with " + "hunter" + "-1")

    store.fault = fault
    for action in (
        lambda: list(dataset),
        lambda: sf.read(url, **options),
        lambda: sf.write(url, [b""], **options),
    ):
        with pytest.raises(OSError, match=r"could not sign .* with \*\*\*.*flaky://b/a") as caught:
            action()
        shown += traceback.format_exception(caught.value)
    assert [text for text in shown if "hunter-" in text] == []


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("s3://bucket/a@8.gz", "s3://bucket/a@8.gz"),
        ("s3://bucket/part-?", "s3://bucket/part-?"),
        ("memory://a@8", "memory://a@8"),
        ("abfs://container@account/a", "abfs://container@account/a"),
        ("https://token@host:80/a@2?X-Amz-Signature=f00d", "https://host:80/a@2"),
        ("zip://a::ftp://ann:p@ss@host/b.zip", "zip://a::ftp://host/b.zip"),
        ("local/a:b@c?d", "local/a:b@c?d"),
    ],
)
def test_only_the_secret_parts_of_a_name_are_hidden(name, shown):
    assert urls.shown(name) == shown
