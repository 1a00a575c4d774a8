"""Seeds, contexts, hints and conversions that input functions use in passing."""


def case_tensors_in_a_list_take_the_dtype_asked_for(tf, tmp):
    def build(n):
        return tf.convert_to_tensor([[n, 2], [1, n]], tf.int64), tf.convert_to_tensor(
            [n], tf.float32
        )

    return list(tf.data.Dataset.from_tensor_slices([3]).map(build))


def case_sparse_value_is_sliced(tf, tmp):
    value = tf.compat.v1.SparseTensorValue([[0, 1], [1, 0]], [5, 6], [2, 2])
    return list(tf.data.Dataset.from_tensor_slices(value))


def case_input_context(tf, tmp):
    context = tf.distribute.InputContext(num_input_pipelines=2, input_pipeline_id=1)
    rows = tf.data.Dataset.range(6).shard(context.num_input_pipelines, context.input_pipeline_id)
    return list(rows.batch(context.get_per_replica_batch_size(2))), tf.distribute.has_strategy()


def case_batch_that_replicas_cannot_share(tf, tmp):
    return tf.distribute.InputContext(1, 0, 4).get_per_replica_batch_size(6)


def case_stateless_draws_follow_their_seed(tf, tmp):
    more = tf.random.experimental

    def draws(n):
        seed = more.stateless_fold_in(tf.constant([1, 2], tf.int64), n)
        order = more.stateless_shuffle(tf.range(30), seed)
        classes = tf.random.stateless_categorical([[0.0, -99.0, 0.0]], 30, seed)[0]
        bits = tf.random.stateless_uniform([2], seed, None, None, tf.int64)
        return seed, more.stateless_split(seed, 3), order, classes, bits

    made = tf.data.Dataset.from_tensor_slices(tf.constant([4, 4, 5], tf.int64)).map(draws)
    first, again, other = ([part.numpy().tolist() for part in parts] for parts in made)
    differ = [a != b for a, b in zip(first, other)]
    return made.element_spec, first == again, differ, sorted(first[2]), sorted(set(first[3]))


def case_ragged_batches_are_padded_in_map(tf, tmp):
    def dense(rows):
        words = tf.strings.split(rows)
        grams = tf.strings.ngrams(words, 2)
        return (
            grams,
            words.to_tensor("-"),
            words.to_tensor(shape=[None, 2]),
            words.to_tensor(shape=[2, 1]),
        )

    return list(
        tf.data.Dataset.from_tensor_slices(["a b c", "", "d", "e f", "g"]).batch(2).map(dense)
    )
