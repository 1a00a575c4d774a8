"""Write Examples and SequenceExamples with TensorFlow's message classes, and parse them back.

python tf_writing.py
"""

import tempfile

import seqfeed.tf as tf

ROWS = [([0.5, 1.0, 1.5], 0), ([2.0, 2.5, 3.0], 1)]
SEQUENCES = [([1], 0), ([2, 2], 1), ([3, 3, 3], 0)]


def integers(*values):
    return tf.train.Feature(int64_list=tf.train.Int64List(value=values))


def fixed_rows(path):
    with tf.io.TFRecordWriter(path) as writer:
        for values, label in ROWS:
            floats = tf.train.Feature(float_list=tf.train.FloatList(value=values))
            features = tf.train.Features(feature={"values": floats, "label": integers(label)})
            writer.write(tf.train.Example(features=features).SerializeToString())

    features = {
        "values": tf.io.FixedLenFeature([3], tf.float32),
        "label": tf.io.FixedLenFeature([], tf.int64),
    }
    for record in tf.data.TFRecordDataset(path):
        row = tf.io.parse_single_example(record, features)
        print(row["label"], row["values"])


def sequences(path):
    with tf.io.TFRecordWriter(path) as writer:
        for steps, label in SEQUENCES:
            listed = tf.train.FeatureList(feature=[integers(step) for step in steps])
            message = tf.train.SequenceExample(
                context=tf.train.Features(feature={"label": integers(label)}),
                feature_lists=tf.train.FeatureLists(feature_list={"steps": listed}),
            )
            writer.write(message.SerializeToString())

    def parse(record):
        context, lists = tf.io.parse_single_sequence_example(
            record,
            context_features={"label": tf.io.FixedLenFeature([], tf.int64)},
            sequence_features={"steps": tf.io.FixedLenSequenceFeature([], tf.int64)},
        )
        return context["label"], lists["steps"]

    for labels, steps in tf.data.TFRecordDataset(path).map(parse).padded_batch(3):
        print(labels, steps)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        fixed_rows(f"{folder}/rows.tfrecord")
        sequences(f"{folder}/sequences.tfrecord")
