"""What recorded results cannot show of Keras's preprocessing: tracing, storing and refusals."""

import pickle

import numpy as np
import pytest

import seqfeed.tf as tf
from seqfeed.tf.keras.layers import IntegerLookup, StringLookup, TextVectorization
from seqfeed.tf.keras.preprocessing.sequence import pad_sequences

TEXTS = tf.data.Dataset.from_tensor_slices(["A cat.", "a hat", "?", "the cat"])


def listed(dataset):
    return [element.numpy().tolist() for element in dataset]


@pytest.mark.parametrize("size", [None, 3])
@pytest.mark.parametrize(
    "options",
    [{}, {"output_sequence_length": 3}, {"ragged": True}, {"ngrams": 2}, {"split": "character"}],
)
def test_vectorizing_runs_on_whole_blocks(options, size):
    layer = TextVectorization(vocabulary=["a", "cat"], **options)
    texts = TEXTS.batch(size) if size else TEXTS
    assert texts.map(layer).explain().endswith("traced, and run on whole blocks")


def test_a_text_without_tokens_is_padded_like_any_other():
    layer = TextVectorization(vocabulary=["a", "cat"], output_sequence_length=2)
    assert listed(TEXTS.map(layer)) == [[2, 3], [2, 1], [0, 0], [1, 3]]


def test_a_traced_map_keeps_the_vocabulary_that_it_was_made_with():
    layer = IntegerLookup()
    layer.adapt([0, 0, 1])
    before = tf.data.Dataset.range(3).map(layer)
    layer.adapt([2])
    assert listed(before) == [1, 2, 0]
    assert listed(tf.data.Dataset.range(3).map(layer)) == [0, 0, 1]


def test_a_cache_file_follows_the_vocabulary(tmp_path):
    def cached(vocabulary):
        layer = TextVectorization(vocabulary=vocabulary)
        return listed(TEXTS.map(layer).cache(str(tmp_path / "ids")))[0]

    assert [cached(["a", "cat"]), cached(["cat", "a"])] == [[2, 3], [3, 2]]


def test_an_adapted_layer_can_be_pickled():
    layer = TextVectorization()
    layer.adapt(TEXTS)
    assert pickle.loads(pickle.dumps(layer))("the cat").numpy().tolist() == [4, 2]


def test_a_vocabulary_is_read_from_a_file(tmp_path):
    (tmp_path / "words.txt").write_bytes(b"b\r\na\r\n")
    (tmp_path / "items.txt").write_text("40\n-7\n")
    assert StringLookup(vocabulary=tmp_path / "words.txt")(["a", "z"]).numpy().tolist() == [2, 0]
    assert IntegerLookup(vocabulary=str(tmp_path / "items.txt")).get_vocabulary() == [-1, 40, -7]


def test_adapting_to_an_endless_dataset_asks_for_steps():
    with pytest.raises(ValueError, match="give steps"):
        TextVectorization().adapt(TEXTS.repeat())


def test_padded_strings_are_not_cut_to_the_width_of_the_fill():
    assert pad_sequences([["long"], []], dtype=str, value="-").tolist() == [["long"], ["-"]]


def test_shuffled_windows_resume_where_they_stopped():
    def windows():
        made = tf.keras.utils.timeseries_dataset_from_array(
            np.arange(30), None, 2, batch_size=4, shuffle=True, seed=0
        )
        return iter(made.to_native())

    before, after = windows(), windows()
    head = next(before)
    after.load_state_dict(before.state_dict())
    assert sorted(int(row[0]) for batch in (head, *after) for row in batch) == list(range(29))
