"""Whole pipelines whose work is in their functions, written the way tutorials write them."""

import re
import string

import numpy as np

REVIEWS = ["A <br />good film!", "Dull, dull.", "\u00c9t\u00e9: good, GOOD, good", "ok"]


def histories(tf):
    rows = tf.ragged.constant([[4, 8, 15, 16], [23], [], [42, 7]], tf.int64)
    return tf.data.Dataset.from_tensor_slices(rows).map(lambda row: row)


def records(tf):
    def encode(ids, tags):
        feature = {
            "ids": tf.train.Feature(int64_list=tf.train.Int64List(value=ids)),
            "tags": tf.train.Feature(bytes_list=tf.train.BytesList(value=tags)),
        }
        return tf.train.Example(features=tf.train.Features(feature=feature)).SerializeToString()

    rows = [([1, 2, 3], [b"a"]), ([], [b"b", b"z"]), ([4], []), ([5, 6], [b"a", b"a"])]
    spec = {"ids": tf.io.VarLenFeature(tf.int64), "tags": tf.io.VarLenFeature(tf.string)}
    return tf.data.Dataset.from_tensor_slices([encode(*row) for row in rows]), spec


def vocabulary(tf, words):
    ids = tf.range(len(words), dtype=tf.int64)
    return tf.lookup.StaticVocabularyTable(tf.lookup.KeyValueTensorInitializer(words, ids), 2)


def case_standardised_text(tf, tmp):
    table = vocabulary(tf, ["[START]", "[END]", "good", "dull"])

    def encode(text):
        text = tf.strings.regex_replace(tf.strings.lower(text), "<br />", " ")
        text = tf.strings.regex_replace(text, f"[{re.escape(string.punctuation)}]", "")
        text = tf.strings.join(["[START]", tf.strings.strip(text), "[END]"], separator=" ")
        ids = table.lookup(tf.strings.split(text))
        return ids[:-1], ids[1:]

    return list(tf.data.Dataset.from_tensor_slices(REVIEWS).map(encode).padded_batch(3))


def case_start_and_end_tokens_on_batches(tf, tmp):
    def encode(texts):
        ids = tf.strings.to_hash_bucket_fast(tf.strings.split(texts), 50)[:, :2] + 3
        ones = tf.fill([ids.bounding_shape()[0], 1], tf.constant(1, tf.int64))
        ids = tf.concat([ones, ids, ones * 2], axis=1)
        return ids.to_tensor(), tf.sequence_mask(ids.row_lengths())

    dataset = tf.data.Dataset.from_tensor_slices(REVIEWS).batch(3).map(encode)
    return list(dataset), dataset.element_spec


def case_characters_to_windows(tf, tmp):
    codes = tf.strings.unicode_decode("caf\u00e9 au lait", "UTF-8")
    dataset = tf.data.Dataset.from_tensor_slices(codes).batch(4, drop_remainder=True)
    dataset = dataset.map(lambda x: (x[:-1], tf.strings.unicode_encode(x[1:], "UTF-8")))
    return list(dataset.batch(2)), dataset.element_spec


def case_left_padded_histories(tf, tmp):
    def prepare(ids):
        inputs = ids[:-1][-2:]
        inputs = tf.pad(inputs, [[2 - tf.shape(inputs)[0], 0]])
        inputs.set_shape([2])
        return {"ids": inputs, "mask": tf.cast(inputs > 0, tf.float32)}, ids[-1]

    dataset = histories(tf).filter(lambda ids: tf.size(ids) > 0).map(prepare)
    return list(dataset.batch(2)), dataset.element_spec


def case_failing_elements_fail_alone(tf, tmp):
    return list(histories(tf).map(lambda ids: ids[1]).ignore_errors())


def case_python_control_flow(tf, tmp):
    def summarise(ids):
        total = tf.constant(0, tf.int64)
        for item in ids:
            if item % 2 == 0 and item > 4:
                total += item
        if tf.shape(ids)[0] > 2:
            ids = ids[:2]
        return ids, total

    dataset = histories(tf).map(summarise)
    return list(dataset.padded_batch(4))


def case_python_logic_in_filter(tf, tmp):
    return list(tf.data.Dataset.range(9).filter(lambda x: (x > 2 and not x > 6) or x == 0))


def case_sparse_features_of_one_record(tf, tmp):
    source, spec = records(tf)
    table = vocabulary(tf, ["a", "b"])

    def decode(record):
        row = tf.io.parse_single_example(record, spec)
        ids = row["ids"]
        doubled = tf.SparseTensor(ids.indices, ids.values * 2, ids.dense_shape)
        tags = tf.sparse.to_dense(table.lookup(row["tags"]))
        return doubled, tf.reduce_sum(tf.one_hot(tags, 4), 0), ids.dense_shape[0]

    return list(source.map(decode).batch(3))


def case_sparse_features_of_a_batch(tf, tmp):
    source, spec = records(tf)

    def decode(batch):
        rows = tf.io.parse_example(batch, spec)
        ids = tf.cast(tf.RaggedTensor.from_sparse(rows["ids"]), tf.float32)
        return tf.sparse.to_dense(rows["tags"], "-"), tf.reduce_sum(ids, 1), ids.to_tensor(-1.0)

    return list(source.batch(3).map(decode))


def case_parsing_before_a_branch(tf, tmp):
    source, spec = records(tf)

    def decode(record):
        row = tf.io.parse_single_example(record, spec)
        ids = tf.sparse.to_dense(row.pop("ids"))
        if tf.size(ids) == 0:
            ids = tf.constant([-1], tf.int64)
        return ids, row

    return list(source.map(decode))


def case_csv_lines(tf, tmp):
    (tmp / "t.csv").write_text('age,town,fare\n22,"Ayr, N",7.25\n,Ely,\n38,,71.5\n')

    def decode(line):
        age, town, fare = tf.io.decode_csv(line, [[30], ["?"], [0.0]])
        numbers = tf.stack([tf.cast(age, tf.float32), tf.math.log1p(fare)])
        return (numbers - [30.0, 2.0]) / [10.0, 1.0], town

    lines = tf.data.TextLineDataset(str(tmp / "t.csv")).skip(1)
    return list(lines.map(decode).batch(2)), list(
        lines.batch(2).map(lambda x: tf.io.decode_csv(x, [0, "", 0.0]))
    )


def case_serialized_tensors(tf, tmp):
    def decode(record):
        matrix = tf.ensure_shape(tf.io.parse_tensor(record, tf.float32), [None, 2])
        return matrix - tf.reduce_mean(matrix, 0, keepdims=True)

    arrays = [np.arange(2 * n, dtype=np.float32).reshape(n, 2) for n in (1, 3)]
    source = tf.data.Dataset.from_tensor_slices([tf.io.serialize_tensor(a) for a in arrays])
    return list(source.map(decode).padded_batch(2))


def case_python_encoder(tf, tmp):
    def encode(text):
        return [len(word) for word in text.numpy().split()], text

    def wrapped(text):
        lengths, text = tf.py_function(encode, inp=[text], Tout=(tf.int64, tf.string))
        lengths.set_shape([None])
        text.set_shape([])
        return lengths, text

    return list(tf.data.Dataset.from_tensor_slices(REVIEWS).map(wrapped).padded_batch(3))


def case_side_effects_happen_once(tf, tmp):
    calls = []

    def count(x):
        calls.append(None)
        return x + len(calls)

    dataset = tf.data.Dataset.range(3).map(count)
    return list(dataset), list(dataset), len(calls)


def case_random_draws_differ_by_element(tf, tmp):
    def augment(x):
        noisy = tf.cast(x, tf.float32) * 0 + tf.random.uniform([], dtype=tf.float32)
        return noisy, tf.random.uniform([], 0, 2, tf.int32)

    pairs = list(tf.data.Dataset.range(60).map(augment).as_numpy_iterator())
    return len({noise for noise, _ in pairs}) > 50, sorted({int(coin) for _, coin in pairs})


def case_labels_from_paths(tf, tmp):
    classes = np.array(["cat", "dog"])

    def label(path):
        return tf.argmax(tf.strings.split(path, "/")[-2] == classes)

    return list(tf.data.Dataset.from_tensor_slices(["d/dog/1.png", "d/cat/2.png"]).map(label))


def case_closure_over_an_outer_element(tf, tmp):
    def expand(n):
        return tf.data.Dataset.range(n).map(lambda i: tf.stack([n, i * n]))

    return list(tf.data.Dataset.range(4).flat_map(expand))
