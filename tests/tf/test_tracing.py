"""What tracing promises: which path a function takes, its side effects, errors and randomness."""

import threading

import numpy as np
import pytest

import seqfeed.tf as tf
from seqfeed.arrays import Ragged, Strings
from seqfeed.tf._tracing.traced_function import Traced

NUMBER = (tf.TensorSpec([], tf.int64),)
SEQUENCE = (tf.TensorSpec([None], tf.int64),)
TEXT = (tf.TensorSpec([], tf.string),)
LIFTED = "traced, and run on whole blocks"
ROWS = Ragged.from_list([[1, 2, 3], [], [4]])


def run(traced, values):
    return traced.run_columns((np.array(values),), len(values)).tolist()


def test_python_side_effects_happen_once():
    calls = []
    traced = Traced(lambda x: calls.append(x.shape) or x + len(calls), NUMBER)
    assert run(traced, [1, 2]) == [2, 3]
    assert int(traced.run_one((tf.constant(5, tf.int64),))) == 6
    assert calls == [[]]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: tf.cast(x, tf.float32) * 2 + 1,
        lambda x: {"last": x[-50:], "length": tf.shape(x)[0], "pair": (x[:-1], x[1:])},
        lambda x: tf.pad(x[:5], [[0, 5 - tf.size(x[:5])]]),
        lambda x: tf.concat([[1], x, [2]], 0),
        lambda x: tf.slice(x, [0], [tf.minimum(tf.size(x), 2)]),
        lambda x: tf.sequence_mask(tf.size(x)),
        lambda x: tf.boolean_mask(x, x > 1),
        lambda x: tf.strings.split(tf.strings.reduce_join(tf.strings.as_string(x))),
        lambda x: tf.lookup.StaticVocabularyTable(None, 3).lookup(tf.strings.as_string(x)),
        lambda x: tf.cond(tf.size(x) > 1, lambda: x[1:], lambda: x),
        lambda x: tf.where(tf.random.uniform(tf.shape(x)) < 0.1, tf.zeros_like(x), x),
    ],
)
def test_everyday_functions_run_on_whole_blocks(function):
    assert Traced(function, SEQUENCE).explain() == LIFTED


def test_densifying_a_parsed_feature_passes_its_column_through():
    spec = tf.SparseTensorSpec([None], tf.int64, packed=True)
    traced = Traced(lambda x: (tf.sparse.to_dense(x, -1), x.values), (spec,))
    dense, values = traced.run_columns((ROWS,), 3)
    assert dense is ROWS and values is ROWS
    assert traced.specs[0] == tf.TensorSpec([None], tf.int64)


def test_a_parsed_feature_has_indices_a_shape_and_can_be_looked_up():
    spec = tf.SparseTensorSpec([None], tf.string, packed=True)
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [7]), 0)
    traced = Traced(lambda x: (x.indices, x.dense_shape, tf.sparse.to_dense(table[x])), (spec,))
    indices, shapes, ids = traced.run_columns((Ragged.from_list([["b", "a"], []]),), 2)
    assert indices.to_list() == [[[0], [1]], []]
    assert shapes.tolist() == [[2], [0]]
    assert ids.to_list() == [[0, 7], []]


def test_a_parsed_feature_rebuilt_around_other_values_stays_lifted():
    def function(x):
        return tf.sparse.to_dense(tf.SparseTensor(x.indices, x.values * 2, x.dense_shape))

    traced = Traced(function, (tf.SparseTensorSpec([None], tf.int64, packed=True),))
    assert traced.explain() == LIFTED
    assert traced.run_columns((ROWS,), 3).to_list() == [[2, 4, 6], [], [8]]


def test_an_operation_without_a_block_form_is_named_and_the_function_still_runs_once():
    calls = []
    traced = Traced(lambda x: calls.append(1) or tf.unique(x % 2).y, SEQUENCE)
    assert traced.explain() == f"{LIFTED}, except for each element: unique"
    assert traced.run_columns((ROWS,), 3).to_list() == [[1, 0], [], [0]]
    assert calls == [1]


def hides_errors(x):
    try:
        return x.numpy() * 2
    except Exception:
        return -1


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: x * 2 if x > 0 else {}[0], "raises KeyError on one of its branches"),
        (lambda x: x.numpy() * 2, "calls .numpy()"),
        (hides_errors, "calls .numpy()"),
        (lambda x: np.multiply(x, 2), "hands a tensor to NumPy"),
        (lambda x: [0, 2, 4][x], "turns a tensor into a Python number"),
        (lambda x: len(tf.range(2 * x)), "takes len() of a tensor whose length varies"),
        (lambda x: sum(2 for _ in tf.range(x)), "loops over a tensor"),
    ],
)
def test_a_function_that_needs_values_is_called_for_each_element(function, reason):
    traced = Traced(function, NUMBER)
    assert traced.explain() == f"called for each element, because it {reason}"
    assert run(traced, [1, 2]) == [2, 4]
    assert not traced.repeatable


def test_the_specs_of_a_branching_function_cover_all_its_branches():
    def function(x):
        if x > 5:
            return tf.stack([x, x]), 0
        if x > 9:
            raise KeyError("no element takes this branch")
        return tf.stack([x]), x

    traced = Traced(lambda x: function(x) if x > 0 else (x[None], 1), NUMBER)
    assert traced.specs == (tf.TensorSpec([None], tf.int64), tf.TensorSpec([], tf.int64))
    rows, numbers = traced.run_columns((np.array([6, 2, 0]),), 3)
    assert (rows.to_list(), numbers.tolist()) == ([[6, 6], [2], [0]], [0, 2, 1])


def test_a_python_loop_on_a_value_ends_and_gives_the_right_result():
    def steps(x):
        count = tf.constant(0)
        while x != 1:
            x, count = x // 2 if x % 2 == 0 else 3 * x + 1, count + 1
        return count

    assert run(Traced(steps, NUMBER), [1, 27]) == [0, 111]


def test_a_loop_that_fills_a_tensor_array_is_traced():
    def squares(n):
        start = (tf.constant(0, tf.int64), tf.TensorArray(tf.int64, 0, dynamic_size=True))
        return tf.while_loop(lambda i, _: i < n, lambda i, a: (i + 1, a.write(i, i * i)), start)[1]

    traced = Traced(lambda n: squares(n).stack(), NUMBER)
    assert run(traced, [3, 0]) == [[0, 1, 4], []]
    assert traced.reason is None


def test_results_of_changing_type_are_an_error():
    traced = Traced(lambda x: [1, 2.5][x], NUMBER)
    with pytest.raises(TypeError, match="float32"):
        run(traced, [0, 1])
    with pytest.raises(TypeError, match="one type"):
        Traced(lambda x: x if x > 0 else "none", NUMBER)


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda x: x + tf.constant(1), TypeError),
        (lambda x: tf.reshape(x, [2]), ValueError),
        (lambda x: {}["key"], KeyError),
        (lambda x: tf.no_such_name(x), AttributeError),
    ],
)
def test_mistakes_are_reported_while_tracing(function, error):
    with pytest.raises(error):
        Traced(function, NUMBER)


def test_a_failing_element_fails_alone():
    traced = Traced(tf.strings.to_number, TEXT)
    with pytest.raises(tf.errors.InvalidArgumentError, match="cannot read b'x'"):
        traced.run_columns((Strings.from_list(["1", "x"]),), 2)
    assert traced.run_columns((Strings.from_list(["1"]),), 1).tolist() == [1.0]


def test_unused_results_are_not_computed_but_assertions_are():
    def function(x):
        tf.constant(1, tf.int64) // x
        tf.debugging.assert_less(x, 5, "too large")
        return x

    traced = Traced(function, NUMBER)
    assert run(traced, [0, 4]) == [0, 4]
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"too large .* x = 7"):
        run(traced, [0, 7])


def test_a_wrong_static_shape_is_caught():
    def function(x):
        x.set_shape([3])
        return x

    with pytest.raises(tf.errors.InvalidArgumentError):
        Traced(function, SEQUENCE).run_columns((ROWS,), 3)


def test_python_functions_and_printing_run_for_each_element(capsys):
    seen = []

    def function(x):
        tf.py_function(lambda value: seen.append(int(value)), [x], [])
        tf.print("got", x, tf.range(10))
        return x

    traced = Traced(function, NUMBER)
    assert (seen, traced.repeatable) == ([], False)
    assert run(traced, [4, 5]) == seen == [4, 5]
    assert capsys.readouterr().err == "got 4 [0 1 2 ... 7 8 9]\ngot 5 [0 1 2 ... 7 8 9]\n"


def test_a_traced_numpy_function_must_give_its_stated_dtype():
    traced = Traced(lambda x: tf.numpy_function(lambda _: 1.0, [x], tf.float32), NUMBER)
    with pytest.raises(tf.errors.InvalidArgumentError, match="float64"):
        run(traced, [1])


def test_a_symbolic_tensor_has_no_value_after_its_trace():
    leaked = []
    Traced(lambda x: leaked.append(x), NUMBER)
    with pytest.raises(TypeError, match="while a function was traced"):
        leaked[0] + 1


def test_tracing_leaves_other_threads_eager():
    drawn = []

    def function(x):
        thread = threading.Thread(target=lambda: drawn.append(tf.random.uniform([]).numpy()))
        thread.start()
        thread.join()
        return x

    assert Traced(function, NUMBER).reason is None
    assert 0 <= drawn[0] < 1


RANDOM = [
    lambda x: tf.random.uniform([]),
    lambda x: tf.random.uniform([2], 0, 2**40, tf.int64),
    lambda x: tf.random.normal([x + 1]),
    lambda x: tf.random.truncated_normal([3], seed=4),
    lambda x: tf.random.shuffle(tf.range(30)),
    lambda x: tf.cond(x > 1, lambda: tf.random.uniform([]), lambda: tf.random.normal([])),
]


@pytest.fixture
def seeded():
    yield tf.random.set_seed
    tf.random.set_seed(None)


@pytest.mark.parametrize("function", RANDOM)
def test_random_operations_draw_anew_for_each_element(function, seeded):
    seeded(0)
    traced = Traced(function, NUMBER)
    draws = run(traced, [2] * 20) + run(traced, [2] * 20)
    assert len(set(map(str, draws))) == 40
    assert traced.random


@pytest.mark.parametrize("function", RANDOM)
def test_seeded_draws_do_not_depend_on_the_size_of_blocks(function, seeded):
    values = [2, 0, 1, 3, 2, 2, 0]
    seeded(1)
    whole = run(Traced(function, NUMBER), values)
    seeded(1)
    traced = Traced(function, NUMBER)
    first = traced.run_one((tf.constant(2, tf.int64),)).numpy().tolist()
    assert [first, *run(traced, values[1:3]), *run(traced, values[3:])] == whole


def test_draws_follow_their_distributions(seeded):
    seeded(2)
    integers = tf.random.uniform([9000], -1, 2, tf.int32).numpy()
    assert np.bincount(integers + 1) == pytest.approx([3000] * 3, abs=200)
    reals = tf.random.uniform([9000], 2, 4).numpy()
    assert (reals.min(), reals.mean(), reals.max()) == pytest.approx((2, 3, 4), abs=0.03)
    normal = tf.random.normal([9000], 5, 2).numpy()
    assert (normal.mean(), normal.std()) == pytest.approx((5, 2), abs=0.1)
    assert 1.9 < np.abs(tf.random.truncated_normal([9000])).max() < 2
    classes = tf.random.categorical(np.log([[0.2, 0.8]]), 9000).numpy()
    assert classes.mean() == pytest.approx(0.8, abs=0.03)


def test_stateless_draws_depend_on_their_seed_alone():
    first, again, other = run(
        Traced(lambda x: tf.random.stateless_uniform([], [x, 0]), NUMBER), [1, 1, 2]
    )
    assert first == again != other
