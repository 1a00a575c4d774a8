import io
import json
import pickle
import zlib

import fsspec
import numpy as np
import pytest
import soundfile
import tfds_folders as make
from array_record.python.array_record_module import ArrayRecordWriter

import seqfeed as sf


def xs(dataset):
    return [int(row["x"]) for row in dataset]


def as_array_record(folder):
    for path in list(folder.glob("*.tfrecord*")):
        writer = ArrayRecordWriter(str(path).replace(".tfrecord", ".array_record"), "group_size:1")
        for record in sf.read_records(path):
            writer.write(record)
        writer.close()
        path.unlink()
    edit_info(folder, lambda info: info.update(fileFormat="array_record"))
    return folder


def edit_info(folder, change):
    info = json.loads((folder / "dataset_info.json").read_text())
    change(info)
    (folder / "dataset_info.json").write_text(json.dumps(info))


@pytest.fixture(params=["tfrecord", "array_record"])
def folder(request, tmp_path):
    made = make.numbers(tmp_path / "set/1.0.0", train=[4, 0, 3, 3], test=[2])
    return as_array_record(made) if request.param == "array_record" else made


@pytest.fixture(params=["tfrecord", "array_record"])
def filled(request, tmp_path):
    """Like `folder`, without the empty shard, which only the metadata tells from a cut one."""
    made = make.numbers(tmp_path, train=[5, 5], test=[2])
    return as_array_record(made) if request.param == "array_record" else made


def test_slices_and_sums_count_in_file_order(folder):
    for split, expected in {
        "train": range(10),
        "train[3:8]": range(3, 8),
        "train[4:7]": range(4, 7),
        "train[-3:] + test[:1]": [7, 8, 9, 10],
        "train[:25%]": [0, 1],
        "train[25%:-15%]": range(2, 8),
        "train[2shard]": [4, 5, 6],
        "train[-1shard]": [7, 8, 9],
        "train[:2shard]": range(4),
        "train[5:5]": [],
        "train[10:]": [],
        "train[:0]+test": [10, 11],
        "all": range(12),
    }.items():
        dataset, expected = sf.read_tfds(folder, split), list(expected)
        assert (len(dataset), xs(dataset)) == (len(expected), expected), split
        assert xs(dataset[i] for i in range(len(expected))) == expected
        assert sorted(xs(dataset.shuffle(seed=0))) == expected
        assert sorted(xs(dataset.shuffle(2, seed=0, chunks=True))) == expected


@pytest.mark.parametrize(
    "split, message",
    [
        ("dev", r"no split 'dev'.*'train', 'test'"),
        ("train[:11]", "beyond the 10 records"),
        ("train[:101%]", "beyond the 100 percent"),
        ("train[4shard]", "beyond the 4 shards"),
        ("train[3]", "is not a split"),
        ("train[1.5:]", "is not a split"),
        ("train+", "is not a split"),
    ],
)
def test_a_wrong_split_is_refused(tmp_path, split, message):
    with pytest.raises(ValueError, match=message):
        sf.read_tfds(make.numbers(tmp_path, train=[4, 0, 3, 3], test=[2]), split)


@pytest.mark.parametrize("split", ["train", "train[1:9]+test"])
def test_positions_ranks_and_parts_lose_and_repeat_nothing(folder, split):
    dataset = sf.read_tfds(folder, split)
    for recipe in dataset, dataset.shuffle(seed=1, reshuffle=False):
        whole = xs(recipe)
        for consumed in range(11):
            before, after = iter(recipe), iter(pickle.loads(pickle.dumps(recipe)))
            head = [next(before) for _ in range(consumed)]
            after.load_state_dict(json.loads(json.dumps(before.state_dict())))
            assert xs([*head, *after]) == whole
        shares = [recipe.batch(2).distribute(rank, 2) for rank in range(2)]
        assert sorted(x for share in shares for b in share for x in b["x"]) == sorted(whole)
    for key in None, "x":
        first, second = dataset.split([0.5, 0.5], key=key)
        assert sorted(xs(first) + xs(second)) == sorted(whole)


@pytest.mark.parametrize(
    "lengths, shard", [([4, 0, 2, 4], 2), ([4, 0, 4, 2], 2), ([4, 0, 3, 2], 3), ([4, 0, 3, 4], 3)]
)
def test_shards_that_contradict_the_metadata_are_an_error(folder, lengths, shard):
    edit_info(folder, lambda info: info["splits"][0].update(shardLengths=lengths))
    dataset = sf.read_tfds(folder)
    assert len(dataset) == sum(lengths)
    for recipe in dataset, dataset.shuffle(seed=0).batch(3):
        with pytest.raises(sf.DamageError, match=rf"0000{shard}-of.*has {lengths[shard]} records"):
            list(recipe)


def test_a_missing_shard_matters_only_where_it_is_read(folder):
    next(folder.glob("*train*00003-of-*")).unlink()
    assert xs(sf.read_tfds(folder, "train[:7]")) == list(range(7))
    with pytest.raises(FileNotFoundError, match=r"lists this shard.*00003-of"):
        sf.read_tfds(folder)


def test_a_folder_is_read_by_url(folder):
    url = f"memory://{folder.parents[1].name}/set"
    fsspec.filesystem("memory").put(str(folder), f"{url}/1.0.0", recursive=True)
    assert xs(sf.read_tfds(url, "train[2:]")) == list(range(2, 10))
    assert sorted(xs(sf.read_tfds(url).shuffle(seed=0))) == list(range(10))
    assert xs(sf.read(f"{url}/1.0.0/*-test.*")) == [10, 11]


def test_read_never_joins_splits_unasked(filled):
    folder = filled
    for files in folder, folder / "set-*":
        with pytest.raises(sf.DataError, match=r"\['test', 'train'\].*read_tfds"):
            sf.read(files)
    assert xs(sf.read([folder / "*-test.*", folder / "*-train.*"])) == [10, 11, *range(10)]


def test_convert_takes_one_split_at_a_time(filled):
    with pytest.raises(sf.DataError, match="read_tfds"):
        sf.convert(filled, filled / "out/all.jsonl")
    assert b"".join(sf.json_lines(filled / "*-test.*")) == b'{"x":10}\n{"x":11}\n'


def test_read_above_the_version_names_read_tfds(folder):
    with pytest.raises(FileNotFoundError, match="read_tfds"):
        sf.read(folder.parent)


def test_sound_files_are_decoded_before_they_are_cut(tmp_path):
    soundfile.write(stream := io.BytesIO(), np.arange(5, dtype="int16"), 8000, format="FLAC")
    about = {"dtype": "int64", "shape": make.shape(None), "lazyDecode": True}
    features = make.dictionary(sound=make.node("Audio", "audio", about))
    make.prepare(tmp_path, features, train=[[{"sound": stream.getvalue()}]])
    (row,) = sf.read_tfds(tmp_path).slice_steps(3)
    assert (row["sound"].dtype, row["sound"].tolist()) == ("int64", [3, 4])


def test_splits_are_told_apart_under_any_template(tmp_path):
    make.numbers(tmp_path, train=[2], test=[1])
    for split in "train", "test":
        next(tmp_path.glob(f"*-{split}.*")).rename(tmp_path / f"{split}_00000.rec")
    template = {"filepathTemplate": "{SPLIT}_{SHARD_INDEX}.rec"}
    edit_info(tmp_path, lambda info: [split.update(template) for split in info["splits"]])
    assert xs(sf.read_tfds(tmp_path, "test")) == [2]
    with pytest.raises(sf.DataError, match="read_tfds"):
        sf.read(tmp_path)


def test_read_keeps_the_steps_of_vectors_and_the_stored_names(tmp_path):
    row = next(iter(sf.read(make.episodes(tmp_path))))
    assert row["steps/action"].tolist() == [[0, 0], [1, -1], [2, -2]]


def test_describe_shows_splits_and_features(filled):
    shown = " ".join(repr(sf.describe(filled)).split())
    assert "train has 10 records in 2 shards; test has 2 records in 1 shard" in shown
    assert "x is tensor int32 []" in shown


def test_describe_takes_the_folder_above_a_version(tmp_path):
    make.numbers(tmp_path / "set/1.0.0", train=[1])
    newest = make.numbers(tmp_path / "set/1.1.0", train=[3, 2], test=[1])
    found = sf.describe(tmp_path / "set")
    assert (found.records, found.notes) == (5, sf.describe(newest).notes)
    with pytest.raises(FileNotFoundError) as error:
        sf.describe(tmp_path / "absent")
    assert "TFDS" not in str(error.value)


def test_a_cut_array_record_file_is_damage(tmp_path):
    path = next(as_array_record(make.numbers(tmp_path, train=[3])).glob("*.array_record*"))
    path = path.rename(tmp_path / "unnamed")
    assert xs(sf.read(path)) == [0, 1, 2]
    path.write_bytes(path.read_bytes()[:70_000])
    with pytest.raises(sf.DamageError, match="unnamed: the ArrayRecord file is cut"):
        list(sf.read(path))


def test_an_unknown_kind_is_named_unless_it_is_left_out(tmp_path):
    features = make.dictionary(
        x=make.tensor("int64"), mesh=make.node("TriangleMesh", "jsonFeature", {"json": "{}"})
    )
    keys = {"supervisedKeys": {"input": "x", "output": "x"}}
    make.prepare(tmp_path, features, info=keys, train=[[{"x": 1, "mesh/faces": [1, 2]}]])
    with pytest.raises(sf.SchemaError, match="'mesh' is of the kind 'TriangleMesh'"):
        list(sf.read_tfds(tmp_path))
    assert list(sf.read_tfds(tmp_path, features=["x"])) == [{"x": 1}]
    assert list(sf.read_tfds(tmp_path).shuffle(seed=0).select("x")) == [{"x": 1}]
    assert list(sf.read_tfds(tmp_path, as_supervised=True)) == [(1, 1)]


def test_only_chosen_features_are_decoded(tmp_path):
    make.episodes(tmp_path, broken=[13])
    with pytest.raises(sf.DataError, match=r"00000-of-00002, record 1 .*'image', step 3: this is"):
        list(sf.read_tfds(tmp_path))
    assert [row["id"] for row in sf.read_tfds(tmp_path).select("id")] == [0, 1, 2, 3]
    rows = list(sf.read_tfds(tmp_path, features=["id", "steps/t"]))
    assert rows[2] == {"id": 2, "steps": {"t": [20]}}
    assert sf.read_tfds(tmp_path, decode=False)[1]["steps"]["seen"]["image"][3] == b"broken"
    with pytest.raises(sf.SchemaError, match="Did you mean 'steps/action'"):
        sf.read_tfds(tmp_path, features=["steps/actoin"])


def test_the_older_features_file_is_read(tmp_path):
    def old(name, content, **more):
        return {"type": f"tensorflow_datasets.core.features.{name}", "content": content, **more}

    vector = old("Tensor", {"shape": [2], "dtype": "int16"})
    proto = json.dumps({"numClasses": "2"})
    features = {
        "steps": old("Sequence", {"feature": vector, "length": None}),
        "label": old("ClassLabel", proto, proto_cls="tensorflow_datasets.ClassLabel"),
        "text": old("Translation", {"languages": ["en", "pt"]}),
        "photo": old(
            "Image", {"shape": [None, None, 3], "dtype": "uint8", "encoding_format": None}
        ),
    }
    row = {"steps": [1, 2, 3, 4], "label": 1, "text": {"en": "a", "pt": "b"}, "photo": make.png(7)}
    make.prepare(tmp_path, old("FeaturesDict", features), train=[[row]])
    (found,) = sf.read_tfds(tmp_path)
    assert (found["steps"].dtype, found["steps"].tolist()) == ("int16", [[1, 2], [3, 4]])
    assert (found["label"], found["text"]) == (1, {"en": b"a", "pt": b"b"})
    assert found["photo"].shape == (2, 3, 3)


@pytest.mark.parametrize(
    "feature, good, bad, message",
    [
        (make.tensor("int32", 2, None), [1, 2], [1, 2, 3], "do not fill the shape"),
        (
            make.sequence(make.sequence(make.tensor("int64"))),
            {"ragged_flat_values": [1], "ragged_row_lengths_0": [0, 1]},
            {"ragged_flat_values": [1], "ragged_row_lengths_0": [2, -1]},
            "do not add up",
        ),
        (
            make.tensor("uint8", None, None, encoding="zlib"),
            {"shape": [1, 2], "value": zlib.compress(b"ab")},
            {"shape": [2**62, 4], "value": zlib.compress(b"")},
            "0 values do not make",
        ),
    ],
)
def test_values_that_contradict_their_sizes_name_the_record(tmp_path, feature, good, bad, message):
    make.prepare(tmp_path, make.dictionary(x=feature), train=[[{"x": good}, {"x": bad}]])
    rows = iter(sf.read_tfds(tmp_path))
    next(rows)
    with pytest.raises(sf.SchemaError, match=f"record 1 .*{message}"):
        next(rows)


@pytest.mark.parametrize("name", ["dataset_info.json", "features.json"])
@pytest.mark.parametrize("text", ["{", "[1]", '{"featuresDict": 3}', "[" * 100_000], ids=len)
def test_broken_metadata_is_named(tmp_path, name, text):
    (make.numbers(tmp_path, train=[1]) / name).write_text(text)
    with pytest.raises(sf.DataError, match=f"{name}: this is not as TFDS writes it"):
        sf.read_tfds(tmp_path)


def test_a_copy_keeps_nested_names_and_steps(tmp_path):
    sf.write(tmp_path / "copy", sf.read_tfds(make.episodes(tmp_path / "set"), decode=False))
    steps = {"action": sf.Seq("float32", 2), "seen": {"image": sf.Seq("bytes")}}
    copy = sf.read(tmp_path / "copy", {"id": sf.Fixed("int64"), "steps": steps})
    assert copy.schema["steps"] == steps
    batch = next(iter(copy.transform(image=sf.Image()).padded_batch(2)))
    assert batch["steps"]["action"].values[1, 4].tolist() == [14, -14]
    assert np.array_equal(batch["steps"]["seen"]["image"].values[0, :, 0, 0, 0], [0, 1, 2, 0, 0])
    assert next(iter(sf.read(tmp_path / "copy")))["steps/action"].shape == (3, 2)


def test_nested_rows_and_columns_are_written_under_joined_keys(tmp_path):
    sf.write(tmp_path / "rows", [{"a": {"b": 1, "c": {"d": [2, 3]}}}, {"a": {"b": 4}}])
    sf.write(tmp_path / "columns", {"a": {"b": [1, 4], "c": {"d": [[2, 3], None]}}})
    assert (tmp_path / "rows").read_bytes() == (tmp_path / "columns").read_bytes()
    assert list(sf.read(tmp_path / "rows").schema) == ["a/b", "a/c/d"]
    for data in [{"a/b": 1, "a": {"b": 2}}], {"a/b": [1], "a": {"b": [2]}}:
        with pytest.raises(sf.SchemaError, match="'a/b' is there twice"):
            sf.write(tmp_path / "twice", data)
