"""tf.data: one small case for each entry. `D` is tf.data.Dataset."""

# ruff: noqa: B023

import collections

import numpy as np

Point = collections.namedtuple("Point", "x y")


def plain(dataset):
    return [item.numpy().tolist() for item in dataset]


def both(dataset):
    return list(dataset), dataset.element_spec, int(dataset.cardinality())


def rows(tf, values, dtype=None, shape=(None,)):
    spec = tf.TensorSpec(shape, dtype or tf.int32)
    return tf.data.Dataset.from_generator(lambda: iter(values), output_signature=spec)


def seqs(tf):
    return rows(tf, [[1], [2, 3], [], [4, 5, 6], [7]])


def yielding(tf, values, **description):
    return tf.data.Dataset.from_generator(lambda: iter(values), **description)


def outcomes(tf, dataset, most=12):
    """The elements and errors that successive calls of `next` give."""
    found, iterator = [], iter(dataset)
    for _ in range(most):
        try:
            found.append(next(iterator).numpy().tolist())
        except StopIteration:
            break
        except tf.errors.OpError as error:
            found.append(
                "invalid" if isinstance(error, tf.errors.InvalidArgumentError) else "other"
            )
    return found


def numbers(tf, *texts):
    return tf.data.Dataset.from_tensor_slices(list(texts)).map(tf.strings.to_number)


def failing(error):
    def generate():
        yield 1
        raise error

    return generate


def options(tf):
    first, second = tf.data.Options(), tf.data.Options()
    first.deterministic = False
    first.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.DATA
    second.threading.private_threadpool_size = 2
    dataset = tf.data.Dataset.range(3).with_options(first).map(lambda x: x).with_options(second)
    merged = dataset.options()
    return plain(dataset), merged.deterministic, merged.threading.private_threadpool_size


def optional(tf):
    iterator = iter(tf.data.Dataset.range(1))
    first, second = iterator.get_next_as_optional(), iterator.get_next_as_optional()
    return first.has_value(), first.get_value(), second.has_value(), iterator.element_spec


def side_effects(tf):
    calls = []
    dataset = tf.data.Dataset.range(5).map(lambda x: calls.append(1) or x + 1)
    return len(calls), plain(dataset), plain(dataset), len(calls)


def seeded(tf):
    def order():
        tf.random.set_seed(7)
        return plain(tf.data.Dataset.range(50).shuffle(50))

    try:
        return order() == order()
    finally:
        tf.random.set_seed(None)


def reshuffles(tf):
    shuffled = tf.data.Dataset.range(60).shuffle(60, seed=1)
    twice = plain(shuffled.repeat(2))
    pairs = [(int(a), int(b)) for a, b in tf.data.Dataset.zip(shuffled, shuffled)]
    heads = plain(shuffled.take(20)) == plain(shuffled.take(20))
    return twice[:60] == twice[60:], all(a == b for a, b in pairs), heads


def sparse(tf):
    return tf.SparseTensor([[0, 0], [0, 2], [2, 1]], [1, 2, 3], [3, 4])


def length(tf):
    return lambda x: tf.shape(x)[0]


# fmt: off
CASES = {
    "slices_scalar": lambda tf, D: D.from_tensor_slices(1),
    "slices_empty": lambda tf, D: both(D.from_tensor_slices([])),
    "slices_empty_dict": lambda tf, D: D.from_tensor_slices({}),
    "slices_sparse": lambda tf, D: both(D.from_tensor_slices(sparse(tf))),
    "slices_sparse_batched": lambda tf, D: both(D.from_tensor_slices(sparse(tf)).batch(2)),
    "slices_ragged_specs": lambda tf, D: [both(d) for s in [D.from_tensor_slices(tf.ragged.constant([[1], [], [2, 3]]))] for d in (s, s.batch(2, True), s.map(lambda x: x))],
    "slices_ragged_twice": lambda tf, D: [both(d) for s in [D.from_tensor_slices(tf.ragged.constant([[[1], []], [[2, 3]]]))] for d in (s, s.batch(2), s.batch(2).unbatch())],
    "slices_ragged_padded": lambda tf, D: list(D.from_tensor_slices(tf.ragged.constant([[1], [2, 3]])).padded_batch(2)),
    "slices_ragged_mapped_padded": lambda tf, D: list(D.from_tensor_slices(tf.ragged.constant([["a"], ["b", "c"]])).map(lambda x: x).padded_batch(2)),
    "slices_list_of_tuples": lambda tf, D: both(D.from_tensor_slices([(1, 2), (3, 4)])),
    "slices_list_of_tensors": lambda tf, D: both(D.from_tensor_slices([tf.constant([1.0]), tf.constant([2.0])])),
    "slices_list_of_dicts": lambda tf, D: list(D.from_tensor_slices([{"a": 1}, {"a": 2}])),
    "slices_mixed_list": lambda tf, D: list(D.from_tensor_slices([1, "a"])),
    "slices_of_datasets": lambda tf, D: plain(D.from_tensor_slices([D.range(2), D.range(5, 8)]).interleave(lambda d: d, 2)),
    "slices_strings_matrix": lambda tf, D: both(D.from_tensor_slices([["a", "b"], ["c", ""]]).batch(2, True)),
    "slices_are_a_copy": lambda tf, D: [(d := D.from_tensor_slices(a), a.fill(9), plain(d))[2] for a in [np.arange(3)]],
    "slices_ordered_dict": lambda tf, D: [(type(e).__name__, list(e), e) for e in D.from_tensor_slices(collections.OrderedDict(b=[1], a=[2])).batch(1)],
    "slices_small_types": lambda tf, D: both(D.from_tensor_slices((np.ones((2, 1), np.uint8), np.ones(2, np.float16), [True, False])).batch(2)),
    "tensors_composite": lambda tf, D: both(D.from_tensors({"s": sparse(tf), "r": tf.ragged.constant([[1], []])})),
    "tensors_with_none": lambda tf, D: list(D.from_tensors((1, None)).repeat(2).batch(2)),
    "tensors_ragged_batched": lambda tf, D: both(D.from_tensors(tf.ragged.constant([[1], []])).repeat(2).batch(2)),
    "tensors_unbatch": lambda tf, D: both(D.from_tensors(([[1, 2], [3, 4]], ["a", "b"])).unbatch()),
    "generator_unknown_shapes": lambda tf, D: both(yielding(tf, [[1], [2, 3]], output_types=tf.int32)),
    "generator_dict_types": lambda tf, D: both(yielding(tf, [{"a": 1, "b": ["x"]}], output_types={"a": tf.float32, "b": tf.string}, output_shapes={"a": [], "b": [None]})),
    "generator_types_truncate": lambda tf, D: list(yielding(tf, [1.5], output_types=tf.int32)),
    "generator_float_for_int": lambda tf, D: list(rows(tf, [[1.5]])),
    "generator_numpy_is_cast": lambda tf, D: list(rows(tf, [np.array([1.0, 2.0])], tf.float32)) + list(rows(tf, [np.array([1, 2])])),
    "generator_wrong_tensor_dtype": lambda tf, D: list(rows(tf, [tf.constant([1.0])])),
    "generator_empty_strings": lambda tf, D: list(rows(tf, [[], ["a"]], tf.string)),
    "generator_list_for_tuple": lambda tf, D: list(yielding(tf, [[1, 2]], output_signature=(tf.TensorSpec([], tf.int32),) * 2)),
    "generator_list_for_tuple_types": lambda tf, D: list(yielding(tf, [[1, 2]], output_types=(tf.int32, tf.int32))),
    "generator_missing_key": lambda tf, D: list(yielding(tf, [{"a": 1}], output_signature={k: tf.TensorSpec([], tf.int32) for k in "ab"})),
    "generator_ragged_and_sparse": lambda tf, D: both(yielding(tf, [(tf.ragged.constant([[1], []]), sparse(tf))], output_signature=(tf.RaggedTensorSpec([2, None], tf.int32), tf.SparseTensorSpec([3, None], tf.int32)))),
    "generator_value_error": lambda tf, D: list(D.from_generator(failing(ValueError()), tf.int32)),
    "generator_key_error": lambda tf, D: list(D.from_generator(failing(KeyError()), tf.int32)),
    "generator_after_errors": lambda tf, D: (outcomes(tf, D.from_generator(failing(KeyError()), tf.int32)), outcomes(tf, rows(tf, [[1], [[2]], [3]]))),
    "generator_string_args": lambda tf, D: list(D.from_generator(lambda s, a: iter([repr(s), str(a.dtype)]), tf.string, args=("x", [1, 2]))),
    "generator_reuses_buffer": lambda tf, D: plain(D.from_generator(lambda: (b.__setitem__(0, i) or b for b in [[0]] for i in range(3)), tf.int32)),
    "generator_without_types": lambda tf, D: D.from_generator(lambda: iter([1])),
    "generator_not_callable": lambda tf, D: D.from_generator([1], tf.int32),
    "range_zero_step": lambda tf, D: list(D.range(0, 3, 0)),
    "range_no_arguments": lambda tf, D: D.range(),
    "range_of_float": lambda tf, D: list(D.range(2.5)),
    "range_huge": lambda tf, D: (plain(D.range(2**62).skip(2).take(2)), len(D.range(2**62))),
    "range_int32_tensor": lambda tf, D: both(D.range(tf.constant(2, tf.int64), output_type=tf.int32)),
    "counter": lambda tf, D: (list(D.counter(3, -2).take(3)), int(D.counter().cardinality()), list(tf.data.experimental.Counter(dtype=tf.int32).take(1))),
    "random": lambda tf, D: (plain(D.random(4).take(3)) == plain(D.random(4).take(3)), D.random(1).element_spec, int(D.random().cardinality())),
    "from_list": lambda tf, D: both(tf.data.experimental.from_list([(1, "a"), (2, "b")])),
    "map_side_effects_once": lambda tf, D: side_effects(tf),
    "map_dict_is_one_argument": lambda tf, D: both(D.from_tensor_slices({"a": [1, 2]}).map(lambda d: (d["a"], {"b": [d["a"], 1]}))),
    "map_wrong_arity": lambda tf, D: D.from_tensors((1, 2)).map(lambda x: x),
    "map_star_arguments": lambda tf, D: list(D.from_tensors((1, (2, 3))).map(lambda *xs: xs[::-1])),
    "map_returns_numpy": lambda tf, D: both(D.range(2).map(lambda x: np.arange(2.0))),
    "map_returns_dataset": lambda tf, D: [plain(inner) for inner in D.range(3).map(D.range)],
    "map_zero_parallel_calls": lambda tf, D: list(D.range(2).map(lambda x: x, 0)),
    "map_after_padding": lambda tf, D: both(seqs(tf).padded_batch(2).map(lambda x: (x[:, :-1], x[:, 1:], tf.shape(x)[1]))),
    "map_after_batch": lambda tf, D: both(D.range(5).batch(2).map(lambda x: (tf.reduce_sum(x), x[::-1], tf.size(x)))),
    "map_error_then_next": lambda tf, D: outcomes(tf, numbers(tf, "1", "x", "3", "y")),
    "map_numpy_function": lambda tf, D: both(D.range(3).map(lambda x: tf.numpy_function(np.arange, [x], tf.int64)).padded_batch(3, [None])),
    "map_unknown_rank_batched": lambda tf, D: both(D.range(3).map(lambda x: tf.py_function(lambda v: v * 2, [x], tf.int64)).batch(2).unbatch()),
    "map_unknown_rank_padded": lambda tf, D: D.range(3).map(lambda x: tf.py_function(lambda v: v, [x], tf.int64)).padded_batch(2),
    "map_reduces_a_window": lambda tf, D: both(D.range(5).window(2).map(lambda w: w.reduce(np.int64(0), lambda s, x: s + x))),
    "map_single_element_of_window": lambda tf, D: both(D.range(5).window(2).map(lambda w: w.batch(2).get_single_element())),
    "filter_python_bool": lambda tf, D: (plain(D.range(2).filter(lambda x: True)), plain(D.range(2).filter(lambda x: False))),
    "filter_python_and": lambda tf, D: plain(D.range(9).filter(lambda x: x > 2 and x % 2 == 0)),
    "filter_vector": lambda tf, D: list(D.range(4).batch(2).filter(lambda x: x > 0)),
    "filter_by_length": lambda tf, D: both(seqs(tf).filter(lambda x: tf.size(x) > 1)),
    "filter_batches": lambda tf, D: plain(D.range(7).batch(3).filter(lambda x: tf.shape(x)[0] == 3)),
    "filter_py_function": lambda tf, D: plain(D.range(5).filter(lambda x: tf.py_function(lambda v: v % 2 == 0, [x], tf.bool))),
    "flat_map_specs": lambda tf, D: both(seqs(tf).flat_map(lambda x: D.from_tensors(x).repeat(2))),
    "flat_map_inner_map_captures": lambda tf, D: both(D.range(1, 3).flat_map(lambda n: D.range(n).map(lambda i: (n, tf.range(i + n)))).padded_batch(3)),
    "flat_map_symbolic_sizes": lambda tf, D: both(D.range(1, 4).flat_map(lambda n: D.range(4).take(n + 1).skip(n - 1).batch(n, True))),
    "flat_map_nested": lambda tf, D: plain(D.range(3).flat_map(lambda n: D.range(n + 1).flat_map(lambda m: D.range(m, n + 1)))),
    "flat_map_captured_dataset": lambda tf, D: [both(D.range(2).flat_map(lambda _: inner))[:2] for inner in [D.from_tensor_slices(["a", "b"])]],
    "flat_map_dicts": lambda tf, D: list(D.from_tensor_slices({"a": [[1, 2]], "b": [["x", "y"]]}).flat_map(D.from_tensor_slices)),
    "interleave_blocks": lambda tf, D: [plain(D.range(1, 6).interleave(lambda n: D.from_tensors(n).repeat(n), c, b)) for c, b in ((1, 3), (2, 4), (4, 1), (9, 2))],
    "interleave_zero_cycle": lambda tf, D: list(D.range(2).interleave(D.range, 0)),
    "interleave_endless_inner": lambda tf, D: plain(D.range(4).interleave(lambda n: D.from_tensors(n).repeat(), 2).take(5)),
    "parallel_interleave_order": lambda tf, D: [plain(D.from_tensor_slices(np.array([3, 0, 1, 4, 2, 0, 5])).enumerate(1).apply(tf.data.experimental.parallel_interleave(lambda i, n: D.range(10 * i, 10 * i + n), c, b))) for c, b in ((1, 1), (2, 1), (2, 2), (3, 1), (3, 2))],
    "batch_twice": lambda tf, D: both(D.range(8).batch(2, True).batch(3)),
    "batch_twice_uneven": lambda tf, D: outcomes(tf, D.range(7).batch(2).batch(2)),
    "batch_equal_sequences": lambda tf, D: both(rows(tf, [["a"], ["b"], ["c", "d"]], tf.string).batch(2)),
    "batch_empty_rows": lambda tf, D: list(rows(tf, [[], []]).batch(2)),
    "batch_negative": lambda tf, D: list(D.range(2).batch(-1)),
    "batch_float_size": lambda tf, D: list(D.range(2).batch(2.5)),
    "batch_of_cardinality": lambda tf, D: D.range(3).batch(D.range(3).cardinality()).get_single_element(),
    "padded_static_shape": lambda tf, D: [both(D.from_tensor_slices([[1, 2], [3, 4]]).padded_batch(2, s, 9, True)) for s in (None, [None], [3], 3)],
    "padded_static_too_short": lambda tf, D: list(D.from_tensor_slices([[1, 2]]).padded_batch(1, [1])),
    "padded_fixed_spec": lambda tf, D: [both(seqs(tf).padded_batch(2, [3], drop_remainder=d)) for d in (False, True)],
    "padded_steps": lambda tf, D: [both(rows(tf, [[[1, 2]], [[3, 4], [5, 6]]], tf.float32, (None, 2)).padded_batch(2, s, -1.5)) for s in (None, [3, 2], [None, 3], [None, None])],
    "padded_strings_two_axes": lambda tf, D: list(rows(tf, [[["a"]], [["b", "c"], ["d", "e"]]], tf.string, (None, None)).padded_batch(2, padding_values="?")),
    "padded_bool_and_scalars": lambda tf, D: both(seqs(tf).map(lambda x: (x > 2, "s", tf.size(x))).padded_batch(3, padding_values=(True, "", 0))),
    "padded_all_empty": lambda tf, D: list(rows(tf, [[], []], tf.string).padded_batch(2)),
    "padded_some_values_none": lambda tf, D: list(seqs(tf).map(lambda x: (x, x)).padded_batch(2, padding_values=(None, 7)).take(1)),
    "padded_some_shapes_none": lambda tf, D: list(seqs(tf).map(lambda x: (x, x)).padded_batch(2, (None, [4])).take(1)),
    "padded_one_value_for_dict": lambda tf, D: list(seqs(tf).map(lambda x: {"a": x, "b": x}).padded_batch(2, padding_values=7).take(1)),
    "padded_one_value_for_inner_dict": lambda tf, D: list(seqs(tf).map(lambda x: ({"a": x, "b": x}, x)).padded_batch(2, padding_values=(7, 8)).take(1)),
    "padded_one_value_mixed_types": lambda tf, D: list(seqs(tf).map(lambda x: (x, "s")).padded_batch(2, padding_values=7)),
    "padded_extra_keys": lambda tf, D: list(seqs(tf).map(lambda x: {"a": x}).padded_batch(2, {"a": [None], "z": []}, {"a": 5, "z": 0}).take(1)),
    "padded_missing_value_key": lambda tf, D: list(seqs(tf).map(lambda x: {"a": x, "b": x}).padded_batch(2, padding_values={"a": 5})),
    "padded_shapes_as_list": lambda tf, D: list(seqs(tf).map(lambda x: (x, x)).padded_batch(2, [[None], [None]])),
    "padded_shapes_too_few": lambda tf, D: list(seqs(tf).map(lambda x: (x, x)).padded_batch(2, ([None],))),
    "padded_vector_value": lambda tf, D: list(seqs(tf).padded_batch(2, padding_values=[1])),
    "padded_float_for_int": lambda tf, D: list(seqs(tf).padded_batch(2, padding_values=0.5)),
    "padded_numpy_value": lambda tf, D: list(seqs(tf).padded_batch(2, padding_values=np.int32(4)).take(1)),
    "padded_numpy_value_wrong": lambda tf, D: list(seqs(tf).padded_batch(2, padding_values=np.int64(4)).take(1)),
    "padded_int32_shape_tensor": lambda tf, D: list(seqs(tf).padded_batch(2, tf.constant([3]))),
    "padded_open_shape_tensor": lambda tf, D: both(seqs(tf).padded_batch(4, tf.constant([-1], tf.int64))),
    "padded_namedtuple": lambda tf, D: [(type(p).__name__, p.x, p.y) for p in seqs(tf).map(lambda x: Point(x, 1)).padded_batch(5, Point([4], []))],
    "padded_too_long_then_next": lambda tf, D: outcomes(tf, seqs(tf).padded_batch(2, [2])),
    "padded_then_unbatch": lambda tf, D: both(seqs(tf).padded_batch(2).unbatch()),
    "ragged_batch_specs": lambda tf, D: [both(seqs(tf).ragged_batch(2, d)) for d in (False, True)],
    "ragged_batch_splits": lambda tf, D: next(iter(seqs(tf).ragged_batch(3, row_splits_dtype=tf.int32))).row_splits,
    "ragged_batch_steps": lambda tf, D: both(rows(tf, [[[1, 2]], [[3, 4], [5, 6]]], shape=(None, 2)).ragged_batch(2)),
    "ragged_batch_two_axes": lambda tf, D: [both(rows(tf, [[[1], [2]], [[3, 4], [5, 6]]], shape=s).ragged_batch(2)) for s in ((None, None), (2, None))],
    "ragged_batch_then_unbatch": lambda tf, D: both(seqs(tf).apply(tf.data.experimental.dense_to_ragged_batch(2)).unbatch()),
    "ragged_batch_then_map": lambda tf, D: both(seqs(tf).ragged_batch(2).map(lambda r: (r.to_tensor(), r.row_lengths(), r * 2))),
    "sparse_batch": lambda tf, D: both(seqs(tf).sparse_batch(2, [4])),
    "sparse_batch_too_long": lambda tf, D: list(seqs(tf).sparse_batch(2, [2])),
    "unbatch_scalars": lambda tf, D: D.range(2).unbatch(),
    "unbatch_unequal": lambda tf, D: list(seqs(tf).map(lambda x: (x, x[:1])).unbatch()),
    "unbatch_static_unequal": lambda tf, D: list(D.from_tensors(([1, 2], [3])).unbatch()),
    "unbatch_sequences": lambda tf, D: both(seqs(tf).unbatch()),
    "unbatch_sparse": lambda tf, D: list(seqs(tf).map(tf.sparse.from_dense).batch(2).unbatch()),
    "rebatch": lambda tf, D: [both(D.range(8).batch(4, d).rebatch(n, r))[:2] for d, n, r in ((False, 3, False), (True, 2, False), (False, 3, True), (False, [1, 2], False))],
    "bucket_specs": lambda tf, D: [both(seqs(tf).bucket_by_sequence_length(length(tf), [2, 4], [2, 2, 2], **o)) for o in ({}, {"drop_remainder": True}, {"pad_to_bucket_boundary": True}, {"padded_shapes": [5]})],
    "bucket_sizes_differ": lambda tf, D: plain(rows(tf, [[i] * (i * 7 % 6) for i in range(30)]).apply(tf.data.experimental.bucket_by_sequence_length(length(tf), [2, 4], [4, 3, 2]))),
    "bucket_beyond_boundary": lambda tf, D: list(seqs(tf).bucket_by_sequence_length(length(tf), [3], [2, 2], pad_to_bucket_boundary=True)),
    "bucket_no_padding": lambda tf, D: list(seqs(tf).map(tf.sparse.from_dense).bucket_by_sequence_length(lambda s: tf.cast(s.dense_shape[0], tf.int32), [2], [2, 2], no_padding=True)),
    "bucket_python_len": lambda tf, D: plain(seqs(tf).bucket_by_sequence_length(lambda x: len(x), [2], [2, 2])),
    "bucket_dicts": lambda tf, D: list(seqs(tf).map(lambda x: {"x": x, "n": tf.size(x)}).bucket_by_sequence_length(lambda e: e["n"], [2], [3, 2], padding_values={"x": -1, "n": 0})),
    "group_size_function": lambda tf, D: both(D.range(10).group_by_window(lambda x: x % 3, lambda k, w: w.batch(k + 1), window_size_func=lambda k: k + 1)),
    "group_padded": lambda tf, D: list(seqs(tf).group_by_window(lambda x: tf.cast(tf.size(x) // 2, tf.int64), lambda k, w: w.padded_batch(2).map(lambda b: (k, b)), 2)),
    "group_int32_key": lambda tf, D: list(seqs(tf).group_by_window(tf.size, lambda k, w: w, 2)),
    "group_without_size": lambda tf, D: D.range(3).group_by_window(lambda x: x, lambda k, w: w),
    "window_sizes": lambda tf, D: [int(D.range(n).window(*s).cardinality()) for n in (0, 2, 7) for s in ((3, 1, 1, True), (3, 2, 2, True), (2, 3, 1, False))],
    "window_tuples": lambda tf, D: both(D.from_tensor_slices(([1, 2, 3], ["a", "b", "c"])).window(2, 1).flat_map(lambda a, b: D.zip(a, b).batch(2))),
    "window_fixed": lambda tf, D: both(D.range(5).window(3, 1, drop_remainder=True).flat_map(lambda w: w.batch(3, True))),
    "window_len": lambda tf, D: [(len(w), w.element_spec) for w in D.range(3).window(2)],
    "window_zero": lambda tf, D: list(D.range(3).window(0)),
    "window_as_numpy": lambda tf, D: D.range(3).window(2).as_numpy_iterator(),
    "scan": lambda tf, D: both(D.range(5).scan(np.int64(0), lambda s, x: (s + x, (s, x)))),
    "scan_growing_state": lambda tf, D: both(D.range(3).scan(tf.zeros([0], tf.int64), lambda s, x: (tf.concat([s, [x]], 0),) * 2)),
    "scan_wrong_state": lambda tf, D: list(D.range(3).scan(0, lambda s, x: (x, x))),
    "scan_not_a_pair": lambda tf, D: list(D.range(3).scan(0, lambda s, x: s)),
    "take_while": lambda tf, D: both(D.range(3).repeat().take_while(lambda x: x < 2)),
    "unique": lambda tf, D: (both(D.from_tensor_slices(["a", "b", "a"]).unique()), plain(D.range(5).repeat().unique().take(5))),
    "unique_floats": lambda tf, D: D.from_tensor_slices([1.0]).unique(),
    "reduce_forms": lambda tf, D: (D.range(0).reduce(3, lambda s, x: s), D.range(4).reduce(0, lambda s, _: s + 1), seqs(tf).reduce(tf.zeros([0], tf.int32), lambda s, x: tf.concat([s, x], 0)), D.from_tensors((1.0, 2.0)).reduce({"t": 0.0}, lambda s, e: {"t": s["t"] + e[1]})),
    "reduce_wrong_state": lambda tf, D: D.range(3).reduce(0, lambda s, x: s + x),
    "single_element_of_two": lambda tf, D: D.range(2).get_single_element(),
    "single_element_of_none": lambda tf, D: D.range(0).get_single_element(),
    "shuffle_zero": lambda tf, D: list(D.range(3).shuffle(0)),
    "shuffle_everything": lambda tf, D: [sorted(plain(d.shuffle(d.cardinality()))) for d in (D.range(5), D.range(5).filter(lambda x: x > 1))],
    "shuffle_reshuffles": lambda tf, D: reshuffles(tf),
    "shuffle_global_seed": lambda tf, D: seeded(tf),
    "shuffle_frozen_repeat": lambda tf, D: [o[:40] == o[40:] for o in [plain(D.range(40).shuffle(40, reshuffle_each_iteration=False).repeat(2))]],
    "shuffle_then_cache": lambda tf, D: [plain(d) == plain(d) for d in [D.range(40).shuffle(40).cache()]],
    "shuffle_and_repeat": lambda tf, D: sorted(plain(D.range(3).apply(tf.data.experimental.shuffle_and_repeat(2, 2)))),
    "negative_counts": lambda tf, D: (plain(D.range(3).take(-5)), plain(D.range(3).skip(-5)), plain(D.range(2).repeat(-5).take(5))),
    "shard_forms": lambda tf, D: (plain(D.range(9).batch(2).shard(2, 1)), plain(D.range(2).shard(5, 4))),
    "shard_negative": lambda tf, D: list(D.range(3).shard(2, -1)),
    "zip_nested": lambda tf, D: both(D.zip(({"b": D.range(2), "a": seqs(tf)}, Point(D.range(3), D.range(5, 9))))),
    "zip_one": lambda tf, D: (list(D.zip(D.range(2))), list(D.zip((D.range(2),))), list(D.zip(datasets=(D.range(1), D.range(1))))),
    "zip_list": lambda tf, D: list(D.zip([D.range(2), D.range(2)])),
    "zip_not_datasets": lambda tf, D: D.zip((D.range(2), [1, 2])),
    "zip_batches": lambda tf, D: list(D.zip(seqs(tf).padded_batch(2), D.range(9).batch(3))),
    "enumerate_then_batch": lambda tf, D: both(D.from_tensor_slices(["a", "b", "c"]).enumerate().batch(2)),
    "concatenate_dicts": lambda tf, D: both(D.from_tensors({"a": [1], "b": "x"}).concatenate(D.from_tensors({"b": "y", "a": [2, 3]})).padded_batch(2)),
    "concatenate_ranks": lambda tf, D: both(D.from_tensors(1).concatenate(D.from_tensors([2]))),
    "concatenate_structures": lambda tf, D: D.from_tensors(1).concatenate(D.from_tensors((1, 2))),
    "concatenate_batches": lambda tf, D: both(D.range(4).batch(2, True).concatenate(D.range(3).batch(3))),
    "sample": lambda tf, D: (sorted(plain(D.sample_from_datasets([D.range(3), D.range(5, 7)], seed=1))), plain(D.sample_from_datasets([D.range(3), D.range(5, 7)], [0.0, 1.0]))),
    "sample_wrong_weights": lambda tf, D: D.sample_from_datasets([D.range(3)], [0.5, 0.5]),
    "choose": lambda tf, D: [plain(D.choose_from_datasets([D.range(1), D.range(5, 8)], D.range(2).repeat(), s)) for s in (True, False)],
    "cardinalities": lambda tf, D: [int(d.cardinality()) for s in [D.range(6)] for u in [s.filter(lambda x: x > 0)] for d in (u.repeat(), u.repeat(2), u.repeat(0), u.take(0), s.take(0).repeat(), s.repeat().skip(2), s.repeat().batch(2), s.skip(-1), u.skip(-1), s.repeat().skip(-1), s.concatenate(u), s.repeat().concatenate(u), u.concatenate(s.repeat()), D.zip(s, u), D.zip(s, s.repeat()), D.zip(u, s.repeat()), s.cache().prefetch(1), s.ignore_errors(), s.repeat().batch(2).unbatch(), s.repeat().shard(2, 0), s.repeat().window(2), s.interleave(D.range, 2), s.padded_batch(4), s.repeat().filter(lambda x: x > 0), s.repeat().flat_map(D.range))],
    "cardinality_of_flat_map": lambda tf, D: int(D.range(3).flat_map(D.range).cardinality()),
    "len_of_endless": lambda tf, D: len(D.range(2).repeat()),
    "assert_cardinality": lambda tf, D: len(seqs(tf).apply(tf.data.experimental.assert_cardinality(5)).batch(2)),
    "assert_cardinality_wrong": lambda tf, D: [outcomes(tf, D.range(3).apply(tf.data.experimental.assert_cardinality(n)), m) for n, m in ((2, 3), (4, 4))],
    "ignore_errors_regroups": lambda tf, D: [plain(numbers(tf, "x", "2", "3", "4", "y", "6", "7").batch(n).ignore_errors()) for n in (2, 3)],
    "ignore_errors_then_batch": lambda tf, D: plain(numbers(tf, "x", "2", "3", "y", "5").apply(tf.data.experimental.ignore_errors()).batch(2)),
    "ignore_errors_take": lambda tf, D: plain(numbers(tf, "x", "2", "3", "4").take(2).ignore_errors()),
    "ignore_errors_zip": lambda tf, D: list(numbers(tf, "1", "x", "3").enumerate().ignore_errors()),
    "ignore_errors_inner": lambda tf, D: plain(D.range(2).flat_map(lambda _: numbers(tf, "1", "x", "3")).ignore_errors()),
    "ignore_errors_of_batching": lambda tf, D: plain(rows(tf, [[1], [2, 3], [4], [5]]).batch(2).ignore_errors()),
    "ignore_errors_generator": lambda tf, D: plain(D.from_generator(failing(KeyError()), tf.int32).ignore_errors()),
    "map_and_batch": lambda tf, D: both(D.range(5).apply(tf.data.experimental.map_and_batch(lambda x: x * 2, 2, drop_remainder=True))),
    "apply_not_a_dataset": lambda tf, D: D.range(2).apply(lambda d: 1),
    "options": lambda tf, D: options(tf),
    "optional": lambda tf, D: optional(tf),
    "prefetch_forms": lambda tf, D: [plain(D.range(2).prefetch(n)) for n in (0, 1, None, tf.data.AUTOTUNE)],
    "prefetch_negative": lambda tf, D: list(D.range(2).prefetch(-2)),
    "numpy_iterator_kinds": lambda tf, D: list(D.from_tensors((tf.ragged.constant([[1], [2]]), sparse(tf), None, 0.5)).as_numpy_iterator()),
    "numpy_iterator_next": lambda tf, D: (D.range(3).as_numpy_iterator().next(), iter(D.range(3)).next()),
    "v1_helpers": lambda tf, D: (tf.compat.v1.data.make_one_shot_iterator(D.range(2)).get_next(), tf.compat.v1.data.get_output_types(seqs(tf)).name, tf.compat.v1.data.get_output_shapes(seqs(tf)).as_list()),
    "truth_and_type": lambda tf, D: (bool(D.range(0)), isinstance(D.range(1).batch(1), D), isinstance(iter(D.range(1)), tf.data.Iterator), str(D.range(1).element_spec)),
}
# fmt: on


def case(function):
    return lambda tf, tmp: function(tf, tf.data.Dataset)


globals().update({f"case_{name}": case(function) for name, function in CASES.items()})
