"""Python's branches on tensors stay on blocks, and give what a call for each element gives."""

import itertools

import numpy as np
import pytest

import seqfeed.tf as tf

Dataset = tf.data.Dataset
LIFTED = "traced, and run on whole blocks"


def several(x):
    row = {"ids": tf.range(x), "n": x}
    if x > 6:
        row["ids"] = row["ids"][:6]
    elif x < 2:
        return {"ids": tf.constant([9], tf.int64), "n": -1}
    if x % 2 == 0 and not x == 4:  # noqa: SIM201
        row["n"] += tf.size(row["ids"], tf.int64)
    return row


def within_a_loop(x):
    def step(i, total):
        return i + 1, total + i if i % 3 == 0 else total - 1

    return tf.while_loop(lambda i, _: i < x and i < 7, step, (x * 0, x))[1]


FUNCTIONS = {
    "several": several,
    "and, or": lambda x: (x > 2 and x < 5) or x == 8,
    "not": lambda x: not x > 3,
    "a number as the condition": lambda x: "odd" if x % 3 else "even",
    "a vector of one": lambda x: x if tf.stack([x > 3]) else -x,
    "numbers take the others' dtype": lambda x: x if x > 6 else 0 if x > 3 else 1,
    "a guard": lambda x: tf.range(x)[2] + 100 // x if x > 2 else x,
    "min and max": lambda x: max(min(x, x * 0 + 6), x * 0 + 2),
    "within cond": lambda x: tf.cond(x > 3, lambda: x if x > 6 else -x, lambda: x * 2),
    "within a loop": within_a_loop,
    "ragged": lambda x: tf.RaggedTensor.from_row_lengths(tf.range(x), [x] if x > 4 else [0, x]),
    "none": lambda x: (None, x) if x > 4 else (None, -x),
}


def plain(element):
    def leaf(value):
        listed = value.to_list() if isinstance(value, tf.RaggedTensor) else value
        return np.asarray(listed, object).tolist() if not isinstance(listed, list) else listed

    return tf.nest.map_structure(lambda x: x.encode() if type(x) is str else leaf(x), element)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_that_branches_is_traced_and_right(name):
    function, numbers = FUNCTIONS[name], Dataset.range(10).repeat(20)
    dataset = numbers.map(function)
    assert LIFTED in dataset.explain()
    assert list(map(plain, dataset)) == [plain(function(x)) for x in numbers]


def test_the_spec_covers_all_paths():
    dataset = Dataset.range(3).map(several)
    assert dataset.explain() == f"map(several): {LIFTED}"
    assert dataset.element_spec == {
        "ids": tf.TensorSpec([None], tf.int64),
        "n": tf.TensorSpec([], tf.int64),
    }


def test_an_error_in_a_branch_is_raised_for_the_elements_that_take_it():
    def function(x):
        if x % 5 == 0:
            tf.debugging.assert_less(x, 10)
        return x

    kept = Dataset.range(20).map(function).ignore_errors()
    assert list(map(int, kept)) == [x for x in range(20) if x not in (10, 15)]


def test_effects_in_a_branch_happen_in_order_for_its_elements(capsys):
    def function(x):
        if x % 2 == 1:
            tf.print(x)
        return x

    assert len(list(Dataset.range(6).map(function))) == 6
    assert capsys.readouterr().err == "1\n3\n5\n"


def test_an_operation_that_runs_for_each_element_is_named_in_a_branch_too():
    dataset = Dataset.range(4).map(lambda x: tf.unique([x, x]).y if x > 1 else x[None])
    assert dataset.explain().endswith("except for each element: unique")
    assert [x.numpy().tolist() for x in dataset] == [[0], [1], [2], [3]]


def test_a_draw_does_not_depend_on_the_branches_of_other_elements():
    def drawn(limit):
        def function(x):
            before = tf.random.uniform([], seed=1)
            return before + tf.random.uniform([], seed=2) if x > limit else before

        return list(map(float, Dataset.range(40).map(function)))

    few, many = drawn(29), drawn(9)
    assert few[:10] == many[:10] and few[30:] == many[30:]
    assert all(a < b for a, b in zip(few[10:30], many[10:30], strict=True))
    assert len(set(many)) == 40


@pytest.mark.parametrize("use", [lambda x, k: x[:k], lambda x, k: x + k])
def test_paths_are_not_joined_if_python_state_changes_between_them(use):
    calls = itertools.count(1)

    def function(x):
        y = use(tf.range(x), next(calls))
        return y if x > 2 else -y

    assert "does something else each time" in Dataset.range(5).map(function).explain()
