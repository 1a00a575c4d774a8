"""s3fs against a real server, with faults injected on the wire."""

import multiprocessing
import os
import pickle
import secrets
import signal
import traceback

import numpy as np
import pytest
import s3_server

import seqfeed as sf
from seqfeed.storage import object_store
from seqfeed.storage import uploads as uploading

pytestmark = pytest.mark.slow

MB = 1 << 20


def payloads(megabytes, seed=0):
    noise = np.random.default_rng(seed)
    return [noise.bytes(4080) for _ in range(megabytes * 256)]


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    pytest.importorskip("s3fs")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in s3_server.ENVIRONMENT.items():
            patch.setenv(name, value)
        with s3_server.running_server(tmp_path_factory.mktemp("s3")) as port:
            yield port


class Bucket:
    """A folder of its own. The test's side goes straight to the server, seqfeed's by the proxy."""

    def __init__(self, port, proxy):
        import s3fs

        self.name = secrets.token_hex(4)
        self.url, self.proxy = f"s3://tests/{self.name}", proxy
        self.direct = s3_server.options_for(port)
        self.client = s3fs.S3FileSystem(**self.direct, use_listings_cache=False)

    def put(self, name, data, **options):
        sf.write(f"{self.url}/{name}", data, storage_options=self.direct, **options)
        return data

    def write(self, name, data, **options):
        return sf.write(f"{self.url}/{name}", data, storage_options=self.proxy.options, **options)

    def read(self, name="", **options):
        return sf.read_records(f"{self.url}/{name}", storage_options=self.proxy.options, **options)

    def objects(self):
        return {
            name.rpartition("/")[2]: self.client.cat_file(name)
            for name in self.client.find(self.url)
        }

    def uploads(self):
        uploads = self.client.list_multipart_uploads("tests")
        return [upload["Key"] for upload in uploads if self.name in upload["Key"]]


@pytest.fixture
def bucket(port, monkeypatch):
    import s3fs

    monkeypatch.setattr(s3fs.S3FileSystem, "retries", 1)
    monkeypatch.setattr(uploading, "PART_BYTES", 5 * MB)
    with s3_server.Proxy(port) as proxy:
        yield Bucket(port, proxy)


@pytest.mark.parametrize("suffix", ["", ".gz", ".zlib"])
def test_what_is_written_is_the_same_as_on_a_disk(bucket, tmp_path, suffix):
    data = payloads(12)
    bucket.write(f"a{suffix}", data, shards=2)
    bucket.write(f"empty{suffix}", [])
    sf.write(tmp_path / f"a{suffix}", data, shards=2)
    sf.write(tmp_path / f"empty{suffix}", [])
    assert bucket.objects() == {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert bucket.uploads() == []
    for name in ("", "*", f"a@2{suffix}"):
        assert list(bucket.read(name)) == data[::2] + data[1::2]


def test_a_glob_lists_by_its_prefix_and_is_never_short_of_a_folder(bucket):
    for day in range(3):
        bucket.put(f"day={day}/part", [b"%d" % day])
    bucket.put("other/part", [b"other"])
    assert list(bucket.read("day=*/pa*")) == list(bucket.read("d*")) == [b"0", b"1", b"2"]
    bucket.proxy.log.clear()
    bucket.read("day=*/*")
    last = len(bucket.proxy.log)
    bucket.proxy.log.clear()
    bucket.proxy.fault = lambda _: len(bucket.proxy.log) >= last and ("status", 403)
    with pytest.raises(PermissionError, match="listing failed"):
        bucket.read("day=*/*")


def test_examples_lines_and_tables_are_read(bucket):
    options = {"storage_options": bucket.proxy.options}
    bucket.put("a [1].tfrecord", [{"x": 1}, {"x": 2}])
    bucket.client.pipe_file(f"{bucket.url}/t.csv", b"x\n1\n2\n")
    assert list(sf.read(f"{bucket.url}/a [1].tfrecord", **options)) == [{"x": 1}, {"x": 2}]
    assert list(sf.read_table(f"{bucket.url}/t.csv", **options)) == [{"x": 1}, {"x": 2}]
    assert list(sf.read_lines(f"{bucket.url}/t.csv", **options)) == [b"x", b"1", b"2"]


def test_a_pass_makes_one_request_a_small_file_and_one_for_each_8_mb(bucket):
    bucket.put("small.gz", payloads(1), shards=12)
    bucket.put("large", payloads(20))
    dataset = bucket.read()
    assert len(bucket.proxy.log) <= 3
    bucket.proxy.log.clear()
    assert sum(1 for _ in dataset) == 21 * 256
    assert len(bucket.proxy.log) == 12 + 3


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_a_shuffle_by_chunks_makes_one_request_a_chunk(bucket, suffix):
    data = bucket.put(f"a{suffix}", payloads(24), shards=2)
    dataset = bucket.read().indexed().shuffle(500, seed=0, chunks=True)
    bucket.proxy.log.clear()
    assert sorted(dataset) == sorted(data)
    assert len(bucket.proxy.log) == 12


def test_a_full_shuffle_is_served_from_the_cache(bucket):
    data = bucket.put("a", payloads(3))
    assert sorted(bucket.read("a").shuffle(seed=0)) == sorted(data)
    bucket.proxy.log.clear()
    assert sorted(bucket.read("a").shuffle(seed=1)) == sorted(data)
    assert [request.method for request in bucket.proxy.log] == ["HEAD"]


def test_a_dropped_connection_is_taken_up_at_its_offset(bucket):
    data = bucket.put("a", payloads(4))
    faults = [("cut", MB), ("hang up", 0), ("status", 503), ("cut", MB), None]
    bucket.proxy.fault = lambda request: request.range and faults.pop(0)
    assert list(bucket.read("a")) == data
    starts = [int(request.range[6:].partition("-")[0]) for request in bucket.proxy.reads()]
    assert starts[0] == 0 < starts[1] == starts[2] == starts[3] <= MB
    assert starts[3] < starts[4] <= 2 * MB


@pytest.mark.parametrize("fault", [("cut", 1000), ("status", 500)])
def test_retries_are_bounded(bucket, fault):
    bucket.put("a", payloads(1))
    bucket.proxy.fault = lambda request: request.range and fault
    with pytest.raises(OSError, match=f"failed 12 times.*{bucket.url}/a"):
        list(bucket.read("a", on_damage="skip"))
    assert len(bucket.proxy.reads()) == object_store.ATTEMPTS


def test_a_refusal_is_reported_at_once_as_what_it_is_and_without_the_secret(bucket):
    bucket.put("a", [b"x"])
    dataset = bucket.read("a")
    bucket.proxy.fault = lambda _: ("status", 403)
    for action in (lambda: list(dataset), bucket.read, lambda: bucket.write("b", [b"x"])):
        bucket.proxy.log.clear()
        with pytest.raises(PermissionError, match=bucket.url) as caught:
            action()
        asked = [(request.method, request.path) for request in bucket.proxy.log]
        assert len(asked) == len(set(asked)) <= 2  # A writer first asks whether it may delete.
        assert s3_server.SECRET not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("megabytes", [4, 1, 6])
def test_an_object_that_is_replaced_between_two_attempts_is_an_error(bucket, megabytes):
    bucket.put("a", payloads(4))

    def fault(request):
        if request.range and len(bucket.proxy.reads()) == 1:
            return "cut", 2 * MB
        if request.range:
            bucket.put("a", payloads(megabytes, seed=1))

    bucket.proxy.fault = fault
    with pytest.raises(sf.DamageError, match="the object was replaced"):
        next(iter(bucket.read("a", on_damage="skip")))


def failing_rows():
    yield from payloads(17, seed=1)
    raise KeyboardInterrupt


@pytest.mark.parametrize("shards", [1, 3])
def test_an_interrupted_write_leaves_no_object_and_no_upload(bucket, shards):
    with pytest.raises(KeyboardInterrupt):
        bucket.write("a", failing_rows(), shards=shards)
    assert sum("partNumber" in request.path for request in bucket.proxy.log) >= shards
    writer = sf.Writer(f"{bucket.url}/b", storage_options=bucket.proxy.options)
    writer.write_columns({"x": payloads(6)})
    assert len(bucket.uploads()) == 1
    writer.abort()
    assert (bucket.objects(), bucket.uploads()) == ({}, [])


@pytest.mark.parametrize("earlier", [False, True])
@pytest.mark.parametrize(
    ("method", "mark"), [("POST", "?uploads"), ("PUT", "partNumber"), ("POST", "uploadId")]
)
def test_a_failure_in_any_step_of_one_shard_publishes_no_shard(bucket, method, mark, earlier):
    if earlier:
        bucket.put("a", [b"old"] * 3, shards=3)
    before = bucket.objects()

    def fault(request):
        if request.method == method and mark in request.path and "/a-00002-" in request.path:
            return "status", 500

    bucket.proxy.fault = fault
    with pytest.raises(OSError, match=r"writing failed.*a-00002-of-00003"):
        bucket.write("a", payloads(1), shards=3)
    assert (bucket.objects(), bucket.uploads()) == (before, [])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_next_write_aborts_a_killed_writers_uploads_and_replaces_the_whole_set(bucket):
    bucket.put("a", [b"old"] * 3, shards=3)

    def child():
        writer = sf.Writer(f"{bucket.url}/a", storage_options=bucket.proxy.options)
        writer.write_columns({"x": payloads(6)})
        os.kill(os.getpid(), signal.SIGKILL)

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)
    with sf.Writer(f"{bucket.url}/ab", storage_options=bucket.proxy.options) as other:
        other.write_columns({"x": payloads(6)})
        assert len(bucket.uploads()) == 2
        bucket.write("a", [b"new"] * 2, shards=2)
    assert sorted(bucket.objects()) == ["a-00000-of-00002", "a-00001-of-00002", "ab"]
    assert bucket.uploads() == []


@pytest.mark.parametrize("refused", ["delete", "list-type"])
def test_a_login_that_may_not_delete_or_list_still_writes(bucket, refused):
    def fault(request):
        if refused in f"{request.method} {request.path}".lower():
            return "status", 403

    bucket.proxy.fault = fault
    bucket.write("a", [b"x"] * 2, shards=2)
    assert sorted(bucket.objects()) == ["a-00000-of-00002", "a-00001-of-00002"]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_dataset_that_was_used_survives_pickling_and_forking(bucket):
    data = bucket.put("a", payloads(1))
    dataset = bucket.read()
    assert list(dataset) == list(pickle.loads(pickle.dumps(dataset))) == data

    def child():
        assert list(dataset) == list(bucket.read()) == data

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == 0
    assert list(dataset) == data


def test_a_signed_url_is_read_and_its_signature_is_never_shown(bucket, cache_folder):
    data = bucket.put("a", payloads(1))
    signer = type(bucket.client)(**bucket.proxy.options)
    url = signer.url(f"{bucket.url}/a")
    signature = url.partition("Signature=")[2].partition("&")[0]
    dataset = sf.read_records(url)
    assert sorted(dataset.shuffle(seed=0)) == sorted(data)
    bucket.proxy.fault = lambda _: ("status", 403)
    with pytest.raises(PermissionError) as caught:
        list(dataset)
    texts = [str(path.read_bytes()) for path in cache_folder.glob("*.index")]
    texts += [*traceback.format_exception(caught.value), repr(dataset._stage)]
    assert [text for text in texts if signature in text] == []
