"""Keras preprocessing layers and functions, as text tutorials use them within input pipelines."""

REVIEWS = ["The tide is high!", "the TIDE, the moon", "Moon: high; tide: low", "", "low water"]


def words(layer):
    return [str(word) for word in layer.get_vocabulary()]


def case_vectorizer_adapts_to_a_dataset(tf, tmp):
    texts = tf.data.Dataset.from_tensor_slices(REVIEWS)
    layer = tf.keras.layers.TextVectorization(max_tokens=6, output_sequence_length=5)
    layer.adapt(texts.batch(2))
    return words(layer), list(texts.batch(3).map(layer).unbatch())


def case_vectorizer_with_own_cleaning_is_ragged(tf, tmp):
    def clean(text):
        text = tf.strings.regex_replace(tf.strings.lower(text), "[!,:;]", r" \0 ")
        return tf.strings.join(["<", text, ">"], separator=" ")

    layer = tf.keras.layers.TextVectorization(standardize=clean, ragged=True)
    layer.adapt(REVIEWS)

    def shift(batch):
        ids = layer(batch)
        return ids[:, :-1].to_tensor(), ids[:, 1:].to_tensor()

    return words(layer), list(tf.data.Dataset.from_tensor_slices(REVIEWS).batch(2).map(shift))


def case_vectorizer_pads_to_the_longest_of_a_batch(tf, tmp):
    layer = tf.keras.layers.TextVectorization(vocabulary=["tide", "moon", "the"])
    dataset = tf.data.Dataset.from_tensor_slices((REVIEWS, [0, 1, 1, 0, 1])).batch(2)
    return layer.vocabulary_size(), list(dataset.map(lambda text, y: (layer(text), y)))


def case_string_lookup_of_characters_and_back(tf, tmp):
    forward = tf.keras.layers.StringLookup(vocabulary=list("abcé "), mask_token=None)
    back = tf.keras.layers.StringLookup(vocabulary=forward.get_vocabulary(), invert=True)
    ids = forward(tf.strings.unicode_split("cab é abz ba", "UTF-8"))
    rows = tf.data.Dataset.from_tensor_slices(ids).batch(4, drop_remainder=True)
    return ids, [tf.strings.reduce_join(back(row), axis=-1) for row in rows]


def case_string_lookup_before_padded_batch(tf, tmp):
    lookup = tf.keras.layers.StringLookup(vocabulary=["oslo", "in", "rain"], mask_token="")
    lines = tf.data.Dataset.from_tensor_slices(["rain in oslo", "snow", "in rain"])
    return list(lines.map(lambda line: lookup(tf.strings.split(line))).padded_batch(2))


def case_pad_sequences_cuts_and_pads_at_the_front(tf, tmp):
    return tf.keras.preprocessing.sequence.pad_sequences([[5], [], [1, 2, 3, 4, 6]], maxlen=3)


def case_pad_sequences_feeds_a_dataset(tf, tmp):
    rows = tf.keras.utils.pad_sequences([[7, 8], [9], [1, 2, 3]], padding="post", value=-1)
    return list(tf.data.Dataset.from_tensor_slices(rows).batch(2))
