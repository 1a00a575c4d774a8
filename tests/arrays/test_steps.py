"""Each sequence operation, against plain lists."""

import itertools
import math
import operator
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import seqfeed as sf

SMALL = st.integers(-3, 3)
STEPS = {
    "number": SMALL,
    "string": st.sampled_from([b"", b"a", b"a\0", "é".encode()]),
    "vector": st.lists(SMALL, min_size=2, max_size=2),
    "nested": st.lists(SMALL, max_size=3),
}
BOUND = st.none() | st.integers(-6, 6) | st.sampled_from([-(2**70), 2**63 - 1])


def column(rows, kind="number", side=None):
    steps = [step for row in rows for step in row]
    if kind == "string":
        values = sf.Strings.from_list([b"unused", *steps])[1:]
    elif kind == "nested":
        values = sf.Ragged.from_list(steps)
    else:
        values = np.array(steps, np.int64).reshape(-1, *[2] * (kind == "vector"))
    ragged = sf.Ragged.from_lengths(values, [len(row) for row in rows])
    return ragged.pad(6, side=side, fill=b"?" if kind == "string" else 99) if side else ragged


@st.composite
def cases(draw, *kinds):
    kind = draw(st.sampled_from(kinds or list(STEPS)))
    rows = draw(st.lists(st.lists(STEPS[kind], max_size=5), max_size=4))
    return rows, column(rows, kind, draw(st.sampled_from([None, None, "left", "right"]))), kind


def each_row(data, rows, strategy):
    return [data.draw(strategy) for _ in rows]


def check(result, wanted, source):
    assert result.tolist() == wanted
    assert type(result) is type(source)
    assert getattr(result, "side", None) == getattr(source, "side", None)


def fails_at(row, call):
    with pytest.raises(sf.DataError) as caught:
        call()
    assert caught.value.record == row


@given(cases(), BOUND, BOUND, st.sampled_from([None, 1, 2, -1, -3, 2**70, -(2**70)]))
def test_slices_are_pythons(case, start, stop, step):
    rows, x, _ = case
    check(x[:, start:stop:step], [row[start:stop:step] for row in rows], x)
    check(x[::-1, start:stop], [row[start:stop] for row in rows[::-1]], x)


@given(cases(), st.sampled_from([1, -1, 2]), st.data())
def test_each_row_may_have_its_own_bounds(case, step, data):
    rows, x, _ = case
    starts, stops = (each_row(data, rows, st.integers(-6, 6)) for _ in range(2))
    wanted = [row[a:b:step] for row, a, b in zip(rows, starts, stops, strict=True)]
    check(x.slice_steps(np.int32(starts), stops, step), wanted, x)


@given(cases(), st.integers(-3, 3), st.data())
def test_one_step_of_each_row(case, index, data):
    rows, x, kind = case
    default, indices = data.draw(STEPS[kind]), each_row(data, rows, st.integers(-3, 3))
    pairs = zip(rows, indices, strict=True)
    wanted = [row[i] if -len(row) <= i < len(row) else default for row, i in pairs]
    assert x.at(indices, default=default).tolist() == wanted
    if short := [n for n, row in enumerate(rows) if not -len(row) <= index < len(row)]:
        fails_at(short[0], lambda: x[:, index])
    else:
        assert x[:, index].tolist() == [row[index] for row in rows]


@given(cases(), st.sampled_from([None, "left"]), st.data())
def test_a_mask_keeps_steps(case, side, data):
    rows, x, _ = case
    masks = [each_row(data, row, st.booleans()) for row in rows]
    wanted = [list(itertools.compress(*pair)) for pair in zip(rows, masks, strict=True)]
    check(x[column(masks, side=side) == 1], wanted, x)


@given(cases("vector", "nested"), BOUND)
def test_later_axes_work_within_each_step(case, stop):
    rows, x, kind = case

    def within(function):
        return [[function(step) for step in row] for row in rows]

    check(x[..., :stop], within(lambda step: step[:stop]), x)
    check(np.sum(x, axis=-1), within(sum), x)
    check(np.max(x, axis=2, initial=-9), within(lambda step: max(step, default=-9)), x)
    check(np.flip(x, 2), within(lambda step: step[::-1]), x)
    check(np.sort(x), within(sorted), x)
    check(np.cumsum(x, 2), within(lambda step: list(itertools.accumulate(step))), x)
    check(np.cumsum(np.diff(x, prepend=0), 2), rows, x)
    check(np.take_along_axis(x, np.argsort(x), 2), within(sorted), x)
    check(np.concatenate([x, x], 2), within(lambda step: step * 2), x)
    check(x - np.sum(x, 2, keepdims=True), within(lambda s: [v - sum(s) for v in s]), x)
    if kind == "nested":
        check(x[x > 0], within(lambda step: [v for v in step if v > 0]), x)


@given(cases("number", "vector", "nested"), st.data())
def test_a_value_for_each_row_is_broadcast(case, data):
    rows, x, _ = case
    limits = each_row(data, rows, SMALL)
    array = np.array(limits, np.int64).reshape(-1, *[1] * (x.ndim - 1))

    def valuewise(function):
        def apply(item, n):
            return [apply(each, n) for each in item] if type(item) is list else function(item, n)

        return list(map(apply, rows, limits))

    check(array - x, valuewise(lambda v, n: n - v), x)
    check(np.where(x > array, x, array), valuewise(max), x)
    check(np.clip(x, None, array), valuewise(min), x)
    check(np.isin(x, {0, 2}, invert=True), valuewise(lambda v, _: v not in (0, 2)), x)
    check(divmod(x, 2)[1], valuewise(lambda v, _: v % 2), x)
    check(np.searchsorted([0, 2], x), valuewise(lambda v, _: (v > 0) + (v > 2)), x)


@given(cases("string"))
def test_strings_are_compared_and_chosen_exactly(case):
    rows, x, _ = case
    check(np.isin(x, ["é", "a", "a"]), [[v in (b"a", "é".encode()) for v in r] for r in rows], x)
    check(np.where(x != "a", x, "b\0"), [[b"b\0" if v == b"a" else v for v in r] for r in rows], x)
    assert np.max(x, axis=1, initial="").tolist() == [max(row, default=b"") for row in rows]


REDUCTIONS = [(np.sum, sum), (np.prod, math.prod), (np.any, any), (np.all, all)]
REDUCTIONS += [(np.min, min), (np.max, max), (np.count_nonzero, lambda v: sum(map(bool, v)))]
REDUCTIONS += [(np.mean, lambda values: sum(values) / len(values) if values else None)]


@pytest.mark.filterwarnings("ignore:invalid value")
@given(cases("number", "vector", "nested"))
def test_reductions_combine_the_steps_of_each_row(case):
    rows, x, kind = case
    for function, model in REDUCTIONS:
        if model in (min, max) and kind != "nested" and [] in rows:
            fails_at(rows.index([]), lambda: function(x, axis=1))  # noqa: B023
            continue
        wanted = []
        for row in rows:
            width = 2 if kind == "vector" else kind == "nested" and max(map(len, row), default=0)
            places = [model([step[i] for step in row if i < len(step)]) for i in range(width)]
            wanted.append(model(row) if kind == "number" else places)
        assert str(function(x, axis=1).tolist()).replace("nan", "None") == str(wanted)


@given(
    cases("number", "vector"), st.sampled_from(["i8", "i1", "u2", "?", "f2", "f4", "f8", "m8[s]"])
)
def test_running_operations_are_numpys_on_each_row(case, dtype):
    x = case[1].astype(dtype)
    x = x / 7 if dtype[0] == "f" else x
    for function in (np.cumsum, np.diff, np.flip, np.sort, np.argsort):
        options = {"kind": "stable"} if function is np.argsort else {}
        result, wanted = function(x, axis=1), [function(row, axis=0, **options) for row in x]
        check(result, [row.tolist() for row in wanted], x)
        assert all(row.dtype == result.dtype for row in wanted)


@given(cases("string"))
def test_strings_sort_by_their_bytes(case):
    rows, x, _ = case
    check(np.sort(x, axis=1), list(map(sorted, rows)), x)


@pytest.mark.parametrize("dtype", ["f4", "M8[s]"])
def test_nan_sorts_last(dtype):
    values = np.array([3, 0, 1, 0, 2]).astype(dtype)
    values[[1, 3]] = "nan" if dtype == "f4" else "nat"
    assert np.argsort(sf.Ragged(values, [0, 5])).tolist() == [[2, 4, 0, 1, 3]]


@given(cases(), st.data())
def test_steps_are_taken_by_each_rows_indices(case, data):
    rows, x, _ = case
    sizes = [
        st.lists(st.integers(-len(r), len(r) - 1), max_size=7) if r else st.just([]) for r in rows
    ]
    indices = [data.draw(each) for each in sizes]
    wanted = [[row[i] for i in chosen] for row, chosen in zip(rows, indices, strict=True)]
    check(np.take_along_axis(x, column(indices), axis=1), wanted, x)
    if rows:
        indices[-1].append(len(rows[-1]))
        fails_at(len(rows) - 1, lambda: np.take_along_axis(x, column(indices), axis=1))


@given(cases(), st.data())
def test_concatenation_joins_steps_or_rows(case, data):
    rows, x, kind = case
    others = each_row(data, rows, st.lists(STEPS[kind], max_size=3))
    y = column(others, kind)
    wanted = [a + b + a for a, b in zip(rows, others, strict=True)]
    check(np.concatenate([x, y, x], axis=1), wanted, x)
    check(np.concatenate([x, y]), rows + others, x)


@given(cases("number"), cases())
def test_a_lookup_gives_each_value_a_row_of_the_table(case, tables):
    (rows, x, _), (entries, table, _) = case, tables
    size = len(entries)
    if wrong := [n for n, row in enumerate(rows) if any(not -size <= v < size for v in row)]:
        fails_at(wrong[0], lambda: x.lookup(table))
    else:
        check(x.lookup(table), [[entries[v] for v in row] for row in rows], x)
    check(x.lookup(np.eye(4)), [[np.eye(4)[v].tolist() for v in row] for row in rows], x)
    words = sf.Strings.from_list("abcd")
    check(np.take(words, x, axis=0), [[words[v] for v in row] for row in rows], x)


def test_arrays_join_in_as_steps_and_indices():
    x = column([[1, 2], [3]])
    assert np.concatenate([[[0.5], [0.5]], x], 1).tolist() == [[0.5, 1, 2], [0.5, 3]]
    assert np.take_along_axis(x, np.array([[-1, 0]]), 1).tolist() == [[2, 1], [3, 3]]
    assert np.take_along_axis(np.eye(2, 4), x, 1).tolist() == [[0, 0], [0]]
    words = sf.Ragged.from_list([["a"], []])
    assert np.concatenate([words, np.full((2, 1), "z")], 1).tolist() == [[b"a", b"z"], [b"z"]]
    with pytest.raises(TypeError, match="only with strings"):
        np.concatenate([words, x], 1)


def test_errors_name_the_outermost_row():
    x, nested = column([[1], [2, 3], [4]]), column([[[1], [2]], [], [[3], []]], "nested")
    fails_at(1, lambda: x + column([[1], [2], [3, 4]]))
    fails_at(2, lambda: x[column([[1], [2, 3], []]) > 0])
    fails_at(1, lambda: x + x[:, :1])
    fails_at(2, lambda: x[[1, 2], 1])
    fails_at(2, lambda: nested[:, :, 0])
    fails_at(2, lambda: np.min(nested, axis=2))
    fails_at(2, lambda: nested + nested[:, ::-1])
    fails_at(2, lambda: nested.lookup(np.arange(3)))
    with pytest.raises(sf.DataError, match=r"\[rows, 1\]"):
        x - x.lengths
    with pytest.raises(IndexError) as caught:
        x[:, 1]
    assert pickle.loads(pickle.dumps(caught.value)).record == 0


def test_the_dtype_of_a_result_does_not_depend_on_the_rows():
    for rows in ([[1]], [[]], []):
        x = column(rows).astype("int32")
        assert (x.at(0, default=0).dtype, x.at(0, default=np.nan).dtype) == (np.int32, np.float64)
        assert (np.sum(x, 1).dtype, np.max(x, 1, initial=0).dtype) == (np.int64, np.int32)
    assert (sf.Ragged.from_list([[]]) == "click").tolist() == [[]]


@pytest.mark.parametrize("rows", [[[1, 2, 3], [4, 5, 6]], [[1], []]])
def test_padded_results_keep_their_fill_and_a_width_that_no_length_changes(rows):
    x = sf.Ragged.from_list(rows).pad(3, fill=-100)
    results = [x[:, 1:], x[:, -2:1], x[x % 2 == 0], np.diff(x), np.concatenate([x, x], 1)]
    assert [each.shape[1] for each in results] == [2, 1, 3, 2, 6]
    assert all((each.values[~each.mask] == -100).all() for each in results)
    assert x[x.values > 1].equals(x[x > 1])
    assert not np.argsort(x).values[~x.mask].any()


@pytest.mark.parametrize("side", [None, "left"])
@pytest.mark.parametrize(
    ("call", "error"),
    [
        (np.transpose, TypeError),
        (np.add.accumulate, TypeError),
        (lambda x: np.sum(x, axis=0), TypeError),
        (lambda x: np.isin(x, x), TypeError),
        (lambda x: np.sum(x, axis=2), np.exceptions.AxisError),
        (lambda x: x[x], IndexError),
        (lambda x: x[:, ::0], ValueError),
        (lambda x: x[:, 0, 0], IndexError),
        (lambda x: x.slice_steps([0, 1, 2]), ValueError),
        (lambda x: x.slice_steps(0.5), TypeError),
        (lambda x: operator.add(x, x[..., None]), ValueError),
    ],
)
def test_what_has_no_meaning_is_refused_even_for_equal_rows(call, error, side):
    with pytest.raises(error):
        call(column([[1, 2], [3, 4]], side=side))


def test_large_columns_give_what_small_ones_do():
    rng = np.random.default_rng(0)
    lengths = rng.integers(0, 8, 40_000)
    x = sf.Ragged.from_lengths(rng.random(lengths.sum()), lengths)

    def recipe(x):
        x = np.concatenate([x[x > 0.3][:, ::-1], np.cumsum(x, 1)[:, 1:]], 1)
        return np.sort(x) - np.sum(x, 1, keepdims=True) + x.at(0, default=0)[:, None]

    assert recipe(x).equals(np.concatenate([recipe(x[i : i + 500]) for i in range(0, len(x), 500)]))


@pytest.mark.parametrize("offsets", [[0, 9], [0, 2, 1, 2], [0, -1, 2]])
@pytest.mark.parametrize("call", [np.argsort, lambda x: np.cumsum(x, 1), lambda x: x[x > 0]])
def test_offsets_that_were_overwritten_are_refused_by_the_kernel(offsets, call):
    with pytest.raises(ValueError, match="outside the values"):
        call(sf.Ragged.unchecked(np.arange(2), np.array(offsets)))
