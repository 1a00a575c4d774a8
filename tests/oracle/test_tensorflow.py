"""TensorFlow reads what we write, and we read what it writes."""

import numpy as np
import pytest
from support import values

import seqfeed as sf
from seqfeed.features.keys import fingerprint64

COMPRESSIONS = pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
KINDS = pytest.mark.parametrize(
    "lists", [[], ["ids", "words"]], ids=["example", "sequence_example"]
)

# More than one gzip member's worth.
ROWS = [
    {
        "ids": [(-7) ** (n % 23)] * (n % 4),
        "label": n / 4,
        "words": [b"\0w%d" % n * 400] * (n % 3),
    }
    for n in range(1000)
]


@pytest.fixture(scope="module")
def tf():
    import tensorflow

    return tensorflow


@COMPRESSIONS
@KINDS
def test_tensorflow_reads_our_files(tf, tmp_path, compression, lists):
    paths = sf.write(tmp_path / "a", ROWS, compression=compression, feature_lists=lists)
    [records] = tf.data.TFRecordDataset(paths, compression).batch(10_000)
    label = {"label": tf.io.FixedLenFeature([], tf.float32)}
    ragged = {"ids": tf.io.RaggedFeature(tf.int64), "words": tf.io.RaggedFeature(tf.string)}
    if lists:
        parsed, steps, _ = tf.io.parse_sequence_example(records, label, ragged)
        parsed |= {name: column.merge_dims(1, 2) for name, column in steps.items()}
    else:
        parsed = tf.io.parse_example(records, label | ragged)
    assert np.array_equal(parsed["label"], [row["label"] for row in ROWS])
    for name in ragged:
        assert parsed[name].to_list() == [row[name] for row in ROWS]


@COMPRESSIONS
@KINDS
def test_we_read_tensorflows_files(tf, tmp_path, compression, lists):
    kinds = {"ids": "int64_list", "words": "bytes_list"}
    with tf.io.TFRecordWriter(str(tmp_path / "a"), compression) as writer:
        for row in ROWS:
            features = {"label": {"float_list": {"value": [row["label"]]}}}
            if lists:
                steps = {
                    k: {"feature": [{kinds[k]: {"value": [x]}} for x in row[k]]} for k in lists
                }
                message = tf.train.SequenceExample(
                    context={"feature": features}, feature_lists={"feature_list": steps}
                )
            else:
                features |= {name: {kind: {"value": row[name]}} for name, kind in kinds.items()}
                message = tf.train.Example(features={"feature": features})
            writer.write(message.SerializeToString())
    assert values(sf.read(tmp_path / "a")) == ROWS


# The values at the edges of each kind. A record holds the first n of them, from none to all.
EDGES = {
    "int64_list": [0, -1, 127, 128, 2**31, 2**63 - 1, -(2**63)],
    "float_list": [0.0, -1.5, 2.0**-149, 2.0**127, float("inf"), float("-inf"), 16777216.0],
    "bytes_list": [b"", b"\0", b"a\0", "é".encode(), b"\xff\xfe", b"\n", b"x" * 70_000],
}


@COMPRESSIONS
def test_every_kind_of_feature_reads_as_tensorflow_wrote_it(tf, tmp_path, compression):
    rows = []
    with tf.io.TFRecordWriter(str(tmp_path / "a"), compression) as writer:
        for n in range(8):
            context, lists, row = {}, {}, {}
            for kind, edges in EDGES.items():
                context[f"{kind}/one"] = {kind: {"value": [edges[n % 7]]}}
                row |= {f"{kind}/one": edges[n % 7], f"{kind}/some": edges[:n]}
                context[f"{kind}/some"] = {kind: {"value": edges[:n]}}
                row[f"{kind}/rare"] = edges * (n == 5)
                if n == 5:
                    context[f"{kind}/rare"] = {kind: {"value": edges}}
                shapes = {
                    f"{kind}/pairs": [edges[at : at + 2] for at in range(n // 2)],
                    f"{kind}/uneven": [edges[:width] for width in range(n)],
                }
                for name, steps in shapes.items():
                    lists[name] = {"feature": [{kind: {"value": step}} for step in steps]}
                row |= shapes
            message = tf.train.SequenceExample(
                context={"feature": context}, feature_lists={"feature_list": lists}
            )
            writer.write(message.SerializeToString())
            rows.append(row)
    dataset = sf.read(tmp_path / "a")
    assert values(dataset) == rows
    assert values(dataset.batch(3).unbatch()) == rows
    indexed = dataset.indexed()
    assert values(indexed[n] for n in reversed(range(8))) == rows[::-1]
    assert sf.verify(tmp_path / "a").ok


def test_hashes_are_tensorflows_for_every_length(tf):
    random = np.random.default_rng(0)
    texts = [random.bytes(size) for size in [*range(400), 1023, 1024, 1025, 70_000] * 3]
    texts += [b"\xff" * size for size in range(200)]
    numbers = random.integers(-(2**63), 2**63 - 1, 640) >> np.arange(640) % 64
    for ours, theirs in [(texts, texts), (numbers, tf.strings.as_string(numbers))]:
        expected = tf.fingerprint(theirs, "farmhash64")
        assert fingerprint64(ours).tolist() == expected.numpy().view("<u8")[:, 0].tolist()
