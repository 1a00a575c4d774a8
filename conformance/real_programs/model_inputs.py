"""What the input functions of language, ranking and video models call on the way."""


def case_logging_within_an_input_function(tf, tmp):
    v1 = tf.compat.v1
    v1.logging.set_verbosity(v1.logging.ERROR)
    v1.logging.info("reading %d rows", 3)
    v1.logging.warning("sizes are open")
    return list(tf.data.Dataset.range(3).batch(2))


def case_seed_is_split_for_each_element(tf, tmp):
    def draw(row, seed):
        first, second = tf.unstack(tf.random.experimental.stateless_split(seed))
        start = tf.random.stateless_uniform([], first, maxval=4, dtype=tf.int32)
        again = tf.random.stateless_uniform([], first, maxval=4, dtype=tf.int32)
        return tf.size(row[start : start + 3]), start == again, tf.reduce_any(first != second)

    rows = tf.data.Dataset.from_tensors(tf.range(8)).repeat(3)
    return list(tf.data.Dataset.zip((rows, tf.data.Dataset.random(1).batch(2))).map(draw))


def case_loop_options_for_a_growing_row(tf, tmp):
    def join(rows):
        kept = tf.zeros([0], tf.int32)
        for i in tf.range(tf.shape(rows)[0]):
            tf.autograph.experimental.set_loop_options(
                shape_invariants=[(kept, tf.TensorShape([None]))]
            )
            kept = tf.concat([kept, tf.boolean_mask(rows[i], rows[i] > 0)], 0)
        return kept

    rows = tf.data.Dataset.from_tensor_slices([[1, 2, 0], [3, 0, 0], [4, 5, 6]])
    return list(rows.batch(2).map(join))


def case_no_op_as_the_quiet_branch(tf, tmp):
    def check(rate):
        tf.cond(tf.not_equal(rate, 8), lambda: tf.print("odd rate", rate), lambda: tf.no_op())
        return rate * 2

    return list(tf.data.Dataset.from_tensor_slices([8, 8]).map(check))


def case_sparse_shape_of_a_tensor_and_a_number(tf, tmp):
    def mark(classes):
        steps = tf.shape(classes)[0]
        places = tf.stack([tf.range(tf.cast(steps, tf.int64)), classes], axis=-1)
        marks = tf.sparse.SparseTensor(places, tf.ones_like(classes, tf.float32), (steps, 4))
        return tf.sparse.to_dense(marks)

    return list(tf.data.Dataset.range(1, 4).map(lambda n: tf.range(n)).map(mark))


def case_none_pads_a_whole_dict_by_default(tf, tmp):
    rows = tf.data.Dataset.range(1, 4).map(
        lambda n: ({"ids": tf.range(n), "tags": tf.fill([n], "t")}, tf.ones([n]))
    )
    return list(rows.padded_batch(3, padding_values=(None, -1.0)))


def case_sparse_value_is_returned_from_map(tf, tmp):
    def one_label(n):
        return tf.compat.v1.SparseTensorValue(indices=[[0]], values=n * [1], dense_shape=[2])

    return list(tf.data.Dataset.range(3).map(one_label).batch(2))


def case_cache_is_complete_after_its_last_element(tf, tmp):
    """A loop of a fixed number of steps never asks for the element after the last."""
    dataset = tf.data.Dataset.range(30).shuffle(30).cache()
    epochs = []
    for _ in range(2):
        elements = iter(dataset)
        epochs.append([int(next(elements)) for _ in range(30)])
    return epochs[0] == epochs[1]


def case_buckets_of_an_endless_dataset_are_endless(tf, tmp):
    rows = tf.data.Dataset.range(1, 6).map(lambda n: tf.range(n)).repeat()
    return rows.bucket_by_sequence_length(tf.size, [3], [2, 2]).cardinality()
