"""Keras's functions on lists and series."""

import numpy as np

ROWS = [[1, 2, 3], [], [4], [5, 6, 7, 8]]


def case_pad_sequences_at_either_end(tf, tmp):
    pad = tf.keras.utils.pad_sequences
    ends = ("pre", "post")
    return [pad(ROWS, n, padding=a, truncating=b) for n in (None, 2, 5) for a in ends for b in ends]


def case_pad_sequences_of_other_kinds(tf, tmp):
    pad = tf.keras.preprocessing.sequence.pad_sequences
    return (
        pad([[1.7], [2.2, -3.9]]),
        pad([np.ones((2, 2)), [], [[0.5, 3]]], dtype="float32", value=-1),
        pad([(1, 2), range(3), tf.constant([9])], dtype=np.int64),
        pad([["ab"], ["c", "def"]], dtype=object, value="<pad>"),
        pad(np.arange(6).reshape(2, 3), 2),
        pad([[], []], 2),
    )


def case_pad_sequences_of_numbers(tf, tmp):
    return tf.keras.utils.pad_sequences([1, 2])


def case_pad_sequences_of_unlike_steps(tf, tmp):
    return tf.keras.utils.pad_sequences([[[1, 2]], [[1, 2, 3]]])


def case_pad_sequences_with_text_for_numbers(tf, tmp):
    return tf.keras.utils.pad_sequences(ROWS, value="-")


def case_to_categorical(tf, tmp):
    encode = tf.keras.utils.to_categorical
    return encode([2, 0]), encode([[1], [0]], 3), encode(1, 2), encode(tf.constant([[1, 0]]), 2)


def case_series_windows(tf, tmp):
    data, targets = np.arange(24.0).reshape(12, 2), np.arange(12, dtype=np.int32)
    windows = tf.keras.utils.timeseries_dataset_from_array
    made = [
        windows(data, targets, 3, sampling_rate=2, batch_size=3),
        windows(data, targets[:4], 2, sequence_stride=3, batch_size=None),
        windows(data[:, 0], data, 4, start_index=2, end_index=9),
        windows([1, 2, 3], None, 5),
    ]
    return [(each.element_spec, len(each), list(each)) for each in made]


def case_shuffled_windows_keep_their_targets(tf, tmp):
    series = np.arange(40)
    windows = tf.keras.preprocessing.timeseries_dataset_from_array(
        series, series[2:], 2, shuffle=True, seed=1, batch_size=5
    )
    found = [(*x.numpy().tolist(), int(y)) for x, y in windows.unbatch()]
    return sorted(found), found == sorted(found)


def case_backend_questions(tf, tmp):
    backend, dense = tf.keras.backend, tf.constant([[0, 2]])
    sparse = tf.sparse.from_dense(dense)
    found = backend.is_sparse(dense), backend.is_sparse(sparse), backend.to_dense(sparse)
    return found, backend.int_shape(dense), backend.ndim(dense), backend.floatx(), backend.epsilon()


def reviews(tmp):
    for number in range(10):
        folder = tmp / ("good", "bad", "bad/more", ".hidden", "bad")[number % 5]
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.{'txt' if number else 'md'}").write_text(f"{number} stars")
    return str(tmp)


def case_text_folders_in_order(tf, tmp):
    made = [
        tf.keras.utils.text_dataset_from_directory(reviews(tmp), shuffle=False, **options)
        for options in [
            {"batch_size": 3},
            {"label_mode": "binary", "class_names": ["good", "bad"], "max_length": 3},
            {"label_mode": "categorical", "batch_size": None},
            {"labels": [1, 0, 2] * 3},
            {"labels": None, "validation_split": 0.3, "subset": "validation"},
        ]
    ]
    return [(each.element_spec, each.class_names, list(each)) for each in made]


def case_text_folders_are_split_by_the_seed(tf, tmp):
    parts = tf.keras.utils.text_dataset_from_directory(
        reviews(tmp), validation_split=0.45, subset="both", seed=3
    )
    return [sorted((x.numpy(), int(y)) for x, y in part.unbatch()) for part in parts]


def case_text_folders_split_without_a_seed(tf, tmp):
    tf.keras.utils.text_dataset_from_directory(reviews(tmp), validation_split=0.5, subset="both")
