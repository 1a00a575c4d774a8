"""Indexes, caches and states whose checksums hold but whose contents cannot be."""

import json
import struct

import numpy as np
import pytest
from support import crc32c, flip, framed

import seqfeed as sf
from seqfeed.pipeline.engine import state as saved

pytestmark = pytest.mark.filterwarnings("ignore::seqfeed.DataWarning")


def forge(path, numbers=(), **changes):
    """Change int64s after the magic, by position, and fields of the footer."""
    data = path.read_bytes()
    start = len(data) - 12 - int.from_bytes(data[-12:-4], "little")
    body, text = bytearray(data[:start]), json.dumps({**json.loads(data[start:-12]), **changes})
    for place, number in dict(numbers).items():
        struct.pack_into("<q", body, 8 + 8 * place, number)
    data = body + text.encode() + struct.pack("<Q", len(text))
    path.write_bytes(data + struct.pack("<I", crc32c(data)))


@pytest.mark.parametrize("name", ["a", "a.gz"])
@pytest.mark.parametrize(
    ("numbers", "changes"),
    [
        ({1: 40}, {}),  # Record bounds that fall.
        ({0: -1}, {}),
        ({3: 2**46}, {}),  # An end that the file cannot reach.
        ({4: 2**40}, {}),  # A gzip member beyond the file.
        ({5: 20}, {}),
        ({}, {"gaps": [[-1, 0, 0, ""]]}),
    ],
)
def test_an_impossible_index_is_built_again(tmp_path, cache_folder, name, numbers, changes):
    files = sf.write(tmp_path / name, [b"a", b"b", b"c"])
    sf.read_records(files).indexed()
    [index] = cache_folder.glob("*.index")
    whole = index.read_bytes()
    forge(index, numbers, **changes)
    assert sorted(sf.read_records(files).shuffle(2, chunks=True)) == [b"a", b"b", b"c"]
    assert index.read_bytes() == whole


def test_a_gap_that_overlaps_a_record_is_damage(tmp_path, cache_folder):
    (tmp_path / "a").write_bytes(flip(framed([b"a", b"b", b"c"]), 46))
    sf.read_records(tmp_path / "a", on_damage="skip").indexed()
    forge(*cache_folder.glob("*.index"), gaps=[[2, 3, 51, "forged"]])
    assert list(sf.read_records(tmp_path / "a", on_damage="skip").indexed()) == [b"a"]


@pytest.mark.parametrize(
    "changes",
    [
        {"recipe": 0},
        {"data": 0},
        {"data": {}},
        {"seeds": 0},
        {"seeds": []},
        {"seeds": [-1]},
        {"epoch": "x"},
        {"entropy": 0.5},
        {"finished": None},
        {"position": [-(2**31), 0, None, 9]},
    ],
)
def test_an_impossible_state_is_refused(changes):
    iterator = iter(sf.from_generator(lambda: np.arange(9)).shuffle(4))
    state = {**iterator.state_dict(), **changes}
    state["check"] = saved.digest({name: state[name] for name in saved.FIELDS})
    with pytest.raises(sf.StateError):
        iterator.load_state_dict(state)
        next(iterator)


def test_a_forged_offset_in_a_cache_allocates_nothing(tmp_path):
    source = sf.from_slices(["a", "bc", "d"])
    assert len(source.cache(tmp_path / "cache")) == 3
    forge(tmp_path / "cache", {2: 2**50})
    with pytest.raises(ValueError, match="outside the values"):
        source.cache(tmp_path / "cache")[0]


@pytest.mark.parametrize(("place", "number"), [(2, 2), (2, -1), (3, 2**62), (3, -1)])
def test_an_impossible_turn_of_an_interleave_is_refused(place, number):
    rows = sf.from_slices(np.arange(4))
    iterator = iter(rows.interleave(lambda _: rows, 2, 2))
    next(iterator)
    state = iterator.state_dict()
    state["position"][place] = number
    state["check"] = saved.digest({name: state[name] for name in saved.FIELDS})
    iterator.load_state_dict(state)
    with pytest.raises(sf.StateError):
        next(iterator)


def test_a_negative_place_in_a_file_is_refused(tmp_path):
    iterator = iter(sf.read_records(sf.write(tmp_path / "a", [b"a"])))
    state = {**iterator.state_dict(), "position": [0, 0, 0, -53, 1]}
    state["check"] = saved.digest({name: state[name] for name in saved.FIELDS})
    iterator.load_state_dict(state)
    with pytest.raises(sf.StateError):
        next(iterator)


@pytest.mark.parametrize("dtype", ["<,8", "(2,)i8", "O", [["x", "<i8"]]])
def test_a_cache_with_a_forged_dtype_is_built_again(tmp_path, dtype):
    source = sf.from_slices([1, 2, 3])
    assert len(source.cache(tmp_path / "cache")) == 3
    forge(tmp_path / "cache", parts=[{"rows": 3, "layout": ["array", dtype, []]}])
    assert list(source.cache(tmp_path / "cache")) == [1, 2, 3]
