"""A real S3-compatible server on loopback, behind a proxy that logs requests and breaks them."""

import contextlib
import http.client
import http.server
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import NamedTuple

KEY, SECRET = "dummy-key", "dummy-secret"

#: Keeps a client from looking for settings or credentials anywhere else.
ENVIRONMENT = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AWS_DEFAULT_REGION": "us-east-1",
    "NO_PROXY": "127.0.0.1",
    "no_proxy": "127.0.0.1",
}


def options_for(port):
    return {"endpoint_url": f"http://127.0.0.1:{port}", "key": KEY, "secret": SECRET}


def _free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


def _command(folder, ports):
    built = Path(__file__).resolve().parents[2] / "build" / "seaweedfs" / "bin"
    weed = shutil.which("weed") or shutil.which("weed", path=built)
    if not weed or os.environ.get("SEQFEED_TEST_S3") == "moto":
        return [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(ports[0])]
    login = {"accessKey": KEY, "secretKey": SECRET}
    user = {"name": "tests", "credentials": [login], "actions": ["Admin", "Read", "List", "Write"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
    names = [
        f"{part}.port{kind}"
        for part in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    return [
        *(weed, "server", "-s3", f"-dir={folder}", f"-s3.config={folder}/s3.json"),
        *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0"),
        *("-master.volumeSizeLimitMB=256", "-volume.max=100", "-volume.minFreeSpace=0"),
        *(f"-{name}={port}" for name, port in zip(names, ports, strict=True)),
    ]


@contextlib.contextmanager
def running_server(folder):
    """Start SeaweedFS, or else moto, with the bucket "tests". Give its port."""
    import s3fs

    ports = _free_ports(8)
    with open(folder / "log", "wb") as log:
        process = subprocess.Popen(_command(folder, ports), cwd=folder, stdout=log, stderr=log)
    try:
        client, deadline = s3fs.S3FileSystem(**options_for(ports[0])), time.monotonic() + 120
        while True:
            try:
                socket.create_connection(("127.0.0.1", ports[0])).close()
                with contextlib.suppress(FileExistsError):
                    client.call_s3("create_bucket", Bucket="tests")
                # For its first 15 seconds SeaweedFS takes one small object and stalls on the next
                # write, until it has made its volumes. No test is to meet that.
                for size in (100_000, 11 << 20):
                    client.pipe_file("tests/ready", bytes(size), chunksize=5 << 20)
                break
            except Exception:
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError((folder / "log").read_text()[-2000:]) from None
                time.sleep(0.3)
        yield ports[0]
    finally:
        process.kill()
        process.wait()
        for port in ports:
            for leftover in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                leftover.unlink(missing_ok=True)


class Request(NamedTuple):
    method: str
    path: str
    range: str | None


class Proxy(http.server.ThreadingHTTPServer):
    """`fault(request)` returns None, ("status", code), ("cut", bytes to send) or ("hang up", 0)."""

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream, self.log, self.fault = upstream, [], None
        # The client's own retries are off, so that ours are what is tested.
        once = {"config_kwargs": {"retries": {"total_max_attempts": 1}}}
        self.options = options_for(self.server_port) | once
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        if not isinstance(sys.exception(), ConnectionError):  # A client may hang up too.
            raise

    def reads(self):
        return [request for request in self.log if request.range]


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers.get("Range"))
        self.server.log.append(request)
        kind, amount = (self.server.fault and self.server.fault(request)) or (None, None)
        if kind == "hang up":
            self.close_connection = True
        elif kind == "status":
            code = "AccessDenied" if amount == 403 else "InternalError"
            text = f"<Error><Code>{code}</Code><Message>injected</Message></Error>".encode()
            self.answer(amount, [("Content-Length", len(text))], text * (self.command != "HEAD"))
        else:
            response, data = self.ask_server(body)
            dropped = ("connection", "transfer-encoding")
            headers = [pair for pair in response.getheaders() if pair[0].lower() not in dropped]
            if response.getheader("Content-Length") is None and response.status != 204:
                headers.append(("Content-Length", len(data)))
            self.answer(response.status, headers, data[:amount])
            if kind == "cut":
                time.sleep(0.2)  # A client that sees the end at once drops what it has buffered.
                self.close_connection = True

    def ask_server(self, body):
        headers = {name: text for name, text in self.headers.items() if name != "Expect"}
        for _ in range(5):  # The only faults are to be those that a test asks for.
            link = http.client.HTTPConnection("127.0.0.1", self.server.upstream)
            with contextlib.closing(link):
                link.request(self.command, self.path, body, headers)
                response = link.getresponse()
                data = response.read()
            if response.status < 500:
                break
        return response, data

    def answer(self, status, headers, data):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward
