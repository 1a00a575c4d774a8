"""Lightning on two ranks. Run by ranks_job.py."""

import logging

import lightning
import pytest
import torch
import torchmetrics
from lightning.pytorch.callbacks import ModelCheckpoint
from records import ROWS, batches, of_all_ranks, rank, same, steps
from torch.utils.data import DataLoader

from seqfeed.torch import IterableDataset, Loader

logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.table, self.seen, self.validated = torch.nn.Embedding(ROWS, 1), [], []
        self.mean = torchmetrics.MeanMetric()

    def training_step(self, batch):
        self.seen.append((self.current_epoch, batch["id"].tolist()))
        return self.table(batch["x"].values)[batch["x"].mask].sum()

    def validation_step(self, batch):
        self.validated += batch["id"].tolist()
        self.mean.update(batch["id"])
        self.log("id", self.mean)

    def predict_step(self, batch):
        return batch["id"].tolist()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def trainer(**options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    return lightning.Trainer(accelerator="cpu", devices=2, strategy="ddp", **quiet, **options)


def fit(loader, checkpoint=None, validation=None, **options):
    """Return the steps of three epochs, with a checkpoint wherever one can be."""
    moments = {
        "step{step}": {"every_n_train_steps": 1},
        "epoch{epoch}": {"save_on_train_epoch_end": True},
        "validated{step}": {"save_on_train_epoch_end": False, "every_n_epochs": 1, "monitor": "id"},
    }
    naming = {"auto_insert_metric_name": False, "enable_version_counter": False}
    savers = [
        ModelCheckpoint(".", name, save_top_k=-1, **naming, **when)
        for name, when in moments.items()
        if not checkpoint and (validation or "monitor" not in when)
    ]
    model = Model()
    options = {"max_epochs": -1 if "max_steps" in options else 3, **options}
    trainer(callbacks=savers, enable_checkpointing=not checkpoint, **options).fit(
        model, loader, validation, ckpt_path=checkpoint and f"{checkpoint}.ckpt"
    )
    return model.seen


def numbered(expected, each=3):
    return [(step // each, ids) for step, ids in enumerate(expected)]


def check_a_loader_resumes_from_every_checkpoint():
    expected = numbered(steps(3))
    points = {"step1": 1, "step3": 3, "epoch0": 3, "step5": 5, "step6": 6, "epoch1": 6}
    for sized in (True, False):
        for validates in (False, True):
            validation = Loader(batches(sized, seed=1)) if validates else None
            same(fit(Loader(batches(sized)), None, validation), expected)
            for name, done in (points | {"validated6": 6} if validates else points).items():
                found = fit(Loader(batches(sized)), name, validation)
                same(found, expected[done:], (name, sized, validates))


def check_other_ways_to_run_a_loader_resume_too():
    expected = numbered(steps(3))
    for options in ({"max_steps": 9}, {"reload_dataloaders_every_n_epochs": 1}):
        for sized in (True, False):
            same(fit(Loader(batches(sized)), **options), expected)
            for name, done in {"step4": 4, "step6": 6, "epoch1": 6}.items():
                found = fit(Loader(batches(sized)), name, **options)
                same(found, expected[done:], (name, sized, options))


def check_a_run_that_max_steps_ended_goes_on_in_its_epoch():
    for sized in (True, False):
        first = fit(Loader(batches(sized)), max_steps=4)
        rest = fit(Loader(batches(sized)), "epoch1", max_steps=9)
        same([ids for _, ids in first + rest], steps(3), sized)


def check_an_endless_loader_goes_on_across_epochs_and_checkpoints():
    share = batches().repeat().distribute(rank(), 2).take(6)
    expected = numbered([batch["id"].tolist() for batch in share], each=2)
    for name, done in {None: 0, "step2": 2, "epoch0": 2, "step3": 3}.items():
        same(fit(Loader(batches().repeat()), name, limit_train_batches=2), expected[done:], name)


def check_a_data_loader_resumes_or_names_the_loader():
    def stock(workers, sized=True):
        return DataLoader(IterableDataset(batches(sized)), batch_size=None, num_workers=workers)

    expected = numbered(steps(3))
    for workers in (0, 2):
        for name, done in {None: 0, "step4": 4, "step6": 6, "epoch1": 6}.items():
            same(fit(stock(workers), name), expected[done:], (name, workers))
    for name, done in {None: 0, "step6": 6, "epoch1": 6}.items():
        same(fit(stock(0, sized=False), name), expected[done:], name)
    for workers in (0, 2):
        with pytest.raises(ValueError, match=r"seqfeed\.torch\.Loader"):
            fit(stock(workers, sized=False), "step4")


def check_evaluation_counts_each_record_once():
    for sized in (True, False):
        model, runner = Model(), trainer(enable_checkpointing=False)
        [metrics] = runner.validate(model, Loader(batches(sized)), verbose=False)
        predicted = [n for step in runner.predict(model, Loader(batches(sized))) for n in step]
        for found in (model.validated, predicted):
            assert sorted(n for part in of_all_ranks(found) for n in part) == [*range(ROWS)]
        assert metrics["id"] == pytest.approx(10)
