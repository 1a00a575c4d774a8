"""Results that are kept as columns behave as a list of their copies does."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import seqfeed as sf
from seqfeed.arrays import convert, nest, stacked
from seqfeed.arrays.blocks import Items, join_loaded

GRID = np.arange(12).reshape(3, 4)
FAMILIES = [
    [GRID[0], GRID[:, 1], GRID[0, :0], [1, 2, 3, 4], range(2)],
    [GRID, GRID[:1], GRID[:0], GRID[::-1]],
    [GRID[0].astype(np.float16), GRID[0] > 1, GRID[0].astype(">i8"), GRID.T, np.zeros(5000)],
    [np.array([b"a", b"", b"c", b"d"], object), np.array([], object), ["é"], np.array(["a"])],
    [1, np.int64(2), np.array(3), 2**70],
    [2.5, np.float32(1), True, np.timedelta64(1, "s"), np.complex64(1)],
    ["a", b"", np.bytes_(b"b"), bytes(20_000)],
    [None, {}, (), np.array([None]), sf.Ragged.from_list([[1]]), {"b": 1}],
]
LEAVES = st.one_of(
    *(st.lists(st.sampled_from(family), min_size=1, max_size=5) for family in FAMILIES),
    st.lists(st.sampled_from([x for family in FAMILIES for x in family]), min_size=1, max_size=3),
)
FORMS = st.sampled_from([lambda x: x, lambda x: {"a": x, "n": 1}, lambda x: (1, {"a": x})])


def described(make):
    try:
        value = make()
    except (TypeError, ValueError) as error:
        return repr(error)
    parts = value if isinstance(value, list) else [value]
    return repr(value), [(type(x), getattr(x, "dtype", 0)) for p in parts for x in nest.leaves(p)]


@given(LEAVES, LEAVES, FORMS, st.sampled_from([{}, {"a": (4,)}, {"a": (3, 4)}]))
@settings(max_examples=200, deadline=None, derandomize=True)
def test_it_gives_what_a_list_gives(some, others, form, shapes):
    def listed(leaves):
        return Items([convert.as_element(form(leaf), copy=True) for leaf in leaves], shapes)

    def collected(leaves):
        return stacked.collect(map(form, leaves))[0].shaped(shapes)

    def uses(make):
        blocks = [
            lambda: make(some),
            lambda: make(some).slice(len(some) // 2, 9),
            lambda: make(some).copy(np.array([len(some) - 1, 0])),
            lambda: join_loaded([make(some), make(others)]),
        ]
        return [(described(block().columns), described(block().elements)) for block in blocks]

    assert uses(collected) == uses(listed)


def test_a_reused_buffer_is_copied_and_an_error_keeps_its_place():
    def results():
        element = {"x": np.zeros(2, np.int64)}
        for _ in range(3):
            element["x"] += 1
            yield element
        raise KeyError("late")

    block, error = stacked.collect(results())
    assert isinstance(block, stacked.Stacked)
    assert block.columns()["x"].to_list() == [[1, 1], [2, 2], [3, 3]]
    assert isinstance(error, KeyError)


@pytest.mark.parametrize("other", [{"b": 1, "a": 2}, {"a": 1}, {"a": 1, "c": 2}, (1, 2), 1])
def test_an_element_of_another_structure_keeps_it(other):
    block, _ = stacked.collect([{"a": 1, "b": 2}, other])
    assert repr(block.elements()[1]) == repr(convert.as_element(other))


def test_a_change_to_an_element_shows_in_the_columns():
    block, _ = stacked.collect([{"a": 1}])
    block.elements()[0]["a"] = np.int64(5)
    assert block.columns()["a"].tolist() == [5]
