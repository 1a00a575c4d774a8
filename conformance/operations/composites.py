"""Ragged and sparse tensors."""

import numpy as np


def rows(tf):
    return tf.ragged.constant([[3, 1, 4], [], [5, 9]])


def deep(tf):
    return tf.ragged.constant([[[1], [2, 3]], [], [[4, 5, 6], []]])


def steps(tf):
    return tf.ragged.constant([[[1, 2], [3, 4]], [[5, 6]]], ragged_rank=1)


def gaps(tf):
    return tf.SparseTensor([[0, 1], [2, 0], [2, 2]], [5, -6, 7], [3, 3])


def described(*values):
    return [(v, v.shape.as_list(), getattr(v, "ragged_rank", 0)) for v in values]


# fmt: off
CASES = {
    "constant": lambda tf: (described(tf.ragged.constant([]), tf.ragged.constant([[], []]), tf.ragged.constant([1, 2]), tf.ragged.constant(1), tf.ragged.constant([[1], [2.5]]), tf.ragged.constant([["a"], []]), tf.ragged.constant([[1]], tf.int64), tf.ragged.constant([np.array([1]), np.array([2, 3])]), tf.ragged.constant([[[1, 2]], []], inner_shape=(2,)), tf.ragged.constant([[[]]]), tf.ragged.constant([(1, 2), (3,)]), tf.ragged.constant([np.ones(1)]), tf.ragged.constant([], ragged_rank=2), tf.ragged.constant([[2**40]]))),
    "constant_of_unlike_depths": lambda tf: (tf.ragged.constant([[1], 2])),
    "constructors": lambda tf: (described(tf.RaggedTensor.from_row_splits([1, 2], [0, 0, 2]), tf.RaggedTensor.from_value_rowids([1, 2], [0, 2], 4), tf.RaggedTensor.from_row_starts([1, 2], [0, 1]), tf.RaggedTensor.from_row_limits([1, 2], [1, 2]), tf.RaggedTensor.from_uniform_row_length([1, 2, 3, 4], 2), tf.RaggedTensor.from_nested_row_splits([1, 2], ([0, 2], [0, 1, 2])), tf.RaggedTensor.from_nested_row_lengths([1, 2], ([1, 1], [2, 0])), tf.RaggedTensor.from_row_lengths(rows(tf), [1, 2]), tf.RaggedTensor.from_row_lengths([[1, 2]], [0, 1]))),
    "splits_types": lambda tf: (tf.RaggedTensor.from_row_lengths([1], tf.constant([1])).row_splits, tf.RaggedTensor.from_row_splits([1], np.array([0, 1], "int32")).row_splits, rows(tf).with_row_splits_dtype(tf.int32).row_lengths(), rows(tf).nrows(), rows(tf).nrows(tf.int32)),
    "splits_too_short": lambda tf: (tf.RaggedTensor.from_row_splits([1, 2], [0, 1])),
    "lengths_negative": lambda tf: (tf.RaggedTensor.from_row_lengths([1], [2, -1])),
    "row_ids_unsorted": lambda tf: (tf.RaggedTensor.from_value_rowids([1, 2], [1, 0])),
    "parts": lambda tf: (deep(tf).values, deep(tf).flat_values, deep(tf).nested_row_splits, deep(tf).nested_row_lengths(), deep(tf).row_lengths(2), rows(tf).value_rowids(), rows(tf).row_starts(), rows(tf).row_limits(), deep(tf).bounding_shape(), steps(tf).bounding_shape(1), steps(tf).row_lengths(-1), tf.size(steps(tf)), tf.rank(deep(tf)), tf.shape(rows(tf))[0], list(rows(tf)), rows(tf).numpy().tolist()[0], rows(tf).with_values(["a"] * 5)),
    "from_tensor": lambda tf: (described(tf.RaggedTensor.from_tensor([[1, 0], [0, 0]]), tf.RaggedTensor.from_tensor([[1, 0, 2, 0], [0, 0, 0, 0]], padding=0), tf.RaggedTensor.from_tensor([[1, 2], [3, 4]], [1, 5]), tf.RaggedTensor.from_tensor([[[1, 0], [0, 0]]], padding=[0, 0]), tf.RaggedTensor.from_tensor([[[1, 0], [0, 0]]], padding=0, ragged_rank=2), tf.RaggedTensor.from_tensor([[[1, 2], [3, 4]]], ([2], [1, 2])), tf.RaggedTensor.from_tensor([["a", ""]], padding=""))),
    "to_tensor": lambda tf: (deep(tf).to_tensor(), deep(tf).to_tensor(-1, shape=[2, None, 2]), steps(tf).to_tensor([8, 9]), steps(tf).to_tensor(shape=[None, 1, 2]), tf.ragged.constant([["a"], []]).to_tensor(), tf.ragged.constant([[], []]).to_tensor(), rows(tf).to_tensor(shape=tf.constant([1, 2])), rows(tf).to_tensor(shape=tf.TensorShape([None, 4]))),
    "to_tensor_wrong_rank": lambda tf: (rows(tf).to_tensor(shape=[2])),
    "sparse_conversions": lambda tf: (deep(tf).to_sparse(), steps(tf).to_sparse(), tf.RaggedTensor.from_sparse(rows(tf).to_sparse())),
    "from_sparse_with_gaps": lambda tf: (tf.RaggedTensor.from_sparse(gaps(tf))),
    "merge_dims": lambda tf: (deep(tf).merge_dims(0, 1), deep(tf).merge_dims(1, 2), deep(tf).merge_dims(0, -1), steps(tf).merge_dims(-2, -1), steps(tf).merge_dims(0, 2)),
    "indexing": lambda tf: (described(rows(tf)[-1], rows(tf)[0, 1], rows(tf)[1:], rows(tf)[::-1, ::-1], rows(tf)[:, 1:-1], deep(tf)[0], deep(tf)[:, :, :1], deep(tf)[..., -1:], steps(tf)[:, :, 0], rows(tf)[None], rows(tf)[:, None], rows(tf)[:, :, None], rows(tf)[tf.constant(0)], deep(tf)[2, 0, 1:], rows(tf)[5:])),
    "row_out_of_range": lambda tf: (rows(tf)[3]),
    "index_into_ragged_axis": lambda tf: (rows(tf)[:, 0]),
    "arithmetic": lambda tf: (rows(tf) * rows(tf), 10 - rows(tf), rows(tf) / 2, rows(tf) > 3, rows(tf) + [[10], [20], [30]], steps(tf) * [1, -1], -deep(tf), tf.maximum(rows(tf), 3), rows(tf) == 1, tf.where(rows(tf) > 3, rows(tf), 0), tf.square(deep(tf)), tf.ones_like(rows(tf)), tf.ragged.constant([["a"], []]) + "x", deep(tf) + tf.ragged.constant([[[1], [2]], [], [[3], [4]]]).to_tensor()[:, :1]),
    "rows_that_do_not_match": lambda tf: (rows(tf) + tf.ragged.constant([[1], [2], [3, 4, 5]])),
    "reductions": lambda tf: ([f(rows(tf), axis) for f in (tf.reduce_sum, tf.reduce_max, tf.reduce_min, tf.reduce_prod, tf.reduce_mean) for axis in (0, 1)], tf.reduce_sum(rows(tf)), tf.reduce_mean(rows(tf)), tf.reduce_max(tf.cast(rows(tf), tf.float32), 1), tf.reduce_any(rows(tf) > 4, 1), tf.reduce_sum(rows(tf), 1, True), tf.math.reduce_variance(tf.cast(rows(tf), tf.float32), 0)),
    "deep_reductions": lambda tf: ([tf.reduce_sum(deep(tf), axis) for axis in (0, 1, 2, [1, 2])], tf.reduce_sum(steps(tf), 1), tf.reduce_sum(steps(tf), -1), tf.cumsum(rows(tf), 1)),
    "concat": lambda tf: (described(tf.concat([rows(tf), rows(tf)], 0), tf.concat([[[0], [0], [0]], rows(tf), tf.fill([3, 1], 7)], 1), tf.concat([deep(tf), deep(tf)], 2), tf.concat([steps(tf), steps(tf)], 1), tf.concat([rows(tf), [[7, 8]]], 0))),
    "concat_unlike_rows": lambda tf: (tf.concat([rows(tf), tf.ragged.constant([[1]])], 1)),
    "stack": lambda tf: (tf.stack([rows(tf), rows(tf)]), tf.stack([rows(tf), rows(tf)], 1), tf.ragged.stack([[1], [2, 3]]), tf.ragged.stack([tf.constant([[1, 2]]), tf.constant([[3], [4]])]), tf.ragged.stack([tf.constant(1), tf.constant(2)]), tf.ragged.stack([[1, 2], [3, 4]], 1)),
    "rearranging": lambda tf: (tf.expand_dims(rows(tf), 0), tf.expand_dims(rows(tf), -1), tf.squeeze(rows(tf)[:, :, None], [2]), tf.tile(rows(tf), [2, 2]), tf.reverse(rows(tf), [1]), tf.squeeze(rows(tf)[None], [0])),
    "selection": lambda tf: (tf.gather(rows(tf), [2, 0]), tf.gather(rows(tf), 0), tf.gather(["a", "b"], tf.ragged.constant([[1], [], [0, 0]])), tf.gather(rows(tf), [[0], [1]]), tf.gather(rows(tf), tf.ragged.constant([[2], [], [0, 0]]), batch_dims=1), tf.ragged.boolean_mask(rows(tf), rows(tf) > 3), tf.ragged.boolean_mask(rows(tf), [True, False, True]), tf.ragged.boolean_mask([[1, 2]], [[False, True]]), tf.where(rows(tf) > 4)),
    "ragged_functions": lambda tf: (tf.ragged.range([2, 0]), tf.ragged.range(1, [3, 0], 2), tf.ragged.range(2), tf.ragged.map_flat_values(tf.add, rows(tf), rows(tf)), tf.ragged.map_flat_values(tf.one_hot, rows(tf), depth=2), tf.ragged.row_splits_to_segment_ids([0, 2, 3]), tf.ragged.segment_ids_to_row_splits([0, 2])),
    "flattening": lambda tf: (tf.reshape(deep(tf), [-1, 2]), tf.split(rows(tf), [1, 2]), tf.math.bincount(rows(tf)), tf.repeat(rows(tf), 2)),
    "length_of_ragged": lambda tf: (len(rows(tf))),
    "sparse_parts": lambda tf: (gaps(tf).shape.as_list(), gaps(tf).dtype.name, gaps(tf).with_values(["a", "b", "c"]), tf.sparse.from_dense([["", "a"]]), tf.sparse.from_dense([0.0, 0.0]), tf.SparseTensor(tf.zeros([0, 1], tf.int64), [], [2])),
    "sparse_with_int32_indices": lambda tf: (tf.SparseTensor(tf.constant([[0]]), [1], [1])),
    "sparse_with_unlike_counts": lambda tf: (tf.SparseTensor([[0]], [1, 2], [1])),
    "to_dense": lambda tf: (tf.sparse.to_dense(gaps(tf), 9), tf.sparse.to_dense(tf.SparseTensor([[1], [0]], [1, 2], [2]), validate_indices=False), tf.sparse.to_dense(tf.SparseTensor([[1]], [True], [2])), tf.sparse.to_dense(tf.SparseTensor([[1]], ["a"], [2]), "?")),
    "to_dense_repeated": lambda tf: (tf.sparse.to_dense(tf.SparseTensor([[0], [0]], [1, 2], [2]))),
    "to_dense_outside": lambda tf: (tf.sparse.to_dense(tf.SparseTensor([[2]], [1], [2]))),
    "to_dense_wrong_default": lambda tf: (tf.sparse.to_dense(gaps(tf), "")),
    "to_dense_of_dense": lambda tf: (tf.sparse.to_dense(tf.constant([1]))),
    "sparse_rearranging": lambda tf: (tf.sparse.reorder(tf.SparseTensor([[2], [0]], [1, 2], [3])), tf.sparse.transpose(gaps(tf)), tf.sparse.reshape(gaps(tf), [-1]), tf.sparse.expand_dims(gaps(tf), 0), tf.sparse.reset_shape(gaps(tf), [4, 5]), tf.sparse.reset_shape(tf.SparseTensor([[1]], [1], [9])), tf.sparse.retain(gaps(tf), [True, False, True]), tf.sparse.slice(gaps(tf), [1, 0], [5, 2]), tf.sparse.concat(1, [gaps(tf), gaps(tf)]), tf.sparse.fill_empty_rows(gaps(tf), 0)),
    "sparse_arithmetic": lambda tf: (gaps(tf) * 2, gaps(tf) * [1, 2, 3], tf.abs(gaps(tf)), tf.sparse.add(gaps(tf), gaps(tf)), tf.sparse.add(gaps(tf), tf.ones([3, 3], tf.int32)), tf.sparse.reduce_sum(gaps(tf), 1), tf.sparse.reduce_max(gaps(tf), 0), tf.sparse.map_values(tf.negative, gaps(tf)), tf.sparse.to_indicator(tf.SparseTensor([[0, 0], [0, 1]], tf.constant([2, 0], tf.int64), [2, 2]), 3)),
}
# fmt: on


def _case(expression):
    return lambda tf, tmp: expression(tf)


globals().update({f"case_{name}": _case(expression) for name, expression in CASES.items()})
