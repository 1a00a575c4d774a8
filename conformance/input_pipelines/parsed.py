"""tf.io.parse_*: eagerly, and within `map` before and after batching."""

# ruff: noqa: E731

import numpy as np


def feature(tf, values):
    kind = {int: "int64_list", float: "float_list", bytes: "bytes_list"}[type(values[0])]
    return tf.train.Feature(**{kind: {"value": values}})


def record(tf, lists=None, **context):
    steps = {k: {"feature": [feature(tf, s) for s in v]} for k, v in (lists or {}).items()}
    return tf.train.SequenceExample(
        context={"feature": {key: feature(tf, values) for key, values in context.items()}},
        feature_lists={"feature_list": steps} if lists else None,
    ).SerializeToString()


def records(tf):
    return [
        record(tf, {"s": [[1, 2], [3, 4]], "v": [[b"a"], [b"b", b"c"]], "l": [[1], [1, 1]]}, n=[7], x=[1, 2, 3, 4], w=[b"p", b"q"], lengths=[1, 3], splits=[0, 1, 4], ids=[0, 0, 2, 2], starts=[0, 3], limits=[2, 4], at=[3, 0, 2, 1]),
        record(tf, {"s": [[5, 6]]}, n=[8]),
        record(tf, {"s": [], "v": [[b"d"]], "l": [[0, 1]]}, n=[9], x=[5, 6], w=[b"r"], f=[0.5], lengths=[2], splits=[0, 2], ids=[1, 1], starts=[0], limits=[0, 2], at=[4, 1]),
    ]  # fmt: skip


def everywhere(tf, parse):
    data = records(tf)
    source = tf.data.Dataset.from_tensor_slices(data)
    mapped = [source.map(parse), source.batch(2).map(parse), source.batch(2, True).map(parse)]
    eager = parse(data[0]), parse(data[1]), parse(data)
    return eager, [(list(each), each.element_spec) for each in mapped]


def in_example(make):
    def case(tf, tmp):
        features = make(tf, tf.io)
        return everywhere(tf, lambda data: tf.io.parse_example(data, features))

    return case


def in_lists(make):
    def case(tf, tmp):
        context = {"n": tf.io.FixedLenFeature([], tf.int64), "w": tf.io.VarLenFeature(tf.string)}
        lists = make(tf, tf.io)
        return everywhere(tf, lambda data: tf.io.parse_sequence_example(data, context, lists))

    return case


def alone(make):
    return lambda tf, tmp: tf.io.parse_single_example(records(tf)[0], {"x": make(tf, tf.io)})


def partitioned(*partitions):
    def make(tf, io):
        kinds = [getattr(io.RaggedFeature, kind)(key) for kind, key in partitions]
        return {"r": io.RaggedFeature(tf.int64, "x", kinds)}

    return in_example(make)


# fmt: off
case_fixed = in_example(lambda tf, io: {"n": io.FixedLenFeature([], tf.int64), "f": io.FixedLenFeature([1], tf.float32, [2]), "z": io.FixedLenFeature([2, 1], tf.string, ["a", "b"])})
case_varlen = in_example(lambda tf, io: {"x": io.VarLenFeature(tf.int64), "w": io.VarLenFeature(tf.string)})
case_padded = in_example(lambda tf, io: {"x": io.FixedLenSequenceFeature([2], tf.int64, True, -1), "w": io.FixedLenSequenceFeature([], tf.string, True, "?")})
case_ragged = in_example(lambda tf, io: {"a": io.RaggedFeature(tf.int64, "x", row_splits_dtype=tf.int64), "w": io.RaggedFeature(tf.string)})
case_row_lengths = partitioned(("RowLengths", "lengths"))
case_row_starts = partitioned(("RowStarts", "starts"))
case_row_limits = partitioned(("RowLimits", "limits"))
case_value_rowids = partitioned(("ValueRowIds", "ids"))
case_uniform = partitioned(("UniformRowLength", 2))
case_sparse = in_example(lambda tf, io: {"s": io.SparseFeature("at", "x", tf.int64, 5)})
case_sparse_two_axes = alone(lambda tf, io: io.SparseFeature(["ids", "at"], "x", tf.int64, [3, 5]))
case_sparse_said_to_be_sorted = alone(lambda tf, io: io.SparseFeature("at", "x", tf.int64, 5, True))
case_lists_dense = in_lists(lambda tf, io: {"s": io.FixedLenSequenceFeature([2], tf.int64), "z": io.FixedLenSequenceFeature([], tf.float32, True)})
case_lists_varlen = in_lists(lambda tf, io: {"v": io.VarLenFeature(tf.string)})
case_lists_ragged = in_lists(lambda tf, io: {"v": io.RaggedFeature(tf.string)})
case_lists_partitioned = in_lists(lambda tf, io: {"r": io.RaggedFeature(tf.string, "v", [io.RaggedFeature.RowLengths("l")])})
case_default_of_wrong_type = alone(lambda tf, io: io.FixedLenFeature([4], tf.int64, [0.5] * 4))
case_default_tensor = alone(lambda tf, io: io.FixedLenFeature([4], tf.int64, tf.zeros([2, 2], tf.int64)))
case_default_numpy = lambda tf, tmp: tf.io.parse_single_example(b"", {"x": tf.io.FixedLenFeature([2], tf.float32, np.ones(2))})
case_shape_as_number = alone(lambda tf, io: io.FixedLenFeature(4, tf.int64))
case_shape_as_tensor_shape = alone(lambda tf, io: io.FixedLenFeature(tf.TensorShape([2, 2]), tf.int64))
case_shape_none = alone(lambda tf, io: io.FixedLenFeature(None, tf.int64))
case_shape_minus_one = alone(lambda tf, io: io.FixedLenFeature([-1], tf.int64))
case_shape_zero = lambda tf, tmp: tf.io.parse_single_example(b"", {"x": tf.io.FixedLenFeature([0], tf.int64, [])})
case_dtype_by_name = alone(lambda tf, io: io.VarLenFeature("int64"))
case_dtype_float64 = alone(lambda tf, io: io.VarLenFeature(tf.float64))
case_dtype_bool = alone(lambda tf, io: io.FixedLenFeature([4], tf.bool))
case_ragged_int32 = alone(lambda tf, io: io.RaggedFeature(tf.int32))
case_not_a_description = alone(lambda tf, io: tf.int64)
case_padding_of_two_values = alone(lambda tf, io: io.FixedLenSequenceFeature([2], tf.int64, True, [1, 2]))
case_padded_wrong_type = alone(lambda tf, io: io.FixedLenSequenceFeature([], tf.float32, True))
case_fixed_in_lists = lambda tf, tmp: tf.io.parse_single_sequence_example(records(tf)[0], None, {"s": tf.io.FixedLenFeature([2], tf.int64)})
case_padded_in_context = lambda tf, tmp: tf.io.parse_single_sequence_example(records(tf)[0], {"x": tf.io.FixedLenSequenceFeature([], tf.int64, True)})
case_list_of_wrong_type = lambda tf, tmp: tf.io.parse_single_sequence_example(records(tf)[0], None, {"s": tf.io.VarLenFeature(tf.float32)})
case_list_scalar_steps_too_wide = lambda tf, tmp: tf.io.parse_single_sequence_example(records(tf)[0], None, {"s": tf.io.FixedLenSequenceFeature([], tf.int64)})
case_list_missing_in_batch = lambda tf, tmp: tf.io.parse_sequence_example(records(tf), None, {"v": tf.io.FixedLenSequenceFeature([], tf.string)})
case_context_missing = lambda tf, tmp: tf.io.parse_single_sequence_example(b"", {"n": tf.io.FixedLenFeature([], tf.int64)})
case_context_only = lambda tf, tmp: tf.io.parse_sequence_example(records(tf), {"f": tf.io.FixedLenFeature([], tf.float32, 2.0)})
case_no_sequence_features = lambda tf, tmp: tf.io.parse_single_sequence_example(b"")
case_single_sequence_of_vector = lambda tf, tmp: tf.io.parse_single_sequence_example(records(tf), {"n": tf.io.FixedLenFeature([], tf.int64)})
case_sequence_empty_batch = lambda tf, tmp: tf.io.parse_sequence_example(tf.constant([], tf.string), {"n": tf.io.FixedLenFeature([], tf.int64)}, {"s": tf.io.FixedLenSequenceFeature([2], tf.int64), "v": tf.io.VarLenFeature(tf.string)})
case_padded_empty_batch = lambda tf, tmp: tf.io.parse_example(tf.constant([], tf.string), {"x": tf.io.FixedLenSequenceFeature([2], tf.int64, True)})
case_matrix_of_records = lambda tf, tmp: tf.io.parse_example([records(tf)], {"n": tf.io.FixedLenFeature([], tf.int64)})
case_single_of_one = lambda tf, tmp: tf.io.parse_single_example(records(tf)[:1], {"n": tf.io.FixedLenFeature([], tf.int64)})
case_numbers_as_records = lambda tf, tmp: tf.io.parse_example([1], {"n": tf.io.FixedLenFeature([], tf.int64)})
case_garbage = lambda tf, tmp: tf.io.parse_single_example(b"not a record", {"n": tf.io.VarLenFeature(tf.int64)})
case_key_order = lambda tf, tmp: list(tf.io.parse_single_example(records(tf)[0], {"z": tf.io.RaggedFeature(tf.int64), "n": tf.io.FixedLenFeature([], tf.int64), "x": tf.io.VarLenFeature(tf.int64), "at": tf.io.FixedLenSequenceFeature([], tf.int64, True), "w": tf.io.VarLenFeature(tf.string)}))
case_description_text = lambda tf, tmp: [repr(tf.io.FixedLenFeature([1], tf.int64)), repr(tf.io.VarLenFeature(tf.string)), repr(tf.io.FixedLenSequenceFeature([], tf.float32)), repr(tf.io.RaggedFeature(tf.int64))]
# fmt: on


def case_varlen_then_batch(tf, tmp):
    features = {"x": tf.io.VarLenFeature(tf.int64), "r": tf.io.RaggedFeature(tf.string, "w")}
    rows = tf.data.Dataset.from_tensor_slices(records(tf))
    rows = rows.map(lambda data: tf.io.parse_single_example(data, features))
    batches = rows.ragged_batch(2)
    dense = batches.map(lambda batch: tf.sparse.to_dense(batch["x"], -1))
    return list(batches), batches.element_spec, list(dense), list(batches.unbatch())


def case_parse_example_dataset(tf, tmp):
    features = {"x": tf.io.VarLenFeature(tf.int64), "n": tf.io.FixedLenFeature([], tf.int64)}
    batches = tf.data.Dataset.from_tensor_slices(records(tf)).batch(2)
    return list(batches.apply(tf.data.experimental.parse_example_dataset(features)))


def case_batched_features_dataset(tf, tmp):
    for number in range(2):
        with tf.io.TFRecordWriter(str(tmp / f"part-{number}")) as writer:
            for data in records(tf)[number:]:
                writer.write(data)
    features = {"x": tf.io.VarLenFeature(tf.int64), "n": tf.io.FixedLenFeature([], tf.int64)}
    return list(
        tf.data.experimental.make_batched_features_dataset(
            str(tmp / "part-*"), 2, features, label_key="n", num_epochs=1, shuffle=False
        )
    )
