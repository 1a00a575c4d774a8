"""Outer variables of functions that TensorFlow could not run. conformance/ has those it can."""

import pickle

import seqfeed.tf as tf

Dataset = tf.data.Dataset
LOADED = None


def plain(dataset):
    return [int(x) for x in dataset]


def load():
    global LOADED
    LOADED = 5


def lazily(x):
    value = int(x)
    load()
    return value + LOADED


def test_a_function_that_needs_values_keeps_its_variables():
    made = [Dataset.range(4).filter(lambda x: int(x) % 2 == k) for k in range(2)]  # noqa: B023
    assert list(map(plain, made)) == [[0, 2], [1, 3]]


def test_what_a_function_changes_itself_reaches_the_program():
    class Log:
        def __init__(self):
            self.count, self.groups = 0, {"all": []}

        def note(self, value):
            self.count += 1

    seen, counts, total, log, other, step = [], {"n": 0}, 0, Log(), Log(), 1

    def keep(x):
        nonlocal total
        value = int(x)
        seen.append(value)
        counts["n"] += 1
        total += step
        log.note(value)
        other.groups["all"].append(value)
        return True

    dataset = Dataset.range(3).filter(keep)
    step = 100
    assert plain(dataset) == seen == other.groups["all"] == [0, 1, 2]
    assert counts["n"] == total == log.count == 3


def test_a_global_that_one_function_sets_is_seen_by_its_caller():
    assert plain(Dataset.range(2).filter(lambda x: lazily(x) == 6)) == [1]


def test_recursion_and_cycles_end():
    ring = [1]
    ring.append(ring)

    def total(n):
        return total(n - 1) + ring[1][0] if n else 0

    dataset = Dataset.range(3).map(lambda x: total(int(x)))
    ring[0] = 100
    assert plain(dataset) == [0, 1, 2]


def test_methods_of_objects_in_a_list_keep_their_variables_and_their_counts():
    class Step:
        def apply(self, x):
            return x + k

    class Counted:
        calls = 0

        def apply(self, x):
            self.calls += 1
            return x

    k, steps = 1, [Step(), Counted()]
    dataset = Dataset.range(3).filter(lambda x: all(step.apply(int(x)) < 3 for step in steps))
    k = 100
    assert plain(dataset) == [0, 1]
    assert steps[1].calls == 2


def test_a_deep_structure_is_no_obstacle():
    chain = [1]
    for _ in range(5000):
        chain = [1, chain]
    assert plain(Dataset.range(2).map(lambda x: int(x) + chain[0])) == [1, 2]


def test_a_named_function_can_still_be_pickled():
    native = Dataset.range(2).map(lazily).to_native()
    assert plain(pickle.loads(pickle.dumps(native))) == [5, 6]
