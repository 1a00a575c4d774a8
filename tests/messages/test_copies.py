import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from support import values

import seqfeed as sf

ROWS = [
    {"n": n, "ids": [n, 1][: n % 3], "xy": [[0.5, n]] * (n % 2 + 1), "words": [["a"], ["b", "c"]]}
    | ({"label": 1} if n % 2 else {})
    for n in range(40)
]
WAYS = {
    "plain": lambda path: sf.read(path),
    "given schema": lambda path: sf.read(path, sf.read(path).schema),
    "map": lambda path: sf.read(path).map(dict),
    "batches": lambda path: sf.read(path).batch(7),
    "padded": lambda path: sf.read(path).padded_batch(7),
    "cached": lambda path: sf.read(path).cache(),
    "flat_map": lambda path: sf.from_slices([path]).flat_map(sf.read),
}


@pytest.fixture
def source(tmp_path):
    return sf.write(tmp_path / "a", ROWS, feature_lists=["ids", "xy", "words"])[0]


@pytest.mark.parametrize("way", WAYS)
def test_a_copy_has_the_same_records(tmp_path, source, way):
    copy = sf.write(tmp_path / "b", WAYS[way](source))
    assert list(sf.read_records(copy)) == list(sf.read_records(source))


def test_steps_survive_another_name_and_a_choice_of_feature_lists(tmp_path, source):
    renamed = sf.read(source).map(lambda row: {"ids": row["ids"], "place": row["xy"]})
    copy = sf.write(tmp_path / "b", renamed, feature_lists=[])
    schema = {"ids": sf.Seq("int64", part="context"), "place": sf.read(copy).schema["place"]}
    assert values(sf.read(copy, schema))[1] == {"ids": [1], "place": [[0.5, 1]] * 2}


def test_a_table_keeps_its_lists_of_lists(tmp_path):
    pyarrow.parquet.write_table(pa.table({"x": [[[1, 2], [3, 4]]]}), tmp_path / "a.parquet")
    copy = sf.write(tmp_path / "b", sf.read_table(tmp_path / "a.parquet"))
    assert values(sf.read(copy)) == [{"x": [[1, 2], [3, 4]]}]


def test_fixed_shapes_stay_plain_features(tmp_path):
    [path] = sf.write(tmp_path / "a", [{"grid": np.eye(2), "xy": [[1, 2]]}], feature_lists=["xy"])
    schema = {"grid": sf.Fixed("float32", (2, 2)), "xy": sf.Seq("int64", (2,))}
    copy = sf.write(tmp_path / "b", sf.read(path, schema).map(dict))
    assert list(sf.read_records(copy)) == list(sf.read_records(path))


def test_a_misspelt_feature_list_is_an_error(tmp_path):
    with pytest.raises(sf.SchemaError, match="Did you mean 'frames'"):
        sf.write(tmp_path / "a", [{"frames": [1, 2]}], feature_lists=["frame"])
