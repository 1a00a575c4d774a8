"""Helpers that many tests share. They know the formats on their own, without the kernel."""

import json
import os
import struct
import threading

import numpy as np

import seqfeed as sf


def _table():
    table = []
    for crc in range(256):
        for _ in range(8):
            crc = (crc >> 1) ^ (0x82F63B78 if crc & 1 else 0)
        table.append(crc)
    return table


TABLE = _table()


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = (crc >> 8) ^ TABLE[(crc ^ byte) & 0xFF]
    return crc ^ 0xFFFFFFFF


def masked(data):
    crc = crc32c(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def header(length):
    size = struct.pack("<Q", length)
    return size + masked(size)


def framed(payloads):
    return b"".join(header(len(payload)) + payload + masked(payload) for payload in payloads)


def flip(data, position):
    return data[:position] + bytes([data[position] ^ 1]) + data[position + 1 :]


def varint(number):
    number &= 2**64 - 1
    out = b""
    while number > 0x7F:
        out, number = out + bytes([number & 0x7F | 0x80]), number >> 7
    return out + bytes([number])


def field(number, body):
    return varint(number << 3 | 2) + varint(len(body)) + body


def plain(value):
    """Return an element or a batch as Python values, without padding."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(plain, value))
    if isinstance(value, sf.Ragged | sf.Padded):
        return value.to_list()
    return value.tolist() if isinstance(value, np.ndarray | np.generic | sf.Strings) else value


def values(elements):
    return [plain(element) for element in elements]


def until_error(elements, kind):
    """Return the elements before an error of this kind, which must come, and the error."""
    seen = []
    try:
        for element in elements:
            seen.append(plain(element))
    except kind as error:
        return seen, error
    raise AssertionError(f"no {kind.__name__} after {len(seen)} elements")


def through_json(state):
    return json.loads(json.dumps(state))


def resumed(dataset, state, **options):
    iterator = dataset.iterate(**options)
    iterator.load_state_dict(through_json(state))
    return iterator


def held_resources(folder):
    """Return seqfeed's threads, and this process's open files in a folder."""
    threads = [t.name for t in threading.enumerate() if t.name.startswith("seqfeed")]
    links = [os.path.realpath(f"/dev/fd/{fd}") for fd in os.listdir("/dev/fd")]
    return threads + [link for link in links if link.startswith(str(folder))]


def tiny_blocks(monkeypatch, size):
    """Make every block hold about `size` small records, so that small data has many boundaries."""
    monkeypatch.setattr("seqfeed.storage.compression.PIECE_BYTES", 40 * size)
    monkeypatch.setattr("seqfeed.pipeline.engine.scheduler.JOB_BYTES", 40 * size)
    monkeypatch.setattr("seqfeed.pipeline.stages.file_sources.JOB_BYTES", 40 * size)
    monkeypatch.setattr("seqfeed.pipeline.engine.stage._MOST_REFERENCES", size)
    monkeypatch.setattr("seqfeed.pipeline.engine.scheduler.Pace.MOST", size)
    monkeypatch.setattr("seqfeed.workers.SMALLEST_JOB", 1)
    monkeypatch.setattr("seqfeed.pipeline.stages.file_sources._LANE_BYTES", 40 * size)
    monkeypatch.setattr("seqfeed.pipeline.stages.regroup._WORTH_A_THREAD", 0)
    monkeypatch.setattr("seqfeed.pipeline.engine.reservoir._LITTLE_BYTES", 0)
    monkeypatch.setattr("seqfeed.pipeline.engine.record_heaps._SMALLEST_ELEMENT", 0)
    monkeypatch.setattr("seqfeed.pipeline.engine.record_heaps._SMALLEST_TOTAL", 40 * size)
