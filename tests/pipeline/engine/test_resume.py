import json
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from support import resumed, until_error, values

import seqfeed as sf


@pytest.fixture
def folder(tmp_path):
    sf.write(tmp_path / "data/a", {"n": np.arange(1000, 1060)}, shards=3)
    return tmp_path / "data"


def state_after(dataset, count):
    iterator = iter(dataset)
    for _ in range(count):
        next(iterator)
    return iterator.state_dict()


def test_a_state_is_small_for_a_thousand_files_and_a_large_buffer(tmp_path):
    for n in range(1000):
        (tmp_path / f"{n:04d}").write_bytes(b"") if n % 100 else sf.write(
            tmp_path / f"{n:04d}", [b"x"] * 900
        )
    dataset = sf.read_records(tmp_path).shuffle(5000, seed=0).batch(8).prefetch(4)
    assert len(json.dumps(state_after(dataset, 100))) < 600


def test_states_hold_across_the_end_of_an_epoch(folder):
    def make():
        return sf.read(folder).shuffle(seed=0).batch(30)

    unbroken = make()
    epochs = [values(unbroken) for _ in range(3)]
    first = make()
    values(first)
    iterator = iter(first)
    next(iterator)
    states = [
        iterator.state_dict(),
        (next(iterator), iterator.state_dict())[1],
        (list(iterator), iterator.state_dict())[1],
    ]
    for state, rest in zip(states, [epochs[1][1:], [], []], strict=True):
        later = make()
        assert (values(resumed(later, state)), values(later)) == (rest, epochs[2])


def test_a_state_carries_the_seeds_that_were_not_given(folder):
    def make():
        inner = sf.from_slices(np.arange(9)).shuffle
        return (
            sf.read(folder)
            .shuffle()
            .take(6)
            .flat_map(lambda row: inner().map(lambda n: n + row["n"]))
        )

    first, second = make(), make()
    iterator = iter(first)
    next(iterator)
    assert values(resumed(second, iterator.state_dict())) == values(iterator)
    assert values(second) == values(first)


def test_moving_the_files_is_no_difference(folder, tmp_path):
    recipes = [
        sf.read,
        lambda f: sf.read(f).shuffle(seed=0),
        lambda f: sf.from_slices(sorted(map(str, f.iterdir()))).interleave(sf.read),
    ]
    states = [(state_after(recipe(folder), 25), values(recipe(folder))[25:]) for recipe in recipes]
    moved = shutil.copytree(folder, tmp_path / "elsewhere", copy_function=shutil.copy)
    shutil.rmtree(folder)
    for recipe, (state, rest) in zip(recipes, states, strict=True):
        assert values(resumed(recipe(moved), state)) == rest


@pytest.mark.parametrize("index", [lambda ds: ds, sf.Dataset.indexed])
@pytest.mark.parametrize(
    ("data", "shards", "difference"),
    [
        (np.arange(1000, 1060), 2, "file count"),
        (np.arange(1000, 1061), 3, "sizes"),
        (np.arange(1001, 1061), 3, "content"),
    ],
)
def test_other_files_are_refused(folder, tmp_path, index, data, shards, difference):
    other = sf.write(tmp_path / "other/a", {"n": data}, shards=shards)
    with pytest.raises(sf.StateError, match=difference):
        resumed(index(sf.read(other)), state_after(index(sf.read(folder)), 1))


def test_other_files_inside_interleave_are_refused(folder):
    dataset = sf.from_slices(sorted(map(str, folder.iterdir()))).interleave(sf.read)
    state = state_after(dataset, 5)
    sf.write(folder / "a", {"n": np.arange(1001, 1061)}, shards=3)
    with pytest.raises(sf.StateError, match="other files"):
        next(resumed(dataset, state))


@pytest.mark.parametrize(
    ("other", "named"),
    [
        (lambda ds: ds.shuffle(seed=1).padded_batch(4), "seed=1"),
        (lambda ds: ds.shuffle(seed=0).padded_batch(5), "size=5"),
        (lambda ds: ds.shuffle(seed=0).padded_batch(4, max_length=9), "max_length=9"),
        (lambda ds: ds.shuffle(seed=0).map(dict).padded_batch(4), r"map\(\)"),
        (lambda ds: ds.shuffle(seed=0), "no further stage"),
    ],
)
def test_another_recipe_is_refused(folder, other, named):
    state = state_after(sf.read(folder).shuffle(seed=0).padded_batch(4), 1)
    with pytest.raises(sf.StateError, match=named):
        resumed(other(sf.read(folder)), state)


def test_what_is_not_a_state_is_refused(folder):
    state = state_after(sf.read(folder), 1)
    for bad in (None, {}, {**state, "version": 99}, {**state, "epoch": 3}, {"version": 1}):
        with pytest.raises(sf.StateError):
            resumed(sf.read(folder), bad)


def test_resuming_on_indexed_data_touches_nothing_before_the_position(tmp_path):
    seen = []
    rows = sf.read(sf.write(tmp_path / "a", {"n": np.arange(5000)})).shuffle(seed=0)
    dataset = rows.filter(lambda row: seen.append(1) or True).batch(10)
    state = state_after(dataset, 490)
    seen.clear()
    assert (len(list(resumed(dataset, state))), len(seen)) == (10, 100)


def test_after_an_error_the_iterator_stands_before_the_element_that_failed():
    failures = [3]
    iterator = iter(
        sf.from_slices(np.arange(6)).map(lambda n: 1 // 0 if n in failures else n).prefetch(2)
    )
    assert until_error(iterator, ZeroDivisionError)[0] == [0, 1, 2]
    assert until_error(iterator, ZeroDivisionError)[0] == []
    failures.clear()
    assert list(iterator) == [3, 4, 5]


WORKER = """
import json, os, sys, seqfeed as sf
log = open(sys.argv[2], "a+")
log.seek(0)
lines = log.readlines()
rows = sf.read(sys.argv[1]).shuffle(seed=5).shuffle(7, seed=1)
batches = iter(rows.batch(4).repeat(2).prefetch(3))
if lines:
    batches.load_state_dict(json.loads(lines[-1])["state"])
for step, batch in enumerate(batches):
    entry = {"rows": batch["n"].tolist(), "state": batches.state_dict()}
    print(json.dumps(entry), file=log, flush=True)
    if step == 10:
        os.kill(os.getpid(), 9)
"""


def test_a_process_killed_in_mid_epoch_resumes_exactly(folder, tmp_path):
    command = [sys.executable, "-c", WORKER, str(folder), str(tmp_path / "log")]
    assert [subprocess.run(command).returncode for _ in range(3)] == [-signal.SIGKILL] * 2 + [0]
    expected = sf.read(folder).shuffle(seed=5).shuffle(7, seed=1).batch(4).repeat(2)
    logged = [json.loads(line)["rows"] for line in (tmp_path / "log").read_text().splitlines()]
    assert logged == [batch["n"] for batch in values(expected)]


def test_a_nested_order_that_cannot_be_made_again_refuses_to_resume():
    dataset = sf.from_slices(np.arange(1)).flat_map(
        lambda _: sf.from_slices(np.arange(10)).shuffle(reshuffle=False)
    )
    iterator = iter(dataset)
    next(iterator)
    with pytest.raises(sf.StateError, match="seeds"):
        next(resumed(dataset, iterator.state_dict()))


def test_a_cache_that_was_filled_before_loading_follows_the_states_seeds():
    before, after = (sf.from_slices(np.arange(50)).shuffle().cache().indexed() for _ in range(2))
    iterator = iter(before)
    head = [next(iterator) for _ in range(25)]
    assert len(after) == 50
    assert sorted(head + list(resumed(after, iterator.state_dict()))) == list(range(50))
