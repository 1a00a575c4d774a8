import os
import shutil
import sqlite3
import subprocess
import sys
import tracemalloc
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from support import flip, resumed, tiny_blocks, values

import seqfeed as sf
from seqfeed.arrays import nest
from seqfeed.pipeline.stages.cache_file import MAGIC, CacheFile
from seqfeed.storage import cache_folder

SAMPLE = Path(__file__).parents[2] / "samples" / "cache-v1.bin"


class Pair(NamedTuple):
    source: object
    target: object


class Counted:
    """A function that leaves elements as they are, and counts them."""

    calls = 0

    def __call__(self, element):
        self.calls += 1
        return element


def exact(value):
    """Return all that a user can see of an element: structure, types, shapes and values."""
    if isinstance(value, dict | tuple):
        return type(value), [(k, exact(v)) for k, v in _members(value)]
    if isinstance(value, sf.Padded):
        return value.side, exact((value.values, value.lengths, value.inner_lengths))
    if isinstance(value, sf.Ragged):
        return exact((value.values, value.offsets))
    if isinstance(value, np.ndarray | np.generic | sf.Strings):
        return type(value), value.dtype, value.shape, repr(value.tolist())
    return value


def _members(value):
    return value.items() if isinstance(value, dict) else enumerate(value)


def everything(count=7):
    numbers = range(count)
    return sf.from_slices(
        {
            "id": np.arange(count, dtype=np.int16),
            "name": [f"n\0{i}" * i for i in numbers],
            "grid": np.arange(count * 6, dtype=np.float32).reshape(count, 2, 3),
            "tags": np.array([["a", "b" * i] for i in numbers], object),
            "when": np.arange(count).astype("datetime64[s]"),
            "sequences": Pair([[0.5] * i for i in numbers], [["w"] * (i % 3) for i in numbers]),
            7: ([[[i], []] * (i % 2) for i in numbers], {b"flag": np.arange(count) > 2}),
            "padded": sf.Ragged.from_list([[i] * (i % 4) for i in numbers]).pad(side="left"),
        }
    )


RECIPES = {
    "columns": everything,
    "mapped": lambda: everything().map(lambda row: row),
    "batches": lambda: everything().batch(3),
    "padded batches": lambda: everything().padded_batch(3, side="left"),
    "packed": lambda: sf.from_slices([[1], [2, 3], [4]]).pack(3),
    "images": lambda: sf.from_slices(np.arange(30)).map(lambda i: np.full((2, i), i)),
    "mixed": lambda: sf.from_slices([1, 2]).concatenate(sf.from_slices([["a"], []]), everything()),
    "objects": lambda: sf.from_slices([np.int8(1), b"a", None]),
    "nothing": lambda: everything().take(0),
}


@pytest.mark.parametrize("name", RECIPES)
def test_elements_come_back_exactly(tmp_path, monkeypatch, name):
    tiny_blocks(monkeypatch, 2)
    monkeypatch.setattr("seqfeed.pipeline.stages.cache_file._HELD_BYTES", 100)
    expected = list(map(exact, RECIPES[name]()))
    for _ in ("built", "opened"):
        cached = RECIPES[name]().cache(tmp_path / "cache")
        assert list(map(exact, cached)) == expected
        assert [exact(cached[i]) for i in range(len(cached))] == expected
    order = sf.from_slices(np.arange(len(expected))).shuffle(seed=3)
    assert list(map(exact, cached.shuffle(seed=3))) == [expected[i] for i in order]
    assert os.listdir(tmp_path) == ["cache"]


LEAVES = st.one_of(
    arrays.arrays(
        st.sampled_from(["?", "u1", "i8", "f2", "c8"]),
        arrays.array_shapes(min_dims=0, min_side=0, max_side=2),
    ),
    st.binary(max_size=3),
    st.lists(st.binary(max_size=2), max_size=2),
    st.none(),
)
ELEMENTS = st.recursive(
    LEAVES, lambda x: st.tuples(x, x) | st.dictionaries(st.sampled_from("ab"), x), max_leaves=3
)


@settings(max_examples=60)
@given(st.lists(ELEMENTS, max_size=14))
def test_any_elements_come_back_exactly(tmp_path_factory, elements):
    dataset = sf.from_generator(lambda: elements * 2)
    cached = dataset.cache(tmp_path_factory.mktemp("any") / "cache")
    assert list(map(exact, cached)) == list(map(exact, dataset))


@pytest.mark.parametrize("extra", [0, None])
def test_later_batches_are_as_without_the_cache(tmp_path, extra):
    def row(i):
        return {"fixed": np.ones(2), "sequence": np.ones(2), "words": ["a"] * i, "extra": extra}

    rows = sf.from_slices(np.arange(4)).map(row, fixed=["fixed"])
    [batch], [expected] = rows.cache(tmp_path / "c").padded_batch(4), rows.padded_batch(4)
    assert exact(batch) == exact(expected)
    assert (type(batch["fixed"]), type(batch["sequence"])) == (np.ndarray, sf.Padded)


@pytest.mark.parametrize("name", ["columns", "mapped", "padded batches"])
def test_what_is_delivered_is_the_receivers_to_change(tmp_path, monkeypatch, name):
    monkeypatch.setattr("seqfeed.storage.cache_folder._SMALLEST_MAPPED", 1)
    cached = RECIPES[name]().cache(tmp_path / "cache")
    before = list(map(exact, cached))
    for leaf in (leaf for element in cached for leaf in nest.leaves(element)):
        array = leaf.values if isinstance(leaf, sf.Padded) else leaf
        if isinstance(array, np.ndarray):
            array[...] = 0
    assert list(map(exact, cached)) == before


def test_it_is_built_on_first_need_and_then_used(tmp_path):
    rows, function = [{"x": [i] * i} for i in range(20)], Counted()
    [path] = sf.write(tmp_path / "a.tfrecord.gz", rows)
    cached = sf.read(path).map(function).filter(lambda _: True).cache(tmp_path / "new" / "cache")
    assert function.calls == 0
    assert (len(cached), function.calls) == (20, 20)
    again = sf.read(path).map(function).filter(lambda _: True).cache(tmp_path / "new" / "cache")
    assert (values(again), function.calls) == (rows, 20)
    batches = again.shuffle(seed=0).padded_batch(3).distribute(1, 2)
    expected, iterator = values(batches.iterate(epoch=0)), iter(batches)
    for step, _ in enumerate(iterator, 1):
        assert values(resumed(batches, iterator.state_dict())) == expected[step:]


@pytest.mark.parametrize("change", ["size", "content", "stamp", "recipe", "version", "fixed", None])
def test_it_is_rebuilt_only_after_a_change(tmp_path, change):
    path, function = tmp_path / "a.txt", Counted()

    def run(text="a\nb\n", stamp=1, recipe=5, version="x", fixed=False):
        path.write_text(text)
        os.utime(path, (stamp, stamp))
        lines = sf.read_lines(path).take(recipe).map(function, fixed=fixed)
        assert list(lines.cache(tmp_path / "cache", version=version)) == text.encode().split()

    run()
    texts = {"size": {"text": "a\nbb\n"}, "content": {"text": "a\nc\n"}, None: {}}
    run(**texts.get(change, {change: True if change == "fixed" else 2}))
    assert function.calls == (4 if change else 2)


def test_other_arrays_and_vocabularies_are_noticed(tmp_path):
    words = sf.from_slices({"w": ["a", "b"]})
    for dataset in (
        sf.from_slices({"x": np.zeros(2)}),
        sf.from_slices({"y": np.zeros(2)}),
        sf.from_slices({"y": np.zeros(2, np.int64)}),
        sf.from_slices([Path("a")]).map(str),
        sf.from_slices([Path("b")]).map(str),
        words.transform(w=sf.Vocabulary(["a", "b"])),
        words.transform(w=sf.Vocabulary(["b", "a"])),
        words.transform(w=sf.HashBuckets(1000)),
        words.transform(w=sf.HashBuckets(999)),
    ):
        assert list(map(exact, dataset.cache(tmp_path / "cache"))) == list(map(exact, dataset))


def test_damage_anywhere_causes_a_rebuild(tmp_path):
    path, rows = tmp_path / "cache", [[1], [2, 3]]
    list(sf.from_slices(rows).cache(path))
    whole = path.read_bytes()
    for at in range(0, len(whole), 5):
        for damaged in (flip(whole, at), whole[:at]):
            path.write_bytes(damaged)
            assert values(sf.from_slices(rows).cache(path)) == rows
            assert path.read_bytes() == whole


def test_a_users_file_is_never_overwritten(tmp_path):
    path, rows = tmp_path / "notes.txt", sf.from_slices([1])
    planned = rows.cache(path)
    writing = rows.map(lambda _: path.write_text("mine")).cache(path)
    for attempt in (lambda: list(writing), lambda: list(planned), lambda: rows.cache(path)):
        with pytest.raises(FileExistsError, match=r"not a seqfeed cache.*notes\.txt"):
            attempt()
    assert (os.listdir(tmp_path), path.read_text()) == (["notes.txt"], "mine")


def test_in_a_folder_it_is_not_taken_for_data(tmp_path):
    sf.write(tmp_path / "a.tfrecord", [{"x": 1}])
    assert values(sf.read(tmp_path).cache(tmp_path)) == values(sf.read(tmp_path)) == [{"x": 1}]
    assert sorted(os.listdir(tmp_path)) == ["_seqfeed.cache", "a.tfrecord"]


def test_skipped_damage_is_reported_by_later_runs_too(tmp_path):
    path = tmp_path / "a.tfrecord"
    sf.write(path, [b"one", b"two"])
    path.write_bytes(flip(path.read_bytes(), 13))
    for _ in ("built", "opened"):
        iterator = iter(sf.read_records(path, on_damage="skip").cache(tmp_path / "cache"))
        with pytest.warns(sf.DataWarning, match="Skipped bytes 0 to 19"):
            assert list(iterator) == [b"two"]
        assert len(iterator.report()["skipped"]) == 1


def test_what_cannot_be_cached_is_explained_and_leaves_nothing(tmp_path):
    rows, path = sf.from_slices([1, 2]), tmp_path / "cache"
    with pytest.raises(sf.SchemaError, match=r"'x' holds a value of type set.*use cache\(\)"):
        list(rows.map(lambda i: {"x": {i}}).cache(path))
    with pytest.raises(ZeroDivisionError):
        list(rows.map(lambda i: 1 // int(i - 2)).cache(path))
    with pytest.raises(ValueError, match="cache before repeat"):
        rows.repeat().cache(path)
    with pytest.raises(ValueError, match="needs a local path"):
        rows.cache("memory://cache")
    with pytest.raises(ValueError, match="already cached"):
        rows.cache(path).map(abs).cache(path)
    assert os.listdir(tmp_path) == []


def test_building_holds_little_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "seqfeed.pipeline.engine.scheduler.Pace.MOST", 8
    )  # Otherwise it goes by the clock.
    rows = sf.from_generator(lambda: (np.full(2**15, i) for i in range(256)))  # 64 MB
    cached = rows.cache(tmp_path / "cache")
    tracemalloc.start()
    try:
        assert cached[255][-1] == 255
        assert tracemalloc.get_traced_memory()[1] < 32 << 20
    finally:
        tracemalloc.stop()


BUILDER = """
import sys, seqfeed as sf

def square(number):
    if number == 50:
        print("building", flush=True)
        sys.stdin.read()
    return number * number

print("ready", flush=True)
print(sum(sf.from_slices(list(range(100))).map(square).cache(sys.argv[1])))
"""


def builder(path):
    command = [sys.executable, "-c", BUILDER, path]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def test_after_a_builder_is_killed_one_of_those_who_waited_builds(tmp_path):
    path = tmp_path / "cache"
    with builder(path) as first:
        assert [first.stdout.readline() for _ in range(2)] == ["ready\n", "building\n"]
        others = [builder(path) for _ in range(3)]
        assert [other.stdout.readline() for other in others] == ["ready\n"] * 3
        first.kill()
    assert not path.exists()
    for other in others:
        other.stdin.close()
    outputs = []
    for other in others:
        with other:
            outputs.append(other.stdout.read())
    assert sorted(outputs) == ["328350\n", "328350\n", "building\n328350\n"]
    assert os.listdir(tmp_path) == ["cache"]


def sample_elements():
    yield {"id": 1, "name": "a", "items": [[4], []]}
    yield sf.Ragged.from_list([[0.5], []]).pad(), None
    yield {"id": 2, "name": "bc", "items": [[8, 15]]}


def test_a_cache_of_version_1_is_read_and_replaced(tmp_path):
    body, footer = cache_folder.read_container(cache_folder.map_file(SAMPLE), MAGIC)
    stored = values(CacheFile.open(SAMPLE, footer["key"]).load(np.arange(3)).block.elements())
    assert stored == [
        {"id": 1, "name": b"a", "items": [[4], []]},
        ([[0.5], []], None),
        {"id": 2, "name": b"bc", "items": [[8, 15]]},
    ]
    path = Path(shutil.copy(SAMPLE, tmp_path))
    assert values(sf.from_generator(sample_elements).cache(path, version="sample")) == stored
    assert path.read_bytes().startswith(body.tobytes())


def test_functions_with_other_code_defaults_or_variables_get_their_own_elements(tmp_path):
    def adding(step):
        return lambda n: n + step

    class Shouting(sf.Vocabulary):
        def __call__(self, column):
            return super().__call__(column) + 100

    numbers, words = sf.from_slices(np.arange(4)), sf.from_slices({"w": ["a", "b"]})
    for dataset in (
        numbers.filter(lambda n: n < 2),
        numbers.filter(lambda n: n >= 2),
        numbers.map(adding(1)),
        numbers.map(adding(2)),
        numbers.map(lambda n, step=3: n + step),
        numbers.map(lambda n, step=4: n + step),
        numbers.random_map(lambda n, rng: rng.integers(1000), seed=1),
        numbers.random_map(lambda n, rng: rng.integers(1000), seed=2),
        numbers.flat_map(lambda n: [n]),
        numbers.flat_map(lambda n: [-n]),
        sf.from_generator(lambda: [1]),
        sf.from_generator(lambda: [2]),
        words.transform(w=sf.Vocabulary(["a", "b"])),
        words.transform(w=Shouting(["a", "b"])),
        words.map(lambda r: {"w": [1] * len(r)}).padded_batch(2, length=2),
        words.map(lambda r: {"w": [1] * len(r)}).padded_batch(2, length=3),
    ):
        expected = list(map(exact, dataset.iterate(epoch=0)))
        assert list(map(exact, dataset.cache(tmp_path / "cache"))) == expected


@pytest.mark.parametrize(
    "opened",
    [
        lambda folder: sf.read_lines(f"{folder}/*.txt"),
        lambda folder: sf.from_slices([f"{folder}/*.txt"]).flat_map(sf.read_lines),
        lambda folder: [path.read_bytes() for path in sorted(Path(folder).glob("*.txt"))],
    ],
)
def test_the_files_that_a_function_opens_are_watched(tmp_path, opened):
    def run():
        lines = sf.from_slices([str(tmp_path)]).flat_map(lambda name: opened(name.decode()))
        return list(lines.cache(tmp_path / "cache")), (tmp_path / "cache").stat().st_ino

    (tmp_path / "a.txt").write_text("one")
    built = run()
    (tmp_path / "train.log").write_text("no data")
    assert run() == built and built[0] == [b"one"]
    (tmp_path / "a.txt").write_text("other")
    assert run()[0] == [b"other"]
    (tmp_path / "b.txt").write_text("more")
    assert run()[0] == [b"other", b"more"]


def test_what_cannot_be_compared_needs_a_version(tmp_path):
    with closing(sqlite3.connect(":memory:")) as database:
        asking = sf.from_slices([1]).map(lambda _: database.execute("select 7").fetchone()[0])
        with pytest.raises(ValueError, match=r"database.*version="):
            list(asking.cache(tmp_path / "cache"))
        assert list(asking.cache(tmp_path / "cache", version=1)) == [7]
    [url] = sf.write("memory://for-a-cache/a.tfrecord", [b"x"])
    remote = sf.from_slices([url]).flat_map(sf.read_records)
    with pytest.raises(ValueError, match=r"opens memory://.*version="):
        list(remote.cache(tmp_path / "cache"))
