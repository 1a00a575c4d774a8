"""transformers' `Trainer`, for data that is batched and divided among the ranks already."""

from __future__ import annotations

from operator import itemgetter
from typing import Any

import torch
import transformers
from accelerate.utils import gather_object, recursively_apply
from transformers.trainer_pt_utils import find_batch_size

from seqfeed.torch.prepared import PreparedLoader, Source, gather_rows

_POSITION = "seqfeed"  # Its key among the callbacks' states in trainer_state.json.


class _TrainerLoader(PreparedLoader):
    """Resumes at the first epoch that the Trainer names, and from there keeps step with it.

    Without a length, a resumed Trainer counts its epochs from 0 again.
    """

    def __init__(self, source: Source, trainer: Trainer) -> None:
        super().__init__(source, trainer.accelerator)
        self._trainer, self.steps_done = trainer, 0
        self._offset: int | None = None

    def set_epoch(self, epoch: int) -> None:
        if self._offset is None:
            self._offset, trainer = 0, self._trainer
            state = trainer.state.stateful_callbacks.get(_POSITION)
            if state and not trainer.args.ignore_data_skip:
                self.load_state_dict(state)
                self.resume_after(self.steps_done if self._saved else 0)
                self._offset = self.epoch - epoch
            else:
                self.resume_after(self.steps_done)
        super().set_epoch(epoch + self._offset)


class Trainer(transformers.Trainer):  # type: ignore[misc]
    """Stands in for `transformers.Trainer`, and treats all other data as that does.

    Its datasets may also be a seqfeed dataset, a `Loader` or an `IterableDataset`. Batches go to
    the model as they are, and rows through `data_collator`. No record is repeated to fill a step,
    and checkpoints include the position.
    """

    gather_function: Any
    _training: _TrainerLoader | None = None
    _step_rows = 0  # Of the evaluation step whose loss is still to be gathered.
    _rows = 0  # That this rank has evaluated.

    def _get_dataloader(
        self, dataset: Any, description: str, batch_size: int, *args: Any, **options: Any
    ) -> Any:
        if not isinstance(dataset, Source):
            return super()._get_dataloader(dataset, description, batch_size, *args, **options)
        loader, settings = _TrainerLoader(dataset, self), self.args
        if settings.dataloader_num_workers:
            loader._workers = {"num_workers": settings.dataloader_num_workers}
        loader._device = loader._device or settings.device
        if loader.is_batched:
            used = self._get_collator_with_removed_columns(itemgetter(0), description)
            loader.convert(lambda batch: used([batch]))
        else:
            collator = self._get_collator_with_removed_columns(self.data_collator, description)
            loader.collate(batch_size, collator, settings.dataloader_drop_last)
        if options.get("is_training"):
            self._training = loader
        return loader

    def num_examples(self, dataloader: Any) -> int:
        rows = dataloader.rows() if isinstance(dataloader, _TrainerLoader) else None
        return super().num_examples(dataloader) if rows is None else rows

    def get_resumed_dataloader(self, dataloader: Any, num_batches: int) -> Any:
        if not isinstance(dataloader, _TrainerLoader):
            return super().get_resumed_dataloader(dataloader, num_batches)
        dataloader.steps_done = num_batches
        return dataloader

    def _save_checkpoint(self, *args: Any, **options: Any) -> None:
        if self._training:
            self.state.stateful_callbacks[_POSITION] = self._training.state_dict()
        super()._save_checkpoint(*args, **options)

    def evaluation_loop(self, dataloader: Any, *args: Any, **options: Any) -> Any:
        if not isinstance(dataloader, _TrainerLoader):
            return super().evaluation_loop(dataloader, *args, **options)
        stock = self.gather_function, self.args.average_tokens_across_devices
        # Each rank's loss must be the mean of its own rows, since it is weighted by their number.
        self.gather_function, self.args.average_tokens_across_devices = self._gather, False
        self._rows = 0
        try:
            output = super().evaluation_loop(dataloader, *args, **options)
        finally:
            self.gather_function, self.args.average_tokens_across_devices = stock
        return output._replace(num_samples=sum(gather_object([self._rows])))

    def prediction_step(self, model: Any, inputs: Any, *args: Any, **options: Any) -> Any:
        rows = find_batch_size(inputs) or 1
        outputs = super().prediction_step(model, inputs, *args, **options)
        self._rows, self._step_rows = self._rows + rows, 0 if outputs[0] is None else rows
        return outputs

    def _gather(self, data: Any) -> Any:
        rows, self._step_rows = self._step_rows, 0
        if rows:  # The loss comes first, once for each row that the Trainer expects of a batch.
            data = data[:1].repeat(rows)
        return recursively_apply(self._gather_rows, data)

    def _gather_rows(self, tensor: torch.Tensor) -> torch.Tensor:
        return gather_rows(self.accelerator, tensor)
