import json

import pytest
from table_helpers import columns, read

import seqfeed as sf

pytestmark = pytest.mark.filterwarnings("error")

ROWS = [{"text": '],\n{"\\' * (n % 5), "ids": [n] * (n % 3)} for n in range(30_000)]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(("name", "encoding"), [("t.json", "utf-8"), ("part-0", "utf-16")])
def test_an_array_of_objects_is_a_table(tmp_path, name, encoding, indent):
    found = read(tmp_path / name, f"\n{json.dumps(ROWS, indent=indent)}\n".encode(encoding))
    assert found["text"] == [row["text"].encode() for row in ROWS]
    assert found["ids"] == [row["ids"] for row in ROWS]
    assert read(tmp_path / "empty.json", "[ ]") == {}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[{"a": 1},\n{"a": 2}', "not closed after item 2"),
        ('[{"a": 1}]\n[{"a": 2}]', "more after the end of the array"),
        ('[{"a": 1}, {"a": 2}, {"a": "x"}]', "item 3: 'a' holds text"),
        ('[{"a": 1} {"a": 2}]', "item 1: this is not valid JSON"),
        ('[{"a": 1}, 2]', "item 2"),
        ("[1, 2]", "line 1: .*array"),
    ],
)
def test_a_bad_array_is_an_error(tmp_path, text, cause):
    with pytest.raises(sf.DataError, match=rf"t\.json.*{cause}"):
        read(tmp_path / "t.json", text)


def test_what_convert_wrote_is_read(tmp_path):
    rows = [{"x": [1.5, float("-inf")], "b": b"text"}, {"x": [float("nan")], "b": b"\xff"}]
    sf.convert(sf.write(tmp_path / "a", rows), tmp_path / "a.jsonl")
    found = columns(sf.read_table(tmp_path / "a.jsonl"))
    assert repr(found) == r"{'b': [b'text', b'\xff'], 'x': [[1.5, -inf], [nan]]}"


def test_a_binary_string_beyond_the_scan_is_decoded(tmp_path):
    text = '{"b": "plain text"}\n' * 100_000 + '{"b": {"$base64": "/w=="}}\n'
    assert read(tmp_path / "t.jsonl", text, scan_bytes=1)["b"][-2:] == [b"plain text", b"\xff"]


def test_objects_whose_keys_are_data_become_keys_and_values(tmp_path):
    rows = [{"id": n, "n": {f"w{n}": {"k": n}} if n else {}, "at": {"x": n}} for n in range(3000)]
    text = "\n".join(map(json.dumps, rows))
    found = read(tmp_path / "t.jsonl", text)
    assert found["n"]["key"][:3] == [[], [b"w1"], [b"w2"]]
    assert found["n"]["value"]["k"][-1] == [2999] == found["at"]["x"][-1:]
    assert read(tmp_path / "t.jsonl", text, columns=["at"]) == {"at": {"x": list(range(3000))}}


def test_many_keys_stay_columns_if_the_rows_have_them_and_are_refused_if_not(tmp_path):
    dense = json.dumps({"f": {f"k{n}": n for n in range(1100)}})
    assert read(tmp_path / "t.jsonl", f"{dense}\n" * 3)["f"]["k7"] == [7, 7, 7]
    sparse = "\n".join(json.dumps({"id": n, f"k{n}": 1}) for n in range(3000))
    with pytest.raises(sf.LimitError, match=r"3,001 keys.*columns="):
        read(tmp_path / "t.jsonl", sparse)
    assert read(tmp_path / "t.jsonl", sparse, columns=["ID"]) == {"id": list(range(3000))}
