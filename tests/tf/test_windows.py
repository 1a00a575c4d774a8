"""Windows that are flattened on blocks give what a dataset for each window gives."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import seqfeed.tf as tf

Dataset = tf.data.Dataset

RECIPES = [
    lambda x, y: x,
    lambda x, y: x.batch(3),
    lambda x, y: y.padded_batch(2, drop_remainder=True),
    lambda x, y: Dataset.zip((x.batch(2), y.ragged_batch(3))),
    lambda x, y: Dataset.zip({"now": x.take(2), "next": x.skip(1)}).batch(4),
    lambda x, y: x.map(lambda v: -v).batch(3).map(tf.reduce_sum),
    lambda x, y: y.batch(2),  # It fails where lengths differ.
    lambda x, y: x.filter(lambda v: v % 2 == 0).batch(2),
]
REDUCERS = [
    lambda key, rows: rows.padded_batch(3),
    lambda key, rows: rows.padded_batch(key + 1, drop_remainder=True),
    lambda key, rows: rows.map(lambda x, y: x + 100 * key),
    lambda key, rows: rows.repeat(2) if key == 1 else rows.skip(key),
]


def pairs(count, piece):
    """Return a source whose blocks have `piece` elements."""
    numbers = Dataset.range(count).batch(piece).flat_map(Dataset.from_tensor_slices)
    return numbers.map(lambda x: (x, tf.range(x // 3 % 3)))


def outcomes(dataset):
    def plain(x):
        return x.to_list() if isinstance(x, tf.RaggedTensor) else x.numpy().tolist()

    found, iterator = [], iter(dataset)
    while True:
        try:
            found.append(tf.nest.map_structure(plain, next(iterator)))
        except StopIteration:
            return found
        except tf.errors.InvalidArgumentError:
            found.append("failed")


small = st.integers(1, 6)


@settings(max_examples=60, deadline=None)
@given(st.integers(0, 25), st.integers(1, 25), small, small, small, st.booleans(), st.data())
def test_windows_and_their_flattening(count, piece, size, shift, stride, drop, data):
    windows = pairs(count, piece).window(size, shift, stride, drop)
    wanted = [list(range(at, count, stride)[:size]) for at in range(0, count, shift)]
    wanted = [each for each in wanted if len(each) == size or not drop]
    assert [outcomes(x) for x, _ in windows] == wanted
    recipe = data.draw(st.sampled_from(RECIPES))
    assert outcomes(windows.flat_map(recipe)) == outcomes(windows.interleave(recipe, 1))


@settings(max_examples=40, deadline=None)
@given(st.lists(st.integers(0, 3), max_size=40), st.integers(1, 40), st.sampled_from(REDUCERS))
def test_groups_come_when_full_and_the_rest_by_key(keys, piece, reducer):
    table, source = tf.constant([*keys, 0], tf.int64), pairs(len(keys), piece)
    filling, groups = {}, []
    for x, key in enumerate(keys):
        filling.setdefault(key, []).append(x)
        if len(filling[key]) == key + 2:
            groups.append((key, filling.pop(key)))
    wanted = []
    for key, members in groups + sorted(filling.items()):
        rows = Dataset.from_tensor_slices(np.array(members)).map(
            lambda x: (x, tf.range(x // 3 % 3))
        )
        wanted += outcomes(reducer(tf.constant(key, tf.int64), rows))
    found = source.group_by_window(lambda x, _: table[x], reducer, None, lambda key: key + 2)
    assert outcomes(found) == wanted


def test_errors_of_keys_and_sizes_keep_their_places():
    table = tf.constant([1, 1, 0, 1, 1], tf.int64)
    groups = Dataset.range(7).group_by_window(
        lambda x: table[x], lambda _, rows: rows.batch(9), window_size_func=lambda key: 2 * key
    )
    assert outcomes(groups) == [[0, 1], "failed", [3, 4], "failed", "failed"]


def test_the_function_is_not_called_for_each_window():
    calls = []
    windows = Dataset.range(300).window(3, 1).flat_map(lambda w: calls.append(1) or w.batch(3))
    calls.clear()
    assert len(list(windows)) == 300 and len(calls) == 1


def test_a_function_with_effects_draws_or_a_need_for_values_gets_each_window(capsys):
    windows = Dataset.range(40).window(2)
    assert len(list(windows.flat_map(lambda w: (tf.print("a"), w)[1]))) == 40
    assert capsys.readouterr().err == "a\n" * 20
    cut = windows.flat_map(lambda w: w.take(tf.random.uniform([], 0, 3, tf.int64, seed=1)))
    assert len(list(cut)) not in (0, 20, 40)
    assert outcomes(windows.flat_map(lambda w: w.skip(w.cardinality() - 1))) == [*range(1, 40, 2)]


@pytest.mark.parametrize("consumed", [0, 1, 5, 11])
def test_a_position_resumes(consumed):
    def made():
        rows = Dataset.range(40).window(4, 3).flat_map(lambda w: w.batch(3)).map(tf.reduce_sum)
        return rows.group_by_window(lambda x: x % 3, lambda k, w: w.batch(k + 1), 4).to_native()

    before, after = iter(made()), iter(made())
    head = [next(before).tolist() for _ in range(consumed)]
    after.load_state_dict(json.loads(json.dumps(before.state_dict())))
    assert head + [x.tolist() for x in after] == [x.tolist() for x in made()]


@pytest.mark.parametrize("bad", [{0, 1, 2, 3, 9}, {4, 5, 17, 22}, set(range(23))])
@pytest.mark.parametrize("shape", [(2, 1, 1), (3, 3, 1), (2, 5, 1), (3, 2, 2), (30, 4, 1)])
@pytest.mark.parametrize("drop", [False, True])
def test_no_window_closes_over_a_failed_element(bad, shape, drop):
    size, shift, stride = shape
    texts = Dataset.from_tensor_slices(["?" if i in bad else str(i) for i in range(23)])
    windows = texts.map(lambda text: tf.strings.to_number(text, tf.int64)).window(*shape, drop)
    found = windows.flat_map(lambda window: window.batch(size)).ignore_errors()
    every = [list(range(23))[first::stride][:size] for first in range(0, 23, shift)]
    expected = [each for each in every if bad.isdisjoint(each) and (len(each) == size or not drop)]
    assert [each.numpy().tolist() for each in found] == expected
