import json

import pytest
import tfds_folders as make

import seqfeed.tf as tf
import seqfeed.tfds as tfds


def first(name, root, **options):
    return int(next(iter(tfds.load(name, data_dir=root, split="train", **options)))["x"])


def test_configs_and_versions_are_found_under_a_data_dir(tmp_path, monkeypatch):
    for number, place in enumerate(["a/1.2.0", "a/1.10.0", "a/2.0.0", "b/1.0.0"]):
        make.numbers(tmp_path / "set" / place, number, train=[1])
    (tmp_path / "set/a/3.0.0").mkdir()  # Begun, and not finished.
    assert [first(f"set/a{v}", tmp_path) for v in ("", ":1.2.0", ":1.*.*")] == [2, 0, 1]
    assert first("set", tmp_path, builder_kwargs={"config": "b"}) == 3
    with pytest.raises(FileNotFoundError, match=r"There are \['a', 'b'\]"):
        first("set", tmp_path)
    (tmp_path / "set/.config").mkdir()
    (tmp_path / "set/.config/metadata.json").write_text(json.dumps({"default_config_name": "b"}))
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    assert first("set", None) == 3


@pytest.mark.parametrize("name", ["mnist", "set:2.0.0", "set/other"])
def test_what_is_not_prepared_says_how_to_prepare_it(tmp_path, name):
    make.numbers(tmp_path / "set/1.0.0", train=[1])
    with pytest.raises(FileNotFoundError, match=f"'{name}' is not a prepared.*tfds build"):
        tfds.load(name, data_dir=tmp_path)


def test_splits_come_in_the_structure_that_was_asked_for(tmp_path):
    make.numbers(tmp_path / "set/1.0.0", train=[3, 2], test=[2])
    everything, info = tfds.load("set", data_dir=tmp_path, with_info=True)
    assert {name: len(each) for name, each in everything.items()} == {"train": 5, "test": 2}
    assert (info.splits["train"].num_examples, info.splits["train[:40%]"].num_examples) == (5, 2)
    few, test = tfds.load(
        "set", data_dir=tmp_path, split=["train[:1]", tfds.Split.TEST], batch_size=-1
    )
    assert (tfds.as_numpy(few)["x"].tolist(), test["x"].dtype) == ([0], tf.int32)
    config = tfds.ReadConfig(shuffle_seed=1)
    mixed = tfds.load(
        "set", data_dir=tmp_path, split="train", shuffle_files=True, read_config=config
    )
    assert sorted(order := [int(row["x"]) for row in mixed]) == [0, 1, 2, 3, 4] != order


def test_the_steps_of_an_episode_are_a_dataset(tmp_path):
    make.episodes(tmp_path / "set/1.0.0")
    episodes = tfds.load("set", data_dir=tmp_path, split="train")
    steps = episodes.flat_map(lambda episode: episode["steps"].skip(2))
    assert steps.element_spec["seen"]["image"] == tf.TensorSpec([2, 3, 3], tf.uint8)
    assert [int(step["seen"]["image"][0, 0, 0]) for step in steps] == [2, 12, 13, 14, 32, 33]


def test_decoders_skip_and_choose_features(tmp_path):
    make.episodes(tmp_path / "set/1.0.0", broken=[0])
    skipping = {"steps": {"seen": {"image": tfds.decode.SkipDecoding()}}}
    decoders = tfds.decode.PartialDecoding({"steps": {"seen"}}, skipping)
    episodes = tfds.as_numpy(tfds.load("set", data_dir=tmp_path, split="train", decoders=decoders))
    assert next(iter(next(iter(episodes))["steps"])) == {"seen": {"image": b"broken"}}


def test_even_splits_share_out_each_piece(tmp_path):
    make.numbers(tmp_path / "set/1.0.0", train=[6, 5])
    builder = tfds.builder("set", data_dir=tmp_path)

    def xs(split):
        return [int(row["x"]) for row in builder.as_dataset(split)]

    parts = tfds.even_splits("train", 3)
    assert list(map(xs, parts)) == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10]]
    assert list(map(len, builder.as_dataset(parts))) == [4, 4, 3]
    assert builder.info.splits[parts[2]].num_examples == 3
    assert xs(tfds.even_splits("train", 3, drop_remainder=True)[2]) == [6, 7, 8]
    assert list(map(xs, tfds.even_splits("train[:3]+train[9:]", 2))) == [[0, 1, 9], [2, 10]]
    assert list(map(xs, tfds.even_splits(parts[2], 4))) == [[8], [9], [10], []]
    assert xs("train[:1]" + parts[2] + "train[1:2]") == [0, 8, 9, 10, 1]
    with pytest.raises(ValueError, match="at least 1"):
        tfds.even_splits("train", 0)


def test_a_missing_name_says_what_is_covered():
    assert tfds.disable_progress_bar() is tfds.enable_progress_bar() is None
    with pytest.raises(AttributeError, match=r"does not have tfds\.features\..*docs/tfds\.md"):
        _ = tfds.features
    with pytest.raises(AttributeError, match=r"does not have tfds\.decode\.make_decoder"):
        _ = tfds.decode.make_decoder
