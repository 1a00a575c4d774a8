import io
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import soundfile
from tfds_folders import png

import seqfeed as sf
import seqfeed.tf as tf

PIXELS = np.random.default_rng(0).integers(0, 256, (16, 24, 3), np.uint8)
JPEG = imagecodecs.jpeg8_encode(PIXELS)


def sound(samples, rate=8000, format="WAV", **options):
    stream = io.BytesIO()
    soundfile.write(stream, np.array(samples, np.int16), rate, format=format, **options)
    return stream.getvalue()


def test_raw_reads_values_steps_and_padded_steps():
    pair, raw = np.array([1, -2], "<i2").tobytes(), sf.Raw("int16", (2,))
    assert raw(pair).tolist() == [1, -2]
    steps = sf.Ragged.from_list([[pair], [], [pair, pair]])
    assert raw(steps).to_list() == [[[1, -2]], [], [[1, -2], [1, -2]]]
    assert raw(steps.pad(3, side="left")).values[0].tolist() == [[0, 0], [0, 0], [1, -2]]
    assert sf.Raw(">i2")([b"\0\1", b""]).to_list() == [[1], []]
    assert sf.Raw("uint8", (2, -1), compression="zlib")(zlib.compress(b"abcd")).shape == (2, 2)
    with pytest.raises(
        sf.SchemaError, match=r"record 1, step 1: int16 .* 4 bytes, but there are 1"
    ):
        raw([[pair], [pair, b"x"]])


@pytest.mark.parametrize("kind", ["png", "bmp", "webp"])
def test_lossless_images_come_back_exactly(kind):
    data = getattr(imagecodecs, f"{kind}_encode")(PIXELS)
    assert np.array_equal(sf.Image()(data), PIXELS)


def test_channels_and_types_are_converted():
    grey = imagecodecs.png_encode(np.array([[0, 65535, 258]], np.uint16))
    assert sf.Image()(grey).tolist() == [[[0], [65535], [258]]]
    assert sf.Image((1, 3, 4), "uint8")(grey)[0, 2].tolist() == [1, 1, 1, 255]
    assert sf.Image(dtype="float32")(grey)[0, :2, 0].tolist() == [0, 1]
    assert sf.Image((None, None, 1))(png(200)).tolist() == [[[200]] * 3] * 2
    assert sf.Image((16, 24, 1))(JPEG).shape == (16, 24, 1)


@pytest.mark.parametrize("through_map", [False, True])
def test_a_batch_is_one_array_where_its_images_are_of_one_size(through_map):
    rows = sf.from_slices(
        {"image": [png(1), png(2), png(3, 1, 1), png(4, 1, 1), png(5), png(6, 4, 1)]}
    )
    rows = rows.map(dict) if through_map else rows
    decoded = rows.transform(image=sf.Image())
    assert [row["image"].shape[:2] for row in decoded][3:] == [(1, 1), (2, 3), (4, 1)]
    assert [type(b["image"]) for b in decoded.batch(2)] == [np.ndarray, np.ndarray, sf.Ragged]
    varying = rows.transform(image=sf.Image((None, None, 3))).padded_batch(2)
    assert [b["image"].lengths.tolist() for b in varying] == [[2, 2], [1, 1], [2, 4]]


def test_each_step_is_decoded_before_or_after_batching():
    rows, image = sf.from_slices({"frames": [[png(1), png(2)], [], [png(3)]]}), sf.Image()
    for batches in (
        rows.transform(frames=image).padded_batch(3),
        rows.padded_batch(3).transform(frames=image),
    ):
        assert batches[0]["frames"].values[:, :, 0, 0, 0].tolist() == [[1, 2], [0, 0], [3, 0]]


def forged_png(height, width):
    data = bytearray(png(0))
    data[16:24] = struct.pack(">II", width, height)
    return bytes(data)


@pytest.mark.parametrize(
    "data, error, message",
    [
        (b"", sf.DataError, "is empty"),
        (b"<html>", sf.DataError, "not a PNG, JPEG"),
        (JPEG[:30], sf.DataError, "header is cut short"),
        (JPEG[:-40], sf.DataError, "JPEG image is cut short"),
        (png(0)[:-25], sf.DataError, "PNG image is damaged"),
        (forged_png(50_000, 50_000), sf.LimitError, "seqfeed.limits.image_pixels"),
        (forged_png(0, 5), sf.DataError, "cannot be decoded"),
    ],
)
def test_a_bad_image_names_its_record_and_step(tmp_path, data, error, message):
    sf.write(tmp_path / "a", [{"frames": [png(1)]}, {"frames": [png(1), png(2), data]}])
    rows = iter(sf.read(tmp_path / "a").transform(frames=sf.Image()))
    assert next(rows)["frames"].shape == (1, 2, 3, 3)
    with pytest.raises(error, match=f"a, record 1 .*'frames', step 2: .*{message}"):
        next(rows)


def test_another_size_than_the_declared_one_is_an_error():
    with pytest.raises(sf.SchemaError, match=r"shape \(3, 2, 3\), but is 2 by 3"):
        sf.Image((3, 2, 3))(png(0))


@pytest.mark.parametrize(
    "decoder, data",
    [
        (sf.Image(), png(0)),
        (sf.Raw("uint8", compression="zlib"), zlib.compress(bytes(18))),
        (sf.Audio("int16"), sound([0] * 9)),
    ],
)
def test_the_limit_on_decoded_bytes_is_for_each_row(monkeypatch, decoder, data):
    monkeypatch.setattr(sf.limits, "decoded_bytes", 40)
    assert len(decoder([[data, data]] * 3)) == 3
    with pytest.raises(sf.LimitError, match=r"record 1, step 2: .*decoded_bytes = 40"):
        decoder([[data], [data] * 4])


@pytest.mark.parametrize("format", ["WAV", "FLAC"])
def test_sound_comes_as_floats_or_as_its_own_integers(format):
    mono, stereo = sound([0, 16384, -32768], format=format), sound([[2, 4], [0, -2]], format=format)
    assert sf.Audio()(mono).tolist() == [0, 0.5, -1]
    assert sf.Audio("int64")(stereo).tolist() == [[2, 4], [0, -2]]
    rows = sf.from_slices({"sound": [mono, stereo]})
    assert [row["sound"].shape for row in rows.transform(sound=sf.Audio())] == [(3,), (2, 2)]
    mixed = rows.transform(sound=sf.Audio("int16", channels=1)).padded_batch(2)[0]["sound"]
    assert mixed.values.tolist() == [[0, 16384, -32768], [3, -1, 0]]


@pytest.mark.parametrize(
    "data, message",
    [
        (b"noise", "not a WAV"),
        (sound([1] * 100)[:-2], "cut short"),
        (sound(np.arange(9000) * 999, format="OGG")[:-9], "cut short"),
        (sound([1], rate=16000), "should be 8000, but is 16000"),
        (sound([1], subtype="PCM_24"), "24 bits"),
    ],
)
def test_bad_sound_names_its_record(data, message):
    rows = sf.from_slices({"sound": [sound([1]), data]})
    with pytest.raises(sf.DataError, match=f"record 1: 'sound': .*{message}"):
        list(rows.transform(sound=sf.Audio("int16", sample_rate=8000)))


@pytest.mark.parametrize("format", ["OGG", "MP3"])
def test_lossy_sound_is_close_to_the_original(format):
    wave = np.sin(np.arange(9000) / 9) / 2
    assert np.abs(sf.Audio()(sound(wave * 32768, 16000, format)) - wave).mean() < 0.02


def test_tensorflows_names_use_the_same_decoders():
    files = tf.data.Dataset.from_tensor_slices([png(3), JPEG])
    for decode in tf.io.decode_png, tf.io.decode_jpeg, tf.io.decode_image, tf.image.decode_image:
        images = files.map(lambda data, decode=decode: decode(data, channels=3))
        assert images.element_spec == tf.TensorSpec([None, None, 3], tf.uint8)
        assert np.array_equal(list(images)[1], sf.Image()(JPEG))
    clips = tf.data.Dataset.from_tensors(sound([16384])).map(lambda x: tf.audio.decode_wav(x, 2, 2))
    samples, rate = clips.get_single_element()
    assert (samples.numpy().tolist(), int(rate)) == ([[0.5, 0.5], [0, 0]], 8000)
    with pytest.raises(tf.errors.InvalidArgumentError, match="not a PNG"):
        tf.io.decode_png(b"text")
