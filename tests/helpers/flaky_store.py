"""An fsspec filesystem in this process, flaky://, that logs its requests and fails on demand."""

import hashlib
import io
import os
import threading

import fsspec


class FlakyFileSystem(fsspec.AbstractFileSystem):
    """Like many real ones, it ignores `autocommit=False` and shows a file as soon as it is opened.

    `fault(operation, path, *details)` is called before each request. It may raise, or for a "get"
    return how many bytes are to be sent.
    """

    protocol = "flaky"
    objects, log, fault, tags = {}, [], None, True

    @classmethod
    def reset(cls):
        cls.objects, cls.log, cls.fault, cls.tags = {}, [], None, True

    @classmethod
    def requests(cls, operation):
        return [request[1:] for request in cls.log if request[0] == operation]

    def __init__(self, **options):
        super().__init__(**options)
        self.process = os.getpid()

    def _request(self, *request):
        if self.process != os.getpid():
            raise SystemExit("a client was used after a fork")
        type(self).log.append(request)
        return type(self).fault and type(self).fault(*request)

    def _entry(self, name):
        data = self.objects[name]
        tag = {"ETag": hashlib.md5(data).hexdigest()} if self.tags else {}
        return {"name": name, "size": len(data), "type": "file", **tag}

    def info(self, path, **_):
        path = self._strip_protocol(path)
        self._request("info", path)
        if path in self.objects:
            return self._entry(path)
        if any(name.startswith(f"{path}/") for name in list(self.objects)):
            return {"name": path, "size": 0, "type": "directory"}
        raise FileNotFoundError(path)

    def ls(self, path, detail=True, **_):
        path = self._strip_protocol(path)
        self._request("ls", path)
        below = [
            name[len(path) + 1 :] for name in list(self.objects) if name.startswith(f"{path}/")
        ]
        names = sorted({f"{path}/{rest.partition('/')[0]}" for rest in below})
        folder = {"size": 0, "type": "directory"}
        entries = [self._entry(n) if n in self.objects else {"name": n, **folder} for n in names]
        return entries if detail else names

    def cat_file(self, path, start=None, end=None, **_):
        most = self._request("get", path, start, end, threading.current_thread().name)
        if path not in self.objects:
            raise FileNotFoundError(path)
        return self.objects[path][start:end][:most]

    def _open(self, path, mode="rb", **_):
        assert mode == "wb"
        self._request("create", path)
        self.objects[path] = b""
        return _Output(self, path)

    def cp_file(self, path1, path2, **_):
        self._request("copy", path2)
        self.objects[path2] = self.objects[path1]

    def rm_file(self, path):
        self._request("remove", path)
        self.objects.pop(path, None)


class _Output(io.RawIOBase):
    def __init__(self, system, path):
        self._system, self._path = system, path

    def write(self, data):
        self._system._request("put", self._path)
        self._system.objects[self._path] += bytes(data)
        return len(data)


fsspec.register_implementation("flaky", FlakyFileSystem, clobber=True)
