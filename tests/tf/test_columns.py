"""Eager values survive the way into a column and back, one by one or as a batch."""

import numpy as np
import pytest

import seqfeed.tf as tf
from seqfeed.arrays import Ragged, Strings
from seqfeed.tf._tensors.columns import ahead, batched, column_of, conformed, elements, unbatched

ragged, sparse = tf.ragged.constant, tf.sparse.from_dense
SAMPLES = [
    (tf.TensorSpec([], tf.string), [tf.constant(b"a\0"), tf.constant("")], Strings),
    (tf.TensorSpec([1, 2], tf.string), [tf.constant([["a", "b"]])] * 2, Strings),
    (tf.TensorSpec([0], tf.float32), [tf.zeros([0])] * 2, np.ndarray),
    (tf.TensorSpec([None, 2], tf.float32), [tf.ones([3, 2]), tf.ones([0, 2])], Ragged),
    (tf.TensorSpec([None], tf.string), [tf.constant(["a"]), tf.zeros([0], tf.string)], Ragged),
    (tf.TensorSpec([None, None], tf.float32), [tf.ones([0, 5]), tf.ones([1, 2])], np.ndarray),
    (tf.TensorSpec(None, tf.int32), [tf.constant(1), tf.constant([1])], np.ndarray),
    (tf.RaggedTensorSpec([None, None], tf.int32), [ragged([[1], []]), ragged([[2, 3]])], Ragged),
    (tf.SparseTensorSpec([None], tf.int32), [sparse([0, 1]), sparse([2, 0, 0])], np.ndarray),
    (tf.NoneTensorSpec(), [None, None], np.ndarray),
]


@pytest.mark.parametrize(("spec", "values", "kind"), SAMPLES)
def test_values_come_back_from_a_column(spec, values, kind):
    column = column_of(values, spec)
    assert isinstance(column, kind) and len(column) == 2
    assert repr(elements(column, spec)) == repr(values)
    assert elements(column_of([], spec), spec) == []


@pytest.mark.parametrize("value", [tf.constant([1.0]), tf.constant(1), tf.constant([[1]])])
def test_a_value_that_does_not_fit_its_spec_is_refused(value):
    with pytest.raises(tf.errors.InvalidArgumentError, match="expected a value of"):
        column_of([value], tf.TensorSpec([None], tf.int32))


def test_a_batch_shares_the_memory_of_its_column():
    words = Strings.from_list(["a", "b"])
    assert batched(words, tf.TensorSpec([], tf.string))._value is words
    rows = Ragged.from_list([[1, 2], [3, 4]])
    batch = batched(rows, tf.TensorSpec([None], tf.int64))
    assert batch.numpy().tolist() == [[1, 2], [3, 4]]
    assert np.shares_memory(batch._value, rows.values)


def test_rows_of_different_lengths_batch_only_as_ragged_or_sparse():
    rows = Ragged.from_list([[1, 2], [3]])
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"\[2\] and \[1\]"):
        batched(rows, tf.TensorSpec([None], tf.int64))
    assert batched(rows, tf.RaggedTensorSpec([None], tf.int64, 0)).to_list() == [[1, 2], [3]]
    batch = batched(rows, tf.SparseTensorSpec([None], tf.int64, packed=True))
    assert batch.indices.numpy().tolist() == [[0, 0], [0, 1], [1, 0]]
    assert tf.sparse.to_dense(batch, -1).numpy().tolist() == [[1, 2], [3, -1]]


def test_matrices_of_different_shapes_batch_as_ragged():
    values = [tf.ones([1, 2], tf.int32), tf.zeros([2, 1], tf.int32)]
    column = column_of(values, tf.TensorSpec([None, None], tf.int32))
    spec = tf.RaggedTensorSpec([None, None], tf.int32)
    column = conformed(column, tf.TensorSpec([None, None], tf.int32), spec)
    assert batched(column, spec).to_list() == [[[1, 1]], [[0], [0]]]


@pytest.mark.parametrize(
    "value",
    [
        tf.constant([["a"], ["b"]]),
        ragged([[1], []]),
        ragged([[[1], []], []]),
        tf.RaggedTensor.from_row_lengths(tf.RaggedTensor.from_tensor([[1, 2]]), [0, 1]),
        sparse([[0, 1], [0, 0], [2, 3]]),
    ],
)
def test_batching_undoes_unbatching(value):
    spec = tf.type_spec_from_value(value)._unbatch()
    assert repr(batched(unbatched(value, spec), spec)) == repr(value)


def test_tensors_do_not_change_with_the_arrays_they_came_from_or_gave():
    source = np.array([1, 2])
    value = tf.constant(source)
    source[0] = value.numpy()[1] = np.asarray(value)[1] = 9
    assert value.numpy().tolist() == [1, 2]


def test_an_operation_runs_ahead_on_the_column_of_its_record():
    blocks = []

    def block(count, column):
        blocks.append(count)
        return {"n": np.array([int(item) for item in column])}

    def number(record, key="number"):
        found = ahead(record, key, lambda: {"n": tf.TensorSpec([], tf.int64)}, block)
        return found and int(found["n"])

    records = elements(Strings.from_list(["1", "2", "3"]), tf.TensorSpec([], tf.string))
    assert [number(record) for record in records] == [None, 2, 3]
    assert [number(records[2]), number(records[0], "other"), number(tf.constant("4"))] == [None] * 3
    assert blocks == [3]


def test_nothing_runs_ahead_on_a_column_with_a_failing_record():
    def block(count, column):
        raise tf.errors.InvalidArgumentError("one of these is bad")

    records = elements(Strings.from_list(["1", "x"]), tf.TensorSpec([], tf.string))
    assert [ahead(record, "key", dict, block) for record in records] == [None, None]
