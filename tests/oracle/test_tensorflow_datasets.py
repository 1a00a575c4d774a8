"""Folders that tensorflow-datasets builds here, offline, read as it reads them."""

import io

import numpy as np
import pytest

import seqfeed as sf
import seqfeed.tf
import seqfeed.tfds

pytestmark = pytest.mark.slow

SPLITS = ["train", "train[2:-1]+test", "train[:45%]", "train[1shard]", "all"]


@pytest.fixture(scope="module")
def tfds():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NO_GCE_CHECK", "true")
        import tensorflow_datasets
        from tensorflow_datasets.core.utils import gcs_utils

        patch.setattr(gcs_utils, "_is_gcs_disabled", True)
        yield tensorflow_datasets


def features(f):
    raw = {"encoding": "zlib"}
    step = {
        "image": f.Image(shape=(4, 5, 3)),
        "depth": f.Image(shape=(4, 5, 1), dtype=np.float32),
        "packed": f.Tensor(shape=(2,), dtype=np.float64, **raw),
        "open": f.Tensor(shape=(None, None), dtype=np.int16, **raw),
        "done": np.bool_,
    }
    return f.FeaturesDict(
        {
            "types": {name: np.dtype(name).type for name in DTYPES},
            "steps": f.Dataset({name: step[name] for name in step if name != "open"}),
            "grids": f.Sequence(step["open"]),
            "words": f.Sequence(f.Sequence(f.Text())),
            "cubes": f.Sequence(f.Sequence(f.Sequence(f.Tensor(shape=(2,), dtype=np.uint8)))),
            "albums": f.Sequence(f.Sequence(step["image"])),
            "objects": f.Sequence(
                {"box": f.BBoxFeature(), "label": f.ClassLabel(names=["a", "b"])}
            ),
            "three": f.Sequence(np.int32, length=3),
            "columns": f.Tensor(shape=(2, None, 3), dtype=np.float32),
            "photo": f.Image(),
            "video": f.Video(shape=(None, None, None, 3)),
            "sound": f.Audio(shape=(None, 2), dtype=np.int16),
            "any": f.TranslationVariableLanguages(languages=["de", "en"]),
            "maybe": f.Scalar(np.float64, optional=True),
            "a/b": f.ClassLabel(names=["x", "y"]),
        }
    )


DTYPES = ["bool", "float16", "float32", "float64"]
DTYPES += [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]


def example(f, i):
    rng = np.random.default_rng(i)

    def pixels(*shape):
        return rng.integers(0, 256, (*shape, 3), np.uint8)

    def step():
        depth = rng.random((4, 5, 1), np.float32)
        return {"image": pixels(4, 5), "depth": depth, "packed": rng.random(2), "done": i > 2}

    most = {name: np.iinfo(name).max - i if "int" in name else i / 3 for name in DTYPES}
    return {
        "types": {name: np.dtype(name).type(value) for name, value in most.items()},
        "steps": [step() for _ in range(i % 3)],
        "grids": [rng.integers(-9, 9, (i + 1, 2), np.int16) for _ in range(2)],
        "words": [["é"] * n for n in range(i % 4)],
        "cubes": [[[[i, n]] * n for n in range(m)] for m in range(i % 4)],
        "albums": [[pixels(4, 5)] * n for n in range(1, i % 3 + 2)],
        "objects": [{"box": f.BBox(0.0, 0.25, 0.5, 1.0), "label": "b"}] * (i % 2),
        "three": [i, 2, 3],
        "columns": rng.random((2, i % 3, 3), np.float32),
        "photo": pixels(i + 1, 3),
        "video": list(pixels(2, 3, i + 1)),
        "sound": rng.integers(-99, 99, (i + 1, 2), np.int16),
        "any": {"en": ["one", "two"][: 1 + i % 2], "de": "eins"},
        "maybe": None if i % 2 else 0.5,
        "a/b": i % 2,
    }


@pytest.fixture(scope="module")
def built(tfds, tmp_path_factory):
    class Everything(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("1.2.0")
        BUILDER_CONFIGS = (tfds.core.BuilderConfig(name="one"), tfds.core.BuilderConfig(name="two"))
        pkg_dir_path = tfds.core.Path(tmp_path_factory.mktemp("package"))

        def _info(self):
            keys = ({"in": "three", "also": ("words", "types")}, "a/b")
            return tfds.core.DatasetInfo(
                builder=self, features=features(tfds.features), supervised_keys=keys
            )

        def _split_generators(self, downloads):
            return {"train": self._generate_examples(0, 7), "test": self._generate_examples(7, 9)}

        def _generate_examples(self, start, stop):
            return ((i, example(tfds.features, i)) for i in range(start, stop))

    made = {}
    for kind in "tfrecord", "array_record":
        root = tmp_path_factory.mktemp(kind)
        builder = Everything(data_dir=root, file_format=kind)
        config = tfds.download.DownloadConfig(try_download_gcs=False, num_shards=2)
        builder.download_and_prepare(download_config=config)
        made[kind] = root, builder
    return made


def plain(value):
    """Return nested lists and dicts, with a dtype beside all numbers."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(map(plain, value))
    if hasattr(value, "element_spec"):
        steps = list(map(plain, value))
        return {key: [step[key] for step in steps] for key in value.element_spec}
    if hasattr(value, "to_list"):
        flat = value.flat_values
        return plain(flat)[0], value.to_list()
    array = np.asarray(value.numpy() if hasattr(value, "numpy") else value)
    if array.dtype.kind in "SO":
        return "bytes", array.tolist()
    return array.dtype.name, array.tolist()


def in_file_order(tfds, builder, split, **options):
    config = tfds.ReadConfig(interleave_cycle_length=1)
    return builder.as_dataset(split, read_config=config, **options)


@pytest.mark.parametrize("kind", ["tfrecord", "array_record"])
def test_every_kind_of_feature_is_read_as_tfds_reads_it(tfds, built, kind):
    expected = list(map(plain, in_file_order(tfds, built["tfrecord"][1], "train")))
    root = built[kind][0]
    loaded = seqfeed.tfds.load("everything", data_dir=root, split="train")
    native = list(sf.read_tfds(root / "everything"))
    for row in native:
        row["steps"] = seqfeed.tf.data.Dataset.from_tensor_slices(row["steps"])
    for rows in loaded, native:
        for row, wanted in zip(rows, expected, strict=True):
            for name in wanted:
                assert plain(row[name]) == wanted[name], name


def test_slices_supervised_keys_and_labels_agree(tfds, built):
    root, builder = built["tfrecord"]
    few = tfds.decode.PartialDecoding({"three"})
    for split in SPLITS:
        expected = [
            row["three"][0].numpy() for row in in_file_order(tfds, builder, split, decoders=few)
        ]
        assert [row["three"][0] for row in sf.read_tfds(root / "everything", split)] == expected
    pairs, info = seqfeed.tfds.load(
        "everything/one:1.*.*", data_dir=root, split="test", as_supervised=True, with_info=True
    )
    assert list(map(plain, pairs)) == list(
        map(plain, in_file_order(tfds, builder, "test", as_supervised=True))
    )
    assert list(info.features["a/b"].names) == builder.info.features["a/b"].names
    assert list(info.features["objects"]["label"].names) == ["a", "b"]


@pytest.mark.parametrize(
    "kind, mode",
    [("PNG", mode) for mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")]
    + [("JPEG", mode) for mode in ("L", "RGB", "CMYK")]
    + [("BMP", "RGB"), ("GIF", "P")],
)
def test_images_are_decoded_as_tensorflow_decodes_them(kind, mode):
    import tensorflow
    from PIL import Image

    stream, pixels = io.BytesIO(), np.random.default_rng(0).integers(0, 256, (9, 20, 4), np.uint8)
    source = Image.fromarray(pixels if "A" in mode else pixels[..., :3])
    source = Image.fromarray(pixels.view(np.uint16)[..., 0]) if mode == "I;16" else source
    source.convert(mode).save(stream, kind)
    name, options = "decode_image", {"expand_animations": False}
    if kind == "JPEG":
        name, options = "decode_jpeg", {"dct_method": "INTEGER_ACCURATE"}
    for channels in {"PNG": (0, 1, 3, 4), "JPEG": (0, 3) if mode == "CMYK" else (0, 1, 3)}.get(
        kind, (0,)
    ):
        if (mode, channels) == ("1", 4):
            continue  # TensorFlow makes that alpha 1 rather than 255.
        ours, theirs = (
            getattr(tf.io, name)(stream.getvalue(), channels=channels, **options).numpy()
            for tf in (seqfeed.tf, tensorflow)
        )
        assert ours.shape == theirs.shape
        assert np.abs(ours.astype(int) - theirs).max() <= (channels == 1), channels
