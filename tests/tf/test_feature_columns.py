import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import seqfeed.tf as tf
from seqfeed.features import HashBuckets
from seqfeed.features.keys import fingerprint64

RECORDED = json.loads((Path(__file__).parents[2] / "conformance/feature_columns.json").read_bytes())
fc = tf.feature_column
DenseFeatures = tf.keras.layers.DenseFeatures
SequenceFeatures = tf.keras.experimental.SequenceFeatures
ERRORS = {
    "InvalidArgumentError": tf.errors.InvalidArgumentError,
    "TypeError": TypeError,
    "ValueError": ValueError,
}


def cases(section):
    found = RECORDED[section]["cases"]
    names = [case.get("name") or f"{case['layer']} {case['options']}" for case in found]
    return pytest.mark.parametrize("case", found, ids=names)


def tensor(spec):
    if spec["layout"] == "dense":
        return tf.constant(spec["rows"], spec["dtype"])
    return tf.ragged.constant(spec["rows"], tf.as_dtype(spec["dtype"])).to_sparse()


def build(spec):
    arguments = {k: build(v) if isinstance(v, dict) else v for k, v in spec.items() if k != "fn"}
    if "table" in arguments:
        arguments["initializer"] = tf.constant_initializer(arguments.pop("table"))
    return getattr(fc, spec["fn"])(**arguments)


def assert_close(found, expected):
    assert found.dtype == tf.float32
    np.testing.assert_allclose(found.numpy(), np.float32(expected), atol=1e-5, strict=True)


def test_every_recorded_section_is_checked_here():
    sections = {"hashing", "categorical", "dense_features", "sequence_features", "recurrent"}
    assert set(RECORDED) == {"versions", "about", *sections}


@pytest.mark.parametrize("kind", ["prefixes", "texts", "integers"])
def test_hashes_are_tensorflows(kind):
    entries, source = RECORDED["hashing"][kind], bytes.fromhex(RECORDED["hashing"]["source_hex"])
    values = [
        source[: e["length"]] if "length" in e else e.get("text", e.get("value")) for e in entries
    ]
    assert list(map(str, fingerprint64(values))) == [e["fingerprint64"] for e in entries]
    for size in entries[0]["buckets"]:
        assert HashBuckets(int(size))(values).tolist() == [e["buckets"][size] for e in entries]


@cases("categorical")
def test_ids_are_tensorflows(case):
    if "raises" in case:
        with pytest.raises(ERRORS[case["raises"]], match=case["message"]):
            build(case["column"])
        return
    found = build(case["column"]).ids({"x": tensor(case["input"])})
    rows = [found.values[found.indices[:, 0] == row].tolist() for row in range(found.shape[0])]
    assert rows == case["ids"]


def run_layer(kind, case):
    columns = [build(spec) for spec in case["columns"]]
    features = {key: tensor(spec) for key, spec in case["inputs"].items()}
    if "raises" in case:
        with pytest.raises(ERRORS[case["raises"]]):
            kind(columns)(features)
        return None
    assert [column.name for column in columns] == case["column_names"]
    return kind(columns)(features)


@cases("dense_features")
def test_dense_features_are_tensorflows(case):
    found = run_layer(DenseFeatures, case)
    if "raises" not in case:
        assert_close(found, case["output"])


@cases("sequence_features")
def test_sequence_features_are_tensorflows(case):
    found = run_layer(SequenceFeatures, case)
    if "raises" not in case:
        assert_close(found[0], case["output"])
        assert (found[1].dtype, found[1].numpy().tolist()) == (tf.int64, case["sequence_length"])


@cases("recurrent")
def test_recurrent_layers_are_kerass(case):
    inputs, mask = (tf.constant(RECORDED["recurrent"][key]) for key in ("inputs", "mask"))
    kind = getattr(tf.keras.layers, case["layer"])
    last = kind(case["units"], **case["options"])
    every = kind(case["units"], return_sequences=True, return_state=True, **case["options"])
    last.build(inputs.shape)
    last.set_weights(list(case["weights"].values()))
    every.set_weights(last.get_weights())
    steps, *states = every(inputs, mask=mask)
    assert_close(last(inputs, mask=mask), case["output"])
    assert_close(steps, case["sequence_output"])
    for found, expected in zip(states, case["final_state"].values(), strict=True):
        assert_close(found, expected)


def test_a_parsed_batch_runs_through_columns_and_an_lstm():
    def example(words):
        steps = [tf.train.Feature(bytes_list=tf.train.BytesList(value=[w])) for w in words]
        lists = tf.train.FeatureLists(feature_list={"word": tf.train.FeatureList(feature=steps)})
        return tf.train.SequenceExample(feature_lists=lists).SerializeToString()

    columns = [fc.embedding_column(fc.sequence_categorical_column_with_hash_bucket("word", 9), 4)]
    layer, lstm = SequenceFeatures(columns), tf.keras.layers.LSTM(32)

    def run(rows):
        spec = fc.make_parse_example_spec(columns)
        features = tf.io.parse_sequence_example(list(map(example, rows)), None, spec)[1]
        x, n = layer(features)
        return lstm(x, mask=tf.sequence_mask(n)).numpy()

    found = run([[b"a", b"b", b"c"], [], [b"b"]])
    assert found[2].any()
    np.testing.assert_allclose(found[2:], run([[b"b"]]), atol=1e-6)
    np.testing.assert_array_equal(found[1:2], np.zeros((1, 32)))
    np.testing.assert_array_equal(run([[], []]), np.zeros((2, 32)))


def test_a_layer_works_inside_a_map():
    layer = DenseFeatures([fc.numeric_column("x", normalizer_fn=lambda x: x * 2)])
    batches = tf.data.Dataset.from_tensor_slices({"x": [1.0, 2.0, 3.0]}).batch(2).map(layer)
    assert [batch.numpy().tolist() for batch in batches] == [[[2], [4]], [[6]]]


def test_the_parse_spec_has_a_feature_for_each_input():
    ids = fc.weighted_categorical_column(fc.categorical_column_with_identity("id", 3), "w")
    ages = fc.bucketized_column(fc.numeric_column("age", 2, default_value=-1), [0])
    assert fc.make_parse_example_spec([fc.indicator_column(ids), ages]) == {
        "id": tf.io.VarLenFeature(tf.int64),
        "w": tf.io.VarLenFeature(tf.float32),
        "age": tf.io.FixedLenFeature((2,), tf.float32, (-1, -1)),
    }
    with pytest.raises(ValueError, match="parse id both as"):
        fc.make_parse_example_spec([ids, fc.numeric_column("id")])


def test_each_position_of_a_vector_has_its_own_buckets():
    column, found = fc.bucketized_column(fc.numeric_column("x", 2), [0, 0.1]), {}
    DenseFeatures([column])({"x": [[-1, 0.1], [0, 0]]}, found)
    assert found[column].numpy().tolist() == [[1, 0, 0, 0, 0, 1], [0, 1, 0, 0, 1, 0]]


def test_shared_embeddings_are_one_table_across_layers():
    kinds = [fc.categorical_column_with_identity] * 2 + [
        fc.sequence_categorical_column_with_identity
    ]
    a, b, c = fc.shared_embeddings(
        [kind(key, 2) for kind, key in zip(kinds, "abc", strict=True)], 1
    )
    dense, steps = DenseFeatures([b, a]), SequenceFeatures([c])
    dense.set_weights([[[5], [7]]])
    assert a.name == "a_shared_embedding"
    assert dense({"a": [0], "b": [1]}).numpy().tolist() == [[5, 7]]
    assert steps({"c": tf.ragged.constant([[1, 0]])})[0].numpy().tolist() == [[[7], [5]]]


def test_a_vocabulary_file_gives_line_numbers(tmp_path):
    (tmp_path / "words.txt").write_bytes(b"\xef\xbb\xbfa\r\nb\r\nc\r\n")
    words = fc.categorical_column_with_vocabulary_file("x", tmp_path / "words.txt", 2)
    found = DenseFeatures([fc.indicator_column(words)])({"x": ["b", "a", "c"]})
    assert found.numpy().tolist() == [[0, 1], [1, 0], [0, 0]]


def test_dense_weights_are_read_where_the_ids_are():
    ids = fc.weighted_categorical_column(fc.categorical_column_with_identity("x", 3), "w")
    found = DenseFeatures([fc.indicator_column(ids)])({"x": [[-1, 2, 0]], "w": [[9.0, 0.0, 4.0]]})
    assert found.numpy().tolist() == [[4, 0, 0]]


def test_an_initial_state_continues_a_sequence():
    lstm = tf.keras.layers.LSTM(3, return_state=True)
    inputs = np.linspace(-1, 1, 16, dtype="float32").reshape(2, 4, 2)
    _, *state = lstm(inputs[:, :2])
    assert_close(lstm(inputs[:, 2:], initial_state=state)[0], lstm(inputs)[0].numpy())
    assert lstm.get_weights()[2].tolist() == [0] * 3 + [1] * 3 + [0] * 6


@pytest.mark.parametrize(
    ("run", "error", "message"),
    [
        (lambda: tf.keras.layers.LSTM(2, stateful=True), NotImplementedError, "`stateful`"),
        (lambda: tf.keras.layers.GRU(2, "relu"), NotImplementedError, "`activation`"),
        (lambda: tf.keras.layers.GRU(2)(np.ones((1, 2, 3)), mask=[2]), ValueError, "the mask"),
        (lambda: tf.keras.layers.Dense, AttributeError, "does not have tf.keras.layers.Dense"),
        (lambda: DenseFeatures([fc.numeric_column("x")] * 2), ValueError, "two columns are named"),
        (lambda: DenseFeatures([fc.numeric_column("x")])({}), ValueError, "x is not in features"),
        (lambda: DenseFeatures([fc.numeric_column("x")])({"x": 1}), ValueError, "rank 0"),
        (
            lambda: DenseFeatures([fc.categorical_column_with_identity("x", 2)]),
            ValueError,
            "Wrap it with embedding_column",
        ),
        (
            lambda: DenseFeatures([fc.sequence_numeric_column("x")])({"x": [1]}),
            ValueError,
            "use SequenceFeatures",
        ),
        (
            lambda: fc.categorical_column_with_hash_bucket("x", 2).ids({"x": [1]}),
            ValueError,
            "has dtype string, but its tensor has int32",
        ),
    ],
)
def test_what_cannot_work_is_refused(run, error, message):
    with pytest.raises(error, match=message):
        run()


def test_columns_do_not_import_torch():
    program = (
        "import sys, seqfeed.tf as tf; tf.keras.layers.LSTM; tf.feature_column.numeric_column('x');"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
