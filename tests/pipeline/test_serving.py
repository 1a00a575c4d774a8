"""A request goes through the stages that training went through."""

import os
import pickle

import numpy as np
import pytest
from support import plain

import seqfeed as sf

ROWS = [
    {"user": n, "items": ["a", "b", "c", "d"][: n + 1], "prices": [0.1 * i for i in range(n + 1)]}
    for n in range(4)
]


def log_price(columns):
    return np.log1p(columns["prices"])


def is_long(columns):
    return columns["items"].lengths > 1


@pytest.fixture
def path(tmp_path):
    return sf.write(tmp_path / "a.tfrecord", ROWS)[0]


def prepared(rows):
    known = rows.transform(items=sf.Vocabulary(["b", "a"])).assign(log_price=log_price)
    return known.join({"user": [0, 1], "age": [30, 40]}, "user", default=0)


@pytest.mark.parametrize("batch", [lambda d: d.padded_batch(4, side="left"), lambda d: d.batch(4)])
def test_a_request_gives_exactly_the_batch_of_training(path, batch):
    expected = next(iter(batch(prepared(sf.read(path)))))
    training = prepared(sf.read(path).split([0.9, 0.1])[0].where(is_long).shuffle(seed=0)).cache()
    stored = pickle.dumps(batch(training.repeat()).prefetch().distribute(0, 2).serving())
    os.remove(path)
    for request in (ROWS, {name: [row[name] for row in ROWS] for name in ROWS[0]}):
        served = pickle.loads(stored)(request)
        assert plain(served) == plain(expected)
        assert [(type(c), c.dtype) for c in served.values()] == [
            (type(c), c.dtype) for c in expected.values()
        ]


@pytest.mark.parametrize("cut", [lambda d: d.crop(2, seed=0), lambda d: d.windows(2)])
def test_nothing_is_drawn_and_the_latest_steps_are_kept(path, cut):
    examples = cut(prepared(sf.read(path))).sample_negatives("no", like="items", size=9)
    examples = examples.mask_steps("items", 1, mask_id=8).select("items", "items_labels", "no")
    serve = examples.batch_by_length(2).map(lambda batch: (batch, 7)).serving()
    assert plain(serve([ROWS[2], ROWS[0]])) == ({"items": [[2, 1], [3]]}, 7)


@pytest.mark.parametrize("options", [{}, {"side": "left", "fill": -1}, {"length": 5}])
def test_a_single_row_is_served_as_its_batch_of_one(path, options):
    vectors = prepared(sf.read(path)).assign(v=lambda c: c["items"].lookup(np.eye(4)))
    batches = vectors.assign(none=lambda c: c["items"][:, :0]).padded_batch(1, **options)
    for row, expected in zip(ROWS, batches, strict=True):
        served = batches.serving()([row])
        assert repr(served) == repr(expected)
        for ours, theirs in zip(served.values(), expected.values(), strict=True):
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
            assert getattr(ours, "side", None) == getattr(theirs, "side", None)


def test_later_stages_may_use_the_columns_that_training_draws(path):
    drawn = prepared(sf.read(path)).sample_negatives("no", like="items", size=9)
    drawn = drawn.mask_steps("items", 1, mask_id=8).slice_steps(1, columns=["items", "no"])
    counted = drawn.assign(masks=lambda c: np.sum(c["items_labels"] >= 0, axis=1))
    serve = counted.select("items", "no", "masks").padded_batch(2, fill={"no": -1}).serving()
    assert plain(serve([ROWS[2]])) == {"items": [[2, 1]], "masks": [0]}


def test_a_served_batch_is_the_callers_own(path):
    serve = sf.read(path).select("prices").slice_steps(1).serving()
    given = np.array([[1, 2, 3]], np.float32)
    serve({"prices": given})["prices"].values[:] = 0
    assert given.tolist() == [[1, 2, 3]]


def test_what_cannot_be_served_is_explained(path):
    with pytest.raises(ValueError, match=r"pack\(\) does not make one row of each row"):
        sf.read(path).select("prices").pack(9).serving()
    serve = prepared(sf.read(path)).serving()
    for change in ({"user": 1.5}, {"items": [1]}, {"prices": 0.5}, {"prices": [None]}):
        with pytest.raises(sf.SchemaError, match=f"'{min(change)}' is not as it was in training"):
            serve([ROWS[0] | change])
