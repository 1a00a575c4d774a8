import pickle
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import plain, values

import seqfeed as sf


def test_truncating_and_padding_on_the_left():
    padded = sf.Ragged.from_list([[1], [2, 3, 4]]).pad(max_length=2, keep="last", side="left")
    assert padded.values.tolist() == [[0, 1], [3, 4]]
    assert padded.lengths.tolist() == [1, 2]
    assert padded.mask.tolist() == [[False, True], [True, True]]


@given(
    st.lists(st.lists(st.integers(-3, 3), max_size=6), min_size=1, max_size=7),
    st.none() | st.integers(0, 5),
    st.sampled_from(["first", "last"]),
    st.sampled_from(["left", "right"]),
    st.sampled_from([int, float, lambda n: b"\0" * abs(n)]),
    st.integers(1, 3),
)
def test_padding_equals_the_list_model(numbers, limit, keep, side, kind, multiple):
    rows, fill = [[kind(n) for n in row] for row in numbers], kind(2)
    cut = [
        r if limit is None else r[:limit] if keep == "first" else r[::-1][:limit][::-1]
        for r in rows
    ]
    width = -(-max(map(len, cut)) // multiple) * multiple
    gaps = [[fill] * (width - len(row)) for row in cut]
    padded = sf.Ragged.from_list(rows).pad(
        max_length=limit, keep=keep, side=side, fill=fill, multiple=multiple
    )
    assert padded.values.tolist() == [
        g + r if side == "left" else r + g for g, r in zip(gaps, cut, strict=True)
    ]
    assert padded.to_list() == cut


def test_a_whole_data_set_pads_to_one_length_and_keeps_it_in_batches():
    padded = sf.Ragged.from_list([[1], [2, 3], []]).pad(length=3, fill=-1)
    batches = list(sf.from_slices(padded).batch(2))
    assert [b.values.tolist() for b in batches] == [[[1, -1, -1], [2, 3, -1]], [[-1, -1, -1]]]
    assert values(batches) == [[[1], [2, 3]], [[]]]


def test_a_row_longer_than_the_length_is_refused_with_its_file_and_record(tmp_path):
    [path] = sf.write(tmp_path / "a", [{"x": [1]}, {"x": [1, 2]}, {"x": []}, {"x": [1, 2, 3]}])
    batches = iter(sf.read(path).padded_batch(2, length=2))
    assert next(batches)["x"].values.tolist() == [[1, 0], [1, 2]]
    with pytest.raises(sf.SchemaError, match=r"'x' has 3 steps.*max_length=2") as caught:
        next(batches)
    assert (caught.value.path, caught.value.record) == (path, 3)


def test_options_by_column_and_a_single_fill_by_kind():
    data = sf.from_slices({"n": [[1], [2, 3, 4]], "s": [["a"], ["b", "c"]], "y": [1, 2]})
    [batch] = data.padded_batch(2, fill="?", side={"s": "left"}, max_length={"n": 2})
    assert batch["n"].values.tolist() == [[1, 0], [2, 3]]
    assert batch["s"].values.tolist() == [[b"?", b"a"], [b"b", b"c"]]
    assert batch["y"].tolist() == [1, 2]
    [batch] = data.padded_batch(2, fill=-1, boundaries=[2, 8])
    assert batch["n"].values.tolist()[0] == [1] + [-1] * 7
    assert batch["s"].values.tolist()[0] == [b"a", b""]


def test_mistakes_in_options_are_named():
    data = sf.from_slices({"items": [[1], [2, 3]]})
    with pytest.raises(ValueError, match="side must be"):
        data.padded_batch(2, side={"items": "top"})
    with pytest.raises(sf.SchemaError, match=r"no column 'item'\. Did you mean 'items'"):
        list(data.padded_batch(2, max_length={"item": 1}))
    with pytest.raises(ValueError, match=r"cannot hold the fill 0\.5"):
        list(data.padded_batch(2, fill=0.5))
    with pytest.raises(TypeError, match="holds int64"):
        list(data.padded_batch(2, fill={"items": "x"}))


def test_vector_steps_and_steps_of_varying_width():
    vectors = sf.Ragged.from_list([np.ones((1, 2)), np.zeros((0, 2))]).pad(fill=7)
    assert vectors.values.tolist() == [[[1, 1]], [[7, 7]]]
    rows = [[[1], [2, 3, 4]], [], [[5, 6]]]
    nested = sf.Ragged.from_list(rows).pad(max_length=1, side="left")
    assert nested.values.tolist() == [[[1, 0]], [[0, 0]], [[5, 6]]]
    assert nested.inner_lengths[0].tolist() == [[1], [0], [2]]
    assert sf.Ragged.from_list(rows).pad(side="left").to_list() == rows


def test_report_counts_padding_truncation_and_dropped_rows():
    batches = iter(
        sf.from_slices({"x": [[1], [1, 2, 3, 4], [1]]}).padded_batch(
            2, max_length=3, drop_remainder=True
        )
    )
    assert len(list(batches)) == 1
    report = batches.report()
    assert (report["padding"], report["truncated"], report["dropped"]) == (
        pytest.approx(1 / 3),
        1,
        1,
    )


def test_strings_are_exact_and_index_like_an_array():
    words = sf.Strings.from_list([b"a\0\0", "é", b"", b"d"]).reshape(2, 2)
    assert np.asarray(words).dtype == object
    assert words.tolist() == [[b"a\0\0", "é".encode()], [b"", b"d"]]
    assert (words == b"a\0\0").tolist() == [[True, False], [False, False]]
    assert (words[0, 0], words[:, 1].tolist(), words[-1].tolist()) == (
        b"a\0\0",
        [b"\xc3\xa9", b"d"],
        [b"", b"d"],
    )


def test_ragged_rows_are_chosen_like_an_arrays():
    rows = sf.Ragged.from_list([[1], [], [2, 3]])
    assert rows[-1].tolist() == [2, 3]
    assert values([rows[1:], rows[::-2], rows[[2, 2]], rows[rows.lengths > 0]]) == [
        [[], [2, 3]],
        [[2, 3], [1]],
        [[2, 3], [2, 3]],
        [[1], [2, 3]],
    ]
    assert np.asarray(rows[[2, 2]]).tolist() == [[2, 3], [2, 3]]
    with pytest.raises(ValueError, match="differ in length"):
        np.asarray(rows)


def test_arithmetic_keeps_the_rows_and_leaves_padding_alone():
    rows = sf.Ragged.from_list([[1], [], [2, 3]])
    assert (rows * 2 + rows).to_list() == [[3], [], [6, 9]]
    assert (rows.pad(fill=-1) + 1).values.tolist() == [[2, -1], [-1, -1], [3, 4]]
    assert np.negative(rows).to_list() == [[-1], [], [-2, -3]]
    with pytest.raises(ValueError, match="same lengths"):
        rows + rows[::-1]


@pytest.mark.parametrize("offsets", [[0, 4], [1, 0], [-1, 2], [], [0.0, 1.0], [[0, 1]]])
def test_bad_offsets_are_refused(offsets):
    with pytest.raises(ValueError, match="offsets"):
        sf.Ragged(np.arange(3), offsets)


def test_columns_survive_pickling():
    padded = sf.Ragged.from_list([["a"], ["b", "c"]])[1:].pad(3, side="left")
    assert plain(pickle.loads(pickle.dumps(padded))) == [[b"b", b"c"]]


def test_padded_arrays_are_ordinary_arrays():
    padded = sf.Ragged.from_list([[1], [2, 3]]).pad()
    for array in (padded.values, padded.lengths, padded.mask):
        array.flags.writeable = False
        array.flags.writeable = True
        array[0] = 0
        assert not array[0].any()
    assert type(padded.lengths[0]) is np.int64


def test_a_width_for_what_is_not_a_sequence_is_warned_about_once():
    data = sf.from_slices({"n": [1, 2], "ids": [[1], [2, 3]]})
    with pytest.warns(sf.DataWarning, match="length has no effect on 'n'") as caught:
        list(data.padded_batch(1, length={"n": 4, "ids": 4}).iterate(threads=1))
    assert len(caught) == 1
    with pytest.warns(sf.DataWarning, match="max_length has no effect where no column"):
        list(sf.from_slices({"text": ["a b c"]}).padded_batch(1, max_length=2))
    with warnings.catch_warnings(action="error"):
        assert len(list(data.padded_batch(1, max_length=1, length={"ids": 4}, fill={"n": 0}))) == 2
