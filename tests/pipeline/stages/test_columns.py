"""The stages that work on columns, against plain lists."""

import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import tiny_blocks, until_error, values

import seqfeed as sf
from seqfeed.messages.decoding import Decoder

histories = st.lists(st.lists(st.integers(0, 9), max_size=7), min_size=1, max_size=9)
bounds = st.none() | st.integers(-5, 5)
ALIGNED = ("ids", "words", "vectors", "nested")


def row(number, ids):
    steps = {"words": [b"w%d" % i for i in ids], "vectors": [[i, -i] for i in ids]}
    return {"user": number, "ids": ids, **steps, "nested": [[i] * (i % 3) for i in ids]}


def dataset(rows, kind):
    if kind == "generator":
        return sf.from_generator(lambda: rows)
    columns = {name: [each[name] for each in rows] for name in rows[0]}
    vectors = np.array([step for each in columns["vectors"] for step in each]).reshape(-1, 2)
    columns["vectors"] = sf.Ragged.from_lengths(vectors, list(map(len, columns["ids"])))
    return sf.from_slices(columns)


def each_sequence(rows, cut):
    return [each | {name: cut(each, each[name]) for name in ALIGNED} for each in rows]


CASES = {
    "assign": lambda d, rows, a, b: (
        d.assign(ids=lambda c: c["ids"][:, a:b] + 1, n=lambda c: c["ids"].lengths),
        [r | {"ids": [i + 1 for i in r["ids"][a:b]], "n": len(r["ids"][a:b])} for r in rows],
    ),
    "where": lambda d, rows, a, b: (
        d.where(lambda c: np.any(c["ids"] > 4, axis=1)),
        [r for r in rows if any(i > 4 for i in r["ids"])],
    ),
    "select": lambda d, rows, a, b: (
        d.select("words", "user"),
        [{"words": r["words"], "user": r["user"]} for r in rows],
    ),
    "slice_steps": lambda d, rows, a, b: (
        d.slice_steps(a, b),
        each_sequence(rows, lambda _, steps: steps[a:b]),
    ),
    "some columns": lambda d, rows, a, b: (
        d.slice_steps(a, b, columns="words"),
        [r | {"words": r["words"][a:b]} for r in rows],
    ),
    "filter_steps": lambda d, rows, a, b: (
        d.filter_steps(lambda c: c["ids"] > c["user"][:, None]),
        each_sequence(
            rows,
            lambda r, steps: [s for s, i in zip(steps, r["ids"], strict=True) if i > r["user"]],
        ),
    ),
    "join": lambda d, rows, a, b: (
        d.join({"ids": [3, 1], "tags": [["x"], []], "price": [0.5, 2.0]}, "ids", default=-1),
        [
            r
            | {"tags": [[b"x"] if i == 3 else [] for i in r["ids"]]}
            | {"price": [{3: 0.5, 1: 2.0}.get(i, -1) for i in r["ids"]]}
            for r in rows
        ],
    ),
}


@settings(max_examples=25)
@pytest.mark.parametrize("name", CASES)
@given(
    histories, st.sampled_from(["slices", "generator"]), bounds, bounds, st.sampled_from([1, 99])
)
def test_a_stage_equals_its_list_model(name, lists, kind, a, b, block):
    rows = [row(*each) for each in enumerate(lists)]
    with pytest.MonkeyPatch.context() as patch:
        tiny_blocks(patch, block)
        changed, expected = CASES[name](dataset(rows, kind), rows, a, b)
        assert values(changed) == expected
        if name != "where" and kind == "slices":
            assert values(changed[i] for i in range(len(changed))) == expected
            for batches in (dataset(rows, kind).batch(4), dataset(rows, kind).padded_batch(4)):
                assert values(CASES[name](batches, rows, a, b)[0].unbatch()) == expected


@given(histories, st.integers(1, 8))
def test_crop_keeps_one_run_of_all_aligned_columns(lists, length):
    rows = [row(*each) for each in enumerate(lists)]
    for whole, cut in zip(rows, values(dataset(rows, "slices").crop(length, seed=0)), strict=True):
        starts = range(max(0, len(whole["ids"]) - length) + 1)
        runs = [each_sequence([whole], lambda _, x, s=s: x[s : s + length])[0] for s in starts]
        assert cut in runs


def test_crop_starts_anywhere_alike_and_anew_in_each_epoch():
    cropped = sf.from_slices({"x": np.tile(np.arange(6), (4000, 1))}).crop(3, columns="x", seed=0)
    first, second = (next(iter(cropped.batch(4000).iterate(epoch=e)))["x"][:, 0] for e in (0, 1))
    assert abs(np.bincount(first) - 1000).max() < 100 and 800 < (first == second).sum() < 1200


@pytest.fixture
def path(tmp_path):
    rows = [{"user": n, "ids": [n, n], "times": [1, 2][: 2 - n // 3], "w": 0.5} for n in range(5)]
    return sf.write(tmp_path / "a.tfrecord", rows)[0]


@pytest.mark.parametrize(
    ("stage", "message"),
    [
        (lambda d: d.crop(1), r"'times' has 1 steps, but 'ids' has 2\. .*columns="),
        (lambda d: d.windows(2), r"'times' has 1 steps, but 'ids' has 2\. .*columns="),
        (lambda d: d.assign(x=lambda c: c["times"][:, 1]), "function for 'x', .*index 1"),
        (lambda d: d.assign(x=lambda c: c["user"][c["user"] < 3]), "'x' returned 0 rows for 1"),
        (lambda d: d.where(lambda c: c["times"][:, 1] > 0), r"function of where\(\), .*index 1"),
        (lambda d: d.join({"ids": [0, 1, 2], "p": [1, 2, 3]}, "ids"), "'ids' holds 3.*default="),
        (
            lambda d: d.sample_negatives("n", like="user", low=3, size=4, exclude="ids"),
            "no negative is left for 'n'.*'ids'",
        ),
    ],
)
def test_an_error_names_the_record_and_the_column(path, stage, message):
    seen, error = until_error(stage(sf.read(path)), sf.DataError)
    assert (len(seen), error.path, error.record) == (3, path, 3)
    with pytest.raises(sf.DataError, match=message):
        raise error


@pytest.mark.parametrize(
    ("stage", "message"),
    [
        (lambda d: d.select("usr"), "Did you mean 'user'"),
        (lambda d: d.assign(x=lambda c: c["id"]).select("x"), "Did you mean 'ids'"),
        (lambda d: d.crop(1, columns="user"), "single value"),
        (lambda d: d.select("user").crop(1), "no column of sequences"),
        (lambda d: d.assign(x=lambda c: 1), "a single int"),
        (lambda d: d.where(lambda c: c["ids"] > 0), "filter_steps"),
        (lambda d: d.filter_steps(lambda c: c["user"] > 0, columns="ids"), "for each step"),
        (lambda d: d.map(lambda r: r["ids"]).select("ids"), "dicts of columns"),
        (lambda d: d.batch(2).crop(1), "before batching"),
        (lambda d: d.join({"user": [1, 1], "p": [1, 2]}, "user"), "key 1 in more than one row"),
        (lambda d: d.join({"user": [1], "w": [1]}, "user"), "already is one"),
        (lambda d: d.join({"user": ["1"], "p": [1]}, "user"), "integers, but.*strings"),
        (lambda d: d.mask_steps("w", 0.1, mask_id=1), "integer ids"),
    ],
)
def test_a_mistake_is_explained(path, stage, message):
    with pytest.raises(ValueError, match=message):
        list(stage(sf.read(path)))


@pytest.mark.parametrize(
    "stage",
    [
        lambda d: d.assign(z=lambda c: c["x"] - c["x"].mean()),
        lambda d: d.assign(z=lambda c: np.cumsum(c["x"])),
        lambda d: d.assign(z=lambda c: np.random.random(len(c["x"]))),
        lambda d: d.where(lambda c: c["x"] > np.median(c["x"])),
    ],
)
def test_a_function_that_mixes_rows_is_refused(stage):
    with pytest.raises(sf.SchemaError, match="treat each row alone"):
        list(stage(sf.from_slices({"x": np.arange(500.0)})))


def test_after_batching_a_function_may_mix_the_rows_of_its_batch():
    batches = sf.from_slices({"x": [1, 3, 5, 9]}).batch(2)
    assert values(batches.assign(x=lambda c: c["x"][::-1])) == [{"x": [3, 1]}, {"x": [9, 5]}]


@pytest.mark.parametrize("safe", [True, False])
@pytest.mark.parametrize("stage", [lambda d, f: d.assign(y=f), lambda d, f: d.where(f)])
def test_functions_run_in_the_pool_unless_they_say_not_to(stage, safe):
    threads = set()

    def function(columns):
        threads.add(threading.current_thread())
        return columns["x"] > 0

    function.thread_safe = safe
    list(stage(sf.from_slices({"x": np.arange(2_000_000)}), function).batch(999).iterate(threads=2))
    assert (threads != {threading.main_thread()}) == safe


@pytest.mark.parametrize(
    ("recipe", "decoded"),
    [
        (lambda d: d.shuffle(seed=0).batch(2).select("w"), {"w"}),
        (lambda d: d.assign(x=lambda c: c["ids"][:, 1:]).select("x", "user"), {"ids", "user"}),
        (lambda d: d.where(lambda c: c["w"] > 0).crop(1).select("ids"), {"ids", "w"}),
        (lambda d: d.split([1.0], key="user")[0].windows(1).select("w"), {"user", "w", "ids"}),
        (lambda d: d.assign(n=lambda c: c.get("w")).select("n"), {"user", "ids", "times", "w"}),
        (lambda d: d.map(dict).select("w"), {"user", "ids", "times", "w"}),
    ],
)
def test_columns_that_nothing_uses_are_not_decoded(path, monkeypatch, recipe, decoded):
    seen, decode = set(), Decoder.__call__
    monkeypatch.setattr("seqfeed.pipeline.engine.lazy_blocks.fused", lambda _: None, raising=False)
    monkeypatch.setattr(
        Decoder, "__call__", lambda self, block: seen.update(self.schema) or decode(self, block)
    )
    assert list(recipe(sf.read(path)))
    assert seen == decoded


def test_join_takes_a_dataset_another_key_and_a_default_for_each_column():
    table = sf.from_slices({"sku": ["a", "b"], "size": np.float32([[1, 2], [3, 4]]), "n": [7, 8]})
    rows = sf.from_slices({"item": ["b", "?"]})
    joined = rows.join(table.batch(1), "item", key="sku", default={"size": 0, "n": -1})
    assert values(joined) == [
        {"item": b"b", "size": [3, 4], "n": 8},
        {"item": b"?", "size": [0, 0], "n": -1},
    ]
    assert joined[0]["size"].dtype == np.float32
