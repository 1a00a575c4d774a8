import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import plain, resumed, tiny_blocks, values

import seqfeed as sf
from seqfeed import _kernel

PAIRS = st.lists(st.tuples(st.integers(0, 9), st.integers(0, 6)), min_size=1, max_size=40)


def rows_of(lengths):
    return [
        {"id": i, "a": list(range(i, i + a)), "b": [-i] * b} for i, (a, b) in enumerate(lengths)
    ]


def model(rows, lengths, window):
    for start in range(0, len(rows), window):
        groups = []
        for row in rows[start : start + window]:
            for group in groups:
                if all(sum(len(r[k]) for r in [*group, row]) <= n for k, n in lengths.items()):
                    group.append(row)
                    break
            else:
                groups.append([row])
        for group in groups:
            packed = {"id": [row["id"] for row in group]}
            for name, length in lengths.items():
                steps = [(v, s, p) for s, r in enumerate(group, 1) for p, v in enumerate(r[name])]
                steps += [(0, 0, 0)] * (length - len(steps))
                names = name, f"{name}_segment_ids", f"{name}_positions"
                packed |= dict(zip(names, map(list, zip(*steps, strict=True)), strict=True))
            yield packed


@given(PAIRS, st.integers(9, 20), st.integers(6, 12), st.integers(1, 50))
def test_rows_are_those_of_a_plain_model(lengths, a, b, window):
    rows, length = rows_of(lengths), {"a": a, "b": b}
    found = values(sf.from_slices(rows).pack(length, window=window))
    assert found == list(model(rows, length, window))


@settings(max_examples=20)
@given(PAIRS, st.integers(1, 20), st.integers(1, 5))
def test_it_resumes_at_every_step_whatever_the_blocks(lengths, window, block):
    rows = rows_of(lengths)
    expected = list(model(rows, {"a": 12, "b": 12}, window))
    with pytest.MonkeyPatch.context() as patch:
        tiny_blocks(patch, block)
        for source in (sf.from_slices(rows), sf.from_generator(lambda: rows)):
            dataset = source.pack(12, window=window)
            iterator = dataset.iterate(epoch=0, threads=3)
            for step in range(len(expected) + 1):
                assert values(resumed(dataset, iterator.state_dict())) == expected[step:]
                assert plain(next(iterator, None)) == [*expected, None][step]


@pytest.mark.parametrize("count", range(20, 50, 3))
def test_ranks_get_every_element_once_in_equally_many_steps(count):
    rows = sf.from_slices(rows_of([(i * 7 % 10, i % 4) for i in range(count)]))
    batches = rows.shuffle(seed=0).pack(12, window=16).batch(4)
    ranks = [list(batches.distribute(rank, 3)) for rank in range(3)]
    assert len(set(map(len, ranks))) == 1
    assert sorted(i for rank in ranks for b in rank for i in b["id"].values) == list(range(count))


@pytest.mark.parametrize("batch", [sf.Dataset.batch, sf.Dataset.padded_batch])
def test_batches_of_packed_rows_are_plain_arrays(batch):
    rows = sf.from_slices({"x": sf.Ragged.from_list([[0, 1], [2, 3], [4]], "float32")})
    [found] = batch(rows.pack(3), 2)
    assert {name: (column.dtype.name, column.tolist()) for name, column in found.items()} == {
        "x": ("float32", [[0, 1, 4], [2, 3, 0]]),
        "x_segment_ids": ("int32", [[1, 1, 2], [1, 1, 0]]),
        "x_positions": ("int32", [[0, 1, 0], [0, 1, 0]]),
    }
    assert all(column.flags.writeable for column in found.values())


def test_a_sequence_that_is_too_long_is_named_unless_it_may_be_cut(tmp_path):
    [path] = sf.write(tmp_path / "a.tfrecord", [{"x": [1]}, {"x": [1, 2, 3, 4, 5]}])
    with pytest.raises(sf.SchemaError, match=r"record 1 .*'x' has 5 steps.*max_length=4"):
        list(sf.read(path).pack(4))
    iterator = iter(sf.read(path).pack(4, max_length=4, keep="last", fill=-1))
    assert [row["x"].tolist() for row in iterator] == [[1, -1, -1, -1], [2, 3, 4, 5]]
    assert (iterator.report()["padding"], iterator.report()["truncated"]) == (3 / 8, 1)


def test_every_kind_of_column_is_packed():
    data = {
        "words": [["a"], ["b"]],
        "vectors": sf.Ragged(np.ones((2, 2), np.int8), [0, 1, 2]),
        "baskets": [[[1, 2]], [[3]]],
        "padded": sf.Ragged.from_list([[], [5]]).pad(side="left"),
        "user": {"name": ["x", "y"], "place": np.eye(2, dtype=int)},
    }
    [row] = values(sf.from_slices(data).pack(3, fill={"words": "_"}))
    assert {name: row[name] for name in data} == {
        "words": [b"a", b"b", b"_"],
        "vectors": [[1, 1], [1, 1], [0, 0]],
        "baskets": [[1, 2], [3], []],
        "padded": [5, 0, 0],
        "user": {"name": [b"x", b"y"], "place": [[1, 0], [0, 1]]},
    }
    assert row["padded_segment_ids"] == [2, 0, 0]


def test_a_sequence_without_a_name_becomes_a_dict():
    row = {"values": [4, 5, 0], "segment_ids": [1, 2, 0], "positions": [0, 0, 0]}
    assert values(sf.from_slices([[4], [5]]).pack(3)) == [row]
    assert values(sf.from_slices(([[4], [5]], [0, 1])).pack(3)) == [(row, [0, 1])]


def test_mistakes_are_explained():
    rows = sf.from_slices({"x": [[1]], "x_positions": [[1]]})
    with pytest.raises(sf.SchemaError, match="'x_positions', but there already is one"):
        list(rows.pack(4))
    with pytest.raises(sf.SchemaError, match="'x_positions' is a sequence, so pack needs a length"):
        list(rows.pack({"x": 4}))
    for length in (0, None, {}, {"x": 0}, 2**31):
        with pytest.raises(ValueError, match="length of at least 1"):
            rows.pack(length)


@pytest.mark.parametrize(("sizes", "room"), [([5], [4]), ([-1], [4]), ([1], [4, 4]), ([1], [])])
def test_the_kernel_checks_its_input(sizes, room):
    with pytest.raises(ValueError):
        _kernel.first_fit(np.array(sizes), np.array(room, np.int64))
