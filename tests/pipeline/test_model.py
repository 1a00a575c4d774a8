"""Random pipelines against a model made of plain lists."""

import itertools
import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import resumed, through_json, tiny_blocks, values

import seqfeed as sf
from seqfeed.pipeline.stages.take_skip_repeat import Subset

small = st.integers(1, 4)
SIZES = [(0,), (1,), (7,), (3, 0, 9), (13, 2, 6, 1)]


def row(n):
    return {"n": n, "seq": list(range(n % 4))}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, made = tmp_path_factory.mktemp("model"), {}
    for sizes, suffix in itertools.product(SIZES, ["", ".gz"]):
        ends = itertools.pairwise([0, *itertools.accumulate(sizes)])
        made[sizes, suffix] = [
            sf.write(folder / f"{sizes}-{i}{suffix}", [row(n) for n in range(a, b)])[0]
            for i, (a, b) in enumerate(ends)
        ]
    return made


def source(files, kind, sizes):
    rows = [row(n) for n in range(sum(sizes))]
    if kind == "slices":
        return sf.from_slices({"n": [r["n"] for r in rows], "seq": [r["seq"] for r in rows]}), rows
    if kind == "generator":
        return sf.from_generator(lambda: iter(rows)), rows
    schema = {"n": sf.Fixed("int64"), "seq": sf.Seq("int64")}
    dataset = sf.read(files[sizes, ".gz" * ("gzip" in kind)], schema)
    return dataset.indexed() if "indexed" in kind else dataset, rows


def children(element):
    return [row(100 * int(element["n"]) + i) for i in range(element["n"] % 4)]


def as_dataset(element):
    rows = children(element)
    return sf.from_slices({"n": [r["n"] for r in rows], "seq": [r["seq"] for r in rows]})


def interleaved(lists, cycle, block):
    waiting, slots, out = [iter(each) for each in lists], [None] * cycle, []
    for turn in itertools.cycle(range(cycle)):
        if not waiting and not any(slots):
            return out
        slots[turn] = slots[turn] or (waiting.pop(0) if waiting else None)
        taken = list(itertools.islice(slots[turn] or (), block))
        out += taken
        if len(taken) < block:
            slots[turn] = None


def shifted(element):
    return {**element, "n": element["n"] + 1}


def documented(page):
    """Return the names that a page's examples define."""
    text, names = (Path(__file__).parents[2] / "docs" / page).read_text(), {"__name__": "builtins"}
    for code in re.findall(r"```python\n(?!>>>)(.*?)```", text, re.S):
        exec(code, names)
    return names


every_nth = documented("architecture.md")["every_nth"]


@dataclass(frozen=True, eq=False)
class Evens(Subset):
    name = "evens"

    def kept_before(self, run, positions):
        return (positions + 1) // 2

    def in_source(self, run, positions):
        return 2 * positions


def new_folder():
    return tempfile.mkdtemp(dir=os.environ["SEQFEED_CACHE"])


def cropped(element, rng):
    return {"n": element["n"] + rng.integers(3), "seq": element["seq"][: rng.integers(4)]}


def packed(element):
    return {"n": element["n"].sum(), "seq": element["seq"][element["seq_segment_ids"] > 0][:3]}


def typed(dataset):
    return dataset.transform(seq=lambda seq: seq.astype("int64"))


# Each is a change to a dataset, and the same change to a list.
ORDERED = {
    "map": lambda d, m, a, b: (d.map(shifted, threads=1 + a % 2), [shifted(r) for r in m]),
    "transform": lambda d, m, a, b: (d.transform(n=lambda n: n + 1), [shifted(r) for r in m]),
    "filter": lambda d, m, a, b: (
        d.filter(lambda r: r["n"] % (a + 1)),
        [r for r in m if r["n"] % (a + 1)],
    ),
    "assign": lambda d, m, a, b: (d.assign(n=lambda c: c["n"] + 1), [shifted(r) for r in m]),
    "where": lambda d, m, a, b: (
        d.where(lambda c: c["n"] % (a + 1) > 0).select("n", "seq"),
        [r for r in m if r["n"] % (a + 1)],
    ),
    "steps": lambda d, m, a, b: (
        d.slice_steps(-a).filter_steps(lambda c: c["seq"] != b),
        [{**r, "seq": [x for x in r["seq"][-a:] if x != b]} for r in m],
    ),
    "join": lambda d, m, a, b: (d.join({"n": [a], "k": [b]}, "n", default=0).select("n", "seq"), m),
    "windows": lambda d, m, a, b: (
        d.windows(a, min_length=1),
        [{**r, "seq": r["seq"][: i + 1][-a:]} for r in m for i in range(len(r["seq"]))],
    ),
    "documented": lambda d, m, a, b: (every_nth(d, a), [{**r, "seq": r["seq"][::a]} for r in m]),
    "on the base Subset": lambda d, m, a, b: (sf.Dataset(Evens(d._stage)), m[::2]),
    "take": lambda d, m, a, b: (d.take(a * b), m[: a * b]),
    "skip": lambda d, m, a, b: (d.skip(a), m[a:]),
    "shard": lambda d, m, a, b: (d.shard(a, b % a), m[b % a :: a]),
    "repeat": lambda d, m, a, b: (d.repeat(a % 3), m * (a % 3)),
    "forever": lambda d, m, a, b: (d.repeat().take(5 * a), (m * 5 * a)[: 5 * a]),
    "concatenate": lambda d, m, a, b: (
        d.concatenate(d.map(shifted).take(a)),
        m + [shifted(r) for r in m[:a]],
    ),
    "zip": lambda d, m, a, b: (d.zip(d.skip(a)).map(lambda _, y: y), m[a:]),
    "rebatch": lambda d, m, a, b: (d.batch(a).unbatch(), m),
    "repad": lambda d, m, a, b: (d.padded_batch(a, side="left").unbatch(), m),
    "cache": lambda d, m, a, b: (d.cache(), m),
    "disk cache": lambda d, m, a, b: (d.cache(new_folder()), m),
    "prefetch": lambda d, m, a, b: (d.prefetch(a), m),
    "flat_map": lambda d, m, a, b: (d.flat_map(children), [c for r in m for c in children(r)]),
    "interleave": lambda d, m, a, b: (
        d.interleave(as_dataset, a, b),
        interleaved([children(r) for r in m], a, b),
    ),
}
RANDOM = {
    "buffer": lambda d, a, b: d.shuffle(a * b, seed=a),
    "permute": lambda d, a, b: d.shuffle(seed=a),
    "mix": lambda d, a, b: sf.mix([d, d.map(shifted).take(b)], [a, b], seed=b),
    "split": lambda d, a, b: d.split([0.7, 0.3], key="n", seed=a)[0],
    "split without a key": lambda d, a, b: d.split([0.7, 0.3], seed=a)[0],
    "chunks": lambda d, a, b: d.shuffle(a, seed=b, chunks=True),
    "random_map": lambda d, a, b: d.random_map(cropped, seed=a),
    "crop": lambda d, a, b: d.crop(a, seed=b),
    "mask": lambda d, a, b: d.mask_steps("seq", 0.5, mask_id=3, seed=a).select("n", "seq"),
    "negatives": lambda d, a, b: d.sample_negatives("seq", like="seq", size=4, seed=a),
    "pack and split": lambda d, a, b: d.pack(a, overflow="split").map(packed, ragged=True),
    "by length": lambda d, a, b: d.batch_by_length(a, window=3 * b, seed=b).unbatch(),
    "by tokens": lambda d, a, b: d.batch_by_length(max_tokens=3 * a, window=3 * b).unbatch(),
    "pack": lambda d, a, b: typed(d).pack(2 + a, window=2 * b).map(packed, ragged=True),
}
KINDS = ["slices", "generator", "plain", "gzip", "indexed", "indexed gzip"]
sources = st.tuples(st.sampled_from(KINDS), st.sampled_from(SIZES))
blocks = st.sampled_from([1, 3, 1000])


def steps(names):
    return st.lists(st.tuples(st.sampled_from(sorted(names)), small, small), max_size=4)


def build(files, start, recipe):
    dataset, model = source(files, *start)
    for name, a, b in recipe:
        try:
            if name in RANDOM:
                dataset = RANDOM[name](dataset, a, b)
            else:
                dataset, model = ORDERED[name](dataset, model, a, b)
        except ValueError as error:  # Orders of stages that have no right result.
            assert any(cause in str(error) for cause in ("leak", "split before", "be indexed"))
    return dataset, model


@settings(max_examples=250)
@given(sources, steps(ORDERED), blocks, st.sampled_from([1, 3]), small)
def test_pipelines_equal_the_list_model(files, start, recipe, block, threads, size):
    with pytest.MonkeyPatch.context() as patch:
        tiny_blocks(patch, block)
        dataset, model = build(files, start, recipe)
        for _ in range(2):
            assert values(dataset.iterate(threads=threads)) == model
        groups = [model[i : i + size] for i in range(0, len(model), size)]
        expected = [{key: [r[key] for r in group] for key in ("n", "seq")} for group in groups]
        assert values(dataset.padded_batch(size).iterate(threads=threads)) == expected
        shuffled = values(dataset.shuffle(seed=1)), values(dataset.shuffle(size, seed=1))
        for order in shuffled:
            assert sorted(order, key=repr) == sorted(model, key=repr)


def walk(iterator):
    states, elements = [iterator.state_dict()], []
    for element in iterator:
        elements.append(element)
        states.append(iterator.state_dict())
    return values(elements), states


@settings(max_examples=250)
@given(sources, steps([*ORDERED, *RANDOM, *RANDOM]), blocks, st.integers(0, 2))
@example(("plain", (13, 2, 6, 1)), [("buffer", 2, 3), ("interleave", 3, 2), ("mix", 1, 4)], 3, 1)
def test_every_position_resumes_whatever_the_blocks_and_threads(files, start, recipe, block, epoch):
    dataset, _ = build(files, start, recipe)
    elements, states = walk(dataset.iterate(epoch=epoch, threads=1))
    with pytest.MonkeyPatch.context() as patch:
        tiny_blocks(patch, block)
        assert walk(build(files, start, recipe)[0].iterate(epoch=epoch, threads=2)) == (
            elements,
            states,
        )
        for done in range(0, len(states), 1 + len(states) // 12):
            fresh = resumed(build(files, start, recipe)[0], states[done], threads=1)
            assert walk(fresh) == (elements[done:], states[done:])


@settings(max_examples=100)
@given(sources, steps([*ORDERED, *RANDOM]), small)
def test_length_and_indexing_agree_with_iteration(files, start, recipe, size):
    dataset = build(files, start, recipe)[0].batch(size).indexed()
    elements = values(dataset.iterate(epoch=0))
    if dataset._stage.addressable:
        assert values(dataset[i] for i in range(len(dataset))) == elements
    assert known_length(dataset) in (None, len(elements))


def known_length(dataset):
    try:
        return len(dataset)
    except TypeError:
        return None


def on_all_ranks(batches, world, state=None):
    ranks = [batches.distribute(rank, world) for rank in range(world)]
    walks = [walk(resumed(ds, state) if state else ds.iterate(epoch=0)) for ds in ranks]
    assert all(states == walks[0][1] for _, states in walks)
    return [
        [batch["n"] for batch in step] for step in zip(*(w[0] for w in walks), strict=True)
    ], walks[0][1]


def flat(steps_taken):
    return [n for step in steps_taken for batch in step for n in batch]


@settings(max_examples=160)
@given(sources, steps([*ORDERED, *RANDOM]), blocks, st.integers(1, 5), small, small)
@example(("indexed", (13, 2, 6, 1)), [("take", 4, 4), ("skip", 3, 1)], 1, 3, 4, 2)
def test_ranks_get_each_row_once_in_equal_steps_and_resume(
    files, start, recipe, block, size, world, other
):
    with pytest.MonkeyPatch.context() as patch:
        tiny_blocks(patch, block)
        batches = build(files, start, recipe)[0].padded_batch(size)
        whole = [batch["n"] for batch in values(batches.iterate(epoch=0))]
        rows = flat([whole])
        if -(-len(whole) // world) * world > len(rows):
            for rank in range(world):
                with pytest.raises(sf.DataError, match="remainder"):
                    values(batches.distribute(rank, world))
            return
        taken, states = on_all_ranks(batches, world)
        assert flat(taken) == rows
        assert len(taken) == -(-len(whole) // world)
        assert all(0 < len(batch) <= size for step in taken for batch in step)
        for done in sorted({0, *range(len(states))[-3:]}):
            assert on_all_ranks(batches, world, through_json(states[done]))[0] == taken[done:]
            left = flat(taken[done:])
            if len(left) >= len(whole) - done * world + world + other:  # Enough to split.
                assert flat(on_all_ranks(batches, other, states[done])[0]) == left
            assert flat(on_all_ranks(batches, 1, states[done])[0]) == left
