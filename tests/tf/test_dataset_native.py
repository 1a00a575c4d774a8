"""Datasets pass between the two interfaces, and text becomes token batches."""

import json
import pickle
from types import SimpleNamespace

import numpy as np
import pytest

import seqfeed as sf
import seqfeed.tf as tf

Dataset = tf.data.Dataset
ROWS = [{"ids": [1, 2], "tag": "a"}, {"ids": [], "tag": "b"}, {"ids": [3], "tag": "c"}]


def lists(dataset):
    def plain(value):
        return value.to_list() if isinstance(value, tf.RaggedTensor) else np.asarray(value).tolist()

    return [tf.nest.map_structure(plain, element) for element in dataset]


def test_native_rows_become_tensors(tmp_path):
    native = sf.read(sf.write(tmp_path / "rows", ROWS))
    dataset = Dataset.from_native(native)
    assert dataset.element_spec == {
        "ids": tf.TensorSpec([None], tf.int64),
        "tag": tf.TensorSpec([], tf.string),
    }
    doubled = dataset.map(lambda row: (row["ids"] * 2, row["tag"])).padded_batch(3)
    assert lists(doubled) == [([[2, 4], [0, 0], [6, 0]], [b"a", b"b", b"c"])]
    assert dataset.to_native()._stage is native._stage


def test_native_batches_become_dense_or_ragged_tensors():
    rows = sf.from_slices(ROWS)
    padded, ragged = map(Dataset.from_native, (rows.padded_batch(2, fill=-1), rows.batch(2)))
    assert padded.element_spec["ids"] == tf.TensorSpec([None, None], tf.int64)
    assert [batch["ids"] for batch in lists(padded)] == [[[1, 2], [-1, -1]], [[3]]]
    assert [batch["ids"] for batch in lists(ragged)] == [[[1, 2], []], [[3]]]
    assert len(ragged) == 2


def test_a_native_python_map_and_records_convert(tmp_path):
    squares = Dataset.from_native(sf.from_slices(np.arange(3)).map(lambda n: np.arange(n)))
    assert lists(squares.padded_batch(3)) == [[[0, 0], [0, 0], [0, 1]]]
    records = Dataset.from_native(sf.read_records(sf.write(tmp_path / "r", [b"x", b"y"])))
    assert lists(records.batch(2)) == [[b"x", b"y"]]


def test_a_converted_dataset_takes_native_stages(tmp_path):
    [path] = sf.write(tmp_path / "rows", ROWS)
    features = {"ids": tf.io.VarLenFeature(tf.int64)}
    dataset = tf.data.TFRecordDataset(path).map(lambda r: tf.io.parse_single_example(r, features))
    [batch] = dataset.to_native().padded_batch(3, side="left")
    assert batch["ids"].values.tolist() == [[1, 2], [0, 0], [0, 3]]
    assert batch["ids"].lengths.tolist() == [2, 0, 1]


def test_converted_batches_are_arrays_and_come_back_as_they_were():
    dataset = Dataset.range(1, 4).map(lambda n: (tf.range(n), n)).padded_batch(2)
    native = dataset.to_native()
    assert [(a.tolist(), b.tolist()) for a, b in native] == lists(dataset)
    assert Dataset.from_native(native)._plan is dataset._plan
    [ragged] = Dataset.range(3).map(tf.range).ragged_batch(3).to_native()
    assert isinstance(ragged, sf.Ragged) and ragged.equals([[], [0], [0, 1]])


PIPELINES = {
    "shuffle": lambda d: d.shuffle(7, seed=1).repeat(2).batch(3),
    "interleave": lambda d: d.interleave(lambda n: Dataset.range(n % 3), 2),
    "buckets": lambda d: d.map(tf.range).bucket_by_sequence_length(tf.size, [9], [2, 3]),
    "window": lambda d: d.window(3, 2).flat_map(lambda window: window.batch(3)),
    "errors": lambda d: d.map(lambda n: tf.range(n % 2)[0] + n).ignore_errors(),
    "unbatch": lambda d: d.batch(4).unbatch().enumerate().map(tf.add),
}


@pytest.mark.parametrize("name", PIPELINES)
@pytest.mark.parametrize("consumed", [1, 5])
def test_a_converted_dataset_resumes(name, consumed):
    def make():
        return iter(PIPELINES[name](Dataset.range(20)).to_native())

    before, after = make(), make()
    head = [next(before) for _ in range(consumed)]
    after.load_state_dict(json.loads(json.dumps(before.state_dict())))
    assert [x.tolist() for x in [*head, *after]] == [x.tolist() for x in make()]


@pytest.mark.parametrize("count", [13, 16])
def test_converted_batches_are_shared_among_ranks(count):
    native = Dataset.range(count).map(lambda n: tf.fill([n % 3 + 1], n)).padded_batch(4).to_native()
    shares = [list(native.distribute(rank, 3)) for rank in range(3)]
    assert [len(share) for share in shares] == [2, 2, 2]
    firsts = [row[0] for share in shares for batch in share for row in batch.tolist()]
    assert sorted(firsts) == list(range(count))


@pytest.fixture(scope="module")
def tokenizers():
    return SimpleNamespace(
        pt=tf.Tokenizer.train(Dataset.from_tensor_slices(["o gato", "o rato come"]), min_count=1),
        en=tf.Tokenizer(sf.Tokenizer.train(["the cat", "the rat eats"], min_count=1)),
    )


def test_the_translation_pipeline_runs_in_its_usual_form(tokenizers):
    def tokenize_pairs(pt, en):
        pt = tokenizers.pt.tokenize(pt)
        pt = pt.to_tensor()
        en = tokenizers.en.tokenize(en)
        en = en.to_tensor()
        return pt, en

    pairs = Dataset.from_tensor_slices(
        (["o gato", "o rato come"] * 40, ["the cat", "the rat eats"] * 40)
    )
    batches = pairs.cache().shuffle(20000).batch(64).map(tokenize_pairs).prefetch(tf.data.AUTOTUNE)
    assert batches.element_spec == (tf.TensorSpec([None, None], tf.int64),) * 2
    for _ in range(2):
        found = list(batches)
        assert [pt.shape for pt, _ in found] == [(64, 5), (16, 5)]
        texts = [
            pair
            for pt, en in found
            for pair in zip(
                tokenizers.pt.detokenize(pt).numpy(),
                tokenizers.en.detokenize(en).numpy(),
                strict=True,
            )
        ]
        assert (
            sorted(texts)
            == [(b"o gato", b"the cat")] * 40 + [(b"o rato come", b"the rat eats")] * 40
        )


def test_tokens_have_one_more_dimension_than_texts(tokenizers):
    english = tokenizers.en
    cat, empty = english.native(["the cat", ""]).to_list()
    assert english.tokenize("the cat").numpy().tolist() == cat
    assert english.tokenize(["the cat", ""]).to_list() == [cat, empty]
    assert english.tokenize([["the cat"], [""]]).to_list() == [[cat], [empty]]
    assert english.tokenize(tf.ragged.constant([["", ""], []])).to_list() == [[empty, empty], []]
    assert english.tokenize(tf.constant([], tf.string)).to_list() == []
    assert english.lookup(english(["cat"])).to_list() == [[b"[START]", b"cat", b"[END]"]]
    assert english.detokenize(cat).numpy() == b"the cat"
    assert int(english.get_vocab_size()) == english.vocab_size
    texts = Dataset.from_tensor_slices(["the cat", ""])
    assert lists(texts.map(english.tokenize)) == [cat, empty]
    assert lists(texts.batch(2, True).map(english.tokenize)) == [[cat, empty]]
    assert pickle.loads(pickle.dumps(english))("the cat").numpy().tolist() == cat


def test_text_that_is_not_utf8_fails_alone(tokenizers):
    texts = Dataset.from_tensor_slices([b"cat", b"\xff", b"rat"]).map(tokenizers.en.tokenize)
    with pytest.raises(tf.errors.InvalidArgumentError, match="UTF-8"):
        list(texts)
    assert len(list(texts.ignore_errors())) == 2


def test_a_spec_names_the_type_of_its_values():
    ragged = tf.ragged.constant([[1], [2, 3]])
    whole = Dataset.from_tensors((1, ragged, ragged.to_sparse()))
    kinds = [spec.value_type for spec in whole.element_spec]
    assert kinds == [tf.Tensor, tf.RaggedTensor, tf.SparseTensor]
    assert Dataset.from_tensor_slices(ragged).element_spec.value_type is tf.Tensor
    assert Dataset.range(4).window(2).element_spec.value_type is Dataset


def test_a_parse_error_names_its_record_once(tmp_path):
    path = str(tmp_path / "rows.tfrecord")
    sf.write(path, ROWS)
    spec = {"tag": tf.io.FixedLenFeature([], tf.int64)}
    rows = tf.data.TFRecordDataset(path).map(lambda row: tf.io.parse_single_example(row, spec))
    with pytest.raises(tf.errors.InvalidArgumentError) as caught:
        next(iter(rows))
    assert str(caught.value).startswith(f"{path}, record 0 (byte 0): cannot parse: 'tag' should")
