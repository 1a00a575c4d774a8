"""transformers' Trainer on two ranks. Run by ranks_job.py."""

import pytest
import torch
import transformers
from records import ROWS, batches, rows, same, steps

from seqfeed.torch import IterableDataset, Loader, PaddedTensor
from seqfeed.torch.trainer import Trainer


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.seen = torch.nn.Parameter(torch.zeros(())), []

    def forward(self, id, x=None, labels=None):
        assert x is None or isinstance(x, PaddedTensor)
        self.seen.append(id.tolist())
        return {"loss": id.float().mean() + 0 * self.weight, "logits": id}


def trainer(dataset=None, kind=Trainer, **options):
    quiet = {"report_to": [], "disable_tqdm": True, "logging_strategy": "no"}
    sizes = {"per_device_train_batch_size": 4, "per_device_eval_batch_size": 4}
    settings = transformers.TrainingArguments(".", use_cpu=True, **quiet, **sizes, **options)
    made = kind(Model(), settings, train_dataset=dataset)
    made.remove_callback(transformers.PrinterCallback)
    return made


def train(dataset, step=None, **options):
    made = trainer(dataset, **(options | {"save_strategy": "no"} if step else options))
    made.train(step and f"checkpoint-{step}")
    torch.distributed.barrier()
    return made.model.seen


def labelled(dataset):
    return dataset.map(lambda row: {"id": row["id"], "labels": row["id"], "unused": row["id"]})


def check_training_resumes_from_every_checkpoint():
    expected = steps(3)
    for sized in (True, False):
        length = {"num_train_epochs": 3} if sized else {"max_steps": 9}
        for saving, points in (
            ({"save_steps": 1}, (1, 3, 5, 6)),
            ({"save_strategy": "epoch"}, (6,)),
        ):
            for step in (None, *points):
                found = train(IterableDataset(batches(sized)), step, **length, **saving)
                same(found, expected[step:], (sized, saving, step))


def check_accumulated_steps_resume_too():
    expected = steps(3)
    for sized in (True, False):
        options = {"max_steps": 6, "gradient_accumulation_steps": 2, "save_steps": 1}
        for step, done in {None: 0, 2: 3, 3: 5}.items():
            same(train(Loader(batches(sized)), step, **options), expected[done:], (sized, step))


def check_rows_are_batched_by_the_trainers_collator():
    options = {"num_train_epochs": 2, "save_steps": 1, "dataloader_num_workers": 2}
    for step in (None, 4):
        same(train(labelled(rows()), step, **options), steps(2)[step:])


def check_evaluation_counts_each_record_once():
    order = [int(row["id"]) for row in rows()]
    for dataset in (labelled(batches()), labelled(batches(sized=False)), labelled(rows())):
        made = trainer()
        made.compute_metrics = lambda found: {"rows": len(found.predictions)}
        output = made.predict(IterableDataset(dataset))
        same((output.predictions.tolist(), output.label_ids.tolist()), (order, order))
        metrics = made.evaluate(Loader(dataset))
        assert (metrics["eval_rows"], metrics["eval_loss"]) == (ROWS, pytest.approx(10))


def check_the_stock_trainer_names_ours():
    for dataset in (batches(), labelled(rows())):
        with pytest.raises(ValueError, match=r"seqfeed\.torch\.trainer import Trainer"):
            train(IterableDataset(dataset), kind=transformers.Trainer)
