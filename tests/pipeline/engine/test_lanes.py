"""Several files are read at once, and come in their order."""

import gzip
import threading
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import seqfeed as sf
from seqfeed.pipeline.engine.lanes import chained
from seqfeed.pipeline.stages import file_sources
from seqfeed.storage import compression
from seqfeed.workers import THREAD_BYTES, Workers


def test_later_generators_run_while_the_first_does():
    meeting = threading.Barrier(3, timeout=20)

    def items(name):
        yield from [name + "1", name + "2"]
        meeting.wait()
        yield name + "3"

    with closing(Workers(3)) as workers:
        found = list(chained(map(items, "abc"), workers, len))
    assert found == ["a1", "a2", "a3", "b1", "b2", "b3", "c1", "c2", "c3"]


def test_a_lane_stops_when_it_is_full_and_is_closed_with_the_rest():
    made, closed, full = [], [], threading.Event()

    def items(name):
        try:
            while True:
                made.append(name)
                if made.count("b") == made.count("c") == 4:
                    full.set()
                yield name
        finally:
            closed.append(name)

    with closing(Workers(2)) as workers:
        with closing(chained(map(items, "abcd"), workers, lambda _: THREAD_BYTES // 4)) as stream:
            assert [next(stream) for _ in range(50)] == ["a"] * 50
            assert full.wait(20)
        assert (*map(made.count, "bcd"), sorted(closed)) == (4, 4, 0, ["a", "b", "c"])


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setattr(file_sources, "_LANE_BYTES", 1000)
    monkeypatch.setattr(compression, "PIECE_BYTES", 4000)
    paths, noise = [], np.random.default_rng(0)
    for number, count in enumerate([90, 1, 2, 0, 70, 80, 1, 60]):
        path = Path(sf.write(tmp_path / f"{number}", [noise.bytes(100) for _ in range(count)])[0])
        path.write_bytes(gzip.compress(path.read_bytes()) if number % 3 else path.read_bytes())
        paths.append(path)
    return paths


def trace(dataset, threads, state=None):
    iterator, seen = dataset.iterate(threads=threads), []
    if state:
        iterator.load_state_dict(state)
    try:
        for record in iterator:
            seen.append((record, iterator.state_dict()))
    except sf.DamageError as error:
        seen.append(str(error))
    return seen


def test_records_and_positions_do_not_depend_on_the_threads(files):
    whole = trace(sf.read_records(files), 1)
    assert [record for record, _ in whole] == [r for path in files for r in sf.read_records(path)]
    assert trace(sf.read_records(files), 4) == whole
    for count in (30, 90, 92, 130):
        assert trace(sf.read_records(files), 4, whole[count - 1][1]) == whole[count:]


def test_damage_in_a_later_file_comes_in_its_place(files):
    files[5].write_bytes(files[5].read_bytes()[:5000])
    found = trace(sf.read_records(files), 4)
    assert found == trace(sf.read_records(files), 1)
    assert len(found) > 163
    assert "is cut" in found[-1]
