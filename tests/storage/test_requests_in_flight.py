"""Waiting for a store needs no core, and a rank pays only for its own records."""

import threading

import numpy as np
import pytest

import seqfeed as sf


def payloads(count, size=1008):
    return [b"%08d" % number + bytes(size - 8) for number in range(count)]


def require_three_at_once(store):
    """Make the first three downloads wait for each other."""
    meeting, turns = threading.Barrier(3, timeout=20), iter(range(3))

    def fault(operation, *_):
        if operation == "get" and next(turns, None) is not None:
            meeting.wait()

    store.fault = fault
    return meeting


def test_indexing_and_chunks_keep_requests_in_flight_on_one_thread(store, monkeypatch):
    monkeypatch.setenv("SEQFEED_THREADS", "1")
    records = sf.read_records(sf.write("flaky://b/a", payloads(80), shards=8))
    meeting = require_three_at_once(store)
    indexed = records.indexed()
    assert not meeting.broken
    meeting = require_three_at_once(store)
    assert sorted(indexed.shuffle(10, seed=0, chunks=True)) == payloads(80)
    assert not meeting.broken


@pytest.mark.parametrize(("size", "chunks"), [(1008, False), (128 << 10, True)])
def test_a_rank_fetches_only_its_share_of_indexed_plain_files(store, size, chunks):
    data = payloads(64 if chunks else 2048, size)
    rows = sf.read_records(sf.write("flaky://b/a", data, shards=2)).indexed()
    batches = (rows.shuffle(8, seed=0, chunks=True) if chunks else rows).batch(len(data) // 32)
    whole = [batch.tolist() for batch in batches.iterate(epoch=0)]
    store.log.clear()
    assert [batch.tolist() for batch in batches.distribute(1, 4).iterate(epoch=0)] == whole[1::4]
    fetched = np.sum([end - start for _, start, end, _ in store.requests("get")])
    assert fetched == len(data) * (size + 16) // 4
