"""Batches that the kernel makes in one go are those of the separate steps, errors included."""

import os
import random
import sys
import threading
import time
from contextlib import closing

import numpy as np
import pytest
from support import field, framed, varint

import seqfeed as sf
from seqfeed.arrays import nest
from seqfeed.pipeline.engine import lazy_blocks
from seqfeed.workers import Workers

SCHEMA = {
    "id": sf.Fixed("int64"),
    "pair": sf.Fixed("float32", (2,)),
    "name": sf.Fixed("bytes"),
    "absent": sf.Fixed("int16", (2,), default=[-1, 300], optional=True),
    "ids": sf.Seq("int64"),
    "small": sf.Seq("uint8"),
    "vectors": sf.Seq("float32", (3,)),
    "words": sf.Seq("bytes"),
}
OPTIONS = [
    {},
    {"fill": {"ids": -1, "vectors": 0.5, "words": "UNK"}, "side": "left"},
    {"max_length": 5, "keep": "last"},
    {"multiple": 8},
    {"boundaries": [4, 64]},
]
linux = pytest.mark.skipif(sys.platform != "linux", reason="it looks into /proc")


def row(i):
    chance = random.Random(i)
    length = chance.choice([0, 1, 3, 40])
    return {
        "id": i,
        "pair": np.float32([i, -i]),
        "name": b"n" * (i % 40),
        "ids": np.int64([chance.getrandbits(chance.choice([7, 20, 62])) for _ in range(length)]),
        "small": np.arange(length) * 6,
        "vectors": np.arange(3 * length, dtype=np.float32),
        "words": np.array([b"w" * chance.randrange(36) for _ in range(length)], "S40"),
    }


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fusion")
    return [sf.write(folder / str(k), map(row, range(k, 900, 3)))[0] for k in range(3)]


def everything(column):
    if isinstance(column, dict | tuple):
        return type(column), nest.map_leaves(everything, column)
    if isinstance(column, sf.Padded):
        return everything(column.values), column.lengths.tolist(), column.side, column._fill
    return type(column).__name__, column.dtype, getattr(column, "shape", None), column.tolist()


def outcome(dataset, threads):
    """Return each batch with the position after it, and then the error or the report."""
    found = []
    with dataset.iterate(epoch=0, threads=threads) as batches:
        try:
            for batch in batches:
                columns = [(name, everything(column)) for name, column in batch.items()]
                found.append((columns, batches.state_dict()["position"]))
        except (sf.DataError, TypeError) as error:
            return found, f"{type(error).__name__}: {error}"
        return found, batches.report()


def apart(dataset):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("seqfeed.pipeline.stages.collate.Collator.batch_plan", lambda *_: None)
        patch.setattr("seqfeed.pipeline.stages.collate.Collator.padding_job", lambda *_: None)
        return outcome(dataset, 1)


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("options", [None, *OPTIONS])
def test_the_kernel_alone_gives_the_batches_of_the_separate_steps(
    files, options, shuffled, monkeypatch
):
    rows = sf.read(files, SCHEMA)
    rows = rows.shuffle(seed=0) if shuffled else rows
    dataset = rows.batch(64) if options is None else rows.padded_batch(64, **options)
    expected = apart(dataset)
    assert len(expected[0]) == 15
    monkeypatch.delattr(lazy_blocks.Grouped, "_load_apart")
    assert outcome(dataset, 1) == outcome(dataset, 4) == expected
    if shuffled:
        assert everything(dataset[14]["words"]) == expected[0][14][0][-1][1]


@pytest.mark.parametrize("ahead", [0, 3])
@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("options", OPTIONS)
def test_loaded_rows_are_padded_as_the_separate_steps_would(
    files, options, nested, ahead, monkeypatch
):
    rows = sf.read(files, SCHEMA).assign(rest=lambda c: c["small"][:, 1:])
    if nested:
        rows = rows.assign(inner=lambda c: {"pair": (c["id"], c["rest"])})
    dataset = rows.padded_batch(64, **options).prefetch(ahead)
    expected = apart(dataset)
    assert len(expected[0]) == 15
    monkeypatch.delattr(lazy_blocks.Grouped, "collated")
    assert outcome(dataset, 1) == outcome(dataset, 4) == expected


@pytest.mark.parametrize("between", [lambda rows: rows, lambda rows: rows.assign()])
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    ("schema", "options", "cause"),
    [
        ({"id": sf.Fixed("uint8")}, {}, "'id' holds 258, which does not fit uint8"),
        ({"ids": sf.Seq("int64", (3,))}, {}, "should hold a multiple of 3 values"),
        ({"ids": sf.Seq("int64")}, {"length": 3}, "has 40 steps"),
        ({"ids": sf.Seq("int64")}, {"max_length": {"idz": 3}}, "idz"),
        ({"ids": sf.Seq("int64")}, {"fill": {"ids": "text"}}, "its fill cannot be 'text'"),
    ],
)
def test_an_error_has_the_same_place_and_words(files, schema, options, cause, threads, between):
    dataset = between(sf.read(files, schema)).padded_batch(2, **options)
    found = outcome(dataset, threads)
    assert found == apart(dataset)
    assert cause in found[1]


def test_the_limit_on_padding_holds(files, monkeypatch):
    monkeypatch.setattr(sf.limits, "padded_bytes", 1000)
    with pytest.raises(sf.LimitError, match="padded_bytes"):
        list(sf.read(files, SCHEMA).padded_batch(64))


def test_a_feature_that_inference_missed_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr("seqfeed.messages.inference.SAMPLE_BYTES", 1000)
    monkeypatch.setattr("seqfeed.storage.compression.PIECE_BYTES", 1000)

    def example(*keys):
        one = field(2, field(3, field(1, varint(1))))
        return field(1, b"".join(field(1, field(1, key) + one) for key in keys))

    records = [example(b"a")] * 500
    (tmp_path / "f").write_bytes(framed([*records, example(b"a", b"late"), *records]))
    batches, error = outcome(sf.read(tmp_path / "f").batch(10), 2)
    assert len(batches) == 50 and "'late' was in none of the records" in error


def cut(path):
    os.truncate(path, 100)


def replace(path):
    with open(path, "rb") as old, open(f"{path}.new", "wb") as new:
        new.write(old.read())
    os.replace(f"{path}.new", path)


@pytest.mark.parametrize("harm", [cut, replace, os.remove])
@pytest.mark.parametrize("between", [lambda rows: rows, lambda rows: rows.transform(id=abs)])
def test_a_file_that_changes_under_a_shuffle_is_an_error(tmp_path, harm, between):
    [path] = sf.write(tmp_path / "f", {"id": np.arange(20_000)})
    batches = between(sf.read(path).shuffle(seed=0)).batch(100).iterate(threads=1)
    next(batches)
    harm(path)
    with pytest.raises((sf.DamageError, FileNotFoundError), match=r"replaced|No such file"):
        list(batches)


@linux
def test_maps_and_threads_end_with_the_pass(files):
    def held():
        with open("/proc/self/maps") as maps:
            mapped = [line for line in maps if line.strip().endswith(tuple(files))]
        return len(mapped), set(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd"))

    dataset = sf.read(files, SCHEMA).shuffle(seed=0).repeat().padded_batch(64)
    _, threads, descriptors = held()
    with dataset.iterate(threads=4) as batches:
        for _ in range(50):
            next(batches)
        assert held()[0] == 3 and held()[1] - threads
    for _ in range(500):  # A thread is listed for a moment after it has been joined.
        if not held()[1] - threads:
            break
        time.sleep(0.01)
    assert held()[0] == 0 and not held()[1] - threads and held()[2] <= descriptors


def test_the_queue_of_jobs_grows_with_the_threads():
    together = threading.Barrier(14, timeout=30)
    with closing(Workers(16)) as workers:
        assert sorted(workers.ordered([(together.wait, 11 << 20)] * 14)) == list(range(14))


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("from_file", [False, True])
def test_a_bad_batch_before_prefetch_is_an_error_though_it_is_skipped(tmp_path, threads, from_file):
    rows = sf.from_slices({"x": [[1] * (9 if i == 7 else 2) for i in range(30)]})
    if from_file:
        sf.write(tmp_path / "f", rows)
        rows = sf.read(tmp_path / "f")
    with pytest.raises(sf.SchemaError, match="9 steps"):
        list(rows.padded_batch(3, length=4).prefetch().skip(3).iterate(threads=threads))


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    "after",
    [
        lambda batches: batches,
        lambda batches: batches.shuffle(seed=0),
        lambda batches: batches.shuffle(4, seed=0),
        lambda batches: batches.prefetch().shuffle(4, seed=0),
    ],
)
def test_a_batch_takes_no_type_from_the_rows_of_other_batches(threads, after):
    fixed = sf.from_slices({"n": np.arange(7), "x": np.ones((7, 2))})
    ragged = sf.from_slices({"n": np.arange(7, 14), "x": sf.Ragged.from_list([[1.0, 1.0]] * 7)})
    batches = after(fixed.concatenate(ragged).padded_batch(3)).iterate(threads=threads)
    types = {int(batch["n"][0]): type(batch["x"]) for batch in batches}
    assert [types[n] for n in (0, 3, 9, 12)] == [np.ndarray, np.ndarray, sf.Padded, sf.Padded]


def test_a_few_megabytes_are_work_for_many_threads(tmp_path):
    sf.write(tmp_path / "f", {"x": sf.Ragged.from_lengths(np.full(10**6, 2**40), [100] * 10**4)})
    workers, together = set(), threading.Event()

    def change(column):
        if threading.current_thread() is not threading.main_thread():
            workers.add(threading.get_ident())
            if len(workers) >= 8 or not together.wait(5):
                together.set()
        return column

    change.thread_safe = True
    batches = sf.read(tmp_path / "f").transform(x=change).padded_batch(64)
    assert sum(len(batch["x"]) for batch in batches.iterate(threads=16)) == 10**4
    assert len(workers) >= 8
