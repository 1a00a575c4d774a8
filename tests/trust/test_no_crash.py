"""No public call takes the interpreter down or hangs it."""

import os
import signal
import threading
from contextlib import closing

import numpy as np
import pytest

import seqfeed as sf
from seqfeed.pipeline.engine.run import Cancelled, Session
from seqfeed.workers import Workers

COUNT = 40_000


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Files of several blocks each, in which row i has the id i."""
    folder = tmp_path_factory.mktemp("files")
    noise = np.random.default_rng(0).integers(0, 2**40, COUNT * 10)
    rows = {"id": np.arange(COUNT), "x": sf.Ragged.from_lengths(noise, np.full(COUNT, 10))}
    return {name: sf.write(folder / name, rows)[0] for name in ("a", "a.gz", "a.zz")}


@pytest.fixture
def pipelines(files):
    return f"""
        plain, packed = sf.read({files["a"]!r}), sf.read({files["a.gz"]!r})
        pipelines = [
            plain.padded_batch(100),
            packed.shuffle(500, seed=0).padded_batch(100).prefetch(),
            plain.shuffle(seed=0).batch(100).map(lambda batch: batch, threads=2).prefetch(),
        ]
        def ids(batches):
            return [id for batch in batches for id in batch["id"].tolist()]
    """


@pytest.mark.parametrize("offsets", [[0, 4], [2, 1], [-1, 2], [0, 2**63], [], [[0, 1]], [0.0, 1.0]])
def test_bad_offsets_are_refused_when_a_column_is_made(offsets):
    with pytest.raises(ValueError, match="offsets must"):
        sf.Ragged([1, 2, 3], offsets)
    with pytest.raises(ValueError, match="offsets must"):
        sf.Strings(b"abc", offsets)


def test_offsets_that_are_changed_later_cannot_reach_other_memory(python):
    script = """
        import pickle
        cap_memory(500)
        sf.limits.padded_bytes = 1 << 20
        os.fsync = lambda _: None
        def numbers(): return sf.Ragged(np.arange(6), np.array([0, 1, 3, 6]))
        def words(): return sf.Ragged.from_list([["a"], ["bb", ""], ["c", "dd", "eee"]])
        def nested(): return sf.Ragged(words(), np.array([0, 1, 1, 3]))
        def vectors(): return sf.Ragged(np.ones((6, 2), np.float32), np.array([0, 1, 3, 6]))
        targets = [
            *((make, lambda c: c.offsets) for make in (numbers, words, nested, vectors)),
            (words, lambda c: c.values.offsets),
            (nested, lambda c: c.values.offsets),
            (lambda: words().values, lambda c: c.offsets),
            (lambda: numbers().pad(), lambda c: c.lengths),
            (lambda: words().pad(side="left"), lambda c: c.values.offsets),
            (lambda: nested().pad(), lambda c: c.inner_lengths[0].reshape(-1)),
        ]
        uses = [
            repr, list, np.asarray, sf.HashBuckets(7), sf.Vocabulary(["a"]), sf.Vocabulary([1]),
            lambda c: c[[2, 0, 1]], lambda c: c[1:][0], lambda c: c.truncate(2, "last"),
            lambda c: c.pad(), lambda c: c.pad(max_length=2, keep="last", side="left"),
            lambda c: pickle.loads(pickle.dumps(c)),
            lambda c: list(sf.from_slices(c).repeat(2).shuffle(2).padded_batch(4).unbatch()),
            lambda c: list(sf.from_slices({"c": c}).split([1.0], key="c")[0]),
            lambda c: list(sf.from_slices(c).parse({"x": sf.Seq("int64")})),
            lambda c: sf.write(os.devnull, {"c": c}),
            lambda c: sf.write(os.devnull, {"c": c}, feature_lists=["c"]),
        ]
        calls = 0
        for make, part in targets:
            for place, value in [(0, -1), (0, 5), (1, 2**40), (1, -2**63), (-1, 99), (-1, 2**61)]:
                column = make()
                part(column)[place] = value
                for use in uses:
                    outcome(lambda: use(column))
                    calls += 1
        column = numbers()
        column.offsets[-1] = 99
        print(calls, outcome(column.pad))
    """
    assert python(script) == ["1020 ValueError: a row lies outside the values"]


def test_offsets_may_change_while_the_kernel_reads_them(python):
    script = """
        import threading
        words = sf.Strings(bytes(80_000), np.arange(0, 80_001, 4))
        rows, stop = sf.Ragged(words, np.arange(0, 20_001, 10)), threading.Event()
        def meddle():
            while not stop.is_set():
                for offsets in (rows.offsets, words.offsets):
                    offsets[100:-100] ^= 1 << 40
                    offsets[100:-100] ^= 1 << 40
        sys.setswitchinterval(1e-5)
        threading.Thread(target=meddle).start()
        results = {str(outcome(lambda: rows.pad().shape)).partition(":")[0] for _ in range(200)}
        stop.set()
        print(results - {"(2000, 10)", "ValueError", "LimitError"})
    """
    assert python(script) == ["set()"]


@pytest.mark.parametrize("name", ["a", "a.gz", "a.zz"])
@pytest.mark.parametrize("indexed", [False, True])
def test_a_file_cut_while_it_is_read_gives_right_rows_and_then_an_error(
    files, tmp_path, monkeypatch, name, indexed
):
    monkeypatch.setattr("seqfeed.records.random_access.RUN_BYTES", 1 << 18)
    path = tmp_path / name
    with open(files[name], "rb") as original:
        path.write_bytes(original.read())
    dataset = sf.read(path).indexed() if indexed else sf.read(path)
    ids = []
    with pytest.raises(sf.DamageError) as raised:
        for batch in dataset.batch(100).iterate(threads=1):
            if not ids:
                os.truncate(path, path.stat().st_size * 3 // 4)
            ids += batch["id"].tolist()
    assert ids == list(range(len(ids)))
    assert raised.value.path == str(path)


def test_parent_and_child_both_finish_an_iterator_that_was_forked(python, pipelines):
    script = """
        for dataset in pipelines:
            whole = ids(dataset.iterate(epoch=0))
            batches = dataset.iterate(epoch=0)
            seen, children = [], []
            for steps in (1, 150):
                seen += ids(next(batches) for _ in range(steps))
                if not (child := os.fork()):
                    sys.exit(seen + ids(batches) != whole)
                children.append(child)
            print(seen + ids(batches) == whole, [os.waitpid(child, 0)[1] for child in children])
    """
    assert python(pipelines, script) == ["True [0, 0]"] * 3


def test_a_forked_child_leaves_its_parents_writer_alone(python):
    script = """
        for name in ("a", "a.gz", "a.zz"):
            records = [b"%d" % i * 3 for i in range(60_000)]
            with sf.Writer(name) as writer:
                for count, record in enumerate(records):
                    writer.write(record)
                    if count in (20, 50_000):
                        if not (child := os.fork()):
                            if count > 20:
                                print(outcome(writer.close))
                            sys.exit()
                        assert os.waitpid(child, 0)[1] == 0 and not os.path.exists(name)
            print(outcome(lambda: list(sf.read_records(name)) == records), flush=True)
    """
    lines = python(script)
    assert lines[1::2] == ["True"] * 3
    assert all("belongs to the process that made it" in line for line in lines[::2])


def test_python_exits_in_mid_iteration(python, pipelines, tmp_path):
    script = """
        import threading
        held = [iter(dataset.repeat()) for dataset in pipelines]
        print([len(next(batches)["id"]) for batches in held])
        writer = sf.Writer("unfinished.gz")
        writer.write_columns({"x": np.arange(200_000)})
        import atexit
        atexit.register(writer.abort)
        def consume(batches, started):
            for _ in batches:
                started.set()
        for dataset in pipelines:
            started = threading.Event()
            threading.Thread(target=consume, args=(dataset.repeat(), started), daemon=True).start()
            started.wait()
    """
    assert python(pipelines, script) == ["[100, 100, 100]"]
    assert os.listdir(tmp_path) == []


def test_a_thread_finishes_its_pass_after_the_main_thread_has_ended(python, pipelines):
    script = """
        import threading
        def consume():
            threading.main_thread().join()
            print([len(set(ids(dataset))) for dataset in pipelines])
        threading.Thread(target=consume).start()
    """
    assert python(pipelines, script) == [str([COUNT] * 3)]


def test_ctrl_c_ends_a_program_that_waits_for_data(python, pipelines):
    script = """
        import threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        next(iter(pipelines[1].repeat().filter(lambda _: False).prefetch()))
    """
    assert python(pipelines, script, status=-signal.SIGINT) == []


def test_a_pass_goes_on_exactly_after_ctrl_c(python, pipelines):
    script = """
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for dataset in pipelines:
            calls = iter(range(10**6))
            def interrupt(batch):
                if next(calls) % 150 == 100:
                    signal.raise_signal(signal.SIGINT)
                return batch
            batches, seen, interruptions = dataset.map(interrupt).iterate(epoch=0), [], 0
            while True:
                try:
                    seen += next(batches)["id"].tolist()
                except KeyboardInterrupt:
                    interruptions += 1
                except StopIteration:
                    break
            print(seen == ids(dataset.iterate(epoch=0)), interruptions >= 2)
    """
    assert python(pipelines, script) == ["True True"] * 3


def test_ctrl_c_while_work_is_handed_to_a_thread_stays_a_keyboard_interrupt():
    running, released = threading.Event(), threading.Event()

    def items():
        yield 1
        running.set()
        released.wait()

    class Interrupted(Workers):
        def submit(self, call):
            super().submit(call)
            running.wait()
            raise KeyboardInterrupt

    with closing(Interrupted(2)) as workers:
        try:
            with pytest.raises(KeyboardInterrupt):
                next(workers.ahead(items()))
        finally:
            released.set()


def test_a_thread_that_outlives_its_pass_opens_nothing():
    session = Session(threads=2)
    session.close()
    with pytest.raises(Cancelled):
        session.resource("threads", lambda: Workers(2))
