"""The sequence stages together, on the sources and layouts that users have."""

import json
import pickle

import numpy as np
import pytest
from support import plain, resumed, values

import seqfeed as sf

ROWS = [
    {"user": n, "items": list(range(n, n + n % 9)), "words": [f"w{i}" for i in range(n % 9)]}
    for n in range(1, 200)
]


@pytest.fixture
def path(tmp_path):
    return sf.write(tmp_path / "a.tfrecord", ROWS)[0]


def is_long(columns):
    return columns["items"].lengths >= 2


def inputs(columns):
    return columns["items"][:, :-1]


def targets(columns):
    return columns["items"][:, 1:]


def next_item(users):
    train, _ = users.split([0.9, 0.1], key="user")
    return (
        train.where(is_long)
        .shuffle(seed=0)
        .crop(4, seed=0)
        .assign(x=inputs, y=targets)
        .sample_negatives("negatives", like="y", size=300, exclude="items", seed=0)
        .select("user", "x", "y", "negatives")
        .padded_batch(8, side="left")
    )


def by_user(batches):
    rows = [row for batch in batches for row in zip(*plain(batch).values(), strict=True)]
    assert len({user for user, *_ in rows}) == len(rows)
    return {user: rest for user, *rest in rows}


def test_each_user_comes_once_with_draws_that_only_the_epoch_changes(path):
    batches = next_item(sf.read(path))
    first, second = by_user(batches), by_user(batches)
    assert first.keys() == second.keys() and len(first) > 100 and first != second
    for ranks in (2, 3):
        shares = [pickle.loads(pickle.dumps(batches.distribute(r, ranks))) for r in range(ranks)]
        assert by_user(batch for share in shares for batch in share.iterate(epoch=1)) == second
    iterator = batches.iterate(epoch=1)
    head = [next(iterator) for _ in range(5)]
    rest = resumed(next_item(sf.read(path)), json.loads(json.dumps(iterator.state_dict())))
    assert by_user([*head, *rest]) == second


@pytest.mark.parametrize(
    "arrange",
    [
        lambda ds: ds,
        lambda ds: ds.shuffle(seed=0),
        lambda ds: ds.shuffle(9, seed=0),
        lambda ds: ds.concatenate(sf.from_slices(ROWS)).concatenate(ds.select("items", "user")),
        lambda ds: sf.mix([ds, ds.map(dict)], seed=0),
    ],
)
def test_where_keeps_what_filter_keeps_however_the_records_arrive(path, arrange):
    expected = values(arrange(sf.read(path)).filter(lambda row: len(row["items"]) >= 2))
    assert values(arrange(sf.read(path)).where(is_long)) == expected


@pytest.mark.parametrize("fault", [{"items": [0.5]}, {"user": [1, 2]}])
def test_a_bad_record_is_reported_in_its_place_whichever_column_where_reads(tmp_path, fault):
    good = {"items": [1, 2], "user": 1}
    sf.write(tmp_path / "0", [good] * 3), sf.write(tmp_path / "1", [good | fault])
    schema = {"items": sf.Seq("int64"), "user": sf.Fixed("int64")}
    iterator = iter(sf.read(tmp_path / "[01]", schema).where(is_long))
    assert [plain(next(iterator)) for _ in range(3)] == [good] * 3
    with pytest.raises(sf.SchemaError, match=f"1, record 0.*'{min(fault)}'"):
        next(iterator)


def test_a_split_keeps_the_windows_of_a_record_together(path):
    for rows in (sf.read(path), sf.from_slices(ROWS), sf.read(path).crop(5, seed=0)):
        after = rows.windows(2).select("user").split([0.5, 0.5])
        before = [part.windows(2).select("user") for part in rows.split([0.5, 0.5])]
        assert list(map(values, after)) == list(map(values, before))
    one = sf.from_slices({"x": [range(99)]}).windows(2)
    assert all(map(values, one.split([0.5, 0.5], by="position")))


def test_the_padding_of_packed_rows_is_never_masked():
    packed = sf.from_slices({"ids": [[1, 2], [3]]}).pack(4).mask_steps("ids", 1, mask_id=9)
    [row] = values(packed.select("ids", "ids_labels"))
    assert row == {"ids": [9, 9, 9, 0], "ids_labels": [1, 2, 3, -100]}


@pytest.mark.parametrize("name", ["ids", ("steps", "ids")])
def test_columns_are_found_in_nested_dicts(name):
    rows = sf.from_slices({"steps": {"ids": [[0, 1]]}}).join(
        {"k": [0, 1], "v": [5, 6]}, name, key="k"
    )
    rows = rows.sample_negatives("no", like=name, size=3, exclude=[name])
    assert values(rows.mask_steps(name, 1, mask_id=9)) == [
        {"steps": {"ids": [9, 9]}, "v": [5, 6], "no": [2, 2], "ids_labels": [0, 1]}
    ]


def test_a_name_that_two_nested_columns_have_is_refused():
    rows = sf.from_slices({"a": {"ids": [[1]]}, "b": {"ids": [[2]]}})
    with pytest.raises(sf.SchemaError, match=r"Give its path, such as \('a', 'ids'\)"):
        list(rows.mask_steps("ids", 1, mask_id=9))


@pytest.mark.parametrize("function", [np.std, np.var])
@pytest.mark.parametrize("ddof", [0, 1])
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_each_row_has_its_own_spread(function, ddof, dtype):
    rows = [np.array(row, dtype) for row in ([[1, 9], [4, 2]], [[7, 7], [0, 3], [200, 1]])]
    expected = np.array([function(row, axis=0, ddof=ddof) for row in rows])
    for column in (sf.Ragged.from_list(rows), sf.Ragged.from_list(rows).pad(fill=99)):
        found = function(column, axis=1, ddof=ddof)
        assert found.dtype == expected.dtype and np.allclose(found, expected)


@pytest.mark.parametrize("dtypes", [("int64", "int64"), ("uint8", "uint8"), ("int32", "float32")])
def test_gaps_begin_with_the_step_that_is_put_before_each_row(dtypes):
    rows = sf.Ragged.from_list([[], [3, 1, 8], [], [5], []], dtypes[0])
    before = sf.Ragged.from_list([[], [2], [], [5], []], dtypes[1])
    expected = [np.diff(row, prepend=first) for row, first in zip(rows, before, strict=True)]
    found = np.diff(rows, prepend=before)
    assert found.equals(expected) and found.dtype == expected[1].dtype
