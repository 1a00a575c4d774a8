"""What each stage declares, against what it is seen to do."""

import importlib
import os
import pkgutil
import tempfile

import numpy as np
import pytest
from support import resumed, values

import seqfeed as sf
import seqfeed.pipeline
from seqfeed.messages.protos import Example
from seqfeed.pipeline.engine.scheduler import load_in_order
from seqfeed.pipeline.engine.stage import Stage
from seqfeed.pipeline.stages import record_hashes

COUNT = 48


def rows(variant=0):
    """Rows with the same ids, whose other values and lengths depend on the variant."""
    ids = np.arange(COUNT)
    sequences = [[i] * (1 + (i + variant * (i // 3)) % 3) for i in ids]
    return sf.from_slices({"id": ids, "n": ids * (1 + variant) + variant, "seq": sequences})


def on_disk(dataset):
    return dataset.cache(tempfile.mkdtemp(dir=os.environ["SEQFEED_CACHE"]))


def steps_as_rows(row):
    return {"id": row["seq"], "step": np.arange(len(row["seq"]))}


OTHERS = sf.from_slices({"id": np.arange(COUNT) + COUNT, "n": [0] * COUNT, "seq": [[0]] * COUNT})

# The name of each class of stage that has inputs, and a way to put one on a dataset.
STAGES = {
    "Map": lambda d: d.map(lambda row: {**row, "n": -1}),
    "RandomMap": lambda d: d.random_map(lambda row, rng: {**row, "n": rng.random()}, seed=0),
    "TransformColumns": lambda d: d.transform(n=lambda n: -n - 1),
    "Assign": lambda d: d.assign(n=lambda c: -c["n"] - 1),
    "Select": lambda d: d.select("id"),
    "Where": lambda d: d.where(lambda c: c["n"] % 3 > 0),
    "SliceSteps": lambda d: d.slice_steps(1),
    "FilterSteps": lambda d: d.filter_steps(lambda c: c["seq"] > 9),
    "Crop": lambda d: d.assign(seq=lambda c: np.cumsum(c["seq"], axis=1)).crop(1, seed=0),
    "MaskSteps": lambda d: d.mask_steps("seq", 0.5, mask_id=-1, seed=0),
    "SampleNegatives": lambda d: d.sample_negatives("other", like="id", size=99, seed=0),
    "Join": lambda d: d.join({"id": [1], "other": [2]}, "id", default=0),
    "Windows": lambda d: d.windows(3, min_length=1),
    "PackSplit": lambda d: d.assign(seq=lambda c: np.cumsum(c["seq"], 1)).pack(4, overflow="split"),
    "Parse": lambda d: d.map(serialized).parse({"id": sf.Fixed("int64")}),
    "Assemble": lambda d: d.map(serialized).parse({"id": sf.Fixed("int64"), "no": {}}),
    "Late": lambda d: d.map(with_bytes).transform(raw=sf.Raw("uint8", ())),
    "Ahead": lambda d: sf.Dataset(last(STAGES["Late"](d).slice_steps(1), "Ahead")),
    "Filter": lambda d: d.filter(lambda row: row["n"] % 3),
    "Interleave": lambda d: d.interleave(lambda row: sf.from_slices(steps_as_rows(row)), 3),
    "Permute": lambda d: d.shuffle(seed=0),
    "PermuteRuns": lambda d: sf.Dataset(last(d.shuffle(1, seed=0, chunks=True), "PermuteRuns")),
    "Buffer": lambda d: d.shuffle(8, seed=0),
    "Take": lambda d: d.take(40),
    "Skip": lambda d: d.skip(2),
    "Shard": lambda d: d.shard(2, 1),
    "Repeat": lambda d: d.repeat(2),
    "Split": lambda d: d.split([0.8, 0.2], by="content")[0],
    "SplitByKey": lambda d: d.split([0.8, 0.2], key="n")[0],
    "Chosen": lambda d: d.split([0.8, 0.2], key="n")[0].indexed(),
    "Zip": lambda d: d.zip(OTHERS).map(lambda row, _: row),
    "Concatenate": lambda d: d.concatenate(OTHERS),
    "Mix": lambda d: sf.mix([d, OTHERS], seed=0),
    "Batch": lambda d: d.batch(2),
    "PaddedBatch": lambda d: d.padded_batch(2),
    "ByLength": lambda d: d.batch_by_length(2, window=12),
    "Pack": lambda d: d.pack(4, window=12),
    "Unbatch": lambda d: d.map(steps_as_rows).unbatch(),
    "Distribute": lambda d: d.distribute(1, 2),
    "Cache": lambda d: d.cache(),
    "DiskCache": on_disk,
    "_Hashing": lambda d: sf.Dataset(
        last(d.map(dict).take(40).split([1], by="content")[0], "_Hashing")
    ),
    "_Numbering": lambda d: (
        sf.Dataset(record_hashes._Numbering(d._stage)) if d._stage.in_memory else d
    ),
    "Prefetch": lambda d: d.prefetch(),
}


def serialized(row):
    example = Example()
    example.features.feature["id"].int64_list.value.append(row["id"])
    return example.SerializeToString()


def with_bytes(row):
    return {**row, "raw": b"a"}


def last(dataset, name):
    return [stage for stage in dataset._stage.walk() if type(stage).__name__ == name][-1]


def ids(elements):
    return [np.ravel(element["id"]).tolist() for element in values(elements)]


def flat(elements):
    return [i for each in ids(elements) for i in each]


def goes_back(make):
    """Whether a resumed pass begins by making an input again that has already been delivered."""
    iterator, delivered = iter(make(rows())), set()
    for _ in range(9):
        delivered.update(flat([next(iterator)]))
        made = []
        source = rows().map(lambda row, made=made: (made.append(row["id"]), row)[1])
        fresh = make(source)
        made.clear()
        run_from(fresh, iterator.state_dict()["position"])
        if made and delivered & set(made[: COUNT // 2]):
            return True
    return False


def run_from(dataset, position):
    with dataset._run(threads=1) as run:
        list(load_in_order(run.pull(dataset._stage, position), run))


def observed(name):
    make = STAGES[name]
    first, second = (values(make(rows()).iterate(epoch=epoch)) for epoch in (0, 1))
    try:
        shuffled = make(rows().shuffle(seed=1))
        frozen = ids(shuffled.iterate(epoch=0)) == ids(shuffled.iterate(epoch=1))
    except ValueError:
        frozen = False
    return {
        "by_value": ids(first) != ids(make(rows(variant=1))),
        "draws": first != second,
        "reorders": ids(first) != ids(second),
        "freezes": frozen,
        "repeats": len(set(map(repr, first))) < len(first),
        "joins": any(len(each) > 1 for each in ids(first)),
        "replays": goes_back(make),
    }


def test_every_class_of_stage_is_covered():
    for module in pkgutil.walk_packages(seqfeed.pipeline.__path__, "seqfeed.pipeline."):
        importlib.import_module(module.name)

    def family(kind):
        own = [each for each in kind.__subclasses__() if "seqfeed.pipeline." in each.__module__]
        return {kind}.union(*map(family, own))

    used = {type(last(make(rows()), name)) for name, make in STAGES.items()}
    bases = {base for kind in used for base in kind.__mro__}
    assert {kind for kind in family(Stage) if kind.inputs is not Stage.inputs} <= bases


@pytest.mark.parametrize("name", STAGES)
def test_a_stage_does_what_it_declares(name):
    stage, seen = last(STAGES[name](rows()), name), observed(name)
    assert {flag: bool(getattr(stage, flag)) for flag in seen} == seen


def test_a_position_is_refused_under_another_seed():
    datasets = {name: make(rows()) for name, make in STAGES.items()}
    seeds = {name: seed for name in STAGES if (seed := last(datasets[name], name).draws)}
    assert {"Crop", "MaskSteps", "SampleNegatives", "Permute"} <= seeds.keys()
    for name, seed in seeds.items():
        dataset = datasets[name]
        state, seed.value, seed.given = iter(dataset).state_dict(), 1, True
        with pytest.raises(sf.StateError, match="recipe differs"):
            resumed(dataset, state)


@pytest.mark.parametrize("name", STAGES)
def test_what_lets_other_stages_move_past_it_is_true(name):
    stage, given = last(STAGES[name](rows()), name), set(map(repr, values(rows())))
    made = set(map(repr, values(STAGES[name](rows()))))
    if stage.keeps_elements:
        assert made == given
    if (
        len(stage.inputs) == 1
        and not stage.changes_elements
        and name not in ("Assemble", "Parse", "Unbatch")
    ):
        assert stage.joins or made <= given
    if stage.picks:
        assert made <= given | set(map(repr, values(OTHERS)))
    if stage.elementwise:
        backwards = sf.from_generator(lambda: reversed(values(rows())))
        assert flat(STAGES[name](backwards)) == flat(STAGES[name](rows()))[::-1]


@pytest.mark.parametrize("name", STAGES)
def test_a_split_after_a_stage_finds_the_hashes_of_the_records(name):
    def part(dataset):
        return set(flat(dataset.split([0.5, 0.5], by="content")[0]))

    whole = STAGES[name](rows())
    others = {stage.name for stage in record_hashes.sources_of(whole._stage)} - {"from_slices"}
    if not others and name != "Repeat":
        later = whole.map(lambda row: {"id": row["id"]}).shuffle(5, seed=0).cache()
        assert part(later) == part(whole.take(99).cache())
        assert (
            "Split" in name or name == "Chosen" or part(later) <= part(rows().concatenate(OTHERS))
        )


@pytest.mark.parametrize("world", [1, 2, 4])
@pytest.mark.parametrize("name", sorted(STAGES.keys() - {"PermuteRuns", "Chosen"}))
def test_a_position_after_distribute_fits_other_ranks_or_is_refused(name, world):
    def ranks(count):
        return [STAGES[name](rows().distribute(r, count)) for r in range(count)]

    if name in ("Take", "Skip", "Shard", "Zip", "Mix", "Concatenate", "Distribute", "Split"):
        world = 2  # What these deliver depends on the number of ranks.
    iterators = [iter(dataset) for dataset in ranks(2)]
    seen = [i for iterator in iterators for i in flat([next(iterator) for _ in range(4)])]
    try:
        rest = [resumed(dataset, iterators[0].state_dict()) for dataset in ranks(world)]
    except sf.StateError:
        stage = last(ranks(2)[0], name if name != "Permute" else "Buffer")
        assert stage.by_value or (stage.replays and world != 2)
        return
    everything = [i for dataset in ranks(2) for i in flat(dataset)]
    assert sorted(seen + [i for iterator in rest for i in flat(iterator)]) == sorted(everything)
