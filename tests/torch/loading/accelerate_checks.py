"""Accelerate on two ranks. Run by ranks_job.py."""

import accelerate
import pytest
import torch
from records import ROWS, STEPS, batches, ids, rows, same, steps
from torch.utils.data import DataLoader

from seqfeed.torch import IterableDataset, Loader, PaddedTensor
from seqfeed.torch.accelerator import Accelerator

WAYS = (
    Loader,
    lambda dataset: DataLoader(IterableDataset(dataset), batch_size=None),
    lambda dataset: DataLoader(IterableDataset(dataset), batch_size=None, num_workers=2),
)


def train(source, checkpoint=None, done=None):
    """Return the steps and the updates of two epochs, with a checkpoint wherever one can be."""
    accelerator = Accelerator(cpu=True, gradient_accumulation_steps=2)
    model = torch.nn.Embedding(ROWS, 1)
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    model, optimizer, loader = accelerator.prepare(model, optimizer, source)
    seen, updates, first = [], [], loader
    if checkpoint:
        accelerator.load_state(checkpoint)
    if done is not None:  # As in Accelerate's examples, which count the steps themselves.
        first = accelerator.skip_first_batches(loader, done % STEPS)
    for epoch in range(loader.epoch if done is None else done // STEPS, 2):
        for batch in loader if seen else first:
            with accelerator.accumulate(model):
                assert isinstance(batch["x"], PaddedTensor)
                accelerator.backward(model(batch["x"].values).sum())
                optimizer.step()
                optimizer.zero_grad()
            seen.append(batch["id"].tolist())
            updates.append(accelerator.sync_gradients)
            if not checkpoint:
                accelerator.save_state(f"step{len(seen)}")
        if not checkpoint:
            accelerator.save_state(f"epoch{epoch}")
    accelerator.wait_for_everyone()
    return seen, updates


def check_training_resumes_from_every_checkpoint():
    expected = steps(2)
    for way in WAYS:
        for sized in (True, False):
            same(train(way(batches(sized))), (expected, [False, True, True] * 2))
            for name, done in (("step1", 1), ("step3", 3), ("epoch0", 3), ("step5", 5)):
                same(train(way(batches(sized)), name)[0], expected[done:], name)
                if way is Loader:
                    same(train(way(batches(sized)), name, done)[0], expected[done:], name)


def check_evaluation_gathers_each_record_once():
    accelerator = Accelerator(cpu=True)
    of_rows = DataLoader(IterableDataset(rows().map(lambda row: {"id": row["id"]})), batch_size=4)
    for source in (*(way(batches(sized)) for way in WAYS for sized in (True, False)), of_rows):
        found = []
        for batch in accelerator.prepare(source):
            numbers, odd = accelerator.gather_for_metrics((batch["id"], batch["id"] % 2 == 1))
            assert odd.tolist() == (numbers % 2 == 1).tolist()
            found += numbers.tolist()
        same(found, [int(row["id"]) for row in rows()])


def check_other_data_is_left_to_accelerate():
    accelerator = Accelerator(cpu=True)
    loader = accelerator.prepare(DataLoader(range(5), batch_size=2))
    same([n for b in loader for n in accelerator.gather_for_metrics(b).tolist()], [*range(5)])


def check_the_stock_accelerator_takes_a_loader_and_divides_nothing_twice():
    loader = accelerate.Accelerator(cpu=True).prepare(Loader(batches()))
    same(ids(loader) + ids(loader), steps(2))
    for dispatch in (None, False):
        settings = accelerate.DataLoaderConfiguration(dispatch_batches=dispatch)
        accelerator = accelerate.Accelerator(cpu=True, dataloader_config=settings)
        for way in WAYS[1:]:
            with pytest.raises(ValueError, match=r"seqfeed\.torch\.accelerator import Accelerator"):
                list(accelerator.prepare(way(batches())))
