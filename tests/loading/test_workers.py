import copy

import pytest
import torch
from torch.utils.data import DataLoader
from torch.utils.data._utils.pin_memory import pin_memory
from worker_jobs import as_lists, check_workers, logging_map, write_rows

import seqfeed as sf
from seqfeed.torch import IterableDataset, Loader, PaddedTensor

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
    assert name == "nested" or first == as_lists(Loader(dataset))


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


def test_the_epoch_changes_only_when_it_is_set(rows):
    batches = IterableDataset(rows.shuffle(seed=0).batch(4), rank=0, world_size=2)
    assert as_lists(batches) == as_lists(batches)
    assert len(DataLoader(batches, batch_size=None)) == 7
    twin = copy.deepcopy(batches)
    twin.set_epoch(2)
    assert (batches.epoch, twin.epoch) == (0, 2)
