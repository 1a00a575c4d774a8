"""The kernel's shortcuts for what functions return give what the general conversion gives."""

from collections import namedtuple

import numpy as np
import pytest

import seqfeed as sf
from seqfeed import _kernel
from seqfeed.arrays import convert, nest

GRID = np.arange(12).reshape(3, 4)
ARRAYS = [
    GRID[0],
    GRID[:, 1],
    GRID[0, :0],
    GRID,
    GRID.T,
    GRID[:2],
    GRID[0] > 1,
    GRID[0].astype(np.float16),
    GRID[0].astype(">i8"),
    GRID[0].astype("datetime64[s]"),
    np.array(3),
    np.array(["a", "bc"]),
    np.array([b"a", "é", b""], object),
    np.array([b"a", b"b", b"c"], object)[::-2],
    np.array([], object),
    np.array([1, 2], object),
]
OTHERS = [None, 1, 2.5, True, "a", b"a", np.bytes_(b"a"), np.float32(1), [1], bytearray(b"a")]


def described(value):
    return repr(value), [(type(x), getattr(x, "dtype", None)) for x in nest.leaves(value)]


@pytest.mark.parametrize("leaf", ARRAYS + OTHERS, ids=repr)
def test_a_detached_element_is_a_converted_copy(leaf):
    for value in (leaf, {"a": (leaf, {"b": leaf})}, namedtuple("Pair", "x y")(leaf, ())):
        result = convert.detached(value)
        assert described(result) == described(convert.as_element(value, copy=True))
        if isinstance(leaf, np.ndarray):
            assert not np.shares_memory(nest.leaves(result)[0], leaf)


def test_an_element_that_holds_itself_is_refused():
    element = {}
    element["self"] = (element,)
    with pytest.raises(sf.LimitError, match="nests more"):
        convert.detached(element)


@pytest.mark.parametrize("first", ARRAYS, ids=repr)
def test_arrays_are_joined_as_without_the_shortcut(first, monkeypatch):
    def joined():
        return [repr(convert.from_list([first, other, first])) for other in ARRAYS]

    quick = joined()
    monkeypatch.setattr(_kernel, "pack_arrays", lambda _: None)
    assert quick == joined()
