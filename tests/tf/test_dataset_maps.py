"""A dataset gives the same whether its functions are lifted or called for each element."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import seqfeed.tf as tf

Dataset = tf.data.Dataset
FEATURES = {
    "n": tf.io.FixedLenFeature([], tf.int64),
    "ids": tf.io.VarLenFeature(tf.int64),
    "words": tf.io.FixedLenSequenceFeature([], tf.string, allow_missing=True),
}
TABLE = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], [1, 2]), -1)

# Each takes and gives a dict of a number, a vector of numbers and a vector of strings.
STEPS = {
    "arithmetic": lambda e: e | {"ids": e["ids"] * 2 - e["n"]},
    "cast": lambda e: e | {"n": tf.cast(tf.cast(e["n"], tf.float32) / 2, tf.int64)},
    "slice": lambda e: e | {"ids": e["ids"][-2:], "words": e["words"][1:]},
    "lookup": lambda e: e | {"ids": tf.cast(TABLE.lookup(e["words"]), tf.int64)},
    "concat": lambda e: e | {"ids": tf.concat([[e["n"]], e["ids"]], 0)},
    "sum": lambda e: e | {"n": tf.reduce_sum(e["ids"])},
    # Under a new name, since an operation whose result is not used is not run in a trace.
    "first, which fails if there is none": lambda e: e | {f"first {len(e)}": e["ids"][0]},
}
ENDINGS = {
    "rows": lambda d: d,
    "padded": lambda d: d.padded_batch(3),
    "ragged": lambda d: d.ragged_batch(2, drop_remainder=True),
    "stacked, which fails for unequal rows": lambda d: d.batch(2),
    "buckets": lambda d: d.bucket_by_sequence_length(lambda e: tf.size(e["ids"]), [2], [2, 3]),
    "filtered": lambda d: d.filter(lambda e: e["n"] % 2 == 0).shard(2, 0),
}
ROWS = st.lists(
    st.tuples(
        st.lists(st.integers(-9, 9), min_size=1, max_size=1) | st.just([1, 2]),
        st.lists(st.integers(-99, 99), max_size=4),
        st.lists(st.sampled_from([b"a", b"b", b"", b"\xff\0"]), max_size=3),
    ),
    max_size=12,
)


def record(n, ids=(), words=()):
    feature = {
        "n": {"int64_list": {"value": n}},
        "ids": {"int64_list": {"value": ids}},
        "words": {"bytes_list": {"value": words}},
    }
    return tf.train.Example(features={"feature": feature}).SerializeToString()


def parse(serialized):
    row = tf.io.parse_single_example(serialized, FEATURES)
    return row | {"ids": tf.sparse.to_dense(row["ids"])}


def reading_the_value(function):
    return lambda element: (element.numpy(), function(element))[1]


def plain(value):
    listed = value.to_list() if isinstance(value, tf.RaggedTensor) else value.numpy()
    return value.dtype.name, value.shape.as_list(), getattr(listed, "tolist", lambda: listed)()


def outcomes(dataset):
    """Return each element, and "failed" for each error, going on after those."""
    found, iterator = [], iter(dataset)
    while True:
        try:
            found.append(tf.nest.map_structure(plain, next(iterator)))
        except StopIteration:
            return found
        except tf.errors.InvalidArgumentError:
            found.append("failed")


@settings(max_examples=120)
@given(ROWS, st.lists(st.sampled_from(list(STEPS)), max_size=3), st.sampled_from(list(ENDINGS)))
def test_lifted_and_unlifted_maps_are_equal(rows, steps, ending):
    def function(serialized):
        element = parse(serialized)
        for step in steps:
            element = STEPS[step](element)
        return element

    def branching(serialized):
        return function(serialized) if tf.strings.length(serialized) % 2 else function(serialized)  # noqa: RUF034

    def untraced(serialized):
        Dataset.range(1)
        return function(serialized)

    source = Dataset.from_tensor_slices(tf.constant([record(*row) for row in rows], tf.string))
    lifted, unlifted = source.map(function), source.map(untraced)
    assert "traced, and run on whole blocks" in lifted.explain()
    assert unlifted.explain().endswith("called for each element, because it makes a dataset")
    assert lifted.element_spec == unlifted.element_spec
    assert "on whole blocks" in (branched := source.map(branching)).explain()
    assert outcomes(branched) == outcomes(unlifted)
    assert outcomes(lifted) == outcomes(unlifted)
    finish = ENDINGS[ending]
    assert outcomes(finish(lifted.ignore_errors())) == outcomes(finish(unlifted.ignore_errors()))
    assert outcomes(finish(lifted).ignore_errors()) == outcomes(finish(unlifted).ignore_errors())


@pytest.mark.parametrize("function", [parse, reading_the_value(parse)])
def test_a_failing_element_fails_alone_and_names_its_record(function, tmp_path):
    path = str(tmp_path / "rows")
    with tf.io.TFRecordWriter(path) as writer:
        for number in range(3000):
            writer.write(record([number, 0] if number in (0, 1700) else [number]))
    dataset = tf.data.TFRecordDataset(path).map(function).map(lambda row: row["n"])
    wanted = ["failed" if n in (0, 1700) else ("int64", [], n) for n in range(3000)]
    assert outcomes(dataset) == wanted
    kept = dataset.ignore_errors().batch(5000).get_single_element()
    assert kept.numpy().tolist() == [n for n in range(3000) if n not in (0, 1700)]
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"rows, record 0 .*'n' should hold 1"):
        next(iter(dataset))


def test_a_traced_function_is_called_once():
    calls = []
    dataset = Dataset.range(100).map(lambda x: calls.append(x) or x + 1)
    assert [int(sum(dataset.as_numpy_iterator())) for _ in range(2)] == [5050, 5050]
    assert len(calls) == 1


def test_random_operations_draw_anew_for_each_element_and_pass():
    dataset = Dataset.range(500).map(lambda _: tf.random.uniform([], dtype=tf.float64))
    assert len({*dataset.as_numpy_iterator(), *dataset.as_numpy_iterator()}) == 1000


def test_a_python_function_sees_each_element_once_and_in_order():
    seen = []
    dataset = Dataset.range(700).map(
        lambda x: tf.numpy_function(lambda v: seen.append(int(v)) or v, [x], tf.int64)
    )
    assert len(list(dataset.batch(64).prefetch(2))) == 11
    assert seen == list(range(700))


def test_finding_the_spec_takes_nothing_from_an_iterator_that_is_good_for_one_pass():
    once = iter(range(5))
    source = Dataset.from_generator(lambda: once, output_signature=tf.TensorSpec([], tf.int32))
    dataset = source.map(lambda x: tf.fill([int(x)], 7))
    assert dataset.element_spec == tf.TensorSpec([None], tf.int32)
    assert [len(row) for row in dataset] == [0, 1, 2, 3, 4]


def test_an_empty_dataset_needs_no_spec():
    empty = Dataset.range(0).map(lambda x: (x.numpy(), 1))
    assert list(empty.map(lambda a, b: a + b).padded_batch(2).batch(2)) == []


def test_explain_gives_the_path_of_each_function():
    def inner(n):
        return Dataset.range(n).map(tf.square)

    dataset = Dataset.range(4).flat_map(inner).filter(lambda x: int(x) > 0).map(abs)
    assert dataset.explain().splitlines() == [
        "flat_map(inner): called for each element, because it makes a dataset",
        "filter(<lambda>): called for each element, because it turns a tensor into a Python number",
        "map(abs): traced, and run on whole blocks",
    ]
    assert list(dataset.as_numpy_iterator()) == [1, 1, 4]
