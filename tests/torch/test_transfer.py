"""`Loader(device=)`, on a stand-in for a GPU that does its work as late as it may."""

import io
import pickle
from itertools import islice

import numpy as np
import pytest
import torch
from late_streams import Event, LateDevice, Stream
from torch.utils._pytree import tree_leaves, tree_map

import seqfeed as sf
from seqfeed.torch import Loader, keyed, transfer

ROWS = sf.from_slices(
    {
        "ids": [[n] * (n % 4) for n in range(24)],
        "prices": sf.Ragged.from_list([[n / 2] * (n % 4) for n in range(24)], "float32"),
        "baskets": [[[n] * (n % 3), [n]] for n in range(24)],
        "odd": np.arange(24) % 2 == 1,
    }
)
NUMBERS = sf.from_slices(np.arange(12)).shuffle(seed=0).batch(2)


@pytest.fixture
def device(monkeypatch):
    late = LateDevice()
    monkeypatch.setattr(transfer, "streams_of", lambda device: late)
    monkeypatch.setattr(transfer, "_pinned", late.pinned)
    monkeypatch.setattr(torch.Tensor, "record_stream", lambda _, on: late.recorded.append(on))
    return late


def lists(batches):
    return [[part.tolist() for part in tree_leaves(batch)] for batch in batches]


def steps(device, batches, eager_copies=False):
    """Run a step on each batch without waiting for any, and return what the steps saw."""
    seen = []
    with device:
        for batch in batches:
            seen.append(tree_map(torch.clone, batch))
            for stream in device.others if eager_copies else ():
                stream.synchronize()
    device.main.synchronize()
    return lists(seen)


@pytest.mark.parametrize("eager_copies", [False, True])
@pytest.mark.parametrize(
    "batches",
    [
        ROWS.padded_batch(2),
        ROWS.padded_batch(1, side="left"),
        ROWS.batch(3),
        sf.from_slices([[n] * n**3 for n in range(12)]).padded_batch(1),
        sf.from_slices([[], [], [], []]).batch(1).map(lambda rows: rows.values),
    ],
    ids=["padded", "left", "ragged", "growing", "empty"],
)
def test_each_step_sees_its_own_batch_however_late_it_runs(device, batches, eager_copies):
    found = steps(device, Loader(batches, device="cpu", ragged="offsets"), eager_copies)
    assert found == lists(Loader(batches, ragged="offsets"))


@pytest.mark.parametrize("wait", ["host", "copy", "step"])
def test_the_stand_in_shows_each_wait_that_is_left_out(device, monkeypatch, wait):
    def wait_event(stream, event):
        if wait != ("step" if stream is device.main else "copy"):
            stream.work.append(lambda: synchronize(event))

    synchronize = Event.synchronize
    monkeypatch.setattr(Stream, "wait_event", wait_event)
    monkeypatch.setattr(Stream, "synchronize", lambda stream: synchronize(Event(stream)))
    if wait == "host":
        monkeypatch.setattr(Event, "synchronize", lambda event: None)
    assert steps(device, Loader(NUMBERS, device="cpu")) != lists(NUMBERS.iterate(epoch=0))


def test_a_batch_takes_one_copy_without_its_mask_from_reused_memory(device):
    batches = sf.from_slices({"a": [[1] * 64] * 80, "b": [[2.0] * 64] * 80}).padded_batch(8)
    steps(device, Loader(batches, device="cpu"))
    assert device.copies == [(device.others[0], 2 * (8 * 64 * 8 + 8 * 8))] * 10
    assert len(device.pinned_buffers) == 2
    assert device.recorded == [device.main] * 10


def test_the_copy_is_under_way_a_step_early_and_the_host_waits_for_no_recent_step(device):
    started, ends = [], []
    with device:
        for batch in Loader(NUMBERS, device="cpu"):
            started.append(len(device.copies))
            assert device.main.done <= ([0] * 3 + ends)[-3]
            batch.clone()
            ends.append(len(device.main.work))
    assert started == [1, 3, 4, 5, 6, 6]


def test_columns_own_their_memory(device):
    [batch] = Loader(ROWS.padded_batch(24), device="cpu")
    parts = tree_leaves(batch)
    assert len({part.untyped_storage().data_ptr() for part in parts}) == len(parts)
    torch.save(batch, io.BytesIO())


def test_jagged_keyed_and_other_columns_arrive(device):
    def mixed(batch):
        sparse = torch.eye(2).to_sparse()
        return batch | {"keyed": keyed(batch, ["ids"]), "sparse": sparse, "word": "a"}

    batch = next(iter(Loader(ROWS.batch(3).map(mixed), device="cpu")))
    assert (batch["ids"] * batch["prices"]).values().tolist() == [0.5, 2, 2]
    assert (batch["keyed"].values.tolist(), batch["keyed"].stride) == ([1, 2, 2], 3)
    assert (batch["sparse"].is_sparse, batch["word"]) == (True, b"a")


@pytest.mark.parametrize("consumed", range(7))
def test_the_position_is_what_the_loop_has_received(device, consumed):
    loader, plain = Loader(NUMBERS, device="cpu"), Loader(NUMBERS)
    loader.set_epoch(0), plain.set_epoch(0)
    ours, theirs = iter(loader), iter(plain)
    assert lists(islice(ours, consumed)) == lists(islice(theirs, consumed))
    assert loader.state_dict() == plain.state_dict()
    resumed = Loader(NUMBERS, device="cpu")
    resumed.load_state_dict(loader.state_dict())
    assert lists(resumed) == lists(theirs) == lists(ours)
    assert loader.state_dict() == plain.state_dict()


def test_a_peek_is_still_free(device):
    loader = Loader(sf.from_slices(np.arange(12)).shuffle(seed=0).batch(2), device="cpu")
    assert (lists(islice(loader, 1)), loader.epoch) == (lists(islice(loader, 1)), 0)


def test_an_endless_loader_goes_on_with_the_batch_that_it_had_sent(device):
    loader = Loader(sf.from_slices(np.arange(100)).batch(1).repeat(), device="cpu")
    assert [int(batch) for _ in range(3) for batch in islice(loader, 3)] == list(range(9))
    assert len(device.others) == 1  # Nothing was opened again.
    assert int(next(iter(pickle.loads(pickle.dumps(loader))))) == 9


def test_an_error_comes_after_the_batches_before_it(device):
    batches = sf.from_slices([1, 1, 1, 0]).map(lambda n: 1 // int(n)).batch(1)
    loader = iter(Loader(batches, device="cpu"))
    assert lists(islice(loader, 3)) == [[[1]]] * 3
    with pytest.raises(ZeroDivisionError):
        next(loader)


def test_masks_are_made_on_any_device(monkeypatch):
    monkeypatch.setattr(sf.Padded, "mask", property(lambda _: pytest.fail("a mask on the host")))
    batch = next(iter(Loader(ROWS.padded_batch(4), device="meta")))
    assert {part.device.type for part in tree_leaves(batch)} == {"meta"}
    assert (batch["ids"].mask.shape, batch["ids"].mask.dtype) == ((4, 3), torch.bool)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_busy_gpu_sees_each_batch():
    batches, seen = ROWS.padded_batch(2), []
    for batch in Loader(batches, device="cuda"):
        torch.cuda._sleep(10**7)
        seen.append(tree_map(torch.clone, batch))
    assert lists(seen) == lists(Loader(batches))
