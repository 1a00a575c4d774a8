"""batch_by_length(by=...), and windows that are regrouped in the pool."""

import threading

import numpy as np
import pytest
from support import plain, tiny_blocks

import seqfeed as sf
from seqfeed.pipeline.stages import regroup

LENGTHS = np.random.default_rng(0).integers(1, 30, 96)


def clips():
    audio = [bytes([i]) * n for i, n in enumerate(LENGTHS)]
    return sf.from_slices({"id": np.arange(96), "samples": LENGTHS, "audio": audio})


class Decode:
    def __init__(self, thread_safe=False):
        self.thread_safe, self.seen = thread_safe, []

    def __call__(self, column):
        self.seen += [clip[0] for clip in column]
        return sf.Ragged.from_list([list(clip) for clip in column])


def test_rows_go_by_the_column_even_without_a_sequence():
    batches = list(clips().batch_by_length(8, by="samples"))
    assert sorted(sorted(batch["samples"].tolist()) for batch in batches) == (
        np.sort(LENGTHS).reshape(-1, 8).tolist()
    )


def test_a_sequence_can_be_named_too():
    rows = sf.from_slices({"a": [[1], [2, 2], [3], [4, 4]], "b": [[1] * 9, [2] * 9, [3], [4]]})
    batches = rows.batch_by_length(2, by="a")
    assert sorted(sorted(batch["a"].values[:, 0].tolist()) for batch in batches) == [[1, 3], [2, 4]]


BETWEEN = [
    lambda rows: rows,
    lambda rows: rows.shuffle(seed=1),
    lambda rows: rows.skip(4).shuffle(10, seed=1).prefetch(),
    lambda rows: rows.transform(samples=np.abs).transform(id=np.negative),
]


@pytest.mark.parametrize("between", BETWEEN)
@pytest.mark.parametrize("thread_safe", [False, True])
def test_each_rank_decodes_only_its_own_batches(between, thread_safe):
    options = {"max_tokens": 100, "window": 40}
    expected = between(clips().transform(audio=Decode())).batch_by_length(**options)
    for rank in range(3):
        decode = Decode(thread_safe)
        batches = between(clips().transform(audio=decode)).batch_by_length(by="samples", **options)
        mine = list(batches.distribute(rank, 3).iterate(epoch=0))
        assert plain(mine) == plain(list(expected.distribute(rank, 3).iterate(epoch=0)))
        assert sorted(decode.seen) == sorted(abs(i) for batch in mine for i in batch["id"].tolist())


def test_a_transform_that_the_lengths_depend_on_runs_first():
    rows = clips().transform(audio=Decode()).transform(audio=np.negative, samples=lambda n: n % 2)
    batches = list(rows.batch_by_length(8, by="samples"))
    assert sum(len(set(batch["samples"].tolist())) > 1 for batch in batches) <= 1
    assert all((batch["audio"].values[:, 0] == -batch["id"]).all() for batch in batches)


def test_a_postponed_transform_may_draw_and_resumes():
    def noisy(column):
        return column + np.random.random(len(column))

    batches = clips().transform(id=noisy).batch_by_length(8, by="samples", window=32)
    whole = [batch["samples"].tolist() for batch in batches.iterate(epoch=0)]
    first, second = batches.iterate(epoch=0), batches.iterate(epoch=0)
    next(first)
    second.load_state_dict(first.state_dict())
    assert [batch["samples"].tolist() for batch in second] == whole[1:]
    mine = batches.distribute(1, 2).iterate(epoch=0)
    assert [batch["samples"].tolist() for batch in mine] == whole[1::2]


def test_an_error_of_a_postponed_transform_names_its_record():
    def picky(column):
        if 7 in column:
            raise sf.DataError("seven")
        return column

    with pytest.raises(sf.DataError, match=r"record 7\b.*seven"):
        list(clips().transform(id=picky).batch_by_length(8, by="samples"))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"sample": [1]}, "no column 'samples'. Did you mean 'sample'"),
        ({"samples": [1.5]}, "'samples' holds float64"),
        ({"samples": ["a"]}, "'samples' holds strings"),
        ({"samples": np.ones((1, 2), int)}, r"of shape \(2,\)"),
        ({"samples": [1, -2, 99]}, "record 1.*cannot be negative"),
        ({"samples": [1, 99, -2]}, "record 1.*exceeds max_tokens=10"),
    ],
)
def test_what_is_no_length_is_named(columns, message):
    with pytest.raises(sf.SchemaError, match=message):
        list(sf.from_slices(columns).batch_by_length(max_tokens=10, by="samples"))


@pytest.mark.parametrize("stage", ["batch_by_length", "pack"])
def test_regrouping_in_the_pool_changes_nothing(stage, monkeypatch):
    monkeypatch.setattr(regroup, "_WORTH_A_THREAD", 0)
    threads = set()

    def noted(column):
        threads.add(threading.current_thread())
        return column

    rows = clips().transform(audio=Decode()).transform(id=noted)
    dataset = getattr(rows, stage)(8 if stage == "batch_by_length" else 40, window=16)

    def trace(count):
        iterator = dataset.iterate(epoch=0, threads=count)
        return [(plain(element), iterator.state_dict()) for element in iterator]

    assert trace(4) == trace(1)
    assert threads == {threading.current_thread()}


@pytest.mark.parametrize("unread", [0, 50, 96])
def test_records_give_what_their_rows_in_memory_give(tmp_path, monkeypatch, unread):
    """A window keeps records, except those that are mostly features left out of the schema."""
    tiny_blocks(monkeypatch, 40)
    rows = [{"id": i, "x": [i] * n} for i, n in enumerate(LENGTHS)]
    stored = [row | {"other": bytes(600 * (row["id"] < unread))} for row in rows]
    records = sf.read(
        sf.write(tmp_path / "a", stored), {"id": sf.Fixed("int64"), "x": sf.Seq("int64")}
    )
    for count in (1, 2):
        found, expected = (
            each.repeat(count).batch_by_length(8, window=120).iterate(epoch=0, threads=3)
            for each in (records, sf.from_slices(rows))
        )
        assert plain(list(found)) == plain(list(expected))
        assert found.report() == expected.report()
