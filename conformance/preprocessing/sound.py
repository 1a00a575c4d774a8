"""WAV files and spectrograms. Spectra are rounded, as they are summed in another order."""

import numpy as np

SOUND = np.sin(np.arange(50) ** 1.5 / 9).astype(np.float32)


def rounded(value):
    return value.dtype.name, (np.round(np.abs(value).astype(float), 2) + 0).tolist()


def case_wav_there_and_back(tf, tmp):
    file = tf.audio.encode_wav([[0.5, -2.0], [1.0, 1.5 / 32768], [-0.25, -2.5 / 32768]], 8000)
    sizes = [(-1, -1), (1, 2), (3, 5)]
    return file, [tuple(tf.audio.decode_wav(file, *each)) for each in sizes]


def case_wav_shapes_in_map(tf, tmp):
    files = tf.data.Dataset.from_tensors(tf.audio.encode_wav(SOUND[:3, None], 16000))
    decoded = files.map(lambda file: tf.audio.decode_wav(file, desired_channels=1).audio)
    return decoded.element_spec, list(decoded)


def case_wav_cut_short(tf, tmp):
    return tf.audio.decode_wav(tf.audio.encode_wav(SOUND[:, None], 8000).numpy()[:-4])


def case_wav_of_another_format(tf, tmp):
    return tf.audio.decode_wav(b"fLaC" + bytes(60))


def case_windows(tf, tmp):
    makers = tf.signal.hann_window, tf.signal.hamming_window
    return [
        rounded(make(n, periodic))
        for make in makers
        for n in (1, 6, 7)
        for periodic in (True, False)
    ]


def case_spectra(tf, tmp):
    return [
        rounded(tf.signal.stft(SOUND, 12, 9)),
        rounded(tf.signal.stft([SOUND, -SOUND], 8, 20, 10, pad_end=True)),
        rounded(tf.signal.stft(SOUND, 8, 30, window_fn=None)),
        rounded(tf.signal.rfft(SOUND[:5])),
        tf.signal.stft(SOUND[:3], 8, 4).shape.as_list(),
    ]


def case_mel_features_in_map(tf, tmp):
    def features(count):
        power = tf.abs(tf.signal.stft(tf.constant(SOUND)[:count], 16, 8)) ** 2
        mel = tf.tensordot(power, tf.signal.linear_to_mel_weight_matrix(4, 9, 8000, 0.0, 4000.0), 1)
        return mel, tf.signal.mfccs_from_log_mel_spectrograms(tf.math.log(mel + 1e-3))

    made = tf.data.Dataset.from_tensor_slices([20, 50]).map(features)
    return made.element_spec, [list(map(rounded, pair)) for pair in made]


def case_tensordot(tf, tmp):
    a, b = tf.reshape(tf.range(12), [2, 3, 2]), tf.reshape(tf.range(6), [3, 2])
    return [tf.tensordot(a, b, axes) for axes in (2, [1, 0], [[0, 1], [1, 0]])], tf.tensordot(
        [1, 2], [3], 0
    )
