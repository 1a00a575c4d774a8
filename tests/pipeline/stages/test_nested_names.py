"""Every stage names a nested column alike: by its key, or by its path as a string or a tuple."""

import pytest
import tfds_folders as make

import seqfeed as sf
from seqfeed.arrays import nest

STAGES = {
    "windows": lambda d, n: d.windows(2, columns=[n]),
    "shuffled windows": lambda d, n: d.windows(2, columns=[n]).shuffle(seed=0),
    "slice_steps": lambda d, n: d.slice_steps(1, columns=[n]),
    "crop": lambda d, n: d.crop(2, columns=[n], seed=0),
    "filter_steps": lambda d, n: d.filter_steps(lambda c: c["steps"]["t"] > 1, columns=[n]),
    "select": lambda d, n: d.select(n, "id"),
    "negatives": lambda d, n: d.sample_negatives("no", like=n, exclude=[n], size=99, seed=0),
    "join": lambda d, n: d.join({"k": [1], "v": [7]}, n, key="k", default=0),
    "padded_batch": lambda d, n: d.padded_batch(2, max_length={n: 2}),
    "batch_by_length": lambda d, n: d.batch_by_length(2, by=n, seed=0),
}


@pytest.fixture
def episodes(tmp_path):
    return sf.read_tfds(make.episodes(tmp_path))


def plain(dataset):
    return [nest.map_leaves(lambda leaf: leaf.tolist(), row) for row in dataset]


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("name", ["steps/t", ("steps", "t")])
def test_a_path_means_what_its_key_does(episodes, stage, name):
    assert plain(STAGES[stage](episodes, name)) == plain(STAGES[stage](episodes, "t"))
    with pytest.raises(sf.SchemaError, match="no column 'seen/t'"):
        list(STAGES[stage](episodes, "seen/t"))


@pytest.mark.parametrize("name", ["steps/seen", ("steps", "seen"), "steps/seen/image"])
def test_the_path_of_a_dict_stands_for_its_columns(episodes, name):
    steps = episodes.windows(2, columns=[name])[1]["steps"]
    assert (steps["t"].tolist(), steps["seen"]["image"][:, 0, 0, 0].tolist()) == ([0, 1, 2], [1, 2])
    chosen = episodes.select(name, "steps/t")[0]
    assert [path for path, _ in nest.walk(chosen)] == [("steps", "seen", "image"), ("steps", "t")]
    assert chosen["steps"]["seen"]["image"].shape == (3, 2, 3, 3)


def test_a_path_tells_equal_keys_apart():
    rows = sf.from_slices({"a": {"x": [[1, 2], [3]]}, "b": {"x": [[4], [5, 6]]}})
    cut = rows.transform(**{"a/x": lambda x: x[:, :1]})
    assert plain(cut)[0] == {"a": {"x": [1]}, "b": {"x": [4]}}
    assert plain(rows.select("b/x"))[1] == {"b": {"x": [5, 6]}}
    masked = rows.mask_steps("b/x", 1.0, mask_id=0, seed=0)
    assert plain(masked)[0] == {"a": {"x": [1, 2]}, "b": {"x": [0]}, "b/x_labels": [4]}


@pytest.mark.parametrize("decoded", ["x", "a/x"])
@pytest.mark.parametrize("name", ["x", "a/x", ("a", "x")])
def test_a_stage_sees_a_column_decoded_under_any_name(decoded, name):
    rows = sf.from_slices({"a": {"x": [b"\1\2", b"\3"]}}).transform(**{decoded: sf.Raw("uint8")})
    assert rows.join({"k": [1, 2, 3], "v": [7, 8, 9]}, name, key="k")[0]["v"].tolist() == [7, 8]
    assert plain(rows.slice_steps(1, columns=[name]))[0] == {"a": {"x": [2]}}
    assert len(list(rows.batch_by_length(max_tokens=2, by=name, seed=0))) == 2


def test_a_split_takes_a_path_as_its_key():
    rows = sf.from_slices({"user": {"id": list(range(20))}})
    parts = [rows.split([0.5, 0.5], key=key, seed=0)[0] for key in ("id", "user/id")]
    assert plain(parts[0]) == plain(parts[1])
