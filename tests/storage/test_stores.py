"""Web servers and the Hub on loopback, and fakes that behave as gcsfs and adlfs do."""

import json
import re
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import fsspec
import pytest
from flaky_store import FlakyFileSystem
from support import flip, framed, until_error

import seqfeed as sf
from seqfeed.storage import object_store

FIRST_PAUSE = object_store.FIRST_PAUSE_SECONDS
OLD, NEW = ([age * 1008] * 400 for age in (b"o", b"n"))
OLD_FILE, NEW_FILE = (framed(records[:1]) * 400 for records in (OLD, NEW))


@pytest.fixture
def pauses(monkeypatch):
    """The pauses between attempts, at their real lengths but without waiting."""
    taken = []
    monkeypatch.setattr(object_store, "FIRST_PAUSE_SECONDS", FIRST_PAUSE)
    monkeypatch.setattr(object_store, "_wait", lambda seconds, _: taken.append(seconds))
    return taken


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.log.append((self.command, unquote(self.path.partition("?")[0])))
        status, headers, body = self.server.answer(self)
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_HEAD = do_POST = do_GET

    def part_of(self, data, **headers):
        if not (span := re.match(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))):
            return 200, headers, data
        first, last = int(span[1]), min(int(span[2]), len(data) - 1)
        headers["Content-Range"] = f"bytes {first}-{last}/{len(data)}"
        return (206, headers, data[first : last + 1]) if first <= last else (416, {}, b"")


@pytest.fixture
def server(monkeypatch, small_ranges):
    pytest.importorskip("aiohttp")
    for name in "NO_PROXY", "no_proxy":
        monkeypatch.setenv(name, "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.log = f"http://127.0.0.1:{server.server_port}", []
        server.answer = lambda request: request.part_of(OLD_FILE)
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.slow
@pytest.mark.parametrize("header", ["ETag", "Last-Modified"])
@pytest.mark.parametrize("new", [NEW_FILE, NEW_FILE[:2048]])
def test_each_response_of_a_web_server_must_be_of_the_version_that_was_found(server, header, new):
    def answer(request):
        is_new = len(server.log) > 4
        return request.part_of(new if is_new else OLD_FILE, **{header: formatdate(is_new)})

    server.answer = answer
    seen, error = until_error(sf.read_records(f"{server.url}/a"), sf.DamageError)
    assert set(seen) <= set(OLD)
    assert "was replaced" in str(error)
    assert [method for method, _ in server.log].count("HEAD") == 1


@pytest.mark.slow
def test_a_server_that_ignores_ranges_sends_a_file_once(server):
    server.answer = lambda _: (200, {}, OLD_FILE)
    dataset = sf.read_records(f"{server.url}/a")
    assert list(dataset) == list(dataset.shuffle(9, seed=0, chunks=True)) == OLD
    assert server.log == [("HEAD", "/a"), ("GET", "/a")]
    server.answer = lambda _: (200, {}, NEW_FILE)
    assert list(sf.read_records(f"{server.url}/a")) == NEW


@pytest.mark.slow
def test_a_spoilt_download_is_made_again(server):
    server.answer = lambda _: (200, {}, OLD_FILE if server.log[2:] else flip(OLD_FILE, 99_999))
    assert list(sf.read_records(f"{server.url}/a")) == OLD


@pytest.mark.slow
@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_obeyed(server, pauses, as_date):
    asked = formatdate(time.time() + 200, usegmt=True) if as_date else 200
    busy = 429, {"Retry-After": asked}, b""
    server.answer = lambda request: request.part_of(OLD_FILE) if pauses else busy
    assert list(sf.read_records(f"{server.url}/a")) == OLD
    assert pauses == [pytest.approx(200, abs=30)]
    server.answer = lambda _: (503, {"Retry-After": 86400}, b"")
    with pytest.raises(OSError, match="asks to wait 86400 seconds"):
        sf.read_records(f"{server.url}/a")


@pytest.mark.slow
def test_a_glob_follows_the_links_of_index_pages(server):
    def answer(request):
        links = {"/d": ["../", "?C=N", "k=1/", "k=2/"], "/d/k=1": ["a"], "/d/k=2": ["a", "a.crc"]}
        if (path := request.path.rstrip("/")) in links:
            page = "".join(f'<a href="{link}">x</a>' for link in links[path])
            return 200, {"Content-Type": "text/html"}, page.encode()
        return request.part_of(OLD_FILE) if path.endswith("/a") else (404, {}, b"")

    server.answer = answer
    dataset = sf.read_records(f"{server.url}/d/*")
    assert list(dataset) == OLD * 2
    server.answer = lambda request: request.part_of(NEW_FILE[:2048])
    with pytest.raises(sf.DamageError, match="was replaced"):
        list(dataset)


@pytest.mark.slow
@pytest.mark.parametrize("pattern", ["a/b/d", "a/b/*/*", "a/b@main/d/x", "a/b@refs/pr/1/d"])
def test_the_hub_is_read_at_one_commit_without_more_listings(server, pattern, cache_folder):
    pytest.importorskip("huggingface_hub")
    fsspec.get_filesystem_class("hf").clear_instance_cache()
    contents, head = {"0" * 40: OLD_FILE, "1" * 40: NEW_FILE}, "0" * 40

    def answer(request):
        path = unquote(request.path.partition("?")[0])
        commit = next((each for each in contents if each in path), head)
        if "/resolve/" in path:
            return request.part_of(contents[commit])
        entries = [{"type": "file", "path": "d/x", "oid": commit, "size": len(OLD_FILE)}]
        if "/tree/" in path and not path.endswith("/d"):
            entries = [{"type": "directory", "path": "d", "oid": commit}]
        if "/paths-info/" in path and b"2A" in request.rfile.read(
            int(request.headers["Content-Length"])
        ):
            entries = []  # No file is named by a star.
        reply = entries if re.search("/tree/|/paths-info/", path) else {"id": "a/b", "sha": commit}
        return 200, {"Content-Type": "application/json"}, json.dumps(reply).encode()

    server.answer, options = answer, {"endpoint": server.url, "token": False}
    dataset = sf.read_records(f"hf://datasets/{pattern}", storage_options=options)
    head = "1" * 40
    server.log.clear()
    assert list(dataset) == list(dataset.shuffle(seed=0)) == OLD
    assert {path for _, path in server.log} == {f"/datasets/a/b/resolve/{'0' * 40}/d/x"}
    later = sf.read_records(f"hf://datasets/{pattern}", storage_options=options)
    assert list(later.shuffle(seed=0)) == NEW
    assert len(list(cache_folder.glob("*.index"))) == 1


def test_retries_outlast_an_outage_of_a_minute(store, pauses):
    def outage(*_):
        if sum(pauses) < 70:
            raise ConnectionRefusedError

    store.objects["b/a"] = OLD_FILE
    dataset, store.fault = sf.read_records("flaky://b/a"), outage
    assert list(dataset) == OLD


def test_an_address_that_never_answered_is_given_up_within_seconds(store, pauses):
    def nobody(*_):
        raise ConnectionRefusedError

    store.fault = nobody
    with pytest.raises(OSError, match="failed 5 times"):
        sf.read_records("flaky://b/a")
    assert sum(pauses) < 2


def test_a_bad_reading_of_an_indexed_object_is_repeated(store, monkeypatch):
    store.objects["b/a"], read, spoilt = OLD_FILE, store.cat_file, [True]
    indexed = sf.read_records("flaky://b/a").indexed()

    def spoiling(*arguments, **options):
        data = read(*arguments, **options)
        return flip(data, 20) if spoilt and spoilt.pop() else data

    monkeypatch.setattr(store, "cat_file", spoiling)
    assert (indexed[7], spoilt) == (OLD[7], [])


def with_attributes(**attributes):
    return type("HttpError", (Exception,), attributes)()


@pytest.mark.parametrize(
    ("error", "kind", "attempts"),
    [
        (OSError("Forbidden: b/a\nno storage.objects.get access"), PermissionError, 1),  # gcsfs
        (ValueError("Bucket is requester pays."), OSError, 1),
        (with_attributes(code=401), PermissionError, 1),
        (with_attributes(code=503), OSError, object_store.ATTEMPTS),
        (with_attributes(status_code=403), PermissionError, 1),  # Azure
        (with_attributes(status_code=429), OSError, object_store.ATTEMPTS),
    ],
)
def test_refusals_of_gcs_and_azure_are_not_retried(store, error, kind, attempts):
    def fault(operation, *_):
        if operation == "get":
            raise error

    store.objects["b/a"], store.fault = OLD_FILE, fault
    with pytest.raises(kind, match="flaky://b/a"):
        list(sf.read_records("flaky://b/a"))
    assert len(store.requests("get")) == attempts


def test_a_gcs_object_is_the_same_while_its_generation_is(store, monkeypatch):
    store.objects["b/a"], store.tags, entry = OLD_FILE, False, store._entry
    told = {"generation": "1", "etag": "A", "updated": "monday"}
    monkeypatch.setattr(store, "_entry", lambda *arguments: entry(*arguments) | told)
    dataset = sf.read_records("flaky://b")
    told.update(etag="B", updated="tuesday")  # Its metadata was edited.
    assert list(dataset) == OLD
    told.update(generation="2")
    with pytest.raises(sf.DamageError, match="was replaced"):
        list(dataset)


class LikeAzure(FlakyFileSystem):
    """It answers `info` from a kept listing, and forgets only the very path that it is told."""

    protocol = "likeazure"

    def ls(self, path, detail=True, **_):
        self.dircache[path] = super().ls(path)
        return self.dircache[path]

    def info(self, path, **_):
        kept = [each for each in self.dircache.get(self._parent(path), []) if each["name"] == path]
        return kept[0] if kept else super().info(path)

    def invalidate_cache(self, path=None):
        self.dircache.pop(path, None) if path else self.dircache.clear()


def test_a_kept_listing_of_the_folder_does_not_hide_a_new_version():
    fsspec.register_implementation("likeazure", LikeAzure, clobber=True)
    LikeAzure.reset()
    LikeAzure.objects["b/a"] = OLD_FILE
    dataset = sf.read_records("likeazure://b")
    fsspec.filesystem("likeazure").ls("b")  # As any other code in the process may.
    LikeAzure.objects["b/a"] = NEW_FILE
    with pytest.raises(sf.DamageError, match="was replaced"):
        list(dataset)
