import copy
import types
from itertools import islice

import numpy as np
import pytest
import torch
from support import held_resources, through_json

import seqfeed as sf
from seqfeed.torch import IterableDataset, Loader, PaddedTensor, to_tensors


def numbers(count=20, size=3):
    return sf.from_slices(np.arange(count)).shuffle(seed=0).batch(size)


def lists(batches):
    return [batch.tolist() for batch in batches]


@pytest.fixture
def join_group(monkeypatch):
    def join(rank, world_size):
        monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
        monkeypatch.setattr(torch.distributed, "get_rank", lambda: rank)
        monkeypatch.setattr(torch.distributed, "get_world_size", lambda: world_size)

    return join


def test_tensors_share_the_arrays_memory():
    made = []
    rows = sf.from_slices({"x": [[1], [2, 3]], "y": [0.5, 1.5], "name": ["a", "b"]})
    [batch] = Loader(rows.padded_batch(2).map(lambda batch: made.append(batch) or batch))
    assert isinstance(batch["x"], PaddedTensor)
    assert batch["x"].values.data_ptr() == made[0]["x"].values.ctypes.data
    assert batch["y"].data_ptr() == made[0]["y"].ctypes.data
    assert batch["name"].tolist() == [b"a", b"b"]
    [batch] = Loader(rows.batch(2))
    assert (batch["x"].layout, lists(batch["x"].unbind())) == (torch.jagged, [[1], [2, 3]])


def test_batches_are_moved_to_the_device():
    [batch] = Loader(sf.from_slices([[1], [2, 3]]).padded_batch(2), device="meta")
    assert [part.device.type for part in batch] == ["meta"] * 3


def test_memory_is_pinned_where_that_is_possible():
    if torch.cuda.is_available():
        assert next(iter(Loader(numbers(), pin_memory=True))).is_pinned()
    else:
        with pytest.warns(UserWarning, match="no effect"):
            assert lists(Loader(numbers(), pin_memory=True)) == lists(numbers())


def test_each_pass_is_a_new_epoch_and_a_peek_is_not():
    dataset, loader = numbers(), Loader(numbers())
    next(iter(loader))
    assert [lists(loader), lists(loader)] == [lists(dataset), lists(dataset)]
    loader.set_epoch(7)
    assert (lists(loader), loader.epoch) == (lists(dataset.iterate(epoch=7)), 8)


def epochs(count):
    return [lists(numbers().iterate(epoch=epoch)) for epoch in range(count)]


@pytest.mark.parametrize("made_in_loop", [False, True])
def test_a_pass_that_is_left_early_or_ended_by_zip_counts(made_in_loop):
    rows = sf.from_slices(np.arange(20)).shuffle(seed=0)
    kept = Loader(rows.batch(3))
    loaders = (Loader(rows.batch(3)) if made_in_loop else kept for _ in range(3))
    found = [
        lists(islice(next(loaders), 2)),
        [batch.tolist() for _, batch in zip(range(7), next(loaders), strict=False)],
        lists(next(loaders)),
    ]
    assert found == [epochs(3)[0][:2], *epochs(3)[1:]]


@pytest.mark.parametrize("workers", [0, 2])
def test_an_endless_loader_goes_on_where_it_was(workers):
    loader, found = Loader(numbers().repeat(), workers=workers), []
    for epoch in range(3):
        loader.sampler.set_epoch(epoch)
        next(iter(loader))
        found += lists(islice(loader, 3))
    resumed = Loader(numbers().repeat())
    resumed.load_state_dict(loader.state_dict())
    for each in (resumed, copy.deepcopy(loader), loader):
        assert found + lists(islice(each, 2)) == lists(numbers().repeat().take(11))


def test_an_endless_generator_is_not_started_again():
    starts = []
    loader = Loader(sf.from_generator(lambda: starts.append(1) or range(10**6)).repeat().batch(1))
    first, made = lists(islice(loader, 2)), len(starts)
    assert first + lists(islice(loader, 2)) == [[0], [1], [2], [3]]
    assert len(starts) == made


def test_the_sampler_names_the_epoch_even_after_iter():
    loader = Loader(numbers())
    batches = iter(loader)
    loader.sampler.set_epoch(2)
    assert lists(batches) == epochs(3)[2]


def test_a_share_of_unshuffled_data_counts_its_epochs(join_group):
    join_group(1, 2)
    loader = Loader(sf.from_slices(np.arange(8)).batch(2))
    assert lists(loader) == lists(loader) == [[2, 3], [6, 7]]
    assert (loader.state_dict()["epoch"], loader.epoch) == (1, 2)


@pytest.mark.parametrize("kind", [Loader, IterableDataset])
def test_an_epoch_that_is_chosen_before_the_group_is_made_holds(join_group, kind):
    loader = kind(numbers())
    loader.set_epoch(4)
    join_group(1, 3)
    assert lists(loader) == lists(numbers().distribute(1, 3).iterate(epoch=4))
    assert loader.epoch == 5


@pytest.mark.parametrize("side", ["left", "right"])
def test_padding_survives_the_way_to_a_tensor_and_back(side):
    padded = sf.Ragged.from_list([[2], [], [3, 2]]).pad(length=4, side=side)
    assert torch.as_tensor(padded).tolist() == torch.tensor(padded).tolist()
    assert torch.tensor(padded).tolist() == padded.values.tolist()
    words = sf.Vocabulary(["a", "b"]).lookup(to_tensors(padded))
    assert (words.to_list(), words.side) == ([[b"a"], [], [b"b", b"a"]], side)


def test_the_length_is_this_ranks_where_it_is_known():
    assert (len(Loader(numbers())), len(Loader(numbers(), rank=1, world_size=2))) == (7, 4)
    assert len(Loader(numbers(), rank=1, world_size=2, remainder="drop")) == 3
    unknown = Loader(numbers().filter(lambda _: True))
    with pytest.raises(TypeError, match="cannot know its length"):
        len(unknown)
    assert unknown and len(list(unknown)) == 7


def test_ranks_come_from_the_process_group_even_if_it_is_made_later(join_group):
    loader = Loader(numbers())
    join_group(1, 3)
    assert lists(loader) == lists(numbers().distribute(1, 3))
    assert lists(Loader(numbers(), rank=0, world_size=1)) == lists(numbers())
    with pytest.raises(ValueError, match="needs a seed"):
        Loader(numbers().shuffle())


def test_a_distributed_dataset_is_not_distributed_again(join_group):
    join_group(1, 3)
    share = numbers().distribute(0, 2).map(lambda batch: batch).prefetch()
    assert lists(Loader(share)) == lists(share.iterate(epoch=0))
    with pytest.raises(ValueError, match="already distributed"):
        Loader(share, rank=0, world_size=2)


@pytest.mark.parametrize("calls_set_epoch", [False, True])
def test_training_goes_on_from_a_state_saved_at_any_moment(calls_set_epoch):
    def train(loader):
        seen, saved = [], [(0, loader.state_dict())]
        for epoch in range(loader.epoch, 2):
            if calls_set_epoch:
                loader.set_epoch(epoch)
            for batch in loader:
                seen.append(batch.tolist())
                saved.append((len(seen), loader.state_dict()))
            saved.append((len(seen), loader.state_dict()))
        return seen, saved

    expected, saved = train(Loader(numbers().prefetch(4), rank=1, world_size=2))
    for step, state in saved:
        loader = Loader(numbers().prefetch(4), rank=1, world_size=2)
        loader.load_state_dict(through_json(state))
        assert state["finished"] or loader.state_dict() == state
        assert train(loader)[0] == expected[step:]


def test_an_unseeded_order_is_part_of_the_state():
    first, second = (Loader(numbers().unbatch().shuffle().batch(4)) for _ in range(2))
    second.load_state_dict(first.state_dict())
    assert [lists(second), lists(second)] == [lists(first), lists(first)]


def test_leaving_the_loop_ends_the_threads_and_keeps_the_position(tmp_path):
    loader = Loader(sf.from_slices([[1], [2, 3]] * 9).padded_batch(2).prefetch())
    for _ in loader:
        break
    assert held_resources(tmp_path) == []
    assert (loader.state_dict()["position"], loader.report()["padding"]) == (2, 0.25)


def test_mistakes_show_at_once():
    with pytest.raises(TypeError, match="Dataset is needed, not a list"):
        Loader([1])
    with pytest.raises(TypeError, match="both rank and world_size"):
        Loader(numbers(), rank=1)
    with pytest.raises(ValueError, match="rank must be less"):
        Loader(numbers(), rank=2, world_size=2)
    with pytest.raises(sf.StateError, match="size=3"):
        Loader(numbers(size=4)).load_state_dict(Loader(numbers()).state_dict())


def test_a_tf_dataset_is_told_how_to_become_native():
    import seqfeed.tf as tf

    batches = tf.data.Dataset.range(3).batch(2)
    with pytest.raises(TypeError, match=r"dataset\.to_native\(\)"):
        Loader(batches)
    assert [batch.tolist() for batch in Loader(batches.to_native())] == [[0, 1], [2]]


@pytest.mark.parametrize("step", [0, 2])
def test_a_peek_from_within_the_loop_leaves_the_position(step):
    loader, resumed = Loader(numbers()), Loader(numbers())
    held = iter(loader)
    next(held)
    for number, _ in enumerate(loader):
        if number == step:
            next(iter(loader))
        resumed.load_state_dict(loader.state_dict())
        assert lists(resumed) == lists(numbers().iterate(epoch=0))[number + 1 :]
    resumed.load_state_dict(loader.state_dict())
    assert (loader.epoch, resumed.epoch) == (1, 1)


def test_a_bare_dataset_is_refused_where_a_framework_would_repeat_it(monkeypatch):
    rows = sf.from_slices([1, 2, 3])
    assert len(list(torch.utils.data.DataLoader(rows, shuffle=True))) == 3
    with pytest.raises(TypeError, match=r"Loader\(dataset\).*same order"):
        list(torch.utils.data.DataLoader(rows.shuffle(seed=0).batch(2), batch_size=None))
    group = type("Group", (), {"get_world_size": lambda: 2})
    monkeypatch.setattr("seqfeed.pipeline.agreement._group", lambda: group)
    in_lightning = types.FunctionType((lambda d: iter(d)).__code__, {"__name__": "lightning.x"})
    in_lightning(rows.batch(1).distribute(0, 2))
    with pytest.raises(TypeError, match=r"Loader\(dataset\).*every rank"):
        in_lightning(rows.batch(1))


def share(**options):
    rows = sf.from_slices({"n": np.arange(24), "s": [[1] * (1 + n % 4) for n in range(24)]})
    return rows.distribute(0, 2, **options)


UNEQUAL = {
    "filter": lambda d: d.filter(lambda row: row["n"] % 3).padded_batch(2),
    "where": lambda d: d.where(lambda c: c["n"] > 2).shuffle(4, seed=0).repeat(2).take(50),
    "batch_by_length": lambda d: d.batch_by_length(max_tokens=8, seed=0),
    "pack": lambda d: d.select("s").pack(8),
    "windows": lambda d: d.windows(2).concatenate(d),
    "interleave": lambda d: d.flat_map(lambda row: row["s"]),
}


@pytest.mark.parametrize("kind", [Loader, IterableDataset])
@pytest.mark.parametrize("name", UNEQUAL)
def test_ranks_that_could_take_unequal_steps_are_refused(join_group, kind, name):
    early = kind(UNEQUAL[name](share()))
    assert list(early)
    join_group(0, 2)
    for use in (lambda: next(iter(early)), lambda: kind(UNEQUAL[name](share()))):
        with pytest.raises(ValueError, match=rf"{name}\(\) after distribute\(\).*last"):
            use()


@pytest.mark.parametrize("name", UNEQUAL)
def test_steps_may_be_unequal_by_choice_and_are_equal_without_an_end(join_group, name):
    join_group(0, 2)
    after = UNEQUAL[name]
    assert list(Loader(after(share(remainder="uneven"))))
    assert list(Loader(after(share()), remainder="uneven"))
    assert len(list(Loader(after(share()).repeat().take(3)))) == 3


def test_stages_that_go_by_position_may_follow_distribute(join_group):
    join_group(0, 2)
    rows = share().map(dict).shuffle(4, seed=0).skip(0).cache().prefetch()
    assert len(list(Loader(rows.padded_batch(5)))) == 3
    assert len(list(Loader(rows.batch_by_length(5, seed=0)))) == 3


def test_lightning_is_refused_a_bare_dataset_with_unequal_steps(monkeypatch):
    group = types.SimpleNamespace(get_world_size=lambda: 2)
    monkeypatch.setattr("seqfeed.pipeline.agreement._group", lambda: group)
    scope = {"__name__": "lightning.loop", "dataset": UNEQUAL["filter"](share())}
    with pytest.raises(ValueError, match="after distribute"):
        exec("iter(dataset)", scope)
