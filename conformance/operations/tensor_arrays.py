"""TensorArray: eagerly, within functions, and as the state of loops and of `scan`."""


def growing(tf, **options):
    return tf.TensorArray(tf.int64, size=0, dynamic_size=True, **options)


def twice(dataset):
    return dataset.element_spec, list(dataset), list(dataset)


def case_eager_methods(tf, tmp):
    array = tf.TensorArray(tf.int32, 4, clear_after_read=False)
    array = array.scatter([2, 0], [[1, 2], [3, 4]])
    parts = tf.TensorArray(tf.int32, 2, infer_shape=False).split(tf.range(5), [2, 3])
    rows = tf.TensorArray(tf.string, 2).unstack(["a", "b"]).identity()
    found = array.stack(), array.gather([2, 1]), array.concat(), array.size()
    return found, parts.read(1), rows.stack(), array.element_shape.as_list(), rows.dynamic_size


def case_eager_write_changes_the_array(tf, tmp):
    array = growing(tf)
    array.write(1, 4).mark_used()
    return array.stack()


def case_eager_write_beyond_the_size(tf, tmp):
    return tf.TensorArray(tf.int32, 1).write(1, 4).stack()


def case_eager_write_of_another_shape(tf, tmp):
    return tf.TensorArray(tf.int32, 2).write(0, [4]).write(1, [4, 5]).size()


def case_write_beyond_the_size_in_map(tf, tmp):
    def fill(n):
        return tf.TensorArray(tf.int64, 1).write(tf.cast(n, tf.int32), n).stack()

    return list(tf.data.Dataset.range(2).map(fill))


def case_versions_in_map_stay_apart(tf, tmp):
    def fork(n):
        first = growing(tf).write(0, n)
        left, right = first.write(1, n + 1), first.write(1, n + 2)
        return first.stack(), left.stack(), right.stack(), left.write(0, 9).stack(), left.read(0)

    return twice(tf.data.Dataset.range(2).map(fork))


def case_methods_in_map(tf, tmp):
    def use(rows):
        array = tf.TensorArray(tf.int32, 3).unstack(rows)
        spread = tf.TensorArray(tf.int32, 4).scatter([3, 0, 1], rows)
        parts = tf.TensorArray(tf.int32, 2, infer_shape=False).split(rows, [1, 2])
        return array.gather([2, 0]), array.stack(), array.concat(), spread.stack(), parts.concat()

    return twice(tf.data.Dataset.from_tensors([[1, 2], [3, 4], [5, 6]]).map(use))


def case_state_of_a_while_loop(tf, tmp):
    def squares(n):
        count = tf.cast(n, tf.int32)
        _, array = tf.while_loop(
            lambda i, _: i < count,
            lambda i, array: (i + 1, array.write(i, [i, i * i])),
            [0, tf.TensorArray(tf.int32, count, element_shape=[2])],
        )
        return array.stack()

    return twice(tf.data.Dataset.range(4).map(squares))


def case_loop_shows_the_shape_through_a_branch(tf, tmp):
    def evens(n):
        def body(i, array):
            more = tf.cond(i % 2 == 0, lambda: array.write(array.size(), [i, n]), lambda: array)
            return i + 1, more

        start = tf.constant(0, tf.int64), growing(tf)
        return tf.while_loop(lambda i, _: i < n, body, start)[1].stack()

    return twice(tf.data.Dataset.range(1, 5).map(evens))


def case_python_loop_joins_rows_of_any_length(tf, tmp):
    def runs(n):
        array = growing(tf)
        for i in tf.range(n):
            array = array.write(array.size(), tf.range(i + 1))
        return array.concat()

    return list(tf.data.Dataset.range(1, 4).map(runs))


def case_state_of_scan_starts_afresh(tf, tmp):
    def add(array, n):
        array = array.write(array.size(), n)
        return array, array.stack()

    return twice(tf.data.Dataset.range(3).scan(growing(tf, element_shape=[]), add))


def case_state_of_scan_is_emptied_behind_an_if(tf, tmp):
    def add(state, n):
        array, total = state
        array = array.write(array.size(), n)
        seen = array.stack()
        if total + n > 4:
            array, total = growing(tf, element_shape=[]), -n
        return (array, total + n), seen

    start = growing(tf, element_shape=[]), tf.constant(0, tf.int64)
    return twice(tf.data.Dataset.range(7).scan(start, add))


def case_state_of_reduce(tf, tmp):
    start = growing(tf, element_shape=[])
    numbers = tf.data.Dataset.range(4)
    return [numbers.reduce(start, lambda a, n: a.write(a.size(), n)).stack() for _ in range(2)]
