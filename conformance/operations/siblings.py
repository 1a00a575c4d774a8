"""The less common siblings of operations that the other files cover."""


def case_division_and_products_that_avoid_nan(tf, tmp):
    x, y = tf.constant([0.0, 2.0, 3.0]), tf.constant([0.0, 0.0, 4.0])
    math = tf.math
    return (
        math.xdivy(x, y),
        math.xlog1py(x, y),
        math.multiply_no_nan(x / y, y),
        math.reciprocal_no_nan(y),
    )


def case_segment_minimum_and_product(tf, tmp):
    values, ids, math = tf.constant([3, 1, 4, 5]), tf.constant([0, 0, 2, 2]), tf.math
    return (
        math.segment_min(values, ids),
        math.segment_prod(values, ids),
        math.unsorted_segment_min(values, ids[::-1], 4),
        math.unsorted_segment_prod(values, ids[::-1], 4),
    )


def case_scatter_maximum_minimum_and_difference(tf, tmp):
    arguments = tf.constant([5, 5, 5]), [[0], [2], [0]], tf.constant([7, 1, 2])
    return (
        tf.tensor_scatter_nd_max(*arguments),
        tf.tensor_scatter_nd_min(*arguments),
        tf.tensor_scatter_nd_sub(*arguments),
    )


def case_stateless_normals_repeat_and_are_bounded(tf, tmp):
    first, second = (tf.random.stateless_normal([500], [1, 2]) for _ in range(2))
    cut = tf.random.stateless_truncated_normal([500], [1, 2], mean=10.0)
    return tf.reduce_all(first == second), tf.reduce_all(abs(cut - 10) <= 2), cut.dtype.name


def case_case_with_a_list_of_one(tf, tmp):
    def choose(strict):
        def function(x):
            result = tf.case([(x > 0, lambda: [x])], lambda: [-x], strict=strict)
            return isinstance(result, list)

        return list(tf.data.Dataset.range(1).map(function))

    eager = tf.case([(tf.constant(True), lambda: [tf.constant(1)])], lambda: [tf.constant(2)])
    return choose(False), choose(True), eager


def case_assertions_that_hold_and_fail(tf, tmp):
    def fails(check, *arguments):
        try:
            check(*arguments)
        except tf.errors.InvalidArgumentError:
            return True
        return False

    names = ("greater", "greater_equal", "less", "less_equal", "none_equal")
    signs = ("positive", "negative", "non_negative", "non_positive")
    pairs = [fails(getattr(tf.debugging, f"assert_{n}"), a, 2) for n in names for a in (1, 2, 3)]
    return pairs, [
        fails(getattr(tf.debugging, f"assert_{n}"), a) for n in signs for a in (-1, 0, 1)
    ]


def case_structures_that_differ(tf, tmp):
    tf.nest.assert_same_structure({"a": (1, 2)}, {"a": (3, 4)})
    tf.nest.assert_same_structure({"a": (1, 2)}, {"a": (3,)})


def case_means_of_integer_segments(tf, tmp):
    unsorted = tf.math.unsorted_segment_mean
    return unsorted([1, 2], [0, 0], 1), unsorted([1.0, 2.0], [0, 0], 2)


def case_histogram_of_values_on_the_edges(tf, tmp):
    values = [0.7, 0.9, 0.3, 0.1, -4.0, 1.0, 9.0]
    counts = tf.histogram_fixed_width(values, [0.0, 1.0], 10)
    return counts, tf.histogram_fixed_width([0, 3, 4, 9, 12], [0, 10], 3)
