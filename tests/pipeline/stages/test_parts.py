"""An element stays in its part: whatever the epoch, the files' order, or its column's type."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
from support import flip, resumed, tiny_blocks, values

import seqfeed as sf

ROWS = sf.from_slices({"x": np.arange(60), "s": [[1] * (n % 7 + 1) for n in range(60)]})


def members(dataset):
    return {int(row["x"]) for row in dataset}


def second(dataset, **options):
    return dataset.split([0.7, 0.3], **options)[1]


@pytest.mark.parametrize("cut", [lambda d: d.skip(2), lambda d: d.shard(2, 0)])
@pytest.mark.parametrize(
    "moving",
    [
        lambda: ROWS.shuffle(seed=0).map(dict).batch(2),
        lambda: ROWS.shuffle(5, seed=0),
        lambda: ROWS.batch_by_length(4),
        lambda: sf.mix([ROWS, ROWS], seed=0),
        lambda: ROWS.concatenate(ROWS.shuffle(seed=0)),
        lambda: ROWS.random_map(lambda _, rng: rng.random(), seed=0).filter(lambda x: x < 0.5),
        lambda: sf.from_slices([0]).flat_map(lambda _: ROWS.shuffle(seed=0)),
    ],
)
def test_parts_by_position_of_what_moves_are_refused(moving, cut):
    with pytest.raises(ValueError, match=r"leak.*split\(\)"):
        list(cut(moving()))


@pytest.mark.parametrize(
    "steady",
    [
        lambda: ROWS.shuffle(reshuffle=False),
        lambda: ROWS.shuffle(seed=0).cache(),
        lambda: ROWS.random_map(lambda row, _: row),
    ],
)
def test_parts_of_what_stays_in_place_stay_apart(steady):
    dataset = steady()
    train, validation = dataset.take(40), dataset.skip(40)
    assert len(set().union(*(members(train) for _ in range(3))) | members(validation)) == 60
    assert all(len(members(validation) - members(train)) == 20 for _ in range(3))


def test_take_alone_is_a_fresh_sample_and_shards_need_a_seed():
    sample = ROWS.shuffle(seed=0).take(10)
    assert members(sample) != members(sample)
    with pytest.raises(ValueError, match="needs a seed"):
        ROWS.shuffle(reshuffle=False).shard(2, 0)


@pytest.fixture
def paths(tmp_path):
    return sf.write(tmp_path / "a.tfrecord", {"x": np.arange(600)}, shards=3)


@pytest.mark.parametrize(
    "read",
    [
        sf.read,
        lambda paths: sf.read(paths[::-1]).indexed(),
        lambda paths: sf.read(set(paths)).shuffle(seed=1).map(dict).repeat(2),
        lambda paths: sf.read(paths).shuffle(9, seed=1, chunks=True),
    ],
)
def test_a_record_goes_by_its_content(paths, read, monkeypatch):
    expected = members(second(sf.read(paths)))
    assert (len(expected), sorted(expected)[:5]) == (166, [3, 8, 15, 16, 17])
    tiny_blocks(monkeypatch, 7)
    assert members(second(read(paths))) == expected
    assert members(second(read(paths)).shuffle(seed=0)) == expected
    added = sf.write(Path(paths[0]).with_name("0.tfrecord.gz"), {"x": np.arange(600, 700)})
    assert members(second(read(added + paths))) & set(range(600)) == expected


def marked(row):
    return {**row, "s": [row["x"]] * 3, "tag": "a"}


BETWEEN = {
    "cache": lambda d: d.cache(),
    "disk": lambda d: d.cache("x.cache"),
    "take": lambda d: d.take(500),
    "skip, shard": lambda d: d.skip(7).shard(2, 1),
    "concatenate": lambda d: d.take(200).concatenate(d.map(dict).skip(200)),
    "mix": lambda d: sf.mix([d.take(200), d.skip(200)], seed=0),
    "filter": lambda d: d.filter(lambda row: row["x"] % 3).take(300),
    "select": lambda d: d.assign(y=lambda c: c["x"]).select("x").take(500),
    "sample": lambda d: d.map(marked).cache().shuffle(seed=0).shuffle(9, seed=0).take(600),
    "two caches": lambda d: d.map(marked).cache("x.cache").map(dict).prefetch().cache("y.cache"),
    "windows": lambda d: d.map(marked).windows(2).cache(),
    "draws": lambda d: d.map(marked).crop(2, seed=0).cache(),
    "split by key": lambda d: d.split([0.5, 0.5], key="x")[0].indexed().cache(),
}


@pytest.fixture(params=["records", "table", "generator"])
def source(request, paths, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if request.param == "table":
        Path("a.csv").write_text("x,z\n" + "".join(f"{n},{-n}\n" for n in range(600)))
        return sf.read_table("a.csv")
    rows = sf.from_generator(lambda: ({"x": n} for n in range(600)))
    return sf.read(paths) if request.param == "records" else rows


@pytest.mark.parametrize("name", BETWEEN)
def test_the_stages_before_a_split_do_not_decide_a_records_side(source, name, monkeypatch):
    tiny_blocks(monkeypatch, 64)
    whole = BETWEEN[name](source)
    rows, side = values(whole.iterate(epoch=0)), members(second(source))
    part = second(whole)
    expected = [row for row in rows if row["x"] in side]
    for dataset in (part, second(whole), part.indexed()):
        assert values(dataset.iterate(epoch=0)) == expected
    assert members(part.shuffle(seed=0)) == members(expected)
    assert members(second(part.cache())) == members(expected) & members(second(second(source)))
    iterator = part.iterate(epoch=0)
    next(iterator)
    assert values(resumed(second(whole), iterator.state_dict())) == expected[1:]


@pytest.mark.parametrize("path", [None, "x.cache"])
def test_the_parts_of_a_cache_share_it_and_keep_fixed_shapes(source, path):
    def paired(row):
        calls.append(None)
        return np.array([row["x"], 0])

    calls = []
    cached = source.map(paired, fixed=True).cache(path, version=1)
    for part in (*cached.split([0.5, 0.5]), *cached.split([0.9, 0.1])):
        assert all(batch.shape[1:] == (2,) for batch in list(part.padded_batch(4)))
    assert len(calls) == 600


@pytest.mark.parametrize(
    "name", ["cache", "disk", "take", "filter", "sample", "windows", "draws", "split by key"]
)
@pytest.mark.parametrize("moved", [lambda d: d.shuffle(seed=0), lambda d: d.filter(len)])
def test_a_row_in_memory_goes_by_its_position_in_the_source(name, moved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    whole = BETWEEN[name](moved(ROWS).where(lambda c: c["x"] > 4))
    part = second(whole)
    assert members(part) == members(part.shuffle()) == members(whole) & members(second(ROWS))
    if name != "draws":
        halves = part.map(dict).cache().split([0.5, 0.5], by="content")
        assert members(halves[0]) | members(halves[1]) == members(part)
    next(iterator := iter(second(whole, by="position")))
    assert values(resumed(part, iterator.state_dict())) == values(iterator)


def test_an_error_after_such_a_split_names_its_record(paths):
    part = second(sf.read(paths).cache()).concatenate(sf.read(paths)).shuffle(999, seed=0)
    with pytest.raises(sf.SchemaError, match=r"a-0000.*record \d+"):
        list(part.transform(x=lambda _: None))


@pytest.mark.parametrize("name", ["cache", "disk", "concatenate"])
def test_a_position_saved_with_such_a_split_by_position_goes_on(source, name):
    old, new = (second(BETWEEN[name](source), by=by) for by in ("position", None))
    next(iterator := iter(old))
    assert values(resumed(new, iterator.state_dict())) == values(iterator)


def test_a_split_of_indexed_files_has_a_length_and_keeps_its_hashes(paths, monkeypatch):
    part = second(sf.read(paths)).indexed()
    assert values(part[i] for i in range(len(part))) == values(part)
    monkeypatch.setattr("seqfeed.pipeline.stages.content_hashes.of_elements", None)
    assert len(second(sf.read(paths)).shuffle(seed=0)) == len(part)
    assert len(sf.clear_cache(paths)) == 6


@pytest.mark.filterwarnings("ignore::seqfeed.DataWarning")
@pytest.mark.parametrize("then", [lambda d: d, lambda d: d.shuffle(seed=0)])
def test_a_skipped_record_moves_no_other(paths, then):
    before = members(second(sf.read(paths)))
    Path(paths[0]).write_bytes(flip(Path(paths[0]).read_bytes(), 14))
    assert members(then(second(sf.read(paths, on_damage="skip")))) == before - {0}


def test_generators_and_combinations_go_by_content(paths):
    def in_any_order():
        return [{"x": n, "tag": None, "s": [n] * (n % 3)} for n in random.sample(range(99), 99)]

    halves = ROWS.take(30), ROWS.skip(30)
    for make in (
        lambda: sf.from_generator(in_any_order),
        lambda: sf.mix(halves),
        lambda: sf.from_slices(random.sample(paths, 3)).interleave(sf.read),
    ):
        assert members(second(make())) == members(second(make())) != set()
    mixed = second(sf.mix(halves, seed=0))
    assert values(mixed) != values(mixed)


def test_a_row_goes_by_its_values_whatever_their_types_and_order():
    def part(row):
        return members(second(sf.from_generator(lambda: map(row, range(200)))))

    expected = part(lambda n: {"x": n, "half": n / 2, "word": f"w{n}"})
    assert part(lambda n: {"word": [f"w{n}"], "half": np.float32(n / 2), "x": str(n)}) == expected
    gaps = {"a": np.nan, "b": "", "c": [], "d": None}
    assert part(lambda n: {"x": float(n), "half": n / 2, "word": f"w{n}", **gaps}) == expected


@pytest.mark.parametrize("as_key", [float, str, np.int32, "{}.0".format, lambda n: [n]])
def test_a_key_is_the_same_in_any_type(as_key):
    def part(convert, **options):
        keys = [convert(n) for n in range(-99, 99)]
        return members(second(sf.from_slices({"x": np.arange(198), "k": keys}), key="k", **options))

    assert part(as_key) == part(int) == part(int, by="typed") != part(str, by="typed")
    assert part("00{}".format) != part(int)


@pytest.mark.parametrize(
    "earlier",
    [
        lambda paths: ROWS.shuffle(seed=0).batch(2),
        lambda paths: sf.read(paths).batch(2),
        lambda paths: sf.read(paths).random_map(lambda row, _: row).zip(ROWS),
    ],
)
def test_a_split_of_what_depends_on_order_or_chance_is_refused(paths, earlier):
    with pytest.raises(ValueError, match="split before"):
        second(earlier(paths))
    assert list(second(earlier(paths), by="position", seed=1))


def test_a_position_saved_with_a_split_by_position_keeps_all_its_parts(paths):
    old, new = (sf.read(paths).split([0.7, 0.3], by=by) for by in ("position", None))
    trained, training = (parts[0].shuffle(seed=0).batch(8) for parts in (old, new))
    iterator = iter(trained)
    next(iterator)
    with pytest.raises(sf.StateError):
        resumed(new[0].batch(8), iterator.state_dict())
    assert members(new[1]) != members(old[1])
    going_on = resumed(training, iterator.state_dict())
    assert json.dumps(going_on.state_dict()) == json.dumps(iterator.state_dict())
    assert (values(going_on), values(training)) == (values(iterator), values(trained))
    assert members(new[1]) == members(old[1])


@pytest.mark.parametrize("reshuffle", [True, False])
def test_parts_are_disjoint_when_nested_datasets_shuffle_without_a_seed(reshuffle):
    def fifty(i):
        return sf.from_slices(np.arange(50) + 50 * i).shuffle(reshuffle=reshuffle)

    first, second = sf.from_slices(np.arange(2)).flat_map(fifty).split([0.5, 0.5])
    assert sorted(values(first) + values(second)) == list(range(100))
    assert sorted(values(sf.mix([first, second]))) == list(range(100))


@pytest.mark.parametrize("key", ["k", lambda row: row["k"]])
def test_the_part_of_a_key_does_not_depend_on_its_neighbours(key):
    def part(rows):
        return [row["k"] for row in sf.from_generator(lambda: rows).split([0.5, 0.5], key=key)[0]]

    whole = [{"k": k} for k in range(60)]
    mixed = [row for each in whole for row in (each, {"k": 0.5, "optional": 1})]
    expected = sf.from_slices({"k": np.arange(60)}).split([0.5, 0.5], key="k")[0]
    assert [k for k in part(mixed) if k != 0.5] == [row["k"] for row in expected]


def test_slips_in_a_split_say_what_to_do(tmp_path):
    rows = sf.read(sf.write(tmp_path / "a", [{"user": "a"}, {"user": None}]))
    with pytest.raises(TypeError, match="a fraction for each part"):
        rows.split(0.8)
    with pytest.raises(sf.SchemaError, match="with a default"):
        list(rows.split([0.5, 0.5], key="user")[0])


@pytest.mark.parametrize("cut", [lambda d: d.skip(2), lambda d: d.shard(2, 0)])
def test_parts_by_position_of_what_a_function_shuffles_or_samples_are_refused(cut):
    random.seed(0)
    for moving in (
        sf.from_generator(lambda: random.sample(range(99), 99)),
        ROWS.filter(lambda _: random.random() < 0.5),
    ):
        with pytest.raises(sf.DataError, match="random_map"):
            list(cut(moving))


def test_a_split_by_content_refuses_values_that_change_but_not_a_source_that_grows():
    noisy = sf.from_generator(lambda: ({"x": n, "z": random.random()} for n in range(40)))
    train, validation = noisy.split([0.5, 0.5])
    list(train)
    with pytest.raises(sf.SchemaError, match="change sides"):
        list(validation)
    rows = [{"x": n} for n in range(40)]
    part = second(sf.from_generator(lambda: rows))
    before = members(part)
    rows += [{"x": n} for n in range(40, 80)]
    assert before < members(part)


def test_an_id_is_not_rounded_for_the_floats_beside_it():
    with pytest.raises(sf.SchemaError, match=f"{2**53 + 1} would be rounded"):
        list(sf.from_generator(lambda: [2**53 + 1, float("nan")]).batch(2))


def test_parts_of_an_unseeded_order_stay_apart_when_one_of_them_is_resumed():
    def parts():
        shuffled = ROWS.shuffle(reshuffle=False)
        return shuffled.skip(20), shuffled.take(20)

    (train, validation), (new_train, new_validation) = parts(), parts()
    iter(new_train).load_state_dict(iter(train).state_dict())
    assert members(new_train) == members(train)
    assert members(new_validation) == members(validation)


@pytest.mark.parametrize("options", [{}, {"buffer_size": 4, "chunks": True}])
def test_a_reordered_dataset_can_be_shuffled_again_and_split(options):
    source = ROWS.shuffle(seed=0).take(60)
    part, later = (second(source.shuffle(seed=1, **options)) for _ in range(2))
    assert members(part) == members(part) == members(second(source))
    iterator, resuming = iter(part), iter(later)
    head = [next(iterator) for _ in range(5)]
    resuming.load_state_dict(iterator.state_dict())
    assert values(resuming) == values(iterator) != values(head)


@pytest.mark.parametrize("nested", [False, True])
def test_the_columns_that_are_selected_do_not_decide_a_records_side(tmp_path, nested):
    paths = sf.write(tmp_path / "a.tfrecord", {"x": np.arange(60), "a/y": np.arange(60)}, shards=2)
    schema = {"x": sf.Fixed("int64"), "a": {"y": sf.Fixed("int64")}} if nested else None
    both = sf.read(paths[0], schema).concatenate(sf.read(paths[1], schema))
    assert members(second(both.select("x"))) == members(second(both))


@pytest.mark.parametrize("then", [lambda a, b: a.concatenate(b), lambda a, _: a.skip(3)])
def test_the_windows_of_a_row_in_memory_stay_together_behind_other_stages(then):
    a, b = (
        sf.from_slices({"id": np.arange(first, first + 50), "x": [[1, 2, 3, 4]] * 50}).windows(2)
        for first in (0, 50)
    )
    train, validation = ([row["id"] for row in part] for part in then(a, b).split([0.5, 0.5]))
    assert train and validation and not {*train} & {*validation}
    assert sorted(train + validation) == [row["id"] for row in then(a, b)]
