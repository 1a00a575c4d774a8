import numpy as np
import pytest
from support import framed, tiny_blocks

import seqfeed as sf
from seqfeed import _kernel
from seqfeed.arrays import origins
from seqfeed.arrays.blocks import Records
from seqfeed.pipeline.engine import record_heaps, reservoir
from seqfeed.pipeline.stages import shuffle


@pytest.fixture(params=["in blocks", "apart"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(record_heaps, "_SMALLEST_TOTAL", 0)
    monkeypatch.setattr(record_heaps, "_SMALLEST_ELEMENT", 0 if request.param == "apart" else 1e9)


def records(numbers):
    """Each has 1,000 bytes."""
    data, offsets = np.repeat(numbers, 125).view(np.uint8), np.arange(len(numbers) + 1) * 1000
    return Records(data, offsets[:-1], offsets[1:], origins.make(len(numbers), -1, numbers))


def stored(block):
    return sum(len(data) for data, _, _ in getattr(block, "pieces", []))


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("step", [1, 40, 700])
def test_it_acts_as_a_list_and_holds_little_more_than_its_elements(step, monkeypatch):
    monkeypatch.setattr(reservoir, "_LITTLE_BYTES", 0)
    held, rng = reservoir.Reservoir(600), np.random.default_rng(0)
    for start in range(0, 600, 20):
        held.add(records(np.arange(start, start + 20)))
    held.arrange(model := rng.permutation(600))
    for first in range(600, 600 + 200 * step, step):
        slots, leaving = rng.integers(600, size=step), []
        for number, slot in enumerate(slots, first):
            leaving.append(model[slot])
            model[slot] = number
        taken = held.exchange(slots, records(np.arange(first, first + step)))
        assert taken.elements() == records(np.array(leaving)).elements()
        assert taken.origins[:, 1].tolist() == leaving
        assert stored(taken) <= 5 * 1000 * step
        in_blocks = sum(stored(part.block) for part in held._parts.values())
        assert 600_000 <= in_blocks + held._records.nbytes <= 1.5 * 600_000
    assert held.take(np.arange(600)).elements() == records(model).elements()
    assert held._records.nbytes == 0


def shapes(paths):
    rows, raw = sf.read(paths), sf.read_records(paths)
    return [
        rows,
        rows.batch(3).map(lambda batch: {"n": batch["n"].tolist()}),
        rows.zip(raw),
        sf.mix([rows, raw, sf.from_slices(list(range(200)))], seed=0),
        sf.from_slices([b"x" * n for n in range(50)]).concatenate(raw),
    ]


@pytest.mark.parametrize("shape", range(5))
def test_how_elements_are_held_changes_no_order_and_no_position(shape, tmp_path, monkeypatch):
    paths = sf.write(tmp_path / "rows", ({"n": n, "text": "a" * (n % 90)} for n in range(3000)))
    tiny_blocks(monkeypatch, 50)

    def steps(state=None):
        iterator = shapes(paths)[shape].shuffle(60, seed=0).iterate(epoch=0)
        if state:
            iterator.load_state_dict(state)
        return [(repr(element), iterator.state_dict()) for element in iterator]

    monkeypatch.setattr(record_heaps, "_SMALLEST_ELEMENT", 0)
    monkeypatch.setattr(record_heaps, "_SMALLEST_TOTAL", 0)
    monkeypatch.setattr(shuffle, "_RECENT_TURNS", 1)
    monkeypatch.setattr(shuffle, "_STATE_SECONDS", 60)
    found = steps()
    assert steps(found[700][1]) == found[701:]
    monkeypatch.setattr(record_heaps, "_SMALLEST_TOTAL", 1e12)
    monkeypatch.setattr(shuffle, "_RECENT_TURNS", 10**6)
    assert steps() == found


@pytest.mark.usefixtures("either_way")
def test_a_bad_record_is_named_after_the_buffer(tmp_path):
    good = list(sf.read_records(sf.write(tmp_path / "good", ({"n": n} for n in range(500)))))
    (tmp_path / "bad").write_bytes(framed([*good[:321], b"\xff\xff", *good[321:]]))
    with pytest.raises(sf.DataError) as caught:
        list(sf.read(tmp_path / "bad", {"n": sf.Fixed("int64")}).shuffle(100, seed=0).batch(8))
    assert (caught.value.path, caught.value.record) == (str(tmp_path / "bad"), 321)


def test_a_heap_gives_back_records_of_any_size_once():
    heap, rng, model = _kernel.RecordHeap(2), np.random.default_rng(0), {}
    for _ in range(30):
        offsets = np.append(0, np.cumsum(rng.integers(0, 2 ** rng.integers(1, 13), 100)))
        block = Records(rng.integers(256, size=offsets[-1], dtype="u1"), offsets[:-1], offsets[1:])
        labels = rng.integers(-(2**62), 2**62, (2, 100))
        numbers = heap.add(block.pieces, labels.ravel()).tolist()
        assert not model.keys() & set(numbers)
        model |= zip(numbers, zip(block.elements(), labels.T.tolist(), strict=True), strict=True)
        leaving = rng.permutation(list(model))[:80]
        (data, offsets), labels = heap.remove(leaving)
        found = (
            Records(data, offsets[:-1], offsets[1:]).elements(),
            labels.reshape(2, -1).T.tolist(),
        )
        assert list(zip(*found, strict=True)) == list(map(model.pop, leaving.tolist()))
        assert heap.nbytes == sum(len(record) for record, _ in model.values())
    for wrong in ([leaving[0]], [-1], [10**9], [next(iter(model))] * 2):
        with pytest.raises(ValueError, match="no record has this number"):
            heap.remove(np.array(wrong))
    with pytest.raises(ValueError, match="labels do not fit"):
        heap.add(block.pieces, np.arange(3))
