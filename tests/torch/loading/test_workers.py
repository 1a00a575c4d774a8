import copy
import os
from itertools import islice

import pytest
import torch
from torch.utils.data import ChainDataset, DataLoader
from torch.utils.data._utils.pin_memory import pin_memory
from worker_jobs import as_lists, check_workers, logging_map, write_rows

import seqfeed as sf
from seqfeed.torch import IterableDataset, Loader, PaddedTensor, to_tensors

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")

PIPELINES = {
    "unseeded": lambda rows: rows.shuffle().padded_batch(4),
    "buffered and ragged": lambda rows: rows.shuffle(9).batch(5).prefetch(),
    "by length": lambda rows: rows.filter(lambda row: row["id"] % 7).batch_by_length(max_tokens=16),
    "distributed": lambda rows: rows.shuffle(seed=1).pack(9).batch(3).distribute(1, 2),
    "nested": lambda rows: rows.take(2).flat_map(lambda _: rows.take(9).shuffle()).batch(4),
    "fewer batches than workers": lambda rows: rows.shuffle().padded_batch(99),
}


@pytest.fixture
def rows(tmp_path):
    return sf.read(write_rows(tmp_path))


@pytest.mark.parametrize("name", PIPELINES)
def test_forked_workers_give_the_batches_of_one_process(rows, name):
    dataset = PIPELINES[name](rows)
    first, later = check_workers(dataset, "fork", persistent=name != "unseeded")
    assert first != later
    for workers in (0, 2):
        loader = Loader(dataset, workers=workers)
        loader.set_epoch(0)
        assert as_lists(loader) == first


@pytest.mark.slow
def test_spawned_workers_do_too(rows, tmp_path):
    cached = logging_map(rows, tmp_path / "log").cache(tmp_path / "cache")
    first, later = check_workers(cached.shuffle().padded_batch(4), "spawn", persistent=True)
    assert (len(first), first == later) == (14, False)
    assert len((tmp_path / "log").read_text().splitlines()) == 53


@pytest.mark.parametrize(
    "arrange",
    [
        lambda rows: rows.padded_batch(4).prefetch(),
        lambda rows: rows.shuffle(10).batch(4),
        lambda rows: rows.shuffle().batch(4),
    ],
)
@pytest.mark.parametrize("on_damage", ["raise", "skip"])
def test_workers_share_the_python_work(tmp_path, arrange, on_damage):
    rows = sf.read(write_rows(tmp_path), on_damage=on_damage)
    batches = IterableDataset(arrange(logging_map(rows, tmp_path / "log")))
    list(DataLoader(batches, batch_size=None, num_workers=2, multiprocessing_context="fork"))
    calls = [line.split() for line in (tmp_path / "log").read_text().splitlines()]
    assert sorted(int(number) for _, number in calls) == list(range(53))
    assert len({process for process, _ in calls}) == 2


def test_an_error_in_a_worker_keeps_its_kind_and_place(rows):
    batches = IterableDataset(rows.padded_batch(4, length=3))
    with pytest.raises(sf.SchemaError, match=r"a\.tfrecord, record 4 .*'x' has 4 steps"):
        list(DataLoader(batches, batch_size=None, num_workers=2, multiprocessing_context="fork"))


def test_every_kind_of_column_survives_conversion_and_pinning(monkeypatch):
    pinned = []  # There may be no accelerator, so only DataLoader's walk over the batch is real.
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda self: pinned.append(self) or self)
    rows = sf.from_slices({"x": [[1], [2, 3]], "name": ["a", "b"], "words": [["a"], []]})
    for batches, count in ((rows.batch(2), 1), (rows.padded_batch(2), 3)):
        pinned.clear()
        [batch] = map(pin_memory, DataLoader(IterableDataset(batches), batch_size=None))
        assert (as_lists([batch]), len(pinned)) == (as_lists(Loader(batches)), count)
    assert isinstance(batch["x"], PaddedTensor)


def test_a_copy_counts_its_own_epochs(rows):
    batches = IterableDataset(rows.shuffle(seed=0).batch(4), rank=0, world_size=2)
    assert len(DataLoader(batches, batch_size=None)) == 7
    twin = copy.deepcopy(batches)
    twin.set_epoch(2)
    assert (batches.epoch, twin.epoch) == (0, 2)


@pytest.mark.parametrize(
    ("method", "persistent", "wrapped"),
    [
        (None, False, False),
        ("fork", False, False),
        ("fork", True, False),
        ("fork", True, True),
        pytest.param("spawn", True, False, marks=pytest.mark.slow),
    ],
)
def test_each_pass_is_a_new_epoch_and_a_peek_is_not(rows, method, persistent, wrapped):
    dataset = rows.shuffle().padded_batch(4)
    epochs = [as_lists(map(to_tensors, dataset.iterate(epoch=n))) for n in range(3)]
    source = ChainDataset([IterableDataset(dataset)]) if wrapped else IterableDataset(dataset)
    options = {"multiprocessing_context": method, "persistent_workers": persistent}
    loader = DataLoader(source, None, num_workers=2 if method else 0, **options)
    found = [as_lists(islice(loader, count)) for count in (1, None, 1, 2, None)]
    assert found == [epochs[0][:1], epochs[0], epochs[1][:1], epochs[1][:2], epochs[2]]


@pytest.mark.parametrize("size", [4, 99])
def test_a_data_loader_that_is_made_inside_the_loop_goes_on_counting(rows, size):
    shuffled = rows.shuffle(seed=0)
    for epoch in range(2):
        loader = DataLoader(IterableDataset(shuffled.batch(size)), None, num_workers=2)
        expected = map(to_tensors, shuffled.batch(size).iterate(epoch=epoch))
        assert as_lists(loader) == as_lists(expected)


@pytest.mark.parametrize("workers", [0, 1])
def test_a_data_loader_that_would_add_an_axis_is_refused(workers):
    numbers = sf.from_slices([1, 2, 3, 4])
    with pytest.raises(ValueError, match="batch_size=None"):
        list(DataLoader(IterableDataset(numbers.batch(2)), num_workers=workers))
    of_rows = DataLoader(IterableDataset(numbers), batch_size=2, num_workers=workers)
    assert [batch.tolist() for batch in of_rows] == [[1, 2], [3, 4]]


def test_many_columns_take_few_open_files():
    columns = {f"f{c}": [[c] * (1 + r % 3) for r in range(8)] for c in range(120)}
    dataset = sf.from_slices(columns).padded_batch(4)
    before = len(os.listdir("/dev/fd"))
    kept = list(DataLoader(IterableDataset(dataset), None, num_workers=1, timeout=60))
    assert len(os.listdir("/dev/fd")) - before < 20
    assert as_lists(kept) == as_lists(Loader(dataset))


@pytest.mark.parametrize("name", ["unseeded", "by length", "nested"])
def test_a_loaders_workers_keep_the_position_and_the_report(rows, name):
    plain, loader = Loader(PIPELINES[name](rows)), Loader(PIPELINES[name](rows), workers=2)
    assert len(list(islice(loader, 2))) == 2
    for each in (plain, loader):
        each.load_state_dict(loader.state_dict())
    assert as_lists(loader) == as_lists(plain) != []
    assert loader.state_dict() == plain.state_dict()
    assert loader.report()["padding"] == pytest.approx(plain.report()["padding"])


def test_workers_draw_other_global_numbers_in_each_epoch_and_on_each_rank():
    def draws(seed, rank=0, passes=1):
        torch.manual_seed(seed)
        noise = sf.from_slices(range(8)).map(lambda _: torch.randint(2**40, ()).item()).batch(2)
        loader = Loader(noise, workers=1, rank=rank, world_size=2)
        return [n for _ in range(passes) for batch in loader for n in batch.tolist()]

    both = draws(0, passes=2)
    assert draws(0) == both[:4]
    assert len({*both, *draws(0, rank=1), *draws(1)}) == 16
