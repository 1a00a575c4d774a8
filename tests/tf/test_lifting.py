"""A traced function gives on blocks exactly what calling it for each element gives."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import seqfeed.tf as tf
from seqfeed.tf._tensors.columns import join_elements, split_elements
from seqfeed.tf._tracing.results import as_element
from seqfeed.tf._tracing.traced_function import Traced

CASES = runpy.run_path(str(Path(__file__).parents[2] / "conformance" / "operations" / "in_map.py"))
SPECS = {key: tf.TensorSpec(*parts) for key, parts in CASES["SIGNATURE"].items()}
TABLE = CASES["table"](tf)
WORDS = np.array([b"", b"a", b"b", b"7", b"-1", b"A b", b" c  d ", b"a\0", "é,1".encode()], object)


def random_element(rng):
    usual = rng.integers(12)

    def value(spec):
        # Sequences are mostly equally long, so that they can be combined.
        length = usual if rng.random() < 0.9 else rng.integers(3)
        shape = [length if size is None else size for size in spec.shape]
        if spec.dtype == tf.string:
            return np.asarray(WORDS[rng.integers(len(WORDS), size=shape)], object)
        if spec.dtype.is_floating:
            return rng.normal(1, 3, shape)
        return rng.integers(-(rng.random() < 0.1), 3 if spec.dtype == tf.int32 else 9, shape)

    return {key: tf.constant(np.asarray(value(spec)), spec.dtype) for key, spec in SPECS.items()}


def exactly(value):
    """Return a value in a form that is equal only to the same kind, dtype, shape and bits."""
    if isinstance(value, tf.SparseTensor):
        return [exactly(part) for part in (value.indices, value.values, value.dense_shape)]
    if isinstance(value, tf.RaggedTensor):
        return exactly(value.row_splits), exactly(value.values)
    if value is None:
        return None
    array = np.asarray(value)
    assert array.dtype == value.dtype.as_numpy_dtype
    return value.dtype, array.shape, repr(array.tolist())


def assert_paths_agree(function, traced, elements):
    good, expected = [], []
    for element in elements:
        try:
            expected.append(as_element(function(element), traced.specs))
            good.append(element)
        except tf.errors.OpError:
            with pytest.raises(tf.errors.OpError):
                traced.run_one((element,))
            with pytest.raises(tf.errors.OpError):
                traced.run_columns((join_elements([*good, element], SPECS),), len(good) + 1)
    columns = traced.run_columns((join_elements(good, SPECS),), len(good))
    from_block = split_elements(columns, traced.specs, len(good))
    for element, want, got in zip(good, expected, from_block, strict=True):
        wanted = tf.nest.map_structure(exactly, want)
        assert tf.nest.map_structure(exactly, got) == wanted
        assert tf.nest.map_structure(exactly, traced.run_one((element,))) == wanted
        for spec, value in zip(tf.nest.flatten(traced.specs), tf.nest.flatten(want), strict=True):
            assert spec.is_compatible_with(value)
    return len(good)


@pytest.fixture(scope="module")
def elements():
    rng = np.random.default_rng(0)
    return [random_element(rng) for _ in range(40)]


@pytest.mark.parametrize("name", CASES["FUNCTIONS"])
def test_each_recorded_function_agrees_on_both_paths(name, elements):
    def function(element):
        return CASES["FUNCTIONS"][name](tf, dict(element, table=TABLE))

    traced = Traced(function, (SPECS,))
    assert traced.reason is None
    assert assert_paths_agree(function, traced, elements) > 3


bounds = st.none() | st.integers(-4, 4)
STEPS = st.one_of(
    st.builds(slice, bounds, bounds, st.sampled_from([None, 2, -1, -3])).map(
        lambda part: lambda x, e: x[part]
    ),
    st.sampled_from(
        [
            lambda x, e: x[0],
            lambda x, e: x[..., -1],
            lambda x, e: x[: e["n"] - 3],
            lambda x, e: x[e["i"] :],
            lambda x, e: x[..., None],
            lambda x, e: x[None],
            lambda x, e: x + x,
            lambda x, e: x * tf.cast(e["x"], x.dtype),
            lambda x, e: x - tf.cast(e["ids"], x.dtype),
            lambda x, e: tf.cast(x, tf.int32),
            lambda x, e: tf.cast(x, tf.float32) / 3,
            lambda x, e: tf.where(x == tf.zeros_like(x), x + x, x),
            lambda x, e: tf.concat([x, x[:1]], 0),
            lambda x, e: tf.concat([x, x], -1),
            lambda x, e: tf.stack([x, x], -1),
            lambda x, e: tf.reshape(x, [-1]),
            lambda x, e: tf.reshape(x, [-1, 2]),
            lambda x, e: tf.reshape(x, [e["i"], -1]),
            lambda x, e: tf.transpose(x),
            lambda x, e: tf.squeeze(x),
            lambda x, e: tf.pad(x, [[e["i"], 1]]),
            lambda x, e: tf.tile(x, [e["i"]]),
            lambda x, e: tf.slice(x, [0], [tf.minimum(tf.shape(x)[0], 2)]),
            lambda x, e: tf.gather(x, e["triple"]),
            lambda x, e: tf.boolean_mask(x, e["ids"] > 3),
            lambda x, e: tf.reduce_sum(x),
            lambda x, e: tf.reduce_sum(x, 0, keepdims=True),
            lambda x, e: tf.reduce_max(x, 0),
            lambda x, e: tf.reduce_mean(x, -1),
            lambda x, e: tf.cumsum(x),
            lambda x, e: tf.shape(x),
            lambda x, e: tf.strings.as_string(x),
            lambda x, e: tf.strings.length(x),
            lambda x, e: TABLE.lookup(x),
            lambda x, e: tf.cond(e["x"] > 1, lambda: x, lambda: x[1:]),
        ]
    ),
)


@settings(max_examples=150)
@given(st.sampled_from(sorted(SPECS)), st.lists(STEPS, max_size=6), st.integers(0, 2**32))
def test_any_chain_of_operations_agrees_on_both_paths(key, steps, seed):
    def chain(chosen):
        def function(element):
            # Every value is returned, as a trace drops a step that would fail if nothing needs it.
            values = [element[key]]
            for step in chosen:
                values.append(step(values[-1], element))
            return values

        return function

    # Steps that do not fit the value before them fail while tracing, and are left out.
    kept, traced = [], Traced(chain([]), (SPECS,))
    for step in steps:
        try:
            traced = Traced(chain([*kept, step]), (SPECS,))
            kept.append(step)
        except (tf.errors.ShapeError, tf.errors.DTypeError, tf.errors.UnimplementedError):
            pass
    rng = np.random.default_rng(seed)
    assert traced.reason is None
    assert_paths_agree(chain(kept), traced, [random_element(rng) for _ in range(6)])
