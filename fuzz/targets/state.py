"""Edited iterator states.

The input chooses a pipeline and a position in it, and edits the state. An edit must be refused with
a StateError. If the checksum is made to hold again, the position may be one that no pass reaches,
and a stage may fail on it; but the pass must end, in little memory, with only real elements.
"""

from itertools import islice
from unittest import mock

import numpy as np
from support import plain

import seqfeed as sf
from seqfeed.pipeline.engine import state as saved

from .editing import edited

COUNT = 24


def pipelines(folder):
    rows = [{"x": list(range(i % 5)), "id": i} for i in range(COUNT)]
    files = sf.read(sf.write(folder / "plain", rows, shards=2))
    packed = sf.read(sf.write(folder / "packed.gz", rows))
    (folder / "lines").write_text("".join(f"{i}\n" for i in range(COUNT)))
    memory = sf.from_slices({"id": np.arange(COUNT)})
    return [
        files,
        packed.skip(2).take(15).shard(2, 1),
        files.shuffle(5).padded_batch(3).unbatch(),
        packed.shuffle(seed=1).batch(2).distribute(1, 3).unbatch(),
        files.shuffle(4, seed=1, chunks=True).filter(lambda row: row["id"] % 3),
        files.take(5).concatenate(packed.take(4)).repeat(2),
        sf.mix([memory, files], [1, 2], seed=0),
        memory.zip(files).map(lambda left, _: left).cache(),
        memory.take(4).interleave(lambda _: memory.take(5).shuffle(3), 2, 2),
        sf.read_lines(folder / "lines").map(lambda line: {"id": int(line)}),
        files.split([0.5, 0.5])[0].batch(4).unbatch(),
        sf.from_generator(lambda: iter(rows)).shuffle(6, seed=2),
    ]


class Target:
    longest = 18

    # Unseeded shuffles must draw the same seeds in every process, or a find could not be replayed.
    @mock.patch("os.urandom", lambda size: bytes(range(size)))
    def __init__(self, folder):
        self._cases = []
        for dataset in pipelines(folder):
            with dataset.iterate(epoch=0) as iterator:
                states = [iterator.state_dict(), *(iterator.state_dict() for _ in iterator)]
            self._cases.append((dataset, states))

    def seeds(self):
        return [
            bytes([number, 3, scope, 2, 0, 4])
            for number in range(len(self._cases))
            for scope in (0, 1, 2)
        ]

    def check(self, data):
        if len(data) < 3:
            return
        dataset, states = self._cases[data[0] % len(self._cases)]
        original, scope, edits = states[data[1] % len(states)], min(data[2], 2), data[3:]
        if scope == 2:
            state = {**original, **edited({"position": original["position"]}, edits)}
        else:
            state = edited(original, edits)
        if scope:
            state["check"] = saved.digest({name: state.get(name) for name in saved.FIELDS})
        with dataset.iterate() as iterator:
            try:
                iterator.load_state_dict(state)
            except sf.StateError:
                assert saved.digest(state) != saved.digest(original)
                return
            assert scope or state == original
            try:
                for row in islice(iterator, 100):
                    assert plain(row)["id"] in range(COUNT), row
                iterator.state_dict()
            except (ValueError, TypeError, LookupError, OverflowError):
                assert saved.digest(state) != saved.digest(original)
