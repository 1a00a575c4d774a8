"""Everyday loops and slips either work or say what is wrong."""

import warnings

import numpy as np
import pytest
import torch

import seqfeed as sf
from seqfeed.torch import Loader, to_tensors


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def shuffled():
    return sf.from_slices(np.arange(20)).shuffle(seed=0).batch(4)


def epoch(number):
    return [batch.tolist() for batch in shuffled().iterate(epoch=number)]


def steps(loader, count):
    batches = iter(loader)
    return [next(batches).tolist() for _ in range(count)]


def resumed(after):
    first, second = Loader(shuffled()), Loader(shuffled())
    steps(first, after)
    second.load_state_dict(first.state_dict())
    return second


def test_a_loop_that_counts_to_the_loaders_length_gets_a_new_order_each_epoch():
    loader = Loader(shuffled())
    assert [steps(loader, len(loader)) for _ in range(3)] == [epoch(0), epoch(1), epoch(2)]
    loader.set_epoch(2)
    assert [steps(loader, 5), steps(loader, 4), steps(loader, 5)] == [
        epoch(2),
        epoch(3)[:4],
        epoch(4),
    ]
    loader = resumed(after=2)
    assert [steps(loader, 3), steps(loader, 5)] == [epoch(0)[2:], epoch(1)]


def test_a_peek_keeps_a_loaded_position_and_a_longer_pass_uses_it_up():
    loader = resumed(after=2)
    next(iter(loader))
    assert [[batch.tolist() for batch in loader] for _ in range(2)] == [epoch(0)[2:], epoch(1)]
    loader = resumed(after=2)
    assert [steps(loader, 2), steps(loader, 5)] == [epoch(0)[2:4], epoch(1)]


def test_padded_tensors_move_like_tensors_but_keep_their_types():
    flat, nested = (to_tensors(sf.Ragged.from_list(x).pad()) for x in ([[1], []], [[[1], [2, 3]]]))
    assert [part.device.type for part in flat.to("meta")] == ["meta"] * 3
    assert nested.to("meta").inner_lengths[0].device.type == "meta"
    with pytest.raises(TypeError):
        flat.to(torch.float16)


def test_string_columns_compare_with_str():
    words = sf.Strings.from_list(["a", "é", b"a\0"])
    assert (words == "é").tolist() == [False, True, False]
    assert (words != ["a", "e", "a\0"]).tolist() == [False, True, False]


def test_a_width_for_what_is_not_a_sequence_is_warned_about_once():
    data = sf.from_slices({"n": [1, 2], "ids": [[1], [2, 3]]})
    with pytest.warns(sf.DataWarning, match="length has no effect on 'n'") as caught:
        list(data.padded_batch(1, length={"n": 4, "ids": 4}).iterate(threads=1))
    assert len(caught) == 1
    with pytest.warns(sf.DataWarning, match="max_length has no effect where no column"):
        list(sf.from_slices({"text": ["a b c"]}).padded_batch(1, max_length=2))
    with warnings.catch_warnings(action="error"):
        assert len(list(data.padded_batch(1, max_length=1, length={"ids": 4}, fill={"n": 0}))) == 2


@pytest.mark.parametrize("method", ["batch", "padded_batch"])
@pytest.mark.parametrize("value", [1, "a"])
def test_files_inferred_differently_do_not_make_a_batch_of_objects(method, value):
    paths = sf.write("a", [{"x": [value]}]) + sf.write("b", [{"x": [value, value]}])
    rows = sf.from_slices(paths).interleave(sf.read)
    with pytest.raises(sf.SchemaError, match="'x' is a single value in some elements"):
        list(getattr(rows, method)(2))


def test_names_that_do_not_suit_a_record_file_are_refused():
    with pytest.raises(ValueError, match="is a folder"):
        sf.write("out/", [{"n": 1}])
    for name in "a.parquet", "a.csv.gz", "a.tfrecord.zst":
        with pytest.raises(ValueError, match="End the name in"):
            sf.write(name, [{"n": 1}])


def test_errors_of_common_slips_say_what_to_do():
    sf.write("data/train/a.tfrecord", [{"user": "a"}, {"user": None}])
    with pytest.raises(FileNotFoundError, match="subfolders"):
        sf.read("data")
    rows = sf.read("data/**/*")
    with pytest.raises(TypeError, match="a fraction for each part"):
        rows.split(0.8)
    with pytest.raises(sf.SchemaError, match="with a default"):
        list(rows.split([0.5, 0.5], key="user")[0])
    with pytest.raises(sf.SchemaError, match=r"write 1\.0 instead of 1"):
        sf.write("b.tfrecord", [{"y": 0.5}, {"y": 0}])


def test_swapped_arguments_of_write_are_named():
    with pytest.raises(TypeError, match="the path first"):
        sf.write([{"x": 1}], "rows.tfrecord")
