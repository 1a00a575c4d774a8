"""A recommendation input pipeline from TensorFlow 1's days, with only its import changed.

python tf_recommendation.py
"""

import tempfile

import seqfeed.tf as tf

FEATURES = {
    "income": tf.FixedLenFeature([], tf.int64),
    "sex": tf.FixedLenFeature([], tf.int64),
    "tv_age": tf.VarLenFeature(tf.int64),
    "watched": tf.VarLenFeature(tf.float32),
    "interests": tf.VarLenFeature(tf.string),
    "label": tf.FixedLenFeature([], tf.float32),
}


def user(number):
    """Return a made-up user, whose histories have from none to three entries."""
    t, count = tf.train, number % 4
    ages = [20 + number + step for step in range(count)]
    topics = [b"sport", b"news", b"film"][: number % 3]
    feature = {
        "income": t.Feature(int64_list=t.Int64List(value=[number % 7])),
        "sex": t.Feature(int64_list=t.Int64List(value=[number % 2])),
        "tv_age": t.Feature(int64_list=t.Int64List(value=ages)),
        "watched": t.Feature(float_list=t.FloatList(value=[0.25] * count)),
        "interests": t.Feature(bytes_list=t.BytesList(value=topics)),
        "label": t.Feature(float_list=t.FloatList(value=[number % 5 == 0])),
    }
    return t.Example(features=t.Features(feature=feature))


def write_shards(folder):
    names = [f"{folder}/users-{shard}.tfrecord.gz" for shard in range(2)]
    for shard, name in enumerate(names):
        with tf.python_io.TFRecordWriter(name, "GZIP") as writer:
            for number in range(shard * 9, shard * 9 + 9):
                writer.write(user(number).SerializeToString())
    return names


def parse(record):
    features = tf.parse_single_example(record, FEATURES)
    for name, spec in FEATURES.items():
        if isinstance(spec, tf.VarLenFeature):
            if spec.dtype == tf.string:
                default = ""
            elif spec.dtype == tf.float32:
                default = 0.0
            else:
                default = -1
            features[name] = tf.sparse_tensor_to_dense(features[name], default_value=default)
    label = features.pop("label")
    return features, label


def input_fn(names):
    def read(name):
        return tf.data.TFRecordDataset(
            name, compression_type="GZIP", num_parallel_reads=2, buffer_size=40960
        )

    dataset = tf.data.Dataset.from_tensor_slices(names)
    dataset = dataset.apply(tf.contrib.data.parallel_interleave(read, cycle_length=1, sloppy=True))
    dataset = dataset.repeat(4).map(parse, num_parallel_calls=tf.data.experimental.AUTOTUNE)
    shapes = {"income": [], "sex": [], "tv_age": [None], "watched": [None], "interests": [None]}
    absent = tf.constant(-1, tf.int64)
    values = {"income": absent, "sex": absent, "tv_age": absent, "watched": 0.0, "interests": "UNK"}
    return dataset.padded_batch(32, padded_shapes=(shapes, []), padding_values=(values, 0.0))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for features, labels in input_fn(write_shards(folder)):
            for name in sorted(features):
                print(name, features[name].shape, features[name].numpy().tolist())
            print("label", labels)
