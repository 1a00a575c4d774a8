"""Conversion, types, printing and arithmetic."""

import numpy as np

# fmt: off
CASES = {
    "bool_as_number": lambda tf: (tf.constant(True, tf.int32), tf.constant([True, False], tf.float32)),
    "int_as_bool": lambda tf: (tf.constant([1, 0], tf.bool)),
    "arrays_are_cast": lambda tf: (tf.constant(np.array([1.5]), tf.int32), tf.constant(np.float32(1.5), tf.int32), tf.constant(np.array([2]), tf.bool)),
    "arrays_in_lists": lambda tf: (tf.constant([np.array([1]), np.array([2])]), tf.constant([np.ones(1), np.ones(1)]), tf.constant([np.float32(1), 2.0]), tf.constant([1.0, np.float64(1)]), tf.constant([np.float16(1)])),
    "string_arrays": lambda tf: (tf.constant(np.array(["ab", "\u00e9"])), tf.constant(np.array([b"a"], object)), tf.constant(b"a\0"), tf.constant([[], []], tf.string), tf.constant(np.array([], "U1"))),
    "mixed_list": lambda tf: (tf.constant([1, "a"])),
    "jagged_list": lambda tf: (tf.constant([[1], [2, 3]])),
    "constant_of_none": lambda tf: (tf.constant(None)),
    "integers_wrap": lambda tf: (tf.constant(300, tf.uint8), tf.constant(2**31, tf.int32), tf.constant(2**63, tf.uint64), tf.constant(range(3)), tf.constant([1, 2**40])),
    "integer_too_large": lambda tf: (tf.constant(2**63)),
    "string_as_int": lambda tf: (tf.constant("a", tf.int32)),
    "constant_of_other_tensor": lambda tf: (tf.constant(tf.constant(1), tf.int64)),
    "constant_wrong_shape": lambda tf: (tf.constant([1, 2, 3], shape=[2, 2])),
    "convert_other_tensor": lambda tf: (tf.convert_to_tensor(tf.constant(1), tf.int64)),
    "convert_lists_of_tensors": lambda tf: (tf.convert_to_tensor([1, tf.constant(1, tf.int64)]), tf.convert_to_tensor([[tf.constant(1.0), 2], [3, 4]]), tf.convert_to_tensor([tf.constant(1), tf.constant(1)], tf.int64), tf.convert_to_tensor(1, dtype_hint=tf.float64), tf.convert_to_tensor(tf.TensorShape([2, 3]))),
    "printing": lambda tf: ([show(v) for show in (str, repr) for v in (tf.constant(0.1), tf.constant(True), tf.constant(["a"]), tf.constant([[1, 2], [3, 4]]), tf.constant([], tf.int64), tf.constant(np.arange(2000)), tf.constant(1e-7), tf.constant(1.0, tf.float64), tf.zeros([0, 2]))]),
    "formatting": lambda tf: (f"{tf.constant(1.5):.2f} {tf.constant(1)} {tf.constant([1, 2])} {tf.constant('a')} {tf.constant(0.1)} {tf.constant(7):03d}"),
    "printing_other_kinds": lambda tf: ([str(v) for v in (tf.SparseTensor([[0]], [1], [3]), tf.ragged.constant([[1.5, 2], [3]]), tf.ragged.constant([["a"], []]), tf.ragged.constant([[[1], [2, 3]], []]), tf.ragged.constant([list(range(30)), [1]]), tf.ragged.constant([[1, 200], [3, 4]]), tf.ragged.constant([[], []]), tf.ragged.constant([[True], []]), tf.ragged.constant([[[1, 2]], [[3, 4], [5, 6]]], ragged_rank=1))]),
    "printing_specs": lambda tf: ([repr(v) for v in (tf.TensorSpec([None, 2], tf.int32), tf.TensorSpec(None), tf.TensorSpec([], tf.string, "a"), tf.SparseTensorSpec([None], tf.int32), tf.RaggedTensorSpec([None, None], tf.int32), tf.TensorShape(None), tf.TensorShape([None, 1]))], str(tf.int32), str(tf.TensorShape(None))),
    "shape_methods": lambda tf: ((tf.TensorShape([None, 2]) + [3]).as_list(), tf.TensorShape([None]) == [None], tf.TensorShape([2, 3]).num_elements(), tf.TensorShape([None, 2]).merge_with([1, None]).as_list(), tf.TensorShape([1, 2])[1:].as_list(), tf.TensorShape(None).rank, tf.TensorShape([None]).is_compatible_with([4]), tf.TensorShape([None]).is_fully_defined(), list(tf.TensorShape([4])), len(tf.TensorShape([]))),
    "unknown_shape_as_list": lambda tf: (tf.TensorShape(None).as_list()),
    "dtype_properties": lambda tf: (tf.int32 == np.int32, tf.int32 == "int32", tf.int32 != tf.int64, tf.int32.max, tf.float32.max, tf.uint8.size, tf.as_dtype("float").name, tf.as_dtype(np.dtype("S3")).name, tf.float16.is_floating, tf.bool.is_integer, tf.int64.as_numpy_dtype(3), tf.dtypes.string.name),
    "spec_compatibility": lambda tf: (tf.TensorSpec([None]).is_compatible_with(tf.constant([1.0])), tf.TensorSpec([2]).is_compatible_with(tf.TensorSpec([3])), tf.TensorSpec([2]) == tf.TensorSpec((2,)), tf.type_spec_from_value(tf.ragged.constant([[1], []])), tf.TensorSpec.from_tensor(tf.constant([1]))),
    "python_numbers": lambda tf: (float(tf.constant(1)), int(tf.constant(2.7)), [1, 2, 3][tf.constant(1)], list(range(tf.constant(2))), tf.constant([1, 2]).ndim, tf.constant("a").numpy(), tf.constant(1).numpy(), tf.is_tensor(tf.constant(1)), tf.is_tensor([1]), isinstance(tf.constant(1), tf.Tensor), tf.get_static_value(tf.constant([1])), 2 in tf.constant([1, 2])),
    "unhashable": lambda tf: (hash(tf.constant(1))),
    "length_of_scalar": lambda tf: (len(tf.constant(1))),
    "iterating_a_scalar": lambda tf: (list(tf.constant(1))),
    "truth_of_vector": lambda tf: (bool(tf.constant([1, 2]))),
    "numpy_on_the_left": lambda tf: (np.array([1, 2]) + tf.constant(1), np.float32(2) * tf.constant([1.0]), np.sum(tf.constant([1, 2])), np.mean(tf.constant([1.0, 2.0]))),
    "equality": lambda tf: (tf.constant(1).__eq__(None), tf.constant([1, 2]) == tf.constant([1, 2, 3]), tf.constant([1, 2]) != tf.constant([1, 2, 3]), tf.constant([b"a\0"]) == b"a", tf.constant([b"a\0"]) == b"a\0", tf.constant([[1], [2]]) == [1, 2]),
    "equal_of_unlike_shapes": lambda tf: (tf.equal([1, 2], [1, 2, 3])),
    "integer_plus_float": lambda tf: (tf.constant(1) + 1.5),
    "integer_minus_float": lambda tf: (tf.constant(1) - 1.5),
    "integer_below_float": lambda tf: (tf.constant(1) < 1.5),
    "integer_over_float": lambda tf: (tf.constant(1) / 2.0),
    "two_float_widths": lambda tf: (tf.constant(1.0) * tf.constant(1.0, tf.float64)),
    "shapes_that_do_not_broadcast": lambda tf: (tf.constant([1, 2]) + tf.constant([1, 2, 3])),
    "python_operands": lambda tf: (tf.add(1.0, 2), tf.maximum(1, tf.constant(2.0)), tf.divide(1, 2), tf.multiply([1, 2], 3), tf.minimum(tf.constant([1, 5], tf.int64), 3), 2 ** tf.constant([1, 2]), 7 // tf.constant(2), 7 % tf.constant(-2), tf.subtract(np.ones(1), 1)),
    "division": lambda tf: (tf.constant(1, tf.uint8) / 2, tf.constant([7.0, -7.0]) // 2, tf.constant([7.0, -7.0]) % 2, tf.constant([1.0, 0.0]) / 0, tf.math.divide_no_nan([1.0, 1.0], [0.0, 2.0]), tf.truncatediv([7, -7], 2), tf.truncatemod([7, -7], 2), tf.math.floormod(-1, 5), tf.truediv(tf.constant(1, tf.int64), 4)),
    "integer_division_by_zero": lambda tf: (tf.constant(1) // 0),
    "integer_remainder_by_zero": lambda tf: (tf.constant(1) % 0),
    "negative_integer_power": lambda tf: (tf.constant(2) ** -1),
    "sum_of_booleans": lambda tf: (tf.constant(True) + tf.constant(True)),
    "order_of_strings": lambda tf: (tf.constant("a") < tf.constant("b")),
    "root_of_integer": lambda tf: (tf.sqrt(tf.constant(4))),
    "logic_on_integers": lambda tf: (tf.logical_and(tf.constant(1), tf.constant(1))),
    "bits": lambda tf: (tf.constant(6) & 3, tf.constant(6) | 1, tf.constant(6) ^ 2, ~tf.constant(1), tf.constant(True) ^ True, tf.bitwise.left_shift(tf.constant([1, 2]), 3), tf.bitwise.right_shift(tf.constant(-8), 1), tf.bitcast(tf.constant([1.0]), tf.int32), tf.bitcast(tf.constant(258, tf.int16), tf.uint8)),
    "float_functions": lambda tf: ([f(tf.constant([0.25, 0.75], tf.float64)) for f in (tf.exp, tf.math.log, tf.math.expm1, tf.math.rsqrt, tf.square, tf.sin, tf.cos, tf.tan, tf.asin, tf.acos, tf.atan, tf.tanh, tf.sigmoid, tf.math.softplus, tf.math.erf, tf.math.lgamma, tf.math.reciprocal, tf.math.log_sigmoid, tf.nn.softmax, tf.nn.log_softmax)]),
    "rounding": lambda tf: ([f(tf.constant([-1.5, -0.2, 0.5, 2.5])) for f in (tf.floor, tf.math.ceil, tf.round, tf.sign, tf.abs, tf.nn.relu, tf.math.rint)], tf.round(tf.constant(4))),
    "special_values": lambda tf: (tf.math.log([0.0, -1.0]), tf.math.is_finite([1.0, np.inf]), tf.math.is_inf([np.nan, -np.inf]), tf.maximum(np.float32("nan"), 1.0), tf.math.xlogy(0.0, 0.0), tf.math.squared_difference(1, 4), tf.add_n([tf.constant(1), tf.constant(2), 3])),
    "casts": lambda tf: (tf.cast(tf.constant([1.5], tf.float64), tf.float16), tf.cast(2**40, tf.int32), tf.cast(0.1, tf.float64), tf.cast(np.array([1]), "float32"), tf.cast([0.0, 0.2], tf.bool), tf.saturate_cast([-5.0, 300.0], tf.uint8), tf.cast(tf.SparseTensor([[0]], [1], [2]), tf.float32), tf.cast("a", tf.string)),
    "cast_number_to_string": lambda tf: (tf.cast(1, tf.string)),
    "clipping": lambda tf: (tf.clip_by_value([1, 5, 9], 2, 6), tf.clip_by_value([[1.0, 5.0]], [2.0, 0.0], 4.0), tf.clip_by_norm([3.0, 4.0], 1.0), tf.clip_by_value(tf.ragged.constant([[1], [9]]), 2, 3)),
    "products": lambda tf: (tf.matmul([[1, 2]], [[3], [4]]), tf.constant([[1.0, 2.0]]) @ tf.constant([[1.0], [1.0]]), tf.matmul([[1, 2]], [[1, 2]], transpose_b=True), tf.norm([3.0, 4.0]), tf.norm([[1.0, -2.0]], 1, axis=1), tf.linalg.band_part(tf.ones([3, 3]), -1, 0), tf.linalg.matvec([[1, 2]], [1, 1]), tf.nn.moments(tf.constant([1.0, 3.0]), [0])),
    "nests": lambda tf: (tf.nest.flatten({"b": [1, (2,)], "a": None}), tf.nest.pack_sequence_as({"b": 0, "a": [0, 0]}, [1, 2, 3]), tf.nest.map_structure(lambda a, b: a + b, (1, {"k": 2}), (3, {"k": 4})), tf.nest.is_nested("ab")),
    "nests_of_unlike_types": lambda tf: (tf.nest.map_structure(max, [1], (1,))),
    "nests_of_unlike_keys": lambda tf: (tf.nest.map_structure(max, {"a": 1}, {"b": 1})),
    "text_and_bytes": lambda tf: (tf.compat.as_bytes("\u00e9"), tf.compat.as_str(b"a"), tf.compat.as_text("a"), tf.compat.as_str_any(3)),
    "error_classes": lambda tf: (issubclass(tf.errors.DataLossError, tf.errors.OpError), tf.errors.NotFoundError(None, None, "gone").message, tf.errors.OutOfRangeError(None, None, "").error_code),
}
# fmt: on


def _case(expression):
    return lambda tf, tmp: expression(tf)


globals().update({f"case_{name}": _case(expression) for name, expression in CASES.items()})
