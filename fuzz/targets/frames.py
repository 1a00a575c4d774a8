"""Reading TFRecord files in each compression: raising, skipping, resumed and through the index.

The input is five bytes of options and then the file, or what is to be compressed into the file.
Where `LEN!` or `SUM!` stands in place of a checksum the right one is put in, so that the fuzzer can
forge lengths and payloads. `|GZ|` starts another gzip member.
"""

import gzip
import re
import struct
import zlib
from unittest import mock

import numpy as np
from support import crc32c, flip, masked, resumed

import seqfeed as sf
from seqfeed import _kernel
from seqfeed.records import gzip_members
from seqfeed.records.signatures import OtherFormat
from seqfeed.storage import cache_folder

PLAIN, ZLIB, GZIP, OWN_GZIP, ANY = range(5)
_MEMBER = re.compile(rb"SF\x1e\0(.{26})....", re.DOTALL)


def repaired(data):
    data = bytearray(data)
    frames = []
    for found in re.finditer(rb"LEN!", bytes(data)):
        if (at := found.start()) >= 8:
            data[at : at + 4] = masked(data[at - 8 : at])
            frames.append((at + 4 + int.from_bytes(data[at - 8 : at], "little"), at + 4))
    for end, start in sorted(frames):  # Frames within payloads come first.
        if data[end : end + 4] == b"SUM!":
            data[end : end + 4] = masked(data[start:end])
    return bytes(data)


def stored(kind, parts):
    if kind == GZIP:
        return b"".join(gzip.compress(part, mtime=0) for part in parts)
    if kind == OWN_GZIP:
        starts = np.cumsum([0, *map(len, parts)]).tolist()
        return b"".join(
            gzip_members.pack(np.frombuffer(part, np.uint8), starts[i], i == len(parts) - 1, 1)
            for i, part in enumerate(parts)
        )
    data = b"".join(parts)
    if kind == ANY:
        return _MEMBER.sub(lambda m: m[0][:-4] + struct.pack("<I", crc32c(m[1])), data)
    return zlib.compress(data) if kind == ZLIB else data


def leading_records(data):
    """Return the records up to the first damage, and whether they are the whole file."""
    records = []
    while len(data) >= 16 and masked(data[:8]) == data[8:12]:
        end = 12 + int.from_bytes(data[:8], "little")
        if data[end : end + 4] != masked(data[12:end]):
            break
        records.append(data[12:end])
        data = data[end + 4 :]
    return records, not data


def draft(payload):
    return struct.pack("<Q", len(payload)) + b"LEN!" + payload + b"SUM!"


class Target:
    longest = 400

    def __init__(self, folder):
        self._path = folder / "fuzzed"

    def seeds(self):
        parts = [draft(b"one") + draft(b""), draft(draft(b"inner") + b"x"), draft(b"last" * 9)]
        whole = list(map(repaired, parts))
        return [
            *(bytes([kind, 7, 0, 0, 0]) + b"|GZ|".join(parts) for kind in range(ANY)),
            *(bytes([kind, 255, 1, 60, 0]) + b"|GZ|".join(parts) for kind in range(ANY)),
            *(bytes([ANY, 30, 0, 0, 0]) + stored(kind, whole) for kind in (ZLIB, GZIP, OWN_GZIP)),
        ]

    def check(self, data):
        if len(data) < 5:
            return
        kind, piece, harm, place = data[0] % 5, data[1] + 8, data[2] % 3, data[3] | data[4] << 8
        parts = list(map(repaired, data[5:].split(b"|GZ|")))[:6]
        file, content = stored(kind, parts), b"".join(parts)
        if harm and file:
            file = flip(file, place % len(file)) if harm == 1 else file[: place % len(file)]
        self._path.unlink(missing_ok=True)  # Some file systems flush a file that is overwritten.
        self._path.write_bytes(file)
        with mock.patch("seqfeed.storage.compression.PIECE_BYTES", piece if kind != ANY else 4096):
            try:
                good, error, kept, skipped = self._read_every_way()
            except OtherFormat as other:  # A file of another kind is never skipped.
                assert other.record == 0 and (
                    kind == ANY or harm or not leading_records(content)[0]
                )
                return
        assert kept[: len(good)] == good and bool(skipped) == bool(error), (good, kept, error)
        assert error or kept == good
        looks_plain = _kernel.find_header(file[:12], 2**64 - 1) == 0 and len(file) >= 12
        if kind == PLAIN and looks_plain:
            assert (good, not error) == leading_records(file)
            lost = sum(damage["end"] - damage["start"] for damage in skipped)
            assert lost + sum(len(record) + 16 for record in kept) == len(file), skipped
        elif kind not in (PLAIN, ANY) and not harm:
            assert (good, not error) == leading_records(content)
        elif kind not in (PLAIN, ANY) and harm == 2:
            assert good == leading_records(content)[0][: len(good)]

    def _read_every_way(self):
        good, error = [], None
        try:
            good.extend(sf.read_records(self._path))
        except sf.DamageError as raised:
            error = raised
            assert error.path == str(self._path) and error.record == len(good), error
        dataset = sf.read_records(self._path, on_damage="skip")
        iterator = dataset.iterate(epoch=0)
        kept = list(iterator)
        if len(kept) > 1:
            with dataset.iterate(epoch=0) as first:
                head = [next(first) for _ in range(len(kept) // 2)]
            assert head + list(resumed(dataset, first.state_dict())) == kept
        if kept:
            indexed = dataset.indexed()
            assert list(indexed) == kept
            with mock.patch("os.fsync"):
                assert indexed[-1] == kept[-1]
            for path in cache_folder.cache_folder().iterdir():
                path.unlink()
        return good, error, kept, iterator.report()["skipped"]
