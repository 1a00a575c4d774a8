"""Windows, and packing that splits documents."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import resumed, tiny_blocks, until_error, values

import seqfeed as sf

sizes, small = st.lists(st.integers(0, 9), min_size=1, max_size=7), st.integers(1, 4)
blocks = st.sampled_from([1, 3, 99])


def rows_of(lengths):
    return [
        {"user": n, "x": [100 * n + i for i in range(size)], "w": [b"%d" % i for i in range(size)]}
        for n, size in enumerate(lengths)
    ]


def in_memory(rows):
    return sf.from_slices({name: [row[name] for row in rows] for name in rows[0]})


def listed(rows, length, stride, least, anchor):
    for row in rows:
        size = len(row["x"])
        spans = [(start, min(size, start + length)) for start in range(0, size, stride)]
        if anchor == "end":
            spans = [(max(0, end - length), end) for end in range(size, 0, -stride)][::-1]
        for a, b in spans:
            if b - a >= least:
                yield {"user": row["user"], "x": row["x"][a:b], "w": row["w"][a:b]}


@given(sizes, small, small, small, st.sampled_from(["end", "start"]), blocks)
def test_windows_equal_their_list_model(lengths, length, stride, least, anchor, block):
    rows, least = rows_of(lengths), min(least, length)
    expected = list(listed(rows, length, stride, least, anchor))
    with pytest.MonkeyPatch.context() as patch:
        tiny_blocks(patch, block)
        for source in (sf.from_generator(lambda: rows), in_memory(rows).map(dict), in_memory(rows)):
            windows = source.windows(length, stride=stride, min_length=least, anchor=anchor)
            assert values(windows) == expected
            assert sorted(values(windows.shuffle(seed=0)), key=repr) == sorted(expected, key=repr)
        assert values(windows[i] for i in range(len(windows))) == expected


@pytest.fixture
def path(tmp_path):
    return sf.write(tmp_path / "a.tfrecord", rows_of([3, 30] * 40))[0]


def watched(path, seen):
    def note(users):
        seen.extend(users.tolist())
        return users

    note.thread_safe = True
    return sf.read(path).transform(user=note)


def test_a_pass_in_order_decodes_each_record_once(path):
    seen = []
    assert len(values(iter(watched(path, seen).windows(2).padded_batch(7)))) == 178
    assert sorted(seen) == list(range(80))


def test_a_rank_of_a_shuffled_pass_reads_only_the_records_of_its_windows(path):
    seen = []
    batches = watched(path, seen).windows(30).shuffle(seed=0).batch(5).distribute(1, 4)
    assert len(batches) == 2
    seen.clear()
    users = [user for batch in values(batches) for user in batch["user"]]
    assert sorted(seen) == sorted(users) and len(users) == 10


@pytest.mark.parametrize("room", [0, 5000, 2**30])
def test_a_shuffled_pass_is_the_same_however_many_records_stay_decoded(path, monkeypatch, room):
    expected = values(in_memory(rows_of([3, 30] * 40)).windows(3).shuffle(seed=0))
    monkeypatch.setattr("seqfeed.pipeline.stages.windows._MOST_DECODED_BYTES", room)
    tiny_blocks(monkeypatch, 20)
    assert values(sf.read(path).windows(3).shuffle(seed=0).iterate(threads=3)) == expected


def test_the_lengths_are_kept_until_the_recipe_or_the_file_changes(path, monkeypatch):
    def count(least):
        return len(sf.read(path).where(lambda c: c["user"] >= least).windows(3))

    assert (count(0), count(40)) == (40 * 29, 20 * 29)
    with monkeypatch.context() as patch:
        patch.setattr("seqfeed.pipeline.stages.windows.aligned", None)
        assert count(0) == 40 * 29
    sf.write(path, rows_of([5]))
    assert count(0) == 3
    assert len(sf.clear_cache(path)) == 4


def test_an_error_of_a_record_comes_at_its_first_window(path):
    def fail(users):
        if armed and 7 in users:
            raise KeyError(7)
        return users

    armed, fail.thread_safe = False, True
    windows = sf.read(path).transform(user=fail).windows(3).shuffle(seed=0)
    everything, armed = values(windows.iterate(epoch=0)), True
    first = [row["user"] for row in everything].index(7)
    assert until_error(windows.iterate(epoch=0), KeyError)[0] == everything[:first]


def test_a_length_that_has_changed_is_an_error():
    cuts = iter([5, 4])
    windows = sf.from_slices({"x": [[1] * 9]}).map(lambda row: {"x": row["x"][: next(cuts)]})
    with pytest.raises(sf.SchemaError, match="random_map"):
        list(windows.windows(2).shuffle(seed=0))


@given(sizes, st.integers(1, 6), blocks)
def test_packing_that_splits_loses_no_step_and_resumes(lengths, length, block):
    rows = rows_of(lengths)
    steps = [(row["user"], x) for row in rows for x in row["x"]]
    expected = []
    for start in range(0, len(steps), length):
        users, xs = map(list, zip(*steps[start : start + length], strict=True))
        owners, spare = list(dict.fromkeys(users)), [0] * (length - len(xs))
        expected.append(
            {
                "user": owners,
                "x": xs + spare,
                "x_segment_ids": [owners.index(user) + 1 for user in users] + spare,
                "x_positions": [i - users.index(user) for i, user in enumerate(users)] + spare,
            }
        )
    packed = in_memory(rows).select("user", "x").pack(length, overflow="split")
    iterator = iter(packed)
    states = [iterator.state_dict() for _ in iterator]
    with pytest.MonkeyPatch.context() as patch:
        tiny_blocks(patch, block)
        assert values(packed) == expected
        for done, state in enumerate(states, 1):
            assert values(resumed(packed, state)) == expected[done:]


def test_packing_that_splits_needs_aligned_sequences():
    rows = sf.from_slices({"x": [[1], [2]], "y": [[1], np.arange(2)]})
    with pytest.raises(sf.SchemaError, match=r"record 1: 'y' has 2 steps.*select"):
        list(rows.pack(4, overflow="split"))
