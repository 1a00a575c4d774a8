"""`batch` and a `map` that only parses run as one job, with the results of the two steps."""

import numpy as np
import pytest

import seqfeed as sf
import seqfeed.tf as tf
from seqfeed.tf._io.parser import Parser

io = tf.io
CONTEXT = {
    "id": io.FixedLenFeature([], tf.int64),
    "name": io.FixedLenFeature([], tf.string),
    "absent": io.FixedLenFeature([2], tf.float32, [1, 2]),
    "ids": io.VarLenFeature(tf.int64),
    "words": io.RaggedFeature(tf.string, row_splits_dtype=tf.int32),
}
PADDED = {
    "ids": io.FixedLenSequenceFeature([], tf.int64, True, -1),
    "words": io.FixedLenSequenceFeature([], tf.string, True, "UNK"),
}


def lists(feature):
    return lambda records: io.parse_sequence_example(records, CONTEXT, {"frames": feature})


def with_label(records):
    features = io.parse_example(records, CONTEXT | PADDED)
    return features, features.pop("id")


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    rows = (
        {
            "id": i,
            "name": "n" * (i % 5),
            "ids": np.arange(i % 4),
            "words": np.array([b"ab"] * (i % 3), "S2"),
            "frames": np.full((i % 6, 2), i, np.float32),
        }
        for i in range(1, 50)
    )
    paths = sf.write(tmp_path_factory.mktemp("parsed") / "f", rows, feature_lists=["frames"])
    return tf.data.TFRecordDataset(paths)


def shown(element):
    return [(type(leaf), repr(leaf)) for leaf in tf.nest.flatten(element)], repr(element)


@pytest.mark.parametrize("drop", [False, True])
@pytest.mark.parametrize(
    "parse",
    [
        lambda records: io.parse_example(records, CONTEXT),
        with_label,
        lists(io.FixedLenSequenceFeature([2], tf.float32)),
        lists(io.VarLenFeature(tf.float32)),
        lists(io.RaggedFeature(tf.float32)),
    ],
)
def test_each_kind_of_feature_is_as_if_parsed_eagerly(records, parse, drop, monkeypatch):
    batches = records.batch(8, drop)
    expected = [shown(parse(batch)) for batch in batches]
    parsed = batches.map(parse)
    assert list(map(shown, parsed.prefetch(1).map(lambda *x: x if x[1:] else x[0]))) == expected
    monkeypatch.delattr(Parser, "batches")  # The separate step.
    assert list(map(shown, parsed)) == list(map(shown, parsed.prefetch(1))) == expected


def test_a_bad_record_costs_only_its_batch(records, tmp_path):
    def parse(batch):
        return io.parse_example(batch, {"id": CONTEXT["id"]})["id"]

    payloads = [record.numpy() for record in records.take(6)]
    payloads[3] = b"\xff"
    [path] = sf.write(tmp_path / "f", payloads)
    batches = iter(tf.data.TFRecordDataset(path).batch(2).map(parse))
    assert next(batches).numpy().tolist() == [1, 2]
    with pytest.raises(tf.errors.InvalidArgumentError, match="record 1 of those given"):
        next(batches)
    assert next(batches).numpy().tolist() == [5, 6]
