"""Folders that TFDS wrote give what TFDS reads from them."""

import hashlib
import json

import numpy as np
import pytest

import seqfeed as sf
import seqfeed.tf as tf
import seqfeed.tfds as tfds
from seqfeed.arrays import nest

FOLDERS = [f"tfrecord/{name}" for name in ("media", "optional", "pt_to_en", "robot", "tensors")]
FOLDERS += ["array_record/pt_to_en", "array_record/robot"]
LOSSY = ("jpeg", "wrist")  # TensorFlow's default JPEG pixels are a little less exact.


def assert_as_expected(found, expected, name=""):
    if "dataset" in expected:
        if isinstance(found, dict):
            found = nest.zip_leaves(found, len(expected["dataset"]))
        for step, wanted in zip(found, expected["dataset"], strict=True):
            assert_as_expected(step, wanted)
    elif "dtype" not in expected:
        assert found.keys() == expected.keys()
        for key in expected:
            assert_as_expected(found[key], expected[key], key)
    elif expected["dtype"] == "string":
        texts = np.vectorize(bytes.decode, [object])(np.asarray(found, object))
        assert texts.tolist() == expected["values"]
    else:
        assert isinstance(found, np.ndarray | np.generic)
        assert (found.dtype.name, list(found.shape)) == (expected["dtype"], expected["shape"])
        if "values" in expected:
            assert found.tolist() == expected["values"]
        elif name not in LOSSY:
            assert hashlib.sha256(found.tobytes()).hexdigest() == expected["sha256"]


@pytest.mark.parametrize("folder", FOLDERS)
@pytest.mark.parametrize("door", ["read_tfds", "load"])
def test_every_element_is_what_tfds_reads(shared_data, folder, door):
    root, name = (shared_data / "tfds" / folder).parent, folder.split("/")[1]
    expected = json.loads((shared_data / "tfds" / f"{name}.expected.json").read_text())
    for split, rows in expected["as_dataset_in_file_order"].items():
        if door == "load":
            dataset = tfds.as_numpy(tfds.load(name, data_dir=root, split=split))
        else:
            dataset = sf.read_tfds(root / name, split)
        assert len(dataset) == len(rows)
        for found, wanted in zip(dataset, rows, strict=True):
            assert_as_expected(found, wanted)


@pytest.mark.parametrize("folder", FOLDERS)
def test_every_folder_can_be_batched_copied_and_described(shared_data, folder, tmp_path):
    path = shared_data / "tfds" / folder / "1.0.0"
    dataset = sf.read_tfds(path)
    assert len(list(dataset.shuffle(seed=0).padded_batch(2))) == (len(dataset) + 1) // 2
    cached = dataset.cache(tmp_path / "cache")
    for ours, theirs in zip(nest.leaves(cached[0]), nest.leaves(dataset[0]), strict=True):
        assert type(ours) is type(theirs) and np.array_equal(ours, theirs)
    found = sf.describe(path)
    assert found.records == len(dataset)
    assert f"train has {len(dataset)} records" in found.notes[1]
    assert len(list(sf.read(path / "*-train.*"))) == len(dataset)


def test_labels_have_their_names(shared_data):
    info = sf.tfds_info(shared_data / "tfds/tfrecord/robot")
    phase = info.features["steps"]["phase"]
    names = (shared_data / "tfds/tfrecord/robot/1.0.0/steps-phase.labels.txt").read_text().split()
    assert (list(phase.names), phase.num_classes) == (names, 3)
    assert (phase.int2str(1), phase.str2int(names[2])) == (names[1], 2)


def test_supervised_pairs_are_in_the_declared_order(shared_data):
    pairs = tfds.load("pt_to_en", data_dir=shared_data / "tfds/tfrecord", as_supervised=True)
    assert pairs["validation"].element_spec == (tf.TensorSpec([], tf.string),) * 2
    pt, en = next(iter(pairs["train"]))
    assert pt.numpy().startswith(b"Uma") and en.numpy().startswith(b"A fallen")
