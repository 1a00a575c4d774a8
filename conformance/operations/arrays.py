"""Making, rearranging, selecting from and reducing dense tensors."""

import numpy as np


def matrix(tf):
    return tf.constant([[3, 1, 2], [6, 5, 6]])


def cube(tf):
    return tf.reshape(tf.range(12), [2, 3, 2])


# fmt: off
CASES = {
    "filled": lambda tf: (tf.zeros([2], tf.string), tf.ones([1, 2], tf.bool), tf.zeros(2), tf.zeros([]), tf.fill([1, 2], "a"), tf.ones_like([[1, 2]], tf.float32), tf.zeros_like(["a"]), tf.zeros(tf.shape(matrix(tf)), tf.int64), tf.eye(2, 3), tf.zeros(matrix(tf).shape), tf.ones([tf.constant(2), 1])),
    "negative_size": lambda tf: (tf.zeros([-1])),
    "ranges": lambda tf: (tf.range(0), tf.range(5, 0, -2), tf.range(0, 1, 0.25), tf.range(tf.constant(3, tf.int64)), tf.range(3, dtype=tf.float32), tf.range(1, tf.constant(3, tf.int64)), tf.range(0.0, 1.0, 0.1), tf.linspace(0.0, 1.0, 3), tf.linspace(0, 4, 3), tf.meshgrid([1, 2], [3, 4, 5])),
    "range_backwards": lambda tf: (tf.range(3, 1)),
    "range_without_step": lambda tf: (tf.range(0, 3, 0)),
    "sizes": lambda tf: (tf.size("a"), tf.size(matrix(tf), tf.int64), tf.rank([[1]]), tf.shape(tf.SparseTensor([[0]], [1], [5])), tf.size(tf.SparseTensor([[0]], [1], [5])), tf.shape([])),
    "reshapes": lambda tf: (tf.reshape(matrix(tf), [-1]), tf.reshape([], [0, 2]), tf.reshape(tf.zeros([0]), [-1, 3]), tf.reshape(["a"], []), tf.reshape(matrix(tf), [tf.shape(matrix(tf))[1], -1]), tf.reshape(matrix(tf), tf.constant([6], tf.int64))),
    "reshape_to_scalar_shape": lambda tf: (tf.reshape(matrix(tf), -1)),
    "reshape_two_unknown": lambda tf: (tf.reshape(matrix(tf), [-1, -1])),
    "transposes": lambda tf: (tf.transpose(cube(tf)), tf.transpose(cube(tf), [1, 0, 2]), tf.transpose([1]), tf.linalg.matrix_transpose(cube(tf)), tf.broadcast_to([1, 2], [2, 2])),
    "transpose_wrong_order": lambda tf: (tf.transpose(matrix(tf), [0, 0])),
    "expand_dims_out_of_range": lambda tf: (tf.expand_dims([1], 3)),
    "ensure_shape": lambda tf: (tf.ensure_shape(matrix(tf), [None, 3]), tf.ensure_shape(1, [])),
    "ensure_wrong_shape": lambda tf: (tf.ensure_shape(matrix(tf), [3, None])),
    "set_wrong_shape": lambda tf: (matrix(tf).set_shape([2])),
    "concat": lambda tf: (tf.concat([matrix(tf), matrix(tf)], -1), tf.concat([["a"], ["b"]], 0), tf.concat([[], [1.0]], 0), tf.concat([tf.constant([1]), []], 0), tf.concat([matrix(tf)], 0), tf.concat([np.array([1]), tf.constant([2])], 0)),
    "concat_scalars": lambda tf: (tf.concat([1, 2], 0)),
    "concat_unlike_shapes": lambda tf: (tf.concat([matrix(tf), [[1]]], 0)),
    "concat_unlike_dtypes": lambda tf: (tf.concat([tf.constant([1]), tf.constant([1.0])], 0)),
    "stack": lambda tf: (tf.stack([1, 2]), tf.stack([matrix(tf), matrix(tf)], 2), tf.stack(["a", tf.constant("b")]), tf.stack([1, 2.5]), tf.unstack(matrix(tf), axis=-1), tf.stack(matrix(tf)), tf.stack([np.ones(1), np.ones(1)]), tf.stack([])),
    "stack_unlike_shapes": lambda tf: (tf.stack([tf.constant([1]), tf.constant([1, 2])])),
    "split": lambda tf: (tf.split(matrix(tf), 3, 1), tf.split(matrix(tf), [1, -1], axis=-1), tf.split([1, 2], tf.constant([2, 0])), tf.split(matrix(tf), 1)),
    "split_unevenly": lambda tf: (tf.split(matrix(tf), 2, 1)),
    "split_wrong_sizes": lambda tf: (tf.split([1, 2, 3], [1, 1])),
    "pad": lambda tf: (tf.pad(matrix(tf), [[0, 0], [2, 1]], "SYMMETRIC"), tf.pad([1.0], [[0, tf.constant(2)]], constant_values=-1), tf.pad(["a"], [[0, 1]]), tf.pad([True], [[1, 0]]), tf.pad(tf.constant([], tf.int64), [[0, 2]]), tf.pad([1], tf.constant([[1, 1]]), "constant")),
    "pad_negative": lambda tf: (tf.pad([1, 2], [[0, -1]])),
    "pad_wrong_rank": lambda tf: (tf.pad(matrix(tf), [[0, 1]])),
    "pad_reflect_too_far": lambda tf: (tf.pad([1, 2], [[2, 0]], "REFLECT")),
    "tile_and_repeat": lambda tf: (tf.tile(matrix(tf), [2, 1]), tf.tile([1], [0]), tf.repeat([1, 2], [2, 0]), tf.repeat(matrix(tf), 2, 0), tf.repeat(matrix(tf), 2), tf.repeat("a", 3), tf.repeat(matrix(tf), [1, 0, 2], axis=1)),
    "tile_wrong_rank": lambda tf: (tf.tile(matrix(tf), [2])),
    "reverse_and_roll": lambda tf: (tf.reverse(matrix(tf), [1]), tf.reverse(matrix(tf), [0, -1]), tf.roll([1, 2, 3], -1, 0), tf.roll(matrix(tf), [1, 1], [0, 1]), tf.reverse_sequence(matrix(tf), [2, 3], 1, 0)),
    "indexing": lambda tf: (cube(tf)[1, ..., 0], cube(tf)[:, ::-2, -1], cube(tf)[None, 0, 1:], matrix(tf)[tf.constant(1), tf.constant(0)], matrix(tf)[tf.constant(0, tf.int64)], matrix(tf)[np.int64(0)], tf.constant("a")[None], tf.constant(["a", "b"])[-1], matrix(tf)[:, 5:1], matrix(tf)[tf.constant([True, False])], tf.constant(1)[...]),
    "too_many_indices": lambda tf: (tf.constant([1, 2])[0, 0]),
    "index_by_vector": lambda tf: (tf.constant([1, 2])[tf.constant([0, 1])]),
    "index_by_float": lambda tf: (tf.constant([1, 2])[1.0]),
    "slice_without_step": lambda tf: (tf.constant([1, 2])[::0]),
    "slice": lambda tf: (tf.slice(matrix(tf), [0, 1], [-1, 2]), tf.slice([1, 2], [2], [0]), tf.strided_slice(matrix(tf), [0, 0], [2, 3], [1, 2]), tf.strided_slice(matrix(tf), [1, 0], [2, 1], end_mask=2, shrink_axis_mask=1)),
    "slice_too_far": lambda tf: (tf.slice([1, 2], [1], [2])),
    "gather": lambda tf: (tf.gather(matrix(tf), 1), tf.gather(matrix(tf), [2, 0], axis=1), tf.gather(matrix(tf), [[0], [2]], batch_dims=1), tf.gather(matrix(tf), [0, 2], batch_dims=1, axis=1), tf.gather(cube(tf), [[1], [0]], batch_dims=1, axis=2), tf.gather(["a"], 0), tf.gather([1], tf.constant([], tf.int32))),
    "gather_too_far": lambda tf: (tf.gather([1, 2], 2)),
    "gather_by_float": lambda tf: (tf.gather([1, 2], tf.constant([0.0]))),
    "gather_nd": lambda tf: (tf.gather_nd(matrix(tf), [[0, 1], [1, 2]]), tf.gather_nd(matrix(tf), [[1]]), tf.gather_nd(matrix(tf), [1, 1]), tf.gather_nd(cube(tf), [[1], [0]], batch_dims=1), tf.gather_nd(matrix(tf), tf.where(matrix(tf) > 4))),
    "gather_nd_too_far": lambda tf: (tf.gather_nd(matrix(tf), [[2, 0]])),
    "scatter": lambda tf: (tf.scatter_nd([[1], [1], [3]], [1, 2, 3], [4]), tf.tensor_scatter_nd_update(matrix(tf), [[0, 0], [1, 2]], [0, 9]), tf.tensor_scatter_nd_add(matrix(tf), [[0]], [[1, 1, 1]]), tf.tensor_scatter_nd_update(["a", "b"], [[1]], ["c"]), tf.dynamic_partition([1, 2, 3], [1, 0, 1], 2)),
    "boolean_mask": lambda tf: (tf.boolean_mask(matrix(tf), matrix(tf) > 2), tf.boolean_mask(matrix(tf), [True, False, True], axis=1), tf.boolean_mask(cube(tf), [False, False]), tf.boolean_mask([1, 2], [1, 0])),
    "boolean_mask_wrong_length": lambda tf: (tf.boolean_mask([1, 2], [True])),
    "where": lambda tf: (tf.where([[True], [False]], matrix(tf), -1), tf.where(True, 1.0, 2), tf.where([0, 3]), tf.where(tf.constant([False])), tf.where([True, False], tf.constant([1, 2], tf.int64), 0)),
    "where_unlike_dtypes": lambda tf: (tf.where([True], tf.constant([1]), tf.constant([1.0]))),
    "where_on_integers": lambda tf: (tf.where(tf.constant([1]), 1, 2)),
    "one_hot": lambda tf: (tf.one_hot([[0], [1]], 2, axis=0), tf.one_hot([1], 2, on_value=0.9), tf.one_hot([0], 2, "y", "n"), tf.one_hot(tf.constant([1], tf.uint8), 2, True, False), tf.one_hot([0, 1], tf.constant(2), axis=1), tf.one_hot(tf.ragged.constant([[0], []]), 2), tf.one_hot([], 2), tf.one_hot([1], 2, 1, 0, dtype=tf.float64)),
    "one_hot_of_floats": lambda tf: (tf.one_hot(tf.constant([1.0]), 2)),
    "sequence_mask": lambda tf: (tf.sequence_mask([[1], [2]]), tf.sequence_mask(tf.constant([], tf.int32)), tf.sequence_mask([-1, 0]), tf.sequence_mask(tf.constant([1], tf.int64), tf.constant(2), tf.int32)),
    "reductions": lambda tf: (tf.reduce_sum(cube(tf), [0, 2]), tf.reduce_sum(matrix(tf), []), tf.reduce_sum(matrix(tf), keepdims=True), tf.reduce_sum(tf.constant([200, 100], tf.uint8)), tf.reduce_mean([1.0, 2.0]), tf.reduce_mean(tf.constant([-1, -2], tf.int64)), tf.reduce_max([tf.constant(1), tf.constant(4)]), tf.reduce_min(matrix(tf), tf.constant(-1)), tf.reduce_sum(5), tf.reduce_max([1.0, np.nan])),
    "reductions_of_nothing": lambda tf: (tf.reduce_prod(tf.zeros([0])), tf.reduce_all(tf.zeros([0], tf.bool)), tf.reduce_any(tf.zeros([0], tf.bool)), tf.reduce_min(tf.zeros([2, 0]), 1), tf.reduce_mean(tf.zeros([0], tf.int32))),
    "reduce_wrong_axis": lambda tf: (tf.reduce_sum(matrix(tf), 2)),
    "reduce_sum_of_booleans": lambda tf: (tf.reduce_sum([True])),
    "reduce_any_of_integers": lambda tf: (tf.reduce_any(tf.constant([1]))),
    "statistics": lambda tf: (tf.math.reduce_std([[1.0, 2.0], [3.0, 7.0]], 0), tf.math.reduce_variance([1.0, 3.0]), tf.reduce_logsumexp([[0.0, 1000.0]], 1), tf.math.count_nonzero(matrix(tf) - 6, 1), tf.math.count_nonzero(["", "a"], dtype=tf.int32)),
    "deviation_of_integers": lambda tf: (tf.math.reduce_std([1, 2])),
    "positions": lambda tf: (tf.argmax(matrix(tf)), tf.argmin(matrix(tf), -1), tf.argmax([1, 3, 3], output_type=tf.int32), tf.argmax([False, True])),
    "positions_beside_nan": lambda tf: (tf.argmax([1.0, np.nan, 2.0]), tf.argmin([np.nan, 1.0]), round(tf.constant(1.5)), tf.sequence_mask([1.5], 2)),
    "argmax_of_nothing": lambda tf: (tf.argmax(tf.zeros([0]))),
    "running": lambda tf: (tf.cumsum(matrix(tf), 1), tf.cumsum([1, 2, 3], exclusive=True, reverse=True), tf.math.cumprod([2.0, 3.0], exclusive=True), tf.cumsum(tf.zeros([0]), exclusive=True)),
    "sorting": lambda tf: (tf.sort(matrix(tf)), tf.sort(matrix(tf), 0, "DESCENDING"), tf.argsort([2, 1, 2, 1], stable=True), tf.argsort([2.0, 1.0, 2.0], direction="DESCENDING"), tuple(tf.math.top_k(matrix(tf), 2)), tf.math.top_k([1, 4]).indices),
    "top_k_too_many": lambda tf: (tf.math.top_k([1], 2)),
    "unique": lambda tf: (tuple(tf.unique(["b", "a", "b"])), tuple(tf.unique_with_counts([4, 1, 4], tf.int64)), tf.unique(tf.constant([], tf.int32)).y),
    "unique_of_matrix": lambda tf: (tf.unique(matrix(tf))),
    "searching": lambda tf: (tf.searchsorted([1, 3, 5], [3, 0, 9]), tf.searchsorted([[1.0, 3.0]], [[3.0]], "right", tf.int64), tf.math.bincount([1, 1, 3]), tf.math.bincount([1, 4], minlength=3, maxlength=3), tf.math.bincount([0, 0], tf.constant([0.5, 1.0])), tf.math.bincount(matrix(tf), axis=-1, binary_output=True)),
    "histograms": lambda tf: (tf.histogram_fixed_width_bins([-1.0, 1.5, 2.0, 15.0], [0.0, 5.0], 5), tf.histogram_fixed_width([-1.0, 1.5, 1.9], [0.0, 5.0], 5), tf.math.invert_permutation([2, 0, 1]), tf.nn.embedding_lookup(matrix(tf), [1, 1]), tf.random.split([1, 2], 3).shape.as_list()),
    "segments": lambda tf: (tf.math.segment_sum([1, 2, 3], [0, 0, 2]), tf.math.segment_max([-1.0, -2.0], [0, 2]), tf.math.segment_mean([1.0, 2.0], [0, 0]), tf.math.unsorted_segment_sum(matrix(tf), [1, -1], 2), tf.math.unsorted_segment_max([1.0], [1], 2), tf.math.unsorted_segment_mean([1.0, 2.0], [1, 1], 2)),
    "frames": lambda tf: (tf.signal.frame(tf.range(5), 3, 2), tf.signal.frame(tf.range(4), 3, 2, pad_end=True, pad_value=-1), tf.signal.frame(matrix(tf), 1, 1, axis=0), tf.signal.frame([1], 2, 1)),
    "cond": lambda tf: (tf.cond(tf.constant(True), lambda: tf.constant(1), lambda: tf.constant(2)), tf.cond(False, lambda: 1, lambda: 2), tf.cond(tf.constant(1) > 0, lambda: [tf.constant(1)], lambda: [tf.constant(2)]), tf.case([(tf.constant(False), lambda: tf.constant(1))], lambda: tf.constant(2)), tf.switch_case(tf.constant(5), {0: lambda: tf.constant(1), 1: lambda: tf.constant(2)})),
    "while_loop": lambda tf: (tf.while_loop(lambda i: i < 3, lambda i: [i + 1], [tf.constant(0)]), tf.while_loop(lambda i, s: True, lambda i, s: (i + 1, s * 2), (tf.constant(0), tf.constant(1.0)), maximum_iterations=3), tf.while_loop(lambda i, a: i < 2, lambda i, a: (i + 1, a.write(i, i)), (tf.constant(0), tf.TensorArray(tf.int32, 2)))[1].stack()),
    "map_fn": lambda tf: (tf.map_fn(lambda x: x * 2, matrix(tf)), tf.map_fn(lambda p: p[0] + p[1], (matrix(tf), matrix(tf)), fn_output_signature=tf.int32), tf.map_fn(lambda x: (x, x > 1), tf.constant([1, 2]), fn_output_signature=(tf.int32, tf.bool)), tf.map_fn(tf.range, tf.constant([1, 2]), fn_output_signature=tf.RaggedTensorSpec([None], tf.int32)), tf.map_fn(tf.reduce_sum, tf.ragged.constant([[1, 2], []]), fn_output_signature=tf.int32), tf.map_fn(lambda x: x + 1, tf.ragged.constant([[1], [2, 3]]))),
    "map_fn_of_another_dtype": lambda tf: (tf.map_fn(lambda x: x > 1, tf.constant([1, 2]))),
    "folds": lambda tf: (tf.scan(lambda a, x: a + x, tf.constant([1, 2, 3])), tf.scan(lambda a, x: a * 2 + x, tf.constant([1, 2]), tf.constant(1), reverse=True), tf.foldl(lambda a, x: a * 10 + x, tf.constant([1, 2, 3])), tf.foldr(lambda a, x: a * 10 + x, tf.constant([1, 2]), tf.constant(0))),
    "py_function": lambda tf: (tf.py_function(lambda x: x + 1, [1], tf.int32), tf.py_function(lambda: (1, "a"), [], [tf.float32, tf.string]), tf.py_function(lambda x: [1, 2], [0], tf.int64), tf.py_function(lambda x: np.ones(1), [0], [tf.float32]), tf.py_function(lambda x: x, [tf.ragged.constant([[1], []])], tf.RaggedTensorSpec([2, None], tf.int32)), tf.py_function(Tout=tf.int32)(lambda a, b: a - b)(3, 1)),
    "py_function_list_for_one": lambda tf: (tf.py_function(lambda: [1, 2], [], [tf.int32])),
    "py_function_that_raises": lambda tf: (tf.py_function(lambda: int("x"), [], tf.int32)),
    "py_function_that_fails_otherwise": lambda tf: (tf.py_function(lambda: {}["k"], [], tf.int32)),
    "py_function_wrong_dtype": lambda tf: (tf.py_function(lambda: tf.constant(1), [], tf.int64)),
    "numpy_function": lambda tf: (tf.numpy_function(np.sort, [tf.constant([2, 1])], tf.int32), tf.numpy_function(lambda s: (s + s, np.int64(1)), [tf.constant(["a"])], [tf.string, tf.int64]), tf.compat.v1.py_func(np.sinh, [tf.constant([0.0])], tf.float32)),
    "function": lambda tf: (tf.function(lambda x: x + 1)(tf.constant(1)), tf.function(lambda x: x + 1)(1), tf.function(lambda x: {"y": x})(np.ones(1)), tf.function(input_signature=[tf.TensorSpec([None], tf.int64)])(lambda x: x)([1]), tf.function(lambda: None, reduce_retracing=True)(), tf.executing_eagerly()),
    "function_wrong_signature": lambda tf: (tf.function(lambda x: x, [tf.TensorSpec([], tf.int32)])(tf.constant([1]))),
    "assertions_that_hold": lambda tf: (tf.debugging.assert_equal([1, 1], 1), tf.debugging.assert_less(1, 2), tf.debugging.assert_near(1.0, 1.0), tf.debugging.assert_positive([1]), tf.Assert(True, ["x"])),
    "assert_equal_fails": lambda tf: (tf.debugging.assert_equal([1, 2], 1, "no")),
    "assert_fails": lambda tf: (tf.debugging.Assert(tf.constant(False), ["x", tf.constant(1)])),
    "assert_rank_fails": lambda tf: (tf.debugging.assert_rank(matrix(tf), 1)),
    "assert_type_fails": lambda tf: (tf.debugging.assert_type(matrix(tf), tf.int64)),
    "check_numerics_fails": lambda tf: (tf.debugging.check_numerics([np.nan], "no")),
    "random_types": lambda tf: ([(v.shape.as_list(), v.dtype.name) for v in (tf.random.uniform([]), tf.random.uniform((2, 1), 0, 5, tf.int64), tf.random.normal([3], dtype=tf.float64), tf.random.truncated_normal([1]), tf.random.categorical([[0.0, 0.0]], 3), tf.random.stateless_uniform([2], [1, 2]), tf.random.shuffle(matrix(tf)))]),
    "random_without_choice": lambda tf: (tf.random.uniform([2], 3, 4, tf.int32), tf.random.normal([1], 2.0, 0.0), tf.sort(tf.random.shuffle([3, 1, 2])), tf.random.categorical([[-np.inf, 0.0]], 2, tf.int32)),
    "random_integers_without_limit": lambda tf: (tf.random.uniform([1], dtype=tf.int32)),
    "random_integers_of_empty_range": lambda tf: (tf.random.uniform([1], 2, 2, tf.int32)),
    "version_1": lambda tf: (tf.compat.v1.reduce_sum(matrix(tf), reduction_indices=1, keep_dims=True), tf.compat.v1.argmax(matrix(tf), dimension=1), tf.compat.v1.expand_dims([1], dim=0), tf.compat.v1.squeeze([[1]], squeeze_dims=[0]), tf.compat.v1.to_float(1), tf.compat.v1.to_int64([1.5]), tf.compat.v1.div(7, 2), tf.compat.v1.log(1.0), tf.compat.v1.where([True, False], matrix(tf), -matrix(tf)), tf.compat.v1.size(matrix(tf), None, tf.int64), tf.compat.v1.sparse_to_dense([1, 3], [4], 5), tf.compat.v1.mod(7, 4), tf.compat.v1.count_nonzero(matrix(tf)), tf.compat.v1.is_nan(1.0)),
}
# fmt: on


def _case(expression):
    return lambda tf, tmp: expression(tf)


globals().update({f"case_{name}": _case(expression) for name, expression in CASES.items()})
