import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import crc32c, plain, resumed, tiny_blocks, until_error, values

import seqfeed as sf
from seqfeed.pipeline.iterator import DatasetIterator, Progress

PAIRS = st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), max_size=40)
LIMITS = st.sampled_from([(1, None), (3, None), (8, None), (None, 12), (None, 30), (4, 20)])


def pairs(lengths, source="columns"):
    rows = [{"id": i, "a": [i] * a, "b": [-i] * b} for i, (a, b) in enumerate(lengths)]
    if source == "generator" or not rows:
        return sf.from_generator(lambda: rows)
    return sf.from_slices(rows) if source == "columns" else sf.from_slices(rows).map(dict)


def of_lengths(*lengths):
    return sf.from_slices([[n] * n for n in lengths])


def ids(batches):
    return [batch["id"].tolist() for batch in batches]


def model(lengths, size, max_tokens, multiple, window):
    """Return, for each window, its ids and the widest width of each row in each batch."""
    window += -window % (size or 1)
    for start in range(0, len(lengths), window):
        rows, batches = lengths[start : start + window], []
        for width in sorted(max(row) + -max(row) % multiple for row in rows):
            count = len(batches[-1]) + 1 if batches else 10**9
            if count > (size or 10**6) or count * max(width, 1) > (max_tokens or 10**6):
                batches.append([])
            batches[-1].append(width)
        yield list(range(start, start + len(rows))), batches


@given(PAIRS, LIMITS, st.sampled_from([1, 4]), st.integers(1, 50))
def test_batches_are_those_of_a_plain_model(lengths, limits, multiple, window):
    size, max_tokens = limits
    options = {"max_tokens": max_tokens, "multiple": multiple, "window": window}
    batches = list(pairs(lengths).batch_by_length(size, **options))
    for batch in batches:
        assert batch["a"].to_list() == [[i] * lengths[i][0] for i in batch["id"]]
        assert batch["b"].to_list() == [[-i] * lengths[i][1] for i in batch["id"]]
        assert max(batch["a"].values.size, batch["b"].values.size) <= (max_tokens or 10**6)
    found = ids(batches)
    for members, expected in model(lengths, size, max_tokens, multiple, window):
        own, found = found[: len(expected)], found[len(expected) :]
        assert sorted(i for batch in own for i in batch) == members
        widths = [[max(lengths[i]) + -max(lengths[i]) % multiple for i in batch] for batch in own]
        assert sorted(widths) == sorted(expected)
    assert not found


@settings(max_examples=25)
@given(PAIRS, LIMITS, st.integers(1, 20), st.integers(1, 5), st.sampled_from([25, 1 << 25]))
def test_it_resumes_at_every_step_whatever_the_blocks(lengths, limits, window, block, most_values):
    def made(source):
        rows = pairs(lengths, source)
        return rows.batch_by_length(limits[0], max_tokens=limits[1], window=window)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("seqfeed.pipeline.stages.regroup.MOST_VALUES", most_values)
        expected = values(made("columns").iterate(epoch=1, threads=1))
        if limits[1] is None:
            assert len(expected) == -(-len(lengths) // limits[0])
        tiny_blocks(patch, block)
        for dataset in map(made, ("columns", "map", "generator")):
            iterator = dataset.iterate(epoch=1, threads=3)
            for step in range(len(expected) + 1):
                assert values(resumed(dataset, iterator.state_dict())) == expected[step:]
                assert plain(next(iterator, None)) == [*expected, None][step]


@settings(max_examples=25)
@given(st.integers(12, 60), st.sampled_from([(4, None), (None, 40)]), st.integers(2, 3))
def test_ranks_get_every_row_once_in_equally_many_steps(count, limits, world_size):
    rows = pairs([(i * 7 % 10, i % 4) for i in range(count)]).shuffle(seed=1)
    batches = rows.batch_by_length(limits[0], max_tokens=limits[1], window=16)
    shares = [batches.distribute(rank, world_size) for rank in range(world_size)]
    found = [ids(share.iterate(epoch=0)) for share in shares]
    assert len(set(map(len, found))) == 1
    assert sorted(i for rank in found for batch in rank for i in batch) == list(range(count))
    first = shares[0].iterate(epoch=0)
    for step, _ in enumerate(first, 1):
        assert ids(resumed(shares[-1], first.state_dict())) == found[-1][step:]


def test_the_budget_counts_padding():
    batches = values(of_lengths(1, 1, 8).batch_by_length(max_tokens=10))
    assert sorted(batches) == [[[1], [1]], [[8] * 8]]


def test_saved_positions_keep_their_meaning():
    batches = pairs([(i % 3, 1) for i in range(9)]).batch_by_length(2, window=6)
    assert ids(batches) == [[0, 3], [5, 2], [4, 1], [8], [6, 7]]
    iterator = batches.iterate(epoch=0)
    positions = [iterator.state_dict()["position"] for _ in iterator]
    first, second = 3820487226, crc32c(np.array([[0, 1], [1, 1], [2, 1]]).tobytes())
    assert positions == [
        [None, 0, 1, first],
        [None, 0, 2, first],
        [6, 1, 0],
        [6, 1, 1, second],
        [9, 2, 0],
    ]


@pytest.mark.parametrize("sizes", [{"size": 32}, {"max_tokens": 800}])
@pytest.mark.parametrize(
    "again",
    [
        lambda rows: rows.shuffle(seed=0).repeat(),
        lambda rows: rows.repeat(40).shuffle(64, seed=0).map(dict),
        lambda rows: sf.mix([rows.take(150).repeat(), rows.skip(150).repeat()], [3, 1], seed=0),
    ],
)
def test_repeats_do_not_fill_a_batch_with_copies(again, sizes):
    rows = pairs([(n % 50 + 1, 1) for n in range(200)])
    batches = ids(again(rows).batch_by_length(**sizes, window=4000).take(150))
    assert sum(len(set(batch)) for batch in batches) > 0.97 * sum(map(len, batches))


def test_each_epoch_and_seed_has_other_batches_in_another_order():
    rows = pairs([(i % 10, 0) for i in range(400)])
    batches = rows.batch_by_length(8)
    first, second, other = ids(batches), ids(batches), ids(rows.batch_by_length(8, seed=1))
    assert first == ids(rows.batch_by_length(8))
    assert not set(map(frozenset, first)) & set(map(frozenset, second + other))
    assert abs(np.corrcoef([batch[0] % 10 for batch in first], range(50))[0, 1]) < 0.4
    with pytest.raises(ValueError, match="needs a seed"):
        rows.batch_by_length(8, seed=None).distribute(0, 2)


def test_two_columns_are_sorted_together():
    lengths = np.random.default_rng(0).integers(1, 13, size=(8000, 2)).tolist()
    iterator = iter(pairs(lengths).batch_by_length(16))
    assert len(list(iterator)) == 500
    assert max(column["padding"] for column in iterator.report()["columns"].values()) < 0.02


def test_it_takes_the_options_of_padded_batch_and_reports():
    rows = sf.from_slices({"x": [[1, 2, 3, 4], [5]], "words": [["a"], ["b"]]})
    options = {"max_length": 3, "keep": "last", "side": "left", "fill": -1}
    iterator = iter(rows.batch_by_length(2, boundaries={"words": [2, 4]}, **options))
    [batch] = iterator
    assert batch["x"].values.tolist() == [[-1, -1, 5], [2, 3, 4]]
    assert batch["words"].values.tolist() == [[b"", b"b"], [b"", b"a"]]
    assert (iterator.report()["padding"], iterator.report()["truncated"]) == (0.4, 1)


def test_the_remainder_that_is_dropped_is_not_the_longest_rows():
    batches = of_lengths(9, 1, 8, 2, 3).batch_by_length(2, drop_remainder=True)
    iterator = iter(batches)
    assert sorted(batch.lengths.tolist() for batch in iterator) == [[1, 2], [8, 9]]
    assert (len(batches), iterator.report()["dropped"]) == (2, 1)
    assert list(of_lengths(1).batch_by_length(2, drop_remainder=True)) == []


def test_large_rows_end_a_window_early(monkeypatch):
    monkeypatch.setattr("seqfeed.pipeline.stages.regroup.MOST_VALUES", 1000)
    rows = [{"id": i, "x": [1], "image": bytes(90)} for i in range(100)]
    batches = ids(sf.from_slices(rows).repeat().batch_by_length(4).take(3))
    assert sorted(i for batch in batches for i in batch) == list(range(12))


def test_a_row_beyond_the_budget_is_named_after_the_windows_before_it(tmp_path):
    [path] = sf.write(tmp_path / "a.tfrecord", [{"x": [1] * n} for n in (1, 2, 3, 11, 4)])
    batches, error = until_error(
        sf.read(path).batch_by_length(max_tokens=10, window=2), sf.SchemaError
    )
    assert (batches, error.record) == ([{"x": [[1], [1, 1]]}], 3)
    assert "'x' has 11 steps" in str(error) and "max_tokens=10" in str(error)
    assert len(list(sf.read(path).batch_by_length(max_tokens=10, max_length=10))) == 3


def test_a_consumer_that_goes_on_after_errors_loses_only_those_rows():
    stage = of_lengths(1, 11, 2, 12, 3).batch_by_length(max_tokens=10)._stage
    iterator = DatasetIterator(stage, Progress(), 0, 1, recover=True)
    for steps in (11, 12):
        with pytest.raises(sf.SchemaError, match=f"{steps} steps"):
            next(iterator)
    assert values(iterator) == [[[1], [2, 2], [3, 3, 3]]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs a size"),
        ({"size": 0}, "size must be at least 1"),
        ({"max_tokens": 8, "drop_remainder": True}, "none is a remainder"),
        ({"size": 2, "maxlength": 3}, "no padding option 'maxlength'"),
    ],
)
def test_mistakes_show_when_the_pipeline_is_built(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        of_lengths(1).batch_by_length(**options)


def test_data_that_does_not_suit_is_explained():
    with pytest.raises(sf.SchemaError, match="Tokenize text first"):
        list(sf.from_slices(["a text"]).batch_by_length(2))
    with pytest.raises(sf.SchemaError, match="no column 'c'"):
        list(pairs([(1, 1)]).batch_by_length(2, max_length={"c": 1}))
    with pytest.raises(sf.StateError, match="window=4"):
        state = iter(of_lengths(1).batch_by_length(2, window=4)).state_dict()
        resumed(of_lengths(1).batch_by_length(2), state)
