"""Keras's text and lookup layers: eagerly, on single elements and on batches."""

import numpy as np

TEXTS = ["The cat's hat!", "a cat, a HAT", "", "Été b-b  a\tz", "the the zebra", "[UNK] b"]
NEW = ["a dog", "?", "THE cat hat a b z", "été"]
WORDS = ["b", "a", "", "c", "a", "[UNK]", "é", "b", "d"]
NUMBERS = [7, 3, 0, -1, 7, 12, -5, 3, 40]


def vocabulary(layer):
    return [np.asarray(token).tolist() for token in layer.get_vocabulary()]


def everywhere(tf, layer, values):
    rows = tf.data.Dataset.from_tensor_slices(values)
    mapped = [rows.map(layer), rows.batch(3).map(layer), rows.batch(2, True).map(layer)]
    found = [(each.element_spec.shape.as_list()[1:], list(each)) for each in mapped]
    return vocabulary(layer), layer.vocabulary_size(), layer(tf.constant(values)), found


def vectorizing(**options):
    def case(tf, tmp):
        layer = tf.keras.layers.TextVectorization(**options)
        layer.adapt(tf.data.Dataset.from_tensor_slices(TEXTS).batch(4))
        # TensorFlow fails to pad a single text without tokens.
        fails = "output_sequence_length" in options and "ragged" not in options
        return everywhere(tf, layer, [text for text in NEW if text != "?" or not fails])

    return case


def looking_up(kind, values, **options):
    def case(tf, tmp):
        layer = getattr(tf.keras.layers, kind)(**options)
        if "vocabulary" not in options:
            layer.adapt(values[:-2])
        return everywhere(tf, layer, values)

    return case


case_text_defaults = vectorizing()
case_text_limited = vectorizing(max_tokens=5, output_sequence_length=3)
case_text_only_lowered = vectorizing(standardize="lower", ragged=True)
case_text_ragged_and_cut = vectorizing(ragged=True, output_sequence_length=2)
case_text_characters = vectorizing(standardize="strip_punctuation", split="character")
case_text_whole = vectorizing(standardize=None, split=None)
case_text_bigrams = vectorizing(ngrams=2, output_sequence_length=6)
case_text_chosen_ngrams = vectorizing(ngrams=(3, 1))
case_text_multi_hot = vectorizing(output_mode="multi_hot", max_tokens=12, pad_to_max_tokens=True)
case_text_counts = vectorizing(output_mode="count", ngrams=2, max_tokens=6)
case_text_sparse_counts = vectorizing(output_mode="count", sparse=True)
case_text_tf_idf = vectorizing(output_mode="tf_idf", max_tokens=12, pad_to_max_tokens=True)
case_text_length_with_counts = vectorizing(output_mode="count", output_sequence_length=2)
case_text_unknown_cleaning = vectorizing(standardize="upper")
case_strings_defaults = looking_up("StringLookup", WORDS)
case_strings_masked = looking_up("StringLookup", WORDS, mask_token="", max_tokens=4)
case_strings_hashed = looking_up("StringLookup", WORDS, mask_token="b", num_oov_indices=3)
case_strings_all_known = looking_up("StringLookup", ["a", "b"] * 2, num_oov_indices=0)
case_strings_not_all_known = looking_up("StringLookup", WORDS, num_oov_indices=0)
case_strings_one_hot = looking_up("StringLookup", WORDS, output_mode="one_hot", mask_token="")
case_strings_multi_hot = looking_up("StringLookup", WORDS, output_mode="multi_hot")
case_strings_with_special = looking_up(
    "StringLookup", WORDS, vocabulary=["", "[UNK]", "a"], mask_token=""
)
case_strings_misplaced_mask = looking_up("StringLookup", WORDS, vocabulary=["a", ""], mask_token="")
case_strings_repeated = looking_up("StringLookup", WORDS, vocabulary=["a", "a"])
case_strings_too_many = looking_up("StringLookup", WORDS, vocabulary=["a", "b"], max_tokens=2)
case_strings_weighted = looking_up(
    "StringLookup",
    [["a", "a"], ["z", "b"]],
    vocabulary=["a", "b"],
    output_mode="tf_idf",
    idf_weights=[0.5, 2.0],
)
case_strings_inverted = looking_up(
    "StringLookup",
    [0, 1, 2, 3, 4, 9, -1],
    vocabulary=["a", "é"],
    invert=True,
    mask_token="-",
    num_oov_indices=2,
)
case_integers_defaults = looking_up("IntegerLookup", NUMBERS)
case_integers_modulo = looking_up(
    "IntegerLookup", NUMBERS, mask_token=0, num_oov_indices=3, max_tokens=6
)
case_integers_hashed = looking_up(
    "IntegerLookup", NUMBERS, num_oov_indices=5, max_tokens=6, oov_method="farmhash"
)
case_integers_counted = looking_up(
    "IntegerLookup", [[1, 1], [2, 0], [5, 1], [2, 9]], output_mode="count", mask_token=0
)
case_integers_inverted = looking_up("IntegerLookup", [0, 1, 2, 5], vocabulary=[40, 7], invert=True)


def case_adapting_takes_any_kind_of_data(tf, tmp):
    rows = tf.data.Dataset.from_tensor_slices(TEXTS)
    found = []
    for data, options in [
        (rows, {}),
        (tf.data.Dataset.zip(rows, tf.data.Dataset.range(9)).batch(2), {}),
        (rows.repeat().batch(2), {"steps": 1}),
        (np.array(TEXTS)[:, None], {}),
        (tf.constant(TEXTS), {}),
        (iter([TEXTS[:2], TEXTS[4:]]), {}),
    ]:
        layer = tf.keras.layers.TextVectorization()
        layer.adapt(["forgotten"])
        layer.adapt(data, **options)
        found.append(vocabulary(layer))
    return found


def case_adapting_a_given_vocabulary(tf, tmp):
    tf.keras.layers.StringLookup(vocabulary=["a"]).adapt(["b"])


def case_lookup_before_adapting(tf, tmp):
    return tf.keras.layers.TextVectorization()(["a"])


def case_ragged_and_sparse_keep_their_form(tf, tmp):
    layer, rows = tf.keras.layers.StringLookup(), tf.ragged.constant([["a", "b"], [], ["b"]])
    layer.adapt(rows)
    return layer(rows), layer(rows.to_sparse()), layer("b")


def case_own_splitting_and_a_set_vocabulary(tf, tmp):
    layer = tf.keras.layers.TextVectorization(split=lambda x: tf.strings.split(x, " "))
    layer.set_vocabulary(["", "[UNK]", "b", "a"])
    return layer([["a  b"], ["c"]]), [str(token) for token in layer.get_vocabulary(False)]
