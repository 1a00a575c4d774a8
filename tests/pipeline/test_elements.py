import collections
import gc
import itertools
import pickle
import warnings
import weakref
from pathlib import Path

import numpy as np
import pytest
from support import flip, framed, tiny_blocks, until_error, values

import seqfeed as sf

Point = collections.namedtuple("Point", "x y")


def test_elements_nest_dicts_and_tuples():
    dataset = sf.from_slices(({"p": Point([1, 2], ["a", "b"]), "s": [[1], [2, 3]]}, [0.5, 1.5]))
    [(features, labels)] = dataset.padded_batch(2, fill={"s": -1})
    assert (features["p"].x.tolist(), features["p"].y.tolist()) == ([1, 2], [b"a", b"b"])
    assert (features["s"].values.tolist(), labels.tolist()) == ([[1, -1], [2, 3]], [0.5, 1.5])


def test_a_tuple_is_unpacked_if_the_function_takes_that_many():
    pairs = sf.from_slices(([1, 2], [10, 20]))
    assert list(pairs.map(lambda a, b: a + b)) == list(pairs.map(sum)) == [11, 22]
    assert list(pairs.filter(lambda pair: pair[0] > 1)) == [(2, 20)]


def test_a_batchs_layout_follows_from_types_and_never_from_values():
    dataset = sf.from_slices({"fixed": np.ones((3, 2)), "lists": [[1, 2]] * 3})

    def layouts(ds):
        return {tuple(type(column) for column in batch.values()) for batch in ds.batch(2)}

    assert (
        layouts(dataset)
        == layouts(dataset.map(lambda r: {k: v * 2 for k, v in r.items()}))
        == {(np.ndarray, sf.Ragged)}
    )
    renamed = dataset.map(lambda r: {"kept": r["fixed"], "new": np.zeros(4)})
    assert layouts(renamed) == {(np.ndarray, sf.Ragged)}
    assert layouts(dataset.map(lambda r: {"new": np.zeros(4)}, fixed=["new"])) == {(np.ndarray,)}


def test_empty_lists_do_not_change_a_columns_type():
    [batch] = sf.from_generator(
        lambda: [{"f": np.float32([1]), "s": ["a"]}, {"f": [], "s": []}]
    ).padded_batch(2)
    assert (batch["f"].dtype, batch["s"].values.tolist()) == (np.float32, [[b"a"], [b""]])


def test_joining_datasets_changes_no_type():
    joined = sf.from_slices([2**62 + 1]).concatenate(sf.from_slices([0.5])).shuffle(2, seed=0)
    assert sorted(values(joined)) == [0.5, 2**62 + 1]


def test_elements_of_different_structure_cannot_be_batched():
    with pytest.raises(sf.SchemaError, match=r"dict of \['a'\] in one and a dict of \['b'\]"):
        list(sf.from_generator(lambda: [{"a": 1}, {"b": 1}]).batch(2))


@pytest.mark.parametrize(
    "stage",
    [
        lambda ds: ds,
        sf.Dataset.cache,
        lambda ds: ds.map(dict).cache(),
        lambda ds: ds.batch(2).cache(),
    ],
)
def test_delivered_arrays_are_writable_and_never_reused(stage):
    original = np.arange(8).reshape(4, 2)
    dataset = stage(sf.from_slices({"x": original, "r": [[1], [2, 3], [], [4]]}))
    expected = values(stage(sf.from_slices({"x": original.copy(), "r": [[1], [2, 3], [], [4]]})))
    for _ in range(3):
        elements = list(dataset)
        assert values(elements) == expected
        for element in elements:
            element["x"][...] = -1
            getattr(element["r"], "values", element["r"])[...] = -1


def test_a_generator_may_reuse_its_buffer():
    def rows():
        buffer = np.zeros(1, int)
        for buffer[0] in range(20):
            yield buffer

    assert values(sf.from_generator(rows)) == [[n] for n in range(20)]


def test_map_sees_every_element_once_and_in_order_even_before_a_shuffle():
    counter = itertools.count()
    numbered = (
        sf.from_slices(np.arange(500)).map(lambda n: (n, next(counter))).skip(3).shuffle(50, seed=0)
    )
    assert all(n == count for n, count in numbered)
    assert next(counter) == 500


def test_transform_works_on_columns_before_and_after_batching():
    dataset = sf.from_slices({"x": [[1], [2, 3]], "y": [1, 2]})
    functions = {"x": lambda column: column.lengths, "y": np.negative}
    expected = [{"x": [1, 2], "y": [-1, -2]}]
    assert values(dataset.transform(**functions).batch(2)) == expected
    assert values(dataset.padded_batch(2).transform(**functions)) == expected
    with pytest.raises(sf.SchemaError, match="no column 'z'"):
        list(dataset.transform(z=abs))
    with pytest.raises(sf.SchemaError, match="returned 0 rows"):
        list(dataset.transform(y=lambda column: column[:0]))


def test_a_failing_column_function_is_narrowed_to_its_record(tmp_path):
    def strict(column):
        if (column == 700).any():
            raise KeyError("bad id")
        return column

    [path] = sf.write(tmp_path / "a", {"n": np.arange(1000)})
    seen, error = until_error(sf.read(path).transform(n=strict), KeyError)
    assert (len(seen), error.__notes__) == (700, [f"{path}, record 700: raised for this element"])


def test_stop_iteration_in_a_function_is_not_the_end_of_the_data():
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(sf.from_slices([1, 2]).map(lambda _: next(iter([]))))


def test_cache_needs_a_complete_pass():
    starts = []
    dataset = sf.from_generator(lambda: starts.append(1) or range(5000)).cache()
    assert [(len(list(ds)), len(starts)) for ds in (dataset.take(1), dataset, dataset)] == [
        (1, 1),
        (5000, 2),
        (5000, 2),
    ]


def test_parse_after_batching(tmp_path):
    records = sf.read_records(sf.write(tmp_path / "a", {"x": [[1], [2, 3], []]}))
    assert values(records.batch(2).parse()) == [{"x": [[1], [2, 3]]}, {"x": [[]]}]


def test_datasets_survive_pickling_with_their_order(tmp_path):
    dataset = (
        sf.read(sf.write(tmp_path / "a", {"n": np.arange(50)}))
        .shuffle()
        .padded_batch(7)
        .cache()
        .prefetch()
    )
    expected = values(dataset.iterate(epoch=0))
    assert values(pickle.loads(pickle.dumps(dataset))) == expected


@pytest.mark.parametrize(
    "mistake",
    [
        lambda ds: ds.batch(0),
        lambda ds: ds.batch(2.5),
        lambda ds: ds.take(-2),
        lambda ds: ds.shard(2, 2),
        lambda ds: ds.shuffle(0),
        lambda ds: ds.shuffle(chunks=True),
        lambda ds: ds.repeat().shuffle(),
        lambda ds: ds.map("text"),
        lambda ds: ds.zip([1]),
        lambda ds: ds.split([0.5, 0.4]),
        lambda ds: ds.distribute(2, 2),
        lambda ds: ds.parse({"x": "int64"}),
        lambda ds: ds.iterate(threads=0),
        lambda ds: sf.mix([ds], [1, 2]),
        lambda ds: sf.from_slices({"a": [1], "b": [1, 2]}),
        lambda ds: sf.from_generator(iter([])),
    ],
)
def test_arguments_are_checked_when_the_pipeline_is_built(mistake):
    with pytest.raises((TypeError, ValueError)):
        mistake(sf.from_slices([1, 2]))


def test_a_mapped_function_may_reuse_its_buffer():
    buffer = np.zeros(1, int)
    dataset = sf.from_slices(np.arange(5)).map(lambda n: np.add(n, 0, out=buffer))
    assert values(dataset.batch(5)) == [[[0], [1], [2], [3], [4]]]


def test_batches_made_inside_flat_map_are_written_and_split_as_batches(tmp_path):
    batches = sf.from_slices([3]).flat_map(lambda n: sf.from_slices({"n": np.arange(n)}).batch(3))
    for dataset in (batches, batches.unbatch()):
        assert values(sf.read(sf.write(tmp_path / "a", dataset))) == [{"n": n} for n in range(3)]
    assert [values(batches.distribute(r, 2)) for r in range(2)] == [[{"n": [0]}], [{"n": [1, 2]}]]


@pytest.mark.parametrize("size", [1, 3, 100])
def test_transform_treats_each_row_alone_whatever_the_block_size(monkeypatch, size):
    tiny_blocks(monkeypatch, size)
    rows = [{"id": 2**53 + 1, "t": 2**53 + 1, "s": [n]} for n in range(12)]
    rows[4] = {**rows[4], "optional": b"a", "s": []}
    rows[5] = {"id": 0.5, "t": 0.5, "s": [0.5]}
    dataset = sf.from_generator(lambda: rows).transform(t=np.negative, s=np.negative)
    expected = [{**row, "t": -row["t"], "s": [-x for x in row["s"]]} for row in rows]
    assert repr(values(dataset)) == repr(expected)
    del rows[9]["t"]
    seen, error = until_error(dataset, sf.SchemaError)
    assert (len(seen), error.record) == (9, 9)


def test_transform_after_map_tells_fixed_columns_from_sequences():
    data = {name: np.ones((4, 2)) for name in "abcd"} | {"e": [[1, 2]] * 4, "f": [[1, 2]] * 4}
    functions = {
        "b": np.negative,
        "c": lambda column: column[:, :1],
        "d": sf.Ragged.from_list,
        "e": np.negative,
        "f": np.asarray,
    }
    [batch] = sf.from_slices(data).map(dict).transform(**functions).batch(4)
    assert [name for name in batch if isinstance(batch[name], sf.Ragged)] == ["d", "e"]


def strip_zeros(row):
    return {**row, "x": row["x"][row["x"] > 0]}


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "between",
    [
        lambda ds, _: ds,
        lambda ds, _: ds.map(dict),
        lambda ds, _: ds.transform(x=np.abs),
        lambda ds, _: ds.cache(),
        lambda ds, folder: ds.cache(folder),
    ],
)
def test_a_fixed_column_whose_length_comes_to_vary_never_changes_type(tmp_path, order, between):
    full = np.array([[1, 2, 3], [4, 5, 6], [7, 0, 0], [8, 9, 1]])[::order]
    source = sf.from_slices({"x": full, "s": [[1]] * 4})
    assert len(list(source.map(strip_zeros))) == 4
    with pytest.raises(sf.SchemaError, match=r"shape \(3,\) in only some.*ragged=\['x'\]"):
        list(between(source.map(strip_zeros), tmp_path).padded_batch(2, max_length=2))
    batches = between(source.map(strip_zeros, ragged="x"), tmp_path).padded_batch(2, max_length=2)
    rows = [row for batch in batches for row in batch["x"].to_list()]
    assert rows == [[1, 2], [4, 5], [7], [8, 9]][::order]


def test_true_stands_for_the_columns_that_are_not_named():
    source = sf.from_slices({"a": np.ones((2, 2)), "b": np.ones((2, 2))})
    for options in ({"fixed": "a", "ragged": True}, {"fixed": True, "ragged": "b"}):
        [batch] = source.map(dict, **options).batch(2)
        assert (type(batch["a"]), type(batch["b"])) == (np.ndarray, sf.Ragged)
    with pytest.raises(ValueError, match="both fixed and ragged"):
        source.map(dict, fixed="a", ragged="a")


@pytest.mark.parametrize("option", ["fixed", "ragged"])
def test_map_refuses_the_name_of_no_column(option):
    with pytest.raises(sf.SchemaError, match=r"no column 'vectr'\. Did you mean 'vector'"):
        list(sf.from_slices([1]).map(lambda _: {"vector": [1, 2]}, **{option: "vectr"}))


@pytest.mark.parametrize("other", [[[1, 2], [3, 4], [5], [6, 7]], np.ones((4, 3), int)])
@pytest.mark.parametrize(
    "paired",
    [
        lambda a, b, _: a.zip(b).map(lambda u, v: (u, v)),
        lambda a, b, _: a.zip(b).map(lambda u, v: ({"x": u["x"] + 0}, {"x": v["x"] + 0})),
        lambda a, b, _: b.zip(a).map(lambda v, u: (u, v)),
        lambda a, b, _: a.map(dict).zip(b),
        lambda a, b, _: b.map(dict).zip(a.map(dict)).map(lambda v, u: (u, v)),
        lambda a, b, _: a.map(dict).zip(b).transform(x=np.abs),
        lambda a, b, folder: a.map(dict).zip(b).cache(folder),
    ],
)
def test_columns_of_one_name_keep_their_own_layouts(tmp_path, other, paired):
    fixed, other = sf.from_slices({"x": np.arange(8).reshape(4, 2)}), sf.from_slices({"x": other})
    expected = list(fixed.zip(other).batch(2))
    assert repr(list(paired(fixed, other, tmp_path).batch(2))) == repr(expected)


@pytest.mark.parametrize("depth", [1, 2, 3])
@pytest.mark.parametrize(
    "keep", [lambda ds, _: ds, lambda ds, _: ds.cache(), lambda ds, folder: ds.cache(folder)]
)
def test_batches_made_inside_flat_map_stay_batches_to_later_stages(tmp_path, keep, depth):
    def batches(source, size, depth=depth):
        if not depth:
            return source.batch(size)
        return sf.from_slices([0]).flat_map(lambda _: batches(source, size, depth - 1))

    dataset = keep(batches(sf.from_slices({"x": [1, 2, 3, 5]}), 2), tmp_path)
    for _ in range(2):
        assert dataset.to_arrow().read_all().to_pydict() == {"x": [1, 2, 3, 5]}
        shifted = dataset.transform(x=lambda column: column - column.min())
        assert values(shifted) == [{"x": [0, 1]}, {"x": [0, 2]}]
    records = sf.read_records(sf.write(tmp_path / "a", {"x": [1, 2, 3]}))
    assert values(batches(records, 2).parse()) == [{"x": [1, 2]}, {"x": [3]}]


def damaged(path):
    path.write_bytes(flip(framed([b"lost", b"kept"]), 12))
    return sf.read_records(path, on_damage="skip")


def skipped_files(dataset):
    with pytest.warns(sf.DataWarning, match="Skipped bytes"):
        list(iterator := iter(dataset))
    return [Path(each["path"]).name for each in iterator.report()["skipped"]]


@pytest.mark.parametrize(
    "keep",
    [
        lambda ds, _: ds.cache(),
        lambda ds, _: ds.cache().shuffle(seed=0),
        lambda ds, _: sf.from_slices([0]).flat_map(lambda _: ds).cache(),
        lambda ds, folder: ds.cache(folder),
    ],
)
def test_a_cache_reports_skipped_damage_in_every_pass(tmp_path, keep):
    dataset = keep(damaged(tmp_path / "a"), tmp_path)
    assert [skipped_files(dataset) for _ in range(3)] == [["a"]] * 3


def test_a_cache_remembers_its_own_damage_and_no_other(tmp_path):
    a, b = (damaged(tmp_path / name) for name in "ab")
    cached = a.cache()
    assert skipped_files(a.concatenate(cached.zip(b))) == ["a", "b"]
    assert skipped_files(cached) == ["a"]


@pytest.fixture
def payloads(tmp_path):
    return list(sf.read_records(sf.write(tmp_path / "five", {"n": np.arange(5)})))


@pytest.mark.parametrize("sample_bytes", [1, 60, 1 << 20])
@pytest.mark.parametrize("written", [False, True])
def test_inference_loses_and_repeats_nothing(
    tmp_path, monkeypatch, payloads, sample_bytes, written
):
    monkeypatch.setattr("seqfeed.messages.inference.SAMPLE_BYTES", sample_bytes)
    once, calls = iter(payloads), []
    dataset = sf.from_generator(lambda: once).map(lambda r: calls.append(r) or r).parse().prefetch()
    rows = sf.read(sf.write(tmp_path / "copy", dataset)) if written else dataset
    assert (values(rows), calls) == ([{"n": n} for n in range(5)], payloads)


def test_a_source_that_the_schema_has_used_up_is_an_error(payloads):
    once = iter(payloads)
    dataset = sf.from_generator(lambda: once).parse()
    assert dataset.schema == {"n": sf.Fixed("int64")}
    with pytest.raises(sf.DataError, match="used up"):
        list(dataset)


@pytest.mark.parametrize("begin", [lambda ds: ds.schema, lambda ds: next(iter(ds))])
def test_an_iterator_that_was_begun_before_is_an_error(monkeypatch, payloads, begin):
    monkeypatch.setattr("seqfeed.messages.inference.SAMPLE_BYTES", 60)
    once = iter(payloads * 2000)
    begin(dataset := sf.from_generator(lambda: once).parse())
    with pytest.raises(sf.DataError, match="used up"):
        list(dataset)


@pytest.mark.parametrize("wrap", [lambda once: once, lambda once: (n for n in once)])
def test_a_source_that_one_pass_uses_up_is_an_error_not_an_empty_epoch(wrap):
    once = (n for n in range(3))
    seen, error = until_error(sf.from_generator(lambda: wrap(once)).repeat(), sf.DataError)
    assert (seen, "used up" in str(error)) == ([0, 1, 2], True)
    assert list(sf.from_generator(list).repeat(2)) == []


class Rewinding:
    def __iter__(self):
        self.numbers = iter(range(10_000))
        return self

    def __next__(self):
        return next(self.numbers)


@pytest.mark.parametrize(
    "dataset",
    [sf.from_generator(Rewinding), sf.from_slices([0]).flat_map(lambda _: Rewinding())],
)
def test_an_iterator_that_rewinds_in_iter_is_read_once(dataset):
    assert values(dataset.take(10_001)) == list(range(10_000))


def test_an_iterator_that_rewinds_in_iter_is_resumed_and_counted_once():
    first, second = (iter(sf.from_generator(Rewinding)) for _ in range(2))
    assert [next(first) for _ in range(3)] == [0, 1, 2]
    second.load_state_dict(first.state_dict())
    assert next(second) == 3
    assert len(sf.Vocabulary.fit(Rewinding())) == len(sf.Vocabulary.fit(range(10_000)))


def test_an_iterator_that_rewinds_or_is_new_is_not_suspected_or_kept():
    shared, alive = Rewinding(), weakref.WeakSet()

    def new():
        alive.add(source := Rewinding())
        return (n for n in source)

    for function in (lambda: shared, new):
        dataset = sf.from_generator(function)
        with warnings.catch_warnings(action="error"):
            assert [values(dataset.take(2)) for _ in range(2)] == [[0, 1]] * 2
        gc.collect()
        assert not alive


@pytest.mark.parametrize("kind", [OSError, ValueError])
def test_an_error_within_the_sample_keeps_its_place(payloads, kind):
    def records():
        yield from payloads[:3]
        raise kind("gone")

    seen, _ = until_error(sf.from_generator(records).parse(), kind)
    assert seen == [{"n": n} for n in range(3)]


@pytest.mark.parametrize("schema", [None, {"n": sf.Fixed("int64")}])
def test_the_records_before_an_element_that_is_none_are_delivered(payloads, schema):
    dataset = sf.from_generator(lambda: [*payloads, 3, *payloads]).parse(schema)
    seen, error = until_error(dataset, sf.SchemaError)
    assert seen == [{"n": n} for n in range(5)]
    assert "one serialized record" in str(error)


def test_every_epoch_infers_the_same_schema(tmp_path, monkeypatch):
    monkeypatch.setattr("seqfeed.messages.inference.SAMPLE_BYTES", 100)
    files = sf.write(tmp_path / "a", [{"n": [1] * (1 + (n == 0))} for n in range(8)])
    schemas = []
    for epoch in range(8):
        dataset = sf.read_records(files).shuffle(seed=1).map(lambda r: r).parse()
        next(dataset.iterate(epoch=epoch))
        schemas.append(dataset.schema)
    assert schemas == schemas[:1] * 8


@pytest.mark.parametrize("block", [1, 8, 48])
def test_a_shape_that_is_named_fixed_is_that_of_the_first_result(monkeypatch, block):
    monkeypatch.setattr("seqfeed.pipeline.engine.scheduler.Pace.MOST", block)
    rows = sf.from_slices(np.arange(48)).map(lambda n: {"x": np.zeros(2 + n // 8 % 2)}, fixed=True)
    seen, error = until_error(rows.batch(8), sf.SchemaError)
    assert (len(seen), error.record) == (1, 8)


def test_transform_finds_nested_columns_in_mapped_elements():
    pairs = sf.from_slices([1, 2]).map(lambda n: ({"x": n, "in": {"x": [n]}}, n))
    assert values(pairs.transform(x=np.negative))[1] == ({"x": -2, "in": {"x": [-2]}}, 2)


@pytest.mark.parametrize("method", ["batch", "padded_batch"])
@pytest.mark.parametrize("value", [1, "a"])
def test_files_inferred_differently_do_not_make_a_batch_of_objects(
    tmp_path, monkeypatch, method, value
):
    monkeypatch.chdir(tmp_path)
    paths = sf.write("a", [{"x": [value]}]) + sf.write("b", [{"x": [value, value]}])
    rows = sf.from_slices(paths).interleave(sf.read)
    with pytest.raises(sf.SchemaError, match="'x' is a single value in some elements"):
        list(getattr(rows, method)(2))


def test_padded_batches_are_padded_together_as_nested_sequences():
    rows = sf.from_slices({"x": [[1], [2, 3], [4, 5, 6]]})
    [batch] = rows.padded_batch(2).padded_batch(2, fill=-1)
    assert batch["x"].values.tolist() == [[[1, -1, -1], [2, 3, -1]], [[4, 5, 6], [-1, -1, -1]]]
    assert batch["x"].to_ragged().to_list() == [[[1], [2, 3]], [[4, 5, 6]]]
