"""What later passes give: epochs, caches in files, and generators that are used up."""

import random

import numpy as np
import pytest

import seqfeed as sf
import seqfeed.tf as tf

Dataset = tf.data.Dataset
NUMBER = tf.TensorSpec([], tf.int64)


def plain(dataset):
    return [int(x) for x in dataset]


def test_datasets_that_are_derived_in_the_loop_get_new_orders():
    shuffled = Dataset.range(50).shuffle(50, seed=0)
    native = sf.from_slices(list(range(50))).shuffle(seed=0)
    for derive in (
        lambda: shuffled.map(abs),
        lambda: shuffled.skip(5),
        lambda: shuffled.map(abs).to_native(),
        lambda: Dataset.from_native(native),
    ):
        assert len({tuple(plain(derive())) for _ in range(3)}) == 3


def adding(k):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [k]), -1)
    source, array = Dataset.range(3), np.arange(3) + k
    return {
        "traced": source.map(lambda x: x + k),
        "untraced": source.map(lambda x: x + k if x >= 0 else x),
        "table": source.map(lambda x: x + tf.cast(table.lookup(tf.constant("a")), tf.int64)),
        "tensor": Dataset.from_tensor_slices(array),
        "py_function": source.map(
            lambda x: tf.reshape(tf.numpy_function(lambda i: array[i], [x], tf.int64), [])
        ),
        "filter": Dataset.range(9).filter(lambda x: k <= x < k + 3),
        "flat_map": Dataset.range(1).flat_map(lambda _: source.map(lambda x: x + k)),
        "scan": source.scan(np.int64(k), lambda total, x: (total, total + x)),
        "generator": Dataset.from_generator(lambda: range(k, k + 3), output_signature=NUMBER),
        "range": Dataset.range(k, k + 3),
        "buckets": Dataset.from_tensor_slices(array)
        .bucket_by_sequence_length(lambda _: 1, [5], [2, 2])
        .unbatch(),
    }


@pytest.mark.parametrize("name", list(adding(0)))
def test_a_cache_is_built_again_only_if_its_elements_would_differ(name, tmp_path):
    path, builds = tmp_path / "cache", []
    for k in (1, 1, 2):
        assert plain(adding(k)[name].cache(str(path))) == [k, k + 1, k + 2]
        builds.append((path.stat().st_ino, path.stat().st_mtime_ns))
    assert builds[0] == builds[1] != builds[2]


def test_a_cache_goes_by_the_values_that_its_function_was_given(tmp_path):
    made = [Dataset.range(2).map(lambda x: x + k) for k in (1, 2)]  # noqa: B023
    assert [plain(each.cache(str(tmp_path / "cache"))) for each in made] == [[1, 2], [2, 3]]


@pytest.mark.parametrize(
    "read", [lambda d: d.map(tf.io.read_file), lambda d: d.flat_map(tf.data.TextLineDataset)]
)
def test_a_cache_follows_the_files_that_its_functions_read(read, tmp_path):
    for text in ("a", "bc"):
        (tmp_path / "text").write_text(text)
        dataset = read(Dataset.from_tensors(str(tmp_path / "text"))).cache(str(tmp_path / "cache"))
        assert list(dataset.as_numpy_iterator()) == [text.encode()]


def test_a_cache_that_cannot_be_checked_is_built_again(tmp_path):
    for k in (1, 2):
        steps = (k for _ in range(9))
        dataset = Dataset.range(1).filter(lambda x: int(x) + next(steps) == 2)  # noqa: B023
        with pytest.warns(sf.DataWarning, match="built anew in every run"):
            assert plain(dataset.cache(str(tmp_path / "cache"))) == [0] * (k - 1)


def test_a_cache_that_is_built_again_holds_the_same(tmp_path):
    def built(function):
        unknown = (x for x in ())
        dataset = Dataset.range(50).shuffle(50).map(lambda x: (unknown, function(x))[1])
        with pytest.warns(sf.DataWarning, match="built anew in every run"):
            return plain(dataset.cache(str(tmp_path / "cache")))

    def noisy(x):
        return x + tf.random.uniform([], 0, 2**40, tf.int64)

    assert built(noisy) == built(noisy)
    with pytest.raises(Exception, match="draws random numbers of its own"):
        built(lambda x: int(x) + random.randrange(2**30))


@pytest.mark.parametrize("again", [lambda values: values, lambda values: (x for x in values)])
def test_a_generator_that_is_used_up_is_an_error(again):
    values = iter(range(3))
    dataset = Dataset.from_generator(lambda: again(values), output_signature=NUMBER).map(int)
    assert plain(dataset) == [0, 1, 2]
    with pytest.raises((tf.errors.OpError, sf.DataError), match="used up"):
        plain(dataset)


def test_ranks_share_a_generator_unless_it_draws():
    def shares(generator):
        native = Dataset.from_generator(generator, output_signature=NUMBER).to_native().batch(2)
        return sorted(int(x) for rank in range(2) for b in native.distribute(rank, 2) for x in b)

    assert shares(lambda: range(20)) == list(range(20))
    with pytest.raises(sf.DataError, match="random numbers of its own"):
        shares(lambda: random.sample(range(20), 20))


@pytest.mark.parametrize(
    "stage",
    [
        lambda d: d.bucket_by_sequence_length(lambda _: 1, [5], [2, 2]),
        lambda d: d.scan(0, lambda total, x: (total, x)),
        lambda d: d.apply(tf.data.experimental.assert_cardinality(8)),
        lambda d: d.filter(lambda x: x > 0),
        lambda d: d.ignore_errors(),
    ],
)
def test_a_position_that_counts_one_ranks_elements_fits_no_other_world_size(stage):
    def share(world_size):
        rows = sf.from_slices(list(range(16))).distribute(0, world_size)
        return iter(stage(Dataset.from_native(rows)).to_native())

    next(before := share(2))
    with pytest.raises(sf.StateError, match="world_size"):
        share(4).load_state_dict(before.state_dict())
