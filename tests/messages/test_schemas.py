import warnings

import numpy as np
import pytest
from support import field, until_error, values

import seqfeed as sf


@pytest.fixture
def written(tmp_path):
    return lambda rows, **options: sf.write(tmp_path / "data.tfrecord", rows, **options)[0]


def test_an_element_holds_scalars_bytes_arrays_and_ragged_steps(written):
    row = {
        "n": 1,
        "s": b"a\0\0",
        "one": ["x"],
        "grid": [1, 2, 3, 4],
        "xy": [[0.5, 1]],
        "w": [[1], []],
    }
    schema = {
        "n": sf.Fixed("int64"),
        "s": sf.Fixed("bytes"),
        "one": sf.Seq("bytes"),
        "grid": sf.Fixed("int64", (2, 2)),
        "xy": sf.Seq("float32", step=(2,)),
        "w": sf.Seq("int64", step=(None,)),
    }
    [element] = sf.read(written([row], feature_lists=["xy", "w"]), schema)
    assert [type(x) for x in element.values()] == [np.int64, bytes, *[np.ndarray] * 3, sf.Ragged]
    assert values([element]) == [{**row, "one": [b"x"], "grid": [[1, 2], [3, 4]]}]
    assert element["xy"].dtype == np.float32


def test_defaults_cover_absent_and_kindless_features(written):
    path = written([{"x": [1, 2], "s": "a", "unread": 0.5}, {}, {"x": None}])
    schema = {"x": sf.Fixed("int64", (2,), default=-1), "s": sf.Fixed("bytes", default="?")}
    assert values(sf.read(path, schema).batch(3)) == [
        {"x": [[1, 2], [-1, -1], [-1, -1]], "s": [b"a", b"?", b"?"]}
    ]
    kindless = field(1, field(1, field(1, b"x") + field(2, b"")))
    assert values(sf.from_slices([kindless]).parse({"x": sf.Fixed("float32", default=2)})) == [
        {"x": 2}
    ]


@pytest.mark.parametrize(
    ("bad", "feature", "cause"),
    [
        ([1, 2, 3], sf.Fixed("int64", (2,)), "'x' should hold 2 values but holds 3.*Seq"),
        ([1, 2, 3], sf.Seq("int64", (2,)), "a multiple of 2 values but holds 3"),
        (None, sf.Fixed("int64", (2,)), "'x' is missing"),
        (["a", "b"], sf.Seq("int64"), "'x' should hold int64 but holds bytes"),
    ],
)
@pytest.mark.parametrize("threads", [1, 3])
def test_a_bad_feature_is_named_after_every_good_record(written, bad, feature, cause, threads):
    [good], [wrong] = (list(sf.read_records(written([{"x": x}]))) for x in ([1, 2], bad))
    path = written([good] * 30_000 + [wrong] + [good] * 9)
    seen, error = until_error(
        sf.read(path, {"x": feature}).iterate(threads=threads), sf.SchemaError
    )
    assert (len(seen), error.path, error.record, error.offset) == (
        30_000,
        path,
        30_000,
        30_000 * 31,
    )
    with pytest.raises(sf.SchemaError, match=f"record 30000 .*{cause}"):
        list(sf.read(path, {"x": feature}).shuffle(seed=0).batch(9))


def test_a_step_of_the_wrong_width_is_named(written):
    path = written([{"x": [[1, 2], [3]]}], feature_lists="x")
    with pytest.raises(sf.SchemaError, match=r"step 1 of 'x' should hold 2 values.*step=\(None,\)"):
        list(sf.read(path, {"x": sf.Seq("int64", (2,))}))


def test_a_rare_key_does_not_warn(written):
    path = written([{"a": 1}] * 500 + [{"rare": 1}])
    with warnings.catch_warnings(action="error"):
        assert values(sf.read(path, {"rare": sf.Seq("int64")}).take(1)) == [{"rare": []}]


@pytest.mark.parametrize("record", [b"plain text", b"\x09" + bytes(8) + b"\x10\x01", b"\x18\x05"])
def test_other_records_point_to_read_records(written, record):
    with pytest.raises(sf.SchemaError, match=r"record 0.*read_records"):
        list(sf.read(written([record])))


def test_inference_is_fixed_only_for_exactly_one_value_and_pastes_back(written):
    rows = [
        {
            "one": 1,
            "pair": [1.5, 2],
            "some": "a",
            "ids": [1, 2],
            "xy": [[1, 2]],
            "w": [[1], [2, 3]],
        },
        {"one": 2, "pair": [3.5, 4], "ids": [], "xy": [], "w": [[]]},
    ]
    dataset = sf.read(written(rows, feature_lists=["ids", "xy", "w"]))
    assert dataset.batch(2).schema == {
        "ids": sf.Seq("int64"),
        "one": sf.Fixed("int64"),
        "pair": sf.Seq("float32"),
        "some": sf.Seq("bytes"),
        "w": sf.Seq("int64", (None,)),
        "xy": sf.Seq("int64", (2,)),
    }
    odd = {**dataset.schema, "d": sf.Fixed("float32", (1,), float("inf"), key="'")}
    assert eval(repr(odd)) == odd


def test_a_key_in_both_parts_is_two_columns(written):
    [context], [steps] = (
        list(sf.read_records(written([{"x": [1, 2]}], feature_lists=f))) for f in ([], ["x"])
    )
    assert values(sf.read(written([context + steps]))) == [{"x": [1, 2], "x_steps": [1, 2]}]
    with pytest.raises(sf.SchemaError, match="both"):
        list(sf.read(written([context + steps]), {"x": sf.Seq("int64")}))


def test_a_record_beyond_the_sample_that_contradicts_the_schema_shows_another(written, monkeypatch):
    monkeypatch.setattr("seqfeed.messages.inference.SAMPLE_BYTES", 1000)
    monkeypatch.setattr("seqfeed.storage.compression.PIECE_BYTES", 64 << 10)
    seen, error = until_error(
        sf.read(written([{"x": 1}] * 40_000 + [{"x": [1, 2]}])), sf.SchemaError
    )
    assert len(seen) == 40_000
    assert """pass schema={'x': sf.Seq("int64")}""" in str(error)


def test_a_large_data_set_is_sampled_across_its_files(tmp_path, monkeypatch):
    monkeypatch.setattr("seqfeed.messages.inference.SAMPLE_BYTES", 1000)
    for n in range(3):
        sf.write(tmp_path / str(n), [{f"only{n}": 1}] * 100)
    assert list(sf.read(tmp_path).schema) == ["only0", "only1", "only2"]


@pytest.mark.parametrize(
    ("data", "record", "cause"),
    [
        ([{"x": 1}, {"x": 2**63}], 1, "does not fit int64"),
        ([{"x": [1]}, {"x": [0, -(2**63) - 1]}], 1, "does not fit int64"),
        ({"x": np.array([1, 2**63], np.uint64)}, 1, "does not fit int64"),
        ([{"x": 1}] * 900 + [{"x": 1.5}], 900, "float32 here, but int64"),
        ([{"x": [0.5]}, {"x": []}, {"x": [1]}], 2, "int64 here, but float32"),
        ([{"x": 1}, {"x": "a"}], 1, "bytes here, but int64"),
        ([{"x": [1, "a"]}], 0, "int and str"),
        ([{"x": [[1], [2]]}, {"x": [[1], [2, 3]]}], 1, "feature_lists"),
        ([{"x": [{"nested": 1}]}], 0, "holds dict"),
        ([{"x": 1}, 5], 1, "not int"),
    ],
)
def test_what_cannot_be_written_is_named(tmp_path, data, record, cause):
    with pytest.raises(sf.SchemaError, match=cause) as caught:
        sf.write(tmp_path / "a", data)
    assert (caught.value.path, caught.value.record, list(tmp_path.iterdir())) == (
        str(tmp_path / "a"),
        record,
        [],
    )


def test_columns_of_every_layout_are_written(written):
    ragged = sf.Ragged.from_list([[1], [2, 3]])
    table = {
        "flag": np.array([True, False]),
        "text": np.array(["a", "bc"]),
        "grid": np.arange(4, dtype=np.int8).reshape(2, 2).T,
        "ragged": ragged,
        "padded": ragged.pad(5, side="left"),
        "mixed": [7, [8, 9]],
        "frames": np.ones((2, 1, 2), np.float16),
        "masked": np.ma.array([1, 2], mask=[True, False]),
    }
    assert values(sf.read(written(table, feature_lists=["frames"])))[1] == {
        "flag": 0,
        "text": b"bc",
        "grid": [1, 3],
        "ragged": [2, 3],
        "padded": [2, 3],
        "mixed": [8, 9],
        "frames": [[1, 1]],
        "masked": [2],
    }
    with pytest.raises(sf.SchemaError, match="'a' has 2, 'b' has 1"):
        written({"a": [1, 2], "b": [1]})


def test_unchanged_files_are_sampled_once_and_changed_ones_again(written, monkeypatch):
    from seqfeed.pipeline.stages.file_sources import RecordFiles

    monkeypatch.setattr("seqfeed.storage.files._CLOCK_TICK_SECONDS", -1)
    calls, sample = [], RecordFiles.sample
    monkeypatch.setattr(RecordFiles, "sample", lambda *args: calls.append(1) or sample(*args))
    path = written([{"a": 1}])
    assert ([list(sf.read(path).schema) for _ in range(3)], len(calls)) == ([["a"]] * 3, 1)
    assert list(sf.read(written([{"other": 1}])).schema) == ["other"]
