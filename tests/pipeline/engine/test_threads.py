import gc
import os
import signal
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial

import numpy as np
import pytest
from support import held_resources, until_error

import seqfeed as sf
from seqfeed.workers import Task, Workers, await_cleanups, check_wanted, default_threads

RECIPES = [
    lambda path: sf.read(path).padded_batch(16),
    lambda path: sf.read(path).map(dict, threads=3).prefetch(2).batch(16).prefetch(2),
    lambda path: sf.from_slices([path] * 3).interleave(lambda p: sf.read(p).prefetch()),
    lambda path: sf.read(path).shuffle(100, seed=0, chunks=True).repeat().batch(16),
]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    table = {"n": np.arange(20_000), "x": np.ones((20_000, 50), np.float32)}
    return sf.write(tmp_path_factory.mktemp("threads") / "a.gz", table)[0]


@pytest.mark.parametrize("recipe", RECIPES)
def test_break_and_close_leave_no_thread_or_open_file(path, recipe):
    before = held_resources(path)
    for count, _ in enumerate(recipe(path).iterate(threads=3)):
        if count == 20:
            assert held_resources(path) != before
            break
    await_cleanups()
    assert held_resources(path) == before
    with recipe(path).iterate(threads=3) as iterator:
        next(iterator)
    assert (held_resources(path), list(iterator)) == (before, [])


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("kind", [KeyError, KeyboardInterrupt])
def test_an_error_leaves_nothing_even_while_its_traceback_is_held(path, recipe, kind):
    def fail(_):
        raise kind

    before = held_resources(path)
    with pytest.raises(kind) as caught:
        list(recipe(path).map(fail).iterate(threads=3))
    assert (held_resources(path), caught.type) == (before, kind)


def test_ctrl_c_ends_a_pipeline_that_delivers_nothing():
    def interrupt_once(n):
        if not sent:
            sent.append(n)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return False

    sent, before = [], held_resources("/nowhere")
    with pytest.raises(KeyboardInterrupt):
        list(sf.from_slices([1]).repeat().filter(interrupt_once).prefetch(2))
    assert held_resources("/nowhere") == before


@pytest.mark.parametrize("threads", [1, 4])
def test_an_error_in_a_thread_arrives_in_order(threads):
    dataset = sf.from_slices(np.arange(5000)).map(
        lambda n: {}[n] if n >= 3210 else n, threads=threads
    )
    seen, error = until_error(dataset.prefetch(9), KeyError)
    assert (seen, error.args) == (list(range(3210)), (3210,))


def test_map_really_runs_on_several_threads():
    barrier = threading.Barrier(4, timeout=30)
    assert list(sf.from_slices(np.arange(4)).map(lambda n: (barrier.wait(), n)[1], threads=4)) == [
        0,
        1,
        2,
        3,
    ]


def test_one_thread_means_none_is_started(path):
    before, iterator = threading.active_count(), sf.read(path).padded_batch(16).iterate(threads=1)
    assert [(next(iterator), threading.active_count())[1] for _ in range(200)] == [before] * 200


def test_threads_default_to_this_processs_share(monkeypatch):
    monkeypatch.delenv("SEQFEED_THREADS", raising=False)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", str(os.cpu_count()))
    assert default_threads() == 1
    monkeypatch.setenv("SEQFEED_THREADS", "5")
    assert default_threads() == 5


@pytest.mark.parametrize(
    ("files", "variables", "expected"),
    [
        ({"cpu.max": "250000 100000"}, {}, 3),
        ({"cpu.max": "max 100000"}, {}, 64),
        ({"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, {}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, {}, 64),
        ({}, {"SLURM_CPUS_PER_TASK": "6", "SLURM_CPUS_ON_NODE": "48"}, 6),
        ({}, {"SLURM_CPUS_ON_NODE": "48", "LOCAL_WORLD_SIZE": "4"}, 12),
    ],
)
def test_threads_respect_quotas_and_slurm(monkeypatch, tmp_path, files, variables, expected):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr("seqfeed.workers._CGROUP", tmp_path)
    monkeypatch.setattr("os.environ", variables)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    assert default_threads() == expected


def stuck_pass(path, prefetch):
    """Return an iterator one of whose threads is stuck, and the event that frees it."""
    busy, release = threading.Event(), threading.Event()

    def slow(column):
        if column.min() >= 512:  # In a job after the one that holds the second batch.
            if threading.current_thread().name.startswith("seqfeed_"):
                busy.set()
                release.wait()
            assert busy.wait(60)  # A consumer that has taken on this job leaves the next to them.
        return column

    slow.thread_safe = True
    batches = sf.read(path).transform(n=slow).batch(256)
    iterator = batches.prefetch(prefetch).iterate(threads=2)
    next(iterator), next(iterator)
    assert busy.wait(60)
    return iterator, release


@pytest.mark.parametrize("prefetch", [0, 1000])
@pytest.mark.parametrize("in_a_cycle", [False, True])
def test_dropping_an_iterator_does_not_wait_for_a_stuck_thread(path, prefetch, in_a_cycle):
    before = held_resources(path)
    *holder, release = stuck_pass(path, prefetch)
    holder += [holder] * in_a_cycle
    del holder
    gc.collect()  # Waiting here would never end.
    release.set()
    await_cleanups()
    while held_resources(path) != before:
        time.sleep(0.01)


def test_a_process_exits_cleanly_with_abandoned_and_unfinished_passes(path):
    code = f"""
import gc, seqfeed as sf
for ahead in (0, 2) * 10:
    cycle = [sf.read({path!r}).repeat().padded_batch(64).prefetch(ahead).iterate(threads=3)]
    cycle.append(cycle)
    next(cycle[0]), next(cycle[0])
gc.collect()
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, b"")


def test_threads_that_share_an_iterator_get_each_element_once():
    iterator = iter(sf.from_slices(np.arange(50_000)).map(int))
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(list, [iterator] * 4))
    assert sorted(n for part in parts for n in part) == list(range(50_000))


@pytest.mark.parametrize("stage", ["map", "filter"])
@pytest.mark.parametrize("ahead", [0, 2])
def test_closing_ends_the_loop_of_another_thread_where_it_stands(stage, ahead):
    def hold_up(n):
        if n == 5:
            reached.set()
            assert iterator._session.halt.wait(10)
        return n

    reached, numbers = threading.Event(), sf.from_slices(np.arange(1, 50))
    dataset = getattr(numbers, stage)(hold_up).batch(2).prefetch(ahead)
    iterator, later = iter(dataset), iter(dataset)
    with ThreadPoolExecutor(1) as pool:
        head = pool.submit(list, iterator)
        assert reached.wait(10)
        iterator.close()
    later.load_state_dict(iterator.state_dict())
    assert np.concatenate([*head.result(), *later]).tolist() == list(range(1, 50))


def test_importing_loads_nothing_heavy():
    code = "import sys, seqfeed; print(*{name.partition('.')[0] for name in sys.modules})"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"torch", "tensorflow", "pyarrow", "fsspec", "rich", "typer", "tokenizers"}


def test_a_long_job_that_nobody_waits_for_any_more_stops():
    def endless():
        started.set()
        while True:
            check_wanted()

    started, workers = threading.Event(), Workers(2)
    results = workers.ordered([(started.wait, 1 << 20), (endless, 1 << 20)])
    assert next(results) is True
    results.close()
    workers.close()


def test_a_caller_that_counts_as_a_thread_takes_on_a_later_job_while_it_waits():
    begun, second_done = threading.Event(), threading.Event()

    def first():
        begun.set()
        second_done.wait()
        return threading.current_thread()

    def second():
        second_done.set()
        return threading.current_thread()

    def jobs():
        yield first, 1 << 20
        begun.wait()
        yield second, 1 << 20

    with closing(Workers(2, with_caller=True)) as workers:
        helper, caller = workers.ordered(jobs())
    assert caller is threading.current_thread() is not helper


def test_the_error_of_a_job_that_the_caller_took_on_comes_in_its_place():
    begun, failed = threading.Event(), threading.Event()

    def fail():
        failed.set()
        raise ValueError("second")

    def jobs():
        yield (lambda: begun.set() or failed.wait()), 1 << 20
        begun.wait()
        yield fail, 1 << 20

    with closing(Workers(2, with_caller=True)) as workers:
        results = workers.ordered(jobs())
        assert next(results) is True
        with pytest.raises(ValueError, match="second"):
            next(results)


@pytest.mark.parametrize("threads", [1, 2, 4])
@pytest.mark.parametrize("name", ["plain", "packed.gz"])
def test_a_pass_has_no_more_threads_than_it_was_given(tmp_path, threads, name):
    lengths = np.arange(200_000) % 20
    rows = sf.read(
        sf.write(
            tmp_path / name,
            {"x": sf.Ragged.from_lengths(lengths.repeat(lengths), lengths)},
            shards=4,
        )
    )
    batches = rows.assign(y=lambda c: c["x"][:, 1:]).batch_by_length(256).iterate(threads=threads)
    before, most = set(threading.enumerate()), 0
    for _ in batches:
        most = max(most, len(set(threading.enumerate()) - before))
    assert (threads > 1) <= most < threads


def test_a_failed_task_keeps_nothing_alive():
    class Held:
        pass

    def fail(held):
        raise ValueError

    gone = weakref.ref(held := Held())
    task = Task(partial(fail, held))
    del held
    gc.disable()
    try:
        with suppress(ValueError):
            task.result()
        assert gone() is None
    finally:
        gc.enable()
