"""Whole programs, as tutorials write them."""

import numpy as np


def write(tf, path, rows):
    with tf.io.TFRecordWriter(str(path)) as writer:
        for row in rows:
            message = tf.train.Example()
            for key, values in row.items():
                kind = {int: "int64_list", float: "float_list", bytes: "bytes_list"}[
                    type(values[0])
                ]
                getattr(message.features.feature[key], kind).value.extend(values)
            writer.write(message.SerializeToString())
    return str(path)


def case_characters(tf, tmp):
    """Next-character prediction from one long text."""
    codes = tf.strings.unicode_decode("to be, or not to be: \u00e9", "UTF-8")
    sequences = tf.data.Dataset.from_tensor_slices(codes).batch(5, drop_remainder=True)
    pairs = sequences.map(lambda ids: (ids[:-1], ids[1:])).batch(2, drop_remainder=True)
    return list(pairs.prefetch(tf.data.experimental.AUTOTUNE)), pairs.element_spec, len(pairs)


def case_labelled_text_files(tf, tmp):
    """One file a label, joined, split, and padded."""
    joined = None
    for label, text in enumerate(["Sing, goddess\nthe wrath\n", "Tell me\nO muse, of the man\n"]):
        (tmp / f"{label}.txt").write_text(text)
        lines = tf.data.TextLineDataset(str(tmp / f"{label}.txt"))
        lines = lines.map(lambda line, label=label: (line, tf.cast(label, tf.int64)))
        joined = lines if joined is None else joined.concatenate(lines)

    def encode(line, label):
        words = tf.strings.split(tf.strings.regex_replace(tf.strings.lower(line), "[,.]", ""))
        return tf.strings.to_hash_bucket_fast(words, 100) + 1, label

    encoded = joined.map(encode)
    return list(encoded.skip(1).padded_batch(2)), list(encoded.take(1).padded_batch(2))


def case_serialized_through_py_function(tf, tmp):
    """Examples are made within `map`, written as a dataset, and parsed again."""

    def serialize(number, name):
        feature = {
            "number": tf.train.Feature(int64_list=tf.train.Int64List(value=[number])),
            "name": tf.train.Feature(bytes_list=tf.train.BytesList(value=[name.numpy()])),
        }
        return tf.train.Example(features=tf.train.Features(feature=feature)).SerializeToString()

    source = tf.data.Dataset.from_tensor_slices((np.array([3, 4]), np.array([b"cat", b"dog"])))
    records = source.map(lambda *row: tf.reshape(tf.py_function(serialize, row, tf.string), ()))
    tf.data.experimental.TFRecordWriter(str(tmp / "r")).write(records)
    features = {
        "number": tf.io.FixedLenFeature([], tf.int64, default_value=0),
        "name": tf.io.FixedLenFeature([], tf.string, default_value=""),
    }
    stored = tf.data.TFRecordDataset([str(tmp / "r")])
    return list(stored.map(lambda record: tf.io.parse_single_example(record, features)))


def case_tensors_as_bytes(tf, tmp):
    """Matrices of different heights, stored by serialize_tensor."""
    matrices = [np.arange(n * 2, dtype=np.float32).reshape(n, 2) for n in (1, 3, 2)]
    path = write(tf, tmp / "r", [{"m": [tf.io.serialize_tensor(m).numpy()]} for m in matrices])

    def decode(record):
        row = tf.io.parse_single_example(record, {"m": tf.io.FixedLenFeature([], tf.string)})
        return tf.io.parse_tensor(row["m"], tf.float32)

    loose = tf.data.TFRecordDataset(path).map(decode)
    shaped = loose.map(lambda m: tf.ensure_shape(m, [None, 2]))
    return list(loose.padded_batch(2, [None, 2])), list(shaped.ragged_batch(3)), loose.element_spec


def case_narrowed_to_int32(tf, tmp):
    """Fixed-length features, changed in place by a loop over the dict, in endless batches."""
    path = write(tf, tmp / "r", [{"ids": [i, i + 1, 0], "weight": [i / 2]} for i in range(3)])
    features = {
        "ids": tf.io.FixedLenFeature([3], tf.int64),
        "weight": tf.io.FixedLenFeature([1], tf.float32),
    }

    def decode(record):
        row = tf.io.parse_single_example(record, features)
        for name in list(row.keys()):
            if row[name].dtype == tf.int64:
                row[name] = tf.cast(row[name], tf.int32)
        row["mask"] = tf.cast(tf.not_equal(row["ids"], 0), tf.float32)
        return row

    dataset = tf.data.TFRecordDataset(path).repeat()
    dataset = dataset.apply(tf.data.experimental.map_and_batch(decode, 2, drop_remainder=True))
    return list(dataset.take(2)), dataset.element_spec


def case_next_item(tf, tmp):
    """The last items of each history, padded on the left, with the very last as the label."""
    path = write(tf, tmp / "r", [{"items": list(range(1, n + 1))} for n in (1, 2, 6, 4)])

    def split(items):
        history = items[:-1][-3:]
        history = tf.pad(history, [[3 - tf.shape(history)[0], 0]])
        return {"history": history, "length": tf.math.count_nonzero(history)}, items[-1]

    features = {"items": tf.io.VarLenFeature(tf.int64)}
    rows = tf.data.TFRecordDataset(path).map(lambda r: tf.io.parse_single_example(r, features))
    histories = rows.map(lambda row: row["items"].values).filter(lambda x: tf.size(x) > 1)
    return list(histories.map(split).batch(2))


def case_parallel_corpus(tf, tmp):
    """Two aligned files, filtered, given start and end ids, and grouped by length."""
    (tmp / "a").write_text("1 2\n3\n\n4 5 6 7\n8 9 1\n")
    (tmp / "b").write_text("7\n8 9\n1\n2 3 4\n5\n")
    pairs = tf.data.Dataset.zip(tuple(tf.data.TextLineDataset(str(tmp / n)) for n in "ab"))
    pairs = pairs.map(lambda *p: [tf.strings.to_number(tf.strings.split(x), tf.int32) for x in p])
    pairs = pairs.filter(lambda a, b: tf.logical_and(tf.size(a) > 0, tf.size(b) > 0))
    pairs = pairs.map(
        lambda a, b: (a, tf.concat(([-1], b), 0), tf.concat((b, [-2]), 0), tf.size(a))
    )
    shapes = (tf.TensorShape([None]),) * 3 + (tf.TensorShape([]),)
    return list(
        pairs.apply(
            tf.data.experimental.group_by_window(
                key_func=lambda a, b, c, n: tf.cast(tf.minimum(1, n // 3), tf.int64),
                reduce_func=lambda _, group: group.padded_batch(2, shapes, (-2, -2, -2, 0)),
                window_size=2,
            )
        )
    )


def case_table_lines(tf, tmp):
    """decode_csv on lines, before and after batching."""
    (tmp / "t.csv").write_text('age,town,price\n31,"ayr, north",1.5\n,ely,2\n')
    lines = tf.data.TextLineDataset(str(tmp / "t.csv")).skip(1)

    def decode(line):
        row = dict(zip(["age", "town", "price"], tf.io.decode_csv(line, [[-1], [""], [0.0]])))
        return row, row.pop("price")

    return list(lines.map(decode).batch(2)), list(lines.batch(2).map(decode))


def case_statistics_then_scaling(tf, tmp):
    """One pass for the mean, whose result a later function uses."""
    dataset = tf.data.Dataset.from_tensor_slices(np.arange(12.0).reshape(6, 2)).cache()
    total, count = dataset.reduce((np.zeros(2), 0), lambda s, x: (s[0] + x, s[1] + 1))
    mean = total / tf.cast(count, tf.float64)
    return [(step, batch) for step, batch in dataset.map(lambda x: x - mean).batch(4).enumerate(1)]


def case_within_tf_function(tf, tmp):
    @tf.function
    def total(dataset):
        result = tf.constant(0, tf.int64)
        for batch in dataset:
            result += tf.reduce_sum(batch)
        return result

    @tf.function
    def square(x):
        return x * x

    return total(tf.data.Dataset.range(5).map(square).batch(2))


def case_subclass_with_a_generator(tf, tmp):
    class Numbers(tf.data.Dataset):
        def __new__(cls, count):
            signature = tf.TensorSpec((1,), tf.int64)
            generate = lambda n: ((i,) for i in range(n))  # noqa: E731
            return tf.data.Dataset.from_generator(
                generate, output_signature=signature, args=(count,)
            )

    return list(tf.data.Dataset.range(2, 4).interleave(Numbers, 2))


def case_frames_and_labels(tf, tmp):
    """Windows of a series that is cut into runs, by nested datasets."""
    series = tf.data.Dataset.range(12)
    features = series.batch(4, drop_remainder=True)
    ahead = tf.data.Dataset.zip((features, features.skip(1).map(lambda batch: batch[:2])))
    spaced = series.window(3, shift=4, stride=2).flat_map(lambda w: w.batch(3, True))
    return list(ahead), list(spaced), spaced.element_spec


def case_repeated_by_weight(tf, tmp):
    source = tf.data.Dataset.from_tensor_slices({"word": ["a", "b", "c"], "times": [2, 0, 1]})
    repeated = source.flat_map(
        lambda row: tf.data.Dataset.from_tensors(row).repeat(tf.cast(row["times"], tf.int64))
    )
    return list(repeated.batch(2).as_numpy_iterator())


def case_skip_grams(tf, tmp):
    def pairs(words):
        left = tf.data.Dataset.from_tensor_slices(words[:-1])
        return tf.data.Dataset.zip((left, tf.data.Dataset.from_tensor_slices(words[1:])))

    lines = tf.data.Dataset.from_tensor_slices(["a b c", "d", "e f"]).map(tf.strings.split)
    return list(lines.flat_map(pairs).batch(8)), list(lines.unbatch().unique().batch(8))


def case_csv_dataset(tf, tmp):
    (tmp / "t.csv").write_bytes(b'a,b,c\r\n1,"x,""y""\nz",1.5\r\n,NA,2\n3,w,')
    make, name = tf.data.experimental.CsvDataset, str(tmp / "t.csv")
    variants = [
        make(name, [-1, "?", 0.0], header=True, na_value="NA"),
        make([name, name], [tf.string], header=True, select_cols=[1]).batch(4),
        make(name, [[7], tf.constant([9], tf.float64)], header=True, exclude_cols=[1]),
        make(name, [tf.int32, tf.string, tf.float32]).ignore_errors(),
    ]
    return [(list(each), each.element_spec) for each in variants]
