"""A Python number that a branch on a tensor assigns is a tensor afterwards, as in TensorFlow."""

import sys

import pytest

import seqfeed.tf as tf


def flag(x):
    big = False
    if x > 1:
        big = True
    return ~big


def quotient(x):
    if x > 1:
        k = 1
    elif x > 0:
        k = 2
    else:
        k = 3
    return k / 4


def expression(x):
    k = 1 if x > 1 else 2
    return (k + 1) / 4


def negation(x):
    small = not x > 1
    return ~small


def is_big(x):
    if x > 1:  # noqa: SIM103
        return True
    return False


def helper(x):
    big = is_big(x)
    return ~big


def entry(x):
    row = {"big": False}
    if x > 1:
        row["big"] = True
    return ~row["big"]


def counted(x):
    count = 0
    for limit in (0, 1):
        if x > limit:
            count += 1
    return count / 2


def closure(x):
    big = False
    if x > 1:
        big = True
    return (lambda: ~big)()


def in_turn(x):
    big, k = False, 1
    if x > 1:
        big = True
    if big:
        k = 2
    return k / 4


def untouched(x):
    k, setting = 2, True
    if setting:
        k = 1
    if x > 1:
        x = tf.add_n([x * k for k in (2, 3)])
    return k / 4


EXPECTED = {
    flag: ("bool", [True, True, False]),
    quotient: ("float64", [0.75, 0.5, 0.25]),
    expression: ("float64", [0.75, 0.75, 0.5]),
    negation: ("bool", [False, False, True]),
    helper: ("bool", [True, True, False]),
    entry: ("bool", [True, True, False]),
    counted: ("float64", [0, 0.5, 1]),
    closure: ("bool", [True, True, False]),
    in_turn: ("float64", [0.25, 0.25, 0.5]),
    untouched: ("float32", [0.25] * 3),
}


def mapped(function):
    dataset = tf.data.Dataset.range(3).map(function)
    return dataset.element_spec.dtype.name, [each.numpy().item() for each in dataset]


@pytest.mark.parametrize("function", EXPECTED)
def test_the_result_is_tensorflows(function):
    tracer = sys.gettrace()
    assert mapped(function) == EXPECTED[function]
    assert sys.gettrace() is tracer


def test_what_tensorflow_would_refuse_keeps_pythons_numbers():
    def scaled(x):
        k = 2 if x > 1 else 1
        return x * k

    def capped(x):
        if x > 1:
            x = 1
        return x

    assert mapped(scaled) == ("int64", [0, 1, 4])
    assert mapped(capped) == ("int64", [0, 1, 1])
    assert "whole blocks" in tf.data.Dataset.range(3).map(scaled).map(capped).explain()


def test_a_list_that_a_branch_assigns_stays_the_same_list():
    def count(x):
        parts = chosen = [1]
        if x > 1:
            chosen = parts
        chosen.append(5)
        return len(parts)

    assert [int(n) for n in tf.data.Dataset.range(3).map(count)] == [2, 2, 2]
