import json
from pathlib import Path

import numpy as np
import pytest
import torch

from seqfeed.arrays import Ragged
from seqfeed.errors import DataError
from seqfeed.features import Vocabulary
from seqfeed.torch import DenseFeatures, Encoder, load_columns, save_columns
from seqfeed.torch.columns import (
    Bucketized,
    Embedding,
    Hashed,
    Identity,
    Indicator,
    Lookup,
    Numeric,
)

SAMPLE = Path(__file__).parents[1] / "samples" / "columns-v1.json"
ITEMS = Vocabulary(["mug", "café", b"\xff"], oov_buckets=2)
COLUMNS = {
    "pooled": [
        Embedding(Lookup("items", ITEMS), 4, combiner="sqrtn", weights="counts", shared="items"),
        Indicator(Bucketized("age", np.array([18, 65.5], "float32")), name="age_group"),
        Indicator(Hashed("town", np.int64(5)), combiner="max"),
        Numeric("counts", combiner="sum"),
    ],
    "steps": [
        Embedding(Lookup("items", ITEMS), 4, shared="items", max_norm=2),
        Embedding(Identity("hour", 24, default=-1), 2, sparse=True),
        Numeric("place", (2,)),
    ],
}


def test_the_committed_sample_loads():
    assert load_columns(SAMPLE) == COLUMNS


def test_a_served_model_gives_what_the_trained_one_did(tmp_path):
    columns = COLUMNS["pooled"]
    trained = DenseFeatures(columns)
    save_columns(columns, tmp_path / "columns.json")
    loaded = load_columns(tmp_path / "columns.json")
    served = DenseFeatures(loaded)
    served.load_state_dict(trained.state_dict())
    batch = {
        "items": Ragged.from_list([["café", "new", b"\xff"], []]),
        "counts": Ragged.from_list([[1, 2, 3], []]),
        "age": np.array([17, 70]),
        "town": ["Oslo", "Lima"],
    }
    assert torch.equal(served(Encoder(loaded)(batch)), trained(Encoder(columns)(batch)))


def test_a_vocabulary_is_stored_once(tmp_path):
    save_columns(COLUMNS, tmp_path / "columns.json")
    assert len(json.loads((tmp_path / "columns.json").read_bytes())["vocabularies"]) == 1
    assert load_columns(tmp_path / "columns.json") == COLUMNS


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "version 2 of the format.*Upgrade"),
        ("seqfeed.columns", "other", "not written by save_columns"),
        ('"vocabularies"', "", "cut short or damaged"),
        ('"Hashed"', '"Crossed"', "damaged.*Crossed"),
        ('"vocabulary": 0', '"vocabulary": -1', "damaged"),
        ('"width": 4', '"width": "4"', "width must be an integer"),
    ],
)
def test_a_file_that_cannot_be_used_is_named(tmp_path, old, new, message):
    path = tmp_path / "bad.json"
    path.write_bytes(SAMPLE.read_bytes().replace(old.encode(), new.encode(), 1))
    with pytest.raises(DataError, match=rf"bad\.json: .*{message}"):
        load_columns(path)
