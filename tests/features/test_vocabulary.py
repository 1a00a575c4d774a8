import json
import pickle
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqfeed.arrays import Padded, Ragged, Strings
from seqfeed.errors import DataError, SchemaError
from seqfeed.features import HashBuckets, Vocabulary
from seqfeed.features.keys import Index, fingerprint64

ROOT = Path(__file__).resolve().parents[2]
HASHING = json.loads((ROOT / "conformance/feature_columns.json").read_text("utf-8"))["hashing"]
SOURCE = bytes.fromhex(HASHING["source_hex"])


@pytest.mark.parametrize(
    ("group", "value"),
    [
        ("prefixes", lambda entry: SOURCE[: entry["length"]]),
        ("texts", lambda entry: entry["text"]),
        ("integers", lambda entry: entry["value"]),
    ],
)
def test_hashes_and_buckets_are_tensorflows(group, value):
    entries = HASHING[group] * 2
    values = [value(entry) for entry in entries]
    assert fingerprint64(values).tolist() == [int(entry["fingerprint64"]) for entry in entries]
    for count in (1000, 2**31 - 1):
        assert HashBuckets(count)(values).tolist() == [e["buckets"][str(count)] for e in entries]


@given(st.data(), st.sampled_from([st.binary(max_size=20), st.integers(-(2**63), 2**63 - 1)]))
def test_an_index_agrees_with_a_dict(data, values):
    keys = data.draw(st.lists(values, unique=True, min_size=1, max_size=80))
    asked = data.draw(st.lists(values | st.sampled_from(keys), max_size=80))
    model = {key: position for position, key in enumerate(keys)}
    assert Index(keys).find(asked).tolist() == [model.get(key, -1) for key in asked]


def test_keys_that_differ_only_in_length_or_one_byte_stay_apart():
    keys = [b"\0" * size for size in range(20)]
    keys += [
        b"\0" * at + b"x" + b"\0" * (size - at - 1) for size in range(20) for at in range(size)
    ]
    assert Index(keys).find(keys).tolist() == list(range(len(keys)))


def test_padding_and_unknown_values_have_ids_of_their_own():
    vocabulary = Vocabulary(["a", "", "b"])
    assert vocabulary(["a", "", "b", "zebra"]).tolist() == [2, 3, 4, 1]
    assert (vocabulary.pad_id, vocabulary.unknown_id, len(vocabulary)) == (0, 1, 5)
    assert vocabulary("b") == 4
    assert "a" in vocabulary and "z" not in vocabulary


def test_unknown_values_are_spread_over_buckets_by_their_hash():
    vocabulary = Vocabulary(["x"], oov_buckets=1000)
    assert vocabulary(["a", "x", "hello"]).tolist() == [940, 1001, 297]
    assert len(vocabulary) == 1002


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize(
    ("function", "rows", "fill", "expected"),
    [
        (Vocabulary(["a", "b"]), [["b"], ["a", "z"], []], "a", [[3], [2, 1], []]),
        (Vocabulary([0, 7]), [[0], [7, 9], []], 7, [[2], [3, 1], []]),
        (HashBuckets(1000), [["a"], ["hello", "a"]], "a", [[939], [296, 939]]),
        (HashBuckets(1000, first_id=1), [["a"], ["hello", "a"]], "", [[940], [297, 940]]),
        (Vocabulary([5]), [[[5], [5, 6]], [[]]], 5, [[[2], [2, 1]], [[]]]),
    ],
)
def test_padding_stays_padding_whatever_filled_it(function, rows, fill, expected, side):
    ragged = Ragged.from_list(rows)
    assert function(ragged).to_list() == expected
    padded = function(ragged.pad(4, side=side, fill=fill))
    assert padded.equals(expected)
    assert np.array_equal(padded.values, Ragged.from_list(expected).pad(4, side=side).values)
    assert padded.to_list() == expected


def test_arrays_keep_their_shape_whatever_their_type():
    assert Vocabulary([3])(np.array([[3, 4], [4, 3]], np.uint8).T).tolist() == [[2, 1], [1, 2]]
    assert Vocabulary(["é"])(np.array([["é"], ["e"]])).tolist() == [[2], [1]]
    assert Vocabulary(["b"])(Strings.from_list(["a", "b", "c"])[1:]).tolist() == [2, 1]
    assert Vocabulary(["a"])([[], []]).to_list() == [[], []]


def test_values_of_another_kind_are_refused_rather_than_all_unknown():
    with pytest.raises(SchemaError, match="holds strings, but the column holds integers"):
        Vocabulary(["1"])([1])
    with pytest.raises(SchemaError, match=r"not float64.*fill="):
        HashBuckets(3)([1.0])
    with pytest.raises(ValueError, match="b'a' is at positions 0 and 2"):
        Vocabulary(["a", "b", "a"])
    with pytest.raises(TypeError, match="order gives the ids"):
        Vocabulary({"a", "b"})


@given(st.lists(st.lists(st.integers(0, 9)), min_size=1).filter(any), st.integers(1, 3), st.data())
def test_fit_keeps_the_commonest_values_whatever_their_order(rows, min_count, data):
    max_size = data.draw(st.none() | st.integers(0, 5))
    counts = Counter(value for row in rows for value in row)
    ranked = sorted((v for v in counts if counts[v] >= min_count), key=lambda v: (-counts[v], v))
    fitted = Vocabulary.fit(iter(rows[::-1]), min_count=min_count, max_size=max_size)
    assert fitted.values == ranked[:max_size]


def test_fit_counts_across_many_blocks():
    values = np.arange(700_000) % 300_007
    fitted = Vocabulary.fit(np.array_split(values, 9), min_count=3)
    assert fitted.values == list(range(700_000 - 2 * 300_007))
    streamed = Vocabulary.fit(values.tolist(), min_count=3)
    assert streamed == fitted


def test_fit_does_not_count_padding():
    assert Vocabulary.fit(Padded([[5, 0, 0], [5, 6, 0]], [1, 2])).values == [5, 6]


def test_lookup_goes_back_and_names_a_row_with_a_wrong_id():
    vocabulary = Vocabulary(["a", "b"], oov_buckets=2)
    ids = vocabulary(Ragged.from_list([["b"], ["a", "z"]]).pad(side="left"))
    assert vocabulary.lookup(ids, default="?").values.tolist() == [[b"", b"b"], [b"a", b"?"]]
    with pytest.raises(DataError, match="row 1: ids run from 0 to 4, but one is 5"):
        vocabulary.lookup([[3, 3, 3], [5]])


@pytest.mark.parametrize("values", [["é", b"\xff\0", "a\nb", "", "{"], [-(2**63), 2**63 - 1], []])
def test_a_vocabulary_survives_saving_and_pickling(tmp_path, values):
    vocabulary = Vocabulary(values, oov_buckets=3)
    vocabulary.save(tmp_path / "saved")
    for copy in (Vocabulary.load(tmp_path / "saved"), pickle.loads(pickle.dumps(vocabulary))):
        assert copy == vocabulary
        assert copy(values).tolist() == list(range(4, 4 + len(values)))


@pytest.mark.parametrize("buckets", [0, 1, 5])
def test_reserved_ids_are_given_to_no_value(buckets):
    plain = Vocabulary(["mask", "b"], oov_buckets=buckets)
    vocabulary = Vocabulary(["mask", "b"], oov_buckets=buckets, reserved=["mask", "start"])
    first, unknown = plain.first_id, list(map(str, range(50)))
    assert vocabulary.reserved == {"mask": first, "start": first + 1}
    assert vocabulary(["mask", "b"]).tolist() == [first + 2, first + 3]
    assert vocabulary(unknown).tolist() == plain(unknown).tolist()
    assert vocabulary.lookup([first, first + 3]).tolist() == [b"", b"b"]
    assert len(vocabulary) == len(plain) + 2 and vocabulary != plain


def test_counts_go_by_id_and_are_saved(tmp_path):
    fitted = Vocabulary.fit([[7, 8, 8], [9, 8, 7]], min_count=2, reserved="mask")
    fitted.save(tmp_path / "saved")
    copies = Vocabulary.load(tmp_path / "saved"), Vocabulary.from_dict(fitted.to_dict())
    for copy in (fitted, *copies, pickle.loads(pickle.dumps(fitted))):
        assert (copy.counts.tolist(), copy.reserved) == ([0, 0, 0, 3, 2], {"mask": 2})
    assert fitted == Vocabulary([8, 7], reserved=["mask"])
    with pytest.raises(ValueError, match=r"saved with reserved=\['mask'\]"):
        Vocabulary(tmp_path / "saved", reserved=[])
    with pytest.raises(AttributeError, match="has no counts"):
        _ = Vocabulary([8, 7]).counts


@pytest.mark.parametrize(
    "options", [{"counts": [1]}, {"counts": [1, -1]}, {"reserved": 2}, {"reserved": ["a", "a"]}]
)
def test_unusable_counts_and_names_are_refused(options):
    with pytest.raises(ValueError, match=min(options)):
        Vocabulary([8, 7], **options)


def test_a_pickle_without_counts_and_reserved_ids_still_opens():
    old = Vocabulary(["a"])
    del old._counts, old._reserved
    assert pickle.loads(pickle.dumps(old)).to_dict() == Vocabulary(["a"]).to_dict()


def test_version_2_of_the_saved_format_still_opens():
    vocabulary = Vocabulary.load(ROOT / "tests/samples/vocabulary-v2.json")
    assert vocabulary(["tea", b"\xff", "fig"]).tolist() == [3, 4, 1]
    assert (vocabulary.counts.tolist(), vocabulary.reserved) == ([0, 0, 0, 2, 1], {"mask": 2})


def test_version_1_of_the_saved_format_still_opens():
    vocabulary = Vocabulary.load(ROOT / "tests/samples/vocabulary-v1.json")
    assert vocabulary(["café", b"\xff\x00", "tea", "a"]).tolist() == [1001, 1002, 1003, 940]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:-20], "cut short"),
        (lambda text: text.replace('"version": 1', '"version": 3'), "version 3.*Upgrade"),
        (lambda text: text.replace('"tea"', "null"), "damaged"),
        (lambda text: '{"a": 0}', "not a saved Vocabulary"),
    ],
)
def test_a_damaged_saved_vocabulary_is_never_read_as_lines(tmp_path, damage, cause):
    text = (ROOT / "tests/samples/vocabulary-v1.json").read_text("utf-8")
    (tmp_path / "items").write_text(damage(text), "utf-8")
    with pytest.raises(DataError, match=f"items: .*{cause}"):
        Vocabulary.load(tmp_path / "items")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_text_file_reads_however_it_was_saved(tmp_path, encoding, end):
    (tmp_path / "v.txt").write_bytes(end.join(["é", "04253", "", "a b", "", ""]).encode(encoding))
    assert Vocabulary(tmp_path / "v.txt").values == ["é".encode(), b"04253", b"a b"]


def test_a_text_file_names_its_bad_line(tmp_path):
    path = tmp_path / "v.txt"
    path.write_text("7\n-2\n")
    assert Vocabulary(path, dtype="int64")([-2]).tolist() == [3]
    path.write_text("7\nx\n7\n")
    with pytest.raises(DataError, match="line 2: b'x' is not an integer"):
        Vocabulary(path, dtype="int64")
    with pytest.raises(DataError, match="line 3: b'7' is on line 1 already"):
        Vocabulary(path)


@pytest.mark.parametrize("function", [Vocabulary(["1"], oov_buckets=5), HashBuckets(9)])
def test_no_python_runs_for_each_value(function):
    def calls(count):
        column, events = Strings.from_list(map(str, range(count))), []
        sys.setprofile(lambda *event: events.append(event))
        try:
            function(column)
        finally:
            sys.setprofile(None)
        return len(events)

    assert calls(50_000) < 500


def test_ids_are_numpys_own_int64():
    assert type(Vocabulary(["a"])("a")) is type(HashBuckets(3)("a")) is np.int64
