"""Accelerate's `Accelerator`, for data that is divided among the ranks already."""

from __future__ import annotations

import json
from functools import partial
from pathlib import Path
from typing import Any

import accelerate
import torch.utils.data
from accelerate.utils import recursively_apply

from seqfeed.torch.iterable_dataset import IterableDataset
from seqfeed.torch.prepared import PreparedLoader, Source, gather_rows
from seqfeed.torch.transfer import has_accelerator

_POSITIONS = "seqfeed_positions.json"
_WORKER_OPTIONS = (
    "num_workers",
    "multiprocessing_context",
    "prefetch_factor",
    "timeout",
    "worker_init_fn",
)


class Accelerator(accelerate.Accelerator):  # type: ignore[misc]
    """Stands in for `accelerate.Accelerator`, and treats all other data as that does.

    `prepare` takes a `Loader`, a dataset, or a DataLoader over an `IterableDataset`. No record is
    repeated to fill a step, `gather_for_metrics` joins steps of any sizes, and `save_state` and
    `load_state` include the positions.
    """

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._loaders: list[PreparedLoader] = []
        self.register_save_state_pre_hook(self._save_positions)
        self.register_load_state_pre_hook(self._load_positions)

    def prepare(self, *args: Any, device_placement: list[bool] | None = None) -> Any:
        places: list[Any] = device_placement or [None] * len(args)
        pairs = zip(args, places, strict=True)
        ready = [self.prepare_data_loader(x, on) if _is_ours(x) else x for x, on in pairs]
        return super().prepare(*ready, device_placement=device_placement)

    def prepare_data_loader(
        self, data_loader: Any, device_placement: bool | None = None, *args: Any, **options: Any
    ) -> Any:
        if not _is_ours(data_loader):
            return super().prepare_data_loader(data_loader, device_placement, *args, **options)
        if data_loader in self._loaders:
            return data_loader
        if isinstance(data_loader, Source):
            loader = PreparedLoader(data_loader, self)
        else:
            loader = self._in_place_of(data_loader)
        if self.device_placement if device_placement is None else device_placement:
            loader._device = self.device
        self._loaders.append(loader)
        return loader

    def _in_place_of(self, stock: Any) -> PreparedLoader:
        loader = PreparedLoader(stock.dataset, self)
        loader._workers = {name: getattr(stock, name) for name in _WORKER_OPTIONS}
        loader._pins = stock.pin_memory and has_accelerator()
        if stock.batch_size is None:
            loader.convert(stock.collate_fn)
        elif loader.is_batched:
            raise ValueError(
                "this dataset yields batches, to which a DataLoader with batch_size="
                f"{stock.batch_size} would add an axis. Give it batch_size=None."
            )
        else:
            loader.collate(stock.batch_size, stock.collate_fn, stock.drop_last)
        return loader

    def skip_first_batches(self, dataloader: Any, num_batches: int = 0) -> Any:
        if not isinstance(dataloader, PreparedLoader):
            return super().skip_first_batches(dataloader, num_batches)
        dataloader.resume_after(num_batches)
        return dataloader

    def gather_for_metrics(self, input_data: Any, use_gather_object: bool = False) -> Any:
        active = self.gradient_state.active_dataloader
        filled = active is not None and not isinstance(active, PreparedLoader)
        if filled or use_gather_object or not _only_tensors(input_data):
            return super().gather_for_metrics(input_data, use_gather_object)
        return recursively_apply(partial(gather_rows, self), input_data)

    def free_memory(self, *objects: Any) -> Any:
        self._loaders = []
        return super().free_memory(*objects)

    def _save_positions(self, models: Any, weights: Any, folder: str) -> None:
        each_node = self.project_configuration.save_on_each_node
        if self.is_local_main_process if each_node else self.is_main_process:
            states = [loader.state_dict() for loader in self._loaders]
            Path(folder, _POSITIONS).write_text(json.dumps(states))

    def _load_positions(self, models: Any, folder: str) -> None:
        if (path := Path(folder, _POSITIONS)).exists():
            for loader, state in zip(self._loaders, json.loads(path.read_text()), strict=False):
                loader.load_state_dict(state)


def _is_ours(data: Any) -> bool:
    stock = isinstance(data, torch.utils.data.DataLoader)
    return isinstance(data.dataset, IterableDataset) if stock else isinstance(data, Source)


def _only_tensors(data: Any) -> bool:
    try:
        recursively_apply(lambda tensor: tensor, data, error_on_other_type=True)
    except TypeError:
        return False
    return True
