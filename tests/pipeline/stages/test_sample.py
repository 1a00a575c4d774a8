"""Masks and negatives."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support import values

import seqfeed as sf

TOKENS = sf.from_slices({"ids": sf.Ragged.from_lengths(np.arange(40_000) % 50 + 1, [40] * 1000)})


def whole(dataset, epoch=0):
    return next(dataset.batch(10**6).iterate(epoch=epoch))


@given(st.lists(st.lists(st.integers(0, 9), max_size=6), min_size=1, max_size=6), st.floats(0, 1))
def test_labels_hold_exactly_what_was_masked(rows, rate):
    masked = sf.from_slices({"x": rows}).mask_steps("x", rate, mask_id=99, never=[0], seed=1)
    for given_ids, row in zip(rows, values(masked), strict=True):
        for before, after, label in zip(given_ids, row["x"], row["x_labels"], strict=True):
            assert (after, label) in [(before, -100), (99, before or None)]


def test_berts_shares():
    options = {"mask_id": 99, "random": 0.1, "unchanged": 0.1, "low": 100, "size": 200, "seed": 0}
    masked = TOKENS.mask_steps("ids", 0.15, **options)
    ids, labels = (column.values for column in whole(masked).values())
    ids, chosen = ids[labels != -100], labels[labels != -100]
    assert len(chosen) / 40_000 == pytest.approx(0.15, abs=0.01)
    shares = [(ids == 99).mean(), ((ids >= 100) & (ids < 200)).mean(), (ids == chosen).mean()]
    assert shares == pytest.approx([0.8, 0.1, 0.1], abs=0.02)
    assert not whole(masked)["ids"].equals(whole(masked, epoch=1)["ids"])


def test_labels_are_padded_with_what_a_loss_ignores_and_packed_rows_can_be_masked():
    rows = sf.from_slices({"x": [[5], [6, 7]]})
    batch = rows.mask_steps("x", 1, mask_id=9).padded_batch(2)[0]
    assert batch["x_labels"].values.tolist() == [[5, -100], [6, 7]]
    [packed] = values(rows.pack(4).mask_steps("x", 1, mask_id=9, never=[0]))
    assert (packed["x"], packed["x_labels"]) == ([9, 9, 9, 0], [5, 6, 7, -100])


@given(
    st.lists(st.lists(st.integers(-1, 8), max_size=9), min_size=1, max_size=5),
    st.integers(0, 2),
    st.integers(1, 3),
    st.none() | st.lists(st.sampled_from([0, 1e-9, 1, 5]), min_size=8, max_size=8),
)
def test_negatives_are_possible_and_not_excluded(rows, low, count, weights):
    possible = {i for i in range(low, 8) if weights is None or weights[i]}
    assume(all(possible - set(row) for row in rows))
    drawn = sf.from_slices({"x": rows}).sample_negatives(
        "n", like="x", size=8, low=low, count=count, exclude="x", weights=weights, seed=0
    )
    for row in drawn:
        assert row["n"].shape == (len(row["x"]), *[count] * (count > 1))
        assert set(row["n"].flat) <= possible - set(row["x"])


@pytest.mark.parametrize("heavy", [1, 1000])
def test_negatives_follow_the_weights_of_the_ids_that_are_left(heavy):
    rows = sf.from_slices({"y": np.ones(3000, int), "seen": [[3, 3]] * 3000})
    drawn = rows.sample_negatives(
        "n", like="y", size=5, count=10, exclude=["y", "seen"], weights=[1, heavy, 2, heavy, 5]
    )
    shares = np.bincount(whole(drawn)["n"].reshape(-1)) / 30_000
    assert shares == pytest.approx([1 / 8, 0, 2 / 8, 0, 5 / 8], abs=0.02)


def test_the_draws_never_change():
    rows = sf.from_slices({"x": [list(range(9))]}).crop(4, seed=0)
    rows = rows.sample_negatives("n", like="x", size=99, seed=0)
    assert values(rows.mask_steps("x", 0.5, mask_id=-1, seed=0)) == [
        {"x": [1, -1, -1, 4], "n": [73, 35, 88, 60], "x_labels": [-100, 2, 3, -100]}
    ]
