"""Forged index files, whose checksum holds.

The input chooses a data file, edits the footer of its index, and gives the index's numbers. Nothing
can tell that such an index leaves records out, but it must never lead to a record that is not in
the file, or to any error but DamageError.
"""

import gzip
import zlib
from contextlib import suppress
from unittest import mock

from support import flip, framed

import seqfeed as sf
from seqfeed.records.index import cache_path
from seqfeed.storage.files import File

from .editing import edited, opened, sealed

RECORDS = [b"zero", b"", b"two" * 9, b"three", b"four"]


class Target:
    longest = 160

    def __init__(self, folder):
        whole = framed(RECORDS)
        files = [
            whole,
            flip(flip(whole, 13), 91),
            gzip.compress(whole[:50], mtime=0) + gzip.compress(whole[50:], mtime=0),
            zlib.compress(flip(whole, 60)),
        ]
        self._cases = []
        for number, content in enumerate(files):
            path = folder / f"data-{number}"
            path.write_bytes(content)
            sf.read_records(path, on_damage="skip").indexed()
            index = cache_path(File.at(path))
            self._cases.append((path, index, *opened(index.read_bytes())))

    def seeds(self):
        return [
            bytes([number, edits]) + b"\x03\x00\x04" * edits + body[8:]
            for number, (_, _, body, _) in enumerate(self._cases)
            for edits in range(3)
        ]

    def check(self, data):
        if len(data) < 2:
            return
        path, index, body, footer = self._cases[data[0] % len(self._cases)]
        split = 2 + 3 * (data[1] % 4)
        index.unlink()
        index.write_bytes(sealed(body[:8] + data[split:], edited(footer, data[2:split])))
        dataset = sf.read_records(path, on_damage="skip" if data[0] < 192 else "raise")
        for read in (
            lambda: dataset.indexed(),
            lambda: dataset.shuffle(seed=0),
            lambda: dataset.shuffle(2, seed=0, chunks=True),
        ):
            with suppress(sf.DamageError), mock.patch("os.fsync"):
                for record in read():
                    assert record in RECORDS, record
        for copy in index.parent.glob("*.unpacked"):
            copy.unlink()
