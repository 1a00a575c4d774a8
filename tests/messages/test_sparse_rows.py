"""Rows that each have a few of many keys."""

import numpy as np
import pytest

import seqfeed as sf
from seqfeed.messages.encoding import MessageEncoder


def sparse_rows(count):
    rng, values = np.random.default_rng(0), [3, [1.5, 2.0], "a", None, [b"b", b""], [[1], []]]
    return [
        {"id": row}
        | {f"d{row % 3}": {f"e{row}": row}, f"f{row % 50}": {f"g{row}": [row]}}
        | {f"k{k}": values[k % 6] for k in rng.integers(0, 300, row % 5).tolist()}
        for row in range(count)
    ]


def test_they_are_encoded_as_each_would_be_alone():
    rows, lists = sparse_rows(200), [f"k{k}" for k in range(5, 300, 6)]
    alone = [MessageEncoder(lists).encode_rows([row]).elements()[0] for row in rows]
    assert MessageEncoder(lists).encode_rows(rows).elements() == alone


def test_an_error_names_its_row(tmp_path):
    rows = [{f"k{row}": 1} for row in range(300)]
    rows[100]["x"], rows[150]["x"] = 1, "a"
    with pytest.raises(sf.SchemaError, match="record 150: 'x' holds bytes here"):
        sf.write(tmp_path / "a", rows)
